//! The FILE of a command: a path in; its bytes, the code objects of the chosen target, or one kernel out.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rdna2ptx::container::{Binary, CodeObject, ContainerError, LazyObject, RawShader, SIZE_LIMIT};

use super::value::{parse_arch, parse_number};
use super::{Result, about, names, terminal};

/// The options that say which code to work on.
#[derive(clap::Args)]
pub struct Input {
    /// A code object, an offload bundle, or a host executable or library with HIP code; `-` is standard input
    pub file: PathBuf,
    /// The AMD target to take from the file [default: the one that translates best]
    #[arg(long, value_name = "GFX", value_parser = parse_arch)]
    pub arch: Option<String>,
    /// The kernel, by its symbol or its demangled name
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// A lane's private memory, for recursion and for bare shaders [default: 16384]
    #[arg(long, value_name = "BYTES", value_parser = parse_number::<u32>)]
    scratch: Option<u32>,
    #[command(flatten, next_help_heading = "Bare shaders")]
    shader: Shader,
}

#[derive(clap::Args)]
struct Shader {
    /// FILE is only a compute shader's code
    #[arg(long, requires_all = ["arch", "wave", "rsrc1", "rsrc2"])]
    raw: bool,
    /// Lanes in a wave
    #[arg(long, value_name = "32|64", requires = "raw")]
    wave: Option<u32>,
    /// COMPUTE_PGM_RSRC1
    #[arg(long, value_name = "WORD", value_parser = parse_number::<u32>, requires = "raw")]
    rsrc1: Option<u32>,
    /// COMPUTE_PGM_RSRC2
    #[arg(long, value_name = "WORD", value_parser = parse_number::<u32>, requires = "raw")]
    rsrc2: Option<u32>,
    /// COMPUTE_PGM_RSRC3
    #[arg(long, value_name = "WORD", value_parser = parse_number::<u32>, requires = "raw")]
    rsrc3: Option<u32>,
    /// Take a first parameter, the guest's memory, and add to it each global address modulo 2^N
    #[arg(long, value_name = "N", requires = "raw")]
    guest_bits: Option<u32>,
}

pub type Bytes = Box<dyn Deref<Target = [u8]> + Send + Sync>;

/// Maps a file, so that only the pages of one target are ever read. A pipe, or `-` for standard input, is read whole.
pub fn read(path: &Path) -> Result<Bytes> {
    let open = || -> io::Result<Bytes> {
        if path == "-" {
            return read_stream(io::stdin());
        }
        let file = File::open(path)?;
        // SAFETY: the map is only read. As with any tool that maps its input, another process that truncates or
        // rewrites the file meanwhile can end this one.
        match unsafe { memmap2::Mmap::map(&file) } {
            Ok(map) if !map.is_empty() => Ok(Box::new(map)),
            _ => read_stream(file),
        }
    };
    open().map_err(about(path))
}

fn read_stream(stream: impl Read) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    if stream.take(SIZE_LIMIT + 1).read_to_end(&mut bytes)? as u64 > SIZE_LIMIT {
        return Err(io::Error::other(format!("a stream may have {} MiB; give a file's path", SIZE_LIMIT >> 20)));
    }
    Ok(Box::new(bytes))
}

impl Input {
    /// The file as a code object, under `--raw`.
    pub fn shader<'a>(&self, bytes: &'a [u8]) -> Result<Option<CodeObject<'a>>> {
        let Shader { raw, wave, rsrc1, rsrc2, rsrc3, guest_bits } = self.shader;
        let [wave_size, rsrc1, rsrc2, rsrc3] = [wave, rsrc1, rsrc2, rsrc3].map(Option::unwrap_or_default);
        let shader =
            RawShader { target: self.arch.clone().unwrap_or_default(), wave_size, rsrc1, rsrc2, rsrc3, guest_bits };
        Ok(raw.then(|| CodeObject::from_raw(bytes, &shader)).transpose()?.map(|object| self.with_scratch(object)))
    }

    /// Gives `--scratch` to the kernels that do not say how much they need.
    pub fn with_scratch<'a>(&self, mut object: CodeObject<'a>) -> CodeObject<'a> {
        object.kernels.iter_mut().for_each(|kernel| kernel.stack = kernel.stack.and(self.scratch.or(kernel.stack)));
        object
    }

    /// The code objects of `--arch`, or else of the best target, which is then named on standard error.
    pub fn objects<'a>(&self, binary: &'a Binary<'_>) -> Result<Vec<LazyObject<'a>>> {
        let choose = || {
            let best = binary.best_target()?;
            let target = self.arch.as_deref().unwrap_or_else(|| {
                terminal::note(format_args!("target: {best}"));
                best
            });
            binary.objects(target)
        };
        choose().map_err(about(&self.file))
    }

    /// The symbol that `--kernel` means, or the only one, and the first code object that has it.
    pub fn find_kernel<'a>(&self, objects: &[LazyObject<'a>]) -> Result<(String, CodeObject<'a>)> {
        let list = |object: &LazyObject<'_>| -> std::result::Result<Vec<String>, ContainerError> {
            let CodeObject { kernels, constructors, .. } = object.parse()?;
            // The kernels that run constructors and destructors are only selected by name.
            let is_internal = |name: &String| constructors.contains(name) || name.starts_with("amdgcn.device.");
            let names = kernels.into_iter().map(|kernel| kernel.name);
            Ok(names.filter(|name| self.kernel.is_some() || !is_internal(name)).collect())
        };
        let lists: Vec<_> = objects.par_iter().map(list).collect();
        let all = lists.iter().flatten().flatten().map(String::as_str).collect();
        let name = names::select(all, self.kernel.as_deref()).map_err(|stop| {
            // A code object that cannot be read matters only if the kernel may be in it.
            lists.iter().find_map(|list| list.as_ref().err()).map_or(stop, about(&self.file))
        })?;
        let holds = |index: &usize| lists[*index].iter().flatten().any(|held| held == name);
        let holders: Vec<usize> = (0..objects.len()).filter(holds).collect();
        if holders.len() > 1 {
            terminal::note(format_args!("{} code objects have this kernel; taking the first", holders.len()));
        }
        Ok((name.into(), self.with_scratch(objects[holders[0]].parse().map_err(about(&self.file))?)))
    }
}
