//! How an RNN kernel's work is divided over a cube, and where its weights stay between time steps.

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;

use crate::{
    backend::failure::raise_failure,
    gpu::{buffer::Gpu, limits::HardwareLimits, mma::TileMode},
    ops::layer::{Cell, Recurrence},
};

/// K of one MMA tile.
pub const TILE_K: usize = 16;
/// The size of a word: the weights that a unit loads at once.
pub const WORD_BYTES: usize = 16;
/// How many words before its use a word's load from global memory starts.
pub const PREFETCH_DISTANCE: usize = 8;
/// A larger cube would leave each unit too few registers.
const MAX_UNITS: usize = 640;
/// The registers that a unit needs for addresses and for loads in flight.
const RESERVED_REGISTERS: usize = 36;

/// Which kernel is run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Pass {
    Prediction,
    /// Forward, saving activations.
    Training,
    Backward,
}

/// Where a unit finds one of its words of weights at each step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemorySpace {
    Register,
    Shared,
    Global,
}

/// The compile-time shape of an RNN kernel.
///
/// A unit computes pairs of adjacent hidden values: `tiles` pairs for each of `sequences_per_unit`
/// proteins. Groups of `units_per_pair` consecutive units compute the same pairs of different
/// proteins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Plan {
    pub layer: Recurrence,
    pub pass: Pass,
    pub tensor_cores: bool,
    pub tile_mode: TileMode,
    pub units_per_pair: usize,
    pub sequences_per_unit: usize,
    pub tiles: usize,
    /// How many of a unit's words of weights stay in its registers.
    pub register_words: usize,
    /// How many stay in shared memory.
    pub shared_words: usize,
}

impl Plan {
    /// The layout of the weights does not depend on the number of proteins.
    pub fn new<R: CubeRuntime>(
        layer: Recurrence,
        pass: Pass,
        proteins: usize,
        dtype: DType,
        gpu: &Gpu<R>,
    ) -> Self {
        Self::for_limits(layer, pass, proteins, dtype, gpu.limits()).unwrap_or_else(|| {
            let message = format!(
                "hidden = {} exceeds the device's shared memory",
                layer.hidden
            );
            raise_failure(&gpu.device, message)
        })
    }

    /// `None` if the hidden state does not fit in shared memory.
    fn for_limits(
        layer: Recurrence,
        pass: Pass,
        proteins: usize,
        dtype: DType,
        limits: HardwareLimits,
    ) -> Option<Self> {
        let tensor_cores = dtype != DType::F32;
        let max_units = limits.max_units.min(MAX_UNITS);
        let mut plan = Self {
            layer,
            pass,
            tensor_cores,
            tile_mode: TileMode::active(),
            units_per_pair: if tensor_cores { 4 } else { 1 },
            sequences_per_unit: 2,
            tiles: 1,
            register_words: 0,
            shared_words: 0,
        };
        // Smaller groups shorten a step, until their cubes compete for the L2 cache.
        let cubes = proteins.div_ceil(plan.units_per_pair) * layer.directions();
        if 2 * cubes <= limits.multiprocessor_count {
            plan.sequences_per_unit = 1;
        }
        plan.tiles = plan.unit_count().div_ceil(max_units);
        let operand_bytes = plan.proteins() * plan.pitch() * 2 * dtype.size();
        let free_bytes = limits.max_shared_bytes.checked_sub(operand_bytes)?;
        if tensor_cores {
            // A quarter of a multiprocessor's 64K registers serves every fourth plane.
            let registers =
                (512 / plan.unit_count().div_ceil(128) / 8 * 8).min(limits.max_registers);
            let working_registers = RESERVED_REGISTERS
                + plan.tiles * layer.cell.gates() * (4 + 3 * plan.sequences_per_unit);
            plan.register_words =
                (registers.saturating_sub(working_registers) / 4).min(plan.word_count());
            let shared_capacity = free_bytes / (plan.unit_count() * WORD_BYTES);
            plan.shared_words = shared_capacity.min(plan.word_count() - plan.register_words);
        }
        Some(plan)
    }

    /// The hidden size, padded to a multiple of [`TILE_K`].
    pub fn padded_hidden(self) -> usize {
        self.layer.hidden.next_multiple_of(TILE_K)
    }

    /// The pairs that a cube's units cover with one tile each.
    pub fn pairs_per_tile(self) -> usize {
        (self.padded_hidden() / 2)
            .div_ceil(self.tiles)
            .next_multiple_of(8)
    }

    /// The pairs of a cube: the hidden size's, and some padding.
    pub fn pairs(self) -> usize {
        self.pairs_per_tile() * self.tiles
    }

    /// The elements in which rows of hidden values are read and written.
    pub fn vector_size(self) -> usize {
        2 - self.layer.hidden % 2
    }

    pub fn unit_count(self) -> usize {
        self.pairs_per_tile() * self.units_per_pair
    }

    pub fn proteins(self) -> usize {
        self.units_per_pair * self.sequences_per_unit
    }

    /// The pairs that each unit computes.
    pub fn pairs_per_unit(self) -> usize {
        self.tiles * self.sequences_per_unit
    }

    pub fn gates(self) -> usize {
        self.layer.cell.gates()
    }

    /// The number of gates in the first matmul of a step; any other takes the reset state.
    pub fn first_phase_gates(self) -> usize {
        match self.layer.cell {
            Cell::GruResetBefore => 2,
            _ => self.gates(),
        }
    }

    /// Which of the vectors in shared memory a gate's weights multiply.
    pub fn operand_index(self, gate: usize) -> usize {
        match self.pass {
            Pass::Backward => gate,
            _ => usize::from(gate >= self.first_phase_gates()),
        }
    }

    pub fn operand_count(self) -> usize {
        self.operand_index(self.gates() - 1) + 1
    }

    /// The pairs from one protein's vectors to the next's, which puts them in different banks.
    pub fn pitch(self) -> usize {
        (self.operand_count() * self.pairs()).next_multiple_of(16) + 8
    }

    /// The number of derivatives saved for each hidden value.
    pub fn derivative_count(self) -> usize {
        match self.layer.cell {
            Cell::Rnn => 1,
            Cell::Gru | Cell::GruResetBefore => 5,
            Cell::Lstm => 6,
        }
    }

    /// The number of words along K, for one gate and one tile.
    pub fn k_steps(self) -> usize {
        self.padded_hidden() / if self.tensor_cores { TILE_K } else { 2 }
    }

    /// The number of words of one unit, ordered by K step, then gate, then tile.
    pub fn word_count(self) -> usize {
        self.k_steps() * self.gates() * self.tiles
    }

    /// The number of units with distinct words. Without tensor cores, all units of a pair read the
    /// same.
    pub fn reader_count(self) -> usize {
        match self.tensor_cores {
            true => self.unit_count(),
            false => self.pairs_per_tile(),
        }
    }

    pub fn word(self, k_step: usize, gate: usize, tile: usize) -> usize {
        (k_step * self.gates() + gate) * self.tiles + tile
    }

    /// The word at `position` in the order in which a matmul over these gates reads them.
    pub fn nth_word(self, position: usize, (first, count): (usize, usize)) -> usize {
        let (gate, tile) = (position / self.tiles, position % self.tiles);
        self.word(gate / count, first + gate % count, tile)
    }

    /// Interleaves the three memory spaces evenly, so that loads from each overlap with the others'
    /// work.
    pub fn locate_word(self, word: usize) -> MemorySpace {
        // If `index` is among `selected_count` evenly spaced indices below `total`, its rank.
        let select_evenly = |index: usize, selected_count: usize, total: usize| {
            let before = (index * selected_count).div_ceil(total);
            (((index + 1) * selected_count).div_ceil(total) > before).then_some(before)
        };
        let resident_words = self.register_words + self.shared_words;
        match select_evenly(word, resident_words, self.word_count()) {
            Some(index) => select_evenly(index, self.shared_words, resident_words)
                .map_or(MemorySpace::Register, |_| MemorySpace::Shared),
            None => MemorySpace::Global,
        }
    }

    /// The index in shared memory of the first unit's copy of a word.
    pub fn shared_offset(self, word: usize) -> usize {
        let before = (0..word).filter(|&word| self.locate_word(word) == MemorySpace::Shared);
        before.count() * self.unit_count()
    }

    /// Short enough for desktop drivers, and for Mesa's limit on a shader's loop iterations.
    pub fn steps_per_launch(self) -> usize {
        match self.tensor_cores {
            true => 4096,
            false => (30_000 / (self.padded_hidden() / TILE_K * 2 + 8)).min(1024),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shared memory and multiprocessors of an A100, an H100 and an RTX 4090.
    const DEVICES: [(usize, usize); 3] = [(163 << 10, 108), (227 << 10, 132), (99 << 10, 128)];

    fn assert_valid(plan: Plan, limits: HardwareLimits) {
        let unit_count = plan.unit_count();
        assert!(
            unit_count <= limits.max_units && unit_count.is_multiple_of(32),
            "{plan:?}"
        );
        assert!(2 * plan.pairs() >= plan.padded_hidden(), "{plan:?}");
        let shared_bytes =
            plan.shared_words * unit_count * WORD_BYTES + plan.proteins() * plan.pitch() * 4;
        assert!(shared_bytes <= limits.max_shared_bytes, "{plan:?}");
        let registers = 4 * plan.register_words + RESERVED_REGISTERS;
        assert!(
            registers <= limits.max_registers && registers * unit_count <= 1 << 16,
            "{plan:?}"
        );
        let find_words =
            |space| (0..plan.word_count()).filter(move |&word| plan.locate_word(word) == space);
        assert_eq!(
            find_words(MemorySpace::Register).count(),
            plan.register_words
        );
        let offsets = find_words(MemorySpace::Shared).map(|word| plan.shared_offset(word));
        assert!(
            offsets.eq((0..plan.shared_words).map(|index| index * unit_count)),
            "{plan:?}"
        );
    }

    #[test]
    fn tensor_core_plans_fit_nvidia_devices_for_hidden_sizes_up_to_1024() {
        for (max_shared_bytes, multiprocessor_count) in DEVICES {
            let limits = HardwareLimits {
                max_units: 1024,
                max_shared_bytes,
                max_registers: 255,
                multiprocessor_count,
            };
            for (hidden, cell) in (1..=1024).flat_map(|hidden| Cell::ALL.map(|cell| (hidden, cell)))
            {
                let layer = Recurrence {
                    cell,
                    hidden,
                    bidirectional: true,
                };
                for (pass, proteins) in [Pass::Training, Pass::Backward]
                    .into_iter()
                    .flat_map(|pass| [(pass, 1), (pass, 1000)])
                {
                    let plan = Plan::for_limits(layer, pass, proteins, DType::BF16, limits);
                    assert_valid(plan.unwrap(), limits);
                }
            }
        }
    }
}
