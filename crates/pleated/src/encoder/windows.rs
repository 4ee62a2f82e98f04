//! ESM-2's tokens, in windows no longer than those it was trained on.

use std::ops::Range;

use pleated_data::Protein;

pub(super) const VOCABULARY_SIZE: usize = 33;
const START_TOKEN: u32 = 0;
const END_TOKEN: u32 = 2;
/// The letters of tokens 4 onwards.
const LETTERS: &[u8] = b"LAGVSERTIDPKQNFYMHWCXBUZO";
const X_TOKEN: u32 = 24;

const MAX_RESIDUES: usize = 1022;
/// Each residue has at least half of this as context on both sides.
const MIN_OVERLAP: usize = 256;

/// A contiguous part of a protein.
pub(super) struct Window {
    /// The start token, the residues and the end token.
    pub tokens: Vec<u32>,
    /// The indices of the tokens whose features are output.
    pub output_range: Range<usize>,
}

fn encode_residue(letter: &u8) -> u32 {
    let index = LETTERS.iter().position(|known| known == letter);
    index.map_or(X_TOKEN, |index| index as u32 + 4)
}

impl Window {
    /// Evenly spaced windows whose output ranges are the protein's residues, in order.
    pub fn cover_protein(protein: &Protein) -> impl Iterator<Item = Self> {
        let letters = protein.sequence().as_bytes();
        let size = letters.len().min(MAX_RESIDUES);
        let last_start = letters.len() - size;
        let last_index = last_start.div_ceil(MAX_RESIDUES - MIN_OVERLAP);
        let get_start = move |index: usize| index * last_start / last_index.max(1);
        let get_boundary = move |index: usize| match index {
            0 => 0,
            _ if index > last_index => letters.len(),
            _ => (get_start(index - 1) + size + get_start(index)) / 2,
        };
        (0..=last_index).map(move |index| {
            let start = get_start(index);
            let residues = letters[start..start + size].iter().map(encode_residue);
            Self {
                tokens: [START_TOKEN]
                    .into_iter()
                    .chain(residues)
                    .chain([END_TOKEN])
                    .collect(),
                output_range: 1 + get_boundary(index) - start..1 + get_boundary(index + 1) - start,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_residue_is_output_once_with_context() {
        for length in [1, 1022, 1023, 1788, 1789, 35_000] {
            let letters = (0..length).map(|index| char::from(LETTERS[index * index / 7 % 25]));
            let protein = Protein::new("p", &letters.collect::<String>()).unwrap();
            let windows: Vec<_> = Window::cover_protein(&protein).collect();
            let output =
                (windows.iter()).flat_map(|window| &window.tokens[window.output_range.clone()]);
            let expected = protein.sequence().as_bytes().iter().map(encode_residue);
            assert!(output.copied().eq(expected));
            assert!(windows.iter().all(|window| window.tokens.len() <= 1024));
            for [left, right] in windows.array_windows() {
                assert!(left.tokens.len() - left.output_range.end > MIN_OVERLAP / 2);
                assert!(right.output_range.start > MIN_OVERLAP / 2);
            }
        }
    }
}
