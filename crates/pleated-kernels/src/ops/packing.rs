//! The row range of each protein in a packed batch.

use std::{
    any::{Any, TypeId},
    cmp::Reverse,
    collections::HashMap,
    fmt,
    hash::Hash,
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};

/// The row ranges of the proteins in a tensor of shape `[residues, features]`. Cheap to clone.
#[derive(Clone)]
pub struct Packing {
    offsets: Arc<[usize]>,
    /// One `HashMap<K, V>` for each pair of types in [`Packing::get_or_compute`].
    cache: Arc<Mutex<HashMap<TypeId, Box<dyn Any + Send>>>>,
}

impl Packing {
    /// Packs proteins of these lengths consecutively.
    ///
    /// # Panics
    /// If `lengths` is empty or contains 0.
    pub fn new(lengths: impl IntoIterator<Item = usize>) -> Self {
        let mut offsets = vec![0];
        for length in lengths {
            assert!(length > 0, "a packed protein needs at least one residue");
            offsets.push(offsets[offsets.len() - 1] + length);
        }
        assert!(offsets.len() > 1, "a batch needs at least one protein");
        Self {
            offsets: offsets.into(),
            cache: Arc::default(),
        }
    }

    /// The number of proteins.
    pub fn proteins(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of rows.
    pub fn residues(&self) -> usize {
        self.offsets[self.proteins()]
    }

    /// The rows of each protein, in order.
    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> + '_ {
        self.offsets.windows(2).map(|pair| pair[0]..pair[1])
    }

    /// The rows of each protein, longest first: those active at any time step are a prefix.
    pub(crate) fn longest_first(&self) -> Vec<Range<usize>> {
        let mut ranges: Vec<_> = self.ranges().collect();
        ranges.sort_by_key(|range| Reverse(range.len()));
        ranges
    }

    /// A value that an engine derives from the lengths. It is computed once for each `key`, and
    /// shared by all clones of this packing.
    pub(crate) fn get_or_compute<K: Eq + Hash + Send + 'static, V: Clone + Send + 'static>(
        &self,
        key: K,
        compute: impl FnOnce() -> V,
    ) -> V {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        let values = cache
            .entry(TypeId::of::<(K, V)>())
            .or_insert_with(|| Box::new(HashMap::<K, V>::new()));
        let values: &mut HashMap<K, V> = values.downcast_mut().expect("the key is its type");
        values.entry(key).or_insert_with(compute).clone()
    }
}

impl PartialEq for Packing {
    fn eq(&self, other: &Self) -> bool {
        self.offsets == other.offsets
    }
}

impl Eq for Packing {}

impl fmt::Debug for Packing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Packing");
        fields.field("offsets", &self.offsets).finish()
    }
}
