//! A protein's features from inside a model.

use pleated_data::Protein;

use crate::{
    error::{Error, Result},
    model::Model,
};

/// The layer of a model that an [`Embedding`] comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FeatureSource {
    /// `Encoder` for a model that has one, and `Trunk` for any other.
    #[default]
    Auto,
    /// The last hidden state of the ESM-2 encoder, after its final layer norm, without the start
    /// and end tokens: [`Esm::features`](crate::encoder::Esm::features).
    Encoder,
    /// The input of the network's head: [`Dcrnn::forward_trunk`](crate::Dcrnn::forward_trunk).
    /// The features of an ensemble's members are concatenated, in order.
    Trunk,
}

impl FeatureSource {
    /// What this source means for `model`: never `Auto`.
    pub fn resolve(self, model: &Model) -> Result<Self> {
        self.resolve_for(model.description().encoder.is_some())
    }

    pub(super) fn resolve_for(self, has_encoder: bool) -> Result<Self> {
        match (self, has_encoder) {
            (Self::Encoder, false) => Err(Error::NoEncoder),
            (Self::Auto | Self::Encoder, true) => Ok(Self::Encoder),
            (Self::Auto | Self::Trunk, _) => Ok(Self::Trunk),
        }
    }

    /// The name in lower case.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Encoder => "encoder",
            Self::Trunk => "trunk",
        }
    }
}

/// A protein's features: a row for each residue, or their mean.
#[derive(Debug, Clone, PartialEq)]
pub struct Embedding {
    id: String,
    shape: Vec<usize>,
    values: Vec<f32>,
}

impl Embedding {
    /// `values` has a row for each residue of `protein`.
    pub(super) fn new(protein: &Protein, values: Vec<f32>) -> Self {
        Self {
            id: protein.id().to_owned(),
            shape: vec![protein.len(), values.len() / protein.len()],
            values,
        }
    }

    /// The protein's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// `[length, features]`, or `[features]` after [`to_mean`](Self::to_mean).
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The values, in row-major order.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// The mean over residues.
    pub fn to_mean(&self) -> Self {
        let feature_count = self.shape[self.shape.len() - 1];
        let rows = self.values.chunks_exact(feature_count);
        let (row_count, mut sums) = (rows.len() as f64, vec![0.0; feature_count]);
        for row in rows {
            for (sum, &value) in sums.iter_mut().zip(row) {
                *sum += f64::from(value);
            }
        }
        Self {
            id: self.id.clone(),
            shape: vec![feature_count],
            values: sums.iter().map(|sum| (sum / row_count) as f32).collect(),
        }
    }
}
