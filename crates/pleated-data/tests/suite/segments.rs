//! The decoding of segments.

use approx::assert_abs_diff_eq;
use pleated_data::{Annotations, Prediction, Protein, State3, Track};

use crate::support::*;

const MIN_LENGTHS: [usize; 3] = [3, 2, 1];

/// The best score of any valid path, by exhaustive search.
fn find_best_score(rows: &[[f32; 3]]) -> f32 {
    let score_path = |code: usize| {
        let path: Vec<_> = (0..rows.len())
            .map(|index| code / 3_usize.pow(index as u32) % 3)
            .collect();
        let is_valid = path
            .chunk_by(|a, b| a == b)
            .all(|run| run.len() >= MIN_LENGTHS[run[0]]);
        is_valid.then(|| rows.iter().zip(&path).map(|(row, &state)| row[state]).sum())
    };
    (0..3_usize.pow(rows.len() as u32))
        .filter_map(score_path)
        .fold(0.0, f32::max)
}

#[test]
fn segments_cover_the_protein_and_match_exhaustive_search() {
    let mut rng = generator(7);
    for length in (1..=8).cycle().take(160) {
        let prediction = random_prediction(&mut rng, "p", length);
        let (mut next_start, mut previous_state, mut score) = (1, None, 0.0);
        for segment in prediction.segments() {
            assert_eq!(segment.start, next_start);
            assert_ne!(previous_state.replace(segment.state), Some(segment.state));
            assert!(segment.indices().len() >= MIN_LENGTHS[segment.state.index()]);
            score += segment.conf * segment.indices().len() as f32;
            next_start = segment.end + 1;
        }
        assert_eq!(next_start, length + 1);
        let rows: Vec<_> = prediction.probabilities3().collect();
        assert_abs_diff_eq!(score, find_best_score(&rows), epsilon = 1e-5);
    }
}

#[test]
fn segments_end_at_chain_breaks() {
    let mut annotations = Annotations::default();
    annotations.chain_breaks = vec![3, 7];
    let protein = Protein::new("p", "MKVLAEWYS")
        .unwrap()
        .with_annotations(annotations)
        .unwrap();
    let prediction = Prediction::three_state(&protein, vec![[0.7, 0.1, 0.2]; 9])
        .with_track(Track::Disorder, vec![0.9; 9]);
    let segments = prediction.segments().into_iter();
    let spans: Vec<_> = segments
        .map(|segment| (segment.start, segment.end, segment.state))
        .collect();
    assert_eq!(
        spans,
        [(1, 3, State3::H), (4, 7, State3::H), (8, 9, State3::C)]
    );
    assert_eq!(prediction.q3(), "H".repeat(9));
    let regions = prediction.disordered_regions().unwrap();
    assert_eq!(
        regions
            .iter()
            .map(|region| (region.start, region.end))
            .collect::<Vec<_>>(),
        [(4, 7)]
    );
}

#[test]
fn non_finite_probabilities_do_not_panic() {
    let protein = Protein::new("p", "MKVLA").unwrap();
    let segments = Prediction::three_state(&protein, vec![[f32::NAN; 3]; 5]).segments();
    assert_eq!(segments.last().unwrap().end, 5);
}
