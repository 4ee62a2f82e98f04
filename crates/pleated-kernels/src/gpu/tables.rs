//! Lookup tables that depend only on a batch's lengths, uploaded once and cached in its packing.

use std::any::TypeId;

use burn::tensor::{DType, backend::Device};
use burn_cubecl::CubeRuntime;
use cubecl::prelude::ArrayArg;

use super::buffer::{Gpu, array};
use crate::ops::{packing::Packing, reference::compute_rope_angle};

/// The number of queries of one protein that an attention cube takes.
pub const QUERY_BLOCK: usize = 64;

/// What a table holds. All entries are 32 bits wide.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Table {
    /// For each protein, longest first: its first row and its length.
    ProteinRanges,
    /// For each row: the first row of its protein, and the row past its last.
    RowBounds,
    /// For each block of queries: its first row, and its protein's first row and length.
    QueryBlocks,
    /// For each position, and each pair of a head of this size: a cosine and a sine.
    RopeAngles(usize),
}

impl Table {
    pub fn load<R: CubeRuntime>(self, packing: &Packing, gpu: &Gpu<R>) -> ArrayArg<R> {
        let key = (TypeId::of::<R>(), gpu.device.to_id(), self);
        let handle = packing.get_or_compute(key, || gpu.upload(&self.compute_entries(packing)));
        array(&handle, DType::U32)
    }

    fn compute_entries(self, packing: &Packing) -> Vec<u32> {
        let proteins = packing.longest_first();
        let mut entries = vec![];
        let mut push = |values: &[usize]| entries.extend(values.iter().map(|&value| value as u32));
        match self {
            Self::ProteinRanges => proteins
                .iter()
                .for_each(|rows| push(&[rows.start, rows.len()])),
            Self::RowBounds => {
                for rows in packing.ranges() {
                    rows.clone().for_each(|_| push(&[rows.start, rows.end]));
                }
            }
            Self::QueryBlocks => {
                for rows in proteins {
                    let firsts = rows.clone().step_by(QUERY_BLOCK);
                    firsts.for_each(|first| push(&[first, rows.start, rows.len()]));
                }
            }
            Self::RopeAngles(head_size) => {
                for index in 0..proteins[0].len() * head_size / 2 {
                    let angle = compute_rope_angle(
                        index / (head_size / 2),
                        index % (head_size / 2),
                        head_size,
                    );
                    entries.extend([angle.cos(), angle.sin()].map(f32::to_bits));
                }
            }
        }
        entries
    }
}
