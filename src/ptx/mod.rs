//! PTX text: legal IR in and a module out, and the parser that the executor reads PTX with.

mod access;
mod call;
mod entry;
mod instruction;
mod layout;
mod lower;
mod module;
#[cfg(any(feature = "cpu", feature = "cuda"))]
pub(crate) mod syntax;
mod text;

pub use entry::{Entry, entry};
pub use module::{IMAGE_BASE, Names, TARGETS, module};
