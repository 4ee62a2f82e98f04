//! Substitutions, and records that share an id.

use pleated_data::{Format, Protein, Track, UniqueIds, Variant, VariantError, VariantScan};

use crate::outputs::get_rows;
use crate::support::*;

fn apply(variant: &str, protein: &Protein) -> Result<Protein, VariantError> {
    variant.parse::<Variant>()?.apply(protein)
}

#[test]
fn variant_is_parsed_as_people_write_it() {
    for text in ["R175H", " r175h ", "p.Arg175His", "ARG175HIS"] {
        assert_eq!(text.parse::<Variant>().unwrap().to_string(), "R175H");
    }
    assert_eq!(
        "S52aG/M-1A".parse::<Variant>().unwrap().to_string(),
        "S52AG+M-1A"
    );
    for text in [
        "",
        "175H",
        "R175",
        "RH",
        "R175*",
        "R175del",
        "R175Hé",
        "R1B",
        "R1H+",
        "R1H+R1K",
        "R99999999999H",
    ] {
        assert!(text.parse::<Variant>().is_err(), "{text}");
    }
}

#[test]
fn variant_is_checked_against_the_sequence_and_its_numbering() {
    let [plain, construct] = &read(">a\nMKVL\n>b/94-97\nMKVL\n")[..] else {
        panic!("expected two proteins");
    };
    assert_eq!(apply("M1A+L4P", plain).unwrap().sequence(), "AKVP");
    let mutant = apply("K95E", construct).unwrap();
    assert_eq!((mutant.id(), mutant.sequence()), ("b/94-97_K95E", "MEVL"));
    for (variant, protein, expected) in [
        ("R2H", plain, "residue 2 is K"),
        ("M0A", plain, "1 to 4"),
        ("K2E", construct, "94 to 97"),
    ] {
        let message = apply(variant, protein).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn outputs_give_each_variants_change_from_its_own_wild_type() {
    let mut scan = VariantScan::new(vec!["K2P".parse().unwrap()]);
    let proteins = read(">a\nMKV\n>b\nWKW\n").into_iter();
    let proteins: Vec<_> = proteins
        .flat_map(|protein| scan.expand(protein).unwrap())
        .collect();
    let outputs = [("HHH", 170.0), ("HCH", -170.0), ("EEE", 0.0), ("EEE", 0.0)];
    let predictions: Vec<_> = (proteins.iter().zip(outputs))
        .map(|(protein, (letters, phi))| {
            predict(protein, letters).with_track(Track::Phi, vec![phi; 3])
        })
        .map(|prediction| scan.link(prediction))
        .collect();
    let rows = get_rows(Format::Tsv, &predictions, 26);
    assert_eq!(
        [0, 2, 5, 11].map(|index| &*rows[index]),
        [
            "variant wild_type_q3 delta_p3_H delta_p3_E delta_p3_C delta_rsa delta_disorder delta_phi delta_psi",
            "wild_type H 0.000 0.000 0.000 NA NA 0.0 NA",
            "K2P H -0.600 0.000 0.600 NA NA 20.0 NA",
            "K2P E 0.000 0.000 0.000 NA NA 0.0 NA",
        ]
    );
    assert_eq!(
        get_rows(Format::Summary, &predictions, 6)[1..3],
        ["wild_type 0 0.000 NA", "K2P 1 0.600 2"]
    );
    let json: serde_json::Value =
        serde_json::from_str(&written(Format::Json, &predictions)).unwrap();
    assert_eq!(json[1]["delta_p3"][1], serde_json::json!([-0.6, 0.0, 0.6]));
    assert_eq!(
        written(Format::Svg, &predictions)
            .matches(">wild type<")
            .count(),
        2
    );
}

#[test]
fn records_that_share_an_id_get_distinct_ids() {
    let headers = [
        "p53 R175H",
        "other one",
        "p53 L344P",
        "p53 L344P",
        "a",
        "a",
        "a~2",
        "a",
    ];
    let fasta = headers.map(|header| format!(">{header}\nMKVL\n")).concat();
    let ids: Vec<_> = UniqueIds::new(read(fasta))
        .map(|protein| protein.id().to_owned())
        .collect();
    assert_eq!(
        ids,
        [
            "p53 R175H",
            "other",
            "p53 L344P",
            "p53 L344P~2",
            "a",
            "a~2",
            "a~2~2",
            "a~3"
        ]
    );
}

#[test]
fn shared_id_beyond_the_lookahead_is_still_distinct() {
    let filler = (0..4).map(|index| format!(">filler{index}\n{}\n", "W".repeat(90_000)));
    let fasta = format!(
        ">p53 first\nMK\n{}>p53 last\nMK\n",
        filler.collect::<String>()
    );
    let ids: Vec<_> = UniqueIds::new(read(fasta))
        .map(|protein| protein.id().to_owned())
        .collect();
    assert_eq!([&ids[0], &ids[5]], ["p53", "p53 last"]);
}
