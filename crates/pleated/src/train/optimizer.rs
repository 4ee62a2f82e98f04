//! One training step: forward, backward, and Adam.

use burn::{
    backend::Autodiff,
    tensor::{Tensor, backend::Backend},
};
use pleated_kernels::{AdamState, AdamStep, adam};

use super::parameters::{assign_parameters, compute_norm, flatten_parameters};
use crate::{
    batch::Batch,
    model::config::TrainingConfig,
    nn::{Dcrnn, loss::Targets},
};

const BETA1: f64 = 0.9;
const BETA2: f64 = 0.99;
const EPSILON: f32 = 1e-8;

pub(super) struct Optimizer<B: Backend> {
    /// Only its structure is used: each step assigns it `state`'s weights.
    network: Dcrnn<Autodiff<B>>,
    pub state: AdamState<B>,
}

fn initialize_state<B: Backend>(weights: Tensor<B, 1>) -> AdamState<B> {
    AdamState {
        first_moment: weights.zeros_like(),
        second_moment: weights.zeros_like(),
        weights,
    }
}

impl<B: Backend> Optimizer<B> {
    pub fn new(network: Dcrnn<Autodiff<B>>) -> Self {
        let state = initialize_state(flatten_parameters(&network, None));
        Self { network, state }
    }

    /// Takes step number `step`, from 1. Returns the loss, `[1]`, still on the device.
    pub fn step(
        &mut self,
        batch: &Batch<Autodiff<B>>,
        targets: Targets,
        config: &TrainingConfig,
        step: u64,
        rate: f64,
    ) -> Tensor<B, 1> {
        let weights = &self.state.weights;
        let network = assign_parameters(self.network.clone(), weights.clone());
        let loss = targets.weighted_loss(&network.forward(batch), |task| {
            config.get_task_weight(task) as f32
        });
        let mut gradient = flatten_parameters(&network, Some(&loss.backward()));
        let mut loss = loss.inner();
        drop(network);
        if config.l2 > 0.0 {
            let norm = compute_norm(weights.clone());
            gradient = gradient + weights.clone() * (norm.clone().recip() * config.l2);
            loss = loss + norm * config.l2;
        }
        let bias_correction = |beta: f64| 1.0 - beta.powf(step as f64);
        let settings = AdamStep {
            beta1: BETA1 as f32,
            beta2: BETA2 as f32,
            learning_rate: (rate * bias_correction(BETA2).sqrt() / bias_correction(BETA1)) as f32,
            epsilon: EPSILON,
            decay_factor: (1.0 - rate * config.weight_decay) as f32,
            max_gradient_norm: config.clip as f32,
        };
        // A state that is still shared would be copied before it is updated.
        let placeholder = initialize_state(Tensor::empty([1], &gradient.device()));
        self.state = adam(
            std::mem::replace(&mut self.state, placeholder),
            gradient,
            settings,
        );
        loss
    }
}
