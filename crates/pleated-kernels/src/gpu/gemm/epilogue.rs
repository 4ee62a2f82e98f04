//! What follows a GEMM. cubek's has no epilogue, so the kernel that reads a product adds its bias.

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use crate::{
    gpu::{
        buffer::{Buffer, StridedView, with_float_type},
        elementwise::{ElementwiseLaunch, ElementwiseOp},
    },
    ops::layer::Activation,
};

/// A GEMM's output, and the bias that is still to be added to it.
pub struct Product<R: CubeRuntime> {
    pub values: Buffer<R>,
    pub bias: Option<Buffer<R>>,
}

impl<R: CubeRuntime> Product<R> {
    pub fn view<E: Float>(&self) -> BiasedViewLaunch<E, R> {
        let bias = self
            .bias
            .clone()
            .unwrap_or_else(|| self.values.gpu.broadcast_zero());
        BiasedViewLaunch::new(self.values.view(), bias.view())
    }

    /// Writes `activation(values + bias)` to the top left of `target`, and zeros to the rest.
    pub fn write_activated(&self, activation: Activation, target: &Buffer<R>) {
        let Buffer {
            gpu, shape, dtype, ..
        } = &self.values;
        with_float_type!(*dtype, E => {
            let op = ActivatedLaunch::new(self.view(), activation);
            ElementwiseLaunch::<Activated<E>, R>::new(gpu, *shape, op).write(target)
        })
    }

    /// `values + bias + residual`, in `f32`.
    pub fn add_residual(&self, residual: &Buffer<R>) -> Buffer<R> {
        let output = residual.gpu.empty(residual.shape, DType::F32);
        with_float_type!(self.values.dtype, E => {
            let op = ResidualSumLaunch::new(self.view(), residual.view());
            ElementwiseLaunch::<ResidualSum<E>, R>::new(&output.gpu, output.shape, op).write(&output)
        });
        output
    }
}

/// A [`Product`] inside a kernel.
#[derive(CubeLaunch, CubeType)]
pub struct BiasedView<E: Float> {
    values: StridedView<E>,
    bias: StridedView<f32>,
}

#[cube]
impl<E: Float> BiasedView<E> {
    pub fn get(&self, row: usize, column: usize) -> f32 {
        self.values.get(row, column) + self.bias.get(0, column)
    }
}

#[derive(CubeLaunch, CubeType)]
struct Activated<E: Float> {
    preactivations: BiasedView<E>,
    #[cube(comptime)]
    activation: Activation,
}

#[cube]
impl<E: Float> ElementwiseOp for Activated<E> {
    fn evaluate_at(op: &Self, row: usize, column: usize) -> f32 {
        let preactivation = op.preactivations.get(row, column);
        if comptime![op.activation == Activation::Gelu] {
            0.5 * preactivation * (1.0 + Erf::erf(preactivation * std::f32::consts::FRAC_1_SQRT_2))
        } else if comptime![op.activation == Activation::Relu] {
            select(preactivation < 0.0, 0.0, preactivation)
        } else {
            preactivation
        }
    }
}

#[derive(CubeLaunch, CubeType)]
struct ResidualSum<E: Float> {
    product: BiasedView<E>,
    residual: StridedView<f32>,
}

#[cube]
impl<E: Float> ElementwiseOp for ResidualSum<E> {
    fn evaluate_at(op: &Self, row: usize, column: usize) -> f32 {
        op.product.get(row, column) + op.residual.get(row, column)
    }
}
