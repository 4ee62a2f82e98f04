//! The reference definitions against Burn's own modules, and their gradients against finite
//! differences. The fused kernels are in turn compared with these definitions.

use std::alloc::{GlobalAlloc, Layout, System};

use burn::{
    backend::Autodiff,
    module::Param,
    nn::{BiGruConfig, BiLstmConfig, GateController, Linear},
    tensor::{Tensor, TensorData, Tolerance, backend::Backend},
};
use pleated_kernels::{
    Activation, Cell, Layer, Packing, Recurrence, Weights, backend::Cpu, parity::generate_noise,
    reference,
};

const D_INPUT: usize = 5;
const HIDDEN: usize = 4;
const LENGTHS: [usize; 4] = [3, 1, 6, 2];

fn bidirectional(cell: Cell) -> Layer {
    Layer::Recurrence(Recurrence {
        cell,
        hidden: HIDDEN,
        bidirectional: true,
    })
}

/// An input, a weight matrix and a bias of one row.
fn generate_arguments(layer: Layer) -> [TensorData; 3] {
    let [rows, columns] = match layer {
        Layer::Dense(_) => [D_INPUT, HIDDEN],
        Layer::Convolution { width, .. } => [width * D_INPUT, HIDDEN],
        Layer::Recurrence(layer) => [D_INPUT + HIDDEN, 2 * layer.gate_columns()],
    };
    let input = generate_noise([LENGTHS.iter().sum(), D_INPUT], 1.0, 1);
    [
        input,
        generate_noise([rows, columns], 0.7, 2),
        generate_noise([1, columns], 0.5, 3),
    ]
}

fn create_tensors<B: Backend>(arguments: [TensorData; 3]) -> [Tensor<B, 2>; 3] {
    arguments.map(|data| Tensor::from_data(data, &Default::default()).require_grad())
}

fn run_layer<B: Backend>(layer: Layer, [input, matrix, bias]: [Tensor<B, 2>; 3]) -> Tensor<B, 2> {
    let bias = bias.flatten(0, 1);
    reference::apply_layer(
        layer,
        input,
        Weights { matrix, bias },
        &Packing::new(LENGTHS),
    )
}

/// Gives Burn's gates, in the order of our columns, the weights of [`generate_arguments`].
fn load_gates<const N: usize>(cell: Cell, gates: [&mut GateController<Cpu>; N]) {
    let [_, matrix, bias] = create_tensors::<Cpu>(generate_arguments(bidirectional(cell)));
    for ((gate, matrix), bias) in gates
        .into_iter()
        .zip(matrix.chunk(N, 1))
        .zip(bias.chunk(N, 1))
    {
        gate.input_transform = Linear {
            weight: Param::from_tensor(matrix.clone().narrow(0, 0, D_INPUT)),
            bias: Some(Param::from_tensor(bias.flatten(0, 1))),
        };
        gate.hidden_transform.weight = Param::from_tensor(matrix.narrow(0, D_INPUT, HIDDEN));
    }
}

/// Compares the packed batch with `module` on one protein at a time.
fn assert_matches(cell: Cell, module: impl Fn(Tensor<Cpu, 3>) -> Tensor<Cpu, 3>) {
    let arguments = create_tensors::<Cpu>(generate_arguments(bidirectional(cell)));
    let protein = |rows| module(arguments[0].clone().slice([rows]).unsqueeze()).flatten::<2>(0, 1);
    let expected = Tensor::cat(Packing::new(LENGTHS).ranges().map(protein).collect(), 0);
    let states = run_layer(bidirectional(cell), arguments).into_data();
    states.assert_approx_eq::<f32>(&expected.into_data(), Tolerance::absolute(1e-5));
}

#[test]
fn gru_variants_match_burn_bigru() {
    for cell in [Cell::Gru, Cell::GruResetBefore] {
        let config = BiGruConfig::new(D_INPUT, HIDDEN, false).with_reset_after(cell == Cell::Gru);
        let mut gru = config.init(&Default::default());
        let [[a, b, c], [d, e, f]] = [&mut gru.forward, &mut gru.reverse]
            .map(|gru| [&mut gru.reset_gate, &mut gru.update_gate, &mut gru.new_gate]);
        load_gates(cell, [a, b, c, d, e, f]);
        assert_matches(cell, |input| gru.forward(input, None).0);
    }
}

#[test]
fn lstm_matches_burn_bilstm() {
    let mut lstm = BiLstmConfig::new(D_INPUT, HIDDEN, false).init(&Default::default());
    let [[a, b, c, d], [e, f, g, h]] = [&mut lstm.forward, &mut lstm.reverse].map(|lstm| {
        [
            &mut lstm.input_gate,
            &mut lstm.forget_gate,
            &mut lstm.cell_gate,
            &mut lstm.output_gate,
        ]
    });
    load_gates(Cell::Lstm, [a, b, c, d, e, f, g, h]);
    assert_matches(Cell::Lstm, |input| lstm.forward(input, None).0);
}

fn compute_loss<B: Backend>(layer: Layer, arguments: [Tensor<B, 2>; 3]) -> Tensor<B, 1> {
    let output = run_layer(layer, arguments);
    (Tensor::from_data(generate_noise(output.dims(), 1.0, 4), &output.device()) * output).sum()
}

#[test]
fn gradients_match_finite_differences() {
    const STEP: f32 = 0.01;
    // Smooth layers only: ReLU has no derivative at zero.
    let convolution = Layer::Convolution {
        width: 4,
        activation: Activation::Identity,
    };
    let feedforward = [Layer::Dense(Activation::Gelu), convolution];
    for layer in feedforward.into_iter().chain(Cell::ALL.map(bidirectional)) {
        let tracked = create_tensors::<Autodiff<Cpu>>(generate_arguments(layer));
        let gradients = compute_loss(layer, tracked.clone()).backward();
        for (index, argument) in tracked.iter().enumerate() {
            let gradient: Vec<f32> = argument
                .grad(&gradients)
                .unwrap()
                .into_data()
                .into_vec()
                .unwrap();
            for (element, &derivative) in gradient.iter().enumerate().step_by(7) {
                let [above, below] = [STEP, -STEP].map(|step| {
                    let mut arguments = generate_arguments(layer);
                    arguments[index].as_mut_slice::<f32>().unwrap()[element] += step;
                    compute_loss::<Cpu>(layer, create_tensors(arguments)).into_scalar()
                });
                let error = ((above - below) / (2.0 * STEP) - derivative).abs();
                assert!(
                    error < 2e-3,
                    "{layer:?}, argument {index}[{element}]: off by {error}"
                );
            }
        }
    }
}

thread_local! {
    static ALLOCATED_BYTES: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

/// Counts each thread's allocations: a measure of tensor traffic that needs no clock.
struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: both methods forward to the system allocator.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED_BYTES.set(ALLOCATED_BYTES.get() + layout.size());
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Quadratic growth would make the ratio approach 8.
#[test]
fn backward_allocation_per_residue_is_nearly_independent_of_length() {
    let layer = bidirectional(Cell::Gru);
    let [short, long] = [250, 2000].map(|length| {
        let mut arguments = generate_arguments(layer);
        arguments[0] = generate_noise([4 * length, D_INPUT], 1.0, 1);
        let [input, matrix, bias] = create_tensors::<Autodiff<Cpu>>(arguments);
        let weights = Weights {
            matrix,
            bias: bias.flatten(0, 1),
        };
        let loss = reference::apply_layer(layer, input, weights, &Packing::new([length; 4])).sum();
        let before = ALLOCATED_BYTES.get();
        loss.backward();
        (ALLOCATED_BYTES.get() - before) as f64 / length as f64
    });
    assert!(long / short < 1.3, "{short} and {long} bytes per time step");
}
