//! Held-out sets and folds.

use pleated_data::Protein;
use pleated_data::split::{Grouping, hold_out, stratified_folds};

use crate::support::*;

/// Families of three: the first two share a sequence, and the last two a cluster.
fn generate_families() -> Vec<Protein> {
    let mut rng = generator(7);
    let mut proteins = Vec::new();
    for family in 0..100 {
        let states = if family < 20 { "E" } else { "H" }.repeat(20);
        let [twin, other] =
            [0; 2].map(|_| labelled("p", &random_text(&mut rng, AMINO_ACIDS, 20), &states));
        proteins.extend([
            twin.clone(),
            twin.with_cluster(family),
            other.with_cluster(family),
        ]);
    }
    proteins
}

fn keeps_families(indices: &[usize]) -> bool {
    indices
        .chunks(3)
        .all(|three| three.len() == 3 && three[0] / 3 == three[2] / 3)
}

fn assert_partition(parts: &[Vec<usize>]) {
    let mut all = parts.concat();
    all.sort_unstable();
    assert_eq!(all, (0..300).collect::<Vec<_>>());
}

#[test]
fn hold_out_keeps_homologs_together_unless_random() {
    let proteins = generate_families();
    let held = |grouping, seed| {
        let (kept, held) = hold_out(&proteins, 61, grouping, seed);
        assert_partition(&[kept, held.clone()]);
        held
    };
    let (related, random) = (held(Grouping::Related, 1), held(Grouping::Random, 1));
    assert!(related.len() == 60 && keeps_families(&related));
    assert!(random.len() == 61 && !keeps_families(&random));
    assert_eq!(related, held(Grouping::Related, 1));
    assert_ne!(related, held(Grouping::Related, 2));
}

#[test]
fn hold_out_of_small_count_takes_one_group_unless_it_is_the_only_one() {
    let size =
        |proteins: &[Protein], count| hold_out(proteins, count, Grouping::Related, 0).1.len();
    assert_eq!(
        [
            size(&generate_families(), 0),
            size(&generate_families(), 1),
            size(&generate_families()[..3], 1)
        ],
        [0, 3, 0]
    );
}

#[test]
fn folds_are_stratified_by_class() {
    let folds = stratified_folds(&generate_families(), 5, Grouping::Related, 1);
    assert_partition(&folds);
    for fold in folds {
        assert!(keeps_families(&fold));
        assert_eq!(
            (fold.len(), fold.iter().filter(|&&index| index < 60).count()),
            (60, 12)
        );
    }
}
