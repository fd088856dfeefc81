//! RDNA instructions: bytes in; decoded instructions, their text, and what the tables say of each opcode out.

mod arch;
mod catalog;
mod disasm;
mod inst;
mod operand;
mod print;
pub(crate) mod tables;

pub use arch::Arch;
pub use catalog::{Encoded, Opcode};
pub use disasm::{Line, disassemble};
pub(crate) use inst::Inst;
pub(crate) use operand::{Location, Operand, RawOperand, code};
