//! Joins the words of a wide buffer access again.
//!
//! Each is checked against the buffer's size by itself, so they come as separate accesses. Where that size is known,
//! one access serves if all are in range, and the slow path that an unaligned address takes serves otherwise.

use super::rewrite::Aliases;
use crate::ir::{Access, Builder, Function, Node, Op, Traits, Type, Value};

/// An access of one word at `base + index + offset`, made where `guard` holds and that sum is at most `last`.
#[derive(Clone, Copy, PartialEq)]
struct Word {
    op: Op,
    attr: u32,
    base: Value,
    index: Value,
    offset: u32,
    last: Value,
    guard: Value,
}

impl Word {
    /// Also gives the sum of its index and offset.
    fn of(f: &Function, value: Value) -> Option<(Self, Value)> {
        let node = f.node(value).filter(|node| matches!(node.op, Op::LdB32 | Op::StB32) && !node.access().strong)?;
        let [a, b] = f.operands(node[Access::GUARD], Op::AndPred).unwrap_or([node[Access::GUARD], Value::TRUE]);
        let [x, y] = f.operands(node[Access::BASE], Op::AddS64)?;
        [(a, b), (b, a)].into_iter().find_map(|(in_range, guard)| {
            let [place, last] = f.operands(in_range, Op::SetpLeU32).filter(|test| f.bits(test[1]) >= Some(16))?;
            let (base, _) =
                [(x, y), (y, x)].into_iter().find(|sum| f.operands(sum.1, Op::CvtU64U32) == Some([place]))?;
            let sum = f.operands(place, Op::AddS32).and_then(|[index, offset]| Some((index, f.bits(offset)? as u32)));
            let (index, offset) = sum.unwrap_or((place, 0));
            Some((Self { op: node.op, attr: node.attr, base, index, offset, last, guard }, place))
        })
    }
}

pub fn run(f: &mut Builder) {
    let mut aliases = None;
    for id in 0..f.blocks.len() {
        let effects = || f.blocks[id].body.iter().copied().filter(|&value| f[value].op.is(Traits::IMPURE));
        if effects().all(|value| Word::of(f, value).is_none()) {
            continue;
        }
        let (effects, aliases) = (effects().collect::<Vec<_>>(), aliases.get_or_insert_with(|| Aliases::new(f)));
        let (mut groups, mut rest) = (Vec::new(), &effects[..]);
        while let Some(&start) = rest.first() {
            let follows = |(at, &value): (u32, &Value)| {
                let (Some((first, _)), Some((word, _))) = (Word::of(f, start), Word::of(f, value)) else {
                    return false;
                };
                word == Word { offset: first.offset.wrapping_add(4 * at), ..first }
            };
            let count = (0..4).zip(rest).take_while(|&word| follows(word)).count().max(1);
            let (group, after) = rest.split_at(1 << count.ilog2());
            groups.extend((group.len() > 1).then_some(group));
            rest = after;
        }
        // A load takes the place of its first word, and a store that of its last, where all the data is known.
        let place = |f: &Function, group: &[Value]| group[if f[group[0]].op.is_load() { 0 } else { group.len() - 1 }];
        let mut groups = groups.into_iter().peekable();
        f.block = id;
        for value in std::mem::take(&mut f.blocks[id].body) {
            if let Some(group) = groups.next_if(|group| place(f, group) == value) {
                join(f, group, aliases);
            }
            f.blocks[id].body.push(value);
        }
    }
    aliases.inspect(|aliases| aliases.apply(f));
}

fn join(f: &mut Builder, group: &[Value], aliases: &mut Aliases) {
    let Some((word, place)) = Word::of(f, group[0]) else { return };
    let guard = f.op(Op::WordsUpTo, &[place, word.last, word.guard]);
    let operands = [f[group[0]][Access::BASE], Value::ZERO, guard];
    if word.op.is_load() {
        let op = if group.len() == 2 { Op::LdV2B32 } else { Op::LdV4B32 };
        let loaded = f.add(Node::new(op, Type::Vector, word.attr, &operands));
        group.iter().enumerate().for_each(|(index, &old)| aliases.set(old, f.extract(loaded, index)));
    } else {
        let data: Vec<Value> = group.iter().map(|&store| f[store][Access::DATA]).collect();
        let op = if group.len() == 2 { Op::StV2B32 } else { Op::StV4B32 };
        let mut store = Node::new(op, Type::Void, word.attr, &operands);
        store.push(f.vector(&data));
        let store = f.add(store);
        group.iter().for_each(|&old| aliases.set(old, store));
    }
}
