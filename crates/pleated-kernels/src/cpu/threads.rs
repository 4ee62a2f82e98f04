//! Distributes tasks over the threads of the current rayon pool.
//!
//! Each value is accumulated by one task in a fixed order, so the partition changes no result.

use std::sync::Mutex;

use ndarray::ArrayRef2;

use super::view::{self, ROWS};

/// The number of multiply-adds that take about as long as waking a thread.
const MIN_WORK_PER_THREAD: usize = 1 << 21;

/// Enough to balance the load. Within a task, each block of work prefetches the next.
pub const TASKS_PER_THREAD: usize = 4;

/// The cost of moving one value through memory, in GEMM multiply-adds.
pub const MEMORY_ACCESS_COST: usize = 16;

/// The number of threads to use for `work` multiply-adds.
pub fn choose_thread_count(work: usize) -> usize {
    match work / MIN_WORK_PER_THREAD {
        0 | 1 => 1,
        limit => limit.min(rayon::current_num_threads()),
    }
}

/// Runs `tasks`, in order, on `thread_count` threads including the caller's.
pub fn parallel_for_each<T>(
    thread_count: usize,
    tasks: impl Iterator<Item = T> + Send,
    run: impl Fn(T) + Sync,
) {
    parallel_for_each_with(thread_count, tasks, || (), |(), task| run(task));
}

/// [`parallel_for_each`] with scratch memory, which each thread creates before its first task.
pub fn parallel_for_each_with<T, S>(
    thread_count: usize,
    tasks: impl Iterator<Item = T> + Send,
    create_scratch: impl Fn() -> S + Sync,
    run: impl Fn(&mut S, T) + Sync,
) {
    let tasks = Mutex::new(tasks);
    let next = || tasks.lock().ok()?.next();
    run_on_threads(thread_count, &|| {
        let mut scratch = None;
        for task in std::iter::from_fn(next) {
            run(scratch.get_or_insert_with(&create_scratch), task);
        }
    });
}

fn run_on_threads(thread_count: usize, work: &(dyn Fn() + Sync)) {
    if thread_count <= 1 {
        return work();
    }
    rayon::in_place_scope(|scope| {
        for _ in 1..thread_count {
            scope.spawn(|_| work());
        }
        work();
    });
}

/// Calls `run` with the index and the values of each row, for memory-bound work.
pub fn for_each_row(matrix: &mut ArrayRef2<f32>, run: impl Fn(usize, &mut [f32]) + Sync) {
    let (thread_count, rows) = (
        choose_thread_count(matrix.len() * MEMORY_ACCESS_COST),
        matrix.nrows(),
    );
    // Large blocks keep the threads from faulting on the same page.
    let blocks = view::split_chunks(matrix, ROWS, rows.div_ceil(2 * thread_count).max(1));
    parallel_for_each(thread_count, blocks, |(first, mut block)| {
        for index in 0..block.nrows() {
            run(first + index, view::row_mut(&mut block, index));
        }
    });
}
