use std::{fs, thread::sleep, time::Duration};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::{Sandbox, TRAIN, wait_until};

#[test]
fn trained_model_is_evaluated_plotted_and_fine_tuned() {
    let sandbox = Sandbox::new();
    let output = sandbox.run(&format!("{TRAIN} --out model"));
    assert!(output.stderr.contains("epoch 3: loss"), "{}", output.stderr);
    assert_eq!(output.into_stdout(), "");
    assert!(sandbox.evaluate_q8("--model model --plot confusion.svg") > 90.0);
    for chart in ["confusion.svg", "model/curves.svg"] {
        assert!(sandbox.read(chart).starts_with(b"<svg"));
    }
    sandbox
        .run(&format!("{TRAIN} --out model"))
        .assert_error("resume");
    sandbox.run_ok("train train.tsv --valid valid.tsv --out model --resume --epochs 4");
    assert_eq!(
        String::from_utf8(sandbox.read("model/log.tsv"))
            .unwrap()
            .lines()
            .count(),
        5
    );
    sandbox.run_ok("train valid.tsv --from model --epochs 1 --out tuned");
    assert!(sandbox.evaluate_q8("--model tuned") > 90.0);
    sandbox
        .run("evaluate one.fasta")
        .assert_error("one.fasta: the input has no secondary structure labels");
}

#[test]
fn training_killed_twenty_times_matches_uninterrupted_run() {
    let sandbox = Sandbox::new();
    let train = |name| format!("{TRAIN} --epochs 20 --checkpoint-every 0 --resume --out {name}");
    let read_checkpoint = || fs::read(sandbox.path("killed/checkpoint.safetensors")).ok();
    let rng = &mut ChaCha8Rng::seed_from_u64(0);
    for kill_index in 0..20 {
        let before = read_checkpoint();
        let mut child = sandbox.command(&train("killed")).spawn().unwrap();
        // Each process completes a step, and is killed within its next few.
        wait_until(|| read_checkpoint() != before || child.try_wait().unwrap().is_some());
        sleep(Duration::from_micros(rng.random_range(0..5_000)));
        child.kill().unwrap();
        let is_interrupted = !child.wait().unwrap().success()
            && read_checkpoint() != before
            && !sandbox.path("killed/model.safetensors").exists();
        assert!(
            is_interrupted,
            "kill {kill_index} did not interrupt training"
        );
    }
    assert!(sandbox.run(&train("killed")).stderr.contains("epoch 20:"));
    sandbox.run_ok(&format!("{TRAIN} --epochs 20 --out uninterrupted"));
    assert!(
        sandbox.read("killed/model.safetensors") == sandbox.read("uninterrupted/model.safetensors")
    );
}

#[test]
fn directory_named_like_a_pretrained_model_needs_its_path() {
    let sandbox = Sandbox::new();
    sandbox.run_ok(&format!("{TRAIN} --out dcrnn"));
    sandbox
        .run("evaluate valid.tsv --model dcrnn")
        .assert_error("./dcrnn");
    assert!(sandbox.evaluate_q8("--model ./dcrnn") > 90.0);
    assert!(sandbox.evaluate_q8("") < 30.0);
}

#[test]
fn invalid_config_is_rejected_before_any_work() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.toml", "[network]\nhiden = 3\n");
    let output = sandbox.run("train train.tsv --config bad.toml --out model");
    output.assert_error("bad.toml");
    output.assert_error("line 2");
    assert!(!sandbox.path("model").exists());
}

#[test]
fn members_are_joined_and_compared() {
    let sandbox = Sandbox::new();
    for member in [1, 2] {
        sandbox.run_ok(&format!("{TRAIN} --set ensemble.members=2 --set ensemble.validation_proteins=3 --member {member} --out m{member}"));
    }
    sandbox.run_ok("join m1 m2 --out both");
    sandbox.run("join m1 --out both").assert_error("exists");
    let [joined, default] =
        ["both", "dcrnn"].map(|model| sandbox.evaluate_q8(&format!("--model {model}")));
    assert!(joined > 90.0 && default < 30.0);
    sandbox.run_ok("predict valid.tsv --model both -o predictions.tsv");
    assert_eq!(sandbox.evaluate_q8("--predictions predictions.tsv"), joined);
    let comparison = sandbox.run_ok("compare valid.tsv --first m1 m2 --second dcrnn");
    assert!(
        comparison.contains(&format!("{default:.2}")),
        "{comparison}"
    );
}
