//! Builds a new network from the four modules, trains it with Burn's `DataLoader` and `Learner`,
//! saves it, loads it and predicts. Needs Pleated's `learner` feature.
//!
//! `cargo run --release --example own_network [LABELLED_DATA]`

mod model_labelled;

use std::sync::Arc;

use burn::{
    backend::Autodiff,
    data::{
        dataloader::{DataLoader, DataLoaderBuilder},
        dataset::InMemDataset,
    },
    module::Module,
    optim::AdamConfig,
    record::DefaultRecorder,
    tensor::backend::{AutodiffBackend, Backend},
    train::{
        InferenceStep, Learner, SupervisedTraining, TrainOutput, TrainStep, metric::LossMetric,
    },
};
use pleated::{
    Batch, Batcher, Cell, Logits, MultiTaskHead, MultiTaskHeadConfig, MultiscaleConv,
    MultiscaleConvConfig, Protein, ProteinEmbedding, ProteinEmbeddingConfig, StackedBiGru,
    StackedBiGruConfig,
    backend::Cpu,
    learner::{LabelledBatch, StateAccuracyMetric, StepOutput},
};

/// The paper's order reversed: an LSTM first, then convolutions with a residual connection.
#[derive(Module, Debug)]
struct RecurrentFirst<B: Backend> {
    embedding: ProteinEmbedding<B>,
    recurrent: StackedBiGru<B>,
    convolutions: MultiscaleConv<B>,
    head: MultiTaskHead<B>,
}

impl<B: Backend> RecurrentFirst<B> {
    fn new(device: &B::Device) -> Self {
        let embedding = ProteinEmbeddingConfig::new().with_size(16);
        let recurrent = StackedBiGruConfig::new(embedding.outputs())
            .with_cell(Cell::Lstm)
            .with_hidden(24)
            .with_layers(1)
            .with_dropout(0.1);
        let convolutions = MultiscaleConvConfig::new(recurrent.outputs()).with_channels(16);
        let head = MultiTaskHeadConfig::new(convolutions.outputs())
            .with_dense(vec![32])
            .with_dropout(0.1);
        Self {
            embedding: embedding.init(device),
            recurrent: recurrent.init(device),
            convolutions: convolutions.init(device),
            head: head.init(device),
        }
    }

    fn forward(&self, batch: &Batch<B>) -> Logits<B> {
        let pass = &batch.pass;
        let global = self.recurrent.forward(self.embedding.forward(batch), pass);
        let local = self.convolutions.forward(global.clone(), pass);
        self.head.forward(global + local, pass)
    }
}

impl<B: Backend> InferenceStep for RecurrentFirst<B> {
    type Input = LabelledBatch<B>;
    type Output = StepOutput<B>;

    fn step(&self, batch: LabelledBatch<B>) -> StepOutput<B> {
        StepOutput::new(self.forward(&batch.inputs), batch.proteins)
    }
}

impl<B: AutodiffBackend> TrainStep for RecurrentFirst<B> {
    type Input = LabelledBatch<B>;
    type Output = StepOutput<B>;

    fn step(&self, batch: LabelledBatch<B>) -> TrainOutput<StepOutput<B>> {
        InferenceStep::step(self, batch).backward(self)
    }
}

fn build_loader<B: Backend>(proteins: Vec<Protein>) -> Arc<dyn DataLoader<B, LabelledBatch<B>>> {
    DataLoaderBuilder::new(Batcher::default())
        .batch_size(8)
        .shuffle(0)
        .build(InMemDataset::new(proteins))
}

fn main() -> anyhow::Result<()> {
    let mut training = model_labelled::load_proteins(200)?;
    let validation = training.split_off(training.len() * 9 / 10);
    let (device, directory) = (Default::default(), tempfile::tempdir()?);
    Autodiff::<Cpu>::seed(&device, 0);

    let network = RecurrentFirst::<Autodiff<Cpu>>::new(&device);
    let learning_rate = 1e-2;
    let learner = Learner::new(network, AdamConfig::new().init(), learning_rate);
    let (training, validation) = (build_loader(training), build_loader(validation));
    let trained = SupervisedTraining::new(&directory, training, validation)
        .metrics((LossMetric::<Cpu>::new(), StateAccuracyMetric::q3()))
        .num_epochs(5)
        .summary()
        .launch(learner)
        .model;

    let (path, recorder) = (directory.path().join("network"), DefaultRecorder::new());
    trained.save_file(&path, &recorder)?;
    let loaded = RecurrentFirst::<Cpu>::new(&device).load_file(&path, &recorder, &device)?;

    let proteins = [Protein::new(
        "ubiquitin",
        "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIF",
    )?];
    let logits = loaded.forward(&Batch::new(&proteins, &device));
    for prediction in logits.to_predictions(&proteins)? {
        println!("{}\n{}", prediction.sequence(), prediction.q3());
    }
    Ok(())
}
