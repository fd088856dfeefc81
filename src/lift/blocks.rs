//! Lifts the blocks in order, carrying the registers from each to the next and joining them with phis.

use std::rc::Rc;

use smallvec::SmallVec;

use super::code::{Code, Targets};
use super::graph::{Graph, Node, Transfer};
use super::outline::Boundary;
use super::registers::{Slots, TARGET};
use super::wave::{NODES_PER_INSTRUCTION, Registers};
use super::{Refusal, Wave};
use crate::ir::{BlockId, Exit, Tree, Value};
use crate::rdna::tables::Flow;

struct Lifter<'a> {
    code: &'a Code,
    graph: &'a Graph,
    boundary: &'a Boundary<'a>,
    dominators: Rc<Tree>,
    /// What each block may write, once it has been asked.
    writes: Vec<Option<Slots>>,
    /// The registers at the end of each block, and how many later blocks are yet to take them.
    outputs: Vec<(Registers, usize)>,
    /// The slots of each loop header's phis, for its back edges.
    phi_slots: Vec<Vec<usize>>,
}

/// `entry_exit` ends the first block. Gives the block that returns to the kernel and its registers, if there is one.
pub fn lift(
    wave: &mut Wave<'_>,
    code: &Code,
    graph: &Graph,
    entry_exit: Exit,
    boundary: &Boundary<'_>,
) -> Result<Option<(BlockId, Vec<Value>)>, Refusal> {
    let mut exit_state = None;
    let count = graph.nodes.len();
    let (writes, outputs, phi_slots) = (vec![None; count], Vec::with_capacity(count), vec![Vec::new(); count]);
    let mut lifter = Lifter { code, graph, boundary, dominators: wave.dominators(), writes, outputs, phi_slots };
    for (id, node) in graph.nodes.iter().enumerate() {
        wave.block = id;
        if id > 0 {
            lifter.enter(wave, id);
        }
        wave.load_mode();
        wave.blocks[id].body.reserve(NODES_PER_INSTRUCTION * node.insts.len());
        node.insts.clone().try_for_each(|index| wave.step(code, index))?;
        wave.blocks[id].exit = if id == 0 { entry_exit.clone() } else { lifter.build_exit(wave, node)? };
        if node.transfer == Transfer::Return {
            exit_state = Some((id, wave.registers.values.clone()));
        }
        let last = code.insts[node.insts.clone()].last().filter(|last| last.flow() != Flow::Next);
        wave.blocks[id].exit_origin = last.map(|last| last.address);
        wave.set_origin(None);
        lifter.leave(wave, id);
    }
    Ok(exit_state)
}

impl Lifter<'_> {
    fn build_exit(&self, wave: &mut Wave<'_>, node: &Node) -> Result<Exit, Refusal> {
        let Some(index) = node.insts.clone().last() else {
            return Ok(match node.succs[..] {
                _ if !node.keys.is_empty() => {
                    self.boundary.build_switch(wave, wave.registers.values[TARGET], &node.keys)
                }
                [] if node.transfer == Transfer::Trap => Exit::Trap,
                [] => Exit::Return,
                _ => Exit::Jump,
            });
        };
        let last = &self.code.insts[index];
        Ok(match last.flow() {
            Flow::Next | Flow::Jump | Flow::Call => Exit::Jump,
            Flow::Branch => Exit::Branch(wave.flow),
            Flow::End => Exit::Return,
            Flow::Trap => Exit::Trap,
            // A return without a call is reached only past a call that never returns.
            Flow::JumpTo if node.succs.is_empty() && self.code.classify_targets(index) == Targets::None => Exit::Trap,
            Flow::JumpTo | Flow::CallTo if node.succs.is_empty() => {
                return Err(Refusal::of(last, "indirect branch has no resolvable target"));
            }
            Flow::JumpTo | Flow::CallTo => {
                let target = wave.build_image_offset(wave.flow);
                if node.transfer == Transfer::Direct {
                    return Ok(self.boundary.build_switch(wave, target, &node.keys));
                }
                wave.registers.values[TARGET] = target;
                if let (Transfer::Call, Boundary::Caller(interface)) = (node.transfer, self.boundary) {
                    interface.build_call(wave);
                }
                Exit::Jump
            }
        })
    }

    fn enter(&mut self, wave: &mut Wave<'_>, id: BlockId) {
        let preds = SmallVec::<[_; 4]>::from_slice(&wave.blocks[id].preds);
        let earlier = &preds[..preds.partition_point(|&pred| pred < id)];
        let natural = preds[earlier.len()..].iter().all(|&pred| self.dominators.contains(id, pred));
        let mut joined =
            if earlier.len() < preds.len() { self.written_around(wave, id, natural) } else { Slots::default() };
        let mut registers = self.take(earlier[0]);
        if preds.len() > 1 {
            let mut others = SmallVec::<[_; 2]>::new();
            earlier[1..].iter().for_each(|&pred| others.push(self.take(pred)));
            others.iter().for_each(|other| joined.add_differences(&registers.values, &other.values));
            if earlier.len() < preds.len() {
                self.phi_slots[id] = joined.iter().collect();
            }
            wave.blocks[id].phis.reserve(joined.count());
            for slot in joined.iter() {
                // Until a back edge is lifted, the first input holds its place.
                let mut inputs = SmallVec::from_elem(registers.values[slot], preds.len());
                inputs[1..].iter_mut().zip(&others).for_each(|(input, other)| *input = other.values[slot]);
                let ty = wave.ty(inputs[0]);
                registers.values[slot] = wave.phi_of(id, ty, inputs);
            }
            if !natural || others.iter().any(|other| other.active != registers.active) {
                registers.active = [None; 2];
            }
        }
        wave.registers = registers;
    }

    fn take(&mut self, block: BlockId) -> Registers {
        let (registers, takers) = &mut self.outputs[block];
        *takers -= 1;
        if *takers == 0 { std::mem::take(registers) } else { registers.clone() }
    }

    fn leave(&mut self, wave: &mut Wave<'_>, id: BlockId) {
        let succs = &self.graph.nodes[id].succs;
        for &header in succs.iter().filter(|&&succ| succ <= id) {
            let edge = wave.edge(id, header);
            for (index, &slot) in self.phi_slots[header].iter().enumerate() {
                let (phi, value) = (wave.blocks[header].phis[index], wave.registers.values[slot]);
                wave.inputs_mut(phi)[edge] = value;
            }
        }
        let takers = succs.iter().filter(|&&succ| succ > id).count();
        let registers = std::mem::take(&mut wave.registers);
        self.outputs.push((if takers > 0 { registers } else { Registers::default() }, takers));
    }

    /// What may differ between the edges into a loop header. Registers outside this set keep their constants.
    fn written_around(&mut self, wave: &Wave<'_>, header: BlockId, natural: bool) -> Slots {
        // A loop with a second way in also sees whatever is written on that way.
        let mut block = if natural { header } else { self.dominators.parent(header) + 1 };
        let (mut last, mut written) = (header, Slots::default());
        while block <= last {
            last = last.max(wave.blocks[block].preds.last().copied().unwrap_or(0));
            written.extend(self.writes[block].get_or_insert_with(|| {
                let (node, mut slots) = (&self.graph.nodes[block], Slots::default());
                node.insts.clone().for_each(|index| self.code.add_writes(index, wave.file, &mut slots));
                match (node.transfer, self.boundary) {
                    (Transfer::Call, Boundary::Caller(interface)) => slots.extend(&interface.outputs),
                    (Transfer::Dispatcher, _) => slots.insert(TARGET),
                    _ => {}
                }
                slots
            }));
            block += 1;
        }
        written
    }
}
