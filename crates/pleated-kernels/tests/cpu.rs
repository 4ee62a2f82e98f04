//! The CPU engine against the reference definitions. Tests named `isa_*` run again on each narrower
//! instruction set that this processor has.

use std::{env, process::Command};

use burn::{
    backend::Autodiff,
    tensor::{Tensor, TensorData, backend::Backend, s},
};
use pleated_kernels::{
    Activation, BufferPool, Cell, DropoutMask, ExecutionMode, InstructionSet, Layer, Packing,
    Precision, PrepackedBlock, Recurrence, Weights, apply_layer, attention,
    backend::Cpu,
    dropout, is_fused,
    parity::{Parity, generate_block_weights, generate_noise},
    resolve_precision,
};

const PRECISIONS: [Precision; 4] = [
    Precision::F32,
    Precision::Bf16,
    Precision::Int16,
    Precision::Int8,
];
const D_INPUT: usize = 75;
const D_OUTPUT: usize = 67;

fn generate_tensor<B: Backend, const D: usize>(
    shape: [usize; D],
    scale: f32,
    seed: u64,
) -> Tensor<B, D> {
    Tensor::from_data(generate_noise(shape, scale, seed), &Default::default())
}

fn read_values<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f32> {
    tensor.into_data().into_vec().unwrap()
}

/// A layer of each kind, with weights.
fn generate_layers<B: Backend>() -> impl Iterator<Item = (Layer, Weights<B>)> {
    let activation = Activation::Relu;
    let feedforward = [
        (Layer::Dense(activation), [D_INPUT, 5 * D_OUTPUT]),
        (
            Layer::Convolution {
                width: 5,
                activation,
            },
            [5 * D_INPUT, D_OUTPUT],
        ),
    ];
    let recurrences = Cell::ALL.map(|cell| {
        let layer = Recurrence {
            cell,
            hidden: D_OUTPUT,
            bidirectional: true,
        };
        (
            Layer::Recurrence(layer),
            [D_INPUT + D_OUTPUT, 2 * layer.gate_columns()],
        )
    });
    feedforward
        .into_iter()
        .chain(recurrences)
        .map(|(layer, shape)| {
            let (matrix, bias) = (
                generate_tensor(shape, 0.1, 2),
                generate_tensor([shape[1]], 0.5, 3),
            );
            (layer, Weights { matrix, bias })
        })
}

fn with_threads<T: Send>(threads: usize, run: impl FnOnce() -> T + Send) -> T {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.unwrap().install(run)
}

/// Runs the tests that match `filter` again, with `PLEATED_ISA` set to this value.
fn rerun_tests(instruction_set: &str, filter: &str) {
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command
        .env("PLEATED_ISA", instruction_set)
        .arg(filter)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    let passed = output.status.success() && !report.contains(" 0 passed");
    assert!(passed, "{instruction_set}: {report}");
}

#[test]
fn narrower_instruction_sets_pass_kernel_tests() {
    let in_use = InstructionSet::in_use().unwrap();
    for set in InstructionSet::available()
        .into_iter()
        .filter(|&set| set < in_use)
    {
        rerun_tests(&set.to_string(), "isa_");
    }
    rerun_tests("mmx", "isa_selection_follows_environment_variable");
}

#[test]
fn isa_selection_follows_environment_variable() {
    let available = InstructionSet::available();
    match (env::var("PLEATED_ISA"), InstructionSet::in_use()) {
        (Ok(name), Ok(set)) => assert_eq!(set.to_string(), name),
        (Ok(name), Err(error)) => assert!(name == "mmx" && error.to_string().contains("`mmx`")),
        (Err(_), set) => assert_eq!(set.ok(), available.last().copied()),
    }
}

#[test]
fn cpu_and_autodiff_cpu_are_fused() {
    assert!(is_fused::<Cpu>() && is_fused::<Autodiff<Cpu>>());
}

#[test]
fn isa_supports_every_precision_and_auto_never_differentiates_in_int8() {
    let resolve = |precision, mode| resolve_precision::<Cpu>(precision, mode, &Default::default());
    for precision in PRECISIONS {
        assert_eq!(resolve(precision, ExecutionMode::Prediction), Ok(precision));
        assert_eq!(resolve(precision, ExecutionMode::Training), Ok(precision));
    }
    assert_ne!(
        resolve(Precision::Auto, ExecutionMode::Training),
        Ok(Precision::Int8)
    );
}

#[test]
fn isa_matches_reference() {
    let many: Vec<_> = (0..110).map(|protein| 1 + protein * 7 % 6).collect();
    let cases = [
        (&[1, 2, 31, 3, 7, 1, 12, 5][..], 75, 141),
        (&[101], 32, 16),
        (&[1], 9, 21),
        (&many, 3, 5),
        (&[20, 13], 2, 1),
    ];
    for (lengths, d_input, d_output) in cases {
        // With few values, rounding errors do not average out.
        let precisions = if d_output == 1 {
            &PRECISIONS[..1]
        } else {
            &PRECISIONS
        };
        for &precision in precisions {
            let parity = Parity::<Cpu> {
                device: Default::default(),
                precision,
                packing: Packing::new(lengths.iter().copied()),
                d_input,
                d_output,
            };
            let mut failures = parity.check_all();
            failures.retain(|result| !result.passed());
            assert!(
                failures.is_empty(),
                "{precision}, {d_input} to {d_output}: {failures:#?}"
            );
        }
    }
}

#[test]
fn isa_output_is_bitwise_independent_of_batch() {
    let packing = Packing::new([9, 130, 1, 40, 2, 17, 40, 3, 28]);
    for precision in PRECISIONS {
        let check = |name: &str, columns, run: &(dyn Fn(_, &Packing) -> Tensor<Cpu, 2> + Sync)| {
            let input = generate_tensor::<Cpu, 2>([packing.residues(), columns], 1.0, 1);
            let batch = with_threads(5, || run(input.clone(), &packing));
            for rows in packing.ranges() {
                let single = run(
                    input.clone().slice(rows.clone()),
                    &Packing::new([rows.len()]),
                );
                assert!(
                    read_values(single) == read_values(batch.clone().slice(rows)),
                    "{name}, {precision}"
                );
            }
        };
        for (layer, weights) in generate_layers() {
            check(&format!("{layer:?}"), D_INPUT, &|input, packing| {
                apply_layer(layer, input, weights.clone(), packing, precision)
            });
        }
        let block =
            PrepackedBlock::new::<Cpu>(generate_block_weights(48, &Default::default()), precision)
                .unwrap();
        check("transformer block", 96, &|input, packing| {
            block.forward(input, packing)
        });
        check("attention", 3 * 96, &|input, packing| {
            attention(input, packing, 4, precision)
        });
    }
}

#[test]
fn isa_gradients_are_independent_of_thread_count() {
    for packing in [
        Packing::new([90, 1, 200, 33, 150, 64, 7]),
        Packing::new([300]),
    ] {
        for precision in PRECISIONS {
            let gradients = || {
                let compute_gradients =
                    |(layer, Weights { matrix, bias }): (_, Weights<Autodiff<Cpu>>)| {
                        let input =
                            generate_tensor([packing.residues(), D_INPUT], 1.0, 1).require_grad();
                        let (matrix, bias) = (matrix.require_grad(), bias.require_grad());
                        let weights = Weights {
                            matrix: matrix.clone(),
                            bias: bias.clone(),
                        };
                        let output =
                            apply_layer(layer, input.clone(), weights, &packing, precision);
                        let all = output.square().sum().backward();
                        let [input, matrix] =
                            [input, matrix].map(|tensor| read_values(tensor.grad(&all).unwrap()));
                        [input, matrix, read_values(bias.grad(&all).unwrap())]
                    };
                generate_layers().map(compute_gradients).collect::<Vec<_>>()
            };
            let serial = with_threads(1, gradients);
            for threads in [2, 6] {
                assert!(
                    serial == with_threads(threads, gradients),
                    "{threads}, {precision}"
                );
            }
        }
    }
}

#[test]
fn isa_reads_transposed_and_broadcast_views() {
    let packing = Packing::new([20, 19]);
    let transposed = |matrix: Tensor<Cpu, 2>| {
        let copy = TensorData::new(
            read_values(matrix.clone().transpose()),
            matrix.transpose().shape(),
        );
        Tensor::<Cpu, 2>::from_data(copy, &Default::default()).transpose()
    };
    let inputs = [
        generate_tensor([39, D_INPUT], 1.0, 1),
        generate_tensor::<Cpu, 2>([39, 1], 1.0, 1).expand([39, D_INPUT]),
        generate_tensor::<Cpu, 2>([1, D_INPUT], 1.0, 1).expand([39, D_INPUT]),
    ];
    for precision in PRECISIONS {
        for ((layer, weights), input) in generate_layers().zip(inputs.iter().cycle()) {
            let contiguous =
                apply_layer(layer, input.clone(), weights.clone(), &packing, precision);
            let matrix = transposed(weights.matrix);
            let weights = Weights { matrix, ..weights };
            let strided = apply_layer(
                layer,
                transposed(input.clone()),
                weights,
                &packing,
                precision,
            );
            assert!(
                read_values(contiguous) == read_values(strided),
                "{layer:?}, {precision}"
            );
        }
    }
}

#[test]
fn isa_propagates_nan() {
    let packing = Packing::new([4, 3]);
    let has_nan = |tensor: Tensor<Cpu, 2>| read_values(tensor).iter().any(|value| value.is_nan());
    // One column inside the blocks of the int8 Hadamard transform, and one past them.
    for (precision, column) in PRECISIONS
        .into_iter()
        .flat_map(|precision| [(precision, 5), (precision, 70)])
    {
        for (layer, weights) in generate_layers::<Cpu>() {
            let input = generate_tensor::<Cpu, 2>([7, D_INPUT], 1.0, 1);
            let corrupted = input.clone().slice_fill(s![1, column], f32::NAN);
            let output = apply_layer(layer, corrupted, weights.clone(), &packing, precision);
            assert!(
                has_nan(output.clone().slice(0..4)),
                "{layer:?}, {precision}"
            );
            assert!(!has_nan(output.slice(4..7)), "{layer:?}, {precision}");
            let matrix = weights.matrix.slice_fill(s![column, 1], f32::NAN);
            let output = apply_layer(
                layer,
                input,
                Weights { matrix, ..weights },
                &packing,
                precision,
            );
            assert!(has_nan(output), "{layer:?}, {precision}");
        }
        let projections =
            generate_tensor::<Cpu, 2>([7, 3 * 48], 1.0, 1).slice_fill(s![1, column], f32::NAN);
        assert!(has_nan(attention(projections, &packing, 2, precision)));
    }
}

#[test]
fn isa_activation_error_is_below_1e_minus_6() {
    let points = (-2000..=2000).map(|step| step as f32 / 100.0);
    let points: Vec<_> = points.chain([-1e30, -100.0, 100.0, 1e30]).collect();
    let (count, device) = (points.len(), Default::default());
    let input = Tensor::<Cpu, 2>::from_data(TensorData::new(points, [count, 1]), &device);
    let packing = Packing::new(vec![1; count]);
    let recurrence = |cell| {
        Layer::Recurrence(Recurrence {
            cell,
            hidden: 1,
            bidirectional: false,
        })
    };
    let layers = [
        (Layer::Dense(Activation::Gelu), [1, 1]),
        (recurrence(Cell::Rnn), [2, 1]),
        (recurrence(Cell::Lstm), [2, 4]),
    ];
    for (layer, shape) in layers {
        let (matrix, bias) = (
            Tensor::ones(shape, &device),
            Tensor::zeros([shape[1]], &device),
        );
        let weights = Weights { matrix, bias };
        let exact = pleated_kernels::reference::apply_layer(
            layer,
            input.clone(),
            weights.clone(),
            &packing,
        );
        let fused = apply_layer(layer, input.clone(), weights, &packing, Precision::F32);
        for (fused, exact) in read_values(fused).into_iter().zip(read_values(exact)) {
            approx::assert_relative_eq!(fused, exact, epsilon = 1e-6, max_relative = 1e-6);
        }
    }
}

#[test]
fn isa_output_is_independent_of_recycled_buffer_contents() {
    let packing = Packing::new([300, 250]);
    for (layer, weights) in generate_layers::<Cpu>() {
        let run = |offset: f32| {
            let input = generate_tensor([packing.residues(), D_INPUT], 1.0, 1) + offset;
            apply_layer(layer, input, weights.clone(), &packing, Precision::Auto)
        };
        let fresh = run(0.0);
        BufferPool::new().scope(|| {
            // Dropout consumes a result of the same size that is all NaN.
            dropout(run(f32::NAN), DropoutMask::new(0.5, 1));
            assert!(read_values(run(0.0)) == read_values(fresh), "{layer:?}");
        });
    }
}

/// An outlier sets a row's scale, unless it is spread over a block first.
#[test]
fn isa_int8_is_accurate_with_outlier() {
    let (layer, packing) = (Layer::Dense(Activation::Identity), Packing::new([16]));
    let input = generate_tensor::<Cpu, 2>([16, 256], 1.0, 1).slice_fill(s![.., 77], 40.0);
    let matrix = generate_tensor([256, 32], 1.0, 2).slice_fill(s![77, ..], 0.0);
    let weights = Weights {
        matrix,
        bias: generate_tensor([32], 0.1, 3),
    };
    let [exact, rounded] = [Precision::F32, Precision::Int8]
        .map(|precision| apply_layer(layer, input.clone(), weights.clone(), &packing, precision));
    let error = ((rounded - exact.clone()).square().sum() / exact.square().sum()).sqrt();
    // Rounding to 255 levels between -40 and 40 would cost 16%.
    let error = error.into_scalar();
    assert!(error < 0.07, "{error}");
}

/// Parallel operands give the largest sums that the scales allow. Constant ones below the Hadamard
/// transform's size also give the largest products of adjacent bytes.
#[test]
fn isa_int8_accumulator_does_not_overflow() {
    let (layer, packing) = (Layer::Dense(Activation::Identity), Packing::new([7]));
    let constant = Tensor::<Cpu, 1>::ones([24], &Default::default());
    let random = (0..40).map(|seed| generate_tensor([20 + 13 * seed as usize], 1.0, seed));
    for vector in random.chain([constant]) {
        let [k] = vector.dims();
        let squared_norm = vector.clone().square().sum().into_scalar();
        for (input_sign, weight_sign) in [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)] {
            let weights = Weights {
                matrix: vector.clone().reshape([k, 1]) * weight_sign,
                bias: Tensor::zeros([1], &Default::default()),
            };
            let input = vector.clone().reshape([1, k]).expand([7, k]) * input_sign;
            for sum in read_values(apply_layer(
                layer,
                input,
                weights,
                &packing,
                Precision::Int8,
            )) {
                let expected = squared_norm * input_sign * weight_sign;
                approx::assert_relative_eq!(sum, expected, max_relative = 0.02);
            }
        }
    }
}

/// Equal scores and equal values give the largest sums of the second GEMM.
#[test]
fn isa_attention_accumulators_do_not_overflow() {
    for (head_size, value) in [(2, 1.0), (24, -300.0), (64, 1e-3)] {
        let projections = Tensor::<Cpu, 2>::full([200, 3 * head_size], value, &Default::default());
        let projections = projections.slice_fill(s![.., head_size..2 * head_size], 0.0);
        for mean in read_values(attention(
            projections,
            &Packing::new([200]),
            1,
            Precision::Int8,
        )) {
            approx::assert_relative_eq!(mean, value, max_relative = 0.01);
        }
    }
}

#[test]
fn isa_int16_accumulator_does_not_overflow() {
    // Equal and parallel operands give the largest sum that the scales allow.
    for (k, size) in [(1, 1.0), (5120, 1e9), (5120, -3.0), (301, 1e-12)] {
        let full = |shape| Tensor::<Cpu, 2>::full(shape, size, &Default::default());
        let (matrix, bias) = (full([k, 1]), Tensor::zeros([1], &Default::default()));
        let (layer, packing) = (Layer::Dense(Activation::Identity), Packing::new([1]));
        let product = apply_layer(
            layer,
            full([1, k]),
            Weights { matrix, bias },
            &packing,
            Precision::Int16,
        );
        let ratio = read_values(product)[0] / (k as f32 * size * size);
        assert!((ratio - 1.0).abs() < 3e-3, "{k} of {size}: {ratio}");
    }
}
