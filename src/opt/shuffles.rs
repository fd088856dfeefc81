//! Gives a shuffle one of PTX's own patterns, where the lane that it reads is arithmetic on the lane's own number.
//!
//! However the compiler spelled that arithmetic, doing it for all 32 lanes shows the pattern.

use rustc_hash::FxHashMap;

use crate::ir::{Builder, Function, Node, Op, Traits, Value, fold};

/// How many definitions deep the arithmetic may be.
const DEPTH: u32 = 12;

type Lanes = [u64; 32];

pub fn run(f: &mut Builder) {
    let (mut known, mut patterns) = (FxHashMap::default(), FxHashMap::default());
    for value in f.all(Op::ShflSyncIdxB32) {
        let node = f[value];
        let find = || pattern(in_each_lane(f, &mut known, node[1], DEPTH)?.map(|lane| lane as u32 & 31));
        let Some((op, step, limits)) = *patterns.entry(node[1]).or_insert_with(find) else { continue };
        let last = limits.map_or(node[2], |limits| f.word(limits));
        let better = Node::new(op, node.ty, 0, &[node[0], f.word(step), last]);
        f.replace(value, better);
    }
}

/// A shuffle's operation, its step, and the operand that gives the width of its groups.
fn pattern(from: [u32; 32]) -> Option<(Op, u32, Option<u32>)> {
    let is = |source: &dyn Fn(u32) -> u32| (0..32).map(source).eq(from);
    let (down, up) = (from[0], 31 - from[31]);
    if is(&|lane| lane ^ down) {
        return Some((Op::ShflSyncBflyB32, down, None));
    }
    [32, 16, 8, 4, 2].into_iter().find_map(|width| {
        let groups = (32 - width) << 8;
        if is(&|lane| if lane % width + down < width { lane + down } else { lane }) {
            Some((Op::ShflSyncDownB32, down, Some(groups | 31)))
        } else {
            is(&|lane| if lane % width >= up { lane - up } else { lane }).then_some((
                Op::ShflSyncUpB32,
                up,
                Some(groups),
            ))
        }
    })
}

fn in_each_lane(
    f: &Function,
    known: &mut FxHashMap<Value, Option<Box<Lanes>>>,
    value: Value,
    depth: u32,
) -> Option<Lanes> {
    if let Some(bits) = f.bits(value) {
        return Some([bits; 32]);
    }
    if let Some(lanes) = known.get(&value) {
        return lanes.as_deref().copied();
    }
    let node = &f[value];
    let mut compute = || {
        let mut operands = [[0; 32]; 4];
        let low_bits = node.op == Op::AndB32 && f.bits(node[1]).is_some_and(|mask| mask < 32);
        for (lanes, &arg) in operands.iter_mut().zip(node.args()) {
            let counts_lanes = low_bits && f.frame.rows_are_warps() && f.operands::<0>(arg, Op::TidX).is_some();
            *lanes = if counts_lanes { LANE_IDS } else { in_each_lane(f, known, arg, depth.checked_sub(1)?)? };
        }
        let mut lanes = [0; 32];
        for (lane, result) in lanes.iter_mut().enumerate() {
            *result = fold(node.op, &[0, 1, 2, 3].map(|index| operands[index][lane]))? & node.ty.mask();
        }
        Some(lanes)
    };
    let lanes = match node.op {
        Op::LaneId => Some(LANE_IDS),
        Op::LanesBelow => Some(LANE_IDS.map(|lane| (1 << lane) - 1)),
        op if op.is(Traits::IMPURE) || op.is(Traits::COLLECTIVE) || node.args().is_empty() => None,
        _ => compute(),
    };
    known.insert(value, lanes.map(Box::new));
    lanes
}

const LANE_IDS: Lanes = {
    let (mut ids, mut lane) = ([0; 32], 0);
    while lane < 32 {
        ids[lane] = lane as u64;
        lane += 1;
    }
    ids
};
