//! Stockholm and Clustal: alignments in blocks of named rows. The first row of each is its query.

use std::collections::{HashMap, HashSet};

use super::error::{ReadCause, Result};
use super::fields::{parse_field, parse_id, split_fields};
use super::lines::Lines;
use super::notice::{NoticeKind, Notifier};
use super::parser::Parser;
use super::residues::annotate_from_header;
use super::source::Source;
use crate::profile::alignment::Alignment;
use crate::protein::Protein;

/// How the aligners that write Clustal's layout begin their first line.
const CLUSTAL_TITLES: [&str; 5] = ["CLUSTAL", "MUSCLE (", "PROBCONS", "MSAPROBS", "Kalign "];

pub(super) fn is_clustal_title(line: &[u8]) -> bool {
    CLUSTAL_TITLES
        .iter()
        .any(|title| line.starts_with(title.as_bytes()))
}

struct Row {
    id: String,
    line: u64,
    symbols: Vec<u8>,
}

/// The rows of one alignment, concatenated over its blocks.
#[derive(Default)]
struct BlockRows {
    rows: Vec<Row>,
    indices: HashMap<String, usize>,
    cell_count: usize,
}

impl BlockRows {
    /// Appends a line of a name, symbols and, in Clustal, an optional residue count.
    fn push_line(&mut self, lines: &Lines) -> Result<()> {
        let line = lines.number();
        let (id, symbols) = match split_fields(lines.line()).take(4).collect::<Vec<_>>()[..] {
            [id, symbols] => (id, symbols),
            [id, symbols, count] if count.iter().all(u8::is_ascii_digit) => (id, symbols),
            _ => {
                let expected = "a name and an aligned sequence";
                return Err(ReadCause::unexpected(expected, lines.line()).at_line(line));
            }
        };
        let index = *self
            .indices
            .entry(parse_id(id, line))
            .or_insert_with_key(|id| {
                self.rows.push(Row {
                    id: id.clone(),
                    line,
                    symbols: Vec::new(),
                });
                self.rows.len() - 1
            });
        self.cell_count += symbols.len();
        Alignment::check_size(self.rows.len(), self.cell_count)
            .map_err(|cause| cause.at_line(line))?;
        self.rows[index].symbols.extend_from_slice(symbols);
        Ok(())
    }

    fn into_protein(self) -> Result<Option<Protein>> {
        let mut rows = self.rows.into_iter();
        let Some(query) = rows.next() else {
            return Ok(None);
        };
        let locate = |cause: ReadCause| cause.in_record(&query.id, query.line);
        let residues = String::from_utf8_lossy(&query.symbols).replace(['~', '_'], "-");
        let length = Protein::new("", &residues)
            .map_err(|error| locate(error.into()))?
            .len();
        let mut alignment = Alignment::new(&query.symbols).map_err(locate)?;
        for row in rows {
            alignment
                .push(&row.symbols)
                .map_err(|cause| cause.in_record(&row.id, row.line))?;
        }
        let protein = alignment
            .build_protein(&query.id, 0..length)
            .map_err(locate)?;
        annotate_from_header(protein, None)
            .map(Some)
            .map_err(|error| locate(error.into()))
    }
}

pub(super) struct Clustal(pub Lines);

impl Parser for Clustal {
    fn next_record(&mut self) -> Result<Option<Protein>> {
        let is_conservation = |line: &[u8]| line.iter().all(|byte| b"*:. \t".contains(byte));
        let mut rows = BlockRows::default();
        while self.0.advance_to(|line| !is_conservation(line))? {
            if !is_clustal_title(self.0.trimmed()) {
                rows.push_line(&self.0)?;
            } else if !rows.rows.is_empty() {
                break;
            }
        }
        rows.into_protein()
    }
}

/// What the `#=` lines of a Stockholm alignment say.
#[derive(Default)]
struct Markup {
    id: String,
    stated_row_count: Option<usize>,
    is_family: bool,
    /// It was written by an HMMER program that leaves the query out.
    omits_query: bool,
    /// The rows that HMMER describes as part of a database sequence.
    hit_ids: HashSet<String>,
}

impl Markup {
    fn push_line(&mut self, line: &[u8]) -> Result<(), ReadCause> {
        match split_fields(line).take(4).collect::<Vec<_>>()[..] {
            [b"#=GF", b"ID", id, ..] => self.id = parse_id(id, 0),
            [b"#=GF", b"AC", ..] => self.is_family = true,
            [b"#=GF", b"AU", b"phmmer" | b"hmmsearch", ..] => self.omits_query = true,
            [b"#=GF", b"SQ", count] => {
                self.stated_row_count = Some(parse_field(count, "a sequence count")?)
            }
            [b"#=GS", id, b"DE", b"[subseq"] => drop(self.hit_ids.insert(parse_id(id, 0))),
            _ => {}
        }
        Alignment::check_size(self.hit_ids.len(), 0)
    }

    fn validate(&self, rows: &[Row]) -> Result<(), ReadCause> {
        let stated = self.stated_row_count.unwrap_or(rows.len());
        ReadCause::check_stated_count("#=GF SQ", "sequences", stated, rows.len())?;
        let first = &rows[0];
        let is_hit =
            self.hit_ids.contains(&first.id) || (self.omits_query && self.hit_ids.is_empty());
        // A query that is in the database finds itself, at full length.
        let name = first
            .id
            .rsplit_once('/')
            .map_or(first.id.as_str(), |(name, _)| name);
        if is_hit && (name != self.id || first.symbols.contains(&b'-')) {
            return Err(ReadCause::NoQuery);
        }
        Ok(())
    }
}

pub(super) struct Stockholm {
    lines: Lines,
    notifier: Notifier,
}

impl Stockholm {
    pub fn new(source: Source) -> Self {
        Self {
            notifier: source.notifier.clone(),
            lines: Lines::new(source),
        }
    }
}

impl Parser for Stockholm {
    fn next_record(&mut self) -> Result<Option<Protein>> {
        let lines = &mut self.lines;
        let (mut rows, mut markup) = (BlockRows::default(), Markup::default());
        while lines.advance_to(|line| !line.is_empty())? {
            if lines.trimmed().starts_with(b"#") {
                lines.parse_line(|line| markup.push_line(line))?;
            } else if lines.trimmed() != b"//" {
                rows.push_line(lines)?;
            } else if let Some(first) = rows.rows.first() {
                markup
                    .validate(&rows.rows)
                    .map_err(|cause| cause.in_record(&first.id, first.line))?;
                if markup.is_family {
                    self.notifier.notify(NoticeKind::FamilyAlignment, &first.id);
                }
                return rows.into_protein();
            }
        }
        if rows.rows.is_empty() {
            return Ok(None);
        }
        Err(ReadCause::Truncated("the \"//\" that ends an alignment").at_line(lines.number()))
    }
}
