//! Golden tests: files that release 0.1.0 wrote give the results that it gave.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use approx::assert_abs_diff_eq;
use pleated::{
    Config, Model, Precision, Task, Trainer,
    backend::Cpu,
    data::{
        Reader, read_all,
        split::{Grouping, hold_out},
    },
    diagnostics::synthetic_proteins,
    train::{Event, Teacher},
};

use crate::support::{make_ubiquitin, predict_in_f32};

pub fn get_v1_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("format-1")
        .join(name)
}

fn assert_predicts_as_recorded(model: &Model) {
    let prediction = predict_in_f32(model, &make_ubiquitin());
    let recorded = fs::read_to_string(get_v1_path("ubiquitin.tsv")).unwrap();
    let rows: Vec<Vec<_>> = recorded
        .lines()
        .skip(1)
        .map(|line| line.split('\t').collect())
        .collect();
    assert_eq!(
        prediction.q8(),
        rows.iter().map(|row| row[3]).collect::<String>()
    );
    for (row, probabilities) in rows.iter().zip(prediction.probabilities()) {
        let recorded: Vec<f32> = row[6..14]
            .iter()
            .map(|cell| cell.parse().unwrap())
            .collect();
        assert_abs_diff_eq!(probabilities[..], recorded[..], epsilon = 1e-3);
    }
    assert!(prediction.rsa().is_none() && prediction.accessibility().is_none());
}

/// Every value in a safetensors file of `f32` tensors, which are stored in order of name.
fn read_values(path: &Path) -> Vec<f32> {
    let bytes = fs::read(path).unwrap();
    let (header_size, rest) = bytes.split_first_chunk().unwrap();
    let data = &rest[u64::from_le_bytes(*header_size) as usize..];
    data.as_chunks()
        .0
        .iter()
        .copied()
        .map(f32::from_le_bytes)
        .collect()
}

fn create_trainer(run: &str) -> Trainer<Cpu> {
    let config = fs::read_to_string(get_v1_path(run).join("config.toml")).unwrap();
    let mut trainer = Trainer::new(
        Config::default().overlay(&config).unwrap(),
        &Default::default(),
    );
    trainer.options.precision = Precision::F32;
    trainer.resume = true;
    trainer
}

/// Trains from `run`'s interrupted checkpoint, or from the start, and compares the final weights
/// and Adam moments with those of release 0.1.0. Returns the model and the number of optimizer steps.
fn assert_trains_as_recorded(
    mut trainer: Trainer<Cpu>,
    run: &str,
    is_resumed: bool,
) -> (Model, usize) {
    let (stored, directory) = (get_v1_path(run), tempfile::tempdir().unwrap());
    let checkpoint = directory.path().join("checkpoint.safetensors");
    if is_resumed {
        fs::copy(stored.join("interrupted.safetensors"), &checkpoint).unwrap();
        fs::copy(
            stored.join("config.toml"),
            directory.path().join("config.toml"),
        )
        .unwrap();
    }
    let step_count = Arc::new(AtomicUsize::new(0));
    let counter = step_count.clone();
    trainer.observer = Arc::new(move |event| {
        counter.fetch_add(
            matches!(event, Event::Step { .. }).into(),
            Ordering::Relaxed,
        );
    });
    let proteins = read_all(get_v1_path("model-labelled.tsv")).unwrap();
    let model = trainer.train(&proteins, None, &directory).unwrap();
    let expected = read_values(&stored.join("finished.safetensors"));
    // Exact on one instruction set; the tolerance covers rounding on another.
    assert_abs_diff_eq!(read_values(&checkpoint)[..], expected[..], epsilon = 1e-3);
    (model, step_count.load(Ordering::Relaxed))
}

fn assert_resumes_as_recorded(trainer: Trainer<Cpu>, run: &str) -> Model {
    let (model, resumed_steps) = assert_trains_as_recorded(trainer, run, true);
    assert!(resumed_steps > 10, "{resumed_steps} steps");
    model
}

#[test]
fn v1_model_keeps_its_checksum_and_predictions() {
    let model = Model::load(get_v1_path("")).unwrap();
    assert_eq!(
        model.checksum(),
        "2a328e2c55537bf74e625fc22dd941443f2880875e60b8f924f8acff96dc3f9d"
    );
    assert_predicts_as_recorded(&model);
    // Joining rewrites the model in the latest format version.
    assert_predicts_as_recorded(&Model::join([model]).unwrap());
}

#[test]
fn finished_v1_checkpoint_gives_the_recorded_model() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["checkpoint.safetensors", "config.toml"] {
        fs::copy(get_v1_path(name), directory.path().join(name)).unwrap();
    }
    let proteins = read_all(get_v1_path("model-labelled.tsv")).unwrap();
    let model = create_trainer("").train(&proteins, Some(&proteins), &directory);
    assert_predicts_as_recorded(&model.unwrap());
}

#[test]
fn resume_from_v1_fine_tuning_checkpoint_matches_uninterrupted_run() {
    let mut trainer = create_trainer("fine-tuning");
    trainer.start = Some(Model::load(get_v1_path("")).unwrap());
    let model = assert_resumes_as_recorded(trainer.clone(), "fine-tuning");
    // Release 0.1.0 fitted this on one protein, where a new run keeps the start model's.
    let temperature = model
        .description()
        .calibration
        .get_temperature(Task::States, false);
    assert_abs_diff_eq!(temperature, 0.5009, epsilon = 0.01);
    assert_trains_as_recorded(trainer, "fine-tuning", false);
}

#[test]
fn resume_from_v1_distillation_checkpoint_matches_uninterrupted_run() {
    let mut trainer = create_trainer("distillation");
    let reader = Reader::open(get_v1_path("model-labelled.tsv")).unwrap();
    let unlabelled = reader.without_labels();
    trainer.teacher = Some(Arc::new(Teacher {
        model: Model::pretrained("dcrnn").unwrap(),
        proteins: unlabelled.map(Result::unwrap).collect(),
    }));
    assert_resumes_as_recorded(trainer, "distillation");
}

#[test]
fn seeded_split_is_that_of_v1() {
    let (_, held_out) = hold_out(&synthetic_proteins(30, 1), 6, Grouping::Related, 7);
    assert_eq!(held_out, [2, 18, 22, 25, 26, 27]);
}
