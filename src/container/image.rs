//! Questions about a parsed code object: what lies at an address, and what its image holds once loaded.

use std::borrow::Cow;
use std::fmt;

use super::{Arg, ArgKind, CodeObject, Kernel, Segment};

impl<'a> CodeObject<'a> {
    /// The kernel of this mangled name.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    /// The segment that holds `address`.
    pub fn segment_at(&self, address: u64) -> Option<&Segment<'a>> {
        let after = self.segments.partition_point(|segment| segment.address <= address);
        self.segments[..after].last().filter(|segment| address - segment.address < segment.size)
    }

    /// The `size` bytes at `address`, before relocation, if the file stores them all in one segment.
    pub fn bytes_at(&self, address: u64, size: usize) -> Option<&[u8]> {
        let segment = self.segment_at(address)?;
        segment.bytes.get((address - segment.address) as usize..)?.get(..size)
    }

    /// The end of the last segment.
    pub fn image_size(&self) -> u64 {
        self.segments.last().map_or(0, |segment| segment.address + segment.size)
    }

    /// The whole image, relocated for loading at `base`.
    pub fn image(&self, base: u64) -> Vec<u8> {
        self.relocate_prefix(base, self.image_size())
    }

    /// The image up to the last byte that the file stores, relocated for loading at `base`. The rest is zero.
    pub fn get_initialized_image(&self, base: u64) -> Vec<u8> {
        let last = self.segments.iter().rfind(|segment| !segment.bytes.is_empty());
        self.relocate_prefix(base, last.map_or(0, |segment| segment.address + segment.bytes.len() as u64))
    }

    fn relocate_prefix(&self, base: u64, size: u64) -> Vec<u8> {
        let mut image = vec![0; size as usize];
        let mut put = |address: u64, bytes: &[u8]| {
            if let Some(place) = image.get_mut(address as usize..).and_then(|rest| rest.get_mut(..bytes.len())) {
                place.copy_from_slice(bytes);
            }
        };
        for segment in &self.segments {
            put(segment.address, &segment.bytes);
        }
        for relocation in &self.relocations {
            put(relocation.address, &base.wrapping_add(relocation.target).to_le_bytes());
        }
        image
    }

    /// Copies the segments, so that the object outlives the file's bytes.
    pub fn into_owned(self) -> CodeObject<'static> {
        let Self {
            target,
            version,
            kernels,
            functions,
            variables,
            segments,
            relocations,
            constructor,
            constructors,
            destructor,
        } = self;
        let own = |Segment { address, size, bytes, executable }| Segment {
            address,
            size,
            bytes: Cow::Owned(bytes.into_owned()),
            executable,
        };
        CodeObject {
            target,
            version,
            kernels,
            functions,
            variables,
            segments: segments.into_iter().map(own).collect(),
            relocations,
            constructor,
            constructors,
            destructor,
        }
    }
}

impl Kernel {
    /// The arguments that a caller passes, which are the PTX entry's parameters.
    pub fn explicit_args(&self) -> impl Iterator<Item = &Arg> {
        self.args.iter().filter(|arg| !matches!(arg.kind, ArgKind::Hidden(_)))
    }
}

impl fmt::Display for Arg {
    /// Shows the name, if there is one, and the kind: `n: 4-byte value`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.name {
            write!(f, "{}: ", name.escape_debug())?;
        }
        match &self.kind {
            ArgKind::Value => write!(f, "{}-byte value", self.size),
            ArgKind::Buffer => f.write_str("buffer"),
            ArgKind::DynamicLds => f.write_str("LDS"),
            ArgKind::Opaque(kind) => write!(f, "{}", kind.escape_debug()),
            ArgKind::Hidden(kind) => write!(f, "hidden {}", kind.escape_debug()),
        }
    }
}
