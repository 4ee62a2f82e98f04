//! The SIMD operations in which every kernel is written, once for all instruction sets.
//!
//! A vector type is private to its module in `isa`, which returns kernels instantiated with it only
//! after detecting the instructions. That makes its methods safe to call.

use std::ops::{Add, Div, Mul, Sub};

/// Runs a block with a [`Vector`]'s instructions enabled. All that it calls on vectors must be
/// `#[inline(always)]`, or each instruction becomes a call.
macro_rules! vectorized {
    ($vector:ty, $body:expr) => {
        <$vector>::enter(
            #[inline(always)]
            move || $body,
        )
    };
}
pub(in crate::cpu) use vectorized;

/// The most lanes that any vector has.
pub const MAX_LANES: usize = 16;

/// A register of 32-bit lanes: floats, or the bits of integers where a method says so.
pub trait Vector:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + 'static
{
    const LANES: usize;
    /// The number of vector registers.
    const REGISTERS: usize = 16;
    /// One float for each lane.
    type Floats: bytemuck::Pod;
    /// One `u16` for each lane.
    type Halves: bytemuck::Pod;
    /// One byte for each lane.
    type Bytes: bytemuck::Pod;

    /// Calls `body` from a function compiled for this instruction set.
    fn enter<R>(body: impl FnOnce() -> R) -> R;

    fn splat(value: f32) -> Self;
    fn from_floats(values: Self::Floats) -> Self;
    fn to_floats(self) -> Self::Floats;
    /// The upper 16 bits of each lane.
    fn upper_halves(self) -> Self::Halves;
    /// The lowest 8 bits of each lane.
    fn lowest_bytes(self) -> Self::Bytes;

    /// `self × factor + addend`.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The lanewise maximum. A NaN in `self` propagates.
    fn max(self, other: Self) -> Self;
    /// The lanewise minimum. A NaN in `self` propagates.
    fn min(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn shift_left(self, bits: i32) -> Self;
    /// A logical shift.
    fn shift_right(self, bits: i32) -> Self;
    /// Converts each lane's bits, read as `i32`, to `f32`.
    fn i32_to_f32(self) -> Self;
    /// Moves lane `i` to lane `i ^ distance`, for a power of two below the number of lanes.
    fn shuffle_xor(self, distance: usize) -> Self;

    /// Hints that this address, which need not be valid, will soon be read.
    #[inline(always)]
    fn prefetch(_address: *const f32) {}

    /// [`Vector::load`] from fewer values than there are lanes.
    #[inline(always)]
    fn load_partial(values: &[f32]) -> Self {
        let mut lanes: Self::Floats = bytemuck::Zeroable::zeroed();
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut lanes))[..values.len()]
            .copy_from_slice(values);
        Self::from_floats(lanes)
    }

    /// [`Vector::store`] to fewer values than there are lanes.
    #[inline(always)]
    fn store_partial(self, values: &mut [f32]) {
        values.copy_from_slice(&bytemuck::cast_slice(&[self.to_floats()])[..values.len()]);
    }

    /// The first values, with zeros in the lanes past their end.
    #[inline(always)]
    fn load(values: &[f32]) -> Self {
        match values.get(..Self::LANES) {
            Some(full) => Self::from_floats(*bytemuck::from_bytes(bytemuck::cast_slice(full))),
            None => Self::load_partial(values),
        }
    }

    /// Overwrites the first values with as many lanes as fit.
    #[inline(always)]
    fn store(self, values: &mut [f32]) {
        match values.get_mut(..Self::LANES) {
            Some(full) => {
                *bytemuck::from_bytes_mut(bytemuck::cast_slice_mut(full)) = self.to_floats()
            }
            None => self.store_partial(values),
        }
    }

    /// The offset of each vector in a slice of `length` values.
    #[inline(always)]
    fn offsets(length: usize) -> impl Iterator<Item = usize> {
        (0..length.div_ceil(Self::LANES)).map(|index| index * Self::LANES)
    }

    #[inline(always)]
    fn splat_bits(bits: u32) -> Self {
        Self::splat(f32::from_bits(bits))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self.and(Self::splat_bits(u32::MAX >> 1))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        let mut lanes = [self.to_floats()];
        for lane in bytemuck::cast_slice_mut::<_, f32>(&mut lanes) {
            *lane = lane.sqrt();
        }
        Self::from_floats(lanes[0])
    }

    #[inline(always)]
    fn first(self) -> f32 {
        bytemuck::cast_slice(&[self.to_floats()])[0]
    }

    /// The sum of the lanes, in every lane.
    #[inline(always)]
    fn reduce_sum(mut self) -> Self {
        for stage in 0..Self::LANES.ilog2() {
            self = self + self.shuffle_xor(1 << stage);
        }
        self
    }

    /// The maximum of the lanes, in every lane.
    #[inline(always)]
    fn reduce_max(mut self) -> Self {
        for stage in 0..Self::LANES.ilog2() {
            self = self.max(self.shuffle_xor(1 << stage));
        }
        self
    }
}
