//! Conversion between padded tensors, `[batch, length, features]`, and packed rows.
//!
//! Both directions are row gathers. Padding is never an operand, so its values, NaN included,
//! reach no output and no gradient.

use burn::tensor::{Int, Tensor, TensorData, backend::Backend};
use pleated_kernels::Packing;

use super::pass::Pass;

/// The layout of a batch in which each protein is followed by padding up to a common length.
pub(crate) struct PaddedLayout<'a> {
    lengths: &'a [usize],
    padded_length: usize,
    /// A pass over the packed rows.
    pub pass: Pass,
}

impl<'a> PaddedLayout<'a> {
    /// The layout of tensors whose shape starts with `shape[..2]`.
    ///
    /// # Panics
    /// If `lengths` does not fit that shape, or sums to zero.
    pub fn new(lengths: &'a [usize], shape: &[usize]) -> Self {
        let (batch_size, padded_length) = (shape[0], shape[1]);
        assert!(
            lengths.len() == batch_size && lengths.iter().all(|&length| length <= padded_length),
            "lengths {lengths:?} do not fit input shape {shape:?}: \
             expected {batch_size} lengths of at most {padded_length}"
        );
        let packing = Packing::new(lengths.iter().copied().filter(|&length| length > 0));
        Self {
            lengths,
            padded_length,
            pass: Pass::new(packing),
        }
    }

    /// The index of each residue among the `batch × length` positions.
    pub fn residue_positions(&self) -> impl Iterator<Item = usize> {
        let starts = (0..).step_by(self.padded_length);
        starts
            .zip(self.lengths)
            .flat_map(|(start, length)| start..start + length)
    }

    /// `[batch, length, features]` to `[residues, features]`.
    pub fn pack<B: Backend>(&self, padded: Tensor<B, 3>) -> Tensor<B, 2> {
        let [batch_size, padded_length, feature_count] = padded.dims();
        let expected = [self.lengths.len(), self.padded_length];
        assert!(
            [batch_size, padded_length] == expected,
            "input shape {:?} does not start with the expected [batch, length] = {expected:?}",
            padded.dims()
        );
        let rows = padded.reshape([batch_size * padded_length, feature_count]);
        match self.has_padding() {
            true => gather_rows(rows, self.residue_positions()),
            false => rows,
        }
    }

    /// `[residues, features]` to `[batch, length, features]`, with zeros as padding.
    pub fn unpack<B: Backend>(&self, mut rows: Tensor<B, 2>) -> Tensor<B, 3> {
        let [residue_count, feature_count] = rows.dims();
        if self.has_padding() {
            let mut sources = vec![residue_count; self.lengths.len() * self.padded_length];
            for (row, position) in self.residue_positions().enumerate() {
                sources[position] = row;
            }
            let zero_row = Tensor::zeros([1, feature_count], (&rows.device(), rows.dtype()));
            rows = gather_rows(Tensor::cat(vec![rows, zero_row], 0), sources);
        }
        rows.reshape([self.lengths.len(), self.padded_length, feature_count])
    }

    fn has_padding(&self) -> bool {
        self.pass.packing.residues() < self.lengths.len() * self.padded_length
    }
}

fn gather_rows<B: Backend>(
    rows: Tensor<B, 2>,
    indices: impl IntoIterator<Item = usize>,
) -> Tensor<B, 2> {
    let indices: Vec<_> = indices.into_iter().map(|index| index as i64).collect();
    let shape = [indices.len()];
    let indices = Tensor::<B, 1, Int>::from_data(TensorData::new(indices, shape), &rows.device());
    rows.select(0, indices)
}
