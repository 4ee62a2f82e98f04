//! PSI-BLAST's ASCII PSSM (`-out_ascii_pssm`).

use super::entry::is_comment;
use super::error::{ReadCause, Result};
use super::fields::{parse_field, parse_number, push_residue, split_fields};
use super::lines::Lines;
use super::notice::{NoticeKind, Notifier};
use super::parser::Parser;
use super::source::Source;
use crate::profile::blosum::logistic;
use crate::protein::Protein;
use crate::sequence::{UNKNOWN, get_residue_index};

const TITLE: &[u8] = b"Last position-specific";

/// How the lines of statistics under the matrix start.
const STATISTICS: [&[u8]; 3] = [b"K ", b"Standard ", b"PSI "];

/// The line of amino acids above a matrix.
pub(super) struct MatrixHeader {
    /// Each score's index in a profile row.
    pub order: [usize; 20],
    has_percentages: bool,
}

impl MatrixHeader {
    pub fn parse(line: &[u8]) -> Option<Self> {
        let index = |field: &[u8]| match *field {
            [letter] if get_residue_index(letter) != UNKNOWN => {
                Some(usize::from(get_residue_index(letter)))
            }
            _ => None,
        };
        let indices: Vec<_> = split_fields(line)
            .take(41)
            .map(index)
            .collect::<Option<_>>()?;
        let order = *indices.first_chunk()?;
        let is_complete = (0..20).all(|index| order.contains(&index));
        (is_complete && matches!(indices.len(), 20 | 40)).then_some(Self {
            order,
            has_percentages: indices.len() == 40,
        })
    }
}

pub(super) struct Pssm {
    lines: Lines,
    notifier: Notifier,
    stem: String,
    matrix_count: usize,
}

impl Pssm {
    pub fn new(source: Source) -> Self {
        Self {
            notifier: source.notifier.clone(),
            stem: source.stem(),
            lines: Lines::new(source),
            matrix_count: 0,
        }
    }
}

/// Splits at spaces and before minus signs: widths vary, and `-10` can touch the score before it.
fn split_scores(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    split_fields(text).flat_map(|field| field.chunk_by(|_, &next| next != b'-'))
}

fn parse_row(
    line: &[u8],
    header: &MatrixHeader,
    sequence: &mut String,
) -> Result<[f32; 20], ReadCause> {
    let mut cells = split_scores(line);
    let position = parse_field(cells.next().unwrap_or_default(), "a position")?;
    push_residue(sequence, position, cells.next().unwrap_or_default())?;
    let cells: Vec<_> = cells.take(40).collect();
    let expected = if header.has_percentages { 40 } else { 20 };
    ReadCause::check_count("numbers", cells.len().min(expected), expected)?;
    let mut row = [0.0; 20];
    for (index, cell) in header.order.into_iter().zip(cells) {
        row[index] = logistic(parse_number(cell)?);
    }
    Ok(row)
}

impl Parser for Pssm {
    fn next_record(&mut self) -> Result<Option<Protein>> {
        let lines = &mut self.lines;
        lines.advance_to(|line| MatrixHeader::parse(line).is_some())?;
        let Some(header) = MatrixHeader::parse(lines.line()) else {
            return Ok(None);
        };
        let start = lines.number();
        let (mut sequence, mut profile) = (String::new(), Vec::new());
        let mut has_statistics = false;
        while lines
            .advance_to(|line| !line.is_empty() && !line.starts_with(TITLE) && !is_comment(line))?
        {
            if STATISTICS
                .iter()
                .any(|start| lines.trimmed().starts_with(start))
            {
                has_statistics = true;
                continue;
            }
            if MatrixHeader::parse(lines.line()).is_some() {
                lines.unread();
                break;
            }
            let row = parse_row(lines.line(), &header, &mut sequence);
            profile.push(row.map_err(|cause| cause.at_line(lines.number()))?);
        }
        if header.has_percentages && !has_statistics {
            self.notifier.notify(
                NoticeKind::UnterminatedPssm,
                format_args!("row {}", profile.len()),
            );
        }
        profile.truncate(sequence.trim_end_matches('*').len());
        self.matrix_count += 1;
        let id = match self.matrix_count {
            1 => self.stem.clone(),
            count => format!("{}_{count}", self.stem),
        };
        let protein =
            Protein::new(&id, &sequence).and_then(|protein| protein.with_profile(profile));
        protein
            .map(Some)
            .map_err(|error| ReadCause::from(error).in_record(&id, start))
    }
}
