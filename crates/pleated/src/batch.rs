//! Proteins packed into a network's inputs.

mod limits;
mod padding;
mod pass;
mod tokenizer;
pub(crate) mod transfer;

use std::ops::Range;

use burn::tensor::{Int, Tensor, TensorData, backend::Backend};
use pleated_data::Protein;
use pleated_kernels::Packing;

use self::transfer::upload_matrix;
pub(crate) use self::{
    limits::{BatchLimits, chunk_by_residue_count},
    padding::PaddedLayout,
};
pub use self::{pass::Pass, tokenizer::Tokenizer};

/// The 20 amino acids, and one for `X`.
pub(crate) const PROFILE_FEATURES: usize = 21;
/// The logistic of −1, PSI-BLAST's score for `X`. As a missing profile is all zeros, this column
/// also tells the network whether it has one.
const UNKNOWN_RESIDUE_SCORE: f32 = 0.268_941_43;

/// The inputs of a network: proteins one after another, with no padding.
#[derive(Debug, Clone)]
pub struct Batch<B: Backend> {
    /// One token for each residue.
    pub tokens: Vec<u32>,
    /// `[residues, 21]`, with zeros for a protein that has no profile.
    pub profile: Tensor<B, 2>,
    /// An encoder's features, `[residues, features]`.
    pub features: Option<Tensor<B, 2>>,
    /// The packing, the precision and the dropout seed.
    pub pass: Pass,
}

/// A [`Batch`] as the `forward_padded` methods take it. Padding is zero.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PaddedBatch<B: Backend> {
    /// `[batch, length]`.
    pub tokens: Tensor<B, 2, Int>,
    /// `[batch, length, 21]`.
    pub profile: Tensor<B, 3>,
    /// An encoder's features, `[batch, length, features]`.
    pub features: Option<Tensor<B, 3>>,
    /// The residue count of each protein.
    pub lengths: Vec<usize>,
}

impl<B: Backend> Batch<B> {
    /// Packs proteins for a new network: single-residue tokens, and profiles as they are.
    /// A trained model may expect other inputs, so take its batches from a
    /// [`Batcher`](crate::Batcher).
    ///
    /// # Panics
    /// If there is no protein.
    pub fn new<'a>(proteins: impl IntoIterator<Item = &'a Protein>, device: &B::Device) -> Self {
        let crops: Vec<_> = proteins.into_iter().map(Crop::from_protein).collect();
        HostBatch::new(&crops, &Tokenizer::default()).upload(device)
    }

    /// The same inputs, padded to the length of the longest protein.
    pub fn to_padded(&self) -> PaddedBatch<B> {
        let lengths: Vec<_> = self.pass.packing.ranges().map(|rows| rows.len()).collect();
        let shape = [lengths.len(), lengths.iter().copied().fold(0, usize::max)];
        let layout = PaddedLayout::new(&lengths, &shape);
        let mut tokens = vec![0; shape[0] * shape[1]];
        for (position, &token) in layout.residue_positions().zip(&self.tokens) {
            tokens[position] = i64::from(token);
        }
        PaddedBatch {
            tokens: Tensor::from_data(TensorData::new(tokens, shape), &self.profile.device()),
            profile: layout.unpack(self.profile.clone()),
            features: self.features.clone().map(|rows| layout.unpack(rows)),
            lengths,
        }
    }
}

/// A range of a protein's residues, with or without its profile.
#[derive(Debug, Clone)]
pub(crate) struct Crop<'a> {
    pub protein: &'a Protein,
    pub residues: Range<usize>,
    pub use_profile: bool,
}

impl<'a> Crop<'a> {
    pub fn from_protein(protein: &'a Protein) -> Self {
        Self {
            protein,
            residues: 0..protein.len(),
            use_profile: true,
        }
    }

    pub fn profile(&self) -> Option<&'a [[f32; 20]]> {
        let profile = self.protein.profile().filter(|_| self.use_profile)?;
        Some(&profile[self.residues.clone()])
    }
}

/// A batch before it goes to a device, so that another thread can prepare it.
pub(crate) struct HostBatch {
    tokens: Vec<u32>,
    /// `None` when it would be all zeros.
    profile: Option<Vec<f32>>,
    packing: Packing,
}

impl HostBatch {
    pub fn new(crops: &[Crop], tokenizer: &Tokenizer) -> Self {
        let packing = Packing::new(crops.iter().map(|crop| crop.residues.len()));
        let (mut tokens, mut profile) = (Vec::with_capacity(packing.residues()), None);
        for (crop, rows) in crops.iter().zip(packing.ranges()) {
            tokens.extend(&tokenizer.encode(crop.protein)[crop.residues.clone()]);
            for (row, scores) in rows.zip(crop.profile().unwrap_or_default()) {
                let allocate = || vec![0.0; packing.residues() * PROFILE_FEATURES];
                let row = &mut profile.get_or_insert_with(allocate)[row * PROFILE_FEATURES..];
                row[..scores.len()].copy_from_slice(scores);
                row[scores.len()] = UNKNOWN_RESIDUE_SCORE;
            }
        }
        Self {
            tokens,
            profile,
            packing,
        }
    }

    pub fn upload<B: Backend>(self, device: &B::Device) -> Batch<B> {
        let shape = [self.packing.residues(), PROFILE_FEATURES];
        Batch {
            tokens: self.tokens,
            profile: match self.profile {
                Some(values) => upload_matrix(values, PROFILE_FEATURES, device),
                None => Tensor::zeros(shape, device),
            },
            features: None,
            pass: Pass::new(self.packing),
        }
    }
}
