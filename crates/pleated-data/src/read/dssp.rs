//! The classic output of DSSP, versions 2 to 4: one protein for each chain.
//!
//! The file lists resolved residues only, so it gives chain breaks and no disorder labels.

use std::collections::VecDeque;
use std::ops::Range;

use memchr::memmem;

use super::error::{ReadCause, Result};
use super::fields::{parse_angle, parse_field, parse_number, parse_state};
use super::lines::Lines;
use super::parser::Parser;
use super::source::Source;
use super::structure::chain::{Chain, Residue};
use crate::annotations::ResidueNumber;
use crate::limits::MAX_STRUCTURE_RESIDUES;
use crate::protein::Protein;

pub(super) const TITLE: &[u8] = b"==== Secondary Structure Definition";
pub(super) const TABLE_HEADER: &[u8] = b"#  RESIDUE AA";
const TOTAL_LABEL: &[u8] = b"TOTAL NUMBER OF RESIDUES";

// Byte offsets in the line of totals, and in a row of the table.
const TOTAL: Range<usize> = 0..5;
const NUMBER: Range<usize> = 5..10;
const INSERTION_CODE: usize = 10;
const CHAIN: usize = 11;
const RESIDUE: usize = 13;
const STATE: usize = 16;
const AREA: Range<usize> = 34..38;
const PHI: Range<usize> = 103..109;
const PSI: Range<usize> = 109..115;

/// The width of the right-aligned chain columns that DSSP 3 appends.
const WIDE_CHAIN_WIDTH: usize = 9;

pub(super) struct Dssp {
    lines: Lines,
    stem: String,
    pending: VecDeque<Chain>,
}

/// The chain columns after the coordinates, which hold ids of several characters.
#[derive(Default)]
struct WideChainColumns {
    label: Option<Range<usize>>,
    author: Option<Range<usize>>,
}

impl WideChainColumns {
    fn find(header: &[u8]) -> Self {
        let find_column = |name: &[u8]| {
            let end = memmem::find(header, name)? + name.len();
            Some(end.checked_sub(WIDE_CHAIN_WIDTH)?..end)
        };
        Self {
            label: find_column(b" CHAIN"),
            author: find_column(b"AUTHCHAIN"),
        }
    }

    fn get_chain_id<'a>(&self, row: &'a [u8]) -> &'a [u8] {
        let get_cell = |column: &Option<Range<usize>>| {
            let Range { start, end } = column.clone()?;
            Some(row.get(start..end.min(row.len()))?.trim_ascii()).filter(|id| !id.is_empty())
        };
        // The narrow column has `>` for an id that does not fit.
        let label = get_cell(&self.label).filter(|_| row[CHAIN] == b'>');
        get_cell(&self.author)
            .or(label)
            .unwrap_or(row[CHAIN..=CHAIN].trim_ascii())
    }
}

fn parse_residue(row: &[u8]) -> Result<Residue, ReadCause> {
    let parse_optional_angle = |columns| row.get(columns).map_or(Ok(None), parse_angle);
    Ok(Residue {
        letter: match row[RESIDUE] {
            // Lower case marks the two cysteines of a disulphide bond.
            b'a'..=b'z' => b'C',
            letter @ b'A'..=b'Z' => letter,
            other => return Err(ReadCause::unexpected("one amino acid", [other])),
        },
        number: Some(ResidueNumber {
            number: parse_field(&row[NUMBER], "a residue number")?,
            insertion_code: Some(char::from(row[INSERTION_CODE])).filter(|&code| code != ' '),
        }),
        state: Some(parse_state(row[STATE])?),
        area: Some(parse_number(&row[AREA])?),
        phi: parse_optional_angle(PHI)?,
        psi: parse_optional_angle(PSI)?,
        ..Residue::default()
    })
}

impl Dssp {
    pub fn new(source: Source) -> Self {
        Self {
            stem: source.stem(),
            lines: Lines::new(source),
            pending: VecDeque::new(),
        }
    }

    /// Reads up to the table's header, and returns the residue count if a line states it.
    fn read_preamble(&mut self) -> Result<Option<usize>> {
        let (lines, mut total) = (&mut self.lines, None);
        while lines.advance()? {
            let line = lines.line();
            if lines.trimmed().starts_with(TABLE_HEADER) {
                return Ok(total);
            }
            if memmem::find(line, TOTAL_LABEL).is_some() {
                let count = parse_field(&line[TOTAL], "a residue count");
                total = Some(count.map_err(|cause| cause.at_line(lines.number()))?);
            }
        }
        Err(ReadCause::Truncated("DSSP's table").at_line(lines.number()))
    }

    /// Reads the chains of one structure; concatenated files have several.
    fn read_structure(&mut self) -> Result<Vec<Chain>> {
        let stated_total = self.read_preamble()?;
        let lines = &mut self.lines;
        let wide_columns = WideChainColumns::find(lines.line());
        let (mut chains, mut total) = (Vec::<Chain>::new(), 0);
        let (mut follows_gap, mut follows_chain_end) = (false, false);
        while lines.advance_to(|line| !line.is_empty())? {
            let (row, line) = (lines.line(), lines.number());
            if [TITLE, TABLE_HEADER]
                .iter()
                .any(|start| lines.trimmed().starts_with(start))
            {
                lines.unread();
                break;
            }
            if row.len() < AREA.end || !row[4].is_ascii_digit() || row[RESIDUE - 1] != b' ' {
                return Err(ReadCause::unexpected("a row of DSSP's table", row).at_line(line));
            }
            if row[RESIDUE] == b'!' {
                (follows_gap, follows_chain_end) = (true, row[RESIDUE + 1] == b'*');
                continue;
            }
            let residue = parse_residue(row).map_err(|cause| cause.at_line(line))?;
            let id = String::from_utf8_lossy(wide_columns.get_chain_id(row));
            match chains.last_mut() {
                Some(chain) if chain.id == id && !follows_chain_end => {
                    chain.residues.push(Residue {
                        follows_gap,
                        ..residue
                    });
                }
                _ => chains.push(Chain {
                    id: id.into(),
                    line: Some(line),
                    residues: vec![residue],
                }),
            }
            (follows_gap, follows_chain_end) = (false, false);
            total += 1;
            if total > MAX_STRUCTURE_RESIDUES {
                return Err(ReadCause::StructureTooLarge.at_line(line));
            }
        }
        ReadCause::check_stated_count(
            "the header",
            "residues",
            stated_total.unwrap_or(total),
            total,
        )
        .map_err(|cause| cause.at_line(lines.number()))?;
        Ok(chains)
    }
}

impl Parser for Dssp {
    fn next_record(&mut self) -> Result<Option<Protein>> {
        while self.pending.is_empty() && self.lines.advance_to(|line| !line.is_empty())? {
            self.lines.unread();
            self.pending = self.read_structure()?.into();
        }
        self.pending
            .pop_front()
            .map(|chain| chain.into_protein(&self.stem))
            .transpose()
    }
}
