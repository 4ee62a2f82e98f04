//! Registers the fused kernels' gradients with Burn's autodiff.

use std::{any::Any, fmt, marker::PhantomData, sync::Arc};

use burn::{
    backend::{
        Autodiff,
        autodiff::{
            checkpoint::{base::Checkpointer, strategy::NoCheckpointing},
            grads::Gradients,
            ops::{Backward, Ops, OpsKind},
        },
    },
    tensor::{Tensor, TensorPrimitive, ops::FloatTensor},
};

use super::{
    direct::DirectKernels,
    kernels::{ErasedTensor, ForwardKernels, Kernels},
};
use crate::{
    engine::{Engine, Matrix},
    ops::{
        dropout::DropoutMask,
        layer::{Layer, Weights},
        packing::Packing,
        precision::{ExecutionMode, Precision, PrecisionError},
        validation::describe_operand,
    },
};

/// An engine's kernels on tensors that track gradients.
pub struct AutodiffKernels<E>(pub PhantomData<fn() -> E>);

type TrackedTensor<E> = FloatTensor<Autodiff<E>>;

fn downcast_tracked<E: Engine>(tensor: ErasedTensor) -> TrackedTensor<E> {
    *tensor.downcast().expect("kernels are found by this type")
}

fn clone_inner<E: Engine, const D: usize>(tensor: &TrackedTensor<E>) -> Tensor<E, D> {
    Tensor::from_primitive(TensorPrimitive::Float(tensor.primitive.clone()))
}

fn into_primitive<E: Engine, const D: usize>(tensor: Tensor<E, D>) -> FloatTensor<E> {
    tensor.into_primitive().tensor()
}

/// Maps the output's gradient, and each input's `requires_grad`, to the inputs' gradients.
type BackwardFn<E, const N: usize> =
    Box<dyn FnOnce(Matrix<E>, [bool; N]) -> [Option<FloatTensor<E>>; N] + Send>;

struct Node<E: Engine, const N: usize>(BackwardFn<E, N>);

impl<E: Engine, const N: usize> fmt::Debug for Node<E, N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("fused operation")
    }
}

impl<E: Engine, const N: usize> Backward<E, N> for Node<E, N> {
    type State = ();

    fn backward(self, ops: Ops<(), N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let output = TensorPrimitive::Float(gradients.consume::<E>(&ops.node));
        let requires_grad = ops.parents.each_ref().map(Option::is_some);
        let inputs = (self.0)(Tensor::from_primitive(output), requires_grad);
        for (parent, gradient) in ops.parents.into_iter().zip(inputs) {
            if let (Some(parent), Some(gradient)) = (parent, gradient) {
                gradients.register::<E>(parent.id, gradient);
            }
        }
    }
}

/// Adds `output` to the graph as a function of `inputs`.
fn register_node<E: Engine, const N: usize>(
    inputs: [TrackedTensor<E>; N],
    output: Matrix<E>,
    backward: impl FnOnce(Matrix<E>, [bool; N]) -> [Option<FloatTensor<E>>; N] + Send + 'static,
) -> TrackedTensor<E> {
    let (expected, shape) = (describe_operand("output", &output), output.dims());
    let node = Node::<E, N>(Box::new(move |gradient, requires_grad| {
        expected.check_tensor("gradient", &gradient, shape);
        backward(gradient, requires_grad)
    }));
    let node = node.prepare::<NoCheckpointing>(inputs.each_ref().map(|input| input.node.clone()));
    match node.compute_bound().stateful() {
        OpsKind::Tracked(node) => node.finish((), into_primitive(output)),
        OpsKind::UnTracked(node) => node.finish(into_primitive(output)),
    }
}

fn concat_pair<E: Engine>(left: TrackedTensor<E>, right: TrackedTensor<E>) -> TrackedTensor<E> {
    let parts = vec![clone_inner::<E, 2>(&left), clone_inner(&right)];
    let middle = parts[0].dims()[1];
    let end = middle + parts[1].dims()[1];
    let output = E::concat_features(parts);
    register_node([left, right], output, move |gradient, requires_grad| {
        let slice = |columns| into_primitive(E::slice_columns(gradient.clone(), columns));
        [
            requires_grad[0].then(|| slice(0..middle)),
            requires_grad[1].then(|| slice(middle..end)),
        ]
    })
}

impl<E: Engine> Kernels for AutodiffKernels<E> {
    fn resolve_precision(
        &self,
        requested: Precision,
        _: ExecutionMode,
        device: &dyn Any,
    ) -> Result<Precision, PrecisionError> {
        let inner = DirectKernels::<E>(PhantomData);
        inner.resolve_precision(requested, ExecutionMode::Training, device)
    }

    fn apply_layer(
        &self,
        layer: Layer,
        operands: [ErasedTensor; 3],
        packing: &Packing,
        precision: Precision,
    ) -> ErasedTensor {
        let operands = operands.map(downcast_tracked::<E>);
        let (input, mode) = (clone_inner(&operands[0]), ExecutionMode::Training);
        let weights = Weights {
            matrix: clone_inner(&operands[1]),
            bias: clone_inner(&operands[2]),
        };
        let (output, state) = E::forward_layer(layer, input, weights, packing, precision, mode);
        let state = state.expect("training mode returns a backward state");
        let output = register_node(operands, output, |gradient, requires_grad| {
            let (input, weights) = E::backward_layer(state, gradient, requires_grad[0]);
            let (matrix, bias) = (into_primitive(weights.matrix), into_primitive(weights.bias));
            [input.map(into_primitive), Some(matrix), Some(bias)]
        });
        Box::new(output)
    }

    fn embed(&self, table: ErasedTensor, tokens: &[u32]) -> ErasedTensor {
        let (table, tokens) = (downcast_tracked::<E>(table), Arc::<[u32]>::from(tokens));
        let values = clone_inner::<E, 2>(&table);
        let row_count = values.dims()[0];
        let output = E::embed(values, &tokens);
        Box::new(register_node([table], output, move |gradient, _| {
            let table_gradient = E::embed_backward(gradient, &tokens, row_count);
            [Some(into_primitive(table_gradient))]
        }))
    }

    fn concat_features(&self, parts: Vec<ErasedTensor>) -> ErasedTensor {
        // A node's number of inputs is fixed at compile time.
        let parts = parts.into_iter().map(downcast_tracked::<E>);
        Box::new(parts.reduce(concat_pair).expect("parts is not empty"))
    }

    fn dropout(&self, input: ErasedTensor, mask: DropoutMask) -> ErasedTensor {
        let input = downcast_tracked::<E>(input);
        let output = E::dropout(clone_inner(&input), mask);
        Box::new(register_node([input], output, move |gradient, _| {
            [Some(into_primitive(E::dropout(gradient, mask)))]
        }))
    }

    fn forward_only(&self) -> Option<&dyn ForwardKernels> {
        None
    }
}
