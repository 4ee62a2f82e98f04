use std::{ops::Range, path::PathBuf};

use pleated::{
    Model, Precision, Predictor, Protein,
    backend::Cpu,
    data::{Reduction, read_all},
    model::PRETRAINED,
};

use crate::support::{build_predictor, make_ubiquitin};

const PREPROINSULIN: &str = "MALWMRLLPLLALLALWGPDPAAAFVNQHLCGSHLVEALYLVCGERGFFYTPKTRREAEDLQVGQVELGGGPGAGSLQPLA\
    LEGSLQKRGIVEQCCTSICSLYQLENYCN";
/// The first 80 residues of a bacterial protein whose signal peptide is rich in alanine.
const OMP_A: &str =
    "MKKTAIAIAVALAGFATVAQAAPKDNTWYTGAKLGWSQYHDTGFINNNGPTHENQLGAGAFGGYQVNPYVGFEMGYDWLG";
/// The first 80 residues.
const INTERLEUKIN_2: &str =
    "MYRMQLLSCIALSLALVTNSAPTSSSTKKTQLQLEHLLLDLQMILNGINNYKNPKLTRMLTFKFYMPKKATELKHLQCLE";
const ALPHA_SYNUCLEIN: &str = "MDVFMKGLSKAKEGVVAAAEKTKQGVAEAAGKTKEGVLYVGSKTKEGVVHGVATVAEKTKEQVTNVGGAVVTGVTAVAQ\
    KTVEGAGSIAAATGFVKKDQLGKNEEGAPQEGILEDMPVDPDNEAYEMPSEEGYQDYEPEA";
/// The first 150 residues.
const P53: &str = "MEEPQSDPSVEPPLSQETFSDLWKLLPENNVLSPLPSQAMDDLMLSPDDIEQWFTEDPGPDEAPRMPEAAPPVAPAPAAPTPAAPAPAPSW\
    PLSSSVPSQKTYQGSYGFRLGFLHSGTAKSVTCTYSPALNKMFCQLAKTCPVQLWVDST";

/// A signal peptide's hydrophobic core is not coil, and known disordered regions are flagged.
fn assert_predicts_disorder(predictor: &Predictor<Cpu>) {
    let predict = |sequence: &str| {
        predictor
            .predict(&Protein::new("protein", sequence).unwrap())
            .unwrap()
    };
    assert_eq!(&predict(PREPROINSULIN).q3()[7..14], "HHHHHHH");
    assert_eq!(&predict(OMP_A).q3()[7..11], "HHHH");
    assert_eq!(&predict(INTERLEUKIN_2).q3()[7..14], "HHHHHHH");
    let count_disordered = |sequence: &str, residues: Range<usize>| {
        let disorder = predict(sequence).disorder().unwrap()[residues].to_vec();
        disorder
            .into_iter()
            .filter(|&probability| probability > 0.5)
            .count()
    };
    assert!(count_disordered(ALPHA_SYNUCLEIN, 100..140) > 30);
    assert!(count_disordered(P53, 0..60) > 40);
    assert_eq!(count_disordered(make_ubiquitin().sequence(), 2..70), 0);
}

fn assert_predicts_ubiquitin(name: &str) -> Predictor<Cpu> {
    let predictor = build_predictor::<Cpu>(&Model::pretrained(name).unwrap(), Precision::Auto);
    let prediction = predictor.predict(&make_ubiquitin()).unwrap();
    let states = prediction.q3();
    assert_eq!(
        [&states[2..6], &states[12..15], &states[23..33]],
        ["EEEE", "EEE", "HHHHHHHHHH"],
        "{name}"
    );
    assert!(prediction.accessibility().is_some());
    predictor
}

#[test]
fn dcrnn_models_predict_known_proteins() {
    for name in ["dcrnn", "dcrnn-small"] {
        assert_predicts_disorder(&assert_predicts_ubiquitin(name));
    }
}

#[test]
#[ignore = "needs a download"]
fn esm_heads_predict_known_proteins() {
    for name in ["esm-35m", "esm-650m"] {
        assert_predicts_disorder(&assert_predicts_ubiquitin(name));
    }
}

#[test]
#[ignore = "needs PLEATED_SHARED"]
fn shared_data_cb513_scores_without_an_encoder_match_the_listing() {
    let shared = PathBuf::from(std::env::var_os("PLEATED_SHARED").expect("PLEATED_SHARED is set"));
    let proteins = read_all(shared.join("data/test/cb513.tsv.gz")).unwrap();
    for pretrained in PRETRAINED {
        let model = pretrained.model().unwrap();
        if model.description().encoder.is_some() {
            continue;
        }
        let predictor = build_predictor::<Cpu>(&model, Precision::Auto);
        let report = predictor
            .evaluate(&proteins, Reduction::Usual)
            .unwrap()
            .report();
        approx::assert_abs_diff_eq!(
            [report.q8.unwrap(), report.q3][..],
            pretrained.cb513[..],
            epsilon = 0.15
        );
    }
}
