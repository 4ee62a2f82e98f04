//! Initial weights from a start model whose network is narrower, or has other tasks.
//!
//! The start model's weights keep their blocks, and weights from a new unit to an existing one are
//! zero, so the wider network first computes what the start model does.

use std::cmp::max;

use crate::{
    error::{Error, Result},
    model::{
        Description, Member,
        config::Config,
        format::tensors::{TensorSpec, list_tensors},
    },
    nn::DcrnnConfig,
    weights::tensors::{SerializedTensor, Tensors},
};

/// Fails unless `network` differs from the start model's only in larger sizes, dropout and tasks.
pub(super) fn check_transfer(start: &Description, network: &DcrnnConfig) -> Result<()> {
    let old = &start.config.network;
    let mut reachable = DcrnnConfig {
        embedding: if old.embedding == 0 {
            0
        } else {
            max(old.embedding, network.embedding)
        },
        projection: max(old.projection, network.projection),
        hidden: max(old.hidden, network.hidden),
        dropout: network.dropout,
        encoder_dropout: network.encoder_dropout,
        convolution_dropout: network.convolution_dropout,
        three_states: network.three_states,
        accessibility: network.accessibility,
        tracks: network.tracks.clone(),
        ..old.clone()
    };
    for (block, new) in reachable.convolutions.iter_mut().zip(&network.convolutions) {
        block.channels = max(block.channels, new.channels);
    }
    for (width, &new) in reachable.dense.iter_mut().zip(&network.dense) {
        *width = max(*width, new);
    }
    let [requested, reachable] = [network.clone(), reachable].map(|network| Config {
        network,
        ..Config::default()
    });
    match requested.find_difference(&reachable) {
        None => Ok(()),
        Some(difference) => Err(Error::Config(format!(
            "{} is {}, but the start model needs {}; only its dropout and tasks can change, and its sizes increase",
            difference.key, difference.left, difference.right
        ))),
    }
}

/// For each index along a dimension with the blocks `new`, its index among the blocks `old`.
fn map_indices(old: &[usize], new: &[usize]) -> Vec<Option<usize>> {
    let (mut indices, mut offset) = (vec![], 0);
    for (&old_size, &new_size) in old.iter().zip(new) {
        indices.extend((0..new_size).map(|index| (index < old_size).then_some(offset + index)));
        offset += old_size;
    }
    indices
}

/// Overwrites the freshly initialized `weights`, which follow `specs`, with those of `start`.
pub(super) fn transfer_weights(start: &Member, specs: &[TensorSpec], weights: &mut Tensors) {
    let description = &start.description;
    let vocabulary_size = description.tokenizer.vocabulary_size();
    let old_specs = list_tensors(
        &description.config.network,
        vocabulary_size,
        description.encoder_width(),
    );
    for (old, new) in old_specs.iter().zip(specs) {
        let (source, mut target) = (
            start.tensors[&old.name].to_values(),
            weights[&new.name].to_values(),
        );
        let source_width: usize = old.column_blocks.iter().sum();
        let columns = map_indices(&old.column_blocks, &new.column_blocks);
        let rows = match new.row_blocks.is_empty() {
            true => vec![Some(0)],
            false => map_indices(&old.row_blocks, &new.row_blocks),
        };
        for (values, row) in target.chunks_exact_mut(columns.len()).zip(rows) {
            for (value, column) in values.iter_mut().zip(&columns) {
                if let Some(column) = column {
                    *value = row.map_or(0.0, |row| source[row * source_width + column]);
                }
            }
        }
        weights.insert(
            new.name.clone(),
            SerializedTensor::new(new.shape(), &target),
        );
    }
}
