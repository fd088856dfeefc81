//! How a call fails: a status for the program, a line for the user, and the thread's last error.

use std::cell::Cell;
use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use rdna2ptx::device::{DeviceError, LaunchError};
use rustc_hash::FxHashSet;

use crate::status::Status;
use crate::{library, lock};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error {
    status: Status,
    /// For standard error, where the status alone would leave the user guessing.
    reason: Option<String>,
}

/// Once a kernel has failed, results cannot be trusted, so every later use of the device fails too.
pub static FAULTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// What `hipGetLastError` returns.
    static LAST_ERROR: Cell<Status> = const { Cell::new(Status::Success) };
    /// The status of the last call, which `hipExtGetLastError` returns.
    static LAST_STATUS: Cell<Status> = const { Cell::new(Status::Success) };
}

impl Status {
    pub fn because(self, reason: impl Display) -> Error {
        Error { status: self, reason: Some(reason.to_string()) }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self { status, reason: None }
    }
}

impl From<DeviceError> for Error {
    fn from(error: DeviceError) -> Self {
        match error {
            DeviceError::OutOfMemory(_) => Status::OutOfMemory.into(),
            DeviceError::Unavailable(_) => Status::NoDevice.because(error),
            DeviceError::ShutDown(_) => Status::Deinitialized.into(),
            DeviceError::Load(_) => Status::NoBinaryForGpu.because(error),
            DeviceError::Fault(_) => {
                FAULTED.store(true, Relaxed);
                Status::LaunchFailure.because(error)
            }
            _ => Status::InvalidValue.because(error),
        }
    }
}

impl From<LaunchError> for Error {
    fn from(error: LaunchError) -> Self {
        match error {
            LaunchError::Device(error) => error.into(),
            LaunchError::Translate(_) => Status::NoBinaryForGpu.because(format_args!("cannot translate {error}")),
            LaunchError::Unfit { .. } => Status::InvalidConfiguration.because(error),
            LaunchError::UnknownVariable(_) => Status::NotFound.into(),
            _ => Status::InvalidValue.because(error),
        }
    }
}

/// Fails with `hipErrorInvalidValue` unless the condition holds.
pub fn require(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(Status::InvalidValue.into()) }
}

/// Runs the body of an exported call, and returns its status, which becomes the thread's last.
pub fn report(call: &str, body: impl FnOnce() -> Result<()>) -> Status {
    record_status(run_call(call, body))
}

/// The same, for the calls that leave the thread's last error unchanged in AMD's runtime.
pub fn run_call(call: &str, body: impl FnOnce() -> Result<()>) -> Status {
    let panicked = |_| Err(Status::Unknown.because("an internal error, which is a fault of rdna2ptx"));
    let Err(Error { status, reason }) = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(panicked) else {
        return Status::Success;
    };
    if let Some(reason) = reason {
        say_once(format!("{call}: {reason}"));
    }
    status
}

/// Before HIP 7, every call overwrites the last error, even with `hipSuccess`.
fn record_status(status: Status) -> Status {
    LAST_STATUS.set(status);
    if library::major() < 7 || !matches!(status, Status::Success | Status::NotReady) {
        LAST_ERROR.set(status);
    }
    status
}

pub fn peek_last_error() -> Status {
    record_status(LAST_ERROR.get())
}

pub fn take_last_error() -> Status {
    LAST_ERROR.replace(Status::Success)
}

pub fn take_last_status() -> Status {
    LAST_STATUS.replace(Status::Success)
}

/// Writes a line to standard error. Names come from the program's files, so control characters are spelled out.
pub fn say(line: impl Display) {
    let mut text = String::from("rdna2ptx: ");
    for c in line.to_string().chars() {
        if c.is_control() { text.extend(c.escape_default()) } else { text.push(c) }
    }
    let _ = std::io::stderr().write_all((text + "\n").as_bytes());
}

pub fn say_once(line: String) {
    /// A program that fails in ever new ways must not fill the memory or the terminal.
    const MOST_LINES: usize = 1000;
    static SAID: LazyLock<Mutex<FxHashSet<String>>> = LazyLock::new(Mutex::default);
    let mut said = lock(&SAID);
    if said.len() < MOST_LINES && !said.contains(&line) {
        say(&line);
        said.insert(line);
    }
}
