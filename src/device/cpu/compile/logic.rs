//! Logic, shifts and bit fields.

use super::Checked;
use super::decode::types::{BITS, INTEGERS, LONG_INTEGERS, WORDS};
use super::decode::{Decoder, compute, dense, sparse};
use crate::device::cpu::math::bits;
use crate::device::cpu::program::Action;
use crate::device::cpu::registers::{Lane, Mask, ballot, per_lane};
use crate::ptx::syntax::Type::{self, *};
use crate::ptx::syntax::{Number, Operand};

/// An operator on 32 predicates at once.
pub type Boolean = fn(Mask, Mask) -> Mask;
pub const BOOLEANS: [(&str, Boolean); 3] = [("and", |a, b| a & b), ("or", |a, b| a | b), ("xor", |a, b| a ^ b)];

const CLAMPS: [(&str, bool); 2] = [("clamp", true), ("wrap", false)];

/// A count of bits under `.clamp` or `.wrap`.
fn limit(count: u64, clamp: bool) -> u64 {
    if clamp { count.min(32) } else { count & 31 }
}

pub fn boolean(d: &mut Decoder) -> Checked<Action> {
    let ty = d.ty(&[BITS, if d.name == "cnot" { &[] } else { &[Pred] }])?;
    if ty == Pred {
        let (target, a) = (d.pred_target()?, d.pred()?);
        let Some(&(_, operator)) = BOOLEANS.iter().find(|known| known.0 == d.name) else {
            return Ok(compute(move |registers, mask| registers.set_pred(target, !registers.pred(a), mask)));
        };
        let b = d.pred()?;
        return Ok(compute(move |r, mask| r.set_pred(target, operator(r.pred(a), r.pred(b)), mask)));
    }
    Ok(match (d.name, ty) {
        ("cnot", _) => sparse(d.io(ty, [ty])?, |[a]| (a == 0).into()),
        ("not", B64) => dense(d.io(ty, [ty])?, |[a]: [u64; 1]| !a),
        ("not", _) => dense(d.io(ty, [ty])?, |[a]: [u32; 1]| !a),
        ("and", B64) => dense(d.io(ty, [ty; 2])?, |[a, b]: [u64; 2]| a & b),
        ("and", _) => dense(d.io(ty, [ty; 2])?, |[a, b]: [u32; 2]| a & b),
        ("or", B64) => dense(d.io(ty, [ty; 2])?, |[a, b]: [u64; 2]| a | b),
        ("or", _) => dense(d.io(ty, [ty; 2])?, |[a, b]: [u32; 2]| a | b),
        (_, B64) => dense(d.io(ty, [ty; 2])?, |[a, b]: [u64; 2]| a ^ b),
        _ => dense(d.io(ty, [ty; 2])?, |[a, b]: [u32; 2]| a ^ b),
    })
}

pub fn lop3(d: &mut Decoder) -> Checked<Action> {
    let ty = d.ty(&[&[B32]])?;
    let (target, flag) = d.target_and_flag(ty)?;
    let sources = [d.source(ty)?, d.source(ty)?, d.source(ty)?];
    let &Operand::Number(Number::Int(table @ ..256)) = d.operand()? else {
        return Err("the truth table must be a number below 256".into());
    };
    let Some(operator) = d.option(&BOOLEANS[..2]) else {
        return Ok(dense((target, sources), move |[a, b, c]: [u32; 3]| bits::truth_table(table as u8, a, b, c)));
    };
    let other = d.pred()?;
    Ok(compute(move |registers, mask| {
        let [a, b, c] = sources.map(|source| registers.row(source.reg));
        let result = per_lane(|lane| bits::truth_table(table as u8, a[lane], b[lane], c[lane]));
        registers.set_row(target.reg, &result, mask);
        registers.set_pred(flag, operator(ballot(|lane| result[lane] != 0), registers.pred(other)), mask);
    }))
}

pub fn shift(d: &mut Decoder) -> Checked<Action> {
    let left = d.name == "shl";
    let ty = d.ty(&[BITS, if left { &[] } else { INTEGERS }])?;
    let (target, [value, count]) = d.io(ty, [ty, U32])?;
    let (both, one) = ((target, [value, count]), (target, [value]));
    // Without AVX2, only a shift by the same count in every lane vectorizes.
    let fixed = d.literal_value(count.reg).filter(|&count| count < ty.bits());
    Ok(match (fixed, left, ty) {
        (Some(n), true, B64) => dense(one, move |[a]: [u64; 1]| a << n),
        (Some(n), true, _) => dense(one, move |[a]: [u32; 1]| a << n),
        (Some(n), _, B32 | U32) => dense(one, move |[a]: [u32; 1]| a >> n),
        (Some(n), _, S32) => dense(one, move |[a]: [i32; 1]| a >> n),
        (Some(n), _, B64 | U64) => dense(one, move |[a]: [u64; 1]| a >> n),
        (_, true, B32) => dense(both, |[a, n]: [u32; 2]| a.unbounded_shl(n)),
        (_, false, B32 | U32) => dense(both, |[a, n]: [u32; 2]| a.unbounded_shr(n)),
        (_, true, _) => sparse(both, |[a, n]| a.unbounded_shl(n as u32)),
        _ => sparse(both, move |[a, n]| bits::shift_right(a, n, ty.is_signed())),
    })
}

pub fn funnel(d: &mut Decoder) -> Checked<Action> {
    let (ty, left, clamp) = (d.ty(&[&[B32]])?, d.choice(&[("l", true), ("r", false)])?, d.choice(&CLAMPS)?);
    Ok(dense(d.io(ty, [ty, ty, U32])?, move |[low, high, count]: [u32; 3]| {
        let count = limit(count.into(), clamp);
        (u64::from_words(low, high) >> if left { 32 - count } else { count }) as u32
    }))
}

pub fn permute(d: &mut Decoder) -> Checked<Action> {
    let (ty, mode) = (d.ty(&[&[B32]])?, d.option(&bits::PERMUTE_MODES));
    Ok(dense(d.io(ty, [ty; 3])?, move |[a, b, c]: [u32; 3]| bits::permute(a, b, mode.map_or(c, |m| m[c as usize & 3]))))
}

pub fn count(d: &mut Decoder) -> Checked<Action> {
    let ty = d.ty(&[match d.name {
        "bfind" => LONG_INTEGERS,
        "fns" => &[B32],
        _ => &[B32, B64],
    }])?;
    let unused = 64 - ty.bits();
    Ok(match d.name {
        "popc" => sparse(d.io(U32, [ty])?, |[a]| a.count_ones().into()),
        "clz" => sparse(d.io(U32, [ty])?, move |[a]| (a.leading_zeros() - unused).into()),
        "brev" => sparse(d.io(ty, [ty])?, move |[a]| a.reverse_bits() >> unused),
        "fns" => sparse(d.io(ty, [ty, U32, S32])?, |[mask, base, nth]| bits::nth_set(mask, base, nth as i64)),
        _ => {
            let as_shift = d.flag("shiftamt");
            sparse(d.io(U32, [ty])?, move |[a]| bits::find(a, ty, as_shift))
        }
    })
}

pub fn field(d: &mut Decoder) -> Checked<Action> {
    // The manual has every type take the low byte of a position or length, but GPUs do so only for 32 bits.
    let count = |ty: Type, value: u64| if ty.bits() == 32 { value & 0xff } else { value };
    Ok(match d.name {
        "bfe" => {
            let ty = d.ty(&[LONG_INTEGERS])?;
            sparse(d.io(ty, [ty, U32, U32])?, move |[a, at, length]| {
                bits::extract(a, count(ty, at), count(ty, length), ty.is_signed())
            })
        }
        "bfi" => {
            let ty = d.ty(&[&[B32, B64]])?;
            sparse(d.io(ty, [ty, ty, U32, U32])?, move |[a, b, at, length]| {
                bits::insert(a, b, count(ty, at), count(ty, length))
            })
        }
        "bmsk" => {
            let (ty, clamp) = (d.ty(&[&[B32]])?, d.choice(&CLAMPS)?);
            sparse(d.io(ty, [U32; 2])?, move |[at, length]| bits::ones(limit(length, clamp)) << limit(at, clamp))
        }
        _ => {
            let (ty, clamp) = (d.ty(&[WORDS])?, d.choice(&CLAMPS)?);
            sparse(d.io(ty, [ty, U32])?, move |[a, length]| bits::field(a, limit(length, clamp), ty.is_signed()))
        }
    })
}
