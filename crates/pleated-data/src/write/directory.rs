//! A file for each protein, under a name that is safe and distinct on every file system.
//!
//! The name is the id where that is safe. Where it is not, a hash of the id follows, so that
//! separate runs into one directory replace only their own files.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::error::WriteError;
use super::file::OutputFile;

/// Leaves room for a hash, a number and an extension within the 255 bytes that file systems allow.
const MAX_STEM_BYTES: usize = 200;

pub(super) struct OutputDirectory {
    path: PathBuf,
    extension: &'static str,
    /// The stems of earlier runs and of this one, by their lower-case form.
    stems: HashMap<String, StemUse>,
}

struct StemUse {
    /// The stem in the letter case of the file that has it.
    spelling: String,
    /// How often this run has requested it.
    request_count: usize,
}

impl OutputDirectory {
    pub fn create(path: &Path, extension: &'static str) -> io::Result<Self> {
        fs::create_dir_all(path)?;
        let suffix = format!(".{extension}");
        let mut stems = HashMap::new();
        for entry in fs::read_dir(path)? {
            if let Some(stem) = entry?.file_name().to_string_lossy().strip_suffix(&suffix) {
                stems.insert(stem.to_ascii_lowercase(), StemUse::new(stem));
            }
        }
        Ok(Self {
            path: path.to_owned(),
            extension,
            stems,
        })
    }

    pub fn write(&mut self, id: &str, bytes: &[u8]) -> Result<(), WriteError> {
        let name = format!("{}.{}", self.reserve_stem(id), self.extension);
        let path = self.path.join(name);
        let write = || {
            let mut file = OutputFile::create_replacement(path.clone())?;
            file.write_all(bytes)?;
            file.commit()
        };
        write().map_err(|cause| WriteError::new(&path, cause))
    }

    fn reserve_stem(&mut self, id: &str) -> String {
        let mut stem = sanitize_id(id);
        if stem != id && !is_uniprot_stem(&stem, id) {
            stem = append_hash(&stem, id);
        }
        loop {
            let entry = self.stems.entry(stem.to_ascii_lowercase());
            let usage = entry.or_insert_with(|| StemUse::new(&stem));
            if usage.spelling != stem {
                stem = append_hash(&stem, id);
                continue;
            }
            usage.request_count += 1;
            match usage.request_count {
                1 => return stem,
                count => stem = format!("{stem}~{count}"),
            }
        }
    }
}

impl StemUse {
    fn new(stem: &str) -> Self {
        Self {
            spelling: stem.to_owned(),
            request_count: 0,
        }
    }
}

/// Whether `stem` is all of a UniProt id such as `sp|P04637|P53_HUMAN`, which needs no hash: the
/// accession identifies the protein.
fn is_uniprot_stem(stem: &str, id: &str) -> bool {
    matches!(id.split('|').collect::<Vec<_>>()[..], ["sp" | "tr", accession, _] if !accession.contains('_'))
        && stem == id.replace('|', "_")
}

/// Appends 48 bits of the FNV-1a hash of `id`, which is the same in every release.
fn append_hash(stem: &str, id: &str) -> String {
    let hash = id.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    format!("{stem}~{:012x}", hash & 0xffff_ffff_ffff)
}

fn sanitize_id(id: &str) -> String {
    let sanitize = |(index, character): (usize, char)| match character {
        '.' | '-' | '~' if index > 0 => character,
        _ if character.is_ascii_alphanumeric() => character,
        _ => '_',
    };
    let characters = id.chars().enumerate().map(sanitize);
    let stem: String = characters.take(MAX_STEM_BYTES).collect();
    let first_part = stem.split('.').next().unwrap_or_default().to_lowercase();
    let is_windows_device = matches!(
        first_part.as_bytes(),
        b"con"
            | b"prn"
            | b"aux"
            | b"nul"
            | [b'c', b'o', b'm', b'0'..=b'9']
            | [b'l', b'p', b't', b'0'..=b'9']
    );
    if stem.is_empty() || is_windows_device {
        return format!("_{stem}");
    }
    stem
}
