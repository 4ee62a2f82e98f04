//! Resolves a preset, a config file and single values into one config.

use std::path::PathBuf;

use super::saved::{SavedRun, overlay_file};
use crate::{
    error::Result,
    model::{Model, config::Config},
};

const DEFAULT_PRESET: &str = "dcrnn";
const FINE_TUNE_PRESET: &str = "fine-tune";
/// One table for each preset of release 0.1.0.
const PRESETS_0_1: &str = include_str!("presets-0.1.toml");

/// The sources of a run's config, in ascending precedence.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ConfigRequest {
    /// The preset. The default is a resumed run's saved config, or else `fine-tune` with a starting
    /// model, or else `dcrnn`.
    pub preset: Option<String>,
    /// A TOML file of values.
    pub file: Option<PathBuf>,
    /// Assignments for [`Config::set`].
    pub assignments: Vec<String>,
    /// `training.epochs`.
    pub epochs: Option<usize>,
    /// `training.seed`.
    pub seed: Option<u64>,
}

impl ConfigRequest {
    /// The config of a run that starts from `start`, or continues `resumed`.
    ///
    /// The `fine-tune` preset has no network of its own, and takes that of `start`.
    pub fn resolve(&self, start: Option<&Model>, resumed: Option<&SavedRun>) -> Result<Config> {
        let mut config = self.resolve_base(start, resumed)?;
        if let Some(path) = &self.file {
            config = overlay_file(&config, path)?;
        }
        for assignment in &self.assignments {
            config = config.set(assignment)?;
        }
        let training = &mut config.training;
        training.epochs = self.epochs.unwrap_or(training.epochs);
        training.seed = self.seed.unwrap_or(training.seed);
        config.check()?;
        Ok(config)
    }

    fn resolve_base(&self, start: Option<&Model>, resumed: Option<&SavedRun>) -> Result<Config> {
        let name = match (&self.preset, resumed) {
            (Some(name), _) => name.to_ascii_lowercase(),
            (None, Some(run)) => return Ok(run.config().clone()),
            (None, None) if start.is_some() => FINE_TUNE_PRESET.to_owned(),
            (None, None) => DEFAULT_PRESET.to_owned(),
        };
        // The command that started a run of release 0.1.0 must resume it. There, `--from` replaced
        // the network of every preset.
        if let Some(run) = resumed.filter(|run| run.is_legacy)
            && let Some(mut config) = get_preset_0_1(&name)?
        {
            if start.is_some() {
                config.network = run.config().network.clone();
            }
            return Ok(config);
        }
        let mut config = Config::preset(&name)?;
        if let Some(model) = start.filter(|_| name == FINE_TUNE_PRESET) {
            config.network = model.description().config.network.clone();
        }
        Ok(config)
    }
}

fn get_preset_0_1(name: &str) -> Result<Option<Config>> {
    let presets: toml::Table = PRESETS_0_1.parse().expect("the presets are valid TOML");
    let preset = presets.get(name).and_then(toml::Value::as_table);
    preset
        .map(|table| Config::default().overlay(&table.to_string()))
        .transpose()
}
