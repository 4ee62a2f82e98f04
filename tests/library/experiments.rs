//! Ensembles, cross-validation and search.

use approx::assert_abs_diff_eq;
use pleated::{
    Config, Model, Protein, data::State, diagnostics::synthetic_proteins, train::FoldSummary,
};

use crate::support::{
    build_trainer, make_tiny_config, make_ubiquitin, measure_accuracy, predict_in_f32,
};

#[test]
fn ensemble_equals_joined_members_and_averages_them() {
    let bagging = "[ensemble]\nmembers = 3\nvalidation_proteins = 5\n[training]\nepochs = 1";
    let trainer = build_trainer(make_tiny_config().overlay(bagging).unwrap());
    let proteins = synthetic_proteins(30, 1);
    let directory = tempfile::tempdir().unwrap();
    trainer.train(&proteins, None, &directory).unwrap();
    let ensemble = Model::load(&directory).unwrap();
    let members = [1, 2, 3].map(|member| {
        let directory = tempfile::tempdir().unwrap();
        trainer
            .train_member(member, &proteins, None, directory)
            .unwrap()
    });
    assert_eq!(
        Model::join(members.clone()).unwrap().checksum(),
        ensemble.checksum()
    );

    let get_probabilities = |model: &Model| {
        predict_in_f32(model, &make_ubiquitin())
            .probabilities()
            .concat()
    };
    let member_probabilities = members.each_ref().map(get_probabilities);
    assert_ne!(member_probabilities[0], member_probabilities[1]);
    for (index, probability) in get_probabilities(&ensemble).into_iter().enumerate() {
        let sum: f32 = member_probabilities
            .iter()
            .map(|values| values[index])
            .sum();
        assert_abs_diff_eq!(probability, sum / 3.0, epsilon = 1e-6);
    }
}

#[test]
fn ngram_presets_learn_with_the_training_vocabulary() {
    let unseen = Protein::new("unseen", "XXXXXX").unwrap();
    let unseen = unseen.with_states(vec![Some(State::ALL[0]); 6]).unwrap();
    let validation = [synthetic_proteins(4, 2), vec![unseen.clone()]].concat();
    for preset in ["ngram-cnn", "ngram-lstm"] {
        let values =
            "[network]\nngram = 2\n[training]\nepochs = 4\nrate = 0.01\nbatch = { proteins = 2 }";
        let trainer = build_trainer(Config::preset(preset).unwrap().overlay(values).unwrap());
        let directory = tempfile::tempdir().unwrap();
        trainer
            .train(&synthetic_proteins(40, 1), Some(&validation), &directory)
            .unwrap();
        let model = Model::load(&directory).unwrap();
        assert_eq!(
            model.description().tokenizer.vocabulary_size(),
            21 + 20 * 20
        );
        assert!(
            measure_accuracy(&model) > 80.0,
            "{preset}: {}",
            measure_accuracy(&model)
        );
        assert!(!predict_in_f32(&model, &unseen).has_eight_states());
    }
}

#[test]
fn cross_validation_scores_each_protein_once() {
    let mut trainer = build_trainer(make_tiny_config().set("training.epochs=1").unwrap());
    let proteins = synthetic_proteins(21, 1);
    let directory = tempfile::tempdir().unwrap();
    let second = trainer
        .cross_validate(&proteins, 3, Some(2), &directory)
        .unwrap();
    assert_eq!(FoldSummary::new(&second).q3, None);
    trainer.resume = true;
    let folds = trainer
        .cross_validate(&proteins, 3, None, &directory)
        .unwrap();
    assert_eq!(second[0].report(), folds[1].report());
    let residue_count: u64 = folds.iter().map(|fold| fold.report().residues).sum();
    assert_eq!(
        residue_count as usize,
        proteins.iter().map(Protein::len).sum::<usize>()
    );
}

#[test]
fn search_ends_by_training_the_best_config() {
    let grid =
        ["training.rate=1e-7,0.02", "network.dense=[],[8,8]"].map(|axis| axis.parse().unwrap());
    let directory = tempfile::tempdir().unwrap();
    let search = build_trainer(make_tiny_config())
        .search(&grid, None, &synthetic_proteins(40, 1), None, &directory)
        .unwrap();
    assert_eq!(search.trials.len(), 4);
    assert_eq!(search.trials[search.best].settings[0], "training.rate=0.02");
    let model = Model::load(&directory).unwrap();
    assert_eq!(model.description().config.training.rate, 0.02);
    assert!(measure_accuracy(&model) > 80.0);
}
