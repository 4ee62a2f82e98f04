//! Which model made a prediction.

use std::fmt;

/// The model that the `json`, `jsonl`, `html`, `svg`, `gff3` and `defattr` formats name.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Provenance {
    /// The model's name.
    pub model: String,
    /// The SHA-256 of the model's file.
    pub checksum: String,
}

impl Provenance {
    /// The provenance of the model with this name and checksum.
    pub fn new(model: impl Into<String>, checksum: impl Into<String>) -> Self {
        Self {
            model: model.into(),
            checksum: checksum.into(),
        }
    }
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "model {}, checksum {}", self.model, self.checksum)
    }
}

/// The program and its version, followed by the model if it is known.
pub(super) fn describe_source(provenance: Option<&Provenance>) -> String {
    let program = concat!("Pleated ", env!("CARGO_PKG_VERSION"));
    provenance.map_or(program.into(), |model| format!("{program}, {model}"))
}
