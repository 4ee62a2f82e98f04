//! Matrices in device memory, as the host code and the kernels see them.

use std::ops::Range;

use burn::tensor::DType;
use burn_cubecl::{CubeRuntime, tensor::CubeTensor};
use cubecl::{
    prelude::*,
    server::{CubeCountSelection, Handle},
    zspace::metadata::Metadata,
};

use super::{emulation::Emulation, limits::HardwareLimits};
use crate::backend::failure::{panic_if_failed, raise_failure};

/// Evaluates `$body` with `$element` as the float type of `$dtype`.
macro_rules! with_float_type {
    ($dtype:expr, $element:ident => $body:expr) => {
        match $dtype {
            burn::tensor::DType::BF16 => {
                type $element = half::bf16;
                $body
            }
            #[cfg(feature = "wgpu")]
            burn::tensor::DType::F16 => {
                type $element = half::f16;
                $body
            }
            _ => {
                type $element = f32;
                $body
            }
        }
    };
}
pub(super) use with_float_type;

/// A device, and the client that queues its work.
#[derive(Clone)]
pub struct Gpu<R: CubeRuntime> {
    pub client: ComputeClient<R>,
    pub device: R::Device,
}

impl<R: CubeRuntime> Gpu<R> {
    /// A row-major matrix whose contents are undefined.
    pub fn empty(&self, shape: [usize; 2], dtype: DType) -> Buffer<R> {
        panic_if_failed(&self.device);
        let elements = shape[0] * shape[1];
        if u32::try_from(elements).is_err() {
            raise_failure(
                &self.device,
                format!("a matrix of shape {shape:?} exceeds 32-bit indexing"),
            );
        }
        Buffer {
            gpu: self.clone(),
            handle: self.client.empty(elements * dtype.size()),
            dtype,
            shape,
            strides: [shape[1], 1],
            offset: 0,
        }
    }

    pub fn upload<T: bytemuck::Pod>(&self, values: &[T]) -> Handle {
        self.client.create_from_slice(bytemuck::cast_slice(values))
    }

    /// A zero that every index reads.
    pub fn broadcast_zero(&self) -> Buffer<R> {
        Buffer {
            gpu: self.clone(),
            handle: self.upload(&[0.0f32]),
            dtype: DType::F32,
            shape: [1, 1],
            strides: [0, 0],
            offset: 0,
        }
    }

    /// At least this many cubes; a kernel must ignore the excess.
    pub fn to_cube_count(&self, count: usize) -> CubeCount {
        CubeCountSelection::new(&self.client, count as u32).cube_count()
    }

    /// Whether the device has NVIDIA's bf16 instruction for tiles of 16 × 8 × 16.
    pub fn has_tensor_cores(&self) -> bool {
        let features = self.client.features();
        features.copy_async && features.matmul.ldmatrix.contains(&DType::BF16.into())
    }

    pub fn limits(&self) -> HardwareLimits {
        let hardware = &self.client.properties().hardware;
        match Emulation::active() {
            // The other half is for the emulated instructions.
            Some(Emulation { limits, .. }) => HardwareLimits {
                max_shared_bytes: (hardware.max_shared_memory_size / 2)
                    .min(limits.max_shared_bytes),
                ..limits
            },
            None => HardwareLimits {
                max_units: hardware.max_units_per_cube as usize,
                max_shared_bytes: hardware.max_shared_memory_size,
                max_registers: 255,
                multiprocessor_count: hardware.num_streaming_multiprocessors.unwrap_or(0) as usize,
            },
        }
    }
}

/// A strided matrix. Cheap to clone.
#[derive(Clone)]
pub struct Buffer<R: CubeRuntime> {
    pub gpu: Gpu<R>,
    pub handle: Handle,
    pub dtype: DType,
    pub shape: [usize; 2],
    pub strides: [usize; 2],
    /// The index of the first element.
    pub offset: usize,
}

impl<R: CubeRuntime> Buffer<R> {
    /// Views a tensor of rank 2, or one of rank 1 as a row.
    pub fn from_tensor(tensor: CubeTensor<R>) -> Self {
        let (shape, strides) = match (&tensor.meta.shape()[..], &tensor.meta.strides()[..]) {
            (&[columns], &[stride]) => ([1, columns], [0, stride]),
            (shape, strides) => ([shape[0], shape[1]], [strides[0], strides[1]]),
        };
        let CubeTensor { client, device, .. } = tensor;
        Self {
            gpu: Gpu { client, device },
            handle: tensor.handle,
            dtype: tensor.dtype,
            shape,
            strides,
            offset: 0,
        }
    }

    /// The inverse of [`Buffer::from_tensor`].
    pub fn into_tensor(self, rank: usize) -> CubeTensor<R> {
        assert_eq!(self.offset, 0, "a tensor starts at offset 0 of its handle");
        let layout = Metadata::new(&self.shape[2 - rank..], &self.strides[2 - rank..]);
        let Gpu { client, device } = self.gpu;
        CubeTensor::new(client, self.handle, layout, device, self.dtype)
    }

    pub fn slice(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        Self {
            shape: [rows.len(), columns.len()],
            offset: self.offset + rows.start * self.strides[0] + columns.start * self.strides[1],
            ..self.clone()
        }
    }

    /// The first rows and columns.
    pub fn top_left(&self, [rows, columns]: [usize; 2]) -> Self {
        self.slice(0..rows, 0..columns)
    }

    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    /// The same elements of a contiguous row-major matrix, in `rows` rows.
    pub fn reshaped(&self, rows: usize) -> Self {
        let columns = self.shape[0] * self.shape[1] / rows;
        Self {
            shape: [rows, columns],
            strides: [columns, 1],
            ..self.clone()
        }
    }

    /// The underlying memory, without the offset and strides.
    pub fn array(&self) -> ArrayArg<R> {
        array(&self.handle, self.dtype)
    }

    pub fn view<E: Float>(&self) -> StridedViewLaunch<E, R> {
        let [row_stride, column_stride] = self.strides;
        StridedViewLaunch::new(self.array(), self.offset, row_stride, column_stride)
    }
}

/// A handle's memory as a kernel's argument.
pub fn array<R: CubeRuntime>(handle: &Handle, dtype: DType) -> ArrayArg<R> {
    let length = handle.size_in_used() as usize / dtype.size();
    // SAFETY: the length is that of the handle's own memory.
    unsafe { ArrayArg::from_raw_parts(handle.clone(), length) }
}

/// A [`Buffer`] inside a kernel.
#[derive(CubeLaunch, CubeType)]
pub struct StridedView<E: Float> {
    values: Array<E>,
    offset: usize,
    row_stride: usize,
    column_stride: usize,
}

#[cube]
impl<E: Float> StridedView<E> {
    pub fn get(&self, row: usize, column: usize) -> f32 {
        f32::cast_from(self.values[self.index(row, column)])
    }

    pub fn set(&mut self, row: usize, column: usize, value: f32) {
        let index = self.index(row, column);
        self.values[index] = E::cast_from(value);
    }

    fn index(&self, row: usize, column: usize) -> usize {
        self.offset + row * self.row_stride + column * self.column_stride
    }
}
