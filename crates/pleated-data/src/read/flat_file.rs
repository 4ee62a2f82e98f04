//! UniProt's text format and NCBI's GenPept: keyword lines, then the residues, then `//`.

use super::entry::parse_description;
use super::error::{ReadCause, Result};
use super::fields::{parse_field, parse_id, split_fields};
use super::lines::Lines;
use super::parser::Parser;
use super::residues::annotate_from_header;
use crate::limits::MAX_RECORD_BYTES;
use crate::protein::{Protein, ProteinError};

/// The keywords of the lines that start a record, describe it, and precede its residues.
pub(super) struct Keywords {
    pub start: &'static [u8],
    description: &'static [u8],
    sequence: &'static [u8],
}

pub(super) const UNIPROT: Keywords = Keywords {
    start: b"ID   ",
    description: b"DE   ",
    sequence: b"SQ ",
};
pub(super) const GENPEPT: Keywords = Keywords {
    start: b"LOCUS ",
    description: b"DEFINITION ",
    sequence: b"ORIGIN",
};

pub(super) struct FlatFile(pub Lines, pub Keywords);

/// The residue count in a record's first line, which is written before `aa` or `AA.`.
fn parse_stated_length(line: &[u8]) -> Result<Option<usize>, ReadCause> {
    let fields: Vec<_> = split_fields(line).skip(2).collect();
    for pair in fields.windows(2) {
        match pair[1] {
            b"aa" | b"AA." => return parse_field(pair[0], "a residue count").map(Some),
            b"bp" | b"BP." => return Err(ProteinError::NucleicAcid.into()),
            _ => {}
        }
    }
    Ok(None)
}

impl Parser for FlatFile {
    fn next_record(&mut self) -> Result<Option<Protein>> {
        let Self(lines, keywords) = self;
        if !lines.advance_to(|line| line.starts_with(keywords.start))? {
            return Ok(None);
        }
        let start = lines.number();
        let id = parse_id(split_fields(lines.line()).nth(1).unwrap_or_default(), start);
        let stated_length = parse_stated_length(lines.line());
        let (mut description, mut residues) = (None, None::<String>);
        loop {
            if !lines.advance()? || lines.line().starts_with(keywords.start) {
                let cause = ReadCause::Truncated("the \"//\" that ends a record");
                return Err(cause.at_line(lines.number()));
            }
            let line = lines.line();
            if line.trim_ascii() == b"//" {
                break;
            } else if let Some(residues) = &mut residues {
                residues.extend([&String::from_utf8_lossy(line), " "]);
                if residues.len() > MAX_RECORD_BYTES {
                    return Err(ReadCause::RecordTooLarge.at_line(start));
                }
            } else if line.starts_with(keywords.sequence) {
                residues = Some(String::new());
            } else if let Some(text) = line.strip_prefix(keywords.description) {
                description = description.or(parse_description(text));
            }
        }
        let protein = stated_length.and_then(|stated_length| {
            let protein = Protein::new(&id, &residues.unwrap_or_default())?;
            let stated = stated_length.unwrap_or(protein.len());
            ReadCause::check_stated_count("the first line", "residues", stated, protein.len())?;
            Ok(annotate_from_header(protein, description)?)
        });
        protein
            .map(Some)
            .map_err(|cause| cause.in_record(&id, start))
    }
}
