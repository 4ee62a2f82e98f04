//! Decompresses gzip, bzip2, xz and zstd, which are recognized by their magic bytes.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use bzip2::read::MultiBzDecoder;
use flate2::read::MultiGzDecoder;
use lzma_rust2::XzReader;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

pub(super) type ByteStream = Box<dyn Read + Send>;

/// The extensions that are removed from a file name before its own extension is read.
pub(super) const COMPRESSION_EXTENSIONS: [&str; 6] = ["gz", "bgz", "bz2", "xz", "zst", "zstd"];

/// The decoder memory that an xz header may request; `xz -9` needs 65 MiB.
const MAX_XZ_MEMORY_KIB: u32 = 256 << 10;

/// Reads `count` bytes, or fewer at the end of the stream.
pub(super) fn read_prefix(stream: &mut ByteStream, count: usize) -> io::Result<Vec<u8>> {
    let mut buffer = Vec::new();
    stream.take(count as u64).read_to_end(&mut buffer)?;
    Ok(buffer)
}

/// Wraps `stream` in the decoder of its compression format, if it has one.
pub(super) fn decompress(mut stream: ByteStream) -> io::Result<ByteStream> {
    let magic = read_prefix(&mut stream, 6)?;
    let stream = Cursor::new(magic.clone()).chain(stream);
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(stream)),
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => Box::new(MultiBzDecoder::new(stream)),
        [0xfd, b'7', b'z', b'X', b'Z', 0] => Box::new(XzReader::new_mem_limit(
            BufReader::new(stream),
            true,
            MAX_XZ_MEMORY_KIB,
        )),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(MultiZstdDecoder {
                stream: BufReader::new(stream),
                frame: FrameDecoder::new(),
            })
        }
        _ => Box::new(stream),
    })
}

/// Decodes every frame of a zstd stream. `ruzstd`'s own reader stops after the first frame, and
/// leaves the checksum to its caller.
struct MultiZstdDecoder<R> {
    stream: R,
    frame: FrameDecoder,
}

impl<R: BufRead> MultiZstdDecoder<R> {
    /// Verifies the finished frame and starts the next; false at the end of the stream.
    fn start_frame(&mut self) -> io::Result<bool> {
        let checksum = self.frame.get_checksum_from_data();
        if checksum.is_some() && checksum != self.frame.get_calculated_checksum() {
            return Err(io::Error::other("corrupt zstd frame: checksum mismatch"));
        }
        if self.stream.fill_buf()?.is_empty() {
            return Ok(false);
        }
        match self.frame.reset(&mut self.stream) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                let mut payload = (&mut self.stream).take(length.into());
                io::copy(&mut payload, &mut io::sink())?;
            }
            result => result.map_err(io::Error::other)?,
        }
        Ok(true)
    }
}

impl<R: BufRead> Read for MultiZstdDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                let strategy = BlockDecodingStrategy::UptoBlocks(1);
                self.frame
                    .decode_blocks(&mut self.stream, strategy)
                    .map_err(io::Error::other)?;
            } else if !self.start_frame()? {
                return Ok(0);
            }
        }
        self.frame.read(buffer)
    }
}
