//! The microkernel's multiply-accumulate step, in each precision.

use std::marker::PhantomData;

use crate::{cpu::simd::vector::Vector, ops::precision::Precision};

/// Adds the dot product of two words' values to an accumulator, in every lane.
pub trait Dot: 'static {
    type Vector: Vector;
    const PRECISION: Precision;
    /// The number of registers that the microkernel can use for accumulators.
    const MAX_ACCUMULATORS: usize;
    /// Whether each lane accumulates in two wrapping 16-bit halves, one for each pair of a word's
    /// bytes. They are widened after every [`BLOCK_WORDS`](super::layout::BLOCK_WORDS) words.
    const HAS_16_BIT_ACCUMULATORS: bool = false;
    /// The byte that represents zero in an int8 lhs.
    const ZERO_POINT: f32 = 128.0;

    const VALUES_IN_WORD: usize = match Self::PRECISION {
        Precision::Int8 => 4,
        Precision::Bf16 | Precision::Int16 => 2,
        Precision::F32 | Precision::Auto => 1,
    };

    /// Calls `body` from a function compiled for the instructions of [`Dot::accumulate`].
    #[inline(always)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        Self::Vector::enter(body)
    }

    /// One step along K.
    fn accumulate(accumulator: Self::Vector, lhs: Self::Vector, rhs: Self::Vector) -> Self::Vector;

    /// Adds both 16-bit halves of each lane to a 32-bit total. Only called under
    /// [`Dot::HAS_16_BIT_ACCUMULATORS`].
    #[inline(always)]
    fn add_widened(total: Self::Vector, _halves: Self::Vector) -> Self::Vector {
        total
    }

    /// Converts a finished accumulator to `f32`.
    #[inline(always)]
    fn accumulator_to_f32(accumulator: Self::Vector) -> Self::Vector {
        match Self::PRECISION {
            Precision::Int8 | Precision::Int16 => accumulator.i32_to_f32(),
            Precision::Bf16 | Precision::F32 | Precision::Auto => accumulator,
        }
    }
}

/// Single precision.
pub struct Fma<V>(PhantomData<V>);

impl<V: Vector> Dot for Fma<V> {
    type Vector = V;
    const PRECISION: Precision = Precision::F32;
    const MAX_ACCUMULATORS: usize = V::REGISTERS * 3 / 4;

    #[inline(always)]
    fn accumulate(accumulator: V, lhs: V, rhs: V) -> V {
        lhs.mul_add(rhs, accumulator)
    }
}

/// Bfloat16 widened to single precision, for a processor with no instruction for it.
pub struct EmulatedBf16<V>(PhantomData<V>);

impl<V: Vector> Dot for EmulatedBf16<V> {
    type Vector = V;
    const PRECISION: Precision = Precision::Bf16;
    const MAX_ACCUMULATORS: usize = V::REGISTERS / 2;

    #[inline(always)]
    fn accumulate(accumulator: V, lhs: V, rhs: V) -> V {
        let upper = V::splat_bits(0xffff_0000);
        let accumulator = lhs.and(upper).mul_add(rhs.and(upper), accumulator);
        lhs.shift_left(16).mul_add(rhs.shift_left(16), accumulator)
    }
}

/// 16-bit integers widened to single precision, for a processor with no instruction for them.
pub struct EmulatedInt16<V>(PhantomData<V>);

impl<V: Vector> Dot for EmulatedInt16<V> {
    type Vector = V;
    const PRECISION: Precision = Precision::Int16;
    const MAX_ACCUMULATORS: usize = V::REGISTERS / 2;

    #[inline(always)]
    fn accumulate(accumulator: V, lhs: V, rhs: V) -> V {
        let upper = V::splat_bits(0xffff_0000);
        let odd = lhs.and(upper).i32_to_f32();
        let accumulator = odd.mul_add(rhs.and(upper).i32_to_f32(), accumulator);
        let even = lhs.shift_left(16).i32_to_f32();
        even.mul_add(rhs.shift_left(16).i32_to_f32(), accumulator)
    }

    /// Each operand was read 16 bits too high.
    #[inline(always)]
    fn accumulator_to_f32(accumulator: V) -> V {
        accumulator * V::splat(1.0 / (1u64 << 32) as f32)
    }
}
