//! The operations of Pleated's networks, for any Burn backend.
//!
//! **This crate is internal to `pleated`**, which re-exports what its users need. Anything here may
//! change in any release.
//!
//! Each operation has a short definition in Burn tensor operations, in [`mod@reference`], and fused
//! kernels with a hand-written gradient. The functions at the root of this crate take the fused
//! path where the backend has one ([`is_fused`]) and the reference path elsewhere.
//!
//! All of them work on packed batches: a tensor of shape `[residues, features]` holds consecutive
//! proteins with no padding, and a [`Packing`] gives the row range of each.
//!
//! Imports point one way: `parity → dispatch → cpu, gpu → engine → ops, backend`.

pub mod backend;
mod comparison;
mod cpu;
mod dispatch;
mod engine;
#[cfg(feature = "gpu")]
mod gpu;
mod ops;
pub mod parity;

pub use cpu::{
    isa::{InstructionSet, UnknownInstructionSet},
    memory::BufferPool,
};
pub use dispatch::{
    functions::{
        adam, apply_layer, attention, concat_features, dropout, embed, is_fused, layer_norm,
        resolve_precision,
    },
    prepacked::PrepackedLayer,
    prepacked_block::PrepackedBlock,
};
#[cfg(feature = "wgpu")]
pub use gpu::emulation;
pub use ops::{
    adam::{AdamState, AdamStep},
    dropout::DropoutMask,
    layer::{Activation, Cell, Layer, Recurrence, Weights},
    packing::Packing,
    precision::{ExecutionMode, Precision, PrecisionError},
    reference,
    transformer::{BlockShape, BlockWeights, NORM_EPSILON},
};
