//! Temperature scaling (Guo et al. 2017): one divisor of the logits for each task.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::nn::tasks::Task;

/// The softmax or sigmoid temperature of each task, fitted on the validation set.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Calibration {
    /// For a protein that has a profile.
    pub with_profile: BTreeMap<Task, f32>,
    /// For a protein that has none.
    pub without_profile: BTreeMap<Task, f32>,
}

impl Calibration {
    /// The temperature of `task`; 1 if none was fitted.
    pub fn get_temperature(&self, task: Task, has_profile: bool) -> f32 {
        let temperatures = match has_profile {
            true => &self.with_profile,
            false => &self.without_profile,
        };
        temperatures.get(&task).copied().unwrap_or(1.0)
    }
}
