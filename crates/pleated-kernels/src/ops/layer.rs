//! The operations that have weights, and the layout of those weights.

use burn::tensor::{Tensor, backend::Backend};
use serde::{Deserialize, Serialize};

/// The function applied after a matrix multiplication and its bias.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Activation {
    /// `x`.
    Identity,
    /// `max(x, 0)`.
    Relu,
    /// `x Φ(x)`, with the error function. Its gradient takes the reference path.
    Gelu,
}

/// A recurrent cell. Below, `x` is the input projection plus the bias, and `h` the previous hidden
/// state.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cell {
    /// Gates `r, u, n`, with `n = tanh(xₙ + r ⊙ (h Wₙ))` and `h' = u ⊙ h + (1 − u) ⊙ n`, as in
    /// PyTorch and cuDNN.
    Gru,
    /// The same with `n = tanh(xₙ + (r ⊙ h) Wₙ)`, as in Li & Yu's equations.
    GruResetBefore,
    /// Gates `i, f, g, o`, with `c' = f ⊙ c + i ⊙ g` and `h' = o ⊙ tanh(c')`.
    Lstm,
    /// `h' = tanh(x + h W)`.
    Rnn,
}

impl Cell {
    /// Every cell.
    pub const ALL: [Self; 4] = [Self::Gru, Self::GruResetBefore, Self::Lstm, Self::Rnn];

    /// The number of gates, counting the candidate state.
    pub const fn gates(self) -> usize {
        match self {
            Self::Gru | Self::GruResetBefore => 3,
            Self::Lstm => 4,
            Self::Rnn => 1,
        }
    }
}

/// A recurrent layer. Each protein starts from a state of zeros.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Recurrence {
    /// The cell.
    pub cell: Cell,
    /// The number of hidden units in each direction.
    pub hidden: usize,
    /// Whether a second direction runs from each protein's end. Its output columns follow the
    /// first's.
    pub bidirectional: bool,
}

impl Recurrence {
    /// The number of directions: one or two.
    pub const fn directions(self) -> usize {
        1 + self.bidirectional as usize
    }

    /// The number of weight columns in one direction.
    pub const fn gate_columns(self) -> usize {
        self.cell.gates() * self.hidden
    }
}

/// An operation with one weight matrix and one bias.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Layer {
    /// A linear layer at each residue. Weights: `[d_input, d_output]`.
    Dense(Activation),
    /// A convolution over the `width` residues that start `(width - 1) / 2` before each residue,
    /// with zero padding past a protein's ends. Weights: `[width × d_input, d_output]`, tap by tap.
    Convolution {
        /// The kernel size, in residues.
        width: usize,
        /// The function applied to the output.
        activation: Activation,
    },
    /// A recurrence along each protein. Weights: `[d_input + hidden, directions × gates × hidden]`;
    /// the input weights' rows come first, and columns are ordered by direction, then gate, then
    /// unit.
    Recurrence(Recurrence),
}

impl Layer {
    /// The number of output features, for a weight matrix with `column_count` columns.
    pub(crate) const fn d_output(self, column_count: usize) -> usize {
        match self {
            Self::Dense(_) | Self::Convolution { .. } => column_count,
            Self::Recurrence(layer) => layer.directions() * layer.hidden,
        }
    }
}

/// The parameters of a [`Layer`].
#[derive(Debug, Clone)]
pub struct Weights<B: Backend> {
    /// The matrix, in the layout that the layer gives.
    pub matrix: Tensor<B, 2>,
    /// One value for each column of the matrix.
    pub bias: Tensor<B, 1>,
}

impl Recurrence {
    /// Splits a weight matrix into the input weights and the hidden weights.
    pub(crate) fn split_weights<B: Backend>(
        self,
        matrix: Tensor<B, 2>,
    ) -> (Tensor<B, 2>, Tensor<B, 2>) {
        let d_input = matrix.dims()[0] - self.hidden;
        (
            matrix.clone().narrow(0, 0, d_input),
            matrix.narrow(0, d_input, self.hidden),
        )
    }
}
