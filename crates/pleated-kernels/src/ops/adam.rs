//! The state and the scalars of one Adam step.

use burn::tensor::{Tensor, backend::Backend};

/// A network's weights as one vector, with Adam's moments; each `[parameters]`.
#[derive(Debug, Clone)]
pub struct AdamState<B: Backend> {
    /// The weights.
    pub weights: Tensor<B, 1>,
    /// The exponential moving average of the gradient.
    pub first_moment: Tensor<B, 1>,
    /// The exponential moving average of the squared gradient.
    pub second_moment: Tensor<B, 1>,
}

impl<B: Backend> AdamState<B> {
    pub(crate) fn from_array([weights, first_moment, second_moment]: [Tensor<B, 1>; 3]) -> Self {
        Self {
            weights,
            first_moment,
            second_moment,
        }
    }

    pub(crate) fn into_array(self) -> [Tensor<B, 1>; 3] {
        [self.weights, self.first_moment, self.second_moment]
    }
}

/// The scalars of `weights' = decay_factor × weights − learning_rate × m' / (√v' + epsilon)`,
/// where `m'` and `v'` are the updated first and second moments.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct AdamStep {
    /// The decay of the first moment.
    pub beta1: f32,
    /// The decay of the second moment.
    pub beta2: f32,
    /// The learning rate, with the bias correction folded in.
    pub learning_rate: f32,
    /// Keeps the denominator above zero.
    pub epsilon: f32,
    /// The factor that decoupled weight decay applies to each weight.
    pub decay_factor: f32,
    /// A gradient with a larger norm is scaled down to this norm first.
    pub max_gradient_norm: f32,
}
