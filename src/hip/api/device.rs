//! The one device and its one context, and the runtime's own version and entry points.

use std::ffi::{CString, c_int};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rdna2ptx::device::Limits;

use super::memory;
use crate::error::{Result, require};
use crate::foreign::{In, Out};
use crate::handles::Handle;
use crate::status::Status;
use crate::{allocations, library, loaded, lock, runtime};

/// The handle of the context. No other handle is this small.
pub const CONTEXT: Handle = 16;

/// The initial `hipLimitStackSize` of AMD's runtime, and its maximum on gfx10 and gfx11.
pub const DEFAULT_STACK_SIZE: u32 = 1024;
const MAX_STACK_SIZE: usize = 262_072;
static STACK_SIZE: AtomicU32 = AtomicU32::new(DEFAULT_STACK_SIZE);

/// How the host should wait. They are only kept: the CUDA driver decides.
static FLAGS: AtomicU32 = AtomicU32::new(0);

/// Opens the device, if the number is its own.
pub fn select(device: c_int) -> Result<&'static Limits> {
    let limits = runtime::opened()?.queues.limits();
    if device == 0 { Ok(limits) } else { Err(Status::InvalidDevice.into()) }
}

pub fn check(device: c_int) -> Result<()> {
    select(device).map(drop)
}

/// An answer that is fixed, provided that the device exists.
pub fn answer<T>(out: Out<T>, device: c_int, value: T) -> Result<()> {
    out.with(|| select(device).map(|_| value))
}

pub fn check_context(context: Handle) -> Result<()> {
    if context == CONTEXT { check(0) } else { Err(Status::InvalidContext.into()) }
}

pub fn flags() -> u32 {
    FLAGS.load(Relaxed)
}

pub fn set_flags(flags: u32) -> Result<()> {
    const SCHEDULE: u32 = 7;
    require(flags < 0x20 && (flags & SCHEDULE).count_ones() <= 1).map(|()| FLAGS.store(flags & SCHEDULE, Relaxed))
}

pub fn wait() -> Result<()> {
    let deferred = lock(&runtime::opened()?.allocations).take_deferred();
    runtime::synchronize(|queues| queues.wait_for_all())?;
    deferred.into_iter().try_for_each(allocations::deallocate)
}

pub fn reset() -> Result<()> {
    wait()?;
    memory::release_all()?;
    runtime::get()?.streams.clear();
    runtime::get()?.events.clear();
    loaded::get()?.unload_all()
}

/// Unlike a name, an id that is cut short is an error.
pub fn bus_id(out: Out<u8>, size: c_int, device: c_int) -> Result<()> {
    let [domain, bus, slot] = select(device)?.pci;
    let id = format!("{domain:04x}:{bus:02x}:{slot:02x}.0");
    out.set_text(&id, size).and(require(id.len() < size as usize))
}

pub fn limit(which: c_int) -> Result<usize> {
    const LIMIT_STACK_SIZE: c_int = 0;
    check(0)?;
    if which == LIMIT_STACK_SIZE { Ok(STACK_SIZE.load(Relaxed) as usize) } else { Err(Status::UnsupportedLimit.into()) }
}

pub fn set_limit(which: c_int, value: usize) -> Result<()> {
    limit(which)?;
    require(value <= MAX_STACK_SIZE)?;
    let (bytes, mut launcher) = (value.next_multiple_of(16) as u32, lock(&runtime::get()?.launcher));
    STACK_SIZE.store(bytes, Relaxed);
    launcher.set_stack_size(bytes);
    Ok(())
}

/// A late release of the major version that the program was built for, as `HIP_VERSION` spells it.
pub fn version() -> c_int {
    match library::major() {
        ..=5 => 50_700_000,
        6 => 60_400_000,
        _ => 70_100_000,
    }
}

pub fn entry_point(name: In<u8>, out: Out<usize>, version: c_int, flags: u64, found: Out<c_int>) -> Result<()> {
    const PER_THREAD_STREAM: u64 = 2;
    let name = name.text()?.to_bytes();
    let revision = if version >= 600 { "R0600" } else { "" };
    let spellings = [if flags == PER_THREAD_STREAM { "_spt" } else { revision }, revision, ""];
    let look_up = |suffix: &str| library::symbol(&CString::new([name, suffix.as_bytes()].concat()).ok()?);
    let address =
        spellings.into_iter().find_map(look_up).filter(|_| name.starts_with(b"hip") || name.starts_with(b"__hip"));
    found.offer(address.is_none().into());
    out.set(address.unwrap_or(0)).and(require(address.is_some()))
}
