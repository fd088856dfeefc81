//! `rdna2ptx inspect`: a file in; its targets and kernels, and whether each translates, out as text or JSON.

use std::fmt;
use std::path::PathBuf;

use rayon::prelude::*;
use rdna2ptx::container::{Arg, ArgKind, Binary, CodeObject, Kernel, LazyObject, is_rdna};
use rdna2ptx::{Image, Options, translate};
use serde::Serialize;

use super::terminal::{self, escape};
use super::value::parse_arch;
use super::{Result, about, input, names};

/// List a file's targets and kernels, and whether each translates
#[derive(clap::Args)]
pub struct Inspect {
    /// A code object, an offload bundle, or a host executable or library with HIP code; `-` is standard input
    file: PathBuf,
    /// List only this target
    #[arg(long, value_name = "GFX", value_parser = parse_arch)]
    arch: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    targets: Vec<TargetReport<'a>>,
}

#[derive(Serialize)]
struct TargetReport<'a> {
    name: &'a str,
    rdna: bool,
    objects: usize,
    kernels: Vec<KernelReport>,
    /// Code objects that cannot be read.
    errors: Vec<String>,
}

#[derive(Serialize)]
struct KernelReport {
    name: String,
    demangled: String,
    object: usize,
    args: Vec<ArgReport>,
    wave_size: u32,
    lds: u32,
    scratch: u32,
    max_block_size: u32,
    translates: bool,
    reason: Option<String>,
}

#[derive(Serialize)]
struct ArgReport {
    name: Option<String>,
    kind: String,
    offset: u32,
    size: u32,
    #[serde(skip)]
    words: String,
}

impl Inspect {
    pub fn execute(self) -> Result<()> {
        let bytes = input::read(&self.file)?;
        let binary = Binary::parse(&bytes).map_err(about(&self.file))?;
        binary.rdna_targets().map_err(about(&self.file))?;
        let names = self.arch.as_deref().map_or_else(|| binary.targets(), |arch| vec![arch]);
        let target = |name| Ok(TargetReport::new(name, &binary.objects(name).map_err(about(&self.file))?));
        let report = Report { targets: names.into_iter().map(target).collect::<Result<_>>()? };
        match self.json {
            true => terminal::print_json(&serde_json::to_string_pretty(&report)?)?,
            false => terminal::print(&report.targets.iter().map(ToString::to_string).collect::<String>())?,
        }
        let first_error = report.targets.iter().flat_map(|target| &target.errors).next();
        first_error.map_or(Ok(()), |error| Err(about(&self.file)(error)))
    }
}

impl<'a> TargetReport<'a> {
    fn new(name: &'a str, objects: &[LazyObject<'_>]) -> Self {
        let rdna = is_rdna(name);
        let mut report = Self { name, rdna, objects: objects.len(), kernels: Vec::new(), errors: Vec::new() };
        let readable = if rdna { objects } else { &[] };
        for (index, object) in terminal::progress(readable.len()).wrap_iter(readable.iter().enumerate()) {
            match object.parse() {
                Ok(object) => {
                    let kernels = object.kernels.par_iter().map(|kernel| KernelReport::new(index, &object, kernel));
                    report.kernels.par_extend(kernels);
                }
                Err(error) => report.errors.push(format!("code object {index}: {error}")),
            }
        }
        report
    }
}

impl KernelReport {
    fn new(index: usize, object: &CodeObject<'_>, kernel: &Kernel) -> Self {
        // The text is thrown away, so there is no point in printing the image into it.
        let options = Options { kernel: Some(kernel.name.clone()), image: Image::External, ..Options::default() };
        let reason = translate(object, &options).err().map(|error| error.to_string());
        Self {
            name: kernel.name.clone(),
            demangled: names::demangle(&kernel.name),
            object: index,
            args: kernel.explicit_args().map(ArgReport::new).collect(),
            wave_size: kernel.descriptor.wave_size(),
            lds: kernel.descriptor.lds_size,
            scratch: kernel.descriptor.scratch_size,
            max_block_size: kernel.max_block_size,
            translates: reason.is_none(),
            reason,
        }
    }
}

impl ArgReport {
    fn new(arg: &Arg) -> Self {
        let kind = match &arg.kind {
            ArgKind::Value => "value",
            ArgKind::Buffer => "buffer",
            ArgKind::DynamicLds => "lds",
            ArgKind::Opaque(kind) | ArgKind::Hidden(kind) => kind,
        };
        Self { name: arg.name.clone(), kind: kind.into(), offset: arg.offset, size: arg.size, words: arg.to_string() }
    }
}

impl fmt::Display for TargetReport<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        write!(f, "{}: {}, ", escape(self.name), counted(self.objects, "code object"))?;
        if !self.rdna {
            return writeln!(f, "not RDNA");
        }
        let translating = self.kernels.iter().filter(|kernel| kernel.translates).count();
        writeln!(f, "{}, {translating} translatable", counted(self.kernels.len(), "kernel"))?;
        self.errors.iter().try_for_each(|error| writeln!(f, "  {}", escape(error)))?;
        self.kernels.iter().try_for_each(|kernel| kernel.fmt(f))
    }
}

impl fmt::Display for KernelReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { wave_size, lds, scratch, max_block_size, .. } = self;
        writeln!(f, "  {}", escape(&self.demangled))?;
        if self.name != self.demangled {
            writeln!(f, "    symbol: {}", escape(&self.name))?;
        }
        let args: Vec<_> = self.args.iter().map(|arg| arg.words.as_str()).collect();
        writeln!(f, "    arguments: ({})", args.join(", "))?;
        writeln!(f, "    wave{wave_size}, LDS {lds} bytes, scratch {scratch} bytes, blocks of up to {max_block_size}")?;
        match &self.reason {
            None => writeln!(f, "    translates"),
            Some(reason) => writeln!(f, "    does not translate: {}", escape(reason)),
        }
    }
}
