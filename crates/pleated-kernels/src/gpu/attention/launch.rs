//! Applies RoPE, and launches the attention kernel.

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use super::{block::HeadLayout, scalar, tiled};
use crate::{
    gpu::{
        buffer::{Buffer, with_float_type},
        elementwise::{ElementwiseLaunch, ElementwiseOp},
        gemm::epilogue::{BiasedView, Product},
        mma::TileMode,
        tables::{QUERY_BLOCK, Table},
    },
    ops::packing::Packing,
};

/// The projections after RoPE, with each head zero-padded.
#[derive(CubeLaunch, CubeType)]
struct Rope<E: Float> {
    projections: BiasedView<E>,
    bounds: Array<u32>,
    rope_table: Array<f32>,
    #[cube(comptime)]
    heads: HeadLayout,
}

#[cube]
impl<E: Float> ElementwiseOp for Rope<E> {
    fn evaluate_at(op: &Self, row: usize, column: usize) -> f32 {
        let size = comptime![op.heads.size];
        let padded_size = comptime![op.heads.padded_size];
        let (head, index) = (
            column / padded_size,
            clamp_max(column % padded_size, size - 1),
        );
        let is_lower_half = index < size / 2;
        let partner = select(is_lower_half, index + size / 2, index - size / 2);
        let position = row - op.bounds[2 * row] as usize;
        let angle = position * size + 2 * clamp_max(index, partner);
        let value = op.projections.get(row, head * size + index);
        let other = op.projections.get(row, head * size + partner) * op.rope_table[angle + 1];
        let rotated = value * op.rope_table[angle] + select(is_lower_half, -other, other);
        let is_value = head >= comptime![2 * op.heads.count];
        select(
            column % padded_size < size,
            select(is_value, value, rotated),
            0.0,
        )
    }
}

/// Writes the context to the top left of `output`, whose type is `f32` or `dtype`, and whose rows
/// are contiguous and of an even pitch.
pub fn attend<R: CubeRuntime>(
    projections: &Product<R>,
    packing: &Packing,
    count: usize,
    dtype: DType,
    output: &Buffer<R>,
) {
    let (gpu, [rows, columns]) = (&output.gpu, projections.values.shape);
    let size = columns / (3 * count);
    let padded_size = size.next_multiple_of(16);
    let heads = HeadLayout {
        count,
        size,
        padded_size,
    };
    let rotated = gpu.empty([rows, 3 * count * padded_size], dtype);
    let [bounds, rope_table, table] = [
        Table::RowBounds,
        Table::RopeAngles(size),
        Table::QueryBlocks,
    ]
    .map(|table| table.load(packing, gpu));
    with_float_type!(projections.values.dtype, E => {
        let op = RopeLaunch::new(projections.view(), bounds, rope_table, heads);
        ElementwiseLaunch::<Rope<E>, R>::new(gpu, rotated.shape, op).write(&rotated)
    });

    let block_count = packing
        .ranges()
        .map(|rows| rows.len().div_ceil(QUERY_BLOCK));
    let block_count: usize = block_count.sum();
    let (client, cubes) = (&gpu.client, gpu.to_cube_count(block_count * count));
    let (input, context, pitch) = (rotated.array(), output.array(), output.strides[0]);
    // SAFETY: rows are clamped to their protein, and columns lie within their head.
    unsafe {
        macro_rules! launch_tiled {
            ($element:ty, $storage:ty, $vector_size:expr) => {
                with_float_type!(output.dtype, O => tiled::attention_kernel::launch_unchecked::<$element, $storage, O, R>(
                    client, cubes, CubeDim::new_1d(tiled::UNITS as u32), $vector_size,
                    input, table, context, pitch, block_count, heads, TileMode::active(),
                ))
            };
        }
        match dtype {
            DType::BF16 => launch_tiled!(half::bf16, half::bf16, 8),
            #[cfg(feature = "wgpu")]
            DType::F16 => launch_tiled!(half::f16, u32, 4),
            _ => scalar::attention_kernel::launch_unchecked(
                client,
                cubes,
                CubeDim::new_1d(QUERY_BLOCK as u32),
                input,
                table,
                context,
                pitch,
                block_count,
                heads,
            ),
        }
    }
}
