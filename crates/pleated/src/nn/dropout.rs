//! Dropout with reproducible masks.

use burn::tensor::{Tensor, backend::Backend};
use pleated_kernels::DropoutMask;

use crate::{batch::Pass, seed, weights::ParameterLoader};

/// Dropout whose masks are a function of the module's path and a seed for each step: the pass's
/// `dropout_seed`, or else, under autodiff only, one from the backend's generator.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Dropout {
    rate: f64,
    seed: u64,
}

impl Dropout {
    /// A network that is loaded for inference has no dropout, even under autodiff.
    pub fn new<B: Backend>(loader: &ParameterLoader<B>, rate: f64) -> Self {
        Self {
            rate: if loader.inference_precision.is_some() {
                0.0
            } else {
                rate
            },
            seed: loader.derive_dropout_seed(),
        }
    }

    /// `index` distinguishes the uses within one module.
    pub fn apply<B: Backend>(self, input: Tensor<B, 2>, index: usize, pass: &Pass) -> Tensor<B, 2> {
        if self.rate <= 0.0 {
            return input;
        }
        let step_seed = match (pass.dropout_seed, input.device()) {
            (Some(step_seed), _) => step_seed,
            (None, device) if B::ad_enabled(&device) => seed::draw_from_backend::<B>(&device),
            (None, _) => return input,
        };
        let seed = seed::derive(self.seed, format_args!("{index} {step_seed}"));
        pleated_kernels::dropout(input, DropoutMask::new(self.rate, seed as u32))
    }
}
