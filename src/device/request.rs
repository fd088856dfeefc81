//! What a caller asks the launcher to run, and the ways in which that is refused.

use std::fmt;

use super::{DeviceError, DevicePtr};
use crate::{NoteError, TranslateError};

/// One launch, in the AMD kernel's own terms.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The kernel's name, mangled.
    pub kernel: &'a str,
    /// Workgroups in each dimension.
    pub grid: [u32; 3],
    /// Work-items of a workgroup in each dimension.
    pub block: [u32; 3],
    /// Dynamic LDS in bytes, as HIP's `extern __shared__` sees it.
    pub shared: u32,
    /// The explicit arguments.
    pub args: &'a [Argument],
}

/// A kernel argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// The bytes of a scalar or a struct. Numbers convert with `into`.
    Value(Vec<u8>),
    /// A pointer to the device's memory, or 0.
    Buffer(DevicePtr),
    /// This many bytes of LDS, for an OpenCL `__local` pointer.
    Lds(u32),
}

macro_rules! by_value {
    ($($number:ty)*) => {$(
        impl From<$number> for Argument {
            fn from(number: $number) -> Self {
                Self::Value(number.to_le_bytes().into())
            }
        }
    )*};
}
by_value!(i8 i16 i32 i64 u8 u16 u32 u64 f32 f64);

impl fmt::Display for Argument {
    /// Shows the kind of argument, in the words that a refusal uses for the kernel's own.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(bytes) => write!(f, "{}-byte value", bytes.len()),
            Self::Buffer(_) => f.write_str("buffer"),
            Self::Lds(_) => f.write_str("LDS"),
        }
    }
}

/// Why a launch was refused, or failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchError {
    /// The program was removed, or belongs to another launcher.
    #[error("this launcher does not hold that program")]
    UnknownProgram,
    /// The program has no kernel of this name.
    #[error("there is no kernel {0:?}")]
    UnknownKernel(String),
    /// The program has no variable of this name.
    #[error("there is no variable {0:?}")]
    UnknownVariable(String),
    /// The arguments differ from the kernel's in number, kind or size.
    #[error("wrong arguments for {kernel}: expected ({}), but got ({})", .expected.join(", "), .given.join(", "))]
    Arguments {
        /// The kernel's name.
        kernel: String,
        /// What it takes.
        expected: Vec<String>,
        /// What it was given.
        given: Vec<String>,
    },
    /// The launch passes a limit, or breaks a promise that the PTX relies on.
    #[error("cannot launch {kernel}: {reason}")]
    Unfit {
        /// The kernel's name.
        kernel: String,
        /// The limit or the promise.
        reason: String,
    },
    /// The PTX holds a damaged launch note.
    #[error(transparent)]
    Note(#[from] NoteError),
    /// The kernel cannot be translated.
    #[error(transparent)]
    Translate(#[from] TranslateError),
    /// The device refused, or the kernel failed.
    #[error(transparent)]
    Device(#[from] DeviceError),
}

impl Request<'_> {
    pub(super) fn unfit(&self, reason: impl Into<String>) -> LaunchError {
        LaunchError::Unfit { kernel: self.kernel.into(), reason: reason.into() }
    }

    pub(super) fn wrong_arguments(&self, expected: impl Iterator<Item = String>) -> LaunchError {
        let given = self.args.iter().map(Argument::to_string).collect();
        LaunchError::Arguments { kernel: self.kernel.into(), expected: expected.collect(), given }
    }
}
