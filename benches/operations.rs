//! The fused CPU operations, one by one and chained as in the paper's network.
//!
//! An item is a floating-point or integer operation under `gemm`, a residue under `network`,
//! and a value under `memory`. `RAYON_NUM_THREADS` sets the threads, and `PLEATED_ISA` the widest
//! instruction set.

use burn::{
    backend::Autodiff,
    tensor::{Tensor, backend::Backend},
};
use divan::{Bencher, counter::ItemsCount};
use pleated_kernels::{
    Activation, BufferPool, Cell, DropoutMask, InstructionSet, Layer, Packing, Precision,
    PrepackedLayer, Recurrence, UnknownInstructionSet, Weights, apply_layer, backend::Cpu,
    concat_features, dropout, parity::generate_noise,
};

const PRECISIONS: [Precision; 4] = [
    Precision::F32,
    Precision::Bf16,
    Precision::Int16,
    Precision::Int8,
];

/// The residue embedding and the profile.
const FEATURES: usize = 71;

fn main() -> Result<(), UnknownInstructionSet> {
    println!("instruction set: {}", InstructionSet::in_use()?);
    BufferPool::new().scope(divan::main);
    Ok(())
}

fn generate_tensor<B: Backend, const D: usize>(shape: [usize; D], scale: f32) -> Tensor<B, D> {
    Tensor::from_data(generate_noise(shape, scale, 1), &Default::default())
}

/// Proteins with lengths spread over a range.
fn create_packing(protein_count: usize, lengths: std::ops::Range<usize>) -> Packing {
    Packing::new((0..protein_count).map(|index| lengths.start + index * 137 % lengths.len()))
}

fn create_typical_packing(protein_count: usize) -> Packing {
    create_packing(protein_count, 40..400)
}

/// A layer and the shape of its weights.
#[derive(Clone, Copy)]
struct LayerSpec {
    layer: Layer,
    d_input: usize,
    shape: [usize; 2],
}

impl LayerSpec {
    fn dense(d_input: usize, d_output: usize, activation: Activation) -> Self {
        let (layer, shape) = (Layer::Dense(activation), [d_input, d_output]);
        Self {
            layer,
            d_input,
            shape,
        }
    }

    fn convolution(width: usize) -> Self {
        let activation = Activation::Relu;
        Self {
            layer: Layer::Convolution { width, activation },
            d_input: FEATURES,
            shape: [width * FEATURES, 64],
        }
    }

    fn recurrence(cell: Cell, d_input: usize, hidden: usize) -> Self {
        let layer = Recurrence {
            cell,
            hidden,
            bidirectional: true,
        };
        let shape = [d_input + hidden, 2 * layer.gate_columns()];
        Self {
            layer: Layer::Recurrence(layer),
            d_input,
            shape,
        }
    }

    fn generate_weights<B: Backend>(self) -> Weights<B> {
        Weights {
            matrix: generate_tensor(self.shape, (3.0 / self.shape[0] as f32).sqrt()).require_grad(),
            bias: generate_tensor([self.shape[1]], 0.1).require_grad(),
        }
    }

    fn prepack(self, weights: Weights<Cpu>, precision: Precision) -> PrepackedLayer {
        PrepackedLayer::new(self.layer, weights, precision).expect("the CPU has fused kernels")
    }

    fn count_operations(self, packing: &Packing) -> usize {
        2 * packing.residues() * self.shape[0] * self.shape[1]
    }
}

#[divan::bench_group(sample_count = 20, max_time = 2)]
mod gemm {
    use super::*;

    fn forward(bencher: Bencher, layer: LayerSpec, packing: Packing, precision: Precision) {
        let prepacked = layer.prepack(layer.generate_weights(), precision);
        let input = generate_tensor::<Cpu, 2>([packing.residues(), layer.d_input], 1.0);
        let bencher = bencher.counter(ItemsCount::new(layer.count_operations(&packing)));
        bencher.bench_local(|| drop(prepacked.forward(input.clone(), &packing)));
    }

    macro_rules! forward {
        ($($name:ident: $layer:expr, $packing:expr;)*) => {$(
            #[divan::bench(args = PRECISIONS)]
            fn $name(bencher: Bencher, precision: Precision) {
                forward(bencher, $layer, $packing, precision);
            }
        )*};
    }

    forward! {
        dense_792_300: LayerSpec::dense(792, 300, Activation::Relu), create_typical_packing(16);
        dense_480_1920_gelu: LayerSpec::dense(480, 1920, Activation::Gelu), create_typical_packing(8);
        dense_5120_1280: LayerSpec::dense(5120, 1280, Activation::Identity), create_typical_packing(4);
        convolution_11: LayerSpec::convolution(11), create_typical_packing(16);
        rnn_gru: LayerSpec::recurrence(Cell::Gru, 600, 300), create_typical_packing(16);
        rnn_gru_reset_before: LayerSpec::recurrence(Cell::GruResetBefore, 600, 300), create_typical_packing(16);
        rnn_gru_one_protein: LayerSpec::recurrence(Cell::Gru, 600, 300), Packing::new([250]);
        rnn_gru_odd_size: LayerSpec::recurrence(Cell::Gru, 254, 127), create_typical_packing(16);
        rnn_lstm: LayerSpec::recurrence(Cell::Lstm, 600, 300), create_typical_packing(16);
        rnn_tanh: LayerSpec::recurrence(Cell::Rnn, 600, 300), create_typical_packing(16);
    }

    /// The paper's hidden weights, on this many rows.
    #[divan::bench(args = PRECISIONS, consts = [1, 4, 16, 96], sample_count = 1000)]
    fn few_rows<const ROWS: usize>(bencher: Bencher, precision: Precision) {
        let layer = LayerSpec::dense(300, 900, Activation::Identity);
        forward(bencher, layer, Packing::new([ROWS]), precision);
    }

    /// ESM-2's twenty heads, of each size.
    #[divan::bench(args = PRECISIONS, consts = [16, 24, 64])]
    fn attention<const SIZE: usize>(bencher: Bencher, precision: Precision) {
        let packing = create_packing(4, 100..600);
        let input = generate_tensor::<Cpu, 2>([packing.residues(), 3 * 20 * SIZE], 1.0);
        let pairs: usize = packing.ranges().map(|rows| rows.len().pow(2)).sum();
        let bencher = bencher.counter(ItemsCount::new(4 * pairs * 20 * SIZE));
        bencher.bench_local(|| {
            drop(pleated_kernels::attention(
                input.clone(),
                &packing,
                20,
                precision,
            ))
        });
    }
}

#[divan::bench_group(sample_count = 20, max_time = 2)]
mod memory {
    use pleated_kernels::{AdamState, AdamStep};

    use super::*;

    const SHAPE: [usize; 2] = [4000, 1280];
    const VALUES: usize = SHAPE[0] * SHAPE[1];

    #[divan::bench(items_count = VALUES)]
    fn layer_norm(bencher: Bencher) {
        let (input, gamma) = (
            generate_tensor::<Cpu, 2>(SHAPE, 1.0),
            generate_tensor([SHAPE[1]], 1.0),
        );
        bencher.bench_local(|| {
            drop(pleated_kernels::layer_norm(
                input.clone(),
                gamma.clone(),
                gamma.clone(),
                1e-5,
            ))
        });
    }

    #[divan::bench(items_count = VALUES)]
    fn dropout(bencher: Bencher) {
        let input = generate_tensor::<Cpu, 2>(SHAPE, 1.0);
        bencher.bench_local(|| drop(super::dropout(input.clone(), DropoutMask::new(0.5, 1))));
    }

    #[divan::bench(items_count = VALUES)]
    fn adam(bencher: Bencher) {
        let vector = || generate_tensor::<Cpu, 1>([VALUES], 1.0).abs();
        let step = AdamStep {
            beta1: 0.9,
            beta2: 0.999,
            learning_rate: 1e-3,
            epsilon: 1e-8,
            decay_factor: 1.0,
            max_gradient_norm: 1.0,
        };
        let state = || AdamState {
            weights: vector(),
            first_moment: vector(),
            second_moment: vector(),
        };
        let gradient = vector();
        let bencher = bencher.with_inputs(state);
        bencher.bench_local_values(|state| pleated_kernels::adam(state, gradient.clone(), step));
    }

    /// Packing weights as they are stored by rows, and by columns as in a PyTorch checkpoint.
    #[divan::bench(args = PRECISIONS, consts = [false, true], items_count = VALUES)]
    fn pack_transposed<const TRANSPOSED: bool>(bencher: Bencher, precision: Precision) {
        let layer = LayerSpec::dense(SHAPE[0], SHAPE[1], Activation::Identity);
        let mut weights = layer.generate_weights();
        if TRANSPOSED {
            weights.matrix = generate_tensor([SHAPE[1], SHAPE[0]], 1.0).transpose();
        }
        bencher.bench_local(|| layer.prepack(weights.clone(), precision));
    }
}

#[divan::bench_group(sample_count = 20, max_time = 3)]
mod network {
    use super::*;

    fn list_layers() -> [LayerSpec; 9] {
        let [short, middle, long] = [3, 7, 11].map(LayerSpec::convolution);
        let gru = |d_input| LayerSpec::recurrence(Cell::GruResetBefore, d_input, 300);
        let relu = |d_input| LayerSpec::dense(d_input, 300, Activation::Relu);
        let head = LayerSpec::dense(300, 12, Activation::Identity);
        [
            short,
            middle,
            long,
            gru(192),
            gru(600),
            gru(600),
            relu(792),
            relu(300),
            head,
        ]
    }

    /// The paper's network, where `layer` runs the one of [`list_layers`] with an index.
    fn run_network<B: Backend>(
        input: &Tensor<B, 2>,
        layer: impl Fn(usize, Tensor<B, 2>) -> Tensor<B, 2>,
    ) -> Tensor<B, 2> {
        let local = concat_features((0..3).map(|index| layer(index, input.clone())).collect());
        let global = (3..6).fold(local.clone(), |states, index| layer(index, states));
        (6..9).fold(concat_features(vec![local, global]), |hidden, index| {
            layer(index, hidden)
        })
    }

    fn predict(bencher: Bencher, packing: Packing, precision: Precision) {
        let prepacked =
            list_layers().map(|layer| layer.prepack(layer.generate_weights(), precision));
        let input = generate_tensor::<Cpu, 2>([packing.residues(), FEATURES], 1.0);
        let bencher = bencher.counter(ItemsCount::new(packing.residues()));
        bencher.bench_local(|| {
            run_network(&input, |index, input| {
                prepacked[index].forward(input, &packing)
            })
        });
    }

    #[divan::bench(args = PRECISIONS)]
    fn many_proteins(bencher: Bencher, precision: Precision) {
        predict(bencher, create_typical_packing(48), precision);
    }

    #[divan::bench(args = PRECISIONS)]
    fn one_protein(bencher: Bencher, precision: Precision) {
        predict(bencher, Packing::new([250]), precision);
    }

    #[divan::bench(args = PRECISIONS)]
    fn peptides(bencher: Bencher, precision: Precision) {
        predict(bencher, create_packing(400, 10..31), precision);
    }

    #[divan::bench(args = PRECISIONS)]
    fn chain_of_35000(bencher: Bencher, precision: Precision) {
        predict(bencher, Packing::new([35_000]), precision);
    }

    /// Forward and backward, with dropout.
    #[divan::bench(args = PRECISIONS, max_time = 20)]
    fn training(bencher: Bencher, precision: Precision) {
        let (layer_specs, packing) = (list_layers(), create_typical_packing(128));
        let weights = layer_specs.map(LayerSpec::generate_weights::<Autodiff<Cpu>>);
        let input = generate_tensor([packing.residues(), FEATURES], 1.0).require_grad();
        let layer = |index: usize, input| {
            let output = apply_layer(
                layer_specs[index].layer,
                input,
                weights[index].clone(),
                &packing,
                precision,
            );
            match index {
                3..8 => dropout(output, DropoutMask::new(0.5, index as u32)),
                _ => output,
            }
        };
        let bencher = bencher.counter(ItemsCount::new(packing.residues()));
        bencher.bench_local(|| drop(run_network(&input, layer).square().mean().backward()));
    }
}
