//! Streams, and calls of the host that are queued in them.

use std::ffi::c_int;
use std::sync::{Arc, LazyLock};

use rdna2ptx::device::{self, DeviceError, Queues, Work};

use crate::error::{Result, require, run_call};
use crate::handles::Handle;
use crate::observers::StreamKey;
use crate::status::Status;
use crate::{loaded, lock, runtime};

/// `hipStreamLegacy` and `hipStreamPerThread`.
const LEGACY: Handle = 1;
pub const PER_THREAD: Handle = 2;
const NON_BLOCKING: u32 = 1;
/// CUDA has no priority below its default.
pub const LEAST_PRIORITY: c_int = 0;
pub const GREATEST_PRIORITY: c_int = -1;

pub struct Stream {
    pub queue: device::Stream,
    pub flags: u32,
    pub priority: c_int,
}

/// What a handle means in a program built with `-fgpu-default-stream=per-thread`.
pub fn per_thread(handle: Handle) -> Handle {
    if handle == 0 { PER_THREAD } else { handle }
}

pub fn get(handle: Handle) -> Result<Arc<Stream>> {
    static BUILT_IN: LazyLock<[Arc<Stream>; 2]> = LazyLock::new(|| {
        [device::Stream::DEFAULT, device::Stream::PER_THREAD]
            .map(|queue| Stream { queue, flags: 0, priority: 0 }.into())
    });
    match handle {
        0 | LEGACY => Ok(BUILT_IN[0].clone()),
        PER_THREAD => Ok(BUILT_IN[1].clone()),
        _ => runtime::opened()?.streams.get(handle),
    }
}

pub fn create(flags: u32, priority: c_int) -> Result<Handle> {
    require(flags <= NON_BLOCKING)?;
    let (runtime, priority) = (runtime::get()?, priority.clamp(GREATEST_PRIORITY, LEAST_PRIORITY));
    let queue = runtime.queues.stream(flags == NON_BLOCKING, priority)?;
    Ok(runtime.streams.insert(Stream { queue, flags, priority }))
}

pub fn wait(handle: Handle) -> Result<()> {
    let stream = get(handle)?;
    runtime::synchronize(|queues| queues.wait(Work::Stream(&stream.queue)))
}

pub fn query(handle: Handle) -> Result<()> {
    ready(Work::Stream(&get(handle)?.queue))
}

/// Fails with `hipErrorNotReady` unless the work is done.
pub fn ready(work: Work<'_>) -> Result<()> {
    if runtime::get()?.queues.is_done(work)? { Ok(()) } else { Err(Status::NotReady.into()) }
}

pub type HostFunction = Option<extern "C" fn(usize)>;
pub type Callback = Option<extern "C" fn(Handle, Status, usize)>;

/// Queues host code, which may block until the program has made a later launch.
fn submit_host_code(
    handle: Handle,
    submit: impl FnOnce(&dyn Queues, &device::Stream) -> std::result::Result<(), DeviceError>,
) -> Result<()> {
    let (runtime, key, mut loaded) = (runtime::opened()?, StreamKey::new(handle)?, loaded::get()?);
    let mut launcher = lock(&runtime.launcher);
    if launcher.device().loads_synchronously() {
        loaded.programs.add_small_binaries(&mut launcher);
    }
    let (queues, queue) = (&*runtime.queues, &key.stream.queue);
    let enqueue = || launcher.enqueue_waiter(queue, |_| Ok(submit(queues, queue)?));
    Ok(lock(&runtime.observers).track_host_code(queues, &key, enqueue)?)
}

pub fn call(handle: Handle, function: HostFunction, data: usize) -> Result<()> {
    let function = runtime::get().and(function.ok_or(Status::InvalidValue.into()))?;
    submit_host_code(handle, |queues, stream| queues.call(stream, Box::new(move || function(data))))
}

/// Unlike a host function, a callback also runs after a fault, and receives the error.
pub fn call_back(handle: Handle, function: Callback, data: usize, flags: u32) -> Result<()> {
    let function = function.filter(|_| flags == 0).ok_or(Status::InvalidValue)?;
    let callback: device::Callback =
        Box::new(move |status| function(handle, run_call("hipStreamAddCallback", || Ok(status?)), data));
    submit_host_code(handle, |queues, stream| queues.add_callback(stream, callback))
}
