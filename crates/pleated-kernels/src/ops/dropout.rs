//! Dropout masks that are a pure function of a seed, and so the same on every backend.

/// Which elements dropout keeps.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DropoutMask {
    pub(crate) seed: u32,
    /// An element is kept when its hash is at least this.
    pub(crate) threshold: u32,
    /// The multiplier of kept elements: `1 / (1 − rate)`.
    pub(crate) scale: f32,
}

/// The odd multipliers of the three rounds of the hash.
pub(crate) const HASH_MULTIPLIERS: [u32; 3] = [0x9e37_79b1, 0x85eb_ca6b, 0xc2b2_ae35];

impl DropoutMask {
    /// A mask that drops the fraction `rate` of the elements.
    ///
    /// # Panics
    /// Unless `0 <= rate < 1`.
    pub fn new(rate: f64, seed: u32) -> Self {
        assert!(
            (0.0..1.0).contains(&rate),
            "dropout rate {rate} is outside 0..1"
        );
        Self {
            seed,
            threshold: (rate * f64::from(u32::MAX)) as u32,
            scale: (1.0 / (1.0 - rate)) as f32,
        }
    }

    /// The multiplier of the element at this row-major index: zero, or `scale`.
    #[inline(always)]
    pub(crate) fn factor(self, index: u32) -> f32 {
        let mut hash = index.wrapping_mul(HASH_MULTIPLIERS[0]) ^ self.seed;
        hash = (hash ^ (hash >> 16)).wrapping_mul(HASH_MULTIPLIERS[1]);
        hash = (hash ^ (hash >> 13)).wrapping_mul(HASH_MULTIPLIERS[2]);
        if hash >= self.threshold {
            self.scale
        } else {
            0.0
        }
    }
}
