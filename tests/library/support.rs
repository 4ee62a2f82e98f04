use std::path::Path;

use pleated::{
    Config, Model, Options, Precision, Prediction, Predictor, Protein, Trainer,
    backend::Cpu,
    burn::tensor::{Tensor, backend::Backend},
    data::Reduction,
    diagnostics::synthetic_proteins,
};

/// A network that learns the synthetic proteins in a second.
pub fn make_tiny_config() -> Config {
    let overrides = "
        [network]
        embedding = 12
        convolutions = [{ widths = [3, 5], channels = 10 }]
        hidden = 9
        layers = 2
        dense = [20]
        dropout = 0.05
        [training]
        epochs = 3
        batch = { residues = 500 }
        rate = 0.02
        [data]
        piece_length = 200";
    Config::preset("small").unwrap().overlay(overrides).unwrap()
}

pub fn build_trainer(config: Config) -> Trainer<Cpu> {
    Trainer::new(config, &Default::default())
}

pub fn train_in_directory(trainer: &Trainer<Cpu>, directory: &Path) -> pleated::Result<Model> {
    trainer.train(
        &synthetic_proteins(40, 1),
        Some(&synthetic_proteins(6, 2)),
        directory,
    )
}

/// Trains in a temporary directory.
pub fn train_model(trainer: &Trainer<Cpu>) -> Model {
    train_in_directory(trainer, tempfile::tempdir().unwrap().path()).unwrap()
}

pub fn build_predictor<B: Backend>(model: &Model, precision: Precision) -> Predictor<B> {
    let options = Options {
        precision,
        ..Options::default()
    };
    Predictor::new(model, &Default::default(), &options).unwrap()
}

pub fn predict_in_f32(model: &Model, protein: &Protein) -> Prediction {
    build_predictor::<Cpu>(model, Precision::F32)
        .predict(protein)
        .unwrap()
}

/// Q8, or Q3 for three states, on synthetic proteins that no test trains on.
pub fn measure_accuracy(model: &Model) -> f64 {
    let evaluation = build_predictor::<Cpu>(model, Precision::Auto)
        .evaluate(&synthetic_proteins(6, 3), Reduction::Usual);
    let report = evaluation.unwrap().report();
    report.q8.unwrap_or(report.q3)
}

pub fn run_on_threads<T: Send>(thread_count: usize, work: impl FnOnce() -> T + Send) -> T {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(thread_count)
        .build();
    pool.unwrap().install(work)
}

pub fn to_values<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f32> {
    tensor.into_data().into_vec().unwrap()
}

pub fn make_ubiquitin() -> Protein {
    let sequence = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG";
    Protein::new("ubiquitin", sequence).unwrap()
}
