//! A protein chain, with its profile, labels and annotations.

pub(crate) mod error;

use std::sync::Arc;

use serde::{Serialize, Serializer};

pub use self::error::ProteinError;
use crate::annotations::Annotations;
use crate::profile::blosum::get_substitution_row;
use crate::sequence::{get_residue_index, normalize_sequence};
use crate::state::{Accessibility, State, State3};
use crate::track::{Track, get_max_area};

/// One chain: a name, residues, and optionally a profile and labels of the same length.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Protein {
    id: String,
    sequence: String,
    #[serde(serialize_with = "serialize_shared")]
    profile: Option<Arc<[[f32; 20]]>>,
    labels: Labels,
    annotations: Annotations,
}

/// One optional value for each residue. Shared, because splits and datasets clone proteins.
type Column<T> = Option<Arc<[Option<T>]>>;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
struct Labels {
    #[serde(serialize_with = "serialize_shared")]
    states: Column<State>,
    three_states: bool,
    #[serde(serialize_with = "serialize_shared")]
    accessibility: Column<Accessibility>,
    #[serde(serialize_with = "serialize_shared")]
    areas: Column<f32>,
    #[serde(serialize_with = "serialize_shared")]
    disorder: Column<bool>,
    #[serde(serialize_with = "serialize_shared")]
    phi: Column<f32>,
    #[serde(serialize_with = "serialize_shared")]
    psi: Column<f32>,
    cluster: Option<u64>,
}

/// Serializes a shared slice by value, which needs no `rc` feature of serde.
fn serialize_shared<T: Serialize, S: Serializer>(
    values: &Option<Arc<[T]>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    values.as_deref().serialize(serializer)
}

impl Protein {
    /// Makes a protein of 1 to [`MAX_RESIDUES`](crate::MAX_RESIDUES) residues.
    ///
    /// Case, white space, gaps (`-`, `.`), position numbers and a final `*` do not matter. A `*`,
    /// `:` or `/` between residues is an error, and so is DNA.
    ///
    /// ```
    /// let protein = pleated_data::Protein::new("peptide", "mk-vu l*")?;
    /// assert_eq!(protein.sequence(), "MKVUL");
    /// # Ok::<(), pleated_data::ProteinError>(())
    /// ```
    pub fn new(id: impl Into<String>, sequence: &str) -> Result<Self, ProteinError> {
        Ok(Self {
            id: id.into(),
            sequence: normalize_sequence(sequence)?,
            profile: None,
            labels: Labels::default(),
            annotations: Annotations::default(),
        })
    }

    /// The name, which need not be unique.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The residues in upper case, with B, Z, J, U, O and X as they were given.
    pub fn sequence(&self) -> &str {
        &self.sequence
    }

    /// The number of residues.
    #[allow(clippy::len_without_is_empty, reason = "a protein is never empty")]
    pub fn len(&self) -> usize {
        self.sequence.len()
    }

    /// Each residue's index in [`ALPHABET`](crate::ALPHABET): U as C, O as K, and B, Z and J as X.
    pub fn residue_indices(&self) -> impl Iterator<Item = u8> {
        self.sequence.bytes().map(get_residue_index)
    }

    /// The logistic of each residue's PSSM scores, in the order `ACDEFGHIKLMNPQRSTVWY`.
    pub fn profile(&self) -> Option<&[[f32; 20]]> {
        self.profile.as_deref()
    }

    /// The true states, with `None` for residues that are masked or unresolved.
    pub fn states(&self) -> Option<&[Option<State>]> {
        self.labels.states.as_deref()
    }

    /// False if [`states`](Self::states) distinguishes only H, E and C, and so gives no Q8.
    pub fn has_eight_states(&self) -> bool {
        !self.labels.three_states
    }

    /// The true accessibility classes, with `None` for residues that are masked or unresolved.
    pub fn accessibility(&self) -> Option<&[Option<Accessibility>]> {
        self.labels.accessibility.as_deref()
    }

    /// The accessible areas in Å², with `None` for residues that are masked or unresolved.
    pub fn areas(&self) -> Option<&[Option<f32>]> {
        self.labels.areas.as_deref()
    }

    /// The true value of `track` at residue `index`, if it is known.
    pub fn label(&self, track: Track, index: usize) -> Option<f32> {
        let labels = &self.labels;
        match track {
            Track::Rsa => {
                let area = (*labels.areas.as_ref()?.get(index)?)?;
                Some((area / get_max_area(self.sequence.as_bytes()[index])?).clamp(0.0, 1.0))
            }
            Track::Disorder => labels.disorder.as_ref()?.get(index)?.map(f32::from),
            Track::Phi => *labels.phi.as_ref()?.get(index)?,
            Track::Psi => *labels.psi.as_ref()?.get(index)?,
        }
    }

    /// Whether any residue has a state, an accessibility class or a value of any [`Track`].
    pub fn has_labels(&self) -> bool {
        fn has_value<T>(column: &Column<T>) -> bool {
            column
                .iter()
                .any(|values| values.iter().any(Option::is_some))
        }
        let labels = &self.labels;
        has_value(&labels.states)
            || has_value(&labels.accessibility)
            || has_value(&labels.disorder)
            || has_value(&labels.phi)
            || has_value(&labels.psi)
    }

    /// What the input says of the protein, for outputs to repeat.
    pub fn annotations(&self) -> &Annotations {
        &self.annotations
    }

    /// A number shared by homologs.
    pub fn cluster(&self) -> Option<u64> {
        self.labels.cluster
    }

    /// Attaches a profile, with values from 0 to 1; see [`profile`](Self::profile).
    pub fn with_profile(mut self, profile: Vec<[f32; 20]>) -> Result<Self, ProteinError> {
        self.check_length("profile rows", profile.len())?;
        let in_range = |row: &[f32; 20]| row.iter().all(|value| (0.0..=1.0).contains(value));
        if let Some(index) = profile.iter().position(|row| !in_range(row)) {
            return Err(ProteinError::ProfileRange {
                position: index + 1,
            });
        }
        self.profile = Some(profile.into());
        Ok(self)
    }

    /// Attaches the profile of a protein that was read from a PSSM, HHM or alignment.
    ///
    /// The residues must agree, except where either has a letter outside the standard twenty.
    /// A source with no profile, as a shallow alignment gives, leaves this protein with none.
    pub fn with_profile_from(self, source: &Protein) -> Result<Self, ProteinError> {
        self.check_length("profile rows", source.len())?;
        let is_standard = |letter| !"BZJUOX".contains(letter);
        let mismatch = (1..)
            .zip(source.sequence.chars().zip(self.sequence.chars()))
            .find(|&(_, (a, b))| a != b && is_standard(a) && is_standard(b));
        match (mismatch, &source.profile) {
            (Some((position, (profile, sequence))), _) => Err(ProteinError::ProfileResidue {
                position,
                profile,
                sequence,
            }),
            (None, Some(profile)) => Ok(Self {
                profile: Some(profile.clone()),
                ..self
            }),
            (None, None) => Ok(self.without_profile()),
        }
    }

    /// Sets the profile to the logistic of each residue's BLOSUM62 row, which is what PSI-BLAST
    /// falls back on where it has no hits.
    pub fn with_substitution_profile(mut self) -> Self {
        self.profile = Some(self.residue_indices().map(get_substitution_row).collect());
        self
    }

    /// Attaches the true states.
    pub fn with_states(mut self, states: Vec<Option<State>>) -> Result<Self, ProteinError> {
        self.check_length("states", states.len())?;
        self.labels.states = Some(states.into());
        self.labels.three_states = false;
        Ok(self)
    }

    /// Attaches true states that distinguish only helix, strand and coil.
    pub fn with_three_states(self, states: Vec<Option<State3>>) -> Result<Self, ProteinError> {
        let states = states.into_iter().map(|state| state.map(State::from));
        let mut protein = self.with_states(states.collect())?;
        protein.labels.three_states = true;
        Ok(protein)
    }

    /// Attaches the true accessibility classes.
    pub fn with_accessibility(
        mut self,
        classes: Vec<Option<Accessibility>>,
    ) -> Result<Self, ProteinError> {
        self.check_length("accessibility values", classes.len())?;
        self.labels.accessibility = Some(classes.into());
        Ok(self)
    }

    /// Attaches the accessible areas in Å², which give the accessibility classes and [`Track::Rsa`].
    pub fn with_areas(self, areas: Vec<Option<f32>>) -> Result<Self, ProteinError> {
        let mut protein = self.with_accessibility(Accessibility::from_areas(&areas))?;
        protein.labels.areas = Some(areas.into());
        Ok(protein)
    }

    /// Attaches the disorder labels: true for a residue that is disordered or has no coordinates.
    pub fn with_disorder(mut self, disorder: Vec<Option<bool>>) -> Result<Self, ProteinError> {
        self.check_length("disorder values", disorder.len())?;
        self.labels.disorder = Some(disorder.into());
        Ok(self)
    }

    /// Attaches the backbone angles φ, in degrees.
    pub fn with_phi(mut self, angles: Vec<Option<f32>>) -> Result<Self, ProteinError> {
        self.check_length("phi angles", angles.len())?;
        self.labels.phi = Some(angles.into());
        Ok(self)
    }

    /// Attaches the backbone angles ψ, in degrees.
    pub fn with_psi(mut self, angles: Vec<Option<f32>>) -> Result<Self, ProteinError> {
        self.check_length("psi angles", angles.len())?;
        self.labels.psi = Some(angles.into());
        Ok(self)
    }

    /// Replaces the annotations, whose per-residue fields must have one value for each residue.
    pub fn with_annotations(mut self, annotations: Annotations) -> Result<Self, ProteinError> {
        if let Some(numbers) = &annotations.residue_numbers {
            self.check_length("residue numbers", numbers.len())?;
        }
        if let Some(states) = &annotations.observed_states {
            self.check_length("observed states", states.len())?;
        }
        self.annotations = annotations;
        Ok(self)
    }

    /// Marks the protein as a homolog of the others in `cluster`.
    pub fn with_cluster(mut self, cluster: u64) -> Self {
        self.labels.cluster = Some(cluster);
        self
    }

    /// Drops the profile, so that the protein is predicted from its sequence alone.
    pub fn without_profile(mut self) -> Self {
        self.profile = None;
        self
    }

    /// Replaces the id.
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.id = id.into();
        self
    }

    /// Replaces the residue at `index` with an upper-case letter, and drops what was observed of
    /// the original sequence.
    pub(crate) fn with_residue(mut self, index: usize, letter: char) -> Self {
        self.sequence
            .replace_range(index..=index, letter.encode_utf8(&mut [0; 4]));
        self.annotations.observed_states = None;
        self.without_labels()
    }

    pub(crate) fn without_labels(mut self) -> Self {
        self.labels = Labels::default();
        self
    }

    pub(crate) fn check_length(
        &self,
        what: &'static str,
        found: usize,
    ) -> Result<(), ProteinError> {
        let residues = self.len();
        if found == residues {
            return Ok(());
        }
        Err(ProteinError::Length {
            what,
            found,
            residues,
        })
    }
}
