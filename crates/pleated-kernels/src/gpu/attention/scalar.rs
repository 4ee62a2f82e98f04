//! Attention without tensor cores: each unit takes one query.

use cubecl::prelude::*;

use super::block::{HeadLayout, MIN_SCORE, locate_block};

type Vec4 = Vector<f32, Const<4>>;

#[cube(launch_unchecked)]
pub fn attention_kernel(
    rotated: &Array<Vec4>,
    table: &Array<u32>,
    output: &mut Array<f32>,
    output_pitch: usize,
    block_count: usize,
    #[comptime] heads: HeadLayout,
) {
    let block = locate_block(table, block_count, heads);
    let row = block.first_query + UNIT_POS as usize;
    if row >= block.end {
        terminate!();
    }
    let vectors = comptime![heads.padded_size / 4];
    let part = comptime![heads.count * vectors];
    let scale = Vec4::new(comptime![(heads.size as f32).sqrt().recip()]);
    let mut query = Array::<Vec4>::new(vectors);
    let mut context = Array::<Vec4>::new(vectors);
    #[unroll]
    for index in 0..vectors {
        query[index] = rotated[row * 3 * part + block.head * vectors + index] * scale;
        context[index] = Vec4::new(0.0);
    }
    let mut running_max = MIN_SCORE.runtime();
    let mut running_sum = 0.0f32;
    for key in block.start..block.end {
        let first = (key * 3 + 1) * part + block.head * vectors;
        let mut products = Vec4::new(0.0);
        #[unroll]
        for index in 0..vectors {
            products += query[index] * rotated[first + index];
        }
        let score = products[0] + products[1] + products[2] + products[3];
        let new_max = clamp_min(running_max, score);
        let (correction, weight) = (f32::exp(running_max - new_max), f32::exp(score - new_max));
        running_max = new_max;
        running_sum = running_sum * correction + weight;
        #[unroll]
        for index in 0..vectors {
            let value = rotated[first + part + index];
            context[index] = context[index] * Vec4::new(correction) + value * Vec4::new(weight);
        }
    }
    #[unroll]
    for index in 0..heads.size {
        let vector = context[index / 4];
        output[row * output_pitch + block.head * heads.size + index] =
            vector[index % 4] / running_sum;
    }
}
