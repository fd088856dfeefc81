//! The map of all memory that the device can reach, which copies and queries consult, and the making and freeing of it.

use std::collections::BTreeMap;
use std::ops::Range;

use rdna2ptx::device::{DeviceError, DevicePtr, Memory, ProgramId};

use crate::api::device;
use crate::error::Result;
use crate::status::Status;
use crate::{lock, runtime};

/// Both vendors hand out memory in steps of at least this, and kernels that read a little past an end rely on it.
pub const GRANULE: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Allocated,
    Registered,
    Variable(ProgramId),
    ManagedVariable,
}

#[derive(Clone, Copy)]
pub struct Allocation {
    pub start: u64,
    pub size: u64,
    /// Where kernels find the start. Only registered memory can have two addresses.
    pub device: DevicePtr,
    pub kind: Memory,
    pub origin: Origin,
    pub flags: u32,
}

#[derive(Default)]
pub struct Allocations {
    /// By start address.
    live: BTreeMap<u64, Allocation>,
    /// The device addresses of those that the host can access too: the end of each, by its start.
    host_ranges: BTreeMap<DevicePtr, DevicePtr>,
    /// What `hipFreeAsync` has freed and queued work may still use, and its total size.
    deferred: Vec<Allocation>,
    deferred_bytes: u64,
}

impl Allocations {
    pub fn insert(&mut self, allocation: Allocation) {
        self.live.insert(allocation.start, allocation);
        if allocation.kind != Memory::Device {
            self.host_ranges.insert(allocation.device, allocation.device + allocation.size);
        }
    }

    pub fn has_host_memory(&self) -> bool {
        !self.host_ranges.is_empty()
    }

    /// Whether a kernel may reach host memory from `pointer`. One that is in no allocation may have been offset out of one.
    pub fn may_point_to_host(&self, pointer: DevicePtr) -> bool {
        const MAX_OFFSET: u64 = 1 << 32;
        let nearest = self.host_ranges.range(..pointer.saturating_add(MAX_OFFSET)).next_back();
        nearest.is_some_and(|(_, end)| pointer < end.saturating_add(MAX_OFFSET))
            && self.holding(pointer).is_none_or(|allocation| allocation.kind != Memory::Device)
    }

    pub fn all(&self) -> Vec<Allocation> {
        self.live.values().copied().collect()
    }

    pub fn overlapping(&self, range: Range<u64>) -> Option<Allocation> {
        self.live
            .range(..range.end)
            .next_back()
            .map(|(_, &last)| last)
            .filter(|last| last.start + last.size > range.start)
    }

    pub fn holding(&self, address: u64) -> Option<Allocation> {
        self.overlapping(address..address.saturating_add(1))
    }

    pub fn note_variable(&mut self, program: ProgramId, &Range { start, end }: &Range<DevicePtr>) {
        let (kind, origin) = (Memory::Device, Origin::Variable(program));
        self.insert(Allocation { start, size: end - start, device: start, kind, origin, flags: 0 });
    }

    pub fn forget_variables(&mut self, program: ProgramId) {
        self.live.retain(|_, allocation| allocation.origin != Origin::Variable(program));
    }

    pub fn managed_variable(&self, start: u64) -> Result<Range<DevicePtr>> {
        let found = self.live.get(&start).filter(|found| found.origin == Origin::ManagedVariable);
        Ok(start..start + found.ok_or(Status::InvalidSymbol)?.size)
    }

    pub fn take(&mut self, start: u64, origin: Origin) -> Option<Allocation> {
        self.live.get(&start).filter(|found| found.origin == origin)?;
        self.live.remove(&start).inspect(|allocation| _ = self.host_ranges.remove(&allocation.device))
    }

    /// Returns the total size that is deferred.
    pub fn defer_free(&mut self, start: u64) -> Result<u64> {
        let allocation = self.take(start, Origin::Allocated).ok_or(Status::InvalidValue)?;
        self.deferred.push(allocation);
        self.deferred_bytes += allocation.size.next_multiple_of(GRANULE as u64);
        Ok(self.deferred_bytes)
    }

    pub fn take_deferred(&mut self) -> Vec<Allocation> {
        self.deferred_bytes = 0;
        std::mem::take(&mut self.deferred)
    }
}

/// The allocation that holds an address.
pub fn find(address: u64) -> Result<Option<Allocation>> {
    Ok(lock(&runtime::opened()?.allocations).holding(address))
}

/// Only memory that is never freed may ask for more alignment than a granule's.
pub fn reserve(size: usize, align: usize, kind: Memory, origin: Origin, flags: u32) -> Result<u64> {
    let (runtime, align) = (runtime::get()?, align.max(GRANULE));
    let padded = size.checked_add(align - GRANULE).and_then(|size| size.checked_next_multiple_of(GRANULE));
    let padded = padded.ok_or(Status::OutOfMemory)?;
    let start = match runtime.queues.alloc(kind, padded) {
        Err(DeviceError::OutOfMemory(_)) if lock(&runtime.allocations).deferred_bytes > 0 => {
            device::wait()?;
            runtime.queues.alloc(kind, padded)?
        }
        result => result?,
    };
    let start = start.next_multiple_of(align as u64);
    let allocation = Allocation { start, size: size as u64, device: start, kind, origin, flags };
    lock(&runtime.allocations).insert(allocation);
    Ok(start)
}

/// Frees memory that no queued work uses.
pub fn release(start: u64, origin: Origin) -> Result<()> {
    let allocation = lock(&runtime::opened()?.allocations).take(start, origin).ok_or(Status::InvalidValue)?;
    deallocate(allocation)
}

/// The same, for an allocation that is no longer in the map.
pub fn deallocate(allocation: Allocation) -> Result<()> {
    // SAFETY: the program has said that it is done with the memory.
    Ok(unsafe { runtime::opened()?.queues.free(allocation.kind, allocation.start) }?)
}
