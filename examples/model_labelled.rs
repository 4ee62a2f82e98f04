//! Training data for the examples that are given none.

use pleated::{Predictor, Protein, backend::Cpu, data::read_all};
use rand::{SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

/// The labelled proteins at the path in the first argument, or else `count` synthetic ones.
pub fn load_proteins(count: usize) -> pleated::Result<Vec<Protein>> {
    if let Some(path) = std::env::args().nth(1) {
        return Ok(read_all(path)?);
    }
    eprintln!(
        "No data path was given, so this uses {count} synthetic sequences that are model-labelled: \
         scores measure agreement with the default model, not accuracy on real structures."
    );
    let natural = read_all(concat!(env!("CARGO_MANIFEST_DIR"), "/proteins.fasta"))?;
    let fragments = natural
        .iter()
        .flat_map(|protein| protein.sequence().as_bytes().windows(4));
    let fragments: Vec<_> = fragments.map(String::from_utf8_lossy).collect();
    let rng = &mut ChaCha8Rng::seed_from_u64(0);
    let predictor = Predictor::<Cpu>::pretrained(&Default::default())?;
    let labelled = (0..count).map(|index| {
        let sequence: String = fragments.sample(rng, 25).cloned().collect();
        let protein = Protein::new(format!("synthetic_{index}"), &sequence)?;
        let states = predictor.predict(&protein)?.states().map(Some).collect();
        Ok(protein.with_states(states)?)
    });
    labelled.collect()
}
