//! Kernels on one contiguous row at a time.

use super::{
    math::UnaryFunction,
    vector::{Vector, vectorized},
};
use crate::ops::dropout::DropoutMask;

/// The row kernels of one instruction set. All the slices of a call have one length.
pub struct RowKernels {
    pub relu: fn(&mut [f32]),
    pub gelu: fn(&mut [f32]),
    /// Adds the second row to the first.
    pub add: fn(&mut [f32], &[f32]),
    /// Takes the output, the input, and the row-major index of their first element.
    pub dropout: fn(&mut [f32], &[f32], u32, DropoutMask),
    /// Takes the output, then the input, gamma and beta, then epsilon.
    pub layer_norm: fn(&mut [f32], [&[f32]; 3], f32),
}

impl RowKernels {
    pub fn new<V: Vector>() -> Self {
        Self {
            relu: relu::<V>,
            gelu: gelu::<V>,
            add: add::<V>,
            dropout: dropout::<V>,
            layer_norm: layer_norm::<V>,
        }
    }
}

fn relu<V: Vector>(row: &mut [f32]) {
    vectorized!(V, {
        for value in row {
            *value = if *value < 0.0 { 0.0 } else { *value };
        }
    })
}

fn gelu<V: Vector>(row: &mut [f32]) {
    vectorized!(V, UnaryFunction::Gelu.apply::<V>(row))
}

fn add<V: Vector>(sums: &mut [f32], row: &[f32]) {
    vectorized!(V, {
        for (sum, value) in sums.iter_mut().zip(row) {
            *sum += value;
        }
    })
}

fn dropout<V: Vector>(output: &mut [f32], input: &[f32], first_index: u32, mask: DropoutMask) {
    vectorized!(V, {
        let mut index = first_index;
        for (output, input) in output.iter_mut().zip(input) {
            *output = input * mask.factor(index);
            index = index.wrapping_add(1);
        }
    })
}

/// The sum of a row, with several accumulators so that additions overlap.
#[inline(always)]
fn sum_row<V: Vector>(row: &[f32]) -> f32 {
    let mut sums = [V::splat(0.0); 4];
    let groups = row.chunks_exact(sums.len() * V::LANES);
    for rest in groups.remainder().chunks(V::LANES) {
        sums[0] = sums[0] + V::load(rest);
    }
    for group in groups {
        for (index, sum) in sums.iter_mut().enumerate() {
            *sum = *sum + V::load(&group[index * V::LANES..]);
        }
    }
    (sums[0] + sums[1] + (sums[2] + sums[3]))
        .reduce_sum()
        .first()
}

fn layer_norm<V: Vector>(output: &mut [f32], [input, gamma, beta]: [&[f32]; 3], epsilon: f32) {
    vectorized!(V, {
        let mean = sum_row::<V>(input) / input.len() as f32;
        for (square, value) in output.iter_mut().zip(input) {
            *square = (value - mean) * (value - mean);
        }
        let scale = (sum_row::<V>(output) / input.len() as f32 + epsilon)
            .sqrt()
            .recip();
        for ((output, value), (gamma, beta)) in
            output.iter_mut().zip(input).zip(gamma.iter().zip(beta))
        {
            *output = (value - mean) * scale * gamma + beta;
        }
    })
}
