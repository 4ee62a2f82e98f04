//! `pleated evaluate` and `pleated compare`.

use serde_json::Value;

use crate::support::Sandbox;

fn run_json(sandbox: &Sandbox, arguments: &str) -> Value {
    serde_json::from_str(&sandbox.run_ok(&format!("{arguments} --json"))).unwrap()
}

#[test]
fn json_report_has_segment_and_per_protein_scores() {
    let report = run_json(&Sandbox::new(), "evaluate valid.tsv");
    let proteins = report["per_protein"].as_array().unwrap();
    let get_number = |value: &Value, key| value[key].as_f64().unwrap();
    let weighted = proteins
        .iter()
        .map(|scores| get_number(scores, "q8") * get_number(scores, "residues"));
    let pooled = weighted.sum::<f64>() / get_number(&report, "residues");
    assert_eq!(proteins.len(), 5);
    assert!((pooled - get_number(&report, "q8")).abs() < 1e-9);
    assert!(get_number(&report["segments"], "sov99") > 0.0);
}

#[test]
fn compare_takes_prediction_files_on_either_side_and_states_the_direction() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "truth.tsv",
        "id\tseq\tq8\na\tMKVLAE\tHHHHCC\nb\tWWYSTG\tEEEECC\n",
    );
    sandbox.write("right.fasta", ">a\nMKVLAE\nHHHHCC\n>b\nWWYSTG\nEEEECC\n");
    sandbox.write(
        "wrong/all.fasta",
        ">a\nMKVLAE\nCCCCCC\n>b\nWWYSTG\nEECCCC\n",
    );
    let command = "compare truth.tsv --first right.fasta --second-predictions wrong";
    let text = sandbox.run_ok(command);
    assert!(
        text.contains("difference = wrong minus right.fasta"),
        "{text}"
    );
    let row = text.lines().find(|line| line.starts_with("Q3")).unwrap();
    assert!(
        row.contains("-50.00") && row.ends_with("right.fasta"),
        "{text}"
    );
    assert_eq!(run_json(&sandbox, command)["first"], "right.fasta");

    sandbox.run_ok("predict valid.tsv -o own.tsv");
    let comparison = run_json(
        &sandbox,
        "compare valid.tsv --first-predictions own.tsv --second dcrnn",
    );
    assert_eq!(comparison["q8"]["difference"], 0.0);
}

#[test]
fn labels_that_are_not_predicted_are_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("disorder.tsv", "id\tseq\tdisorder\na\tMKVLAE\t110000\n");
    sandbox.write("states.fasta", ">a\nMKVLAE\nHHHHCC\n");
    let outcome = sandbox.run("evaluate disorder.tsv --predictions states.fasta");
    outcome.assert_error("states.fasta predicts none of the labels in disorder.tsv");
}
