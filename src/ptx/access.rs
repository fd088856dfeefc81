//! Lowers memory accesses: aligned pieces, the slow path for an unaligned address, and compare-and-swap loops.

use smallvec::{SmallVec, smallvec};

use super::instruction::{Guard, Label, Mnemonic, Operand, Register};
use super::lower::{Lowering, bits, word};
use crate::ir::{Access, Op, Type, Value};

/// What the instructions of one access share.
#[derive(Clone, Copy)]
struct Place {
    access: Access,
    base: Register,
    offset: i32,
    guard: Guard,
}

impl Place {
    fn get_mnemonic(self, op: Op) -> Mnemonic {
        let Access { space, semantics, read_only, .. } = self.access;
        Mnemonic::Memory(op, semantics.get_qualifier(), space, if read_only { ".nc" } else { "" })
    }
}

impl Lowering<'_> {
    fn memory(&mut self, place: Place, op: Op, skip: u32, data: Operand<'_>) {
        let address = Operand::Address(place.base, place.offset + skip as i32);
        let operands = if op.is_load() { [data, address] } else { [address, data] };
        self.emit(place.guard, place.get_mnemonic(op), &operands);
    }

    pub fn access(&mut self, value: Value) {
        let node = self.f[value];
        let (access, offset) = (node.access(), self.f.signed(node[Access::OFFSET]).unwrap_or(0) as i32);
        let bounds = self.f.operands::<3>(node[Access::GUARD], Op::WordsUpTo);
        let place = Place {
            access,
            base: self.register(node[Access::BASE]),
            offset,
            guard: self.guard(bounds.map_or(node[Access::GUARD], |bounds| bounds[2]), !access.inverted),
        };
        let size = node.op.access_size();
        let words: SmallVec<[Register; 4]> = match node.ty {
            Type::Void if node.op.info().params[1].ty == Type::Vector => {
                self.f[node[Access::DATA]].args().iter().map(|&word| self.register(word)).collect()
            }
            Type::Void => smallvec![self.register(node[Access::DATA])],
            Type::Vector => (0..size as usize / 4).map(|index| self.register(value).plus(index)).collect(),
            _ => smallvec![self.register(value)],
        };
        if node.ty != Type::Void && place.guard.is_some() {
            words.iter().for_each(|&to| self.copy(to, Operand::Immediate(bits(to.ty), 0)));
        }
        match node.op {
            Op::BeginUpdateB32 | Op::BeginUpdateB64 => self.begin_update(place, words[0]),
            Op::EndUpdateB32 | Op::EndUpdateB64 => self.end_update(place, words[0], node[Access::DATA + 1]),
            op if op.is_atomic() => {
                let mut operands = vec![Operand::Register(words[0]), Operand::Address(place.base, offset)];
                operands.extend(
                    op.info().params[1..]
                        .iter()
                        .zip(&node.args()[Access::DATA..])
                        .map(|(&param, &arg)| self.operand(arg, param)),
                );
                self.emit(place.guard, place.get_mnemonic(op), &operands);
            }
            op if !access.tested => self.pieces(place, op, &words, access.piece.into()),
            op => {
                let (slow, done) = (self.label(), self.label());
                let test = node.args()[node.args().len() - 1];
                let (misaligned, of_argument) =
                    (self.guard(test, true), self.f.operands::<0>(test, Op::Misaligned).is_some());
                self.unless_aligned(of_argument, |this| this.jump(misaligned, false, slow));
                self.pieces(place, op, &words, access.piece.into());
                self.unless_aligned(of_argument, |this| this.place(done));

                std::mem::swap(&mut self.text, &mut self.cold);
                self.unless_aligned(of_argument, |this| {
                    this.place(slow);
                    this.slow_path(place, op, &words, bounds.map(|[first, last, _]| [first, last]), done);
                });
                std::mem::swap(&mut self.text, &mut self.cold);
            }
        }
    }

    fn slow_path(&mut self, place: Place, op: Op, words: &[Register], bounds: Option<[Value; 2]>, done: Label) {
        if place.access.piece > 4 && bounds.is_none() {
            let bytewise = self.label();
            if !place.access.words {
                let odd = self.is_odd(place);
                self.jump(Some((odd, true)), false, bytewise);
            }
            self.pieces(place, op, words, 4);
            self.jump(None, true, done);
            if place.access.words {
                return;
            }
            self.place(bytewise);
        }
        match words {
            [word] => self.bytes(place, op, *word),
            _ => self.byte_loop(place, op, words, bounds, done),
        }
        self.jump(None, true, done);
    }

    /// Shifts the bytes through the words, last first. With `bounds`, a word's offset in its buffer is the first plus
    /// its place, wrapped to 32 bits, and the word counts only if that is at most the second.
    fn byte_loop(&mut self, place: Place, op: Op, words: &[Register], bounds: Option<[Value; 2]>, done: Label) {
        let [index, byte, at] = [(); 3].map(|()| Operand::Register(self.fresh(Type::B32, 1)));
        let (address, wide, test) = (self.fresh(place.base.ty, 1), self.fresh(Type::B64, 1), self.fresh(Type::Pred, 1));
        let [cursor, base, wide, holds] = [address, place.base, wide, test].map(Operand::Register);
        let first = if op.is_load() { words[0] } else { self.fresh(Type::B32, words.len() as u32) };
        let held: SmallVec<[_; 4]> = (0..words.len()).map(|index| Operand::Register(first.plus(index))).collect();
        for (index, &data) in words.iter().enumerate() {
            self.copy(first.plus(index), if op.is_load() { word(0) } else { Operand::Register(data) });
        }
        if let Some((guard, truth)) = place.guard {
            self.jump(Some((guard, !truth)), false, done);
        }
        let bounds =
            bounds.map(|[first, last]| (self.operand(first, bits(Type::B32)), self.f.bits(last).unwrap_or(0) as u32));
        if let Some((first, last @ ..0xffff_fff0)) = bounds {
            // Compilers mask a lane with an offset far out of range, so that case must be quick.
            self.plain(Op::SubS32, &[at, first, word(last + 1)]);
            self.plain(Op::SetpLtU32, &[holds, at, word(0xffff_fff0 - last)]);
            self.jump(Some((test, true)), false, done);
        }
        self.plain(Op::MovB32, &[index, word(op.access_size())]);

        let again = self.label();
        self.place(again);
        self.emit(None, Mnemonic::Control(".pragma", false), &[Operand::Named(Type::Void, "\"nounroll\"", 0)]);
        self.plain(Op::SubS32, &[index, index, word(1)]);
        if address.ty == Type::B32 {
            self.plain(Op::AddS32, &[cursor, base, index]);
        } else {
            self.plain(Op::CvtU64U32, &[wide, index]);
            self.plain(Op::AddS64, &[cursor, base, wide]);
        }
        if let Some((first, last)) = bounds {
            self.plain(Op::AndB32, &[at, index, word(!3)]);
            self.plain(Op::AddS32, &[at, at, first]);
            self.plain(Op::SetpLtU32, &[holds, at, first]);
            let turn = Operand::Immediate(bits(Type::B64), 1 << 32);
            self.emit(Some((test, true)), Mnemonic::Plain(Op::SubS64), &[cursor, cursor, turn]);
            self.plain(Op::SetpLeU32, &[holds, at, word(last)]);
        }
        let place = Place { base: address, guard: bounds.map(|_| (test, true)), ..place };
        if op.is_load() {
            self.plain(Op::MovB32, &[byte, word(0)]);
        } else {
            self.plain(Op::ShrU32, &[byte, held[held.len() - 1], word(24)]);
        }
        self.memory(place, if op.is_load() { Op::LdU8 } else { Op::StU8 }, 0, byte);
        for pair in held.windows(2).rev() {
            self.plain(Op::PrmtB32, &[pair[1], pair[0], pair[1], word(0x6543)]);
        }
        self.plain(Op::PrmtB32, &[held[0], byte, held[0], word(0x6540)]);
        self.plain(Op::SetpNeB32, &[holds, index, word(0)]);
        self.jump(Some((test, true)), false, again);
    }

    /// Whether the address is no multiple of 4.
    fn is_odd(&mut self, place: Place) -> Register {
        let (ty, odd) = (place.base.ty, self.fresh(Type::Pred, 1));
        let (low, [and, differs]) = (
            Operand::Register(self.fresh(ty, 1)),
            if ty == Type::B32 { [Op::AndB32, Op::SetpNeB32] } else { [Op::AndB64, Op::SetpNeB64] },
        );
        self.plain(and, &[low, Operand::Register(place.base), Operand::Immediate(bits(ty), 3)]);
        self.plain(
            differs,
            &[Operand::Register(odd), low, Operand::Immediate(bits(ty), place.offset.wrapping_neg() as u64 & 3)],
        );
        odd
    }

    fn pieces(&mut self, place: Place, op: Op, words: &[Register], piece: u32) {
        if op.access_size() <= 4 {
            return self.memory(place, op, 0, Operand::Register(words[0]));
        }
        for (index, words) in (0..).zip(words.chunks(piece as usize / 4)) {
            let ops = if op.is_load() {
                [Op::LdB32, Op::LdV2B32, Op::LdV4B32]
            } else {
                [Op::StB32, Op::StV2B32, Op::StV4B32]
            };
            let elements: SmallVec<[_; 4]> = words.iter().copied().map(Some).collect();
            let data = if let [only] = words { Operand::Register(*only) } else { Operand::Vector(&elements) };
            self.memory(place, ops[words.len() / 2], index * piece, data);
        }
    }

    fn bytes(&mut self, place: Place, op: Op, whole: Register) {
        let (size, byte) = (op.access_size(), Operand::Register(self.fresh(Type::B32, 1)));
        for at in 0..size {
            let (whole, shift) = (Operand::Register(whole), 8 * at);
            if shift == 0 {
                self.memory(place, if op.is_load() { Op::LdU8 } else { Op::StU8 }, at, whole);
            } else if op.is_load() {
                // The last byte brings the sign of a signed load with it.
                self.memory(place, if op == Op::LdS16 { Op::LdS8 } else { Op::LdU8 }, at, byte);
                self.emit(
                    place.guard,
                    Mnemonic::Plain(Op::BfiB32),
                    &[whole, byte, whole, word(shift), word(32 - shift)],
                );
            } else {
                self.plain(Op::ShrU32, &[byte, whole, word(shift)]);
                self.memory(place, Op::StU8, at, byte);
            }
        }
    }

    /// The first guess is what a swap that changes nothing finds.
    fn begin_update(&mut self, place: Place, old: Register) {
        let zero = Operand::Immediate(bits(old.ty), 0);
        self.swap(place, old, zero, zero);
        self.update = self.label();
        self.place(self.update);
    }

    fn end_update(&mut self, place: Place, old: Register, new: Value) {
        let (found, missed, new) = (self.fresh(old.ty, 1), self.fresh(Type::Pred, 1), self.operand(new, bits(old.ty)));
        self.copy(found, Operand::Register(old));
        self.swap(place, found, Operand::Register(old), new);
        self.plain(
            if old.ty == Type::B32 { Op::SetpNeB32 } else { Op::SetpNeB64 },
            &[missed, found, old].map(Operand::Register),
        );
        self.copy(old, Operand::Register(found));
        self.jump(Some((missed, true)), false, self.update);
    }

    fn swap(&mut self, place: Place, found: Register, expected: Operand<'_>, new: Operand<'_>) {
        let op = if found.ty == Type::B32 { Op::AtomCasB32 } else { Op::AtomCasB64 };
        let operands = [Operand::Register(found), Operand::Address(place.base, place.offset), expected, new];
        self.emit(place.guard, place.get_mnemonic(op), &operands);
    }
}
