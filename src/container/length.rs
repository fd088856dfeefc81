//! The length of a code object or a bundle, told from its own headers. HIP passes these by their address alone.

use std::io::{self, BufReader, Read};

use super::bundle::{self, read_array};
use super::compressed::{CCOB_MAGIC, Codec};
use super::{Binary, ContainerError, Result, SIZE_LIMIT, elf};

impl Binary<'_> {
    /// The length of the code object or the one offload bundle that `stream` starts with. No byte past it is read.
    pub fn length(mut stream: impl Read) -> Result<u64> {
        let failed = ContainerError::reading("a header");
        let magic: [u8; 4] = read_array(&mut stream).map_err(&failed)?;
        match &magic {
            elf::MAGIC => elf_length(stream).map_err(failed),
            CCOB_MAGIC => compressed_length(stream),
            _ if bundle::MAGIC.starts_with(&magic) => Ok(bundle::read_index(magic.chain(stream))?.size),
            _ => Err(ContainerError::Unrecognized),
        }
    }
}

fn field(bytes: &[u8], at: usize, size: usize) -> u64 {
    bytes[at..][..size].iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// The end of the section table, or of the last section if that is further.
fn elf_length(mut stream: impl Read) -> io::Result<u64> {
    const HEADER: u64 = 64;
    const SHT_NOBITS: u64 = 8;
    let header = [&elf::MAGIC[..], &read_array::<60>(&mut stream)?].concat();
    let (table, count) = (field(&header, 0x28, 8), field(&header, 0x3c, 2));
    if !(HEADER..SIZE_LIMIT).contains(&table) {
        return Err(io::Error::other("its section table is nowhere"));
    }
    io::copy(&mut stream.by_ref().take(table - HEADER), &mut io::sink())?;
    (0..count).try_fold(table + 64 * count, |end, _| {
        let section: [u8; 64] = read_array(&mut stream)?;
        let size = if field(&section, 4, 4) == SHT_NOBITS { 0 } else { field(&section, 0x20, 8) };
        Ok(end.max(field(&section, 0x18, 8).saturating_add(size).min(SIZE_LIMIT)))
    })
}

fn compressed_length(mut stream: impl Read) -> Result<u64> {
    let failed = ContainerError::reading("a compressed bundle");
    let header: [u8; 16] = read_array(&mut stream).map_err(&failed)?;
    match field(&header, 0, 2) {
        // Version 1 does not record it, so its stream is unpacked, from a source that never reads ahead.
        1 => {
            let codec = if field(&header, 2, 2) == 0 { Codec::Zlib } else { Codec::Zstd };
            let mut counted = stream.take(SIZE_LIMIT);
            let unpacked = codec.reader(BufReader::with_capacity(1, &mut counted))?;
            io::copy(&mut unpacked.take(field(&header, 4, 4) + 1), &mut io::sink()).map_err(failed)?;
            Ok(20 + SIZE_LIMIT - counted.limit())
        }
        2 => Ok(field(&header, 4, 4)),
        _ => Ok(field(&header, 4, 8)),
    }
}
