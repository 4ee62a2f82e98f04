//! Tests of the public API, in one binary so that they link once.

mod alignments;
mod arrays;
mod corruption;
mod destinations;
mod detection;
mod figures;
mod labels;
mod outputs;
mod overlaps;
mod prediction_files;
mod profiles;
mod real_files;
mod scores;
mod segments;
mod sequences;
mod splits;
mod structures;
mod support;
mod tables;
mod track_scores;
mod variants;
