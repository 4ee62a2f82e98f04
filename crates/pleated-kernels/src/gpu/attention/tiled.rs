//! Attention on tensor cores: each plane takes 16 queries.
//!
//! The accumulators of the scores have the register layout in which the second MMA takes its lhs.
//! Each `Vector<S, N>` holds eight values of type `E`.

use cubecl::prelude::*;

use super::block::{HeadLayout, MIN_SCORE, locate_block};
use crate::gpu::{
    mma::{Fragment, Pair, TileInstructions, TileMode},
    tables::QUERY_BLOCK,
};

pub const UNITS: usize = QUERY_BLOCK / 16 * 32;
/// The number of keys in shared memory at once; the queries pass through the same buffer.
const KEY_BLOCK: usize = QUERY_BLOCK;

/// Copies one head of [`KEY_BLOCK`] rows, repeating the protein's last row past its end.
#[cube]
fn load_shared<S: Numeric, N: Size>(
    rotated: &Array<Vector<S, N>>,
    shared: &mut SharedMemory<Vector<S, N>>,
    first: usize,
    end: usize,
    head: usize,
    #[comptime] heads: HeadLayout,
) {
    let vectors = comptime![heads.padded_size / 8];
    #[unroll]
    for round in 0..comptime![KEY_BLOCK * vectors / UNITS] {
        let index = round * UNITS + UNIT_POS_X as usize;
        let (row, vector) = (index / vectors, index % vectors);
        let source = clamp_max(first + row, end - 1) * comptime![3 * heads.count] + head;
        // One spare vector in each row spreads the rows over the banks.
        shared[row * (vectors + 1) + vector] = rotated[source * vectors + vector];
    }
}

/// Four 8 × 8 blocks, in column-major order, of the 16 × 16 tile at this row and pair of vectors.
#[cube]
fn load_tile<E: Float, S: Numeric, N: Size>(
    instructions: &mut TileInstructions<E>,
    shared: &SharedMemory<Vector<S, N>>,
    row: usize,
    pair: usize,
    #[comptime] heads: HeadLayout,
    #[comptime] transposed: bool,
) -> Array<Vector<E, Const<2>>> {
    let lane = UNIT_POS_X as usize % 32;
    let index = (row + lane % 16) * comptime![heads.padded_size / 8 + 1] + 2 * pair + lane / 16;
    instructions.load_blocks::<S, N>(shared, index, transposed)
}

#[cube(launch_unchecked, fast_math = FastMath::all())]
pub fn attention_kernel<E: Float, S: Numeric, O: Float, N: Size>(
    rotated: &Array<Vector<S, N>>,
    table: &Array<u32>,
    output: &mut Array<Vector<O, Const<2>>>,
    output_pitch: usize,
    block_count: usize,
    #[comptime] heads: HeadLayout,
    #[comptime] mode: TileMode,
) {
    let block = locate_block(table, block_count, heads);
    let mut instructions = TileInstructions::<E>::new(mode, UNITS);
    let (plane, lane) = (UNIT_POS_X as usize / 32, UNIT_POS_X as usize % 32);
    let steps = comptime![heads.padded_size / 16];
    let scale = comptime![(heads.size as f32).sqrt().recip()];
    let length = comptime![KEY_BLOCK * (heads.padded_size / 8 + 1)];
    let mut keys = SharedMemory::<Vector<S, N>>::new(length);
    let mut values = SharedMemory::<Vector<S, N>>::new(length);

    load_shared::<S, N>(
        rotated,
        &mut keys,
        block.first_query,
        block.end,
        block.head,
        heads,
    );
    sync_cube();
    let mut queries = Sequence::<Array<Fragment<E>>>::new();
    #[unroll]
    for step in 0..steps {
        queries.push(load_tile::<E, S, N>(
            &mut instructions,
            &keys,
            16 * plane,
            step,
            heads,
            false,
        ));
    }
    // A unit holds two columns of every 8, for an upper row and a lower row, in turn.
    let mut context = Array::<Pair>::new(4 * steps);
    #[unroll]
    for index in 0..4 * steps {
        context[index] = Pair::new(0.0);
    }
    let mut running_max = Pair::new(MIN_SCORE);
    let mut running_sum = Pair::new(0.0);

    for first in range_stepped(block.start, block.end, KEY_BLOCK) {
        sync_cube();
        load_shared::<S, N>(
            rotated,
            &mut keys,
            first,
            block.end,
            heads.count + block.head,
            heads,
        );
        load_shared::<S, N>(
            rotated,
            &mut values,
            first,
            block.end,
            2 * heads.count + block.head,
            heads,
        );
        sync_cube();
        let mut scores = Array::<Pair>::new(KEY_BLOCK / 4);
        #[unroll]
        for index in 0..KEY_BLOCK / 4 {
            let key = first + index / 2 * 8 + lane % 4 * 2;
            let mut mask = Pair::new(0.0);
            mask[0] = select(key < block.end, 0.0, MIN_SCORE);
            mask[1] = select(key + 1 < block.end, 0.0, MIN_SCORE);
            scores[index] = mask;
        }
        #[unroll]
        for group in 0..KEY_BLOCK / 16 {
            #[unroll]
            for step in 0..steps {
                let key =
                    load_tile::<E, S, N>(&mut instructions, &keys, 16 * group, step, heads, false);
                instructions.mma(&queries[step], key[0], key[2], &mut scores, 2 * group);
                instructions.mma(&queries[step], key[1], key[3], &mut scores, 2 * group + 1);
            }
        }
        #[unroll]
        for half in 0..2usize {
            let mut new_max = running_max[half];
            #[unroll]
            for tile in 0..KEY_BLOCK / 8 {
                let pair = scores[2 * tile + half];
                new_max = clamp_min(new_max, clamp_min(pair[0], pair[1]));
            }
            new_max = clamp_min(new_max, instructions.shuffle_xor(new_max, 1));
            new_max = clamp_min(new_max, instructions.shuffle_xor(new_max, 2));
            let correction = f32::exp((running_max[half] - new_max) * scale);
            running_max[half] = new_max;
            let mut sum = running_sum[half] * correction;
            #[unroll]
            for tile in 0..KEY_BLOCK / 8 {
                let shifted = scores[2 * tile + half] - Pair::new(new_max);
                let weights = Pair::exp(shifted * Pair::new(scale));
                scores[2 * tile + half] = weights;
                sum += weights[0] + weights[1];
            }
            running_sum[half] = sum;
            #[unroll]
            for tile in 0..2 * steps {
                context[2 * tile + half] *= Pair::new(correction);
            }
        }
        #[unroll]
        for group in 0..KEY_BLOCK / 16 {
            let mut weights = Array::<Fragment<E>>::new(4usize);
            #[unroll]
            for index in 0..4usize {
                weights[index] = Vector::cast_from(scores[4 * group + index]);
            }
            #[unroll]
            for step in 0..steps {
                let value =
                    load_tile::<E, S, N>(&mut instructions, &values, 16 * group, step, heads, true);
                instructions.mma(&weights, value[0], value[1], &mut context, 2 * step);
                instructions.mma(&weights, value[2], value[3], &mut context, 2 * step + 1);
            }
        }
    }

    let pairs = comptime![heads.size / 2];
    #[unroll]
    for half in 0..2usize {
        let mut sum = running_sum[half];
        sum += instructions.shuffle_xor(sum, 1);
        sum += instructions.shuffle_xor(sum, 2);
        let row = block.first_query + 16 * plane + 8 * half + lane / 4;
        #[unroll]
        for tile in 0..2 * steps {
            let pair = 4 * tile + lane % 4;
            if row < block.end && pair < pairs {
                let index = row * (output_pitch / 2) + block.head * pairs + pair;
                output[index] = Vector::cast_from(context[2 * tile + half] / Pair::new(sum));
            }
        }
    }
}
