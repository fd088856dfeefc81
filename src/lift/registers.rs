//! Where each of a wave's registers lies in the lifter's flat list of them.

use crate::container::Descriptor;
use crate::ir::{Value, positions};
use crate::rdna::tables::{Feature, Row, State};
use crate::rdna::{Arch, Location, Operand, code};

/// Scalar registers have their operand numbers. These follow them.
const SCC: usize = 128;
const MODE: usize = SCC + 1;
/// No register of the hardware: the target of an indirect jump or call, as an offset into the image.
pub const TARGET: usize = MODE + 3;
pub const VECTORS: usize = TARGET + 1;

/// The list is compared this many slots at a time.
const CHUNK: usize = 8;

const STATES: [State; 9] = {
    use State::*;
    [Scc, ExecLo, ExecHi, VccLo, VccHi, M0, RoundMode, DenormMode, OtherMode]
};

pub fn state_slot(state: State) -> usize {
    match state {
        State::Scc => SCC,
        State::ExecLo => code::EXEC.into(),
        State::ExecHi => usize::from(code::EXEC) + 1,
        State::VccLo => code::VCC.into(),
        State::VccHi => usize::from(code::VCC) + 1,
        State::M0 => code::M0.into(),
        State::RoundMode => MODE,
        State::DenormMode => MODE + 1,
        State::OtherMode => MODE + 2,
    }
}

/// `operands` starts with the row's.
pub fn writes_exec(row: &Row, operands: &[Operand]) -> bool {
    let names = |operand: &Operand| operand.ty.out && operand.location == Location::Scalar(code::EXEC);
    row.writes >> State::ExecLo as u16 & 1 != 0 || operands[..row.operands.len()].iter().any(names)
}

/// A set of slots.
#[derive(Clone, Copy, Default)]
pub struct Slots([u64; (VECTORS + 512).div_ceil(64)]);

impl Slots {
    pub fn insert(&mut self, slot: usize) {
        self.0[slot / 64] |= 1 << (slot % 64);
    }

    pub fn contains(&self, slot: usize) -> bool {
        self.0[slot / 64] >> (slot % 64) & 1 != 0
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(index, &word)| positions(word).map(move |bit| 64 * index + bit))
    }

    /// Adds the slots in which two lists of registers differ. Those are few, so most chunks are passed over whole.
    pub fn add_differences(&mut self, a: &[Value], b: &[Value]) {
        for (index, (a, b)) in a.as_chunks::<CHUNK>().0.iter().zip(b.as_chunks::<CHUNK>().0).enumerate() {
            if a.iter().zip(b).fold(false, |differs, (a, b)| differs | (a != b)) {
                let bits = a.iter().zip(b).rev().fold(0, |bits, (a, b)| bits << 1 | u64::from(a != b));
                self.0[index * CHUNK / 64] |= bits << (index * CHUNK % 64);
            }
        }
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
    }
}

#[derive(Clone, Copy)]
pub struct File {
    /// 2 in wave64, where each thread holds two lanes.
    pub halves: usize,
    /// How many VGPRs the wave was given, and how many there are slots for.
    pub allocated: usize,
    count: usize,
    /// From here on, a VGPR is shared by the halves of a wave64.
    shared_from: usize,
}

impl File {
    /// `used` is one more than the highest VGPR that an instruction names.
    pub fn new(descriptor: &Descriptor, arch: Arch, used: usize) -> Self {
        let halves = descriptor.wave_size() as usize / 32;
        let grows = arch.has(Feature::DynamicVgprs) && descriptor.rsrc2 >> 6 & 1 != 0;
        let private = if grows { 256 } else { ((descriptor.rsrc1 as usize & 63) + 1) * 8 / halves };
        let shared = if halves == 2 { (descriptor.rsrc3 as usize & 15) * 8 } else { 0 };
        let allocated = (private + shared).min(256);
        Self {
            halves,
            allocated,
            count: allocated.max(used),
            shared_from: if shared > 0 { private } else { usize::MAX },
        }
    }

    pub fn len(&self) -> usize {
        (VECTORS + self.count * self.halves).next_multiple_of(CHUNK)
    }

    pub fn is_shared(&self, register: usize) -> bool {
        register >= self.shared_from
    }

    #[inline]
    pub fn vector(&self, register: usize, half: usize) -> usize {
        VECTORS + register * self.halves + if self.is_shared(register) { 0 } else { half }
    }

    /// Adds what a row may write, given a list that starts with its operands.
    pub fn add_writes(&self, row: &Row, operands: &[Operand], slots: &mut Slots) {
        if row.writes != 0 {
            let written = STATES.iter().filter(|&&state| row.writes >> state as u16 & 1 != 0);
            written.for_each(|&state| slots.insert(state_slot(state)));
        }
        for operand in operands[..row.operands.len()].iter().filter(|operand| operand.ty.out) {
            let end = |first: u16, limit: usize| {
                (usize::from(first) + usize::from(operand.raw.words)).max(if row.indexed { limit } else { 0 })
            };
            match operand.location {
                Location::Scalar(first) => {
                    (first.into()..end(first, code::TTMP.into())).for_each(|slot| slots.insert(slot))
                }
                Location::Vector(first) => {
                    for register in first.into()..end(first, self.allocated) {
                        (0..self.halves).for_each(|half| slots.insert(self.vector(register, half)));
                    }
                }
                _ => {}
            }
        }
    }
}
