//! Distributes the sequences and directions of a recurrent layer over threads.

use crate::{
    cpu::{
        threads,
        view::{self, COLUMNS, ROWS, View, ViewMut},
    },
    ops::{layer::Recurrence, packing::Packing},
};

/// The most sequences that step together.
pub const MAX_GROUP_SIZE: usize = 48;

/// One protein in one direction. Its rows are in time order.
pub struct SequenceView<'a> {
    pub input: View<'a>,
    /// The direction's columns of each output.
    pub outputs: Vec<ViewMut<'a>>,
}

impl SequenceView<'_> {
    pub fn length(&self) -> usize {
        self.input.nrows()
    }
}

/// The number of sequences that reach this time step. They are a prefix of `sequences`.
pub fn count_active(sequences: &[SequenceView], time: usize) -> usize {
    sequences.partition_point(|sequence| sequence.length() > time)
}

/// Takes a direction, a group of its sequences, longest first, and a thread count.
type GroupFn<'a> = dyn Fn(usize, &mut [SequenceView], usize) + Sync + 'a;

/// Runs `run_group` on all proteins in each direction. `inputs` has one matrix for each direction, and
/// `k` is the number of multiply-adds that each gate of each unit takes.
pub fn run_groups<'a>(
    layer: Recurrence,
    packing: &Packing,
    k: usize,
    inputs: [View<'a>; 2],
    mut outputs: Vec<ViewMut<'a>>,
    run_group: &GroupFn,
) {
    let directions = layer.directions();
    let threads =
        threads::choose_thread_count(packing.residues() * directions * layer.gate_columns() * k);
    let partition_count = threads.div_ceil(directions).min(packing.proteins());
    let mut tasks = vec![];
    for (direction, input) in inputs.into_iter().enumerate().take(directions) {
        let direction_outputs;
        (direction_outputs, outputs) = (outputs.into_iter())
            .map(|output| {
                let width = output.ncols() / (directions - direction);
                output.split_at(COLUMNS, width)
            })
            .unzip();
        let sequences = create_views(packing, input, direction_outputs, direction == 1);
        tasks.extend(
            partition_by_length(sequences, partition_count).map(|partition| (direction, partition)),
        );
    }
    let task_thread_count = threads.min(tasks.len());
    threads::parallel_for_each(
        task_thread_count,
        tasks.into_iter(),
        |(direction, mut partition)| {
            for group in partition.chunks_mut(MAX_GROUP_SIZE) {
                run_group(direction, group, threads / task_thread_count);
            }
        },
    );
}

fn create_views<'a>(
    packing: &Packing,
    input: View<'a>,
    outputs: Vec<ViewMut<'a>>,
    reversed: bool,
) -> Vec<SequenceView<'a>> {
    let sequence = |rows: std::ops::Range<usize>| SequenceView {
        input: input.slice_axis_move(ROWS, rows.into()),
        outputs: vec![],
    };
    let mut sequences: Vec<_> = packing.ranges().map(sequence).collect();
    for output in outputs {
        let blocks = view::split_rows(output, packing.ranges().map(|rows| rows.len()));
        sequences
            .iter_mut()
            .zip(blocks)
            .for_each(|(sequence, block)| sequence.outputs.push(block));
    }
    for sequence in sequences.iter_mut().filter(|_| reversed) {
        sequence.input.invert_axis(ROWS);
        sequence
            .outputs
            .iter_mut()
            .for_each(|block| block.invert_axis(ROWS));
    }
    sequences
}

/// Partitions with about equal residue counts, each sorted longest first.
fn partition_by_length(
    mut sequences: Vec<SequenceView>,
    partition_count: usize,
) -> impl Iterator<Item = Vec<SequenceView>> {
    sequences.sort_by_key(|sequence| std::cmp::Reverse(sequence.length()));
    let mut partitions: Vec<_> = (0..partition_count).map(|_| (0, vec![])).collect();
    for sequence in sequences {
        let smallest = partitions.iter_mut().min_by_key(|(residues, _)| *residues);
        let (residues, partition) = smallest.expect("partition_count is positive");
        *residues += sequence.length();
        partition.push(sequence);
    }
    partitions.into_iter().map(|(_, partition)| partition)
}
