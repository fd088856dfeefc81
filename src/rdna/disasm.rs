//! Listing a stretch of code.

use super::{Arch, Inst};

/// One line of a listing.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Line<'a> {
    /// Where the instruction is.
    pub address: u64,
    /// Its bytes.
    pub bytes: &'a [u8],
    /// Its text as `llvm-objdump` spells it, `.long` and the word where it is no instruction, or a tab and `...` for
    /// two or more words of zeros.
    pub text: &'a str,
}

/// Calls `line` for each instruction of `code`, which lies at `address`, and stops at its first error.
pub fn disassemble<E>(
    arch: Arch,
    wave_size: u32,
    code: &[u8],
    address: u64,
    mut line: impl FnMut(Line<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let (mut text, mut offset) = (String::new(), 0);
    while let Some(word) = code[offset..].first_chunk() {
        let address = address + offset as u64;
        text.clear();
        let zeros = code[offset..].iter().take_while(|&&byte| byte == 0).count() & !3;
        let size = match Inst::decode(arch, wave_size == 64, &code[offset..], address) {
            _ if zeros >= 8 => {
                text.push_str("\t...");
                zeros
            }
            Some(inst) => {
                inst.print(&mut text);
                inst.size.into()
            }
            None => {
                text = format!(".long {:#010x}", u32::from_le_bytes(*word));
                4
            }
        };
        line(Line { address, bytes: &code[offset..offset + size], text: &text })?;
        offset += size;
    }
    Ok(())
}
