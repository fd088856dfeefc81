//! Running kernels: on an NVIDIA GPU through the CUDA driver (feature `cuda`), or on the CPU executor (feature `cpu`).
//!
//! A [`Launcher`] takes code objects and launches in the AMD kernel's own terms:
//!
//! ```
//! # #[cfg(all(feature = "cpu", feature = "cuda"))] {
//! use rdna2ptx::container::CodeObject;
//! use rdna2ptx::device::{self, Argument, Launcher, Request};
//!
//! let bytes = std::fs::read("examples/collatz.co")?;
//! let mut launcher = Launcher::new(device::open());
//! let program = launcher.add_object(CodeObject::parse(&bytes)?);
//!
//! let numbers = launcher.upload([6u32, 27].map(u32::to_le_bytes).as_flattened())?;
//! let steps = launcher.upload(&[0; 8])?;
//! let args = &[Argument::Buffer(numbers), Argument::Buffer(steps)];
//! launcher.launch(program, &Request { kernel: "collatz", grid: [1; 3], block: [2, 1, 1], shared: 0, args })?;
//! assert_eq!(launcher.download(steps, 8)?, [8u32, 111].map(u32::to_le_bytes).as_flattened());
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Under it, a [`Device`] runs PTX, and its [`Queues`] let work run while the host goes on.

mod binding;
#[cfg(feature = "cpu")]
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod interface;
mod launcher;
mod object;
mod queues;
mod request;
mod shape;
mod signature;
mod variant;
mod waiters;

#[cfg(feature = "cpu")]
pub use cpu::Cpu;
#[cfg(feature = "cuda")]
pub use cuda::Cuda;
pub use interface::{Device, DeviceError, DevicePtr, Dispatch, ModuleId, Occupancy, Stats};
pub use launcher::{Launcher, ProgramId};
pub use queues::{Callback, Event, Extent, Limits, Memory, Queues, Rows, Stream, Work};
pub use request::{Argument, LaunchError, Request};

/// An NVIDIA GPU if there is one, else the CPU executor.
#[cfg(all(feature = "cpu", feature = "cuda"))]
pub fn open() -> Box<dyn Device> {
    match Cuda::open() {
        Ok(gpu) => Box::new(gpu),
        Err(_) => Box::new(Cpu::new()),
    }
}
