//! Follows the addresses of functions through scalar registers, to tell direct calls from indirect ones.
//!
//! A compiler makes an address once for several calls, and may copy it or spill it to a lane in between. Forward
//! constant propagation within each function finds the target of such a call. It assumes that a callee preserves an
//! address which its caller goes on to use. The call still compares its target with the result, and traps on any other.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cases::find_function_end;
use super::code::{Code, falls_through};
use super::registers::{Slots, VECTORS};
use super::{Source, Wave};
use crate::ir::{Op, Value};
use crate::rdna::tables::{Exec, Flow};
use crate::rdna::{Inst, Location, Operand};

/// How many instructions [`may_escape`] searches.
const MAX_SEARCH_LENGTH: usize = 1024;
/// The SGPR pair that holds the return address in AMD's calling convention.
const RETURN_ADDRESS: u16 = 30;

/// The slot of a register, and a lane if that is a VGPR.
type Key = (usize, Option<u64>);
/// An address in the code, and 0 for its low word or 1 for its high word.
type Word = (u64, usize);
/// The words of addresses that registers are sure to hold.
type Constants = FxHashMap<Key, Word>;

/// By instruction, the constant targets of those jumps and calls through a register that `code.resolved` lacks.
pub fn predict_targets(code: &Code, source: Source<'_>) -> FxHashMap<usize, u64> {
    let is_unresolved = |index: usize| {
        matches!(code.insts[index].flow(), Flow::JumpTo | Flow::CallTo) && !code.resolved.contains_key(&index)
    };
    let may_call = |index: usize| {
        let is_return = code.insts[index].flow() == Flow::JumpTo
            && find_target_register(code.get_operands(index)) == Some(RETURN_ADDRESS);
        is_unresolved(index) && !is_return
    };
    let mut targets = FxHashMap::default();
    if code.definitions.is_empty() || !(0..code.insts.len()).any(may_call) {
        return targets;
    }
    let direct_callees = code.insts.iter().enumerate().filter_map(|(index, inst)| match inst.flow() {
        Flow::Call => Some(inst.target()),
        Flow::CallTo => code.resolved.get(&index).copied(),
        _ => None,
    });
    let others = [&code.taken, &code.callees, &code.cases].into_iter().flatten().copied();
    let entries = direct_callees.chain(others).filter_map(|address| code.find(address));
    let mut pending: BTreeSet<usize> = entries.filter(|&index| code.leaders[index]).chain([0]).collect();
    let mut states: FxHashMap<usize, Constants> = pending.iter().map(|&first| (first, Constants::default())).collect();
    let mut wave = Wave::new_symbolic(source, code);
    let symbols = wave.registers.values.clone();

    // A block's state only shrinks, and its last visit decides its target.
    while let Some(first) = pending.pop_first() {
        let (mut constants, last) = (states[&first].clone(), code.find_block_end(first));
        for index in first..=last {
            if index == last && is_unresolved(index) {
                match find_target(code.get_operands(index), &constants) {
                    Some(target) => targets.insert(index, target),
                    None => targets.remove(&index),
                };
            }
            if !constants.is_empty() {
                propagate_constants(&mut wave, &symbols, code, index, &mut constants);
            }
            if let Some(&(pair, address)) = code.definitions.get(&index) {
                constants.extend([0, 1].map(|word| ((usize::from(pair) + word, None), (address, word))));
            }
        }
        let (inst, flow) = (&code.insts[last], code.insts[last].flow());
        let jump = match flow {
            Flow::Jump | Flow::Branch => Some(inst.target()),
            Flow::JumpTo => code.resolved.get(&last).copied(),
            _ => None,
        };
        let successors = jump.into_iter().chain(falls_through(flow).then(|| inst.end()));
        for successor in successors.filter(|&at| !code.dead_ends.contains(&(last, at))).filter_map(|at| code.find(at)) {
            let old_count = states.get(&successor).map(Constants::len);
            let state = states.entry(successor).or_insert_with(|| constants.clone());
            state.retain(|key, word| constants.get(key) == Some(word));
            pending.extend((old_count != Some(state.len())).then_some(successor));
        }
    }
    targets
}

/// The first of the SGPR pair through which an instruction with these operands jumps or calls.
fn find_target_register(operands: &[Operand]) -> Option<u16> {
    if let Location::Scalar(first) = operands.iter().find(|operand| !operand.ty.out)?.location {
        Some(first)
    } else {
        None
    }
}

fn find_target(operands: &[Operand], constants: &Constants) -> Option<u64> {
    let pair = usize::from(find_target_register(operands)?);
    let (address, word) = *constants.get(&(pair, None))?;
    (word == 0 && constants.get(&(pair + 1, None)) == Some(&(address, 1))).then_some(address)
}

/// Updates `constants` for one instruction. Running its row on `symbols` shows whether it copies, spills or reloads.
fn propagate_constants(wave: &mut Wave<'_>, symbols: &[Value], code: &Code, index: usize, constants: &mut Constants) {
    let mut written = Slots::default();
    code.add_writes(index, wave.file, &mut written);
    let may_copy =
        code.insts[index].row().exec != Exec::Masked && written.count() <= 2 && wave.step(code, index).is_ok();
    let mut copies = Vec::new();
    let mut lanes: [Option<Key>; 2] = [None; 2];
    for (slot, written_lane) in written.iter().zip(&mut lanes).filter(|_| may_copy) {
        let value = wave.registers.values[slot];
        let find_slot =
            |value: Value| wave.node(value).filter(|node| node.op == Op::Param).map(|node| node.attr as usize);
        let (destination, origin) = if slot >= VECTORS {
            let [_, scalar, lane] = match wave.operands(value, Op::WriteLane) {
                Some(operands @ [old, _, lane]) if old == symbols[slot] && lane.is_constant() => operands,
                _ if value == symbols[slot] => [value, Value::ZERO, wave.word(u32::MAX)],
                _ => continue,
            };
            let origin = wave.node(scalar).filter(|node| node.op == Op::Param).map(|node| (node.attr as usize, None));
            (*written_lane.insert((slot, wave.bits(lane))), origin)
        } else if let Some([vector, lane, Value::TRUE]) = wave.operands(value, Op::ShflSyncIdxB32) {
            ((slot, None), find_slot(vector).zip(wave.bits(lane)).map(|(slot, lane)| (slot, Some(lane))))
        } else {
            ((slot, None), find_slot(value).map(|slot| (slot, None)))
        };
        copies.extend(origin.and_then(|origin| constants.get(&origin)).map(|&word| (destination, word)));
    }
    written.iter().for_each(|slot| wave.registers.values[slot] = symbols[slot]);
    // A write of one lane preserves the others.
    let is_preserved = |key: &Key| lanes.iter().flatten().any(|lane| lane.0 == key.0 && lane.1 != key.1);
    constants.retain(|key, _| !written.contains(key.0) || is_preserved(key));
    constants.extend(copies);
}

/// Whether the code from `start` on may use the address in SGPR `pair` for anything but a call or a jump.
pub fn may_escape(source: Source<'_>, pair: u16, start: u64) -> bool {
    let (mut pending, mut visited, mut operands) = (vec![start], FxHashSet::default(), Vec::new());
    let (wave64, function_end) = (source.kernel.descriptor.wave_size() == 64, find_function_end(source.object, start));
    while let Some(address) = pending.pop() {
        let segment = source.object.segment_at(address).filter(|_| address < function_end && visited.insert(address));
        let Some(bytes) = segment.and_then(|segment| segment.bytes.get((address - segment.address) as usize..)) else {
            continue;
        };
        operands.clear();
        let Some(inst) = Inst::decode_with(source.arch, wave64, bytes, address, |operand| operands.push(operand))
        else {
            continue;
        };
        let names_pair = |is_output: bool| {
            operands.iter().filter(|operand| operand.ty.out == is_output).any(|operand| {
                let Location::Scalar(first) = operand.location else { return false };
                (first..first + u16::from(operand.raw.words)).contains(&pair)
            })
        };
        let escapes = match inst.flow() {
            Flow::CallTo => false,
            // A long branch goes on where this search cannot follow.
            Flow::JumpTo => !names_pair(false) && find_target_register(&operands) != Some(RETURN_ADDRESS),
            _ => names_pair(false),
        };
        if escapes || visited.len() > MAX_SEARCH_LENGTH {
            return true;
        }
        if !names_pair(true) {
            pending.extend(matches!(inst.flow(), Flow::Jump | Flow::Branch).then(|| inst.target()));
            pending.extend(falls_through(inst.flow()).then(|| inst.end()));
        }
    }
    false
}
