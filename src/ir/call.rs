//! What crosses a call from a kernel to its outlined callees: the wave's registers, and a summary of effects.
//!
//! ```text
//! call_argument {40} v1           // in the callees: v0 = callee_input {40}
//! v2: b32 = call {3} v0           //                 ...
//! v3: b32 = call_result {40} v2   //                 callee_output {40} v7
//! ```
//!
//! All threads of a warp make a call together and return together, so neither end is inside a region. The operand of
//! `call` says whether the thread has an active lane, which `opt::launched` needs to know.

/// The attribute of an argument, a result, an input or an output: a word of the wave's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallRegister(pub u32);

impl CallRegister {
    const SCALAR: u32 = 1 << 16;
    /// No register. The lifter assumed that the operand is zero, and the optimizer must prove that.
    pub const ASSUMED_ZERO: Self = Self(1 << 17);

    pub fn new(index: usize, is_scalar: bool) -> Self {
        Self(index as u32 | if is_scalar { Self::SCALAR } else { 0 })
    }

    /// Whether all threads of a warp have the same value in it.
    pub fn is_scalar(self) -> bool {
        self.0 & Self::SCALAR != 0
    }
}

/// The parameters and results of the outlined callees. Each list is sorted.
#[derive(Clone, Default)]
pub struct Signature {
    pub inputs: Vec<CallRegister>,
    pub outputs: Vec<CallRegister>,
}

/// The attribute of a `call`: which unmarked loads and stores the callees may make, at any address.
///
/// They have no other effect but on scratch, and traps: no LDS access, atomic, marked access, fence or barrier. Each
/// kind of wait that they contain is repeated right before and after the `call`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallEffects {
    pub reads_global: bool,
    pub writes_global: bool,
}

impl CallEffects {
    pub fn accesses_global(self) -> bool {
        self.reads_global || self.writes_global
    }

    pub fn pack(self) -> u32 {
        u32::from(self.reads_global) | u32::from(self.writes_global) << 1
    }

    #[inline]
    pub fn unpack(bits: u32) -> Self {
        Self { reads_global: bits & 1 != 0, writes_global: bits & 2 != 0 }
    }
}
