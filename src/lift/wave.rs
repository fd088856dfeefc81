//! A wave's state as IR values, and running one instruction's row on it.
//!
//! Its public methods are primitives that the generated code calls. Writes wait until the instruction ends, so that it
//! reads everything before it writes anything.

use std::ops::{Deref, DerefMut};

use super::barriers::Barriers;
use super::code::Code;
use super::memory::Memory;
use super::registers::{File, state_slot};
use super::{Refusal, Source};
use crate::ir::{Block, Builder, Function, Node, Op, Type, Value};
use crate::rdna::tables::{Exec, Feature, Field, Flow, State};
use crate::rdna::{Inst, Operand};
use crate::semantics;

/// About how many nodes an instruction becomes.
pub const NODES_PER_INSTRUCTION: usize = 6;

/// The registers at some point of the program.
#[derive(Clone, Default)]
pub struct Registers {
    pub values: Vec<Value>,
    /// For each half: a value of EXEC, and this thread's bit of it.
    pub active: [Option<(Value, Value)>; 2],
}

pub struct Wave<'a> {
    builder: Builder,
    pub(super) source: Source<'a>,
    pub(super) file: File,
    pub(super) registers: Registers,
    pub(super) memory: Memory,
    pub(super) barriers: Barriers,
    /// The address of the code object's image.
    pub(super) image: Value,
    /// The wave's position in its workgroup, and how many work-items that has.
    pub(super) index: Value,
    pub(super) group_size: Value,
    /// The multiprocessor's index, once a row has read it.
    multiprocessor_index: Option<Value>,
    pub(super) inst: Inst,
    pub(super) decoded: Vec<Operand>,
    pub(super) half: usize,
    /// What the row left for its second half.
    handed_on: Value,
    /// The lane's bit of EXEC if the row is masked by it, and the lanes among those that the row acts on just now.
    pub(super) masked_by: Value,
    pub(super) guard: Value,
    pub(super) pending: Vec<(usize, Value)>,
    /// The condition or address that the last instruction gave its `flow`.
    pub(super) flow: Value,
    refusal: Option<&'static str>,
}

impl Deref for Wave<'_> {
    type Target = Builder;

    #[inline]
    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Wave<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

impl<'a> Wave<'a> {
    /// A wave whose registers are all zero, in the first of `blocks`.
    pub(super) fn new(source: Source<'a>, code: &Code, blocks: Vec<Block>) -> Self {
        let mut function =
            Function::with_capacity(if blocks.len() > 1 { NODES_PER_INSTRUCTION * code.insts.len() } else { 0 });
        function.blocks = blocks;
        function.frame.sm = source.options.sm;
        function.frame.wave64 = source.kernel.descriptor.wave_size() == 64;
        let mut builder = Builder::new(function);
        let file = File::new(&source.kernel.descriptor, source.arch, code.vgprs);
        let mut registers = Registers { values: vec![Value::ZERO; file.len()], active: [None; 2] };
        registers.values[state_slot(State::Scc)] = Value::FALSE;
        Self {
            image: builder.op(Op::Image, &[]),
            builder,
            source,
            file,
            registers,
            memory: Memory::new(code),
            barriers: Barriers::new(code),
            index: Value::ZERO,
            group_size: Value::ZERO,
            multiprocessor_index: None,
            inst: code.insts[0],
            decoded: Vec::new(),
            half: 0,
            handed_on: Value::ZERO,
            masked_by: Value::TRUE,
            guard: Value::TRUE,
            pending: Vec::new(),
            flow: Value::FALSE,
            refusal: None,
        }
    }

    /// A wave on which to run single rows. Each register is a `param` node whose attribute is its slot.
    pub(super) fn new_symbolic(source: Source<'a>, code: &Code) -> Self {
        let mut wave = Self::new(source, code, vec![Block::default()]);
        wave.set_rules(Some(semantics::simplify));
        for slot in 0..wave.registers.values.len() {
            let ty = wave.ty(wave.registers.values[slot]);
            wave.registers.values[slot] = wave.add(Node::new(Op::Param, ty, slot as u32, &[]));
        }
        wave
    }

    /// The distance from the image to an address in the code.
    pub(super) fn build_image_offset(&mut self, address: Value) -> Value {
        let addresses = [address, self.image];
        let offset = self.op(Op::SubS64, &addresses);
        self.op(Op::LowB64, &[offset])
    }

    pub(super) fn finish(self) -> Function {
        self.builder.finish()
    }

    /// Runs the instruction at `index`.
    #[inline]
    pub(super) fn step(&mut self, code: &Code, index: usize) -> Result<(), Refusal> {
        let (inst, row) = (&code.insts[index], code.insts[index].row());
        if row.idle && row.flow == Flow::Next {
            return Ok(());
        }
        self.refusal = row.refusal;
        self.set_origin(Some(inst.address));
        let (operands, more) = code.operands_from(index).split_at(row.operands.len());
        self.run(inst, operands);
        if let Some(second) = inst.second() {
            self.run(&second, &more[..second.row().operands.len()]);
        }
        for &(slot, value) in &self.pending {
            self.registers.values[slot] = value;
        }
        self.pending.clear();
        if row.writes >> State::RoundMode as u16 != 0 {
            self.load_mode();
        }
        self.refusal.map_or(Ok(()), |reason| Err(Refusal::of(inst, reason)))
    }

    #[inline]
    fn run(&mut self, inst: &Inst, operands: &[Operand]) {
        let exec = inst.row().exec;
        self.inst = *inst;
        self.decoded.clear();
        self.decoded.extend_from_slice(operands);
        let lanewise = matches!(exec, Exec::Masked | Exec::Unmasked | Exec::Narrows);
        for half in 0..if lanewise { self.file.halves } else { 1 } {
            self.half = half;
            self.masked_by = if matches!(exec, Exec::Masked | Exec::Narrows) { self.active() } else { Value::TRUE };
            self.guard = self.masked_by;
            semantics::translate(self, inst.opcode);
        }
    }

    /// MODE is kept in three parts, so that setting one to a constant leaves a constant even inside a loop.
    pub(super) fn load_mode(&mut self) {
        let [round, denorm, other] =
            [State::RoundMode, State::DenormMode, State::OtherMode].map(|part| self.state(part));
        let float = self.op(Op::OrB32, &[round, denorm]);
        self.builder.mode = self.op(Op::OrB32, &[float, other]);
    }

    /// Fails the translation of this instruction.
    pub fn refuse(&mut self, reason: &'static str) {
        self.refusal.get_or_insert(reason);
    }

    pub fn state(&self, state: State) -> Value {
        self.registers.values[state_slot(state)]
    }

    pub fn set_state(&mut self, state: State, value: Value) {
        self.pending.push((state_slot(state), value));
    }

    pub fn set_scc(&mut self, value: Value) {
        self.set_state(State::Scc, value);
    }

    /// A predicate narrows this half's EXEC, a word sets the low half, and 64 bits set both.
    pub fn set_exec(&mut self, value: Value) {
        match self.ty(value) {
            Type::Pred => self.write_mask(state_slot(State::ExecLo), value),
            Type::B32 => self.set_state(State::ExecLo, value),
            _ => {
                for (state, op) in [(State::ExecLo, Op::LowB64), (State::ExecHi, Op::HighB64)] {
                    let half = self.op(op, &[value]);
                    self.set_state(state, half);
                }
            }
        }
    }

    pub fn set_flow(&mut self, value: Value) {
        self.flow = value;
    }

    /// Narrows the guard of effects to where `test` is `truth`, and gives the guard to [`resume`](Self::resume) with.
    pub fn assume(&mut self, test: Value, truth: bool) -> Value {
        let (outer, test) = (self.guard, if truth { test } else { self.not(test) });
        self.guard = self.and(outer, test);
        outer
    }

    /// Makes the rest of the row act where `test` is true, in place of the lanes of EXEC.
    pub fn override_mask(&mut self, test: Value) {
        (self.masked_by, self.guard) = (test, test);
    }

    pub fn resume(&mut self, guard: Value) {
        self.guard = guard;
    }

    pub fn field(&mut self, field: Field) -> Value {
        let value = self.inst.field(field);
        self.word(value as u32)
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.source.arch.has(feature)
    }

    pub fn wave_size(&mut self) -> Value {
        self.builder.word(32 * self.file.halves as u32)
    }

    pub fn wave_index(&self) -> Value {
        self.index
    }

    /// How many waves the workgroup started with.
    pub fn wave_count(&mut self) -> Value {
        let lanes = 32 * self.file.halves as u64;
        let rounded = self.builder.with(Op::AddS32, self.group_size, lanes - 1);
        self.with(Op::ShrU32, rounded, lanes.trailing_zeros().into())
    }

    /// The index of the multiprocessor on which the wave started. It is read once, in the entry block: preemption can
    /// change `%smid`, and fields from different reads would not combine to a valid index.
    pub fn multiprocessor_index(&mut self) -> Value {
        if let Some(index) = self.multiprocessor_index {
            return index;
        }
        let current_block = std::mem::replace(&mut self.builder.block, 0);
        let mut index = self.op(Op::Smid, &[]);
        // PTX allows gaps in the numbering, so `%smid` may exceed the count.
        if let Some(count) = self.source.options.multiprocessor_count {
            index = self.with(Op::RemU32, index, count.get().into());
        }
        self.builder.block = current_block;
        *self.multiprocessor_index.insert(index)
    }

    /// Whether the workgroup may use both compute units of a workgroup processor.
    pub fn is_wgp_mode(&self) -> Value {
        Value::truth(self.source.kernel.descriptor.rsrc1 >> 29 & 1 != 0)
    }

    /// What `value` was when the row ran for the first 32 lanes.
    pub fn in_first_half(&mut self, value: Value) -> Value {
        if self.half == 0 {
            self.handed_on = value;
        }
        self.handed_on
    }

    /// Which 32 lanes of the wave the row is running for.
    pub fn half(&mut self) -> Value {
        self.builder.word(self.half as u32)
    }

    /// The address of the next instruction, which is a real pointer into the image.
    pub fn next_pc(&mut self) -> Value {
        self.builder.with(Op::AddS64, self.image, self.inst.end())
    }

    /// This half of EXEC.
    pub fn active_lanes(&self) -> Value {
        self.registers.values[state_slot(State::ExecLo) + self.half]
    }

    /// This lane's bit of EXEC.
    #[inline]
    pub fn active(&mut self) -> Value {
        let exec = self.active_lanes();
        match self.registers.active[self.half] {
            Some((known, bit)) if known == exec => bit,
            _ => {
                let bit = self.lane_bit(exec);
                self.registers.active[self.half] = Some((exec, bit));
                bit
            }
        }
    }

    pub(super) fn lane_bit(&mut self, mask: Value) -> Value {
        match self.signed(mask) {
            Some(all @ (0 | -1)) => Value::truth(all != 0),
            _ => self.op(Op::LaneBit, &[mask]),
        }
    }

    /// Stops the launch.
    pub fn trap(&mut self) {
        let guard = self.guard;
        self.trap_if(guard);
    }

    pub(super) fn trap_if(&mut self, test: Value) {
        if test.may_be(true) {
            self.op(Op::TrapIf, &[test]);
        }
    }
}
