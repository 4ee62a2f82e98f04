//! AVX2 with FMA: sixteen registers of eight lanes, with AVX-VNNI where the processor has it.
#![allow(unsafe_code)]

use std::arch::{asm, x86_64::*};

use bytemuck::cast;

use super::table::KernelTable;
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
    (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then(|| {
        let gemm_kernels = vec![
            match is_x86_feature_detected!("avxvnni") {
                true => GemmKernels::new::<Vnni>(),
                false => GemmKernels::new::<Int8>(),
            },
            GemmKernels::new::<Int16>(),
            GemmKernels::new::<Fma<Avx2>>(),
            GemmKernels::new::<EmulatedBf16<Avx2>>(),
        ];
        KernelTable::new::<Avx2>(gemm_kernels)
    })
}

#[derive(Clone, Copy)]
struct Avx2(__m256);

operators!(Avx2, Add add _mm256_add_ps, Sub sub _mm256_sub_ps);
operators!(Avx2, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);

impl Avx2 {
    intrinsics! {
        fn bits(self) -> __m256i { _mm256_castps_si256(self.0) }
        fn from_bits(bits: __m256i) -> Self { Self(_mm256_castsi256_ps(bits)) }
        fn mask_first_lanes(count: usize) -> __m256i {
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), cast([0, 1, 2, 3, 4, 5, 6, 7]))
        }
        // Moves the bytes that `order` indexes to the start of each 128-bit half.
        fn shuffle_bytes(self, order: i64) -> [__m128i; 2] {
            let shuffled = _mm256_shuffle_epi8(self.bits(), _mm256_set1_epi64x(order));
            [_mm256_castsi256_si128(shuffled), _mm256_extracti128_si256::<1>(shuffled)]
        }
    }
}

impl Vector for Avx2 {
    const LANES: usize = 8;
    type Floats = [f32; 8];
    type Halves = [u16; 8];
    type Bytes = [u8; 8];

    enter_with!("avx2,fma");

    intrinsics! {
        fn splat(value: f32) -> Self { Self(_mm256_set1_ps(value)) }
        fn from_floats(values: [f32; 8]) -> Self { std::mem::transmute::<[f32; 8], Self>(values) }
        fn to_floats(self) -> [f32; 8] { std::mem::transmute::<Self, [f32; 8]>(self) }
        fn upper_halves(self) -> [u16; 8] {
            let [low, high] = self.shuffle_bytes(0x0f0e_0b0a_0706_0302);
            cast(_mm_unpacklo_epi64(low, high))
        }
        fn lowest_bytes(self) -> [u8; 8] {
            let [low, high] = self.shuffle_bytes(0x0c08_0400);
            _mm_cvtsi128_si64(_mm_unpacklo_epi32(low, high)).to_le_bytes()
        }
        fn mul_add(self, factor: Self, addend: Self) -> Self {
            Self(_mm256_fmadd_ps(self.0, factor.0, addend.0))
        }
        fn max(self, other: Self) -> Self { Self(_mm256_max_ps(other.0, self.0)) }
        fn min(self, other: Self) -> Self { Self(_mm256_min_ps(other.0, self.0)) }
        fn and(self, other: Self) -> Self { Self(_mm256_and_ps(self.0, other.0)) }
        fn or(self, other: Self) -> Self { Self(_mm256_or_ps(self.0, other.0)) }
        fn shift_left(self, bits: i32) -> Self {
            Self::from_bits(_mm256_sll_epi32(self.bits(), _mm_cvtsi32_si128(bits)))
        }
        fn shift_right(self, bits: i32) -> Self {
            Self::from_bits(_mm256_srl_epi32(self.bits(), _mm_cvtsi32_si128(bits)))
        }
        fn prefetch(address: *const f32) -> () { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
        fn i32_to_f32(self) -> Self { Self(_mm256_cvtepi32_ps(self.bits())) }
        fn shuffle_xor(self, distance: usize) -> Self {
            Self(match distance {
                1 => _mm256_permute_ps::<0b10_11_00_01>(self.0),
                2 => _mm256_permute_ps::<0b01_00_11_10>(self.0),
                _ => _mm256_permute2f128_ps::<1>(self.0, self.0),
            })
        }
    }

    #[inline(always)]
    fn load_partial(values: &[f32]) -> Self {
        // SAFETY: the mask covers the slice's elements and no others.
        Self(unsafe { _mm256_maskload_ps(values.as_ptr(), Self::mask_first_lanes(values.len())) })
    }

    #[inline(always)]
    fn store_partial(self, values: &mut [f32]) {
        // SAFETY: the mask covers the slice's elements and no others.
        unsafe {
            _mm256_maskstore_ps(
                values.as_mut_ptr(),
                Self::mask_first_lanes(values.len()),
                self.0,
            )
        }
    }
}

/// Hides an integer sum from the compiler, which would reorder the additions of an unrolled loop and
/// spill their operands.
#[inline]
#[target_feature(enable = "avx2")]
fn prevent_reassociation(mut sum: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {0} */", inout(ymm_reg) sum, options(nomem, nostack, preserves_flags)) };
    sum
}

/// One multiplication and one addition for 32 products, where widening each word's would take two
/// multiplications.
struct Int8;

impl Dot for Int8 {
    type Vector = Avx2;
    const PRECISION: Precision = Precision::Int8;
    const MAX_ACCUMULATORS: usize = 12;
    const HAS_16_BIT_ACCUMULATORS: bool = true;

    intrinsics! {
        fn accumulate(accumulator: Avx2, lhs: Avx2, rhs: Avx2) -> Avx2 {
            let products = _mm256_maddubs_epi16(lhs.bits(), rhs.bits());
            Avx2::from_bits(prevent_reassociation(_mm256_add_epi16(accumulator.bits(), products)))
        }
        fn add_widened(total: Avx2, halves: Avx2) -> Avx2 {
            let sums = _mm256_madd_epi16(halves.bits(), _mm256_set1_epi16(1));
            Avx2::from_bits(_mm256_add_epi32(total.bits(), sums))
        }
    }
}

struct Int16;

impl Dot for Int16 {
    type Vector = Avx2;
    const PRECISION: Precision = Precision::Int16;
    const MAX_ACCUMULATORS: usize = 12;

    intrinsics! {
        fn accumulate(accumulator: Avx2, lhs: Avx2, rhs: Avx2) -> Avx2 {
            let products = _mm256_madd_epi16(lhs.bits(), rhs.bits());
            Avx2::from_bits(prevent_reassociation(_mm256_add_epi32(accumulator.bits(), products)))
        }
    }
}

struct Vnni;

impl Dot for Vnni {
    type Vector = Avx2;
    const PRECISION: Precision = Precision::Int8;
    const MAX_ACCUMULATORS: usize = 12;

    enter_with!("avx2,fma,avxvnni");

    intrinsics! {
        fn accumulate(accumulator: Avx2, lhs: Avx2, rhs: Avx2) -> Avx2 {
            Avx2::from_bits(_mm256_dpbusd_avx_epi32(accumulator.bits(), lhs.bits(), rhs.bits()))
        }
    }
}
