//! The four modules, as a Burn user calls them.

use approx::assert_abs_diff_eq;
use pleated::{
    Batch, Cell, MultiTaskHead, MultiTaskHeadConfig, MultiscaleConv, MultiscaleConvConfig, Packing,
    Pass, Protein, ProteinEmbedding, ProteinEmbeddingConfig, StackedBiGru, StackedBiGruConfig,
    backend::Cpu,
    burn::{
        backend::Autodiff,
        module::{AutodiffModule, Module, ModuleVisitor, Param},
        record::{FullPrecisionSettings, NamedMpkBytesRecorder, Recorder},
        tensor::{
            Bool, Int, Tensor, TensorData,
            backend::{AutodiffBackend, Backend},
        },
    },
};

use crate::support::{make_ubiquitin, to_values};

type Train = Autodiff<Cpu>;

const LENGTHS: [usize; 4] = [9, 1, 0, 5];
const D_INPUT: usize = 21;

/// A module under test, as a function of one padded input, `[batch, length, D_INPUT]`.
trait PaddedModule<B: Backend>: Module<B> {
    fn init(dropout: f64) -> Self;
    fn run(&self, input: Tensor<B, 3>, lengths: &[usize]) -> Tensor<B, 3>;
}

impl<B: Backend> PaddedModule<B> for ProteinEmbedding<B> {
    fn init(dropout: f64) -> Self {
        let config = ProteinEmbeddingConfig::new()
            .with_size(4)
            .with_projection(3);
        let config = config.with_encoder_features(D_INPUT);
        config
            .with_encoder_dropout(dropout)
            .init(&Default::default())
    }

    /// The input is both the profile and the features. Padding has an invalid token.
    fn run(&self, input: Tensor<B, 3>, lengths: &[usize]) -> Tensor<B, 3> {
        let [batch_size, length, _] = input.dims();
        let positions = Tensor::<B, 1, Int>::arange(0..length as i64, &input.device());
        let tokens = positions.unsqueeze::<2>().repeat_dim(0, batch_size);
        let tokens = tokens.mask_fill(mask_padding(lengths, length, 1).squeeze_dim(2), -1);
        self.forward_padded_with_features(tokens, Some(input.clone()), Some(input), lengths)
    }
}

impl<B: Backend> PaddedModule<B> for MultiscaleConv<B> {
    fn init(dropout: f64) -> Self {
        let config = MultiscaleConvConfig::new(D_INPUT).with_channels(4);
        config.with_dropout(dropout).init(&Default::default())
    }

    fn run(&self, input: Tensor<B, 3>, lengths: &[usize]) -> Tensor<B, 3> {
        self.forward_padded(input, lengths)
    }
}

impl<B: Backend> PaddedModule<B> for StackedBiGru<B> {
    fn init(dropout: f64) -> Self {
        let config = StackedBiGruConfig::new(D_INPUT)
            .with_hidden(5)
            .with_layers(2);
        config.with_dropout(dropout).init(&Default::default())
    }

    fn run(&self, input: Tensor<B, 3>, lengths: &[usize]) -> Tensor<B, 3> {
        self.forward_padded(input, lengths)
    }
}

impl<B: Backend> PaddedModule<B> for MultiTaskHead<B> {
    fn init(dropout: f64) -> Self {
        let config = MultiTaskHeadConfig::new(D_INPUT).with_dense(vec![16]);
        let config = config.with_output_width(3).with_dropout(dropout);
        config.init(&Default::default())
    }

    fn run(&self, input: Tensor<B, 3>, lengths: &[usize]) -> Tensor<B, 3> {
        self.forward_padded(input, lengths).states()
    }
}

/// True at padding: `[batch, length, feature_count]`.
fn mask_padding<B: Backend>(
    lengths: &[usize],
    length: usize,
    feature_count: usize,
) -> Tensor<B, 3, Bool> {
    let mask = lengths.iter().flat_map(|&residue_count| {
        (0..length * feature_count).map(move |index| index >= residue_count * feature_count)
    });
    let data = TensorData::new(mask.collect(), [lengths.len(), length, feature_count]);
    Tensor::from_data(data, &Default::default())
}

/// Distinct values at the residues of `LENGTHS`, whatever the `length`, and `fill` elsewhere.
fn make_padded<B: Backend>(length: usize, feature_count: usize, fill: f32) -> Tensor<B, 3> {
    let values = LENGTHS
        .iter()
        .enumerate()
        .flat_map(|(protein, &residue_count)| {
            (0..length * feature_count).map(move |index| {
                match index < residue_count * feature_count {
                    true => ((1000 * protein + index) as f32).sin(),
                    false => fill,
                }
            })
        });
    let data = TensorData::new(values.collect(), [LENGTHS.len(), length, feature_count]);
    Tensor::from_data(data, &Default::default())
}

/// Collects the gradient of each parameter.
struct GradientCollector(<Train as AutodiffBackend>::Gradients, Vec<f32>);

impl ModuleVisitor<Train> for GradientCollector {
    fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<Train, D>>) {
        self.1.extend(to_values(parameter.grad(&self.0).unwrap()));
    }
}

/// The output, the input's gradient and the parameters' gradients, with `fill` as the padding of
/// both the input and the output's gradient.
fn differentiate<M: PaddedModule<Train>>(module: &M, length: usize, fill: f32) -> [Vec<f32>; 3] {
    let input = make_padded::<Train>(length, D_INPUT, fill).require_grad();
    let output = module.run(input.clone(), &LENGTHS);
    let weights = make_padded(length, output.dims()[2], fill);
    let mut collector = GradientCollector((output.clone() * weights).sum().backward(), vec![]);
    module.visit(&mut collector);
    let [output, input_gradient] =
        [output.inner(), input.grad(&collector.0).unwrap()].map(|padded| {
            let mask = mask_padding(&LENGTHS, length, padded.dims()[2]);
            let masked = padded.clone().mask_fill(mask, 0.0);
            assert_eq!(
                to_values(masked),
                to_values(padded.clone()),
                "padding is not zero"
            );
            to_values(padded.narrow(1, 0, LENGTHS[0]))
        });
    [output, input_gradient, collector.1]
}

fn check_padding_invariance<M: PaddedModule<Train>>() {
    let module = M::init(0.0);
    let expected = differentiate(&module, LENGTHS[0], 0.0);
    for values in &expected {
        assert!(values.iter().any(|&value| value != 0.0));
    }
    for (length, fill) in [(LENGTHS[0], f32::NAN), (14, f32::NAN), (11, f32::INFINITY)] {
        assert_eq!(differentiate(&module, length, fill), expected);
    }
}

fn check_batch_invariance<M: PaddedModule<Cpu>>() {
    let (module, input) = (M::init(0.5), make_padded::<Cpu>(12, D_INPUT, f32::NAN));
    let batched = module.run(input.clone(), &LENGTHS);
    for (index, length) in LENGTHS
        .into_iter()
        .enumerate()
        .filter(|&(_, length)| length > 0)
    {
        let crop = |padded: &Tensor<Cpu, 3>| padded.clone().slice([index..index + 1, 0..length]);
        let alone = module.run(crop(&input), &[length]);
        assert_eq!(to_values(alone), to_values(crop(&batched)));
    }
}

fn run_on_fixed_input<B: Backend>(module: &impl PaddedModule<B>) -> Vec<f32> {
    to_values(module.run(make_padded(10, D_INPUT, 0.0), &LENGTHS))
}

fn check_dropout<M>()
where
    M: PaddedModule<Train> + AutodiffModule<Train, InnerModule: PaddedModule<Cpu>>,
{
    let module = M::init(0.5);
    assert_ne!(run_on_fixed_input(&module), run_on_fixed_input(&module));
    let without_dropout = M::init(0.0).load_record(module.clone().into_record());
    assert_abs_diff_eq!(
        run_on_fixed_input(&module.valid())[..],
        run_on_fixed_input(&without_dropout)[..],
        epsilon = 1e-6
    );
}

fn check_record<M: PaddedModule<Cpu>>(parameter_count: usize) {
    let (saved, other, device) = (M::init(0.5), M::init(0.5), Default::default());
    assert_eq!(saved.num_params(), parameter_count);
    assert_ne!(run_on_fixed_input(&other), run_on_fixed_input(&saved));
    let recorder = NamedMpkBytesRecorder::<FullPrecisionSettings>::new();
    let bytes = Recorder::<Cpu>::record(&recorder, saved.clone().into_record(), ()).unwrap();
    let record = Recorder::<Cpu>::load(&recorder, bytes, &device).unwrap();
    let loaded = other.load_record(record).to_device(&device);
    assert_eq!(loaded.devices(), [device]);
    assert_eq!(run_on_fixed_input(&loaded), run_on_fixed_input(&saved));
}

macro_rules! test_module {
    ($name:ident, $module:ident, $parameter_count:expr) => {
        mod $name {
            use super::*;

            #[test]
            fn padding_changes_no_value_or_gradient() {
                check_padding_invariance::<$module<Train>>();
            }

            #[test]
            fn batched_output_matches_unpadded_protein() {
                check_batch_invariance::<$module<Cpu>>();
            }

            #[test]
            fn dropout_is_on_under_autodiff_and_off_after_valid() {
                check_dropout::<$module<Train>>();
            }

            #[test]
            fn record_restores_every_parameter() {
                check_record::<$module<Cpu>>($parameter_count);
            }
        }
    };
}

test_module!(embedding, ProteinEmbedding, 21 * 4 + (D_INPUT + 1) * 3);
test_module!(
    convolution,
    MultiscaleConv,
    ((3 + 7 + 11) * D_INPUT + 3) * 4
);
test_module!(
    recurrent,
    StackedBiGru,
    ((D_INPUT + 5 + 1) + (10 + 5 + 1)) * 2 * 3 * 5
);
test_module!(head, MultiTaskHead, (D_INPUT + 1) * 16 + (3 * 16 + 1) * 12);

#[test]
fn padded_network_matches_packed_network() {
    let device = Default::default();
    let embedding = ProteinEmbeddingConfig::new()
        .with_size(4)
        .init::<Cpu>(&device);
    let convolutions = MultiscaleConvConfig::new(25).with_channels(2).init(&device);
    let recurrent = StackedBiGruConfig::new(6)
        .with_hidden(3)
        .with_cell(Cell::Lstm)
        .init(&device);
    let head = MultiTaskHeadConfig::new(6)
        .with_dense(vec![7])
        .init(&device);
    let proteins = [
        Protein::new("short", "MKV").unwrap(),
        make_ubiquitin().with_substitution_profile(),
    ];

    let batch = Batch::new(&proteins, &device);
    let packed = convolutions.forward(embedding.forward(&batch), &batch.pass);
    let packed = head.forward(recurrent.forward(packed, &batch.pass), &batch.pass);

    let inputs = batch.to_padded();
    let lengths = &inputs.lengths;
    let padded = embedding.forward_padded(inputs.tokens, Some(inputs.profile), lengths);
    let padded = recurrent.forward_padded(convolutions.forward_padded(padded, lengths), lengths);
    let padded = head.forward_padded(padded, lengths);

    assert_eq!(padded.states().dims(), [2, 76, 8]);
    assert_eq!(padded.accessibility().unwrap().dims(), [2, 76, 4]);
    assert_eq!(
        to_values(padded.pack(lengths).values),
        to_values(packed.values)
    );
}

#[test]
fn missing_profile_is_zeros() {
    let device = Default::default();
    let embedding = ProteinEmbeddingConfig::new().init::<Cpu>(&device);
    let inputs = Batch::new([&make_ubiquitin()], &device).to_padded();
    let [without, zeros] = [None, Some(Tensor::zeros([1, 76, 21], &device))]
        .map(|profile| embedding.forward_padded(inputs.tokens.clone(), profile, &[70]));
    assert_eq!(to_values(without), to_values(zeros));
}

#[test]
fn dropout_seed_fixes_the_masks() {
    let module = StackedBiGru::<Train>::init(0.5);
    let run_with_seed = |seed| {
        let mut pass = Pass::new(Packing::new([6, 3]));
        pass.dropout_seed = Some(seed);
        to_values(module.forward(Tensor::ones([9, D_INPUT], &Default::default()), &pass))
    };
    assert_eq!(run_with_seed(1), run_with_seed(1));
    assert_ne!(run_with_seed(1), run_with_seed(2));
}

#[test]
#[should_panic = "lengths [9, 1, 0, 5] do not fit input shape [4, 8, 21]"]
fn length_past_the_padded_length_panics() {
    MultiscaleConv::<Cpu>::init(0.0).run(make_padded(8, D_INPUT, 0.0), &LENGTHS);
}

#[test]
#[should_panic = "token 21 is outside the vocabulary"]
fn token_outside_the_vocabulary_panics() {
    let device = Default::default();
    let embedding = ProteinEmbeddingConfig::new().init::<Cpu>(&device);
    embedding.forward_padded(Tensor::from_ints([[3, 21]], &device), None, &[2]);
}
