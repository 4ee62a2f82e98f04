//! Allocates the buffers of a recurrent layer, and launches its kernels.

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use super::{
    backward::{GradientsLaunch, backward_kernel},
    cursor::{GateRowsLaunch, StackedMatricesLaunch, StepRangeLaunch},
    forward::forward_kernel,
    plan::{Pass, Plan},
    weights::pack_hidden_weights,
};
use crate::{
    gpu::{
        buffer::{Buffer, Gpu, with_float_type},
        gemm::dense::{PackedDense, pack_matrix, pad_shape, write_weight_gradients},
        tables::Table,
    },
    ops::{layer::Recurrence, packing::Packing, precision::ExecutionMode},
};

/// A recurrent layer's packed weights.
pub struct PackedRnn<R: CubeRuntime> {
    layer: Recurrence,
    input: PackedDense<R>,
    /// A contiguous row, with a row stride of zero.
    bias: Buffer<R>,
    hidden: Buffer<R>,
}

/// Stacked matrices of derivatives, followed by the operands of the hidden matmuls.
pub struct SavedActivations<R: CubeRuntime>(Buffer<R>);

/// One pass over one batch.
struct RnnLaunch<'a, R: CubeRuntime> {
    gpu: &'a Gpu<R>,
    plan: Plan,
    packing: &'a Packing,
    weights: &'a Buffer<R>,
}

impl<'a, R: CubeRuntime> RnnLaunch<'a, R> {
    fn new(plan: Plan, packing: &'a Packing, weights: &'a Buffer<R>) -> Self {
        Self {
            gpu: &weights.gpu,
            plan,
            packing,
            weights,
        }
    }

    fn matrix_shape(&self) -> [usize; 2] {
        pad_shape([self.packing.residues(), self.plan.layer.hidden])
    }

    /// Stacked matrices for this many parts. Their padding rows are zero, as they are part of a
    /// GEMM's K.
    fn allocate_stack(&self, parts: usize) -> Buffer<R> {
        let ([rows, columns], count) = (self.matrix_shape(), parts * self.plan.layer.directions());
        let stack = self.gpu.empty([count * rows, columns], self.weights.dtype);
        let padding = self.packing.residues() * columns..rows * columns;
        stack.reshaped(count).slice(0..count, padding).fill_zeros();
        stack
    }

    /// The matrices of one part.
    fn slice_stack(&self, stack: &Buffer<R>, part: usize) -> Buffer<R> {
        let rows = self.matrix_shape()[0] * self.plan.layer.directions();
        stack.slice(part * rows..(part + 1) * rows, 0..stack.shape[1])
    }

    /// Calls `launch` for each range of time steps, with the buffer that carries state between
    /// them.
    fn for_each_step_range(
        &self,
        launch: impl Fn(CubeCount, CubeDim, StepRangeLaunch<R>, ArrayArg<R>),
    ) {
        let (plan, packing) = (self.plan, self.packing);
        let groups = packing.proteins().div_ceil(plan.proteins());
        let directions = plan.layer.directions();
        let shape = [
            groups * directions * plan.unit_count(),
            4 * plan.pairs_per_unit(),
        ];
        let carry = self.gpu.empty(shape, DType::F32);
        let longest = packing.ranges().map(|rows| rows.len()).max().unwrap_or(0);
        for first in (0..longest).step_by(plan.steps_per_launch()) {
            let (table, rows) = (
                Table::ProteinRanges.load(packing, self.gpu),
                self.matrix_shape()[0],
            );
            let limit = first + plan.steps_per_launch();
            let steps = StepRangeLaunch::new(table, packing.proteins(), rows, first, limit);
            let cubes = CubeCount::new_2d(groups as u32, directions as u32);
            launch(
                cubes,
                CubeDim::new_1d(plan.unit_count() as u32),
                steps,
                carry.array(),
            );
        }
    }
}

fn bind_rows<E: Float, N: Size, R: CubeRuntime>(
    matrix: &Buffer<R>,
    parts: usize,
) -> GateRowsLaunch<E, N, R> {
    GateRowsLaunch::new(matrix.array(), matrix.strides[0], parts)
}

impl<R: CubeRuntime> PackedRnn<R> {
    pub fn new(layer: Recurrence, matrix: &Buffer<R>, bias: &Buffer<R>, dtype: DType) -> Self {
        let [rows, columns] = matrix.shape;
        let inputs = rows - layer.hidden;
        let bias = match bias.strides[1] {
            1 => bias.clone(),
            _ => bias.copy_op().materialize(),
        };
        let plan = Plan::new(layer, Pass::Prediction, 1, dtype, &matrix.gpu);
        Self {
            layer,
            input: PackedDense::new(&matrix.top_left([inputs, columns]), None, dtype),
            bias: Buffer {
                strides: [0, 1],
                ..bias
            },
            hidden: pack_hidden_weights(&matrix.slice(inputs..rows, 0..columns), plan, dtype),
        }
    }

    pub fn apply(
        &self,
        input: &Buffer<R>,
        packing: &Packing,
        mode: ExecutionMode,
    ) -> (Buffer<R>, Option<SavedActivations<R>>) {
        let (gpu, weights) = (&input.gpu, &self.hidden);
        let is_training = mode == ExecutionMode::Training;
        let pass = if is_training {
            Pass::Training
        } else {
            Pass::Prediction
        };
        let plan = Plan::new(self.layer, pass, packing.proteins(), weights.dtype, gpu);
        let rnn = RnnLaunch::new(plan, packing, weights);
        let inputs = self
            .input
            .multiply(&pack_matrix(input, weights.dtype), weights.dtype)
            .values;
        let columns = self.layer.directions() * self.layer.hidden;
        let states = gpu.empty([packing.residues(), columns], DType::F32);
        let saved = match is_training {
            true => rnn.allocate_stack(plan.derivative_count() + plan.operand_count()),
            false => gpu.empty([1, 2], weights.dtype),
        };
        with_float_type!(weights.dtype, E => run_forward::<E, R>(&rnn, [&inputs, &self.bias], &states, &saved));
        (states, is_training.then_some(SavedActivations(saved)))
    }
}

fn run_forward<E: Float, R: CubeRuntime>(
    rnn: &RnnLaunch<R>,
    [inputs, bias]: [&Buffer<R>; 2],
    states: &Buffer<R>,
    saved: &Buffer<R>,
) {
    // SAFETY: an `ElementIndex` lies within the residues and the hidden size, which size every
    // buffer.
    rnn.for_each_step_range(|cubes, cube_dim, steps, carry| unsafe {
        forward_kernel::launch_unchecked::<E, R>(
            &rnn.gpu.client,
            cubes,
            cube_dim,
            rnn.plan.vector_size(),
            steps,
            rnn.weights.array(),
            bind_rows(inputs, rnn.plan.gates()),
            bind_rows(bias, rnn.plan.gates()),
            bind_rows(states, 1),
            StackedMatricesLaunch::new(saved.array()),
            carry,
            rnn.plan,
        );
    });
}

/// The gradients of the input projection, as the top left of a packed operand, and of `hidden`.
pub fn backward<R: CubeRuntime>(
    layer: Recurrence,
    SavedActivations(saved): &SavedActivations<R>,
    hidden: &Buffer<R>,
    mut states: Buffer<R>,
    packing: &Packing,
) -> (Buffer<R>, Buffer<R>) {
    let (gpu, dtype) = (&saved.gpu, saved.dtype);
    let plan = Plan::new(layer, Pass::Backward, packing.proteins(), dtype, gpu);
    let weights = &pack_hidden_weights(hidden, plan, dtype);
    let rnn = RnnLaunch::new(plan, packing, weights);
    if states.strides[1] != 1 || !states.strides[0].is_multiple_of(2) {
        states = states.copy_op().materialize();
    }
    let [residues, columns] = [packing.residues(), hidden.shape[1]];
    let inputs = gpu.empty(pad_shape([residues, columns]), dtype);
    let [height, width] = inputs.shape;
    inputs.slice(residues..height, 0..width).fill_zeros();
    inputs.slice(0..residues, columns..width).fill_zeros();
    let hidden_projections = rnn.allocate_stack(plan.gates());
    with_float_type!(dtype, E => run_backward::<E, R>(&rnn, &states, saved, &inputs, &hidden_projections));

    let output = gpu.empty(hidden.shape, DType::F32);
    for gate in 0..plan.gates() {
        let target = |direction| {
            let first = direction * layer.gate_columns() + gate * layer.hidden;
            output.slice(0..layer.hidden, first..first + layer.hidden)
        };
        let targets: Vec<_> = (0..layer.directions()).map(target).collect();
        let operand = plan.derivative_count() + usize::from(gate >= plan.first_phase_gates());
        write_weight_gradients(
            &rnn.slice_stack(saved, operand),
            &rnn.slice_stack(&hidden_projections, gate),
            &targets,
        );
    }
    (inputs.top_left([residues, columns]), output)
}

fn run_backward<E: Float, R: CubeRuntime>(
    rnn: &RnnLaunch<R>,
    states: &Buffer<R>,
    saved: &Buffer<R>,
    inputs: &Buffer<R>,
    hidden_projections: &Buffer<R>,
) {
    // SAFETY: as in `run_forward`.
    rnn.for_each_step_range(|cubes, cube_dim, steps, carry| unsafe {
        let hidden_projections = StackedMatricesLaunch::new(hidden_projections.array());
        backward_kernel::launch_unchecked::<E, R>(
            &rnn.gpu.client,
            cubes,
            cube_dim,
            rnn.plan.vector_size(),
            steps,
            rnn.weights.array(),
            bind_rows(states, 1),
            StackedMatricesLaunch::new(saved.array()),
            GradientsLaunch::new(bind_rows(inputs, rnn.plan.gates()), hidden_projections),
            carry,
            rnn.plan,
        );
    });
}
