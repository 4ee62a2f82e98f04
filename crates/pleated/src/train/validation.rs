//! Scores a network on the validation set, and fits its temperatures there.

use std::collections::BTreeMap;

use burn::tensor::backend::Backend;
use pleated_data::{Evaluation, Reduction};
use rayon::prelude::*;

use super::{
    dataset::{Dataset, Sample},
    epoch::{BatchItem, ProfileInput},
    loader::HostInputs,
};
use crate::{
    batch::BatchLimits,
    error::Result,
    model::{Calibration, Description, ModeScores, ProfileUse, Scores},
    nn::{
        Dcrnn,
        loss::encode_labels,
        tasks::{Task, Tasks},
    },
};

/// With fewer labelled validation proteins than this, a task keeps the start model's temperature.
const MIN_RECALIBRATION_PROTEINS: usize = 24;

/// One task's outputs and targets at the residues that have a label for it.
struct LabelledOutputs {
    task: Task,
    outputs: Vec<f32>,
    targets: Vec<f32>,
    protein_count: usize,
}

impl LabelledOutputs {
    fn compute_mean_loss(&self, temperature: f32) -> f64 {
        let (task, mut outputs) = (self.task, self.outputs.clone());
        let rows = outputs
            .chunks_exact_mut(task.output_count())
            .zip(self.targets.chunks_exact(task.target_count()));
        let row_count = rows.len();
        let losses = rows.map(|(outputs, targets)| {
            task.activate(outputs, temperature);
            f64::from(task.compute_residue_loss(outputs, targets))
        });
        losses.sum::<f64>() / row_count.max(1) as f64
    }

    /// Bisects for the temperature with the least loss, which has one minimum.
    fn fit_temperature(&self) -> f32 {
        // Bounded, so that a tiny validation set cannot make a model certain or uniform.
        let (mut low, mut high) = (0.5, 4.0);
        while high - low > 2e-3 {
            let middle = (low + high) / 2.0;
            match self.compute_mean_loss(middle - 5e-4) < self.compute_mean_loss(middle + 5e-4) {
                true => high = middle,
                false => low = middle,
            }
        }
        (low + high) / 2.0
    }
}

/// The result for one kind of input.
struct ModeResult {
    scores: ModeScores,
    /// For each task that has labels.
    outputs: Vec<LabelledOutputs>,
}

pub(super) struct Validation {
    sequence: Option<ModeResult>,
    profile: Option<ModeResult>,
}

impl Validation {
    pub fn run<B: Backend>(
        network: &Dcrnn<B>,
        tasks: Tasks,
        dataset: &Dataset,
        limits: BatchLimits,
        device: &B::Device,
    ) -> Result<Self> {
        let run_mode = |samples: Vec<&Sample>, profile: ProfileUse| -> Result<_> {
            if samples.is_empty() {
                return Ok(None);
            }
            let forward =
                |samples: &[&Sample]| compute_outputs(network, dataset, samples, profile, device);
            let outputs = limits.map_batches(
                &samples,
                |sample| sample.protein.len(),
                forward,
                |_, rows| Ok(rows),
            )?;
            ModeResult::new(&samples, outputs, tasks, dataset.trained_tasks).map(Some)
        };
        let has_profile = |sample: &&Sample| sample.protein.profile().is_some();
        let all = dataset.validation.iter();
        let (sequence_only, with_profile) = match dataset.profile {
            ProfileUse::Never => (all.collect(), vec![]),
            ProfileUse::Optional => (all.clone().collect(), all.filter(has_profile).collect()),
            ProfileUse::Always => all.partition(|sample| !has_profile(sample)),
        };
        let sequence_input = match dataset.profile {
            ProfileUse::Always => ProfileUse::Always,
            _ => ProfileUse::Never,
        };
        Ok(Self {
            sequence: run_mode(sequence_only, sequence_input)?,
            profile: run_mode(with_profile, dataset.profile)?,
        })
    }

    pub fn scores(&self) -> Scores {
        Scores {
            sequence: self.sequence.as_ref().map(|mode| mode.scores),
            profile: self.profile.as_ref().map(|mode| mode.scores),
        }
    }

    /// Where a kind of input has too few labels for a task, its temperature is the start model's
    /// or, with none, that of the other kind of input.
    pub fn fit_calibration(&self, start: Option<&Description>) -> Calibration {
        let inherited = start
            .map(|start| start.calibration.clone())
            .unwrap_or_default();
        let fit_mode = |mode: &Option<ModeResult>, mut temperatures: BTreeMap<Task, f32>| {
            let outputs = mode
                .as_ref()
                .map_or(&[][..], |mode| &mode.outputs)
                .par_iter();
            let fitted = outputs.filter(|outputs| {
                let has_enough = outputs.protein_count >= MIN_RECALIBRATION_PROTEINS;
                outputs.task.is_calibrated()
                    && (has_enough || !temperatures.contains_key(&outputs.task))
            });
            let fitted: Vec<_> = fitted
                .map(|outputs| (outputs.task, outputs.fit_temperature()))
                .collect();
            temperatures.extend(fitted);
            temperatures
        };
        let sequence = fit_mode(&self.sequence, inherited.without_profile);
        let profile = fit_mode(&self.profile, inherited.with_profile);
        Calibration {
            with_profile: sequence
                .clone()
                .into_iter()
                .chain(profile.clone())
                .collect(),
            without_profile: profile.into_iter().chain(sequence).collect(),
        }
    }
}

fn compute_outputs<B: Backend>(
    network: &Dcrnn<B>,
    dataset: &Dataset,
    samples: &[&Sample],
    profile: ProfileUse,
    device: &B::Device,
) -> Result<Vec<Vec<f32>>> {
    let proteins: Vec<_> = samples
        .iter()
        .map(|sample| profile.adapt(sample.protein))
        .collect();
    let adapted = samples
        .iter()
        .zip(&proteins)
        .map(|(sample, protein)| Sample {
            protein,
            features: sample.features.clone(),
            teacher_targets: None,
        });
    let adapted: Vec<_> = adapted.collect();
    let items = adapted.iter().map(|sample| BatchItem {
        sample,
        residues: 0..sample.protein.len(),
        profile: ProfileInput::Unchanged,
    });
    let batch = HostInputs::load(&items.collect::<Vec<_>>(), &dataset.tokenizer)?.upload(device);
    network.forward(&batch).read_by_protein(&batch.pass.packing)
}

impl ModeResult {
    fn new(
        samples: &[&Sample],
        outputs: Vec<Vec<f32>>,
        tasks: Tasks,
        trained_tasks: Tasks,
    ) -> Result<Self> {
        let mut evaluation = Evaluation::new(Reduction::Usual);
        let by_task = tasks.iter().map(|task| LabelledOutputs {
            task,
            outputs: vec![],
            targets: vec![],
            protein_count: 0,
        });
        let mut by_task: Vec<_> = by_task.collect();
        for (Sample { protein, .. }, mut rows) in samples.iter().zip(outputs) {
            let targets = encode_labels(tasks, protein, 0..protein.len());
            let columns = tasks
                .layout(Task::output_count)
                .zip(tasks.layout(Task::target_count));
            for (labelled, ((_, output_columns), (_, target_columns))) in
                by_task.iter_mut().zip(columns)
            {
                let previous_length = labelled.targets.len();
                for (row, targets) in rows
                    .chunks_exact(tasks.output_count())
                    .zip(targets.chunks_exact(tasks.target_count()))
                {
                    let targets = &targets[target_columns.clone()];
                    if targets.iter().any(|&target| target != 0.0) {
                        labelled.outputs.extend(&row[output_columns.clone()]);
                        labelled.targets.extend(targets);
                    }
                }
                labelled.protein_count += usize::from(labelled.targets.len() > previous_length);
            }
            tasks.activate(&mut rows, |_| 1.0);
            evaluation.add(
                protein,
                &tasks.build_prediction(protein, &rows, trained_tasks),
            )?;
        }
        by_task
            .retain(|labelled| labelled.protein_count > 0 && trained_tasks.contains(labelled.task));
        let report = evaluation.report();
        let has_states = report.residues > 0;
        let scored = by_task
            .iter()
            .filter(|labelled| !has_states || labelled.task == tasks.state_task());
        let scores = ModeScores {
            loss: scored.map(|labelled| labelled.compute_mean_loss(1.0)).sum(),
            q8: report.q8.filter(|_| has_states),
            q3: has_states.then_some(report.q3),
            f1: has_states.then_some(report.macro_f1),
            rsa_pcc: report.rsa_pcc,
            disorder_auc: report.disorder_auc,
            phi_mae: report.phi_mae,
            psi_mae: report.psi_mae,
        };
        Ok(Self {
            scores,
            outputs: by_task,
        })
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn fitted_temperature_makes_confidence_equal_accuracy() {
        // Correct three times in four, with a logit that is twice the log of those odds.
        let outputs = LabelledOutputs {
            task: Task::Disorder,
            outputs: vec![2.0 * 3f32.ln(); 4],
            targets: vec![1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0],
            protein_count: 1,
        };
        assert_abs_diff_eq!(outputs.fit_temperature(), 2.0, epsilon = 0.02);
    }
}
