//! The safetensors reader, for models, checkpoints and encoders.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use bytes::Bytes;
use safetensors::tensor::Metadata;

use super::tensors::{SerializedTensor, Tensors};
use crate::error::{Error, Result};

/// The safetensors format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;
/// The size of the integer that gives the header's size.
const PREFIX_BYTES: u64 = 8;

enum Storage {
    Memory(Bytes),
    Disk(Mutex<File>),
}

impl Storage {
    /// `range` must lie within the data.
    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        match self {
            Self::Memory(bytes) => Ok(bytes.slice(range.start as usize..range.end as usize)),
            Self::Disk(file) => {
                let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                let mut bytes = vec![0; (range.end - range.start) as usize];
                file.seek(SeekFrom::Start(range.start))?;
                file.read_exact(&mut bytes)?;
                Ok(bytes.into())
            }
        }
    }
}

/// A safetensors file with a validated header.
pub(crate) struct TensorFile {
    path: PathBuf,
    storage: Storage,
    header: Metadata,
    data_offset: u64,
}

impl TensorFile {
    /// Reads the header only, so that a large file is never in memory at once.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::io(path))?;
        let size = file.metadata().map_err(Error::io(path))?.len();
        Self::new(path, Storage::Disk(file.into()), size)
    }

    /// Tensors share `bytes`; `path` names them in errors.
    pub fn from_bytes(path: &Path, bytes: Bytes) -> Result<Self> {
        let size = bytes.len() as u64;
        Self::new(path, Storage::Memory(bytes), size)
    }

    fn new(path: &Path, storage: Storage, size: u64) -> Result<Self> {
        let read = |range: Range<u64>| match range.end <= size.min(MAX_HEADER_BYTES) {
            true => storage.read(range).map_err(Error::io(path)),
            false => Err(Error::corrupt(
                path,
                "it does not start with a complete safetensors header",
            )),
        };
        let header_size = u64::from_le(bytemuck::pod_read_unaligned(&read(0..PREFIX_BYTES)?));
        let data_offset = header_size.saturating_add(PREFIX_BYTES);
        let header: Metadata = serde_json::from_slice(&read(PREFIX_BYTES..data_offset)?)
            .map_err(|error| Error::corrupt(path, error))?;
        let expected_size = data_offset.saturating_add(header.data_len() as u64);
        if size != expected_size {
            let cause = format!("it has {size} bytes, but its header describes {expected_size}");
            return Err(Error::corrupt(path, cause));
        }
        Ok(Self {
            path: path.to_owned(),
            storage,
            header,
            data_offset,
        })
    }

    /// The metadata entry with this key.
    pub fn get_metadata(&self, key: &str) -> Option<&str> {
        self.header
            .metadata()
            .as_ref()?
            .get(key)
            .map(String::as_str)
    }

    /// The tensor with this name, which must have `expected_shape` if that is given.
    pub fn read_tensor(
        &self,
        name: &str,
        expected_shape: Option<&[usize]>,
    ) -> Result<SerializedTensor> {
        let corrupt = |cause: String| Error::corrupt(&self.path, cause);
        let info = self
            .header
            .info(name)
            .ok_or_else(|| corrupt(format!("it has no tensor {name}")))?;
        if let Some(expected) = expected_shape.filter(|&expected| expected != info.shape) {
            return Err(corrupt(format!(
                "tensor {name} has shape {:?}, expected {expected:?}",
                info.shape
            )));
        }
        let (start, end) = info.data_offsets;
        let range = self.data_offset + start as u64..self.data_offset + end as u64;
        let bytes = self.storage.read(range).map_err(Error::io(&self.path))?;
        SerializedTensor::from_bytes(info.shape.clone(), info.dtype, bytes).ok_or_else(|| {
            corrupt(format!(
                "tensor {name} is {}, expected F32 or F16",
                info.dtype
            ))
        })
    }

    pub fn read_all(&self) -> Result<Tensors> {
        let names = self.header.tensors().into_keys();
        names
            .map(|name| Ok((name.clone(), self.read_tensor(&name, None)?)))
            .collect()
    }
}
