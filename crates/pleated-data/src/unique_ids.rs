//! Renames the records of a stream that share an id, in bounded memory.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::iter::Fuse;

use crate::protein::Protein;

/// How many residues are read ahead.
const LOOKAHEAD_RESIDUES: usize = 250_000;

/// The ids in one generation of an [`IdCounter`]: the load limit of a hash table of 2²⁰ slots.
const GENERATION_SIZE: usize = (1 << 20) / 8 * 7;

/// How many proteins have been read with one id, and how many have requested it for the output.
#[derive(Clone, Copy, Default)]
struct IdCounts {
    input_count: u32,
    output_count: u32,
}

/// The counts of the most recent ids, by hash.
#[derive(Default)]
struct IdCounter {
    current: HashMap<u64, IdCounts>,
    previous: HashMap<u64, IdCounts>,
}

impl IdCounter {
    fn get_mut(&mut self, id: &str) -> &mut IdCounts {
        if self.current.len() >= GENERATION_SIZE {
            std::mem::swap(&mut self.previous, &mut self.current);
            self.current.clear();
        }
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(id);
        let get_previous = || self.previous.get(&hash).copied().unwrap_or_default();
        self.current.entry(hash).or_insert_with(get_previous)
    }

    /// Reserves `id` for the output, or else `id` with a number.
    fn reserve(&mut self, mut id: String) -> String {
        loop {
            let counts = self.get_mut(&id);
            counts.output_count += 1;
            match counts.output_count {
                1 => return id,
                count => id = format!("{id}~{count}"),
            }
        }
    }
}

/// An iterator adapter that gives each protein an id of its own, so that outputs tell records apart.
///
/// A protein whose id is shared gets its description appended. If that repeats an earlier id too,
/// it gets `~2`, `~3` and so on. The adapter reads 250,000 residues ahead, and remembers at least the
/// last 900,000 ids.
///
/// ```
/// use pleated_data::{Reader, UniqueIds};
///
/// let fasta = ">p53 R175H\nMEEP\n>p53 L344P\nMEEP\n>mdm2 human\nMCNT\n";
/// let proteins = Reader::new(fasta.as_bytes(), "in.fa").flatten();
/// let ids: Vec<_> = UniqueIds::new(proteins).map(|p| p.id().to_owned()).collect();
/// assert_eq!(ids, ["p53 R175H", "p53 L344P", "mdm2"]);
/// ```
pub struct UniqueIds<I> {
    proteins: Fuse<I>,
    queue: VecDeque<Protein>,
    queued_residue_count: usize,
    counter: IdCounter,
}

impl<I: Iterator<Item = Protein>> UniqueIds<I> {
    /// Wraps `proteins`.
    pub fn new(proteins: impl IntoIterator<IntoIter = I>) -> Self {
        Self {
            proteins: proteins.into_iter().fuse(),
            queue: VecDeque::new(),
            queued_residue_count: 0,
            counter: IdCounter::default(),
        }
    }

    /// Reads ahead, and returns the next proteins with their original ids.
    pub fn peek_ahead(&mut self) -> impl Iterator<Item = &Protein> {
        self.fill_queue();
        self.queue.iter()
    }

    fn fill_queue(&mut self) {
        while self.queued_residue_count < LOOKAHEAD_RESIDUES
            && let Some(protein) = self.proteins.next()
        {
            self.counter.get_mut(protein.id()).input_count += 1;
            self.queued_residue_count += protein.len();
            self.queue.push_back(protein);
        }
    }
}

impl<I: Iterator<Item = Protein>> Iterator for UniqueIds<I> {
    type Item = Protein;

    fn next(&mut self) -> Option<Protein> {
        self.fill_queue();
        let protein = self.queue.pop_front()?;
        self.queued_residue_count -= protein.len();
        let is_shared = self.counter.get_mut(protein.id()).input_count > 1;
        let id = match &protein.annotations().description {
            Some(description) if is_shared => format!("{} {description}", protein.id()),
            _ => protein.id().to_owned(),
        };
        Some(protein.with_id(self.counter.reserve(id)))
    }
}
