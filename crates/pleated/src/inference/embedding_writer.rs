//! Embeddings as a safetensors file.
//!
//! The format puts its header, with every tensor's offset, before the data. So values go to an
//! unnamed temporary file as they arrive, and are copied after the header at the end.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::{self, BufWriter, Seek, Write},
    path::{Path, PathBuf},
};

use safetensors::{Dtype, tensor::TensorInfo};
use serde::Serialize;

use super::embedding::Embedding;
use crate::error::{Error, Result};

/// The largest header that safetensors readers accept.
const MAX_HEADER_BYTES: usize = 100_000_000;
/// The header's key for text metadata, which no tensor may have.
const METADATA_KEY: &str = "__metadata__";

/// Writes [`Embedding`]s as `f32` tensors of a safetensors file, holding only its header in memory.
///
/// A tensor's name is its protein's id, and a name that is already in use gets `~2`, `~3` and so
/// on. [`UniqueIds`](pleated_data::UniqueIds) gives such proteins more descriptive ids.
///
/// The file appears, complete, in [`finish`](Self::finish). Dropping the writer leaves nothing.
#[derive(Debug)]
pub struct EmbeddingWriter {
    path: PathBuf,
    /// A JSON object that lacks its closing brace.
    header: String,
    name_counts: HashMap<String, usize>,
    data: BufWriter<File>,
    data_byte_count: usize,
}

impl EmbeddingWriter {
    /// Starts a file that will replace `path`, with this text `metadata`. The directory needs space
    /// for two copies of the file.
    pub fn create(path: impl AsRef<Path>, metadata: &[(&str, &str)]) -> Result<Self> {
        let path = path.as_ref();
        let metadata = BTreeMap::from_iter(metadata.iter().copied());
        Ok(Self {
            path: path.to_owned(),
            header: format!("{{{}", serialize_member(METADATA_KEY, &metadata)),
            name_counts: HashMap::from([(METADATA_KEY.to_owned(), 1)]),
            data: BufWriter::new(create_temporary_file(path).map_err(Error::io(path))?),
            data_byte_count: 0,
        })
    }

    /// Appends a tensor. Fails if that would take the header past the format's limit of 100 MB,
    /// which holds about a million proteins.
    pub fn write(&mut self, embedding: &Embedding) -> Result<()> {
        let end = self.data_byte_count + size_of_val(embedding.values());
        let info = TensorInfo {
            dtype: Dtype::F32,
            shape: embedding.shape().to_vec(),
            data_offsets: (self.data_byte_count, end),
        };
        let member = serialize_member(&self.reserve_name(embedding.id()), &info);
        if self.header.len() + member.len() + ",}".len() > MAX_HEADER_BYTES {
            return Err(Error::Data(format!(
                "the {MAX_HEADER_BYTES}-byte header of a safetensors file is full after {} \
                 proteins: split the input",
                self.name_counts.len() - 2
            )));
        }
        let values = embedding.values().iter();
        let bytes: Vec<_> = values.map(|value| value.to_le_bytes()).collect();
        (self.data.write_all(bytes.as_flattened())).map_err(Error::io(&self.path))?;
        self.header.extend([",", &member]);
        self.data_byte_count = end;
        Ok(())
    }

    fn reserve_name(&mut self, id: &str) -> String {
        let mut name = id.to_owned();
        while let Some(count) = self.name_counts.get_mut(&name) {
            *count += 1;
            name = format!("{name}~{count}");
        }
        self.name_counts.insert(name.clone(), 1);
        name
    }

    /// Writes the file, atomically.
    pub fn finish(mut self) -> Result<()> {
        let mut header = (self.header + "}").into_bytes();
        // Trailing spaces align the data, for readers that map the file.
        header.resize(header.len().next_multiple_of(8), b' ');
        pleated_data::write_atomically_with(&self.path, |file| {
            file.write_all(&(header.len() as u64).to_le_bytes())?;
            file.write_all(&header)?;
            self.data.rewind()?;
            io::copy(self.data.get_mut(), file).map(drop)
        })
        .map_err(Error::io(&self.path))
    }
}

/// An unnamed file on the file system of `output`, or in the system's temporary directory if
/// `output` is a pipe or device.
fn create_temporary_file(output: &Path) -> io::Result<File> {
    if output.is_dir() || output.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    if output.exists() && !output.is_file() {
        return tempfile::tempfile();
    }
    let output = (output.canonicalize()).or_else(|_| std::path::absolute(output))?;
    tempfile::tempfile_in(output.parent().unwrap_or(&output))
}

/// One member of a JSON object.
fn serialize_member(key: &str, value: &impl Serialize) -> String {
    let value = serde_json::to_string(value).expect("header values are plain data");
    format!("{}:{value}", serde_json::Value::from(key))
}
