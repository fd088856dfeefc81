//! Events.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rdna2ptx::device::{self, Work};

use super::stream;
use crate::error::{Result, require};
use crate::handles::Handle;
use crate::runtime;
use crate::status::Status;

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
/// How the host waits, and how far an event's release reaches. CUDA's always reaches the host.
const HINTS: u32 = 1 | 0xe000_0000;

pub struct Event {
    point: device::Event,
    timed: bool,
    recorded: AtomicBool,
}

pub fn create(flags: u32) -> Result<Handle> {
    if flags & INTERPROCESS != 0 {
        return Err(Status::NotSupported.because("events between processes are not supported"));
    }
    require(flags & !(DISABLE_TIMING | HINTS) == 0)?;
    let (runtime, timed) = (runtime::get()?, flags & DISABLE_TIMING == 0);
    Ok(runtime.events.insert(Event { point: runtime.queues.event(timed)?, timed, recorded: false.into() }))
}

pub fn record(event: Handle, stream: Handle) -> Result<()> {
    let runtime = runtime::get()?;
    let event = runtime.events.get(event)?;
    runtime.queues.record(&stream::get(stream)?.queue, &event.point)?;
    event.recorded.store(true, Relaxed);
    Ok(())
}

pub fn follow(stream: Handle, event: Handle) -> Result<()> {
    let runtime = runtime::get()?;
    Ok(runtime.queues.follow(&stream::get(stream)?.queue, &runtime.events.get(event)?.point)?)
}

pub fn wait(event: Handle) -> Result<()> {
    let event = runtime::opened()?.events.get(event)?;
    runtime::synchronize(|queues| queues.wait(Work::Event(&event.point)))
}

pub fn query(event: Handle) -> Result<()> {
    stream::ready(Work::Event(&runtime::get()?.events.get(event)?.point))
}

pub fn milliseconds(start: Handle, end: Handle) -> Result<f32> {
    let runtime = runtime::get()?;
    let (start, end) = (runtime.events.get(start)?, runtime.events.get(end)?);
    if [&start, &end].iter().any(|event| !event.timed || !event.recorded.load(Relaxed)) {
        return Err(Status::InvalidHandle.into());
    }
    [&start, &end].iter().try_for_each(|event| stream::ready(Work::Event(&event.point)))?;
    Ok(runtime.queues.milliseconds(&start.point, &end.point)?)
}
