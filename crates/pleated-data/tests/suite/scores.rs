//! Metrics, and comparisons between runs.

use approx::assert_abs_diff_eq;
use pleated_data::sov::{SovVariant, compute_overlap};
use pleated_data::{
    Accessibility, CompareError, Evaluation, Prediction, Protein, Reduction, ScoreError, compare,
    pair, read_predictions,
};

use crate::support::*;

fn evaluate(reduction: Reduction, cases: &[(&str, &str)]) -> Evaluation {
    let mut evaluation = Evaluation::new(reduction);
    for (truth, predicted) in cases {
        let protein = labelled("p", &"M".repeat(truth.len()), truth);
        evaluation
            .add(&protein, &predict(&protein, predicted))
            .unwrap();
    }
    evaluation
}

#[test]
#[ignore = "needs PLEATED_SHARED"]
fn shared_data_sov_matches_published_values() {
    let path = get_shared_path("formats/sov/vectors.tsv");
    let mut checked = 0;
    for row in table(path) {
        let truth: Vec<_> = row["reference"].bytes().map(Some).collect();
        let only = (row["state"] != "all").then(|| row["state"].as_bytes()[0]);
        let sov99 = if row["variant"] == "delta0" {
            SovVariant::Zero
        } else {
            SovVariant::Sov99
        };
        let refine = SovVariant::Refine {
            lambda: row["lambda"].parse().unwrap(),
        };
        for (column, allowance) in [
            ("SOV99", sov99),
            ("SOV_refine", refine),
            ("own_SOV_refine", refine),
        ] {
            let Ok(expected) = row[column].parse() else {
                continue;
            };
            let score =
                compute_overlap(&truth, row["predicted"].as_bytes(), allowance, only).score();
            assert_abs_diff_eq!(score, expected, epsilon = 0.00051);
            checked += 1;
        }
    }
    assert!(checked > 60);
}

#[test]
fn report_matches_manual_calculation() {
    let cases = [("HHHG?EEC", "HHCHHEEC"), ("??", "HH"), ("BT", "EC")];
    let report = evaluate(Reduction::Usual, &cases).report();
    assert_eq!(
        (report.proteins, report.residues, report.accessibility),
        (2, 9, None)
    );
    assert_abs_diff_eq!(report.q8.unwrap(), 500.0 / 9.0);
    assert_abs_diff_eq!(report.q3, 800.0 / 9.0);
    assert_eq!(report.confusion.unwrap()[0], [2, 0, 0, 0, 0, 0, 0, 1]);
    let eight = report.eight_states.as_ref().unwrap();
    let coil = &eight.classes[7];
    assert_eq!(
        (coil.state, coil.precision, coil.recall, coil.f1),
        ('C', 100.0 / 3.0, 100.0, 50.0)
    );
    assert_abs_diff_eq!(
        report.macro_f1,
        (200.0 / 3.0 + 80.0 + 50.0) / 6.0,
        epsilon = 1e-9
    );
    assert_abs_diff_eq!(
        eight.calibration_error.unwrap(),
        65.0 - 500.0 / 9.0,
        epsilon = 1e-4
    );
    // The helix is split in two (numerators 4 × 3/4 and 4 × 1/4, denominator 8); the other five residues match.
    assert_abs_diff_eq!(report.three_states.sov99, 900.0 / 13.0, epsilon = 1e-9);
    assert_abs_diff_eq!(
        report.three_states.sov99_mean,
        (700.0 / 11.0 + 100.0) / 2.0,
        epsilon = 1e-9
    );
    assert!(
        report
            .to_string()
            .contains("C          33.33  100.00   50.00      11.11")
    );

    let li_yu = evaluate(Reduction::LiYu, &cases).report();
    assert_abs_diff_eq!(li_yu.q3, 600.0 / 9.0);
    assert_eq!(serde_json::to_value(li_yu).unwrap()["reduction"], "li-yu");
}

#[test]
fn q3_sums_probabilities_and_accessibility_skips_unlabelled_residues() {
    let classes = vec![Some(Accessibility::Exposed), None];
    let protein = labelled("p", "MK", "HH")
        .with_accessibility(classes)
        .unwrap();
    let rows = vec![[0.3, 0.3, 0.0, 0.0, 0.0, 0.0, 0.0, 0.4]; 2];
    let prediction = Prediction::new(&protein, rows, Some(vec![[0.0, 0.0, 0.0, 1.0]; 2]));
    assert_eq!(
        (prediction.q8(), prediction.q3()),
        ("CC".into(), "HH".into())
    );
    assert_eq!(
        (prediction.conf(), prediction.conf3()),
        (vec![0.4; 2], vec![0.6; 2])
    );
    let mut evaluation = Evaluation::new(Reduction::Usual);
    evaluation.add(&protein, &prediction).unwrap();
    let report = evaluation.report();
    assert_eq!(
        (report.q8, report.q3, report.accessibility),
        (Some(0.0), 100.0, Some(100.0))
    );
}

#[test]
fn unlabelled_protein_and_wrong_sequence_are_rejected() {
    let (unlabelled, other) = (Protein::new("p", "MK").unwrap(), labelled("p", "MW", "HH"));
    let mut evaluation = Evaluation::new(Reduction::Usual);
    assert!(matches!(
        evaluation.add(&unlabelled, &predict(&unlabelled, "HH")),
        Err(ScoreError::Unlabelled { .. })
    ));
    assert!(matches!(
        evaluation.add(&other, &predict(&unlabelled, "HH")),
        Err(ScoreError::OtherSequence { .. })
    ));
    assert_eq!(
        (evaluation.report().residues, evaluation.report().q3),
        (0, 0.0)
    );
}

#[test]
fn three_state_prediction_file_gets_no_q8() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, ">renamed\nMXV\nHHC\n>b\nWW\nCC\n>c\nWW\nEE\n").unwrap();
    let predictions = read_predictions(&file).unwrap();
    let proteins = [
        labelled("a", "MUV", "GHH"),
        labelled("c", "WW", "EB"),
        labelled("d", "D", "C"),
    ];
    let pairing = pair(&proteins, &predictions);
    assert_eq!(pairing.unpredicted, [&proteins[2]]);
    let mut evaluation = Evaluation::new(Reduction::Usual);
    for (protein, prediction) in pairing.pairs {
        evaluation.add(protein, prediction).unwrap();
    }
    let report = evaluation.report();
    assert_eq!(
        (report.q8, report.q3, report.three_states.calibration_error),
        (None, 80.0, None)
    );
    assert!(!report.to_string().contains("Q8"));
}

#[test]
fn interval_resamples_proteins() {
    // 400 Bernoulli trials have a standard error of 2.5 points, however long each protein is.
    let cases = [("HHHHHHHH", "HHHHHHHH"), ("HHHHHHHH", "CCCCCCCC")].repeat(200);
    let evaluation = evaluate(Reduction::Usual, &cases);
    let interval = evaluation.report().three_states.interval;
    assert_abs_diff_eq!(
        [interval.low, interval.high][..],
        [45.1, 54.9][..],
        epsilon = 0.6
    );
    assert_eq!(evaluation.report(), evaluation.report());
}

#[test]
fn comparisons_are_paired() {
    let truths: Vec<_> = (1..=6).map(|length| "H".repeat(length) + "EE").collect();
    let run = |ending: &str, reversed: bool| {
        let predicted: Vec<_> = truths
            .iter()
            .map(|truth| truth.replace("EE", ending))
            .collect();
        let mut cases: Vec<_> = truths
            .iter()
            .zip(&predicted)
            .map(|(t, p)| (t.as_str(), p.as_str()))
            .collect();
        if reversed {
            cases.reverse();
        }
        evaluate(Reduction::Usual, &cases)
    };
    let point = 600.0 / 33.0;
    let better = compare(&[run("CC", false)], &[run("EC", true)])
        .unwrap()
        .q8
        .unwrap();
    assert_abs_diff_eq!(better.difference, point, epsilon = 1e-9);
    assert!(
        0.0 < better.interval.low && better.interval.low < point && point < better.interval.high
    );
    // Of the 64 ways to swap six equal gains, two are as extreme.
    assert_abs_diff_eq!(better.p_value, 2.0 / 64.0, epsilon = 0.006);
    assert_eq!(better.run_error, None);

    let tied = compare(
        &[run("CC", false), run("EE", true)],
        &[run("EC", false), run("CE", false)],
    )
    .unwrap();
    let q3 = tied.q3.as_ref().unwrap();
    assert_eq!((q3.p_value, q3.interval.high), (1.0, 0.0));
    assert_abs_diff_eq!(q3.run_error.unwrap(), point, epsilon = 1e-9);
    assert!(tied.to_string().contains("81.82 ± 25.71"));

    let against = |other: &[Evaluation]| compare(&[run("CC", false)], other).unwrap_err();
    assert_eq!(against(&[]), CompareError::Empty);
    assert_eq!(
        against(&[evaluate(Reduction::Usual, &[("H", "H")])]),
        CompareError::OtherProteins
    );
    assert_eq!(
        against(&[evaluate(Reduction::LiYu, &[("H", "H")])]),
        CompareError::OtherReduction
    );
}

#[test]
fn report_scores_decoded_segments_and_each_protein() {
    let cases = [("CCCCCCCC", "CCCHCCCC"), ("GGG?", "HHHH")];
    let report = serde_json::to_value(evaluate(Reduction::Usual, &cases).report()).unwrap();
    assert_eq!(report["q3"], 1000.0 / 11.0);
    assert_eq!(
        report["segments"],
        serde_json::json!({"q3": 100.0, "sov99": 100.0, "sov_refine": 100.0})
    );
    assert_eq!(report["per_protein"][0]["q3"], 87.5);
    assert_eq!(
        report["per_protein"][1],
        serde_json::json!({"id": "p", "residues": 3, "q8": 0.0, "q3": 100.0, "sov99": 100.0})
    );
}
