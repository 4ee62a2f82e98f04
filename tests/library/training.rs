use std::{
    fs,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use approx::assert_relative_eq;
use pleated::{
    Error, Logits, Model, Protein, Targets, Tasks,
    backend::Cpu,
    burn::tensor::Tensor,
    data::{Accessibility, State},
    diagnostics::synthetic_proteins,
    model::ProfileUse,
    train::{Event, Teacher},
};

use crate::support::{
    build_trainer, make_tiny_config, make_ubiquitin, measure_accuracy, predict_in_f32,
    run_on_threads, train_in_directory, train_model,
};

#[test]
fn network_and_each_ablation_learn() {
    let mut checksums = vec![];
    for setting in [
        "network.cell=gru-reset-before",
        "network.cell=gru",
        "network.cell=lstm",
        "network.cell=rnn",
        "network.embedding=0",
        "network.convolutions=[]",
        "network.bidirectional=false",
        "network.layers=1",
        "network.local_features=false",
        "network.accessibility=false",
        "network.three_states=true",
        "training.schedule=plateau",
        "training.l2=0.001",
    ] {
        let model = train_model(&build_trainer(make_tiny_config().set(setting).unwrap()));
        assert!(
            measure_accuracy(&model) > 80.0,
            "{setting}: {}",
            measure_accuracy(&model)
        );
        checksums.push(format!("{:?}", predict_in_f32(&model, &make_ubiquitin())));
    }
    checksums.sort();
    checksums.dedup();
    assert_eq!(checksums.len(), 13, "each setting changes the result");
}

#[test]
fn weights_depend_on_seed_and_not_on_thread_count() {
    let run = |threads, seed| {
        run_on_threads(threads, || {
            train_model(&build_trainer(make_tiny_config().set(seed).unwrap()))
        })
    };
    let first = run(1, "training.seed=1");
    assert_eq!(first.checksum(), run(3, "training.seed=1").checksum());
    let other = run(1, "training.seed=2");
    assert_ne!(
        predict_in_f32(&first, &make_ubiquitin()),
        predict_in_f32(&other, &make_ubiquitin())
    );
}

#[test]
fn run_interrupted_within_epochs_matches_uninterrupted_run() {
    let (directory, mut interrupted) = (
        tempfile::tempdir().unwrap(),
        build_trainer(make_tiny_config()),
    );
    let steps = AtomicUsize::new(1);
    (interrupted.resume, interrupted.checkpoint_interval) = (true, Duration::ZERO);
    interrupted.observer = Arc::new(move |event| {
        if matches!(event, Event::Step { .. })
            && steps.fetch_add(1, Ordering::Relaxed).is_multiple_of(11)
        {
            resume_unwind(Box::new("stopped"));
        }
    });
    let attempts = (0..).map(|_| {
        catch_unwind(AssertUnwindSafe(|| {
            train_in_directory(&interrupted, directory.path())
        }))
    });
    let (interruption_count, model) = attempts
        .enumerate()
        .find_map(|(index, result)| Some((index, result.ok()?)))
        .unwrap();
    assert!(interruption_count >= 4);
    assert_eq!(
        model.unwrap().checksum(),
        train_model(&build_trainer(make_tiny_config())).checksum()
    );
}

#[test]
fn non_finite_loss_stops_training_and_keeps_checkpoint() {
    // Each step multiplies the weights by -3: they outlast the first epoch, but not many.
    let values = "[training]\nschedule = 'plateau'\nepochs = 50\nweight_decay = 200.0\nbatch = { proteins = 32 }";
    let (directory, mut trainer) = (
        tempfile::tempdir().unwrap(),
        build_trainer(make_tiny_config().overlay(values).unwrap()),
    );
    let Err(Error::Diverged { epoch }) = train_in_directory(&trainer, directory.path()) else {
        panic!("training should diverge");
    };
    assert!(epoch > 1 && !directory.path().join("model.safetensors").exists());
    (trainer.resume, trainer.config.training.epochs) = (true, epoch - 1);
    let model = train_in_directory(&trainer, directory.path()).unwrap();
    assert_eq!(model.description().record.epochs, epoch - 1);
}

#[test]
fn run_directory_rejects_overwriting_and_other_runs() {
    let (directory, mut trainer) = (
        tempfile::tempdir().unwrap(),
        build_trainer(make_tiny_config()),
    );
    let model = train_in_directory(&trainer, directory.path()).unwrap();
    let assert_rejected = |result: pleated::Result<Model>, cause: &str| match result {
        Err(error @ Error::Occupied { .. }) => {
            assert!(error.to_string().contains(cause), "{error}")
        }
        other => panic!("{:?}", other.map(|model| model.checksum())),
    };
    assert_rejected(train_in_directory(&trainer, directory.path()), "resume");
    trainer.resume = true;
    assert_rejected(
        trainer.train(&synthetic_proteins(30, 9), None, directory.path()),
        "the training data (DATA) differs",
    );
    trainer.config.training.rate /= 2.0;
    assert_rejected(
        train_in_directory(&trainer, directory.path()),
        "training.rate is 0.01, but the saved run has 0.02",
    );
    fs::remove_file(directory.path().join("checkpoint.safetensors")).unwrap();
    assert_rejected(
        train_in_directory(&trainer, directory.path()),
        "no checkpoint",
    );
    assert_eq!(
        Model::load(directory.path()).unwrap().checksum(),
        model.checksum()
    );
}

#[test]
fn joint_loss_counts_labelled_residues_only() {
    let unlabelled = Protein::new("unlabelled", "AAA").unwrap();
    let states = unlabelled
        .clone()
        .with_states(vec![Some(State::ALL[0]), None, Some(State::ALL[3])])
        .unwrap();
    let classes = vec![None, None, Some(Accessibility::new(true, true))];
    let both = states.clone().with_accessibility(classes).unwrap();
    let tasks = Tasks::default();
    let loss = |protein| {
        let logits = Logits {
            values: Tensor::<Cpu, 2>::ones([6, 12], &Default::default()),
            tasks,
        };
        Targets::new([protein, &unlabelled], tasks)
            .joint_loss(&logits, 0.5)
            .into_scalar()
    };
    assert_relative_eq!(loss(&states), 8f32.ln(), epsilon = 1e-6);
    assert_relative_eq!(
        loss(&both),
        8f32.ln() + 0.5 * 4f32.ln() / 2.0,
        epsilon = 1e-6
    );
}

#[test]
fn model_uses_only_trained_inputs_and_tasks() {
    let with_profile = make_ubiquitin().with_substitution_profile();
    let model = train_model(&build_trainer(make_tiny_config()));
    assert_eq!(
        predict_in_f32(&model, &with_profile),
        predict_in_f32(&model, &make_ubiquitin())
    );
    assert!(
        predict_in_f32(&model, &make_ubiquitin())
            .accessibility()
            .is_none()
    );

    let proteins = synthetic_proteins(20, 1)
        .into_iter()
        .map(Protein::with_substitution_profile);
    let proteins: Vec<_> = proteins.collect();
    for (hidden, expected) in [(0.0, ProfileUse::Always), (0.5, ProfileUse::Optional)] {
        let mut trainer = build_trainer(make_tiny_config());
        trainer.config.data.hide_profile = hidden;
        let model = trainer
            .train(&proteins, None, tempfile::tempdir().unwrap())
            .unwrap();
        assert_eq!(model.description().profile, expected);
        let same = predict_in_f32(&model, &with_profile).probabilities()
            == predict_in_f32(&model, &make_ubiquitin()).probabilities();
        assert_eq!(same, expected == ProfileUse::Always);
    }
}

#[test]
fn distillation_accuracy_survives_fine_tuning() {
    let few = synthetic_proteins(1, 4);
    let learn = |trainer: &pleated::Trainer<Cpu>| {
        trainer
            .train(
                &few,
                Some(&synthetic_proteins(4, 2)),
                tempfile::tempdir().unwrap(),
            )
            .unwrap()
    };
    let mut student = build_trainer(
        make_tiny_config()
            .set("training.epochs=1")
            .unwrap()
            .set("distillation.epochs=3")
            .unwrap(),
    );
    assert!(measure_accuracy(&learn(&student)) < 40.0);

    let unlabelled = synthetic_proteins(40, 5).into_iter();
    student.teacher = Some(Arc::new(Teacher {
        model: train_model(&build_trainer(make_tiny_config())),
        proteins: unlabelled
            .map(|protein| Protein::new(protein.id(), protein.sequence()).unwrap())
            .collect(),
    }));
    let distilled = learn(&student);
    assert!(measure_accuracy(&distilled) > 80.0);

    (student.teacher, student.start) = (None, Some(distilled));
    student.config.training.rate = 1e-4;
    assert!(measure_accuracy(&learn(&student)) > 80.0);
}
