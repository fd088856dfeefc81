//! The template compiler: type-checks Rust-syntax templates and turns them into Rust that builds IR.
//!
//! A template runs once for each instruction translated, and its values are IR values. Loops and arithmetic on bare
//! literals are resolved here; an `if` whose condition is constant during translation emits only one arm.

mod body;
mod call;
mod expr;
mod library;
mod machine;
mod row;
mod rule;

use std::collections::BTreeSet;

use proc_macro2::TokenStream;

pub use library::Library;
pub use machine::STATE;
pub use rule::Rule;

use crate::model::Model;
use crate::schema::Entry;
use crate::source::{Errors, Sources};

/// What a template touches, through helpers too.
#[derive(Clone, Default)]
pub struct Uses {
    /// It needs the wave's state, not just an IR builder.
    pub machine: bool,
    /// It has effects, which a run-time `if` must guard.
    pub effects: bool,
    /// It depends on MODE.
    pub mode: bool,
    /// Groups of state, as [`STATE`] names them.
    pub reads: BTreeSet<&'static str>,
    pub writes: BTreeSet<&'static str>,
    pub primitives: BTreeSet<&'static str>,
    pub fields: BTreeSet<String>,
    pub ops: BTreeSet<usize>,
}

impl Uses {
    fn merge(&mut self, other: &Uses) {
        self.machine |= other.machine;
        self.effects |= other.effects;
        self.mode |= other.mode;
        self.reads.extend(&other.reads);
        self.writes.extend(&other.writes);
        self.fields.extend(other.fields.iter().cloned());
        self.primitives.extend(&other.primitives);
        self.ops.extend(&other.ops);
    }
}

/// A row's or helper's translation.
#[derive(Clone)]
pub struct Semantics {
    pub body: TokenStream,
    pub uses: Uses,
}

pub struct Compiled {
    /// The helpers, as Rust functions.
    pub helpers: Vec<Semantics>,
    /// Each late helper's operation and Rust function.
    pub late: Vec<(usize, syn::Ident)>,
    /// One for each row of the model, or `None` where the row refuses.
    pub rows: Vec<Option<Semantics>>,
    pub simplify: Vec<Rule>,
    pub finish: Vec<Rule>,
}

/// Compiles every template. The operations of late helpers get the traits of their bodies.
pub fn compile(
    sources: &Sources,
    entries: &[Entry<'_>],
    model: &mut Model,
    library: &Library,
    errors: &mut Errors,
) -> Compiled {
    let (helpers, late) = library.compile(model, errors);
    let rows = model.rows.iter().map(|row| row::compile(row, model, library, errors)).collect();
    let (mut simplify, mut finish) = (Vec::new(), Vec::new());
    for entry in entries {
        match entry {
            Entry::Simplify(code) => simplify.extend(rule::compile(sources, entries, code, model, library, errors)),
            Entry::Finish(code) => finish.extend(rule::compile(sources, entries, code, model, library, errors)),
            _ => {}
        }
    }
    Compiled { helpers, late, rows, simplify, finish }
}
