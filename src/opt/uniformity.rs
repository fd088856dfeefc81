//! Which values are the same in all the threads that compute them together, or in the whole block.
//!
//! A vote on such a value is the value. A branch on one is `.uni`, and a barrier that no other branch surrounds is met
//! by the whole block at one instruction.

use super::flow::{forward, only_returns, settle};
use super::implies::conjunct;
use super::rewrite::Aliases;
use crate::ir::{
    BlockId, Builder, CallRegister, Entry, Exit, Function, Node, Op, Space, Table, Traits, Tree, Value,
    reverse_postorder,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    Block,
    Warp,
    Thread,
}

pub struct Uniformity {
    scopes: Table<Scope>,
    regions: Tree,
    has_regions: bool,
}

impl Uniformity {
    /// `parted` marks the blocks where warps of a block may arrive by different ways.
    fn new(f: &Function, parted: &[bool]) -> Self {
        let has_regions = f.blocks.iter().any(|block| block.region != 0);
        let mut this = Self { scopes: f.table(Scope::Block), regions: f.regions(&f.dominators()), has_regions };
        settle(f, |value, _| {
            // Nothing is lower, and `warp_number` looks through an addition.
            let (old, is_sum) = (this.scopes[value], f[value].op == Op::AddS32 && f.frame.block.is_some());
            if old != Scope::Thread {
                this.scopes[value] = this.compute(f, value, parted);
            }
            this.scopes[value] != old || is_sum
        });
        this
    }

    /// Whether a value is the same in all the threads of a warp that compute it together.
    pub fn is_warp_uniform(&self, value: Value) -> bool {
        self.scopes[value] < Scope::Thread
    }

    pub fn is_block_uniform(&self, value: Value) -> bool {
        self.scopes[value] == Scope::Block
    }

    /// Whether threads that run `from` apart may run `to` together.
    fn leaves_region(&self, f: &Function, from: BlockId, to: BlockId) -> bool {
        !self.regions.contains(f.blocks[from].region, to)
    }

    #[inline(always)]
    fn at(&self, f: &Function, value: Value, user: BlockId) -> Scope {
        match f.node(value) {
            Some(node) if node.block() != user && self.leaves_region(f, node.block(), user) => Scope::Thread,
            _ => self.scopes[value],
        }
    }

    fn compute(&self, f: &Function, value: Value, parted: &[bool]) -> Scope {
        let (node, block) = (&f[value], f[value].block());
        let inputs = || {
            let widest =
                |inputs: &[Value]| inputs.iter().fold(Scope::Block, |scope, &input| scope.max(self.scopes[input]));
            let scope = if node.op == Op::Phi { widest(f.inputs(value)) } else { widest(&node.padded()) };
            let escapes = |&input: &Value| self.at(f, input, block) == Scope::Thread;
            if scope < Scope::Thread && self.has_regions && f.inputs(value).iter().any(escapes) {
                Scope::Thread
            } else {
                scope
            }
        };
        match node.op {
            op if op.is_plain() && op != Op::Phi && f.frame.block.is_none() => inputs(),
            Op::Phi if f.blocks[block].preds.iter().any(|&pred| self.leaves_region(f, pred, block)) => Scope::Thread,
            Op::Phi if parted.get(block) == Some(&true) => inputs().max(Scope::Warp),
            Op::CallResult | Op::CalleeInput if CallRegister(node.attr).is_scalar() => Scope::Warp,
            Op::ShflSyncIdxB32 => self.at(f, node[1], block).max(Scope::Warp),
            Op::ShflSyncBflyB32 | Op::ShflSyncUpB32 | Op::ShflSyncDownB32 => Scope::Thread,
            op if op.is(Traits::COLLECTIVE) && !op.is(Traits::PER_THREAD) => Scope::Warp,
            // Threads load one by one, so only memory that holds still gives them all the same.
            op if op.is_load()
                && node.access().scalar
                && !node.access().strong
                && node.access().space != Space::Local =>
            {
                inputs()
            }
            _ if let Some(added) = warp_number(f, node) => self.at(f, added, block).max(Scope::Warp),
            op if op.is(Traits::IMPURE) || op.is(Traits::PER_THREAD) => Scope::Thread,
            _ => inputs(),
        }
    }
}

/// If a node is a part of the thread's index that the block's shape makes the same throughout a warp, gives the whole
/// number of warps that was added to that index.
fn warp_number(f: &Function, node: &Node) -> Option<Value> {
    let [x, y, _] = f.frame.block?;
    let with_x = |index: usize, test: fn(u64) -> bool| {
        f.bits(node[1 - index]).filter(|&constant| test(constant)).and_then(|_| warps_added(f, node[index]))
    };
    match node.op {
        Op::TidY => (x % 32 == 0).then_some(Value::ZERO),
        Op::TidZ => (x * y % 32 == 0).then_some(Value::ZERO),
        Op::ShrU32 | Op::ShrS32 => with_x(0, |count| count >= 5),
        Op::BfeU32 if node[2].is_constant() => with_x(0, |first| (5..32).contains(&first)),
        Op::AndB32 => with_x(0, |mask| mask % 32 == 0),
        Op::SetpLtU32 | Op::SetpGeU32 => with_x(0, |limit| limit % 32 == 0).or(with_x(1, |limit| limit % 32 == 31)),
        Op::SetpGtU32 | Op::SetpLeU32 => with_x(0, |limit| limit % 32 == 31).or(with_x(1, |limit| limit % 32 == 0)),
        _ => None,
    }
}

/// If a value's low five bits are the lane's number, the multiple of 32 that was added to the thread's index to make it.
fn warps_added(f: &Function, value: Value) -> Option<Value> {
    let is_index = |value| f.frame.rows_are_warps() && f.operands::<0>(value, Op::TidX).is_some();
    let is_multiple = |value| {
        let by = |op| f.operands(value, op).and_then(|[_, constant]| f.bits(constant));
        by(Op::MulLoS32).is_some_and(|factor| factor % 32 == 0) || by(Op::ShlB32).is_some_and(|count| count >= 5)
    };
    match f.operands(value, Op::AddS32) {
        Some([index, more] | [more, index]) if is_index(index) && is_multiple(more) => Some(more),
        _ => is_index(value).then_some(Value::ZERO),
    }
}

/// Whether a predicate holds in at most one thread of a warp.
pub fn picks_one_lane(f: &Function, test: Value) -> bool {
    let differs_by_lane = |value: Value| match f.operands(value, Op::AndB32) {
        Some([whole, mask]) => f.bits(mask).is_some_and(|mask| mask % 32 == 31) && warps_added(f, whole).is_some(),
        None => f.operands::<0>(value, Op::LaneId).is_some() || warps_added(f, value) == Some(Value::ZERO),
    };
    let picks = |part| f.operands(part, Op::SetpEqB32).is_some_and(|[a, b]| b.is_constant() && differs_by_lane(a));
    conjunct(f, test, picks).is_some()
}

/// Tells whether a node has the same value in all the threads that compute it together.
pub fn in_warp(f: &Function) -> impl Fn(Value) -> bool + use<> {
    let scopes = Uniformity::new(f, &[]).scopes;
    move |value| scopes[value] < Scope::Thread
}

/// Replaces votes and lane reads by their operand, where all threads have the same. A branch on such a value parts no
/// threads, and where none have parted, a ballot of `true` has every lane.
pub fn drop_votes(f: &mut Builder) -> bool {
    let asking: Vec<Value> = f.with_traits(Traits::COLLECTIVE);
    let (uniformity, mut aliases) = (Uniformity::new(f, &[]), Aliases::new(f));
    for id in 1..f.blocks.len() {
        let fork = f.blocks[id].preds[0];
        if f.blocks[fork].exit.operand().is_some_and(|test| uniformity.at(f, test, fork) < Scope::Thread) {
            f.blocks[id].entry = Entry::Together;
        }
    }
    super::regions::dissolve(f);
    let (returned, alone, everyone) = (some_returned(f), one_thread(f), f.word(u32::MAX));
    let whole_warps = f.frame.whole_warps || f.frame.block.is_some_and(|block| block.iter().product::<u32>() % 32 == 0);
    let mut found = false;
    for value in asking {
        let (node, block) = (f[value], f[value].block());
        let better = match node.op {
            Op::VoteSyncAnyPred | Op::FirstLane if alone[block] => node[0],
            op if alone[block] && super::aggregates::identity(op).is_some() => node[0],
            Op::VoteSyncBallotB32 if alone[block] && node[0] == Value::TRUE => {
                f.replace(value, Node::new(Op::LaneMask, node.ty, 0, &[]));
                value
            }
            _ if uniformity.at(f, node[0], block) == Scope::Thread => continue,
            Op::VoteSyncAnyPred | Op::FirstLane | Op::ShflSyncIdxB32 => node[0],
            Op::VoteSyncBallotB32 if node[0] == Value::TRUE => {
                if !whole_warps || returned[block] || f.blocks[block].region != 0 {
                    continue;
                }
                everyone
            }
            _ => continue,
        };
        aliases.set(value, better);
        found = true;
    }
    aliases.apply(f);
    found
}

/// Whether each block is run by at most one thread of a warp.
fn one_thread(f: &Function) -> Vec<bool> {
    let (mut alone, dominators) = (vec![false; f.blocks.len()], f.dominators());
    for id in 1..f.blocks.len() {
        let above = dominators.parent(id);
        let (fork, succs) = (&f.blocks[above].exit, &f.blocks[above].succs);
        alone[id] = alone[above] || matches!(*fork, Exit::Branch(test) if succs[0] == id && picks_one_lane(f, test));
    }
    alone
}

/// Whether some of the warp's threads may have gone to return, apart from those in each block.
fn some_returned(f: &Function) -> Vec<bool> {
    let forks = |id: BlockId| f.blocks[id].succs.iter().any(|&succ| f.blocks[succ].entry == Entry::Survivors);
    forward(f, |id, before| before | u64::from(forks(id))).into_iter().map(|set| set != 0).collect()
}

/// Marks uniform exits, and the barriers that the whole block meets together.
pub fn mark(f: &mut Builder) -> Uniformity {
    let mut parted = vec![false; f.blocks.len()];
    let mut uniformity = Uniformity::new(f, &parted);
    let barriers = f.all(Op::BarrierSync);
    if !barriers.is_empty() {
        let (joins, mut apart) = (joins(f), vec![false; f.blocks.len()]);
        while mark_apart(f, &uniformity, &joins, &mut apart, &mut parted) {
            uniformity = Uniformity::new(f, &parted);
        }
        // A wave that has passed more barriers than another meets it at a different one from then on.
        if barriers.iter().all(|&value| !apart[f[value].block()]) {
            barriers.into_iter().for_each(|value| f[value].op = Op::BarSync);
        }
    }
    for (id, returned) in some_returned(f).into_iter().enumerate() {
        let block = &f.blocks[id];
        let agreed = block.exit.operand().map_or(!returned, |test| uniformity.at(f, test, id) < Scope::Thread);
        f.blocks[id].uniform = agreed && block.region == 0;
    }
    uniformity
}

/// Marks the blocks that not all of a block's threads may run together, and in `parted` also where they meet again.
fn mark_apart(
    f: &Function,
    uniformity: &Uniformity,
    joins: &[Option<BlockId>],
    apart: &mut [bool],
    parted: &mut [bool],
) -> bool {
    let (mut changed, mut seen) = (false, vec![BlockId::MAX; f.blocks.len()]);
    for (id, block) in f.blocks.iter().enumerate() {
        let differs = block.exit.operand().is_some_and(|test| uniformity.at(f, test, id) > Scope::Block);
        // Threads that return are not waited for.
        let stays = block.succs.iter().filter(|&&succ| !only_returns(f, succ)).count();
        if !differs || stays < 2 || apart[id] {
            continue;
        }
        let mut pending = block.succs.to_vec();
        while let Some(next) = pending.pop() {
            changed |= !std::mem::replace(&mut parted[next], true);
            if Some(next) != joins[id] && std::mem::replace(&mut seen[next], id) != id {
                apart[next] = true;
                pending.extend(&f.blocks[next].succs);
            }
        }
    }
    changed
}

/// Each block's immediate post-dominator, among the paths that return.
fn joins(f: &Function) -> Vec<Option<BlockId>> {
    // The graph backwards, with block `id` as node `id + 1` and one end as node 0.
    let returns = (0..f.blocks.len()).filter(|&id| f.blocks[id].exit == Exit::Return).map(|id| id + 1).collect();
    let succs: Vec<Vec<usize>> = [returns]
        .into_iter()
        .chain(f.blocks.iter().map(|block| block.preds.iter().map(|pred| pred + 1).collect()))
        .collect();
    let order = reverse_postorder(succs.len(), |node| &succs[node], std::cmp::Reverse);
    let mut position = vec![0; succs.len()];
    order.iter().enumerate().for_each(|(at, &node)| position[node] = at);
    let mut preds = vec![Vec::new(); order.len()];
    for (at, &node) in order.iter().enumerate() {
        succs[node].iter().for_each(|&succ| preds[position[succ]].push(at));
    }
    let tree = Tree::dominators(order.len(), |node| &preds[node]);
    (0..f.blocks.len()).map(|id| order[tree.parent(position[id + 1])].checked_sub(1)).collect()
}
