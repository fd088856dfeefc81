//! Removes what ranges make needless: masks that clear nothing, sign extensions of positive values, and compares whose
//! outcome is certain, such as most checks on LDS addresses.

use super::facts::Order;
use super::ranges::{Range, Ranges};
use super::rewrite::patch_and_number;
use crate::ir::{Builder, Op, Traits, Type, Value};
use crate::semantics;

/// Gives whether a branch was decided.
pub fn run(f: &mut Builder) -> bool {
    let mut ranges = Ranges::new(f);
    patch_and_number(f, Some(semantics::simplify), |f, value| {
        ranges.add_since(f);
        narrowed(f, &ranges, value)
    });
    f.blocks.iter().any(|block| block.exit.operand().is_some_and(Value::is_constant))
}

fn narrowed(f: &mut Builder, ranges: &Ranges, value: Value) -> Option<Value> {
    let node = f[value];
    if node.op == Op::TrapIf && node[0] == Value::FALSE {
        return Some(Value::FALSE);
    }
    if node.op.is(Traits::IMPURE) {
        return super::pieces::load(f, ranges, node);
    }
    if node.ty == Type::Pred {
        return compared(f, ranges, value);
    }
    let range = ranges.get(f, value);
    if range.min == range.max {
        return Some(f.constant(node.ty, range.min));
    }
    let (a, b) = (|| ranges.get(f, node[0]), || ranges.get(f, node[1]));
    let positive = || a().max | b().max <= f.ty(node[0]).mask() >> 1;
    match node.op {
        Op::AndB16 | Op::AndB32 | Op::AndB64 if node[1].is_constant() && a().ones & !b().ones == 0 => Some(node[0]),
        Op::AndB32 => field(f, ranges, node[0], 0, f.bits(node[1])?),
        Op::ShrU32 => field(f, ranges, node[0], f.bits(node[1])?, u32::MAX.into()),
        Op::BfeU32 => {
            let length = f.bits(node[2]).filter(|&length| length < 32)?;
            field(f, ranges, node[0], f.bits(node[1])?, (1 << length) - 1)
        }
        Op::BfeS32 if node[1] == Value::ZERO && range == a() && a().max < 1 << 31 && node[2].is_constant() => {
            (a().max >> f.bits(node[2])?.checked_sub(1)?.min(31) == 0).then_some(node[0])
        }
        // The constant can then become an address's offset.
        Op::OrB32 if node[1].is_constant() && a().ones & b().ones == 0 => Some(f.op(Op::AddS32, node.args())),
        // A scaled index that is widened is one multiplication, which an address takes in its stride.
        Op::CvtU64U32 => {
            let [x, count] = f.operands(node[0], Op::ShlB32)?;
            let count = f.bits(count).filter(|&count| count < 32 && fits(f, ranges, x, count))?;
            Some(f.with(Op::MulWideU32, x, 1 << count))
        }
        Op::CvtU32U16 => f.operands(node[0], Op::LowB32).map(|[x]| x).filter(|&x| ranges.get(f, x).max <= 0xffff),
        Op::MinU32 if a().max <= b().min => Some(node[0]),
        Op::MaxU32 if a().min >= b().max => Some(node[0]),
        Op::MinS32 if positive() && a().max <= b().min => Some(node[0]),
        Op::MaxS32 if positive() && a().min >= b().max => Some(node[0]),
        _ => None,
    }
}

/// Whether a word loses no bit when shifted left by `count`.
fn fits(f: &Builder, ranges: &Ranges, word: Value, count: u64) -> bool {
    ranges.get(f, word).max << count <= u32::MAX.into()
}

/// `word >> first & mask`, if that is one of the values that were packed into the word, as work-item ids are.
fn field(f: &Builder, ranges: &Ranges, word: Value, first: u64, mask: u64) -> Option<Value> {
    let wanted = mask << Some(first).filter(|&first| first < 32)?;
    let other_part = |&both: &Value| match f.operands(both, Op::OrB32)? {
        [part, other] | [other, part] if ranges.get(f, other).ones & wanted == 0 => Some(part),
        _ => None,
    };
    let part = std::iter::successors(other_part(&word), other_part).take(3).last().unwrap_or(word);
    let value = match f.operands(part, Op::ShlB32) {
        Some([value, count]) if f.bits(count) == Some(first) && fits(f, ranges, value, first) => value,
        _ => (first == 0).then_some(part)?,
    };
    (ranges.get(f, value).ones & !mask == 0).then_some(value)
}

fn compared(f: &mut Builder, ranges: &Ranges, value: Value) -> Option<Value> {
    let node = f[value];
    let range = |value| ranges.at(f, value, f.block);
    let decided = |surely: bool, surely_not: bool| (surely || surely_not).then_some(Value::truth(surely));
    if matches!(node.op, Op::SetpEqB32 | Op::SetpNeB32) {
        let (a, b) = (range(node[0]), range(node[1]));
        return (a.max < b.min || a.min > b.max).then_some(Value::truth(node.op == Op::SetpNeB32));
    }
    let order = Order::of(&node, true)?;
    let (a, b, gap) = (range(order.low), range(order.high), u64::from(order.strict));
    let comparable = !order.signed || [a, b].iter().all(|range: &Range| range.is_positive(Type::B32));
    let outcome = decided(a.max + gap <= b.min, a.min + gap > b.max).filter(|_| comparable);
    outcome.or_else(|| (node.op == Op::SetpLtU32).then(|| compare_before_offset(f, ranges, node[0], node[1]))?)
}

/// `x + A < B` as `x < B - A`, where the sum cannot wrap.
fn compare_before_offset(f: &mut Builder, ranges: &Ranges, sum: Value, limit: Value) -> Option<Value> {
    let [x, offset] = f.operands(sum, Op::AddS32)?;
    let (offset, limit) = (f.bits(offset)?, f.bits(limit)?);
    (ranges.get(f, x).max + offset <= u32::MAX.into()).then(|| f.with(Op::SetpLtU32, x, limit.saturating_sub(offset)))
}
