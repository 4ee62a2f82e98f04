//! Tokens: the residue at each position, or the n-gram that starts there.

use std::collections::{BTreeSet, HashMap};

use pleated_data::Protein;
use serde::{Deserialize, Serialize};

const RESIDUES: &[u8] = pleated_data::ALPHABET.as_bytes();

/// Maps each position to the longest known n-gram that starts there.
///
/// The 21 residues are always known, so an n-gram that training never saw falls back to its
/// longest known prefix. The default knows the residues alone.
///
/// ```
/// # use pleated::{Protein, Tokenizer};
/// let seen = Protein::new("seen", "KCK")?;
/// let tokenizer = Tokenizer::fit(3, [&seen]);
/// let tokenize = |protein| -> Vec<_> {
///     let tokens = tokenizer.encode(&protein);
///     tokens.into_iter().map(|token| tokenizer.decode(token).unwrap()).collect()
/// };
/// assert_eq!(tokenize(seen), ["KCK", "CK", "K"]);
/// assert_eq!(tokenize(Protein::new("unseen", "CKW")?), ["CK", "K", "W"]);
/// # Ok::<(), pleated::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub struct Tokenizer {
    /// The n-grams of two residues or more; their tokens follow the residues'.
    ngrams: Vec<String>,
    tokens: HashMap<Vec<u8>, u32>,
    max_ngram_length: usize,
}

fn to_letters(protein: &Protein) -> Vec<u8> {
    let indices = protein.residue_indices();
    indices.map(|index| RESIDUES[usize::from(index)]).collect()
}

impl Tokenizer {
    /// Learns the n-grams of these proteins, which are shorter at a protein's end.
    pub fn fit<'a>(n: usize, proteins: impl IntoIterator<Item = &'a Protein>) -> Self {
        let mut seen = BTreeSet::new();
        for letters in proteins.into_iter().take_while(|_| n > 1).map(to_letters) {
            for start in 0..letters.len() - 1 {
                let ngram = &letters[start..letters.len().min(start + n)];
                if !seen.contains(ngram) {
                    seen.insert(ngram.to_vec());
                }
            }
        }
        let ngrams = seen
            .iter()
            .map(|ngram| String::from_utf8_lossy(ngram).into());
        ngrams.collect::<Vec<_>>().into()
    }

    /// The number of distinct tokens.
    pub fn vocabulary_size(&self) -> usize {
        RESIDUES.len() + self.ngrams.len()
    }

    /// The residues of a token.
    pub fn decode(&self, token: u32) -> Option<String> {
        match RESIDUES.get(token as usize) {
            Some(&residue) => Some(char::from(residue).into()),
            None => self.ngrams.get(token as usize - RESIDUES.len()).cloned(),
        }
    }

    /// One token for each residue.
    pub fn encode(&self, protein: &Protein) -> Vec<u32> {
        let mut tokens: Vec<_> = protein.residue_indices().map(u32::from).collect();
        if self.max_ngram_length > 1 {
            let letters = to_letters(protein);
            for (start, token) in tokens.iter_mut().enumerate() {
                let mut ends = start + 2..=letters.len().min(start + self.max_ngram_length);
                let known = ends.by_ref().rev();
                let mut known = known.filter_map(|end| self.tokens.get(&letters[start..end]));
                *token = known.next().copied().unwrap_or(*token);
            }
        }
        tokens
    }
}

impl From<Vec<String>> for Tokenizer {
    fn from(ngrams: Vec<String>) -> Self {
        let keys = ngrams.iter().map(|ngram| ngram.as_bytes().to_vec());
        Self {
            tokens: keys.zip(RESIDUES.len() as u32..).collect(),
            max_ngram_length: ngrams.iter().map(String::len).max().unwrap_or(0),
            ngrams,
        }
    }
}

impl From<Tokenizer> for Vec<String> {
    fn from(tokenizer: Tokenizer) -> Self {
        tokenizer.ngrams
    }
}
