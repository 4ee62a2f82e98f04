//! The learning rate, and when to stop.

use crate::model::EpochLog;
use crate::model::config::{Schedule, TrainingConfig};

/// The index of the best epoch; the first of equals.
pub(super) fn find_best_epoch(config: &TrainingConfig, history: &[EpochLog]) -> Option<usize> {
    let score = |index: &usize| history[*index].validation.score(config.criterion);
    let epochs = (0..history.len()).rev();
    epochs.max_by(|left, right| score(left).total_cmp(&score(right)))
}

/// The rate after these epochs, at the fraction `progress` of the whole run.
pub(super) fn compute_rate(config: &TrainingConfig, history: &[EpochLog], progress: f64) -> f64 {
    match config.schedule {
        Schedule::Plateau => {
            let scores = history
                .iter()
                .map(|log| log.validation.score(config.criterion));
            config.rate * 0.5f64.powi(count_halvings(scores, config.patience))
        }
        Schedule::WarmUpDecay if progress < config.warm_up => {
            config.rate * progress / config.warm_up
        }
        Schedule::WarmUpDecay => config.rate * (1.0 - progress) / (1.0 - config.warm_up),
    }
}

/// Whether the paper's schedule has lowered the rate below `min_rate`.
pub(super) fn is_finished(config: &TrainingConfig, history: &[EpochLog]) -> bool {
    let rate = compute_rate(config, history, 0.0);
    config.schedule == Schedule::Plateau && rate < config.min_rate.min(config.rate)
}

fn count_halvings(scores: impl Iterator<Item = f64>, patience: usize) -> i32 {
    let (mut best, mut stale_epochs, mut halvings) = (f64::NEG_INFINITY, 0, 0);
    for score in scores {
        stale_epochs = if score > best { 0 } else { stale_epochs + 1 };
        best = best.max(score);
        if stale_epochs == patience {
            (stale_epochs, halvings) = (0, halvings + 1);
        }
    }
    halvings
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn plateau_halves_rate_after_patience_epochs() {
        let count = |scores: &[f64]| count_halvings(scores.iter().copied(), 2);
        assert_eq!(count(&[1.0, 1.0, 2.0, 1.0]), 0);
        assert_eq!(count(&[1.0, 1.0, 0.5]), 1);
        assert_eq!(count(&[3.0, 1.0, 2.0, 2.5, 2.9, 4.0]), 2);
    }

    #[test]
    fn warm_up_decay_rises_then_falls_to_zero() {
        let config = TrainingConfig {
            schedule: Schedule::WarmUpDecay,
            rate: 2.0,
            warm_up: 0.2,
            ..TrainingConfig::default()
        };
        for (progress, expected) in [(0.1, 1.0), (0.2, 2.0), (0.6, 1.0), (1.0, 0.0)] {
            assert_relative_eq!(compute_rate(&config, &[], progress), expected);
        }
    }
}
