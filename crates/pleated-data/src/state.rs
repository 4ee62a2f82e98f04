//! The classes that a residue can be given.

use serde::{Deserialize, Serialize};

use crate::names::named;

/// One of the eight secondary structure states of DSSP (Kabsch & Sander 1983).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, serde::Deserialize)]
pub enum State {
    /// α-helix.
    H,
    /// 3₁₀-helix.
    G,
    /// π-helix.
    I,
    /// Strand.
    E,
    /// Isolated bridge.
    B,
    /// Turn.
    T,
    /// Bend.
    S,
    /// Coil: none of the others.
    C,
}

impl State {
    /// Every state, in the order of [`index`](Self::index).
    pub const ALL: [Self; 8] = {
        use State::*;
        [H, G, I, E, B, T, S, C]
    };

    /// The state's index in a row of probabilities: H G I E B T S C.
    pub fn index(self) -> usize {
        self as usize
    }

    /// DSSP's letter, with `C` for coil.
    pub fn letter(self) -> char {
        char::from(b"HGIEBTSC"[self.index()])
    }

    /// Reads a letter in either case. `P` (DSSP 4), `L`, `-` and a space are coil.
    pub fn from_letter(letter: char) -> Option<Self> {
        Some(match letter.to_ascii_uppercase() {
            'H' => Self::H,
            'G' => Self::G,
            'I' => Self::I,
            'E' => Self::E,
            'B' => Self::B,
            'T' => Self::T,
            'S' => Self::S,
            'C' | 'P' | 'L' | '-' | ' ' => Self::C,
            _ => return None,
        })
    }
}

/// Helix, strand or coil.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub enum State3 {
    /// Helix.
    H,
    /// Strand.
    E,
    /// Coil.
    C,
}

impl State3 {
    /// Every state, in the order of [`index`](Self::index).
    pub const ALL: [Self; 3] = [Self::H, Self::E, Self::C];

    /// The state's index in a row of probabilities: H E C.
    pub fn index(self) -> usize {
        self as usize
    }

    /// `H`, `E` or `C`.
    pub fn letter(self) -> char {
        State::from(self).letter()
    }
}

impl From<State3> for State {
    fn from(state: State3) -> Self {
        [Self::H, Self::E, Self::C][state.index()]
    }
}

/// A way to reduce eight states to three.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reduction {
    /// H, G and I are helix; E and B are strand.
    #[default]
    Usual,
    /// Only H is helix and only E is strand, as in Li & Yu (2016). It scores some points higher.
    LiYu,
}

named!(Reduction, "reduction", Usual => "usual", LiYu => "li-yu");

impl Reduction {
    /// The group that a state belongs to.
    pub fn reduce(self, state: State) -> State3 {
        match (state, self) {
            (State::H, _) | (State::G | State::I, Self::Usual) => State3::H,
            (State::E, _) | (State::B, Self::Usual) => State3::E,
            _ => State3::C,
        }
    }

    /// Sums eight probabilities within each group.
    #[inline]
    pub fn sum(self, probabilities: &[f32; 8]) -> [f32; 3] {
        let mut sums = [0.0; 3];
        for state in State::ALL {
            sums[self.reduce(state).index()] += probabilities[state.index()];
        }
        sums
    }
}

/// A solvent accessibility class: 2 × relative + absolute.
///
/// A residue is exposed in the absolute sense above 15 Å², and in the relative sense above 0.15 of
/// the largest area in its protein.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub enum Accessibility {
    /// Under both thresholds.
    Buried,
    /// Over the absolute threshold only.
    Absolute,
    /// Over the relative threshold only.
    Relative,
    /// Over both thresholds.
    Exposed,
}

impl Accessibility {
    /// Every class, in the order of [`index`](Self::index).
    pub const ALL: [Self; 4] = [Self::Buried, Self::Absolute, Self::Relative, Self::Exposed];

    const ABSOLUTE_AREA: f32 = 15.0;
    const RELATIVE_PER_CENT: f32 = 15.0;

    /// The class of a residue that is or is not over each threshold.
    pub fn new(relative: bool, absolute: bool) -> Self {
        Self::ALL[2 * usize::from(relative) + usize::from(absolute)]
    }

    /// Classifies the DSSP areas (Å²) of one protein.
    pub fn from_areas(areas: &[Option<f32>]) -> Vec<Option<Self>> {
        let largest = areas.iter().flatten().copied().fold(0.0, f32::max);
        let classify = |area: f32| {
            let relative = area * 100.0 > largest * Self::RELATIVE_PER_CENT;
            Self::new(relative, area > Self::ABSOLUTE_AREA)
        };
        areas.iter().map(|area| area.map(classify)).collect()
    }

    /// The class's index in a row of probabilities.
    pub fn index(self) -> usize {
        self as usize
    }
}
