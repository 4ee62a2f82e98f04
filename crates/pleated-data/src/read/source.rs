//! One decompressed and decoded input, whose head can be inspected before it is parsed.

use std::io::{self, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::decompress::{ByteStream, COMPRESSION_EXTENSIONS, decompress, read_prefix};
use super::notice::Notifier;

pub(super) type BufferedStream = BufReader<io::Chain<Cursor<Vec<u8>>, ByteStream>>;

const BUFFER_BYTES: usize = 64 << 10;

/// How much of an input is read before its format is chosen.
const HEAD_BYTES: usize = 256 << 10;

/// How an input reached the reader.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// Standard input, which has no file name.
    Stdin,
    /// A file or stream that the caller named.
    Named,
    /// A file found in a directory.
    DirectoryEntry,
}

pub(super) struct Source {
    head: Vec<u8>,
    tail: ByteStream,
    /// The path without its compression extension.
    path: PathBuf,
    pub origin: Origin,
    pub notifier: Notifier,
}

impl Source {
    pub fn new(stream: ByteStream, origin: Origin, notifier: Notifier) -> io::Result<Self> {
        let mut tail: ByteStream = Box::new(
            DecodeReaderBytesBuilder::new()
                .utf8_passthru(true)
                .strip_bom(true)
                .build(decompress(stream)?),
        );
        let mut path = PathBuf::from(&notifier.file);
        if has_any_extension(&path, &COMPRESSION_EXTENSIONS) {
            path.set_extension("");
        }
        Ok(Self {
            head: read_prefix(&mut tail, HEAD_BYTES)?,
            tail,
            path,
            origin,
            notifier,
        })
    }

    /// A source of the head alone, for a trial parse whose notices are discarded.
    pub fn preview(&self) -> Self {
        Self {
            head: self.head.clone(),
            tail: Box::new(io::empty()),
            path: self.path.clone(),
            origin: self.origin,
            notifier: Notifier::default(),
        }
    }

    /// The first bytes.
    pub fn head(&self) -> &[u8] {
        &self.head
    }

    /// The non-blank lines of the head, trimmed.
    pub fn head_lines(&self) -> impl Iterator<Item = &[u8]> {
        let lines = self.head.split(|byte| matches!(byte, b'\n' | b'\r'));
        lines
            .map(<[u8]>::trim_ascii)
            .filter(|line| !line.is_empty())
    }

    /// The file name without directory and extensions, for records that have no id.
    pub fn stem(&self) -> String {
        let stem = self.path.file_stem().unwrap_or("sequence".as_ref());
        stem.to_string_lossy().into_owned()
    }

    pub fn has_any_extension(&self, extensions: &[&str]) -> bool {
        has_any_extension(&self.path, extensions)
    }

    pub fn into_stream(self) -> BufferedStream {
        BufReader::with_capacity(BUFFER_BYTES, Cursor::new(self.head).chain(self.tail))
    }
}

fn has_any_extension(path: &Path, extensions: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    extensions
        .iter()
        .any(|candidate| extension.eq_ignore_ascii_case(candidate))
}
