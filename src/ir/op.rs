//! The operations and their descriptions, which `build.rs` generates from `isa/`.

use super::{Type, Value};
use crate::formula::Formula;

pub use generated::{OPS, Op, fold};

#[allow(unused, clippy::all)]
mod generated {
    use super::*;
    include!(concat!(env!("OUT_DIR"), "/operations.rs"));
}

pub struct OpInfo {
    pub op: Op,
    pub name: &'static str,
    /// The name, with the places where modifiers go.
    pub spelling: &'static [Piece],
    pub params: &'static [Param],
    pub result: Param,
    pub traits: Traits,
    /// The oldest target and PTX version (63 for 6.3) that have it.
    pub sm: u32,
    pub version: u32,
    /// The second operand that gives back the first, and the one that gives itself.
    pub identity: Option<i64>,
    pub absorbing: Option<i64>,
    /// The special register that it reads.
    pub special: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Piece {
    Text(&'static str),
    Rounding,
    Flush,
    Space,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    pub ty: Type,
    pub class: Class,
    pub words: u8,
}

/// How an operation reads an operand's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bits,
    Signed,
    Float,
    FloatPair,
    /// Stands for three operands: a base, a constant offset and a guard.
    Address,
}

/// A set of the words of an operation's `is`. `isa/README.md` describes each.
#[derive(Clone, Copy)]
pub struct Traits(u16);

impl Traits {
    pub const COMMUTATIVE: Self = Self(1);
    pub const PRIMITIVE: Self = Self(1 << 1);
    pub const ROUNDS: Self = Self(1 << 2);
    pub const FLUSHES_IN: Self = Self(1 << 3);
    pub const FLUSHES_OUT: Self = Self(1 << 4);
    pub const READS: Self = Self(1 << 5);
    pub const WRITES: Self = Self(1 << 6);
    pub const EFFECT: Self = Self(1 << 7);
    pub const COLLECTIVE: Self = Self(1 << 8);
    pub const PER_THREAD: Self = Self(1 << 9);
    pub const ALIGNED: Self = Self(1 << 12);
    pub const SKIPPABLE: Self = Self(1 << 13);
    /// A helper that is yet to be expanded, and one of those that depends on MODE.
    pub const LATE: Self = Self(1 << 10);
    pub const MODED: Self = Self(1 << 11);

    pub const TAKES_MODE: Self = Self(Self::ROUNDS.0 | Self::FLUSHES_IN.0 | Self::FLUSHES_OUT.0 | Self::MODED.0);
    pub const ACCESS: Self = Self(Self::READS.0 | Self::WRITES.0);
    /// Its result is not a function of its operands alone.
    pub const IMPURE: Self = Self(Self::ACCESS.0 | Self::EFFECT.0);
}

/// What the loops over all nodes ask of an operation, apart from the rest so that it stays in the cache.
#[derive(Clone, Copy)]
pub(super) struct Digest {
    traits: Traits,
    predicates: u8,
    floats: u8,
    pub identity: Value,
    pub absorbing: Value,
}

static DIGESTS: [Digest; OPS.len()] = {
    let none = Value::NONE;
    let mut digests = [Digest { traits: Traits(0), predicates: 0, floats: 0, identity: none, absorbing: none }; _];
    let mut index = 0;
    while index < OPS.len() {
        let (info, digest) = (&OPS[index], &mut digests[index]);
        let (mut param, mut slot) = (0, 0);
        while param < info.params.len() {
            let Param { ty, class, .. } = info.params[param];
            slot += if matches!(class, Class::Address) { 2 } else { 0 };
            digest.predicates |= (matches!((ty, class), (Type::Pred, _) | (_, Class::Address)) as u8) << slot;
            digest.floats |= (matches!(class, Class::Float) as u8) << slot;
            (param, slot) = (param + 1, slot + 1);
        }
        digest.traits = info.traits;
        if let Some(bits) = info.identity {
            digest.identity = Value::inline(info.params[1].ty, bits as u64).unwrap();
        }
        if let Some(bits) = info.absorbing {
            digest.absorbing = Value::inline(info.params[1].ty, bits as u64).unwrap();
        }
        index += 1;
    }
    digests
};

/// The positions of a mask's bits.
#[inline]
pub fn positions(mask: u64) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(mask), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

impl Op {
    #[inline]
    pub(super) fn digest(self) -> &'static Digest {
        &DIGESTS[self as usize]
    }

    /// The positions of its operands that are predicates.
    #[inline]
    pub fn predicates(self) -> impl Iterator<Item = usize> {
        positions(self.digest().predicates.into())
    }

    /// The positions of its operands that it reads as floats.
    #[inline]
    pub fn floats(self) -> impl Iterator<Item = usize> {
        positions(self.digest().floats.into())
    }

    /// Whether it only computes on numbers: no memory, no other thread, and no predicate among its operands.
    #[inline]
    pub fn is_plain(self) -> bool {
        let Digest { traits, predicates, .. } = *self.digest();
        traits.0 & (Traits::IMPURE.0 | Traits::COLLECTIVE.0 | Traits::PER_THREAD.0) | u16::from(predicates) == 0
    }

    #[inline]
    pub fn info(self) -> &'static OpInfo {
        &OPS[self as usize]
    }

    /// Whether it has any of `traits`.
    #[inline]
    pub fn is(self, traits: Traits) -> bool {
        self.digest().traits.0 & traits.0 != 0
    }

    /// How many bytes a memory operation touches.
    pub fn access_size(self) -> u32 {
        let info = self.info();
        match self {
            Self::LdU8 | Self::LdS8 | Self::StU8 => 1,
            Self::LdU16 | Self::LdS16 | Self::StU16 => 2,
            _ => 4 * u32::from(info.params.get(1).unwrap_or(&info.result).words),
        }
    }

    /// Whether PTX names the threads that do it together.
    #[inline]
    pub fn takes_members(self) -> bool {
        self.is(Traits::COLLECTIVE) && !self.is(Traits::ALIGNED)
    }

    #[inline]
    pub fn is_load(self) -> bool {
        self.is(Traits::READS) && !self.is(Traits::WRITES)
    }

    #[inline]
    pub fn is_atomic(self) -> bool {
        self.is(Traits::READS) && self.is(Traits::WRITES)
    }

    /// Whether it is a wait for earlier accesses, which `ordering` turns into a fence or removes.
    pub fn is_wait(self) -> bool {
        self.is(Traits::PRIMITIVE) && self.is(Traits::SKIPPABLE)
    }

    #[inline]
    pub fn is_select(self) -> bool {
        matches!(self, Self::SelpB16 | Self::SelpB32 | Self::SelpB64)
    }
}
