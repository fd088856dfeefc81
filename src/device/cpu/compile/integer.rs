//! Integer arithmetic. The common forms vectorize; the rest share one path over exact numbers.

use super::Checked;
use super::decode::types::{INTEGERS, LONG_INTEGERS, WORDS};
use super::decode::{Decoder, compute, dense, sparse};
use crate::device::cpu::math::bits::{field, number, ones, saturate};
use crate::device::cpu::noise::mix;
use crate::device::cpu::program::Action;
use crate::device::cpu::registers::{Lane, Pred, Typed, ballot, per_lane};
use crate::ptx::syntax::Type::{self, *};

const PAIRS: &[Type] = &[U16x2, S16x2];

/// Applies `f` to each half of a packed type, or to the whole of another.
fn elementwise(d: &mut Decoder, ty: Type, f: impl Fn(i128, i128) -> i128 + Send + Sync + 'static) -> Checked<Action> {
    let (signed, packed) = (ty.is_signed(), PAIRS.contains(&ty));
    Ok(sparse(d.io(ty, [ty; 2])?, move |[a, b]| {
        let part = |at: u32, width| {
            let [a, b] = [a, b].map(|value| number(field(value >> at, width, signed), signed));
            (f(a, b) as u64 & ones(width)) << at
        };
        if packed { part(0, 16) | part(16, 16) } else { part(0, 64) }
    }))
}

pub fn add(d: &mut Decoder) -> Checked<Action> {
    let subtract = d.name == "sub";
    let ty = d.ty(&[INTEGERS, if subtract { &[] } else { PAIRS }])?;
    if PAIRS.contains(&ty) {
        return elementwise(d, ty, |a, b| a + b);
    }
    let io = d.io(ty, [ty; 2])?;
    Ok(match (ty == S32 && d.flag("sat"), subtract, ty.bits()) {
        (true, false, _) => dense(io, |[a, b]: [i32; 2]| a.saturating_add(b)),
        (true, true, _) => dense(io, |[a, b]: [i32; 2]| a.saturating_sub(b)),
        (_, false, 64) => dense(io, |[a, b]: [u64; 2]| a.wrapping_add(b)),
        (_, true, 64) => dense(io, |[a, b]: [u64; 2]| a.wrapping_sub(b)),
        (_, false, _) => dense(io, |[a, b]: [u32; 2]| a.wrapping_add(b)),
        (_, true, _) => dense(io, |[a, b]: [u32; 2]| a.wrapping_sub(b)),
    })
}

/// The product of two extended operands, shifted right.
fn product(a: u64, b: u64, signed: bool, shift: u32) -> u64 {
    (number(a, signed).wrapping_mul(number(b, signed)) >> shift) as u64
}

/// `mad.wide` of 32-bit factors, which is how most addresses are made.
fn widening(
    (target, [a, b, c]): (Typed, [Typed; 3]),
    product: impl Fn(u32, u32) -> u64 + Send + Sync + 'static,
) -> Action {
    compute(move |registers, mask| {
        let (a, b, c) = (registers.row(a.reg), registers.row(b.reg), u64::read(registers, c.reg));
        let sums = per_lane(|lane| product(a[lane], b[lane]).wrapping_add(c[lane]));
        u64::write(registers, target.reg, &sums, mask);
    })
}

pub fn multiply(d: &mut Decoder) -> Checked<Action> {
    let (short, adds) = (d.name.ends_with("24"), d.name.starts_with("mad"));
    let ty = d.ty(&[if short { WORDS } else { INTEGERS }])?;
    let wide = !short && ty.bits() < 64 && d.flag("wide");
    let high = !wide && d.choice(&[("lo", false), ("hi", true)])?;
    let clamp = adds && high && ty == S32 && d.flag("sat");
    let result = match ty {
        _ if !wide => ty,
        U16 | S16 => U32,
        _ => U64,
    };
    let (target, [a, b]) = d.io(result, [ty; 2])?;
    let c = if adds { d.source(result)? } else { d.literal(0, result) };
    let (two, three) = ((target, [a, b]), (target, [a, b, c]));
    let (signed, width) = (ty.is_signed(), if short { 24 } else { 64 });
    let shift = u32::from(high) * if short { 16 } else { ty.bits() };
    let general = move |[a, b, c]: [u64; 3]| {
        let product = product(field(a, width, signed), field(b, width, signed), signed, shift);
        if clamp { saturate(number(product, true) + number(c, true), 32, true) } else { product.wrapping_add(c) }
    };
    Ok(match (ty, wide, high, adds) {
        _ if short => sparse(three, general),
        (U64 | S64, _, false, _) => dense(three, |[a, b, c]: [u64; 3]| a.wrapping_mul(b).wrapping_add(c)),
        (_, false, false, _) => dense(three, |[a, b, c]: [u32; 3]| a.wrapping_mul(b).wrapping_add(c)),
        (U32, true, _, false) => dense(two, |[a, b]: [u32; 2]| u64::from(a) * u64::from(b)),
        (S32, true, _, false) => dense(two, |[a, b]: [i32; 2]| i64::from(a) * i64::from(b)),
        (U32, _, true, false) => dense(two, |[a, b]: [u32; 2]| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        (U32, true, ..) => widening(three, |a, b| u64::from(a) * u64::from(b)),
        (S32, true, ..) => widening(three, |a, b| (i64::from(a as i32) * i64::from(b as i32)) as u64),
        (_, true, ..) => sparse(three, |[a, b, c]| a.wrapping_mul(b).wrapping_add(c)),
        _ => sparse(three, general),
    })
}

/// `add.cc`, `addc` and their kin, which read or write the carry flag.
///
/// A subtraction adds the complement, as hardware does, and so leaves the flag clear on a borrow. The manual words it
/// the other way round. The two differ only where additions and subtractions share one chain.
pub fn carry(d: &mut Decoder) -> Checked<Action> {
    let ty = d.ty(&[LONG_INTEGERS])?;
    let carry_in = match d.name {
        "add" | "mad" => Pred::FALSE,
        "sub" => Pred::TRUE,
        _ => Pred::CARRY,
    };
    let carry_out = if d.flag("cc") { Pred::CARRY } else { Pred::SINK };
    let (complement, multiplies) = (if d.name.starts_with("sub") { u64::MAX } else { 0 }, d.name.starts_with("mad"));
    let shift = if multiplies { d.choice(&[("lo", 0), ("hi", ty.bits())])? } else { 0 };
    let (target, [a]) = d.io(ty, [ty])?;
    let factor = multiplies.then(|| d.source(ty)).transpose()?;
    let (b, all) = (d.source(ty)?, ones(ty.bits().into()));
    Ok(compute(move |registers, mask| {
        let (mut a, b, carries) = (registers.values(a), registers.values(b), registers.pred(carry_in));
        if let Some(factor) = factor.map(|factor| registers.values(factor)) {
            a = per_lane(|lane| product(a[lane], factor[lane], ty.is_signed(), shift));
        }
        let (b, carries) = (per_lane(|lane| b[lane] ^ complement), per_lane(|lane| u64::from(carries >> lane & 1)));
        let sums = per_lane(|lane| a[lane].wrapping_add(b[lane]).wrapping_add(carries[lane]));
        let top = all ^ all >> 1;
        let carried = ballot(|lane| (a[lane] & b[lane] | (a[lane] | b[lane]) & !sums[lane]) & top != 0);
        registers.set_values(target, &sums, mask);
        registers.set_pred(carry_out, carried, mask);
    }))
}

pub fn other(d: &mut Decoder) -> Checked<Action> {
    let ty = d.ty(&[if matches!(d.name, "abs" | "neg") { &[S16, S32, S64] } else { INTEGERS }])?;
    let signed = ty.is_signed();
    // Division by zero gives a value that the manual leaves open.
    let open = |a: i128| i128::from(mix(0, a as u64));
    match d.name {
        "div" => elementwise(d, ty, move |a, b| a.checked_div(b).unwrap_or_else(|| open(a))),
        "rem" => elementwise(d, ty, move |a, b| a.checked_rem(b).unwrap_or_else(|| open(a))),
        "abs" => Ok(sparse(d.io(ty, [ty])?, |[a]| (a as i64).unsigned_abs())),
        "neg" => Ok(sparse(d.io(ty, [ty])?, |[a]| a.wrapping_neg())),
        _ => Ok(sparse(d.io(ty, [ty; 3])?, move |[a, b, c]| {
            c.wrapping_add(number(a, signed).abs_diff(number(b, signed)) as u64)
        })),
    }
}

pub fn extreme(d: &mut Decoder) -> Checked<Action> {
    let ty = d.ty(&[INTEGERS, PAIRS])?;
    let (least, relu) = (d.name == "min", matches!(ty, S32 | S16x2) && d.flag("relu"));
    let floor = if relu { 0 } else { i128::MIN };
    Ok(match (ty, least, relu) {
        (U32, true, _) => dense(d.io(ty, [ty; 2])?, |[a, b]: [u32; 2]| a.min(b)),
        (U32, false, _) => dense(d.io(ty, [ty; 2])?, |[a, b]: [u32; 2]| a.max(b)),
        (S32, true, false) => dense(d.io(ty, [ty; 2])?, |[a, b]: [i32; 2]| a.min(b)),
        (S32, false, false) => dense(d.io(ty, [ty; 2])?, |[a, b]: [i32; 2]| a.max(b)),
        _ => elementwise(d, ty, move |a, b| if least { a.min(b) } else { a.max(b) }.max(floor))?,
    })
}

pub fn dot(d: &mut Decoder) -> Checked<Action> {
    let (a_type, b_type) = (d.ty(&[WORDS])?, d.ty(&[WORDS])?);
    let (width, skipped) = if d.name == "dp4a" { (8, 0) } else { (16, d.choice(&[("lo", 0), ("hi", 2)])?) };
    Ok(sparse(d.io(U32, [U32; 3])?, move |[a, b, c]| {
        (0..32 / width).fold(c, |sum, index| {
            let a = field(a >> (index * width), width, a_type.is_signed());
            sum.wrapping_add(a.wrapping_mul(field(b >> ((index + skipped) * 8), 8, b_type.is_signed())))
        })
    }))
}

/// `vabsdiff4` without byte selectors: the one video instruction that nvcc still emits.
pub fn byte_distances(d: &mut Decoder) -> Checked<Action> {
    let [result, a_signed, b_signed] = [d.ty(&[WORDS])?, d.ty(&[WORDS])?, d.ty(&[WORDS])?].map(Type::is_signed);
    let adds = d.flag("add");
    let clamp = !adds && d.flag("sat");
    Ok(sparse(d.io(U32, [U32; 3])?, move |[a, b, c]| {
        [0, 8, 16, 24].into_iter().fold(if adds { c } else { 0 }, |total, at| {
            let distance = (field(a >> at, 8, a_signed) as i64).abs_diff(field(b >> at, 8, b_signed) as i64);
            let distance = if clamp { saturate(distance.into(), 8, result) } else { distance };
            total + if adds { distance } else { (distance & 0xff) << at }
        })
    }))
}
