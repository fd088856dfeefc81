//! Finds the marked loads and the atomics whose result tells the kernel something, and so may observe another's order.
//!
//! This is a backward liveness analysis from the effects and branches. A compare-and-swap loop tries until its guess is
//! right, so neither its own test nor its new value is a use of that guess.
//!
//! A register keeps an old result in the lanes that later writes skip, so through a select or a phi almost any result
//! seems to be used. Such a use does not count for a floating-point sum in global memory that no acquire goes with.

use super::{ends_update, is_marked};
use crate::ir::{Access, Function, Node, Op, Space, Table, Traits, Value};

/// The most nodes between a guess and the new value.
const MAX_UPDATE_SIZE: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Usage {
    Unused,
    /// Only through a select or a phi.
    Merged,
    Direct,
}

pub fn find_informative_reads(f: &Function, accesses: &[Value]) -> Table<bool> {
    let is_candidate =
        |&value: &Value| f[value].op.is_atomic() || f[value].op.is_load() && is_marked(f[value].access());
    if !accesses.iter().any(is_candidate) {
        return Table::new(0, false);
    }
    let (mut roots, mut is_sum) = (Vec::new(), f.table(false));
    roots.extend(f.blocks.iter().filter_map(|block| block.exit.operand()));
    for value in f.with_traits(Traits::IMPURE) {
        let node = &f[value];
        let Some(guess) = get_guess(f, value) else {
            roots.extend(node.args());
            continue;
        };
        roots.extend(&node.args()[..Access::DATA]);
        roots.extend(find_update_operands(f, guess, node[Access::DATA + 1]));
        let sums = is_relaxed_float_sum(f, node, guess);
        (is_sum[value], is_sum[guess]) = (sums, sums);
    }

    let mut usages = f.table(Usage::Unused);
    let mut work: Vec<_> = roots.into_iter().map(|root| (root, Usage::Direct)).collect();
    while let Some((value, usage)) = work.pop() {
        if value.is_constant() || usages[value] >= usage || is_sum[value] && usage == Usage::Merged {
            continue;
        }
        usages[value] = usage;
        let op = f[value].op;
        if !op.is(Traits::IMPURE) && !is_retry_test(f, value) {
            let merges = op.is_select() || op == Op::Phi && !is_sum[value];
            work.extend(f.inputs(value).iter().map(|&input| (input, if merges { Usage::Merged } else { usage })));
        }
    }
    let mut informative = f.table(false);
    accesses.iter().copied().filter(is_candidate).for_each(|value| informative[value] = usages[value] != Usage::Unused);
    informative
}

/// The value that a compare-and-swap expects, if that is what it found in the previous iteration.
fn get_guess(f: &Function, swap: Value) -> Option<Value> {
    let node = f.node(swap)?;
    let guess = node[Access::DATA];
    let retries = matches!(node.op, Op::AtomCasB32 | Op::AtomCasB64)
        && f.node(guess).is_some_and(|phi| phi.op == Op::Phi && f.inputs(guess).contains(&swap));
    (retries || ends_update(node.op) && !guess.is_constant()).then_some(guess)
}

fn is_retry_test(f: &Function, value: Value) -> bool {
    let node = &f[value];
    matches!(node.op, Op::SetpEqB32 | Op::SetpNeB32 | Op::SetpEqB64 | Op::SetpNeB64)
        && (get_guess(f, node[0]) == Some(node[1]) || get_guess(f, node[1]) == Some(node[0]))
}

/// What `new` is computed from, besides `guess`.
fn find_update_operands(f: &Function, guess: Value, new: Value) -> Vec<Value> {
    let (mut values, mut operands, mut next) = (vec![new], Vec::new(), 0);
    while let Some(&value) = values.get(next) {
        next += 1;
        let is_arithmetic = |node: &&Node| node.op != Op::Phi && !node.op.is(Traits::IMPURE);
        match f.node(value).filter(is_arithmetic).filter(|node| node.block() == f[guess].block()) {
            Some(node) if next < MAX_UPDATE_SIZE => {
                let unseen: Vec<_> = node.args().iter().filter(|arg| !values.contains(arg)).collect();
                values.extend(unseen);
            }
            _ => operands.extend((value != guess).then_some(value)),
        }
    }
    operands
}

/// In CU mode an acquire may leave no marker.
fn is_relaxed_float_sum(f: &Function, swap: &Node, guess: Value) -> bool {
    let uses_guess = |new: &Node| new.op.floats().any(|index| new[index] == guess);
    let acquires = |&value: &Value| matches!(f[value].op, Op::AcquireWorkgroup | Op::AcquireDevice);
    swap.access().space == Space::Global
        && !f.frame.cu_mode
        && f.node(swap[Access::DATA + 1]).is_some_and(uses_guess)
        && f[guess].op == Op::Phi
        && !f.blocks[swap.block()].body.iter().any(acquires)
}
