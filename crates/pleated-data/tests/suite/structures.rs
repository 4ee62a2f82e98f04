//! PDB, mmCIF and DSSP files: sequences, numbering, unresolved residues and labels.

use pleated_data::cb6133::LabelledData;
use pleated_data::{State, Track};

use crate::support::*;

/// The resolved residues of chain `MKXAWDEG`, where X is a modified serine: the position in the
/// sequence, the name, and the author's number and insertion code.
const RESOLVED: [(usize, &str, i32, char); 5] = [
    (2, "LYS", 10, ' '),
    (3, "ZZS", 11, ' '),
    (4, "ALA", 11, 'A'),
    (7, "GLU", 14, ' '),
    (8, "GLY", 15, ' '),
];

pub const DSSP_RANGES: &str = "_struct_conf_type.id STRN\n_struct_conf_type.criteria DSSP\nloop_\n\
    _struct_conf.conf_type_id\n_struct_conf.beg_label_asym_id\n_struct_conf.beg_label_seq_id\n\
    _struct_conf.end_label_asym_id\n_struct_conf.end_label_seq_id\nHELX_RH_3T_P A 3 A 4\nSTRN A 7 A 7\n";
pub const DSSP_SUMMARY: &str = "loop_\n_dssp_struct_summary.label_asym_id\n_dssp_struct_summary.label_seq_id\n\
    _dssp_struct_summary.secondary_structure\n_dssp_struct_summary.accessibility\n\
    _dssp_struct_summary.phi\n_dssp_struct_summary.psi\n\
    A 2 . 100 . 140\nA 3 G 20 -60 -30\nA 4 G 64.5 -70 .\nA 7 B 5 . 120\nA 8 P 52 -75 .\n";

/// Each backbone atom, with its residue and an x coordinate of 3.8 Å for each position.
fn list_atoms() -> impl Iterator<Item = (&'static str, (usize, &'static str, i32, char), f32)> {
    RESOLVED.into_iter().flat_map(|residue| {
        ["N", "CA", "C", "O"].map(|atom| (atom, residue, 3.8 * residue.0 as f32))
    })
}

fn format_pdb_atoms(chain: char) -> String {
    let rows = list_atoms().map(|(atom, (_, name, number, code), x)| {
        let record = if name == "ZZS" { "HETATM" } else { "ATOM" };
        format!("{record:6}    1  {atom:3} {name} {chain}{number:4}{code}   {x:8.3}   0.000   0.000  1.00  0.00\n")
    });
    rows.collect()
}

pub fn format_pdb() -> String {
    format!(
        "HEADER    TEST\nEXPDTA    X-RAY DIFFRACTION\nREMARK 465   M RES C SSSEQI\n\
         REMARK 465     MET H     9\nREMARK 465     TRP H    12\nREMARK 465     ASP H    13\n\
         SEQRES   1 H    8  MET LYS ZZS ALA TRP ASP GLU GLY\nSEQRES   1 N    2   DA  DT\n\
         MODRES 1ABC ZZS H   11  SER  A MODIFIED SERINE\n\
         HELIX    1   1 LYS H   10  ALA H   11A 1\n{}TER\n\
         HETATM   21  O   HOH H 101      50.000   0.000   0.000  1.00  0.00\nEND\n",
        format_pdb_atoms('H')
    )
}

pub fn format_mmcif(annotation: &str) -> String {
    let atoms = list_atoms().map(|(atom, (position, name, number, code), x)| {
        let code = if code == ' ' { '?' } else { code };
        format!("{atom} {name} A 1 {position} {number} {code} HH {x} 0 0 1\n")
    });
    let format_items = |category: &str, items: &str| -> String {
        items
            .split(' ')
            .map(|item| format!("_{category}.{item}\n"))
            .collect()
    };
    format!(
        "data_TEST\n_exptl.method 'X-RAY DIFFRACTION'\n_entity_poly.entity_id 1\n\
         _entity_poly.pdbx_seq_one_letter_code_can\n;MKSA\nWDEG\n;\n{annotation}loop_\n{}\
         A 1 1 MET 9 . ?\nA 1 2 LYS 10 . LYS\nA 1 3 ZZS 11 . ZZS\nA 1 4 ALA 11 A ALA\nA 1 5 TRP 12 . ?\n\
         A 1 6 ASP 13 . ?\nA 1 7 GLU 14 . GLU\nA 1 8 GLY 15 . GLY\nB 2 1 DA 1 . ?\nloop_\n{}{}\
         O HOH C 3 . 101 ? HH 50 0 0 1\nCA MET A 1 1 9 ? HH 0 0 0 2\n",
        format_items(
            "pdbx_poly_seq_scheme",
            "asym_id entity_id seq_id mon_id pdb_seq_num pdb_ins_code pdb_mon_id"
        ),
        format_items(
            "atom_site",
            "label_atom_id label_comp_id label_asym_id label_entity_id label_seq_id auth_seq_id \
             pdbx_PDB_ins_code auth_asym_id Cartn_x Cartn_y Cartn_z pdbx_PDB_model_num"
        ),
        atoms.collect::<String>()
    )
}

#[test]
fn structures_give_whole_sequence_numbering_and_disorder() {
    for (text, id) in [(format_pdb(), "input_H"), (format_mmcif(""), "input_HH")] {
        assert_eq!(summarize_records(reader(&text)), [format!("{id}:MKSAWDEG")]);
        let protein = &read(&text)[0];
        assert_eq!(format_numbers(protein), "9 10 11 11A 12 13 14 15");
        assert_eq!(format_disorder(protein), "10001100");
        assert!(protein.states().is_none() && protein.annotations().chain_breaks.is_empty());
        assert!(collect_notices(reader(&text))[0].starts_with("1 non-protein chain skipped"));
        let message = LabelledData::read([reader(&text)]).unwrap_err().to_string();
        assert!(message.contains("mkdssp INPUT annotated.cif"), "{message}");
    }
}

#[test]
fn predicted_models_and_nmr_ensembles_give_no_disorder_labels() {
    let model = format_mmcif(&format!("_ma_model_list.model_id 1\n{DSSP_RANGES}"));
    let ensemble = format_pdb().replace("X-RAY DIFFRACTION", "SOLUTION NMR");
    for text in [&model, &ensemble] {
        assert_eq!(format_disorder(&read(text)[0]), "--------");
    }
    assert!(collect_notices(reader(model))[1].contains("predicted model"));
}

#[test]
fn mkdssp_annotations_give_labels_of_resolved_residues() {
    for annotation in [DSSP_RANGES, DSSP_SUMMARY] {
        let text = format_mmcif(annotation);
        let protein = &read(&text)[0];
        assert_eq!(letters(protein), "?CGG??BC");
        let unlabelled = reader(&text).without_labels().next().unwrap().unwrap();
        assert!(!unlabelled.has_labels());
        assert_eq!(
            unlabelled.annotations().observed_states.as_deref(),
            protein.states()
        );
    }
    let protein = &read(format_mmcif(DSSP_SUMMARY))[0];
    let labels = [Track::Rsa, Track::Phi, Track::Psi].map(|track| protein.label(track, 3));
    assert_eq!(labels, [Some(0.5), Some(-70.0), None]);
    let by_authors = format_mmcif(&DSSP_RANGES.replace("criteria DSSP", "criteria ?"));
    assert!(read(by_authors)[0].states().is_none());
}

#[test]
fn pdb_without_missing_residue_list_is_aligned_to_seqres() {
    let text = format_pdb().replace("REMARK 465", "REMARK 999");
    let protein = &read(&text)[0];
    assert_eq!(format_numbers(protein), "? 10 11 11A ? ? 14 15");
    assert_eq!(format_disorder(protein), "--------");
    assert!(collect_notices(reader(text))[1].contains("coordinates are incomplete"));
}

#[test]
fn coordinates_alone_give_chain_breaks() {
    let atoms = format_pdb_atoms('A');
    for text in [
        atoms.clone(),
        format!("MODEL        1\n{atoms}ENDMDL\nMODEL        2\n{atoms}ENDMDL\n"),
        format!("{atoms}END\n{atoms}END\n"),
    ] {
        assert_eq!(summarize_records(reader(&text)), ["input_A:KXAEG"]);
        assert_eq!(read(text)[0].annotations().chain_breaks, [3]);
    }
    assert_eq!(sequences(format_pdb_atoms(' ').repeat(2)), ["KXAEG"; 2]);
    assert_eq!(sequences(format_pdb() + &atoms), ["MKSAWDEG", "KXAEG"]);
}

#[test]
fn corrupt_structures_are_rejected_with_line_number() {
    assert_rejected(
        format_pdb().replacen("  7.600", "  7.6x0", 1),
        "line 11: invalid structure",
    );
    assert_rejected(
        format_pdb().replace("H    8", "H    9"),
        "SEQRES states 9 residues",
    );
    let text = format_mmcif("");
    assert!(error(&text[..text.len() - 6]).line().is_some());
}

/// A DSSP 3 file of one chain with a long id, whose header states `total` residues.
fn format_wide_dssp(total: usize) -> String {
    let mut text = format!(
        "==== Secondary Structure Definition\n{total:5}  2  0  0  0 TOTAL NUMBER OF RESIDUES, NUMBER OF CHAINS\n\
         {:148}CHAIN AUTHCHAIN\n",
        "  #  RESIDUE AA STRUCTURE BP1 BP2  ACC"
    );
    for (start, area, angles) in [
        ("    1   -1 > A  H", 129, " 360.0 -45.5"),
        ("    2        !   ", 0, " 360.0 360.0"),
        ("    3    5B> G   ", 26, "-120.0 360.0"),
    ] {
        text += &format!(
            "{start:34}{area:4}{:65}{angles}{:>38}{:>10}\n",
            "", "C", "AB"
        );
    }
    text
}

#[test]
fn dssp_gives_angles_numbering_breaks_and_author_chain() {
    let protein = &read(format_wide_dssp(2))[0];
    assert_eq!(
        (protein.id(), &*format_numbers(protein)),
        ("input_AB", "-1 5B")
    );
    assert_eq!(list_labels(protein, Track::Rsa), [Some(1.0), Some(0.25)]);
    assert_eq!(list_labels(protein, Track::Phi), [None, Some(-120.0)]);
    assert_eq!(list_labels(protein, Track::Psi), [Some(-45.5), None]);
    assert_eq!(format_disorder(protein), "--");
    let unlabelled = reader(format_wide_dssp(2))
        .without_labels()
        .next()
        .unwrap()
        .unwrap();
    let annotations = unlabelled.annotations();
    assert_eq!(
        (annotations.chain.as_deref(), &annotations.chain_breaks[..]),
        (Some("AB"), &[1][..])
    );
    assert_eq!(
        annotations.observed_states,
        Some(vec![Some(State::H), Some(State::C)])
    );
}

#[test]
fn dssp_is_checked_against_stated_total() {
    assert_rejected(
        format_wide_dssp(3),
        "states 3 residues, but there are 2: the input is truncated",
    );
    assert_eq!(read(format_wide_dssp(2).repeat(2)).len(), 2);
}
