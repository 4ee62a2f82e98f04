//! An on-disk cache of per-residue `f16` rows, keyed by protein.
//!
//! A directory holds shards, each written atomically: a protein count, a key and a length for each
//! protein, the rows, and a CRC-32 of all that. All are in the machine's byte order.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, BufReader, Read, Seek, SeekFrom},
    panic::resume_unwind,
    path::{Path, PathBuf},
    sync::{Arc, mpsc::sync_channel},
    thread,
};

use half::f16;
use pleated_data::Protein;
use sha2::{Digest, Sha256};

use crate::{
    batch::chunk_by_residue_count,
    error::{Error, Result, write_file},
};

const SHARD_EXTENSION: &str = "rows";
/// A hash of two words, and a residue count.
type Key = [u64; 3];

/// The location of one protein's rows.
#[derive(Debug, Clone)]
pub(super) struct CachedRows {
    shard: Arc<Path>,
    offset: u64,
    pub width: usize,
}

impl CachedRows {
    /// Fills `output` with rows, starting at residue `first_index`.
    pub fn read(&self, first_index: usize, output: &mut [f16]) -> Result<()> {
        let offset = self.offset + (first_index * self.width * size_of::<f16>()) as u64;
        let result = File::open(&self.shard).and_then(|mut file| {
            file.seek(SeekFrom::Start(offset))?;
            file.read_exact(bytemuck::cast_slice_mut(output))
        });
        result.map_err(Error::io(&self.shard))
    }
}

fn compute_key(protein: &Protein) -> Key {
    let profile: &[u8] = bytemuck::cast_slice(protein.profile().unwrap_or_default());
    let digest = Sha256::new_with_prefix(protein.sequence())
        .chain_update(profile)
        .finalize();
    let [low, high]: [u64; 2] = bytemuck::pod_read_unaligned(&digest[..16]);
    [low, high, protein.len() as u64]
}

/// A shard's keys, if its CRC matches.
fn verify_shard(path: &Path) -> io::Result<Vec<Key>> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
    let size = file.get_ref().metadata()?.len();
    let (mut hasher, mut buffer) = (crc32fast::Hasher::new(), vec![0; 1 << 20]);
    let mut content = file
        .by_ref()
        .take(size.saturating_sub(size_of::<u32>() as u64));
    while let count @ 1.. = content.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    let (mut crc, mut key_count) = (0u32, 0u64);
    file.read_exact(bytemuck::bytes_of_mut(&mut crc))?;
    if crc != hasher.finalize() {
        return Err(io::ErrorKind::InvalidData.into());
    }
    file.rewind()?;
    file.read_exact(bytemuck::bytes_of_mut(&mut key_count))?;
    let mut keys = vec![[0; 3]; key_count.min(size / size_of::<Key>() as u64) as usize];
    file.read_exact(bytemuck::cast_slice_mut(&mut keys))?;
    Ok(keys)
}

/// The rows from one encoder or teacher.
pub(super) struct Cache {
    directory: PathBuf,
    width: usize,
    index: HashMap<Key, CachedRows>,
}

impl Cache {
    /// `directory` must be unique to whatever computes the rows.
    pub fn open(directory: PathBuf, width: usize) -> Result<Self> {
        fs::create_dir_all(&directory).map_err(Error::io(&directory))?;
        let entries = fs::read_dir(&directory).map_err(Error::io(&directory))?;
        let mut shards: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        shards.retain(|path| path.extension() == Some(SHARD_EXTENSION.as_ref()));
        shards.sort();
        let mut cache = Self {
            directory,
            width,
            index: HashMap::new(),
        };
        for shard in shards {
            // A corrupt shard is not indexed, so its proteins are computed again.
            if let Ok(keys) = verify_shard(&shard) {
                cache.index_shard(&shard, &keys);
            }
        }
        Ok(cache)
    }

    fn index_shard(&mut self, path: &Path, keys: &[Key]) {
        let (shard, width) = (Arc::<Path>::from(path), self.width);
        let mut offset = (size_of::<u64>() + size_of_val(keys)) as u64;
        for &key in keys {
            let shard = shard.clone();
            self.index.insert(
                key,
                CachedRows {
                    shard,
                    offset,
                    width,
                },
            );
            offset += key[2] * (width * size_of::<f16>()) as u64;
        }
    }

    /// The rows of each protein. Those that are not cached are computed, about `shard_residues` at
    /// a time; `report_progress` gets the number of residues computed and the total.
    pub fn get_or_compute(
        &mut self,
        proteins: &[&Protein],
        shard_residues: usize,
        mut compute: impl FnMut(&[&Protein]) -> Result<Vec<f16>>,
        report_progress: impl Fn(usize, usize),
    ) -> Result<Vec<CachedRows>> {
        let keys: Vec<_> = proteins
            .iter()
            .map(|protein| compute_key(protein))
            .collect();
        let mut seen = HashSet::new();
        let mut missing: Vec<_> = keys.iter().copied().zip(proteins.iter().copied()).collect();
        missing.retain(|(key, _)| !self.index.contains_key(key) && seen.insert(*key));
        missing.sort_by_key(|(_, protein)| protein.len());
        let (mut done, total) = (0, missing.iter().map(|(_, protein)| protein.len()).sum());
        thread::scope(|scope| {
            let (sender, shards) = sync_channel::<(Vec<Key>, Vec<f16>)>(0);
            let writer = scope.spawn(|| {
                shards
                    .into_iter()
                    .try_for_each(|(keys, values)| self.write_shard(&keys, &values))
            });
            for shard in
                chunk_by_residue_count(&missing, shard_residues, |(_, protein)| protein.len())
            {
                report_progress(done, total);
                let (keys, proteins): (Vec<_>, Vec<_>) = shard.iter().copied().unzip();
                done += proteins.iter().map(|protein| protein.len()).sum::<usize>();
                if sender.send((keys, compute(&proteins)?)).is_err() {
                    break;
                }
            }
            drop(sender);
            writer.join().unwrap_or_else(|panic| resume_unwind(panic))
        })?;
        Ok(keys.iter().map(|key| self.index[key].clone()).collect())
    }

    fn write_shard(&mut self, keys: &[Key], values: &[f16]) -> Result<()> {
        let header = [&[keys.len() as u64], keys.as_flattened()].concat();
        let parts: [&[u8]; 2] = [bytemuck::cast_slice(&header), bytemuck::cast_slice(values)];
        let mut hasher = crc32fast::Hasher::new();
        parts.iter().for_each(|part| hasher.update(part));
        let name = hex::encode(Sha256::digest(parts[0]));
        let path = self.directory.join(format!("{name:.32}.{SHARD_EXTENSION}"));
        write_file(
            &path,
            [parts[0], parts[1], &hasher.finalize().to_ne_bytes()].concat(),
        )?;
        self.index_shard(&path, keys);
        Ok(())
    }
}
