//! Takes a function's instructions and finds where each branch's threads meet again: its immediate post-dominator.
//!
//! As on hardware, nobody waits for a thread that is about to exit or trap. So an early exit is no edge of the graph,
//! unless it is the only way out of a loop.

use crate::device::cpu::program::{Action, NOWHERE, Op, Pc};
use crate::device::cpu::registers::Pred;

const UNSEEN: usize = usize::MAX;

/// Replaces the labels in `ops[start..]` by their places, and fills in the joins.
pub fn resolve(ops: &mut [Op], start: Pc, labels: &[Pc], entry: bool) {
    let ops = &mut ops[start as usize..];
    for op in ops.iter_mut() {
        match &mut op.action {
            Action::Branch { target, .. } => *target = labels[*target as usize],
            Action::Switch { targets, .. } => targets.iter_mut().for_each(|target| *target = labels[*target as usize]),
            _ => {}
        }
    }
    let dominators = Graph::new(ops, start, entry).post_dominators();
    let count = ops.len();
    for (op, dominator) in ops.iter_mut().zip(dominators) {
        if let Action::Branch { join, .. } | Action::Switch { join, .. } = &mut op.action {
            *join = if dominator < count { start + dominator as Pc } else { NOWHERE };
        }
    }
}

/// One node an instruction, and a last one that every way out leads to.
struct Graph {
    successors: Vec<Vec<usize>>,
    /// The nodes whose early exit was left out.
    early: Vec<usize>,
}

impl Graph {
    fn new(ops: &[Op], start: Pc, entry: bool) -> Self {
        let mut graph = Self { successors: vec![Vec::new(); ops.len() + 1], early: Vec::new() };
        let exits = |op: &Op| matches!(op.action, Action::Exit) && op.guard == Pred::TRUE;
        for (node, op) in ops.iter().enumerate() {
            let (guarded, next) = (op.guard != Pred::TRUE, &mut graph.successors[node]);
            let local = |target: &Pc| (target - start) as usize;
            match &op.action {
                Action::Branch { target, .. } if guarded && exits(&ops[local(target)]) => graph.early.push(node),
                Action::Branch { target, .. } => next.push(local(target)),
                Action::Switch { targets, .. } => next.extend(targets.iter().map(local)),
                Action::Exit if guarded || !entry => graph.early.push(node),
                Action::Exit | Action::Leave => next.push(ops.len()),
                Action::Trap => {}
                _ if !guarded => next.push(node + 1),
                _ => {}
            }
            if guarded {
                next.push(node + 1);
            }
        }
        graph
    }

    /// The nodes that reach the end, each after all those that a search backward from the end finds through it.
    fn postorder(&mut self) -> Vec<usize> {
        let end = self.successors.len() - 1;
        let mut predecessors = vec![Vec::new(); end + 1];
        for (node, successors) in self.successors.iter().enumerate() {
            successors.iter().for_each(|&successor| predecessors[successor].push(node));
        }
        let (mut order, mut seen, mut stack) = (Vec::new(), vec![false; end + 1], vec![end]);
        while let Some(&node) = stack.last() {
            let early = || {
                self.early.pop().inspect(|&exit| {
                    if !seen[exit] && !self.successors[exit].is_empty() {
                        self.successors[exit].push(end);
                    }
                })
            };
            let next = predecessors[node].pop().or_else(|| (node == end).then(early).flatten());
            match next {
                Some(next) if seen[next] || self.successors[next].is_empty() => {}
                Some(next) => {
                    seen[next] = true;
                    stack.push(next);
                }
                None => order.extend(stack.pop()),
            }
        }
        order
    }

    /// The iterative algorithm of Cooper, Harvey and Kennedy, on the reversed graph.
    fn post_dominators(mut self) -> Vec<usize> {
        let order = self.postorder();
        let end = self.successors.len() - 1;
        let (mut rank, mut dominators) = (vec![0; end + 1], vec![UNSEEN; end + 1]);
        order.iter().enumerate().for_each(|(index, &node)| rank[node] = index);
        dominators[end] = end;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &node in order.iter().rev().skip(1) {
                let known = self.successors[node].iter().copied().filter(|&next| dominators[next] != UNSEEN);
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        if rank[a] < rank[b] { a = dominators[a] } else { b = dominators[b] }
                    }
                    a
                });
                let common = common.unwrap_or(UNSEEN);
                changed |= std::mem::replace(&mut dominators[node], common) != common;
            }
        }
        dominators
    }
}
