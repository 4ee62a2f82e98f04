//! Gzip on several threads, so that compression keeps up with prediction on many cores.
//!
//! Chunks are deflated separately, and each ends on a byte boundary, so together they are one deflate
//! stream. Several gzip members would be simpler, but some readers silently stop after the first.

use std::io::{self, Write};
use std::{panic::resume_unwind, thread};

use flate2::{Compression, Crc, write::DeflateEncoder};

const CHUNK_BYTES: usize = 512 << 10;
/// The chunks that are compressed at once.
const THREAD_COUNT: usize = 8;
/// RFC 1952: deflate, with no flags, time or operating system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];
/// RFC 1951: an empty block that is marked as the last.
const FINAL_BLOCK: [u8; 2] = [3, 0];

pub(super) struct GzipWriter<W> {
    pub sink: W,
    pending: Vec<u8>,
    crc: Crc,
}

fn compress_chunk(bytes: &[u8]) -> io::Result<Vec<u8>> {
    // At the default level, compression would take as long as prediction.
    let mut encoder = DeflateEncoder::new(vec![], Compression::fast());
    encoder.write_all(bytes)?;
    encoder.flush_finish()
}

impl<W: Write> GzipWriter<W> {
    pub fn new(mut sink: W) -> io::Result<Self> {
        sink.write_all(&HEADER)?;
        Ok(Self {
            sink,
            pending: vec![],
            crc: Crc::new(),
        })
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.flush()?;
        let [crc, size] = [self.crc.sum(), self.crc.amount()].map(u32::to_le_bytes);
        self.sink
            .write_all(&[&FINAL_BLOCK[..], &crc, &size].concat())?;
        Ok(self.sink)
    }
}

impl<W: Write> Write for GzipWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() >= THREAD_COUNT * CHUNK_BYTES {
            self.flush()?;
        }
        let count = bytes
            .len()
            .min(THREAD_COUNT * CHUNK_BYTES - self.pending.len());
        self.pending.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        thread::scope(|scope| -> io::Result<()> {
            let chunks = self.pending.chunks(CHUNK_BYTES);
            let threads: Vec<_> = chunks
                .map(|bytes| scope.spawn(|| compress_chunk(bytes)))
                .collect();
            for thread in threads {
                self.sink
                    .write_all(&thread.join().unwrap_or_else(|panic| resume_unwind(panic))?)?;
            }
            Ok(())
        })?;
        self.crc.update(&self.pending);
        self.pending.clear();
        self.sink.flush()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn output_of_any_size_decompresses_to_input() {
        for length in [0, 1, CHUNK_BYTES, (THREAD_COUNT + 1) * CHUNK_BYTES + 3] {
            let input: Vec<_> = (0..length).map(|index| (index % 251) as u8).collect();
            let (mut writer, mut output) = (GzipWriter::new(vec![]).unwrap(), vec![]);
            writer.write_all(&input).unwrap();
            let compressed = writer.finish().unwrap();
            flate2::read::GzDecoder::new(&compressed[..])
                .read_to_end(&mut output)
                .unwrap();
            assert!(output == input, "{length}");
        }
    }
}
