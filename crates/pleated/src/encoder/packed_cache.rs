//! Keeps an encoder's int8 weights for the CPU in the user's cache directory, so that a later process
//! need not hash and quantize the original.
//!
//! An entry is a record for each transformer block, then one for the other parameters. A record is
//! `f32` buffers and a CRC-32, in the machine's byte order. The CRC also covers the record's index
//! and the entry's key, so a corrupt or stale entry is only a cache miss.

use std::{
    any::TypeId,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use burn::tensor::{Tensor, TensorData, backend::Backend};
use crc32fast::Hasher;
use pleated_kernels::{ExecutionMode, Precision, PrepackedBlock, backend::Cpu, resolve_precision};
use rayon::prelude::*;

use super::{
    esm::Esm,
    files::{EncoderIdentity, EncoderShape, WEIGHT_FILE},
    parameters::{OuterParameters, load_block_weights},
    windows::VOCABULARY_SIZE,
};
use crate::{error::Result, weights::ParameterLoader};

/// Other precisions would take as much space as the original, or half.
const PRECISION: Precision = Precision::Int8;
/// A smaller encoder loads in a few milliseconds without a cache.
const MIN_ENCODER_BYTES: u64 = 16 << 20;
/// The size of a read whose CRC is computed while it is in the L2 cache.
const CHUNK_BYTES: usize = 1 << 18;

/// Loads the encoder in `directory` with prepacked weights, if it has this identity.
pub(crate) fn load_for_inference<B: Backend>(
    identity: &EncoderIdentity,
    directory: &Path,
    device: &B::Device,
    precision: Precision,
) -> Result<Esm<B>> {
    let precision = resolve_precision::<B>(precision, ExecutionMode::Prediction, device)?;
    let is_cacheable = TypeId::of::<B>() == TypeId::of::<Cpu>()
        && precision == PRECISION
        && identity.bytes >= MIN_ENCODER_BYTES;
    let cache_directory = dirs::cache_dir().filter(|_| is_cacheable);
    let entry = cache_directory.and_then(|root| Entry::locate(&root, identity, directory).ok());
    identity.check_shape(directory)?;
    if let Some(encoder) = entry.as_ref().and_then(|entry| entry.read(device).ok()) {
        return Ok(encoder);
    }
    let encoder = identity.load_verified(directory, || {
        Esm::load_prepacked(directory, device, precision)
    })?;
    if let Some(entry) = entry {
        // Without the entry, the next process only takes longer to start.
        let _ = entry.write(&encoder);
    }
    Ok(encoder)
}

/// Identifies the layout of packed weights by packing an example. So it changes with the instruction
/// set, and with any change to the quantization.
fn compute_layout_id() -> u32 {
    let shape = EncoderShape {
        features: 74,
        feed_forward: 138,
        heads: 1,
        layers: 1,
    };
    let device = Default::default();
    let weights = load_block_weights(&ParameterLoader::<Cpu>::from_seed(0, &device), shape, 0);
    let block = PrepackedBlock::new(weights.expect("initializers do not fail"), PRECISION);
    let mut hasher = Hasher::new();
    for buffer in block.iter().flat_map(PrepackedBlock::cpu_buffers) {
        hasher.update(bytemuck::cast_slice(buffer));
    }
    hasher.finalize()
}

struct Entry {
    path: PathBuf,
    key: String,
    shape: EncoderShape,
}

impl Entry {
    /// The key includes the original's path, size and modification time, so that any other file is
    /// hashed before it is accepted.
    fn locate(root: &Path, identity: &EncoderIdentity, directory: &Path) -> io::Result<Self> {
        let source = directory.join(WEIGHT_FILE).canonicalize()?;
        let (metadata, layout_id) = (source.metadata()?, compute_layout_id());
        let version = env!("CARGO_PKG_VERSION");
        let key = (
            version,
            layout_id,
            identity,
            source,
            metadata.len(),
            metadata.modified()?,
        );
        // The checksum comes from a model file, so it is not used as a path.
        let name = format!(
            "{:08x}-{layout_id:08x}.packed",
            crc32fast::hash(identity.sha256.as_bytes())
        );
        Ok(Self {
            path: root.join("pleated").join("encoders").join(name),
            key: format!("{key:?}"),
            shape: identity.shape,
        })
    }

    fn start_checksum(&self, record_index: usize) -> Hasher {
        let mut hasher = Hasher::new();
        hasher.update(format!("{} {record_index}", self.key).as_bytes());
        hasher
    }

    /// The record at this offset, which `build` makes from the buffers that it has had filled.
    fn read_record<T>(
        &self,
        index: usize,
        offset: u64,
        build: impl FnOnce(&mut dyn FnMut(&mut [f32]) -> io::Result<()>) -> io::Result<T>,
    ) -> io::Result<(T, u64)> {
        let (mut file, mut hasher) = (File::open(&self.path)?, self.start_checksum(index));
        file.seek(SeekFrom::Start(offset))?;
        let record = build(&mut |buffer| {
            for chunk in bytemuck::cast_slice_mut(buffer).chunks_mut(CHUNK_BYTES) {
                file.read_exact(chunk)?;
                hasher.update(chunk);
            }
            Ok(())
        })?;
        let mut checksum = 0u32;
        file.read_exact(bytemuck::bytes_of_mut(&mut checksum))?;
        match checksum == hasher.finalize() {
            true => Ok((record, file.stream_position()?)),
            false => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    fn read<B: Backend>(&self, device: &B::Device) -> io::Result<Esm<B>> {
        let (shape, features) = (self.shape, self.shape.features);
        let read_block = |index, offset| {
            self.read_record(index, offset, |fill| {
                PrepackedBlock::from_cpu_buffers(shape.block_shape(), PRECISION, fill)
            })
        };
        let (first_block, block_bytes) = read_block(0, 0)?;
        let other_blocks = (1..shape.layers).into_par_iter();
        let other_blocks =
            other_blocks.map(|index| Ok(read_block(index, index as u64 * block_bytes)?.0));
        let blocks = [vec![first_block], other_blocks.collect::<io::Result<_>>()?].concat();
        let (outer, _) =
            self.read_record(shape.layers, shape.layers as u64 * block_bytes, |fill| {
                let mut read_vector = |length| {
                    let mut values = vec![0.0; length];
                    fill(&mut values)?;
                    io::Result::Ok(Tensor::<B, 1>::from_data(
                        TensorData::new(values, [length]),
                        device,
                    ))
                };
                Ok(OuterParameters {
                    embedding: read_vector(VOCABULARY_SIZE * features)?
                        .reshape([VOCABULARY_SIZE, features]),
                    final_norm: [read_vector(features)?, read_vector(features)?],
                })
            })?;
        Ok(Esm::from_prepacked(outer, blocks, shape, PRECISION))
    }

    fn write_record<'a>(
        &self,
        file: &mut File,
        index: usize,
        buffers: impl Iterator<Item = &'a [f32]>,
    ) -> io::Result<()> {
        let mut hasher = self.start_checksum(index);
        for bytes in buffers.map(bytemuck::cast_slice) {
            hasher.update(bytes);
            file.write_all(bytes)?;
        }
        file.write_all(&hasher.finalize().to_ne_bytes())
    }

    /// Replaces the entry atomically. Fails at once if another job is doing so.
    fn write<B: Backend>(&self, encoder: &Esm<B>) -> io::Result<()> {
        self.path.parent().map(fs::create_dir_all).transpose()?;
        let lock = File::create(self.path.with_extension("lock"))?;
        lock.try_lock()?;
        // One name for all jobs, so that those that are killed leave one file at most.
        let partial = tempfile::TempPath::try_from_path(self.path.with_extension("partial"))?;
        let (mut file, (outer, blocks)) = (File::create(&partial)?, encoder.to_prepacked());
        for (index, block) in blocks.iter().enumerate() {
            self.write_record(&mut file, index, block.cpu_buffers())?;
        }
        let [gamma, beta] = outer.final_norm;
        let vectors = [outer.embedding.flatten(0, 1), gamma, beta];
        let vectors = vectors.map(|vector| vector.into_data().iter().collect::<Vec<f32>>());
        self.write_record(&mut file, blocks.len(), vectors.iter().map(Vec::as_slice))?;
        Ok(partial.persist(&self.path)?)
    }
}

#[cfg(test)]
mod tests {
    use pleated_data::Protein;

    use super::*;

    const SHAPE: EncoderShape = EncoderShape {
        features: 16,
        feed_forward: 40,
        heads: 2,
        layers: 3,
    };

    /// An entry in `directory` for the weight file there, whose contents are not read.
    fn locate_entry(directory: &Path) -> Entry {
        let identity = EncoderIdentity {
            name: "test".into(),
            sha256: "../0".into(),
            bytes: 0,
            shape: SHAPE,
        };
        Entry::locate(directory, &identity, directory).unwrap()
    }

    fn create_fixture() -> (tempfile::TempDir, Esm<Cpu>) {
        let (directory, device) = (tempfile::tempdir().unwrap(), Default::default());
        fs::write(directory.path().join(WEIGHT_FILE), "weights").unwrap();
        let loader = ParameterLoader::from_seed(1, &device).for_inference(PRECISION);
        (directory, Esm::build(&loader, SHAPE, PRECISION).unwrap())
    }

    fn compute_features(encoder: &Esm<Cpu>) -> TensorData {
        encoder
            .features(&[&Protein::new("p", "MKVLAAGIW").unwrap()])
            .into_data()
    }

    #[test]
    fn entry_gives_identical_features_after_concurrent_writes() {
        let (directory, encoder) = create_fixture();
        let entry = locate_entry(directory.path());
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| entry.write(&encoder));
            }
        });
        let cached = entry.read(&Default::default()).unwrap();
        assert_eq!(compute_features(&cached), compute_features(&encoder));
        assert!(!entry.path.with_extension("partial").exists());
    }

    #[test]
    fn corrupt_or_truncated_entry_is_rejected() {
        let (directory, encoder) = create_fixture();
        let entry = locate_entry(directory.path());
        entry.write(&encoder).unwrap();
        let original = fs::read(&entry.path).unwrap();
        for index in (0..original.len()).rev().step_by(211) {
            let mut corrupt = original.clone();
            corrupt[index] ^= 4;
            for bytes in [&corrupt, &original[..index]] {
                fs::write(&entry.path, bytes).unwrap();
                assert!(entry.read::<Cpu>(&Default::default()).is_err(), "{index}");
            }
        }
    }

    #[test]
    fn entry_is_rejected_after_original_changes() {
        let (directory, encoder) = create_fixture();
        locate_entry(directory.path()).write(&encoder).unwrap();
        let read = || locate_entry(directory.path()).read::<Cpu>(&Default::default());
        assert!(read().is_ok());
        fs::write(directory.path().join(WEIGHT_FILE), "other weights").unwrap();
        assert!(read().is_err());
    }
}
