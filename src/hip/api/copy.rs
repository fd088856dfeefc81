//! Copies and fills. As in AMD's runtime, the addresses decide the direction, whatever the program says it is.

use std::ffi::c_int;

use rdna2ptx::device::{Extent, Memory, Rows, Work};

use super::stream;
use crate::error::{Result, require};
use crate::handles::Handle;
use crate::status::Status;
use crate::{allocations, loaded, runtime};

/// `hipMemcpyDefault`.
pub const INFERRED: c_int = 4;
/// `hipMemcpyDeviceToDeviceNoCU`.
const WITHOUT_KERNELS: c_int = 1024;

/// The stream that a call uses, and whether it returns before the work is done.
#[derive(Clone, Copy)]
pub enum When {
    Now(Handle),
    Queued(Handle),
}

/// An address and a pitch.
type Side = (u64, usize);

/// Checks that rows which start in an allocation end in it.
fn rows((address, pitch): Side, Extent { width, height }: Extent) -> Result<Rows> {
    if width > pitch {
        return Err(Status::InvalidPitchValue.into());
    }
    let span = pitch.checked_mul(height - 1).and_then(|span| span.checked_add(width));
    let end = span.and_then(|span| address.checked_add(span as u64)).filter(|_| address != 0);
    let end = end.ok_or(Status::InvalidValue)?;
    let Some(found) = allocations::find(address)? else { return Ok(Rows { address, pitch, pageable: true }) };
    require(end <= found.start + found.size)?;
    Ok(Rows { address: found.device + (address - found.start), pitch, pageable: false })
}

/// The offset of an address into device memory. AMD's runtime does not wait for some work on that, even in a
/// synchronous call, so waiting here could deadlock with a kernel that waits for the host.
fn get_device_offset(address: u64) -> Result<Option<u64>> {
    Ok(allocations::find(address)?.filter(|found| found.kind == Memory::Device).map(|found| address - found.start))
}

pub fn copy(to: u64, from: u64, size: usize, direction: c_int, when: When) -> Result<()> {
    copy_rows((to, size), (from, size), size, 1, direction, when)
}

pub fn copy_rows(to: Side, from: Side, width: usize, height: usize, direction: c_int, when: When) -> Result<()> {
    let (When::Now(handle) | When::Queued(handle)) = when;
    let (queues, stream, size) = (&runtime::get()?.queues, stream::get(handle)?, Extent { width, height });
    if !matches!(direction, 0..=INFERRED | WITHOUT_KERNELS) {
        return Err(Status::InvalidMemcpyDirection.into());
    }
    if width == 0 || height == 0 {
        return Ok(());
    }
    let (to, from) = (rows(to, size)?, rows(from, size)?);
    // SAFETY: the program answers for its own memory, and that is not used past this call.
    unsafe { queues.copy(&stream.queue, to, from, size) }?;
    // HIP is done with pageable memory when any copy returns. CUDA only may be.
    let is_host_visible = |rows: Rows| get_device_offset(rows.address).map(|offset| offset.is_none());
    let is_synchronous = matches!(when, When::Now(_)) && (height > 1 || is_host_visible(to)? || is_host_visible(from)?);
    if is_synchronous || to.pageable || from.pageable {
        queues.wait(Work::Stream(&stream.queue))?;
    }
    Ok(())
}

/// The device address of `size` bytes at an offset into a variable.
fn within(symbol: usize, offset: usize, size: usize) -> Result<u64> {
    let variable = loaded::get()?.variable(symbol)?;
    require(offset.checked_add(size).is_some_and(|end| end as u64 <= variable.end - variable.start))?;
    Ok(variable.start + offset as u64)
}

pub fn to_symbol(symbol: usize, from: u64, size: usize, offset: usize, direction: c_int, when: When) -> Result<()> {
    copy(within(symbol, offset, size)?, from, size, direction, when)
}

pub fn from_symbol(to: u64, symbol: usize, size: usize, offset: usize, direction: c_int, when: When) -> Result<()> {
    copy(to, within(symbol, offset, size)?, size, direction, when)
}

/// Stores `count` copies of a pattern.
pub fn fill(to: u64, pattern: &[u8], count: usize, when: When) -> Result<()> {
    fill_rows((to, count.saturating_mul(pattern.len())), pattern, count, 1, when)
}

pub fn fill_rows(to: Side, pattern: &[u8], count: usize, height: usize, when: When) -> Result<()> {
    let (When::Now(handle) | When::Queued(handle)) = when;
    let (queues, stream) = (&runtime::get()?.queues, stream::get(handle)?);
    if count == 0 || height == 0 {
        return Ok(());
    }
    let size = Extent { width: count.saturating_mul(pattern.len()), height };
    let to = rows(to, size)?;
    require((to.address as usize | to.pitch).is_multiple_of(pattern.len()))?;
    queues.fill(&stream.queue, to, pattern, size)?;
    if matches!(when, When::Now(_)) && get_device_offset(to.address)? != Some(0) {
        queues.wait(Work::Stream(&stream.queue))?;
    }
    Ok(())
}
