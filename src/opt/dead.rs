//! Removes the nodes that nothing needs, and the phis that have only one value.

use super::rewrite::Aliases;
use crate::ir::{Builder, Function, Node, Op, Traits, Value};

pub fn run(f: &mut Builder) -> bool {
    remove_unused(f);
    let mut phis: Vec<Value> = f.phis().collect();
    if phis.iter().all(|&phi| only_input(phi, f.inputs(phi).iter().copied()).is_none()) {
        return false;
    }
    let mut aliases = Aliases::new(f);
    loop {
        let before = phis.len();
        phis.retain(|&phi| {
            only_input(phi, f.inputs(phi).iter().map(|&input| aliases.get(input)))
                .map(|only| aliases.set(phi, only))
                .is_none()
        });
        if phis.len() == before {
            aliases.apply(f);
            return true;
        }
        // A chain of such phis may run either way.
        phis.reverse();
    }
}

/// The one value among a phi's inputs, besides itself.
#[inline]
pub fn only_input(phi: Value, inputs: impl Iterator<Item = Value>) -> Option<Value> {
    let mut others = inputs.filter(|&input| input != phi);
    let first = others.next()?;
    others.all(|other| other == first).then_some(first)
}

#[inline]
pub fn is_root(node: &Node) -> bool {
    node.op.is(Traits::IMPURE) && (!node.op.is_load() || node.access().strong)
}

fn remove_unused(f: &mut Function) {
    // Constants share the last entry, so that marking an operand takes no branch.
    let (mut live, last) = (vec![false; f.node_count() + 1], f.node_count());
    let at = |value: Value| value.index().min(last);
    let live = &mut live[..=last];
    live[last] = true;

    // Going backwards meets a node after its users, but for the phis that it reaches round a loop.
    let mut pending = Vec::new();
    for (id, block) in f.blocks.iter().enumerate().rev() {
        block.exit.operand().into_iter().for_each(|test| live[at(test)] = true);
        for &value in block.body.iter().rev() {
            let node = &f[value];
            if live[at(value)] || is_root(node) {
                live[at(value)] = true;
                node.padded().iter().for_each(|&arg| live[at(arg)] = true);
            }
        }
        for &phi in &block.phis {
            for (&input, &pred) in f.inputs(phi).iter().zip(&block.preds) {
                match live[at(phi)] {
                    true if pred < id => live[at(input)] = true,
                    true => pending.push(input),
                    false => break,
                }
            }
        }
    }
    let follow = |live: &mut [bool], mut pending: Vec<Value>| {
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut live[at(value)], true) {
                pending.extend(f.inputs(value));
            }
        }
    };
    follow(live, pending);
    if !f.frame.arguments.is_empty()
        && f.blocks[0].body.iter().any(|&value| f[value].op == Op::Arguments && live[at(value)])
    {
        follow(live, f.frame.arguments.clone());
    } else {
        f.frame.arguments.clear();
    }
    for block in &mut f.blocks {
        for list in [&mut block.phis, &mut block.body] {
            // As `retain`, but with no branch on each node.
            let mut kept = 0;
            for index in 0..list.len() {
                let value = list[index];
                list[kept] = value;
                kept += usize::from(live[at(value)]);
            }
            list.truncate(kept);
        }
    }
}
