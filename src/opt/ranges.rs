//! Bounds on each integer, and which of its bits may be set. They prove alignment, and that range checks pass.

use super::facts::{Fact, Known, Order, learn};
use super::flow::settle;
use crate::ir::{Access, BlockId, Exit, Function, Node, Op, Parameter, Table, Type, Value};

/// The image starts on a multiple of this.
const IMAGE_ALIGN: u64 = 256;
/// Shared and local memory start on a multiple of this.
const FRAME_ALIGN: u64 = 16;

/// How many definitions to look through for the values that the branches above bound.
const DEPTH: u32 = 4;

/// An unsigned value lies in `min..=max`, and has no bit outside `ones`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: u64,
    pub max: u64,
    pub ones: u64,
}

/// Every bit up to the highest of `x`.
pub fn smear(x: u64) -> u64 {
    u64::MAX.checked_shr(x.leading_zeros()).unwrap_or(0)
}

/// Every bit from `zeros` up.
fn above(zeros: u32) -> u64 {
    u64::MAX.checked_shl(zeros).unwrap_or(0)
}

impl Range {
    /// No value yet, as on a back edge that has not been seen.
    const EMPTY: Self = Self { min: u64::MAX, max: 0, ones: 0 };

    #[inline]
    fn new(min: u64, max: u64, ones: u64) -> Self {
        let ones = ones & smear(max);
        Self { min, max: max.min(ones) & above(ones.trailing_zeros()), ones }
    }

    fn up_to(max: u64) -> Self {
        Self { min: 0, max, ones: smear(max) }
    }

    fn of_bits(ones: u64) -> Self {
        Self::new(0, ones, ones)
    }

    fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max), ones: self.ones | other.ones }
    }

    /// What both allow. If that is nothing, the code never runs, and either will do.
    fn within(self, other: Self) -> Self {
        let both = Self::new(self.min.max(other.min), self.max.min(other.max), self.ones & other.ones);
        if both.min <= both.max { both } else { self }
    }

    /// How many low bits are zero.
    pub fn zeros(self) -> u32 {
        self.ones.trailing_zeros()
    }

    /// The result of arithmetic whose exact bounds are given, cut to `ty`.
    fn wrapped(ty: Type, min: i128, max: i128, zeros: u32) -> Self {
        let same_turn = min >> ty.bits() == max >> ty.bits();
        let (min, max) = if same_turn { (min as u64 & ty.mask(), max as u64 & ty.mask()) } else { (0, ty.mask()) };
        Self::new(min, max, above(zeros))
    }

    fn add(self, other: Self, ty: Type) -> Self {
        let sum = Self::wrapped(
            ty,
            i128::from(self.min) + i128::from(other.min),
            i128::from(self.max) + i128::from(other.max),
            self.zeros().min(other.zeros()),
        );
        if self.ones & other.ones == 0 { Self::new(sum.min, sum.max, self.ones | other.ones) } else { sum }
    }

    fn multiply(self, other: Self, ty: Type) -> Self {
        let product = |a: u64, b: u64| i128::from(a).saturating_mul(b.into());
        let (min, max) = (product(self.min, other.min), product(self.max, other.max));
        Self::wrapped(ty, if max == i128::MAX { 0 } else { min }, max, self.zeros() + other.zeros())
    }

    pub fn is_positive(self, ty: Type) -> bool {
        self.max <= ty.mask() >> 1
    }
}

pub struct Ranges {
    known: Table<Option<Range>>,
    facts: Known,
    /// The first node that has not been looked at.
    next: usize,
}

impl Ranges {
    pub fn new(f: &Function) -> Self {
        let mut this = Self { known: f.table(None), facts: Known::new(f), next: f.node_count() };
        settle(f, |value, round| {
            let range = if f[value].op == Op::Phi { this.phi(f, value, round) } else { this.plain(f, value) };
            this.known[value].replace(range) != Some(range)
        });
        this
    }

    /// Works out the ranges of the nodes that were added since.
    #[inline]
    pub fn add_since(&mut self, f: &Function) {
        for value in (std::mem::replace(&mut self.next, f.node_count())..f.node_count()).map(Value::node) {
            self.known[value] = Some(self.plain(f, value));
        }
    }

    #[inline(always)]
    pub fn get(&self, f: &Function, value: Value) -> Range {
        match f.bits(value) {
            Some(bits) => Range { min: bits, max: bits, ones: bits },
            None => self.known[value].unwrap_or_else(|| Range::up_to(f[value].ty.mask())),
        }
    }

    /// A value's range within a block, given the branches above it.
    pub fn at(&self, f: &Function, value: Value, block: BlockId) -> Range {
        if value.is_constant() {
            return self.get(f, value);
        }
        self.given(f, value, &self.facts.at(block), DEPTH)
    }

    /// The range of an access's base, wherever it happens.
    pub fn for_access(&self, f: &Function, access: &Node) -> Range {
        let range = self.get(f, access[Access::BASE]);
        if 1 << range.zeros().min(4) >= access.op.access_size() {
            return range;
        }
        let mut facts = self.facts.at(access.block());
        learn(f, access[Access::GUARD], true, &mut facts);
        self.given(f, access[Access::BASE], &facts, DEPTH)
    }

    /// Looks through `depth` definitions for the values that the facts speak of.
    fn given(&self, f: &Function, value: Value, facts: &[Fact], depth: u32) -> Range {
        let mut range = self.get(f, value);
        let Some(node) = f.node(value).filter(|_| !facts.is_empty()) else { return range };
        let scales = matches!(node.op, Op::ShlB32 | Op::MulLoS32 | Op::ShrU32 | Op::MulWideU32 | Op::CvtU64U32);
        if depth > 0 && (scales || matches!(node.op, Op::AddS32 | Op::SubS32 | Op::AddS64)) {
            let operands = [0, 1].map(|index| self.given(f, node[index], facts, depth - 1));
            range = range.within(compute(f, value, |index| operands[index]));
            // `high - low` does not wrap.
            let unwraps = |fact: &Fact| {
                matches!(fact, Fact::Order(order) if [order.high, order.low] == [node[0], node[1]]
                    && (!order.signed || operands.iter().all(|range| range.is_positive(Type::B32))))
            };
            if node.op == Op::SubS32 && facts.iter().any(unwraps) {
                range = range.within(Range::up_to(operands[0].max));
            }
        }
        self.bounded(f, value, range, facts)
    }

    /// `range`, less what the facts rule out for `value`.
    fn bounded(&self, f: &Function, value: Value, range: Range, facts: &[Fact]) -> Range {
        facts.iter().fold(range, |range, &fact| match fact {
            Fact::Clear(other, bits) if other == value => range.within(Range::of_bits(!bits)),
            Fact::Order(order) if order.signed && !range.is_positive(Type::B32) => range,
            Fact::Order(Order { low, high, strict, signed }) if low == value => {
                let most = self.get(f, high).max.min(u64::from(u32::MAX) >> u32::from(signed));
                range.within(Range::up_to(most.saturating_sub(strict.into())))
            }
            Fact::Order(Order { low, high, strict, signed }) if high == value => {
                let least = Some(self.get(f, low)).filter(|least| !signed || least.is_positive(Type::B32));
                least.map_or(range, |least| range.within(Range { min: least.min + u64::from(strict), ..range }))
            }
            _ => range,
        })
    }

    fn phi(&self, f: &Function, phi: Value, round: u32) -> Range {
        let (ty, block) = (f[phi].ty, f[phi].block());
        let edges = || f.inputs(phi).iter().zip(&f.blocks[block].preds);
        let seen = edges().filter(|edge| edge.0.is_constant() || self.known[*edge.0].is_some());
        let brought = |(&input, &pred): (&Value, &BlockId)| {
            let range = self.get(f, input);
            if self.facts.speaks_of(input) { self.bounded(f, input, range, &self.facts.at(pred)) } else { range }
        };
        let mut range = seen.map(brought).fold(Range::EMPTY, Range::union);
        if !f.is_header(block) {
            return range;
        }
        let old = self.known[phi].unwrap_or(Range::EMPTY);
        if let Some(bounded) = self.induction(f, phi).filter(|_| round < 8) {
            return bounded.union(old);
        }
        range = range.union(old);
        // A bound that still moves goes to where the loop's test would stop it, and then straight to its limit.
        if round > 0 && range != old {
            let stops = edges().filter(|edge| *edge.1 >= block);
            let stop = stops
                .map(|(&input, &pred)| self.bounded(f, input, Range::up_to(ty.mask() >> 1), &self.facts.at(pred)).max)
                .max();
            let limit = stop.filter(|&stop| round == 1 && range.max <= stop && stop < 1 << 24).unwrap_or(ty.mask());
            let (min, max) =
                (if range.min < old.min { 0 } else { old.min }, if range.max > old.max { limit } else { old.max });
            range = Range::new(min, max, above(range.zeros()));
        }
        range
    }

    /// The first value and the step of a header's phi that grows by a constant.
    fn step(f: &Function, phi: Value) -> Option<(Value, i64)> {
        let (&[first, next], node) = (f.inputs(phi).first_chunk()?, &f[phi]);
        let [from, step] = f.operands(next, if node.ty == Type::B32 { Op::AddS32 } else { Op::AddS64 })?;
        let simple = node.op == Op::Phi
            && f.inputs(phi).len() == 2
            && from == phi
            && f.blocks[node.block()].preds[0] < node.block();
        simple.then_some((first, f.signed(step).filter(|&step| step != 0)?))
    }

    fn induction(&self, f: &Function, phi: Value) -> Option<Range> {
        let (first, step) = Self::step(f, phi)?;
        let (first, travel) = (self.get(f, first), i128::from(step).checked_mul(self.repeats(f, f[phi].block())?)?);
        let zeros = first.zeros().min(step.trailing_zeros());
        Some(Range::wrapped(
            f[phi].ty,
            i128::from(first.min) + travel.min(0),
            i128::from(first.max) + travel.max(0),
            zeros,
        ))
    }

    /// The most times that a loop's back edge is taken, if it tests a counter.
    fn repeats(&self, f: &Function, header: BlockId) -> Option<i128> {
        let taken = f.blocks[header].preds[1];
        let fork = &f.blocks[*f.blocks[taken].preds.first().filter(|_| f.blocks[taken].preds.len() == 1)?];
        let Exit::Branch(test) = fork.exit else { return None };
        let (test, stays) = (f.node(test)?, fork.succs[0] == taken);
        (0..2).find_map(|side| {
            let (counter, limit) = (test[side], test[1 - side]);
            let phi = f.operands(counter, Op::AddS32).map_or(counter, |[phi, _]| phi);
            let (first, step) = f
                .node(phi)
                .filter(|node| node.op == Op::Phi && node.block() == header)
                .and_then(|_| Self::step(f, phi))?;
            (counter == phi || counter == f.inputs(phi)[1]).then_some(())?;
            f.node(limit).is_none_or(|node| node.block() < header).then_some(())?;
            let (first, limit, step) = (self.get(f, first), self.get(f, limit), i128::from(step));
            let lead = if counter == phi { 0 } else { step };
            // The test that keeps the loop going, with the counter on the left: is it `<`, and is it signed?
            let (below, signed) = match (test.op, stays) {
                (Op::SetpNeB32, true) | (Op::SetpEqB32, false) if first.min == first.max && limit.min == limit.max => {
                    let distance = i128::from(limit.min.wrapping_sub(first.min) as i32) - lead;
                    return (distance % step == 0 && distance / step >= 0).then_some(distance / step);
                }
                (Op::SetpLtU32 | Op::SetpLeU32, _) => (stays == (side == 0), false),
                (Op::SetpGtU32 | Op::SetpGeU32, _) => (stays != (side == 0), false),
                (Op::SetpLtS32 | Op::SetpLeS32, _) => (stays == (side == 0), true),
                (Op::SetpGtS32 | Op::SetpGeS32, _) => (stays != (side == 0), true),
                _ => return None,
            };
            let top = i128::from(first.max.max(limit.max)) + 2 * step;
            let fits = top <= if signed { i32::MAX.into() } else { u32::MAX.into() };
            let strict = matches!(test.op, Op::SetpLtU32 | Op::SetpGtU32 | Op::SetpLtS32 | Op::SetpGtS32) == stays;
            let room = i128::from(limit.max) - i128::from(strict) - i128::from(first.min) - lead;
            (below && step > 0 && fits).then(|| if room < 0 { 0 } else { room / step + 1 })
        })
    }

    fn plain(&self, f: &Function, value: Value) -> Range {
        compute(f, value, |index| self.get(f, f[value][index]))
    }
}

/// A node's range, from those of its operands.
#[inline]
fn compute(f: &Function, value: Value, arg: impl Fn(usize) -> Range) -> Range {
    let (node, ty) = (&f[value], f[value].ty);
    let count = || f.bits(node[1]).filter(|&count| count < ty.bits().into());
    let threads = |axis: usize| u64::from(f.frame.block.map_or(f.frame.max_threads, |block| block[axis]));
    match node.op {
        Op::AddS16 | Op::AddS32 | Op::AddS64 => arg(0).add(arg(1), ty),
        Op::SubS16 | Op::SubS32 | Op::SubS64 => {
            let (a, b) = (arg(0), arg(1));
            Range::wrapped(
                ty,
                i128::from(a.min) - i128::from(b.max),
                i128::from(a.max) - i128::from(b.min),
                a.zeros().min(b.zeros()),
            )
        }
        Op::NegS32 | Op::NegS64 => Range::wrapped(ty, -i128::from(arg(0).max), -i128::from(arg(0).min), arg(0).zeros()),
        Op::MulLoS16 | Op::MulLoS32 | Op::MulLoS64 | Op::MulWideU32 => arg(0).multiply(arg(1), ty),
        Op::MulWideS32 if arg(0).is_positive(Type::B32) && arg(1).is_positive(Type::B32) => arg(0).multiply(arg(1), ty),
        Op::MulWideS32 => Range::of_bits(above(arg(0).zeros() + arg(1).zeros())),
        Op::MulHiU32 => Range::up_to((arg(0).max * arg(1).max) >> 32),
        Op::DivU32 if arg(1).min > 0 => Range::up_to(arg(0).max / arg(1).min),
        Op::RemU32 if arg(1).min > 0 => Range::up_to(arg(0).max.min(arg(1).max - 1)),
        Op::AndB16 | Op::AndB32 | Op::AndB64 => Range::new(0, arg(0).max.min(arg(1).max), arg(0).ones & arg(1).ones),
        Op::OrB16 | Op::OrB32 | Op::OrB64 | Op::XorB16 | Op::XorB32 | Op::XorB64 => {
            Range::new(0, arg(0).max.saturating_add(arg(1).max), arg(0).ones | arg(1).ones)
        }
        Op::ShlB16 | Op::ShlB32 | Op::ShlB64 => match count() {
            Some(count) => {
                let scaled = arg(0).multiply(Range::new(1 << count, 1 << count, 1 << count), ty);
                Range::new(scaled.min, scaled.max, arg(0).ones << count)
            }
            None => Range::of_bits(ty.mask() & above(arg(0).zeros())),
        },
        Op::ShrS16 | Op::ShrS32 | Op::ShrS64 if !arg(0).is_positive(ty) => {
            Range::of_bits(ty.mask() & above(count().map_or(0, |count| arg(0).zeros().saturating_sub(count as u32))))
        }
        Op::ShrU16 | Op::ShrU32 | Op::ShrU64 | Op::ShrS16 | Op::ShrS32 | Op::ShrS64 => match count() {
            Some(count) => Range::new(arg(0).min >> count, arg(0).max >> count, arg(0).ones >> count),
            None => Range::up_to(arg(0).max),
        },
        Op::BfeU32 => match (count(), f.bits(node[2]).filter(|&width| width < 32)) {
            (Some(first), Some(width)) => Range::new(0, arg(0).max >> first, arg(0).ones >> first & ((1 << width) - 1)),
            _ => Range::up_to(arg(0).max),
        },
        Op::BfeS32 if node[1] == Value::ZERO && f.bits(node[2]).is_some_and(|width| (1..=32).contains(&width)) => {
            if arg(0).max >> (arg(2).max - 1) == 0 {
                arg(0)
            } else {
                Range::of_bits(ty.mask() & above(arg(0).zeros()))
            }
        }
        Op::MinS32 | Op::MaxS32 if !(arg(0).is_positive(ty) && arg(1).is_positive(ty)) => {
            let capped = node.op == Op::MaxS32 && (arg(0).is_positive(ty) || arg(1).is_positive(ty));
            Range::new(0, ty.mask() >> u32::from(capped), arg(0).ones | arg(1).ones)
        }
        Op::MinU16 | Op::MinU32 | Op::MinU64 | Op::MinS32 => {
            Range::new(arg(0).min.min(arg(1).min), arg(0).max.min(arg(1).max), arg(0).ones | arg(1).ones)
        }
        Op::MaxU16 | Op::MaxU32 | Op::MaxU64 | Op::MaxS32 => {
            Range { min: arg(0).min.max(arg(1).min), ..arg(0).union(arg(1)) }
        }
        Op::SelpB16 | Op::SelpB32 | Op::SelpB64 => arg(0).union(arg(1)),
        Op::CvtU32U16 | Op::CvtU64U32 => arg(0),
        Op::CvtS32S16 | Op::CvtS64S32 if arg(0).is_positive(f.ty(node[0])) => arg(0),
        Op::CvtS32S16 | Op::CvtS64S32 | Op::CvtaGlobalU64 => Range::of_bits(ty.mask() & above(arg(0).zeros())),
        Op::CvtaSharedU64 | Op::CvtaLocalU64 => Range::of_bits(above(arg(0).zeros().min(FRAME_ALIGN.trailing_zeros()))),
        Op::LowB32 | Op::LowB64 if arg(0).max <= ty.mask() => arg(0),
        Op::LowB32 | Op::LowB64 => Range::of_bits(arg(0).ones & ty.mask()),
        Op::HighB32 | Op::HighB64 | Op::Upper => {
            Range::new(arg(0).min >> ty.bits(), arg(0).max >> ty.bits(), arg(0).ones >> ty.bits())
        }
        Op::PackB32 | Op::PackB64 => {
            let (low, high, shift) = (arg(0), arg(1), ty.bits() / 2);
            Range::new(high.min << shift | low.min, high.max << shift | low.max, high.ones << shift | low.ones)
        }
        Op::PopcB32 => Range::up_to(arg(0).ones.count_ones().into()),
        Op::LdU8 => Range::up_to(0xff),
        Op::LdU16 => Range::up_to(0xffff),
        Op::LaneId => Range::up_to(31),
        Op::LanesBelow => Range::up_to(ty.mask() >> 1),
        Op::TidX | Op::TidY | Op::TidZ => Range::up_to(threads(node.op as usize - Op::TidX as usize) - 1),
        Op::NtidX | Op::NtidY | Op::NtidZ => Range::new(1, threads(node.op as usize - Op::NtidX as usize), u64::MAX),
        Op::CtaidX | Op::NctaidX => Range::up_to(ty.mask() >> 1),
        Op::CtaidY | Op::CtaidZ | Op::NctaidY | Op::NctaidZ => Range::up_to(0xffff),
        Op::DynamicShared => Range::up_to(1 << 24),
        Op::LdsBase | Op::ScratchBase => Range::of_bits(ty.mask() & !(FRAME_ALIGN - 1)),
        Op::Image => Range::of_bits(!(IMAGE_ALIGN - 1)),
        Op::Param if let (index, 0) = Parameter::locate(node.attr) => {
            Range::of_bits(ty.mask() & !u64::from(f.frame.params[index].points_to - 1))
        }
        _ => Range { min: 0, max: ty.mask(), ones: ty.mask() },
    }
}
