//! Questions about an address.

use std::ffi::c_int;

use rdna2ptx::device::Memory;

use crate::allocations::{Allocation, find};
use crate::error::Result;
use crate::foreign::Out;
use crate::library;
use crate::status::Status;

/// `hipPointerAttribute_t`.
#[derive(Default)]
#[repr(C)]
pub struct Attributes {
    kind: c_int,
    device: c_int,
    device_pointer: u64,
    host_pointer: u64,
    is_managed: c_int,
    flags: u32,
}

fn known(address: u64) -> Result<Allocation> {
    Ok(find(address)?.ok_or(Status::InvalidValue)?)
}

/// HIP 6 renumbered `hipMemoryType`, and HIP 5 first had no number for managed memory.
fn memory_type(kind: Memory) -> c_int {
    match (library::major(), kind) {
        (5, kind) => (kind == Memory::Device).into(),
        (_, Memory::Pinned) => 1,
        (_, Memory::Device) => 2,
        (_, Memory::Managed) => 3,
    }
}

fn describe(address: u64, found: Allocation) -> Attributes {
    Attributes {
        kind: memory_type(found.kind),
        device: 0,
        device_pointer: found.device + (address - found.start),
        host_pointer: if found.kind == Memory::Device { 0 } else { address },
        is_managed: (found.kind == Memory::Managed).into(),
        flags: found.flags,
    }
}

pub fn attributes(address: u64) -> Result<Attributes> {
    const INVALID_DEVICE: c_int = -2;
    if library::major() > 5 && find(address)?.is_none() {
        return Ok(Attributes { device: INVALID_DEVICE, ..Attributes::default() });
    }
    Ok(describe(address, known(address)?))
}

/// One `hipPointer_attribute`. The headers give no types, so each has the width that AMD's runtime writes.
pub fn attribute(out: Out<u64>, which: c_int, address: u64) -> Result<()> {
    let found = known(address)?;
    let all = describe(address, found);
    match which {
        // Here managed memory counts as the host's.
        2 if found.kind == Memory::Managed => out.cast().set(memory_type(Memory::Pinned)),
        2 => out.cast().set(all.kind),
        3 => out.set(all.device_pointer),
        4 if all.host_pointer == 0 => Err(Status::InvalidValue.into()),
        4 => out.set(all.host_pointer),
        8 => out.cast().set(all.is_managed != 0),
        9 => out.cast().set(all.device),
        11 => out.set(found.start),
        12 => out.cast().set(found.size as u32),
        _ => Err(Status::NotSupported.because(format_args!("attribute {which} is not supported"))),
    }
}

pub fn range(start: Out<u64>, size: Out<u64>, address: u64) -> Result<()> {
    let found = find(address)?.ok_or(Status::NotFound)?;
    start.offer(found.start);
    size.offer(found.size);
    Ok(())
}

fn on_host(address: u64) -> Result<Attributes> {
    let found = find(address)?.filter(|found| found.kind != Memory::Device);
    Ok(describe(address, found.ok_or(Status::InvalidValue)?))
}

pub fn device_address(host: u64) -> Result<u64> {
    Ok(on_host(host)?.device_pointer)
}

pub fn host_flags(host: u64) -> Result<u32> {
    Ok(on_host(host)?.flags)
}
