//! Places fences, by a forward may-analysis of the orders that are pending.
//!
//! The lattice is a set of [`pending`] bits under union. An instruction that demands a pending bit gets the weakest
//! fence that clears it. Fences are cumulative, so one just before a write also covers what other threads did before a
//! barrier. A demand moves out of a loop that never generates its bit.

use std::ops::Range;

use super::super::flow::{LoopForest, forward};
use super::is_shared_access;
use crate::Observers;
use crate::ir::{Access, BlockId, Exit, Function, Node, Op, Traits, Type, Value};
use pending::*;

/// Each bit means that some earlier access must be ordered before the instructions that demand the bit.
pub mod pending {
    pub type Pending = u64;

    /// At the device level: before a write that may publish.
    pub const RELEASE: Pending = 1;
    /// At the device level, with sequential consistency: before a read that may observe.
    pub const SEQUENCE: Pending = 1 << 1;
    /// The same two for the workgroup: of global writes, and of LDS writes.
    pub const GROUP_RELEASE: Pending = 1 << 2;
    pub const GROUP_SEQUENCE: Pending = 1 << 3;
    pub const LDS_RELEASE: Pending = 1 << 4;
    pub const LDS_SEQUENCE: Pending = 1 << 5;

    /// The bits of writes that are issued, and become the six above when a wait completes them.
    pub const fn get_issued(completed: Pending) -> Pending {
        completed << 6
    }
    pub const DEVICE_STORES: Pending = get_issued(RELEASE | SEQUENCE);
    pub const GROUP_STORES: Pending = get_issued(GROUP_RELEASE | GROUP_SEQUENCE);
    pub const GLOBAL_STORES: Pending = DEVICE_STORES | GROUP_STORES;
    pub const LDS_STORES: Pending = get_issued(LDS_RELEASE | LDS_SEQUENCE);

    /// A read may have observed a release, and later global accesses must follow it.
    pub const ACQUIRE: Pending = 1 << 12;
    pub const GROUP_ACQUIRE: Pending = 1 << 13;
    /// A global read of a flag. An invalidation completes these, into `SEQUENCE` and `GROUP_ACQUIRE`.
    pub const DEVICE_READ: Pending = 1 << 14;
    pub const GROUP_FLAG_READ: Pending = 1 << 15;
    /// A read of a flag in LDS. An invalidation completes it into `GROUP_ACQUIRE`.
    pub const LDS_FLAG_READ: Pending = 1 << 19;
    /// A global load may be in flight. A fence of any scope waits for it.
    pub const LOAD: Pending = 1 << 16;
    pub const GROUP_LOAD: Pending = 1 << 17;
    /// The same, but a barrier waits for it too, because its value is stored.
    pub const STORED_LOAD: Pending = 1 << 18;

    pub const GROUP: Pending = GROUP_RELEASES | GROUP_SEQUENCES | GROUP_ACQUIRES;
    pub(super) const GROUP_ACQUIRES: Pending = GROUP_ACQUIRE | GROUP_FLAG_READ | LDS_FLAG_READ;
    pub(super) const GROUP_RELEASES: Pending = with_issued(GROUP_RELEASE | LDS_RELEASE) | GROUP_LOAD;
    pub(super) const GROUP_SEQUENCES: Pending = with_issued(GROUP_SEQUENCE | LDS_SEQUENCE);

    pub(super) const fn with_issued(completed: Pending) -> Pending {
        completed | get_issued(completed)
    }

    pub(super) fn get_completed(issued: Pending) -> Pending {
        let map = |from: Pending, to: Pending| if issued & from != 0 { to } else { 0 };
        (issued & (GLOBAL_STORES | LDS_STORES)) >> 6
            | map(DEVICE_READ, SEQUENCE)
            | map(GROUP_FLAG_READ | LDS_FLAG_READ, GROUP_ACQUIRE)
    }
}

/// What one wave passes on to another of its workgroup.
const INHERITED: Pending = RELEASE | SEQUENCE;

/// The transfer function of one instruction. Its parts apply in this order.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Step {
    pub demands: Pending,
    pub completes: Pending,
    /// Whether another wave may continue from here, and whether this one may continue from another.
    pub sends: bool,
    pub receives: bool,
    pub clears: Pending,
    pub generates: Pending,
}

pub fn is_fence(op: Op) -> bool {
    use Op::*;
    matches!(op, FenceAcqRelCta | FenceAcqRelGpu | FenceAcqRelSys | FenceScCta | FenceScGpu | FenceScSys)
        || matches!(op, FenceAcquireGpu | FenceAcquireSys | FenceReleaseGpu | FenceReleaseSys)
}

fn is_marker(op: Op) -> bool {
    matches!(op, Op::WaitForStores | Op::WaitForLds | Op::AcquireWorkgroup | Op::AcquireDevice)
}

/// Returns a fence for the strongest of the `due` bits, and all the bits that it clears.
fn choose_fence(f: &Function, due: Pending) -> (Op, Pending) {
    const RELEASES: Pending = GROUP_RELEASES | LOAD | STORED_LOAD;
    let scope = usize::from(f.frame.observers == Observers::Host);
    let has_halves = f.frame.sm >= Op::FenceReleaseGpu.info().sm;
    let (release, acquire) = (RELEASES | with_issued(RELEASE), GROUP_ACQUIRES | ACQUIRE);
    if due & SEQUENCE != 0 {
        ([Op::FenceScGpu, Op::FenceScSys][scope], Pending::MAX)
    } else if due & (RELEASE | ACQUIRE) == 0 {
        let sequences = due & GROUP_SEQUENCES != 0;
        if sequences { (Op::FenceScCta, GROUP | RELEASES) } else { (Op::FenceAcqRelCta, RELEASES | GROUP_ACQUIRES) }
    } else if has_halves && due & acquire == 0 {
        ([Op::FenceReleaseGpu, Op::FenceReleaseSys][scope], release)
    } else if has_halves && due & release == 0 {
        ([Op::FenceAcquireGpu, Op::FenceAcquireSys][scope], acquire)
    } else {
        ([Op::FenceAcqRelGpu, Op::FenceAcqRelSys][scope], release | acquire)
    }
}

/// Inserts the fences that `steps` require, and removes the markers. `steps` has every effect, in order.
pub fn insert_fences(f: &mut Function, loops: &LoopForest, steps: &[(Value, Step)]) {
    let mut fences = Vec::new();
    if steps.iter().any(|(_, step)| step.generates != 0) {
        fences = Problem::new(f, loops, steps).solve(f);
    }
    let mut rest = &fences[..];
    for id in 0..f.blocks.len() {
        if rest.first().is_none_or(|fence| fence.block != id) {
            let mut body = std::mem::take(&mut f.blocks[id].body);
            body.retain(|&value| !is_marker(f[value].op));
            f.blocks[id].body = body;
            continue;
        }
        for next in std::mem::take(&mut f.blocks[id].body).into_iter().map(Some).chain([None]) {
            while let Some((fence, later)) = rest.split_first().filter(|(x, _)| (x.block, x.before) == (id, next)) {
                f.append(id, Node::new(fence.op, Type::Void, 0, &[]));
                rest = later;
            }
            let kept = next.filter(|&value| !is_marker(f[value].op));
            f.blocks[id].body.extend(kept);
        }
    }
}

struct Fence {
    block: BlockId,
    /// `None` for the end of the block.
    before: Option<Value>,
    op: Op,
}

struct Problem {
    steps: Vec<(Value, Step)>,
    /// The steps of each block.
    ranges: Vec<Range<usize>>,
    /// What each block demands at its end, for the loop that follows it.
    hoisted: Vec<Pending>,
    has_divergent_barrier: bool,
}

/// What a loop does, with its inner loops.
#[derive(Clone, Copy, Default)]
struct LoopSummary {
    demands: Pending,
    generates: Pending,
    /// The base and offset of an access, and whether any access is weak or has another address.
    address: Option<[Value; 2]>,
    mixed: bool,
}

impl Problem {
    fn new(f: &Function, loops: &LoopForest, steps: &[(Value, Step)]) -> Self {
        let start_of = |block| steps.partition_point(|&(value, _)| f[value].block() < block);
        let ranges = (0..f.blocks.len()).map(|block| start_of(block)..start_of(block + 1)).collect();
        let has_divergent_barrier = steps.iter().any(|&(value, _)| f[value].op == Op::BarrierSync);
        let hoisted = vec![0; f.blocks.len()];
        let mut problem = Self { steps: steps.to_vec(), ranges, hoisted, has_divergent_barrier };
        let mut summaries = vec![LoopSummary::default(); f.blocks.len()];
        for &(value, step) in steps {
            let Some(header) = loops.innermost[f[value].block()] else { continue };
            let (node, summary) = (&f[value], &mut summaries[header]);
            summary.demands |= step.demands;
            summary.generates |=
                step.generates | get_completed(step.completes) | super::select(step.receives, INHERITED);
            if is_shared_access(node) {
                let address = [node[Access::BASE], node[Access::OFFSET]];
                summary.mixed |= *summary.address.get_or_insert(address) != address
                    || f.node(address[0]).is_some_and(|base| base.block() >= header)
                    || !(node.access().strong || node.op.is_atomic());
            } else {
                summary.mixed |= !node.op.is(Traits::ACCESS) && step.demands != 0;
            }
        }
        for header in (0..f.blocks.len()).rev().filter(|&block| loops.innermost[block] == Some(block)) {
            let LoopSummary { demands, generates, mixed, .. } = summaries[header];
            if let Some(outer) = loops.parents[header].map(|outer| &mut summaries[outer]) {
                (outer.demands, outer.generates, outer.mixed) =
                    (outer.demands | demands, outer.generates | generates, true);
            }
            let (body, dominators) = (header..=loops.ends[header], f.dominators());
            let preds = &f.blocks[header].preds;
            if preds.partition_point(|&pred| pred < header) != 1 {
                continue;
            }
            // Coherence orders the accesses of a loop that spins on one address.
            let spins = !mixed && body.clone().all(|block| dominators.contains(header, block));
            problem.hoisted[preds[0]] = if spins { demands } else { demands & !generates };
            if spins {
                let range = problem.ranges[header].start..problem.ranges[*body.end()].end;
                problem.steps[range].iter_mut().for_each(|(_, step)| step.demands = 0);
            }
        }
        problem
    }

    fn solve(&self, f: &Function) -> Vec<Fence> {
        // What is pending where a wave sends is pending wherever one receives. There are two such bits.
        let mut inherited = 0;
        loop {
            let (known, mut fences) = (inherited, Vec::new());
            let at_starts = forward(f, |block, pending| self.walk(f, block, pending, &mut inherited, None));
            if inherited == known {
                for (block, pending) in at_starts.into_iter().enumerate() {
                    self.walk(f, block, pending, &mut inherited, Some(&mut fences));
                }
                return fences;
            }
        }
    }

    /// Takes what is pending from the start of a block to its end.
    fn walk(
        &self,
        f: &Function,
        block: BlockId,
        mut pending: Pending,
        inherited: &mut Pending,
        mut fences: Option<&mut Vec<Fence>>,
    ) -> Pending {
        let mut satisfy = |pending: &mut Pending, demands: Pending, before| {
            while *pending & demands != 0 {
                let (op, cleared) = choose_fence(f, *pending & demands);
                fences.iter_mut().for_each(|fences| fences.push(Fence { block, before, op }));
                *pending &= !cleared;
            }
        };
        for &(value, step) in &self.steps[self.ranges[block].clone()] {
            satisfy(&mut pending, step.demands, Some(value));
            pending |= get_completed(pending & step.completes);
            *inherited |= super::select(step.sends, pending & INHERITED);
            pending = (pending | super::select(step.receives, *inherited)) & !step.clears | step.generates;
        }
        satisfy(&mut pending, self.hoisted[block], None);
        // A wave that ends waits for its stores, and counts as having arrived at every barrier.
        if f.blocks[block].exit == Exit::Return && self.has_divergent_barrier {
            *inherited |= (pending | get_completed(pending & DEVICE_STORES)) & INHERITED;
        }
        pending
    }
}
