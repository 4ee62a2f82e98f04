//! Vectors as arrays, which the compiler maps to whatever the target has.

use std::{array, ops};

use super::table::KernelTable;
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

const LANES: usize = 4;

pub fn create_table() -> KernelTable {
    let gemm_kernels = vec![
        GemmKernels::new::<Fma<Array>>(),
        create_int8_kernels(),
        GemmKernels::new::<EmulatedBf16<Array>>(),
        GemmKernels::new::<EmulatedInt16<Array>>(),
    ];
    KernelTable::new::<Array>(gemm_kernels)
}

/// The int8 GEMM for a processor with no dot product instruction.
pub fn create_int8_kernels() -> GemmKernels {
    GemmKernels::new::<Int8>()
}

#[derive(Clone, Copy)]
struct Array([f32; LANES]);

impl Array {
    #[inline(always)]
    fn zip(self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        Self(array::from_fn(|lane| combine(self.0[lane], other.0[lane])))
    }

    #[inline(always)]
    fn zip_bits(self, other: Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        self.zip(other, |a, b| {
            f32::from_bits(combine(a.to_bits(), b.to_bits()))
        })
    }
}

macro_rules! lanewise {
    ($($operator:ident $method:ident),*) => {$(
        impl ops::$operator for Array {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, ops::$operator::$method)
            }
        }
    )*};
}
lanewise!(Add add, Sub sub, Mul mul, Div div);

impl Vector for Array {
    const LANES: usize = LANES;
    type Floats = [f32; LANES];
    type Halves = [u16; LANES];
    type Bytes = [u8; LANES];

    #[inline(always)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    fn from_floats(values: Self::Floats) -> Self {
        Self(values)
    }

    #[inline(always)]
    fn to_floats(self) -> Self::Floats {
        self.0
    }

    #[inline(always)]
    fn upper_halves(self) -> Self::Halves {
        self.0.map(|lane| (lane.to_bits() >> 16) as u16)
    }

    #[inline(always)]
    fn lowest_bytes(self) -> Self::Bytes {
        self.0.map(|lane| lane.to_bits() as u8)
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.zip(
            other,
            |value, other| if other > value { other } else { value },
        )
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.zip(
            other,
            |value, other| if other < value { other } else { value },
        )
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        self.zip_bits(other, ops::BitAnd::bitand)
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        self.zip_bits(other, ops::BitOr::bitor)
    }

    #[inline(always)]
    fn shift_left(self, bits: i32) -> Self {
        Self(self.0.map(|lane| f32::from_bits(lane.to_bits() << bits)))
    }

    #[inline(always)]
    fn shift_right(self, bits: i32) -> Self {
        Self(self.0.map(|lane| f32::from_bits(lane.to_bits() >> bits)))
    }

    #[inline(always)]
    fn i32_to_f32(self) -> Self {
        Self(self.0.map(|lane| lane.to_bits() as i32 as f32))
    }

    #[inline(always)]
    fn shuffle_xor(self, distance: usize) -> Self {
        Self(array::from_fn(|lane| self.0[lane ^ distance]))
    }
}

struct Int8;

impl Dot for Int8 {
    type Vector = Array;
    const PRECISION: Precision = Precision::Int8;
    const MAX_ACCUMULATORS: usize = 4;

    #[inline(always)]
    fn accumulate(accumulator: Array, lhs: Array, rhs: Array) -> Array {
        let products = lhs.zip_bits(rhs, |lhs, rhs| {
            let product = |shift| i32::from((lhs >> shift) as u8) * i32::from((rhs >> shift) as i8);
            (product(0) + product(8) + product(16) + product(24)) as u32
        });
        accumulator.zip_bits(products, u32::wrapping_add)
    }
}
