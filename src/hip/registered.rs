//! What a program's constructors register: its fat binaries, and the host addresses that stand for their symbols.
//!
//! Registering only notes addresses, so a library of any size loads at once. Constructors and destructors run under the
//! dynamic loader's lock, which the CUDA driver takes too, so nothing else is called while this table is locked.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::{Mutex, MutexGuard};

use rdna2ptx::device::DevicePtr;
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::foreign::In;
use crate::handles::{self, Handle};
use crate::status::Status;
use crate::{library, lock};

pub struct Registered {
    /// Handles ascend, so this is the order of registration.
    binaries: BTreeMap<Handle, FatBinary>,
    /// The binaries that were unregistered, until the loaded code hears of it.
    pub gone: Vec<Handle>,
    /// Whether [`take_preload_candidates`] has any to consider.
    pub has_new_binaries: bool,
}

/// A host address, and the name of the kernel or variable that it stands for.
type Symbol = (usize, In<u8>);

pub struct FatBinary {
    pub image: In<u8>,
    pub kernels: Vec<Symbol>,
    pub variables: Vec<Symbol>,
    /// The memory of each `__managed__` variable, and the name of the device's pointer to it.
    pub managed: Vec<(DevicePtr, CString)>,
    /// Whether it is loaded, and has device destructors to run when it is unregistered.
    pub has_destructor: bool,
}

pub fn get() -> MutexGuard<'static, Registered> {
    static REGISTERED: Mutex<Registered> =
        Mutex::new(Registered { binaries: BTreeMap::new(), gone: Vec::new(), has_new_binaries: false });
    lock(&REGISTERED)
}

/// The fat binaries of each executable or library that has at most `kernel_limit` kernels, if any is new.
pub fn take_preload_candidates(kernel_limit: usize) -> Vec<Handle> {
    let mut registered = get();
    if !std::mem::take(&mut registered.has_new_binaries) {
        return Vec::new();
    }
    let binaries: Vec<_> = registered.binaries.iter().map(|(&handle, b)| (handle, b.image, b.kernels.len())).collect();
    drop(registered);
    let mut files = FxHashMap::<usize, (Vec<Handle>, usize)>::default();
    for (handle, image, kernel_count) in binaries {
        let (handles, total) = files.entry(library::query_address(image.address()).dli_fbase as usize).or_default();
        handles.push(handle);
        *total += kernel_count;
    }
    files.into_values().filter(|file| file.1 <= kernel_limit).flat_map(|file| file.0).collect()
}

impl Registered {
    pub fn add(&mut self, image: In<u8>) -> Handle {
        let handle = handles::fresh();
        let (kernels, variables, managed) = Default::default();
        self.binaries.insert(handle, FatBinary { image, kernels, variables, managed, has_destructor: false });
        self.has_new_binaries = true;
        handle
    }

    pub fn remove(&mut self, handle: Handle) -> Result<FatBinary> {
        let binary = self.binaries.remove(&handle).ok_or(Status::InvalidHandle)?;
        self.gone.push(handle);
        Ok(binary)
    }

    pub fn binary(&mut self, handle: Handle) -> Result<&mut FatBinary> {
        Ok(self.binaries.get_mut(&handle).ok_or(Status::InvalidHandle)?)
    }

    pub fn images(&self) -> impl Iterator<Item = &[u8]> {
        self.binaries.values().filter_map(|binary| binary.image.image().ok())
    }

    /// The binary and the name that a host address was first registered with.
    pub fn find(&self, address: usize, list: fn(&FatBinary) -> &[Symbol]) -> Option<(Handle, CString)> {
        self.binaries.iter().find_map(|(&handle, binary)| {
            let (_, name) = list(binary).iter().find(|symbol| symbol.0 == address)?;
            Some((handle, name.text().ok()?.into()))
        })
    }
}
