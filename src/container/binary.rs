//! A file of any accepted kind in, a list of its code objects out. The objects themselves stay unread.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use object::archive;
use object::read::archive::ArchiveFile;

use super::compressed::{self, Ccob, Codec};
use super::elf::{self, Elf};
use super::{CodeObject, ContainerError, Result, bundle, foreign, is_rdna};

/// A file that holds AMDGPU code objects: a bare one, an offload bundle (plain or compressed), a host executable,
/// library or object with a `.hip_fatbin` section, a static archive of these, or any of them inside a zstd
/// frame.
///
/// Parsing reads only indexes, so a memory-mapped library of any size costs little.
pub struct Binary<'a> {
    bytes: Cow<'a, [u8]>,
    entries: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    target: String,
    place: Place,
}

#[derive(Debug)]
enum Place {
    Plain(Range<usize>),
    Packed { codec: Codec, stream: Range<usize>, unpacked: Range<u64> },
}

/// A code object that has been found but not read. It can be sent to another thread.
#[derive(Clone, Copy)]
pub struct LazyObject<'a> {
    file: &'a [u8],
    entry: &'a Entry,
}

impl<'a> Binary<'a> {
    /// Recognises a file by its content and lists its code objects.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let bytes = match bytes.starts_with(compressed::ZSTD_MAGIC) {
            true => Cow::Owned(compressed::unpack_zstd_file(bytes)?),
            false => Cow::Borrowed(bytes),
        };
        let entries = match bytes.starts_with(&archive::MAGIC) || bytes.starts_with(&archive::THIN_MAGIC) {
            true => scan_archive(&bytes)?,
            false => scan_file(&bytes, 0..bytes.len())?,
        };
        Ok(Self { bytes, entries })
    }

    /// Every processor that has code here, RDNA or not, in the order of the file.
    pub fn targets(&self) -> Vec<&str> {
        let mut seen = rustc_hash::FxHashSet::default();
        self.entries.iter().map(|entry| entry.target.as_str()).filter(|&target| seen.insert(target)).collect()
    }

    /// The RDNA processors that have code here. There is at least one, or the error lists the others.
    pub fn rdna_targets(&self) -> Result<Vec<&str>> {
        let targets: Vec<_> = self.targets().into_iter().filter(|target| is_rdna(target)).collect();
        match self.held() {
            _ if !targets.is_empty() => Ok(targets),
            held if held.iter().any(|target| target.contains("spirv")) => Err(ContainerError::SpirV),
            held => Err(ContainerError::NotRdna { held }),
        }
    }

    /// The code objects for one processor, in the order of the file. There is at least one, or the error lists the
    /// targets that are here. Feature suffixes, as in `gfx1010:xnack-`, make no difference.
    pub fn objects(&self, target: &str) -> Result<Vec<LazyObject<'_>>> {
        let target = super::processor(target);
        let entries = self.entries.iter().filter(|entry| entry.target == target);
        let objects: Vec<_> = entries.map(|entry| LazyObject { file: &self.bytes, entry }).collect();
        if objects.is_empty() {
            return Err(ContainerError::MissingTarget { wanted: target.into(), held: self.held() });
        }
        Ok(objects)
    }

    fn held(&self) -> Vec<String> {
        self.targets().into_iter().map(String::from).collect()
    }
}

impl<'a> LazyObject<'a> {
    /// The ELF file: borrowed if it is stored plain, and unpacked anew on each call if not.
    pub fn bytes(&self) -> Result<Cow<'a, [u8]>> {
        match &self.entry.place {
            Place::Plain(range) => Ok(Cow::Borrowed(&self.file[range.clone()])),
            Place::Packed { codec, stream, unpacked } => {
                codec.extract(&self.file[stream.clone()], unpacked).map(Cow::Owned)
            }
        }
    }

    /// Reads the code object.
    pub fn parse(&self) -> Result<CodeObject<'a>> {
        match self.bytes()? {
            Cow::Borrowed(bytes) => CodeObject::parse(bytes),
            Cow::Owned(bytes) => CodeObject::parse(&bytes).map(CodeObject::into_owned),
        }
    }
}

impl fmt::Debug for Binary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.entries).finish()
    }
}

impl fmt::Debug for LazyObject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entry.fmt(f)
    }
}

/// The code objects of the file, or the archive's member, at `span`.
fn scan_file(file: &[u8], span: Range<usize>) -> Result<Vec<Entry>> {
    let bytes = &file[span.clone()];
    if bytes.starts_with(elf::MAGIC) {
        let elf = Elf::parse(bytes)?;
        match elf.target() {
            Some(target) => Ok(vec![Entry { target, place: Place::Plain(span) }]),
            None => {
                elf.fat_binary().and_then(|part| scan_bundles(file, span.start + part.start..span.start + part.end))
            }
        }
    } else if bytes.starts_with(bundle::MAGIC) || bytes.starts_with(compressed::CCOB_MAGIC) {
        scan_bundles(file, span)
    } else {
        Err(foreign::refusal(bytes))
    }
}

/// Members without AMD code are passed over. One whose code cannot be used refuses the whole archive.
fn scan_archive(file: &[u8]) -> Result<Vec<Entry>> {
    let archive = ArchiveFile::parse(file)?;
    if archive.is_thin() {
        return Err(ContainerError::Unsupported("a thin archive, which holds only the names of its objects,".into()));
    }
    let (mut entries, mut nothing) = (Vec::new(), ContainerError::NoDeviceCode);
    for member in archive.members() {
        let member = member?;
        let start = member.file_range().0 as usize;
        let size = member.data(file).map_err(|_| ContainerError::Truncated("an archive's member"))?.len();
        match scan_file(file, start..start + size) {
            Err(ContainerError::NoDeviceCode | ContainerError::Unrecognized) => {}
            Err(ContainerError::Cuda) => nothing = ContainerError::Cuda,
            found => entries.extend(found?),
        }
    }
    if entries.is_empty() { Err(nothing) } else { Ok(entries) }
}

/// Walks the bundles in `span`. A linker lays one for each source file end to end, with zeros between them.
fn scan_bundles(file: &[u8], span: Range<usize>) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut at = span.start;
    while let Some(padding) = file[at..span.end].iter().position(|&byte| byte != 0) {
        at += padding;
        let rest = &file[at..span.end];
        if rest.starts_with(compressed::CCOB_MAGIC) {
            let Ccob { codec, packed, unpacked_size } = Ccob::parse(rest)?;
            let stream = at + packed.start..at + packed.end;
            let index = bundle::read_index(codec.reader(&rest[packed])?)?;
            if index.size > unpacked_size {
                return Err(ContainerError::Malformed("a compressed bundle is smaller than its index says".into()));
            }
            entries.extend(index.entries.into_iter().map(|(target, unpacked)| Entry {
                target,
                place: Place::Packed { codec, stream: stream.clone(), unpacked },
            }));
            at = stream.end;
        } else {
            let index = bundle::read_index(rest)?;
            if index.size > rest.len() as u64 {
                return Err(ContainerError::Truncated("an offload bundle"));
            }
            entries.extend(index.entries.into_iter().map(|(target, range)| Entry {
                target,
                place: Place::Plain(at + range.start as usize..at + range.end as usize),
            }));
            at += index.size as usize;
        }
    }
    Ok(entries)
}
