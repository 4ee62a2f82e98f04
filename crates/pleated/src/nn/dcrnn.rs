//! The one network that every preset configures.
//!
//! Li & Yu, "Protein Secondary Structure Prediction Using Cascaded Convolutional and Recurrent
//! Neural Networks" (IJCAI 2016). Their ablations, the n-gram networks of Zubair et al. (2022) and
//! the heads on ESM-2 are all values of [`DcrnnConfig`].

use burn::{
    module::Module,
    tensor::{Tensor, backend::Backend},
};
use pleated_data::Track;
use pleated_kernels::{Cell, concat_features};
use serde::{Deserialize, Serialize};

use super::{
    convolution::{MultiscaleConv, MultiscaleConvConfig},
    embedding::{ProteinEmbedding, ProteinEmbeddingConfig},
    head::{Logits, MultiTaskHead, MultiTaskHeadConfig},
    recurrent::{StackedBiGru, StackedBiGruConfig},
    tasks::{Task, Tasks},
};
use crate::{
    batch::{Batch, Tokenizer},
    error::Result,
    weights::ParameterLoader,
};

/// One [`MultiscaleConv`] of a network.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Convolutions {
    /// The kernel size of each convolution.
    pub widths: Vec<usize>,
    /// The channels of each.
    pub channels: usize,
}

/// The shape of a [`Dcrnn`]. The default is the network of the paper.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DcrnnConfig {
    /// Residues in a token.
    pub ngram: usize,
    /// The size of a token's learnt vector; 0 keeps residues one-hot.
    pub embedding: usize,
    /// Whether the network reads a profile.
    pub profile: bool,
    /// The hub name of an ESM-2 encoder whose features the network reads.
    pub encoder: Option<String>,
    /// The width that the encoder's features are projected to.
    pub projection: usize,
    /// The dropout rate on the encoder's features.
    pub encoder_dropout: f64,
    /// Blocks of convolutions, one after another.
    pub convolutions: Vec<Convolutions>,
    /// The dropout rate after each block.
    pub convolution_dropout: f64,
    /// The recurrent cell.
    pub cell: Cell,
    /// Recurrent units in each direction.
    pub hidden: usize,
    /// Recurrent layers; may be 0.
    pub layers: usize,
    /// Whether the recurrent layers also run in reverse.
    pub bidirectional: bool,
    /// Whether the head's input includes the convolutions' output.
    pub local_features: bool,
    /// The widths of the head's dense layers.
    pub dense: Vec<usize>,
    /// The dropout rate after each recurrent layer and the last dense one.
    pub dropout: f64,
    /// The kernel size of the output layer.
    pub output_width: usize,
    /// Whether the states are helix, strand and coil, instead of DSSP's eight.
    pub three_states: bool,
    /// Whether accessibility is predicted too.
    pub accessibility: bool,
    /// The real-valued properties that are predicted too.
    pub tracks: Vec<Track>,
}

impl Default for DcrnnConfig {
    fn default() -> Self {
        Self {
            ngram: 1,
            embedding: 50,
            profile: true,
            encoder: None,
            projection: 128,
            encoder_dropout: 0.0,
            convolutions: vec![Convolutions {
                widths: vec![3, 7, 11],
                channels: 64,
            }],
            convolution_dropout: 0.0,
            cell: Cell::GruResetBefore,
            hidden: 300,
            layers: 3,
            bidirectional: true,
            local_features: true,
            dense: vec![300, 300],
            dropout: 0.5,
            output_width: 1,
            three_states: false,
            accessibility: true,
            tracks: vec![],
        }
    }
}

/// A deep convolutional and recurrent network: embedding, convolutions, recurrence, head.
#[derive(Module, Debug)]
pub struct Dcrnn<B: Backend> {
    embedding: ProteinEmbedding<B>,
    convolutions: Vec<MultiscaleConv<B>>,
    recurrent: Option<StackedBiGru<B>>,
    head: MultiTaskHead<B>,
    local_features: bool,
    d_trunk: usize,
}

impl DcrnnConfig {
    /// A network with random weights, for single-residue tokens and no encoder. N-grams and
    /// encoders need data to size them: train those with [`Trainer`](crate::Trainer).
    pub fn init<B: Backend>(&self, device: &B::Device) -> Dcrnn<B> {
        ParameterLoader::build_random(device, |loader| {
            self.build(loader, &Tokenizer::default(), 0)
        })
    }

    /// What the network predicts.
    pub fn tasks(&self) -> Tasks {
        Tasks::new(Task::ALL.into_iter().filter(|&task| {
            match task {
                Task::ThreeStates => self.three_states,
                Task::Accessibility => self.accessibility,
                _ => task
                    .track()
                    .is_some_and(|track| self.tracks.contains(&track)),
            }
        }))
    }

    pub(crate) fn build<B: Backend>(
        &self,
        loader: &ParameterLoader<B>,
        tokenizer: &Tokenizer,
        encoder_features: usize,
    ) -> Result<Dcrnn<B>> {
        let embedding = ProteinEmbeddingConfig {
            vocabulary: tokenizer.vocabulary_size(),
            size: self.embedding,
            profile: self.profile,
            encoder_features,
            projection: self.projection,
            encoder_dropout: self.encoder_dropout,
        };
        let (mut convolutions, mut d_local) = (vec![], embedding.outputs());
        for (index, block) in self.convolutions.iter().enumerate() {
            let block = MultiscaleConvConfig {
                inputs: d_local,
                widths: block.widths.clone(),
                channels: block.channels,
                dropout: self.convolution_dropout,
            };
            convolutions.push(block.build(&loader.with_prefix("convolutions").with_prefix(index))?);
            d_local = block.outputs();
        }
        let recurrent = (self.layers > 0).then_some(StackedBiGruConfig {
            inputs: d_local,
            hidden: self.hidden,
            layers: self.layers,
            cell: self.cell,
            bidirectional: self.bidirectional,
            dropout: self.dropout,
        });
        let local_features = self.local_features || recurrent.is_none();
        let d_global = recurrent.as_ref().map_or(0, StackedBiGruConfig::outputs);
        let head = MultiTaskHeadConfig {
            inputs: usize::from(local_features) * d_local + d_global,
            dense: self.dense.clone(),
            dropout: self.dropout,
            tasks: self.tasks(),
            output_width: self.output_width,
        };
        let recurrent = recurrent.map(|layers| layers.build(&loader.with_prefix("recurrent")));
        Ok(Dcrnn {
            embedding: embedding.build(&loader.with_prefix("embedding"))?,
            convolutions,
            recurrent: recurrent.transpose()?,
            head: head.build(&loader.with_prefix("head"))?,
            local_features,
            d_trunk: head.inputs,
        })
    }
}

impl<B: Backend> Dcrnn<B> {
    /// The outputs for every residue in the batch.
    pub fn forward(&self, batch: &Batch<B>) -> Logits<B> {
        self.head.forward(self.forward_trunk(batch), &batch.pass)
    }

    /// The number of features that [`forward_trunk`](Self::forward_trunk) gives.
    pub fn d_trunk(&self) -> usize {
        self.d_trunk
    }

    /// The input of the head, `[residues, d_trunk]`: the output of the last convolutions, if
    /// `local_features` is set or there is no recurrent layer, then that of the last recurrent layer.
    pub fn forward_trunk(&self, batch: &Batch<B>) -> Tensor<B, 2> {
        let pass = &batch.pass;
        let mut local = self.embedding.forward(batch);
        for block in &self.convolutions {
            local = block.forward(local, pass);
        }
        let mut contexts: Vec<Tensor<B, 2>> = vec![];
        contexts.extend(self.local_features.then(|| local.clone()));
        contexts.extend(
            self.recurrent
                .as_ref()
                .map(|layers| layers.forward(local, pass)),
        );
        concat_features(contexts)
    }
}
