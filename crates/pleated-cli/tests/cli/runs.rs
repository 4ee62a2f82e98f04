//! Run directories: what they record, and what `--resume` continues or rejects.

use std::{collections::BTreeMap, fs, path::PathBuf, process::Child};

use serde_json::Value;

use crate::support::{Sandbox, wait_until};

/// A config that trains in a fraction of a second.
const TINY: &str = "--preset small --config tiny.toml --epochs 1";
const BAGGING: &str = "--set ensemble.members=3 --set ensemble.validation_proteins=4";

/// The contents of every file under `directory`.
fn read_tree(sandbox: &Sandbox, directory: &str) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut files, mut pending) = (BTreeMap::new(), vec![sandbox.path(directory)]);
    while let Some(path) = pending.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => drop(files.insert(path.clone(), fs::read(&path).unwrap())),
        }
    }
    files
}

/// Asserts that `arguments` fail with `cause`, and change no file in `directory`.
#[track_caller]
fn assert_rejected(sandbox: &Sandbox, directory: &str, arguments: &str, cause: &str) {
    let before = read_tree(sandbox, directory);
    sandbox
        .run(&format!("{arguments} -o {directory}"))
        .assert_error(cause);
    assert!(read_tree(sandbox, directory) == before, "{arguments}");
}

#[track_caller]
fn assert_same_model(sandbox: &Sandbox, left: &str, right: &str) {
    let [left, right] =
        [left, right].map(|name| sandbox.read(&format!("{name}/model.safetensors")));
    assert!(left == right, "the models differ");
}

/// Starts a command, and returns once it has written `path`.
fn spawn_until_written(sandbox: &Sandbox, arguments: &str, path: &str) -> Child {
    let mut child = sandbox.command(arguments).spawn().unwrap();
    wait_until(|| sandbox.path(path).exists() || child.try_wait().unwrap().is_some());
    child
}

fn kill_and_wait(mut child: Child) {
    child.kill().unwrap();
    assert!(!child.wait().unwrap().success(), "it had already finished");
}

/// Turns a directory into one of release 0.1.0, which had no records and saved a member's config
/// with its derived seed.
fn remove_records(sandbox: &Sandbox, directory: &str) {
    for (path, bytes) in read_tree(sandbox, directory) {
        if !path.ends_with("run.json") {
            continue;
        }
        let record: Value = serde_json::from_slice(&bytes).unwrap();
        let config_path = path.with_file_name("config.toml");
        if record["kind"] == "member" {
            let model = pleated::Model::load(path.parent().unwrap()).unwrap();
            fs::write(config_path, model.description().config.to_toml().unwrap()).unwrap();
        } else if !path.with_file_name("model.safetensors").exists() {
            fs::remove_file(config_path).unwrap();
        }
        fs::remove_file(path).unwrap();
    }
}

fn remove_paths(sandbox: &Sandbox, paths: &[&str]) {
    for path in paths.iter().map(|name| sandbox.path(name)) {
        fs::remove_dir_all(&path)
            .or_else(|_| fs::remove_file(&path))
            .unwrap();
    }
}

#[test]
fn run_never_overwrites_an_input_or_a_foreign_file() {
    let sandbox = Sandbox::new();
    sandbox.write("run/config.toml", "# Mine.\n[training]\nepochs = 1\n");
    sandbox.write("logs/log.tsv", sandbox.read("train.tsv"));
    sandbox.write("data/train.tsv", sandbox.read("train.tsv"));
    for resume in ["", "--resume"] {
        let train = format!("train train.tsv {resume}");
        assert_rejected(
            &sandbox,
            "run",
            &format!("{train} --config run/config.toml"),
            "run/config.toml",
        );
        assert_rejected(&sandbox, "run", &train, "config.toml belongs to no run");
        assert_rejected(
            &sandbox,
            "logs",
            &format!("{train} --valid logs/log.tsv"),
            "logs/log.tsv",
        );
    }
    for command in [
        "train data",
        "cross-validate data",
        "search data --grid network.hidden=2,3",
    ] {
        sandbox
            .run(&format!("{command} -o data/run"))
            .assert_error("inside the input directory");
    }
    sandbox
        .run("train data --cache data/cache -o other")
        .assert_error("inside the input directory");
    assert_eq!(sandbox.list_names("data"), ["train.tsv"]);
}

#[test]
fn edited_config_is_applied_or_rejected_and_never_rewritten() {
    let sandbox = Sandbox::new();
    sandbox.run_ok(&format!("train train.tsv {TINY} -o run"));
    let saved = String::from_utf8(sandbox.read("run/config.toml")).unwrap();
    let edited = format!(
        "# Longer.\n{}",
        saved.replacen("epochs = 1\n", "epochs = 2\n", 1)
    );
    sandbox.write("run/config.toml", &edited);
    let resume = "train train.tsv --config run/config.toml --resume";
    assert!(
        sandbox
            .run(&format!("{resume} -o run"))
            .stderr
            .contains("epoch 2:")
    );
    assert_eq!(sandbox.read("run/config.toml"), edited.as_bytes());
    assert_rejected(
        &sandbox,
        "run",
        &format!("{resume} --epochs 3"),
        "run/config.toml",
    );
    sandbox.write("run/config.toml", saved.replace("hidden = 8", "hidden = 9"));
    let cause = "network.hidden is 9, but the saved run has 8";
    assert_rejected(&sandbox, "run", "train train.tsv --resume", cause);
}

#[test]
fn resume_rejects_every_other_kind_of_run() {
    let sandbox = Sandbox::new();
    let runs = [
        ("network", "train".to_owned(), "a single network"),
        ("ensemble", format!("train {BAGGING}"), "an ensemble"),
        (
            "member",
            format!("train {BAGGING} --member 2"),
            "ensemble member 2",
        ),
        ("tested", "train --test-share 0.2".into(), "test-share 0.2"),
        ("folds", "cross-validate --folds 2".into(), "2 folds"),
        (
            "search",
            "search --grid network.hidden=4,5".into(),
            "network.hidden=4,5",
        ),
    ];
    let others = [
        format!("train {BAGGING} --member 1"),
        "train --test-share 0.3".into(),
        "cross-validate --folds 3".into(),
        "cross-validate --folds 3 --fold 3".into(),
        "search --grid network.hidden=4,6".into(),
    ];
    for (directory, command, description) in &runs {
        sandbox.run_ok(&format!("{command} train.tsv {TINY} -o {directory}"));
        let resume = |command, data| format!("{command} {data} {TINY} --resume");
        assert_rejected(
            &sandbox,
            directory,
            &format!("{command} train.tsv {TINY}"),
            "resume it",
        );
        assert_rejected(
            &sandbox,
            directory,
            &resume(command, "train.tsv valid.tsv"),
            "training data",
        );
        assert_rejected(
            &sandbox,
            directory,
            &resume(command, "train.tsv --seed 1"),
            "training.seed is 1",
        );
        assert_rejected(
            &sandbox,
            directory,
            &resume(command, "train.tsv --teacher dcrnn --unlabelled one.fasta"),
            "--teacher",
        );
        assert_rejected(
            &sandbox,
            directory,
            "train valid.tsv --resume",
            "cannot resume",
        );
        assert_rejected(
            &sandbox,
            directory,
            "join network",
            "choose another directory",
        );
        for other in &others {
            assert_rejected(
                &sandbox,
                directory,
                &resume(other, "train.tsv"),
                description,
            );
        }
    }
    let cause = "ensemble.members is 2, but the saved run has 3";
    assert_rejected(
        &sandbox,
        "ensemble",
        "train train.tsv --set ensemble.members=2 --resume",
        cause,
    );
    assert_rejected(
        &sandbox,
        "network",
        "train train.tsv --valid valid.tsv --resume",
        "--valid",
    );
}

#[test]
fn joined_directory_is_not_trained_in() {
    let sandbox = Sandbox::new();
    for member in [1, 2] {
        sandbox.run_ok(&format!(
            "train train.tsv {TINY} {BAGGING} --member {member} -o both/member-{member}"
        ));
    }
    sandbox.run_ok("join both/member-1 both/member-2 -o both");
    for has_record in [true, false] {
        for flags in [
            "valid.tsv".to_owned(),
            format!("train.tsv {TINY} {BAGGING}"),
        ] {
            assert_rejected(
                &sandbox,
                "both",
                &format!("train {flags} --resume"),
                "a joined ensemble",
            );
        }
        if has_record {
            remove_records(&sandbox, "both");
        }
    }
}

#[test]
fn running_search_is_locked_and_recorded_from_its_start() {
    let sandbox = Sandbox::new();
    let search = format!("search train.tsv {TINY} --grid training.epochs=100000,100001");
    let child = spawn_until_written(&sandbox, &format!("{search} -o run"), "run/run.json");
    let outputs = [
        &format!("{search} --resume"),
        "train valid.tsv --resume",
        "join dcrnn",
    ]
    .map(|arguments| sandbox.run(&format!("{arguments} -o run")));
    kill_and_wait(child);
    outputs[0].assert_error("another run is using it");
    outputs[1].assert_error("it holds a search");
    outputs[2].assert_error("it holds a search");
    assert_rejected(
        &sandbox,
        "run",
        "train valid.tsv --resume",
        "it holds a search",
    );
}

#[test]
fn killed_ensemble_resumes_without_its_flags() {
    let sandbox = Sandbox::new();
    let train = format!("train train.tsv --valid valid.tsv {TINY} {BAGGING} --seed 5");
    sandbox.run_ok(&format!("{train} -o uninterrupted"));
    kill_and_wait(spawn_until_written(
        &sandbox,
        &format!("{train} -o killed"),
        "killed/run.json",
    ));
    assert!(!sandbox.path("killed/model.safetensors").exists());
    sandbox.run_ok("train train.tsv --resume -o killed");
    assert_same_model(&sandbox, "killed", "uninterrupted");
}

#[test]
fn member_seed_is_derived_once() {
    let sandbox = Sandbox::new();
    let train = format!("train train.tsv {BAGGING} --member 2 --resume");
    sandbox.run_ok(&format!("{train} {TINY} -o expected"));
    sandbox.run_ok(&format!("{train} --config expected/config.toml -o copy"));
    assert_same_model(&sandbox, "copy", "expected");
    // As if killed before the first checkpoint, then after it.
    remove_paths(&sandbox, &["copy/checkpoint.safetensors"]);
    for command in [&train, &train, "train train.tsv --resume"] {
        remove_paths(&sandbox, &["copy/model.safetensors"]);
        sandbox.run_ok(&format!("{command} -o copy"));
        assert_same_model(&sandbox, "copy", "expected");
    }
}

#[test]
fn experiments_resume_without_their_flags() {
    let sandbox = Sandbox::new();
    for (command, flags, removed) in [
        ("train", "--test-share 0.3", "train/model.safetensors"),
        ("cross-validate", "--folds 3", "cross-validate/fold-3"),
        (
            "search",
            "--folds 2 --grid training.rate=1e-6,0.02",
            "search/trial-2",
        ),
    ] {
        let expected = sandbox.run_ok(&format!("{command} train.tsv {TINY} {flags} -o {command}"));
        remove_paths(&sandbox, &[removed]);
        assert_eq!(
            sandbox.run_ok(&format!("{command} train.tsv --resume -o {command}")),
            expected
        );
        assert!(sandbox.path(removed).exists());
    }
}

#[test]
fn directories_without_records_resume() {
    let sandbox = Sandbox::new();
    let train = format!("train train.tsv {TINY} {BAGGING} --seed 7");
    sandbox.run_ok(&format!("{train} -o expected"));
    sandbox.run_ok(&format!("{train} -o old"));
    remove_records(&sandbox, "old");
    assert_rejected(
        &sandbox,
        "old",
        "train train.tsv train.tsv --resume",
        "data",
    );
    assert_rejected(
        &sandbox,
        "old",
        "train train.tsv --set ensemble.members=1 --resume",
        "an ensemble",
    );
    assert_rejected(
        &sandbox,
        "old/member-2",
        "train train.tsv --member 3 --resume",
        "member 2",
    );
    remove_paths(
        &sandbox,
        &["old/config.toml", "old/model.safetensors", "old/member-3"],
    );
    remove_paths(&sandbox, &["old/member-2/model.safetensors"]);
    sandbox.run_ok("train train.tsv --member 2 --resume -o old/member-2");
    assert_same_model(&sandbox, "old/member-2", "expected/member-2");
    sandbox.run_ok("train train.tsv --resume -o old");
    assert_same_model(&sandbox, "old", "expected");
}

#[test]
fn invalid_run_does_not_block_the_corrected_command() {
    let sandbox = Sandbox::new();
    let train = format!("train train.tsv {TINY} --resume -o run");
    sandbox
        .run(&format!("{train} --set data.validation_share=0.999"))
        .assert_error("too few");
    sandbox.run_ok(&train);
}

#[test]
fn cross_validation_reports_spread_members_and_out_of_fold_predictions() {
    let sandbox = Sandbox::new();
    let command = format!("cross-validate train.tsv {TINY} --folds 3 -o folds");
    let jobs = [1, 3].map(|fold| {
        sandbox
            .command(&format!("{command} --fold {fold}"))
            .spawn()
            .unwrap()
    });
    for job in jobs {
        let output = job.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    assert_rejected(
        &sandbox,
        "folds",
        &format!("cross-validate train.tsv {TINY} --fold 2"),
        "3 folds",
    );
    let table = sandbox.run_ok(&format!("{command} --resume"));

    let file: Value = serde_json::from_slice(&sandbox.read("folds/cross-validation.json")).unwrap();
    let folds = file["folds"].as_array().unwrap();
    let get_scores = |key| {
        folds
            .iter()
            .map(move |fold: &Value| fold["scores"][key].as_f64().unwrap())
    };
    let mean = get_scores("q8").sum::<f64>() / 3.0;
    let sd = (get_scores("q8").map(|q8| (q8 - mean).powi(2)).sum::<f64>() / 2.0).sqrt();
    assert!(
        table.contains(&format!("\nmean\t\t\t{mean:.2}\t")),
        "{table}"
    );
    assert!(table.contains(&format!("\nsd\t\t\t{sd:.2}\t")), "{table}");

    let members = folds
        .iter()
        .flat_map(|fold| fold["members"].as_array().unwrap());
    let mut ids: Vec<_> = members.map(|id| id.as_str().unwrap().to_owned()).collect();
    let mut expected_ids: Vec<_> = (0..40).map(|index| format!("synthetic_{index}")).collect();
    ids.sort();
    expected_ids.sort();
    assert_eq!(ids, expected_ids);

    let report = sandbox.run_ok("evaluate train.tsv --predictions folds/out-of-fold.tsv --json");
    let pooled = serde_json::from_str::<Value>(&report).unwrap()["q8"]
        .as_f64()
        .unwrap();
    let correct: f64 = get_scores("q8")
        .zip(get_scores("residues"))
        .map(|(q8, count)| q8 * count)
        .sum();
    assert!((pooled - correct / get_scores("residues").sum::<f64>()).abs() < 1e-6);
}

#[test]
fn search_rejects_trials_with_incomparable_scores() {
    let sandbox = Sandbox::new();
    for (flags, cause) in [
        ("--grid network.three_states=true,false", "Q3 against Q8"),
        (
            "--grid data.max_length=100,1000 --folds 2",
            "different proteins",
        ),
        (
            "--grid network.hidden=2,3 --grid network.hidden=4",
            "network.hidden twice",
        ),
    ] {
        sandbox
            .run(&format!("search train.tsv {TINY} {flags} -o run"))
            .assert_error(cause);
    }
    assert!(!sandbox.path("run").exists());
}

#[test]
fn excluded_proteins_and_a_reduced_validation_size_are_reported() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "extra.tsv",
        "id\tseq\tq8\nblank\tMKVLAWHE\t\nfull\tMKVLAWHD\tCHHHHHHC\n",
    );
    let train = format!("train train.tsv extra.tsv {TINY} --set ensemble.members=2 -o run");
    let output = sandbox.run(&train);
    let exclusion = "excluded 1 of 42 proteins: no labelled residue (the first is blank)";
    assert_eq!(
        output.stderr.matches(exclusion).count(),
        1,
        "{}",
        output.stderr
    );
    assert!(
        output
            .stderr
            .contains("512 is too many for 41 proteins; each member holds out 4")
    );
    let model = pleated::Model::load(sandbox.path("run")).unwrap();
    assert_eq!(model.description().config.ensemble.validation_proteins, 4);
    sandbox.run_ok(&format!("{train} --resume"));
}
