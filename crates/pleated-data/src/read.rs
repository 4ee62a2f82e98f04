//! Streams proteins and predictions from files, directories and standard input.
//!
//! `inputs` lists the files, `source` decompresses and decodes one, `detect` chooses its format,
//! and `dispatch` creates that format's parser. `reader` iterates over the records of all of them.

mod a3m;
mod array;
mod blocks;
mod columns;
mod decompress;
mod detect;
mod dispatch;
mod dssp;
mod entry;
pub(crate) mod error;
mod fasta;
mod fields;
mod flat_file;
mod format;
mod headerless;
mod hhm;
mod inputs;
mod json;
mod lines;
pub(crate) mod notice;
mod options;
mod parser;
mod predictions;
mod profile_set;
mod pssm;
pub(crate) mod reader;
mod records;
mod residues;
mod rows;
mod source;
mod ss_txt;
mod state_lines;
mod structure;
mod table;

pub use columns::{Column, ColumnMapping, ColumnMappingError};
pub use error::{ReadCause, ReadError};
pub use format::InputFormat;
pub use inputs::Progress;
pub use notice::{Notice, NoticeKind, Notices};
pub use options::ReadOptions;
pub use predictions::{read_predictions, read_predictions_for};
pub use profile_set::ProfileSet;
pub use reader::{Reader, read_all};
