//! The size of inference batches, and bucketing by length.

use std::{any::TypeId, cmp::Reverse, num::NonZeroUsize};

use burn::tensor::{Device, backend::Backend};
use pleated_kernels::backend::Cpu;
use rayon::prelude::*;

use crate::error::Result;

/// How many residues are processed at once.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BatchLimits {
    /// The most residues in a batch of several proteins.
    pub batch_residues: usize,
    /// The residues that are sorted by length together, for each concurrent batch.
    sorted_residues: usize,
    /// Whether each thread runs batches of its own. A GPU runs one at a time.
    is_concurrent: bool,
}

impl BatchLimits {
    /// The limits that suit backend `B`, with the batch size replaced by `batch_residues` if given.
    pub fn for_backend<B: Backend>(
        has_encoder: bool,
        batch_residues: Option<NonZeroUsize>,
    ) -> Self {
        let is_cpu = TypeId::of::<B::Device>() == TypeId::of::<Device<Cpu>>();
        let (default_residues, sorted_batch_count) = match (is_cpu, has_encoder) {
            (true, false) => (4096, 16),
            (true, true) => (512, 16),
            (false, false) => (131_072, 4),
            (false, true) => (32_768, 4),
        };
        let batch_residues = batch_residues.map_or(default_residues, NonZeroUsize::get);
        Self {
            batch_residues,
            sorted_residues: batch_residues.max(default_residues * sorted_batch_count),
            is_concurrent: is_cpu,
        }
    }

    /// The residues that a stream reads ahead.
    pub fn read_ahead_residues(self) -> usize {
        (self.sorted_residues).saturating_mul(self.concurrent_batch_count())
    }

    /// The residues of all the batches that run at once.
    pub fn concurrent_residues(self) -> usize {
        (self.batch_residues).saturating_mul(self.concurrent_batch_count())
    }

    fn concurrent_batch_count(self) -> usize {
        match self.is_concurrent {
            true => rayon::current_num_threads(),
            false => 1,
        }
    }

    /// Calls `run_batch` on batches of items of similar length, then `finish_batch` on its result, and
    /// returns the outputs in the order of `items`.
    ///
    /// On a GPU, `finish_batch` runs on other threads, while the device has the next batch.
    pub fn map_batches<T: Copy + Send + Sync, M: Send, R: Send>(
        self,
        items: &[T],
        get_length: impl Fn(&T) -> usize,
        run_batch: impl Fn(&[T]) -> Result<M> + Sync,
        finish_batch: impl Fn(&[T], M) -> Result<Vec<R>> + Sync,
    ) -> Result<Vec<R>> {
        let mut order: Vec<_> = (0..items.len()).collect();
        order.sort_by_key(|&index| Reverse(get_length(&items[index])));
        let sorted: Vec<_> = order.iter().map(|&index| items[index]).collect();
        let batches = chunk_by_residue_count(&sorted, self.batch_residues, get_length);
        let outputs: Result<Vec<_>> = if self.is_concurrent {
            let batches = batches.into_par_iter().with_max_len(1);
            batches
                .map(|batch| finish_batch(batch, run_batch(batch)?))
                .collect()
        } else {
            let mut outputs: Vec<_> = batches.iter().map(|_| Ok(vec![])).collect();
            rayon::in_place_scope(|scope| -> Result<()> {
                for (batch, output) in batches.into_iter().zip(&mut outputs) {
                    let (result, finish_batch) = (run_batch(batch)?, &finish_batch);
                    scope.spawn(move |_| *output = finish_batch(batch, result));
                }
                Ok(())
            })?;
            outputs.into_iter().collect()
        };
        let mut outputs: Vec<_> = order
            .into_iter()
            .zip(outputs?.into_iter().flatten())
            .collect();
        outputs.sort_by_key(|&(index, _)| index);
        Ok(outputs.into_iter().map(|(_, output)| output).collect())
    }
}

/// Splits `items`, in order, into chunks of at most `max_residues`. A longer item is a chunk of
/// its own.
pub(crate) fn chunk_by_residue_count<T>(
    items: &[T],
    max_residues: usize,
    get_length: impl Fn(&T) -> usize,
) -> Vec<&[T]> {
    let (mut chunks, mut start, mut residue_count) = (vec![], 0, 0);
    for (index, item) in items.iter().enumerate() {
        if index > start && residue_count + get_length(item) > max_residues {
            chunks.push(&items[start..index]);
            (start, residue_count) = (index, 0);
        }
        residue_count += get_length(item);
    }
    chunks.extend((start < items.len()).then(|| &items[start..]));
    chunks
}
