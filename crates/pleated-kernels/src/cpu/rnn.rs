//! Recurrent layers, for every cell.
//!
//! A task takes one direction of a group of sequences, so that the direction's weights stay in one
//! core's cache. Sequences are sorted longest first, so those active at a time step are a prefix,
//! and the step is one GEMM on their hidden states followed by the cell's elementwise kernel. The
//! input projection runs a few steps ahead, and is stored in full only for a backward pass.
//!
//! Every matrix has a row for each residue, and columns by direction, then gate, then hidden unit.

pub mod backward;
pub mod forward;
mod schedule;
mod weights;
