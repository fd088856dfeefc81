//! An unlinked code object's sections in, the image that a linker would make of them out.

use std::borrow::Cow;
use std::collections::BTreeMap;

use object::SymbolIndex;
use object::elf;
use object::read::elf::{Rela, SectionHeader, Sym};

use super::elf::{Elf, LE, R_AMDGPU_ABS64, R_AMDGPU_NONE};
use super::{ContainerError, IMAGE_SIZE_LIMIT, Relocation, Result, Segment};

const R_AMDGPU_REL32: u32 = 4;
const R_AMDGPU_REL64: u32 = 5;
const R_AMDGPU_GOTPCREL: u32 = 7;
const R_AMDGPU_GOTPCREL32_LO: u32 = 8;
const R_AMDGPU_GOTPCREL32_HI: u32 = 9;
const R_AMDGPU_REL32_LO: u32 = 10;
const R_AMDGPU_REL32_HI: u32 = 11;
const R_AMDGPU_REL16: u32 = 14;

/// What the loader needs of a code object, whoever linked it.
#[derive(Default)]
pub(super) struct Layout<'a> {
    pub segments: Vec<Segment<'a>>,
    pub relocations: Vec<Relocation>,
    /// Where each section went, by its index. A linked file needs none: its symbols hold addresses already.
    pub sections: BTreeMap<usize, u64>,
}

/// A place in one section that refers to a place in another.
struct Reference {
    kind: u32,
    section: usize,
    offset: u64,
    symbol: (usize, u64),
    addend: i64,
}

impl Reference {
    fn goes_through_table(&self) -> bool {
        (R_AMDGPU_GOTPCREL..=R_AMDGPU_GOTPCREL32_HI).contains(&self.kind)
    }
}

pub(super) fn link<'a>(elf: &Elf<'a>) -> Result<Layout<'a>> {
    let references = references(elf)?;
    let mut slots: Vec<_> = references.iter().filter(|r| r.goes_through_table()).map(|r| r.symbol).collect();
    slots.sort_unstable();
    slots.dedup();

    // Code comes first, so that its addresses are those of a listing. Zeros come last, where they need no room.
    let loaded = elf.sections.enumerate().filter(|(_, section)| section.sh_flags(LE).0 & elf::SHF_ALLOC.0 != 0);
    let (zeros, mut stored): (Vec<_>, Vec<_>) = loaded.partition(|(_, section)| section.sh_type(LE) == elf::SHT_NOBITS);
    let is_code = |flags: elf::SectionFlags| flags.0 & elf::SHF_EXECINSTR.0 != 0;
    stored.sort_by_key(|(_, section)| !is_code(section.sh_flags(LE)));
    let mut layout = Layout::default();
    for (index, section) in stored {
        let (bytes, align) = (section.data(LE, elf.bytes)?, section.sh_addralign(LE));
        let address = layout.place(bytes.into(), bytes.len() as u64, align, is_code(section.sh_flags(LE)))?;
        layout.sections.insert(index.0, address);
    }
    let table = layout.place(vec![0; 8 * slots.len()].into(), 8 * slots.len() as u64, 8, false)?;
    for (index, section) in zeros {
        let address = layout.place(Cow::Borrowed(&[]), section.sh_size(LE), section.sh_addralign(LE), false)?;
        layout.sections.insert(index.0, address);
    }

    for (address, &symbol) in (table..).step_by(8).zip(&slots) {
        layout.relocations.push(Relocation { address, target: layout.address(symbol)? });
    }
    for reference in references {
        let symbol = match slots.binary_search(&reference.symbol) {
            Ok(slot) if reference.goes_through_table() => table + 8 * slot as u64,
            _ => layout.address(reference.symbol)?,
        };
        let address = layout.address((reference.section, reference.offset))?;
        layout.apply(reference.kind, address, symbol.wrapping_add_signed(reference.addend))?;
    }
    Ok(layout)
}

fn references(elf: &Elf<'_>) -> Result<Vec<Reference>> {
    let mut references = Vec::new();
    for header in elf.sections.iter().filter(|header| [elf::SHT_REL, elf::SHT_RELA].contains(&header.sh_type(LE))) {
        let section = header.info_link(LE);
        // The others are of debugging information.
        if elf.sections.section(section)?.sh_flags(LE).0 & elf::SHF_ALLOC.0 == 0 {
            continue;
        }
        let (entries, table) = elf.relocation_table(header)?;
        for entry in entries.iter().filter(|entry| entry.r_type(LE, false).0 != R_AMDGPU_NONE) {
            let index = SymbolIndex(entry.r_sym(LE, false) as usize);
            let symbol = table.symbol(index)?;
            let Some(home) = table.symbol_section(LE, symbol, index)? else {
                let name = String::from_utf8_lossy(table.symbol_name(LE, symbol)?);
                return Err(ContainerError::UndefinedSymbol(name.into()));
            };
            let (kind, offset, addend) = (entry.r_type(LE, false).0, entry.r_offset(LE), entry.r_addend(LE));
            references.push(Reference {
                kind,
                section: section.0,
                offset,
                symbol: (home.0, symbol.st_value(LE)),
                addend,
            });
        }
    }
    Ok(references)
}

impl<'a> Layout<'a> {
    /// The address of an offset in a section.
    pub fn address(&self, (section, offset): (usize, u64)) -> Result<u64> {
        let base = self.sections.get(&section).map(|base| base.wrapping_add(offset));
        base.ok_or_else(|| ContainerError::Malformed("a symbol lies in a section that is not loaded".into()))
    }

    /// Adds a segment after the others, and gives its address.
    fn place(&mut self, bytes: Cow<'a, [u8]>, size: u64, align: u64, executable: bool) -> Result<u64> {
        let end = self.segments.last().map_or(0, |last| last.address + last.size);
        let address =
            end.checked_next_multiple_of(align.max(1)).filter(|at| at.saturating_add(size) <= IMAGE_SIZE_LIMIT);
        let address = address.ok_or(ContainerError::IMAGE_TOO_LARGE)?;
        self.segments.extend((size > 0).then_some(Segment { address, size, bytes, executable }));
        Ok(address)
    }

    fn apply(&mut self, kind: u32, address: u64, target: u64) -> Result<()> {
        let distance = target.wrapping_sub(address);
        let (value, size) = match kind {
            R_AMDGPU_ABS64 => {
                self.relocations.push(Relocation { address, target });
                return Ok(());
            }
            R_AMDGPU_REL64 => (distance, 8),
            R_AMDGPU_REL32 | R_AMDGPU_REL32_LO | R_AMDGPU_GOTPCREL | R_AMDGPU_GOTPCREL32_LO => (distance, 4),
            R_AMDGPU_REL32_HI | R_AMDGPU_GOTPCREL32_HI => (distance >> 32, 4),
            R_AMDGPU_REL16 if let Ok(words) = i16::try_from(distance as i64 / 4 - 1) => (words as u64, 2),
            _ => return Err(ContainerError::Relocation { kind, address }),
        };
        let after = self.segments.partition_point(|segment| segment.address <= address);
        let place = self.segments[..after].last_mut().and_then(|segment| {
            segment.bytes.to_mut().get_mut((address - segment.address) as usize..)?.get_mut(..size)
        });
        place.ok_or_else(|| ContainerError::stray_relocation(address))?.copy_from_slice(&value.to_le_bytes()[..size]);
        Ok(())
    }
}
