//! The address map, and the allocations of global and constant memory.
//!
//! No space starts at 0, and the generic windows are unrelated to one another, so that an address used in the wrong
//! space, or without its base, faults. They lie where Linux maps nothing, so host memory can keep its own addresses.

use std::alloc::{Layout, alloc_zeroed};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::noise::extend_with_garbage;
use crate::device::DeviceError;
use crate::ptx::syntax::Space;

pub const SHARED_START: u32 = 0x400;
pub const LOCAL_START: u32 = 0x00f0_0000;
/// An entry's parameters lie [`PARAM_STRIDE`] apart, so that no access spans two.
pub const PARAM_START: u64 = 0x1000_0000;
pub const PARAM_STRIDE: u64 = 1 << 16;
/// Function `i` of a module has the address `CODE_START + 16 * i`.
pub const CODE_START: u64 = 0x3d00_0000_0000;
/// The first allocation crosses a multiple of 4 GiB, which shows up a lost carry in address arithmetic.
const HEAP_START: u64 = 0x3f00_ffff_ff00;
/// Unmapped bytes after each allocation.
const GAP: u64 = 1 << 20;
const WINDOW_BYTES: u64 = 1 << 31;
const WINDOWS: [(Space, u64); 3] =
    [(Space::Shared, 0x3e15_0000_0000), (Space::Local, 0x3e6c_0000_0000), (Space::Param, 0x3ea3_0000_0000)];

/// What to add to an address in `space` to make it generic.
pub fn window(space: Space) -> u64 {
    WINDOWS.iter().find(|window| window.0 == space).map_or(0, |window| window.1)
}

/// The space of a generic address. Constant memory counts as global.
pub fn space_of(address: u64) -> Space {
    WINDOWS.iter().find(|window| address.wrapping_sub(window.1) < WINDOW_BYTES).map_or(Space::Global, |window| window.0)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Host,
    /// A module's `.global` or `.const` variable.
    Module(Space),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Undefined,
    Zeros,
}

pub struct Allocation {
    pub start: u64,
    pub owner: Owner,
    pub bytes: Bytes,
}

/// The contents of an allocation: the heap's own, or memory that the host uses too.
pub struct Bytes {
    place: NonNull<[u8]>,
    /// What `place` points into, unless the host owns that.
    _owner: Vec<u8>,
}

// SAFETY: this is a buffer like a `Vec`. Ordering the host's use of it against a kernel's is the host's task.
unsafe impl Send for Bytes {}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: `place` is valid for as long as the allocation is in the heap.
        unsafe { self.place.as_ref() }
    }
}

impl DerefMut for Bytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { self.place.as_mut() }
    }
}

/// Like `vec![0; size]`, whose pages cost nothing until they are written, but failure is an error.
fn allocate_zeros(size: usize) -> Result<Vec<u8>, DeviceError> {
    let layout = Layout::array::<u8>(size.max(1)).ok();
    // SAFETY: the layout is not empty, and is that of a vector of this capacity, whose bytes are all initialized.
    let bytes = layout.and_then(|layout| unsafe {
        Some(Vec::from_raw_parts(NonNull::new(alloc_zeroed(layout))?.as_ptr(), size, layout.size()))
    });
    bytes.ok_or_else(|| DeviceError::OutOfMemory(format!("cannot allocate {size} bytes")))
}

/// A panic is reported by the call or the task that caused it, and leaves the data usable.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The heap, behind a fair lock: a kernel that unlocks it cannot lock it again before a thread that was waiting.
#[derive(Default)]
pub struct SharedHeap {
    turnstile: Mutex<()>,
    heap: Mutex<Heap>,
}

impl SharedHeap {
    pub fn lock(&self) -> MutexGuard<'_, Heap> {
        let _turnstile = lock(&self.turnstile);
        lock(&self.heap)
    }
}

/// Allocations in ascending order. An address is never used twice, so a use after `free` faults.
#[derive(Default)]
pub struct Heap {
    allocations: Vec<Allocation>,
    used: u64,
}

impl Heap {
    pub fn allocate(&mut self, size: usize, align: u32, owner: Owner, contents: Contents) -> Result<u64, DeviceError> {
        let mut bytes = allocate_zeros(size)?;
        let start = (HEAP_START + self.used).next_multiple_of(align.max(256).into());
        if contents == Contents::Undefined {
            bytes.clear();
            extend_with_garbage(&mut bytes, size, start);
        }
        self.used = start + size as u64 + GAP - HEAP_START;
        self.insert(Allocation { start, owner, bytes: Bytes { place: bytes.as_mut_slice().into(), _owner: bytes } });
        Ok(start)
    }

    /// Allocates pages that have the same address for the host and for kernels.
    pub fn allocate_on_host(&mut self, size: usize) -> Result<u64, DeviceError> {
        const PAGE: usize = 4096;
        let mut bytes = allocate_zeros(size.saturating_add(PAGE))?;
        let start = (bytes.as_mut_ptr() as u64).next_multiple_of(PAGE as u64);
        // SAFETY: the range is inside `bytes`.
        unsafe { self.borrow(start, size, bytes) };
        Ok(start)
    }

    /// Adds host memory at its own address. It must stay valid until it is freed, which holding `owner` may ensure.
    pub unsafe fn borrow(&mut self, start: u64, size: usize, owner: Vec<u8>) {
        if let Some(place) = NonNull::new(std::ptr::slice_from_raw_parts_mut(start as *mut u8, size)) {
            self.insert(Allocation { start, owner: Owner::Host, bytes: Bytes { place, _owner: owner } });
        }
    }

    fn insert(&mut self, allocation: Allocation) {
        self.allocations.insert(self.allocations.partition_point(|other| other.start < allocation.start), allocation);
    }

    /// Whether the heap has ever given out an address like this one.
    pub fn spans(&self, address: u64) -> bool {
        address.wrapping_sub(HEAP_START) < self.used
    }

    pub fn in_use(&self) -> u64 {
        self.allocations.iter().filter(|found| self.spans(found.start)).map(|found| found.bytes.len() as u64).sum()
    }

    pub fn free(&mut self, start: u64) -> Result<(), DeviceError> {
        match self.allocations.binary_search_by_key(&start, |allocation| allocation.start) {
            Ok(index) if self.allocations[index].owner == Owner::Host => {
                self.allocations.remove(index);
                Ok(())
            }
            _ => Err(DeviceError::Invalid(format!("{start:#x} is not the start of an allocation"))),
        }
    }

    /// The allocation that `address` is in, or runs a little past.
    pub fn near(&mut self, address: u64) -> Option<&mut Allocation> {
        let index = self.allocations.partition_point(|allocation| allocation.start <= address).checked_sub(1)?;
        Some(&mut self.allocations[index]).filter(|found| address - found.start < found.bytes.len() as u64 + GAP)
    }

    pub fn bytes(&mut self, address: u64, length: usize) -> Result<&mut [u8], DeviceError> {
        self.near(address)
            .and_then(|found| found.bytes.get_mut((address - found.start) as usize..)?.get_mut(..length))
            .ok_or_else(|| {
                DeviceError::Invalid(format!("{length} bytes at {address:#x} are not inside one allocation"))
            })
    }
}
