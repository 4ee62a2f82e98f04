//! Training outside `Trainer`: the batcher, and Burn's `DataLoader` and `Learner`.

use approx::assert_abs_diff_eq;
use pleated::{
    Batch, Batcher, Error, Model, Options, Precision, Protein,
    backend::Cpu,
    burn::{
        backend::Autodiff,
        data::{
            dataloader::{DataLoaderBuilder, batcher::Batcher as BurnBatcher},
            dataset::InMemDataset,
        },
        optim::AdamConfig,
        train::{
            InferenceStep, ItemLazy, Learner, LearnerSummary, SupervisedTraining,
            metric::LossMetric,
        },
    },
    data::{Evaluation, Reduction},
    diagnostics::synthetic_proteins,
    learner::StateAccuracyMetric,
};

use crate::support::{
    build_predictor, build_trainer, make_tiny_config, make_ubiquitin, predict_in_f32, train_model,
};

#[test]
fn batcher_gives_an_ngram_model_the_inputs_of_its_predictor() {
    let model = train_model(&build_trainer(
        make_tiny_config().set("network.ngram=2").unwrap(),
    ));
    let device = Default::default();
    // The model was trained without profiles, so it must not see this one.
    let proteins = [make_ubiquitin().with_substitution_profile()];
    let network = model.network::<Cpu>(&device).unwrap();
    let predict_states = |batch| {
        let predictions = network.forward(&batch).to_predictions(&proteins);
        predictions.unwrap()[0].q8()
    };
    let batcher = Batcher::from_model::<Cpu>(&model, &device, &Options::default()).unwrap();
    let batch = batcher.batch::<Cpu>(&proteins, &device).unwrap();
    assert_eq!(batch.profile.clone().abs().sum().into_scalar(), 0.0);
    let expected = predict_in_f32(&model, &proteins[0]).q8();
    assert_eq!(predict_states(batch), expected);
    assert_ne!(predict_states(Batch::new(&proteins, &device)), expected);
    assert!(matches!(
        batcher.batch::<Cpu>([], &device),
        Err(Error::Data(_))
    ));
}

#[test]
fn logits_of_other_proteins_are_rejected() {
    let device = Default::default();
    let network = make_tiny_config().network.init::<Cpu>(&device);
    let logits = network.forward(&Batch::new([&make_ubiquitin()], &device));
    let error = logits.to_predictions([&Protein::new("short", "MKV").unwrap()]);
    assert!(
        error
            .unwrap_err()
            .to_string()
            .contains("logits shape [76, ")
    );
}

#[test]
fn predictor_has_no_dropout_under_autodiff() {
    let (model, protein) = (Model::open("dcrnn").unwrap(), make_ubiquitin());
    assert!(model.description().config.network.dropout > 0.0);
    let prediction = build_predictor::<Autodiff<Cpu>>(&model, Precision::F32).predict(&protein);
    assert_abs_diff_eq!(
        prediction.unwrap().probabilities().as_flattened(),
        predict_in_f32(&model, &protein)
            .probabilities()
            .as_flattened(),
        epsilon = 1e-5
    );
}

#[test]
fn learner_trains_a_dcrnn_and_reports_its_accuracy_by_residue() {
    let (device, directory) = (Default::default(), tempfile::tempdir().unwrap());
    let validation = synthetic_proteins(7, 2);
    let training_loader = DataLoaderBuilder::new(Batcher::default())
        .batch_size(2)
        .build(InMemDataset::new(synthetic_proteins(40, 1)));
    let validation_loader = DataLoaderBuilder::new(Batcher::default())
        .batch_size(3)
        .build(InMemDataset::new(validation.clone()));
    let network = make_tiny_config().network.init::<Autodiff<Cpu>>(&device);
    let network = SupervisedTraining::new(&directory, training_loader, validation_loader)
        .metrics((LossMetric::<Cpu>::new(), StateAccuracyMetric::q8()))
        .with_application_logger(None)
        .num_epochs(3)
        .launch(Learner::new(network, AdamConfig::new().init(), 0.02))
        .model;

    let logits = network.forward(&Batch::new(&validation, &device));
    let mut evaluation = Evaluation::new(Reduction::Usual);
    for (protein, prediction) in validation
        .iter()
        .zip(logits.to_predictions(&validation).unwrap())
    {
        evaluation.add(protein, &prediction).unwrap();
    }
    let q8 = evaluation.report().q8.unwrap();
    assert!(q8 > 50.0, "Q8 is {q8}; chance is about 15");

    let summary = LearnerSummary::new(&directory, &["Loss", "Q8"]).unwrap();
    let [loss, accuracy] = [0, 1].map(|index| &summary.metrics.valid[index].entries);
    assert!(loss[2].value < loss[0].value);
    assert_abs_diff_eq!(accuracy[2].value, q8, epsilon = 1e-6);
}

#[test]
fn step_scores_only_labelled_residues() {
    let device = Default::default();
    let labelled = synthetic_proteins(1, 1).remove(0);
    let batch = BurnBatcher::batch(
        &Batcher::default(),
        vec![make_ubiquitin(), labelled.clone()],
        &device,
    );
    let scores = make_tiny_config()
        .network
        .init::<Cpu>(&device)
        .step(batch)
        .sync();
    assert!(scores.loss.is_finite());
    assert_eq!(scores.report.unwrap().residues, labelled.len() as u64);
}
