//! The index of a clang offload bundle: a stream at the bundle's start in, the place of each target's code out.

use std::io::Read;
use std::ops::Range;

use super::{ContainerError, Result, target};

pub(super) const MAGIC: &[u8; 24] = b"__CLANG_OFFLOAD_BUNDLE__";

// Far beyond any real bundle. They keep a compressed index from unpacking without end.
const MOST_ENTRIES: u64 = 4096;
const LONGEST_ID: u64 = 4096;

pub(super) struct Index {
    /// Each processor, and where its code object lies from the start of the bundle.
    pub entries: Vec<(String, Range<u64>)>,
    /// The bundle's length.
    pub size: u64,
}

pub(super) fn read_index(mut stream: impl Read) -> Result<Index> {
    let failed = ContainerError::reading("an offload bundle's index");
    let damaged = |what| ContainerError::Malformed(format!("an offload bundle has {what}"));
    if read_array(&mut stream).map_err(&failed)? != *MAGIC {
        return Err(damaged("no signature"));
    }
    let word = |stream: &mut _| read_array(stream).map(u64::from_le_bytes).map_err(&failed);
    let count = word(&mut stream)?;
    if count > MOST_ENTRIES {
        return Err(damaged("too many entries"));
    }
    let mut index = Index { entries: Vec::new(), size: 0 };
    let mut header_size = MAGIC.len() as u64 + 8;
    for _ in 0..count {
        let (offset, size, id_size) = (word(&mut stream)?, word(&mut stream)?, word(&mut stream)?);
        let end = offset.checked_add(size).filter(|_| id_size <= LONGEST_ID).ok_or_else(|| damaged("a bad entry"))?;
        let mut id = vec![0; id_size as usize];
        stream.read_exact(&mut id).map_err(&failed)?;
        header_size += 24 + id_size;
        index.size = index.size.max(end);
        // Builds for one processor with and without XNACK are the same program, so the first stands for both.
        if let Some(name) = target::from_bundle_id(&String::from_utf8_lossy(&id))
            && size > 0
            && index.entries.iter().all(|(seen, _)| seen != name)
        {
            index.entries.push((name.into(), offset..end));
        }
    }
    index.size = index.size.max(header_size);
    Ok(index)
}

pub(super) fn read_array<const N: usize>(stream: &mut impl Read) -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).map(|()| bytes)
}
