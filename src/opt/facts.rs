//! What the branches above each block say of its integers: that one is less than another, or that some bits are known.

use smallvec::SmallVec;

use super::implies::consequences;
use crate::ir::{BlockId, Exit, Function, Node, Op, Table, Value};

/// How many of the nearest facts a block keeps, and how many predicates one branch is searched for them.
const REACH: usize = 6;

/// `low < high`, or `low <= high`, between words.
#[derive(Clone, Copy)]
pub struct Order {
    pub low: Value,
    pub high: Value,
    pub strict: bool,
    pub signed: bool,
}

impl Order {
    /// What it means for a compare to be `truth`.
    pub fn of(test: &Node, truth: bool) -> Option<Self> {
        let (rises, strict) = match test.op {
            Op::SetpLtU32 | Op::SetpLtS32 => (true, true),
            Op::SetpLeU32 | Op::SetpLeS32 => (true, false),
            Op::SetpGtU32 | Op::SetpGtS32 => (false, true),
            Op::SetpGeU32 | Op::SetpGeS32 => (false, false),
            _ => return None,
        };
        let signed = matches!(test.op, Op::SetpLtS32 | Op::SetpLeS32 | Op::SetpGtS32 | Op::SetpGeS32);
        let (low, high) = if rises == truth { (test[0], test[1]) } else { (test[1], test[0]) };
        Some(Self { low, high, strict: strict == truth, signed })
    }
}

#[derive(Clone, Copy)]
pub enum Fact {
    Order(Order),
    /// The value has none of these bits.
    Clear(Value, u64),
}

pub type Facts = SmallVec<[Fact; 2 * REACH]>;

/// Adds some of what follows from `test` being `truth`.
pub fn learn(f: &Function, test: Value, truth: bool, facts: &mut Facts) {
    let mut pending = SmallVec::<[_; 2 * REACH]>::from_elem((test, truth), 1);
    for _ in 0..REACH {
        let Some((node, truth)) = pending.pop().and_then(|(test, truth)| Some((f.node(test)?, truth))) else { break };
        consequences(node, truth).for_each(|follows| pending.push(follows));
        Order::of(node, truth).inspect(|&order| facts.push(Fact::Order(order)));
        if let Some(bits) = f.bits(node[1]).filter(|_| node.op == if truth { Op::SetpEqB32 } else { Op::SetpNeB32 }) {
            let masked = f.operands(node[0], Op::AndB32).and_then(|[value, mask]| Some((value, f.bits(mask)?)));
            let (value, mask) = masked.unwrap_or((node[0], u64::MAX));
            facts.push(Fact::Clear(value, mask & !bits));
        }
    }
}

/// A list for each block, whose tail is that of its dominator.
pub struct Known {
    first: Vec<usize>,
    list: Vec<(Fact, usize)>,
    subjects: Table<bool>,
}

impl Known {
    pub fn new(f: &Function) -> Self {
        let (dominators, mut facts) = (f.dominators(), Facts::new());
        let mut this = Self { first: vec![usize::MAX; f.blocks.len()], list: Vec::new(), subjects: f.table(false) };
        for (id, block) in f.blocks.iter().enumerate().skip(1) {
            this.first[id] = this.first[dominators.parent(id)];
            let fork = &f.blocks[block.preds[0]];
            let Exit::Branch(test) = fork.exit else { continue };
            learn(f, test, fork.succs[0] == id, &mut facts);
            for fact in facts.drain(..) {
                let rest = std::mem::replace(&mut this.first[id], this.list.len());
                this.list.push((fact, rest));
                let subjects = match fact {
                    Fact::Order(order) => [order.low, order.high],
                    Fact::Clear(value, _) => [value; 2],
                };
                subjects.into_iter().filter(|value| !value.is_constant()).for_each(|value| this.subjects[value] = true);
            }
        }
        this
    }

    /// Whether any fact, in any block, bounds a value.
    pub fn speaks_of(&self, value: Value) -> bool {
        self.subjects[value]
    }

    /// Some of the facts that hold throughout a block.
    pub fn at(&self, block: BlockId) -> Facts {
        let links = std::iter::successors(self.list.get(self.first[block]), |link| self.list.get(link.1));
        let mut facts = Facts::new();
        links.take(REACH).for_each(|link| facts.push(link.0));
        facts
    }
}
