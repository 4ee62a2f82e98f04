//! The real-valued properties of a residue.

use serde::{Deserialize, Serialize};

use crate::names::named;

/// A real-valued property of each residue, which a protein may have as a label and a prediction as
/// an output.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Track {
    /// Relative solvent accessibility, from 0 to 1.
    Rsa,
    /// The probability of disorder; as a label, 0 or 1.
    Disorder,
    /// The backbone torsion angle φ, in degrees from −180 to 180.
    Phi,
    /// The backbone torsion angle ψ, in degrees from −180 to 180.
    Psi,
}

named!(Track, "track", Rsa => "rsa", Disorder => "disorder", Phi => "phi", Psi => "psi");

impl Track {
    /// Every track, in the order of [`index`](Self::index) and of output columns.
    pub const ALL: [Self; 4] = [Self::Rsa, Self::Disorder, Self::Phi, Self::Psi];

    /// The track's index in [`ALL`](Self::ALL).
    pub fn index(self) -> usize {
        self as usize
    }
}

/// The theoretical maximum accessible area of an amino acid in Å² (Tien et al. 2013); `None` for a
/// letter outside the standard twenty.
pub(crate) fn get_max_area(letter: u8) -> Option<f32> {
    Some(match letter {
        b'A' => 129.0,
        b'C' => 167.0,
        b'D' => 193.0,
        b'E' => 223.0,
        b'F' => 240.0,
        b'G' => 104.0,
        b'H' | b'M' => 224.0,
        b'I' => 197.0,
        b'K' => 236.0,
        b'L' => 201.0,
        b'N' => 195.0,
        b'P' => 159.0,
        b'Q' => 225.0,
        b'R' => 274.0,
        b'S' => 155.0,
        b'T' => 172.0,
        b'V' => 174.0,
        b'W' => 285.0,
        b'Y' => 263.0,
        _ => return None,
    })
}
