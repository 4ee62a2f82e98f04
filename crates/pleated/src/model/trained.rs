//! [`Model`]: weights and metadata that belong to no backend.

use std::path::{Path, PathBuf};

use burn::{
    module::{Module, ModuleVisitor, Param},
    tensor::{Tensor, backend::Backend},
};
use bytes::Bytes;
use pleated_data::Provenance;
use sha2::{Digest, Sha256};

use super::{
    calibration::Calibration,
    config::Config,
    description::{Description, Member, ProfileUse},
    format::{decode_model, encode_model, tensors::list_tensors},
    record::TrainingRecord,
};
use crate::{
    batch::{Tokenizer, transfer::read_values},
    error::{Error, Result, write_file},
    nn::{Dcrnn, DcrnnConfig},
    weights::{ParameterLoader, tensors::SerializedTensor},
};

/// The name of a model's file in its directory.
pub const MODEL_FILE: &str = "model.safetensors";

/// A trained network, or an ensemble whose members' outputs are averaged. It belongs to no
/// backend; a [`Predictor`](crate::Predictor) puts it on one.
#[derive(Debug, Clone)]
pub struct Model {
    /// At least one; all have the same tasks and encoder.
    pub(crate) members: Vec<Member>,
    /// For error messages.
    pub(crate) file: PathBuf,
    /// The file's contents, in the format version that it was written in.
    bytes: Bytes,
}

impl Model {
    /// Reads a model's directory, or the file in it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let mut file = path.as_ref().to_owned();
        if file.is_dir() {
            file.push(MODEL_FILE);
        }
        let bytes = std::fs::read(&file).map_err(Error::io(&file))?;
        Self::decode(file, bytes.into())
    }

    /// Reads the contents of a `model.safetensors`, such as those from `include_bytes!`.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Result<Self> {
        Self::decode("the model in memory".into(), Bytes::from_owner(bytes))
    }

    pub(super) fn decode(file: PathBuf, bytes: Bytes) -> Result<Self> {
        let members = decode_model(&file, bytes.clone())?;
        check_members(&members).map_err(|error| Error::corrupt(&file, error))?;
        Ok(Self {
            members,
            file,
            bytes,
        })
    }

    pub(crate) fn from_members(members: Vec<Member>, file: PathBuf) -> Result<Self> {
        check_members(&members)?;
        Self::decode(file, encode_model(&members).into())
    }

    /// A model of a network from [`DcrnnConfig::init`] that was trained in a loop of your own.
    ///
    /// `profile` says whether its training proteins had profiles. The model reports all of
    /// `config`'s tasks, and is not calibrated.
    pub fn from_network<B: Backend>(
        network: &Dcrnn<B>,
        config: &DcrnnConfig,
        profile: ProfileUse,
    ) -> Result<Self> {
        let description = Description {
            config: Config {
                network: config.clone(),
                ..Config::default()
            },
            tokenizer: Tokenizer::default(),
            encoder: None,
            profile,
            trained_tasks: config.tasks(),
            calibration: Calibration::default(),
            record: TrainingRecord::default(),
        };
        Self::from_parameters(network, description)
    }

    /// The inverse of [`Model::network`]: the first member's metadata with `network`'s weights.
    pub fn with_network<B: Backend>(&self, network: &Dcrnn<B>) -> Result<Self> {
        let mut description = self.description().clone();
        description.record = TrainingRecord {
            start: Some(self.checksum()),
            ..TrainingRecord::default()
        };
        Self::from_parameters(network, description)
    }

    fn from_parameters<B: Backend>(
        network: &Dcrnn<B>,
        mut description: Description,
    ) -> Result<Self> {
        description.record.release = env!("CARGO_PKG_VERSION").to_owned();
        let vocabulary_size = description.tokenizer.vocabulary_size();
        let specs = list_tensors(
            &description.config.network,
            vocabulary_size,
            description.encoder_width(),
        );
        let mut reader = ParameterReader(vec![]);
        network.visit(&mut reader);
        let parameters = reader.0.into_iter().collect::<Result<Vec<_>>>()?;
        let shapes: Vec<_> = parameters
            .iter()
            .map(|tensor| tensor.shape.clone())
            .collect();
        let expected: Vec<_> = specs.iter().map(|spec| spec.shape()).collect();
        if shapes != expected {
            return Err(Error::Config(format!(
                "the network's parameters have shapes {shapes:?}, but its config gives {expected:?}"
            )));
        }
        let tensors = specs
            .into_iter()
            .map(|spec| spec.name)
            .zip(parameters)
            .collect();
        Self::from_members(
            vec![Member {
                description,
                tensors,
            }],
            "the network".into(),
        )
    }

    /// One ensemble of all the members of these models.
    pub fn join(models: impl IntoIterator<Item = Self>) -> Result<Self> {
        let members = models.into_iter().flat_map(|model| model.members);
        Self::from_members(members.collect(), "ensemble".into())
    }

    /// Writes `model.safetensors` in this directory, atomically.
    pub fn save(&self, directory: impl AsRef<Path>) -> Result<()> {
        let directory = directory.as_ref();
        std::fs::create_dir_all(directory).map_err(Error::io(directory))?;
        write_file(&directory.join(MODEL_FILE), &self.bytes)
    }

    /// The contents of the model's file.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The model's name and checksum, for outputs. The name omits parent directories, which do not
    /// belong in a shared figure or report.
    pub fn provenance(&self) -> Provenance {
        let path = match self.file.parent() {
            Some(directory) if self.file.ends_with(MODEL_FILE) => directory,
            _ => &self.file,
        };
        let name = path.file_name().unwrap_or(self.file.as_os_str());
        Provenance::new(name.to_string_lossy(), self.checksum())
    }

    /// The SHA-256 of the model's file.
    pub fn checksum(&self) -> String {
        hex::encode(Sha256::digest(&self.bytes))
    }

    /// One for each member; a single network is an ensemble of one.
    pub fn descriptions(&self) -> impl ExactSizeIterator<Item = &Description> {
        self.members.iter().map(|member| &member.description)
    }

    /// The first member's description.
    pub fn description(&self) -> &Description {
        &self.members[0].description
    }

    /// The number of weights in all members, not counting an encoder's.
    pub fn parameter_count(&self) -> usize {
        let tensors = self
            .members
            .iter()
            .flat_map(|member| member.tensors.values());
        tensors
            .map(|tensor| tensor.shape.iter().product::<usize>())
            .sum()
    }

    /// The first member as a Burn module with trainable `f32` weights.
    pub fn network<B: Backend>(&self, device: &B::Device) -> Result<Dcrnn<B>> {
        self.members[0].build(ParameterLoader::from_seed(0, device), &self.file)
    }
}

fn check_members(members: &[Member]) -> Result<()> {
    let mut interfaces = members.iter().map(|Member { description, .. }| {
        (description.config.network.tasks(), &description.encoder)
    });
    match interfaces.next() {
        Some(first) if interfaces.all(|interface| interface == first) => Ok(()),
        _ => Err(Error::Config(
            "an ensemble needs members, all with the same tasks and the same encoder".into(),
        )),
    }
}

/// Copies each parameter to the host.
struct ParameterReader(Vec<Result<SerializedTensor>>);

impl<B: Backend> ModuleVisitor<B> for ParameterReader {
    fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<B, D>>) {
        let shape = parameter.val().dims().to_vec();
        self.0
            .push(read_values(parameter.val()).map(|values| SerializedTensor::new(shape, &values)));
    }
}

impl Member {
    pub fn build<'a, B: Backend>(
        &'a self,
        loader: ParameterLoader<'a, B>,
        file: &'a Path,
    ) -> Result<Dcrnn<B>> {
        let description = &self.description;
        let loader = loader.with_tensors(&self.tensors, file);
        description.config.network.build(
            &loader,
            &description.tokenizer,
            description.encoder_width(),
        )
    }
}
