//! Files that are mistaken for machine code: their bytes in, the refusal that says what they are out.

use super::ContainerError;

/// Text gives itself away within this many bytes.
const HEAD: usize = 1 << 16;

pub(super) fn refusal(bytes: &[u8]) -> ContainerError {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD)]);
    let has_line = |starts: &[&str]| {
        head.lines()
            .any(|line| starts.iter().any(|start| line.trim_start_matches([' ', '\t', '\u{feff}']).starts_with(start)))
    };
    match bytes.first_chunk() {
        Some(b"BC\xc0\xde" | b"\xde\xc0\x17\x0b") => ContainerError::Bitcode,
        Some(b"\x03\x02\x23\x07" | b"\x07\x23\x02\x03") => ContainerError::SpirV,
        Some(b"\x50\xed\x55\xba") => ContainerError::Cuda,
        _ if has_line(&[".version ", ".version\t"]) => ContainerError::Ptx,
        _ if has_line(&["target triple"]) => ContainerError::Bitcode,
        _ if has_line(&[".amdgcn_target", ".amdhsa_", "s_endpgm", "s_load_", "v_mov_"]) => ContainerError::Assembly,
        _ => ContainerError::Unrecognized,
    }
}
