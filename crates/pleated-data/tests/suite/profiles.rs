//! Matching profiles from their own files to proteins.

use std::path::Path;

use pleated_data::{NoticeKind, Notices, ProfileSet, Protein, ReadError, ReadOptions};

use crate::alignments::{format_fasta, format_pssm, format_stockholm, generate_family};
use crate::support::*;

fn read_with_profiles(text: &str, path: &Path) -> (Vec<Result<Protein, ReadError>>, Notices) {
    let options = ReadOptions::default();
    let profiles = ProfileSet::open(path, options.notices()).unwrap();
    let options = options.with_profiles(profiles);
    (
        reader(text).with_options(&options).collect(),
        options.notices().clone(),
    )
}

#[test]
fn id_decides_among_profiles_of_one_sequence() {
    let (first, second) = (format_pssm(4), format_pssm(4).replace("  -2", "   7"));
    let directory = create_directory(&[("a.pssm", &first), ("b.pssm", &second)]);
    let (proteins, _) = read_with_profiles(">b\nMK\n>a\nMK\n>renamed\nMK\n", directory.path());
    let scores: Vec<_> = proteins
        .iter()
        .flatten()
        .map(|protein| pssm_scores(protein)[0])
        .collect();
    assert_eq!(scores, [7.0, -2.0, -2.0]);
}

#[test]
fn file_stem_decides_among_alignments_of_one_sequence() {
    let [first, second] = [12, 40].map(|row_count| format_stockholm(&generate_family(row_count)));
    let directory = create_directory(&[("a.sto", &first), ("b.sto", &second)]);
    let (proteins, _) = read_with_profiles(&format!(">b\n{UBIQUITIN}\n"), directory.path());
    assert_eq!(
        proteins[0].as_ref().unwrap().profile(),
        read(second)[0].profile()
    );
}

#[test]
fn query_fasta_in_profile_directory_is_not_a_profile() {
    let queries = ">a\nMK\n>b\nMKVLAW\n";
    let files = [
        ("a.pssm", &*format_pssm(4)),
        ("queries.fasta", queries),
        ("run.log", "All done."),
    ];
    let directory = create_directory(&files);
    let (proteins, notices) = read_with_profiles(queries, directory.path());
    assert!(proteins[0].as_ref().unwrap().profile().is_some());
    let error = proteins[1].as_ref().unwrap_err();
    assert!(
        error.is_record_error() && error.to_string().contains("has no profile for b"),
        "{error}"
    );
    let notice = notices.take().remove(0);
    assert_eq!((notice.kind, notice.count), (NoticeKind::SkippedFile, 2));
    let error = ProfileSet::open(directory.path().join("queries.fasta"), &notices).unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with("expected a PSSM, HHM or alignment, found fasta"),
        "{error}"
    );
}

#[test]
fn aligned_fasta_is_an_alignment_when_given_as_profile() {
    let mut rows = generate_family(20);
    let expected = read(format_stockholm(&rows)).remove(0);
    for (index, row) in rows.iter_mut().enumerate() {
        row.insert_str(30, if index % 2 == 0 { "--" } else { "GS" });
    }
    let directory = create_directory(&[("family.fasta", &format_fasta(&rows))]);
    let (proteins, _) = read_with_profiles(
        &format!(">s0\n{UBIQUITIN}\n"),
        &directory.path().join("family.fasta"),
    );
    assert_eq!(proteins[0].as_ref().unwrap(), &expected);
}

#[test]
fn shallow_alignments_are_counted() {
    let text: String = (1..=7)
        .map(|number| format!("#A3M#\n>q{number}\nMKVL\n"))
        .collect();
    let expected = "7 alignments too shallow for a profile, so the sequence alone is used: \
        q1; q2; q3; q4; q5; and 2 more";
    assert_eq!(collect_notices(reader(&text)), [expected]);
    let options = ReadOptions::default().without_profiles();
    assert!(collect_notices(reader(&text).with_options(&options)).is_empty());

    let directory = create_directory(&[("all.a3m", &text)]);
    let (_, notices) = read_with_profiles(">q2\nMKVL\n", directory.path());
    assert_eq!(notices.take()[0].locations, ["q2"]);
}
