//! The layout of the heads, and the assignment of queries to cubes.

use cubecl::prelude::*;

/// Lower than any score, yet finite, so that differences are never NaN.
pub const MIN_SCORE: f32 = -1e30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct HeadLayout {
    pub count: usize,
    pub size: usize,
    /// The size with its padding.
    pub padded_size: usize,
}

/// The work of one cube.
#[derive(CubeType)]
pub struct QueryBlock {
    pub head: usize,
    pub first_query: usize,
    pub start: usize,
    pub end: usize,
}

/// A cube in excess gets no rows.
#[cube]
pub fn locate_block(
    table: &Array<u32>,
    block_count: usize,
    #[comptime] heads: HeadLayout,
) -> QueryBlock {
    let (entry, head) = (3 * (CUBE_POS % block_count), CUBE_POS / block_count);
    if head >= heads.count {
        terminate!();
    }
    let start = table[entry + 1] as usize;
    QueryBlock {
        head,
        first_query: table[entry] as usize,
        start,
        end: start + table[entry + 2] as usize,
    }
}
