//! Adds nodes to a function. Constants always fold; rewrite rules and value numbering are there to be switched on.

use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use hashbrown::HashTable;

use super::op::fold;
use super::{BlockId, Function, Node, Op, Ptr, Space, Traits, Tree, Type, Value};

/// Gives something better than an operation on these operands, if it knows of any.
pub type Rules = fn(&mut Builder, Op, &[Value]) -> Option<Value>;

/// Rules build their replacements through the builder, which applies rules again. This bounds the stack.
const RULE_DEPTH: u32 = 64;

pub struct Builder {
    function: Function,
    /// Where nodes go.
    pub block: BlockId,
    /// The MODE that floating-point operations take unless given another.
    pub mode: Value,
    rules: Option<Rules>,
    depth: u32,
    /// While values are numbered: the dominator tree, and the latest of each kind of node.
    dominators: Option<Rc<Tree>>,
    known: HashTable<Value>,
}

impl Deref for Builder {
    type Target = Function;

    #[inline]
    fn deref(&self) -> &Function {
        &self.function
    }
}

impl DerefMut for Builder {
    #[inline]
    fn deref_mut(&mut self) -> &mut Function {
        &mut self.function
    }
}

impl Builder {
    pub fn new(function: Function) -> Self {
        Self { function, block: 0, mode: Value::ZERO, rules: None, depth: 0, dominators: None, known: HashTable::new() }
    }

    pub fn finish(self) -> Function {
        self.function
    }

    pub fn set_rules(&mut self, rules: Option<Rules>) {
        self.rules = rules;
    }

    /// While on, reuses an equal node that dominates. Blocks must be visited in the dominator tree's preorder.
    pub fn number_values(&mut self, on: bool) {
        self.dominators = on.then(|| self.function.dominators());
        if on {
            self.known.clear();
            self.known.reserve(self.function.size(), |_| 0);
        }
    }

    /// Builds an operation whose signature gives its type.
    #[inline(never)]
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        self.build(&mut Node::new(op, op.info().result.ty, 0, args))
    }

    #[inline(never)]
    pub fn add(&mut self, mut node: Node) -> Value {
        self.build(&mut node)
    }

    #[inline(always)]
    fn build(&mut self, node: &mut Node) -> Value {
        node.order_operands();
        if let Some(better) = self.improve(node) {
            return better;
        }
        let fresh = Value::node(self.node_count());
        self.number(node, fresh).unwrap_or_else(|| self.function.append(self.block, *node))
    }

    /// Puts a node that was taken out of the current block back at its end, or gives the value that replaces it.
    #[inline(never)]
    pub fn keep(&mut self, value: Value) -> Value {
        self[value].order_operands();
        let node = self[value];
        self.improve(&node).or_else(|| self.number(&node, value)).unwrap_or_else(|| self.put_back(value))
    }

    /// The same, for a node that the rules have already seen as it is.
    #[inline]
    pub fn keep_settled(&mut self, value: Value) -> Value {
        let node = self[value];
        self.number(&node, value).unwrap_or_else(|| self.put_back(value))
    }

    /// Puts such a node back without looking at it.
    #[inline(always)]
    pub fn put_back(&mut self, value: Value) -> Value {
        self.function.blocks[self.block].body.push(value);
        value
    }

    /// What folding or a rule makes of a node.
    #[inline(always)]
    pub fn improve(&mut self, node: &Node) -> Option<Value> {
        // One branch for all the ways in which it may fold.
        let (digest, [a, b, c, ..]) = (node.op.digest(), node.padded());
        let is_decided = node.op.is_select() & (c.is_constant() | (a == b));
        let is_trivial = (b == digest.identity) | (b == digest.absorbing) | (node.op == Op::Extract);
        if is_decided | is_trivial | Value::all_constant(node.padded())
            && let Some(folded) = self.fold(node)
        {
            return Some(folded);
        }
        let rules = self.rules.filter(|_| self.depth < RULE_DEPTH || node.op.is(Traits::LATE))?;
        let (outer, args) = (self.mode, node.args());
        if node.op.is(Traits::TAKES_MODE) {
            self.mode = node[node.op.info().params.len()];
        }
        self.depth += 1;
        let better = rules(self, node.op, args);
        self.depth -= 1;
        self.mode = outer;
        better
    }

    #[inline(never)]
    fn fold(&mut self, node: &Node) -> Option<Value> {
        let [a, b, c, d, _] = node.padded();
        match node.op {
            op if op.is_select() => Some(if c == Value::FALSE { b } else { a }),
            Op::Extract => (self[a].op == Op::Vector).then(|| self[a][node.attr as usize]),
            op if b == op.digest().identity => Some(a),
            op if b == op.digest().absorbing => Some(b),
            op => {
                let bits = |value| self.bits(value).unwrap_or(0);
                fold(op, &[bits(a), bits(b), bits(c), bits(d)]).map(|bits| self.constant(node.ty, bits))
            }
        }
    }

    /// An earlier node that equals `node`. If there is none, `value` is recorded for it.
    #[inline(always)]
    fn number(&mut self, node: &Node, value: Value) -> Option<Value> {
        let dominators = self.dominators.as_ref().filter(|_| !node.op.is(Traits::IMPURE))?;
        let (function, key, hash) = (&self.function, node.key(), node.hash());
        let Some(slot) = self.known.find_mut(hash, |&other| function[other].key() == key) else {
            self.known.insert_unique(hash, value, |&other| function[other].hash());
            return None;
        };
        // Another block may be run by other threads, and a vector is only a way to write a store's operands.
        let travels = !node.op.is(Traits::COLLECTIVE) && node.op != Op::Vector;
        let block = function[*slot].block();
        if block == self.block || travels && dominators.contains(block, self.block) {
            return Some(*slot);
        }
        *slot = value;
        None
    }

    pub fn select(&mut self, test: Value, then: Value, otherwise: Value) -> Value {
        let op = match self.ty(then) {
            Type::Pred if then != otherwise => {
                let inverse = self.not(test);
                let (then, otherwise) = (self.and(test, then), self.and(inverse, otherwise));
                return self.op(Op::OrPred, &[then, otherwise]);
            }
            Type::B16 => Op::SelpB16,
            Type::B32 => Op::SelpB32,
            _ => Op::SelpB64,
        };
        self.op(op, &[then, otherwise, test])
    }

    pub fn and(&mut self, a: Value, b: Value) -> Value {
        self.op(Op::AndPred, &[a, b])
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.op(Op::NotPred, &[a])
    }

    /// Builds `op` of a value and a constant, which takes the type of the second parameter.
    pub fn with(&mut self, op: Op, value: Value, bits: u64) -> Value {
        let constant = self.constant(op.info().params[1].ty, bits);
        self.op(op, &[value, constant])
    }

    /// Traps unless the block is made of whole warps, for a kernel that uses every lane of its waves.
    pub fn require_whole_warps(&mut self) {
        let [x, y, z] = [Op::NtidX, Op::NtidY, Op::NtidZ].map(|op| self.op(op, &[]));
        let threads = [y, z].into_iter().fold(x, |product, size| self.op(Op::MulLoS32, &[product, size]));
        let spare = self.with(Op::AndB32, threads, 31);
        let partial = self.with(Op::SetpNeB32, spare, 0);
        self.op(Op::TrapIf, &[partial]);
        self.frame.whole_warps = true;
    }

    pub fn vector(&mut self, words: &[Value]) -> Value {
        self.add(Node::new(Op::Vector, Type::Vector, 0, words))
    }

    pub fn extract(&mut self, vector: Value, index: usize) -> Value {
        self.add(Node::new(Op::Extract, Type::B32, index as u32, &[vector]))
    }

    pub fn words<const N: usize>(&mut self, vector: Value) -> [Value; N] {
        std::array::from_fn(|index| self.extract(vector, index))
    }

    /// An address of `space` as a generic one.
    pub fn generic(&mut self, space: Space, address: Value) -> Value {
        let op = match space {
            Space::Generic => return address,
            Space::Global => return self.op(Op::CvtaGlobalU64, &[address]),
            Space::Shared => Op::CvtaSharedU64,
            Space::Local => Op::CvtaLocalU64,
        };
        let wide = self.op(Op::CvtU64U32, &[address]);
        self.op(op, &[wide])
    }
}

/// What a template's `if` can choose between.
pub trait Choice: Sized {
    fn select(builder: &mut Builder, test: Value, then: Self, otherwise: Self) -> Self;
}

/// The value of an `if`. An arm that a constant test rules out was never built.
#[inline]
pub fn choose<T: Choice>(builder: &mut Builder, test: Value, then: Option<T>, otherwise: Option<T>) -> T {
    match (then, otherwise) {
        (Some(then), Some(otherwise)) => T::select(builder, test, then, otherwise),
        (then, otherwise) => then.or(otherwise).expect("a predicate may be true or may be false"),
    }
}

impl Choice for Value {
    fn select(builder: &mut Builder, test: Value, then: Self, otherwise: Self) -> Self {
        builder.select(test, then, otherwise)
    }
}

impl Choice for Ptr {
    fn select(builder: &mut Builder, test: Value, then: Self, otherwise: Self) -> Self {
        let space = if then.space == otherwise.space { then.space } else { Space::Generic };
        let [then, otherwise] = [then, otherwise].map(|ptr| {
            let address = if ptr.space == space { ptr.address } else { builder.generic(ptr.space, ptr.address) };
            [address, ptr.guard, ptr.in_lds, ptr.lds_offset, ptr.in_scratch, ptr.scratch_address]
        });
        let [address, guard, in_lds, lds_offset, in_scratch, scratch_address] =
            Choice::select(builder, test, then, otherwise);
        Self { space, address, guard, in_lds, lds_offset, in_scratch, scratch_address }
    }
}

impl<const N: usize> Choice for [Value; N] {
    fn select(builder: &mut Builder, test: Value, then: Self, otherwise: Self) -> Self {
        std::array::from_fn(|index| builder.select(test, then[index], otherwise[index]))
    }
}

impl Choice for () {
    fn select(_: &mut Builder, _: Value, (): Self, (): Self) {}
}

macro_rules! tuple_choice {
    ($($index:tt $name:ident)*) => {
        impl<$($name: Choice),*> Choice for ($($name,)*) {
            fn select(builder: &mut Builder, test: Value, then: Self, otherwise: Self) -> Self {
                ($($name::select(builder, test, then.$index, otherwise.$index),)*)
            }
        }
    };
}

tuple_choice!(0 A 1 B);
tuple_choice!(0 A 1 B 2 C);
tuple_choice!(0 A 1 B 2 C 3 D);
