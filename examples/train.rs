//! Trains a small DCRNN, then scores it on proteins that it has not seen.
//!
//! `cargo run --release --example train [LABELLED_DATA]`

mod model_labelled;

use std::sync::Arc;

use pleated::{Config, Trainer, backend::Cpu, train::Event};

fn main() -> anyhow::Result<()> {
    let proteins = model_labelled::load_proteins(400)?;
    let config = Config::preset("small")?.set("training.epochs=5")?;
    let config = config.set("training.batch.residues=1024")?;

    let mut trainer = Trainer::<Cpu>::new(config, &Default::default());
    trainer.observer = Arc::new(|event| {
        if let Event::Epoch(log) = event {
            eprintln!("{log}");
        }
    });
    let directory = tempfile::tempdir()?;
    let evaluation = trainer.train_and_test(&proteins, 0.2, None, directory.path())?;
    println!("{}", evaluation.report());
    Ok(())
}
