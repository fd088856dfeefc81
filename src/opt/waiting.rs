//! Finds the accesses on which a loop may wait for another wave. Nothing in RDNA code marks those in LDS.

use std::cell::LazyCell;

use super::flow::loops;
use crate::ir::{Access, BlockId, Function, Op, Space, Table, Traits, Value};

/// The most blocks of a loop, and nodes of its test, that are searched for whether it only counts.
const BLOCKS: usize = 512;
const NODES: usize = 32;

pub struct Waiting {
    /// The accesses that decide a loop's course and must be repeated.
    pub polled: Table<bool>,
    /// Those among them that are the same on each trip.
    pub waits: Table<bool>,
}

impl Waiting {
    pub fn new(f: &Function, effects: &[Value]) -> Self {
        let (loops, mut polled, mut waits) = (loops(f), f.table(false), f.table(false));
        let (dominators, mut may_wait) = (f.dominators(), vec![false; f.blocks.len()]);
        let mut pending = Vec::new();
        for (id, header) in loops.iter().enumerate().filter_map(|(id, header)| Some((id, (*header)?))) {
            if id == header {
                may_wait[id] = loops[dominators.parent(id)].is_some_and(|outer| may_wait[outer]) || !only_counts(f, id);
            }
            pending.extend(f.blocks[id].exit.operand().filter(|_| may_wait[header]));
        }
        // Unoptimized code carries everything through scratch.
        let spills = |&value: &Value| f[value].op.is(Traits::WRITES) && f[value].access().space == Space::Local;
        let mut spilled: Vec<Value> = effects.iter().copied().filter(spills).collect();
        let (varies_from, mut seen) = (LazyCell::new(|| varies_from(f)), f.table(false));
        while let Some(value) = pending.pop() {
            let Some((node, header)) = f.node(value).and_then(|node| Some((node, loops[node.block()]?))) else {
                continue;
            };
            if std::mem::replace(&mut seen[value], true) {
                continue;
            }
            pending.extend(f.inputs(value));
            if node.op.is(Traits::READS) && node.access().space == Space::Local {
                pending.append(&mut spilled);
            } else if node.op.is(Traits::READS) {
                // An atomic that writes something new each time is a compare-and-swap loop, and not a lock.
                let updates = matches!(node.op, Op::BeginUpdateB32 | Op::BeginUpdateB64);
                waits[value] = (varies_from[value] as BlockId) < header && !updates;
                // An atomic load of LDS has no mark, and volatile costs little there.
                polled[value] = waits[value] || node.access().space.reaches(Space::Shared);
            }
        }
        Self { polled, waits }
    }
}

/// Whether a loop may be waiting for another wave's write.
pub fn may_spin(f: &Function) -> bool {
    let effects = f.with_traits(Traits::IMPURE);
    let Waiting { polled, waits } = Waiting::new(f, &effects);
    effects.into_iter().any(|value| polled[value] || waits[value] || f[value].op.is_load() && f[value].access().strong)
}

/// Whether a loop may wait for the host or another kernel, which requires a strong load or an atomic in global memory.
pub fn polls_global_memory(f: &Function) -> bool {
    let effects = f.with_traits(Traits::IMPURE);
    let (waits, loops) = (Waiting::new(f, &effects).waits, loops(f));
    let reads_global = |&value: &Value| f[value].op.is(Traits::READS) && f[value].access().space.reaches(Space::Global);
    effects.into_iter().filter(reads_global).any(|value| match f[value].op.is_load() {
        true => {
            f[value].access().strong && (waits[value] || loops[f[value].block()].is_some_and(|id| !only_counts(f, id)))
        }
        false => waits[value],
    })
}

/// Whether a loop makes the same trips whatever it reads: each way out is tested on every trip, and on counters alone.
fn only_counts(f: &Function, header: BlockId) -> bool {
    let (dominators, &[.., before, latch]) = (f.dominators(), &f.blocks[header].preds[..]) else { return false };
    let counts = |test: Value| {
        let (mut seen, mut next) = (vec![test], 0);
        while let Some(&value) = seen.get(next).filter(|_| next < NODES) {
            next += 1;
            let Some(node) = f.node(value).filter(|node| node.block() >= header) else { continue };
            if node.op.is(Traits::IMPURE) || node.op == Op::Phi && node.block() != header {
                return false;
            }
            for input in f.inputs(value) {
                seen.extend(Some(*input).filter(|input| !input.is_constant() && !seen.contains(input)));
            }
        }
        next == seen.len()
    };
    let keeps_to_it = |id: BlockId| {
        let block = &f.blocks[id];
        let stays = !block.succs.is_empty() && block.succs.iter().all(|succ| (header..=latch).contains(succ));
        dominators.contains(header, id)
            && (stays || dominators.contains(id, latch) && block.exit.operand().is_some_and(counts))
    };
    before < header && latch - header < BLOCKS && (header..=latch).all(keeps_to_it)
}

/// The last block whose phi each value depends on.
fn varies_from(f: &Function) -> Table<u32> {
    let mut blocks = f.table(0);
    for value in f.values() {
        let (node, mut args) = (&f[value], f[value].padded());
        if node.op.is(Traits::ACCESS) {
            args[Access::GUARD] = Value::TRUE;
        }
        let own = if node.op == Op::Phi { node.block() as u32 } else { 0 };
        blocks[value] = args.iter().fold(own, |last, &arg| last.max(blocks[arg]));
    }
    blocks
}
