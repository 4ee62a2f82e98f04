//! The layout of each format.

use std::fs;

use approx::assert_abs_diff_eq;
use pleated_data::{
    Annotations, Format, Prediction, Protein, Provenance, ResidueNumber, State, Track, Writer,
    read_predictions,
};
use serde_json::{Value, json};

use crate::support::*;

pub fn create_example(id: &str) -> [Prediction; 1] {
    let rows = vec![
        [0.25, 0.2, 0.0, 0.0, 0.0, 0.1, 0.1496, 0.3004],
        [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0],
    ];
    [Prediction::new(
        &Protein::new(id, "Mu").unwrap(),
        rows,
        Some(vec![[0.1, 0.2, 0.0, 0.7]; 2]),
    )]
}

fn get_line(format: Format, id: &str, index: usize) -> String {
    written(format, &create_example(id))
        .lines()
        .nth(index)
        .unwrap()
        .to_owned()
}

#[test]
fn rows_have_their_exact_layout() {
    assert!(get_line(Format::Tsv, "p", 0).starts_with("id\tpos\taa\tq8\tq3\tconf\t"));
    assert_eq!(
        get_line(Format::Tsv, "p", 1).replace('\t', " "),
        "p 1 M C C 0.300 0.250 0.200 0.000 0.000 0.000 0.100 0.150 0.300 0.450 0.000 0.550 3 0.100 0.200 0.000 0.700 NA NA NA NA"
    );
    assert_eq!(
        get_line(Format::Ss2, "p", 3),
        "   2 U E   0.000  0.000  1.000"
    );
    assert_eq!(written(Format::Fasta, &create_example("p")), ">p\nMU\nCE\n");
    assert_eq!(
        get_line(Format::Netsurfp, "p", 1),
        ">p,M,1,nan,nan,C,0.450,0.000,0.550,C,0.200,0.250,0.000,0.000,0.000,0.150,0.100,0.300,nan,nan,nan"
    );
}

#[test]
#[ignore = "needs PLEATED_SHARED"]
fn shared_data_psipred_files_round_trip() {
    let directory = get_shared_path("formats/predictions");
    let predictions = read_predictions(directory.join("psipred_example.ss2")).unwrap();
    let body = |text: String| -> Vec<String> {
        // PSIPRED takes its confidence before it rounds the probabilities.
        let shape = |line: &str| {
            if line.starts_with("Conf") {
                line.replace(char::is_numeric, "0")
            } else {
                line.into()
            }
        };
        text.split('\n').skip(1).map(shape).collect()
    };
    for format in [Format::Ss2, Format::Horiz] {
        let original =
            fs::read_to_string(directory.join(format!("psipred_example.{format}"))).unwrap();
        assert_eq!(body(written(format, &predictions)), body(original));
    }
}

#[test]
fn horiz_confidence_is_the_margin_between_the_top_two_states() {
    let rows = vec![[1.0, 0.0, 0.0], [0.1, 0.32, 0.58], [0.4, 0.45, 0.15]];
    let text = written(
        Format::Horiz,
        &[Prediction::three_state(
            &Protein::new("p", "MKV").unwrap(),
            rows,
        )],
    );
    assert!(
        text.ends_with(")\n\nConf: 920\nPred: HCE\n  AA: MKV\n      \n\n"),
        "{text}"
    );
}

#[test]
fn every_text_format_reads_back() {
    let mut rng = generator(2);
    let cases = [
        ("a", 1),
        ("a", 60),
        ("=1+\"2\",x", 130),
        ("sp|P1|(x)", 10_001),
    ];
    let eight = cases.map(|(id, length)| random_prediction(&mut rng, id, length));
    let three = eight.clone().map(|p| {
        Prediction::three_state(
            &Protein::new(p.id(), p.sequence()).unwrap(),
            p.probabilities3().collect(),
        )
    });
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out");
    for (format, predictions) in Format::ALL[..6]
        .iter()
        .flat_map(|&f| [(f, &eight), (f, &three)])
    {
        write_to(&path, format, predictions);
        let found = read_predictions(&path).unwrap();
        assert_eq!(found.len(), predictions.len(), "{format}");
        let keeps_eight = matches!(format, Format::Tsv | Format::Netsurfp | Format::Jsonl);
        for (found, original) in found.iter().zip(predictions) {
            assert_eq!(
                (found.id(), found.sequence(), found.q3()),
                (original.id(), original.sequence(), original.q3())
            );
            assert_eq!(
                found.has_eight_states(),
                keeps_eight && original.has_eight_states()
            );
            if keeps_eight {
                assert_eq!(found.q8(), original.q8());
                let [found, original] = [found, original].map(|p| p.probabilities().as_flattened());
                assert_abs_diff_eq!(found, original, epsilon = 0.000501);
            }
        }
    }
}

#[test]
fn markup_and_formulas_stay_text() {
    for formula in ["=1+1", "+1", "-1", "@SUM(A1)"] {
        assert!(get_line(Format::Tsv, formula, 1).starts_with(&format!("'{formula}\t")));
    }
    assert!(get_line(Format::Netsurfp, "a,=1", 1).starts_with("\">a,=1\",M"));
    let markup = "</script><!--<b>\"\n\t\\";
    let json: Value = serde_json::from_str(&get_line(Format::Jsonl, markup, 0)).unwrap();
    assert_eq!(json["id"], markup);
    let shape = |id, format| {
        let text = written(format, &create_example(id));
        (
            text.lines().count(),
            text.matches('\t').count(),
            matches!(format, Format::Html | Format::Svg).then(|| text.matches('<').count()),
        )
    };
    for format in Format::ALL {
        assert_eq!(shape(markup, format), shape("plain", format), "{format}");
    }
}

/// Chain B of a structure with every track: a helix, a gap, a strand, and an unresolved tail.
pub fn create_structure(id: &str) -> Prediction {
    let mut numbers: Vec<_> = [-1, 0, 1, 1, 20, 21, 22, 23, 24]
        .map(|number| {
            Some(ResidueNumber {
                number,
                insertion_code: None,
            })
        })
        .into();
    numbers[3].as_mut().unwrap().insertion_code = Some('A');
    numbers.push(None);
    let mut annotations = Annotations::default();
    annotations.description = Some("kinase; 50% <b>&</b>".into());
    annotations.chain = Some("B".into());
    annotations.residue_numbers = Some(numbers);
    annotations.observed_states = Some("HHHGEE????".chars().map(State::from_letter).collect());
    annotations.chain_breaks = vec![4];
    let protein = Protein::new(id, "GKVLAEWYSS").unwrap();
    predict(
        &protein.with_annotations(annotations).unwrap(),
        "HHHHEECCCC",
    )
    .with_profile_used(true)
    .with_track(Track::Rsa, vec![0.5; 10])
    .with_track(Track::Disorder, [vec![0.0625; 6], vec![0.75; 4]].concat())
    .with_track(Track::Phi, vec![-60.04; 10])
    .with_track(Track::Psi, [vec![179.96], vec![-0.01; 9]].concat())
}

pub fn write_with_provenance(format: Format, predictions: &[Prediction]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = Writer::new(file.reopen().unwrap(), format);
    writer.set_provenance(Provenance::new("my<model>", "abc123"));
    predictions
        .iter()
        .for_each(|prediction| writer.write(prediction).unwrap());
    writer.finish().unwrap();
    fs::read_to_string(file).unwrap()
}

/// The rows of a table from `first_column` on, with spaces between cells.
pub fn get_rows(format: Format, predictions: &[Prediction], first_column: usize) -> Vec<String> {
    let get_cells = |line: &str| {
        line.split('\t')
            .skip(first_column)
            .collect::<Vec<_>>()
            .join(" ")
    };
    written(format, predictions)
        .lines()
        .map(get_cells)
        .collect()
}

#[test]
fn tables_have_tracks_numbers_observed_states_and_gaps() {
    let structure = [create_structure("p")];
    let rows = get_rows(Format::Tsv, &structure, 22);
    assert_eq!(
        [0, 1, 4, 5, 10].map(|index| &*rows[index]),
        [
            "rsa disorder phi psi resnum observed gap_before",
            "0.500 0.063 -60.0 180.0 -1 H 0",
            "0.500 0.063 -60.0 0.0 1A G 0",
            "0.500 0.063 -60.0 0.0 20 E 1",
            "0.500 0.750 -60.0 0.0 NA NA 0",
        ]
    );
    assert_eq!(
        get_rows(Format::Segments, &structure, 0),
        [
            "id start end state conf resnum_start resnum_end gap_before",
            "p 1 4 H 0.750 -1 1A 0",
            "p 5 6 E 0.700 20 21 1",
            "p 7 10 C 0.750 22 NA 0",
        ]
    );
    assert_eq!(
        get_rows(Format::Summary, &structure, 0),
        [
            "id length helix strand coil disordered",
            "p 10 0.400 0.200 0.400 0.400"
        ]
    );
    assert_eq!(get_rows(Format::Summary, &create_example("p"), 5)[1], "NA");
    assert!(written(Format::Fasta, &structure).starts_with(">p gaps_before=5\n"));
    let netsurfp = written(Format::Netsurfp, &structure);
    let row = netsurfp.lines().nth(1).unwrap();
    assert!(
        row.starts_with(">p,G,1,0.500,52.0,H,") && row.ends_with(",-60.0,180.0,0.063"),
        "{row}"
    );
    assert!(!netsurfp.contains("nan"));
}

#[test]
fn numbering_columns_are_the_same_in_every_row() {
    let (plain, structure) = (create_example("a")[0].clone(), create_structure("b"));
    let rows = get_rows(Format::Tsv, &[structure.clone(), plain.clone()], 26);
    assert_eq!(rows[12], "2 NA 0");
    for is_enabled in [false, true] {
        let mut writer = Writer::new(std::io::sink(), Format::Tsv);
        if is_enabled {
            writer.enable_numbering();
        }
        writer.write(&plain).unwrap();
        writer.write(&structure).unwrap();
        assert_eq!(writer.omitted_numbering_count(), usize::from(!is_enabled));
    }
}

#[test]
fn json_is_an_array_of_the_jsonl_objects() {
    let ordered = create_example("a")[0]
        .clone()
        .with_track(Track::Disorder, vec![0.0; 2]);
    let predictions = [create_structure("p"), ordered];
    let array: Value =
        serde_json::from_str(&write_with_provenance(Format::Json, &predictions)).unwrap();
    let lines = write_with_provenance(Format::Jsonl, &predictions);
    let objects = lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(array, objects.collect::<Value>());
    for (pointer, expected) in [
        ("/0/model", json!("my<model>")),
        ("/0/checksum", json!("abc123")),
        ("/0/profile", json!(true)),
        ("/0/description", json!("kinase; 50% <b>&</b>")),
        ("/0/phi/0", json!(-60.0)),
        ("/0/resnum/3", json!("1A")),
        ("/0/observed", json!("HHHGEE????")),
        ("/0/gaps_before", json!([5])),
        (
            "/0/segments/1",
            json!({"start": 5, "end": 6, "state": "E", "conf": 0.7}),
        ),
        (
            "/0/disordered_regions",
            json!([{"start": 7, "end": 10, "conf": 0.75}]),
        ),
        ("/1/profile", json!(false)),
        ("/1/disordered_regions", json!([])),
    ] {
        assert_eq!(array.pointer(pointer), Some(&expected), "{pointer}");
    }
    assert_eq!(
        serde_json::from_str::<Value>(&written(Format::Json, &[])).unwrap(),
        json!([])
    );
}

#[test]
fn gff3_escapes_ids_and_attributes() {
    let text = write_with_provenance(Format::Gff3, &[create_structure(">a b;c")]);
    assert_eq!(
        text.replace('\t', " ").lines().skip(2).collect::<Vec<_>>(),
        [
            "##sequence-region %3Ea%20b%3Bc 1 10",
            "%3Ea%20b%3Bc Pleated polypeptide 1 10 . . . Name=>a b%3Bc;Note=kinase%3B 50%25 <b>%26</b>;\
             model=my<model>;checksum=abc123;profile=true;gaps_before=5",
            "%3Ea%20b%3Bc Pleated peptide_helix 1 4 0.750 . . Name=helix;resnum_start=-1;resnum_end=1A",
            "%3Ea%20b%3Bc Pleated beta_strand 5 6 0.700 . . Name=strand;resnum_start=20;resnum_end=21",
            "%3Ea%20b%3Bc Pleated intrinsically_unstructured_polypeptide_region 7 10 0.750 . . \
             Name=disordered;resnum_start=22",
            "###",
        ]
    );
}

#[test]
#[ignore = "needs genometools"]
fn genometools_validates_gff3() {
    let mut predictions: Vec<_> = ["p", "", "##FASTA", ">a b;c=d,e\t%", "α/94-103"]
        .map(create_structure)
        .into();
    predictions.push(random_prediction(&mut generator(3), "sp|P1|X", 300));
    let text = write_with_provenance(Format::Gff3, &predictions);
    let validate = |text: &str| {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        let mut command = std::process::Command::new("gt");
        let output = command
            .args(["gff3validator", "-typecheck", "so"])
            .arg(file.path())
            .output()
            .unwrap();
        (
            output.status.success(),
            String::from_utf8_lossy(&output.stderr).into_owned(),
        )
    };
    assert_eq!(validate(&text), (true, String::new()));
    assert!(!validate(&text.replace("beta_strand", "no_such_type")).0);
}

#[test]
fn defattr_addresses_residues_by_chain_and_author_number() {
    let text = written(Format::Defattr, &[create_structure("p\nattribute: x")]);
    let expected = "attribute: pleated_disorder\nrecipient: residues\n\t/B:-1\t0.063\n\t/B:0\t0.063\n\
        \t/B:1\t0.063\n\t/B:1A\t0.063\n\t/B:20\t0.063\n";
    assert!(text.contains(expected), "{text}");
    assert_eq!(text.matches("\nattribute: ").count(), 8);
    assert_eq!(text.matches("\n\t").count(), 8 * 9);
    assert!(written(Format::Defattr, &create_example("p")).contains("\n\t:2\t1.000\n"));

    let mut writer = Writer::new(std::io::sink(), Format::Defattr);
    writer.write(&create_structure("p")).unwrap();
    for conflicting in [create_structure("q"), create_example("q")[0].clone()] {
        let message = writer.write(&conflicting).unwrap_err().to_string();
        assert!(message.contains("p and q"), "{message}");
    }
}

#[test]
fn tracks_read_back_from_every_format_that_has_them() {
    let directory = tempfile::tempdir().unwrap();
    let predictions = ["a", "b"].map(create_structure);
    for format in [Format::Tsv, Format::Netsurfp, Format::Jsonl, Format::Json] {
        let path = directory
            .path()
            .join(format!("out.{}.gz", format.extension()));
        write_to(&path, format, &predictions);
        let found = read_predictions(&path).unwrap();
        assert_eq!(found.len(), 2, "{format}");
        for (track, epsilon) in Track::ALL.into_iter().zip([0.001, 0.001, 0.05, 0.05]) {
            let [found, expected] =
                [&found[1], &predictions[1]].map(|one| one.track(track).unwrap());
            assert_abs_diff_eq!(found, expected, epsilon = epsilon);
        }
    }
}

#[test]
fn has_provenance_lists_the_formats_that_write_it() {
    for format in Format::ALL {
        let text = write_with_provenance(format, &[create_structure("protein")]);
        assert_eq!(
            text.contains("abc123"),
            format.has_provenance(),
            "{format:?}"
        );
    }
}
