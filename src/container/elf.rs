//! ELF files: the device code of a host file, and the segments, symbols and relocations of a code object.

use std::borrow::Cow;
use std::ops::Range;

use object::elf::{self, FileHeader64, Rela64, SectionHeader64};
use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian, SymbolIndex};
use rustc_hash::FxHashMap;

use super::constructors::order_constructors;
use super::link::{self, Layout};
use super::{
    CodeObject, ContainerError, Function, IMAGE_SIZE_LIMIT, Relocation, Result, Segment, Variable, bundle, foreign,
    is_rdna, metadata, target,
};

pub(super) const MAGIC: &[u8; 4] = &elf::ELFMAG;

pub(super) const LE: LittleEndian = LittleEndian;
const EM_CUDA: u16 = 190;
const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;
pub(super) const R_AMDGPU_NONE: u32 = 0;
pub(super) const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;

/// How much longer than the file its image may be, up to the last stored byte. All that far is spelled out in PTX.
const GAP_LIMIT: u64 = 16 << 20;
/// Symbols share the ends of their names, but no linker shares each byte of the file among more than this many.
const NAME_SHARING: usize = 8;

type Header = FileHeader64<LittleEndian>;

/// The address of each kernel descriptor, by its symbol's name.
pub(super) type Descriptors<'a> = FxHashMap<&'a [u8], u64>;

impl<'a> CodeObject<'a> {
    /// Reads one RDNA code object, linked or not, borrowing its segments. For any other kind of file, start from
    /// [`Binary`](super::Binary).
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let elf = Elf::parse(bytes)?;
        let target = elf.target().ok_or(ContainerError::Unrecognized)?;
        if !is_rdna(&target) {
            return Err(ContainerError::NotRdna { held: vec![target] });
        }
        let version = elf.version()?;
        let layout = match elf.header.e_type(LE) {
            elf::ET_REL => link::link(&elf)?,
            _ => Layout { segments: elf.segments()?, relocations: elf.relocations()?, ..Layout::default() },
        };
        let (functions, variables, descriptors) = elf.symbols(&layout)?;
        let Layout { segments, mut relocations, .. } = layout;
        relocations.sort_by_key(|relocation| relocation.address);
        let (kernels, constructor, constructors, destructor) = Default::default();
        let mut object = Self {
            target,
            version,
            kernels,
            functions,
            variables,
            segments,
            relocations,
            constructor,
            constructors,
            destructor,
        };
        object.check_layout(bytes.len() as u64)?;
        metadata::read(&elf.metadata_notes()?, &descriptors, &mut object)?;
        order_constructors(&mut object, elf.find_init_array());
        Ok(object)
    }

    fn check_layout(&self, file_size: u64) -> Result<()> {
        let stored_end = |segment: &Segment<'_>| segment.address + segment.bytes.len() as u64;
        if self.segments.array_windows().any(|[low, high]| low.address + low.size > high.address) {
            Err(ContainerError::Malformed("two segments overlap".into()))
        } else if self.segments.iter().any(|s| !s.bytes.is_empty() && stored_end(s) > file_size + GAP_LIMIT) {
            Err(ContainerError::TooLarge { what: "the gap between the code object's segments", limit: GAP_LIMIT })
        } else if let Some(stray) = self.relocations.iter().find(|r| self.bytes_at(r.address, 8).is_none()) {
            Err(ContainerError::stray_relocation(stray.address))
        } else if self.relocations.array_windows().any(|[low, high]| low.address + 8 > high.address) {
            Err(ContainerError::Malformed("two relocations overlap".into()))
        } else {
            Ok(())
        }
    }
}

pub(super) struct Elf<'a> {
    pub bytes: &'a [u8],
    header: &'a Header,
    pub sections: SectionTable<'a, Header>,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if !bytes.starts_with(MAGIC) {
            return Err(foreign::refusal(bytes));
        }
        if bytes.len() < size_of::<Header>() {
            return Err(ContainerError::Truncated("the ELF header"));
        }
        let Some(header) = Header::parse(bytes).ok().filter(|header| header.is_little_endian()) else {
            return Err(ContainerError::Unsupported("an ELF file that is not 64-bit and little-endian".into()));
        };
        // The section table comes last, so this is where a file cut short shows.
        let table_size = u64::from(header.e_shnum(LE)) * u64::from(header.e_shentsize(LE));
        span(bytes, header.e_shoff(LE), table_size, "the ELF sections")?;
        let sections = header.sections(LE, bytes)?;
        if sections.is_empty() {
            return Err(ContainerError::Unsupported("an ELF file stripped of its section table".into()));
        }
        // Sections that shared their bytes would multiply the work of reading them.
        let sizes = sections.iter().filter_map(|section| Some(section.file_range(LE)?.1));
        if sizes.fold(0, u64::saturating_add) > bytes.len() as u64 {
            return Err(ContainerError::Malformed("its sections are larger than the file".into()));
        }
        Ok(Self { bytes, header, sections })
    }

    /// The processor, if this is a code object.
    pub fn target(&self) -> Option<String> {
        (self.header.e_machine(LE) == elf::EM_AMDGPU).then(|| target::from_elf_flags(self.header.e_flags(LE).0))
    }

    /// Where a host file keeps its offload bundles.
    pub fn fat_binary(&self) -> Result<Range<usize>> {
        let section = self.sections.section_by_name(LE, b".hip_fatbin");
        let (offset, size) = section.and_then(|(_, header)| header.file_range(LE)).ok_or_else(|| self.instead())?;
        span(self.bytes, offset, size, "the .hip_fatbin section")
    }

    /// What a host file without offload bundles has in their place.
    fn instead(&self) -> ContainerError {
        let names = || self.sections.iter().filter_map(|section| self.sections.section_name(LE, section).ok());
        if self.header.e_machine(LE).0 == EM_CUDA
            || names().any(|name| matches!(name, b".nv_fatbin" | b"__nv_relfatbin"))
        {
            ContainerError::Cuda
        } else if names().any(|name| name.starts_with(bundle::MAGIC) || name == b".llvm.offloading") {
            ContainerError::Bitcode
        } else {
            ContainerError::NoDeviceCode
        }
    }

    fn find_init_array(&self) -> Range<u64> {
        let section = self.sections.iter().find(|section| section.sh_type(LE) == elf::SHT_INIT_ARRAY);
        section.map_or(0..0, |section| section.sh_addr(LE)..section.sh_addr(LE).saturating_add(section.sh_size(LE)))
    }

    fn version(&self) -> Result<u32> {
        let ident = self.header.e_ident();
        if ident.os_abi.0 != ELFOSABI_AMDGPU_HSA {
            return Err(ContainerError::Unsupported("a code object for an ABI other than amdhsa".into()));
        }
        let version = u32::from(ident.abi_version) + 2;
        if !(4..=6).contains(&version) {
            return Err(ContainerError::Version(version));
        }
        Ok(version)
    }

    fn segments(&self) -> Result<Vec<Segment<'a>>> {
        let mut segments = Vec::new();
        for header in self.header.program_headers(LE, self.bytes)? {
            let (address, size) = (header.p_vaddr(LE), header.p_memsz(LE));
            if header.p_type(LE) != elf::PT_LOAD || size == 0 {
                continue;
            }
            if address.saturating_add(size) > IMAGE_SIZE_LIMIT {
                return Err(ContainerError::IMAGE_TOO_LARGE);
            }
            let stored = span(self.bytes, header.p_offset(LE), header.p_filesz(LE).min(size), "a segment")?;
            let executable = header.p_flags(LE).0 & elf::PF_X.0 != 0;
            segments.push(Segment { address, size, bytes: Cow::Borrowed(&self.bytes[stored]), executable });
        }
        segments.sort_by_key(|segment| segment.address);
        Ok(segments)
    }

    /// Reads both symbol tables: only the static one has local functions, and only the dynamic one survives `strip`.
    fn symbols(&self, layout: &Layout<'_>) -> Result<(Vec<Function>, Vec<Variable>, Descriptors<'a>)> {
        let (mut functions, mut variables, mut descriptors) = (Vec::new(), Vec::new(), Descriptors::default());
        let mut allowance = NAME_SHARING * self.bytes.len();
        for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
            let table = self.sections.symbols(LE, self.bytes, kind)?;
            for (index, symbol) in table.enumerate() {
                let Some(section) = table.symbol_section(LE, symbol, index)? else { continue };
                let name = table.symbol_name(LE, symbol)?;
                let overlapping = || ContainerError::Malformed("its symbols' names overlap".into());
                allowance = allowance.checked_sub(name.len()).ok_or_else(overlapping)?;
                let address = layout.sections.get(&section.0).unwrap_or(&0).wrapping_add(symbol.st_value(LE));
                if symbol.st_type() == elf::STT_FUNC {
                    functions.push((address, name, symbol.st_size(LE).min(IMAGE_SIZE_LIMIT)));
                } else if name.ends_with(b".kd") {
                    descriptors.insert(name, address);
                } else if symbol.st_type() == elf::STT_OBJECT && address < IMAGE_SIZE_LIMIT {
                    variables.push((address, name, symbol.st_size(LE).min(IMAGE_SIZE_LIMIT)));
                }
            }
        }
        for symbols in [&mut functions, &mut variables] {
            symbols.sort_unstable();
            symbols.dedup();
        }
        let variable = |(address, name, size)| Variable { name: String::from_utf8_lossy(name).into(), address, size };
        let function = |(address, name, size)| Function { name: String::from_utf8_lossy(name).into(), address, size };
        Ok((functions.into_iter().map(function).collect(), variables.into_iter().map(variable).collect(), descriptors))
    }

    /// The entries of a section of relocations, and the symbols that they refer to.
    pub fn relocation_table(
        &self,
        section: &SectionHeader64<LittleEndian>,
    ) -> Result<(&'a [Rela64<LittleEndian>], SymbolTable<'a, Header>)> {
        let without_addends = || ContainerError::Unsupported("a relocation table without addends".into());
        let (entries, link) = section.rela(LE, self.bytes)?.ok_or_else(without_addends)?;
        Ok((entries, self.sections.symbol_table_by_index(LE, self.bytes, link)?))
    }

    fn relocations(&self) -> Result<Vec<Relocation>> {
        let mut relocations = Vec::new();
        // Sections that are not loaded hold relocations that the linker has already applied.
        let loaded = self.sections.iter().filter(|section| section.sh_flags(LE).0 & elf::SHF_ALLOC.0 != 0);
        for section in loaded.filter(|s| [elf::SHT_REL, elf::SHT_RELA, elf::SHT_RELR].contains(&s.sh_type(LE))) {
            let (entries, table) = self.relocation_table(section)?;
            for entry in entries {
                let address = entry.r_offset(LE);
                let base = match entry.r_type(LE, false).0 {
                    R_AMDGPU_NONE => continue,
                    R_AMDGPU_RELATIVE64 => 0,
                    R_AMDGPU_ABS64 => {
                        let symbol = table.symbol(SymbolIndex(entry.r_sym(LE, false) as usize))?;
                        if symbol.is_undefined(LE) {
                            let name = String::from_utf8_lossy(table.symbol_name(LE, symbol)?);
                            return Err(ContainerError::UndefinedSymbol(name.into()));
                        }
                        if symbol.is_absolute(LE) {
                            return Err(ContainerError::Relocation { kind: R_AMDGPU_ABS64, address });
                        }
                        symbol.st_value(LE)
                    }
                    kind => return Err(ContainerError::Relocation { kind, address }),
                };
                relocations.push(Relocation { address, target: base.wrapping_add_signed(entry.r_addend(LE)) });
            }
        }
        Ok(relocations)
    }

    /// A code object linked from several files has a note from each.
    fn metadata_notes(&self) -> Result<Vec<&'a [u8]>> {
        let mut found = Vec::new();
        for section in self.sections.iter() {
            let Some(mut notes) = section.notes(LE, self.bytes)? else { continue };
            while let Some(note) = notes.next()? {
                if note.name() == b"AMDGPU" && note.n_type(LE).0 == NT_AMDGPU_METADATA {
                    found.push(note.desc());
                }
            }
        }
        Ok(found)
    }
}

fn span(bytes: &[u8], offset: u64, size: u64, what: &'static str) -> Result<Range<usize>> {
    match offset.checked_add(size) {
        Some(end) if end <= bytes.len() as u64 => Ok(offset as usize..end as usize),
        _ => Err(ContainerError::Truncated(what)),
    }
}
