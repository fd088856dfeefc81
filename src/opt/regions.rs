//! Recovers per-thread control flow from EXEC masks.
//!
//! In lockstep, a branch on `any(p)` drags threads without `p` along. If such a thread would do nothing on the way, and
//! arrive with the values that it started with, it can skip the trip: the branch becomes one on `p` itself. That turns
//! `s_cbranch_execz` into an `if`, and a mask loop into one that each thread leaves when it is done.

use std::cell::OnceCell;
use std::rc::Rc;

use super::flow::only_returns;
use super::unobserved::{Skipper, Uses};
use super::without::{Fact, Question, Without};
use crate::ir::{BlockId, Builder, Entry, Exit, Function, Op, Tree, Value};

/// A node is looked at once for each region around it. This bounds that for nests deeper than any compiler's.
const FUEL_PER_NODE: usize = 64;

struct Regions {
    dominators: Rc<Tree>,
    without: Without,
    /// Found only once a region needs them.
    uses: OnceCell<Uses>,
    /// The branch whose region was last found to hold each block.
    owner: Vec<BlockId>,
}

fn vote(f: &Function, block: BlockId) -> Option<(Value, Value)> {
    let Exit::Branch(any) = f.blocks[block].exit else { return None };
    f.operands(any, Op::VoteSyncAnyPred).map(|[test]| (any, test))
}

pub fn run(f: &mut Builder) -> bool {
    let candidates: Vec<BlockId> = (0..f.blocks.len()).filter(|&block| vote(f, block).is_some()).collect();
    if candidates.is_empty() {
        return false;
    }
    let fuel = FUEL_PER_NODE * (f.size() + f.blocks.len());
    let owner = vec![BlockId::MAX; f.blocks.len()];
    let mut regions =
        Regions { dominators: f.dominators(), without: Without::new(f, fuel), uses: OnceCell::new(), owner };
    // Last first: a thread then skips the inner regions of an outer one.
    candidates.into_iter().rev().filter(|&branch| regions.convert(f, branch).is_some()).count() > 0
}

/// Merges each region into the one around it, if no branch parts its threads any more.
pub fn dissolve(f: &mut Function) {
    let mut parts = vec![false; f.blocks.len()];
    f.blocks.iter().filter(|block| block.entry == Entry::Narrowed).for_each(|block| parts[block.region] = true);
    if f.blocks.iter().all(|block| block.region == 0 || parts[block.region]) {
        return;
    }
    let dominators = f.dominators();
    for id in 1..f.blocks.len() {
        let head = f.blocks[id].region;
        if !parts[head] {
            f.blocks[id].region = f.blocks[if head == id { dominators.parent(id) } else { head }].region;
        }
    }
}

impl Regions {
    fn convert(&mut self, f: &mut Builder, branch: BlockId) -> Option<()> {
        let ((any, test), [first, skip]) = (vote(f, branch)?, *f.blocks[branch].succs.first_chunk()?);
        let passes = f.blocks[skip].body.is_empty() && f.blocks[skip].exit == Exit::Jump;
        let join = (!only_returns(f, skip)).then(|| if passes { f.blocks[skip].succs[0] } else { skip });
        self.without.is_idle(f, &self.dominators, Question { branch: Some(branch), first, join, test }).then_some(())?;
        if let Some(join) = join {
            let blocks = self.blocks(f, branch, join)?;
            let head = self.head(f, branch, &blocks)?;
            self.keep_values(f, branch, any, join, &blocks)?;
            let outer = f.blocks[branch].region;
            for &block in blocks.iter().filter(|&&block| f.blocks[block].region == outer).collect::<Vec<_>>() {
                f.blocks[block].region = head;
            }
        }
        f.blocks[first].entry = if join.is_some() { Entry::Narrowed } else { Entry::Survivors };
        f.blocks[branch].exit = Exit::Branch(test);
        Some(())
    }

    /// The blocks between the taken side of `branch` and `join`, in order.
    fn blocks(&mut self, f: &Function, branch: BlockId, join: BlockId) -> Option<Vec<BlockId>> {
        let [first, skip] = *f.blocks[branch].succs.first_chunk()?;
        let (mut blocks, mut pending) = (Vec::new(), vec![first]);
        while let Some(block) = pending.pop() {
            if block != join && block != skip && std::mem::replace(&mut self.owner[block], branch) != branch {
                self.without.fuel = self.without.fuel.checked_sub(1)?;
                blocks.push(block);
                pending.extend(&f.blocks[block].succs);
            }
        }
        blocks.sort_unstable();
        Some(blocks)
    }

    /// The one block by which the region is entered: the branch's target, or the header of a loop around the branch.
    fn head(&self, f: &Function, branch: BlockId, blocks: &[BlockId]) -> Option<BlockId> {
        let (head, first, outer) = (*blocks.first()?, f.blocks[branch].succs[0], f.blocks[branch].region);
        let inside = |block: &BlockId| self.owner[*block] == branch;
        let after = |block: &BlockId| self.dominators.contains(first, *block);
        let one_way_in = blocks[1..].iter().all(|&block| f.blocks[block].preds.iter().all(inside));
        // Threads are counted anew at the branch, so each trip must pass it once.
        let one_way_round = f.blocks[head].preds.iter().filter(|pred| inside(pred)).all(after)
            && blocks
                .iter()
                .filter(|block| after(block))
                .flat_map(|&block| &f.blocks[block].succs)
                .all(|succ| !inside(succ) || after(succ) || *succ == head);
        let nests = head != outer && f.blocks[head].region == outer;
        (one_way_in && one_way_round && nests).then_some(head)
    }

    /// Checks that a thread brings the same values to `join` whether or not it makes the trip, and mends what it can.
    fn keep_values(
        &mut self,
        f: &mut Builder,
        branch: BlockId,
        any: Value,
        join: BlockId,
        blocks: &[BlockId],
    ) -> Option<()> {
        let (without, dominators, function) = (&self.without, &*self.dominators, &**f);
        let uses = || self.uses.get_or_init(|| Uses::new(function));
        let (edge, is_loop) = (f.edge(f.blocks[branch].succs[1], join), self.owner[branch] == branch);
        // Only a loop's values reach past the region without a phi.
        let inside = blocks
            .iter()
            .filter(|_| is_loop)
            .flat_map(|&block| f.blocks[block].phis.iter().chain(&f.blocks[block].body));
        let changed = inside.filter(|&&value| !without.is_unchanged(value));
        let escaping: Vec<_> =
            changed.flat_map(|&value| uses().of(value)).filter(|found| self.owner[found.block] != branch).collect();
        let differing: Vec<_> = (f.blocks[join].phis.iter())
            .map(|&phi| (phi, without.phi(f, dominators, phi), f.inputs(phi)[edge]))
            .filter(|&(_, fact, skipped)| fact.meet(without.before(skipped)) != without.before(skipped))
            .collect();

        if escaping.is_empty() && differing.is_empty() {
            return Some(());
        }
        let uses = uses();
        let stale = escaping.iter().map(|found| found.value).chain(differing.iter().map(|phi| phi.0)).collect();
        let skipper = Skipper { f, dominators, without, uses, branch, join, stale };
        skipper.ignores(escaping).then_some(())?;
        let observed = differing.into_iter().filter(|phi| !skipper.ignores(uses.of(phi.0).collect()));
        // A scalar that the trip sets for every lane. The thread can set it too, if anyone makes the trip.
        let mend = |(phi, fact, skipped)| {
            if let (Fact::Is(set), false) = (fact, is_loop) { Some((phi, set, skipped)) } else { None }
        };
        let mends = observed.map(mend).collect::<Option<Vec<_>>>()?;

        f.block = branch;
        for (phi, set, skipped) in mends {
            let mended = f.select(any, set, skipped);
            f.inputs_mut(phi)[edge] = mended;
            [any, set, skipped]
                .into_iter()
                .for_each(|value| _ = self.uses.get_mut().map(|uses| uses.add(value, None, branch)));
        }
        Some(())
    }
}
