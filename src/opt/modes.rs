//! Spells MODE out. PTX has a rounding modifier, and `.ftz` for both directions at once on some instructions. Any other
//! flushing is done by hand, and a MODE that is known only at run time picks among the results of each setting.
//!
//! RDNA decides whether to flush a result after rounding it with an unbounded exponent. PTX may round it as a denormal
//! first, which can reach the smallest normal. Where that can happen, the operation is repeated on doubled operands.

use super::rewrite::patch;
use crate::ir::{Builder, Class, Node, Op, Param, Piece, Traits, Type, Value};
use crate::semantics;

/// In the order of MODE's values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rounding {
    #[default]
    Nearest,
    Up,
    Down,
    Zero,
}

const KEEPS_DENORMALS: u64 = 0xf0;

/// Where a type's two bits of rounding lie in MODE. Four bits up are those that keep denormal inputs and results.
fn position(param: Param) -> u64 {
    if param.ty == Type::B32 && param.class == Class::Float { 0 } else { 2 }
}

/// The bits of MODE that keep denormals in the operands and in the result, for an operation that would flush them.
fn keep_bits(op: Op) -> [Option<u64>; 2] {
    let info = op.info();
    [
        op.is(Traits::FLUSHES_IN).then(|| 4 + position(info.params[0])),
        op.is(Traits::FLUSHES_OUT).then(|| 5 + position(info.result)),
    ]
}

/// The rounding and `.ftz` that give an operation this MODE, if they can.
#[inline]
pub fn modifiers(op: Op, mode: u64) -> Option<(Rounding, bool)> {
    let flushes = || keep_bits(op).map(|bit| bit.map(|bit| mode >> bit & 1 == 0));
    let ftz = mode & KEEPS_DENORMALS != KEEPS_DENORMALS && flushes().contains(&Some(true));
    let rounding = [Rounding::Nearest, Rounding::Up, Rounding::Down, Rounding::Zero]
        [(mode >> position(op.info().result)) as usize & 3];
    (!ftz || !flushes().contains(&Some(false)) && op.info().spelling.contains(&Piece::Flush)).then_some((rounding, ftz))
}

fn needs_help(f: &Builder, node: &Node) -> bool {
    let is_spelled = |mode| {
        mode & KEEPS_DENORMALS == KEEPS_DENORMALS
            || modifiers(node.op, mode).is_some() && get_operands_to_double(f, node).is_empty()
    };
    node.op.is(Traits::TAKES_MODE) && !f.bits(node[node.op.info().params.len()]).is_some_and(is_spelled)
}

pub fn run(f: &mut Builder) {
    if f.values().any(|value| needs_help(f, &f[value])) {
        patch(f, None, |f, value| needs_help(f, &f[value]).then(|| spell_out(f, f[value])));
    }
}

/// The operands whose doubling doubles the result, or none if no flushed result can round up to the smallest normal.
fn get_operands_to_double(f: &Builder, node: &Node) -> &'static [usize] {
    let indices: &[usize] = match node.op {
        Op::FmaF32 | Op::FmaF64 | Op::FmaRnF16 | Op::FmaRnF16x2 => &[0, 2],
        Op::MulF32 | Op::MulF64 | Op::MulRnF16 | Op::MulRnF16x2 => &[0],
        Op::CvtF16F32 | Op::CvtF32F64 | Op::CvtF16F64 => &[0],
        _ => return &[],
    };
    let (mode, [keeps_inputs, keeps_result]) = (f.bits(node[node.op.info().params.len()]), keep_bits(node.op));
    let is_set = |bit: Option<u64>| mode.zip(bit).map(|(mode, bit)| mode >> bit & 1 != 0);
    let is_safe = is_set(keeps_result) == Some(true)
        || matches!(node.op, Op::MulF32 | Op::FmaF32) && avoids_underflow(f, node, is_set(keeps_inputs) == Some(false));
    if is_safe { &[] } else { indices }
}

/// Whether every result of an f32 `mul` or `fma` that is below the smallest normal is exact.
fn avoids_underflow(f: &Builder, node: &Node, flushes_inputs: bool) -> bool {
    // Cancelling an addend of at least 2^-100 takes a product whose 48 bits all lie above the smallest denormal.
    const LARGE_ADDEND: f32 = f32::from_bits(27 << 23);
    let get_magnitude = |value| f.bits(value).map(|bits| f32::from_bits(bits as u32).abs());
    let is_result_of = |value, ops: &[Op]| f.node(value).is_some_and(|source| ops.contains(&source.op));
    let is_integer = |value| {
        get_magnitude(value).is_some_and(|x| x.fract() == 0.0) || is_result_of(value, &[Op::CvtF32U32, Op::CvtF32S32])
    };
    let factors = [node[0], node[1]];
    factors.into_iter().any(is_integer)
        || factors.into_iter().all(|factor| is_result_of(factor, &[Op::CvtF32F16]))
        || match node.op {
            Op::FmaF32 => get_magnitude(node[2]).is_some_and(|addend| addend >= LARGE_ADDEND),
            _ => flushes_inputs && factors.into_iter().filter_map(get_magnitude).any(|factor| factor >= 1.0),
        }
}

fn spell_out(f: &mut Builder, mut node: Node) -> Value {
    let (info, [keeps_inputs, keeps_result]) = (node.op.info(), keep_bits(node.op));
    let (mode, to_double) = (node[info.params.len()], get_operands_to_double(f, &node));
    let uses_ftz = f.bits(mode).and_then(|mode| modifiers(node.op, mode)).is_some_and(|(_, ftz)| ftz);
    let denormals = if uses_ftz { 0 } else { KEEPS_DENORMALS };
    if !uses_ftz {
        for (index, &param) in info.params.iter().enumerate() {
            node[index] = flushed(f, node[index], param, mode, keeps_inputs);
        }
    }
    let rounded = emit_rounded(f, node, mode, denormals);
    let result = if uses_ftz { rounded } else { flushed(f, rounded, info.result, mode, keeps_result) };
    let Some(keep_bit) = keeps_result.filter(|_| !to_double.is_empty()) else { return result };

    // An operand that overflows when doubled to nearest makes `doubled` infinite or NaN, and neither counts as tiny.
    let nearest = f.constant(Type::B32, denormals);
    for &index in to_double {
        let add = select_by_format(info.params[index], [Op::AddRnF16x2, Op::AddRnF16, Op::AddF32, Op::AddF64]);
        node[index] = f.op(add, &[node[index], node[index], nearest]);
    }
    let doubled = emit_rounded(f, node, mode, denormals);
    let flush_if_tiny = select_by_format(
        info.result,
        [
            semantics::flush_if_tiny_f16x2,
            semantics::flush_if_tiny_f16,
            semantics::flush_if_tiny_f32,
            semantics::flush_if_tiny_f64,
        ],
    );
    let (keep, corrected) = (test_bit(f, mode, keep_bit), flush_if_tiny(f, result, doubled));
    f.select(keep, result, corrected)
}

/// Emits `node` with the rounding of `mode`, and with `denormals` as the other bits of its MODE.
fn emit_rounded(f: &mut Builder, mut node: Node, mode: Value, denormals: u64) -> Value {
    let info = node.op.info();
    let shift = position(info.result);
    let rounding = f.with(Op::AndB32, mode, if node.op.is(Traits::ROUNDS) { 3 << shift } else { 0 });
    let mut result = None;
    for direction in (0..4).map(|direction| direction << shift) {
        let chosen = f.with(Op::SetpEqB32, rounding, direction);
        if chosen.may_be(true) {
            node[info.params.len()] = f.constant(Type::B32, denormals | direction);
            let rounded = f.add(node);
            result = Some(result.map_or(rounded, |other| f.select(chosen, rounded, other)));
        }
    }
    result.unwrap_or(Value::ZERO)
}

fn select_by_format<T>(param: Param, [pair, half, single, double]: [T; 4]) -> T {
    match (param.class, param.ty) {
        (Class::FloatPair, _) => pair,
        (_, Type::B16) => half,
        (_, Type::B32) => single,
        _ => double,
    }
}

fn test_bit(f: &mut Builder, mode: Value, bit: u64) -> Value {
    let masked = f.with(Op::AndB32, mode, 1 << bit);
    f.with(Op::SetpNeB32, masked, 0)
}

fn flushed(f: &mut Builder, value: Value, param: Param, mode: Value, keep_bit: Option<u64>) -> Value {
    let Some(bit) = keep_bit else { return value };
    let keep = test_bit(f, mode, bit);
    if keep == Value::TRUE {
        return value;
    }
    let helpers = [semantics::flush_f16x2, semantics::flush_f16, semantics::flush_f32, semantics::flush_f64];
    let flushed = select_by_format(param, helpers)(f, value);
    f.select(keep, value, flushed)
}
