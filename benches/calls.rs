//! The Rust side of `crates/pleated-python/benches/speed.py`: the seconds for one protein a call,
//! and for all in one call, as JSON.
//!
//! `cargo bench --bench calls -- MODEL SEQUENCES SINGLE_COUNT`, with one sequence on each line.

use std::{env, error::Error, fs, hint::black_box, time::Instant};

use pleated::{Model, Options, Predictor, Protein, backend::Cpu};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args()
        .skip(1)
        .filter(|text| text != "--bench")
        .collect();
    let [model, path, single_count] = &arguments[..] else {
        return Err("expected MODEL SEQUENCES SINGLE_COUNT".into());
    };
    let predictor = Predictor::<Cpu>::new(
        &Model::open(model)?,
        &Default::default(),
        &Options::default(),
    )?;
    let text = fs::read_to_string(path)?;
    let parse_proteins = || {
        text.lines()
            .map(|sequence| Protein::new("protein", sequence))
    };
    predictor.predict_all(&parse_proteins().take(100).collect::<Result<Vec<_>, _>>()?)?;

    let start = Instant::now();
    let singles = parse_proteins()
        .take(single_count.parse()?)
        .map(|protein| predictor.predict(&protein?));
    let _singles = black_box(singles.collect::<Result<Vec<_>, _>>()?);
    let single = start.elapsed().as_secs_f64();

    let start = Instant::now();
    let _batch =
        black_box(predictor.predict_all(&parse_proteins().collect::<Result<Vec<_>, _>>()?)?);
    let batch = start.elapsed().as_secs_f64();
    println!("{{\"single\": {single}, \"batch\": {batch}}}");
    Ok(())
}
