//! As much of NumPy's `.npy` format as an array of floats needs: streamed, with no allocation sized
//! by what the header claims.

use std::io::{ErrorKind, Read};

use crate::read::error::ReadCause;
use crate::read::source::BufferedStream;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's own default limit.
const MAX_HEADER_BYTES: usize = 10_000;

pub(super) struct Npy {
    pub shape: Vec<u64>,
    stream: BufferedStream,
    value_bytes: usize,
    big_endian: bool,
    buffer: Vec<u8>,
}

impl Npy {
    pub fn new(mut stream: BufferedStream) -> Result<Self, ReadCause> {
        let header = read_header(&mut stream)?;
        let malformed = || ReadCause::unexpected("a NumPy header", header.trim());
        let value = |key: &str, open: char, close: char| {
            let after_key = header.split_once(key)?.1;
            Some(after_key.split_once(open)?.1.split_once(close)?.0)
        };
        let order = value("'fortran_order'", ':', ',').ok_or_else(malformed)?;
        if order.trim() != "False" {
            let expected = "an array in C order (see numpy.ascontiguousarray)";
            return Err(ReadCause::unexpected(expected, "Fortran order"));
        }
        let dtype = value("'descr'", '\'', '\'').ok_or_else(malformed)?;
        let value_bytes = match dtype {
            "<f4" | ">f4" => 4,
            "<f8" | ">f8" => 8,
            _ => return Err(ReadCause::unexpected("float32 or float64 values", dtype)),
        };
        let shape = value("'shape'", '(', ')').ok_or_else(malformed)?;
        let shape = shape
            .split(',')
            // Python 2 wrote long integers with an L.
            .map(|size| size.trim().trim_end_matches('L'))
            .filter(|size| !size.is_empty())
            .map(|size| size.parse().map_err(|_| malformed()))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            shape,
            stream,
            value_bytes,
            big_endian: dtype.starts_with('>'),
            buffer: Vec::new(),
        })
    }

    /// Fills `values` with the array's next ones.
    pub fn read(&mut self, values: &mut [f32]) -> Result<(), ReadCause> {
        self.buffer.resize(values.len() * self.value_bytes, 0);
        read_exact(&mut self.stream, &mut self.buffer, "the array's last row")?;
        if self.big_endian {
            self.buffer
                .chunks_exact_mut(self.value_bytes)
                .for_each(<[u8]>::reverse);
        }
        if self.value_bytes == 4 {
            for (value, &bytes) in values.iter_mut().zip(self.buffer.as_chunks().0) {
                *value = f32::from_le_bytes(bytes);
            }
        } else {
            for (value, &bytes) in values.iter_mut().zip(self.buffer.as_chunks().0) {
                *value = f64::from_le_bytes(bytes) as f32;
            }
        }
        Ok(())
    }
}

fn read_header(stream: &mut BufferedStream) -> Result<String, ReadCause> {
    const PART: &str = "the end of the NumPy header";
    let mut start = [0; 8];
    read_exact(stream, &mut start, PART)?;
    if !start.starts_with(MAGIC) {
        return Err(ReadCause::UnknownFormat("a NumPy array (.npy)"));
    }
    let mut length = [0; 4];
    let length_bytes = if start[MAGIC.len()] == 1 { 2 } else { 4 };
    read_exact(stream, &mut length[..length_bytes], PART)?;
    let length = u32::from_le_bytes(length) as usize;
    if length > MAX_HEADER_BYTES {
        let expected = "a NumPy header of 10000 bytes at most";
        return Err(ReadCause::unexpected(expected, length.to_string()));
    }
    let mut header = vec![0; length];
    read_exact(stream, &mut header, PART)?;
    Ok(String::from_utf8_lossy(&header).into_owned())
}

fn read_exact(
    stream: &mut BufferedStream,
    buffer: &mut [u8],
    part: &'static str,
) -> Result<(), ReadCause> {
    stream
        .read_exact(buffer)
        .map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => ReadCause::Truncated(part),
            _ => error.into(),
        })
}
