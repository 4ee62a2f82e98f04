//! The weights of a pre-norm transformer block, as in ESM-2.

use burn::tensor::{Tensor, TensorPrimitive, backend::Backend, ops::FloatTensor};

use super::layer::Weights;

/// The epsilon of a block's layer norms.
pub const NORM_EPSILON: f32 = 1e-5;

/// The sizes of a transformer block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BlockShape {
    /// The width of its input and output.
    pub d_model: usize,
    /// The width inside its feed-forward network.
    pub d_ffn: usize,
    /// The number of attention heads, each of an even size.
    pub head_count: usize,
}

impl BlockShape {
    /// The shapes of the matrices of [`BlockWeights::layers`].
    pub fn layer_shapes(self) -> [[usize; 2]; 4] {
        let Self { d_model, d_ffn, .. } = self;
        [
            [d_model, 3 * d_model],
            [d_model, d_model],
            [d_model, d_ffn],
            [d_ffn, d_model],
        ]
    }
}

/// The parameters of a transformer block.
#[derive(Debug, Clone)]
pub struct BlockWeights<B: Backend> {
    /// The sizes that the tensors have.
    pub shape: BlockShape,
    /// Gamma and beta of the layer norm before attention, then of the one before the feed-forward
    /// network.
    pub norms: [[Tensor<B, 1>; 2]; 2],
    /// The projection to queries, keys and values; attention's output projection; and the two
    /// feed-forward layers, with GELU between them.
    pub layers: [Weights<B>; 4],
}

impl<B: Backend> BlockWeights<B> {
    /// The tensors, in a form that backends with the same primitive have in common.
    pub(crate) fn into_primitives(self) -> Vec<FloatTensor<B>> {
        let vectors = self.norms.into_iter().flatten().map(Tensor::into_primitive);
        let layers = self.layers.into_iter();
        let layers =
            layers.flat_map(|layer| [layer.matrix.into_primitive(), layer.bias.into_primitive()]);
        vectors.chain(layers).map(TensorPrimitive::tensor).collect()
    }

    /// The inverse of [`BlockWeights::into_primitives`].
    pub(crate) fn from_primitives(shape: BlockShape, primitives: Vec<FloatTensor<B>>) -> Self {
        let mut primitives = primitives.into_iter().map(TensorPrimitive::Float);
        let mut take_next = || primitives.next().expect("a block has 12 tensors");
        Self {
            shape,
            norms: [[(); 2]; 2].map(|norm| norm.map(|()| Tensor::from_primitive(take_next()))),
            layers: [(); 4].map(|()| Weights {
                matrix: Tensor::from_primitive(take_next()),
                bias: Tensor::from_primitive(take_next()),
            }),
        }
    }
}
