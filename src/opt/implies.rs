//! When one predicate follows from another.

use smallvec::SmallVec;

use super::rewrite::Aliases;
use crate::ir::{Function, Node, Op, Tree, Value};

/// How many levels of `and` to look through.
const DEPTH: u32 = 5;
/// How many definitions one question about masks may look at.
const FUEL: u32 = 40;

/// What a predicate being `truth` says of its operands.
#[inline]
pub fn consequences(node: &Node, truth: bool) -> impl Iterator<Item = (Value, bool)> {
    let follows = match (node.op, truth) {
        (Op::NotPred, _) => Some(!truth),
        (Op::AndPred, true) | (Op::OrPred | Op::VoteSyncAnyPred, false) => Some(truth),
        _ => None,
    };
    node.args().iter().filter_map(move |&arg| Some((arg, follows?)))
}

/// Passes on that `test` is `truth`, and what follows from each such fact that `learn` says was news.
#[inline]
pub fn spread(f: &Function, test: Value, truth: bool, mut learn: impl FnMut(Value, bool) -> bool) {
    let (mut next, mut pending) = (Some((test, truth)), SmallVec::<[_; 16]>::new());
    while let Some((test, truth)) = next {
        if let Some(node) = f.node(test).filter(|_| learn(test, truth)) {
            consequences(node, truth).for_each(|follows| pending.push(follows));
        }
        next = pending.pop();
    }
}

/// The first of `test` and its conjuncts that `accept` takes.
#[inline]
pub fn conjunct(f: &Function, test: Value, accept: impl Fn(Value) -> bool) -> Option<Value> {
    fn search(f: &Function, test: Value, depth: u32, accept: &impl Fn(Value) -> bool) -> Option<Value> {
        let parts: [Value; 2] = f.operands(test, Op::AndPred).filter(|_| depth > 0)?;
        parts.into_iter().find_map(|part| if accept(part) { Some(part) } else { search(f, part, depth - 1, accept) })
    }
    if accept(test) { Some(test) } else { search(f, test, DEPTH, &accept) }
}

/// Whether `other` is plainly part of `test`.
#[inline]
pub fn implies(f: &Function, test: Value, other: Value) -> bool {
    other == Value::TRUE || conjunct(f, test, |part| part == other).is_some()
}

/// Finds that a mask holds only lanes of another, however it came through branches and loops. Compilers count on that
/// when they restore EXEC, with one `or` for a whole nest.
pub struct Subset<'a> {
    f: &'a Function,
    dominators: &'a Tree,
    aliases: &'a Aliases,
    outer: Value,
    /// The phis that are taken to be inside it, unless one of their inputs turns out not to be.
    assumed: SmallVec<[Value; 8]>,
    fuel: u32,
}

impl<'a> Subset<'a> {
    pub fn holds(f: &'a Function, dominators: &'a Tree, aliases: &'a Aliases, [inner, outer]: [Value; 2]) -> bool {
        !outer.is_constant() && Self { f, dominators, aliases, outer, assumed: SmallVec::new(), fuel: FUEL }.has(inner)
    }

    fn has(&mut self, mask: Value) -> bool {
        let (f, mask) = (self.f, self.aliases.get(mask));
        if mask == self.outer || mask == Value::FALSE {
            return true;
        }
        let home = f[self.outer].block();
        let Some(node) = f.node(mask).filter(|node| self.fuel > 0 && node.block() >= home) else { return false };
        self.fuel -= 1;
        match node.op {
            Op::AndPred => self.has(node[0]) || self.has(node[1]),
            Op::OrPred | Op::XorPred => self.has(node[0]) && self.has(node[1]),
            Op::Phi if self.assumed.contains(&mask) => true,
            // Within a loop, the outer mask must be the same on every trip.
            Op::Phi if node.block() != home && self.dominators.contains(home, node.block()) => {
                let before = self.assumed.len();
                self.assumed.push(mask);
                let holds = f.inputs(mask).iter().all(|&input| self.has(input));
                self.assumed.truncate(if holds { self.assumed.len() } else { before });
                holds
            }
            _ => false,
        }
    }
}
