//! The exponential and the activations built on it, by minimax polynomials, within 10⁻⁶. A NaN
//! propagates.

use std::f32::consts::{LN_2, LOG2_E};

use super::vector::Vector;

/// Adding this rounds a float to an integer, which ends up in the lowest mantissa bits.
pub const ROUNDING_BIAS: f32 = (3 << 22) as f32;

/// A minimax fit of `2ˣ` on `[-½, ½]`, highest power first.
const EXP2_COEFFICIENTS: [f32; 6] = [
    0.001_326_474_2,
    0.009_671_518,
    0.055_507_336,
    0.240_222_42,
    LN_2,
    1.0,
];

/// A minimax fit of `log₂ Φ(-x)` on `[0, GELU_TAIL_END]`, weighted by its effect on GELU.
const GELU_TAIL_COEFFICIENTS: [f32; 7] = [
    2.657_351_3e-5,
    -0.000_711_013,
    0.007_885_677,
    -0.053_105_216,
    -0.459_001_84,
    -1.151_127_7,
    -1.0,
];
const GELU_TAIL_END: f32 = 6.0;

/// Exponents are clamped to this, far from the subnormal numbers that are slow on some processors.
const MAX_EXPONENT: f32 = 60.0;

/// A function of one value.
#[derive(Clone, Copy)]
pub enum UnaryFunction {
    Sigmoid,
    Tanh,
    /// `x Φ(x)`.
    Gelu,
    /// `2ˣ` for `x ≤ 0`, but no less than 2⁻⁶⁰.
    Exp2,
}

/// Each function is one long dependency chain, so this many vectors are interleaved.
const UNROLL: usize = 4;

/// Evaluates an expression for each of the `N` interleaved vectors.
macro_rules! map_unrolled {
    (|$index:ident| $value:expr) => {{
        let mut values = [V::splat(0.0); N];
        for ($index, value) in values.iter_mut().enumerate() {
            *value = $value;
        }
        values
    }};
}

#[inline(always)]
fn evaluate_polynomial<V: Vector, const N: usize>(x: [V; N], coefficients: &[f32]) -> [V; N] {
    let mut sum = [V::splat(coefficients[0]); N];
    for &coefficient in &coefficients[1..] {
        sum = map_unrolled!(|i| sum[i].mul_add(x[i], V::splat(coefficient)));
    }
    sum
}

/// `2ˣ + addend`, for an exponent that a float can have.
#[inline(always)]
fn exp2<V: Vector, const N: usize>(x: [V; N], addend: f32) -> [V; N] {
    let biased = V::splat(ROUNDING_BIAS + 127.0);
    let rounded = map_unrolled!(|i| x[i] + biased);
    let fraction = evaluate_polynomial(
        map_unrolled!(|i| x[i] - (rounded[i] - biased)),
        &EXP2_COEFFICIENTS,
    );
    map_unrolled!(|i| fraction[i].mul_add(rounded[i].shift_left(23), V::splat(addend)))
}

/// `exp(factor × x) + addend`, with the exponent clamped.
#[inline(always)]
fn exp<V: Vector, const N: usize>(factor: f32, x: [V; N], addend: f32) -> [V; N] {
    let (lower, upper) = (V::splat(-MAX_EXPONENT), V::splat(MAX_EXPONENT));
    let factor = V::splat(factor * LOG2_E);
    exp2(
        map_unrolled!(|i| (x[i] * factor).max(lower).min(upper)),
        addend,
    )
}

impl UnaryFunction {
    #[inline(always)]
    pub fn evaluate<V: Vector, const N: usize>(self, x: [V; N]) -> [V; N] {
        let one = V::splat(1.0);
        match self {
            Self::Sigmoid => {
                let divisor = exp(-1.0, x, 1.0);
                map_unrolled!(|i| one / divisor[i])
            }
            Self::Tanh => {
                let divisor = exp(2.0, x, 1.0);
                map_unrolled!(|i| one - V::splat(2.0) / divisor[i])
            }
            Self::Gelu => {
                // x Φ(x) = max(x, 0) − |x| Φ(−|x|)
                let magnitude = map_unrolled!(|i| x[i].abs().min(V::splat(GELU_TAIL_END)));
                let tail = exp2(evaluate_polynomial(magnitude, &GELU_TAIL_COEFFICIENTS), 0.0);
                map_unrolled!(|i| x[i].max(V::splat(0.0)) - magnitude[i] * tail[i])
            }
            Self::Exp2 => exp2(map_unrolled!(|i| x[i].max(V::splat(-MAX_EXPONENT))), 0.0),
        }
    }

    /// Applies the function in place.
    #[inline(always)]
    pub fn apply<V: Vector>(self, values: &mut [f32]) {
        let mut groups = values.chunks_exact_mut(UNROLL * V::LANES);
        for group in &mut groups {
            self.apply_unrolled::<V, UNROLL>(group);
        }
        for rest in groups.into_remainder().chunks_mut(V::LANES) {
            self.apply_unrolled::<V, 1>(rest);
        }
    }

    #[inline(always)]
    fn apply_unrolled<V: Vector, const N: usize>(self, values: &mut [f32]) {
        let results = self.evaluate(map_unrolled!(|i| V::load(&values[i * V::LANES..])));
        for (index, result) in results.iter().enumerate() {
            result.store(&mut values[index * V::LANES..]);
        }
    }
}
