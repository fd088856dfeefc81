//! The side of a device that threads share: streams of work that run while the host goes on, and memory that both see.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use super::{DeviceError, DevicePtr};

/// A host function that receives the status of the work before it.
pub type Callback = Box<dyn FnOnce(Result<(), DeviceError>) + Send>;

/// Queues work on a device, and waits for it. Launches join through [`enqueue`](super::Device::enqueue).
///
/// No call needs the [`Device`](super::Device), so a thread that waits does not hold up one that launches. The CPU
/// executor does each piece of work as it is queued, unless it was given asynchronous streams.
pub trait Queues: Send + Sync {
    /// What the device has.
    fn limits(&self) -> &Limits;
    /// The bytes of device memory that are not in use.
    fn free_memory(&self) -> Result<u64, DeviceError>;
    /// Allocates memory, aligned to 256 bytes. Its contents are undefined.
    fn alloc(&self, kind: Memory, bytes: usize) -> Result<DevicePtr, DeviceError>;
    /// Frees an allocation of that kind.
    ///
    /// # Safety
    /// Neither the host nor queued work may use it again.
    unsafe fn free(&self, kind: Memory, ptr: DevicePtr) -> Result<(), DeviceError>;
    /// Lets kernels use the host's own memory, at the address that is returned.
    ///
    /// # Safety
    /// The memory must stay valid until it is unmapped, and overlap nothing else that the device can reach.
    unsafe fn map(&self, host: u64, bytes: usize) -> Result<DevicePtr, DeviceError>;
    /// Undoes [`map`](Self::map), given the same host address.
    fn unmap(&self, host: u64) -> Result<(), DeviceError>;

    /// Queues a copy between addresses of the device or the host.
    ///
    /// # Safety
    /// Host memory must stay valid until the copy is done, and the two sides must not overlap.
    unsafe fn copy(&self, stream: &Stream, to: Rows, from: Rows, size: Extent) -> Result<(), DeviceError>;
    /// Queues the filling of memory that the device can reach. The pattern has 1, 2 or 4 bytes, and divides the
    /// address, the pitch and the width.
    fn fill(&self, stream: &Stream, to: Rows, pattern: &[u8], size: Extent) -> Result<(), DeviceError>;
    /// Queues a call on the host, which must not use the device. It is skipped if a kernel has failed.
    fn call(&self, stream: &Stream, function: Box<dyn FnOnce() + Send>) -> Result<(), DeviceError>;
    /// The same, but a device that reports failures to callbacks, as both of this crate do, calls it exactly once.
    fn add_callback(&self, stream: &Stream, callback: Callback) -> Result<(), DeviceError> {
        self.call(stream, Box::new(|| callback(Ok(()))))
    }

    /// Makes a stream. It takes turns with [`Stream::DEFAULT`] unless it is `independent`. Lower priorities go first.
    fn stream(&self, independent: bool, priority: i32) -> Result<Stream, DeviceError>;
    /// Makes an event. It counts as done until it is recorded.
    fn event(&self, timed: bool) -> Result<Event, DeviceError>;
    /// Makes the event stand for all that the stream holds now.
    fn record(&self, stream: &Stream, event: &Event) -> Result<(), DeviceError>;
    /// Holds back what the stream is given from now on until the event is done.
    fn follow(&self, stream: &Stream, event: &Event) -> Result<(), DeviceError>;
    /// The time between two timed events that are recorded and done.
    fn milliseconds(&self, start: &Event, end: &Event) -> Result<f32, DeviceError>;
    /// Whether the work is done.
    fn is_done(&self, work: Work<'_>) -> Result<bool, DeviceError>;
    /// Waits for the work.
    fn wait(&self, work: Work<'_>) -> Result<(), DeviceError>;
    /// Waits for every stream.
    fn wait_for_all(&self) -> Result<(), DeviceError>;
}

/// Where memory lives, and who can reach it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// On the device, and only for it.
    Device,
    /// On the host. Both use it at the same address.
    Pinned,
    /// Wherever it is used. Both use it at the same address.
    Managed,
}

/// Where the rows of a copy or a fill are.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    /// The first row.
    pub address: u64,
    /// The bytes from one row to the next.
    pub pitch: usize,
    /// Whether this is ordinary host memory, of which the device knows nothing.
    pub pageable: bool,
}

impl Rows {
    pub(super) fn row(self, index: usize) -> u64 {
        self.address + (index * self.pitch) as u64
    }
}

/// The size of a copy or a fill. A plain range is one row.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// The bytes in a row.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
}

/// Something to wait for.
#[derive(Clone, Copy, Debug)]
pub enum Work<'a> {
    /// All that a stream holds.
    Stream(&'a Stream),
    /// What an event stands for.
    Event(&'a Event),
}

/// A queue of work that runs in order. Dropping it lets the work finish.
#[derive(Debug)]
pub struct Stream(pub(super) Handle);

impl Stream {
    /// The stream that every device has.
    pub const DEFAULT: Self = Self(Handle::fixed(0));
    /// A stream for each thread of the host, which takes turns with the default one.
    pub const PER_THREAD: Self = Self(Handle::fixed(2));
}

/// A point in a stream.
#[derive(Debug)]
pub struct Event {
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    pub(super) handle: Handle,
    #[cfg_attr(not(feature = "cpu"), expect(dead_code))]
    pub(super) recording: Mutex<Option<Recording>>,
}

/// The executor's task that last recorded an event, and the time at which that ran.
pub(super) type Recording = (u64, Arc<OnceLock<Instant>>);

/// A driver's name for a stream or an event, and how to give it back.
pub(super) struct Handle {
    pub raw: usize,
    pub release: Option<Box<dyn FnOnce() + Send + Sync>>,
}

impl Handle {
    pub const fn fixed(raw: usize) -> Self {
        Self { raw, release: None }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Some(release) = self.release.take() {
            release();
        }
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#x}", self.raw)
    }
}

/// What a device has. Sizes are in bytes, and a figure that does not apply is 0.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Limits {
    /// Global memory.
    pub memory: u64,
    /// The second-level cache.
    pub cache: u32,
    /// The number of multiprocessors.
    pub multiprocessors: u32,
    /// The threads that a multiprocessor holds at once.
    pub resident_threads: u32,
    /// The blocks that a multiprocessor holds at once.
    pub resident_blocks: u32,
    /// A multiprocessor's 32-bit registers.
    pub registers: u32,
    /// A multiprocessor's shared memory.
    pub shared: u32,
    /// The shared memory that one block can have.
    pub block_shared: u32,
    /// The multiprocessors' clock, in kHz.
    pub clock: u32,
    /// The memory's clock, in kHz.
    pub memory_clock: u32,
    /// The memory bus, in bits.
    pub bus_width: u32,
    /// Whether the host may use managed memory while a kernel runs.
    pub concurrent_managed: bool,
    /// The PCI domain, bus and device.
    pub pci: [u32; 3],
    /// The device's identifier.
    pub uuid: [u8; 16],
}
