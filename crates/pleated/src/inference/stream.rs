//! Processing any number of proteins in constant memory.

use std::{panic::resume_unwind, sync::mpsc::sync_channel, thread};

use pleated_data::Protein;

use crate::{
    cancellation::CancellationToken,
    error::{Error, Result},
};

/// Groups proteins into chunks of about `residue_count` residues, reading lazily. Cancellation
/// is the last item.
pub(super) fn read_chunks(
    proteins: impl IntoIterator<Item = Protein>,
    residue_count: usize,
    cancellation: &CancellationToken,
) -> impl Iterator<Item = Result<Vec<Protein>>> {
    let mut remaining = Some(proteins.into_iter().fuse());
    std::iter::from_fn(move || {
        let (proteins, mut chunk, mut chunk_residues) = (remaining.as_mut()?, vec![], 0);
        while chunk_residues < residue_count
            && !cancellation.is_cancelled()
            && let Some(protein) = proteins.next()
        {
            chunk_residues += protein.len();
            chunk.push(protein);
        }
        if let Err(error) = cancellation.check() {
            remaining = None;
            return Some(Err(error));
        }
        (!chunk.is_empty()).then_some(Ok(chunk))
    })
}

/// Calls `compute` on chunks of about `residue_count` residues, and `consume` on each output, in
/// order. Reading and consuming each have a thread of their own. Stops at the first error.
pub(super) fn run_pipeline<T: Send, E: From<Error> + Send>(
    proteins: impl IntoIterator<Item = Protein> + Send,
    residue_count: usize,
    cancellation: &CancellationToken,
    compute: impl Fn(&[Protein]) -> Result<Vec<T>>,
    mut consume: impl FnMut(T) -> Result<(), E> + Send,
) -> Result<(), E> {
    thread::scope(|scope| {
        let (input_sender, inputs) = sync_channel(0);
        let (output_sender, outputs) = sync_channel::<Vec<T>>(1);
        scope.spawn(move || {
            read_chunks(proteins, residue_count, cancellation)
                .try_for_each(|chunk| input_sender.send(chunk).ok())
        });
        let consumer = scope.spawn(move || {
            outputs.into_iter().flatten().try_for_each(|output| {
                cancellation.check()?;
                consume(output)
            })
        });
        for chunk in inputs {
            if consumer.is_finished() || output_sender.send(compute(&chunk?)?).is_err() {
                break;
            }
        }
        drop(output_sender);
        consumer.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}
