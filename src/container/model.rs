//! What a code object holds, once parsed. Addresses are offsets into the object's loaded image.

use std::borrow::Cow;

/// One AMDGPU code object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CodeObject<'a> {
    /// The processor, without feature suffixes: `gfx1030`.
    pub target: String,
    /// The code object version, 4 to 6, or 0 for a bare shader.
    pub version: u32,
    /// The kernels, by ascending address.
    pub kernels: Vec<Kernel>,
    /// Every function symbol, kernels included, by ascending address.
    pub functions: Vec<Function>,
    /// Every data symbol but the kernels' descriptors, by ascending address.
    pub variables: Vec<Variable>,
    /// The loaded parts of the image, by ascending address and without overlap.
    pub segments: Vec<Segment<'a>>,
    /// The words of the image that hold an address inside it, by ascending address.
    pub relocations: Vec<Relocation>,
    /// The first of [`constructors`](Self::constructors).
    pub constructor: Option<String>,
    /// The kernels that a loader must run in this order before any other, each with one work-item.
    pub constructors: Vec<String>,
    /// The kernel that a loader must run after all others, to destroy the variables.
    pub destructor: Option<String>,
}

/// A loaded part of the image.
#[derive(Clone, Debug)]
pub struct Segment<'a> {
    /// Where it starts.
    pub address: u64,
    /// Its size in memory. Bytes past `bytes` are zero.
    pub size: u64,
    /// Its initial contents.
    pub bytes: Cow<'a, [u8]>,
    /// Whether it holds code.
    pub executable: bool,
}

/// The 64-bit word at `address` is the image's base plus `target`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where the word is.
    pub address: u64,
    /// What it points to.
    pub target: u64,
}

/// A function symbol.
#[derive(Clone, Debug)]
pub struct Function {
    /// The symbol's name.
    pub name: String,
    /// Its first instruction.
    pub address: u64,
    /// Its length in bytes.
    pub size: u64,
}

/// A `__device__` or `__constant__` variable.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The symbol's name.
    pub name: String,
    /// Its first byte.
    pub address: u64,
    /// Its length in bytes.
    pub size: u64,
}

/// A kernel's metadata and descriptor.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kernel {
    /// The symbol's name, mangled.
    pub name: String,
    /// Its first instruction.
    pub address: u64,
    /// Explicit and hidden arguments, by ascending offset, without overlap and inside `kernarg_size`.
    pub args: Vec<Arg>,
    /// The size of the argument block.
    pub kernarg_size: u32,
    /// The most work-items that a workgroup may have.
    pub max_block_size: u32,
    /// The only workgroup shape allowed, if the source fixed one.
    pub required_block: Option<[u32; 3]>,
    /// Where the code does not say how much scratch it needs, as with recursion: the bytes that each lane gets on top
    /// of the descriptor's. It may be changed before translating. Overflowing it traps.
    pub stack: Option<u32>,
    /// How it gets its arguments.
    pub abi: Abi,
    /// The hardware's set-up.
    pub descriptor: Descriptor,
    /// Set by the launcher while it translates the variant whose last parameter is the launch's shape.
    pub(crate) dynamic_shape: bool,
}

impl Kernel {
    /// The first value of [`stack`](Self::stack), where there is one.
    pub const DEFAULT_STACK: u32 = 16 << 10;
}

/// How a kernel gets its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Abi {
    /// In memory, to which a user SGPR points.
    Hsa,
    /// In its user SGPRs. See [`RawShader`](super::RawShader).
    Raw {
        /// The width of a guest address, if addresses are a guest's.
        guest_bits: Option<u32>,
    },
}

/// The fields of a kernel descriptor.
#[derive(Clone, Copy, Debug, Default)]
pub struct Descriptor {
    /// Static LDS in bytes.
    pub lds_size: u32,
    /// A lane's private memory in bytes.
    pub scratch_size: u32,
    /// `COMPUTE_PGM_RSRC1`.
    pub rsrc1: u32,
    /// `COMPUTE_PGM_RSRC2`.
    pub rsrc2: u32,
    /// `COMPUTE_PGM_RSRC3`.
    pub rsrc3: u32,
    /// `KERNEL_CODE_PROPERTIES`: which user SGPRs are set up, and the wave size.
    pub properties: u16,
}

impl Descriptor {
    /// Lanes in a wave: 32 or 64.
    pub fn wave_size(&self) -> u32 {
        if self.properties & 1 << 10 != 0 { 32 } else { 64 }
    }
}

/// One entry of the argument block.
#[derive(Clone, Debug)]
pub struct Arg {
    /// Its name in the source, where the metadata kept it.
    pub name: Option<String>,
    /// Where it starts in the block.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// What it is.
    pub kind: ArgKind,
}

/// What an argument is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ArgKind {
    /// A scalar or a struct, passed by value.
    Value,
    /// A pointer to global memory.
    Buffer,
    /// An offset into dynamic LDS, as for OpenCL's `__local` pointers.
    DynamicLds,
    /// An image, sampler, pipe or queue, by its `.value_kind`.
    Opaque(String),
    /// A value that the runtime supplies, by its `.value_kind` less `hidden_`: `block_count_x`.
    Hidden(String),
}
