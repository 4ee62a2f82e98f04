//! End-to-end jobs on the paper's network, in residues a second.
//!
//! `cargo bench --bench jobs [-- LABELLED_DATA]` takes an even sample of the file's lengths, or
//! synthetic proteins without one.

use std::{
    error::Error,
    io,
    sync::{Arc, mpsc},
    time::Instant,
};

use pleated::{
    Config, Model, Options, Precision, Predictor, Protein, Trainer,
    backend::Cpu,
    data::{Format, Reader, Writer, read_all},
    diagnostics::synthetic_proteins,
    train::Event,
};

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn sample_evenly(by_length: &[Protein], count: usize) -> Vec<Protein> {
    let get_index = |index| (2 * index + 1) * by_length.len() / (2 * count);
    (0..count)
        .map(|index| by_length[get_index(index)].clone())
        .collect()
}

/// Prints the rate of the faster of two passes.
fn time_job(name: &str, proteins: &[Protein], job: impl Fn(&[Protein]) -> Result) -> Result {
    let mut seconds = f64::INFINITY;
    for _ in 0..2 {
        let start = Instant::now();
        job(proteins)?;
        seconds = seconds.min(start.elapsed().as_secs_f64());
    }
    let residues: usize = proteins.iter().map(Protein::len).sum();
    println!("{:>9.0}  {name}", residues as f64 / seconds);
    Ok(())
}

/// Prints the rate of the faster of two epochs.
fn time_training(proteins: &[Protein]) -> Result<Model> {
    let config = Config::preset("paper")?.set("training.epochs=2")?;
    let (mut trainer, (sender, rates)) = (
        Trainer::<Cpu>::new(config, &Default::default()),
        mpsc::channel(),
    );
    trainer.observer = Arc::new(move |event| {
        if let Event::Epoch(log) = event {
            sender.send(log.residues as f64 / log.seconds).ok();
        }
    });
    let model = trainer.train(proteins, Some(&proteins[..4]), tempfile::tempdir()?)?;
    println!("{:>9.0}  training", rates.try_iter().fold(0.0, f64::max));
    Ok(model)
}

/// From FASTA text to a table, loading the model too.
fn run_end_to_end(model: &Model, precision: Precision, proteins: &[Protein]) -> Result {
    let records = proteins
        .iter()
        .map(|protein| format!(">{}\n{}\n", protein.id(), protein.sequence()));
    let reader = Reader::new(io::Cursor::new(records.collect::<String>()), "sample");
    let options = Options {
        precision,
        ..Options::default()
    };
    let predictor = Predictor::<Cpu>::new(model, &Default::default(), &options)?;
    let mut writer = Writer::new(io::sink(), Format::Tsv);
    let proteins = reader.map(|protein| protein.expect("the text was made from proteins"));
    predictor.predict_stream(proteins, |prediction| -> Result {
        Ok(writer.write(&prediction)?)
    })?;
    Ok(writer.finish()?)
}

fn main() -> Result {
    let mut all = match std::env::args()
        .skip(1)
        .find(|argument| !argument.starts_with("--"))
    {
        Some(path) => read_all(path)?,
        None => synthetic_proteins(1024, 0),
    };
    all.sort_by_key(Protein::len);
    let model = time_training(&sample_evenly(&all, 256))?;

    let many = sample_evenly(&all, 512);
    let residues: String = many.iter().map(Protein::sequence).collect();
    let peptides =
        (0..2000).map(|index| Protein::new("peptide", &residues[10 * index..][..10 + index % 21]));
    let peptides = peptides.collect::<std::result::Result<Vec<_>, _>>()?;
    let chain = [Protein::new("chain", &residues[..35_000])?];
    let mix = [&peptides[..1000], &chain, &sample_evenly(&all, 256)].concat();
    for (name, precision, proteins) in [
        ("many proteins", Precision::Auto, &many[..]),
        ("many proteins, f32", Precision::F32, &many),
        ("peptides of 10 to 30", Precision::Auto, &peptides),
        ("one chain of 35,000", Precision::Auto, &chain),
        ("a mix of the three", Precision::Auto, &mix),
    ] {
        time_job(name, proteins, |proteins| {
            run_end_to_end(&model, precision, proteins)
        })?;
    }

    let predictor = Predictor::<Cpu>::new(&model, &Default::default(), &Options::default())?;
    time_job(
        "one protein a call",
        &sample_evenly(&all, 128),
        |proteins| {
            Ok(proteins
                .iter()
                .try_for_each(|protein| predictor.predict(protein).map(drop))?)
        },
    )
}
