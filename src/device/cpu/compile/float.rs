//! Floating-point arithmetic. Plain `f32` and `f64` forms vectorize; the rest share one path for every format.

use std::cmp::Ordering;

use super::Checked;
use super::decode::types::{FLOATS, HALVES};
use super::decode::{Decoder, dense, sparse};
use crate::device::cpu::math::approx::{Approximation, Function};
use crate::device::cpu::math::bits::ones;
use crate::device::cpu::math::float::{self, Arithmetic, Format, Round, SINGLE, sum_to_odd};
use crate::device::cpu::program::Action;
use crate::ptx::syntax::Type::{self, *};

pub const ROUNDINGS: [(&str, Round); 4] =
    [("rn", Round::Nearest), ("rz", Round::Zero), ("rm", Round::Down), ("rp", Round::Up)];

/// What happens to a value on its way into and out of an operation.
#[derive(Clone, Copy)]
pub struct Mode {
    pub format: Format,
    pub round: Round,
    pub flush: bool,
    pub saturate: bool,
    pub relu: bool,
}

impl Mode {
    pub fn plain(ty: Type) -> Self {
        Self { format: Format::of(ty), round: Round::Nearest, flush: false, saturate: false, relu: false }
    }

    /// Takes `.ftz`, if the type can have it.
    pub fn flushing(d: &mut Decoder, ty: Type) -> Self {
        Self { flush: matches!(ty, F32 | F16 | F16x2) && d.flag("ftz"), ..Self::plain(ty) }
    }

    pub fn read(self, bits: u64) -> f64 {
        self.format.decode(self.format.flush(bits, self.flush))
    }

    pub fn write(self, mut value: f64) -> u64 {
        if self.saturate {
            value = float::saturate(value);
        }
        if self.relu {
            value = float::rectify(value);
        }
        self.format.flush(self.format.encode(value, self.round), self.flush)
    }

    /// Applies `f` to each element of operands of type `ty`.
    pub fn map<const N: usize>(self, ty: Type, operands: [u64; N], f: impl Fn([f64; N]) -> f64) -> u64 {
        let width = self.format.bits();
        let element = |at: u32| self.write(f(operands.map(|bits| self.read(bits >> at & ones(width.into()))))) << at;
        if width < ty.bits() { element(0) | element(width) } else { element(0) }
    }
}

fn general<const N: usize>(
    d: &mut Decoder,
    ty: Type,
    mode: Mode,
    f: impl Fn([f64; N]) -> f64 + Send + Sync + 'static,
) -> Checked<Action> {
    Ok(sparse(d.io(ty, [ty; N])?, move |operands| mode.map(ty, operands, &f)))
}

/// The vectorized form of an `f32` operation that rounds to nearest.
fn single<const N: usize>(
    d: &mut Decoder,
    flush: bool,
    f: impl Fn([f32; N]) -> f32 + Send + Sync + 'static,
) -> Checked<Action> {
    let io = d.io(F32, [F32; N])?;
    let canonical = |value: f32| if value.is_nan() { f32::from_bits(SINGLE.nan() as u32) } else { value };
    let flushed = |value: f32| if value.abs() < f32::MIN_POSITIVE { 0f32.copysign(value) } else { value };
    Ok(if flush {
        dense(io, move |operands: [f32; N]| canonical(flushed(f(operands.map(flushed)))))
    } else {
        dense(io, move |operands| canonical(f(operands)))
    })
}

pub fn arithmetic(d: &mut Decoder) -> Checked<Action> {
    let divides = matches!(d.name, "div" | "rcp" | "sqrt");
    if divides && d.modifiers.iter().any(|name| matches!(*name, "approx" | "full")) {
        return approximate(d);
    }
    let ty = d.ty(&[FLOATS, if divides || d.name == "mad" { &[] } else { HALVES }])?;
    let roundings = &ROUNDINGS[..if FLOATS.contains(&ty) { 4 } else { 1 }];
    let optional = matches!(d.name, "add" | "sub" | "mul");
    let round = if optional { d.option(roundings).unwrap_or(Round::Nearest) } else { d.choice(roundings)? };
    let saturate = !divides && matches!(ty, F32 | F16 | F16x2) && d.flag("sat");
    let relu = d.name == "fma" && HALVES.contains(&ty) && d.flag("relu");
    let mode = Mode { round, saturate, relu, ..Mode::flushing(d, ty) };
    let (exact, flush) = (Arithmetic { format: mode.format, round }, mode.flush);
    match (d.name, (round == Round::Nearest && !saturate).then_some(ty)) {
        ("add", Some(F32)) => single(d, flush, |[a, b]| a + b),
        ("sub", Some(F32)) => single(d, flush, |[a, b]| a - b),
        ("mul", Some(F32)) => single(d, flush, |[a, b]| a * b),
        ("div", Some(F32)) => single(d, flush, |[a, b]| a / b),
        ("sqrt", Some(F32)) => single(d, flush, |[a]| a.sqrt()),
        ("fma" | "mad", Some(F32)) => {
            single(d, flush, |[a, b, c]| sum_to_odd(f64::from(a) * f64::from(b), c.into()) as f32)
        }
        ("add", Some(F64)) => Ok(dense(d.io(ty, [ty; 2])?, |[a, b]: [f64; 2]| a + b)),
        ("sub", Some(F64)) => Ok(dense(d.io(ty, [ty; 2])?, |[a, b]: [f64; 2]| a - b)),
        ("mul", Some(F64)) => Ok(dense(d.io(ty, [ty; 2])?, |[a, b]: [f64; 2]| a * b)),
        ("fma" | "mad", Some(F64)) => Ok(dense(d.io(ty, [ty; 3])?, |[a, b, c]: [f64; 3]| a.mul_add(b, c))),
        ("add", _) => general(d, ty, mode, move |[a, b]| exact.add(a, b)),
        ("sub", _) => general(d, ty, mode, move |[a, b]| exact.add(a, -b)),
        ("mul", _) => general(d, ty, mode, move |[a, b]| exact.mul(a, b)),
        ("div", _) => general(d, ty, mode, move |[a, b]| exact.div(a, b)),
        ("rcp", _) => general(d, ty, mode, move |[a]| exact.div(1.0, a)),
        ("sqrt", _) => general(d, ty, mode, move |[a]| exact.sqrt(a)),
        _ => general(d, ty, mode, move |[a, b, c]| exact.fma(a, b, c)),
    }
}

pub fn approximate(d: &mut Decoder) -> Checked<Action> {
    let name = d.name;
    let (function, others): (_, &[Type]) = match name {
        "rcp" => (Function::Rcp, &[F64]),
        "rsqrt" => (Function::Rsqrt, &[F64]),
        "ex2" => (Function::Ex2, HALVES),
        "tanh" => (Function::Tanh, HALVES),
        "sqrt" => (Function::Sqrt, &[]),
        "sin" => (Function::Sin, &[]),
        "cos" => (Function::Cos, &[]),
        "lg2" => (Function::Lg2, &[]),
        _ if d.flag("full") => (Function::DivFull, &[]),
        _ => (Function::Div, &[]),
    };
    if function != Function::DivFull {
        d.require("approx")?;
    }
    let ty = d.ty(&[&[F32], others])?;
    let flush = match (function, ty) {
        (Function::Rcp, F64) | (Function::Ex2, Bf16 | Bf16x2) => d.require("ftz").map(|()| true)?,
        (Function::Tanh, _) | (_, F16 | F16x2) => false,
        _ => d.flag("ftz"),
    };
    let mode = Mode { flush, ..Mode::plain(ty) };
    let approximation = Approximation { function, format: mode.format, seed: d.builder.linker.seed };
    match d.name {
        _ if ty == F64 && flush => Ok(sparse(d.io(ty, [ty])?, move |[a]| approximation.apply_to_high_word(a))),
        "div" => general(d, ty, mode, move |[a, b]| approximation.apply(a, b)),
        _ => general(d, ty, mode, move |[a]| approximation.apply(a, 0.0)),
    }
}

pub fn extreme(d: &mut Decoder) -> Checked<Action> {
    let ty = d.ty(&[FLOATS, HALVES])?;
    let wanted = if d.name == "min" { Ordering::Less } else { Ordering::Greater };
    let (mode, propagate) = (Mode::flushing(d, ty), ty != F64 && d.flag("NaN"));
    let pick = move |a, b| float::extreme(a, b, wanted, propagate);
    if ty == F32 && d.operands.len() == 4 {
        let operand = if d.flag("abs") { f64::abs } else { std::convert::identity };
        general(d, ty, mode, move |[a, b, c]| pick(pick(operand(a), operand(b)), operand(c)))
    } else if ty != F64 && d.flag("xorsign") {
        d.require("abs")?;
        general(d, ty, mode, move |[a, b]| pick(a.abs(), b.abs()).copysign(1f64.copysign(a) * 1f64.copysign(b)))
    } else if ty == F32 {
        single(d, mode.flush, move |[a, b]| pick(a.into(), b.into()) as f32)
    } else {
        general(d, ty, mode, move |[a, b]| pick(a, b))
    }
}

/// `abs` and `neg` are arithmetic: they need not change the sign of a NaN, nor keep its payload.
pub fn sign(d: &mut Decoder) -> Checked<Action> {
    let ty = d.ty(&[FLOATS, HALVES])?;
    let (mode, negate) = (Mode::flushing(d, ty), d.name == "neg");
    let apply = move |a: f64| if negate { -a } else { a.abs() };
    match ty {
        F32 => single(d, mode.flush, move |[a]| if negate { -a } else { a.abs() }),
        F64 => Ok(dense(d.io(ty, [ty])?, move |[a]: [f64; 1]| if a.is_nan() { a } else { apply(a) })),
        _ => general(d, ty, mode, move |[a]| apply(a)),
    }
}

pub fn copysign(d: &mut Decoder) -> Checked<Action> {
    let ty = d.ty(&[FLOATS])?;
    let sign = Format::of(ty).sign();
    Ok(sparse(d.io(ty, [ty; 2])?, move |[a, b]| a & sign | b & !sign))
}
