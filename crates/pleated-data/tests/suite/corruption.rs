//! Corrupt files of every format give proteins or errors, never a panic or an endless stream.

use pleated_data::Format;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use crate::alignments::{format_fasta, format_hhm, format_pssm, format_stockholm, generate_family};
use crate::labels::{SS_TXT, TABLE, format_dssp};
use crate::support::*;

fn corrupt_bytes(rng: &mut ChaCha8Rng, bytes: &mut Vec<u8>) {
    const SPECIAL_BYTES: &[u8] = b"\0\xff\xc3\n\r\t \"#>*:,-./!019AXa";
    // The head is where an array keeps everything that is parsed.
    let offset = rng.random_range(0..=bytes.len().min(1500));
    let end = bytes.len().min(offset + rng.random_range(0..40));
    let byte = SPECIAL_BYTES[rng.random_range(0..SPECIAL_BYTES.len())];
    match rng.random_range(0..8) {
        0 => bytes.truncate(offset),
        1 => drop(bytes.drain(offset..end)),
        2 => drop(bytes.splice(offset..offset, bytes[offset..end].to_vec())),
        3 | 4 => bytes.insert(offset, byte),
        _ => drop(bytes.splice(offset..end.min(offset + 1), [byte])),
    }
}

#[test]
fn corrupt_inputs_never_panic() {
    let mut rng = generator(5);
    let predictions = [3, 12].map(|length| random_prediction(&mut rng, "p", length));
    let rows = generate_family(4);
    let mut texts = vec![
        UBIQUITIN.into(),
        format_fasta(&rows),
        format!("#70,6\t1,1\n{}", format_fasta(&rows)),
        format_stockholm(&rows),
        format_pssm(3),
        format_hhm(),
        format_dssp(&[('A', "M", 'H', 9), (' ', "!*", ' ', 0), ('B', "a", ' ', 70)]),
        TABLE.into(),
        SS_TXT.into(),
        crate::structures::format_pdb(),
        crate::structures::format_mmcif(crate::structures::DSSP_RANGES),
        crate::structures::format_mmcif(crate::structures::DSSP_SUMMARY),
        crate::detection::UNIPROT.into(),
        crate::detection::GENPEPT.into(),
        crate::tables::PROTTRANS.into(),
        crate::tables::FLIP.into(),
        "CLUSTAL W\n\na MK-V 3\nb MKLV 4\n  ** *\n".into(),
    ];
    texts.extend(
        Format::ALL[..6]
            .iter()
            .map(|&format| written(format, &predictions)),
    );
    let binary = [crate::arrays::encode_array(), gzip(TABLE)];
    for sample in texts.into_iter().map(String::into_bytes).chain(binary) {
        assert!(!read(&sample).is_empty());
        for _ in 0..400 {
            let mut bytes = sample.clone();
            (0..rng.random_range(1..4)).for_each(|_| corrupt_bytes(&mut rng, &mut bytes));
            let records: Vec<_> = reader(&bytes).take(100).collect();
            assert!(
                (1..100).contains(&records.len()),
                "{}",
                bytes.escape_ascii()
            );
            for protein in records.iter().flatten() {
                assert!(
                    protein
                        .sequence()
                        .bytes()
                        .all(|letter| letter.is_ascii_uppercase())
                );
            }
        }
    }
}
