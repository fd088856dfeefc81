//! Compressed containers: clang's `CCOB` header, and the zlib and zstd streams.
//!
//! Bundles are unpacked as streams, so that listing targets reads only the index and loading a code object keeps
//! only that object.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use super::bundle::read_array;
use super::{ContainerError, Result, SIZE_LIMIT};

pub(super) const CCOB_MAGIC: &[u8; 4] = b"CCOB";
pub(super) const ZSTD_MAGIC: &[u8; 4] = b"\x28\xb5\x2f\xfd";

/// A bundle holds a code object for each of many targets, and all but one are skipped without being kept.
const BUNDLE_LIMIT: u64 = 16 * SIZE_LIMIT;
/// A file that swells more than this is measured before it is kept, so that refusing it takes little memory.
const LIKELY_RATIO: u64 = 64;
const WHAT: &str = "compressed data";

#[derive(Clone, Copy, Debug)]
pub(super) enum Codec {
    Zlib,
    Zstd,
}

impl Codec {
    /// Unpacks one stream, taking no more from `packed` than belongs to it.
    pub fn reader<'a>(self, packed: impl BufRead + 'a) -> Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
            Self::Zstd => Box::new(zstd_reader(packed)?.single_frame()),
        })
    }

    /// Unpacks the bytes at `range` of the stream.
    pub fn extract(self, packed: &[u8], range: &Range<u64>) -> Result<Vec<u8>> {
        let size = range.end - range.start;
        if size > SIZE_LIMIT {
            return Err(ContainerError::TooLarge { what: "a compressed code object", limit: SIZE_LIMIT });
        }
        let mut stream = self.reader(packed)?;
        skip(&mut stream, range.start)?;
        let bytes = read_up_to(stream, size)?;
        if (bytes.len() as u64) < size { Err(ContainerError::Truncated(WHAT)) } else { Ok(bytes) }
    }
}

/// A compressed bundle.
pub(super) struct Ccob {
    pub codec: Codec,
    /// Where the stream lies from the start of the header. The bundle ends with it.
    pub packed: Range<usize>,
    pub unpacked_size: u64,
}

impl Ccob {
    /// Reads the header at the start of `bytes`, which may go on past the bundle.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let failed = ContainerError::reading("a compressed bundle's header");
        let mut rest = bytes;
        let [_, _, _, _, v0, v1, m0, m1] = read_array(&mut rest).map_err(&failed)?;
        let version = u16::from_le_bytes([v0, v1]);
        if !(1..=3).contains(&version) {
            return Err(ContainerError::Unsupported(format!("version {version} of the compressed bundle format")));
        }
        let codec = match u16::from_le_bytes([m0, m1]) {
            0 => Codec::Zlib,
            1 => Codec::Zstd,
            method => return Err(ContainerError::Unsupported(format!("bundle compression method {method}"))),
        };
        let mut size = || match version {
            3 => read_array(&mut rest).map(u64::from_le_bytes),
            _ => read_array(&mut rest).map(|word| u32::from_le_bytes(word).into()),
        };
        let total_size = (version > 1).then(&mut size).transpose().map_err(&failed)?;
        let unpacked_size = size().map_err(&failed)?;
        let _hash: [u8; 8] = read_array(&mut rest).map_err(&failed)?;
        if unpacked_size > BUNDLE_LIMIT {
            return Err(ContainerError::TooLarge { what: "a compressed bundle", limit: BUNDLE_LIMIT });
        }
        let start = bytes.len() - rest.len();
        let end = match total_size {
            Some(size) if size > bytes.len() as u64 => return Err(ContainerError::Truncated("a compressed bundle")),
            Some(size) => start.max(size as usize),
            // Version 1 does not record its length: only unpacking finds where the next bundle starts.
            None => {
                skip(codec.reader(&mut rest)?, unpacked_size + 1)?;
                bytes.len() - rest.len()
            }
        };
        Ok(Self { codec, packed: start..end, unpacked_size })
    }
}

/// Unpacks a whole `.zst` file.
pub(super) fn unpack_zstd_file(packed: &[u8]) -> Result<Vec<u8>> {
    let claimed = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().unwrap_or(0);
    let likely = (LIKELY_RATIO * packed.len() as u64).min(SIZE_LIMIT);
    if claimed <= SIZE_LIMIT {
        let bytes = read_up_to(zstd_reader(packed)?, likely + 1)?;
        if bytes.len() as u64 <= likely {
            return Ok(bytes);
        }
        if skip(zstd_reader(packed)?, SIZE_LIMIT + 1)? <= SIZE_LIMIT {
            return read_up_to(zstd_reader(packed)?, SIZE_LIMIT);
        }
    }
    Err(ContainerError::TooLarge { what: "the unpacked file", limit: SIZE_LIMIT })
}

fn zstd_reader<R: BufRead>(packed: R) -> Result<zstd::Decoder<'static, R>> {
    let mut decoder = zstd::Decoder::with_buffer(packed).map_err(ContainerError::reading(WHAT))?;
    // Clang matches across a whole bundle, with windows past zstd's default bound.
    decoder.window_log_max(SIZE_LIMIT.ilog2()).map_err(ContainerError::reading(WHAT))?;
    Ok(decoder)
}

fn skip(stream: impl Read, size: u64) -> Result<u64> {
    io::copy(&mut stream.take(size), &mut io::sink()).map_err(ContainerError::reading(WHAT))
}

/// Grows with the data that is really there, not with the size that a header claims.
fn read_up_to(stream: impl Read, size: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(size).read_to_end(&mut bytes).map_err(ContainerError::reading(WHAT))?;
    Ok(bytes)
}
