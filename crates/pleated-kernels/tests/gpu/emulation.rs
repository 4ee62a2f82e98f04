//! The tensor-core kernels, with their tile instructions emulated. Sizes are small, because
//! software Vulkan takes minutes to compile a kernel with a hundred barriers.

use cubecl::config::{CubeClRuntimeConfig, RuntimeConfig, compilation::BoundsCheckMode};
use pleated_kernels::{
    Activation, Cell, ExecutionMode, Layer, Precision, PrecisionError,
    backend::Wgpu,
    emulation::{Emulation, HardwareLimits},
    parity::{Parity, ParityResult},
    resolve_precision,
};

use crate::support::{assert_parity, bidirectional, open_wgpu_device, run_in_subprocess};

/// Few proteins on many multiprocessors give each unit one protein.
const H100: Emulation = Emulation {
    limits: HardwareLimits {
        max_units: 1024,
        max_shared_bytes: 223 << 10,
        max_registers: 255,
        multiprocessor_count: 132,
    },
    swap_lhs_registers: false,
};

/// On this device, 20 hidden units get the plan that 1,000 get on a real one: several tiles and two
/// proteins for each unit, and weights in registers, shared memory and global memory.
const SMALL_DEVICE: Emulation = Emulation {
    limits: HardwareLimits {
        max_units: 32,
        max_shared_bytes: 3 << 10,
        max_registers: 120,
        multiprocessor_count: 1,
    },
    swap_lhs_registers: false,
};

const FAULTY_H100: Emulation = Emulation {
    swap_lhs_registers: true,
    ..H100
};

fn assert_emulated_parity(
    emulation: Emulation,
    lengths: &[usize],
    check: impl FnOnce(&Parity<Wgpu>) -> Vec<ParityResult>,
) {
    let device = open_wgpu_device();
    emulation.scope(|| assert_parity(&device, Precision::Bf16, lengths, [21, 19], check));
}

fn assert_rnn_parity(emulation: Emulation, cell: Cell, hidden: usize) {
    let lengths = [1, 7, 2, 3, 5, 1, 6, 4, 9, 3];
    assert_emulated_parity(emulation, &lengths, |parity| {
        parity.check_layer(bidirectional(cell, hidden))
    });
}

#[test]
fn every_cell_matches_reference_with_weights_in_all_memory_spaces() {
    for cell in Cell::ALL {
        assert_rnn_parity(SMALL_DEVICE, cell, 20);
    }
}

#[test]
fn odd_hidden_sizes_match_reference() {
    for hidden in [1, 17] {
        assert_rnn_parity(H100, Cell::Gru, hidden);
    }
}

#[test]
fn packed_16_bit_gemm_operands_match_reference() {
    let activation = Activation::Relu;
    for layer in [
        Layer::Dense(Activation::Identity),
        Layer::Dense(activation),
        Layer::Convolution {
            width: 3,
            activation,
        },
    ] {
        assert_emulated_parity(H100, &[1, 70, 33], |parity| parity.check_layer(layer));
    }
}

#[test]
fn tiled_attention_matches_reference() {
    assert_emulated_parity(H100, &[1, 70, 16, 129], |parity| {
        [16, 24].map(|size| parity.check_attention(size)).into()
    });
}

#[test]
fn transformer_block_matches_reference() {
    assert_emulated_parity(H100, &[1, 70, 16], |parity| {
        vec![parity.check_transformer_block(24)]
    });
}

#[test]
fn self_test_passes_with_checked_launches() {
    run_in_subprocess(&[], || {
        let mut config = CubeClRuntimeConfig::default();
        config.compilation.check_mode = BoundsCheckMode::Enforce;
        CubeClRuntimeConfig::set(config);
        // The self-test runs every operation of training, and compares it with the CPU.
        let (mode, device) = (ExecutionMode::Training, open_wgpu_device());
        let resolved = H100.scope(|| resolve_precision::<Wgpu>(Precision::Bf16, mode, &device));
        assert_eq!(resolved, Ok(Precision::Bf16));
    });
}

#[test]
#[should_panic(expected = "recurrence differs from the CPU's result")]
fn layout_fault_fails_parity_test() {
    assert_rnn_parity(FAULTY_H100, Cell::Gru, 17);
}

#[test]
fn layout_fault_fails_self_test_and_auto_falls_back_to_f32() {
    let stderr = run_in_subprocess(&[], || {
        let (mode, device) = (ExecutionMode::Prediction, open_wgpu_device());
        let resolve =
            |precision| FAULTY_H100.scope(|| resolve_precision::<Wgpu>(precision, mode, &device));
        let error = resolve(Precision::Bf16).unwrap_err();
        assert!(
            matches!(
                error,
                PrecisionError::SelfTestMismatch {
                    operation: "recurrence",
                    ..
                }
            ),
            "{error}"
        );
        assert_eq!(resolve(Precision::Auto), Ok(Precision::F32));
    });
    if let Some(stderr) = stderr {
        assert!(
            stderr.contains("failed its bf16 self-test") && stderr.contains("using f32"),
            "{stderr}"
        );
    }
}
