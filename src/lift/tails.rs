//! Undoes tail duplication. To save a jump, compilers copy the block that restores EXEC onto the end of the region
//! before it. The region then has no one place where it ends, and the optimizer could not let threads skip it.

use rustc_hash::FxHashMap;

use super::code::Code;
use super::graph::Node;
use super::registers::writes_exec;
use crate::ir::BlockId;
use crate::rdna::Inst;
use crate::rdna::tables::Flow;

/// How many blocks that end alike are compared with each other.
const GROUP_LIMIT: usize = 16;

/// How a block ends: the condition of its branch, and where it goes if that holds and if it does not.
type Ending = (Option<&'static str>, [Option<BlockId>; 2]);

pub fn merge(code: &Code, nodes: &mut [Node]) {
    let mut groups: FxHashMap<Ending, Vec<BlockId>> = FxHashMap::default();
    let endings: Vec<_> = (0..nodes.len()).map(|id| ending(code, nodes, id)).collect();
    for (id, ending) in endings.iter().enumerate() {
        ending.iter().for_each(|&ending| groups.entry(ending).or_default().push(id));
    }
    let mut is_side = vec![false; nodes.len()];
    nodes
        .iter()
        .filter(|node| node.succs.len() == 2)
        .flat_map(|node| &node.succs)
        .for_each(|&side| is_side[past_jump(code, nodes, side)] = true);

    let mut shortened = vec![false; nodes.len()];
    for original in (0..nodes.len()).filter(|&id| is_side[id]) {
        let restores = !shortened[original]
            && work(code, &nodes[original]).any(|(index, inst)| writes_exec(inst.row(), code.operands_from(index)));
        let Some(group) = endings[original].filter(|_| restores).map(|ending| &groups[&ending]) else { continue };
        for &other in group.iter().take(GROUP_LIMIT).filter(|&&other| other != original) {
            if let Some(start) = copy_of(code, &nodes[original], &nodes[other]).filter(|_| !shortened[other]) {
                (nodes[other].insts.end, shortened[other]) = (start, true);
                nodes[other].succs = [original].into_iter().collect();
            }
        }
    }
}

/// A block's instructions that do something and then go on, last first.
fn work<'a>(code: &'a Code, node: &Node) -> impl Iterator<Item = (usize, &'a Inst)> + use<'a> {
    node.insts
        .clone()
        .rev()
        .map(|index| (index, &code.insts[index]))
        .filter(|(_, inst)| inst.flow() == Flow::Next && !inst.row().idle)
}

/// Where a copy of all of `original` starts at the end of `other`, if one does.
fn copy_of(code: &Code, original: &Node, other: &Node) -> Option<usize> {
    let mut copies = work(code, other);
    work(code, original).try_fold(0, |_, (_, inst)| {
        copies
            .next()
            .filter(|(_, copy)| (copy.bits, copy.literal) == (inst.bits, inst.literal) && !inst.row().reads_pc)
            .map(|copy| copy.0)
    })
}

fn past_jump(code: &Code, nodes: &[Node], id: BlockId) -> BlockId {
    let node = &nodes[id];
    let jumps = code.insts[node.insts.clone()].last().is_some_and(|last| last.flow() == Flow::Jump);
    if jumps && work(code, node).next().is_none() { node.succs[0] } else { id }
}

fn ending(code: &Code, nodes: &[Node], id: BlockId) -> Option<Ending> {
    let row = code.insts[nodes[id].insts.clone()].last()?.row();
    let mut succs = [0, 1].map(|index| nodes[id].succs.get(index).map(|&succ| past_jump(code, nodes, succ)));
    match (row.flow, row.condition) {
        (Flow::Next | Flow::Jump | Flow::End, _) => Some((None, succs)),
        (Flow::Branch, Some(condition)) => {
            let plain = condition.strip_prefix('!').inspect(|_| succs.swap(0, 1));
            Some((Some(plain.unwrap_or(condition)), succs))
        }
        _ => None,
    }
}
