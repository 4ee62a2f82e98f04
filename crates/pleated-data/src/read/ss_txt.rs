//! RCSB's `ss.txt` and `ss_dis.txt`: FASTA records of residues, of states and of disorder.

use super::entry::{Entry, strip_header_mark};
use super::error::{ReadCause, Result};
use super::fields::{parse_state, split_fields};
use super::lines::Lines;
use super::parser::Parser;
use super::source::Source;
use crate::protein::Protein;

const SEQUENCE: &str = ":sequence";
const STATES: &str = ":secstr";
const DISORDER: &str = ":disorder";

pub(super) fn is_ss_txt(source: &Source) -> bool {
    let mut ids = source
        .head_lines()
        .filter_map(|line| split_fields(strip_header_mark(line)?).next());
    [SEQUENCE, STATES]
        .iter()
        .all(|kind| ids.next().is_some_and(|id| id.ends_with(kind.as_bytes())))
}

pub(super) struct SsTxt {
    lines: Lines,
    lookahead: Option<Entry>,
    reads_labels: bool,
}

impl SsTxt {
    pub fn new(source: Source, reads_labels: bool) -> Self {
        Self {
            lines: Lines::new(source),
            lookahead: None,
            reads_labels,
        }
    }

    fn next_if(&mut self, predicate: impl Fn(&str) -> bool) -> Result<Option<Entry>> {
        if self.lookahead.is_none() {
            self.lookahead = Entry::read(&mut self.lines)?;
        }
        Ok(self.lookahead.take_if(|entry| predicate(&entry.id)))
    }
}

fn attach_labels(
    mut protein: Protein,
    residues: &Entry,
    states: Option<Entry>,
    disorder: Option<Entry>,
) -> Result<Protein, ReadCause> {
    let states = states.ok_or_else(|| ReadCause::unexpected("a :secstr record next", ""))?;
    // Coil is a space, so trimmed lines would shift labels. Only the very last may be short, as
    // it does when a file's end is trimmed, and then its residues stay unlabelled.
    let widths: Vec<_> = residues.body.split_whitespace().map(str::len).collect();
    let mut lines = states.body.lines();
    let mut labels = Vec::with_capacity(protein.len());
    for (index, &width) in widths.iter().enumerate() {
        let line = lines.next().unwrap_or_default().as_bytes();
        let is_last = index + 1 == widths.len();
        if line.trim_ascii_end().len() > width || (line.len() < width && !is_last) {
            ReadCause::check_count("states in a line", line.len(), width)?;
        }
        for offset in 0..width {
            labels.push(line.get(offset).copied().map(parse_state).transpose()?);
        }
    }
    if let Some(extra) = lines.find(|line| !line.trim().is_empty()) {
        return Err(ReadCause::unexpected("no more states than residues", extra));
    }
    if let Some(disorder) = disorder {
        let parse_flag = |flag| match flag {
            b'X' | b'-' => Ok(Some(flag == b'X')),
            _ => Err(ReadCause::unexpected("a disorder flag (X or -)", [flag])),
        };
        let flags = disorder.body.split_whitespace().flat_map(str::bytes);
        let flags: Vec<_> = flags.map(parse_flag).collect::<Result<_, _>>()?;
        for (label, &flag) in labels.iter_mut().zip(&flags) {
            *label = label.filter(|_| flag != Some(true));
        }
        protein = protein.with_disorder(flags)?;
    }
    Ok(protein.with_states(labels)?)
}

impl Parser for SsTxt {
    fn next_record(&mut self) -> Result<Option<Protein>> {
        let Some(residues) = self.next_if(|_| true)? else {
            return Ok(None);
        };
        let Some(id) = residues.id.strip_suffix(SEQUENCE) else {
            return residues.locate_error(Err(ReadCause::unexpected(
                "a :sequence record",
                &residues.id,
            )));
        };
        let states = self.next_if(|next| next.strip_suffix(STATES) == Some(id))?;
        let disorder = self.next_if(|next| next.strip_suffix(DISORDER) == Some(id))?;
        let protein = residues.locate_error(Protein::new(id, &residues.body))?;
        if !self.reads_labels {
            return Ok(Some(protein));
        }
        residues
            .locate_error(attach_labels(protein, &residues, states, disorder))
            .map(Some)
    }
}
