//! Self-attention, with memory linear in a protein's length. A task takes consecutive heads of one protein.

use std::sync::Arc;

use ndarray::Array2;

use super::{
    gemm::attention::{AttendHead, HeadScratch},
    isa::get_kernel_table,
    memory, threads,
    view::{self, COLUMNS, ROWS, View},
};
use crate::ops::{packing::Packing, precision::Precision, reference::compute_rope_angle};

/// Int8 takes the fastest other precision. Int16 takes `f32`, because it would have to round the
/// values to 11 bits.
fn select_kernel(precision: Precision) -> AttendHead {
    let precision = match precision {
        Precision::Int16 => Precision::F32,
        _ => precision,
    };
    let kernel = get_kernel_table().select_wide_gemm(precision).attend_head;
    kernel.expect("every precision but int8 has an attention kernel")
}

pub fn attention(
    projections: View,
    packing: &Packing,
    head_count: usize,
    precision: Precision,
) -> Array2<f32> {
    let (features, attend_head) = (projections.ncols() / 3, select_kernel(precision));
    let head_size = features / head_count;
    let lengths = || packing.ranges().map(|rows| rows.len());
    let max_length = lengths().max().unwrap_or(0);
    let rope_tables = packing.get_or_compute(head_size, || {
        Arc::new(compute_rope_tables(max_length, head_size))
    });
    let [cosines, sines] = &*rope_tables;
    let mut output = memory::allocate_matrix(packing.residues(), features);
    let proteins = view::split_rows(output.view_mut(), lengths());
    let mut proteins: Vec<_> = packing.ranges().zip(proteins).collect();
    proteins.sort_by_key(|(rows, _)| std::cmp::Reverse(rows.len()));
    let work = lengths().map(|length| 2 * length * length * features).sum();
    let thread_count = threads::choose_thread_count(work);
    let task_count = threads::TASKS_PER_THREAD * thread_count;
    let task_columns = head_count.div_ceil(task_count.div_ceil(proteins.len())) * head_size;
    let tasks = proteins.iter_mut().flat_map(|(rows, output)| {
        let protein = view::slice(&projections, ROWS, rows.clone());
        view::split_chunks(output, COLUMNS, task_columns).map(move |heads| (protein, heads))
    });
    threads::parallel_for_each_with(
        thread_count,
        tasks,
        || HeadScratch::new(max_length, head_size),
        |scratch, (protein, (first_column, mut output))| {
            for (offset, mut output) in view::split_chunks(&mut output, COLUMNS, head_size) {
                let head = [0, 1, 2].map(|part| {
                    let first = part * features + first_column + offset;
                    view::slice(&protein, COLUMNS, first..first + head_size)
                });
                attend_head(head, [cosines.view(), sines.view()], scratch, &mut output);
            }
        },
    );
    output
}

/// The cosines and the sines of the RoPE angles, each `[head_size / 2, position_count]`.
fn compute_rope_tables(position_count: usize, head_size: usize) -> [Array2<f32>; 2] {
    let frequencies: Vec<_> = (0..head_size / 2)
        .map(|pair| compute_rope_angle(1, pair, head_size))
        .collect();
    [f32::cos, f32::sin].map(|function| {
        Array2::from_shape_fn([head_size / 2, position_count], |(pair, position)| {
            function(position as f32 * frequencies[pair])
        })
    })
}
