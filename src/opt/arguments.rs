//! The dispatch packet and argument block. A load from a fixed place in them is a parameter or a special register.
//! They are built in memory only if their address escapes, or is indexed in a way that `indexed_params` leaves.

use super::rewrite::Aliases;
use crate::ir::{Access, Builder, Function, Node, Op, Space, Type, Value};

/// What an access reads, if it is a load from a fixed place in the block.
pub fn load(f: &mut Builder, access: Value, aliases: &Aliases) -> Option<Value> {
    let node = f[access];
    let (base, offset) = match f.operands(node[Access::BASE], Op::AddS64) {
        Some([base, offset]) => (base, usize::try_from(f.bits(offset)?).ok()?),
        None => (node[Access::BASE], 0),
    };
    let size = node.op.access_size() as usize;
    if f.node(base)?.op != Op::Arguments
        || !node.op.is_load()
        || offset >= (4 * f.frame.arguments.len()).saturating_sub(size + 4)
    {
        return None;
    }
    let (guard, shift) = (node[Access::GUARD], f.word(offset as u32 % 4 * 8));
    let mut words = [Value::ZERO; 4];
    for (index, word) in words.iter_mut().enumerate().take(size.div_ceil(4)) {
        let [low, high] = [0, 1].map(|next| aliases.get(f.frame.arguments[offset / 4 + index + next]));
        let bits = match offset % 4 {
            0 => low,
            first if first + size <= 4 => f.op(Op::ShrU32, &[low, shift]),
            _ => f.op(Op::ShfRWrapB32, &[low, high, shift]),
        };
        let width = f.word(8 * size as u32);
        let bits = match node.op {
            Op::LdU8 | Op::LdU16 => f.op(Op::BfeU32, &[bits, Value::ZERO, width]),
            Op::LdS8 | Op::LdS16 => f.op(Op::BfeS32, &[bits, Value::ZERO, width]),
            _ => bits,
        };
        *word = f.select(guard, bits, Value::ZERO);
    }
    Some(if size > 4 { f.vector(&words[..size / 4]) } else { words[0] })
}

/// The `arguments` node, if the block's address is still in use.
pub fn find_address(f: &Function) -> Option<Value> {
    f.blocks[0].body.iter().copied().find(|&value| f[value].op == Op::Arguments)
}

/// Lets each global load reach a copy of the block in local memory.
pub fn make_loads_generic(f: &mut Function) {
    for value in f.matching(|node| node.op.is_load() && node.access().space == Space::Global) {
        f[value].attr = Access { space: Space::Generic, ..f[value].access() }.pack();
    }
}

/// Builds the block after the lane's scratch, if its address is still in use. Any global load may then be of it.
pub fn materialize(f: &mut Builder) {
    let Some(symbol) = find_address(f) else { return };
    make_loads_generic(f);
    let (words, offset) = (std::mem::take(&mut f.frame.arguments), f.frame.local);
    f.frame.local += 4 * words.len() as u32;

    f.block = 0;
    let rest = std::mem::take(&mut f.blocks[0].body);
    let base = f.op(Op::ScratchBase, &[]);
    let start = f.with(Op::AddS32, base, offset.into());
    let mut aliases = Aliases::new(f);
    aliases.set(symbol, f.generic(Space::Local, start));
    f.blocks[0].body.extend(rest);
    for (index, words) in (0..).zip(words.chunks(4)) {
        let (address, data) = (f.with(Op::AddS32, base, (offset + 16 * index).into()), f.vector(words));
        let access = Access { space: Space::Local, ..Access::default() };
        f.add(Node::new(Op::StV4B32, Type::Void, access.pack(), &[address, Value::ZERO, Value::TRUE, data]));
    }
    aliases.apply(f);
}
