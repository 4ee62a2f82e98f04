//! One step of Adam, in place on flat vectors.
//!
//! A first pass computes the gradient's norm, chunk by chunk, for clipping. A second updates both
//! moments and the weights.

use super::threads::{self, MEMORY_ACCESS_COST};
use crate::ops::adam::AdamStep;

/// The number of parameters in one task.
const CHUNK_SIZE: usize = 1 << 14;

pub fn adam(
    [weights, first_moments, second_moments]: [&mut [f32]; 3],
    gradient: &[f32],
    step: AdamStep,
) {
    let thread_count = threads::choose_thread_count(4 * gradient.len() * MEMORY_ACCESS_COST);
    let mut squared_norms = vec![0.0; gradient.len().div_ceil(CHUNK_SIZE)];
    let tasks = squared_norms.iter_mut().zip(gradient.chunks(CHUNK_SIZE));
    threads::parallel_for_each(thread_count, tasks, |(sum, chunk)| {
        let chunk = ndarray::aview1(chunk);
        *sum = f64::from(chunk.dot(&chunk));
    });
    let norm_ratio = squared_norms.iter().sum::<f64>().sqrt() as f32 / step.max_gradient_norm;
    // Unlike `max`, this propagates a NaN.
    let scale = if norm_ratio <= 1.0 {
        1.0
    } else {
        norm_ratio.recip()
    };
    let moments = first_moments
        .chunks_mut(CHUNK_SIZE)
        .zip(second_moments.chunks_mut(CHUNK_SIZE));
    let tasks = weights
        .chunks_mut(CHUNK_SIZE)
        .zip(gradient.chunks(CHUNK_SIZE))
        .zip(moments);
    threads::parallel_for_each(
        thread_count,
        tasks,
        |((weights, gradient), (first_moments, second_moments))| {
            update_chunk(
                weights,
                first_moments,
                second_moments,
                gradient,
                scale,
                step,
            );
        },
    );
}

fn update_chunk(
    weights: &mut [f32],
    first_moments: &mut [f32],
    second_moments: &mut [f32],
    gradient: &[f32],
    scale: f32,
    step: AdamStep,
) {
    let moments = first_moments.iter_mut().zip(second_moments);
    for ((weight, gradient), (first_moment, second_moment)) in
        weights.iter_mut().zip(gradient).zip(moments)
    {
        let gradient = gradient * scale;
        *first_moment = *first_moment * step.beta1 + gradient * (1.0 - step.beta1);
        *second_moment = *second_moment * step.beta2 + gradient * gradient * (1.0 - step.beta2);
        *weight = *weight * step.decay_factor
            - *first_moment / (second_moment.sqrt() + step.epsilon) * step.learning_rate;
    }
}
