//! The memory primitives: AMD's address spaces as NVIDIA's, with the range checks that AMD's hardware makes.

use super::Wave;
use super::code::Code;
use crate::ir::{Access, Node, Op, Ptr, Space, Type, Value};
use crate::rdna::tables::{Exec, Feature, Field};
use crate::semantics;

/// The sizes that an access can have.
pub const SIZES: [u32; 6] = [1, 2, 4, 8, 12, 16];

/// The bit of a buffer descriptor's last word that adds the lane to the index, as only scratch does.
pub const ADD_LANE: u32 = 1 << 23;

pub struct Memory {
    pub lds_base: Value,
    /// For each of [`SIZES`], the first LDS offset at which such an access is out of range.
    pub lds_ends: [Value; 6],
    pub scratch_base: Value,
    /// How far apart the scratch of a thread's two lanes lies.
    pub scratch_stride: u32,
    /// The size of a lane's scratch, if accesses may overflow it.
    pub scratch_limit: Option<u32>,
    /// Whether the wave has a scratch descriptor.
    pub has_scratch: bool,
    /// Whether a flat address can be anything but global: only the aperture registers can make it so.
    apertures: bool,
    /// The guest's memory and the mask of its addresses, and whether the code may also point into itself.
    pub guest: Option<(Value, u64)>,
    reads_code: bool,
    /// The result of the last atomic through a pointer that may be in scratch, which the end of an update must name.
    last_atomic: Value,
}

impl Memory {
    pub fn new(code: &Code) -> Self {
        let zero = Value::ZERO;
        Self {
            lds_base: zero,
            lds_ends: [zero; 6],
            scratch_base: zero,
            scratch_stride: 0,
            scratch_limit: None,
            has_scratch: false,
            apertures: code.uses_apertures,
            guest: None,
            reads_code: code.reads_code,
            last_atomic: zero,
        }
    }
}

fn pointer(space: Space, address: Value) -> Ptr {
    let (in_scratch, scratch_address) =
        if space == Space::Local { (Value::TRUE, address) } else { (Value::FALSE, Value::ZERO) };
    Ptr {
        space,
        address,
        guard: Value::TRUE,
        in_lds: Value::FALSE,
        lds_offset: Value::ZERO,
        in_scratch,
        scratch_address,
    }
}

impl Wave<'_> {
    pub fn global(&mut self, address: Value) -> Ptr {
        let Some((base, mask)) = self.memory.guest else { return pointer(Space::Global, address) };
        let offset = self.with(Op::AndB64, address, mask);
        let mut mapped = self.op(Op::AddS64, &[base, offset]);
        // The program counter points into our copy of the code, which is not in the guest's memory.
        if self.memory.reads_code {
            let (image, size) = (self.image, self.source.object.image_size());
            let offset = self.op(Op::SubS64, &[address, image]);
            let in_code = self.with(Op::SetpLtU64, offset, size);
            mapped = self.select(in_code, address, mapped);
        }
        pointer(Space::Global, mapped)
    }

    pub fn lds(&mut self, offset: Value) -> Ptr {
        let base = self.memory.lds_base;
        Ptr { in_lds: Value::TRUE, lds_offset: offset, ..pointer(Space::Shared, self.op(Op::AddS32, &[offset, base])) }
    }

    pub fn scratch(&mut self, offset: Value) -> Ptr {
        if let Some(limit) = self.memory.scratch_limit {
            let (guard, overflows) = (self.guard, self.with(Op::SetpGeU32, offset, limit.into()));
            let fails = self.and(guard, overflows);
            self.trap_if(fails);
        }
        let (base, lane) = (self.memory.scratch_base, self.half as u32 * self.memory.scratch_stride);
        let offset = self.with(Op::AddS32, offset, lane.into());
        pointer(Space::Local, self.op(Op::AddS32, &[offset, base]))
    }

    /// The upper half of flat addresses in scratch, or else in LDS. No NVIDIA pointer has either.
    pub fn aperture(&mut self, private: Value) -> Value {
        let (scratch, lds) = (self.word(0x2000_0000), self.word(0x1000_0000));
        self.select(private, scratch, lds)
    }

    /// An address whose upper half picks the space.
    pub fn flat(&mut self, address: Value) -> Ptr {
        if !self.memory.apertures {
            return self.global(address);
        }
        let (offset, upper) = (self.op(Op::LowB64, &[address]), self.op(Op::HighB64, &[address]));
        let [in_lds, in_scratch] = [false, true].map(|private| {
            let aperture = self.aperture(Value::truth(private));
            self.op(Op::SetpEqB32, &[upper, aperture])
        });
        let outer = self.assume(in_scratch, true);
        let lds_offset = if self.has(Feature::ClipsLds) { self.with(Op::AndB32, offset, 0x1ffff) } else { offset };
        let spaces = [self.lds(lds_offset), self.scratch(offset), self.global(address)];
        self.resume(outer);
        let [lds, scratch, global] = spaces.map(|ptr| self.generic(ptr.space, ptr.address));
        let elsewhere = self.select(in_scratch, scratch, global);
        let generic = pointer(Space::Generic, self.select(in_lds, lds, elsewhere));
        let in_scratch = if self.memory.scratch_stride == 0 { Value::FALSE } else { in_scratch };
        Ptr { in_lds, lds_offset, in_scratch, scratch_address: spaces[1].address, ..generic }
    }

    /// Whether the descriptor with this last word is the wave's scratch.
    pub fn is_scratch(&mut self, word: Value) -> Value {
        // Compilers copy the descriptor around calls, so in a loop it may be a phi that starts as the constant.
        let first_input = |&phi: &Value| self.node(phi).filter(|node| node.op == Op::Phi).map(|_| self.inputs(phi)[0]);
        let first = std::iter::successors(Some(word), first_input).last().unwrap_or(word);
        match self.bits(first) {
            _ if !self.memory.has_scratch => Value::FALSE,
            Some(bits) if bits as u32 & ADD_LANE != 0 => {
                let (guard, changed) = (self.guard, self.op(Op::SetpNeB32, &[word, first]));
                let fails = self.and(guard, changed);
                self.trap_if(fails);
                Value::TRUE
            }
            _ if self.memory.scratch_stride == 0 => Value::FALSE,
            _ => self.with(Op::SetpEqB32, word, ADD_LANE.into()),
        }
    }

    pub fn is_lds(&self, ptr: Ptr) -> Value {
        ptr.in_lds
    }

    pub fn within(&mut self, ptr: Ptr, test: Value) -> Ptr {
        Ptr { guard: self.and(ptr.guard, test), ..ptr }
    }

    /// The hardware keeps the part in range of an access that straddles the end of LDS, and one guard cannot. Only an
    /// unaligned access can do that, so the test is left only where neither range nor alignment is proven.
    fn trap_if_clipped(&mut self, ptr: Ptr, size: u32, in_range: Value) {
        let (guard, end) = (self.guard, self.memory.lds_ends[0]);
        let low_bits = self.with(Op::AndB32, ptr.lds_offset, (size.next_power_of_two() - 1).into());
        let (starts_inside, ends_outside) = (self.op(Op::SetpLtU32, &[ptr.lds_offset, end]), self.not(in_range));
        let tests = [ends_outside, self.with(Op::SetpNeB32, low_bits, 0), ptr.in_lds, ptr.guard, guard];
        let clipped = tests.into_iter().fold(starts_inside, |all, test| self.and(test, all));
        self.trap_if(clipped);
    }

    pub fn access(&mut self, op: Op, ptr: Ptr, data: &[Value]) -> Value {
        if ptr.in_scratch.may_be(true) && (op.is_atomic() || matches!(op, Op::EndUpdateB32 | Op::EndUpdateB64)) {
            self.emit_private_atomic(op, ptr, data)
        } else {
            self.emit_access(op, ptr, data)
        }
    }

    /// PTX has no atomics on local memory. No other thread can reach it, so a load and a store are equivalent.
    /// Lanes whose pointer is not in scratch execute the atomic itself.
    fn emit_private_atomic(&mut self, op: Op, ptr: Ptr, data: &[Value]) -> Value {
        let guard = self.and(ptr.guard, ptr.in_scratch);
        let private = Ptr { guard, ..pointer(Space::Local, ptr.scratch_address) };
        let elsewhere = self.not(ptr.in_scratch);
        let shared = (ptr.space != Space::Local).then(|| self.within(ptr, elsewhere));
        if let (Op::EndUpdateB32 | Op::EndUpdateB64, &[_, new]) = (op, data) {
            if let Some(shared) = shared {
                self.emit_access(op, shared, &[self.memory.last_atomic, new]);
            }
            return self.store_scalar(private, new);
        }
        let old = self.load_scalar(private, op.info().result.ty);
        if let Some(new) = self.compute_atomic(op, old, data) {
            self.store_scalar(private, new);
        }
        let Some(shared) = shared else { return old };
        let returned = self.emit_access(op, shared, data);
        self.memory.last_atomic = returned;
        self.select(ptr.in_scratch, old, returned)
    }

    /// The value that an atomic stores in place of `old`, or `None` for the start of an update, which stores nothing.
    fn compute_atomic(&mut self, op: Op, old: Value, data: &[Value]) -> Option<Value> {
        const FLUSHES_F32: u32 = 0xc0;
        let operand = *data.first()?;
        let arithmetic = match op {
            Op::AtomExchB32 | Op::AtomExchB64 => return Some(operand),
            Op::AtomCasB32 => return Some(semantics::swap_if_equal_u32(self, old, operand, data[1])),
            Op::AtomCasB64 => return Some(semantics::swap_if_equal_u64(self, old, operand, data[1])),
            Op::AtomIncU32 => return Some(semantics::increment_u32(self, old, operand)),
            Op::AtomDecU32 => return Some(semantics::decrement_u32(self, old, operand)),
            Op::AtomAddF32 | Op::AtomAddNoftzF16x2 => {
                let (add, mode) =
                    (if op == Op::AtomAddF32 { Op::AddF32 } else { Op::AddRnF16x2 }, self.word(FLUSHES_F32));
                return Some(self.op(add, &[old, operand, mode]));
            }
            Op::AtomAddU32 => Op::AddS32,
            Op::AtomAddU64 => Op::AddS64,
            Op::AtomMinU32 => Op::MinU32,
            Op::AtomMinU64 => Op::MinU64,
            Op::AtomMinS32 => Op::MinS32,
            Op::AtomMinS64 => Op::MinS64,
            Op::AtomMaxU32 => Op::MaxU32,
            Op::AtomMaxU64 => Op::MaxU64,
            Op::AtomMaxS32 => Op::MaxS32,
            Op::AtomMaxS64 => Op::MaxS64,
            Op::AtomAndB32 => Op::AndB32,
            Op::AtomAndB64 => Op::AndB64,
            Op::AtomOrB32 => Op::OrB32,
            Op::AtomOrB64 => Op::OrB64,
            Op::AtomXorB32 => Op::XorB32,
            Op::AtomXorB64 => Op::XorB64,
            _ => {
                self.refuse("this atomic is not implemented for scratch");
                return None;
            }
        };
        Some(self.op(arithmetic, &[old, operand]))
    }

    fn load_scalar(&mut self, ptr: Ptr, ty: Type) -> Value {
        if ty == Type::B32 {
            return self.emit_access(Op::LdB32, ptr, &[]);
        }
        let vector = self.emit_access(Op::LdV2B32, ptr, &[]);
        let words = self.words::<2>(vector);
        self.op(Op::PackB64, &words)
    }

    fn store_scalar(&mut self, ptr: Ptr, value: Value) -> Value {
        if self.ty(value) == Type::B32 {
            return self.emit_access(Op::StB32, ptr, &[value]);
        }
        let words = [Op::LowB64, Op::HighB64].map(|half| self.op(half, &[value]));
        let vector = self.vector(&words);
        self.emit_access(Op::StV2B32, ptr, &[vector])
    }

    fn emit_access(&mut self, op: Op, mut ptr: Ptr, data: &[Value]) -> Value {
        if ptr.in_lds.may_be(true) {
            let end = self.memory.lds_ends[SIZES.partition_point(|&size| size < op.access_size())];
            let (elsewhere, in_range) = (self.not(ptr.in_lds), self.op(Op::SetpLtU32, &[ptr.lds_offset, end]));
            if self.has(Feature::ClipsLds) && !op.is_atomic() && op.access_size() > if op.is_load() { 4 } else { 1 } {
                self.trap_if_clipped(ptr, op.access_size(), in_range);
            }
            let allowed = self.op(Op::OrPred, &[elsewhere, in_range]);
            ptr = self.within(ptr, allowed);
        }
        let guard = self.guard;
        let guard = self.and(guard, ptr.guard);
        let mark = if op.is_atomic() { Field::Returns } else { Field::Marked };
        let access = Access {
            space: ptr.space,
            strong: ptr.space != Space::Local && self.inst.field(mark) != 0,
            scalar: self.inst.row().exec != Exec::Masked,
            ..Access::default()
        };
        let mut node = Node::new(op, op.info().result.ty, access.pack(), &[ptr.address, Value::ZERO, guard]);
        data.iter().for_each(|&value| node.push(value));
        self.add(node)
    }
}
