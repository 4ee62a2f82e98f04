//! The choice of format and compression, and text that only resembles a sequence.

use std::io::Write;

use pleated_data::{InputFormat, Reader};

use crate::support::*;

pub const UNIPROT: &str = "ID   PEP_TEST                Reviewed;          12 AA.\nAC   Q00001;\n\
    DE   RecName: Full=Test peptide;\nSQ   SEQUENCE   12 AA;  1400 MW;  0 CRC64;\n     MKVLAWDEFG HI\n//\n";
pub const GENPEPT: &str = "LOCUS       NP_1   12 aa   linear   BCT 01-JAN-2020\nDEFINITION  test peptide.\n\
    FEATURES             Location/Qualifiers\nORIGIN      \n        1 mkvlawdefg hi\n//\n";

#[test]
fn extension_or_option_decides_between_fasta_and_a3m() {
    let text = ">plain\nMKVLAW\n>tagged\nMKVLAWhhhhhh\n";
    assert_eq!(create_named_reader("tags.FA.gz", gzip(text)).count(), 2);
    assert_eq!(create_named_reader("tags.a3m", text).count(), 1);
    assert_rejected(text, "--input-format fasta or --input-format a3m");
    assert_eq!(read_as(InputFormat::Fasta, text).len(), 2);
    assert_eq!(read_as(InputFormat::A3m, text).len(), 1);
    assert_eq!(sequences(">query\nMKVLAW\n>hit\n-KVggLAW\n"), ["MKVLAW"]);
}

#[test]
fn format_names_round_trip() {
    for &format in InputFormat::ALL {
        assert_eq!(format.name().to_uppercase().parse(), Ok(format));
    }
}

#[test]
fn headerless_lines_are_joined_only_when_wrapped() {
    let (start, end) = UBIQUITIN.split_at(60);
    for text in [
        format!("{start}\n{end}\n"),
        "1 mqifvktltg ktitleveps\n21 dt\n".into(),
    ] {
        assert!(UBIQUITIN.starts_with(&sequences(text).join("|")));
    }
    for text in [
        "AAWKVLDEF\nGLCTLVAML\nKLGGALQAK\n".to_owned(),
        "AAWKVLDEF GLCTLVAML".to_owned(),
        format!("{UBIQUITIN}\n{}\n", &UBIQUITIN[5..]),
        format!("{start}\n{start}\n"),
    ] {
        assert_rejected(&text, "--input-format sequence or --input-format list");
        let pieces: Vec<_> = text.split_whitespace().collect();
        let list = read_as(InputFormat::List, &text);
        assert_eq!(
            list.iter()
                .map(|protein| protein.sequence())
                .collect::<Vec<_>>(),
            pieces
        );
        assert_eq!(list[1].id(), "input_2");
        assert_eq!(
            read_as(InputFormat::Sequence, &text)[0].sequence(),
            pieces.concat()
        );
    }
}

#[test]
fn pir_description_is_not_sequence() {
    for text in [
        ">XX;p\nlysozyme - chicken\nMKVL\nAW*\n",
        ">F1;p\n\nMKVL\nAW*\n",
        ">P1;p\nMKVLAW*\n",
        ">P1;p\nsequence:p:::::::0.00: 0.00\nMKV-LAW*\n",
    ] {
        assert_eq!(sequences(text), ["MKVLAW"], "{text}");
    }
}

#[test]
fn three_line_fasta_gives_labels() {
    let proteins = read(">a\nMKVLA\nCCCCC\n>b\nMKV\nHHH\n>c\nMKVLAWDE\nFG\nCCHHHHEE\nCC\n");
    assert_eq!(
        proteins.iter().map(letters).collect::<Vec<_>>(),
        ["CCCCC", "HHH", "CCHHHHEECC"]
    );
    assert!(proteins.iter().all(|protein| !protein.has_eight_states()));
    let proteins = read(">a\nMKVLA\nCHHHC\n>b\nMKVLAWDE\n TTGGG  \n");
    assert!(proteins[0].has_eight_states());
    assert_eq!(letters(&proteins[1]), "CTTGGGCC");
    assert_rejected(">a\nMKVLAWDEFGHI\nCCHHHHHHHCC\n", "as many states");
}

#[test]
fn last_line_of_state_letters_is_ambiguous_only_when_plausible() {
    assert_eq!(
        sequences(">linker\nMKVLAWDEFG\nGGGGSGGGGS\n"),
        ["MKVLAWDEFGGGGGSGGGGS"]
    );
    let text = ">tagged\nMKVLAW\nHHHHHH\n";
    assert_rejected(text, "--input-format fasta or --input-format three-line");
    assert_eq!(read_as(InputFormat::Fasta, text)[0].len(), 12);
    assert_eq!(letters(&read_as(InputFormat::ThreeLine, text)[0]), "HHHHHH");
}

#[test]
fn dot_is_stop_unless_file_has_gaps() {
    assert_eq!(
        error(">p\nMKV.LAW\n").to_string(),
        error(">p\nMKV*LAW\n").to_string()
    );
    assert_eq!(sequences(">p\nMKVLAW.\n"), ["MKVLAW"]);
    assert_eq!(
        sequences(">p\nMKV.LAW\n>q\n-KVGLAW\n"),
        ["MKVLAW", "KVGLAW"]
    );
    assert_rejected("seq\nK.AAWKVLDEF.R\n", "a stop");
}

#[test]
fn slash_separates_chains() {
    assert_eq!(
        summarize_records(reader(">d\nMKV/LAW\n")),
        ["d_1:MKV", "d_2:LAW"]
    );
}

#[test]
fn prose_and_state_strings_are_not_proteins() {
    for body in [
        "Sequence unavailable",
        "No translation",
        "ERROR: NOT FOUND",
        "None",
        "N/A",
        "Met Ala Gly",
        "MetAlaGly",
    ] {
        let records = summarize_records(reader(format!(">bad\n{body}\n>good\nMKV\n")));
        assert!(
            records[0].contains(&format!("amino acid codes, found {body:?}")),
            "{records:?}"
        );
        assert_eq!(records[1], "good:MKV");
    }
    for body in [
        "CCCHHHHHHCCEEEC",
        "LLEEEETTSSHHHHHHHHHHGGGLL",
        "CCCHHHHHHCCEEEC\nCC",
    ] {
        let text = format!(">labels\n{body}\n");
        assert_rejected(&text, "states, not a sequence");
        assert_eq!(read_as(InputFormat::Fasta, text).len(), 1);
    }
    for body in [
        "MKV HHHHHH ENLYFQ",
        "mgss MKVLAW hh",
        "M K V",
        "Mkvlawdefg hi",
        &"H".repeat(30),
        &"GGGGS".repeat(8),
    ] {
        assert_eq!(
            sequences(format!(">p\n{body}\n")),
            [body.replace(' ', "").to_uppercase()]
        );
    }
}

#[test]
fn status_file_in_directory_is_reported() {
    let directory =
        create_directory(&[("STATUS", "finished\n"), ("a", UBIQUITIN), ("b.seq", "MKV")]);
    let records = summarize_records(Reader::open(directory.path()).unwrap());
    assert!(records[0].contains("STATUS: unknown format"), "{records:?}");
    assert_eq!(records[1..], [format!("a:{UBIQUITIN}"), "b:MKV".into()]);
}

#[test]
fn text_before_first_header_gives_notice() {
    assert_eq!(
        collect_notices(reader("My constructs\n# note\n>p\nMKV\n")),
        ["1 line of text ignored before the first '>' header: input, line 1"]
    );
}

#[test]
fn flat_files_are_checked_against_stated_length() {
    for (text, id) in [(UNIPROT, "PEP_TEST"), (GENPEPT, "NP_1")] {
        assert_eq!(
            summarize_records(reader(text.repeat(2))),
            vec![format!("{id}:MKVLAWDEFGHI"); 2]
        );
        assert!(
            read(text)[0]
                .annotations()
                .description
                .as_ref()
                .unwrap()
                .contains("est peptide")
        );
        assert_rejected(
            text.replace(" 12 ", " 13 "),
            "states 13 residues, but there are 12",
        );
        assert_rejected(text.replace("//", ""), "truncated");
    }
    assert_rejected(GENPEPT.replace(" aa ", " bp "), "DNA");
}

#[test]
fn unsupported_formats_are_named_with_conversion() {
    let tar = [&[b'a'; 257][..], b"ustar\0"].concat();
    for (bytes, message) in [
        (
            &b"PK\x03\x04\x14\0p.fasta"[..],
            "zip archive is not supported; unzip",
        ),
        (b"PK\x03\x04\x14\0xl/workbook.xml", "export it as CSV"),
        (
            b"PK\x03\x04\x14\0data.npy",
            "(npz) is not supported; convert",
        ),
        (&gzip(tar), "tar archive"),
        (b"@read\nACGT\n+\nIIII\n", "FASTQ"),
        (b"p,MKVLAW\nq,MKVLAW\n", "add a header"),
        (b"\0\xff\x01", "unknown format"),
    ] {
        assert_rejected(bytes, message);
    }
}

fn compress_bzip2(text: &str) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn compress_zstd(text: &str) -> Vec<u8> {
    ruzstd::encoding::compress_to_vec(text.as_bytes(), ruzstd::encoding::CompressionLevel::Fastest)
}

#[test]
fn concatenated_compressed_streams_are_read_and_verified() {
    let text = ">p\nMKVLAW\n";
    // `text`, compressed by xz.
    let xz = b"\
        \xfd\x37\x7a\x58\x5a\x00\x00\x04\xe6\xd6\xb4\x46\x02\x00\x21\x01\x16\x00\x00\x00\x74\x2f\
        \xe5\xa3\x01\x00\x09\x3e\x70\x0a\x4d\x4b\x56\x4c\x41\x57\x0a\x00\x00\x00\xe5\x82\xf9\xe6\
        \xf3\xd0\xe9\x74\x00\x01\x22\x0a\x15\x1a\xe1\x67\x1f\xb6\xf3\x7d\x01\x00\x00\x00\x00\x04\
        \x59\x5a";
    for stream in [
        gzip(text),
        compress_bzip2(text),
        compress_zstd(text),
        xz.to_vec(),
    ] {
        assert_eq!(sequences(stream.repeat(2)), ["MKVLAW"; 2]);
        assert!(!error(&stream[..stream.len() - 5]).is_record_error());
    }
    let skippable_frame = b"\x50\x2a\x4d\x18\x02\0\0\0ab".to_vec();
    assert_eq!(
        sequences([skippable_frame, compress_zstd(text)].concat()),
        ["MKVLAW"]
    );
    let mut corrupt = compress_zstd(text);
    *corrupt.last_mut().unwrap() ^= 1;
    assert_rejected(corrupt, "checksum mismatch");
    assert_eq!(
        summarize_records(create_named_reader("q.txt.zst", compress_zstd("MKV"))),
        ["q:MKV"]
    );
}
