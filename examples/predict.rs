//! Predicts a file's proteins with the default model.
//!
//! `cargo run --release --example predict [FILE]`

use pleated::{Predictor, backend::Cpu, data::read_all};

fn main() -> pleated::Result<()> {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/proteins.fasta");
    let proteins = read_all(std::env::args().nth(1).unwrap_or(sample.into()))?;

    let predictor = Predictor::<Cpu>::pretrained(&Default::default())?;
    for prediction in predictor.predict_iter(proteins) {
        let prediction = prediction?;
        println!(">{}\n{}", prediction.id(), prediction.sequence());
        println!("{}\n{}", prediction.q8(), prediction.q3());
    }
    Ok(())
}
