//! Profiles, from PSSMs, HHMs and alignments.

use std::process::Command;

use pleated_data::limits::MAX_ALIGNMENT_ROWS;
use pleated_data::{Protein, ProteinError, Reader, read_all};
use rand::RngExt;

use crate::support::*;

/// A PSSM for MK whose first row scores R as -10, in columns of this width.
pub fn format_pssm(width: usize) -> String {
    let letters: String = "ARNDCQEGHILKMFPSTWYV"
        .chars()
        .map(|c| format!("{c:>width$}"))
        .collect();
    let rest = format!("{:width$}", 1).repeat(18) + &"   5".repeat(20);
    format!(
        "\nLast position-specific scoring matrix computed\n         {letters}{letters}\n    \
         1 M  {:width$}{:width$}{rest}  0.39 inf\n    2 K  {0:width$}{0:width$}{rest}  0.10 0.20\n\n\
         Standard Ungapped    0.1340     0.3110\n",
        -2, -10
    )
}

/// An HHM for WA in which W is conserved and A is as often G.
pub fn format_hhm() -> String {
    let (stars, transitions) = (|n| "*\t".repeat(n), "0 * * * * * * 6000 0 0");
    format!(
        "HHsearch 1.5\nNAME  model one\nLENG  2 match states\nSEQ\n>model\nWA\n#\nNULL   3706 5728\n\
         HMM    A C D E F G H I K L M N P Q R S T V W Y\n M->M M->I\n 0 * *\n\
         W 1 {}0 * 1\n{transitions}\n\nA 2 1000 {}1000 {}2\n{transitions}\n\n//\n",
        stars(18),
        stars(4),
        stars(14)
    )
}

/// Ubiquitin and mutants of it, in which each position takes one of a few residues of its own.
pub fn generate_family(rows: usize) -> Vec<String> {
    let mut rng = generator(3);
    let choices = UBIQUITIN
        .bytes()
        .map(|_| random_text(&mut rng, AMINO_ACIDS, 5))
        .collect::<Vec<_>>();
    let mut mutant = || -> String {
        let residue = |(own, choices): (char, &String)| {
            choices.chars().nth(rng.random_range(0..10)).unwrap_or(own)
        };
        UBIQUITIN.chars().zip(&choices).map(residue).collect()
    };
    std::iter::once(UBIQUITIN.to_owned())
        .chain((1..rows).map(|_| mutant()))
        .collect()
}

pub fn format_fasta(rows: &[String]) -> String {
    rows.iter()
        .enumerate()
        .map(|(index, row)| format!(">s{index}\n{row}\n"))
        .collect()
}

/// Two blocks, with a column where only the query has a gap.
pub fn format_stockholm(rows: &[String]) -> String {
    let mut text = "# STOCKHOLM 1.0\n#=GF ID test\n".to_owned();
    for (index, row) in rows.iter().enumerate() {
        text += &format!(
            "s{index} {}{}\n",
            &row[..40],
            if index == 0 { '.' } else { 'w' }
        );
    }
    for (index, row) in rows.iter().enumerate() {
        text += &format!("\ns{index}  {}", &row[40..]);
    }
    text + "\n#=GC RF xxx\n//\n"
}

#[test]
fn pssm_columns_are_reordered_at_any_width() {
    for width in [3, 4] {
        let protein = &read(format_pssm(width))[0];
        let scores = pssm_scores(protein);
        assert_eq!(
            (protein.sequence(), scores[0], scores[1], scores[14]),
            ("MK", -2.0, 1.0, -10.0)
        );
    }
    assert_eq!(read(format_pssm(3).repeat(2))[1].id(), "input_2");
    assert_rejected(format_pssm(3).replace("    2 K", "    3 K"), "line 5");
    assert_rejected(
        format_pssm(3).split("   5").next().unwrap(),
        "40 numbers, found 20",
    );
}

#[test]
fn profile_must_match_sequence() {
    let source = &read(format_pssm(4))[0];
    let attach = |sequence| {
        Protein::new("p", sequence)
            .unwrap()
            .with_profile_from(source)
    };
    assert_eq!(attach("MK").unwrap().profile(), source.profile());
    assert!(matches!(
        attach("MW"),
        Err(ProteinError::ProfileResidue { position: 2, .. })
    ));
    assert!(matches!(attach("MKV"), Err(ProteinError::Length { .. })));
}

#[test]
fn hhm_scores_are_on_pssm_scale() {
    let protein = &read(format_hhm())[0];
    let scores = pssm_scores(protein);
    assert_eq!((protein.id(), protein.sequence()), ("model", "WA"));
    assert_eq!(protein.annotations().description.as_deref(), Some("one"));
    assert!(scores[18] >= 11.0 && scores[0] < -2.0, "{scores:?}");
    assert!(
        scores[20] >= 3.0 && scores[25] >= 3.0 && scores[38] < 0.0,
        "{scores:?}"
    );
    assert_rejected(format_hhm().replace("//", ""), "truncated");
    assert_rejected(
        format_hhm().replace("LENG  2", "LENG  3"),
        "LENG states 3 match states, but there are 2",
    );
}

#[test]
fn alignment_formats_give_identical_profiles() {
    let mut rows = generate_family(20);
    let expected = read(format_stockholm(&rows));
    assert!(expected[0].profile().is_some());
    let plain = format_fasta(&rows);
    let named = Reader::new(std::io::Cursor::new(plain.clone()), "x.a3m");
    assert_eq!(named.map(Result::unwrap).collect::<Vec<_>>(), expected);
    rows[3].insert_str(9, "gs");
    for text in [
        format!("#76\t1\n{plain}"),
        format!("#A3M#\n{plain}\0\n"),
        format!(">ss_pred\nCCH\n>ss_conf\n123\n{plain}"),
        format!("# a note\n{}\0", format_fasta(&rows)),
        format!("#76\t1\n{plain}{plain}"),
    ] {
        assert_eq!(read(&text), expected, "{text}");
    }
}

#[test]
fn equal_length_fasta_records_are_separate_proteins() {
    let mut rows = generate_family(12);
    assert_eq!(sequences(format_fasta(&rows)), rows);
    rows[2].replace_range(..3, "---");
    rows[3].make_ascii_lowercase();
    assert_eq!(read(format_fasta(&rows)).len(), rows.len());
}

#[test]
fn concatenated_alignments_and_complexes_are_split() {
    assert_eq!(
        sequences("#A3M#\n>a\nMKV\n>b\nM-V\n\0>c\nWWDE\n>d\nW-DE\n\0"),
        ["MKV", "WWDE"]
    );
    assert_eq!(
        sequences("#3,2\t1,2\n>101\t102\nMKVWD\n>hit\nMRV--\n"),
        ["MKV", "WD"]
    );
    assert_eq!(
        read(format_stockholm(&generate_family(3)).repeat(2)).len(),
        2
    );
}

#[test]
fn shallow_alignment_gives_no_profile() {
    let alone = [Protein::new("s0", UBIQUITIN).unwrap()];
    let near_copies = (0..30).map(|index| {
        format!(
            "{}A{}",
            &UBIQUITIN[..index % 5],
            &UBIQUITIN[index % 5 + 1..]
        )
    });
    let rows: Vec<_> = generate_family(1).into_iter().chain(near_copies).collect();
    assert_eq!(read(format_stockholm(&rows[..1])), alone);
    assert_eq!(read(format_stockholm(&rows)), alone);
}

#[test]
fn corrupt_and_oversized_alignments_are_rejected() {
    assert_rejected(
        "#A3M#\n>a\nMKV\n>b\nMK\n",
        "line 4: expected 3 aligned columns",
    );
    assert_rejected(
        format_stockholm(&generate_family(3)).replace("//", ""),
        "truncated",
    );
    assert_rejected(
        "#A3M#\n".to_owned() + &">s\nMK\n".repeat(MAX_ALIGNMENT_ROWS + 1),
        "over the limit",
    );
}

#[test]
fn substitution_profile_matches_blosum62() {
    let scores = pssm_scores(&Protein::new("p", "WX").unwrap().with_substitution_profile());
    assert_eq!(
        [scores[0], scores[18], scores[19], scores[21]],
        [-3.0, 11.0, 2.0, -1.0]
    );
}

#[test]
fn clustal_gives_same_profile_as_stockholm() {
    let rows = generate_family(20);
    let mut text = "CLUSTAL W (1.83) multiple sequence alignment\n\n".to_owned();
    for columns in [0..60, 60..76] {
        for (index, row) in rows.iter().enumerate() {
            text += &format!("s{index:<8}{} {}\n", &row[columns.clone()], columns.end);
        }
        text += "          *: .*\n\n";
    }
    assert_eq!(read(&text), read(format_stockholm(&rows)));
    assert_eq!(read(text.repeat(2)).len(), 2);
}

#[test]
fn hhm_query_drops_gaps_and_keeps_insertions() {
    let full = &read(format_hhm())[0];
    let text = format_hhm()
        .replace(">model\nWA", ">Consensus\nwa\n>model\n-gsA")
        .replace("\nW 1", "\n- 1");
    let protein = &read(text.replace("6000", "12000"))[0];
    assert_eq!(protein.sequence(), "GSA");
    let blosum = Protein::new("", "GS").unwrap().with_substitution_profile();
    assert_eq!(protein.profile().unwrap()[..2], *blosum.profile().unwrap());
    let glycine_score = |protein, row: usize| pssm_scores(protein)[20 * row + 5];
    assert!(glycine_score(protein, 2) >= glycine_score(full, 1));
}

#[test]
fn consensus_is_query_unless_its_own_sequence_follows() {
    let summarize = |text| summarize_records(create_named_reader("x.a3m", text));
    assert_eq!(
        summarize(">f_consensus\nMKVL\n>hit\n-RVL\n"),
        ["f_consensus:MKVL"]
    );
    assert_eq!(
        summarize(">f_consensus\nMKVL\n>hit\nMRVL\n"),
        ["f_consensus:MKVL"]
    );
    assert_eq!(summarize(">f_consensus\nMKVL\n>f\nMRVL\n"), ["f:MRVL"]);
    assert_eq!(summarize(">Consensus\nmxVl\n>f\nMRVL\n"), ["f:MRVL"]);
}

#[test]
fn concatenated_a3m_without_separator_gives_every_query() {
    let mutant = UBIQUITIN.replace("AGK", "AGR");
    let unrelated: String = UBIQUITIN.chars().rev().collect();
    let format_alignment = |id: &str, query: &str, hit_id: &str| {
        format!(">{id}\n{query}\n>{hit_id}\n-ww{}\n", &query[1..])
    };
    let first = format_alignment("a", UBIQUITIN, "hit");
    for (query, hit_id) in [
        (&*mutant, "hit"),
        (&unrelated, "other"),
        ("MKVLAW", "other"),
    ] {
        let text = first.clone() + &format_alignment("b", query, hit_id);
        let records = summarize_records(create_named_reader("x.a3m", &text));
        assert_eq!(records, [format!("a:{UBIQUITIN}"), format!("b:{query}")]);
        let notices = collect_notices(create_named_reader("x.a3m", &text));
        assert!(
            notices[1].ends_with("another alignment: x.a3m, line 5"),
            "{notices:?}"
        );
    }
    // Merged searches repeat the query and the hits of one alignment.
    let merged = format!(
        "{first}>a\n{UBIQUITIN}\n>full\n{mutant}\n>hit\n-ww{}\n",
        &UBIQUITIN[1..]
    );
    assert_eq!(create_named_reader("x.a3m", merged).count(), 1);
}

#[test]
fn colabfold_query_is_named_after_its_file() {
    let summarize = |name, text| summarize_records(create_named_reader(name, text));
    assert_eq!(
        summarize("out/kinase.a3m", "#4\t1\n>101\nMKVL\n>hit\n-KVL\n"),
        ["kinase:MKVL"]
    );
    assert_eq!(summarize("toxin.a3m", ">101\nMKVL\n\0"), ["toxin:MKVL"]);
    assert_eq!(
        summarize("all.a3m", "#4\t1\n>101\nMKVL\n#2,2\t1,1\n>101\t102\nMRWD\n"),
        ["all:MKVL", "all.2_1:MR", "all.2_2:WD"]
    );
    assert_rejected(
        "#9\t1\n>101\nMKVL\n",
        "states 9 query residues, but there are 4",
    );
}

#[test]
fn stockholm_without_query_row_is_rejected() {
    let format = |markup| format!("# STOCKHOLM 1.0\n{markup}\nhit/1-4 MKVL\nother/2-4 -KVL\n//\n");
    assert_rejected(
        format("#=GF ID mine\n#=GF AU phmmer (HMMER 3.4)"),
        "no query",
    );
    assert_rejected(format("#=GS hit/1-4 DE [subseq from] hit"), "no query");
    assert_rejected(format("#=GF SQ 3"), "states 3 sequences, but there are 2");
    assert_eq!(
        sequences(format("#=GF ID hit\n#=GS hit/1-4 DE [subseq from] hit")),
        ["MKVL"]
    );
    let notices = collect_notices(reader(format("#=GF AC PF00000.1")));
    assert!(
        notices[1].starts_with("1 family alignment without a query"),
        "{notices:?}"
    );
}

#[test]
fn pssm_without_statistics_gives_notice() {
    let text = format_pssm(4);
    assert!(collect_notices(reader(&text)).is_empty());
    let notices = collect_notices(reader(text.split("    2 K").next().unwrap()));
    assert!(
        notices[0].ends_with("possibly truncated: input, row 1"),
        "{notices:?}"
    );
}

/// Asserts that over 95% of scores are within 1 of PSI-BLAST's.
fn assert_agreement_with_psiblast(rows: &[String]) {
    let (alignment, query) = (format_fasta(rows), format_fasta(&rows[..1]));
    let directory = create_directory(&[("rows.a3m", &alignment), ("query.fa", &query)]);
    let arguments = "-in_msa rows.a3m -subject query.fa -out_ascii_pssm rows.pssm".split(' ');
    let output = Command::new("psiblast")
        .args(arguments)
        .current_dir(&directory)
        .output();
    let output = output.expect("psiblast is not installed");
    assert!(output.status.success(), "{output:?}");
    let [actual, expected] = ["rows.a3m", "rows.pssm"]
        .map(|name| pssm_scores(&read_all(directory.path().join(name)).unwrap()[0]));
    let pairs = actual.iter().zip(&expected);
    let fraction =
        pairs.filter(|(a, b)| (*a - *b).abs() <= 1.0).count() as f64 / expected.len() as f64;
    eprintln!(
        "{} rows: {fraction:.3} of scores within 1 of PSI-BLAST's",
        rows.len()
    );
    assert!(fraction > 0.95, "{fraction}");
}

#[test]
#[ignore = "needs psiblast"]
fn generated_profiles_agree_with_psiblast() {
    for row_count in [12, 200] {
        assert_agreement_with_psiblast(&generate_family(row_count));
    }
}

#[test]
#[ignore = "needs psiblast"]
fn shared_data_profiles_agree_with_psiblast() {
    for name in ["hhsuite_query", "testali_two", "uniref_nul"] {
        let bytes = std::fs::read(get_shared_path(&format!("formats/msa/{name}.a3m"))).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> = text.lines().collect();
        let records = lines
            .windows(2)
            .filter(|pair| pair[0].starts_with('>') && !pair[0].starts_with(">ss_"));
        let rows: Vec<_> = records
            .map(|pair| pair[1].replace(char::is_lowercase, ""))
            .collect();
        assert_agreement_with_psiblast(&rows);
    }
}
