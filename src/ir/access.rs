//! Memory accesses: the pointers that templates pass around, and what an access's node records.

use super::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Space {
    #[default]
    Global,
    /// Addresses in this space and the next have 32 bits.
    Shared,
    Local,
    Generic,
}

impl Space {
    pub const ALL: [Self; 4] = [Self::Global, Self::Shared, Self::Local, Self::Generic];

    pub fn suffix(self) -> &'static str {
        [".global", ".shared", ".local", ""][self as usize]
    }

    /// Whether an access here may touch memory of `space`.
    pub fn reaches(self, space: Self) -> bool {
        self == space || self == Self::Generic
    }
}

/// How an access takes part in PTX's memory model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Semantics {
    /// Weak for a load or a store, and relaxed at the GPU's scope for an atomic.
    #[default]
    Plain,
    Volatile,
    AcquireCta,
    RelaxedGpu,
    RelaxedSys,
}

impl Semantics {
    pub const ALL: [Self; 5] = [Self::Plain, Self::Volatile, Self::AcquireCta, Self::RelaxedGpu, Self::RelaxedSys];

    pub fn get_qualifier(self) -> &'static str {
        ["", ".volatile", ".acquire.cta", ".relaxed.gpu", ".relaxed.sys"][self as usize]
    }
}

/// A template's `ptr`.
#[derive(Clone, Copy)]
pub struct Ptr {
    pub space: Space,
    pub address: Value,
    /// Where this is false, nothing is accessed.
    pub guard: Value,
    /// Whether it points into LDS, and how far, for the range check.
    pub in_lds: Value,
    pub lds_offset: Value,
    /// Whether it points into scratch, and its local address there, for atomics.
    pub in_scratch: Value,
    pub scratch_address: Value,
}

/// The attribute of a memory operation. Its operands are a base, a constant offset, a guard, and then its data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    pub space: Space,
    /// It synchronizes with other waves, so it must really happen, each time. For an atomic: it returns a value.
    pub strong: bool,
    /// It stands for a scalar instruction, which acts once for the wave.
    pub scalar: bool,
    /// It happens where the guard is false, rather than true.
    pub inverted: bool,
    /// It moves pieces of this many bytes.
    pub piece: u8,
    /// The last operand says whether pieces of that size are aligned. If not, a slow path takes over.
    pub tested: bool,
    /// The slow path may count on whole words being aligned.
    pub words: bool,
    /// Nothing writes what it reads while the kernel runs.
    pub read_only: bool,
    pub semantics: Semantics,
    /// Another wave of the workgroup may synchronize through it, with no barrier between.
    pub races: bool,
}

impl Access {
    pub const BASE: usize = 0;
    pub const OFFSET: usize = 1;
    pub const GUARD: usize = 2;
    pub const DATA: usize = 3;

    #[inline]
    pub fn pack(self) -> u32 {
        let flags = [self.strong, self.scalar, self.inverted, self.tested, self.words, self.read_only];
        flags.iter().rev().fold(u32::from(self.piece), |bits, &flag| bits << 1 | u32::from(flag)) << 2
            | self.space as u32
            | (self.semantics as u32) << 16
            | u32::from(self.races) << 19
    }

    #[inline(always)]
    pub fn unpack(bits: u32) -> Self {
        let flag = |bit: u32| bits >> bit & 1 != 0;
        Self {
            space: Space::ALL[bits as usize & 3],
            strong: flag(2),
            scalar: flag(3),
            inverted: flag(4),
            tested: flag(5),
            words: flag(6),
            read_only: flag(7),
            piece: (bits >> 8) as u8,
            semantics: Semantics::ALL.get(bits as usize >> 16 & 7).copied().unwrap_or_default(),
            races: flag(19),
        }
    }
}
