//! Takes apart the loads that a compiler merged from neighbouring bytes or halves, where the addresses of neighbouring
//! lanes show that they cannot all be aligned. The code that picks the parts out again then folds away.

use super::linear::Sum;
use super::ranges::Ranges;
use crate::ir::{Access, Builder, Node, Op, Space, Type, Value};

/// The most parts that one load becomes.
const PARTS: u32 = 8;

pub fn load(f: &mut Builder, ranges: &Ranges, node: Node) -> Option<Value> {
    let (address, access) = (node[Access::BASE], node.access());
    (node.op.is_load() && node.op != Op::LdS16 && !access.strong).then_some(())?;
    let size = node.op.access_size();
    (1 << ranges.for_access(f, &node).zeros().min(2) < size.min(4)).then_some(())?;
    let stride = Sum::of(f, ranges, address).thread[0];
    let part = 1 << stride.trailing_zeros().min(2);
    (part < size.min(4) && size / part <= PARTS).then_some(())?;

    let add = if matches!(access.space, Space::Shared | Space::Local) { Op::AddS32 } else { Op::AddS64 };
    let read = |f: &mut Builder, op, at: u32| {
        let address = f.with(add, address, at.into());
        f.add(Node::new(op, Type::B32, node.attr, &[address, node[Access::OFFSET], node[Access::GUARD]]))
    };
    let half = |f: &mut Builder, at: u32| {
        if part == 2 {
            return read(f, Op::LdU16, at);
        }
        let (low, high) = (read(f, Op::LdU8, at), read(f, Op::LdU8, at + 1));
        let high = f.with(Op::ShlB32, high, 8);
        f.op(Op::OrB32, &[low, high])
    };
    if size == 2 {
        return Some(half(f, 0));
    }
    let word = |at| {
        let halves = [at, at + 2].map(|at| {
            let half = half(f, at);
            f.op(Op::LowB32, &[half])
        });
        f.op(Op::PackB32, &halves)
    };
    let words: Vec<Value> = (0..size).step_by(4).map(word).collect();
    Some(if size == 4 { words[0] } else { f.vector(&words) })
}
