//! Proteins, file formats and metrics for the Pleated secondary structure predictor.
//!
//! Data flows one way: a [`Reader`] turns a file into [`Protein`]s, a network turns those into
//! [`Prediction`]s, and these go to a [`Writer`] or an [`Evaluation`].
//!
//! ```
//! use pleated_data::{Evaluation, Prediction, Reader, Reduction};
//!
//! let table = "id\tseq\tq8\npeptide\tMKVL\tCHHH\n";
//! let mut evaluation = Evaluation::new(Reduction::Usual);
//! for protein in Reader::new(table.as_bytes(), "example") {
//!     let protein = protein?;
//!     let all_helix = vec![[1.0, 0.0, 0.0]; protein.len()];
//!     evaluation.add(&protein, &Prediction::three_state(&protein, all_helix))?;
//! }
//! assert_eq!(evaluation.report().q3, 75.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod annotations;
pub mod cb6133;
pub mod limits;
mod metrics;
mod names;
mod prediction;
mod profile;
mod protein;
mod read;
mod segments;
mod sequence;
pub mod split;
mod state;
mod track;
mod unique_ids;
mod variants;
mod write;

pub use annotations::{Annotations, ResidueNumber};
pub use limits::MAX_RESIDUES;
pub use metrics::bootstrap::Interval;
pub use metrics::compare::{CompareError, Comparison, Difference, Runs, compare};
pub use metrics::evaluation::{Evaluation, ScoreError};
pub use metrics::pairing::{Pairing, pair};
pub use metrics::report::{ClassScores, ProteinScores, Report, Scores, SegmentScores};
pub use metrics::sov;
pub use metrics::tracks::TrackMetric;
pub use names::UnknownName;
pub use prediction::{Change, Prediction};
pub use profile::MIN_ALIGNMENT_DEPTH;
pub use protein::{Protein, ProteinError};
pub use read::{
    Column, ColumnMapping, ColumnMappingError, InputFormat, Notice, NoticeKind, Notices,
    ProfileSet, Progress, ReadCause, ReadError, ReadOptions, Reader, read_all, read_predictions,
    read_predictions_for,
};
pub use segments::{Disordered, Segment};
pub use sequence::ALPHABET;
pub use state::{Accessibility, Reduction, State, State3};
pub use track::Track;
pub use unique_ids::UniqueIds;
pub use variants::{Variant, VariantError, VariantScan};
pub use write::error::WriteError;
pub use write::file::{write_atomically, write_atomically_with};
pub use write::format::{ExtensionError, Format};
pub use write::overlap::{InputFiles, OverlapError, is_redirect_target};
pub use write::provenance::Provenance;
pub use write::svg::render_svg;
pub use write::writer::Writer;
