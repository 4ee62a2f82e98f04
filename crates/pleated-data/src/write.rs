//! Writes predictions to streams, files and directories.

mod defattr;
mod directory;
mod encoder;
pub(crate) mod error;
pub(crate) mod file;
pub(crate) mod format;
mod gff3;
mod gzip;
mod html;
mod json;
pub(crate) mod overlap;
pub(crate) mod provenance;
mod psipred;
pub(crate) mod svg;
mod tables;
mod text;
pub(crate) mod writer;
