//! The range of each config value.

use std::{fmt::Debug, ops::RangeBounds};

use super::{BatchSize, Config};
use crate::{
    error::{Error, Result},
    nn::DcrnnConfig,
};

const MAX_WIDTH: usize = 4096;
const MAX_WINDOW: usize = 101;
const MAX_DEPTH: usize = 16;

fn check_range<T: PartialOrd + Debug>(
    key: &str,
    value: T,
    range: impl RangeBounds<T> + Debug,
) -> Result<()> {
    let create_error = || Error::Config(format!("{key} is {value:?}, outside {range:?}"));
    range
        .contains(&value)
        .then_some(())
        .ok_or_else(create_error)
}

impl DcrnnConfig {
    pub(crate) fn check(&self) -> Result<()> {
        check_range("network.ngram", self.ngram, 1..=6)?;
        // One-hot n-grams would be thousands of columns wide.
        let min_embedding = usize::from(self.ngram > 1);
        check_range(
            "network.embedding",
            self.embedding,
            min_embedding..=MAX_WIDTH,
        )?;
        check_range("network.projection", self.projection, 1..=MAX_WIDTH)?;
        check_range("network.hidden", self.hidden, 1..=1024)?;
        check_range("network.layers", self.layers, 0..=MAX_DEPTH)?;
        check_range("network.output_width", self.output_width, 1..=MAX_WINDOW)?;
        check_range("network.dropout", self.dropout, 0.0..1.0)?;
        check_range("network.encoder_dropout", self.encoder_dropout, 0.0..1.0)?;
        check_range(
            "network.convolution_dropout",
            self.convolution_dropout,
            0.0..1.0,
        )?;
        check_range(
            "the number of network.dense",
            self.dense.len(),
            0..=MAX_DEPTH,
        )?;
        for &width in &self.dense {
            check_range("network.dense", width, 1..=MAX_WIDTH)?;
        }
        let block_count = self.convolutions.len();
        check_range(
            "the number of network.convolutions",
            block_count,
            0..=MAX_DEPTH,
        )?;
        for block in &self.convolutions {
            check_range("a convolution's channels", block.channels, 1..=MAX_WIDTH)?;
            check_range("the number of widths", block.widths.len(), 1..=MAX_DEPTH)?;
            for &width in &block.widths {
                check_range("a convolution's width", width, 1..=MAX_WINDOW)?;
            }
        }
        Ok(())
    }
}

impl Config {
    /// Rejects values that are out of range.
    pub fn check(&self) -> Result<()> {
        let (training, data) = (&self.training, &self.data);
        self.network.check()?;
        // TOML's integers are signed.
        check_range("training.seed", training.seed, 0..=i64::MAX as u64)?;
        check_range("training.epochs", training.epochs, 1..=1_000_000)?;
        let (BatchSize::Proteins(size) | BatchSize::Residues(size)) = training.batch;
        check_range("training.batch", size, 1..=1_000_000)?;
        check_range("training.patience", training.patience, 1..)?;
        check_range("training.warm_up", training.warm_up, 0.0..1.0)?;
        for (key, value, min) in [
            ("training.rate", training.rate, 1e-12),
            ("training.clip", training.clip, 1e-12),
            ("training.min_rate", training.min_rate, 0.0),
            ("training.weight_decay", training.weight_decay, 0.0),
            ("training.l2", training.l2, 0.0),
            ("training.rsa_weight", training.rsa_weight, 0.0),
            ("training.disorder_weight", training.disorder_weight, 0.0),
            ("training.angle_weight", training.angle_weight, 0.0),
            (
                "training.accessibility_weight",
                training.accessibility_weight,
                0.0,
            ),
        ] {
            check_range(key, value, min..f64::INFINITY)?;
        }
        check_range("data.max_length", data.max_length, 1..)?;
        check_range("data.piece_length", data.piece_length, 16..)?;
        check_range("data.hide_profile", data.hide_profile, 0.0..=1.0)?;
        check_range("data.profile_variation", data.profile_variation, 0.0..=1.0)?;
        check_range("data.validation_share", data.validation_share, 0.001..1.0)?;
        check_range(
            "distillation.epochs",
            self.distillation.epochs,
            0..=1_000_000,
        )?;
        check_range("distillation.replay", self.distillation.replay, 0.0..=1.0)?;
        check_range("ensemble.members", self.ensemble.members, 1..=100)?;
        let validation_count = self.ensemble.validation_proteins;
        check_range("ensemble.validation_proteins", validation_count, 1..)
    }
}
