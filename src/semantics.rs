//! The code that the proc-macro generates from `isa/`: a function for each row, the helpers, and the rewrite rules.
//!
//! The lifter calls `translate` and the `pub` helpers. The optimizer calls `simplify`, `expand` and `finish`.

#![allow(unused, clippy::all)]

#[cfg(all(test, feature = "cpu"))]
#[warn(unused, clippy::all)]
mod tests;

use crate::ir::{Builder, Op, Ptr, Type, Value, choose};
use crate::lift::Wave;
use crate::rdna::Opcode;
use crate::rdna::tables::{Feature, Field, State};

rdna2ptx_codegen_macros::isa_semantics!("../isa");
