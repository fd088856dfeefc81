//! Finds the reads that are complete before the next ordering point without a fence.
//!
//! A warp issues in order, and an instruction waits for its operands. Ordering points are strong writes, which ptxas
//! keeps in order, and barriers. So a read is complete at a write that depends on its value, by address, data or
//! control, and at every later point. A read whose value is never used after a point cannot be seen to be late.
//!
//! The analysis has two sweeps over the def-use edges. An edge *crosses* if a point may lie between its ends.
//!
//! 1. From each point, mark the values that it consumes on every path, through edges that do not cross.
//! 2. From every effect and branch, propagate a [`Completion`] backwards. An edge that crosses raises it to `Late`, and
//!    an edge that the consumer of its definition dominates stops it. Each value rises at most three times.

use super::super::flow::LoopForest;
use super::ends_update;
use crate::ir::{Access, BlockId, Function, Op, Table, Traits, Tree, Value};

const MAX_SEARCHED_BLOCKS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Completion {
    /// The read is complete at every later point that it matters to.
    InOrder,
    /// A write that is no ordering point stores the value, so the read is complete at the next barrier.
    Stored,
    /// The read may be in flight at a later point.
    Late,
}

/// Where a value is used: a block, and the position of the last point that may come before the use.
#[derive(Clone, Copy)]
struct Use {
    block: BlockId,
    last_point: u32,
}

struct Graph<'a> {
    f: &'a Function,
    loops: &'a LoopForest,
    dominators: &'a Tree,
    /// Nodes are numbered from 1 in the order of the blocks.
    positions: Table<u32>,
    /// The last point on any path without back edges: before each node, and at the end of each block.
    last_before: Table<u32>,
    last_at_end: Vec<u32>,
    /// The last point in each loop, or 0.
    last_in_loop: Vec<u32>,
    /// The block of the first point that consumes each value.
    consumers: Table<Option<BlockId>>,
}

pub fn find_completions(f: &Function, loops: &LoopForest, is_write_point: impl Fn(Value) -> bool) -> Table<Completion> {
    let is_point = |value: Value| is_write_point(value) || matches!(f[value].op, Op::BarSync | Op::BarrierSync);
    let (dominators, effects) = (f.dominators(), f.with_traits(Traits::IMPURE));
    let mut graph = Graph::new(f, loops, &dominators, is_point);

    // Whether a block dominates a write that is a point.
    let mut controls_write = vec![false; f.blocks.len()];
    let write_points: Vec<_> = effects.iter().copied().filter(|&value| is_write_point(value)).collect();
    write_points.iter().for_each(|&value| controls_write[f[value].block()] = true);
    (1..f.blocks.len()).rev().for_each(|block| controls_write[dominators.parent(block)] |= controls_write[block]);
    let (mut work, mut write_points) = (Vec::new(), write_points.into_iter().peekable());
    for (id, block) in f.blocks.iter().enumerate() {
        while let Some(write) = write_points.next_if(|&write| f[write].block() == id) {
            if f[write][Access::GUARD] == Value::TRUE {
                graph.consume(f[write].args(), graph.get_use(write));
            }
        }
        let Some(test) = block.exit.operand() else { continue };
        // ptxas may turn any other branch into selects.
        let exits_loop = |&succ: &BlockId| loops.innermost[id].is_some_and(|header| loops.ends[header] < succ);
        if block.succs.iter().any(|succ| controls_write[*succ] || exits_loop(succ)) {
            graph.consume(&[test], graph.get_end(id));
        }
        work.push((test, graph.get_end(id), Completion::InOrder));
    }
    for &value in effects.iter().filter(|&&value| !f[value].op.is_load()) {
        let completion = if is_write_point(value) { Completion::InOrder } else { Completion::Stored };
        work.extend(f[value].args().iter().map(|&arg| (arg, graph.get_use(value), completion)));
    }

    let reached = graph.propagate(work);
    let mut completions = f.table(Completion::InOrder);
    for value in effects.into_iter().filter(|&value| f[value].op.is(Traits::READS)) {
        // An atomic's write can be seen to be late even where its result is unused.
        let is_late = f[value].op.is_atomic() && graph.reaches_point_unconsumed(value);
        completions[value] = if is_late { Completion::Late } else { reached[value].unwrap_or(Completion::InOrder) };
    }
    completions
}

impl<'a> Graph<'a> {
    fn new(f: &'a Function, loops: &'a LoopForest, dominators: &'a Tree, is_point: impl Fn(Value) -> bool) -> Self {
        let (mut positions, mut last_in_loop) = (f.table(0), vec![0; f.blocks.len()]);
        // The two ends of a compare-and-swap loop are one access.
        let is_point = |value: Value| f[value].op.is(Traits::IMPURE) && !ends_update(f[value].op) && is_point(value);
        for (position, value) in (1..).zip(f.values()) {
            positions[value] = position;
            if is_point(value) {
                loops.get_enclosing(f[value].block()).for_each(|header| last_in_loop[header] = position);
            }
        }
        let (mut last_before, mut last_at_end) = (f.table(0), vec![0; f.blocks.len()]);
        for (id, block) in f.blocks.iter().enumerate() {
            let get_last_on_edge = |&pred: &BlockId| {
                let exited = loops.get_enclosing(pred).take_while(|&header| loops.ends[header] < id);
                exited.map(|header| last_in_loop[header]).fold(last_at_end[pred], u32::max)
            };
            let mut last = block.preds.iter().filter(|&&pred| pred < id).map(get_last_on_edge).max().unwrap_or(0);
            for &value in &block.body {
                last_before[value] = last;
                last = if is_point(value) { positions[value] } else { last };
            }
            last_at_end[id] = last;
        }
        Self { f, loops, dominators, positions, last_before, last_at_end, last_in_loop, consumers: f.table(None) }
    }

    fn get_use(&self, user: Value) -> Use {
        Use { block: self.f[user].block(), last_point: self.last_before[user] }
    }

    fn get_end(&self, block: BlockId) -> Use {
        Use { block, last_point: self.last_at_end[block] }
    }

    /// Whether a point may lie between the definition of `value` and its first arrival at `at`.
    fn crosses(&self, value: Value, at: Use) -> bool {
        let may_skip_use = |&header: &BlockId| {
            self.last_in_loop[header] != 0 && !self.dominators.contains(at.block, self.loops.ends[header])
        };
        let mut entered = self.loops.get_enclosing(at.block).take_while(|&header| self.f[value].block() < header);
        at.last_point > self.positions[value] || entered.any(|header| may_skip_use(&header))
    }

    fn consume(&mut self, operands: &[Value], point: Use) {
        let f = self.f;
        // Behind a phi, only the values that its predecessor defines are consumed on every path from them.
        let mut work: Vec<_> = operands.iter().map(|&operand| (operand, point, false)).collect();
        while let Some((value, at, behind_phi)) = work.pop() {
            let Some(node) = f.node(value).filter(|node| !behind_phi || node.block() == at.block) else { continue };
            if self.consumers[value].is_some() || self.crosses(value, at) {
                continue;
            }
            self.consumers[value] = Some(point.block);
            work.extend(node.args().iter().map(|&arg| (arg, self.get_use(value), behind_phi)));
            if node.op == Op::Phi && !f.is_header(node.block()) {
                let edges = f.inputs(value).iter().zip(&f.blocks[node.block()].preds);
                work.extend(edges.map(|(&input, &pred)| (input, self.get_end(pred), true)));
            }
        }
    }

    /// Whether some path from `value` may reach a point before it reaches the consumer.
    fn reaches_point_unconsumed(&self, value: Value) -> bool {
        let (f, start, consumer) = (self.f, self.f[value].block(), self.consumers[value]);
        if consumer == Some(start) {
            return false;
        }
        let (mut blocks, mut next) = (f.blocks[start].succs.to_vec(), 0);
        while let Some(&block) = blocks.get(next).filter(|_| next < MAX_SEARCHED_BLOCKS) {
            next += 1;
            if Some(block) != consumer {
                let first = f.blocks[block].body.first();
                if first.is_some_and(|&first| self.last_at_end[block] >= self.positions[first]) {
                    return true;
                }
                let unseen: Vec<_> = f.blocks[block].succs.iter().filter(|succ| !blocks.contains(succ)).collect();
                blocks.extend(unseen);
            }
        }
        next < blocks.len() || self.last_at_end[start] > self.positions[value]
    }

    fn propagate(&self, mut work: Vec<(Value, Use, Completion)>) -> Table<Option<Completion>> {
        let (f, mut reached) = (self.f, self.f.table(None));
        while let Some((value, at, completion)) = work.pop() {
            if value.is_constant() {
                continue;
            }
            let completion = match self.consumers[value] {
                Some(consumer) if self.dominators.contains(consumer, at.block) => Completion::InOrder,
                _ if self.crosses(value, at) => Completion::Late,
                _ => completion,
            };
            if reached[value] >= Some(completion) {
                continue;
            }
            reached[value] = Some(completion);
            let (node, block) = (&f[value], f[value].block());
            if node.op == Op::Phi {
                for (&input, &pred) in f.inputs(value).iter().zip(&f.blocks[block].preds) {
                    work.push((input, self.get_end(pred), completion));
                }
                // It also depends on the branches that choose among its inputs.
                let fork = self.dominators.parent(block);
                let branches = (fork..block).filter(|_| completion != Completion::InOrder && !f.is_header(block));
                work.extend(
                    branches.filter_map(|id| Some((f.blocks[id].exit.operand()?, self.get_end(id), completion))),
                );
            } else if !node.op.is(Traits::WRITES) {
                work.extend(node.args().iter().map(|&arg| (arg, self.get_use(value), completion)));
            }
        }
        reached
    }
}
