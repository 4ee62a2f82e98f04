//! A model, with the name and the files that a command reports and protects.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pleated::{
    Model, Options,
    model::{DEFAULT_MODEL, MODEL_FILE, ProfileUse},
};

use crate::{console, inputs::ModelArg};

pub struct NamedModel {
    pub model: Model,
    /// The argument that selected the model: a pretrained model's name, or a path.
    pub argument: PathBuf,
}

impl NamedModel {
    pub fn open(argument: &Path) -> Result<Self> {
        Ok(Self {
            model: Model::open(argument)?,
            argument: argument.to_owned(),
        })
    }

    pub fn from_flag(flag: &ModelArg) -> Result<Self> {
        Ok(Self {
            model: flag.open()?,
            argument: flag.model.clone().unwrap_or(DEFAULT_MODEL.into()),
        })
    }

    /// The files that running the model with `options` reads.
    pub fn list_files(&self, options: &Options) -> Vec<PathBuf> {
        let encoder_files = (options.encoder_folder.iter())
            .flat_map(|directory| ["config.json", MODEL_FILE].map(|name| directory.join(name)));
        let model_file = match self.argument.is_dir() {
            true => self.argument.join(MODEL_FILE),
            false => self.argument.clone(),
        };
        encoder_files.chain([model_file]).collect()
    }

    /// Warns if `profile_count` proteins had a profile, and the model reads none.
    pub fn warn_of_unused_profiles(&self, profile_count: usize) {
        let mut descriptions = self.model.descriptions();
        if profile_count > 0 && descriptions.all(|member| member.profile == ProfileUse::Never) {
            console::print_message(format_args!(
                "warning: {} not used, because the model {} reads none",
                console::format_count(profile_count, "profile"),
                self.argument.display()
            ));
        }
    }
}
