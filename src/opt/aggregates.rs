//! Replaces the loops that visit a wave's active lanes one by one. Compilers build them to combine the operands of an
//! atomic, so that one lane can make it for all.
//!
//! Such a loop reads the first lane that is left, and strikes it off. Where it only accumulates integers it is a
//! `redux`, with a scan by shuffles if each lane is also told what came before it. Where the mask has one lane, it runs
//! once, whatever it does.

use super::rewrite::Aliases;
use super::uniformity::picks_one_lane;
use super::unobserved::Uses;
use super::without::is_not_empty;
use crate::ir::{BlockId, Builder, Exit, Function, Node, Op, Traits, Type, Value};

/// The first target with `redux`.
const REDUX_SM: u32 = 80;

/// An operation, the same over a warp, and the operand that changes nothing.
const REDUCTIONS: [(Op, Op, u32); 8] = [
    (Op::AddS32, Op::ReduxSyncAddS32, 0),
    (Op::MinU32, Op::ReduxSyncMinU32, u32::MAX),
    (Op::MaxU32, Op::ReduxSyncMaxU32, 0),
    (Op::MinS32, Op::ReduxSyncMinS32, i32::MAX as u32),
    (Op::MaxS32, Op::ReduxSyncMaxS32, 1 << 31),
    (Op::AndB32, Op::ReduxSyncAndB32, u32::MAX),
    (Op::OrB32, Op::ReduxSyncOrB32, 0),
    (Op::XorB32, Op::ReduxSyncXorB32, 0),
];

/// The operand that leaves a `redux` as it is, if `op` is one.
pub fn identity(op: Op) -> Option<u32> {
    REDUCTIONS.iter().find(|reduction| reduction.1 == op).map(|reduction| reduction.2)
}

struct Visit {
    header: BlockId,
    /// Whether this lane is visited at all, the phi of whether it is yet to be, and that phi's next value.
    member: Value,
    left: Value,
    next: Value,
    /// The lane of this trip.
    lane: Value,
}

pub fn run(f: &mut Builder) -> bool {
    let visits: Vec<Visit> = (0..f.blocks.len()).filter_map(|header| Visit::find(f, header)).collect();
    if visits.is_empty() {
        return false;
    }
    let (dominators, uses, mut aliases, mut found) = (f.dominators(), Uses::new(f), Aliases::new(f), false);
    for visit in visits {
        let entry = f.blocks[visit.header].preds[0];
        f.block = entry;
        if is_not_empty(f, &dominators, visit.member, entry, 2)
            && visit.once(f, &mut aliases).or_else(|| visit.reduce(f, &uses, &mut aliases)).is_some()
        {
            aliases.set(visit.next, Value::FALSE);
            let header = &mut f.blocks[visit.header];
            header.exit = Exit::Branch(Value::truth(header.succs[0] != header.preds[1]));
            found = true;
        }
    }
    aliases.apply(f);
    found
}

fn either_way(f: &Function, value: Value, op: Op) -> impl Iterator<Item = [Value; 2]> + use<> {
    f.operands(value, op).into_iter().flat_map(|[a, b]| [[a, b], [b, a]])
}

fn operand(f: &Function, value: Value, op: Op) -> Option<Value> {
    f.operands(value, op).map(|[only]| only)
}

impl Visit {
    fn find(f: &Function, header: BlockId) -> Option<Self> {
        let block = &f.blocks[header];
        let (&[entry, latch], &Exit::Branch(test)) = (&block.preds[..], &block.exit) else { return None };
        (entry < header && block.succs.contains(&latch) && f.blocks[latch].body.is_empty()).then_some(())?;
        let stays = block.succs[0] == latch;
        let next = match f.operands(test, if stays { Op::SetpNeB32 } else { Op::SetpEqB32 }) {
            Some([mask, Value::ZERO]) => operand(f, mask, Op::VoteSyncBallotB32)?,
            _ => operand(f, test, Op::VoteSyncAnyPred).filter(|_| stays)?,
        };
        either_way(f, next, Op::AndPred).find_map(|[left, others]| {
            let bit = operand(f, operand(f, others, Op::NotPred)?, Op::LaneBit)?;
            let [one, lane] = f.operands(bit, Op::ShlB32)?;
            let [first, low_bits] = f.operands(lane, Op::AndB32)?;
            let mask = operand(f, operand(f, first, Op::BfindShiftamtU32)?, Op::BrevB32)?;
            let fits = [f.bits(one), f.bits(low_bits)] == [Some(1), Some(31)]
                && operand(f, mask, Op::VoteSyncBallotB32) == Some(left)
                && block.phis.contains(&left)
                && f.inputs(left)[1] == next;
            fits.then(|| Self { header, member: f.inputs(left)[0], left, next, lane })
        })
    }

    /// The register whose lane `value` reads, if it is the same on each trip.
    fn read(&self, f: &Function, value: Value) -> Option<Value> {
        let [register, lane, _] = f.operands(value, Op::ShflSyncIdxB32)?;
        Some(register).filter(|_| lane == self.lane && f.node(register).is_none_or(|node| node.block() != self.header))
    }

    /// Makes the loop right for ending after its first trip, if it has one lane to visit.
    fn once(&self, f: &mut Builder, aliases: &mut Aliases) -> Option<()> {
        picks_one_lane(f, self.member).then_some(())?;
        for value in f.blocks[self.header].body.clone() {
            if let Some(register) = self.read(f, value) {
                aliases.set(value, f.op(Op::FirstLane, &[register, self.member]));
            } else if let Some([old, scalar, lane]) = f.operands(value, Op::WriteLane)
                && lane == self.lane
            {
                f.replace(value, Node::new(Op::SelpB32, Type::B32, 0, &[scalar, old, self.member]));
            }
        }
        Some(())
    }

    /// The same, if it accumulates integers.
    fn reduce(&self, f: &mut Builder, uses: &Uses, aliases: &mut Aliases) -> Option<()> {
        let phis: Vec<Value> = f.blocks[self.header].phis.iter().copied().filter(|&phi| phi != self.left).collect();
        let (sum, &(op, redux, identity), register) = phis.iter().find_map(|&phi| {
            let reduction =
                REDUCTIONS.iter().find(|reduction| f.operands::<2>(f.inputs(phi)[1], reduction.0).is_some())?;
            let [_, read] = either_way(f, f.inputs(phi)[1], reduction.0).find(|parts| parts[0] == phi)?;
            Some((phi, reduction, self.read(f, read)?))
        })?;
        let records = |&phi: &Value| f.operands(f.inputs(phi)[1], Op::WriteLane) == Some([phi, sum, self.lane]);
        let scan = phis.iter().copied().find(records);
        let results = [Some(sum), scan].map(|phi| phi.map(|phi| f.inputs(phi)[1]));
        let [Some(total), before] = results else { return None };
        let only_those = phis.len() == 1 + usize::from(scan.is_some());
        (f.frame.sm >= REDUX_SM
            && only_those
            && self.keeps_to_itself(f, uses, &[self.next, total, before.unwrap_or(total)]))
        .then_some(())?;

        let (identity, start) = (f.word(identity), f.inputs(sum)[0]);
        let own = f.select(self.member, register, identity);
        let all = f.op(redux, &[own]);
        aliases.set(total, f.op(op, &[start, all]));
        if let (Some(scan), Some(before)) = (scan, before) {
            let lane = f.op(Op::LaneId, &[]);
            let earlier = |f: &mut Builder, value: Value, distance: u64, otherwise: Value| {
                let (exists, source) = (f.with(Op::SetpGeU32, lane, distance), f.with(Op::SubS32, lane, distance));
                let source = f.select(exists, source, lane);
                let fetched = f.op(Op::ShflSyncIdxB32, &[value, source, Value::TRUE]);
                f.select(exists, fetched, otherwise)
            };
            let mut prefix = earlier(f, own, 1, start);
            for distance in [1, 2, 4, 8, 16] {
                let more = earlier(f, prefix, distance, identity);
                prefix = f.op(op, &[prefix, more]);
            }
            let old = f.inputs(scan)[0];
            aliases.set(before, f.select(self.member, prefix, old));
        }
        Some(())
    }

    /// Whether the loop has no effect, and nothing of it that changes is used afterwards but `results`.
    fn keeps_to_itself(&self, f: &Function, uses: &Uses, results: &[Value]) -> bool {
        let block = &f.blocks[self.header];
        let stays = |&value: &Value| {
            let is_fixed = f[value].op != Op::Phi && f[value].args().is_empty();
            let mut users = uses.of(value).map(|found| found.user.map_or(found.block, |user| f[user].block()));
            is_fixed || results.contains(&value) || users.all(|user| user == self.header)
        };
        block.phis.iter().chain(&block.body).all(|value| !f[*value].op.is(Traits::IMPURE) && stays(value))
    }
}
