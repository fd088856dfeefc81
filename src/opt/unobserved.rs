//! Whether a thread that skipped a region ever looks at a value that the region would have changed.
//!
//! Compilers keep a loop's counter in a scalar register and step it inside an `if` whose other lanes all break out.
//! Those lanes then hold a stale counter, but the branches that they take lead away from every use of it.

use rustc_hash::FxHashSet;

use super::without::{Fact, Without};
use crate::ir::{Access, BlockId, Exit, Function, Op, Table, Traits, Tree, Value};

/// How many uses to follow, and how many definitions or branches to look through for each.
const USES: usize = 64;
const DEPTH: u32 = 8;

/// A node or phi that reads a value, or with `None` a block's exit, and the block in which it does so.
#[derive(Clone, Copy)]
pub struct Use {
    pub value: Value,
    pub user: Option<Value>,
    pub block: BlockId,
    next: u32,
}

/// Every use of every node.
pub struct Uses {
    first: Table<u32>,
    list: Vec<Use>,
}

impl Uses {
    pub fn new(f: &Function) -> Self {
        let mut uses = Self { first: f.table(u32::MAX), list: Vec::with_capacity(2 * f.size()) };
        for (id, block) in f.blocks.iter().enumerate() {
            for &phi in &block.phis {
                f.inputs(phi).iter().zip(&block.preds).for_each(|(&input, &pred)| uses.add(input, Some(phi), pred));
            }
            for &user in &block.body {
                f[user].args().iter().for_each(|&arg| uses.add(arg, Some(user), id));
            }
            block.exit.operand().into_iter().for_each(|test| uses.add(test, None, id));
        }
        uses
    }

    #[inline]
    pub fn add(&mut self, value: Value, user: Option<Value>, block: BlockId) {
        if !value.is_constant() {
            let next = std::mem::replace(&mut self.first[value], self.list.len() as u32);
            self.list.push(Use { value, user, block, next });
        }
    }

    pub fn of(&self, value: Value) -> impl Iterator<Item = Use> {
        std::iter::successors(self.list.get(self.first[value] as usize), |found| self.list.get(found.next as usize))
            .copied()
    }
}

/// A thread that has gone from `branch` straight to `join`.
pub struct Skipper<'a> {
    pub f: &'a Function,
    pub dominators: &'a Tree,
    pub without: &'a Without,
    pub uses: &'a Uses,
    pub branch: BlockId,
    pub join: BlockId,
    /// The values that may differ from what the trip would have left.
    pub stale: FxHashSet<Value>,
}

impl Skipper<'_> {
    /// Whether none of these uses of stale values can matter.
    pub fn ignores(&self, mut pending: Vec<Use>) -> bool {
        // Past a back edge, what is known of this trip's predicates no longer holds.
        if self.f.is_header(self.join) {
            return pending.is_empty();
        }
        let (f, mut seen) = (self.f, FxHashSet::default());
        for _ in 0..USES {
            let Some(Use { value, user, block, .. }) = pending.pop() else { return true };
            if self.avoids(block, DEPTH) {
                continue;
            }
            let Some((user, node)) = user.map(|user| (user, &f[user])) else { return false };
            let is = |index: usize, truth| node[index] != value && self.truth(node[index], DEPTH) == Some(truth);
            let masked = match node.op {
                Op::AndPred => is(0, false) || is(1, false),
                Op::OrPred => is(0, true) || is(1, true),
                op if op.is_select() => node[1] != value && is(2, false) || node[0] != value && is(2, true),
                op if op.is(Traits::ACCESS) => is(Access::GUARD, false),
                _ => false,
            };
            // On another trip of a loop, nothing is known of the thread.
            let escapes = node.op.is(Traits::IMPURE)
                || node.op.is(Traits::COLLECTIVE)
                || node.op == Op::Phi && block >= node.block();
            if !masked && escapes {
                return false;
            }
            if !masked && seen.insert(user) {
                pending.extend(self.uses.of(user));
            }
        }
        false
    }

    /// Whether a branch after the join keeps the thread out of `block`.
    fn avoids(&self, block: BlockId, depth: u32) -> bool {
        let above = std::iter::successors(Some(block), |&block| Some(self.dominators.parent(block)));
        above.take_while(|&block| block > self.join).take(DEPTH as usize).any(|side| {
            let fork = self.dominators.parent(side);
            let (Exit::Branch(test), succs) = (&self.f.blocks[fork].exit, &self.f.blocks[fork].succs) else {
                return false;
            };
            self.dominators.contains(self.join, fork)
                && succs.contains(&side)
                && self.truth(*test, depth) == Some(succs[0] != side)
        })
    }

    /// The thread's value of a predicate, where that follows from its having skipped.
    fn truth(&self, test: Value, depth: u32) -> Option<bool> {
        let f = self.f;
        let Some(node) = f.node(test) else { return Some(test == Value::TRUE) };
        let depth = depth.checked_sub(1).filter(|_| !self.stale.contains(&test))?;
        if let Fact::Is(known @ (Value::TRUE | Value::FALSE)) = self.without.before(test) {
            return Some(known == Value::TRUE);
        }
        let arg = |index: usize| self.truth(node[index], depth);
        match node.op {
            Op::NotPred => arg(0).map(|truth| !truth),
            Op::AndPred | Op::OrPred => {
                let (decides, first) = (node.op == Op::OrPred, arg(0));
                if first == Some(decides) {
                    first
                } else {
                    arg(1).filter(|&second| second == decides || first.is_some())
                }
            }
            Op::Phi if node.block() == self.join => {
                self.truth(f.inputs(test)[f.edge(f.blocks[self.branch].succs[1], self.join)], depth)
            }
            Op::Phi if node.block() > self.join && !f.is_header(node.block()) && f.inputs(test).len() == 2 => {
                let edges = f.inputs(test).iter().zip(&f.blocks[node.block()].preds);
                let truths =
                    edges.filter(|edge| !self.avoids(*edge.1, depth / 2)).map(|edge| self.truth(*edge.0, depth));
                truths.reduce(|a, b| a.filter(|_| a == b))?
            }
            _ => None,
        }
    }
}
