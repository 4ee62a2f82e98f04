//! mmCIF, parsed by `molframe-cif`: the sequence scheme gives the sequence and the numbering, and
//! the categories that mkdssp adds give the labels.

mod labels;
mod row;

use std::borrow::Cow;
use std::collections::HashMap;

use molframe_cif::DataBlock;
use molframe_core::{Diagnostic, InputBuffer, Strictness};

use self::labels::{IndexedChain, assign_labels};
use self::row::{Row, list_rows};
use super::chain::{Chain, Residue};
use super::model::{Atom, Model, ModelChain};
use super::monomers::{get_amino_acid_letter, is_protein, reveals_disorder};
use crate::annotations::ResidueNumber;
use crate::limits::MAX_STRUCTURE_RESIDUES;
use crate::read::error::{ReadCause, ReadError, Result};
use crate::read::lines::Lines;
use crate::read::notice::{NoticeKind, Notifier};
use crate::read::source::Source;

/// One position of a polymer's declared sequence.
#[derive(Clone)]
struct Monomer<'a> {
    seq_id: Option<i64>,
    name: Cow<'a, str>,
    number: Option<ResidueNumber>,
    /// The scheme says that the residue has coordinates.
    is_listed_as_observed: bool,
}

/// The declared sequence of one `label_asym_id`.
#[derive(Clone, Default)]
struct Polymer<'a> {
    author_id: Option<Cow<'a, str>>,
    entity_id: Option<Cow<'a, str>>,
    monomers: Vec<Monomer<'a>>,
}

pub(super) fn read_chains(source: Source) -> Result<Vec<Chain>> {
    let notifier = source.notifier.clone();
    let (mut lines, mut text) = (Lines::new(source), String::new());
    while lines.advance()? {
        lines.append_to(&mut text)?;
    }
    let to_error = |diagnostics: &[Diagnostic]| -> Option<ReadError> {
        let fatal = diagnostics
            .iter()
            .find(|diagnostic| diagnostic.is_error(Strictness::Loose))?;
        let cause = ReadCause::InvalidStructure(fatal.message().into());
        Some(cause.at_line(fatal.span().map(|span| span.start.line)))
    };
    let (document, diagnostics) = molframe_cif::parse(&InputBuffer::from_bytes(text.into_bytes()))
        .map_err(|diagnostics| {
            to_error(&diagnostics).unwrap_or(ReadCause::UnknownFormat("mmCIF").into())
        })?;
    if let Some(error) = to_error(&diagnostics) {
        return Err(error);
    }
    let mut chains = Vec::new();
    for block in document.blocks() {
        chains.extend(read_block(block, &notifier)?);
    }
    Ok(chains)
}

/// The first model, and the entity of each of its chains.
fn read_model(block: &DataBlock) -> (Model, HashMap<Cow<'_, str>, Cow<'_, str>>) {
    let (mut model, mut entities) = (Model::default(), HashMap::new());
    let get_model_number = |row: Row| row.get_integer("pdbx_PDB_model_num");
    let first_model = list_rows(block, "atom_site")
        .next()
        .and_then(get_model_number);
    for row in list_rows(block, "atom_site").filter(|&row| get_model_number(row) == first_model) {
        let get_either = |first, second| {
            row.get_text(first)
                .or_else(|| row.get_text(second))
                .unwrap_or_default()
        };
        let chain_key = get_either("label_asym_id", "auth_asym_id");
        let name = get_either("label_atom_id", "auth_atom_id");
        let get_position = || {
            Some([
                row.get_float("Cartn_x")?,
                row.get_float("Cartn_y")?,
                row.get_float("Cartn_z")?,
            ])
        };
        let get_number = |item| row.get_number(item, "pdbx_PDB_ins_code");
        model.push_atom(&Atom {
            name: &name,
            chain_key: &chain_key,
            author_chain: &get_either("auth_asym_id", "label_asym_id"),
            residue_name: &get_either("label_comp_id", "auth_comp_id"),
            number: get_number("auth_seq_id").or_else(|| get_number("label_seq_id")),
            seq_id: row.get_integer("label_seq_id"),
            is_hetero: row
                .get_text("group_PDB")
                .is_some_and(|group| group == "HETATM"),
            position: (name == "CA").then(get_position).flatten(),
        });
        if let Some(entity) = row.get_text("label_entity_id") {
            entities.entry(chain_key).or_insert(entity);
        }
    }
    (model, entities)
}

/// Groups the rows of a sequence category by `key_item`, in order of first appearance.
fn read_polymers<'a>(
    block: &'a DataBlock,
    category: &str,
    [key_item, seq_item]: [&str; 2],
) -> (Vec<Cow<'a, str>>, HashMap<Cow<'a, str>, Polymer<'a>>) {
    let (mut keys, mut polymers) = (Vec::new(), HashMap::new());
    for row in list_rows(block, category) {
        let key = row.get_text(key_item).unwrap_or_default();
        let polymer = polymers.entry(key).or_insert_with_key(|key| {
            keys.push(key.clone());
            Polymer {
                author_id: row.get_text("pdb_strand_id"),
                entity_id: row.get_text("entity_id"),
                monomers: Vec::new(),
            }
        });
        let seq_id = row.get_integer(seq_item);
        // Alternative residue types at one position repeat its id; the first is kept.
        if polymer
            .monomers
            .last()
            .is_none_or(|last| last.seq_id != seq_id)
        {
            polymer.monomers.push(Monomer {
                seq_id,
                name: row.get_text("mon_id").unwrap_or_default(),
                number: row.get_number("pdb_seq_num", "pdb_ins_code"),
                is_listed_as_observed: row.get_text("pdb_mon_id").is_some(),
            });
        }
    }
    (keys, polymers)
}

fn read_block(block: &DataBlock, notifier: &Notifier) -> Result<Vec<Chain>> {
    let (model, chain_entities) = read_model(block);
    let (mut keys, schemes) = read_polymers(block, "pdbx_poly_seq_scheme", ["asym_id", "seq_id"]);
    let (_, entities) = read_polymers(block, "entity_poly_seq", ["entity_id", "num"]);
    let model_keys = model
        .chains
        .iter()
        .map(|chain| Cow::from(chain.key.as_str()));
    keys.extend(model_keys.filter(|key| !schemes.contains_key(key)));
    // This spells modified residues as their parents.
    let canonical_sequences: HashMap<_, Vec<u8>> = list_rows(block, "entity_poly")
        .filter_map(|row| {
            let letters = row.get_text("pdbx_seq_one_letter_code_can")?;
            Some((
                row.get_text("entity_id")?,
                letters.bytes().filter(u8::is_ascii_alphabetic).collect(),
            ))
        })
        .collect();
    let is_predicted = block
        .categories()
        .any(|category| category.name().starts_with("ma_"));
    let has_disorder_labels = !is_predicted
        && list_rows(block, "exptl")
            .any(|row| reveals_disorder(&row.get_text("method").unwrap_or_default()));

    let (mut chains, mut chain_indices, mut total) = (Vec::new(), HashMap::new(), 0);
    for key in &keys {
        let model_chain = model.get_chain(key);
        let has_seq_ids = model_chain.is_none_or(|chain| {
            chain
                .residues
                .iter()
                .any(|residue| residue.seq_id.is_some())
        });
        let polymer = schemes
            .get(key)
            .or_else(|| entities.get(chain_entities.get(key)?))
            .filter(|_| has_seq_ids);
        let author_id = model_chain.map(|chain| chain.author_id.as_str());
        let id = author_id
            .or(polymer.and_then(|polymer| polymer.author_id.as_deref()))
            .unwrap_or(key);
        let notify = |kind| notifier.notify(kind, format_args!("chain {id}"));
        total += polymer.map_or(0, |polymer| polymer.monomers.len());
        if total > MAX_STRUCTURE_RESIDUES {
            return Err(ReadCause::StructureTooLarge.into());
        }
        let mut chain = match (polymer, model_chain) {
            (Some(polymer), _)
                if is_protein(polymer.monomers.iter().map(|monomer| &*monomer.name)) =>
            {
                let canonical = polymer
                    .entity_id
                    .as_ref()
                    .and_then(|id| canonical_sequences.get(id));
                let canonical = canonical.filter(|letters| letters.len() == polymer.monomers.len());
                // Without the scheme, a truncated list of atoms would look like disorder.
                let has_disorder_labels = has_disorder_labels && schemes.contains_key(key);
                let (chain, is_consistent) =
                    build_declared_chain(polymer, canonical, model_chain, has_disorder_labels);
                if !is_consistent {
                    notify(NoticeKind::InconsistentChain);
                }
                chain
            }
            (None, Some(chain)) if !chain.has_nucleotides() => build_observed_chain(chain),
            _ => {
                notify(NoticeKind::NonProteinChain);
                continue;
            }
        };
        if !chain.chain.residues.is_empty() {
            chain.chain.id = id.to_owned();
            chain_indices.insert(&**key, chains.len());
            chains.push(chain);
        }
    }
    if assign_labels(block, &mut chains, &chain_indices)? && is_predicted {
        notifier.notify(NoticeKind::PredictedModel, block.name());
    }
    Ok(chains.into_iter().map(|chain| chain.chain).collect())
}

/// The whole declared sequence, and whether every residue that should have coordinates has them.
fn build_declared_chain(
    polymer: &Polymer,
    canonical: Option<&Vec<u8>>,
    model_chain: Option<&ModelChain>,
    has_disorder_labels: bool,
) -> (IndexedChain, bool) {
    let model_residues = model_chain.iter().flat_map(|chain| &chain.residues);
    let observed: HashMap<_, _> = model_residues
        .filter_map(|residue| Some((residue.seq_id?, residue)))
        .collect();
    let mut chain = IndexedChain {
        chain: Chain::default(),
        indices: HashMap::new(),
        has_backbone: Vec::new(),
    };
    let mut is_consistent = true;
    for (index, monomer) in polymer.monomers.iter().enumerate() {
        let source = monomer.seq_id.and_then(|seq_id| observed.get(&seq_id));
        let is_lost = source.is_none() && monomer.is_listed_as_observed;
        is_consistent &= !is_lost;
        let letter =
            get_amino_acid_letter(&monomer.name).or(canonical.map(|letters| letters[index]));
        chain.chain.residues.push(Residue {
            letter: letter.unwrap_or(b'X'),
            number: source.and_then(|source| source.number).or(monomer.number),
            is_disordered: (has_disorder_labels && !is_lost).then_some(source.is_none()),
            ..Residue::default()
        });
        chain
            .has_backbone
            .push(source.is_some_and(|source| source.has_backbone()));
        chain
            .indices
            .extend(source.and(monomer.seq_id).map(|seq_id| (seq_id, index)));
    }
    (chain, is_consistent)
}

/// The residues with coordinates, for a file that declares no sequence.
fn build_observed_chain(model_chain: &ModelChain) -> IndexedChain {
    let (sources, residues): (Vec<_>, _) = model_chain.list_amino_acids().into_iter().unzip();
    IndexedChain {
        chain: Chain {
            residues,
            ..Chain::default()
        },
        indices: (0..)
            .zip(&sources)
            .filter_map(|(index, source)| Some((source.seq_id?, index)))
            .collect(),
        has_backbone: sources.iter().map(|source| source.has_backbone()).collect(),
    }
}
