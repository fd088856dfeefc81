//! The calls that allocate, register and free memory.

use std::ffi::c_int;

use rdna2ptx::device::Memory;

use super::{device, stream};
use crate::allocations::{Allocation, GRANULE, Origin, find, release, reserve};
use crate::error::{Result, require};
use crate::foreign::Out;
use crate::handles::Handle;
use crate::status::Status;
use crate::{lock, runtime};

pub fn allocate(out: Out<u64>, size: usize, kind: Memory, flags: u32) -> Result<()> {
    out.set(0)?;
    out.with(|| if size == 0 { Ok(0) } else { reserve(size, GRANULE, kind, Origin::Allocated, flags) })
}

/// The kind of memory that `hipExtMallocWithFlags` gives.
pub fn kind_for(flags: u32) -> Result<Memory> {
    /// The host uses signals too. The other flags say only how memory is cached and laid out.
    const SIGNAL: u32 = 2;
    const CONTIGUOUS: u32 = 4;
    require(flags <= CONTIGUOUS).map(|()| if flags == SIGNAL { Memory::Pinned } else { Memory::Device })
}

pub fn allocate_rows(out: Out<u64>, pitch: Out<usize>, width: usize, height: usize) -> Result<()> {
    let row = width.checked_next_multiple_of(GRANULE).ok_or(Status::OutOfMemory)?;
    pitch.set(row)?;
    allocate(out, row.checked_mul(height).ok_or(Status::OutOfMemory)?, Memory::Device, 0)
}

/// Memory that is there at once is also there in the stream's order.
pub fn allocate_in(out: Out<u64>, size: usize, stream: Handle) -> Result<()> {
    stream::get(stream)?;
    allocate(out, size, Memory::Device, 0)
}

/// Frees once all work is done.
pub fn free(start: u64) -> Result<()> {
    runtime::get()?;
    if start == 0 { Ok(()) } else { device::wait().and_then(|()| release(start, Origin::Allocated)) }
}

/// The stream may be waiting for the host, so the memory is freed by a later call that waits for all work. This is
/// that call once an eighth of the device's memory is pending.
pub fn free_async(start: u64, stream: Handle) -> Result<()> {
    let (runtime, _) = (runtime::get()?, stream::get(stream)?);
    if start == 0 {
        return Ok(());
    }
    let pending_bytes = lock(&runtime.allocations).defer_free(start)?;
    if pending_bytes > runtime.queues.limits().memory / 8 { device::wait() } else { Ok(()) }
}

pub fn register(start: u64, size: usize, flags: u32) -> Result<()> {
    let runtime = runtime::get()?;
    let end = start.checked_add(size as u64).filter(|&end| start != 0 && end != start).ok_or(Status::InvalidValue)?;
    let mut allocations = lock(&runtime.allocations);
    if allocations.overlapping(start..end).is_some() {
        return Err(Status::HostMemoryAlreadyRegistered.into());
    }
    // SAFETY: the program keeps the memory until it unregisters it, and it overlaps nothing.
    let device = unsafe { runtime.queues.map(start, size) }?;
    let (kind, origin) = (Memory::Pinned, Origin::Registered);
    allocations.insert(Allocation { start, size: size as u64, device, kind, origin, flags });
    Ok(())
}

pub fn unregister(start: u64) -> Result<()> {
    let runtime = runtime::get()?;
    runtime.queues.wait_for_all()?;
    lock(&runtime.allocations).take(start, Origin::Registered).ok_or(Status::HostMemoryNotRegistered)?;
    Ok(runtime.queues.unmap(start)?)
}

/// Gives back all that the program allocated or registered.
pub fn release_all() -> Result<()> {
    let all = lock(&runtime::get()?.allocations).all();
    all.into_iter().try_for_each(|Allocation { start, origin, .. }| match origin {
        Origin::Allocated => free(start),
        Origin::Registered => unregister(start),
        Origin::Variable(_) | Origin::ManagedVariable => Ok(()),
    })
}

pub fn measure(free: Out<u64>, total: Out<u64>) -> Result<()> {
    let queues = &runtime::get()?.queues;
    free.offer(queues.free_memory()?);
    total.offer(queues.limits().memory);
    Ok(())
}

/// Checks a hint that memory should be on a device or the host. It moves on demand all the same.
pub fn hint(start: u64, size: usize, place: c_int) -> Result<()> {
    const HOST: c_int = -1;
    device::check(if place == HOST { 0 } else { place })?;
    require(start != 0 && size > 0 && find(start)?.is_none_or(|found| size as u64 <= found.start + found.size - start))
}

pub fn advise(start: u64, size: usize, advice: c_int, place: c_int) -> Result<()> {
    const SET_READ_MOSTLY: c_int = 1;
    const UNSET_READ_MOSTLY: c_int = 2;
    hint(start, size, if matches!(advice, SET_READ_MOSTLY | UNSET_READ_MOSTLY) { 0 } else { place })
}
