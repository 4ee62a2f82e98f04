//! Layer normalization, and Adam with gradient clipping: the operations that reduce across a cube.
//!
//! Layer normalization takes a cube for each row. Adam's first kernel writes each cube's sum of
//! squared gradients, and its second adds those up and updates the flat parameter vector.

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use super::buffer::{Buffer, StridedView, with_float_type};
use crate::ops::adam::AdamStep;

/// The units of a cube, and how many of them take part in the first round of a reduction.
const UNITS: usize = 128;
const REDUCING_UNITS: usize = 8;
/// The number of cubes over which a vector of parameters is divided.
const ADAM_CUBES: usize = 8 * UNITS;

/// The sum of `value` over the cube, for each of its units.
#[cube]
fn cube_sum(value: f32) -> f32 {
    let mut values = SharedMemory::<f32>::new(UNITS + REDUCING_UNITS);
    let unit = UNIT_POS as usize;
    sync_cube();
    values[unit] = value;
    sync_cube();
    if unit < REDUCING_UNITS {
        let mut sum = 0.0f32;
        #[unroll]
        for index in 0..UNITS / REDUCING_UNITS {
            sum += values[index * REDUCING_UNITS + unit];
        }
        values[UNITS + unit] = sum;
    }
    sync_cube();
    let mut sum = 0.0f32;
    #[unroll]
    for index in 0..REDUCING_UNITS {
        sum += values[UNITS + index];
    }
    sum
}

/// Writes the normalized rows of `input` to `output`, which has the same shape or is a packed
/// operand. Its padding columns are zeroed.
pub fn layer_norm<R: CubeRuntime>(
    input: &Buffer<R>,
    [gamma, beta]: &[Buffer<R>; 2],
    epsilon: f32,
    output: &Buffer<R>,
) {
    // SAFETY: rows and columns are clamped to the input's shape, which the output's includes.
    with_float_type!(output.dtype, E => unsafe {
        layer_norm_kernel::launch_unchecked::<E, R>(
            &input.gpu.client,
            input.gpu.to_cube_count(input.shape[0]),
            CubeDim::new_1d(UNITS as u32),
            input.view(),
            gamma.view(),
            beta.view(),
            output.view(),
            input.shape[0],
            epsilon,
            input.shape[1],
            output.shape[1],
        )
    })
}

/// A cube holds one row in its registers.
#[cube(launch_unchecked)]
fn layer_norm_kernel<E: Float>(
    input: &StridedView<f32>,
    gamma: &StridedView<f32>,
    beta: &StridedView<f32>,
    output: &mut StridedView<E>,
    rows: usize,
    epsilon: f32,
    #[comptime] features: usize,
    #[comptime] output_columns: usize,
) {
    let row = clamp_max(CUBE_POS, rows - 1);
    let values_per_unit = comptime![output_columns.div_ceil(UNITS)];
    let mut values = Array::<f32>::new(values_per_unit);
    let mut sum = 0.0f32;
    #[unroll]
    for index in 0..values_per_unit {
        let column = index * UNITS + UNIT_POS as usize;
        values[index] = input.get(row, clamp_max(column, features - 1));
        sum += select(column < features, values[index], 0.0);
    }
    let mean = cube_sum(sum) / features as f32;
    let mut squares = 0.0f32;
    #[unroll]
    for index in 0..values_per_unit {
        let centered = values[index] - mean;
        let column = index * UNITS + UNIT_POS as usize;
        squares += select(column < features, centered * centered, 0.0);
    }
    let scale = 1.0 / f32::sqrt(cube_sum(squares) / features as f32 + epsilon);
    #[unroll]
    for index in 0..values_per_unit {
        let column = index * UNITS + UNIT_POS as usize;
        if column < output_columns && CUBE_POS < rows {
            let feature = clamp_max(column, features - 1);
            let value =
                (values[index] - mean) * scale * gamma.get(0, feature) + beta.get(0, feature);
            output.set(row, column, select(column < features, value, 0.0));
        }
    }
}

#[derive(CubeLaunch, CubeType)]
struct AdamBuffers {
    weights: StridedView<f32>,
    first_moment: StridedView<f32>,
    second_moment: StridedView<f32>,
}

#[derive(CubeLaunch, CubeType)]
struct AdamScalars {
    beta1: f32,
    beta2: f32,
    learning_rate: f32,
    epsilon: f32,
    decay_factor: f32,
    max_gradient_norm: f32,
}

/// Takes and returns the weights and their two moments, each as a row.
pub fn adam<R: CubeRuntime>(
    state: [Buffer<R>; 3],
    gradient: &Buffer<R>,
    step: AdamStep,
) -> [Buffer<R>; 3] {
    let (gpu, length) = (&gradient.gpu, gradient.shape[1]);
    let next = [(); 3].map(|()| gpu.empty(gradient.shape, DType::F32));
    let squares = gpu.empty([1, ADAM_CUBES], DType::F32);
    let bind_state = |[weights, first_moment, second_moment]: &[Buffer<R>; 3]| {
        AdamBuffersLaunch::new(weights.view(), first_moment.view(), second_moment.view())
    };
    let AdamStep { beta1, beta2, .. } = step;
    let step = AdamScalarsLaunch::new(
        beta1,
        beta2,
        step.learning_rate,
        step.epsilon,
        step.decay_factor,
        step.max_gradient_norm,
    );
    let (cubes, units) = (gpu.to_cube_count(ADAM_CUBES), CubeDim::new_1d(UNITS as u32));
    // SAFETY: the loops end at the length of all the vectors, and `squares` has an element for each
    // cube.
    unsafe {
        let (client, sums) = (&gpu.client, squares.array());
        sum_squares_kernel::launch_unchecked(
            client,
            cubes.clone(),
            units,
            gradient.view(),
            sums,
            length,
        );
        adam_kernel::launch_unchecked(
            client,
            cubes,
            units,
            bind_state(&state),
            gradient.view(),
            squares.array(),
            bind_state(&next),
            step,
            length,
        );
    }
    next
}

#[cube(launch_unchecked)]
fn sum_squares_kernel(gradient: &StridedView<f32>, sums: &mut Array<f32>, length: usize) {
    let mut sum = 0.0f32;
    for index in range_stepped(ABSOLUTE_POS, length, ADAM_CUBES * UNITS) {
        let value = gradient.get(0, index);
        sum += value * value;
    }
    let total = cube_sum(sum);
    if UNIT_POS == 0 {
        sums[CUBE_POS] = total;
    }
}

#[cube(launch_unchecked)]
fn adam_kernel(
    state: &AdamBuffers,
    gradient: &StridedView<f32>,
    squares: &Array<f32>,
    next: &mut AdamBuffers,
    step: &AdamScalars,
    length: usize,
) {
    let mut sum = 0.0f32;
    #[unroll]
    for index in 0..ADAM_CUBES / UNITS {
        sum += squares[index * UNITS + UNIT_POS as usize];
    }
    let clip_divisor = clamp_min(f32::sqrt(cube_sum(sum)) / step.max_gradient_norm, 1.0);
    for index in range_stepped(ABSOLUTE_POS, length, ADAM_CUBES * UNITS) {
        let value = gradient.get(0, index) / clip_divisor;
        let first_moment =
            state.first_moment.get(0, index) * step.beta1 + value * (1.0 - step.beta1);
        let second_moment =
            state.second_moment.get(0, index) * step.beta2 + value * value * (1.0 - step.beta2);
        let update = first_moment / (f32::sqrt(second_moment) + step.epsilon) * step.learning_rate;
        let weight = state.weights.get(0, index) * step.decay_factor - update;
        next.weights.set(0, index, weight);
        next.first_moment.set(0, index, first_moment);
        next.second_moment.set(0, index, second_moment);
    }
}
