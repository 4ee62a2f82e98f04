//! Selects the proteins that a run uses, and counts those that it excludes.

use std::fmt;

use pleated_data::Protein;

use crate::{
    error::{Error, Result},
    model::config::Config,
    nn::tasks::Task,
};

/// Why a protein is excluded from a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExclusionReason {
    /// No residue has a label for any of the network's tasks.
    NoLabels,
    /// It is longer than `data.max_length`.
    TooLong,
    /// It has no profile, and `data.only_with_profile` is set.
    NoProfile,
}

impl ExclusionReason {
    const ALL: [Self; 3] = [Self::NoLabels, Self::TooLong, Self::NoProfile];

    fn applies_to(self, protein: &Protein, config: &Config) -> bool {
        match self {
            Self::NoLabels => {
                // Three-state labels are kept for any network, so that an eight-state one rejects them.
                let mut tasks = config.network.tasks().iter().chain([Task::ThreeStates]);
                !tasks.any(|task| task.has_labels(protein))
            }
            Self::TooLong => protein.len() > config.data.max_length,
            Self::NoProfile => config.data.only_with_profile && protein.profile().is_none(),
        }
    }
}

/// The proteins of one set that are excluded for one reason.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exclusion<'a> {
    /// The first reason that applies to them.
    pub reason: ExclusionReason,
    /// The number of excluded proteins.
    pub count: usize,
    /// The number of proteins in the set.
    pub total: usize,
    /// The id of the first excluded protein.
    pub first_id: &'a str,
}

impl fmt::Display for Exclusion<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = match self.reason {
            ExclusionReason::NoLabels => "no labelled residue",
            ExclusionReason::TooLong => "longer than data.max_length",
            ExclusionReason::NoProfile => "no profile, and data.only_with_profile is set",
        };
        let (count, total, first_id) = (self.count, self.total, self.first_id);
        write!(
            formatter,
            "excluded {count} of {total} proteins: {reason} (the first is {first_id})"
        )
    }
}

/// A reduction of `ensemble.validation_proteins` to fit the data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct ValidationReduction {
    /// The config's value.
    pub requested: usize,
    /// The value that is used.
    pub count: usize,
    /// The number of proteins.
    pub total: usize,
}

impl fmt::Display for ValidationReduction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            requested,
            count,
            total,
        } = self;
        write!(
            formatter,
            "ensemble.validation_proteins = {requested} is too many for {total} proteins; each member holds out {count}"
        )
    }
}

/// Returns the labelled proteins that `config` admits, and calls `report` for each reason that
/// excluded any.
pub(super) fn select_proteins(
    proteins: &[Protein],
    config: &Config,
    report: impl Fn(Exclusion),
) -> Result<Vec<Protein>> {
    if proteins
        .iter()
        .all(|protein| ExclusionReason::NoLabels.applies_to(protein, config))
    {
        return Err(Error::Data(
            "no protein has secondary structure labels, or labels for another of the network's tasks".into(),
        ));
    }
    let mut selected = proteins.to_vec();
    for reason in ExclusionReason::ALL {
        let excluded: Vec<_> = selected
            .extract_if(.., |protein| reason.applies_to(protein, config))
            .collect();
        if let Some(first) = excluded.first() {
            report(Exclusion {
                reason,
                count: excluded.len(),
                total: proteins.len(),
                first_id: first.id(),
            });
        }
    }
    if selected.is_empty() {
        return Err(Error::Data(
            "data.only_with_profile and data.max_length exclude every protein".into(),
        ));
    }
    Ok(selected)
}
