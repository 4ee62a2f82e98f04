//! Tables, DSSP and ss.txt.

use approx::assert_abs_diff_eq;
use pleated_data::Accessibility::{Absolute, Buried, Exposed, Relative};
use pleated_data::{Accessibility, Protein};

use crate::support::*;

pub const TABLE: &str =
    "id\tseq\tq8\tmask\tasa\tcluster\np\tMKVLA\tL-PHE\t11101\t200,20,3,900,31\t7\n";
pub const SS_TXT: &str = ">1ABC:A:sequence\nMKVL\nAWD\n>1ABC:A:secstr\n    \nHH \n";

/// DSSP's table, from the chain, residue, state and area of each row.
pub fn format_dssp(rows: &[(char, &str, char, u32)]) -> String {
    let mut text = "  #  RESIDUE AA STRUCTURE BP1 BP2  ACC     N-H-->O\n".to_owned();
    for (number, (chain, residue, state, area)) in (1..).zip(rows) {
        text += &format!(
            "{number:5}{number:5} {chain} {residue:3}{state}{:>16} {area:4}      0, 0.0\n",
            0
        );
    }
    text
}

#[test]
fn table_labels_respect_mask() {
    let protein = &read(TABLE)[0];
    assert_eq!(
        (letters(protein), protein.cluster()),
        ("CCC?E".into(), Some(7))
    );
    let classes = [
        Some(Exposed),
        Some(Absolute),
        Some(Buried),
        None,
        Some(Exposed),
    ];
    assert_eq!(protein.accessibility().unwrap(), classes);
}

#[test]
fn accessibility_thresholds_are_strict() {
    let classes = Accessibility::from_areas(&[Some(60.0), Some(15.0), Some(9.0)]);
    assert_eq!(classes, [Some(Exposed), Some(Relative), Some(Buried)]);
}

#[test]
fn table_pssm_is_mapped_through_logistic() {
    let scores = format!("-12,1.5{}", ",0".repeat(18));
    let protein = &read(format!("seq\tpssm\nM\t{scores}\n"))[0];
    assert_abs_diff_eq!(
        protein.profile().unwrap()[0][..3],
        [6.1e-6, 0.817574, 0.5][..],
        epsilon = 1e-6
    );
    assert_rejected(format!("seq\tpssm\nMK\t{scores}\n"), "40 PSSM scores");
    assert_rejected(
        format!("seq\tpssm\nM\t{}\n", scores.replace("1.5", "nan")),
        "finite",
    );
}

#[test]
fn spreadsheet_exports_give_identical_proteins() {
    for text in [
        "ID,Sequence,Q8\r\n\"p\",MKV,CHH\r\n,,\r\n",
        "My set\n\nid;seq;q8;note\np; MKV ;CHH;\"two\nlines\"\nid;seq;q8;note\n",
        "\tid\tseq\tq8\tasa\n0\tp\tMKV\t HH\n",
    ] {
        assert_eq!(read(text), [labelled("p", "MKV", "CHH")], "{text:?}");
    }
}

#[test]
fn cluster_may_be_float_text_or_missing() {
    let proteins = read("seq,cluster,asa\nM,7.0,NA\nK,1.811E+03,\nV,NaN,nan\n");
    let clusters: Vec<_> = proteins.iter().map(Protein::cluster).collect();
    assert_eq!(clusters, [Some(7), Some(1811), None]);
    let proteins = read("seq,cluster\nM,PF00240\nK,3.10.20\nV,PF00240\n");
    let [first, second, third] = [0, 1, 2].map(|index| proteins[index].cluster().unwrap());
    assert!(first == third && first != second);
}

#[test]
fn pisces_star_is_read_as_unknown_residue() {
    let text = "pdb_id,chain_code,seq,sst8,sst3\n1ABC,A,M*V*,CGEC,CHEC\n";
    assert_eq!(read(text), [labelled("1ABC_A", "MXVX", "CGEC")]);
}

#[test]
fn invalid_labels_are_record_errors_unless_discarded() {
    for (row, words) in [
        ("CH\t111", "2 states"),
        ("CHZ\t111", "\"Z\""),
        ("CHH\t1e5", "mask"),
        ("CHH", "4 cells"),
    ] {
        let text = format!("id\tseq\tq8\tmask\np\tMKV\t{row}\n");
        assert_rejected(&text, words);
        assert_eq!(
            (error(&text).line(), error(&text).is_record_error()),
            (Some(2), true)
        );
        let protein = reader(&text).without_labels().next().unwrap().unwrap();
        assert_eq!(protein, Protein::new("p", "MKV").unwrap());
    }
}

#[test]
fn dssp_gives_one_protein_per_chain() {
    let text = format_dssp(&[
        ('A', "M", ' ', 100),
        ('A', "a", 'P', 0),
        (' ', "!", ' ', 0),
        ('A', "K", 'H', 16),
        (' ', "!*", ' ', 0),
        ('B', "a", 'E', 5),
        ('C', "W", 'T', 5),
    ]);
    let chains = read(&text);
    let found: Vec<_> = chains
        .iter()
        .map(|p| format!("{} {} {}", p.id(), p.sequence(), letters(p)))
        .collect();
    assert_eq!(found, ["input_A MCK CCH", "input_B C E", "input_C W T"]);
    assert_eq!(
        chains[0].accessibility().unwrap(),
        [Exposed, Buried, Exposed].map(Some)
    );
    assert_rejected(&text[..text.len() - 30], "line 8");
    assert_rejected("==== Secondary Structure Definition\n", "truncated");
}

#[test]
fn ss_txt_keeps_spaces_as_coil() {
    assert_eq!(read(SS_TXT), [labelled("1ABC:A", "MKVLAWD", "CCCCHHC")]);
    assert_eq!(letters(&read(SS_TXT.trim_end())[0]), "CCCCHH?");
    assert_eq!(
        letters(&read(format!("{SS_TXT}>1ABC:A:disorder\nXX--\n---\n"))[0]),
        "??CCHHC"
    );
    let protein = &read(format!("{SS_TXT}>1ABC:A:disorder\nXX--\n--X\n"))[0];
    assert_eq!(format_disorder(protein), "1100001");
    assert_rejected(SS_TXT.replace("    \n", ""), "4 states in a line");
}

#[test]
fn table_mask_applies_to_every_label_except_disorder() {
    use pleated_data::Track;
    let proteins = read(
        "id\tseq\tq8\tmask\tasa\tphi\tpsi\tdisorder\n\
         all\tAAAA\tCHHC\t0111\t9,129,0,258\t-70,360,-60,-80\t10,20,30,360\t10-0\n\
         disorder_only\tAAAA\t\t\t\t\t\t--11\n",
    );
    let values = |index: usize, track| [0, 1, 2, 3].map(|i| proteins[index].label(track, i));
    assert_eq!(
        values(0, Track::Rsa),
        [None, Some(1.0), Some(0.0), Some(1.0)]
    );
    assert_eq!(
        values(0, Track::Phi),
        [None, None, Some(-60.0), Some(-80.0)]
    );
    assert_eq!(values(0, Track::Psi), [None, Some(20.0), Some(30.0), None]);
    assert_eq!(
        values(0, Track::Disorder),
        [Some(1.0), Some(0.0), None, Some(0.0)]
    );
    assert_eq!(
        values(1, Track::Disorder),
        [None, None, Some(1.0), Some(1.0)]
    );
    assert!(proteins[1].states().is_none() && proteins[1].has_labels());
}
