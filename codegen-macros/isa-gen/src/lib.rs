//! The table compiler under both of rdna2ptx's generators.
//!
//! [`Isa::load`] reads a directory of RON tables and checks all of it, in stages:
//!
//! 1. `source` and `schema` read the files. `family` turns one entry into its many cases.
//! 2. `model` checks targets, encodings, PTX instructions and rows against each other.
//! 3. `template` type-checks semantics, helpers and rewrite rules, and compiles them to Rust.
//!
//! The methods of [`Isa`] then give the code that `build.rs` and the proc-macro emit.

mod emit;
mod family;
mod formula;
mod model;
mod schema;
mod source;
mod template;
mod types;

use std::path::{Path, PathBuf};

pub use source::Report;

use model::Model;
use source::{Errors, Sources};
use template::{Compiled, Library};

/// A directory of tables that passed every check.
pub struct Isa {
    sources: Sources,
    model: Model,
    compiled: Compiled,
}

impl Isa {
    /// Reads and checks every `.ron` file below each of `paths`. Messages name files from the path's last component.
    pub fn load(paths: &[PathBuf]) -> Result<Self, Report> {
        // The compiler's own tokens cannot say where in a string they came from.
        proc_macro2::fallback::force();
        let sources = Sources::read(paths)?;
        let mut errors = Errors::default();
        let tables = schema::parse(&sources, &mut errors);
        // A broken definition would look unknown to all that use it, so each stage waits for a clean one before it.
        errors.check(&sources)?;
        let mut model = Model::new(&sources, &tables, &mut errors);
        errors.check(&sources)?;
        let library = Library::new(&sources, &tables, &mut model, &mut errors);
        errors.check(&sources)?;
        model.add_rows(&sources, &tables, &mut errors);
        let compiled = template::compile(&sources, &tables, &mut model, &library, &mut errors);
        errors.check(&sources)?;
        Ok(Self { sources, model, compiled })
    }

    /// The files that were read.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.sources.paths()
    }

    /// Targets, opcodes and the decoder.
    pub fn decoder(&self) -> String {
        emit::decoder(self)
    }

    /// The PTX instruction constants, which are also the IR's operations.
    pub fn operations(&self) -> String {
        emit::pretty(emit::operations(self))
    }

    /// The translation match arms, with the helpers and rewrite rules.
    pub fn semantics(&self) -> String {
        emit::semantics(self).to_string()
    }
}
