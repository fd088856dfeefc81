//! Gives each access its final form: a base and a constant offset, and pieces that are aligned.
//!
//! AMD's accesses may be unaligned, and NVIDIA's fault. An access is split into the widest pieces that are proven
//! aligned, unless wider ones are likely to be. A test then picks a slow path. It looks only at the part of the address
//! that is in doubt, so it usually stands once, where a pointer is read. Where that is an argument, one test of all the
//! arguments picks a second copy of the kernel, which needs none of theirs.

use rustc_hash::FxHashMap;

use super::linear::Sum;
use super::ranges::Ranges;
use crate::ir::{Access, Builder, Node, Op, Semantics, Space, Traits, Type, Value};

/// How many additions and phis to look through for the part of an address that is in doubt.
const REACH: usize = 16;
/// A second copy costs ptxas time, so a kernel gets one only below this many nodes for each access that gains by it.
const NODES_PER_TEST: usize = 64;
const NODES_COPIED: usize = 2000;
const NULL_PAGE: u64 = 4096;

struct Addresses<'a> {
    ranges: &'a Ranges,
    /// Whether a value plus an offset is no multiple of a size. That of an argument has no offset.
    tests: FxHashMap<(Value, Option<u64>, u64), Value>,
    /// The argument and size that each access wants tested, where that is all it needs.
    arguments: Vec<(Value, u64)>,
}

pub fn run(f: &mut Builder, ranges: &Ranges, may_copy: bool) {
    let mut pass = Addresses { ranges, tests: FxHashMap::default(), arguments: Vec::new() };
    let (start, nodes, mut body) = (f.blocks[0].body.len(), f.size(), Vec::new());
    for id in 0..f.blocks.len() {
        body.clear();
        body.append(&mut f.blocks[id].body);
        for &value in &body {
            if f[value].op.is(Traits::ACCESS) {
                pass.access(f, value);
            }
            f.blocks[id].body.push(value);
        }
    }
    let worthwhile = pass.arguments.len() > 1 && nodes <= NODES_COPIED.min(NODES_PER_TEST * pass.arguments.len());
    if may_copy && worthwhile {
        let tests = f.blocks[0].body.split_off(start);
        test_all(f, pass.arguments);
        f.blocks[0].body.extend(tests);
    }
}

/// Ends the entry block with one test of all the arguments.
fn test_all(f: &mut Builder, mut arguments: Vec<(Value, u64)>) {
    const EITHER_AND: u32 = 0xa8;
    const ANY: u32 = 0xfe;
    let mask = f.word(arguments.iter().fold(0, |mask, argument| mask | (argument.1 as u32 - 1)));
    arguments.sort_unstable();
    arguments.dedup_by_key(|argument| argument.0);
    f.block = 0;
    let words: Vec<Value> = arguments.iter().map(|argument| f.op(Op::LowB64, &[argument.0])).collect();
    let (mut bits, mut rest) = (words[0], &words[1..]);
    while let [a, b, more @ ..] = rest {
        let table = f.word(ANY);
        (bits, rest) = (f.op(Op::Lop3B32, &[bits, *a, *b, table]), more);
    }
    let table = f.word(EITHER_AND);
    let bits = f.op(Op::Lop3B32, &[bits, rest.first().copied().unwrap_or(bits), mask, table]);
    let test = f.with(Op::SetpNeB32, bits, 0);
    f.op(Op::AlignedUnless, &[test]);
}

fn addends(f: &Builder, value: Value) -> Option<[Value; 2]> {
    f.operands(value, Op::AddS64).or_else(|| f.operands(value, Op::AddS32))
}

/// Moves a constant from an access's base into its offset.
pub fn take_offset(f: &mut Builder, access: &mut Node) {
    if let Some([base, constant]) = addends(f, access[Access::BASE])
        && let (Some(more), Some(offset)) = (f.signed(constant), f.signed(access[Access::OFFSET]))
        && more.saturating_add(offset).unsigned_abs() < 1 << 23
    {
        (access[Access::BASE], access[Access::OFFSET]) = (base, f.word((more + offset) as u32));
    }
}

fn is_argument(f: &Builder, value: Value) -> bool {
    f.node(value).is_some_and(|node| node.op == Op::Param && node.ty == Type::B64)
}

impl Addresses<'_> {
    fn access(&mut self, f: &mut Builder, value: Value) {
        let mut node = f[value];
        let (address, mut access) = (node[Access::BASE], node.access());
        if let Some([first, last]) = f.operands(node[Access::GUARD], Op::WordsUpTo) {
            let size = node.op.access_size();
            let is_aligned = 1 << self.ranges.get(f, address).zeros().min(4) >= size;
            let misaligned = if is_aligned { Value::FALSE } else { self.has_low_bits(f, address, 0, size.into()) };
            f.block = node.block();
            let limit = f.with(Op::SubS32, last, (size - 4).into());
            let overhangs = f.op(Op::SetpGtU32, &[first, limit]);
            node.push(f.op(Op::OrPred, &[misaligned, overhangs]));
            node.attr = Access { piece: size as u8, tested: true, ..access }.pack();
            f[value] = node;
            return;
        }
        // The runtime's services have null pointers, so this is how a host call ends.
        if access.space == Space::Global && f.bits(address).is_some_and(|address| address < NULL_PAGE) {
            f.block = node.block();
            f.op(Op::TrapIf, &[node[Access::GUARD]]);
        }
        take_offset(f, &mut node);
        self.round_only_if_misaligned(f, &mut node);
        if let Some([guard]) = f.operands(node[Access::GUARD], Op::NotPred) {
            (node[Access::GUARD], access.inverted) = (guard, true);
        }

        let (size, base) = (node.op.access_size(), node[Access::BASE]);
        let (widest, proven) = (1 << size.ilog2(), 1 << self.ranges.for_access(f, &f[value]).zeros().min(4));
        // An unaligned atomic faults on AMD too.
        let whole = node.op.is_atomic() || matches!(node.op, Op::EndUpdateB32 | Op::EndUpdateB64);
        let piece = if whole || proven >= widest { widest } else { self.hoped_for(f, address, access, size, proven) };
        (access.piece, access.tested, access.words) = (piece as u8, !whole && piece > proven, proven >= 4);
        access.words &= access.tested;
        if access.tested {
            let offset = f.bits(node[Access::OFFSET]).unwrap_or(0);
            node.push(self.misaligned(f, base, offset % u64::from(piece), piece.into()));
        }
        node.attr = access.pack();
        f[value] = node;
    }

    /// A scalar load ignores the two low bits of its base. The copy for aligned arguments need not clear them.
    fn round_only_if_misaligned(&mut self, f: &mut Builder, access: &mut Node) {
        let Some([base, mask]) = f.operands(access[Access::BASE], Op::AndB64) else { return };
        let part = self.doubtful_part(f, base, 4);
        if f.signed(mask) == Some(-4) && is_argument(f, part) {
            self.arguments.push((part, 4));
            access[Access::BASE] = base;
            if addends(f, base).and_then(|[_, constant]| f.bits(constant)).is_some_and(|constant| constant % 4 == 0) {
                take_offset(f, access);
            }
            f.block = access.block();
            access[Access::BASE] = f.op(Op::WordStart, &[access[Access::BASE]]);
        }
    }

    /// The size of the pieces of an access that is not proven aligned as a whole.
    fn hoped_for(&self, f: &Builder, address: Value, access: Access, size: u32, proven: u32) -> u32 {
        let natural: u32 = 1 << size.trailing_zeros();
        // It must not tear where it is aligned.
        if size <= 4 || access.semantics != Semantics::Plain && size == 8 {
            return natural;
        }
        if access.scalar {
            return proven.max(4);
        }
        let likely = natural.min(1 << Sum::of(f, self.ranges, address).likely_zeros().min(4));
        let rests_on_argument = |piece: &u32| is_argument(f, self.doubtful_part(f, address, (*piece).into()));
        match [16, 8, 4].into_iter().filter(|&piece| piece <= size).find(rests_on_argument) {
            // A test costs as much as a second piece, and less than three more.
            _ if likely == 16 => likely,
            _ if proven >= 4 => proven,
            Some(piece) => piece,
            None if likely >= 4 => likely,
            None => natural,
        }
    }

    /// `value` without the multiples of `size` that were added to it.
    fn without_multiples(&self, f: &Builder, value: Value, size: u64) -> Value {
        let other_part = |&sum: &Value| match addends(f, sum)? {
            [part, other] | [other, part] if self.ranges.get(f, other).ones & (size - 1) == 0 => Some(part),
            _ => None,
        };
        std::iter::successors(Some(value), other_part).take(REACH).last().unwrap_or(value)
    }

    /// A value that is congruent to `value` modulo `size`, from before the loops that only step it.
    fn doubtful_part(&self, f: &Builder, value: Value, size: u64) -> Value {
        let before_loop = |&phi: &Value| match *f.node(phi).filter(|node| node.op == Op::Phi).map(|_| f.inputs(phi))? {
            [first, next] if self.without_multiples(f, next, size) == phi => {
                Some(self.without_multiples(f, first, size))
            }
            _ => None,
        };
        std::iter::successors(Some(self.without_multiples(f, value, size)), before_loop)
            .take(REACH)
            .last()
            .unwrap_or(value)
    }

    fn misaligned(&mut self, f: &mut Builder, base: Value, offset: u64, size: u64) -> Value {
        let part = self.doubtful_part(f, base, size);
        if offset != 0 || !is_argument(f, part) {
            return self.has_low_bits(f, base, offset, size);
        }
        self.arguments.push((part, size));
        f.block = 0;
        *self.tests.entry((part, None, size)).or_insert_with(|| f.with(Op::Misaligned, part, size - 1))
    }

    /// The same test, for either copy of the kernel.
    fn has_low_bits(&mut self, f: &mut Builder, base: Value, offset: u64, size: u64) -> Value {
        let part = self.doubtful_part(f, base, size);
        *self.tests.entry((part, Some(offset), size)).or_insert_with(|| {
            // Its block is this one or a finished one, so the test can go at the end of it.
            f.block = f.node(part).map_or(0, |node| node.block());
            let low = if f.ty(part) == Type::B64 { f.op(Op::LowB64, &[part]) } else { part };
            let bits = f.with(Op::AndB32, low, size - 1);
            f.with(Op::SetpNeB32, bits, (size - offset) % size)
        })
    }
}
