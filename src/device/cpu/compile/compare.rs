//! Comparisons and selections.

use std::num::FpCategory::{self, Infinite, Nan, Normal, Subnormal, Zero};

use super::Checked;
use super::decode::types::{BITS, FLOATS, HALVES, INTEGERS, WORDS};
use super::decode::{Decoder, compute, sparse};
use super::float::Mode;
use super::logic::BOOLEANS;
use crate::device::cpu::math::bits::ones;
use crate::device::cpu::program::Action;
use crate::device::cpu::registers::{Lane, Mask, Pred, Registers, Typed, ballot, blend, per_lane};
use crate::ptx::syntax::Kind;
use crate::ptx::syntax::Type::{self, Bf16, Bf16x2, F16, F16x2, F32, F64, S16, S32, S64, U16};

// A relation is the set of outcomes for which it holds.
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// Bit types have the first two, and every other type all six.
const RELATIONS: [(&str, u8); 6] = [
    ("eq", EQUAL),
    ("ne", LESS | GREATER),
    ("lt", LESS),
    ("le", LESS | EQUAL),
    ("gt", GREATER),
    ("ge", GREATER | EQUAL),
];
const UNSIGNED: [(&str, u8); 4] = [("lo", LESS), ("ls", LESS | EQUAL), ("hi", GREATER), ("hs", GREATER | EQUAL)];

fn relation(d: &mut Decoder, ty: Type) -> Checked<u8> {
    let special = match ty.kind() {
        Kind::Unsigned => d.option(&UNSIGNED),
        Kind::Float => d.option(&[("num", LESS | EQUAL | GREATER), ("nan", UNORDERED)]).or_else(|| {
            d.take(|name| RELATIONS.iter().find(|r| Some(r.0) == name.strip_suffix('u')).map(|r| r.1 | UNORDERED))
        }),
        _ => None,
    };
    special.map_or_else(|| d.choice(&RELATIONS[..if ty.kind() == Kind::Bits { 2 } else { 6 }]), Ok)
}

#[inline(always)]
fn holds<T: PartialOrd>(relation: u8, a: &[T; 32], b: &[T; 32]) -> Mask {
    // Ask only the one or two questions that the relation, or its complement, needs.
    let (asked, flip) = if relation & UNORDERED == 0 { (relation, 0) } else { (!relation, Mask::MAX) };
    let mut mask = 0;
    if asked & LESS != 0 {
        mask |= ballot(|lane| a[lane] < b[lane]);
    }
    if asked & EQUAL != 0 {
        mask |= ballot(|lane| a[lane] == b[lane]);
    }
    if asked & GREATER != 0 {
        mask |= ballot(|lane| a[lane] > b[lane]);
    }
    mask ^ flip
}

#[derive(Clone, Copy)]
struct Comparison {
    relation: u8,
    mode: Mode,
    a: Typed,
    b: Typed,
}

impl Comparison {
    fn as_lanes<T: Lane + PartialOrd>(&self, registers: &Registers) -> Mask {
        holds(self.relation, &T::read(registers, self.a.reg), &T::read(registers, self.b.reg))
    }

    /// Compares the elements that start at bit `at`.
    fn evaluate(&self, registers: &Registers, at: u32) -> Mask {
        let (ty, values) = (self.a.ty, || [self.a, self.b].map(|source| registers.values(source)));
        match (ty, ty.kind(), ty.bits()) {
            (F32, ..) if !self.mode.flush => self.as_lanes::<f32>(registers),
            (F64, ..) => self.as_lanes::<f64>(registers),
            (S32, ..) => self.as_lanes::<i32>(registers),
            (S64, ..) => self.as_lanes::<i64>(registers),
            (_, Kind::Float, _) => {
                let [a, b] = values().map(|values| values.map(|bits| self.mode.read(bits >> at)));
                holds(self.relation, &a, &b)
            }
            (.., 32) => self.as_lanes::<u32>(registers),
            (.., 64) => self.as_lanes::<u64>(registers),
            _ => {
                let [a, b] = values().map(|values| values.map(|value| value as i32));
                holds(self.relation, &a, &b)
            }
        }
    }
}

enum Target {
    Preds([Pred; 2]),
    /// With the value of each element where the comparison holds.
    Value(Typed, u64),
}

pub fn set(d: &mut Decoder) -> Checked<Action> {
    let result = (d.name == "set").then(|| d.ty(&[WORDS, HALVES, &[F32, U16, S16]])).transpose()?;
    let ty = d.ty(&[BITS, INTEGERS, FLOATS, HALVES])?;
    let packed = matches!(ty, F16x2 | Bf16x2);
    let target = match result {
        None => Target::Preds(d.pred_targets()?),
        Some(result @ (F32 | F16 | F16x2 | Bf16 | Bf16x2)) => {
            Target::Value(d.target(result)?, Mode::plain(result).write(1.0))
        }
        Some(result) => Target::Value(d.target(result)?, ones(if packed { 16 } else { 32 })),
    };
    let (relation, mode) = (relation(d, ty)?, Mode::flushing(d, ty));
    let comparison = Comparison { relation, mode, a: d.source(ty)?, b: d.source(ty)? };
    let (combine, other) = match d.option(&BOOLEANS) {
        Some(combine) => (combine, d.pred()?),
        None => (BOOLEANS[0].1, Pred::TRUE),
    };
    Ok(compute(move |registers, mask| {
        let low = comparison.evaluate(registers, 0);
        let second = if packed { comparison.evaluate(registers, 16) } else { !low };
        let other = registers.pred(other);
        let (low, second) = (combine(low, other), combine(second, other));
        match target {
            Target::Preds([p, q]) => {
                registers.set_pred(q, second, mask);
                registers.set_pred(p, low, mask);
            }
            Target::Value(target, truth) => {
                let element = |mask: Mask, lane| u64::from(mask >> lane & 1) * truth;
                let high = if packed { second } else { 0 };
                registers.set_values(target, &per_lane(|lane| element(low, lane) | element(high, lane) << 16), mask);
            }
        }
    }))
}

pub fn select(d: &mut Decoder) -> Checked<Action> {
    let ty = d.ty(&[BITS, INTEGERS, FLOATS])?;
    if d.name == "slct" {
        let by = d.ty(&[&[S32, F32]])?;
        let mode = Mode::flushing(d, by);
        let positive = move |c: u64| if by == S32 { c as i64 >= 0 } else { mode.read(c) >= 0.0 };
        return Ok(sparse(d.io(ty, [ty, ty, by])?, move |[a, b, c]| if positive(c) { a } else { b }));
    }
    let ((target, [a, b]), condition) = (d.io(ty, [ty; 2])?, d.pred()?);
    Ok(compute(move |registers, mask| {
        for word in 0..ty.bits().div_ceil(32) {
            let [target, a, b] = [target, a, b].map(|operand| operand.reg.word(word));
            let mut row = *registers.row(b);
            blend(&mut row, registers.row(a), registers.pred(condition));
            registers.set_row(target, &row, mask);
        }
    }))
}

pub fn test(d: &mut Decoder) -> Checked<Action> {
    let classes: &[FpCategory] = d.choice(&[
        ("finite", &[Zero, Subnormal, Normal][..]),
        ("infinite", &[Infinite]),
        ("number", &[Zero, Subnormal, Normal, Infinite]),
        ("notanumber", &[Nan]),
        ("normal", &[Zero, Normal]),
        ("subnormal", &[Subnormal]),
    ])?;
    let ty = d.ty(&[FLOATS])?;
    let (target, source) = (d.pred_target()?, d.source(ty)?);
    let class =
        move |bits| if ty == F32 { f32::from_bits(bits as u32).classify() } else { f64::from_bits(bits).classify() };
    Ok(compute(move |registers, mask| {
        let values = registers.values(source);
        registers.set_pred(target, ballot(|lane| classes.contains(&class(values[lane]))), mask);
    }))
}
