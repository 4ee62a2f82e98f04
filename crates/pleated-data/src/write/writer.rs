//! Buffers encoded predictions, and sends them to a stream, a file or a directory.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::directory::OutputDirectory;
use super::encoder::Encoder;
use super::error::WriteError;
use super::file::OutputFile;
use super::format::{Format, is_directory_path, is_gzip_path};
use super::gzip::GzipWriter;
use super::provenance::Provenance;
use crate::prediction::Prediction;

/// How many bytes are buffered before they are written.
const BUFFER_BYTES: usize = 64 << 10;

enum Destination {
    Stream(Box<dyn Write + Send>),
    File(OutputFile),
    GzipFile(GzipWriter<OutputFile>),
    Directory(OutputDirectory),
}

/// Writes predictions in the order given. Output is complete only after [`finish`](Self::finish).
///
/// Ids are written as they are: [`UniqueIds`](crate::UniqueIds) renames proteins that share one.
///
/// ```
/// use pleated_data::{Format, Prediction, Protein, Writer};
///
/// let directory = tempfile::tempdir()?;
/// let path = directory.path().join("out.fasta");
/// let protein = Protein::new("peptide", "MK")?;
/// let mut writer = Writer::create(&path, Format::Fasta)?;
/// writer.write(&Prediction::three_state(&protein, vec![[0.1, 0.1, 0.8], [0.7, 0.1, 0.2]]))?;
/// writer.finish()?;
/// assert_eq!(std::fs::read_to_string(path)?, ">peptide\nMK\nCH\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "a writer that is not finished loses its output"]
pub struct Writer {
    encoder: Encoder,
    destination: Destination,
    /// The output's name in errors.
    target: PathBuf,
    buffer: Vec<u8>,
    /// The first write error. Bytes were lost with it, so the output must not be committed.
    failure: Option<io::ErrorKind>,
}

impl Writer {
    /// Writes to any sink, such as standard output. The writer does its own buffering.
    pub fn new(sink: impl Write + Send + 'static, format: Format) -> Self {
        Self::with_destination(
            Destination::Stream(Box::new(sink)),
            "the output".as_ref(),
            format,
        )
    }

    /// Writes to a file, compressed if `path` ends in `.gz`, or to a file for each protein if `path`
    /// is a directory or ends in a separator. [`Format::for_path`] finds the format of a path.
    ///
    /// A file has a temporary name until it is complete and synced, and is removed if the writer
    /// is dropped first. Special files, such as pipes and devices, are written in place.
    pub fn create(path: impl AsRef<Path>, format: Format) -> Result<Self, WriteError> {
        let path = path.as_ref();
        let destination = if is_directory_path(path) {
            OutputDirectory::create(path, format.extension()).map(Destination::Directory)
        } else if is_gzip_path(path) {
            OutputFile::create(path)
                .and_then(GzipWriter::new)
                .map(Destination::GzipFile)
        } else {
            OutputFile::create(path).map(Destination::File)
        };
        let destination = destination.map_err(|cause| WriteError::new(path, cause))?;
        Ok(Self::with_destination(destination, path, format))
    }

    fn with_destination(destination: Destination, target: &Path, format: Format) -> Self {
        Self {
            encoder: Encoder::new(format),
            destination,
            target: target.to_owned(),
            buffer: Vec::new(),
            failure: None,
        }
    }

    /// Names the model in the formats that have a field for it. Call it before the first write.
    pub fn set_provenance(&mut self, provenance: Provenance) {
        self.encoder.provenance = Some(provenance);
    }

    /// Gives `tsv` and `segments` their columns of residue numbers, even if the first prediction
    /// has no [numbering](crate::Annotations::has_numbering). Call it before the first write.
    pub fn enable_numbering(&mut self) {
        self.encoder.is_numbering_forced = true;
    }

    /// How many predictions had a numbering that the header, written earlier, has no column for.
    pub fn omitted_numbering_count(&self) -> usize {
        self.encoder.omitted_numbering_count
    }

    /// The unfinished file, for a signal handler to remove when the writer will not be dropped.
    pub fn temporary_path(&self) -> Option<&Path> {
        match &self.destination {
            Destination::File(file) => file.temporary_path(),
            Destination::GzipFile(encoder) => encoder.sink.temporary_path(),
            _ => None,
        }
    }

    /// Adds one protein.
    pub fn write(&mut self, prediction: &Prediction) -> Result<(), WriteError> {
        let to_error = |cause| WriteError::new(&self.target, cause);
        if let Destination::Directory(directory) = &mut self.destination {
            let mut encoder = self.encoder.clone();
            self.buffer.clear();
            encoder
                .append_record(&mut self.buffer, prediction)
                .map_err(to_error)?;
            encoder.append_footer(&mut self.buffer);
            return directory.write(prediction.id(), &self.buffer);
        }
        (self.encoder.append_record(&mut self.buffer, prediction)).map_err(to_error)?;
        if self.buffer.len() >= BUFFER_BYTES {
            self.write_buffer(|_| Ok(()))?;
        }
        Ok(())
    }

    /// Writes the buffered output, for a reader that is waiting at the end of a pipe.
    pub fn flush(&mut self) -> Result<(), WriteError> {
        self.write_buffer(|sink| sink.flush())
    }

    /// Passes the buffer to the destination, then calls `after_write` on that.
    fn write_buffer(
        &mut self,
        after_write: fn(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), WriteError> {
        let sink: &mut dyn Write = match &mut self.destination {
            Destination::Stream(sink) => sink,
            Destination::File(file) => file,
            Destination::GzipFile(encoder) => encoder,
            Destination::Directory(_) => return Ok(()),
        };
        let result = match self.failure {
            Some(kind) => Err(kind.into()),
            None => sink
                .write_all(&self.buffer)
                .and_then(|()| after_write(sink)),
        };
        self.buffer.clear();
        result.map_err(|cause| {
            self.failure = Some(cause.kind());
            WriteError::new(&self.target, cause)
        })
    }

    /// Completes the output, and gives a file its final name.
    pub fn finish(mut self) -> Result<(), WriteError> {
        self.encoder.append_footer(&mut self.buffer);
        self.flush()?;
        let result = match self.destination {
            Destination::File(file) => file.commit(),
            Destination::GzipFile(encoder) => encoder.finish().and_then(OutputFile::commit),
            _ => Ok(()),
        };
        result.map_err(|cause| WriteError::new(&self.target, cause))
    }
}
