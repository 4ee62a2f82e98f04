//! The fused path under Burn's `Fusion` decorator, which its `Cuda` and `Wgpu` have by default.
//!
//! A `Fusion` tensor is only an id in a queue of operations. Each of our operations joins that
//! queue as a custom operation, and runs the inner engine when the queue reaches it.

use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use burn::tensor::{DType, Shape, Tensor, TensorPrimitive, backend::Backend, ops::FloatTensor};
use burn_fusion::{
    Fusion, FusionBackend,
    stream::{Operation, OperationStreams},
};
use burn_ir::{CustomOpIr, HandleContainer, OperationIr, TensorIr};

use crate::{
    engine::{Engine, LayerEngine, Matrix},
    ops::{
        adam::{AdamState, AdamStep},
        dropout::DropoutMask,
        layer::{Layer, Weights},
        packing::Packing,
        precision::{ExecutionMode, Precision},
        transformer::BlockWeights,
    },
};

/// Float tensors of any rank, in the order in which an operation declares them.
struct TensorList<B: Backend>(Vec<FloatTensor<B>>);

impl<B: Backend> TensorList<B> {
    fn new<const D: usize>(tensors: impl IntoIterator<Item = Tensor<B, D>>) -> Self {
        Self(vec![]).chain(tensors)
    }

    fn chain<const D: usize>(mut self, tensors: impl IntoIterator<Item = Tensor<B, D>>) -> Self {
        let tensors = tensors.into_iter();
        self.0
            .extend(tensors.map(|tensor| tensor.into_primitive().tensor()));
        self
    }

    fn from_weights(weights: Weights<B>) -> Self {
        Self::new([weights.matrix]).chain([weights.bias])
    }

    fn pop_front<const D: usize>(&mut self) -> Tensor<B, D> {
        Tensor::from_primitive(TensorPrimitive::Float(self.0.remove(0)))
    }

    fn pop_weights(&mut self) -> Weights<B> {
        Weights {
            matrix: self.pop_front(),
            bias: self.pop_front(),
        }
    }

    fn pop_array<const D: usize, const N: usize>(&mut self) -> [Tensor<B, D>; N] {
        std::array::from_fn(|_| self.pop_front())
    }
}

impl<E: FusionBackend> TensorList<Fusion<E>> {
    /// Waits for the queue. Packing needs this, as packed weights are not a tensor that it could track.
    fn resolve(self) -> TensorList<E> {
        let tensors = self.0.into_iter();
        TensorList(
            tensors
                .map(|tensor| tensor.client.clone().resolve_tensor_float::<E>(tensor))
                .collect(),
        )
    }
}

/// A value that is moved out exactly once, through a shared reference.
struct Slot<T>(Mutex<Option<T>>);

impl<T> Slot<T> {
    fn replace(&self, value: Option<T>) -> Option<T> {
        let mut slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut slot, value)
    }

    fn take(&self) -> T {
        let value = self.replace(None);
        value.expect("Fusion executes each operation once, after those that produce its inputs")
    }
}

type Body<E> = Box<dyn FnOnce(TensorList<E>) -> TensorList<E> + Send>;

struct CustomOperation<E: Backend> {
    description: CustomOpIr,
    body: Slot<Body<E>>,
}

impl<E: Backend> fmt::Debug for CustomOperation<E> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.description.fmt(formatter)
    }
}

impl<E: FusionBackend> Operation<E::FusionRuntime> for CustomOperation<E> {
    fn execute(&self, handles: &mut HandleContainer<E::Handle>) {
        let inputs = self.description.inputs.iter();
        let inputs = inputs.map(|input| handles.get_float_tensor::<E>(input));
        let results = self.body.take()(TensorList(inputs.collect()));
        for (output, result) in self.description.outputs.iter().zip(results.0) {
            handles.register_float_tensor::<E>(&output.id, result);
        }
    }
}

/// Queues `body`, which maps `inputs` to `f32` tensors of `output_shapes`.
fn enqueue<E: FusionBackend>(
    name: &'static str,
    TensorList(inputs): TensorList<Fusion<E>>,
    output_shapes: impl IntoIterator<Item = Shape>,
    body: impl FnOnce(TensorList<E>) -> TensorList<E> + Send + 'static,
) -> TensorList<Fusion<E>> {
    let client = inputs[0].client.clone();
    let streams = OperationStreams::with_inputs(&inputs);
    let inputs: Vec<_> = inputs.into_iter().map(|input| input.into_ir()).collect();
    let outputs: Vec<_> = output_shapes
        .into_iter()
        .map(|shape| TensorIr::uninit(client.create_empty_handle(), shape, DType::F32))
        .collect();
    let description = CustomOpIr::new(name, &inputs, &outputs);
    let operation = CustomOperation::<E> {
        description: description.clone(),
        body: Slot(Mutex::new(Some(Box::new(body)))),
    };
    TensorList(client.register(streams, OperationIr::Custom(description), operation))
}

/// [`enqueue`] for an operation whose only output is a matrix.
fn enqueue_matrix<E: FusionBackend>(
    name: &'static str,
    inputs: TensorList<Fusion<E>>,
    output_shape: [usize; 2],
    body: impl FnOnce(TensorList<E>) -> Matrix<E> + Send + 'static,
) -> Matrix<Fusion<E>> {
    let body = |inputs| TensorList::new([body(inputs)]);
    enqueue(name, inputs, [Shape::new(output_shape)], body).pop_front()
}

pub struct PackedLayer<E: Engine> {
    inner: Arc<E::PackedLayer>,
    d_output: usize,
}

pub struct BackwardState<E: Engine + FusionBackend> {
    /// Filled when the queue reaches the forward pass.
    inner: Arc<Slot<E::BackwardState>>,
    /// An input of the backward pass, only so that the queue orders it after the forward pass.
    output: Matrix<Fusion<E>>,
    input_shape: Shape,
    weight_shapes: [Shape; 2],
}

impl<E: Engine + FusionBackend> LayerEngine for Fusion<E> {
    type PackedLayer = PackedLayer<E>;
    type BackwardState = BackwardState<E>;

    fn pack_layer(layer: Layer, weights: Weights<Self>, precision: Precision) -> PackedLayer<E> {
        let d_output = layer.d_output(weights.matrix.dims()[1]);
        let weights = TensorList::from_weights(weights).resolve().pop_weights();
        let inner = Arc::new(E::pack_layer(layer, weights, precision));
        PackedLayer { inner, d_output }
    }

    fn forward_packed(
        layer: &PackedLayer<E>,
        input: Matrix<Self>,
        packing: &Packing,
    ) -> Matrix<Self> {
        let shape = [packing.residues(), layer.d_output];
        let (inputs, packing) = (TensorList::new([input]), packing.clone());
        let layer = layer.inner.clone();
        enqueue_matrix("pleated_packed_layer", inputs, shape, move |mut inputs| {
            E::forward_packed(&layer, inputs.pop_front(), &packing)
        })
    }

    fn forward_layer(
        layer: Layer,
        input: Matrix<Self>,
        weights: Weights<Self>,
        packing: &Packing,
        precision: Precision,
        mode: ExecutionMode,
    ) -> (Matrix<Self>, Option<BackwardState<E>>) {
        let shape = [packing.residues(), layer.d_output(weights.matrix.dims()[1])];
        let input_shape = input.shape();
        let weight_shapes = [weights.matrix.shape(), weights.bias.shape()];
        let inputs = TensorList::from_weights(weights).chain([input]);
        let inner = Arc::new(Slot(Mutex::new(None)));
        let (slot, packing) = (inner.clone(), packing.clone());
        let output = enqueue_matrix("pleated_layer", inputs, shape, move |mut inputs| {
            let (weights, input) = (inputs.pop_weights(), inputs.pop_front());
            let (output, state) =
                E::forward_layer(layer, input, weights, &packing, precision, mode);
            slot.replace(state);
            output
        });
        let state = (mode == ExecutionMode::Training).then(|| BackwardState {
            inner,
            output: output.clone(),
            input_shape,
            weight_shapes,
        });
        (output, state)
    }

    fn backward_layer(
        state: BackwardState<E>,
        gradient: Matrix<Self>,
        input_requires_grad: bool,
    ) -> (Option<Matrix<Self>>, Weights<Self>) {
        let (inputs, slot) = (TensorList::new([gradient, state.output]), state.inner);
        let input_shape = input_requires_grad.then_some(state.input_shape);
        let shapes = state.weight_shapes.into_iter().chain(input_shape);
        let body = move |mut inputs: TensorList<E>| {
            let gradient = inputs.pop_front();
            let (input, weights) = E::backward_layer(slot.take(), gradient, input_requires_grad);
            TensorList::from_weights(weights).chain(input)
        };
        let mut outputs = enqueue("pleated_layer_backward", inputs, shapes, body);
        let weights = outputs.pop_weights();
        (input_requires_grad.then(|| outputs.pop_front()), weights)
    }
}

impl<E: Engine + FusionBackend> Engine for Fusion<E> {
    type PackedBlock = Arc<E::PackedBlock>;

    fn supported_precisions(mode: ExecutionMode, device: &Self::Device) -> Vec<Precision> {
        E::supported_precisions(mode, device)
    }

    fn embed(table: Matrix<Self>, tokens: &[u32]) -> Matrix<Self> {
        let (shape, tokens) = ([tokens.len(), table.dims()[1]], tokens.to_vec());
        let inputs = TensorList::new([table]);
        enqueue_matrix("pleated_embed", inputs, shape, move |mut inputs| {
            E::embed(inputs.pop_front(), &tokens)
        })
    }

    fn embed_backward(gradient: Matrix<Self>, tokens: &[u32], row_count: usize) -> Matrix<Self> {
        let (shape, tokens) = ([row_count, gradient.dims()[1]], tokens.to_vec());
        let (name, inputs) = ("pleated_embed_backward", TensorList::new([gradient]));
        enqueue_matrix(name, inputs, shape, move |mut inputs| {
            E::embed_backward(inputs.pop_front(), &tokens, row_count)
        })
    }

    fn concat_features(parts: Vec<Matrix<Self>>) -> Matrix<Self> {
        let column_count = parts.iter().map(|part| part.dims()[1]).sum();
        let (shape, part_count) = ([parts[0].dims()[0], column_count], parts.len());
        let inputs = TensorList::new(parts);
        enqueue_matrix("pleated_concat", inputs, shape, move |mut inputs| {
            E::concat_features((0..part_count).map(|_| inputs.pop_front()).collect())
        })
    }

    fn dropout(input: Matrix<Self>, mask: DropoutMask) -> Matrix<Self> {
        let (shape, inputs) = (input.dims(), TensorList::new([input]));
        enqueue_matrix("pleated_dropout", inputs, shape, move |mut inputs| {
            E::dropout(inputs.pop_front(), mask)
        })
    }

    fn layer_norm(
        input: Matrix<Self>,
        gamma: Tensor<Self, 1>,
        beta: Tensor<Self, 1>,
        epsilon: f32,
    ) -> Matrix<Self> {
        let (shape, inputs) = (input.dims(), TensorList::new([input]).chain([gamma, beta]));
        enqueue_matrix("pleated_layer_norm", inputs, shape, move |mut inputs| {
            let (input, [gamma, beta]) = (inputs.pop_front(), inputs.pop_array());
            <E as Engine>::layer_norm(input, gamma, beta, epsilon)
        })
    }

    fn attention(
        projections: Matrix<Self>,
        packing: &Packing,
        head_count: usize,
        precision: Precision,
    ) -> Matrix<Self> {
        let shape = [packing.residues(), projections.dims()[1] / 3];
        let (inputs, packing) = (TensorList::new([projections]), packing.clone());
        enqueue_matrix("pleated_attention", inputs, shape, move |mut inputs| {
            <E as Engine>::attention(inputs.pop_front(), &packing, head_count, precision)
        })
    }

    fn pack_block(weights: BlockWeights<Self>, precision: Precision) -> Self::PackedBlock {
        let shape = weights.shape;
        let TensorList(primitives) = TensorList::<Self>(weights.into_primitives()).resolve();
        Arc::new(E::pack_block(
            BlockWeights::from_primitives(shape, primitives),
            precision,
        ))
    }

    fn forward_block(
        block: &Self::PackedBlock,
        hidden: Matrix<Self>,
        packing: &Packing,
    ) -> Matrix<Self> {
        let (shape, inputs) = (hidden.dims(), TensorList::new([hidden]));
        let (block, packing) = (block.clone(), packing.clone());
        enqueue_matrix("pleated_block", inputs, shape, move |mut inputs| {
            E::forward_block(&block, inputs.pop_front(), &packing)
        })
    }

    fn adam(state: AdamState<Self>, gradient: Tensor<Self, 1>, step: AdamStep) -> AdamState<Self> {
        let shapes = vec![gradient.shape(); 3];
        let inputs = TensorList::new(state.into_array()).chain([gradient]);
        let mut outputs = enqueue("pleated_adam", inputs, shapes, move |mut inputs| {
            let state = AdamState::from_array(inputs.pop_array());
            TensorList::new(E::adam(state, inputs.pop_front(), step).into_array())
        });
        AdamState::from_array(outputs.pop_array())
    }
}
