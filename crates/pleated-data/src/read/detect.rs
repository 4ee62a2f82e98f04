//! Chooses an input's format, by one rule:
//!
//! 1. An explicit format decides.
//! 2. Otherwise a signature decides: text that only one format has.
//! 3. Otherwise the content decides, if it has one plausible reading. Between FASTA and an
//!    alignment, a known extension decides first.
//!
//! Two plausible readings are an error that names both.

use memchr::memmem;

use super::a3m::AlignmentEvidence;
use super::array::npy;
use super::entry::{is_comment, is_header};
use super::error::ReadCause;
use super::format::InputFormat;
use super::parser::{ParseSettings, Usage};
use super::predictions::layout::{Layout, has_prediction_keys};
use super::pssm::MatrixHeader;
use super::rows::DELIMITERS;
use super::source::Source;
use super::{blocks, dssp, flat_file, headerless, json, ss_txt, table};

/// The maximum number of lines of free text before a signature.
const MAX_PREAMBLE_LINES: usize = 20;

const FASTA_EXTENSIONS: [&str; 11] = [
    "fa", "fasta", "faa", "fas", "fsa", "fst", "mpfa", "pep", "aa", "pro", "pir",
];
const ALIGNMENT_EXTENSIONS: [&str; 2] = ["a3m", "a2m"];

const SUPPORTED_FORMATS: &str = "FASTA, a sequence, a PSSM, HHM or alignment, a structure, DSSP, \
    a table with a `seq` column, or another format that --input-format lists";

pub(super) fn choose_format(
    source: &Source,
    settings: &ParseSettings,
) -> Result<InputFormat, ReadCause> {
    reject_unsupported(source.head())?;
    match settings.format.or_else(|| match_signature(source)) {
        Some(format) => Ok(format),
        None => infer_from_content(source, settings),
    }
}

/// Fails for a format that is known and not read, so that the error gives the conversion.
fn reject_unsupported(head: &[u8]) -> Result<(), ReadCause> {
    const EXPORT_CSV: &str = "export it as CSV, with `id` and `seq` columns";
    const SAVE_TEXT: &str = "save it as plain text";
    const EXTRACT: &str = "extract it, and give the files or their directory";
    let starts = |magic: &[u8]| head.starts_with(magic);
    let is_zip_with =
        |name: &str| starts(b"PK\x03\x04") && memmem::find(head, name.as_bytes()).is_some();
    let (format, conversion) = match () {
        () if is_zip_with("xl/work") || starts(b"\xd0\xcf\x11\xe0") => {
            ("an Excel or Office file (xlsx, xls)", EXPORT_CSV)
        }
        () if is_zip_with("opendocument.spreadsheet") => {
            ("an OpenDocument spreadsheet", EXPORT_CSV)
        }
        () if is_zip_with("word/") => ("a Word document", SAVE_TEXT),
        () if is_zip_with(".npy") => (
            "a NumPy archive (npz)",
            "convert it to a table with `seq`, `q8` and `mask` columns; NetSurfP's data is also \
             published as CSV by ProtTrans",
        ),
        () if starts(b"PK\x03\x04") => (
            "a zip archive",
            "unzip it, and give the files or their directory",
        ),
        () if head.get(257..262) == Some(b"ustar") => ("a tar archive", EXTRACT),
        () if starts(b"7z\xbc\xaf") || starts(b"Rar!\x1a") => ("a 7z or RAR archive", EXTRACT),
        () if starts(b"PAR1\x15") => ("Parquet", EXPORT_CSV),
        () if starts(b"\x89HDF") => ("HDF5", EXPORT_CSV),
        () if starts(b"{\\rtf") || starts(b"%PDF") => ("an RTF or PDF document", SAVE_TEXT),
        () if starts(b"HMMER") => (
            "an HMMER model",
            "give the alignment that it was built from",
        ),
        () if starts(b"!!AA_MULTIPLE") || starts(b"PileUp") || starts(b"#NEXUS") => (
            "an MSF or NEXUS alignment",
            "convert it to aligned FASTA, and give --input-format a3m",
        ),
        () if starts(b"@") && memmem::find(head, b"\n+").is_some() => {
            ("FASTQ", "translate the reads to protein, and give FASTA")
        }
        () => return Ok(()),
    };
    Err(ReadCause::UnsupportedFormat { format, conversion })
}

fn match_signature(source: &Source) -> Option<InputFormat> {
    let unheaded_lines = || source.head_lines().take_while(|line| !is_header(line));
    let preamble: Vec<_> = unheaded_lines().take(MAX_PREAMBLE_LINES).collect();
    let has_line = |start: &[u8]| preamble.iter().any(|line| line.starts_with(start));
    let first = preamble
        .iter()
        .copied()
        .find(|line| !is_comment(line))
        .unwrap_or_default();
    let is_cif_item = |line: &&[u8]| line.starts_with(b"_") || line.starts_with(b"loop_");
    let is_pdb_record = |line: &[u8]| {
        let is_atom = line.starts_with(b"ATOM  ") || line.starts_with(b"HETATM");
        (is_atom && line.len() >= 54)
            || line.starts_with(b"SEQRES ")
            || line.starts_with(b"REMARK   2 RESOLUTION")
    };
    let has_section = |start: &[u8]| unheaded_lines().any(|line| line.starts_with(start));
    Some(match () {
        () if source.head().starts_with(npy::MAGIC) => InputFormat::Cb6133,
        () if json::is_json(source) && !has_prediction_keys(source) => InputFormat::Jsonl,
        () if Layout::detect(source).is_some() => InputFormat::Predictions,
        () if has_line(b"# STOCKHOLM") => InputFormat::Stockholm,
        () if has_line(b"HHsearch ") && has_line(b"NAME ") => InputFormat::Hhm,
        () if has_line(dssp::TITLE) || has_line(dssp::TABLE_HEADER) => InputFormat::Dssp,
        () if has_line(b"data_") && preamble.iter().any(is_cif_item) => InputFormat::Mmcif,
        () if blocks::is_clustal_title(first) && !source.head_lines().any(is_header) => {
            InputFormat::Clustal
        }
        () if has_line(flat_file::UNIPROT.start)
            && (has_line(b"AC   ") || has_section(b"SQ   ")) =>
        {
            InputFormat::Uniprot
        }
        () if has_line(flat_file::GENPEPT.start)
            && (has_line(b"DEFINITION") || has_section(b"ORIGIN")) =>
        {
            InputFormat::Genpept
        }
        () if preamble
            .iter()
            .any(|line| MatrixHeader::parse(line).is_some())
            && has_section(b"1 ") =>
        {
            InputFormat::Pssm
        }
        () if unheaded_lines().any(is_pdb_record) => InputFormat::Pdb,
        () if ss_txt::is_ss_txt(source) => InputFormat::SsTxt,
        () => return None,
    })
}

fn infer_from_content(source: &Source, settings: &ParseSettings) -> Result<InputFormat, ReadCause> {
    let mut content = source
        .head_lines()
        .filter(|line| !is_comment(line))
        .peekable();
    let first_line = content.peek().copied();
    let first_header = content.find(|line| is_header(line));
    // A comment above FASTA may look like a table's header, and a table's ids may start with '>'.
    let table_header = table::find_header(source, settings);
    if table_header.is_some_and(|table| first_header.is_none_or(|line| table.could_precede(line))) {
        return Ok(InputFormat::Table);
    }
    match first_line {
        None => Ok(InputFormat::Fasta),
        Some(_) if first_header.is_some() => choose_fasta_or_alignment(source, settings.usage),
        Some(_) if headerless::is_single_sequence(source)? => Ok(InputFormat::Sequence),
        Some(line)
            if DELIMITERS.iter().any(|delimiter| line.contains(delimiter))
                && str::from_utf8(line).is_ok() =>
        {
            Err(table::describe_missing_header(source))
        }
        Some(_) => Err(ReadCause::UnknownFormat(SUPPORTED_FORMATS)),
    }
}

fn choose_fasta_or_alignment(source: &Source, usage: Usage) -> Result<InputFormat, ReadCause> {
    let evidence = AlignmentEvidence::collect(source);
    if evidence.has_signature
        || source.has_any_extension(&ALIGNMENT_EXTENSIONS)
        || (usage == Usage::Profiles && evidence.is_aligned)
    {
        return Ok(InputFormat::A3m);
    }
    // Rows that only line up may be variants of one protein, or the members of a family.
    if source.has_any_extension(&FASTA_EXTENSIONS)
        || !evidence.is_aligned
        || !evidence.has_insertions
    {
        return Ok(InputFormat::Fasta);
    }
    if evidence.has_gaps {
        return Ok(InputFormat::A3m);
    }
    Err(ReadCause::AmbiguousFormat([
        (
            InputFormat::Fasta,
            "several proteins with lower-case residues",
        ),
        (InputFormat::A3m, "one query's alignment with insertions"),
    ]))
}
