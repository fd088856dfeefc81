//! Drops the selects whose old value no lane observes, and the inputs of phis that none does.
//!
//! Going backwards, each value gets a [`Need`]: a store's data matters only under its guard, a select's first operand
//! only under its condition, and anything only to threads that come to where it is used. Where that implies a select's
//! own condition, the select is its first operand. Where it rules out an edge, a phi's input from there is junk, as it
//! often is: one side of an `if` leaves anything in the registers that only the other side reads.

use std::rc::Rc;

use super::implies::{conjunct, implies, spread};
use super::rewrite::Aliases;
use crate::ir::{Access, BlockId, Builder, Exit, Function, Op, Table, Traits, Tree, Type, Value};

/// How many facts are taken from one branch, how many branches an edge looks up at, and how many of the places where a
/// predicate is known are searched.
const FACTS: usize = 8;
const BRANCHES: usize = 4;
const PLACES: usize = 8;

/// A value matters only to a thread for which `under` holds, and which goes through two blocks. The branches above the
/// first are the next that it takes, and those above the second are from beyond a join.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Need {
    under: Value,
    homes: [u32; 2],
}

const UNUSED: Need = Need { under: Value::NONE, homes: [0; 2] };

/// A predicate's value throughout the blocks that `block` dominates, and the entry for its next such place.
struct Shown {
    block: BlockId,
    truth: bool,
    next: u32,
}

struct Demand<'a> {
    f: &'a Function,
    dominators: Rc<Tree>,
    /// For each block, the predicate of the nearest branch that must have held to get there.
    entered: Vec<Value>,
    /// For each block, the nearest side of a branch that dominates it. That stands for it as a home.
    sides: Vec<u32>,
    /// What the branch into each block shows, and where each block's facts end.
    facts: Vec<(Value, bool)>,
    ends: Vec<usize>,
    /// The same by predicate, latest first.
    first: Table<u32>,
    shown: Vec<Shown>,
    needs: Table<Need>,
    /// What a thread knows that comes by the edge in hand.
    on_edge: Vec<(Value, bool)>,
    /// The phis and edges that are junk, as of this round.
    junk: Vec<(Value, usize)>,
    changed: bool,
}

pub fn run(f: &mut Builder) -> bool {
    let mut demand = Demand::new(f);
    f.frame.arguments.iter().for_each(|&word| demand.need(word, Need { under: Value::TRUE, homes: [0; 2] }));
    while std::mem::take(&mut demand.changed) {
        demand.junk.clear();
        (0..f.blocks.len()).rev().for_each(|block| demand.block(block));
    }
    let (mut aliases, mut found) = (Aliases::new(f), false);
    for value in f.matching(|node| node.op.is_select() || node.op == Op::AndPred) {
        found |= demand.replacement(value).map(|better| aliases.set(value, better)).is_some();
    }
    let Demand { mut junk, dominators, .. } = demand;
    junk.sort_unstable();
    for edges in junk.chunk_by(|a, b| a.0 == b.0) {
        // If another input can stand in, the phi may have only one left.
        let (phi, is_junk) = (edges[0].0, |edge| edges.binary_search_by_key(&edge, |junk| junk.1).is_ok());
        let (block, ty) = (f[phi].block(), f[phi].ty);
        let is_above = |input: &Value| {
            f.node(*input).is_none_or(|node| node.block() != block && dominators.contains(node.block(), block))
        };
        let others = f.inputs(phi).iter().enumerate().filter(|input| !is_junk(input.0));
        let stand_in = others.map(|input| *input.1).find(is_above).unwrap_or_else(|| f.constant(ty, 0));
        for &(_, edge) in edges {
            found |= std::mem::replace(&mut f.inputs_mut(phi)[edge], stand_in) != stand_in;
        }
    }
    aliases.apply(f);
    found
}

impl<'a> Demand<'a> {
    fn new(f: &'a Function) -> Self {
        let (dominators, mut entered) = (f.dominators(), vec![Value::TRUE; f.blocks.len()]);
        let (mut facts, mut ends, mut first, mut shown) = (Vec::new(), vec![0], f.table(u32::MAX), Vec::new());
        let mut sides = vec![0; f.blocks.len()];
        for id in 1..f.blocks.len() {
            let (fork, most) = (&f.blocks[dominators.parent(id)], facts.len() + FACTS);
            (entered[id], sides[id]) = (entered[dominators.parent(id)], sides[dominators.parent(id)]);
            if let (Exit::Branch(test), true) = (&fork.exit, fork.succs.contains(&id)) {
                entered[id] = if fork.succs[0] == id { *test } else { entered[id] };
                sides[id] = id as u32;
                spread(f, *test, fork.succs[0] == id, |test, truth| {
                    let next = std::mem::replace(&mut first[test], shown.len() as u32);
                    shown.push(Shown { block: id, truth, next });
                    facts.push((test, truth));
                    facts.len() < most
                });
            }
            ends.push(facts.len());
        }
        let (needs, on_edge, junk) = (f.table(UNUSED), Vec::new(), Vec::new());
        Self { f, dominators, entered, sides, facts, ends, first, shown, needs, on_edge, junk, changed: true }
    }

    #[inline(always)]
    fn need(&mut self, value: Value, need: Need) {
        if !value.is_constant() {
            let old = self.needs[value];
            self.needs[value] = if old == UNUSED || old == need { need } else { self.either(old, need) };
        }
    }

    fn either(&self, a: Need, b: Need) -> Need {
        let shared = || conjunct(self.f, a.under, |part| implies(self.f, b.under, part)).unwrap_or(Value::TRUE);
        let home = |index: usize| {
            let (mut home, other) = (a.homes[index].min(b.homes[index]), a.homes[index].max(b.homes[index]));
            while !self.dominators.contains(home as BlockId, other as BlockId) {
                home = self.sides[self.dominators.parent(home as BlockId)];
            }
            home
        };
        let under = if a.under == b.under || a.under == Value::TRUE { a.under } else { shared() };
        Need { under, homes: [home(0), home(1)] }
    }

    /// Whether a predicate is `truth` for every thread with this need.
    fn is(&self, need: Need, test: Value, truth: bool) -> bool {
        let says = |part| if truth { part == test } else { self.f.operands(part, Op::NotPred) == Some([test]) };
        let places =
            std::iter::successors(self.shown.get(self.first[test] as usize), |at| self.shown.get(at.next as usize));
        let covers = |block| need.homes.iter().any(|&home| self.dominators.contains(block, home as BlockId));
        places.take(PLACES).any(|at| at.truth == truth && covers(at.block))
            || conjunct(self.f, need.under, says).is_some()
    }

    fn replacement(&self, value: Value) -> Option<Value> {
        let (node, need) = (&self.f[value], Some(self.needs[value]).filter(|&need| need != UNUSED)?);
        match node.op {
            op if op.is_select() => (0..2).find(|&side| self.is(need, node[2], side == 0)).map(|side| node[side]),
            Op::AndPred => (0..2).find(|&known| self.is(need, node[known], true)).map(|known| node[1 - known]),
            _ => None,
        }
    }

    fn block(&mut self, id: BlockId) {
        let f = self.f;
        let (block, here) = (&f.blocks[id], Need { under: self.entered[id], homes: [self.sides[id]; 2] });
        block.exit.operand().into_iter().for_each(|test| self.need(test, here));
        for &value in block.body.iter().rev() {
            self.node(value, here);
        }
        for edge in 0..if block.phis.is_empty() { 0 } else { block.preds.len() } {
            self.learn_edge(id, edge);
            for &phi in &block.phis {
                let (input, before) = (f.inputs(phi)[edge], self.needs[f.inputs(phi)[edge]]);
                if self.needs[phi] != UNUSED {
                    match self.through(phi, edge) {
                        Some(need) => self.need(input, need),
                        None => self.junk.push((phi, edge)),
                    }
                    self.changed |= block.preds[edge] >= id && self.needs[input] != before;
                }
            }
        }
    }

    /// Gathers what the branches since a join's dominator show, and the flags that the edge sets.
    fn learn_edge(&mut self, id: BlockId, edge: usize) {
        let (f, top) = (self.f, self.dominators.parent(id));
        self.on_edge.clear();
        if f.is_header(id) {
            return;
        }
        let above = std::iter::successors(Some(f.blocks[id].preds[edge]), |&block| Some(self.dominators.parent(block)));
        for block in above.take_while(|&block| block != top).take(BRANCHES) {
            self.on_edge.extend(&self.facts[self.ends[block - 1]..self.ends[block]]);
        }
        let flags =
            f.blocks[id].phis.iter().filter(|&&phi| f[phi].ty == Type::Pred).map(|&phi| (phi, f.inputs(phi)[edge]));
        self.on_edge
            .extend(flags.filter(|flag| flag.1.is_constant()).take(FACTS).map(|flag| (flag.0, flag.1 == Value::TRUE)));
    }

    /// What a phi needs of its input on the edge in hand, if anything.
    fn through(&self, phi: Value, edge: usize) -> Option<Need> {
        let (f, need, id) = (self.f, self.needs[phi], self.f[phi].block());
        let pred = f.blocks[id].preds[edge];
        let is_sibling = |test| f.node(test).is_some_and(|node| node.op == Op::Phi && node.block() == id);
        let flag = conjunct(f, need.under, is_sibling).map(|sibling| f.inputs(sibling)[edge]);
        if flag == Some(Value::FALSE) || self.on_edge.iter().any(|&(test, truth)| self.is(need, test, !truth)) {
            return None;
        }
        let flag = flag.filter(|&flag| flag != Value::TRUE);
        if pred >= id {
            // Any other predicate of the loop means something else on the trip before.
            let outside =
                |test| f.node(test).is_none_or(|node| node.block() != id && self.dominators.contains(node.block(), id));
            let under = flag.or_else(|| conjunct(f, need.under, outside)).unwrap_or(Value::TRUE);
            return Some(Need { under, homes: [self.sides[pred]; 2] });
        }
        let beyond = need.homes[usize::from(need.homes[0] as BlockId <= id)];
        let homes = [self.sides[pred], if beyond as BlockId > id { beyond } else { self.sides[pred] }];
        Some(Need { under: flag.unwrap_or(need.under), homes })
    }

    #[inline(always)]
    fn node(&mut self, value: Value, here: Need) {
        let node = &self.f[value];
        let need = if node.op.is(Traits::IMPURE) || node.op.is(Traits::COLLECTIVE) { here } else { self.needs[value] };
        if need == UNUSED {
            return;
        }
        if node.op.is_plain() {
            return node.args().iter().for_each(|&arg| self.need(arg, need));
        }
        if let Some(better) = self.replacement(value) {
            return self.need(better, need);
        }
        let gate = match node.op {
            op if op.is(Traits::ACCESS) => Some(Access::GUARD),
            op if op.is_select() || op == Op::ShflSyncIdxB32 => Some(2),
            // Of two conjuncts only one may hide behind the other, and the older is the likelier EXEC.
            Op::AndPred => Some(usize::from(node[1] < node[0])),
            _ => None,
        };
        for (index, &arg) in node.args().iter().enumerate() {
            let gated = gate.filter(|&gate| gate != index && !(node.op.is_select() && index == 1));
            let under = gated.map(|gate| node[gate]).filter(|&gate| gate != Value::TRUE).unwrap_or(need.under);
            self.need(arg, Need { under, ..need });
        }
    }
}
