//! Metrics of the real-valued tracks, and proteins with a subset of labels.

use approx::assert_abs_diff_eq;
use pleated_data::{
    Evaluation, Prediction, Protein, Reduction, Report, State3, Track, TrackMetric, compare,
};
use serde_json::{Value, json};

fn create_protein(length: usize) -> Protein {
    Protein::new("p", &"G".repeat(length)).unwrap()
}

fn predict_helix(protein: &Protein) -> Prediction {
    let row = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    Prediction::new(protein, vec![row; protein.len()], None)
}

/// A protein with disorder labels only (`?` is masked), and its prediction.
fn create_disorder_case(labels: &str, predicted: &[f32]) -> (Protein, Prediction) {
    let parse = |letter| (letter != '?').then_some(letter == '1');
    let protein = create_protein(labels.len())
        .with_disorder(labels.chars().map(parse).collect())
        .unwrap();
    let prediction = predict_helix(&protein).with_track(Track::Disorder, predicted.to_vec());
    (protein, prediction)
}

fn evaluate(cases: &[(Protein, Prediction)]) -> Evaluation {
    let mut evaluation = Evaluation::new(Reduction::Usual);
    for (protein, prediction) in cases {
        evaluation.add(protein, prediction).unwrap();
    }
    evaluation
}

fn compute_report(cases: &[(Protein, Prediction)]) -> Report {
    evaluate(cases).report()
}

#[test]
fn disorder_only_labels_give_pooled_scores_and_no_q3() {
    let report = compute_report(&[
        create_disorder_case("110?", &[0.95, 0.25, 0.25, 1.0]),
        create_disorder_case("00", &[0.05, 0.65]),
    ]);
    // Of 2 × 3 pairs, 4 are ordered and 1 is tied.
    assert_abs_diff_eq!(report.disorder_auc.unwrap(), 4.5 / 6.0);
    // TP 1, FN 1, FP 1, TN 2.
    assert_abs_diff_eq!(report.disorder_mcc.unwrap(), 1.0 / 6.0, epsilon = 1e-12);
    let calibration_error = report.disorder_calibration_error.unwrap();
    assert_abs_diff_eq!(calibration_error, 1.25 / 5.0, epsilon = 1e-6);
    let text = report.to_string();
    assert!(text.contains("0.7500") && !text.contains('Q'), "{text}");
    let value = serde_json::to_value(&report).unwrap();
    let keys = ["q8", "q3", "phi_mae", "proteins", "disorder_residues"];
    let values: Value = keys.iter().map(|&key| value[key].clone()).collect();
    assert_eq!(values, json!([null, null, null, 2, 5]));
}

#[test]
fn undefined_or_partly_predicted_track_has_no_score() {
    let one_class = compute_report(&[create_disorder_case("00", &[0.1, 0.9])]);
    assert_eq!(
        (one_class.disorder_auc, one_class.disorder_mcc),
        (None, None)
    );
    let constant = compute_report(&[create_disorder_case("01", &[0.1, 0.1])]);
    assert_eq!(constant.disorder_auc, Some(0.5));
    assert_eq!(constant.disorder_mcc, Some(0.0));
    let case = create_disorder_case("01", &[0.1, 0.9]);
    let without_track = (case.0.clone(), predict_helix(&case.0));
    assert_eq!(compute_report(&[without_track, case]).disorder_auc, None);
}

#[test]
fn angle_errors_wrap_and_rsa_is_correlated() {
    let protein = create_protein(3)
        .with_phi(vec![Some(170.0), None, Some(-60.0)])
        .and_then(|protein| protein.with_psi(vec![Some(-180.0), Some(0.0), None]))
        .and_then(|protein| protein.with_areas(vec![Some(0.0), Some(52.0), Some(500.0)]))
        .unwrap();
    let prediction = predict_helix(&protein)
        .with_track(Track::Phi, vec![-170.0, 0.0, -70.0])
        .with_track(Track::Psi, vec![180.0, 180.0, 0.0])
        .with_track(Track::Rsa, vec![0.0, 1.0, 0.5]);
    let report = compute_report(&[(protein, prediction)]);
    assert_eq!((report.phi_mae, report.psi_mae), (Some(15.0), Some(90.0)));
    assert_abs_diff_eq!(report.rsa_pcc.unwrap(), 0.5, epsilon = 1e-12);
}

#[test]
fn three_state_labels_give_q3_and_no_q8() {
    let protein = create_protein(2)
        .with_three_states(vec![Some(State3::H), Some(State3::C)])
        .unwrap();
    let prediction = predict_helix(&protein);
    let report = compute_report(&[(protein, prediction)]);
    assert_eq!((report.q8, report.q3), (None, 50.0));
}

#[test]
fn prediction_serializes_its_tracks() {
    let value = serde_json::to_value(create_disorder_case("0", &[0.25]).1).unwrap();
    assert_eq!(
        [&value["q8"], &value["disorder"], &value["rsa"]],
        [&json!("H"), &json!([0.25]), &Value::Null]
    );
}

#[test]
fn tracks_are_compared_protein_by_protein_in_any_order() {
    // On the first side, the last residue of each protein is ranked wrongly.
    let create_cases = |last_value: f32| -> Vec<_> {
        let create_case = |length| {
            let predicted = [vec![0.25; length], vec![0.75, last_value]].concat();
            create_disorder_case(&("0".repeat(length) + "11"), &predicted)
        };
        (1..=8).map(create_case).collect()
    };
    let (worse, mut better) = (create_cases(0.0), create_cases(1.0));
    better.reverse();
    let mut comparison = compare(&[evaluate(&worse)], &[evaluate(&better)]).unwrap();
    let (metric, auc) = &comparison.tracks[0];
    assert_eq!(
        (*metric, auc.difference, auc.interval.low),
        (TrackMetric::DisorderAuc, 0.5, 0.5)
    );
    assert!(auc.p_value < 0.01 && comparison.q3.is_none());
    comparison.names = ["old", "new"].map(String::from);
    let text = comparison.to_string();
    assert!(
        text.contains("difference = new minus old") && !text.contains('Q'),
        "{text}"
    );
    let rows: Vec<_> = text
        .lines()
        .filter(|line| line.starts_with("disorder"))
        .collect();
    assert!(
        rows.len() == 3 && rows.iter().all(|row| row.ends_with("new")),
        "{text}"
    );

    let reversed: Vec<_> = worse.iter().rev().cloned().collect();
    let tied = compare(&[evaluate(&worse)], &[evaluate(&reversed)]).unwrap();
    let interval = tied.tracks[1].1.interval;
    assert_abs_diff_eq!(
        [interval.low, interval.high][..],
        [0.0; 2][..],
        epsilon = 1e-12
    );
    let report = serde_json::to_value(compute_report(&worse)).unwrap();
    assert_eq!(report["per_protein"][0]["disorder_auc"], 0.5);
}
