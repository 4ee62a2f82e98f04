//! Seeded splits of a set of proteins, which by default keep homologs on one side.

pub(crate) mod published;

use std::cmp::Reverse;
use std::collections::HashMap;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use crate::names::named;
use crate::protein::Protein;
use crate::state::Reduction;

/// Which proteins a split keeps on one side.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grouping {
    /// Identical sequences stay together, and so do the proteins of one cluster.
    #[default]
    Related,
    /// Each protein is assigned independently, so homologs can leak between the sides.
    Random,
}

named!(Grouping, "grouping", Related => "related", Random => "random");

/// Holds out about `count` proteins, and returns the sorted indices of those kept and those held
/// out.
///
/// Groups are not divided, so fewer may be held out. If every group is larger than `count`, the
/// smallest is held out, unless it is the only one.
pub fn hold_out(
    proteins: &[Protein],
    count: usize,
    grouping: Grouping,
    seed: u64,
) -> (Vec<usize>, Vec<usize>) {
    let (mut kept, mut held_out) = (Vec::new(), Vec::new());
    for group in shuffle_groups(proteins, grouping, seed) {
        if held_out.len() + group.len() <= count {
            held_out.extend(group);
        } else {
            kept.push(group);
        }
    }
    if held_out.is_empty() && count > 0 && kept.len() > 1 {
        kept.sort_by_key(Vec::len);
        held_out = kept.swap_remove(0);
    }
    let mut kept = kept.concat();
    kept.sort_unstable();
    held_out.sort_unstable();
    (kept, held_out)
}

/// Partitions the proteins into `k` folds of sorted indices, each with a similar mix of lengths and of
/// mainly helix, strand and coil proteins. With fewer than `k` groups, some folds are empty.
pub fn stratified_folds(
    proteins: &[Protein],
    k: usize,
    grouping: Grouping,
    seed: u64,
) -> Vec<Vec<usize>> {
    let mut groups = shuffle_groups(proteins, grouping, seed);
    // Large groups go first, so that small ones can balance the folds.
    groups.sort_by_key(|group| Reverse(group.len()));
    let mut folds = vec![Vec::new(); k];
    let mut stratum_counts: HashMap<_, Vec<usize>> = HashMap::new();
    for group in groups {
        let counts = stratum_counts.entry(get_stratum(&proteins[group[0]]));
        let counts = counts.or_insert_with(|| vec![0; k]);
        if let Some(fold) = (0..k).min_by_key(|&fold| (counts[fold], folds[fold].len())) {
            counts[fold] += group.len();
            folds[fold].extend(group);
        }
    }
    folds.iter_mut().for_each(|fold| fold.sort_unstable());
    folds
}

/// The most frequent of three states, and the length to within a factor of two.
fn get_stratum(protein: &Protein) -> (Option<usize>, u32) {
    let mut counts = [0; 3];
    for &state in protein.states().unwrap_or_default().iter().flatten() {
        counts[Reduction::Usual.reduce(state).index()] += 1;
    }
    let dominant = (0..3).max_by_key(|&class| counts[class]);
    (dominant, protein.len().ilog2())
}

fn shuffle_groups(proteins: &[Protein], grouping: Grouping, seed: u64) -> Vec<Vec<usize>> {
    let mut parents: Vec<usize> = (0..proteins.len()).collect();
    if grouping == Grouping::Related {
        let (mut sequences, mut clusters) = (HashMap::new(), HashMap::new());
        for (index, protein) in proteins.iter().enumerate() {
            let duplicate = *sequences.entry(protein.sequence()).or_insert(index);
            let homolog = protein
                .cluster()
                .map(|cluster| *clusters.entry(cluster).or_insert(index));
            for other in homolog.into_iter().chain([duplicate]) {
                let (a, b) = (
                    find_root(&mut parents, index),
                    find_root(&mut parents, other),
                );
                parents[a.max(b)] = a.min(b);
            }
        }
    }
    let mut groups = vec![Vec::new(); proteins.len()];
    for index in 0..proteins.len() {
        groups[find_root(&mut parents, index)].push(index);
    }
    groups.retain(|group| !group.is_empty());
    groups.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    groups
}

fn find_root(parents: &mut [usize], mut index: usize) -> usize {
    while parents[index] != index {
        parents[index] = parents[parents[index]];
        index = parents[index];
    }
    index
}
