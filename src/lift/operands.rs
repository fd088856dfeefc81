//! Reading and writing a row's operands, with the modifiers that the encoding adds.
//!
//! Only active lanes act on what a masked row reads. So where a register was last written under the same EXEC, the row
//! reads the value that was written, and not the select around it.

use super::Wave;
use crate::ir::{Op, Type, Value};
use crate::rdna::tables::{Field, Kind, OperandType, State};
use crate::rdna::{Location, Operand, RawOperand, code};
use crate::semantics;

fn storage(bits: u16) -> Type {
    match bits {
        16 => Type::B16,
        32 => Type::B32,
        _ => Type::B64,
    }
}

impl Wave<'_> {
    #[inline]
    fn decoded(&self, index: usize) -> (RawOperand, Location, OperandType) {
        let Operand { raw, location, ty, .. } = self.decoded[index];
        (raw, location, ty)
    }

    #[inline]
    fn destination(&mut self, index: usize) -> (RawOperand, Location, OperandType) {
        let decoded = self.decoded(index);
        if matches!(decoded.1, Location::Scalar(code::TTMP..code::M0)) {
            self.refuse("only the trap handler can write a TTMP register");
        }
        decoded
    }

    #[inline(never)]
    pub fn read(&mut self, index: usize) -> Value {
        let Operand { raw, location, ty, .. } = &self.decoded[index];
        match (*location, ty.kind) {
            _ if !(raw.is_bare() && raw.words == 1 && ty.bits == 32) => self.read_any(index),
            (_, Kind::Mask | Kind::FloatPair | Kind::IntPair) => self.read_any(index),
            (Location::Vector(register), _) => self.read_vector(register.into()),
            (Location::Scalar(register), _) => self.registers.values[usize::from(register)],
            _ => self.read_any(index),
        }
    }

    #[inline(never)]
    fn read_any(&mut self, index: usize) -> Value {
        let (operand, location, ty) = self.decoded(index);
        if self.decoded[index].immediate {
            return self.constant(storage(ty.bits), operand.code as u64);
        }
        let value = match ty.kind {
            Kind::Mask => {
                let mask = self.source_word(&operand, location, ty, self.half);
                return self.read_mask(mask);
            }
            _ if ty.bits == 64 => {
                let words = [self.source_word(&operand, location, ty, 0), self.source_word(&operand, location, ty, 1)];
                self.op(Op::PackB64, &words)
            }
            _ => {
                let word = self.fetch(index, &operand, location, ty);
                if matches!(ty.kind, Kind::FloatPair | Kind::IntPair) {
                    return self.pair(word, &operand);
                }
                self.narrow(word, &operand, ty)
            }
        };
        self.signed_by(value, operand.abs, operand.neg)
    }

    pub fn read_words<const N: usize>(&mut self, index: usize) -> [Value; N] {
        let (operand, location, ty) = self.decoded(index);
        std::array::from_fn(|word| self.source_word(&operand, location, ty, word))
    }

    #[inline]
    fn source_word(&mut self, operand: &RawOperand, location: Location, ty: OperandType, word: usize) -> Value {
        match location {
            _ if word >= operand.words.into() => Value::ZERO,
            Location::Scalar(first) => self.registers.values[usize::from(first) + word],
            Location::Vector(first) => self.read_vector(usize::from(first) + word),
            Location::Special(number) => self.special(number, word, operand.words),
            _ => {
                let bits = operand.constant(location, ty, self.inst.literal).unwrap_or(0);
                self.word(operand.repeated(location).unwrap_or((bits as i64 >> (32 * word).min(63)) as u32))
            }
        }
    }

    #[inline]
    fn read_vector(&self, register: usize) -> Value {
        let value = self.registers.values[self.file.vector(register, self.half)];
        match self.operands(value, Op::SelpB32) {
            Some([written, _, under]) if under == self.masked_by => written,
            _ => value,
        }
    }

    fn read_mask(&mut self, mask: Value) -> Value {
        if let Some([vote]) = self.operands(mask, Op::VoteSyncBallotB32)
            && let Some([under, written]) = self.operands(vote, Op::AndPred)
            && under == self.masked_by
        {
            return written;
        }
        self.lane_bit(mask)
    }

    fn special(&mut self, number: u16, word: usize, words: u8) -> Value {
        match number {
            // As one word, an aperture register reads as its low half.
            code::SHARED_BASE..=code::PRIVATE_LIMIT if word == 0 || words == 1 => {
                self.word(if number.is_multiple_of(2) { u32::MAX } else { 0 })
            }
            code::SHARED_BASE..=code::PRIVATE_LIMIT => self.aperture(Value::truth(number > code::SHARED_BASE + 1)),
            code::VCCZ..=code::SCC if word > 0 => Value::ZERO,
            code::VCCZ => semantics::vcc_is_zero(self),
            code::EXECZ => semantics::exec_is_zero(self),
            code::SCC => {
                let (scc, one) = (self.state(State::Scc), self.word(1));
                self.select(scc, one, Value::ZERO)
            }
            _ => {
                self.refuse("only pixel shaders have this operand");
                Value::ZERO
            }
        }
    }

    /// A word, from another lane under DPP.
    fn fetch(&mut self, index: usize, operand: &RawOperand, location: Location, ty: OperandType) -> Value {
        let (value, writes) = match operand.lanes {
            0 => return self.source_word(operand, location, ty, 0),
            8 => semantics::dpp8(self, index),
            _ => semantics::dpp16(self, index),
        };
        self.assume(writes, true);
        value
    }

    fn half_of(&mut self, word: Value, high: bool) -> Value {
        self.op(if high { Op::HighB32 } else { Op::LowB32 }, &[word])
    }

    /// The part of a word that SDWA or `op_sel` picks.
    fn narrow(&mut self, mut word: Value, operand: &RawOperand, ty: OperandType) -> Value {
        let is_half = ty.bits == 16 || operand.widen != 0;
        if operand.select > RawOperand::DWORD {
            self.refuse("`neg` has no documented meaning on this operand");
        } else if operand.select != RawOperand::DWORD && !(is_half && operand.select >= 4) {
            let select = self.word(operand.select.into());
            word = semantics::sdwa_source(self, word, select, Value::truth(operand.sext != 0));
        }
        if !is_half {
            if operand.high != 0 {
                self.refuse("`op_sel` has no documented meaning on a 32-bit operand");
            }
            return word;
        }
        let half = self.half_of(word, operand.high != 0 || operand.select == 5);
        let mode = self.mode();
        if operand.widen != 0 { self.op(Op::CvtF32F16, &[half, mode]) } else { half }
    }

    fn pair(&mut self, word: Value, operand: &RawOperand) -> Value {
        if operand.abs != 0 || operand.select != RawOperand::DWORD {
            self.refuse("this modifier has no documented meaning on a packed operand");
        }
        let halves = [(operand.high, operand.neg), (operand.high2, operand.neg2)].map(|(high, neg)| {
            let half = self.half_of(word, high != 0);
            self.signed_by(half, 0, neg)
        });
        self.op(Op::PackB32, &halves)
    }

    /// Clears and then flips the top bit, which the hardware does to an integer too.
    #[inline]
    fn signed_by(&mut self, mut value: Value, abs: u8, neg: u8) -> Value {
        if abs | neg == 0 {
            return value;
        }
        let ops = match self.ty(value) {
            Type::B16 => [Op::MagnitudeF16, Op::NegateF16],
            Type::B32 => [Op::MagnitudeF32, Op::NegateF32],
            _ => [Op::MagnitudeF64, Op::NegateF64],
        };
        for (_, op) in [abs, neg].into_iter().zip(ops).filter(|modifier| modifier.0 != 0) {
            value = self.op(op, &[value]);
        }
        value
    }

    #[inline(never)]
    pub fn write(&mut self, index: usize, value: Value) {
        let (operand, location, ty) = self.destination(index);
        if ty.kind == Kind::Mask {
            if let Location::Scalar(first) = location {
                self.write_mask(first.into(), value);
            }
            return;
        }
        let value = if ty.lanes || ty.kind == Kind::Float { self.modified(value, ty) } else { value };
        if ty.bits == 64 {
            let words = [self.op(Op::LowB64, &[value]), self.op(Op::HighB64, &[value])];
            return self.store(location, &words);
        }
        let word = match (ty.bits, operand.select) {
            // `op_sel` moves the low half of a 32-bit result up, and clears the low half.
            (32, RawOperand::DWORD) if operand.high != 0 => self.with(Op::ShlB32, value, 16),
            (32, RawOperand::DWORD) => value,
            _ if !ty.lanes => self.op(Op::CvtU32U16, &[value]),
            (_, RawOperand::DWORD) if self.inst.layout().suffix != "_sdwa" => {
                let old = self.written(location).unwrap_or_else(|| self.source_word(&operand, location, ty, 0));
                let kept = self.half_of(old, operand.high == 0);
                self.op(Op::PackB32, &if operand.high == 0 { [value, kept] } else { [kept, value] })
            }
            (bits, select) => {
                let word = if bits == 16 { self.op(Op::CvtU32U16, &[value]) } else { value };
                let old = self.source_word(&operand, location, ty, 0);
                let select = if select == RawOperand::DWORD { 4 } else { select };
                let [select, unused] = [select, operand.unused].map(|field| self.word(field.into()));
                semantics::sdwa_result(self, word, old, select, unused)
            }
        };
        self.store(location, &[word]);
    }

    pub fn write_words(&mut self, index: usize, words: &[Value]) {
        let (operand, location, _) = self.destination(index);
        self.store(location, &words[..words.len().min(operand.words.into())]);
    }

    /// What this instruction has already written to a VGPR, as when it swaps the register's halves.
    fn written(&self, location: Location) -> Option<Value> {
        let Location::Vector(register) = location else { return None };
        let slot = self.file.vector(register.into(), self.half);
        self.pending.iter().rev().find(|write| write.0 == slot).map(|write| write.1)
    }

    /// Applies `omod` and `clamp`. On an integer, `clamp` has no effect unless the row reads it.
    fn modified(&mut self, mut value: Value, ty: OperandType) -> Value {
        let (omod, clamp) = (self.inst.field(Field::Omod), self.inst.field(Field::Clamp) != 0);
        if omod == 0 && !clamp {
            return value;
        }
        if omod != 0 && ty.kind == Kind::Float {
            let omod = self.word(omod as u32);
            value = match ty.bits {
                16 => semantics::scale_output_f16(self, value, omod),
                32 => semantics::scale_output_f32(self, value, omod),
                _ => semantics::scale_output_f64(self, value, omod),
            };
        }
        match (ty.kind, ty.bits) {
            _ if !clamp => value,
            (Kind::Float, 16) => semantics::clamp_f16(self, value),
            (Kind::Float, 32) => semantics::clamp_f32(self, value),
            (Kind::Float, _) => semantics::clamp_f64(self, value),
            (Kind::FloatPair, _) => semantics::clamp_f16x2(self, value),
            _ => value,
        }
    }

    /// Writes this half of a mask. Lanes that do not act give 0.
    pub(super) fn write_mask(&mut self, first: usize, bit: Value) {
        let guard = self.guard;
        let bit = self.and(guard, bit);
        let mask = self.op(Op::VoteSyncBallotB32, &[bit]);
        self.pending.push((first + self.half, mask));
    }

    #[inline]
    fn store(&mut self, location: Location, words: &[Value]) {
        for (index, &word) in words.iter().enumerate() {
            match location {
                Location::Scalar(first) => self.pending.push((usize::from(first) + index, word)),
                Location::Vector(first) => {
                    let register = usize::from(first) + index;
                    self.merge(self.file.vector(register, self.half), word, self.guard, self.file.is_shared(register));
                }
                Location::Null => {}
                _ => self.refuse("its destination is not a register"),
            }
        }
    }

    /// Writes a slot where `guard` holds. `again` says that this instruction may have written it already.
    #[inline]
    fn merge(&mut self, slot: usize, value: Value, guard: Value, again: bool) {
        let earlier = again.then(|| self.pending.iter().rev().find(|write| write.0 == slot)).flatten();
        let mut old = earlier.map_or(self.registers.values[slot], |write| write.1);
        if let Some([_, older, under]) = self.operands(old, Op::SelpB32)
            && under == guard
        {
            old = older;
        }
        let merged = self.op(Op::SelpB32, &[value, old, guard]);
        self.pending.push((slot, merged));
    }

    /// One of an operand's registers in one half of the wave, as every lane holds it, active or not.
    pub fn whole(&mut self, index: usize, half: Value, word: Value) -> Value {
        let (Some(half), Some(word)) = (self.bits(half), self.bits(word).map(|word| word as usize)) else {
            self.refuse("its row picks a register at run time");
            return Value::ZERO;
        };
        match self.decoded(index) {
            (operand, Location::Vector(first), _) if word < operand.words.into() => {
                self.registers.values[self.file.vector(usize::from(first) + word, half as usize % self.file.halves)]
            }
            (operand, location, ty) => self.source_word(&operand, location, ty, word),
        }
    }

    /// The slots that M0 can reach from an operand, each with the test for being `offset` registers on.
    fn relative(&mut self, index: usize, offset: Value) -> Vec<(usize, Value)> {
        let (operand, location, _) = self.decoded(index);
        let slots: Vec<usize> = match location {
            Location::Scalar(first) => (first.into()..code::TTMP.into()).collect(),
            Location::Vector(first) => {
                (first.into()..self.file.allocated).map(|register| self.file.vector(register, self.half)).collect()
            }
            _ => Vec::new(),
        };
        if slots.is_empty() || operand.lanes != 0 || operand.select != RawOperand::DWORD {
            self.refuse("M0 can index only a plain register");
        }
        let tests = (0..).zip(slots).map(|(step, slot)| (slot, self.with(Op::SetpEqB32, offset, step)));
        tests.filter(|test| test.1.may_be(true)).collect()
    }

    /// The register `offset` places after an operand's. Past the end of its file, that is the file's first.
    pub fn read_relative(&mut self, index: usize, offset: Value) -> Value {
        let (operand, location, _) = self.decoded(index);
        let first = if matches!(location, Location::Vector(_)) { self.file.vector(0, self.half) } else { 0 };
        let choices = self.relative(index, offset);
        let value = choices.into_iter().fold(self.registers.values[first], |rest, (slot, test)| {
            let value = self.registers.values[slot];
            self.select(test, value, rest)
        });
        self.signed_by(value, operand.abs, operand.neg)
    }

    /// Writes the register `offset` places after an operand's. Past the end of its file, nothing is written.
    pub fn write_relative(&mut self, index: usize, offset: Value, value: Value) {
        for (slot, test) in self.relative(index, offset) {
            let guard = self.guard;
            let guard = self.and(guard, test);
            self.merge(slot, value, guard, true);
        }
    }
}
