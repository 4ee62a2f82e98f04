//! One kernel for every operation whose output elements are independent.
//!
//! A cube covers 64 columns, so that accesses coalesce, and each unit a few rows. The kernel also
//! casts to the target's type and writes its padding, and so packs GEMM operands.

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use super::buffer::{Buffer, Gpu, StridedView, with_float_type};

/// A cube's units, along columns and along rows.
const CUBE_COLUMNS: usize = 64;
const CUBE_ROWS: usize = 4;

/// Computes one element of a matrix.
#[cube]
pub trait ElementwiseOp: LaunchArg {
    fn evaluate_at(op: &Self, row: usize, column: usize) -> f32;
}

/// An [`ElementwiseOp`]'s arguments, with the shape within which it may be evaluated.
pub struct ElementwiseLaunch<U: ElementwiseOp, R: CubeRuntime> {
    gpu: Gpu<R>,
    op: U::RuntimeArg<R>,
    pub shape: [usize; 2],
    rows_per_unit: usize,
}

impl<U: ElementwiseOp, R: CubeRuntime> ElementwiseLaunch<U, R> {
    /// For an operation of a few loads. Each unit takes several rows, to have many loads in flight.
    pub fn new(gpu: &Gpu<R>, shape: [usize; 2], op: U::RuntimeArg<R>) -> Self {
        Self {
            gpu: gpu.clone(),
            op,
            shape,
            rows_per_unit: 8,
        }
    }

    /// For an operation that loops.
    pub fn with_loop(gpu: &Gpu<R>, shape: [usize; 2], op: U::RuntimeArg<R>) -> Self {
        Self {
            rows_per_unit: 1,
            ..Self::new(gpu, shape, op)
        }
    }

    pub fn gpu(&self) -> &Gpu<R> {
        &self.gpu
    }

    /// The values as a new matrix of `f32`.
    pub fn materialize(self) -> Buffer<R> {
        let output = self.gpu.empty(self.shape, DType::F32);
        self.write(&output);
        output
    }

    /// Writes the values to the top left of `target`, and zeros to the rest.
    pub fn write(self, target: &Buffer<R>) {
        with_float_type!(target.dtype, E => self.launch::<E>(target))
    }

    fn launch<E: Float>(self, target: &Buffer<R>) {
        let [rows, columns] = target.shape;
        let cubes = rows.div_ceil(CUBE_ROWS * self.rows_per_unit) * columns.div_ceil(CUBE_COLUMNS);
        if cubes == 0 {
            return;
        }
        // SAFETY: the kernel writes within the target's shape, and evaluates the operation within
        // its own.
        unsafe {
            elementwise_kernel::launch_unchecked::<U, E, R>(
                &self.gpu.client,
                self.gpu.to_cube_count(cubes),
                CubeDim::new_2d(CUBE_COLUMNS as u32, CUBE_ROWS as u32),
                self.op,
                target.view(),
                ExtentLaunch::new(self.shape[0], self.shape[1]),
                ExtentLaunch::new(rows, columns),
                self.rows_per_unit,
            );
        }
    }
}

#[derive(CubeLaunch, CubeType)]
struct Extent {
    rows: usize,
    columns: usize,
}

#[cube(launch_unchecked)]
fn elementwise_kernel<U: ElementwiseOp, E: Float>(
    op: &U,
    target: &mut StridedView<E>,
    op_extent: &Extent,
    target_extent: &Extent,
    #[comptime] rows_per_unit: usize,
) {
    let column_cubes = (target_extent.columns - 1) / CUBE_COLUMNS + 1;
    let column = CUBE_POS % column_cubes * CUBE_COLUMNS + UNIT_POS_X as usize;
    let first = (CUBE_POS / column_cubes * CUBE_ROWS + UNIT_POS_Y as usize) * rows_per_unit;
    // Clamping, unlike branching, lets all the loads start before the first store.
    let mut values = Array::<f32>::new(rows_per_unit);
    #[unroll]
    for index in 0..rows_per_unit {
        let row = clamp_max(first + index, op_extent.rows - 1);
        values[index] = U::evaluate_at(op, row, clamp_max(column, op_extent.columns - 1));
    }
    #[unroll]
    for index in 0..rows_per_unit {
        let row = first + index;
        let value = select(column < op_extent.columns, values[index], 0.0);
        if row < target_extent.rows && column < target_extent.columns {
            target.set(row, column, select(row < op_extent.rows, value, 0.0));
        }
    }
}

#[cube]
impl ElementwiseOp for StridedView<f32> {
    fn evaluate_at(op: &Self, row: usize, column: usize) -> f32 {
        op.get(row, column)
    }
}

#[derive(CubeLaunch, CubeType)]
struct Constant {
    value: f32,
}

#[cube]
impl ElementwiseOp for Constant {
    fn evaluate_at(op: &Self, _row: usize, _column: usize) -> f32 {
        op.value
    }
}

impl<R: CubeRuntime> Buffer<R> {
    /// An operation that copies this matrix of `f32`.
    pub fn copy_op(&self) -> ElementwiseLaunch<StridedView<f32>, R> {
        ElementwiseLaunch::new(&self.gpu, self.shape, self.view())
    }

    pub fn fill_zeros(&self) {
        ElementwiseLaunch::<Constant, R>::new(&self.gpu, self.shape, ConstantLaunch::new(0.0))
            .write(self);
    }
}
