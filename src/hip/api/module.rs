//! Where code comes from: the calls that clang puts in a program's constructors, and the module API.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rdna2ptx::device::Memory;

use super::copy::{self, INFERRED, When};
use super::device;
use crate::allocations::{self, Origin};
use crate::error::Result;
use crate::foreign::{In, Out};
use crate::handles::Handle;
use crate::status::Status;
use crate::{loaded, registered};

/// What clang passes to `__hipRegisterFatBinary`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Wrapper {
    magic: u32,
    version: u32,
    binary: In<u8>,
}

pub fn register(wrapper: In<Wrapper>) -> Result<Handle> {
    const MAGIC: u32 = u32::from_be_bytes(*b"HIPF");
    match wrapper.at(0)? {
        Wrapper { magic: MAGIC, version: 1, binary } => Ok(registered::get().add(binary)),
        Wrapper { magic, version, .. } => {
            Err(Status::InvalidImage.because(format_args!("a fat binary of the unknown kind {magic:#x}.{version}")))
        }
    }
}

/// A binary is normally unloaded later, but the program can observe when device destructors run.
pub fn unregister(module: Handle) -> Result<()> {
    let binary = registered::get().remove(module)?;
    if binary.has_destructor { device::wait().and_then(|()| loaded::get().map(drop)) } else { Ok(()) }
}

pub fn register_kernel(module: Handle, address: usize, name: In<u8>) -> Result<()> {
    registered::get().binary(module).map(|binary| binary.kernels.push((address, name)))
}

pub fn register_variable(module: Handle, address: usize, name: In<u8>) -> Result<()> {
    registered::get().binary(module).map(|binary| binary.variables.push((address, name)))
}

/// Host code may use a managed variable before any HIP call, so its memory is made at once.
pub fn register_managed(
    module: Handle,
    out: Out<u64>,
    first: u64,
    name: In<u8>,
    size: usize,
    align: u32,
) -> Result<()> {
    let memory = allocations::reserve(size, align as usize, Memory::Managed, Origin::ManagedVariable, 0)?;
    copy::copy(memory, first, size, INFERRED, When::Now(0))?;
    registered::get().binary(module)?.managed.push((memory, name.text()?.into()));
    out.set(memory)
}

pub fn load(image: In<u8>) -> Result<Handle> {
    loaded::get()?.load(image.image()?)
}

pub fn load_file(path: In<u8>) -> Result<Handle> {
    let path = Path::new(OsStr::from_bytes(path.text()?.to_bytes()));
    let unreadable = |error| Status::FileNotFound.because(format_args!("{}: {error}", path.display()));
    loaded::get()?.load(&std::fs::read(path).map_err(unreadable)?)
}

/// Waits before it locks anything, since queued work may wait for another thread's launch.
pub fn unload(module: Handle) -> Result<()> {
    device::wait()?;
    loaded::get()?.unload(module)
}

pub fn global(start: Out<u64>, size: Out<u64>, module: Handle, name: In<u8>) -> Result<()> {
    let variable = loaded::get()?.variable_named(module, name.text()?)?;
    start.offer(variable.start);
    size.offer(variable.end - variable.start);
    Ok(())
}
