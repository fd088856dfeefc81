//! Takes operands as written and gives rows and predicates, checking them against the manual's type rules.

use super::Checked;
use super::decode::{Decoder, dense};
use super::names::{Place, Symbol};
use crate::device::cpu::program::Action;
use crate::device::cpu::registers::{Pred, Reg, Typed};
use crate::ptx::syntax::{Kind, Number, Operand, Space, Type};

/// Whether a register may be wider than the instruction's type, as with `ld`, `st` and `cvt`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Exact,
    Wider,
}

fn check(name: &str, declared: Type, used: Type, fit: Fit) -> Checked<()> {
    let floats = [declared, used].map(|ty| ty.kind() == Kind::Float);
    let untyped = declared.kind() == Kind::Bits || used.kind() == Kind::Bits;
    let wider = fit == Fit::Wider && declared.bits() > used.bits() && floats != [true; 2];
    if (untyped || floats[0] == floats[1]) && (declared.bits() == used.bits() || wider) {
        return Ok(());
    }
    Err(format!("`{name}` is {declared}, which does not fit {used}"))
}

impl<'l> Decoder<'_, 'l, '_> {
    pub fn operand(&mut self) -> Checked<&'l Operand<'l>> {
        self.operands.split_off_first().ok_or_else(|| "too few operands".into())
    }

    pub fn name_operand(&mut self) -> Checked<&'l str> {
        if let Operand::Name(name) = self.operand()? { Ok(name) } else { Err("expected a name".into()) }
    }

    /// The `count` elements of the next operand. One needs no braces.
    pub fn elements(&mut self, count: usize) -> Checked<&'l [Operand<'l>]> {
        let elements = match self.operand()? {
            Operand::Vector(elements) => elements,
            scalar => std::slice::from_ref(scalar),
        };
        if elements.len() == count { Ok(elements) } else { Err(format!("expected a vector of {count}")) }
    }

    pub fn literal(&mut self, value: u64, ty: Type) -> Typed {
        Typed { reg: self.builder.linker.literal(value), ty }
    }

    /// The low word of an operand that is a literal.
    pub fn literal_value(&self, reg: Reg) -> Option<u32> {
        // The first constant is not filled in yet.
        let index = reg.0.checked_sub(Reg::CONSTANT).filter(|&index| index > 0)?;
        Some(self.builder.linker.constants[index as usize][0])
    }

    pub fn source(&mut self, ty: Type) -> Checked<Typed> {
        let operand = self.operand()?;
        self.source_of(operand, ty, Fit::Exact)
    }

    pub fn source_of(&mut self, operand: &'l Operand<'l>, ty: Type, fit: Fit) -> Checked<Typed> {
        let (name, offset) = match *operand {
            Operand::Number(number) => return Ok(self.literal(number.bits_as(ty)?, ty)),
            Operand::Name(name) => (name, 0),
            Operand::Offset(name, offset) => (name, offset),
            _ => return Err(format!("expected a {ty} value")),
        };
        let takes_addresses = matches!(self.name, "mov" | "cvta") && ty.kind() != Kind::Float;
        let reg = match self.builder.symbol(name)? {
            Symbol::Value(value) if offset == 0 => check(name, value.ty, ty, fit).map(|()| value.reg)?,
            Symbol::Constant(value) => self.literal(value.wrapping_add(offset), ty).reg,
            Symbol::Special(special, declared) if offset == 0 => {
                // Old code reads `%tid` as 16 bits.
                check(name, declared, ty, Fit::Wider)?;
                let reg = self.builder.temporary();
                self.builder.emit_hidden(Action::Special(special, Typed { reg, ty: declared }), self.guard);
                reg
            }
            Symbol::Function(index) if takes_addresses => {
                let address = self.builder.linker.reach(index);
                self.literal(address, ty).reg
            }
            Symbol::Memory(place) if takes_addresses => self.address_value(place, offset),
            _ => return Err(format!("`{name}` is not a {ty} value")),
        };
        self.named.iter_mut().for_each(|named| named.sources.push(reg));
        Ok(Typed { reg, ty })
    }

    fn address_value(&mut self, place: Place, offset: u64) -> Reg {
        let offset = place.offset.wrapping_add(offset);
        let Some(base) = place.base else { return self.literal(offset, Type::U64).reg };
        let sum = Typed { reg: self.builder.temporary(), ty: Type::U64 };
        let add =
            dense((sum, [Typed { reg: base, ty: Type::U32 }]), move |[a]: [u32; 1]| offset.wrapping_add(a.into()));
        self.builder.emit_hidden(add, self.guard);
        sum.reg
    }

    pub fn target(&mut self, ty: Type) -> Checked<Typed> {
        let operand = self.operand()?;
        self.target_of(operand, ty, Fit::Exact)
    }

    /// Gives the register with the type that it is declared to have.
    pub fn target_of(&mut self, operand: &'l Operand<'l>, ty: Type, fit: Fit) -> Checked<Typed> {
        if let Operand::Name(name) = operand { self.register(name, ty, fit) } else { Err("expected a register".into()) }
    }

    fn register(&mut self, name: &'l str, ty: Type, fit: Fit) -> Checked<Typed> {
        if name == "_" {
            return Ok(Typed { reg: Reg::SINK, ty });
        }
        match self.builder.symbol(name)? {
            Symbol::Value(value) => {
                self.named.iter_mut().for_each(|named| named.targets.push(value.reg));
                check(name, value.ty, ty, fit).map(|()| value)
            }
            _ => Err(format!("`{name}` is not a {ty} register")),
        }
    }

    /// The two names of `a|b`, where the second may be left out.
    fn pair(&mut self) -> Checked<(&'l str, &'l str)> {
        match *self.operand()? {
            Operand::Pair(first, second) => Ok((first, second)),
            Operand::Name(name) => Ok((name, "_")),
            _ => Err("expected a register".into()),
        }
    }

    /// `d|p`
    pub fn target_and_flag(&mut self, ty: Type) -> Checked<(Typed, Pred)> {
        let (value, flag) = self.pair()?;
        Ok((self.register(value, ty, Fit::Exact)?, self.pred_named(flag)?))
    }

    /// `p|q`
    pub fn pred_targets(&mut self) -> Checked<[Pred; 2]> {
        let (first, second) = self.pair()?;
        Ok([self.pred_named(first)?, self.pred_named(second)?])
    }

    pub fn pred_target(&mut self) -> Checked<Pred> {
        let name = self.name_operand()?;
        self.pred_named(name)
    }

    fn pred_named(&mut self, name: &'l str) -> Checked<Pred> {
        if name == "_" {
            return Ok(Pred::SINK);
        }
        if let Symbol::Pred(pred) = self.builder.symbol(name)? {
            Ok(pred)
        } else {
            Err(format!("`{name}` is not .pred"))
        }
    }

    pub fn pred(&mut self) -> Checked<Pred> {
        let operand = self.operand()?;
        self.pred_of(operand)
    }

    pub fn pred_of(&mut self, operand: &'l Operand<'l>) -> Checked<Pred> {
        match *operand {
            Operand::Name(name) => self.pred_named(name),
            Operand::Not(name) => self.pred_named(name).map(Pred::negated),
            Operand::Number(Number::Int(value)) => Ok(if value == 0 { Pred::FALSE } else { Pred::TRUE }),
            _ => Err("expected a predicate".into()),
        }
    }

    /// The next operand, as the address of `bytes` bytes in `space`: a base and an offset.
    pub fn address(&mut self, space: Option<Space>, bytes: u32) -> Checked<(Typed, u64)> {
        let &Operand::Address(name, offset) = self.operand()? else { return Err("expected an address".into()) };
        let zero = self.literal(0, Type::U64);
        let Some(name) = name else { return Ok((zero, offset)) };
        match self.builder.symbol(name)? {
            Symbol::Value(base) => {
                self.named.iter_mut().for_each(|named| named.sources.push(base.reg));
                let short = base.ty.bits() == 32 && matches!(space, Some(Space::Shared | Space::Local | Space::Param));
                let ty = if short { Type::U32 } else { Type::U64 };
                check(name, base.ty, ty, Fit::Exact).map(|()| (Typed { ty, ..base }, offset))
            }
            Symbol::Memory(place) if space.is_none() => {
                let window = crate::device::cpu::memory::window(place.space);
                Ok((Typed { reg: self.address_value(place, window), ty: Type::U64 }, offset))
            }
            Symbol::Memory(place) if space == Some(place.space) => {
                if place.space == Space::Param && offset.saturating_add(bytes.into()) > place.size.into() {
                    return Err(format!("the access leaves the {} bytes of parameter `{name}`", place.size));
                }
                Ok((place.base.map_or(zero, |reg| Typed { reg, ty: Type::U32 }), place.offset.wrapping_add(offset)))
            }
            _ => Err(format!("`{name}` is not a variable of this instruction's state space")),
        }
    }
}
