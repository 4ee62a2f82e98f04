//! The names and shapes of a network's tensors, in format versions 1 and 2.

use std::path::Path;

use crate::{
    batch::PROFILE_FEATURES,
    error::{Error, Result},
    nn::{DcrnnConfig, tasks::Task},
    weights::tensors::{Tensors, find_tensor},
};

/// One stored tensor. Each dimension is a list of block sizes: a block is one concatenated input,
/// convolution tap, gate or task. A wider network has the same blocks, some of them larger.
#[derive(Debug)]
pub(crate) struct TensorSpec {
    pub name: String,
    /// Empty for a vector.
    pub row_blocks: Vec<usize>,
    pub column_blocks: Vec<usize>,
}

impl TensorSpec {
    pub fn shape(&self) -> Vec<usize> {
        let dimensions = [&self.row_blocks, &self.column_blocks].into_iter();
        dimensions
            .filter(|blocks| !blocks.is_empty())
            .map(|blocks| blocks.iter().sum())
            .collect()
    }
}

/// Every tensor of a network, in the order in which Burn visits its parameters.
pub(crate) fn list_tensors(
    network: &DcrnnConfig,
    vocabulary_size: usize,
    encoder_width: usize,
) -> Vec<TensorSpec> {
    let mut specs = vec![];
    if network.embedding > 0 {
        specs.push(TensorSpec {
            name: "embedding.table".into(),
            row_blocks: vec![vocabulary_size],
            column_blocks: vec![network.embedding],
        });
    }
    let mut add_layer = |path: String, inputs: Vec<usize>, outputs: Vec<usize>| {
        specs.extend(
            [("matrix", inputs), ("bias", vec![])].map(|(name, row_blocks)| TensorSpec {
                name: format!("{path}.{name}"),
                row_blocks,
                column_blocks: outputs.clone(),
            }),
        );
    };
    let mut features = vec![match network.embedding {
        0 => vocabulary_size,
        size => size,
    }];
    features.extend(network.profile.then_some(PROFILE_FEATURES));
    if encoder_width > 0 {
        add_layer(
            "embedding.projection".into(),
            vec![encoder_width],
            vec![network.projection],
        );
        features.push(network.projection);
    }
    for (block_index, block) in network.convolutions.iter().enumerate() {
        for (index, &width) in block.widths.iter().enumerate() {
            let path = format!("convolutions.{block_index}.scales.{index}");
            add_layer(path, features.repeat(width), vec![block.channels]);
        }
        features = vec![block.channels; block.widths.len()];
    }
    let mut head_inputs = match network.local_features && network.layers > 0 {
        true => features.clone(),
        false => vec![],
    };
    for index in 0..network.layers {
        let states = vec![network.hidden; 1 + usize::from(network.bidirectional)];
        features.push(network.hidden);
        add_layer(
            format!("recurrent.layers.{index}"),
            features,
            states.repeat(network.cell.gates()),
        );
        features = states;
    }
    head_inputs.extend(features);
    for (index, &width) in network.dense.iter().enumerate() {
        add_layer(format!("head.shared.{index}"), head_inputs, vec![width]);
        head_inputs = vec![width];
    }
    let outputs = Task::ALL.map(|task| {
        network
            .tasks()
            .columns(task)
            .map_or(0, |columns| columns.len())
    });
    add_layer(
        "head.output".into(),
        head_inputs.repeat(network.output_width),
        outputs.into(),
    );
    specs
}

/// Fails unless `tensors`, read from `file`, are exactly those of `specs`.
pub(crate) fn check_tensors(tensors: &Tensors, specs: &[TensorSpec], file: &Path) -> Result<()> {
    for spec in specs {
        find_tensor(tensors, &spec.name, &spec.shape(), file)?;
    }
    match tensors
        .keys()
        .find(|&name| specs.iter().all(|spec| spec.name != *name))
    {
        Some(name) => Err(Error::corrupt(
            file,
            format!("its tensor {name} is not part of the network"),
        )),
        None => Ok(()),
    }
}
