//! A `libcuda` that runs nothing. `cuda_compilation.rs` compiles it as a shared library.
//!
//! It reports the device that `MOCK_CUDA_DEVICE` describes as `capability,shared_bytes`, and rejects
//! launches and tensor maps that break the driver's documented limits. In `MOCK_CUDA_OUTPUT` it
//! writes each module as `N.ptx`, its block size as `N.threads`, and the count of `launches`.
#![allow(non_snake_case)]

use std::{
    env,
    ffi::{CStr, c_char},
    fs,
    path::PathBuf,
    slice,
    sync::atomic::{AtomicUsize, Ordering},
};

const SUCCESS: u32 = 0;
const INVALID_VALUE: u32 = 1;

fn read_device() -> (u32, u32) {
    let device = env::var("MOCK_CUDA_DEVICE").unwrap();
    let (capability, shared_bytes) = device.split_once(',').unwrap();
    (capability.parse().unwrap(), shared_bytes.parse().unwrap())
}

fn write_output(name: String, contents: &[u8]) {
    let directory = PathBuf::from(env::var_os("MOCK_CUDA_OUTPUT").unwrap());
    fs::write(directory.join(name), contents).unwrap();
}

fn to_status(is_valid: bool) -> u32 {
    if is_valid { SUCCESS } else { INVALID_VALUE }
}

/// Defines functions that succeed. In the C calling convention they may ignore trailing arguments.
macro_rules! succeed {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($parameter: $type),*) -> u32 {
            $body;
            SUCCESS
        }
    )*};
}

succeed! {
    fn cuInit() {}
    fn cuCtxSetCurrent() {}
    fn cuEventRecord() {}
    fn cuEventSynchronize() {}
    fn cuEventDestroy_v2() {}
    fn cuStreamWaitEvent() {}
    fn cuFuncSetAttribute() {}
    fn cuMemFreeAsync() {}
    fn cuMemFreeHost() {}
    fn cuMemcpyHtoDAsync_v2() {}
    fn cuMemcpy2DAsync_v2() {}
    fn cuDriverGetVersion(version: &mut i32) { *version = 13_000 }
    fn cuDeviceGetCount(count: &mut i32) { *count = 1 }
    fn cuDeviceGet(device: &mut i32) { *device = 0 }
    fn cuDeviceGetName(name: &mut [u8; 5]) { *name = *b"mock\0" }
    fn cuDeviceTotalMem_v2(bytes: &mut usize) { *bytes = 16 << 30 }
    fn cuDevicePrimaryCtxRetain(context: &mut usize) { *context = 1 }
    fn cuStreamCreate(stream: &mut usize) { *stream = 1 }
    fn cuEventCreate(event: &mut usize) { *event = 1 }
    fn cuGetErrorString(_error: u32, text: &mut *const c_char) { *text = c"invalid value".as_ptr() }
    fn cuModuleGetFunction(function: &mut usize, module: usize) { *function = module }

    fn cuDeviceGetAttribute(value: &mut u32, attribute: u32) {
        let (capability, shared_bytes) = read_device();
        // The values of `CUdevice_attribute`.
        *value = match attribute {
            1..=3 => 1024,
            4 => 64,
            5 => i32::MAX as u32,
            6 | 7 => 65_535,
            10 => 32,
            16 => 108,
            75 => capability / 10,
            76 => capability % 10,
            97 => shared_bytes,
            _ => panic!("unknown attribute {attribute}"),
        };
    }

    fn cuMemAllocAsync(address: &mut usize, size: usize) {
        static NEXT_ADDRESS: AtomicUsize = AtomicUsize::new(1 << 40);
        *address = NEXT_ADDRESS.fetch_add(size.next_multiple_of(512), Ordering::Relaxed);
    }

    fn cuMemAllocHost_v2(pointer: &mut *mut u128, size: usize) {
        *pointer = vec![0; size.div_ceil(16)].leak().as_mut_ptr();
    }

    fn cuModuleLoadData(module: &mut usize, ptx: *const c_char) {
        static NEXT_MODULE: AtomicUsize = AtomicUsize::new(1);
        *module = NEXT_MODULE.fetch_add(1, Ordering::Relaxed);
        // SAFETY: PTX is passed as a C string.
        write_output(format!("{module}.ptx"), unsafe { CStr::from_ptr(ptx) }.to_bytes());
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuLaunchKernel(
    function: usize,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
) -> u32 {
    static LAUNCH_COUNT: AtomicUsize = AtomicUsize::new(1);
    let launch_count = LAUNCH_COUNT.fetch_add(1, Ordering::Relaxed);
    write_output("launches".into(), launch_count.to_string().as_bytes());
    let threads = block_x * block_y * block_z;
    write_output(
        format!("{function}.threads"),
        threads.to_string().as_bytes(),
    );
    let is_grid_valid = grid_x > 0
        && [grid_y, grid_z]
            .iter()
            .all(|size| (1..65_536).contains(size));
    to_status(is_grid_valid && threads <= 1024 && shared_bytes <= read_device().1)
}

/// Checks the rules for a tensor map of 16-bit elements with no interleaving.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuTensorMapEncodeTiled(
    _map: usize,
    _data_type: u32,
    rank: u32,
    address: usize,
    _shape: *const u64,
    strides: *const u64,
    box_shape: *const u32,
    _element_strides: *const u32,
    _interleave: u32,
    swizzle: u32,
) -> u32 {
    // SAFETY: the driver's API gives these arrays these lengths.
    let strides = unsafe { slice::from_raw_parts(strides, rank as usize - 1) };
    let box_shape = unsafe { slice::from_raw_parts(box_shape, rank as usize) };
    let inner_bytes = 2 * box_shape[0];
    to_status(
        address.is_multiple_of(16)
            && strides.iter().all(|stride| stride.is_multiple_of(16))
            && box_shape.iter().all(|size| (1..=256).contains(size))
            && inner_bytes.is_multiple_of(16)
            && (swizzle == 0 || inner_bytes <= 16 << swizzle),
    )
}
