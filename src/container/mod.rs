//! Bytes in; code objects, their kernels and their data out.
//!
//! [`Binary`] finds the code objects in a file without reading them, and [`CodeObject::parse`] reads one. Nothing
//! here decodes an instruction, or knows which targets the tables support.

mod binary;
mod bundle;
mod compressed;
mod constructors;
mod elf;
mod error;
mod foreign;
mod image;
mod length;
mod link;
mod metadata;
mod model;
mod raw;
mod target;

pub use binary::{Binary, LazyObject};
pub use error::ContainerError;
pub use model::{Abi, Arg, ArgKind, CodeObject, Descriptor, Function, Kernel, Relocation, Segment, Variable};
pub use raw::RawShader;
pub use target::{is_rdna, processor};

/// The most bytes that a compressed code object may unpack to. A few bytes of header can claim any size, so claims are
/// checked before memory is spent on them.
pub const SIZE_LIMIT: u64 = 1 << 30;

/// The maximum size of an image, which exceeds the memory of any RDNA GPU. Zero-initialized variables count, but only
/// a device allocates them.
const IMAGE_SIZE_LIMIT: u64 = 64 << 30;

type Result<T> = std::result::Result<T, ContainerError>;
