//! Normalizes the text of a sequence.

use crate::limits::MAX_RESIDUES;
use crate::protein::error::ProteinError;

/// The order of residue indices; the first twenty are also the order of profile columns.
pub const ALPHABET: &str = "ACDEFGHIKLMNPQRSTVWYX";

/// The index of `X`.
pub(crate) const UNKNOWN: u8 = 20;

/// Shorter sequences of A, C, G and T are read as peptides.
const MIN_NUCLEOTIDES: usize = 30;

const INDICES: [u8; 256] = {
    let mut indices = [UNKNOWN; 256];
    let mut index = 0;
    while index < UNKNOWN {
        indices[ALPHABET.as_bytes()[index as usize] as usize] = index;
        index += 1;
    }
    indices[b'U' as usize] = indices[b'C' as usize];
    indices[b'O' as usize] = indices[b'K' as usize];
    indices
};

/// The index of an upper-case letter in [`ALPHABET`].
pub(crate) fn get_residue_index(letter: u8) -> u8 {
    INDICES[usize::from(letter)]
}

/// The words of a sequence, without the position numbers that GenBank and UniProt put among them.
pub(crate) fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || c == '\u{feff}')
        .filter(|word| !word.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Upper-case residues without white space, gaps, position numbers or a final `*`.
pub(crate) fn normalize_sequence(text: &str) -> Result<String, ProteinError> {
    let residues = if text.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        text.to_ascii_uppercase()
    } else {
        extract_letters(text)?
    };
    match residues.len() {
        0 => Err(ProteinError::Empty),
        _ if is_nucleic_acid(&residues) => Err(ProteinError::NucleicAcid),
        residues if residues > MAX_RESIDUES => Err(ProteinError::TooLong),
        _ => Ok(residues),
    }
}

fn extract_letters(text: &str) -> Result<String, ProteinError> {
    let mut residues = String::with_capacity(text.len());
    let mut has_stop = false;
    for character in split_words(text).flat_map(str::chars) {
        let position = residues.len() + 1;
        match character {
            '-' | '.' => {}
            '*' => has_stop = true,
            ':' | '/' => return Err(ProteinError::JoinedChains { position }),
            _ if !character.is_ascii_alphabetic() => {
                return Err(ProteinError::Character {
                    character,
                    position,
                });
            }
            _ if has_stop => return Err(ProteinError::InternalStop { position }),
            _ => residues.push(character.to_ascii_uppercase()),
        }
    }
    Ok(residues)
}

/// Requiring all four bases lets repeats such as poly-A or (GA)ₙ pass as the proteins they can be.
fn is_nucleic_acid(residues: &str) -> bool {
    let is_base = |letter: &u8| matches!(letter, b'A' | b'C' | b'G' | b'T' | b'U' | b'N');
    residues.len() >= MIN_NUCLEOTIDES
        && residues.bytes().filter(is_base).count() * 100 >= residues.len() * 95
        && ['A', 'C', 'G'].iter().all(|&base| residues.contains(base))
        && residues.contains(['T', 'U'])
}

/// `sequence` with X for every residue outside the standard twenty, as other tools write it.
pub(crate) fn standardize_sequence(sequence: &str) -> String {
    sequence.replace(['B', 'Z', 'J', 'U', 'O'], "X")
}
