//! Why a file was refused.

use super::IMAGE_SIZE_LIMIT;

const REBUILD: &str = "get or make a build for an RDNA target, such as with --offload-arch=gfx1030";

/// Why a file or a code object cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ContainerError {
    /// The bytes are in no known format.
    #[error("not an AMDGPU code object, an offload bundle, or a host file with HIP code")]
    Unrecognized,
    /// LLVM's intermediate form, as `-fgpu-rdc` leaves it in objects and archives.
    #[error(
        "this is LLVM bitcode or IR, not machine code; give the linked program or library, or compile without \
         -fgpu-rdc, -flto and -emit-llvm"
    )]
    Bitcode,
    /// SPIR-V, alone or as a bundle's only target.
    #[error("this is SPIR-V, not machine code; {REBUILD}")]
    SpirV,
    /// AMDGPU assembly.
    #[error("this is assembly text; assemble it first: clang -target amdgcn-amd-amdhsa -mcpu=gfx1030 FILE.s")]
    Assembly,
    /// A cubin, a fat binary, or a host file whose device code is NVIDIA's.
    #[error("this is a CUDA binary, which runs on NVIDIA as it is; give the program's ROCm build")]
    Cuda,
    /// PTX text.
    #[error("this is PTX, which needs no translation; `run` takes it as it is")]
    Ptx,
    /// A host executable, library or object that has no device code.
    #[error("this file is not for an AMD GPU and has no .hip_fatbin section; give the file that holds the kernels")]
    NoDeviceCode,
    /// The file ends inside the named part.
    #[error("the file is truncated: it ends inside {0}")]
    Truncated(&'static str),
    /// A header or table contradicts its format.
    #[error("the file is damaged: {0}")]
    Malformed(String),
    /// The registers given for a bare shader make no sense.
    #[error("{0}")]
    Shader(String),
    /// The file holds code, but none for RDNA.
    #[error("no RDNA code: the file holds {}, and CDNA and GCN are not supported; {REBUILD}", list(.held))]
    NotRdna {
        /// The targets that it does hold.
        held: Vec<String>,
    },
    /// The file lacks the target that was asked for.
    #[error("no code for {wanted}: the file holds {}", list(.held))]
    MissingTarget {
        /// The target that was asked for.
        wanted: String,
        /// The targets that it does hold.
        held: Vec<String>,
    },
    /// The code object's version is not one of 4 to 6.
    #[error(
        "code object v{0} is not supported, only v4 to v6 (ROCm 4.1 and later); rebuild it with -mcode-object-version=5"
    )]
    Version(u32),
    /// A valid file of a kind that cannot be used.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// The code refers to a symbol that another module or the runtime must supply.
    #[error("the code object refers to the undefined symbol {0:?}; link it with the code that defines it")]
    UndefinedSymbol(String),
    /// A dynamic relocation that is not a whole 64-bit address.
    #[error("unsupported relocation of type {kind} at {address:#x}")]
    Relocation {
        /// Its `R_AMDGPU_*` number.
        kind: u32,
        /// The word that it changes.
        address: u64,
    },
    /// The metadata disagrees with itself or with the image.
    #[error("inconsistent metadata for kernel {kernel:?}: {reason}")]
    Metadata {
        /// The kernel's name.
        kernel: String,
        /// What is wrong.
        reason: String,
    },
    /// The named part is within its limit, but does not fit in memory.
    #[error("there is not enough memory to unpack {0}")]
    OutOfMemory(&'static str),
    /// The named part is beyond the bound on its size.
    #[error("{what} is larger than the limit of {} MiB", .limit >> 20)]
    TooLarge {
        /// The part.
        what: &'static str,
        /// The bound, in bytes.
        limit: u64,
    },
}

impl From<object::Error> for ContainerError {
    fn from(error: object::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl ContainerError {
    pub(super) const IMAGE_TOO_LARGE: Self =
        Self::TooLarge { what: "the code object's image", limit: IMAGE_SIZE_LIMIT };

    pub(super) fn stray_relocation(address: u64) -> Self {
        Self::Malformed(format!("the relocation at {address:#x} is in no segment"))
    }

    /// Names a failure to read `what` from a slice or a decompressor.
    pub(super) fn reading(what: &'static str) -> impl Fn(std::io::Error) -> Self {
        move |error| match error.kind() {
            std::io::ErrorKind::UnexpectedEof => Self::Truncated(what),
            std::io::ErrorKind::OutOfMemory => Self::OutOfMemory(what),
            _ => Self::Malformed(format!("cannot unpack {what}: {error}")),
        }
    }
}

fn list(targets: &[String]) -> String {
    if targets.is_empty() { "no device code".into() } else { targets.join(", ").escape_debug().to_string() }
}
