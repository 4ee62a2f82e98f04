//! `pleated predict`.

mod output;
pub(super) mod progress;

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use clap::Args;
use pleated::{
    DynPredictor, Precision,
    data::{Format, InputFiles, UniqueIds, Variant, VariantScan, Writer},
};

use self::{output::Output, progress::ResidueProgress};
use crate::{
    compute::Compute,
    console::{self, format_count},
    inputs::{ModelArg, Skipped},
    named_model::NamedModel,
    source::SourceArgs,
};

/// Predict the structure of proteins
#[derive(Args)]
#[command(after_help = "\
Examples:
  pleated predict proteome.fasta.gz --format summary -o summary.tsv
  pleated predict query.pssm --format horiz
  pleated predict proteins.fasta --format ss2 -o results/
  pleated predict proteins.fasta --model esm-650m -o report.html
  pleated predict p53.fasta --mutations R175H,L344P -o variants.svg")]
pub struct Predict {
    #[command(flatten)]
    model: ModelArg,
    /// tsv, segments, summary, json, jsonl, gff3, html, svg, defattr, fasta, ss2, horiz or netsurfp
    /// [default: by the output's extension, or tsv]
    #[arg(long)]
    format: Option<Format>,
    /// A file, compressed if it ends in .gz, or a directory (ending in `/`) for a file for each
    /// protein [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Variants to compare with the wild type, such as R175H,L344P or the double mutant R175H+L344P;
    /// makes f32 the default precision
    #[arg(long, value_name = "VARIANTS", value_delimiter = ',')]
    mutations: Vec<Variant>,
    /// Write the columns of residue numbers even if the input starts with no structure or construct
    #[arg(long)]
    resnum: bool,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    compute: Compute,
}

impl Predict {
    /// `None` for standard output.
    fn output_path(&self) -> Option<&Path> {
        self.output
            .as_deref()
            .filter(|path| path.as_os_str() != "-")
    }

    /// Checks the output against every input, and returns its format.
    fn check_output(&self, model_files: &[PathBuf]) -> Result<Format> {
        let paths = self.source.list_paths();
        let inputs: InputFiles = paths.chain(model_files).collect();
        let Some(path) = self.output_path() else {
            inputs.check_stdout()?;
            return Ok(self.format.unwrap_or_default());
        };
        // An overlap is reported first: it is the more serious of the two errors.
        let format = Format::for_path(path, self.format);
        inputs.check_output(path, format.clone().unwrap_or_default())?;
        Ok(format?)
    }

    pub fn run(self) -> Result<()> {
        let (device, mut options) = self.compute.open()?;
        let model = NamedModel::from_flag(&self.model)?;
        let format = self.check_output(&model.list_files(&options))?;
        let mut source = self.source.open()?;
        let output = Output::create(self.output_path(), format)?;
        // Hashing the model would take a tenth of a one-protein run.
        if format.has_provenance() {
            output.with_writer(|writer| writer.set_provenance(model.model.provenance()));
        }
        if !self.mutations.is_empty() && options.precision == Precision::Auto {
            options.precision = Precision::F32;
        }
        let predictor = DynPredictor::on_device(&model.model, &device, &options)?;

        let progress = ResidueProgress::new(source.list_progress());
        let (mut profile_count, mut mismatch_count) = (0, 0);
        let mut proteins = UniqueIds::new(source.read_proteins(&progress.bar).inspect(|protein| {
            profile_count += usize::from(protein.profile().is_some());
            progress.add_read(protein.len() * (1 + self.mutations.len()));
        }));
        if self.resnum
            || proteins
                .peek_ahead()
                .any(|next| next.annotations().has_numbering())
        {
            output.with_writer(Writer::enable_numbering);
        }
        let scan = VariantScan::new(self.mutations.clone());
        let proteins = proteins.flat_map(|protein| {
            scan.expand(protein).unwrap_or_else(|error| {
                mismatch_count += 1;
                (progress.bar).suspend(|| console::print_message(format_args!("error: {error}")));
                Vec::new()
            })
        });

        let mut linker = scan.clone();
        let (mut protein_count, mut used_profile_count) = (0, 0);
        predictor.predict_stream(proteins, |prediction| -> Result<()> {
            let prediction = linker.link(prediction);
            output.with_writer(|writer| writer.write(&prediction))?;
            protein_count += 1;
            used_profile_count += usize::from(prediction.is_profile_used());
            progress.add_written(prediction.len());
            Ok(())
        })?;
        progress.bar.finish_and_clear();

        let skipped_count = source.finish()? + mismatch_count;
        ensure!(protein_count > 0, "there was no protein to predict");
        let omitted_count = output.with_writer(|writer| writer.omitted_numbering_count());
        output.finish()?;
        model.warn_of_unused_profiles(profile_count);
        if omitted_count > 0 {
            console::print_message(format_args!(
                "warning: the residue numbers of {} far into the input have no column; use --resnum",
                format_count(omitted_count, "protein")
            ));
        }
        let summary = format!(
            "{} predicted by {}, {used_profile_count} with a profile",
            format_count(protein_count, "protein"),
            model.argument.display()
        );
        match (skipped_count, io::stderr().is_terminal()) {
            (0, true) => console::print_message(format_args!("{summary}; 0 records skipped")),
            (0, false) => {}
            (count, true) => return Err(anyhow::Error::new(Skipped(count)).context(summary)),
            (count, false) => return Err(Skipped(count).into()),
        }
        Ok(())
    }
}
