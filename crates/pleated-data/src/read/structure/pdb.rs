//! The PDB format, parsed by `pdbrust`: `SEQRES` gives the sequence, and the atoms and
//! `REMARK 465` give the numbering.

use std::collections::HashMap;

use pdbrust::PdbStructure;

use super::chain::{Chain, Residue};
use super::model::{Atom, Model};
use super::monomers::{get_amino_acid_letter, is_protein, reveals_disorder};
use crate::annotations::ResidueNumber;
use crate::read::error::{ReadCause, Result};
use crate::read::lines::Lines;
use crate::read::notice::{NoticeKind, Notifier};
use crate::read::source::Source;

/// The records that are passed to the parser. An error in any other record is irrelevant.
const PARSED_RECORDS: [&str; 6] = ["ATOM", "HETATM", "SEQRES", "REMARK 465", "MODEL", "ENDMDL"];

/// The records up to an `END`.
struct PdbEntry {
    structure: PdbStructure,
    has_disorder_labels: bool,
    /// The standard letter of each modified residue, from `MODRES`.
    modifications: HashMap<String, u8>,
}

pub(super) fn read_chains(source: Source) -> Result<Vec<Chain>> {
    let notifier = source.notifier.clone();
    let mut lines = Lines::new(source);
    let (mut chains, mut previous_sequences) = (Vec::new(), Vec::new());
    while let Some(entry) = PdbEntry::read(&mut lines)? {
        let entry_chains = entry.build_chains(&notifier)?;
        // Trajectories put an END after each frame; concatenated structures differ in sequence.
        let sequences: Vec<_> = entry_chains.iter().map(Chain::sequence).collect();
        if sequences != previous_sequences {
            chains.extend(entry_chains);
            previous_sequences = sequences;
        }
    }
    Ok(chains)
}

impl PdbEntry {
    fn read(lines: &mut Lines) -> Result<Option<Self>> {
        let first_line = lines.number();
        let (mut text, mut has_disorder_labels, mut modifications) =
            (String::new(), false, HashMap::new());
        let mut line_numbers = Vec::new();
        let mut is_past_first_model = false;
        while lines.advance()? && lines.trimmed() != b"END" {
            let line = String::from_utf8_lossy(lines.line());
            if line.starts_with("EXPDTA") {
                has_disorder_labels |= reveals_disorder(&line);
            } else if line.starts_with("MODRES")
                && let Some(name) = line.get(12..15)
                && let Some(letter) = line.get(24..27).and_then(get_amino_acid_letter)
            {
                modifications.insert(name.trim().to_owned(), letter);
            } else if !is_past_first_model
                && PARSED_RECORDS.iter().any(|name| line.starts_with(name))
            {
                is_past_first_model = line.starts_with("ENDMDL");
                lines.append_to(&mut text)?;
                line_numbers.push(lines.number());
            }
        }
        if lines.number() == first_line {
            return Ok(None);
        }
        let mut unparsed = text.as_bytes();
        let structure = pdbrust::parser::parse_pdb_reader(&mut unparsed).map_err(|error| {
            let unparsed_count = memchr::memchr_iter(b'\n', unparsed).count();
            let line = line_numbers.iter().nth_back(unparsed_count).copied();
            ReadCause::InvalidStructure(error.into()).at_line(line)
        })?;
        Ok(Some(Self {
            structure,
            has_disorder_labels,
            modifications,
        }))
    }

    fn get_letter(&self, name: &str) -> u8 {
        let letter = get_amino_acid_letter(name).or(self.modifications.get(name).copied());
        letter.unwrap_or(b'X')
    }

    fn build_model(&self) -> Model {
        let mut model = Model::default();
        let first_model = self
            .structure
            .models
            .first()
            .filter(|model| !model.atoms.is_empty());
        for atom in first_model.map_or(&self.structure.atoms, |model| &model.atoms) {
            model.push_atom(&Atom {
                name: &atom.name,
                chain_key: atom.chain_id.trim(),
                author_chain: atom.chain_id.trim(),
                residue_name: &atom.residue_name,
                number: Some(ResidueNumber {
                    number: atom.residue_seq,
                    insertion_code: atom.ins_code,
                }),
                seq_id: None,
                is_hetero: atom.is_hetatm,
                position: Some([atom.x, atom.y, atom.z]),
            });
        }
        model
    }

    /// The residues of each chain that `REMARK 465` lists as having no coordinates.
    fn list_missing_residues(&self) -> HashMap<&str, Vec<Residue>> {
        let mut missing = HashMap::<_, Vec<_>>::new();
        for remark in &self.structure.remarks {
            let fields: Vec<_> = remark.content.split_whitespace().collect();
            let (&[name, chain, label] | &["1", name, chain, label]) = &fields[..] else {
                continue;
            };
            let digits = label.trim_end_matches(|c: char| c.is_ascii_alphabetic());
            if let Ok(number) = digits.parse() {
                let insertion_code = label[digits.len()..].chars().next();
                missing.entry(chain).or_default().push(Residue {
                    letter: self.get_letter(name),
                    number: Some(ResidueNumber {
                        number,
                        insertion_code,
                    }),
                    is_disordered: Some(true),
                    ..Residue::default()
                });
            }
        }
        missing
    }

    fn build_chains(&self, notifier: &Notifier) -> Result<Vec<Chain>> {
        let (model, missing) = (self.build_model(), self.list_missing_residues());
        let (mut ids, mut declared) = (Vec::new(), HashMap::<_, (usize, Vec<&str>)>::new());
        for record in &self.structure.seqres {
            let id = record.chain_id.trim();
            let (_, names) = declared.entry(id).or_insert_with(|| {
                ids.push(id);
                (record.num_residues.unsigned_abs() as usize, Vec::new())
            });
            names.extend(record.residues.iter().map(String::as_str));
        }
        ids.extend(
            model
                .chains
                .iter()
                .map(|chain| chain.key.as_str())
                .filter(|id| !declared.contains_key(id)),
        );

        let mut chains = Vec::new();
        for id in ids {
            let notify = |kind| notifier.notify(kind, format_args!("chain {id}"));
            let model_chain = model.get_chain(id);
            let amino_acids = model_chain
                .map(|chain| chain.list_amino_acids())
                .unwrap_or_default();
            let observed: Vec<_> = amino_acids
                .into_iter()
                .map(|(source, residue)| Residue {
                    letter: self.get_letter(&source.name),
                    ..residue
                })
                .collect();
            let mut push_chain = |residues| {
                chains.push(Chain {
                    id: id.to_owned(),
                    line: None,
                    residues,
                })
            };
            match declared.get(id) {
                Some((stated, names)) if is_protein(names.iter().copied()) => {
                    ReadCause::check_stated_count("SEQRES", "residues", *stated, names.len())?;
                    let sequence: Vec<_> = names.iter().map(|name| self.get_letter(name)).collect();
                    let missing = missing.get(id).map_or(&[][..], Vec::as_slice);
                    let (residues, is_consistent) =
                        self.complete_chain(observed, missing, &sequence);
                    if !is_consistent {
                        notify(NoticeKind::InconsistentChain);
                    }
                    push_chain(residues);
                }
                Some(_) if observed.is_empty() => notify(NoticeKind::NonProteinChain),
                Some(_) => {
                    notify(NoticeKind::InconsistentChain);
                    push_chain(observed);
                }
                None if observed.is_empty() => {
                    if model_chain.is_some_and(|chain| chain.has_nucleotides()) {
                        notify(NoticeKind::NonProteinChain);
                    }
                }
                // Simulation packages leave chain ids blank, and restart the numbering instead.
                None => observed
                    .chunk_by(|a, b| {
                        !(id.is_empty() && b.follows_gap && get_number(b) < get_number(a))
                    })
                    .for_each(|residues| push_chain(residues.to_vec())),
            }
        }
        Ok(chains)
    }

    /// Extends the `observed` residues to the declared `sequence`, and tells whether the records
    /// agree. Disorder is labelled only if `missing` accounts for every unobserved residue.
    fn complete_chain(
        &self,
        observed: Vec<Residue>,
        missing: &[Residue],
        sequence: &[u8],
    ) -> (Vec<Residue>, bool) {
        let mut residues = merge_by_number(&observed, missing);
        if !residues.iter().map(|residue| &residue.letter).eq(sequence) {
            let indices = [true, false]
                .into_iter()
                .find_map(|uses_numbers| align_fragments(&observed, sequence, uses_numbers));
            let Some(indices) = indices else {
                return (observed, false);
            };
            let to_unresolved = |&letter| Residue {
                letter,
                is_disordered: Some(true),
                ..Residue::default()
            };
            residues = sequence.iter().map(to_unresolved).collect();
            for (index, residue) in indices.into_iter().zip(&observed) {
                residues[index] = *residue;
            }
        }
        let is_complete = observed.len() + missing.len() == sequence.len();
        for residue in &mut residues {
            let is_disordered = residue.is_disordered.is_some();
            residue.is_disordered =
                (self.has_disorder_labels && is_complete).then_some(is_disordered);
            residue.follows_gap = false;
        }
        (residues, is_complete || !self.has_disorder_labels)
    }
}

fn get_number(residue: &Residue) -> i64 {
    residue.number.map_or(0, |number| number.number.into())
}

/// Interleaves two lists by residue number, keeping the order within each.
fn merge_by_number(observed: &[Residue], missing: &[Residue]) -> Vec<Residue> {
    let get_key = |residue: &Residue| {
        residue
            .number
            .map(|number| (number.number, number.insertion_code))
    };
    let (mut merged, mut missing) = (Vec::new(), missing.iter().peekable());
    for residue in observed {
        merged.extend(std::iter::from_fn(|| {
            missing.next_if(|next| get_key(next) < get_key(residue))
        }));
        merged.push(*residue);
    }
    merged.extend(missing);
    merged
}

/// The index in `sequence` of each observed residue. Each unbroken fragment goes where its
/// numbering puts it, if `uses_numbers` and it matches there, or else at its first match.
fn align_fragments(
    observed: &[Residue],
    sequence: &[u8],
    uses_numbers: bool,
) -> Option<Vec<usize>> {
    let (mut indices, mut cursor, mut offset) = (Vec::new(), 0, -1);
    for fragment in observed.chunk_by(|_, next| !next.follows_gap) {
        let letters: Vec<_> = fragment.iter().map(|residue| residue.letter).collect();
        let numbered = usize::try_from(get_number(&fragment[0]) + offset)
            .ok()
            .filter(|&start| {
                uses_numbers
                    && start >= cursor
                    && sequence
                        .get(start..)
                        .is_some_and(|rest| rest.starts_with(&letters))
            });
        let start = numbered
            .or_else(|| Some(cursor + memchr::memmem::find(&sequence[cursor..], &letters)?))?;
        cursor = start + letters.len();
        offset = cursor as i64 - 1 - get_number(&fragment[fragment.len() - 1]);
        indices.extend(start..cursor);
    }
    Some(indices)
}
