//! Sequences as people write them, and where they keep them.

use std::fs;
use std::io::Read;

use pleated_data::limits::MAX_ID_BYTES;
use pleated_data::{MAX_RESIDUES, Protein, ProteinError, ReadCause, Reader, read_all};
use rand::RngExt;

use crate::support::*;

#[test]
fn fasta_formatting_does_not_change_sequence() {
    let clean = read(">p\nMKVLAW\n");
    for text in [
        ">p\nmkvLAw",
        ">p\nMKVLAW*\n",
        ">p\n-MK--V.LAW*--\n",
        "\n# note\n; sequence\n>p \n\nMKV\n;note\n \t\nLAW\n\n",
        "\u{feff}>p\r\nMKV\r\nLAW\r\n",
        ">p\rMKV\rLAW\r",
        "> p\n  1 mkv\u{a0}law\n",
    ] {
        assert_eq!(read(text), clean, "{text:?}");
        assert_eq!(read(gzip(text)), clean, "{text:?}");
    }
    let utf16: Vec<u8> = "\u{feff}>p\r\nMKVLAW"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(read(utf16), clean);
    assert_eq!(read([gzip(">p\nMKV\n"), gzip("LAW\n")].concat()), clean);
}

#[test]
fn random_wrapping_and_case_do_not_change_sequence() {
    let mut rng = generator(1);
    for _ in 0..300 {
        let (mut text, mut expected) = (String::new(), Vec::new());
        let ending = ["\n", "\r\n"][rng.random_range(0..2)];
        for index in 0..rng.random_range(1..6) {
            let length = rng.random_range(1..200);
            let sequence = random_text(&mut rng, b"ACDEFGHIKLMNPQRSTVWYBZJUOXacdwy", length);
            text += &format!(">p{index}{ending}");
            for line in sequence.as_bytes().chunks(rng.random_range(1..90)) {
                text += &format!("{}{ending}", String::from_utf8_lossy(line));
            }
            expected.push(sequence.to_uppercase());
        }
        assert_eq!(sequences(&text), expected, "{text}");
    }
}

#[test]
fn nonstandard_letters_are_preserved() {
    let protein = Protein::new("p", "bZJUOXAY").unwrap();
    assert_eq!(protein.sequence(), "BZJUOXAY");
    assert_eq!(
        protein.residue_indices().collect::<Vec<_>>(),
        [20, 20, 20, 1, 8, 20, 0, 19]
    );
}

#[test]
fn internal_stop_is_rejected_and_chain_separator_splits() {
    assert_eq!(
        Protein::new("p", "MK*VL"),
        Err(ProteinError::InternalStop { position: 3 })
    );
    assert_eq!(
        Protein::new("p", "MK:VL"),
        Err(ProteinError::JoinedChains { position: 3 })
    );
    assert_rejected(">p\nMK*\nVL\n", "a stop");
    let chains = read(">p\nMKW:\nVL\n");
    let chains: Vec<_> = chains.iter().map(|p| (p.id(), p.sequence())).collect();
    assert_eq!(chains, [("p_1", "MKW"), ("p_2", "VL")]);
}

#[test]
fn state_and_description_lines_are_not_read_as_residues() {
    assert_eq!(sequences(">p\nMKVLAWDE\nCHHHHHHC\n"), ["MKVLAWDE"]);
    assert_eq!(sequences(">P1;p\nsome enzyme\nMKVL*\n"), ["MKVL"]);
    assert_rejected(format!("{UBIQUITIN}\n>p\nMKVL\n"), "line 1");
}

#[test]
fn invalid_record_does_not_affect_other_records() {
    let good = ">good\nMKVL\n".repeat(2000);
    for bad in ["", "MK?L\n", "MK3L\n", "---\n", "MKé\n"] {
        let records: Vec<_> = reader(format!("{good}>bad\n{bad}{good}")).collect();
        assert_eq!(records.iter().flatten().count(), 4000);
        let error = records[2000].as_ref().unwrap_err();
        assert!(error.is_record_error());
        assert_eq!(
            (error.file(), error.line(), error.record()),
            ("input", Some(4001), Some("bad"))
        );
    }
}

#[test]
fn duplicate_missing_and_long_ids_keep_every_record() {
    let long = "é".repeat(MAX_ID_BYTES);
    let proteins = read(format!(
        ">a\nMK\n>a\nVL\n>\nWW\n>b {long}\nDE\n>{long}\nFF\n"
    ));
    let ids: Vec<_> = proteins.iter().map(Protein::id).collect();
    assert_eq!(ids, ["a", "a", "line_5", "b", &long[..MAX_ID_BYTES]]);
}

#[test]
fn dna_is_rejected_and_peptide_repeats_are_accepted() {
    assert_rejected(format!(">gene\n{}", "atggcgNNtacc".repeat(10)), "DNA");
    assert_rejected("AUGGCGUACC".repeat(10), "DNA or RNA");
    for sequence in ["GATTACA", &"A".repeat(500), &"GAT".repeat(100)] {
        assert_eq!(sequences(format!(">p\n{sequence}")), [sequence]);
    }
}

#[test]
fn headerless_sequence_is_one_protein() {
    assert_eq!(
        read("mkvl\nawde\nf*\n"),
        [Protein::new("input", "MKVLAWDEF").unwrap()]
    );
    assert_rejected("MKVL\nAWDEFGH\nMK\n", "--input-format list");
    assert_rejected("this is not a protein", "unknown format");
}

#[test]
fn empty_input_is_rejected() {
    for empty in [
        &b""[..],
        b"\n \n",
        b"# only a note\n",
        b"id\tseq\n",
        &gzip(""),
    ] {
        assert!(matches!(error(empty).cause(), ReadCause::Empty));
        assert_eq!(reader(empty).count(), 1);
    }
}

#[test]
fn truncated_gzip_is_fatal() {
    let complete = gzip(format!(">p\n{UBIQUITIN}\n"));
    assert!(!error(&complete[..complete.len() - 12]).is_record_error());
}

#[test]
fn length_limits_are_enforced() {
    assert_eq!(read("M".repeat(MAX_RESIDUES))[0].len(), MAX_RESIDUES);
    assert_rejected("M".repeat(MAX_RESIDUES + 1), "limit of 100000");
    let endless = b">p\n".chain(std::io::repeat(b'M'));
    let error = Reader::new(endless, "endless").next().unwrap().unwrap_err();
    assert!(matches!(error.cause(), ReadCause::RecordTooLarge));
}

#[test]
fn directory_is_read_in_name_order_past_invalid_file() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("d")).unwrap();
    for (name, text) in [
        ("d/e.seq", "WW"),
        ("b", "%?"),
        ("a", ">p\nMK"),
        (".hidden", "%?"),
    ] {
        fs::write(directory.path().join(name), text).unwrap();
    }
    let reader = Reader::open(directory.path()).unwrap();
    let progress = reader.progress();
    let summarize = |record: Result<Protein, pleated_data::ReadError>| {
        record
            .map(|p| p.id().to_owned())
            .map_err(|error| error.is_record_error())
    };
    assert_eq!(
        reader.map(summarize).collect::<Vec<_>>(),
        [Ok("p".into()), Err(true), Ok("e".into())]
    );
    assert_eq!((progress.consumed(), progress.total()), (9, Some(9)));
    let missing = read_all(directory.path().join("missing")).unwrap_err();
    assert!(missing.file().ends_with("missing"));
}

#[test]
fn fasta_header_gives_description_and_numbering() {
    let proteins = read(">p53/94-97  DNA binding \nMKVL\n>p53/94-312\nMKVL\n");
    let json = serde_json::to_value(&proteins).unwrap();
    assert_eq!(json[0]["annotations"]["description"], "DNA binding");
    assert_eq!(json[0]["annotations"]["residue_numbers"][3]["number"], 97);
    assert_eq!(proteins[1].annotations(), &Default::default());
}

#[test]
fn directory_is_listed_once_and_files_can_be_excluded() {
    let directory = tempfile::tempdir().unwrap();
    let write_file = |name: &str| fs::write(directory.path().join(name), ">p\nMK\n").unwrap();
    write_file("a.fa");
    write_file("b.fa");
    let mut reader = Reader::open(directory.path()).unwrap();
    write_file("c.fa");
    reader.exclude(|path| path.ends_with("a.fa"));
    assert_eq!(reader.paths(), [directory.path().join("b.fa")]);
    assert_eq!((reader.progress().total(), reader.count()), (Some(6), 1));
}
