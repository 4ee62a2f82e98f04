//! Keras's default initializers.

use pleated_kernels::{Cell, Layer};
use rand::{Rng, RngExt};

pub(super) fn sample_uniform(count: usize, limit: f32, rng: &mut impl Rng) -> Vec<f32> {
    (0..count)
        .map(|_| rng.random_range(-limit..limit))
        .collect()
}

pub(super) fn sample_glorot(
    count: usize,
    fan_in: usize,
    fan_out: usize,
    rng: &mut impl Rng,
) -> Vec<f32> {
    sample_uniform(count, (6.0 / (fan_in + fan_out) as f32).sqrt(), rng)
}

/// Glorot uniform values, except for an orthogonal hidden-to-hidden block for each recurrent gate.
pub(super) fn initialize_matrix(
    layer: Layer,
    [rows, columns]: [usize; 2],
    rng: &mut impl Rng,
) -> Vec<f32> {
    match layer {
        Layer::Dense(_) => sample_glorot(rows * columns, rows, columns, rng),
        Layer::Convolution { width, .. } => {
            sample_glorot(rows * columns, rows, width * columns, rng)
        }
        Layer::Recurrence(layer) => {
            let (d_input, d_hidden) = (rows - layer.hidden, layer.hidden);
            let mut values = sample_glorot(d_input * columns, d_input, d_hidden, rng);
            let gates = (0..columns / d_hidden).map(|_| sample_orthogonal(d_hidden, rng));
            let gates: Vec<_> = gates.collect();
            for row in 0..d_hidden {
                values.extend(gates.iter().flat_map(|gate| &gate[row]));
            }
            values
        }
    }
}

/// Zeros, except for ones at an LSTM's forget gate.
pub(super) fn initialize_bias(layer: Layer, columns: usize) -> Vec<f32> {
    let is_forget_gate = |column: usize| match layer {
        Layer::Recurrence(layer) => layer.cell == Cell::Lstm && column / layer.hidden % 4 == 1,
        _ => false,
    };
    (0..columns)
        .map(|column| is_forget_gate(column).into())
        .collect()
}

/// Gram-Schmidt orthonormalization of random rows.
fn sample_orthogonal(size: usize, rng: &mut impl Rng) -> Vec<Vec<f32>> {
    let mut rows: Vec<Vec<f32>> = Vec::with_capacity(size);
    for _ in 0..size {
        let mut row = sample_uniform(size, 1.0, rng);
        for basis_row in &rows {
            let projection = dot(&row, basis_row);
            for (value, basis_value) in row.iter_mut().zip(basis_row) {
                *value -= projection * basis_value;
            }
        }
        let norm = dot(&row, &row).sqrt().max(f32::MIN_POSITIVE);
        rows.push(row.iter().map(|value| value / norm).collect());
    }
    rows
}

fn dot(lhs: &[f32], rhs: &[f32]) -> f32 {
    lhs.iter().zip(rhs).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn recurrent_blocks_are_orthonormal() {
        let rows = sample_orthogonal(37, &mut crate::seed::generator(1, "test"));
        for (i, lhs) in rows.iter().enumerate() {
            for (j, rhs) in rows.iter().enumerate() {
                assert_abs_diff_eq!(dot(lhs, rhs), f32::from(i == j), epsilon = 1e-3);
            }
        }
    }
}
