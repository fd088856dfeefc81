//! `disasm`: lists the code of a file, or of one kernel.

use std::fmt::Write;

use rdna2ptx::container::{Binary, CodeObject};
use rdna2ptx::rdna::disassemble;
use rdna2ptx::{Arch, TranslateError};

use super::input::{self, Input};
use super::{Result, about, terminal};

/// Text is passed on in pieces of about this size.
const CHUNK: usize = 1 << 16;

/// List the instructions, as llvm-objdump spells them
#[derive(clap::Args)]
pub struct Disasm {
    #[command(flatten)]
    input: Input,
}

impl Disasm {
    pub fn execute(self) -> Result<()> {
        let path = &self.input.file;
        let bytes = input::read(path)?;
        if let Some(shader) = self.input.shader(&bytes)? {
            return list(&shader, None);
        }
        let binary = Binary::parse(&bytes).map_err(about(path))?;
        let objects = self.input.objects(&binary)?;
        if self.input.kernel.is_some() {
            let (kernel, object) = self.input.find_kernel(&objects)?;
            return list(&object, object.kernel(&kernel).map(|kernel| kernel.address));
        }
        objects.iter().try_for_each(|object| list(&object.parse().map_err(about(path))?, None))
    }
}

/// Lists each function, or only the one at `only`, up to where the next one starts.
fn list(object: &CodeObject<'_>, only: Option<u64>) -> Result<()> {
    let arch = Arch::from_name(&object.target).ok_or_else(|| TranslateError::Target(object.target.clone()))?;
    let mut out = String::new();
    for segment in object.segments.iter().filter(|segment| segment.executable) {
        let end = segment.address + segment.bytes.len() as u64;
        let mut starts: Vec<u64> = object.functions.iter().map(|function| function.address).collect();
        starts.extend(object.kernels.iter().map(|kernel| kernel.address).chain([segment.address, end]));
        starts.retain(|start| (segment.address..=end).contains(start));
        starts.sort_unstable();
        starts.dedup();
        for &[start, end] in starts.array_windows().filter(|span| only.is_none_or(|address| address == span[0])) {
            let function = object
                .functions
                .binary_search_by_key(&start, |function| function.address)
                .map(|at| &object.functions[at]);
            let _ = writeln!(
                out,
                "\n{start:016x} <{}>:",
                terminal::escape(function.map_or(".text", |function| &function.name))
            );
            // A function that is no kernel has the wave size of the kernels around it.
            let nearest = object
                .kernels
                .partition_point(|kernel| kernel.address < start)
                .min(object.kernels.len().saturating_sub(1));
            let wave_size = object.kernels.get(nearest).map_or(32, |kernel| kernel.descriptor.wave_size());
            let end = function
                .ok()
                .filter(|function| only.is_some() && function.size > 0)
                .map_or(end, |function| end.min(start + function.size));
            let code = &segment.bytes[(start - segment.address) as usize..(end - segment.address) as usize];
            disassemble(arch, wave_size, code, start, |line| {
                let _ = writeln!(out, "\t{:58} // {:012X}", line.text, line.address);
                if out.len() < CHUNK { Ok(()) } else { terminal::print(out.drain(..).as_str()) }
            })?;
        }
    }
    terminal::print(&out)
}
