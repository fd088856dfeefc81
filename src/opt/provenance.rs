//! Which pointers each value may be computed from, as a forward dataflow problem over the SSA graph.

use super::flow::settle;
use crate::ir::{Function, Op, Parameter, Table, Traits, Type};

/// A bit for each parameter, shared where there are many, and the two below.
pub type Provenance = u64;
const IMAGE: Provenance = 1 << 62;
pub const LOADED: Provenance = 1 << 63;

pub fn compute_provenance(f: &Function) -> Table<Provenance> {
    let mut provenance = f.table(0);
    settle(f, |value, _| {
        let node = &f[value];
        let sources = match node.op {
            Op::Param | Op::LoadParam => 1 << (Parameter::locate(node.attr).0 % 62),
            Op::Image => IMAGE,
            // These compute an index or an offset.
            Op::MulWideU32 | Op::MulWideS32 | Op::MulLoS32 | Op::ShlB32 | Op::ShlB64 => 0,
            Op::CvtU64U32 | Op::CvtS64S32 => 0,
            op if op.is(Traits::READS) => LOADED,
            _ if node.ty == Type::Pred => 0,
            _ => f.inputs(value).iter().fold(0, |set, &input| set | provenance[input]),
        };
        std::mem::replace(&mut provenance[value], sources) != sources
    });
    provenance
}
