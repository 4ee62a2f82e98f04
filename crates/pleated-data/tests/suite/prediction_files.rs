//! Directories of predictions, and the tracks and probabilities in prediction files.

use pleated_data::{Notices, Track, read_predictions, read_predictions_for};

use crate::support::*;

fn format_ss2(states: &str) -> String {
    let rows = (1..).zip("MKV".chars().zip(states.chars()));
    let rows = rows
        .map(|(position, (residue, state))| format!("{position} {residue} {state} 0.2 0.5 0.3\n"));
    format!(
        "# PSIPRED VFORMAT (PSIPRED V4.0)\n\n{}",
        rows.collect::<String>()
    )
}

#[test]
fn psipred_working_files_are_skipped_with_notice() {
    let directory = create_directory(&[
        ("p.fasta", ">p\nMKV\n"),
        (
            "p.horiz",
            "# PSIPRED HFORMAT\nConf: 111\nPred: CHH\n  AA: MKV\n",
        ),
        ("p.mtx", "3\nMKV\n2.670000e-03\n"),
        ("p.ss", &format_ss2("EEE")),
        ("p.ss2", &format_ss2("CHH")),
    ]);
    let (proteins, notices) = ([labelled("p", "MKV", "CHH")], Notices::default());
    let predictions = read_predictions_for(directory.path(), &proteins, &notices).unwrap();
    assert_eq!(
        predictions,
        read_predictions(directory.path().join("p.ss2")).unwrap()
    );
    assert_eq!(notices.take()[0].count, 3);
    assert!(read_predictions(directory.path().join("p.fasta")).is_err());
}

#[test]
fn conflicting_files_are_both_named() {
    let (helix, strand) = (format_ss2("CHH"), format_ss2("CEE"));
    let proteins = [labelled("p", "MKV", "CHH"), labelled("twin", "MKV", "CEE")];
    for [first, second] in [
        ["new/p.ss2", "old/p.ss2"],
        ["p.ss2", "p_old.ss2"],
        ["x.ss2", "y.ss2"],
    ] {
        let directory = create_directory(&[(first, &helix), (second, &strand)]);
        let error = read_predictions_for(directory.path(), &proteins[..1], &Notices::default());
        let message = error.unwrap_err().to_string();
        assert!(
            message.contains(first) && message.contains(second),
            "{message}"
        );
        assert_eq!(
            read_predictions(directory.path()).is_err(),
            first == "new/p.ss2"
        );
    }
    let directory = create_directory(&[("p.ss2", &helix), ("twin.ss2", &strand)]);
    let predictions =
        read_predictions_for(directory.path(), &proteins, &Notices::default()).unwrap();
    assert_eq!([predictions[0].q3(), predictions[1].q3()], ["CHH", "CEE"]);
}

#[test]
fn s4pred_confidence_rows_are_probabilities_and_not_labels() {
    let text = ">p\nMK\nCH\n0.7 0.1\n0.2 0.6\n0.1 0.3\n";
    let directory = create_directory(&[("p.fas", text)]);
    let prediction = read_predictions(directory.path()).unwrap().remove(0);
    assert_eq!(
        prediction.probabilities3().collect::<Vec<_>>(),
        [[0.2, 0.1, 0.7], [0.6, 0.3, 0.1]]
    );
    assert_eq!(
        (read(text)[0].sequence(), read(text)[0].has_labels()),
        ("MK", false)
    );
}

#[test]
fn tracks_are_read_from_tables_and_json() {
    let object = r#"{"id":"p","note":"}\"{","seq":"M","q3":"C","p3":[[0,0,1]],"rsa":[0.5],"disorder":[0.25],"phi":[-60],"psi":[140]}"#;
    for text in [
        "id\tpos\taa\tq3\trsa\tdisorder\tphi\tpsi\tresnum\tobserved\np\t1\tM\tC\t0.5\t0.25\t-60\t140\t7A\tH\n",
        "id, seq, n, rsa, asa, q3, p[q3_H], p[q3_E], p[q3_C], phi, psi, disorder\n>p,M,1,0.5,112,C,0,0,1,-60,140,0.25\n",
        object,
        &format!("[\n{object}\n]\n"),
    ] {
        let directory = create_directory(&[("out", text)]);
        let prediction = read_predictions(directory.path()).unwrap().remove(0);
        assert_eq!(
            Track::ALL.map(|track| prediction.track(track).unwrap()[0]),
            [0.5, 0.25, -60.0, 140.0]
        );
        assert!(!read(text)[0].has_labels(), "{text}");
    }
}
