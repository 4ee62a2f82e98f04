//! The output formats, and the file name extensions that select them.

use std::path::{Path, is_separator};

use crate::names::named;

/// Extensions that name no format, and so allow any.
const NEUTRAL_EXTENSIONS: [&str; 2] = ["txt", "out"];

/// Extensions of formats that no writer produces. They are rejected even with an explicit format.
const UNSUPPORTED_EXTENSIONS: [&str; 26] = [
    "7z", "bgz", "bz2", "cif", "docx", "eps", "gif", "gz", "h5", "jpeg", "jpg", "npy", "npz",
    "parquet", "pdb", "pdf", "png", "svgz", "tar", "tif", "tiff", "xls", "xlsx", "xz", "zip",
    "zst",
];

/// A format for predictions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A header, then a row for each residue.
    #[default]
    Tsv,
    /// S4PRED's three lines: header, residues, three states.
    Fasta,
    /// PSIPRED's vertical format.
    Ss2,
    /// PSIPRED's horizontal format.
    Horiz,
    /// The CSV of NetSurfP-3.0.
    Netsurfp,
    /// A JSON object for each protein, one a line.
    Jsonl,
    /// One self-contained page that draws every protein.
    Html,
    /// A JSON array of the objects of [`Jsonl`](Self::Jsonl).
    Json,
    /// A header, then a row for each helix, strand and coil.
    Segments,
    /// A header, then a row for each protein.
    Summary,
    /// Helices, strands and disordered regions as GFF3 features.
    Gff3,
    /// A figure.
    Svg,
    /// Residue attributes for ChimeraX.
    Defattr,
}

named!(Format, "format", Tsv => "tsv", Fasta => "fasta", Ss2 => "ss2", Horiz => "horiz",
    Netsurfp => "netsurfp", Jsonl => "jsonl", Html => "html", Json => "json",
    Segments => "segments", Summary => "summary", Gff3 => "gff3", Svg => "svg",
    Defattr => "defattr");

/// An output path whose extension does not match what would be written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ExtensionError {
    #[error(
        "the extension .{extension} is not that of an output format; use {}, optionally followed by .gz",
        list_extensions()
    )]
    Unknown { extension: String },
    #[error(
        "the extension .{extension} means the format {implied}, but the format {requested} was \
         requested; use .{} or .txt", requested.extension()
    )]
    Conflict {
        extension: String,
        implied: Format,
        requested: Format,
    },
}

fn list_extensions() -> String {
    let describe = |format: Format| match format.extension() {
        extension if extension == format.name() => format!(".{extension}"),
        extension => format!(".{extension} ({format})"),
    };
    Format::ALL.map(describe).join(", ")
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 13] = {
        use Format::*;
        [
            Tsv, Fasta, Ss2, Horiz, Netsurfp, Jsonl, Html, Json, Segments, Summary, Gff3, Svg,
            Defattr,
        ]
    };

    /// The extension of this format's files, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Netsurfp => "csv",
            _ => self.name(),
        }
    }

    /// Whether this format has a field for a [`Provenance`](crate::Provenance).
    pub fn has_provenance(self) -> bool {
        use Format::*;
        matches!(self, Json | Jsonl | Gff3 | Defattr | Html | Svg)
    }

    /// The format to write to `path`: `requested` if given, or else the one that the extension
    /// before any final `.gz` means. No extension, `.txt` and `.out` mean [`Tsv`](Self::Tsv).
    ///
    /// ```
    /// use pleated_data::Format;
    ///
    /// assert_eq!(Format::for_path("out.fa.gz", None), Ok(Format::Fasta));
    /// assert_eq!(Format::for_path("out.tsv", Some(Format::Summary)), Ok(Format::Summary));
    /// assert!(Format::for_path("out.xlsx", None).is_err());
    /// ```
    pub fn for_path(
        path: impl AsRef<Path>,
        requested: Option<Self>,
    ) -> Result<Self, ExtensionError> {
        let path = path.as_ref();
        let name = match path.file_stem() {
            Some(stem) if is_gzip_path(path) => Path::new(stem),
            _ => path,
        };
        let extension = name.extension().unwrap_or_default();
        let extension = extension.to_string_lossy().to_ascii_lowercase();
        let implied = Self::from_extension(&extension);
        if is_directory_path(path)
            || extension.is_empty()
            || NEUTRAL_EXTENSIONS.contains(&&*extension)
        {
            return Ok(requested.or(implied).unwrap_or_default());
        }
        match (implied, requested) {
            (Some(Self::Tsv), Some(table @ (Self::Segments | Self::Summary))) => Ok(table),
            (Some(implied), Some(requested)) if implied != requested => {
                Err(ExtensionError::Conflict {
                    extension,
                    implied,
                    requested,
                })
            }
            (Some(implied), _) => Ok(implied),
            (None, Some(requested)) if !UNSUPPORTED_EXTENSIONS.contains(&&*extension) => {
                Ok(requested)
            }
            (None, _) => Err(ExtensionError::Unknown { extension }),
        }
    }

    fn from_extension(extension: &str) -> Option<Self> {
        match extension {
            "csv" => Some(Self::Netsurfp),
            "fa" | "faa" | "fas" => Some(Self::Fasta),
            "gff" => Some(Self::Gff3),
            "htm" => Some(Self::Html),
            "ndjson" => Some(Self::Jsonl),
            "tab" => Some(Self::Tsv),
            name => name.parse().ok(),
        }
    }
}

pub(super) fn is_gzip_path(path: &Path) -> bool {
    (path.extension()).is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// Whether `path` is a directory, or ends in a separator.
pub(super) fn is_directory_path(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(is_separator)
}
