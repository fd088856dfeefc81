//! `mov` and `cvt`.

use super::Checked;
use super::decode::types::{BITS, FLOATS, HALVES, INTEGERS};
use super::decode::{Decoder, compute, dense, sparse};
use super::float::{Mode, ROUNDINGS};
use super::operands::Fit;
use crate::device::cpu::math::bits::{number, ones, saturate};
use crate::device::cpu::math::float::{Arithmetic, Round};
use crate::device::cpu::program::Action;
use crate::device::cpu::registers::{Lane, Typed, extend, per_lane};
use crate::ptx::syntax::Type::{self, *};
use crate::ptx::syntax::{Kind, Operand};

const SMALL_FLOATS: &[Type] = &[E4m3x2, E5m2x2];
const INTEGER_ROUNDINGS: [(&str, Round); 4] =
    [("rni", Round::Nearest), ("rzi", Round::Zero), ("rmi", Round::Down), ("rpi", Round::Up)];

pub fn mov(d: &mut Decoder) -> Checked<Action> {
    d.counted = false;
    let ty = d.ty(&[BITS, INTEGERS, FLOATS, &[Pred]])?;
    Ok(match d.operands {
        _ if ty == Pred => {
            let (target, source) = (d.pred_target()?, d.pred()?);
            compute(move |registers, mask| registers.set_pred(target, registers.pred(source), mask))
        }
        [_, Operand::Vector(parts)] => pack(d, ty, parts.len())?,
        [Operand::Vector(parts), _] => unpack(d, ty, parts.len())?,
        _ => {
            let (target, [source]) = d.io(ty, [ty])?;
            compute(move |registers, mask| {
                for word in 0..ty.bits().div_ceil(32) {
                    let row = *registers.row(source.reg.word(word));
                    registers.set_row(target.reg.word(word), &row, mask);
                }
            })
        }
    })
}

fn part_type(whole: Type, parts: usize) -> Checked<Type> {
    let part = [B8, B16, B32, B64].into_iter().find(|part| part.bits() as usize * parts == whole.bits() as usize);
    part.filter(|_| whole.kind() == Kind::Bits && parts <= 4).ok_or_else(|| format!("{whole} has no {parts} parts"))
}

fn pack(d: &mut Decoder, ty: Type, count: usize) -> Checked<Action> {
    let (part, target) = (part_type(ty, count)?, d.target(ty)?);
    let mut parts = [d.literal(0, part); 4];
    for (slot, operand) in parts.iter_mut().zip(d.elements(count)?) {
        *slot = d.source_of(operand, part, Fit::Exact)?;
    }
    Ok(match part {
        B32 if ty == B64 => dense((target, [parts[0], parts[1]]), |[low, high]: [u32; 2]| u64::from_words(low, high)),
        _ => sparse((target, parts), move |parts| {
            parts.into_iter().rev().fold(0, |whole: u64, value| whole.unbounded_shl(part.bits()) | value)
        }),
    })
}

fn unpack(d: &mut Decoder, ty: Type, count: usize) -> Checked<Action> {
    let part = part_type(ty, count)?;
    let targets = d.elements(count)?.iter().map(|operand| d.target_of(operand, part, Fit::Exact));
    let (targets, source) = (targets.collect::<Checked<Vec<_>>>()?, d.source(ty)?);
    Ok(compute(move |registers, mask| {
        let whole = registers.values(source);
        for (&target, index) in targets.iter().zip(0..) {
            registers.set_values(target, &per_lane(|lane| whole[lane] >> (index * part.bits())), mask);
        }
    }))
}

pub fn cvt(d: &mut Decoder) -> Checked<Action> {
    if d.flag("pack") {
        return pack_integers(d);
    }
    let to = d.ty(&[INTEGERS, FLOATS, HALVES, SMALL_FLOATS, &[U8, S8, Tf32]])?;
    let from = d.ty(&[INTEGERS, FLOATS, HALVES, SMALL_FLOATS, &[U8, S8]])?;
    let (target, source) = (d.operand()?, d.operand()?);
    let io = (d.target_of(target, to, Fit::Wider)?, [d.source_of(source, from, Fit::Wider)?]);
    let (clamp, flush) = (d.flag("sat"), [to, from].contains(&F32) && d.flag("ftz"));
    // ptxas drops the `.ftz` of a conversion to f16.
    let input = Mode { flush: flush && from == F32 && to != F16, ..Mode::plain(from) };
    let output = Mode { flush: flush && to == F32, saturate: clamp, ..Mode::plain(to) };
    let clamped = move |value| saturate(value, to.bits(), to.is_signed());
    let is_pair = |ty: Type| matches!(ty, F16x2 | Bf16x2 | E4m3x2 | E5m2x2);
    let valid = match (is_pair(to), is_pair(from)) {
        (true, true) => to.bits() != from.bits(),
        (true, false) => from == F32,
        (false, pair) => !pair && (to != Tf32 || from == F32),
    };
    if !valid {
        return Err(format!("there is no conversion from {from} to {to}"));
    }
    Ok(match (to.kind() == Kind::Float, from.kind() == Kind::Float) {
        (false, false) => match (from, io.0.ty.bits(), to.bits()) {
            _ if clamp
                && to.bits() >= from.bits() + u32::from(to.is_signed() != from.is_signed())
                && (to.is_signed() || !from.is_signed()) =>
            {
                return Err("`.sat` is not allowed where nothing can saturate".into());
            }
            _ if clamp => sparse(io, move |[a]| clamped(number(a, from.is_signed()))),
            (U32, 64, 64) => dense(io, |[a]: [u32; 1]| u64::from(a)),
            (S32, 64, 64) => dense(io, |[a]: [i32; 1]| i64::from(a)),
            (U32 | S32 | U64 | S64, 32, 32) => dense(io, |[a]: [u32; 1]| a),
            _ => sparse(io, move |[a]| extend(a, to)),
        },
        (false, true) => {
            let round = d.choice(&INTEGER_ROUNDINGS)?;
            let nan = if from == F64 || to.bits() == 64 { extend(1 << (to.bits() - 1), to) } else { 0 };
            sparse(io, move |[a]| match input.read(a) {
                value if value.is_nan() => nan,
                value => clamped(round.to_integer(value) as i128),
            })
        }
        (true, false) => match (d.choice(&ROUNDINGS)?, from, io.0.ty.bits()) {
            (Round::Nearest, S32, 32) if to == F32 && !clamp => dense(io, |[a]: [i32; 1]| a as f32),
            (round, ..) => {
                let (exact, output) = (Arithmetic { format: output.format, round }, Mode { round, ..output });
                sparse(io, move |[a]| output.write(exact.integer(number(a, from.is_signed()))))
            }
        },
        (true, true) => between_floats(d, io, to, input, output)?,
    })
}

fn between_floats(
    d: &mut Decoder,
    io: (Typed, [Typed; 1]),
    to: Type,
    input: Mode,
    mut output: Mode,
) -> Checked<Action> {
    let (target, [source]) = io;
    let (width, source_width) = (output.format.bits(), input.format.bits());
    let integral = if to == source.ty { d.option(&INTEGER_ROUNDINGS) } else { None };
    if to == Tf32 {
        output.round = d.choice(&[("rna", Round::NearestAway), ROUNDINGS[0], ROUNDINGS[1]])?;
    } else if width < source_width || source_width == 8 {
        output.round = d.choice(&ROUNDINGS)?;
    } else if width == source_width && to != source.ty {
        output.round = d.option(&ROUNDINGS).unwrap_or(Round::Nearest);
    }
    output.relu = width < 32 && d.flag("relu");
    let finite = if width == 8 { d.require("satfinite").map(|()| true)? } else { width < 32 && d.flag("satfinite") };
    let limit = if finite { output.format.decode(output.format.infinity() - 1) } else { f64::INFINITY };
    let one = move |bits: u64| {
        let value = input.read(bits).clamp(-limit, limit);
        output.write(integral.map_or(value, |round| round.to_integer(value)))
    };
    Ok(match to {
        Tf32 => sparse(io, move |[a]| one(a) << 13),
        _ if source_width < source.ty.bits() => sparse(io, move |[a]| one(a >> source_width) << width | one(a)),
        _ if width < to.bits() => sparse((target, [source, d.source(F32)?]), move |[a, b]| one(a) << width | one(b)),
        _ => sparse(io, move |[a]| one(a)),
    })
}

fn pack_integers(d: &mut Decoder) -> Checked<Action> {
    d.require("sat")?;
    let shape = d.take(|name| {
        let width = name.strip_prefix(['u', 's'])?.parse::<u32>().ok().filter(|width| [2, 4, 8, 16].contains(width))?;
        Some((width, name.starts_with('s')))
    });
    let (width, signed) = shape.ok_or("`cvt.pack` needs a type of 2, 4, 8 or 16 bits")?;
    let ty = d.ty(&[&[S32]])?;
    let (target, [a, b]) = d.io(U32, [ty; 2])?;
    let rest = if width < 16 { d.ty(&[&[B32]]).and_then(|ty| d.source(ty))? } else { d.literal(0, B32) };
    let narrow = move |value| saturate(number(value, true), width, signed) & ones(width.into());
    Ok(sparse((target, [a, b, rest]), move |[a, b, rest]| (rest << width | narrow(a)) << width | narrow(b)))
}
