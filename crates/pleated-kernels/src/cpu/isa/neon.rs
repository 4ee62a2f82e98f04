//! NEON: thirty-two registers of four lanes, with `sdot` where the processor has it.
#![allow(unsafe_code)]

use std::{
    arch::{aarch64::*, asm, is_aarch64_feature_detected},
    mem::transmute,
};

use super::{portable, table::KernelTable};
use crate::{
    cpu::{
        gemm::{
            dot::{Dot, EmulatedBf16, EmulatedInt16, Fma},
            kernels::GemmKernels,
        },
        simd::vector::Vector,
    },
    ops::precision::Precision,
};

pub fn create_table() -> Option<KernelTable> {
    is_aarch64_feature_detected!("neon").then(|| {
        let f32_kernels = GemmKernels::new::<Fma<Neon>>();
        let bf16 = GemmKernels::new::<EmulatedBf16<Neon>>();
        let int16 = GemmKernels::new::<EmulatedInt16<Neon>>();
        let gemm_kernels = match is_aarch64_feature_detected!("dotprod") {
            true => vec![GemmKernels::new::<Int8>(), f32_kernels, bf16, int16],
            false => vec![f32_kernels, bf16, portable::create_int8_kernels(), int16],
        };
        KernelTable::new::<Neon>(gemm_kernels)
    })
}

#[derive(Clone, Copy)]
struct Neon(float32x4_t);

operators!(Neon, Add add vaddq_f32, Sub sub vsubq_f32, Mul mul vmulq_f32, Div div vdivq_f32);

impl Neon {
    intrinsics! {
        fn bits(self) -> uint32x4_t { vreinterpretq_u32_f32(self.0) }
        fn from_bits(bits: uint32x4_t) -> Self { Self(vreinterpretq_f32_u32(bits)) }
    }
}

impl Vector for Neon {
    const LANES: usize = 4;
    const REGISTERS: usize = 32;
    type Floats = [f32; 4];
    type Halves = [u16; 4];
    type Bytes = [u8; 4];

    #[inline(always)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    intrinsics! {
        fn splat(value: f32) -> Self { Self(vdupq_n_f32(value)) }
        fn from_floats(values: [f32; 4]) -> Self { transmute::<[f32; 4], Self>(values) }
        fn to_floats(self) -> [f32; 4] { transmute::<Self, [f32; 4]>(self) }
        fn upper_halves(self) -> [u16; 4] {
            transmute::<uint16x4_t, [u16; 4]>(vshrn_n_u32::<16>(self.bits()))
        }
        fn lowest_bytes(self) -> [u8; 4] {
            let halves = vmovn_u32(self.bits());
            let bytes = vmovn_u16(vcombine_u16(halves, halves));
            vget_lane_u32::<0>(vreinterpret_u32_u8(bytes)).to_le_bytes()
        }
        fn mul_add(self, factor: Self, addend: Self) -> Self {
            Self(vfmaq_f32(addend.0, self.0, factor.0))
        }
        fn max(self, other: Self) -> Self { Self(vmaxq_f32(self.0, other.0)) }
        fn min(self, other: Self) -> Self { Self(vminq_f32(self.0, other.0)) }
        fn and(self, other: Self) -> Self { Self::from_bits(vandq_u32(self.bits(), other.bits())) }
        fn or(self, other: Self) -> Self { Self::from_bits(vorrq_u32(self.bits(), other.bits())) }
        fn shift_left(self, bits: i32) -> Self {
            Self::from_bits(vshlq_u32(self.bits(), vdupq_n_s32(bits)))
        }
        fn shift_right(self, bits: i32) -> Self {
            Self::from_bits(vshlq_u32(self.bits(), vdupq_n_s32(-bits)))
        }
        fn i32_to_f32(self) -> Self { Self(vcvtq_f32_s32(vreinterpretq_s32_f32(self.0))) }
        fn shuffle_xor(self, distance: usize) -> Self {
            Self(match distance {
                1 => vrev64q_f32(self.0),
                _ => vextq_f32::<2>(self.0, self.0),
            })
        }
    }
}

struct Int8;

impl Dot for Int8 {
    type Vector = Neon;
    const PRECISION: Precision = Precision::Int8;
    const MAX_ACCUMULATORS: usize = 24;
    const ZERO_POINT: f32 = 0.0;

    enter_with!("dotprod");

    intrinsics! {
        fn accumulate(accumulator: Neon, lhs: Neon, rhs: Neon) -> Neon {
            Neon(signed_dot(accumulator.0, lhs.0, rhs.0))
        }
    }
}

/// `vdotq_s32`, which stable Rust lacks.
#[inline]
#[target_feature(enable = "dotprod")]
fn signed_dot(mut accumulator: float32x4_t, lhs: float32x4_t, rhs: float32x4_t) -> float32x4_t {
    // SAFETY: the instruction accesses only these three registers.
    unsafe {
        asm!(
            "sdot {accumulator:v}.4s, {lhs:v}.16b, {rhs:v}.16b",
            accumulator = inout(vreg) accumulator,
            lhs = in(vreg) lhs,
            rhs = in(vreg) rhs,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    accumulator
}
