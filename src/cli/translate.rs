//! `rdna2ptx translate`: a file in; a PTX file, or a directory of one for each code object, out.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rdna2ptx::container::{Binary, LazyObject};
use rdna2ptx::{Module, Observers, Options, translate};

use super::input::{self, Input};
use super::output::{Staging, write_files};
use super::value::{parse_align, parse_shape, parse_sm};
use super::{Result, Stop, about, terminal};

/// Write the PTX of a file's kernels
#[derive(clap::Args)]
pub struct Translate {
    #[command(flatten)]
    input: Input,
    /// The PTX file, or a directory if FILE holds several code objects [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The NVIDIA target
    #[arg(long, value_parser = parse_sm, default_value_t = Options::default().sm)]
    sm: u32,
    /// Promise the workgroup's shape
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_shape)]
    block: Option<[u32; 3]>,
    /// Promise the alignment of every pointer argument
    #[arg(long, value_name = "BYTES", value_parser = parse_align, default_value_t = 1)]
    align: u32,
    /// Promise the bytes of dynamic LDS
    #[arg(long, value_name = "BYTES")]
    shared: Option<u32>,
    /// Promise that no byte is reached through two pointer arguments
    #[arg(long)]
    disjoint: bool,
    /// Promise who else may synchronize with a launch while it runs
    #[arg(long, value_enum, default_value_t)]
    observers: Observers,
    /// Write the kernels that translate, and list the others
    #[arg(long)]
    keep_going: bool,
    /// Give the plain lockstep translation
    #[arg(long)]
    no_opt: bool,
    /// Name, after each PTX instruction, the RDNA instruction that it came from
    #[arg(long)]
    annotate: bool,
    /// Print the IR on standard error after each run of this pass, or of `all`
    #[arg(long, value_name = "PASS")]
    dump_after: Option<String>,
}

impl Translate {
    pub fn execute(self) -> Result<()> {
        let path = &self.input.file;
        let bytes = input::read(path)?;
        if let Some(shader) = self.input.shader(&bytes)? {
            return report(&self.write_one(translate(&shader, &self.options())?)?);
        }
        let binary = Binary::parse(&bytes).map_err(about(path))?;
        let objects = self.input.objects(&binary)?;
        let failures = if self.input.kernel.is_some() {
            let (kernel, object) = self.input.find_kernel(&objects)?;
            self.write_one(translate(&object, &Options { kernel: Some(kernel), ..self.options() })?)?
        } else if let [object] = objects[..] {
            self.write_one(translate(&self.input.with_scratch(object.parse().map_err(about(path))?), &self.options())?)?
        } else {
            let count = objects.len();
            let usage = || Stop::Usage(format!("{} holds {count} code objects: give -o DIRECTORY", path.display()));
            self.write_many(&objects, self.destination().ok_or_else(usage)?)?
        };
        report(&failures)
    }

    /// `None` for standard output.
    fn destination(&self) -> Option<&Path> {
        self.output.as_deref().filter(|&path| path != "-")
    }

    fn options(&self) -> Options {
        let Self { sm, block, align, shared, disjoint, keep_going, no_opt, annotate, .. } = *self;
        let dump_after = self.dump_after.clone();
        Options {
            sm,
            block,
            align,
            dynamic_lds: shared,
            disjoint,
            observers: self.observers,
            keep_going,
            optimize: !no_opt,
            annotate,
            dump_after,
            ..Options::default()
        }
    }

    fn write_one(&self, module: Module) -> Result<Vec<String>> {
        terminal::dump(&module.dump);
        match self.destination() {
            None => terminal::print(&module.ptx)?,
            Some(out) if out.is_dir() => write_files(&[(&out.join(file_name(0)), module.ptx.as_bytes())])?,
            Some(out) => write_files(&[(out, module.ptx.as_bytes())])?,
        }
        Ok(module.failures.iter().map(ToString::to_string).collect())
    }

    /// Each module goes to disk as soon as it is made, so memory holds only those in progress.
    fn write_many(&self, objects: &[LazyObject<'_>], directory: &Path) -> Result<Vec<String>> {
        let staging = Staging::new(directory).map_err(about(directory))?;
        let (options, progress) = (self.options(), terminal::progress(objects.len()));
        let write = |(index, object): (usize, &LazyObject<'_>)| -> Result<Vec<String>> {
            let place = |error: &dyn std::error::Error| format!("code object {index}: {error}");
            let parsed = object.parse().map_err(|error| place(&error));
            let module = parsed.and_then(|object| {
                translate(&self.input.with_scratch(object), &options).map_err(|error| place(&error))
            });
            progress.inc(1);
            match module {
                Ok(module) => {
                    terminal::dump(&module.dump);
                    staging.write(&file_name(index), module.ptx.as_bytes()).map_err(about(directory))?;
                    Ok(module.failures.iter().map(|error| place(error)).collect())
                }
                Err(message) if self.keep_going => Ok(vec![message]),
                Err(message) => Err(Stop::Failed(message)),
            }
        };
        let results = objects.par_iter().enumerate().map(write);
        let failures = if self.keep_going {
            results.collect::<Result<Vec<_>>>()?.concat()
        } else {
            // The first in the file, not the first in time, so that the message is the same on every run.
            results.find_first(Result::is_err).transpose()?.unwrap_or_default()
        };
        staging.commit().map_err(about(directory))?;
        Ok(failures)
    }
}

fn report(failures: &[String]) -> Result<()> {
    failures.iter().for_each(terminal::error);
    match failures.len() {
        0 => Ok(()),
        count => Err(Stop::Failed(format!("{count} failed to translate; the rest were written"))),
    }
}

/// Named by position, since a code object has no name and its symbols are not safe in a path.
fn file_name(index: usize) -> PathBuf {
    format!("{index:03}.ptx").into()
}
