//! The IR as text, for dumps and for the tests of passes:
//!
//! ```text
//! block1: narrowed region block1
//!     v4: b32 = phi v2, 0:b32
//!     v5: b32 = ld.b32 {shared strong} v4, 0:b32, true
//!     branch v3 -> block2, block3
//! ```
//!
//! Values are numbered in order of definition, so the text does not depend on how the function came to be.

use std::fmt::{self, Write};

use super::{Entry, Exit, Function, Op, Semantics, Table, Traits, Type, Value};

fn lower(name: impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

impl Function {
    fn operand(&self, numbers: &Table<usize>, value: Value) -> String {
        match (self.signed(value), self.ty(value)) {
            (None, _) => format!("v{}", numbers[value]),
            (Some(bits), Type::Pred) => (bits != 0).to_string(),
            (Some(bits @ -4096..4096), ty) => format!("{bits}:{}", lower(ty)),
            (Some(bits), ty) => format!("{:#x}:{}", bits as u64 & ty.mask(), lower(ty)),
        }
    }

    fn attribute(&self, value: Value) -> String {
        let node = &self[value];
        if !node.op.is(Traits::ACCESS) {
            return if node.attr != 0 && node.op != Op::Phi || matches!(node.op, Op::Extract | Op::Param) {
                format!(" {{{}}}", node.attr)
            } else {
                String::new()
            };
        }
        let access = node.access();
        let mut words = lower(access.space);
        let flags = [
            (access.strong, "strong"),
            (access.scalar, "scalar"),
            (access.inverted, "inverted"),
            (access.tested, "tested"),
            (access.words, "words"),
            (access.read_only, "read_only"),
            (access.races, "races"),
            (access.semantics != Semantics::Plain, &*lower(access.semantics)),
        ];
        flags.iter().filter(|flag| flag.0).for_each(|flag| _ = write!(words, " {}", flag.1));
        if access.piece != 0 {
            let _ = write!(words, " {}", access.piece);
        }
        format!(" {{{words}}}")
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut numbers = self.table(usize::MAX);
        self.values()
            .filter(|&value| self[value].ty != Type::Void)
            .enumerate()
            .for_each(|(number, value)| numbers[value] = number);
        for (id, block) in self.blocks.iter().enumerate() {
            write!(f, "block{id}:")?;
            if block.entry != Entry::Together {
                write!(f, " {}", lower(block.entry))?;
            }
            if block.region != 0 {
                write!(f, " region block{}", block.region)?;
            }
            for &value in block.phis.iter().chain(&block.body) {
                f.write_str("\n    ")?;
                if self[value].ty != Type::Void {
                    write!(f, "v{}: {} = ", numbers[value], lower(self[value].ty))?;
                }
                write!(f, "{}{}", self[value].op.info().name, self.attribute(value))?;
                for (index, &input) in self.inputs(value).iter().enumerate() {
                    write!(f, "{} {}", if index == 0 { "" } else { "," }, self.operand(&numbers, input))?;
                }
            }
            match &block.exit {
                Exit::Branch(test) => write!(f, "\n    branch {}", self.operand(&numbers, *test))?,
                Exit::Switch(value, keys) => write!(f, "\n    switch {} {keys:?}", self.operand(&numbers, *value))?,
                exit => write!(f, "\n    {}", lower(exit))?,
            }
            for (index, succ) in block.succs.iter().enumerate() {
                write!(f, "{} block{succ}", if index == 0 { " ->" } else { "," })?;
            }
            writeln!(f, "{}", if block.uniform { " uniform" } else { "" })?;
        }
        Ok(())
    }
}
