//! Learning each task, and starting from another model.

use std::{fs, sync::Arc};

use approx::assert_abs_diff_eq;
use pleated::{
    Config, Model, Precision, Protein, Task, Tasks, Trainer,
    backend::Cpu,
    data::{Reduction, Report, State, State3, Track},
    diagnostics::synthetic_proteins,
    model::ProfileUse,
    train::{Event, Teacher},
};

use crate::support::{
    build_predictor, build_trainer, make_tiny_config, make_ubiquitin, predict_in_f32,
};

/// Proteins whose labels each follow from the residue, or from its predecessor.
fn create_labelled_proteins(count: usize, seed: u64) -> Vec<Protein> {
    let label = |protein: Protein| {
        let residues: Vec<_> = protein.residue_indices().collect();
        let map = |function: fn(u8) -> f32| {
            residues
                .iter()
                .map(|&residue| Some(function(residue)))
                .collect()
        };
        protein
            .with_areas(map(|residue| f32::from(residue % 4) * 30.0))?
            .with_disorder(
                residues
                    .iter()
                    .map(|residue| Some(residue % 5 == 0))
                    .collect(),
            )?
            .with_phi(map(|residue| {
                [-60.0, 175.0, -175.0][usize::from(residue % 3)]
            }))?
            .with_psi(map(|residue| [-45.0, 130.0][usize::from(residue % 2)]))
    };
    synthetic_proteins(count, seed)
        .into_iter()
        .map(|protein| label(protein).unwrap())
        .collect()
}

fn add_tracks(mut config: Config) -> Config {
    config.network.tracks = Track::ALL.into();
    config.network.dense = vec![48];
    (config.training.rsa_weight, config.training.disorder_weight) = (4.0, 2.0);
    (config.training.epochs, config.training.rate) = (6, 0.01);
    config
}

fn train_on(
    trainer: &Trainer<Cpu>,
    proteins: &[Protein],
    validation: &[Protein],
) -> pleated::Result<Model> {
    trainer.train(proteins, Some(validation), tempfile::tempdir().unwrap())
}

fn train_labelled(trainer: &Trainer<Cpu>) -> Model {
    train_on(
        trainer,
        &create_labelled_proteins(60, 1),
        &create_labelled_proteins(4, 2),
    )
    .unwrap()
}

fn evaluate(model: &Model, proteins: &[Protein]) -> Report {
    let evaluation =
        build_predictor::<Cpu>(model, Precision::F32).evaluate(proteins, Reduction::Usual);
    evaluation.unwrap().report()
}

fn assert_predicts_every_task(model: &Model) {
    let report = evaluate(model, &create_labelled_proteins(4, 3));
    assert!(
        report.q8.unwrap() > 70.0 && report.accessibility.unwrap() > 90.0,
        "{report}"
    );
    assert!(
        report.rsa_pcc.unwrap() > 0.8 && report.disorder_auc.unwrap() > 0.95,
        "{report}"
    );
    assert!(
        report.phi_mae.unwrap() < 20.0 && report.psi_mae.unwrap() < 20.0,
        "{report}"
    );
}

#[test]
fn every_task_is_learnt_from_labels_and_from_a_teacher() {
    let mut trainer = build_trainer(add_tracks(make_tiny_config()));
    let model = train_labelled(&trainer);
    assert_predicts_every_task(&model);
    assert!(
        model
            .description()
            .calibration
            .without_profile
            .contains_key(&Task::Disorder)
    );

    trainer.teacher = Some(Arc::new(Teacher {
        model,
        proteins: synthetic_proteins(60, 5),
    }));
    (
        trainer.config.distillation.epochs,
        trainer.config.training.epochs,
    ) = (6, 1);
    let student = train_on(
        &trainer,
        &synthetic_proteins(1, 4),
        &synthetic_proteins(4, 2),
    );
    assert_predicts_every_task(&student.unwrap());
}

#[test]
fn rows_may_have_any_subset_of_labels() {
    let mut proteins = synthetic_proteins(30, 1);
    for protein in create_labelled_proteins(30, 4) {
        let disorder = (0..protein.len()).map(|index| {
            protein
                .label(Track::Disorder, index)
                .map(|value| value > 0.5)
        });
        proteins.push(
            Protein::new(protein.id(), protein.sequence())
                .unwrap()
                .with_disorder(disorder.collect())
                .unwrap(),
        );
    }
    let model = train_on(
        &build_trainer(add_tracks(make_tiny_config())),
        &proteins,
        &synthetic_proteins(4, 2),
    )
    .unwrap();
    assert_eq!(
        model.description().trained_tasks,
        Tasks::new([Task::Disorder])
    );
    let report = evaluate(&model, &create_labelled_proteins(4, 3));
    assert!(
        report.disorder_auc.unwrap() > 0.95 && report.rsa_pcc.is_none(),
        "{report}"
    );
}

#[test]
fn three_state_network_trains_on_three_state_labels_and_reports_accessibility() {
    let reduce = |protein: Protein| {
        let states: Vec<Option<State3>> = protein
            .states()
            .unwrap()
            .iter()
            .map(|state| state.map(|state| Reduction::Usual.reduce(state)))
            .collect();
        protein.with_three_states(states).unwrap()
    };
    let proteins: Vec<_> = create_labelled_proteins(40, 1)
        .into_iter()
        .map(reduce)
        .collect();
    let error = train_on(
        &build_trainer(make_tiny_config()),
        &proteins,
        &proteins[..4],
    )
    .unwrap_err();
    assert!(
        error.to_string().contains("network.three_states=true"),
        "{error}"
    );
    let model = train_on(
        &build_trainer(make_tiny_config().set("network.three_states=true").unwrap()),
        &proteins,
        &proteins[..4],
    );
    let report = evaluate(&model.unwrap(), &create_labelled_proteins(4, 3));
    assert!(
        report.q3 > 80.0 && report.accessibility.unwrap() > 90.0,
        "{report}"
    );
}

#[test]
fn recurrent_layers_learn_what_convolutions_cannot_see() {
    // Each state is set by the last W or P, which is up to 12 residues before.
    let create_proteins = |count, seed| -> Vec<_> {
        let relabel = |protein: Protein| {
            let (mut sequence, mut states, mut state) = (String::new(), vec![], State::H);
            for (index, residue) in protein.residue_indices().enumerate() {
                if index % 12 == 0 {
                    state = [State::H, State::E][usize::from(residue % 2)];
                }
                sequence.push(match (index % 12, state) {
                    (0, State::H) => 'W',
                    (0, _) => 'P',
                    _ => 'L',
                });
                states.push(Some(state));
            }
            Protein::new(protein.id(), &sequence)
                .unwrap()
                .with_states(states)
                .unwrap()
        };
        synthetic_proteins(count, seed)
            .into_iter()
            .map(relabel)
            .collect()
    };
    let [with, without] = ["network.layers=1", "network.layers=0"].map(|setting| {
        let trainer = build_trainer(
            make_tiny_config()
                .set(setting)
                .unwrap()
                .set("training.epochs=6")
                .unwrap(),
        );
        let model = train_on(&trainer, &create_proteins(40, 1), &create_proteins(4, 2));
        evaluate(&model.unwrap(), &create_proteins(6, 3)).q3
    });
    assert!(
        with > 90.0 && without < 75.0,
        "{with} with recurrence, {without} without"
    );
}

#[test]
fn profile_is_learnt_when_only_it_determines_the_states() {
    let create_proteins = |count, seed| -> Vec<_> {
        let move_signal = |protein: Protein| {
            let states = protein.states().unwrap().to_vec();
            let rows = states.iter().map(|state| {
                std::array::from_fn(|column| {
                    if column == state.unwrap().index() {
                        0.95
                    } else {
                        0.1
                    }
                })
            });
            let uniform = Protein::new(protein.id(), &"L".repeat(protein.len())).unwrap();
            uniform
                .with_profile(rows.collect())
                .unwrap()
                .with_states(states)
                .unwrap()
        };
        synthetic_proteins(count, seed)
            .into_iter()
            .map(move_signal)
            .collect()
    };
    let trainer = build_trainer(
        make_tiny_config()
            .set("data.profile_variation=0.3")
            .unwrap(),
    );
    let model = train_on(&trainer, &create_proteins(40, 1), &create_proteins(4, 2)).unwrap();
    let proteins = create_proteins(4, 3);
    assert!(evaluate(&model, &proteins).q8.unwrap() > 90.0);
    let bare: Vec<_> = proteins.into_iter().map(Protein::without_profile).collect();
    assert!(evaluate(&model, &bare).q8.unwrap() < 30.0);
}

#[test]
fn per_cluster_limits_the_proteins_of_each_cluster_in_an_epoch() {
    let create_protein = |index: u64| {
        let protein = Protein::new(format!("p{index}"), &"MKVLE".repeat(4))
            .unwrap()
            .with_states(vec![Some(State::H); 20])
            .unwrap();
        // One cluster of 30, one of a single protein, and two proteins with no cluster.
        match index {
            0..31 => protein.with_cluster(index / 30),
            _ => protein,
        }
    };
    let proteins: Vec<_> = (0..33).map(create_protein).collect();
    let mut trainer = build_trainer(make_tiny_config().set("data.per_cluster=2").unwrap());
    trainer.observer = Arc::new(|event| {
        if let Event::Epoch(log) = event {
            assert_eq!(log.residues, (2 + 1 + 2) * 20);
        }
    });
    let model = train_on(&trainer, &proteins, &proteins[..1]).unwrap();
    assert_eq!(model.description().record.epochs, 3);
}

#[test]
fn fine_tuning_keeps_a_better_start_model_even_in_a_wider_network() {
    let start = train_labelled(&build_trainer(make_tiny_config()));
    let wider = "[network]\nembedding = 15\nhidden = 12\ndense = [24]\nconvolutions = [{ widths = [3, 5], channels = 13 }]";
    let mut trainer = build_trainer(make_tiny_config().overlay(wider).unwrap());
    trainer.start = Some(start.clone());
    let mislabel = |protein: Protein| {
        let states = vec![Some(State::C); protein.len()];
        protein.with_states(states).unwrap()
    };
    let mislabelled: Vec<_> = synthetic_proteins(20, 4)
        .into_iter()
        .map(mislabel)
        .collect();
    let model = train_on(&trainer, &mislabelled, &synthetic_proteins(2, 2)).unwrap();
    assert_eq!(model.description().record.best_epoch, 0);
    assert!(model.parameter_count() > start.parameter_count());
    assert_eq!(
        model.description().calibration,
        start.description().calibration
    );
    let [actual, expected] = [&model, &start].map(|model| predict_in_f32(model, &make_ubiquitin()));
    assert_abs_diff_eq!(
        actual.probabilities().as_flattened(),
        expected.probabilities().as_flattened(),
        epsilon = 1e-4
    );
}

#[test]
fn fine_tuning_adds_tasks_and_rejects_other_network_changes() {
    let mut tuner = build_trainer(add_tracks(make_tiny_config()));
    tuner.start = Some(train_labelled(&build_trainer(make_tiny_config())));
    assert_predicts_every_task(&train_labelled(&tuner));
    for setting in [
        "network.cell=gru",
        "network.hidden=8",
        "network.layers=3",
        "network.embedding=0",
        "network.ngram=2",
    ] {
        tuner.config = make_tiny_config().set(setting).unwrap();
        let proteins = synthetic_proteins(2, 1);
        let error = train_on(&tuner, &proteins, &proteins)
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(&setting.replace('=', " is ")[..14]),
            "{error}"
        );
    }
}

#[test]
fn corrupt_cache_shard_is_recomputed() {
    let cache = tempfile::tempdir().unwrap();
    let mut student = build_trainer(make_tiny_config().set("distillation.epochs=1").unwrap());
    let model = train_labelled(&build_trainer(
        make_tiny_config().set("training.epochs=1").unwrap(),
    ));
    student.teacher = Some(Arc::new(Teacher {
        model,
        proteins: synthetic_proteins(8, 5),
    }));
    student.cache = Some(cache.path().into());
    let proteins = synthetic_proteins(2, 1);
    let expected = train_on(&student, &proteins, &proteins).unwrap().checksum();
    let find_first = |directory: &_| {
        fs::read_dir::<&std::path::Path>(directory)
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path()
    };
    let shard = find_first(&find_first(cache.path()));
    let mut bytes = fs::read(&shard).unwrap();
    bytes[4096..8192].fill(0);
    fs::write(&shard, bytes).unwrap();
    assert_eq!(
        train_on(&student, &proteins, &proteins).unwrap().checksum(),
        expected
    );
}

#[test]
fn network_round_trips_through_a_model() {
    let model = train_labelled(&build_trainer(
        make_tiny_config().set("training.epochs=1").unwrap(),
    ));
    let network = model.network::<Cpu>(&Default::default()).unwrap();
    assert_eq!(
        predict_in_f32(&model.with_network(&network).unwrap(), &make_ubiquitin()),
        predict_in_f32(&model, &make_ubiquitin())
    );
    let rebuilt =
        Model::from_network(&network, &make_tiny_config().network, ProfileUse::Never).unwrap();
    assert_eq!(
        predict_in_f32(&rebuilt, &make_ubiquitin()).q8(),
        predict_in_f32(&model, &make_ubiquitin()).q8()
    );
    assert!(Model::from_network(&network, &Config::default().network, ProfileUse::Never).is_err());
}
