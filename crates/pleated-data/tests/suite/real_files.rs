//! Files as their tools wrote them, against the answers that are listed beside them.

use std::collections::BTreeMap;

use pleated_data::{Protein, Reader, Track, read_all, read_predictions};

use crate::support::*;

/// The text between a label and the next semicolon.
fn find_detail<'a>(detail: &'a str, label: &str) -> Option<&'a str> {
    detail.split_once(label)?.1.split(';').next()
}

fn assert_state_counts(letters: &str, listed: &str) {
    let mut found = BTreeMap::new();
    for letter in letters.chars().filter(|&letter| letter != '?') {
        *found.entry(letter.to_string()).or_insert(0) += 1;
    }
    let mut expected = BTreeMap::new();
    for (letter, count) in listed.split(' ').filter_map(|item| item.split_once('=')) {
        *expected.entry(letter.replace(['-', 'P'], "C")).or_insert(0) +=
            count.parse::<u32>().unwrap();
    }
    assert_eq!(found, expected);
}

fn check_details(proteins: &[Protein], detail: &str) {
    if let Some(lengths) = find_detail(detail, "lengths ") {
        let found: Vec<_> = proteins.iter().map(|p| p.len().to_string()).collect();
        assert_eq!(found.join(","), lengths);
    }
    if let Some(chains) = find_detail(detail, "chains ") {
        let chain = |p: &Protein| format!("{}={}", p.id().rsplit('_').next().unwrap(), p.len());
        assert_eq!(
            proteins.iter().map(chain).collect::<Vec<_>>().join(" "),
            chains
        );
    }
    if let Some(counts) = find_detail(detail, "; states ") {
        assert_state_counts(&proteins.iter().map(letters).collect::<String>(), counts);
    }
    if let Some(sum) = find_detail(detail, "ACC sum ") {
        let areas = proteins.iter().flat_map(|protein| protein.areas().unwrap());
        assert_eq!(areas.flatten().sum::<f32>().to_string(), sum);
    }
    if let Some(start) = find_detail(detail, "starts ") {
        assert!(proteins[0].sequence().starts_with(start));
    }
    if let Some(listed) = find_detail(detail, "scores ") {
        let scores: Vec<_> = pssm_scores(&proteins[0])
            .iter()
            .map(|&score| score as i32)
            .collect();
        let (min, max) = (scores.iter().min().unwrap(), scores.iter().max().unwrap());
        assert_eq!(
            format!("min {min} max {max} sum {}", scores.iter().sum::<i32>()),
            listed
        );
    }
    // ColabFold's placeholder id is replaced by the file's stem.
    if let Some(query) = find_detail(detail, "; query ").filter(|&query| query != "101") {
        assert!(proteins[0].id().starts_with(query));
    }
}

#[test]
#[ignore = "needs PLEATED_SHARED"]
fn shared_data_formats_match_listed_answers() {
    let directory = get_shared_path("formats");
    let rows = table(directory.join("SOURCES.tsv"));
    assert!(rows.len() >= 40);
    for row in rows {
        let (file, detail) = (&row["file"], &row["answer_detail"]);
        eprintln!("{file}");
        let proteins = read_all(directory.join(file)).unwrap();
        // An alignment is listed by its rows, and read as its query's chains.
        let records = match file.starts_with("msa/") {
            true => 1 + usize::from(row["peculiar"].contains("two chains")),
            false => row["records_or_chains"].parse().unwrap(),
        };
        assert_eq!(proteins.len(), records);
        assert_eq!(
            proteins.iter().map(Protein::len).sum::<usize>().to_string(),
            row["residues"]
        );
        check_details(&proteins, detail);
        if file.starts_with("msa/") {
            let is_shallow = [".sto", "1bjp.a3m", "seed.txt"]
                .iter()
                .any(|suffix| file.ends_with(suffix));
            assert_eq!(proteins[0].profile().is_none(), is_shallow);
        }
        if let Some(counts) = find_detail(detail, "predicted ") {
            let prediction = &read_predictions(directory.join(file)).unwrap()[0];
            assert_eq!(
                prediction.has_eight_states(),
                file.ends_with("ss8") || file.ends_with("csv")
            );
            assert_state_counts(
                &if file.ends_with("ss8") {
                    prediction.q8()
                } else {
                    prediction.q3()
                },
                counts,
            );
        }
    }
}

#[test]
#[ignore = "needs PLEATED_SHARED"]
fn shared_data_sets_have_stated_sizes() {
    let directory = get_shared_path("data");
    for (file, proteins, scored) in [
        ("2018-06-06-pdb-intersect-pisces.csv.gz", 9078, 2_207_484),
        ("test/cb513.tsv.gz", 511, 83_991),
        ("test/casp10_profile.tsv.gz", 123, 22_041),
    ] {
        let found = read_all(directory.join(file)).unwrap();
        let labels = found
            .iter()
            .flat_map(|p| p.states().unwrap())
            .flatten()
            .count();
        assert_eq!((found.len(), labels), (proteins, scored), "{file}");
    }
}

#[test]
#[ignore = "needs PLEATED_SHARED"]
fn shared_data_structures_give_sequences_numbers_and_labels() {
    let read_first = |file| {
        read_all(get_shared_path("formats").join(file))
            .unwrap()
            .remove(0)
    };
    let [mmcif, dssp] = ["structure/1cbs-dssp.cif", "dssp/1cbs.dssp"].map(read_first);
    assert_eq!(
        (mmcif.sequence(), mmcif.states()),
        (dssp.sequence(), dssp.states())
    );
    assert_eq!(mmcif.annotations(), dssp.annotations());
    assert_eq!(list_labels(&dssp, Track::Phi)[..2], [None, Some(-124.5)]);

    let model = read_first("structure/AF-V9WDR2-F1-model_v4.cif");
    assert_state_counts(&letters(&model), "S=16 E=108 C=28");
    assert!(format_numbers(&model).ends_with("151 152"));
    assert_eq!(format_disorder(&model), "-".repeat(152));

    let chains = read_all(get_shared_path("formats/dssp/1deu.dssp.gz")).unwrap();
    assert!(format_numbers(&chains[0]).starts_with("6P 7P"));
    assert_eq!(chains[1].annotations().chain_breaks, [12, 13]);
}

#[test]
#[ignore = "needs PLEATED_SHARED"]
fn shared_data_faults_give_expected_records() {
    // Each record is `id length scored_count`, or a part of its error's message.
    let cases: &[(&str, &[&str])] = &[
        ("lower-case-tags.fa", &["wt 56", "tagged 62", "tagged2 60"]),
        ("two.a3m", &["q1 76", "q2 76"]),
        ("peptides.txt", &["--input-format list"]),
        ("biopython.pir", &["ubiquitin 76", "nedd8 76"]),
        ("consensus.a3m", &["ubq_consensus 76"]),
        ("phmmer.sto", &["no query"]),
        ("own-output.fasta", &["a 7", "b 12"]),
        ("dot-stop.fa", &["a stop"]),
        ("biomart.fa", &["Sequence unavailable"]),
        ("labels.fasta", &["states, not a sequence"]),
        ("quote.tsv", &["a 76", "b 76", "c 76", "d 76"]),
        ("cut.dssp", &["truncated"]),
        ("colabfold", &["kinaseA 20", "toxinB 20"]),
        (
            "long-chains.dssp",
            &["long-chains_AA 56", "long-chains_AB 76"],
        ),
        ("masks-ignored.csv", &[" 76 43"]),
        ("prottrans-spaced.csv", &[" 76 73"]),
        ("ps4.csv", &["1aaaA 76 76"]),
        ("kaggle.csv", &["1 76 76"]),
        ("q3-only.csv", &["u 76 76"]),
        ("flip.jsonl", &["u 76 76"]),
        ("no-hits.a3m", &["no-hits 22"]),
        ("clustal.aln", &["s0 76"]),
        ("hhmake_M50.hhm", &["hit12/1-74 74"]),
        ("uniprot.txt", &["TEST_HUMAN 20"]),
        ("genpept.gp", &["XP_000001 20"]),
        ("slash.fa", &["design1_1 28", "design1_2 28"]),
        ("s4pred_conf.fas", &["p 10 0"]),
        ("v.zip", &["unzip"]),
        ("table.xlsx", &["export it as CSV"]),
        ("netsurfp.npz", &["npz"]),
        ("no-header.csv", &["add a header"]),
    ];
    let directory = get_shared_path("faults");
    for (file, expected) in cases {
        let records: Vec<_> = Reader::open(directory.join(file)).unwrap().collect();
        assert_eq!(records.len(), expected.len(), "{file}");
        for (record, expected) in records.into_iter().zip(*expected) {
            let summary = record.map_or_else(
                |error| error.to_string(),
                |protein| {
                    let scored_count = protein
                        .states()
                        .unwrap_or_default()
                        .iter()
                        .flatten()
                        .count();
                    format!("{} {} {scored_count}", protein.id(), protein.len())
                },
            );
            assert!(summary.contains(expected), "{file}: {summary}");
        }
    }
    let [bzip2, xz] = ["v.fa.bz2", "v.fa.xz"].map(|file| read_all(directory.join(file)).unwrap());
    assert_eq!(bzip2, xz);
}
