//! FASTA and its dialects: PIR, and three-line records whose last line is states.

use std::collections::VecDeque;

use super::entry::{Entry, is_comment, is_header, is_unmarked_sequence};
use super::error::{ReadCause, Result};
use super::fields::has_eight_state_letter;
use super::format::InputFormat;
use super::lines::Lines;
use super::notice::NoticeKind;
use super::parser::{ParseSettings, Parser};
use super::residues::{annotate_from_header, has_gaps, prepare_residues, split_chains};
use super::source::Source;
use super::state_lines::{
    Evidence, ThreeLineBody, attach_states, is_state_line, is_state_string, parse_states,
};
use crate::protein::Protein;

/// What the head of a file shows about all of its records.
#[derive(Default)]
pub(super) struct Dialect {
    pub has_state_lines: bool,
    /// One protein may use only H, E and C in eight states too, so the whole head is consulted.
    pub has_eight_states: bool,
    is_aligned: bool,
}

impl Dialect {
    pub fn detect(source: &Source) -> Self {
        let mut lines = Lines::new(source.preview());
        let mut dialect = Self::default();
        while let Ok(Some(entry)) = Entry::read(&mut lines) {
            match ThreeLineBody::parse(&entry.body) {
                Some(body) => {
                    dialect.has_state_lines |= body.evidence() == Evidence::Strong;
                    dialect.has_eight_states |= has_eight_state_letter(body.states.as_bytes());
                }
                None => dialect.is_aligned |= has_gaps(&entry.body),
            }
        }
        dialect
    }
}

pub(super) struct Fasta {
    lines: Lines,
    dialect: Dialect,
    explicit_format: Option<InputFormat>,
    reads_labels: bool,
    pending: VecDeque<Result<Protein>>,
}

impl Fasta {
    pub fn new(source: Source, settings: &ParseSettings) -> Result<Self> {
        let (dialect, notifier) = (Dialect::detect(&source), source.notifier.clone());
        let (mut lines, mut pending) = (Lines::new(source), VecDeque::new());
        while lines.advance_to(|line| !line.is_empty() && !is_comment(line))? {
            let line = lines.trimmed();
            if is_header(line) {
                lines.unread();
                break;
            }
            if is_unmarked_sequence(line) {
                let cause = ReadCause::unexpected("a '>' header", line);
                pending.push_back(Err(cause.in_record("", lines.number())));
                break;
            }
            notifier.notify(
                NoticeKind::IgnoredText,
                format_args!("line {}", lines.number()),
            );
        }
        let (explicit_format, reads_labels) = (settings.format, settings.reads_labels());
        Ok(Self {
            lines,
            dialect,
            explicit_format,
            reads_labels,
            pending,
        })
    }

    /// The residues and states of `entry`, if it is a three-line record.
    fn split_states<'a>(&self, entry: &'a Entry) -> Result<Option<ThreeLineBody<'a>>, ReadCause> {
        const EXPECTED: &str = "a line of residues, then a line of as many states";
        let is_three_line = self.explicit_format == Some(InputFormat::ThreeLine);
        let is_plain = self.explicit_format == Some(InputFormat::Fasta);
        let Some(body) = ThreeLineBody::parse(&entry.body) else {
            let text = entry.body.trim();
            let last_line = text.lines().next_back().unwrap_or_default().trim();
            if !is_plain
                && text.lines().all(is_state_line)
                && is_state_string(&text.replace('\n', ""))
            {
                return Err(ReadCause::StatesAsSequence);
            }
            if is_three_line || (!is_plain && is_state_string(last_line)) {
                return Err(ReadCause::unexpected(EXPECTED, last_line));
            }
            return Ok(None);
        };
        match body.evidence() {
            // A string of states that is wrapped at exactly half its length.
            _ if !is_plain && is_state_string(&body.residues) => Err(ReadCause::StatesAsSequence),
            Evidence::Strong => Ok(Some(body)),
            _ if is_plain => Ok(None),
            _ if is_three_line || self.dialect.has_state_lines => Ok(Some(body)),
            Evidence::Ambiguous => Err(ReadCause::AmbiguousFormat([
                (InputFormat::Fasta, "one wrapped sequence"),
                (InputFormat::ThreeLine, "a sequence above its states"),
            ])),
            Evidence::Weak => Ok(None),
        }
    }

    fn build_proteins(&mut self, entry: &Entry) -> Result<Vec<Protein>, ReadCause> {
        let annotate = |protein| annotate_from_header(protein, entry.description.clone());
        let Some(body) = self.split_states(entry)? else {
            let residues = prepare_residues(&entry.body, self.dialect.is_aligned)?;
            let chains = split_chains(&entry.id, &residues)?;
            return Ok(chains.into_iter().map(annotate).collect::<Result<_, _>>()?);
        };
        let mut protein = annotate(Protein::new(&entry.id, &body.residues)?)?;
        // States that come with probabilities are a prediction, not labels.
        if self.reads_labels && body.probability_rows.is_empty() {
            self.dialect.has_eight_states |= has_eight_state_letter(body.states.as_bytes());
            let states = parse_states(&body.states)?.into_iter().map(Some).collect();
            protein = attach_states(protein, states, self.dialect.has_eight_states)?;
        }
        Ok(vec![protein])
    }
}

impl Parser for Fasta {
    fn next_record(&mut self) -> Result<Option<Protein>> {
        if self.pending.is_empty()
            && let Some(entry) = Entry::read(&mut self.lines)?
        {
            let proteins = entry.locate_error(self.build_proteins(&entry))?;
            self.pending.extend(proteins.into_iter().map(Ok));
        }
        self.pending.pop_front().transpose()
    }
}
