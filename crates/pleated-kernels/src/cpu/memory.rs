//! Allocation of activations and scratch buffers.
//!
//! Every buffer is initialized: a new one is zeroed, which costs nothing for pages that come from
//! the operating system, and a recycled one keeps its stale values. Kernels overwrite both.

use std::{
    cell::RefCell,
    fmt,
    ops::{Deref, DerefMut},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use ndarray::{ArcArray2, Array2, ArrayViewMut2, ShapeBuilder};

/// The number of `f32` values in a cache line.
pub const CACHE_LINE_FLOATS: usize = 16;

/// The length of the smallest buffer that is pooled.
const MIN_POOLED_LENGTH: usize = 1 << 15;
/// The most values that one pool holds: enough to train the paper's network.
const MAX_POOLED_VALUES: usize = 1 << 29;
/// An idle buffer is freed once this many others have been recycled after it.
const MAX_IDLE_AGE: usize = 128;

struct IdleBuffer {
    values: Vec<f32>,
    age: usize,
}

/// Recycles the CPU kernels' large buffers between operations and between batches.
///
/// Allocators return large blocks to the operating system, and faulting them in again costs about
/// a tenth of a network's time. A pool holds 2 GiB at most, and frees it when dropped. Operations
/// outside [`BufferPool::scope`] allocate as usual and give the same results.
#[derive(Default)]
pub struct BufferPool {
    /// One for each concurrent scope, so that threads neither wait for nor evict each other.
    shards: Mutex<Vec<Arc<Shard>>>,
    idle_values: Arc<AtomicUsize>,
}

/// The buffers that one scope at a time uses.
struct Shard {
    idle: Mutex<Vec<IdleBuffer>>,
    /// The total of all the pool's shards.
    pool_values: Arc<AtomicUsize>,
}

thread_local! {
    /// The shard of the innermost [`BufferPool::scope`] on this thread.
    static ACTIVE_SHARD: RefCell<Option<Arc<Shard>>> = const { RefCell::new(None) };
}

impl BufferPool {
    /// An empty pool.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs `work`. The operations that it calls on this thread, backward passes included, use
    /// this pool. Scopes nest, and several threads may use one pool at once.
    pub fn scope<T>(&self, work: impl FnOnce() -> T) -> T {
        struct RestoreOnDrop(Option<Arc<Shard>>);
        impl Drop for RestoreOnDrop {
            fn drop(&mut self) {
                ACTIVE_SHARD.set(self.0.take());
            }
        }
        let _outer = RestoreOnDrop(ACTIVE_SHARD.replace(Some(self.acquire_shard())));
        work()
    }

    /// The size of the buffers that are waiting for reuse.
    pub fn idle_bytes(&self) -> usize {
        self.idle_values.load(Relaxed) * size_of::<f32>()
    }

    /// Frees the buffers that are waiting for reuse.
    pub fn clear(&self) {
        for shard in self
            .shards
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
        {
            shard.with_idle(Vec::clear);
        }
    }

    /// A shard that no other scope holds.
    fn acquire_shard(&self) -> Arc<Shard> {
        let mut shards = self.shards.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(shard) = shards.iter().find(|shard| Arc::strong_count(shard) == 1) {
            return shard.clone();
        }
        let shard = Shard {
            idle: Mutex::default(),
            pool_values: self.idle_values.clone(),
        };
        shards.push_mut(Arc::new(shard)).clone()
    }
}

impl Shard {
    fn with_idle<T>(&self, access: impl FnOnce(&mut Vec<IdleBuffer>) -> T) -> T {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let previous_count = count_values(&idle);
        let result = access(&mut idle);
        self.pool_values
            .fetch_add(count_values(&idle).wrapping_sub(previous_count), Relaxed);
        result
    }

    fn insert(&self, values: Vec<f32>) {
        self.with_idle(|idle| {
            idle.retain_mut(|buffer| {
                buffer.age += 1;
                buffer.age <= MAX_IDLE_AGE
            });
            if self.pool_values.load(Relaxed) + values.capacity() <= MAX_POOLED_VALUES {
                idle.push(IdleBuffer { values, age: 0 });
            }
        });
    }

    /// The smallest idle buffer with a capacity in `length..=2 * length`.
    fn take(&self, length: usize) -> Option<Vec<f32>> {
        self.with_idle(|idle| {
            let capacities = idle.iter().map(|buffer| buffer.values.capacity()).zip(0..);
            match capacities.filter(|&(capacity, _)| capacity >= length).min() {
                Some((capacity, index)) => {
                    (capacity <= 2 * length).then(|| idle.remove(index).values)
                }
                None => {
                    // All are too small for the current batch, and would add to its peak memory.
                    idle.clear();
                    None
                }
            }
        })
    }
}

impl fmt::Debug for BufferPool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("BufferPool");
        fields.field("idle_bytes", &self.idle_bytes()).finish()
    }
}

fn count_values(idle: &[IdleBuffer]) -> usize {
    idle.iter().map(|buffer| buffer.values.capacity()).sum()
}

fn with_active_shard<T>(access: impl FnOnce(&Shard) -> T) -> Option<T> {
    ACTIVE_SHARD.with_borrow(|shard| shard.as_deref().map(access))
}

/// Moves a matrix's buffer to the active pool, unless another tensor shares it.
pub fn recycle(matrix: ArcArray2<f32>) {
    if let Ok(matrix) = matrix.try_into_owned_nocopy() {
        let (values, _) = matrix.into_raw_vec_and_offset();
        if values.capacity() >= MIN_POOLED_LENGTH {
            with_active_shard(|shard| shard.insert(values));
        }
    }
}

fn allocate_zeroed(length: usize) -> Vec<f32> {
    #[allow(unused_mut, reason = "only Linux has the advice")]
    let mut values = vec![0.0; length];
    #[cfg(target_os = "linux")]
    advise_huge_pages(&mut values);
    values
}

/// Requests transparent huge pages, which replace 512 page faults by one.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn advise_huge_pages(values: &mut [f32]) {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let (start, size) = (values.as_mut_ptr().cast::<u8>(), size_of_val(values));
    let offset = start.addr().wrapping_neg() % HUGE_PAGE_BYTES;
    let length = size.saturating_sub(offset) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if length > 0 {
        // SAFETY: the range lies within `values`, and the advice does not change its contents.
        // A failure affects speed only.
        unsafe { libc::madvise(start.add(offset).cast(), length, libc::MADV_HUGEPAGE) };
    }
}

/// A row-major matrix with unspecified values.
pub fn allocate_matrix(rows: usize, columns: usize) -> Array2<f32> {
    let length = rows * columns;
    let pooled =
        (length >= MIN_POOLED_LENGTH).then(|| with_active_shard(|shard| shard.take(length)));
    let mut values = match pooled.flatten() {
        Some(Some(values)) => values,
        // The margin lets a slightly larger batch reuse the buffer.
        Some(None) => allocate_zeroed(length + length / 8),
        None => allocate_zeroed(length),
    };
    values.resize(values.len().max(length), 0.0);
    // Explicit strides let the vector stay longer than the matrix, so its tail stays initialized.
    Array2::from_shape_vec([rows, columns].strides([columns, 1]), values)
        .expect("the buffer holds rows × columns values")
}

/// A zeroed buffer that starts on a cache line.
pub struct AlignedBuffer {
    values: Vec<f32>,
    start: usize,
}

impl AlignedBuffer {
    pub fn new(length: usize) -> Self {
        let mut values = allocate_zeroed(length + CACHE_LINE_FLOATS);
        let start = (values.as_ptr().addr() / size_of::<f32>()).wrapping_neg() % CACHE_LINE_FLOATS;
        values.truncate(start + length);
        Self { values, start }
    }

    /// The first `rows × columns` values as a row-major matrix.
    pub fn as_matrix(&mut self, rows: usize, columns: usize) -> ArrayViewMut2<'_, f32> {
        ArrayViewMut2::from_shape([rows, columns], self)
            .expect("the buffer holds rows × columns values")
    }
}

impl Deref for AlignedBuffer {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.values[self.start..]
    }
}

impl DerefMut for AlignedBuffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values[self.start..]
    }
}
