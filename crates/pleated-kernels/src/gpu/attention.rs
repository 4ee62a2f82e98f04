//! Self-attention: a pass that applies RoPE and casts the projections, then one launch for the batch.
//!
//! The first pass writes `[residues, 3 × heads × padded head size]`. In the second, a cube takes one
//! head and a block of one protein's queries, and iterates over that protein's keys with an online
//! softmax, as in FlashAttention, so the scores never reach global memory.

mod block;
pub mod launch;
mod scalar;
mod tiled;
