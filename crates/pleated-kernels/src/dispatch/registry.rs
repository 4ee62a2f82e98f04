//! Finds a backend's fused kernels by the type of its float tensor primitive.

use std::{any::TypeId, marker::PhantomData};

use burn::{
    backend::Autodiff,
    tensor::{DType, backend::Backend, ops::FloatTensor},
};

use super::{autodiff::AutodiffKernels, direct::DirectKernels, kernels::Kernels};
#[cfg(feature = "cuda")]
use crate::backend::cuda::Cuda;
#[cfg(feature = "wgpu")]
use crate::backend::wgpu::Wgpu;
use crate::{backend::Cpu, engine::Engine};

/// What Burn's `Vulkan` and `Metal` wrap. Under autodiff its primitive differs from `Wgpu`'s.
#[cfg(feature = "wgpu")]
type WgpuWithByteBool = burn_cubecl::CubeBackend<cubecl::wgpu::WgpuRuntime, f32, i32, u8>;

/// The kernels for tensors of this backend and element type, if there are any.
pub fn find_kernels<B: Backend>(dtype: DType) -> Option<&'static dyn Kernels> {
    if dtype != DType::F32 {
        return None;
    }
    let found = find_precompiled(TypeId::of::<FloatTensor<B>>());
    #[cfg(feature = "cuda")]
    let found = found.or_else(match_fusion::<B, Cuda>);
    #[cfg(feature = "wgpu")]
    let found = found
        .or_else(match_fusion::<B, Wgpu>)
        .or_else(match_fusion::<B, WgpuWithByteBool>);
    found
}

/// Not generic, so that these engines are compiled in this crate and not in each dependent.
#[inline(never)]
fn find_precompiled(primitive: TypeId) -> Option<&'static dyn Kernels> {
    let matchers = [
        match_engine::<Cpu>,
        #[cfg(feature = "cuda")]
        match_engine::<Cuda>,
        #[cfg(feature = "wgpu")]
        match_engine::<Wgpu>,
        #[cfg(feature = "wgpu")]
        match_engine::<WgpuWithByteBool>,
    ];
    matchers.into_iter().find_map(|matcher| matcher(primitive))
}

/// [`match_engine`] for `Fusion<E>`.
///
/// Compiling Burn's fusion runtime takes minutes. `TypeId`s cannot be compared at compile time, but
/// sizes can, and that keeps it out of programs whose backends are all of other kinds.
#[cfg(feature = "gpu")]
fn match_fusion<B: Backend, E: Engine + burn_fusion::FusionBackend>() -> Option<&'static dyn Kernels>
{
    use burn_fusion::Fusion;

    if const {
        let size = size_of::<FloatTensor<B>>();
        size == size_of::<FloatTensor<Fusion<E>>>()
            || size == size_of::<FloatTensor<Autodiff<Fusion<E>>>>()
    } {
        match_engine::<Fusion<E>>(TypeId::of::<FloatTensor<B>>())
    } else {
        None
    }
}

/// The kernels of `E`, if `primitive` is that of `E` or of `Autodiff<E>`.
fn match_engine<E: Engine>(primitive: TypeId) -> Option<&'static dyn Kernels> {
    if primitive == TypeId::of::<FloatTensor<E>>() {
        Some(&DirectKernels::<E>(PhantomData))
    } else if primitive == TypeId::of::<FloatTensor<Autodiff<E>>>() {
        Some(&AutodiffKernels::<E>(PhantomData))
    } else {
        None
    }
}
