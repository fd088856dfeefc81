//! Values and their types.

use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Pred,
    B16,
    B32,
    B64,
    /// Two to four words.
    Vector,
    Void,
}

impl Type {
    pub const SCALARS: [Self; 4] = [Self::Pred, Self::B16, Self::B32, Self::B64];

    pub const fn bits(self) -> u32 {
        match self {
            Self::Pred => 1,
            Self::B16 => 16,
            Self::B32 => 32,
            _ => 64,
        }
    }

    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub const fn sign_extend(self, bits: u64) -> i64 {
        (bits as i64) << (64 - self.bits()) >> (64 - self.bits())
    }
}

/// A node of a function, or a constant. Equal constants are equal values.
///
/// Templates make and drop constants all the time, so a small one lives in the handle itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);

const CONSTANT: u32 = 1 << 31;
const TYPE_SHIFT: u32 = 29;
const POOLED: u32 = 1 << 28;
const PAYLOAD_BITS: u32 = 28;

impl Value {
    pub const FALSE: Self = Self::small(Type::Pred, 0);
    pub const TRUE: Self = Self::small(Type::Pred, -1);
    /// A 32-bit zero.
    pub const ZERO: Self = Self::small(Type::B32, 0);

    /// Stands for no value, in the tables where an `Option` would cost too much.
    pub const NONE: Self = Self(u32::MAX);

    pub const fn truth(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }

    pub const fn node(index: usize) -> Self {
        Self(index as u32)
    }

    const fn small(ty: Type, value: i32) -> Self {
        Self(CONSTANT | (ty as u32) << TYPE_SHIFT | value as u32 & (POOLED - 1))
    }

    #[inline]
    pub(super) const fn inline(ty: Type, bits: u64) -> Option<Self> {
        let value = ty.sign_extend(bits);
        if value >> (PAYLOAD_BITS - 1) == value >> 63 { Some(Self::small(ty, value as i32)) } else { None }
    }

    pub(super) const fn pooled(ty: Type, index: usize) -> Self {
        Self(CONSTANT | (ty as u32) << TYPE_SHIFT | POOLED | index as u32)
    }

    #[inline]
    pub const fn is_constant(self) -> bool {
        self.0 & CONSTANT != 0
    }

    /// Whether all of these are constants, without a branch.
    #[inline]
    pub fn all_constant(values: [Self; 5]) -> bool {
        values.iter().fold(CONSTANT, |bits, value| bits & value.0) != 0
    }

    /// Whether this predicate is anything but the opposite constant.
    #[inline]
    pub fn may_be(self, truth: bool) -> bool {
        self != Self::truth(!truth)
    }

    /// A node's position. That of a constant is past the end of any function.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub(super) fn constant_type(self) -> Type {
        Type::SCALARS[(self.0 >> TYPE_SHIFT & 3) as usize]
    }

    #[inline(always)]
    pub(super) fn constant_bits(self, pool: &[u64]) -> u64 {
        if self.0 & POOLED != 0 {
            pool[(self.0 & (POOLED - 1)) as usize]
        } else {
            let unused = 32 - PAYLOAD_BITS;
            ((self.0 << unused) as i32 >> unused) as u64 & self.constant_type().mask()
        }
    }
}

/// Something about each node. Constants, and nodes that were never set, read as the default.
#[derive(Clone)]
pub struct Table<T> {
    entries: Vec<T>,
    default: T,
}

impl<T: Clone> Table<T> {
    pub fn new(nodes: usize, default: T) -> Self {
        Self { entries: vec![default.clone(); nodes], default }
    }

    #[cold]
    fn grow(&mut self, value: Value) {
        assert!(!value.is_constant(), "a constant has no entry");
        self.entries.resize(value.index() + 64, self.default.clone());
    }
}

impl<T> Index<Value> for Table<T> {
    type Output = T;

    #[inline]
    fn index(&self, value: Value) -> &T {
        self.entries.get(value.index()).unwrap_or(&self.default)
    }
}

impl<T: Clone> IndexMut<Value> for Table<T> {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut T {
        if value.index() >= self.entries.len() {
            self.grow(value);
        }
        &mut self.entries[value.index()]
    }
}
