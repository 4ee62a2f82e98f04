//! AVX-512: thirty-two registers of sixteen lanes, with VNNI and BF16 where the processor has them.
#![allow(unsafe_code)]

use std::{arch::x86_64::*, mem::transmute};

use bytemuck::cast;

use super::{avx2, table::KernelTable};
use crate::{
    cpu::{
        gemm::{
            dot::{Dot, EmulatedBf16, Fma},
            kernels::GemmKernels,
        },
        simd::vector::Vector,
    },
    ops::precision::Precision,
};

pub fn create_table() -> Option<KernelTable> {
    let narrower = avx2::create_table().filter(|_| is_x86_feature_detected!("avx512f"))?;
    let f32_kernels = GemmKernels::new::<Fma<Avx512>>();
    let mut gemm_kernels = match is_x86_feature_detected!("avx512vnni") {
        true => vec![
            GemmKernels::new::<Int8>(),
            GemmKernels::new::<Int16>(),
            f32_kernels,
        ],
        false => vec![
            *narrower.select_gemm(Precision::Int8),
            f32_kernels,
            *narrower.select_gemm(Precision::Int16),
        ],
    };
    match is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("avx512bw") {
        // Only AMD's cores run the instruction as fast as an FMA, which does half the work.
        true if is_amd() => gemm_kernels.insert(1, GemmKernels::new::<Bf16>()),
        true => gemm_kernels.push(GemmKernels::new::<Bf16>()),
        false => gemm_kernels.push(GemmKernels::new::<EmulatedBf16<Avx512>>()),
    }
    Some(KernelTable::new::<Avx512>(gemm_kernels))
}

fn is_amd() -> bool {
    #[allow(unused_unsafe, reason = "older compilers require it")]
    // SAFETY: every x86-64 processor answers leaf 0.
    let vendor = unsafe { __cpuid(0) };
    cast::<_, [u8; 12]>([vendor.ebx, vendor.edx, vendor.ecx]) == *b"AuthenticAMD"
}

#[derive(Clone, Copy)]
struct Avx512(__m512);

operators!(Avx512, Add add _mm512_add_ps, Sub sub _mm512_sub_ps);
operators!(Avx512, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);

impl Avx512 {
    intrinsics! {
        fn bits(self) -> __m512i { _mm512_castps_si512(self.0) }
        fn from_bits(bits: __m512i) -> Self { Self(_mm512_castsi512_ps(bits)) }
    }

    #[inline(always)]
    fn mask_first_lanes(count: usize) -> __mmask16 {
        ((1_u32 << count) - 1) as __mmask16
    }
}

impl Vector for Avx512 {
    const LANES: usize = 16;
    const REGISTERS: usize = 32;
    type Floats = [f32; 16];
    type Halves = [u16; 16];
    type Bytes = [u8; 16];

    enter_with!("avx512f");

    intrinsics! {
        fn splat(value: f32) -> Self { Self(_mm512_set1_ps(value)) }
        fn from_floats(values: [f32; 16]) -> Self { transmute::<[f32; 16], Self>(values) }
        fn to_floats(self) -> [f32; 16] { transmute::<Self, [f32; 16]>(self) }
        fn upper_halves(self) -> [u16; 16] {
            cast(_mm512_cvtepi32_epi16(_mm512_srli_epi32::<16>(self.bits())))
        }
        fn lowest_bytes(self) -> [u8; 16] { cast(_mm512_cvtepi32_epi8(self.bits())) }
        fn mul_add(self, factor: Self, addend: Self) -> Self {
            Self(_mm512_fmadd_ps(self.0, factor.0, addend.0))
        }
        fn max(self, other: Self) -> Self { Self(_mm512_max_ps(other.0, self.0)) }
        fn min(self, other: Self) -> Self { Self(_mm512_min_ps(other.0, self.0)) }
        fn and(self, other: Self) -> Self {
            Self::from_bits(_mm512_and_si512(self.bits(), other.bits()))
        }
        fn or(self, other: Self) -> Self {
            Self::from_bits(_mm512_or_si512(self.bits(), other.bits()))
        }
        fn shift_left(self, bits: i32) -> Self {
            Self::from_bits(_mm512_sll_epi32(self.bits(), _mm_cvtsi32_si128(bits)))
        }
        fn shift_right(self, bits: i32) -> Self {
            Self::from_bits(_mm512_srl_epi32(self.bits(), _mm_cvtsi32_si128(bits)))
        }
        fn prefetch(address: *const f32) -> () { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
        fn i32_to_f32(self) -> Self { Self(_mm512_cvtepi32_ps(self.bits())) }
        fn shuffle_xor(self, distance: usize) -> Self {
            Self(match distance {
                1 => _mm512_permute_ps::<0b10_11_00_01>(self.0),
                2 => _mm512_permute_ps::<0b01_00_11_10>(self.0),
                4 => _mm512_shuffle_f32x4::<0b10_11_00_01>(self.0, self.0),
                _ => _mm512_shuffle_f32x4::<0b01_00_11_10>(self.0, self.0),
            })
        }
    }

    #[inline(always)]
    fn load_partial(values: &[f32]) -> Self {
        // SAFETY: the mask covers the slice's elements and no others.
        Self(unsafe {
            _mm512_maskz_loadu_ps(Self::mask_first_lanes(values.len()), values.as_ptr())
        })
    }

    #[inline(always)]
    fn store_partial(self, values: &mut [f32]) {
        let mask = Self::mask_first_lanes(values.len());
        // SAFETY: the mask covers the slice's elements and no others.
        unsafe { _mm512_mask_storeu_ps(values.as_mut_ptr(), mask, self.0) }
    }
}

struct Int8;

impl Dot for Int8 {
    type Vector = Avx512;
    const PRECISION: Precision = Precision::Int8;
    const MAX_ACCUMULATORS: usize = 24;

    enter_with!("avx512f,avx512vnni");

    intrinsics! {
        fn accumulate(accumulator: Avx512, lhs: Avx512, rhs: Avx512) -> Avx512 {
            Avx512::from_bits(_mm512_dpbusd_epi32(accumulator.bits(), lhs.bits(), rhs.bits()))
        }
    }
}

struct Int16;

impl Dot for Int16 {
    type Vector = Avx512;
    const PRECISION: Precision = Precision::Int16;
    const MAX_ACCUMULATORS: usize = 24;

    enter_with!("avx512f,avx512vnni");

    intrinsics! {
        fn accumulate(accumulator: Avx512, lhs: Avx512, rhs: Avx512) -> Avx512 {
            Avx512::from_bits(_mm512_dpwssd_epi32(accumulator.bits(), lhs.bits(), rhs.bits()))
        }
    }
}

struct Bf16;

impl Dot for Bf16 {
    type Vector = Avx512;
    const PRECISION: Precision = Precision::Bf16;
    const MAX_ACCUMULATORS: usize = 24;

    enter_with!("avx512f,avx512bw,avx512bf16");

    intrinsics! {
        fn accumulate(accumulator: Avx512, lhs: Avx512, rhs: Avx512) -> Avx512 {
            let lhs = transmute::<Avx512, __m512bh>(lhs);
            Avx512(_mm512_dpbf16_ps(accumulator.0, lhs, transmute::<Avx512, __m512bh>(rhs)))
        }
    }
}
