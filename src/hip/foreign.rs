//! Pointers as a HIP program passes them. Only the program makes these values, and it answers for what they point to,
//! so their methods are safe.

use std::ffi::{CStr, c_char, c_int};
use std::io::{self, Read};

use rdna2ptx::container::{Binary, ContainerError};

use crate::error::{Result, require};
use crate::status::Status;

/// Where to put a result.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// For a `void*` whose type depends on the question.
    pub fn cast<U>(&self) -> Out<U> {
        Out(self.0.cast())
    }

    /// Computes the result only if there is a place for it.
    pub fn with(&self, result: impl FnOnce() -> Result<T>) -> Result<()> {
        require(!self.is_null())?;
        // SAFETY: see the top of the file.
        result().map(|value| unsafe { self.0.write_unaligned(value) })
    }

    pub fn set(&self, value: T) -> Result<()> {
        self.with(|| Ok(value))
    }

    /// For a result that the program may not want.
    pub fn offer(&self, value: T) {
        let _ = self.set(value);
    }
}

impl Out<u8> {
    /// Fills a buffer of `size` bytes with as much of the text as fits, and a terminator.
    pub fn set_text(&self, text: &str, size: c_int) -> Result<()> {
        require(!self.is_null() && size > 0)?;
        let bytes = text.bytes().take(size as usize - 1).chain([0]);
        bytes.enumerate().try_for_each(|(index, byte)| Self(self.0.wrapping_add(index)).set(byte))
    }
}

/// A value to read, or the first of an array.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }

    pub fn at(self, index: usize) -> Result<T> {
        // SAFETY: see the top of the file.
        require(!self.is_null()).map(|()| unsafe { self.0.add(index).read_unaligned() })
    }
}

/// The program keeps what these give alive for the call, or for as long as it stays registered.
impl In<u8> {
    pub fn slice(self, start: usize, length: usize) -> Result<&'static [u8]> {
        // SAFETY: see the top of the file.
        require(!self.is_null()).map(|()| unsafe { std::slice::from_raw_parts(self.0.add(start), length) })
    }

    pub fn text(self) -> Result<&'static CStr> {
        // SAFETY: see the top of the file.
        require(!self.is_null()).map(|()| unsafe { CStr::from_ptr(self.0.cast::<c_char>()) })
    }

    /// The code object or bundle that starts here. HIP passes no length, so its own headers must say.
    pub fn image(self) -> Result<&'static [u8]> {
        require(!self.is_null())?;
        let invalid = |error: ContainerError| Status::InvalidImage.because(error);
        self.slice(0, Binary::length(self).map_err(invalid)? as usize)
    }
}

impl Read for In<u8> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        buffer.copy_from_slice(self.slice(0, buffer.len()).map_err(|_| io::ErrorKind::InvalidInput)?);
        self.0 = self.0.wrapping_add(buffer.len());
        Ok(buffer.len())
    }
}

// SAFETY: what the registry keeps of these is constant data of the program.
unsafe impl Send for In<u8> {}

/// HIP's `dim3`, which is passed by value.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dim3(pub [u32; 3]);
