//! What would a thread do from here on, given that some predicate is false for it?
//!
//! This propagates constants, and values as they were at a branch, along the edges that such a thread can take. It
//! fails as soon as the thread may have an effect or matter to another. `regions` asks it whether the thread can be
//! left out.

use super::block_set::BlockSet;
use super::implies::spread;
use crate::ir::{Access, BlockId, Exit, Function, Op, Table, Traits, Tree, Value};

/// How far up the dominator tree to look for a branch that shows a mask is not empty.
const REACH: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Fact {
    /// Not computed on any path yet.
    Unseen,
    /// A constant, or the value that this one had at the branch.
    Is(Value),
    Unknown,
}

impl Fact {
    #[inline]
    pub fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unseen, fact) | (fact, Self::Unseen) => fact,
            _ if self == other => self,
            _ => Self::Unknown,
        }
    }
}

const FALSE: Fact = Fact::Is(Value::FALSE);
const TRUE: Fact = Fact::Is(Value::TRUE);

/// Where the question is asked.
#[derive(Clone, Copy)]
pub struct Question {
    /// The block that branches, or `None` for the start of the function.
    pub branch: Option<BlockId>,
    pub first: BlockId,
    /// Where the thread would rejoin the others. With `None` it would only return.
    pub join: Option<BlockId>,
    pub test: Value,
}

pub struct Without {
    facts: Table<Fact>,
    /// What `test` being false says of values at the branch.
    assumed: Table<Option<Value>>,
    touched: Vec<Value>,
    /// The blocks that the thread can come to, and those of them that have been gone through.
    reached: BlockSet,
    seen: BlockSet,
    question: Question,
    /// How many more nodes may be evaluated, over all questions.
    pub fuel: usize,
}

impl Without {
    pub fn new(f: &Function, fuel: usize) -> Self {
        let question = Question { branch: None, first: 0, join: None, test: Value::FALSE };
        Self {
            facts: f.table(Fact::Unseen),
            assumed: f.table(None),
            touched: Vec::new(),
            reached: BlockSet::new(f.blocks.len()),
            seen: BlockSet::new(f.blocks.len()),
            question,
            fuel,
        }
    }

    /// Whether the thread is sure to have no effect before it reaches the join.
    pub fn is_idle(&mut self, f: &Function, dominators: &Tree, question: Question) -> bool {
        for value in self.touched.drain(..) {
            (self.facts[value], self.assumed[value]) = (Fact::Unseen, None);
        }
        self.question = question;
        self.reached.clear();
        self.seen.clear();
        self.reached.insert(question.first);
        self.assume(f);
        loop {
            // Facts go back only through phis, so a block is gone through again only after one has changed.
            let (start, mut is_new, mut cyclic, mut next) = (self.touched.len(), false, false, 0);
            while let Some(id) = self.reached.first_from(next) {
                next = id + 1;
                is_new |= self.seen.insert(id);
                if self.block(f, dominators, id, |this| is_new || this.touched.len() > start).is_none() {
                    return false;
                }
                for succ in self.successors(f, dominators, id).filter(|&succ| Some(succ) != question.join) {
                    cyclic |= succ <= id;
                    self.reached.insert(succ);
                }
            }
            if !(cyclic && (is_new || self.touched.len() > start)) {
                return true;
            }
        }
    }

    fn assume(&mut self, f: &Function) {
        spread(f, self.question.test, false, |test, truth| {
            let is_news = self.assumed[test].is_none();
            self.assumed[test].get_or_insert(Value::truth(truth));
            self.touched.push(test);
            is_news
        });
    }

    /// A value as it was at the branch.
    pub fn before(&self, value: Value) -> Fact {
        Fact::Is(self.assumed[value].unwrap_or(value))
    }

    /// Whether the thread would leave `value` as it was at the branch, however often it computed it again.
    pub fn is_unchanged(&self, value: Value) -> bool {
        self.facts[value].meet(self.before(value)) == self.before(value)
    }

    fn precedes_branch(&self, dominators: &Tree, block: BlockId) -> bool {
        self.question.branch.is_some_and(|branch| dominators.contains(block, branch))
    }

    /// A value as the thread sees it in block `user`.
    #[inline(always)]
    pub fn get(&self, f: &Function, dominators: &Tree, value: Value, user: BlockId) -> Fact {
        let Some(node) = f.node(value) else { return Fact::Is(value) };
        let again = self.facts[value];
        // After the branch of a loop, it is from before the branch at first, and from a later trip after that.
        let may_be_old = again == Fact::Unseen || dominators.contains(self.question.first, user);
        if may_be_old && self.precedes_branch(dominators, node.block()) {
            again.meet(self.before(value))
        } else {
            again
        }
    }

    fn successors<'f>(
        &self,
        f: &'f Function,
        dominators: &Tree,
        id: BlockId,
    ) -> impl Iterator<Item = BlockId> + use<'f> {
        let block = &f.blocks[id];
        let range = match block.exit {
            // The thread stays as long as the others do. Its other way out is the join.
            _ if Some(id) == self.question.branch => 0..1,
            Exit::Branch(test) => match self.get(f, dominators, test, id) {
                TRUE => 0..1,
                FALSE => 1..2,
                _ => 0..2,
            },
            _ => 0..block.succs.len(),
        };
        block.succs[range].iter().copied()
    }

    /// What a phi would get over the edges that the thread can take.
    pub fn phi(&self, f: &Function, dominators: &Tree, phi: Value) -> Fact {
        let id = f[phi].block();
        let edges = f.inputs(phi).iter().zip(&f.blocks[id].preds).filter(|edge| self.reached.contains(*edge.1));
        edges.fold(Fact::Unseen, |fact, (&input, &pred)| fact.meet(self.get(f, dominators, input, pred)))
    }

    /// Goes through a block's phis, and its body if that is then `stale`. Gives `None` if the thread may not be idle.
    fn block(&mut self, f: &Function, dominators: &Tree, id: BlockId, stale: impl Fn(&Self) -> bool) -> Option<()> {
        let block = &f.blocks[id];
        self.fuel = self.fuel.checked_sub(1 + block.phis.len() + block.body.len())?;
        if block.exit == Exit::Return && self.question.join.is_some() {
            return None;
        }
        for &phi in &block.phis {
            if self.facts[phi] != Fact::Unknown {
                self.record(phi, self.phi(f, dominators, phi));
            }
        }
        let may_repeat = self.precedes_branch(dominators, id);
        for &value in if stale(self) { &block.body[..] } else { &[] } {
            let op = f[value].op;
            let is_opaque = op.is_plain() && (!may_repeat || self.facts[value] == Fact::Unknown);
            self.record(value, if is_opaque { Fact::Unknown } else { self.node(f, dominators, value)? });
        }
        Some(())
    }

    #[inline(always)]
    fn record(&mut self, value: Value, fact: Fact) {
        let entry = &mut self.facts[value];
        let new = entry.meet(fact);
        if std::mem::replace(entry, new) != new {
            self.touched.push(value);
        }
    }

    fn node(&self, f: &Function, dominators: &Tree, value: Value) -> Option<Fact> {
        let node = &f[value];
        let arg = |index: usize| self.get(f, dominators, node[index], node.block());
        let at_start = self.question.branch.is_none();
        if node.op.is_select()
            && let test @ (TRUE | FALSE) = arg(2)
        {
            return Some(arg(usize::from(test == FALSE)));
        }
        let idle = match node.op {
            Op::VoteSyncBallotB32 | Op::VoteSyncAnyPred => arg(0) == FALSE,
            Op::ShflSyncIdxB32 => arg(2) == FALSE,
            // With nobody to pick it reads lane 0, which always exists but may have been left out of a region.
            Op::FirstLane => arg(1) == FALSE && (at_start || is_not_empty(f, dominators, node[1], node.block(), 2)),
            op if let Some(identity) = super::aggregates::identity(op) => {
                matches!(arg(0), Fact::Is(value) if f.bits(value) == Some(identity.into()))
            }
            Op::TrapIf => at_start || arg(0) == FALSE,
            // A thread that has returned counts as having arrived.
            Op::BarrierSync => self.question.join.is_none(),
            // Only a lane that has no thread can miss a call. The callees are checked for such lanes on their own.
            Op::Call => at_start && arg(0) == FALSE,
            Op::CallArgument | Op::CalleeOutput => at_start,
            // Any other operation is judged by its traits, so a new collective or effect is never skipped by default.
            op if op.is(Traits::COLLECTIVE) => false,
            op if op.is(Traits::EFFECT) => op.is(Traits::SKIPPABLE),
            op => !op.is(Traits::WRITES) || arg(Access::GUARD) == FALSE,
        };
        let logic = |decides: Fact, passes: Fact| match (arg(0), arg(1)) {
            (a, b) if a == decides || b == decides => Some(decides),
            (a, b) if a == passes || a == b => Some(b),
            (a, b) => (b == passes).then_some(a),
        };
        let fact = match node.op {
            Op::Launched if at_start => Some(FALSE),
            Op::AndPred => logic(FALSE, TRUE),
            Op::OrPred => logic(TRUE, FALSE),
            Op::XorPred if arg(0) == arg(1) && arg(0) != Fact::Unknown => Some(FALSE),
            Op::XorPred => {
                [(0, 1), (1, 0)].into_iter().find_map(|(zero, other)| (arg(zero) == FALSE).then(|| arg(other)))
            }
            Op::NotPred => {
                [(TRUE, FALSE), (FALSE, TRUE)].into_iter().find_map(|(from, to)| (arg(0) == from).then_some(to))
            }
            _ => None,
        };
        let repeats = || {
            let pure = !node.op.is(Traits::IMPURE) && !node.op.is(Traits::COLLECTIVE);
            pure && self.precedes_branch(dominators, node.block())
                && (0..node.args().len()).all(|index| arg(index) == self.before(node[index]))
        };
        idle.then(|| fact.unwrap_or_else(|| if repeats() { self.before(value) } else { Fact::Unknown }))
    }
}

/// Whether some thread that runs `block` has `test` set.
pub fn is_not_empty(f: &Function, dominators: &Tree, test: Value, block: BlockId, depth: u32) -> bool {
    let above = std::iter::successors(Some(block), |&block| (block > 0).then(|| dominators.parent(block)));
    let shown = above.take(REACH).any(|taken| {
        let fork = &f.blocks[dominators.parent(taken)];
        let Exit::Branch(condition) = fork.exit else { return false };
        fork.succs[0] == taken && (condition == test || f.operands(condition, Op::VoteSyncAnyPred) == Some([test]))
    });
    let through_phi = |node: &crate::ir::Node| {
        let mut edges = f.inputs(test).iter().zip(&f.blocks[node.block()].preds);
        node.op == Op::Phi
            && depth > 0
            && edges.all(|(&input, &pred)| is_not_empty(f, dominators, input, pred, depth - 1))
    };
    shown || test == Value::TRUE || f.node(test).is_some_and(|node| node.op == Op::Launched || through_phi(node))
}
