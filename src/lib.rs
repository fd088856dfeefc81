//! Translates AMD RDNA machine code into NVIDIA PTX.
//!
//! Bytes go in, and PTX comes out with a description of how to launch each kernel:
//!
//! ```
//! use rdna2ptx::container::Binary;
//! use rdna2ptx::{Options, translate};
//!
//! // A code object, an offload bundle, or a host library with HIP code.
//! let bytes = std::fs::read("examples/collatz.co")?;
//! let binary = Binary::parse(&bytes)?;
//! for object in binary.objects(binary.best_target()?)? {
//!     let module = translate(&object.parse()?, &Options { sm: 86, ..Options::default() })?;
//!     assert!(module.ptx.contains(".target sm_86"));
//!     assert_eq!(module.kernels[0].entry, "collatz");
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A bare compute shader, as an emulator holds it, comes with its registers:
//!
//! ```
//! use rdna2ptx::container::{CodeObject, RawShader};
//! use rdna2ptx::{Options, translate};
//!
//! // v_lshlrev_b32 v1, 2, v0; global_store_dword v1, v0, s[0:1]; s_endpgm
//! let code = [0x34020082, 0xdc708000, 0x00000001, 0xbf810000].map(u32::to_le_bytes);
//! // COMPUTE_PGM_RSRC2 asks for two user SGPRs, which become the entry's parameters.
//! let registers = RawShader { target: "gfx1013".into(), wave_size: 64, rsrc2: 2 << 1, ..RawShader::default() };
//! let shader = CodeObject::from_raw(code.as_flattened(), &registers)?;
//! let module = translate(&shader, &Options { block: Some([64, 1, 1]), ..Options::default() })?;
//! // Each thread runs two lanes of the wave.
//! assert_eq!(module.kernels[0].cuda_block, Some([32, 1, 1]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`container`] reads files, [`translate`] translates, and [`rdna`] disassembles. With the feature `cuda` or `cpu`, the
//! module `device` launches kernels. The library does not print or keep global state, and bad input is an error rather
//! than a panic.

#![warn(missing_docs)]

pub mod container;
#[cfg(any(feature = "cpu", feature = "cuda"))]
pub mod device;
mod formula;
mod inspector;
mod ir;
mod lift;
mod module;
mod note;
mod opt;
mod options;
mod ptx;
pub mod rdna;
mod semantics;
mod translate;

pub use module::{Launch, Module, Synchronization};
pub use note::NoteError;
pub use options::{Image, Observers, Options};
pub use rdna::Arch;
pub use translate::{TranslateError, translate};

/// Threads may share all that the library gives out.
const _: () = {
    const fn shared<T: Send + Sync>() {}
    shared::<(container::Binary<'_>, container::LazyObject<'_>, container::CodeObject<'_>, container::ContainerError)>(
    );
    shared::<(Options, Module, NoteError, Arch, rdna::Opcode)>();
    #[cfg(any(feature = "cpu", feature = "cuda"))]
    shared::<(device::Launcher<'_>, device::Request<'_>, device::LaunchError, device::Stream, device::Event)>();
};
