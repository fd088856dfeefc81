//! Facts that flow along the edges: small sets that only grow, and which nodes derive from which.

use crate::ir::{BlockId, Function, Node, Op, Table, Value};

/// The set at the start of each block. `through` takes it from a block's start to its end.
pub fn forward(f: &Function, mut through: impl FnMut(BlockId, u64) -> u64) -> Vec<u64> {
    solve(f.blocks.len(), 0..f.blocks.len(), |block| &f.blocks[block].succs, &mut through)
}

/// The set at the end of each block. `through` takes it from a block's end to its start.
pub fn backward(f: &Function, mut through: impl FnMut(BlockId, u64) -> u64) -> Vec<u64> {
    solve(f.blocks.len(), (0..f.blocks.len()).rev(), |block| &f.blocks[block].preds, &mut through)
}

fn solve<'a>(
    count: usize,
    order: impl Iterator<Item = BlockId> + Clone,
    next: impl Fn(BlockId) -> &'a [BlockId],
    through: &mut dyn FnMut(BlockId, u64) -> u64,
) -> Vec<u64> {
    let (mut sets, mut stale) = (vec![0; count], vec![true; count]);
    while stale.contains(&true) {
        for block in order.clone() {
            if std::mem::take(&mut stale[block]) {
                let out = through(block, sets[block]);
                for &other in next(block) {
                    stale[other] |= out & !sets[other] != 0;
                    sets[other] |= out;
                }
            }
        }
    }
    sets
}

/// Works something out for each value from its inputs, until the phis of loops agree. `update` takes a value and how many
/// rounds came before, and gives whether it changed. After the first round it sees only phis and what has a changed input.
pub fn settle(f: &Function, mut update: impl FnMut(Value, u32) -> bool) {
    for value in f.values() {
        update(value, 0);
    }
    let Some(first_header) = (0..f.blocks.len()).find(|&block| f.is_header(block)) else { return };
    let mut changed_in = f.table(0);
    for round in 1.. {
        let mut changed = false;
        for block in &f.blocks[first_header..] {
            for &phi in block.phis.iter().filter(|&&phi| update(phi, round)) {
                (changed_in[phi], changed) = (round, true);
            }
            for &value in block.body.iter().take_while(|_| changed) {
                if f[value].padded().iter().fold(false, |any, &arg| any | (changed_in[arg] == round))
                    && update(value, round)
                {
                    changed_in[value] = round;
                }
            }
        }
        if !changed {
            break;
        }
    }
}

/// The nodes of operation `source`, and those made from them by phis and operations that `carries` accepts.
pub fn derived(f: &Function, source: Op, carries: impl Fn(Op) -> bool) -> Table<bool> {
    derived_from(f, |node| node.op == source, |node| carries(node.op))
}

/// The same for any choice of nodes.
pub fn derived_from(f: &Function, is_source: impl Fn(&Node) -> bool, carries: impl Fn(&Node) -> bool) -> Table<bool> {
    let mut found = f.table(false);
    let mut open: Vec<Value> = Vec::new();
    let first_header = (0..f.blocks.len()).find(|&block| f.is_header(block)).unwrap_or(BlockId::MAX);
    for value in f.values() {
        let node = &f[value];
        let may_derive = node.op == Op::Phi || carries(node);
        if is_source(node) || may_derive && f.inputs(value).iter().any(|&input| found[input]) {
            found[value] = true;
        } else if may_derive && node.block() >= first_header {
            open.push(value);
        }
    }
    // Only a phi that is fed round a loop can start more.
    let is_fed = |&phi: &Value| f[phi].op == Op::Phi && f.inputs(phi).iter().any(|&input| found[input]);
    if !open.iter().any(is_fed) {
        return found;
    }
    loop {
        let before = open.len();
        open.retain(|&value| {
            found[value] = f.inputs(value).iter().any(|&input| found[input]);
            !found[value]
        });
        if open.len() == before {
            return found;
        }
    }
}

/// The loops, each named by its header, as nested intervals of blocks. An interval may include blocks that leave it.
pub struct LoopForest {
    /// The innermost loop that each block may be in.
    pub innermost: Vec<Option<BlockId>>,
    /// For each header, the enclosing loop and the last block.
    pub parents: Vec<Option<BlockId>>,
    pub ends: Vec<BlockId>,
}

impl LoopForest {
    pub fn new(f: &Function) -> Self {
        let count = f.blocks.len();
        let (mut parents, mut ends) = (vec![None; count], vec![0; count]);
        let (mut innermost, mut open) = (Vec::with_capacity(count), None::<BlockId>);
        for id in 0..=count {
            while let Some(closed) = open.filter(|&header| ends[header] < id) {
                open = parents[closed];
                open.into_iter().for_each(|outer| ends[outer] = ends[outer].max(ends[closed]));
            }
            let Some(block) = f.blocks.get(id) else { break };
            if let Some(&latch) = block.preds.last().filter(|&&last| last >= id) {
                (parents[id], ends[id], open) = (open, latch, Some(id));
            }
            innermost.push(open);
        }
        Self { innermost, parents, ends }
    }

    /// The loops that a block may be in, innermost first.
    pub fn get_enclosing(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.innermost[block], |&header| self.parents[header])
    }
}

/// The header of the innermost loop that each block may be in.
pub fn loops(f: &Function) -> Vec<Option<BlockId>> {
    LoopForest::new(f).innermost
}

/// Whether a thread that enters `block` returns and does nothing else.
pub fn only_returns(f: &Function, mut block: BlockId) -> bool {
    loop {
        let here = &f.blocks[block];
        match here.succs[..] {
            _ if !here.body.is_empty() => return false,
            [next] if next > block && here.exit == crate::ir::Exit::Jump => block = next,
            _ => return here.exit == crate::ir::Exit::Return,
        }
    }
}
