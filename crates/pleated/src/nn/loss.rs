//! The joint loss of Li & Yu's Equation 6, over any list of tasks, without its weight penalty.

use std::ops::Range;

use burn::tensor::{Tensor, backend::Backend};
use pleated_data::{Prediction, Protein};

use super::{
    head::Logits,
    tasks::{Task, Tasks},
};
use crate::batch::transfer::upload_matrix;

/// What each task's outputs should be for each residue; zeros where there is no label.
#[derive(Debug, Clone)]
pub struct Targets {
    /// `[residues, tasks.target_count()]`, row-major.
    pub(crate) rows: Vec<f32>,
    pub(crate) tasks: Tasks,
}

/// The target rows of these residues, which `encode` writes for each task and residue index.
fn encode_rows(
    tasks: Tasks,
    residues: Range<usize>,
    encode: impl Fn(Task, usize, &mut [f32]),
) -> Vec<f32> {
    let width = tasks.target_count();
    let mut rows = vec![0.0; residues.len() * width];
    for (task, columns) in tasks.layout(Task::target_count) {
        for (index, row) in residues.clone().zip(rows.chunks_exact_mut(width)) {
            encode(task, index, &mut row[columns.clone()]);
        }
    }
    rows
}

/// The target rows of these residues of `protein`.
pub(crate) fn encode_labels(tasks: Tasks, protein: &Protein, residues: Range<usize>) -> Vec<f32> {
    encode_rows(tasks, residues, |task, index, targets| {
        task.encode_label(protein, index, targets)
    })
}

/// A teacher's prediction as a student's target rows.
pub(crate) fn encode_prediction(tasks: Tasks, prediction: &Prediction) -> Vec<f32> {
    encode_rows(tasks, 0..prediction.len(), |task, index, targets| {
        task.encode_prediction(prediction, index, targets);
    })
}

impl Targets {
    /// The labels of these proteins, in the order of a [`Batch`](crate::Batch) of the same.
    pub fn new<'a>(proteins: impl IntoIterator<Item = &'a Protein>, tasks: Tasks) -> Self {
        let rows = proteins
            .into_iter()
            .flat_map(|protein| encode_labels(tasks, protein, 0..protein.len()));
        Self {
            rows: rows.collect(),
            tasks,
        }
    }

    /// [`Targets::weighted_loss`] with `accessibility_weight`, the paper's λ₁, for accessibility
    /// and 1 for every other task.
    pub fn joint_loss<B: Backend>(
        self,
        logits: &Logits<B>,
        accessibility_weight: f32,
    ) -> Tensor<B, 1> {
        self.weighted_loss(logits, |task| match task {
            Task::Accessibility => accessibility_weight,
            _ => 1.0,
        })
    }

    /// The weighted sum of the tasks' losses over all residues, divided by the number of residues
    /// that have any label. Shape `[1]`.
    ///
    /// # Panics
    /// If the logits are of other tasks or another number of residues.
    pub fn weighted_loss<B: Backend>(
        self,
        logits: &Logits<B>,
        get_weight: impl Fn(Task) -> f32,
    ) -> Tensor<B, 1> {
        let (tasks, width) = (self.tasks, self.tasks.target_count());
        assert_eq!(
            tasks, logits.tasks,
            "the targets' tasks differ from the logits'"
        );
        let rows = self.rows.chunks_exact(width);
        assert_eq!(
            rows.len(),
            logits.values.dims()[0],
            "the targets' residue count differs from the logits'"
        );
        let labelled_count = rows
            .filter(|row| row.iter().any(|&target| target != 0.0))
            .count();
        let targets = upload_matrix::<B>(self.rows, width, &logits.values.device());
        let slice = |tensor: &Tensor<B, 2>, columns: Range<usize>| {
            tensor.clone().narrow(1, columns.start, columns.len())
        };
        let columns = tasks
            .layout(Task::output_count)
            .zip(tasks.layout(Task::target_count));
        let losses = columns.map(|((task, output_columns), (_, target_columns))| {
            let loss = task.compute_loss(
                slice(&logits.values, output_columns),
                slice(&targets, target_columns),
            );
            loss * (get_weight(task) / labelled_count.max(1) as f32)
        });
        let loss = losses
            .reduce(Tensor::add)
            .expect("a task list has the states");
        // Along one dimension: a GPU sums a whole tensor with atomics, in no fixed order.
        loss.sum_dim(0).reshape([1])
    }
}
