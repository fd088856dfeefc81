//! By which pairs of accesses two lanes of a wave, or two waves of a workgroup, may communicate.
//!
//! They cannot if neither writes, if they go to different buffers or different parts of LDS, if they are atomics that
//! commute, or if each byte that both may touch belongs to one lane. The last holds where both addresses are the same
//! uniform value plus the same multiple of the thread's index, whatever multiples of a warp's worth a loop adds.

use super::buffers::{self, Buffers};
use super::flow::loops;
use super::linear::Sum;
use super::memory_order::{ends_update, is_fence};
use super::ranges::Ranges;
use super::uniformity::Uniformity;
use crate::ir::{Access, Function, Node, Op, Space, Table, Traits, Value};

/// A bit for each kind of access.
pub type Kinds = u64;

/// Past this many kinds, accesses are told apart only by their buffers. The last kinds are kept for those.
const FINE_KINDS: usize = 48;

/// What analyses know of the function. Without them, only an access's space and whether it writes count.
pub struct Knowledge<'a> {
    pub ranges: &'a Ranges,
    pub buffers: &'a Buffers,
    pub uniformity: &'a Uniformity,
}

/// The threads whose accesses are compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Peers {
    /// Those of one warp.
    Lanes,
    /// Those of one block.
    Waves,
}

/// Two kinds that conflict only with each other. A racing access speaks for its whole wave, so where the lanes that make
/// such accesses change, the first of the new lanes' is ordered after all earlier ones.
const RACING: Kinds = 1 << 62;
const FIRST_RACING: Kinds = 1 << 63;

#[derive(Clone, PartialEq, Eq)]
struct Kind {
    shared: bool,
    writes: bool,
    /// The operation, if it is an atomic that commutes with its like, and whose result is unused.
    commutes: Option<Op>,
    buffers: buffers::Set,
    /// Its address, with only terms that never change and that all lanes share.
    address: Sum,
    size: u32,
}

/// A kind, and the first and last offset in LDS that it may touch.
type Footprint = (Kind, [u64; 2]);

const ALL_OF_LDS: [u64; 2] = [0, u64::MAX];

pub struct Sharing {
    kinds: Table<Kinds>,
    /// For each kind, those with which it may communicate.
    conflicts: [Kinds; Kinds::BITS as usize],
    /// The kinds that are in LDS.
    pub in_lds: Kinds,
}

impl Kind {
    fn coarse(shared: bool, writes: bool, buffers: buffers::Set) -> Self {
        Self { shared, writes, commutes: None, buffers, address: Sum::default(), size: 1 }
    }

    /// The bit of the kind that stands for any access to a space.
    fn catch_all(shared: bool, writes: bool) -> Kinds {
        1 << (2 * u32::from(shared) + u32::from(writes))
    }
}

impl Sharing {
    pub fn new(f: &Function, knowledge: Option<&Knowledge<'_>>, peers: Peers) -> Self {
        let catch_all = |index| (Kind::coarse(index & 2 != 0, index & 1 != 0, buffers::ANYWHERE), ALL_OF_LDS);
        let (mut footprints, mut kinds) = ((0..4).map(catch_all).collect::<Vec<_>>(), f.table(0));
        let effects = f.with_traits(Traits::IMPURE);
        let describer = knowledge.map(|knowledge| Describer::new(f, &effects, knowledge, peers));
        let mut racing_lanes = None;
        for value in effects {
            let (node, writes) = (&f[value], f[value].op.is(Traits::WRITES));
            let in_any = |writes| Kind::catch_all(false, writes) | Kind::catch_all(true, writes);
            kinds[value] = match (node.access().space, &describer) {
                // A fence speaks for the whole wave, though only some threads may run it.
                _ if is_fence(node.op) => in_any(true),
                _ if node.get_call_effects().accesses_global() => {
                    Kind::catch_all(false, node.get_call_effects().writes_global)
                }
                _ if !node.op.is(Traits::ACCESS) || ends_update(node.op) => 0,
                (Space::Local, _) => 0,
                (Space::Generic, _) => in_any(writes),
                (space, None) => Kind::catch_all(space == Space::Shared, writes),
                (_, Some(describer)) => describer.enter(&mut footprints, value),
            };
            if node.op.is(Traits::ACCESS) && node.access().races {
                let lanes = Some((node.block(), get_active_lanes(f, node), node.access().inverted));
                kinds[value] |=
                    RACING | if std::mem::replace(&mut racing_lanes, lanes) == lanes { 0 } else { FIRST_RACING };
            }
        }
        let mut conflicts = [0; Kinds::BITS as usize];
        conflicts[FIRST_RACING.ilog2() as usize] = RACING;
        for (first, a) in footprints.iter().enumerate() {
            for (second, _) in footprints[..=first].iter().enumerate().filter(|(_, b)| may_communicate(f, a, b, peers))
            {
                conflicts[first] |= 1 << second;
                conflicts[second] |= 1 << first;
            }
        }
        let in_lds = footprints.iter().rev().fold(0, |set, (kind, _)| set << 1 | Kinds::from(kind.shared));
        Self { kinds, conflicts, in_lds }
    }

    pub fn kinds(&self, value: Value) -> Kinds {
        self.kinds[value]
    }

    pub fn conflict(&self, earlier: Kinds, mut later: Kinds) -> bool {
        while later != 0 && self.conflicts[later.trailing_zeros() as usize] & earlier == 0 {
            later &= later - 1;
        }
        later != 0
    }
}

struct Describer<'a> {
    f: &'a Function,
    knowledge: &'a Knowledge<'a>,
    peers: Peers,
    loops: Vec<Option<usize>>,
    /// The atomics whose result is used.
    used: Table<bool>,
}

impl<'a> Describer<'a> {
    fn new(f: &'a Function, effects: &[Value], knowledge: &'a Knowledge<'a>, peers: Peers) -> Self {
        let mut used = f.table(false);
        if effects.iter().any(|&value| commutes(f[value].op)) {
            let exits = f.blocks.iter().filter_map(|block| block.exit.operand());
            let operands = f.values().flat_map(|value| f.inputs(value)).copied().chain(exits);
            operands.filter(|value| !value.is_constant()).for_each(|value| used[value] = true);
        }
        Self { f, knowledge, peers, loops: loops(f), used }
    }

    /// Finds or adds the kind of an access.
    fn enter(&self, footprints: &mut Vec<Footprint>, value: Value) -> Kinds {
        let node = &self.f[value];
        let (shared, writes) = (node.access().space == Space::Shared, node.op.is(Traits::WRITES));
        let buffers = if shared { buffers::ANYWHERE } else { self.knowledge.buffers.of(node) };
        if node.access().read_only {
            return 0;
        }
        let (coarse, span) = (Kind::coarse(shared, writes, buffers), self.span(node).filter(|_| shared));
        let commutes = Some(node.op).filter(|&op| commutes(op) && !self.used[value]);
        let fine = self.address(node).map_or(Kind { commutes, ..coarse.clone() }, |address| Kind {
            commutes,
            address,
            size: node.op.access_size(),
            ..coarse.clone()
        });
        let [first, last] = span.unwrap_or(ALL_OF_LDS);
        for (kind, room) in [(fine, FINE_KINDS), (coarse, RACING.ilog2() as usize)] {
            // Arrays that lie apart stay kinds of their own while there is room.
            let roomy = footprints.len() < FINE_KINDS / 2;
            let matches = |(other, span): &Footprint| *other == kind && (!roomy || *span == [first, last]);
            if let Some(index) = footprints.iter().position(matches) {
                let span = &mut footprints[index].1;
                *span = [span[0].min(first), span[1].max(last)];
                return 1 << index;
            }
            if footprints.len() < room {
                footprints.push((kind, [first, last]));
                return 1 << (footprints.len() - 1);
            }
        }
        Kind::catch_all(shared, writes)
    }

    fn offset(&self, node: &Node) -> i64 {
        self.f.signed(node[Access::OFFSET]).unwrap_or(0)
    }

    fn span(&self, node: &Node) -> Option<[u64; 2]> {
        let (f, base) = (self.f, node[Access::BASE]);
        let is_start = |value: Value| f.operands::<0>(value, Op::LdsBase).is_some();
        let index = match f.operands(base, Op::AddS32) {
            Some([start, index] | [index, start]) if is_start(start) => index,
            _ => is_start(base).then_some(Value::ZERO)?,
        };
        let range = self.knowledge.ranges.get(f, index);
        let last = range.max.checked_add_signed(self.offset(node) + i64::from(node.op.access_size()) - 1)?;
        (last <= u32::MAX.into()).then_some([range.min.checked_add_signed(self.offset(node))?, last])
    }

    /// The address, if it tells the lanes apart.
    fn address(&self, node: &Node) -> Option<Sum> {
        let (f, Knowledge { ranges, uniformity, .. }) = (self.f, self.knowledge);
        let block_size = f.frame.block?.iter().product::<u32>().next_power_of_two();
        let (peer_count, is_uniform): (_, fn(&Uniformity, Value) -> bool) = match self.peers {
            Peers::Lanes => (32, Uniformity::is_warp_uniform),
            Peers::Waves => (block_size, Uniformity::is_block_uniform),
        };
        let mut sum = Sum::of(f, ranges, node[Access::BASE]);
        let zeros = |&(term, factor): &(Value, u32)| ranges.get(f, term).zeros() + factor.trailing_zeros();
        let varies = |term: &&(Value, u32)| self.loops[f[term.0].block()].is_some() || !is_uniform(uniformity, term.0);
        let mut bits = sum.terms.iter().filter(varies).map(zeros).fold(sum.bits, u32::min);
        sum.constant = sum.constant.wrapping_add(self.offset(node) as u32);
        // Where it keeps to the lane's own part of a warp's worth, the higher bits would only make more kinds.
        if let [stride @ 1..=256, 0, 0] = sum.thread
            && stride.is_power_of_two()
            && sum.constant % (peer_count * stride) + node.op.access_size() <= stride
        {
            bits = bits.min((peer_count * stride).ilog2());
        }
        sum.terms.retain(|term| zeros(term) < bits);
        sum.constant &= ((1u64 << bits) - 1) as u32;
        (sum.thread != [0; 3]).then_some(Sum { bits, constant_step_bits: 0, ..sum })
    }
}

/// An access's guard, without the test that its own LDS offset is in range.
fn get_active_lanes(f: &Function, access: &Node) -> Value {
    let strip_constant =
        |value| f.operands(value, Op::AddS32).filter(|sum: &[_; 2]| sum[1].is_constant()).map_or(value, |sum| sum[0]);
    let addends = f.operands::<2>(strip_constant(access[Access::BASE]), Op::AddS32);
    let is_range_test = |test: Value| {
        let offset = f.operands(test, Op::SetpLtU32).map(|[offset]| strip_constant(offset));
        addends.is_some_and(|[a, b]| {
            [(a, b), (b, a)].into_iter().any(|(start, index)| {
                f.operands::<0>(start, Op::LdsBase).is_some() && Some(strip_constant(index)) == offset
            })
        })
    };
    let guard = access[Access::GUARD];
    match f.operands(guard, Op::AndPred).unwrap_or([guard, Value::TRUE]) {
        [test, lanes] | [lanes, test] if !access.access().inverted && is_range_test(test) => lanes,
        _ => guard,
    }
}

fn commutes(op: Op) -> bool {
    use Op::*;
    matches!(op, AtomAddU32 | AtomMinU32 | AtomMaxU32 | AtomMinS32 | AtomMaxS32 | AtomAndB32 | AtomOrB32 | AtomXorB32)
        || matches!(op, AtomAddU64 | AtomMinU64 | AtomMaxU64 | AtomMinS64 | AtomMaxS64 | AtomAndB64 | AtomOrB64)
}

fn may_communicate(f: &Function, (a, a_span): &Footprint, (b, b_span): &Footprint, peers: Peers) -> bool {
    // Atomics commute only where they do not overlap in part, and those of one size are aligned to it.
    let commute = a.commutes.is_some() && a.commutes == b.commutes;
    let meet = a.shared == b.shared && a.buffers & b.buffers != 0 && a_span[0] <= b_span[1] && b_span[0] <= a_span[1];
    (a.writes || b.writes) && meet && !commute && !keep_to_their_lanes(f, a, b, peers).unwrap_or(false)
}

/// Whether no byte is touched by `a` in one lane and by `b` in another.
fn keep_to_their_lanes(f: &Function, a: &Kind, b: &Kind, peers: Peers) -> Option<bool> {
    let ([width, height, depth], [across, down, _]) = (f.frame.block?, a.address.thread);
    let alike = a.address.thread == b.address.thread && a.address.terms == b.address.terms;
    (alike && (depth == 1 || peers == Peers::Lanes && width * height % 32 == 0)).then_some(())?;
    // How far apart in x and y two peers can be.
    let rows = match width {
        _ if width % 32 == 0 => 1,
        _ if 32 % width == 0 => 32 / width,
        _ => 30 / width + 2,
    };
    let [rows, columns] = match peers {
        Peers::Lanes => [rows.min(height), if rows.min(height) == 1 { width.min(32) } else { width }],
        Peers::Waves => [height, width],
    }
    .map(u32::cast_signed);
    let mask = ((1u64 << a.address.bits.min(b.address.bits)) - 1) as u32;
    let overlaps = |(x, y): (i32, i32)| {
        let apart = across.wrapping_mul(x as u32).wrapping_add(down.wrapping_mul(y as u32));
        let distance = apart.wrapping_add(b.address.constant).wrapping_sub(a.address.constant);
        (x, y) != (0, 0) && (distance & mask < a.size || distance.wrapping_neg() & mask < b.size)
    };
    Some(!(1 - rows..rows).flat_map(|y| (1 - columns..columns).map(move |x| (x, y))).any(overlaps))
}
