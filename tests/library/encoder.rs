//! The ESM-2 encoder.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use pleated::{
    Batcher, FeatureSource, Options, Precision, Protein,
    backend::Cpu,
    burn::{
        module::Module,
        record::{FullPrecisionSettings, NamedMpkBytesRecorder, Recorder},
    },
    diagnostics::synthetic_proteins,
    encoder::{EncoderShape, Esm},
};

use crate::support::{
    build_predictor, build_trainer, make_tiny_config, make_ubiquitin, predict_in_f32, to_values,
};

const ENCODER_NAME: &str = "facebook/esm2_t6_8M_UR50D";

/// For each protein, the first three features of its first residue, the last three of its last,
/// and the norm of all, from `transformers`:
///
/// ```text
/// model = EsmModel.from_pretrained("facebook/esm2_t6_8M_UR50D").eval()
/// x = model(**tokenizer(sequence, return_tensors="pt")).last_hidden_state[0, 1:-1]
/// print(x[0, :3], x[-1, -3:], x.norm())
/// ```
const EXPECTED: [([f32; 3], [f32; 3], f32); 3] = [
    (
        [-0.053251, 0.738342, -0.327490],
        [-0.312387, 0.453690, -0.809025],
        66.03235,
    ),
    (
        [0.326914, -0.275100, 0.351716],
        [0.376199, 0.176835, -0.159169],
        6.833058,
    ),
    (
        [0.254232, 0.044028, 0.176318],
        [-0.124224, 0.621951, 0.028504],
        19.414934,
    ),
];

fn load_encoder() -> Esm<Cpu> {
    let directory = Options::default()
        .locate_encoder(ENCODER_NAME, None)
        .unwrap();
    Esm::load(&directory, &Default::default(), Precision::F32).unwrap()
}

#[test]
#[ignore = "needs a download"]
fn features_match_transformers_alone_and_in_a_ragged_batch() {
    let encoder = load_encoder();
    let compute_features = |proteins: &[&Protein]| to_values(encoder.features(proteins));
    let [short, nonstandard] =
        ["W", "ACXBUZOK"].map(|sequence| Protein::new("p", sequence).unwrap());
    let proteins = [&make_ubiquitin(), &short, &nonstandard];
    let alone = proteins.map(|protein| compute_features(&[protein]));
    for (values, (first, last, norm)) in alone.iter().zip(EXPECTED) {
        assert_abs_diff_eq!(values[..3], first[..], epsilon = 1e-4);
        assert_abs_diff_eq!(values[values.len() - 3..], last[..], epsilon = 1e-4);
        let square_sum: f32 = values.iter().map(|value| value * value).sum();
        assert_relative_eq!(square_sum.sqrt(), norm, max_relative = 1e-4);
    }
    assert!(compute_features(&proteins) == alone.concat());
}

/// The parameter count of an encoder of this shape, whose vocabulary has 33 tokens.
fn count_parameters(shape: EncoderShape) -> usize {
    let (d_model, d_ffn) = (shape.features, shape.feed_forward);
    let attention = 4 * (d_model + 1) * d_model;
    let ffn = (d_model + 1) * d_ffn + (d_ffn + 1) * d_model;
    let norm = 2 * d_model;
    33 * d_model + shape.layers * (attention + ffn + 2 * norm) + norm
}

fn check_record(saved: Esm<Cpu>, shape: EncoderShape) {
    assert_eq!(saved.num_params(), count_parameters(shape));
    let compute_features = |encoder: &Esm<Cpu>| to_values(encoder.features(&[&make_ubiquitin()]));
    let (expected, device) = (compute_features(&saved), Default::default());
    let recorder = NamedMpkBytesRecorder::<FullPrecisionSettings>::new();
    let bytes = Recorder::<Cpu>::record(&recorder, saved.into_record(), ()).unwrap();
    let other = Esm::<Cpu>::init(shape, &device);
    assert!(compute_features(&other) != expected);
    let loaded = other.load_record(Recorder::<Cpu>::load(&recorder, bytes, &device).unwrap());
    assert!(compute_features(&loaded.to_device(&device)) == expected);
}

#[test]
fn record_restores_a_random_encoder() {
    let shape = EncoderShape {
        features: 8,
        feed_forward: 12,
        heads: 2,
        layers: 2,
    };
    check_record(Esm::init(shape, &Default::default()), shape);
}

#[test]
#[ignore = "needs a download"]
fn record_restores_a_loaded_encoder() {
    let shape = EncoderShape {
        features: 320,
        feed_forward: 1280,
        heads: 20,
        layers: 6,
    };
    check_record(load_encoder(), shape);
}

#[test]
#[ignore = "needs a download"]
fn batcher_and_embed_give_the_encoder_features_of_a_model() {
    let mut config = make_tiny_config().set("training.epochs=1").unwrap();
    config.network.encoder = Some(ENCODER_NAME.into());
    let (training, validation) = (synthetic_proteins(3, 1), synthetic_proteins(1, 2));
    let directory = tempfile::tempdir().unwrap();
    let model = build_trainer(config)
        .train(&training, Some(&validation), &directory)
        .unwrap();
    let (protein, device) = (make_ubiquitin(), Default::default());
    let expected = to_values(load_encoder().features(&[&protein]));

    let options = Options {
        precision: Precision::F32,
        ..Options::default()
    };
    let batcher = Batcher::from_model::<Cpu>(&model, &device, &options).unwrap();
    let batch = batcher.batch::<Cpu>([&protein], &device).unwrap();
    assert!(to_values(batch.features.clone().unwrap()) == expected);
    let network = model.network::<Cpu>(&device).unwrap();
    let predictions = network.forward(&batch).to_predictions([&protein]).unwrap();
    assert_eq!(predictions[0].q8(), predict_in_f32(&model, &protein).q8());

    let predictor = build_predictor::<Cpu>(&model, Precision::F32);
    let embed = |source| predictor.embed(&protein, source).unwrap();
    assert!(embed(FeatureSource::Auto).values() == expected);
    assert!(embed(FeatureSource::Trunk).values() == to_values(network.forward_trunk(&batch)));
}
