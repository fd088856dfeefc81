//! The opaque pointers that stand for streams, events, modules and functions. They are numbers that are never used
//! twice, so a stale one is an error and not a crash.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::lock;
use crate::status::Status;

pub type Handle = usize;

/// A new handle. It looks like an aligned pointer, and is the address of nothing in the program.
pub fn fresh() -> Handle {
    static NEXT: AtomicUsize = AtomicUsize::new(0x3c00_0000_0000);
    NEXT.fetch_add(16, Relaxed)
}

pub struct Handles<T>(Mutex<FxHashMap<Handle, Arc<T>>>);

impl<T> Handles<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn insert(&self, value: T) -> Handle {
        let handle = fresh();
        lock(&self.0).insert(handle, Arc::new(value));
        handle
    }

    pub fn get(&self, handle: Handle) -> Result<Arc<T>> {
        Ok(lock(&self.0).get(&handle).cloned().ok_or(Status::InvalidHandle)?)
    }

    pub fn remove(&self, handle: Handle) -> Result<()> {
        let removed = lock(&self.0).remove(&handle);
        Ok(removed.map(drop).ok_or(Status::InvalidHandle)?)
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}
