//! The C library: bytes and a [`request`] in, a [`translation`] out. `rdna2ptx.h` is generated from these files.

mod request;
mod translation;

use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use rdna2ptx::container::CodeObject;

use request::{Options, Shader};
use translation::{Owned, Translation};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Translates a file's contents: a code object, an offload bundle, or a host executable or library with HIP code.
///
/// The result is never null. Look at its `error`, and give it to `rdna2ptx_free`. It keeps no pointer to the inputs.
///
/// # Safety
/// `bytes` points to `size` bytes. `options` is valid, or null for the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rdna2ptx_translate(
    bytes: *const c_void,
    size: usize,
    options: *const Options,
) -> *const Translation {
    // SAFETY: as the caller promises.
    contain(|| unsafe { request::read(options).translate_file(request::bytes(bytes, size)?) })
}

/// Translates a bare compute shader into one kernel, `main`, whose parameters are its user SGPRs, a word each.
///
/// The result is as for `rdna2ptx_translate`.
///
/// # Safety
/// `code` points to `size` bytes, and `shader` is valid. `options` is valid, or null for the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rdna2ptx_translate_shader(
    code: *const c_void,
    size: usize,
    shader: *const Shader,
    options: *const Options,
) -> *const Translation {
    contain(|| {
        // SAFETY: as the caller promises.
        let (request, code, shader) =
            unsafe { (request::read(options), request::bytes(code, size)?, request::read_shader(shader)?) };
        request.translate(CodeObject::from_raw(code, &shader)?, 1)
    })
}

/// Frees a translation, and all that it points to.
///
/// # Safety
/// `translation` is null, or came from this library and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rdna2ptx_free(translation: *const Translation) {
    if !translation.is_null() {
        // SAFETY: a translation is the first field of the box that `contain` made.
        drop(unsafe { Box::from_raw(translation.cast::<Owned>().cast_mut()) });
    }
}

/// The library's version, such as "0.1.0". It is not to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rdna2ptx_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Turns an error or a panic into a translation that reports it.
fn contain(body: impl FnOnce() -> Result<Owned>) -> *const Translation {
    let panicked = |_| Err("an internal error, which is a fault of rdna2ptx".into());
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(panicked);
    Box::into_raw(Box::new(outcome.unwrap_or_else(|error| Owned::failed(&error.to_string())))).cast()
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let translation = contain(|| panic!("on purpose"));
        // SAFETY: the translation is live until it is freed.
        unsafe {
            assert!(CStr::from_ptr((*translation).error).to_string_lossy().contains("internal error"));
            rdna2ptx_free(translation);
        }
    }

    #[test]
    fn the_header_is_current() {
        let config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
        let mut header = Vec::new();
        cbindgen::Builder::new().with_config(config).with_src("lib.rs").generate().unwrap().write(&mut header);
        if std::env::var_os("UPDATE_HEADER").is_some() {
            std::fs::write("rdna2ptx.h", &header).unwrap();
        }
        let saved = std::fs::read_to_string("rdna2ptx.h").unwrap();
        assert!(saved.lines().eq(str::from_utf8(&header).unwrap().lines()), "run this test with UPDATE_HEADER=1");
    }
}
