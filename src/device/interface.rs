//! What every device can do. Nothing here knows of RDNA.

use std::sync::Arc;

use super::{Extent, Queues, Rows, Stream, Work};

/// An address in a device's global memory.
pub type DevicePtr = u64;

/// A module that a device has loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModuleId(pub(crate) usize);

/// One launch of a PTX entry.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch<'a> {
    /// The entry's name.
    pub entry: &'a str,
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads of a block in each dimension.
    pub block: [u32; 3],
    /// Dynamic shared memory in bytes.
    pub shared: u32,
    /// The bytes of each parameter.
    pub params: &'a [Vec<u8>],
}

/// What a launch cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// On the CPU: warp-level instructions executed, not counting `mov`, `cvta` and `ld.param`.
    pub issued: Option<u64>,
    /// On the CPU: warp-level fences of device or system scope executed.
    pub fences: Option<u64>,
    /// On a GPU: the kernel's time.
    pub microseconds: Option<f64>,
}

impl Stats {
    /// Adds the cost of another launch.
    pub(super) fn add(&mut self, other: Self) {
        self.issued = other.issued.map(|count| count + self.issued.unwrap_or(0));
        self.fences = other.fences.map(|count| count + self.fences.unwrap_or(0));
        self.microseconds = other.microseconds.map(|time| time + self.microseconds.unwrap_or(0.0));
    }
}

/// How well a launch would fill the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// The blocks that a multiprocessor holds at once.
    pub blocks: u32,
    /// On a GPU: the registers of a thread.
    pub registers: u32,
}

/// Why a device refused or stopped.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// There is no such device on this machine.
    #[error("{0}")]
    Unavailable(String),
    /// The PTX is invalid, or uses something that the device lacks.
    #[error("cannot load the PTX: {0}")]
    Load(String),
    /// The request does not fit the module or the device's limits.
    #[error("{0}")]
    Invalid(String),
    /// There is not enough memory.
    #[error("{0}")]
    OutOfMemory(String),
    /// The kernel faulted, trapped or deadlocked.
    #[error("the kernel failed: {0}")]
    Fault(String),
    /// The process is exiting, and the driver has released everything. Calls that only free or wait succeed instead.
    #[error("{0}")]
    ShutDown(String),
}

/// Something that runs PTX. Every call but [`enqueue`](Self::enqueue) finishes before it returns, and takes no turn
/// among queued work.
pub trait Device: Send + Sync {
    /// The device, in words.
    fn name(&self) -> String;
    /// The newest target that it runs: 90 for `sm_90`.
    fn sm(&self) -> u32;
    /// Whether a fault quotes its line of PTX, so that [annotating](crate::Options::annotate) the lines pays.
    fn quotes_faults(&self) -> bool {
        false
    }
    /// Whether [`load`](Self::load) may wait for queued work.
    fn loads_synchronously(&self) -> bool {
        false
    }
    /// Its streams, events and limits.
    fn queues(&self) -> Arc<dyn Queues>;
    /// Allocates global memory, aligned to 256 bytes. Its contents are undefined.
    fn alloc(&mut self, bytes: usize) -> Result<DevicePtr, DeviceError>;
    /// The same, filled with zeros.
    fn alloc_zeroed(&mut self, bytes: usize) -> Result<DevicePtr, DeviceError> {
        let (address, queues) = (self.alloc(bytes)?, self.queues());
        let (stream, size) = (queues.stream(true, 0)?, Extent { width: bytes, height: 1 });
        queues.fill(&stream, Rows { address, pitch: bytes, pageable: false }, &[0], size)?;
        queues.wait(Work::Stream(&stream)).map(|()| address)
    }
    /// Frees an allocation.
    fn free(&mut self, ptr: DevicePtr) -> Result<(), DeviceError>;
    /// Copies to the device.
    fn write(&mut self, ptr: DevicePtr, bytes: &[u8]) -> Result<(), DeviceError>;
    /// Copies from the device.
    fn read(&mut self, ptr: DevicePtr, bytes: &mut [u8]) -> Result<(), DeviceError>;
    /// Loads PTX text.
    fn load(&mut self, ptx: &str) -> Result<ModuleId, DeviceError>;
    /// Waits for all queued work, and frees a module.
    fn unload(&mut self, module: ModuleId) -> Result<(), DeviceError>;
    /// The address of a module's `.global` or `.const` variable.
    fn variable(&mut self, module: ModuleId, name: &str) -> Result<DevicePtr, DeviceError>;
    /// Runs an entry to its end.
    fn launch(&mut self, module: ModuleId, dispatch: &Dispatch<'_>) -> Result<Stats, DeviceError>;
    /// Adds a launch to a stream. If the kernel fails, a later call may be the one to say so.
    fn enqueue(&mut self, module: ModuleId, dispatch: &Dispatch<'_>, stream: &Stream) -> Result<(), DeviceError>;
    /// How well a launch would fill the device. Its grid and parameters do not matter.
    fn occupancy(&mut self, module: ModuleId, dispatch: &Dispatch<'_>) -> Result<Occupancy, DeviceError>;
}
