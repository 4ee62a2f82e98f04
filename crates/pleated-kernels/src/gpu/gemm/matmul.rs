//! cubek's GEMM, with its algorithm and tiling fixed so that no new size compiles a kernel.

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;
use cubek::{
    matmul::{
        components::{stage::PartitionBuffering, tile::TileMatmulKind},
        definition::{MatmulElems, MatmulGlobalElems, TilingBlueprint, TilingScheme},
        launch::launch_tiling::{launch_ref, launch_ref_tma},
        routines::{
            BlueprintStrategy::Forced,
            select_swizzle,
            simple::{SimpleAlgorithm, SimpleTmaAlgorithm},
            simple_unit::SimpleUnitAlgorithm,
        },
    },
    std::{
        InputBinding, MatrixLayout, SwizzleModes,
        cube_count::{CubeCountStrategy, GlobalOrder, HypercubeBlueprint},
    },
};

use crate::{backend::failure::raise_failure, gpu::buffer::Buffer};

/// A tile's size, the tiles of each plane or unit, and how many of those make a cube.
type Tiling = [(u32, u32, u32); 3];

/// Without tensor cores, which would round `f32` to TF32.
const F32_TILING: Tiling = [(4, 4, 4), (2, 2, 4), (16, 8, 1)];
/// For operands that are contiguous along K.
const K_MAJOR_TILING: Tiling = [(16, 8, 16), (4, 8, 4), (2, 2, 1)];
/// For operands that are contiguous along M and N. Shared memory swizzles rows of 64 values at
/// most.
const MN_MAJOR_TILING: Tiling = [(16, 8, 16), (2, 4, 4), (2, 2, 1)];

/// Equal blocks of a row-major matrix's rows, as a batch of matrices.
pub struct BatchedOperand<'a, R: CubeRuntime> {
    pub matrix: &'a Buffer<R>,
    pub batch_size: usize,
    /// Whether each block is transposed.
    pub transposed: bool,
}

impl<R: CubeRuntime> BatchedOperand<'_, R> {
    fn binding(&self) -> TensorBinding<R> {
        let Buffer { shape, dtype, .. } = self.matrix;
        let rows = shape[0] / self.batch_size;
        let mut strides = [rows * shape[1], shape[1], 1];
        let mut shape = [self.batch_size, rows, shape[1]];
        if self.transposed {
            shape.swap(1, 2);
            strides.swap(1, 2);
        }
        let handle = self.matrix.handle.clone();
        let handle = handle.offset_start((self.matrix.offset * dtype.size()) as u64);
        // SAFETY: the blocks cover the matrix exactly.
        unsafe { TensorBinding::from_raw_parts(handle, strides.into(), shape.into()) }
    }
}

/// The products of the blocks, stacked vertically. Exactly one operand is transposed. Sums are
/// accumulated in `f32`, and then rounded to `output_dtype`.
pub fn matmul<R: CubeRuntime>(
    lhs: BatchedOperand<R>,
    rhs: BatchedOperand<R>,
    output_dtype: DType,
) -> Buffer<R> {
    let (gpu, dtype) = (&lhs.matrix.gpu, lhs.matrix.dtype);
    let (lhs_binding, rhs_binding) = (lhs.binding(), rhs.binding());
    let output = gpu.empty(
        [lhs.batch_size * lhs_binding.shape[1], rhs_binding.shape[2]],
        output_dtype,
    );
    let out = BatchedOperand {
        matrix: &output,
        batch_size: lhs.batch_size,
        transposed: false,
    };
    let types = &mut MatmulElems::from_globals(&MatmulGlobalElems {
        lhs: dtype.into(),
        rhs: dtype.into(),
        out: output_dtype.into(),
    });
    let [lhs_binding, rhs_binding] =
        [lhs_binding, rhs_binding].map(|operand| InputBinding::new(operand, dtype.into()));
    let (client, out, blueprint) = (&gpu.client, out.binding(), create_blueprint(&lhs, &rhs));
    let launched = if dtype != DType::BF16 {
        launch_ref::<R, SimpleUnitAlgorithm>(
            client,
            lhs_binding,
            rhs_binding,
            out,
            &Forced(blueprint),
            types,
        )
    } else if client.features().tma.is_empty() {
        launch_ref::<R, SimpleAlgorithm>(
            client,
            lhs_binding,
            rhs_binding,
            out,
            &Forced(blueprint),
            types,
        )
    } else {
        launch_ref_tma::<R, SimpleTmaAlgorithm>(
            client,
            lhs_binding,
            rhs_binding,
            out,
            &Forced(blueprint),
            types,
        )
    };
    if let Err(error) = launched {
        raise_failure(&gpu.device, error.to_string());
    }
    output
}

fn create_blueprint<R: CubeRuntime>(
    lhs: &BatchedOperand<R>,
    rhs: &BatchedOperand<R>,
) -> TilingBlueprint {
    let Buffer { gpu, dtype, .. } = lhs.matrix;
    let (tile_matmul, [tile, partition, stage]) = match (dtype, lhs.transposed) {
        (DType::F32 | DType::F16, _) => (TileMatmulKind::Register, F32_TILING),
        (_, false) => (TileMatmulKind::Mma, K_MAJOR_TILING),
        (_, true) => (TileMatmulKind::Mma, MN_MAJOR_TILING),
    };
    let scheme = TilingScheme::builder()
        .with_tile_size(tile.into())
        .with_partition_size(partition.into())
        .with_stage_size(stage.into())
        .build()
        .expect("the three sizes are given");
    let widths = match lhs.transposed {
        true => [
            scheme.elements_per_stage_along_m(),
            scheme.elements_per_stage_along_n(),
        ],
        false => [scheme.elements_per_stage_along_k(); 2],
    };
    let [lhs_swizzle, rhs_swizzle] = widths.map(|width| match tile_matmul {
        TileMatmulKind::Mma => select_swizzle(width as usize, (*dtype).into(), 1),
        _ => Default::default(),
    });
    let layout = |batch: &BatchedOperand<R>| match batch.transposed {
        true => MatrixLayout::ColMajor,
        false => MatrixLayout::RowMajor,
    };
    TilingBlueprint {
        plane_dim: match gpu.client.properties().hardware.plane_size_min {
            0 => 32,
            known => known,
        },
        tile_matmul,
        tiling_scheme: scheme,
        swizzle_modes: SwizzleModes {
            lhs: lhs_swizzle,
            rhs: rhs_swizzle,
            ..Default::default()
        },
        partition_buffering: PartitionBuffering::Single,
        loading_precompute_strategy: Default::default(),
        reader_mode: Default::default(),
        load_flows: Default::default(),
        hypercube_blueprint: HypercubeBlueprint::builder()
            .global_order(GlobalOrder::RowMajor)
            .cube_count_strategy(CubeCountStrategy::Flattened)
            .build(),
        lhs_layout: layout(lhs),
        rhs_layout: layout(rhs),
        check_m_bounds: true,
        check_n_bounds: true,
        check_k_bounds: true,
    }
}
