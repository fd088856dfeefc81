//! A replacement for AMD's `libamdhip64`, on rdna2ptx's launcher. `docs/hip.md` describes it for users.
//!
//! [`exports`] is the table of HIP's calls, each a line that leads into [`api`]. The program's code is [`registered`]
//! until a kernel is needed, and then [`loaded`]. The [`runtime`] owns the device and its [`allocations`], and the
//! [`cache`] keeps PTX.

#![cfg(target_os = "linux")]

mod allocations;
mod api;
mod cache;
mod error;
mod exports;
mod foreign;
mod handles;
mod library;
mod loaded;
mod observers;
mod registered;
mod runtime;
mod selection;
mod settings;
mod status;
mod target;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic has already been reported as an error of its call, and later calls may well work.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
