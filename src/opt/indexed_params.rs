//! Reads the by-value arguments that a kernel indexes at run time from parameter space, so that no thread copies them.
//!
//! This applies if every use of `arguments` is address arithmetic that ends in a load, and the constant part of each
//! such address lies in an array parameter. `arguments` then becomes 0, which makes each address an offset:
//!
//! ```text
//! v1 = add.s64 arguments, v0              v1 = sub.s32 (low.b64 v0), 64
//! v2 = ld.b32 {global} v1, 0, true   =>   trap_if (setp.ge.u32 v1, size)
//!                                         v2 = load_param {0} v1, true
//! ```
//!
//! The constant is only a hint: a load reads whichever array parameter it starts in. One that starts in none has left
//! its source object, and traps. A load that the compiler widened past the end of its parameter gets zeros there.

use super::flow::derived_from;
use super::ranges::{Range, Ranges};
use super::rewrite::patch;
use super::{arguments, dead};
use crate::ir::{Access, Builder, Function, Node, Op, Parameter, Space, Table, Traits, Type, Value};
use crate::semantics;

/// A load may be repeated for each array parameter, so a kernel may have this many.
const MAX_ARRAY_COUNT: usize = 8;
/// A parameter of up to this size is not an array.
const MAX_SCALAR_SIZE: u32 = 8;

pub fn run(f: &mut Builder) {
    let Some(symbol) = arguments::find_address(f) else { return };
    let block_size = 4 * f.frame.arguments.len() as u32;
    let is_array = |(_, param): &(usize, Parameter)| param.size > MAX_SCALAR_SIZE && param.offset < block_size;
    let arrays: Vec<_> = f.frame.params.iter().copied().enumerate().filter(is_array).collect();
    if !(1..=MAX_ARRAY_COUNT).contains(&arrays.len()) {
        return;
    }
    // The dispatch packet holds the block's address, a use that counts only if the block is built after all.
    let mut copy = Builder::new(Function::clone(f));
    copy.frame.arguments.clear();
    bypass_exec_selects(&mut copy);
    dead::run(&mut copy);
    let Some(is_indexed) = find_indexed_loads(&copy, &arrays) else { return };
    *f = copy;
    patch(f, Some(semantics::simplify), |f, value| (value == symbol).then(|| f.constant(Type::B64, 0)));
    let ranges = Ranges::new(f);
    let mut offset_ranges = f.table(None);
    f.values()
        .filter(|&value| is_indexed[value])
        .for_each(|load| offset_ranges[load] = Some(ranges.for_access(f, &f[load])));
    patch(f, Some(semantics::simplify), |f, value| {
        offset_ranges[value].map(|range| build_load(f, f[value], range, &arrays))
    });
}

fn is_comparison(op: Op) -> bool {
    matches!(op, Op::SetpEqB32 | Op::SetpNeB32 | Op::SetpEqB64 | Op::SetpNeB64)
}

/// For each value that looks like an address in the block, or the low word of one: the sum of the constants that were
/// added to `arguments`. `find_indexed_loads` checks the other operands.
fn find_addresses(f: &Function) -> Table<Option<i32>> {
    let mut addresses: Table<Option<i32>> = f.table(None);
    for value in f.values() {
        let node = &f[value];
        let first = f.inputs(value).first().and_then(|&input| addresses[input]);
        addresses[value] = match node.op {
            Op::Arguments => Some(0),
            Op::AddS32 | Op::AddS64 => {
                let constant = f.signed(node[1]).unwrap_or(0) as i32;
                first.or(addresses[node[1]]).map(|displacement| displacement.wrapping_add(constant))
            }
            // The block is aligned, so compilers add a small offset with `or`.
            Op::OrB32 | Op::OrB64 if let Some(offset @ ..16) = f.bits(node[1]) => first.map(|sum| sum | offset as i32),
            Op::LowB64 | Op::PackB64 => first,
            Op::AndB32 | Op::AndB64 if f.signed(node[1]) == Some(-4) => first,
            Op::SubS32 | Op::SubS64 | Op::SelpB32 | Op::SelpB64 | Op::FirstLane | Op::Phi => first,
            _ => None,
        };
    }
    addresses
}

/// Lets a read of the first active lane take an address itself, and not the select that merges it with an old value.
/// The two differ only if no lane is active, and then the result is no pointer that the source has.
fn bypass_exec_selects(f: &mut Function) {
    let addresses = find_addresses(f);
    for read in f.all(Op::FirstLane) {
        if let Some([written, _, guard]) = f.operands(f[read][0], Op::SelpB32)
            && guard == f[read][1]
            && addresses[written].is_some()
        {
            f[read][0] = written;
        }
    }
}

/// The loads from the argument block, unless its address has any other use or one of them is not in an array.
fn find_indexed_loads(f: &Function, arrays: &[(usize, Parameter)]) -> Option<Table<bool>> {
    // High words and carries depend on `arguments` too. They may only complete an address, whose low word is used.
    let propagates = |node: &Node| !node.op.is(Traits::IMPURE) && !is_comparison(node.op);
    let (is_dependent, addresses) = (derived_from(f, |node| node.op == Op::Arguments, propagates), find_addresses(f));
    let mut is_indexed = f.table(false);
    for value in f.values() {
        let (node, inputs) = (&f[value], f.inputs(value));
        let dependent_count = inputs.iter().filter(|&&input| is_dependent[input]).count();
        let address_count = inputs.iter().filter(|&&input| addresses[input].is_some()).count();
        let expected_counts = match node.op {
            _ if dependent_count == 0 || propagates(node) && addresses[value].is_none() => continue,
            Op::Phi => (inputs.len(), inputs.len()),
            Op::PackB64 => (2, 1),
            op if op.is_select() || is_comparison(op) => (2, 2),
            _ if addresses[value].is_some() => (1, 1),
            op if op.is_load() && node.access().space == Space::Global => {
                let offset = addresses[node[Access::BASE]]? as u32;
                let is_aimed = arrays.iter().any(|(_, array)| offset.wrapping_sub(array.offset) < array.size);
                // A scalar load reads whole words, so it may start before an unaligned array.
                let starts_inside = !node.access().scalar || arrays.iter().all(|(_, array)| array.offset % 4 == 0);
                is_indexed[value] = true;
                (is_aimed && starts_inside).then_some((1, 1))?
            }
            _ => return None,
        };
        ((dependent_count, address_count) == expected_counts).then_some(())?;
    }
    let decides_branch = f.blocks.iter().filter_map(|block| block.exit.operand()).any(|operand| is_dependent[operand]);
    (!decides_branch).then_some(is_indexed)
}

/// Replaces `load`, whose base is now an offset in `range`.
fn build_load(f: &mut Builder, load: Node, range: Range, arrays: &[(usize, Parameter)]) -> Value {
    let (size, guard, offset) = (load.op.access_size(), load[Access::GUARD], f.op(Op::LowB64, &[load[Access::BASE]]));
    let (mut candidates, mut is_outside) = (Vec::new(), guard);
    for &(index, array) in arrays {
        let (start, end) = (u64::from(array.offset), u64::from(array.offset + array.size));
        if range.min < end && range.max >= start {
            let inner_offset = f.with(Op::SubS32, offset, start);
            if range.min >= start && range.max < end {
                is_outside = Value::FALSE;
            }
            let misses = f.with(Op::SetpGeU32, inner_offset, array.size.into());
            is_outside = f.and(is_outside, misses);
            candidates.push((index, array, inner_offset));
        }
    }
    if is_outside != Value::FALSE {
        f.op(Op::TrapIf, &[is_outside]);
    }

    let mut words = [Value::ZERO; 4];
    for &(index, array, inner_offset) in &candidates {
        // An array's size is a multiple of its alignment, so an aligned chunk is inside or outside as a whole.
        let alignment = array.align.min(1 << range.zeros().min(4));
        let chunk_size = alignment.min(size).min(4);
        for chunk_start in (0..size.min(array.size)).step_by(chunk_size as usize) {
            let block_start = chunk_start / alignment * alignment;
            let is_checked = candidates.len() == 1 && block_start == 0;
            let limit = array.size - block_start;
            let is_inside = if is_checked { Value::TRUE } else { f.with(Op::SetpLtU32, inner_offset, limit.into()) };
            let operands = [f.with(Op::AddS32, inner_offset, chunk_start.into()), f.and(guard, is_inside)];
            let chunk = f.add(Node::new(Op::LoadParam, Type::B32, Parameter::place(index, chunk_size), &operands));
            let (word, shifted) =
                (&mut words[chunk_start as usize / 4], f.with(Op::ShlB32, chunk, (chunk_start % 4 * 8).into()));
            *word = f.op(Op::OrB32, &[*word, shifted]);
        }
    }
    match load.op {
        Op::LdS8 | Op::LdS16 => {
            let width = f.word(8 * size);
            f.op(Op::BfeS32, &[words[0], Value::ZERO, width])
        }
        _ if size > 4 => f.vector(&words[..size as usize / 4]),
        _ => words[0],
    }
}
