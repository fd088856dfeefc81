//! The order in which blocks are printed, chosen so that most edges fall through.

use crate::ir::{BlockId, Entry, Exit, Function, Value};

pub struct Layout {
    /// The blocks to print.
    pub order: Vec<BlockId>,
    /// Where a jump to each block really goes. A block that only passes control on is not printed.
    pub targets: Vec<BlockId>,
}

impl Layout {
    pub fn new(f: &Function) -> Self {
        let count = f.blocks.len();
        let mut targets: Vec<BlockId> = (0..count).collect();
        for id in (1..count).rev() {
            if is_skipped(f, id) {
                let next = f.blocks[id].succs[0];
                let plain = if next > id && f.blocks[next].phis.is_empty() { targets[next] } else { next };
                targets[id] = shortcut(f, id).map_or(plain, |side| targets[side]);
            }
        }
        // A block is ready once all that lead to it from above are placed.
        let mut waiting = vec![0; count];
        let edges =
            |id: BlockId| f.blocks[id].succs.iter().map(|&succ| targets[succ]).filter(move |&target| target > id);
        (0..count).filter(|&id| targets[id] == id).flat_map(edges).for_each(|target| waiting[target] += 1);
        let (mut order, mut ready) = (Vec::new(), vec![0]);
        while let Some(id) = ready.pop() {
            order.push(id);
            let first = ready.len();
            for target in edges(id) {
                waiting[target] -= 1;
                ready.extend((waiting[target] == 0).then_some(target));
            }
            ready[first..].sort_by_key(|&target| (f.blocks[target].exit != Exit::Trap, std::cmp::Reverse(target)));
        }
        Self { order, targets }
    }
}

/// Whether a block does nothing, or only copies that its predecessor can make before it branches.
fn is_skipped(f: &Function, id: BlockId) -> bool {
    let block = &f.blocks[id];
    if !(block.exit == Exit::Jump && block.body.is_empty() && block.phis.is_empty() && block.succs[0] != id) {
        return false;
    }
    let next = block.succs[0];
    if next <= id && f.blocks[next].body.is_empty() && f.blocks[next].exit == Exit::Jump {
        return false;
    }
    match block.preds[..] {
        _ if f.blocks[next].phis.is_empty() => true,
        // ptxas hoists what a loop does not change only into a block of its own.
        _ if next > id && f.is_header(next) => false,
        // Two edges of one branch into the same phis cannot both copy early.
        [pred] if matches!(f.blocks[pred].exit, Exit::Branch(_)) => {
            let first = f.blocks[pred].succs[0];
            first == id || !(f.blocks[first].succs[..] == [next] && f.blocks[first].body.is_empty())
        }
        _ => false,
    }
}

/// Where a skipped block leads to a join that only branches on a flag, and sets that flag itself: the side that it picks.
///
/// AMD's compiler spells `break` and `return` so.
fn shortcut(f: &Function, id: BlockId) -> Option<BlockId> {
    let (block, next) = (&f.blocks[id], *f.blocks[id].succs.first()?);
    let (join, &[fork]) = (&f.blocks[next], &block.preds[..]) else { return None };
    let Exit::Branch(flag) = join.exit else { return None };
    (join.body.is_empty() && join.preds.len() == 2 && !f.is_header(next) && join.phis.contains(&flag)).then_some(())?;
    let side = join.succs[usize::from(f.bits(f.inputs(flag)[f.edge(id, next)])? == 0)];
    let goes_back = f.blocks[side].succs.iter().any(|&succ| succ <= side);
    // Its copies are made before the branch, where those of the branch's other side could overwrite them.
    let alone = f.blocks[fork].succs.iter().all(|&other| other == id || !is_skipped(f, other));
    // Threads that came into a region by two ways would run it twice.
    let meets = f.blocks[side].entry == Entry::Together
        && (f.blocks[fork].uniform || join.succs.iter().any(|&other| f.blocks[other].entry != Entry::Together));
    (is_skipped(f, id) && alone && meets && !goes_back).then_some(side)
}

/// The phis that the way out of `block` feeds, each with its input, in order.
pub fn copies(f: &Function, block: BlockId) -> impl Iterator<Item = (Value, Value)> {
    let passed = std::iter::successors(Some(block), |&block| shortcut(f, block).filter(|&side| is_skipped(f, side)));
    passed.flat_map(move |block| {
        let next = f.blocks[block].succs[0];
        let edge = f.edge(block, next);
        f.blocks[next].phis.iter().map(move |&phi| (phi, f.inputs(phi)[edge]))
    })
}
