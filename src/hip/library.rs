//! What this shared object can learn of itself from the dynamic loader.

use std::ffi::{CStr, c_int, c_void};
use std::sync::LazyLock;
use std::{mem, slice};

const NEWEST: u32 = 7;

static INFO: LazyLock<(&CStr, usize)> = LazyLock::new(|| {
    let info = query_address(major as *const c_void as usize);
    // SAFETY: the address is of this library, so the name lives as long as it does.
    (if info.dli_fname.is_null() { c"" } else { unsafe { CStr::from_ptr(info.dli_fname) } }, info.dli_fbase as usize)
});

/// The executable or library that contains an address. Every field is null if there is none.
pub fn query_address(address: usize) -> libc::Dl_info {
    // SAFETY: null is valid for every field, and the loader does not dereference `address`.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        libc::dladdr(address as *const c_void, &mut info);
        info
    }
}

/// The version of HIP that the program was built for, told by the name under which it loaded the library.
pub fn major() -> u32 {
    static MAJOR: LazyLock<u32> = LazyLock::new(|| {
        let path = INFO.0.to_string_lossy();
        path.rsplit_once(".so.").and_then(|(_, version)| version.split('.').next()?.parse().ok()).unwrap_or(NEWEST)
    });
    *MAJOR
}

/// The address of an exported call.
pub fn symbol(name: &CStr) -> Option<usize> {
    // SAFETY: both strings are terminated, and the library is already loaded for good.
    let address =
        unsafe { libc::dlsym(libc::dlopen(INFO.0.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD), name.as_ptr()) };
    (!address.is_null()).then_some(address as usize)
}

/// The library's ELF notes, which hold the linker's hash of it. They are read from memory, since the file may have been
/// replaced by another build.
pub fn notes() -> Vec<u8> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, notes: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded object, whose notes are mapped, and `notes` is the vector below.
        unsafe {
            let libc::dl_phdr_info { dlpi_addr: base, dlpi_phdr, dlpi_phnum, .. } = *info;
            let headers = slice::from_raw_parts(dlpi_phdr, dlpi_phnum.into());
            for note in headers.iter().filter(|header| base as usize == INFO.1 && header.p_type == libc::PT_NOTE) {
                let bytes = slice::from_raw_parts((base + note.p_vaddr) as *const u8, note.p_memsz as usize);
                (*notes.cast::<Vec<u8>>()).extend(bytes);
            }
        }
        0
    }
    let mut notes = Vec::new();
    LazyLock::force(&INFO);
    // SAFETY: `visit` is given the vector that it expects.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut notes).cast()) };
    notes
}
