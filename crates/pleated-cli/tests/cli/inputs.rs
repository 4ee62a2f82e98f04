//! The input flags, and the notices that reach standard error.

use std::fs::File;

use crate::support::{CommandOutput, Sandbox, TRAIN, UBIQUITIN};

#[test]
fn input_format_resolves_ambiguous_input() {
    let sandbox = Sandbox::new();
    sandbox.write("peptides.txt", "AAWKVLDEF\nGLCTLVAML\n");
    sandbox
        .run("predict peptides.txt")
        .assert_error("--input-format sequence or --input-format list");
    let count_proteins = |flags| {
        sandbox
            .run_ok(&format!("predict peptides.txt --format fasta {flags}"))
            .matches('>')
            .count()
    };
    assert_eq!(count_proteins("--input-format list --sequence MKV"), 3);
    assert_eq!(count_proteins("--input-format sequence"), 1);
}

#[test]
fn columns_apply_to_evaluation_and_training() {
    let sandbox = Sandbox::new();
    let expected = sandbox.evaluate_q8("");
    for name in ["train.tsv", "valid.tsv"] {
        let text = String::from_utf8(sandbox.read(name)).unwrap();
        sandbox.write(name, text.replacen("seq\tq8", "protein\tstructure", 1));
    }
    sandbox
        .run("evaluate valid.tsv")
        .assert_error("--columns seq=NAME");
    let flags = "--columns seq=protein,q8=structure";
    assert_eq!(sandbox.evaluate_q8(flags), expected);
    sandbox.run_ok(&format!("{TRAIN} --epochs 1 --out model {flags}"));
}

#[test]
fn three_state_labels_give_q3_and_train_three_state_network() {
    let sandbox = Sandbox::new();
    let states = "CCEEEEECCCHHHHHHHHC".repeat(4);
    for name in ["train.tsv", "valid.tsv"] {
        sandbox.write(name, format!(">{name}\n{UBIQUITIN}\n{states}\n"));
    }
    sandbox.run_ok(&format!(
        "{TRAIN} --epochs 1 --out model --set network.three_states=true"
    ));
    for model in ["dcrnn", "model"] {
        let report = sandbox.run_ok(&format!("evaluate valid.tsv --json --model {model}"));
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        assert!(
            report["q8"].is_null() && report["q3"].is_number(),
            "{report}"
        );
    }
}

#[test]
fn shallow_alignments_are_counted_on_standard_error() {
    let sandbox = Sandbox::new();
    for name in ["msa/a.a3m", "msa/b.a3m"] {
        sandbox.write(name, ">101\nMKVLAW\n>hit\n-KVLAW\n");
    }
    let outcome = sandbox.run("predict msa");
    assert!(
        outcome.stderr.contains("note: 2 alignments too shallow"),
        "{}",
        outcome.stderr
    );
    assert_eq!(outcome.into_stdout().lines().count(), 1 + 2 * 6);
}

#[test]
fn prediction_directory_may_hold_query_fasta() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "results/valid.jsonl",
        sandbox.run_ok("predict valid.tsv --format jsonl"),
    );
    sandbox.write("results/query.fasta", sandbox.read("one.fasta"));
    assert_eq!(
        sandbox.evaluate_q8("--predictions results"),
        sandbox.evaluate_q8("")
    );
    let stderr = sandbox
        .run("evaluate valid.tsv --predictions results")
        .stderr;
    assert!(
        stderr.contains("1 file skipped") && stderr.contains("query.fasta"),
        "{stderr}"
    );
}

#[test]
fn labelled_data_is_read_from_standard_input() {
    let sandbox = Sandbox::new();
    let input = File::open(sandbox.path("train.tsv")).unwrap();
    let arguments = TRAIN.replace("train.tsv", "-") + " --epochs 1 --out piped";
    CommandOutput::from_command(sandbox.command(&arguments).stdin(input)).into_stdout();
    sandbox.run_ok(&format!("{TRAIN} --epochs 1 --out named"));
    assert_eq!(
        sandbox.run_ok("predict one.fasta --model piped"),
        sandbox.run_ok("predict one.fasta --model named")
    );
}

#[cfg(unix)]
#[test]
fn more_inputs_than_file_descriptors_are_read() {
    let sandbox = Sandbox::new();
    for index in 0..100 {
        sandbox.write(&format!("many/{index}.fasta"), format!(">p{index}\nMKV\n"));
    }
    let mut shell = std::process::Command::new("sh");
    shell.args([
        "-c",
        "ulimit -n 64 && \"$0\" predict many/*.fasta",
        env!("CARGO_BIN_EXE_pleated"),
    ]);
    assert_eq!(
        CommandOutput::from_command(shell.current_dir(sandbox.path(".")))
            .into_stdout()
            .lines()
            .count(),
        1 + 100 * 3
    );
}
