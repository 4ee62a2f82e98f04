//! The safetensors file that holds a model or a checkpoint, the same in every format version.
//!
//! Its one metadata entry, `pleated`, is JSON: a format version, a description (JSON in a string,
//! so that its bytes are fixed), and a CRC-32 of the description and every tensor.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::stored::Decode;
use crate::{
    error::{Error, Result},
    weights::{
        file::TensorFile,
        tensors::{SerializedTensor, Tensors},
    },
};

/// The version of the model and checkpoint formats that this release writes.
pub const FORMAT_VERSION: u32 = 2;
const METADATA_KEY: &str = "pleated";

#[derive(Deserialize)]
struct Version {
    format_version: u32,
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    format_version: u32,
    crc32: u32,
    description: String,
}

/// `tensors` must be sorted by name.
fn compute_crc<'a>(
    description: &str,
    tensors: impl Iterator<Item = (&'a String, &'a SerializedTensor)>,
) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(description.as_bytes());
    for (name, tensor) in tensors {
        hasher.update(name.as_bytes());
        hasher.update(&tensor.bytes);
    }
    hasher.finalize()
}

/// A file's bytes, in which each tensor is named `PREFIX.NAME` after its group's prefix.
pub(super) fn encode<'a>(
    description: &impl Serialize,
    groups: impl Iterator<Item = (String, &'a Tensors)>,
) -> Vec<u8> {
    let mut tensors = BTreeMap::new();
    for (prefix, group) in groups {
        tensors.extend(
            group
                .iter()
                .map(|(name, tensor)| (format!("{prefix}.{name}"), tensor)),
        );
    }
    let description = serde_json::to_string(description).expect("descriptions are plain data");
    let envelope = Envelope {
        format_version: FORMAT_VERSION,
        crc32: compute_crc(
            &description,
            tensors.iter().map(|(name, &tensor)| (name, tensor)),
        ),
        description,
    };
    let envelope = serde_json::to_string(&envelope).expect("the envelope is plain data");
    let metadata = HashMap::from([(METADATA_KEY.to_owned(), envelope)]);
    safetensors::serialize(tensors, Some(metadata)).expect("shapes match their byte counts")
}

/// A file of a supported version whose CRC matches.
pub(super) struct Container<'a> {
    path: &'a Path,
    envelope: Envelope,
    tensors: Tensors,
}

impl<'a> Container<'a> {
    pub fn parse(path: &'a Path, bytes: Bytes) -> Result<Self> {
        let file = TensorFile::from_bytes(path, bytes)?;
        let json = file.get_metadata(METADATA_KEY);
        let json =
            json.ok_or_else(|| Error::corrupt(path, "it has no `pleated` metadata entry"))?;
        let Version { format_version } = parse_json(path, json)?;
        if format_version > FORMAT_VERSION {
            return Err(Error::LaterFormat {
                path: path.to_owned(),
                found: format_version,
                supported: FORMAT_VERSION,
            });
        }
        let (envelope, tensors): (Envelope, _) = (parse_json(path, json)?, file.read_all()?);
        if compute_crc(&envelope.description, tensors.iter()) != envelope.crc32 {
            return Err(Error::corrupt(path, "its checksum does not match"));
        }
        Ok(Self {
            path,
            envelope,
            tensors,
        })
    }

    /// The description, which is a `V1` or a `V2` according to the file's version.
    pub fn decode<V1, V2, T>(&self) -> Result<T>
    where
        V1: DeserializeOwned + Decode<T>,
        V2: DeserializeOwned + Decode<T>,
    {
        let json = &self.envelope.description;
        match self.envelope.format_version {
            1 => parse_json(self.path, json).map(V1::decode),
            _ => parse_json(self.path, json).map(V2::decode),
        }
    }

    /// Removes the tensors named `PREFIX.NAME`, and returns them by `NAME`.
    pub fn take_group(&mut self, prefix: &str) -> Tensors {
        let prefix = format!("{prefix}.");
        let group = self
            .tensors
            .extract_if(.., |name, _| name.starts_with(&prefix));
        group
            .map(|(name, tensor)| (name[prefix.len()..].to_owned(), tensor))
            .collect()
    }

    pub fn reject_unused(self) -> Result<()> {
        super::tensors::check_tensors(&self.tensors, &[], self.path)
    }
}

fn parse_json<T: DeserializeOwned>(path: &Path, json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::corrupt(path, error))
}
