//! The packed hidden weights of one direction.

use ndarray::ArrayRef2;

use crate::{
    cpu::{
        gemm::rhs::PackedRhs,
        view::{self, COLUMNS, View},
    },
    ops::layer::{Cell, Recurrence},
};

/// The weights that one direction applies to its hidden state.
pub struct HiddenWeights {
    /// Those whose projection is added directly to the input projection.
    pub direct: PackedRhs,
    /// Those of a GRU's candidate, which its reset gate acts on.
    pub candidate: Option<PackedRhs>,
}

impl HiddenWeights {
    /// Packs a direction's columns of the hidden weights.
    pub fn new(
        layer: Recurrence,
        hidden: View,
        direction: usize,
        pack: impl Fn(View) -> PackedRhs,
    ) -> Self {
        let weights = slice_direction(layer, &hidden, direction);
        let (direct, candidate) = weights.split_at(COLUMNS, count_direct_columns(layer));
        Self {
            direct: pack(direct),
            candidate: (!candidate.is_empty()).then(|| pack(candidate)),
        }
    }
}

/// The number of a direction's gate columns that [`HiddenWeights::direct`] covers.
pub fn count_direct_columns(layer: Recurrence) -> usize {
    match layer.cell {
        Cell::Gru | Cell::GruResetBefore => 2 * layer.hidden,
        Cell::Lstm | Cell::Rnn => layer.gate_columns(),
    }
}

/// The columns of one direction.
pub fn slice_direction(layer: Recurrence, matrix: &ArrayRef2<f32>, direction: usize) -> View<'_> {
    let width = matrix.ncols() / layer.directions();
    view::slice(matrix, COLUMNS, direction * width..(direction + 1) * width)
}
