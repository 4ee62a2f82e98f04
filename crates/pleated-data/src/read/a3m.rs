//! A3M alignments: FASTA whose capitals and `-` are columns, and whose lower case is insertions.
//! A2M and aligned FASTA are read too.

use std::collections::{HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};

use super::entry::{Entry, is_comment, strip_header_mark};
use super::error::{ReadCause, Result};
use super::fields::{parse_field, split_fields};
use super::lines::Lines;
use super::notice::{NoticeKind, Notifier};
use super::parser::Parser;
use super::residues::{annotate_from_header, format_chain_id};
use super::source::{Origin, Source};
use crate::profile::alignment::Alignment;
use crate::protein::Protein;

/// The ids of HH-suite's records that hold something other than a sequence.
const ANNOTATION_IDS: [&str; 7] = [
    "ss_pred", "ss_conf", "ss_dssp", "sa_dssp", "aa_dssp", "aa_pred", "aa_conf",
];

/// The ids that ColabFold and AlphaFold give every query. The file's stem replaces them.
const PLACEHOLDER_IDS: [&str; 2] = ["101", "query"];

/// A full-length row with less identity to the query than this is not a homolog of it.
const MIN_IDENTITY_PERCENT: usize = 15;

/// The minimum alignment width at which identity is informative.
const MIN_IDENTITY_WIDTH: usize = 20;

pub(super) fn is_annotation(id: &[u8]) -> bool {
    ANNOTATION_IDS.iter().any(|name| id == name.as_bytes())
}

pub(super) fn is_column(symbol: &u8) -> bool {
    symbol.is_ascii_uppercase() || *symbol == b'-'
}

fn is_symbol(symbol: &u8) -> bool {
    symbol.is_ascii_alphabetic() || matches!(symbol, b'-' | b'.')
}

/// Whether a row has neither gaps nor insertions, as a query has.
fn is_ungapped(entry: &Entry) -> bool {
    !entry
        .body
        .contains(|c: char| c == '-' || c == '.' || c.is_ascii_lowercase())
}

/// If `line` starts an alignment, its chains' lengths: those of ColabFold's `#lengths<TAB>copies`,
/// or none for `#A3M#`.
fn parse_start_line(line: &[u8]) -> Option<Vec<usize>> {
    if line.starts_with(b"#A3M") {
        return Some(Vec::new());
    }
    let parse_list = |field: &[u8]| -> Option<Vec<usize>> {
        let numbers = field.split(|&byte| byte == b',');
        numbers.map(|number| parse_field(number, "").ok()).collect()
    };
    let line = line
        .strip_prefix(b"#")
        .filter(|line| line.contains(&b'\t'))?;
    let mut lists = split_fields(line).map(parse_list);
    let (lengths, copies) = (lists.next()??, lists.next()??);
    (lengths.len() == copies.len()).then_some(lengths)
}

/// What the `>` records at the head of a file show of an alignment.
#[derive(Default)]
pub(super) struct AlignmentEvidence {
    /// A start line, an annotation record or a NUL, which only A3M files have.
    pub has_signature: bool,
    /// Most rows are as wide as the first.
    pub is_aligned: bool,
    /// Some of those rows have insertions, and the first has neither insertions nor gaps.
    pub has_insertions: bool,
    pub has_gaps: bool,
}

impl AlignmentEvidence {
    pub fn collect(source: &Source) -> Self {
        #[derive(Default)]
        struct Row {
            columns: usize,
            symbols: usize,
            has_insertions: bool,
            has_gaps: bool,
        }
        let mut rows: Vec<Row> = Vec::new();
        let mut has_signature = false;
        for line in source.head_lines() {
            has_signature |= line.starts_with(b"\0>") || line == b"\0";
            if let Some(header) = strip_header_mark(line) {
                has_signature |= split_fields(header).next().is_some_and(is_annotation);
                rows.push(Row::default());
            } else if let Some(row) = rows.last_mut().filter(|_| !is_comment(line)) {
                row.columns += line.iter().filter(|symbol| is_column(symbol)).count();
                row.symbols += line.iter().filter(|symbol| is_symbol(symbol)).count();
                row.has_insertions |= line.iter().any(u8::is_ascii_lowercase);
                row.has_gaps |= line.contains(&b'-');
            } else {
                has_signature |= parse_start_line(line).is_some();
            }
        }
        let Some((query, hits)) = rows.split_first() else {
            return Self::default();
        };
        let fits_a3m = |row: &&Row| query.columns > 0 && row.columns == query.columns;
        let fits = |row: &&Row| fits_a3m(row) || row.symbols == query.symbols;
        Self {
            has_signature,
            is_aligned: 2 * hits.iter().filter(fits).count() > hits.len(),
            has_insertions: !query.has_insertions
                && !query.has_gaps
                && hits.iter().filter(fits_a3m).any(|row| row.has_insertions),
            has_gaps: hits.iter().any(|row| row.has_gaps),
        }
    }
}

/// The hits of one alignment so far. Searches for similar queries find the same hits, so the first
/// repeated hit reveals that two alignments of equal width were concatenated.
#[derive(Default)]
struct SeenHits {
    first_id: Option<String>,
    hashes: HashSet<u64>,
    hasher: RandomState,
    /// The query or a hit was repeated, as in the merged results of several databases.
    has_repeats: bool,
}

impl SeenHits {
    fn insert(&mut self, hit: &Entry, is_query: bool) {
        let is_new = self
            .hashes
            .insert(self.hasher.hash_one((&hit.id, &hit.body)));
        self.has_repeats |= is_query || !is_new;
        self.first_id.get_or_insert_with(|| hit.id.clone());
    }

    /// Whether `next` is the first repeated hit, and `row` is not a hit of the same target.
    fn restarts_after(&self, row: &Entry, next: &Entry) -> bool {
        let is_seen = |hit: &Entry| {
            self.hashes
                .contains(&self.hasher.hash_one((&hit.id, &hit.body)))
        };
        !self.has_repeats
            && next.id != row.id
            && !is_seen(row)
            && (self.first_id.as_ref() == Some(&next.id) || is_seen(next))
    }
}

pub(super) struct A3m {
    lines: Lines,
    notifier: Notifier,
    /// The file's stem, unless the input has no file name.
    stem: Option<String>,
    alignment_count: usize,
    /// The chain lengths that the next alignment's start line states.
    next_chain_lengths: Option<Vec<usize>>,
    lookahead: VecDeque<Entry>,
    pending: VecDeque<Result<Protein>>,
}

impl A3m {
    pub fn new(source: Source) -> Self {
        let next_chain_lengths = source.head_lines().next().and_then(parse_start_line);
        Self {
            notifier: source.notifier.clone(),
            stem: (source.origin != Origin::Stdin).then(|| source.stem()),
            alignment_count: 0,
            next_chain_lengths,
            lines: Lines::new(source),
            lookahead: VecDeque::new(),
            pending: VecDeque::new(),
        }
    }

    fn peek_row(&mut self) -> Result<Option<&Entry>> {
        while self.lookahead.is_empty()
            && let Some(entry) = Entry::read(&mut self.lines)?
        {
            if !is_annotation(entry.id.as_bytes()) {
                self.lookahead.push_back(entry);
            }
        }
        Ok(self.lookahead.front())
    }

    fn next_row(&mut self) -> Result<Option<Entry>> {
        self.peek_row()?;
        Ok(self.lookahead.pop_front())
    }

    /// The first row, unless it is the consensus that HH-suite adds above the query.
    fn read_query(&mut self) -> Result<Option<Entry>> {
        let Some(mut first) = self.next_row()? else {
            return Ok(None);
        };
        let precedes_query = self.peek_row()?.is_some_and(|next| {
            first.id.strip_suffix("_consensus") == Some(&next.id)
                || (first.id == "Consensus" && is_ungapped(next))
        });
        if precedes_query {
            return self.next_row();
        }
        if first.id == "Consensus" || first.id.ends_with("_consensus") {
            first.body.make_ascii_uppercase();
        }
        Ok(Some(first))
    }

    /// Whether the ungapped `row`, with these `residues`, is the query of another alignment.
    fn is_next_query(
        &mut self,
        row: &Entry,
        residues: &[u8],
        query: &[u8],
        seen: &SeenHits,
    ) -> Result<bool> {
        let next = self.peek_row()?;
        if residues.len() != query.len() {
            // A short last row is a truncated hit.
            return Ok(!residues.is_empty() && (next.is_some() || residues.len() > query.len()));
        }
        let identical_count = residues.iter().zip(query).filter(|(a, b)| a == b).count();
        let is_unrelated = query.len() >= MIN_IDENTITY_WIDTH
            && 100 * identical_count < MIN_IDENTITY_PERCENT * query.len();
        Ok(is_unrelated || next.is_some_and(|next| seen.restarts_after(row, next)))
    }

    fn read_alignment(&mut self, query: &Entry) -> Result<Alignment> {
        // This validates the query before its homologs are read.
        let residues = Protein::new("", &query.body.replace('\0', ""));
        residues.map_err(|error| ReadCause::from(error).at_line(query.line))?;
        let layout: Vec<u8> = query.body.bytes().filter(is_symbol).collect();
        let width = layout.iter().filter(|symbol| is_column(symbol)).count();
        let mut alignment = Alignment::new(&layout)?;
        let mut seen = SeenHits::default();
        let mut follows_nul = query.body.contains('\0');
        self.next_chain_lengths = parse_start_line(&query.last_comment);
        while self.next_chain_lengths.is_none()
            && let Some(entry) = self.next_row()?
        {
            let symbols: Vec<u8> = entry.body.bytes().filter(is_symbol).collect();
            let columns: Vec<u8> = symbols.iter().copied().filter(is_column).collect();
            let is_query = columns == alignment.query();
            let fits_gapped_query =
                symbols.len() == layout.len() && layout.len() > alignment.query().len();
            if is_ungapped(&entry) && !is_query && !fits_gapped_query {
                // MMseqs2 puts a NUL between the alignments of different queries.
                let is_marked = follows_nul || entry.follows_nul;
                if is_marked || self.is_next_query(&entry, &columns, alignment.query(), &seen)? {
                    if !is_marked {
                        let location = format_args!("line {}", entry.line);
                        self.notifier
                            .notify(NoticeKind::ConcatenatedAlignment, location);
                    }
                    self.lookahead.push_front(entry);
                    break;
                }
            }
            follows_nul = entry.body.contains('\0');
            self.next_chain_lengths = parse_start_line(&entry.last_comment);
            seen.insert(&entry, is_query);
            // In A2M and aligned FASTA every symbol is a column, whatever its case.
            let has_dots = symbols.contains(&b'.') || layout.contains(&b'.');
            let row = if symbols.len() == layout.len() && (has_dots || columns.len() != width) {
                symbols
            } else {
                let count = ReadCause::check_count("aligned columns", columns.len(), width);
                count.map_err(|cause| cause.at_line(entry.line))?;
                // The query's own lower case is residues too, opposite gaps in every other row.
                let mut columns = columns.into_iter();
                let mut align = |symbol| is_column(symbol).then(|| columns.next()).flatten();
                layout
                    .iter()
                    .map(|symbol| align(symbol).unwrap_or(b'-'))
                    .collect()
            };
            alignment
                .push(&row)
                .map_err(|cause| cause.at_line(entry.line))?;
        }
        Ok(alignment)
    }

    /// The query, or each of its chains if it is a complex.
    fn build_proteins(
        &self,
        query: &Entry,
        alignment: &Alignment,
        chain_lengths: &[usize],
    ) -> Result<Vec<Protein>, ReadCause> {
        let id = match (&self.stem, self.alignment_count) {
            (Some(stem), 1) if PLACEHOLDER_IDS.contains(&query.id.as_str()) => stem.clone(),
            (Some(stem), count) if PLACEHOLDER_IDS.contains(&query.id.as_str()) => {
                format!("{stem}.{count}")
            }
            _ => query.id.clone(),
        };
        let residue_count = alignment.query().len();
        if let Some(total) = chain_lengths.iter().copied().reduce(usize::saturating_add) {
            ReadCause::check_stated_count("the '#' line", "query residues", total, residue_count)?;
        }
        if chain_lengths.len() < 2 {
            let protein = alignment.build_protein(&id, 0..residue_count)?;
            return Ok(vec![annotate_from_header(
                protein,
                query.description.clone(),
            )?]);
        }
        let mut end = 0;
        let build_chain = |(index, length): (usize, &usize)| {
            end += length;
            alignment.build_protein(&format_chain_id(&id, index), end - length..end)
        };
        chain_lengths.iter().enumerate().map(build_chain).collect()
    }
}

impl Parser for A3m {
    fn next_record(&mut self) -> Result<Option<Protein>> {
        if self.pending.is_empty()
            && let Some(query) = self.read_query()?
        {
            let chain_lengths = self.next_chain_lengths.take().unwrap_or_default();
            let alignment = self.read_alignment(&query)?;
            self.alignment_count += 1;
            let proteins =
                query.locate_error(self.build_proteins(&query, &alignment, &chain_lengths))?;
            self.pending.extend(proteins.into_iter().map(Ok));
        }
        self.pending.pop_front().transpose()
    }
}
