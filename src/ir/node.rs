//! One operation on its operands, in 32 bytes.

use std::ops::{Index, IndexMut};

use super::{Access, BlockId, CallEffects, Op, Traits, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    len: u8,
    /// A memory operation's [`Access`], an extract's index, a parameter's place, where a phi's inputs are,
    /// a call's [`CallEffects`], or the [`CallRegister`](super::CallRegister) of an argument or result.
    pub attr: u32,
    slots: [Value; 5],
    pub(super) block: u32,
}

impl Node {
    #[inline(always)]
    pub fn new(op: Op, ty: Type, attr: u32, args: &[Value]) -> Self {
        let at = |index: usize| args.get(index).copied().unwrap_or(Value::FALSE);
        let slots = [at(0), at(1), at(2), at(3), at(4)];
        Self { op, ty, len: args.len() as u8, block: 0, attr, slots }
    }

    /// The operands. A phi keeps its inputs elsewhere: see [`Function::inputs`](super::Function::inputs).
    #[inline]
    pub fn args(&self) -> &[Value] {
        &self.slots[..self.len.into()]
    }

    #[inline]
    pub fn args_mut(&mut self) -> &mut [Value] {
        &mut self.slots[..self.len.into()]
    }

    pub fn push(&mut self, arg: Value) {
        self.slots[usize::from(self.len)] = arg;
        self.len += 1;
    }

    #[inline]
    pub fn block(&self) -> BlockId {
        self.block as BlockId
    }

    #[inline(always)]
    pub fn access(&self) -> Access {
        Access::unpack(self.attr)
    }

    /// What the callees of a `call` may do to global memory. Any other node has no such effects.
    #[inline]
    pub fn get_call_effects(&self) -> CallEffects {
        CallEffects::unpack(if self.op == Op::Call { self.attr } else { 0 })
    }

    /// Everything but its place, in as few words as possible.
    #[inline(always)]
    pub(super) fn key(&self) -> (u64, u64, u64, u32) {
        let pair = |low: Value, high: Value| low.index() as u64 | (high.index() as u64) << 32;
        let [a, b, c, d, e] = self.slots;
        let kind = self.op as u64 | (self.ty as u64) << 16 | u64::from(self.len) << 24 | u64::from(self.attr) << 32;
        (kind, pair(a, b), pair(c, d), e.index() as u32)
    }

    #[inline(always)]
    pub(super) fn hash(&self) -> u64 {
        let (kind, first, second, _) = self.key();
        let product = u128::from(first ^ second.rotate_left(13) ^ kind.rotate_left(45)) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    }

    /// Gives commuting operands one order, so that equal nodes are found. It puts a constant last.
    #[inline(always)]
    pub(super) fn order_operands(&mut self) {
        if (self[0] > self[1]) & self.op.is(Traits::COMMUTATIVE) {
            self.slots.swap(0, 1);
        }
    }

    /// The operands, followed by constants.
    #[inline]
    pub fn padded(&self) -> [Value; 5] {
        self.slots
    }
}

impl Index<usize> for Node {
    type Output = Value;

    #[inline]
    fn index(&self, index: usize) -> &Value {
        &self.slots[index]
    }
}

impl IndexMut<usize> for Node {
    fn index_mut(&mut self, index: usize) -> &mut Value {
        &mut self.slots[index]
    }
}
