//! Amino acid substitutions, and the pairing of their predictions with the wild type's.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::annotations::ResidueNumber;
use crate::prediction::Prediction;
use crate::protein::Protein;
use crate::sequence::ALPHABET;

/// The three-letter codes, in the order of [`ALPHABET`].
const THREE_LETTER_CODES: [&str; 20] = [
    "ALA", "CYS", "ASP", "GLU", "PHE", "GLY", "HIS", "ILE", "LYS", "LEU", "MET", "ASN", "PRO",
    "GLN", "ARG", "SER", "THR", "VAL", "TRP", "TYR",
];

/// Why a variant cannot be parsed or applied.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum VariantError {
    #[error("{0:?} is not a substitution such as R175H or p.Arg175His")]
    Syntax(String),
    #[error("the variant {0:?} substitutes one residue twice")]
    RepeatedResidue(String),
    #[error(
        "cannot apply {substitution} to {id}: it has no residue {number} (its range is {range})"
    )]
    MissingResidue {
        id: String,
        substitution: String,
        number: ResidueNumber,
        range: String,
    },
    #[error("cannot apply {substitution} to {id}: residue {number} is {found}")]
    WildTypeMismatch {
        id: String,
        substitution: String,
        number: ResidueNumber,
        found: char,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Substitution {
    wild_type: u8,
    number: ResidueNumber,
    mutant: u8,
}

fn parse_residue(code: &str) -> Option<u8> {
    match code.as_bytes() {
        &[letter] if ALPHABET.as_bytes().contains(&letter) || b"UO".contains(&letter) => {
            Some(letter)
        }
        _ => Some(ALPHABET.as_bytes()[THREE_LETTER_CODES.iter().position(|&known| known == code)?]),
    }
}

impl Substitution {
    /// Parses `R175H` or `p.Arg175His`, or with an insertion code `S52AG`, in either case.
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_uppercase();
        let text = text.strip_prefix("P.").unwrap_or(&text);
        let (wild_type, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphabetic())?);
        let (number, rest) = rest.split_at(rest.find(|c: char| c.is_ascii_alphabetic())?);
        let (insertion, mutant) =
            rest.split_at_checked(rest.len().checked_sub(wild_type.len())?)?;
        (insertion.len() <= 1).then_some(Self {
            wild_type: parse_residue(wild_type)?,
            number: ResidueNumber {
                number: number.parse().ok()?,
                insertion_code: insertion.chars().next(),
            },
            mutant: parse_residue(mutant)?,
        })
    }

    /// The index of the substituted residue in `protein`, after checking its wild type.
    fn find_index(self, protein: &Protein) -> Result<usize, VariantError> {
        let annotations = protein.annotations();
        let numbers = (0..protein.len()).map(|index| annotations.residue_number(index));
        let (id, substitution, number) = (protein.id().to_owned(), self.to_string(), self.number);
        let Some(index) = numbers.clone().position(|other| other == Some(number)) else {
            let mut known = numbers.flatten();
            let ends = known.clone().next().zip(known.next_back());
            return Err(VariantError::MissingResidue {
                id,
                substitution,
                number,
                range: ends.map_or("empty".into(), |(first, last)| format!("{first} to {last}")),
            });
        };
        match protein.sequence().as_bytes()[index] {
            found if found == self.wild_type => Ok(index),
            found => Err(VariantError::WildTypeMismatch {
                id,
                substitution,
                number,
                found: found.into(),
            }),
        }
    }
}

impl fmt::Display for Substitution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (wild_type, mutant) = (char::from(self.wild_type), char::from(self.mutant));
        write!(f, "{wild_type}{}{mutant}", self.number)
    }
}

/// One or more substitutions in one chain, parsed from text such as `R175H` or `R175H+L344P`.
///
/// Numbers are the protein's [residue numbers](crate::Annotations::residue_numbers) if it has them,
/// and otherwise positions from 1.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variant(Vec<Substitution>);

impl FromStr for Variant {
    type Err = VariantError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut substitutions = Vec::<Substitution>::new();
        for part in text.split(['+', '/', ':']) {
            let next =
                Substitution::parse(part).ok_or_else(|| VariantError::Syntax(part.into()))?;
            if substitutions
                .iter()
                .any(|other| other.number == next.number)
            {
                return Err(VariantError::RepeatedResidue(text.into()));
            }
            substitutions.push(next);
        }
        Ok(Self(substitutions))
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.0.iter().map(Substitution::to_string).collect();
        f.pad(&parts.join("+"))
    }
}

impl Variant {
    /// The mutant of `wild_type`, with an id such as `p53_R175H`. It keeps the wild type's profile
    /// and numbering, and has no labels or observed states.
    pub fn apply(&self, wild_type: &Protein) -> Result<Protein, VariantError> {
        let mut mutant = wild_type.clone();
        for substitution in &self.0 {
            let index = substitution.find_index(wild_type)?;
            mutant = mutant.with_residue(index, substitution.mutant.into());
        }
        Ok(mutant.with_id(format!("{}_{self}", wild_type.id())))
    }
}

/// Compares variants with their wild type: predict what [`expand`](Self::expand) returns, and pass
/// the predictions in order through [`link`](Self::link).
///
/// Predict in `f32`: the rounding of a lower precision shows as change far from the substitution.
///
/// ```
/// use pleated_data::{Prediction, Protein, VariantScan};
///
/// let mut scan = VariantScan::new(vec!["K2P".parse()?]);
/// let proteins = scan.expand(Protein::new("peptide", "MKV")?)?;
/// let [_, mutant] = [(0, [0.75, 0.0, 0.25]), (1, [0.25, 0.0, 0.75])]
///     .map(|(index, row)| scan.link(Prediction::three_state(&proteins[index], vec![row; 3])));
/// assert_eq!((mutant.id(), mutant.sequence()), ("peptide_K2P", "MPV"));
/// assert_eq!(mutant.change().unwrap().delta_p3(1), [-0.5, 0.0, 0.5]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct VariantScan {
    variants: Vec<Variant>,
    /// The current wild type's prediction, and the index of the variant that comes next.
    current: Option<(Arc<Prediction>, usize)>,
}

impl VariantScan {
    /// A scan of `variants`. With none, it passes proteins and predictions through unchanged.
    pub fn new(variants: Vec<Variant>) -> Self {
        Self {
            variants,
            current: None,
        }
    }

    /// `wild_type`, followed by each of its mutants.
    pub fn expand(&self, wild_type: Protein) -> Result<Vec<Protein>, VariantError> {
        let mutants = self
            .variants
            .iter()
            .map(|variant| variant.apply(&wild_type));
        let mut proteins = mutants.collect::<Result<Vec<_>, _>>()?;
        proteins.insert(0, wild_type);
        Ok(proteins)
    }

    /// Gives the next prediction its [`change`](Prediction::change) from the wild type.
    ///
    /// # Panics
    ///
    /// If the predictions are not in the order of [`expand`](Self::expand), so that lengths differ.
    pub fn link(&mut self, prediction: Prediction) -> Prediction {
        match &mut self.current {
            _ if self.variants.is_empty() => prediction,
            Some((wild_type, index)) if *index < self.variants.len() => {
                *index += 1;
                prediction.with_wild_type(self.variants[*index - 1].to_string(), wild_type.clone())
            }
            _ => {
                let wild_type = Arc::new(prediction.clone());
                self.current = Some((wild_type.clone(), 0));
                prediction.with_wild_type("wild_type".into(), wild_type)
            }
        }
    }
}
