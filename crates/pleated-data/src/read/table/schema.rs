//! Maps a table's header to [`Column`]s, and builds a protein from each row.

use super::cells;
use super::row_source::RowSource;
use crate::protein::Protein;
use crate::read::columns::{Column, list_header_names};
use crate::read::error::{ReadCause, make_excerpt};
use crate::read::fields::{has_eight_state_letter, parse_angle, parse_id, parse_integer};
use crate::read::notice::{NoticeKind, Notifier};
use crate::read::parser::ParseSettings;
use crate::read::residues::prepare_residues;
use crate::read::rows::{filter_missing, find_name};
use crate::read::state_lines::attach_states;

const STATE_COLUMNS: [Column; 3] = [Column::Q8, Column::Q3, Column::States];

pub(super) fn is_mapped(column: Column, settings: &ParseSettings) -> bool {
    settings
        .columns
        .iter()
        .any(|mapping| mapping.column == column && !mapping.name.is_empty())
}

/// Fails if a mapping names a column that `header` lacks.
pub(super) fn check_mappings(header: &[String], settings: &ParseSettings) -> Result<(), ReadCause> {
    let mut names = settings.columns.iter().map(|mapping| &mapping.name);
    match names.find(|name| !name.is_empty() && !header.contains(name)) {
        Some(name) => {
            let header = header.iter().take(50).map(make_excerpt).collect();
            Err(ReadCause::MissingColumn {
                name: name.clone(),
                header,
            })
        }
        None => Ok(()),
    }
}

#[derive(Default)]
pub(super) struct Schema {
    header: Vec<String>,
    /// The cell index of each of [`Column::ALL`].
    indices: [Option<usize>; Column::ALL.len()],
    /// A column named `length`, which may describe something other than this sequence.
    advisory_length: Option<usize>,
    /// In the PISCES table a `*` is a non-standard residue, not a stop.
    is_star_a_residue: bool,
    /// `disorder` was selected by its default name, beside a column of states.
    may_invert_disorder: bool,
}

impl Schema {
    /// Recomputes the indices if `header` differs from the last one, as JSON keys may.
    pub fn update(&mut self, header: &[String], settings: &ParseSettings) {
        if header == self.header {
            return;
        }
        let has_name = |name| find_name(header, &[name]).is_some();
        *self = Self {
            header: header.to_vec(),
            indices: Column::ALL.map(|column| {
                let is_read = settings.reads_labels() || !column.is_label();
                find_name(header, &list_header_names(column, &settings.columns)).filter(|_| is_read)
            }),
            advisory_length: find_name(header, &["length"]),
            is_star_a_residue: has_name("sst8") || has_name("sst3") || has_name("has_nonstd_aa"),
            may_invert_disorder: false,
        };
        if self.get_index(Column::Chain) == self.get_index(Column::Id) {
            self.disable(Column::Chain);
        }
        if STATE_COLUMNS
            .iter()
            .any(|&column| is_mapped(column, settings))
        {
            let unmapped = STATE_COLUMNS
                .into_iter()
                .filter(|&column| !is_mapped(column, settings));
            unmapped.for_each(|column| self.disable(column));
        } else if self
            .get_index(Column::Q8)
            .or(self.get_index(Column::Q3))
            .is_some()
        {
            self.disable(Column::States);
        }
        if !is_mapped(Column::Disorder, settings) && self.get_index(Column::Resolved).is_none() {
            // ProtTrans's export of NetSurfP-2.0's data has `disorder` at 1.0 for a resolved residue.
            let marks = ["input", "dssp3", "dssp8", "cb513_mask"];
            if marks.into_iter().filter(|name| has_name(name)).count() >= 2 {
                self.indices[Column::Resolved as usize] =
                    self.indices[Column::Disorder as usize].take();
            }
            self.may_invert_disorder = STATE_COLUMNS
                .iter()
                .any(|&column| self.get_index(column).is_some());
        }
    }

    fn get_index(&self, column: Column) -> Option<usize> {
        self.indices[column as usize]
    }

    pub fn disable(&mut self, column: Column) {
        self.indices[column as usize] = None;
    }

    fn get_cell<'a>(&self, row: &'a impl RowSource, column: Column) -> &'a [u8] {
        self.get_index(column).map_or(&[], |index| row.cell(index))
    }

    pub fn get_value<'a>(&self, row: &'a impl RowSource, column: Column) -> Option<&'a [u8]> {
        filter_missing(self.get_cell(row, column))
    }

    pub fn get_id(&self, row: &impl RowSource) -> String {
        let id = parse_id(self.get_cell(row, Column::Id).trim_ascii(), row.line());
        match self.get_cell(row, Column::Chain).trim_ascii() {
            [] => id,
            chain => format!("{id}_{}", parse_id(chain, 0)),
        }
    }

    /// `has_eight_states` says whether any row so far has eight states in [`Column::States`].
    pub fn build_protein(
        &self,
        row: &impl RowSource,
        id: &str,
        has_eight_states: &mut bool,
        notifier: &Notifier,
    ) -> Result<Protein, ReadCause> {
        if self.get_index(Column::Sequence).is_none() {
            return Err(ReadCause::NoSequenceColumn(make_excerpt(
                self.header.join(","),
            )));
        }
        // Other cells may be empty, and an editor may then have trimmed them off the row's end.
        let required = [Column::Sequence, Column::Q8, Column::Mask, Column::Resolved];
        row.check_width(
            required
                .iter()
                .filter_map(|&column| self.get_index(column))
                .max()
                .unwrap_or(0),
        )?;
        let mut sequence =
            String::from_utf8_lossy(self.get_value(row, Column::Sequence).unwrap_or_default());
        if self.is_star_a_residue {
            sequence = sequence.replace('*', "X").into();
        }
        let mut protein = Protein::new(id, &prepare_residues(&sequence, false)?)?;
        let parse_length =
            |cell| parse_integer(cell, "a residue count").map(|length| length as usize);
        if let Some(cell) = self.get_value(row, Column::Length) {
            ReadCause::check_stated_count(
                "the `len` column",
                "residues",
                parse_length(cell)?,
                protein.len(),
            )?;
        } else if let Some(index) = self.advisory_length
            && parse_length(row.cell(index)).is_ok_and(|length| length != protein.len())
        {
            notifier.notify(
                NoticeKind::LengthMismatch,
                format_args!("line {}", row.line()),
            );
        }
        if let Some(scores) = self.get_value(row, Column::Pssm) {
            let profile = cells::parse_profile(scores, protein.len())?;
            protein = protein.with_profile(profile)?;
        }
        self.attach_labels(row, protein, has_eight_states)
    }

    /// A column of 0 and 1 with no unknown values; empty if the row has none.
    fn parse_mask(
        &self,
        row: &impl RowSource,
        column: Column,
        protein: &Protein,
    ) -> Result<Vec<bool>, ReadCause> {
        const EXPECTED: &str = "a mask of 0 and 1";
        let Some(cell) = self.get_value(row, column) else {
            return Ok(Vec::new());
        };
        let flags: Option<Vec<_>> = cells::parse_flags(cell, EXPECTED)?.into_iter().collect();
        let flags = flags.ok_or_else(|| ReadCause::unexpected(EXPECTED, cell))?;
        protein.check_length("mask values", flags.len())?;
        Ok(flags)
    }

    fn attach_labels(
        &self,
        row: &impl RowSource,
        mut protein: Protein,
        has_eight_states: &mut bool,
    ) -> Result<Protein, ReadCause> {
        let mask = self.parse_mask(row, Column::Mask, &protein)?;
        let resolved = self.parse_mask(row, Column::Resolved, &protein)?;
        let is_scored =
            |index: usize| mask.get(index) != Some(&false) && resolved.get(index) != Some(&false);

        // A space is coil, so a cell of spaces that fits the sequence is not empty.
        let has_states = |&column: &Column| {
            self.get_value(row, column).is_some()
                || self.get_cell(row, column) == " ".repeat(protein.len()).as_bytes()
        };
        if let Some(column) = STATE_COLUMNS.into_iter().find(has_states) {
            let cell = self.get_cell(row, column);
            let states = cells::parse_states(cell, protein.len(), is_scored)?;
            let is_eight_state_cell = column != Column::Q8 && has_eight_state_letter(cell);
            if column == Column::Q3 && is_eight_state_cell {
                return Err(ReadCause::unexpected("three states (H, E and C)", cell));
            }
            *has_eight_states |= is_eight_state_cell;
            let is_eight = column == Column::Q8 || (column == Column::States && *has_eight_states);
            protein = attach_states(protein, states, is_eight)?;
        }
        if let Some(cell) = self.get_value(row, Column::Asa) {
            protein =
                protein.with_areas(cells::parse_numbers(cell, is_scored, cells::parse_area)?)?;
        }
        if let Some(cell) = self.get_value(row, Column::Phi) {
            protein = protein.with_phi(cells::parse_numbers(cell, is_scored, parse_angle)?)?;
        }
        if let Some(cell) = self.get_value(row, Column::Psi) {
            protein = protein.with_psi(cells::parse_numbers(cell, is_scored, parse_angle)?)?;
        }
        if let Some(cell) = self.get_value(row, Column::Disorder) {
            if self.may_invert_disorder && memchr::memmem::find(cell, b".0 ").is_some() {
                return Err(ReadCause::AmbiguousDisorder);
            }
            protein =
                protein.with_disorder(cells::parse_flags(cell, "disorder flags (0, 1 or -)")?)?;
        } else if !resolved.is_empty() {
            protein = protein.with_disorder(resolved.iter().map(|flag| Some(!flag)).collect())?;
        }
        if let Some(cell) = self.get_value(row, Column::Cluster) {
            protein = protein.with_cluster(cells::parse_cluster(cell));
        }
        Ok(protein)
    }
}
