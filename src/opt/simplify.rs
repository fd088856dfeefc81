//! Applies the tables' `Simplify` rules and numbers values, knowing in each block which way the branches above it went.
//! Branches on constants fold, and loads from the argument block become the values that it holds.

use std::rc::Rc;

use super::arguments;
use super::dead::{self, only_input};
use super::implies::{Subset, implies, spread};
use super::rewrite::{Aliases, Visitor, sweep};
use crate::ir::{Access, BlockId, Builder, Entry, Exit, Op, Space, Table, Traits, Tree, Type, Value};
use crate::semantics;

/// How far up the dominator tree an edge looks for the branches that lead to it.
const BRANCH_REACH: usize = 8;

struct Simplify {
    dominators: Rc<Tree>,
    /// The predicates that are known in the current block.
    known: Table<Option<Value>>,
    /// Those, each with the block below which it holds, outermost first.
    trail: Vec<(BlockId, Value)>,
    /// The predicates that selects have tested so far, and whether one of those is known.
    selectors: Table<bool>,
    chooses: bool,
    folded: bool,
}

/// Gives whether a branch folded, which may leave more to do.
pub fn run(f: &mut Builder) -> bool {
    let mut pass = Simplify {
        dominators: f.dominators(),
        known: f.table(None),
        trail: Vec::new(),
        selectors: f.table(false),
        chooses: false,
        folded: false,
    };
    sweep(f, Some(semantics::simplify), &mut pass);
    if pass.folded {
        fold_branches(f);
    }
    dead::run(f);
    pass.folded
}

impl Simplify {
    /// Records that `test` is `truth`, and what follows from that, for the blocks that the current one dominates.
    fn learn(&mut self, f: &Builder, test: Value, truth: bool) {
        spread(f, test, truth, |test, truth| {
            let is_news = self.known[test].is_none();
            if is_news {
                self.known[test] = Some(Value::truth(truth));
                self.trail.push((f.block, test));
            }
            is_news
        });
    }

    /// Learns from the branch that leads to `block`, if one does.
    fn learn_edge(&mut self, f: &Builder, block: BlockId) {
        if let [pred] = f.blocks[block].preds[..]
            && let Exit::Branch(test) = f.blocks[pred].exit
        {
            self.learn(f, test, f.blocks[pred].succs[0] == block);
        }
    }

    fn forget_while(&mut self, mut stale: impl FnMut(&Self, BlockId) -> bool) {
        while let Some(&(block, test)) = self.trail.last()
            && stale(self, block)
        {
            self.known[test] = None;
            self.trail.pop();
        }
    }

    /// A predicate as the branches above show it to be.
    #[inline]
    fn decided(&self, f: &Builder, test: Value) -> Value {
        let derived = || {
            let node = f.node(test).filter(|node| node.block() != f.block)?;
            let is = |truth| self.known[node[0]] == Some(truth) || self.known[node[1]] == Some(truth);
            match node.op {
                Op::NotPred => self.known[node[0]].map(|known| Value::truth(known == Value::FALSE)),
                Op::AndPred => is(Value::FALSE).then_some(Value::FALSE),
                Op::OrPred => is(Value::TRUE).then_some(Value::TRUE),
                _ => None,
            }
        };
        if self.trail.is_empty() { test } else { self.known[test].or_else(derived).unwrap_or(test) }
    }

    /// The side that a select from an earlier block is known to have picked.
    #[inline]
    fn chosen(&self, f: &Builder, value: Value) -> Option<Value> {
        let node = f.node(value).filter(|node| node.op.is_select() && node.block() != f.block)?;
        let test = Some(self.decided(f, node[2])).filter(|test| test.is_constant())?;
        Some(node[usize::from(test == Value::FALSE)])
    }

    /// Puts what is known on each back edge into a header's phis, ahead of the loop's body. A loop that threads leave
    /// one by one goes round only with its mask bit set, so that phi is a constant, and the body can simplify.
    fn look_ahead(&mut self, f: &mut Builder) {
        let header = f.block;
        for (edge, latch) in f.blocks[header].preds.clone().into_iter().enumerate().filter(|edge| edge.1 >= header) {
            let (outer, dominators) = (self.trail.len(), &self.dominators);
            let chain = std::iter::successors(Some(latch), |&block| Some(dominators.parent(block)));
            for block in chain.take_while(|&block| block > header).take(BRANCH_REACH).collect::<Vec<_>>() {
                self.learn_edge(f, block);
            }
            for phi in f.blocks[header].phis.clone() {
                let input = &mut f.inputs_mut(phi)[edge];
                *input = self.known[*input].unwrap_or(*input);
            }
            self.forget_while(|pass, _| pass.trail.len() > outer);
        }
    }

    /// A phi is a predicate if each input is that predicate, or the constant that a branch on the way shows it to be.
    /// The candidates are its first other input, and the condition of the branch that it joins.
    fn as_condition(&self, f: &mut Builder, phi: Value, aliases: &Aliases) -> Option<Value> {
        let (block, dominators) = (f.block, &self.dominators);
        let edges = || f.inputs(phi).iter().map(|&input| aliases.get(input)).zip(&f.blocks[block].preds);
        let shown = |test: Value, pred: BlockId| {
            let above = std::iter::successors(Some(pred), |&side| Some(dominators.parent(side)));
            above.take_while(|&side| side > 0).take(BRANCH_REACH).find_map(|side| {
                let fork = &f.blocks[dominators.parent(side)];
                let decides =
                    fork.exit.operand().map(|test| aliases.get(test)) == Some(test) && fork.succs.contains(&side);
                decides.then_some(fork.succs[0] == side)
            })
        };
        let agrees = |test: Value, same: bool| {
            edges().all(|(input, &pred)| match shown(test, pred) {
                Some(truth) if input.is_constant() => input == Value::truth(truth == same),
                _ => input == test && same,
            })
        };
        (!f.is_header(block)).then_some(())?;
        let other = edges().map(|edge| edge.0).find(|input| !input.is_constant());
        let test = other.or_else(|| f.blocks[dominators.parent(block)].exit.operand().map(|test| aliases.get(test)))?;
        f.node(test).filter(|node| {
            node.ty == Type::Pred && node.block() != block && dominators.contains(node.block(), block)
        })?;
        if agrees(test, true) { Some(test) } else { agrees(test, false).then(|| f.not(test)) }
    }
}

impl Visitor for Simplify {
    fn enter(&mut self, f: &mut Builder, aliases: &mut Aliases) {
        let block = f.block;
        self.forget_while(|pass, from| !pass.dominators.contains(from, block));
        self.learn_edge(f, block);
        self.chooses = self.trail.iter().rev().take(BRANCH_REACH).any(|known| self.selectors[known.1]);
        if f.is_header(block) && f.blocks[block].phis.iter().any(|&phi| f[phi].ty == Type::Pred) {
            self.look_ahead(f);
        }
        for index in 0..f.blocks[block].phis.len() {
            let phi = f.blocks[block].phis[index];
            let only = only_input(phi, f.inputs(phi).iter().map(|&input| aliases.get(input)));
            if let Some(value) =
                only.or_else(|| (f[phi].ty == Type::Pred).then(|| self.as_condition(f, phi, aliases))?)
            {
                aliases.set(phi, value);
            }
        }
    }

    #[inline(always)]
    fn node(&mut self, f: &mut Builder, value: Value, aliases: &mut Aliases) -> Value {
        aliases.update(&mut f[value]);
        if self.chooses {
            for index in 0..f[value].args().len() {
                self.chosen(f, f[value][index]).inspect(|&side| f[value][index] = side);
            }
        }
        let op = f[value].op;
        if op.is_plain() {
            return f.keep(value);
        }
        if op == Op::OrPred
            && let Some(entered) = restored_mask(f, value, aliases)
        {
            return self.decided(f, entered);
        }
        for index in op.predicates() {
            let test = self.decided(f, f[value][index]);
            if test.is_constant() {
                f[value][index] = test;
            }
        }
        if op.is_select() && !f[value][2].is_constant() {
            self.selectors[f[value][2]] = true;
        }
        if op == Op::OrPred {
            let [a, b] = [f[value][0], f[value][1]];
            let pair = [[a, b], [b, a]].into_iter().find(|&pair| Subset::holds(f, &self.dominators, aliases, pair));
            return pair.map_or_else(|| f.keep(value), |[_, outer]| outer);
        }
        if op.is(Traits::IMPURE) {
            if op == Op::TrapIf && f[value][0] == Value::FALSE {
                return Value::FALSE;
            }
            if op.is(Traits::ACCESS) {
                find_space(f, value);
                if let Some(held) = arguments::load(f, value, aliases) {
                    return held;
                }
            }
        }
        f.keep(value)
    }

    fn leave(&mut self, f: &mut Builder, aliases: &Aliases) {
        let block = f.block;
        if let Some(mut test) = f.blocks[block].exit.operand() {
            test = self.decided(f, aliases.get(test));
            if let Some([inverse]) = f.operands(test, Op::NotPred) {
                test = inverse;
                f.blocks[block].succs.swap(0, 1);
            }
            self.folded |= test.is_constant();
            f.blocks[block].exit.operand_mut().into_iter().for_each(|operand| *operand = test);
        } else if let [succ] = f.blocks[block].succs[..]
            && !f.blocks[succ].phis.is_empty()
        {
            let edge = f.edge(block, succ);
            for index in 0..f.blocks[succ].phis.len() {
                let phi = f.blocks[succ].phis[index];
                if f[phi].ty == Type::Pred {
                    f.inputs_mut(phi)[edge] = self.decided(f, aliases.get(f.inputs(phi)[edge]));
                } else if self.chooses
                    && let Some(side) = self.chosen(f, aliases.get(f.inputs(phi)[edge]))
                {
                    f.inputs_mut(phi)[edge] = side;
                }
            }
        }
    }
}

/// A mask loop moves lanes from `running` to `done`, so the two together are always the lanes that entered.
fn restored_mask(f: &Builder, value: Value, aliases: &Aliases) -> Option<Value> {
    let either_way = |value, op| {
        let args = f.operands(value, op).map(|args: [Value; 2]| args.map(|arg| aliases.get(arg)));
        args.into_iter().flat_map(|[a, b]| [(a, b), (b, a)])
    };
    let around = |phi: Value| {
        let simple =
            f.node(phi).is_some_and(|node| node.op == Op::Phi && f.is_header(node.block()) && f.inputs(phi).len() == 2);
        simple.then(|| [0, 1].map(|edge| aliases.get(f.inputs(phi)[edge])))
    };
    either_way(value, Op::OrPred).find_map(|(still_running, now_done)| {
        let (running, _) =
            either_way(still_running, Op::AndPred).find(|part| f.operands(part.1, Op::NotPred) == Some([now_done]))?;
        let [entered, next] = around(running)?;
        let moves = either_way(now_done, Op::OrPred).any(|(done, leaving)| {
            around(done) == Some([Value::FALSE, now_done])
                && f[done].block() == f[running].block()
                && implies(f, leaving, running)
        });
        (next == still_running && moves).then_some(entered)
    })
}

/// A generic access whose space is known goes straight there.
fn find_space(f: &mut Builder, value: Value) {
    let Some(&cast) = f.node(f[value][Access::BASE]).filter(|_| f[value].access().space == Space::Generic) else {
        return;
    };
    let (space, address) = match cast.op {
        Op::CvtaGlobalU64 => (Space::Global, cast[0]),
        Op::CvtaSharedU64 => (Space::Shared, f.op(Op::LowB64, &[cast[0]])),
        Op::CvtaLocalU64 if !f[value].op.is_atomic() && !f[value].op.is(Traits::PRIMITIVE) => {
            (Space::Local, f.op(Op::LowB64, &[cast[0]]))
        }
        _ => return,
    };
    let node = &mut f[value];
    node.attr = Access { space, strong: node.access().strong && space != Space::Local, ..node.access() }.pack();
    node[Access::BASE] = address;
}

fn fold_branches(f: &mut Builder) {
    for id in 0..f.blocks.len() {
        let Some(bits) = f.blocks[id].exit.operand().and_then(|value| f.bits(value)) else { continue };
        let block = &mut f.blocks[id];
        let taken = match &block.exit {
            Exit::Switch(_, keys) => keys.iter().position(|&key| u64::from(key) == bits),
            _ => Some(usize::from(bits == 0)),
        };
        block.exit = if taken.is_some() { Exit::Jump } else { Exit::Trap };
        block.succs = taken.map(|index| block.succs[index]).into_iter().collect();
        if let [succ] = block.succs[..] {
            f.blocks[succ].entry = Entry::Together;
        }
    }
    f.reorder();
    super::regions::dissolve(f);
}
