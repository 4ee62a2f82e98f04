//! Creates the parser of each format.

use super::a3m::A3m;
use super::array::Array;
use super::blocks::{Clustal, Stockholm};
use super::dssp::Dssp;
use super::error::Result;
use super::fasta::Fasta;
use super::flat_file::{FlatFile, GENPEPT, UNIPROT};
use super::format::InputFormat;
use super::headerless::{self, SequenceList};
use super::hhm::Hhm;
use super::lines::Lines;
use super::parser::{ParseSettings, Parser};
use super::predictions::layout::{PredictedSequences, create_prediction_parser};
use super::pssm::Pssm;
use super::source::Source;
use super::ss_txt::SsTxt;
use super::{structure, table};

pub(super) fn create_parser(
    format: InputFormat,
    source: Source,
    settings: &ParseSettings,
) -> Result<Box<dyn Parser>> {
    Ok(match format {
        InputFormat::Fasta | InputFormat::ThreeLine => Box::new(Fasta::new(source, settings)?),
        InputFormat::Sequence => Box::new(headerless::read_sequence(source)?.into_iter()),
        InputFormat::List => Box::new(SequenceList::new(source)),
        InputFormat::Uniprot => Box::new(FlatFile(Lines::new(source), UNIPROT)),
        InputFormat::Genpept => Box::new(FlatFile(Lines::new(source), GENPEPT)),
        InputFormat::A3m => Box::new(A3m::new(source)),
        InputFormat::Stockholm => Box::new(Stockholm::new(source)),
        InputFormat::Clustal => Box::new(Clustal(Lines::new(source))),
        InputFormat::Pssm => Box::new(Pssm::new(source)),
        InputFormat::Hhm => Box::new(Hhm(Lines::new(source))),
        InputFormat::Dssp => Box::new(Dssp::new(source)),
        InputFormat::SsTxt => Box::new(SsTxt::new(source, settings.reads_labels())),
        InputFormat::Pdb => Box::new(structure::read_pdb(source, settings.usage)?.into_iter()),
        InputFormat::Mmcif => Box::new(structure::read_mmcif(source, settings.usage)?.into_iter()),
        InputFormat::Table => table::open_delimited(source, settings)?,
        InputFormat::Jsonl => table::open_json(source, settings)?,
        InputFormat::Cb6133 => Box::new(Array::new(source)?),
        InputFormat::Predictions => Box::new(PredictedSequences(create_prediction_parser(source)?)),
    })
}
