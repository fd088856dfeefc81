//! Finds and decodes the instructions that a kernel can reach. Only those are decoded, so data may lie among them.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::registers::{File, Slots};
use super::{Refusal, Source, Wave, cases, pointers};
use crate::ir::Type;
use crate::rdna::tables::Flow;
use crate::rdna::{Inst, Location, Operand};

/// The most instructions that one kernel may have, with the functions that it calls.
pub const INSTRUCTION_LIMIT: usize = 4 << 20;

/// Room is made at once for a kernel of up to this many.
const EXPECTED_AT_MOST: usize = 1 << 14;

/// How many instructions after reading the program counter are searched for what becomes of it.
const LOOKAHEAD: usize = 64;

/// A set of addresses to which a jump or call through a register may go.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Targets {
    /// The one that is known for the instruction with this index.
    Known(usize),
    /// The jump is a return.
    None,
    Cases,
    Callees,
}

#[derive(Default)]
pub struct Code {
    /// Runs of consecutive instructions. The kernel's first comes first.
    pub insts: Vec<Inst>,
    /// The operands of them all, and where each one's begin.
    operands: Vec<Operand>,
    firsts: Vec<u32>,
    /// Whether each instruction starts a block.
    pub leaders: Vec<bool>,
    /// By starting address.
    runs: BTreeMap<u64, Range<usize>>,
    /// Where each jump or call through a register goes, if the instructions just before it say.
    pub resolved: FxHashMap<usize, u64>,
    /// For each of those, the instruction that reads the program counter.
    sequences: FxHashMap<usize, usize>,
    /// Where each other one goes, if constant propagation finds its target. See [`pointers::predict_targets`].
    predicted: FxHashMap<usize, u64>,
    /// By instruction: the SGPR pair that it leaves pointing into the code, and the address.
    pub definitions: FxHashMap<usize, (u16, u64)>,
    /// The edges, by instruction and address, that run off the end of a function. They trap.
    pub dead_ends: FxHashSet<(usize, u64)>,
    /// The addresses that the code makes without going there at once, and where any other call may go.
    pub taken: Vec<u64>,
    pub callees: Vec<u64>,
    /// The other jumps that are no returns, in order. See [`classify_targets`](Self::classify_targets).
    computed: Vec<usize>,
    own: Range<u64>,
    pub cases: Vec<u64>,
    /// The function symbols that are known to lead to no instruction that is refused.
    screened: FxHashSet<usize>,
    /// Each value of the program counter that was read, and the address that was made of it.
    pub pointers: Vec<[u64; 2]>,
    /// One more than the highest VGPR named.
    pub vgprs: usize,
    pub uses_apertures: bool,
    pub elections: bool,
    pub reads_code: bool,
}

impl Code {
    fn new(own: Range<u64>) -> Self {
        let expected = ((own.end - own.start) as usize / 5).min(EXPECTED_AT_MOST);
        let (insts, operands) = (Vec::with_capacity(expected), Vec::with_capacity(3 * expected));
        Self { insts, operands, firsts: Vec::with_capacity(expected), own, vgprs: 3, ..Self::default() }
    }

    /// What the start of a range reaches without leaving it, and the addresses by which it leaves.
    pub fn within(source: Source<'_>, range: Range<u64>) -> Result<(Self, Vec<u64>), Refusal> {
        let (mut pending, mut exits, mut code) = (vec![range.start], Vec::new(), Self::new(range));
        while let Some(address) = pending.pop() {
            if !code.own.contains(&address) {
                exits.push(address);
            } else if code.find(address).is_none() {
                let run = code.decode_run(source, address..code.own.end, false)?;
                code.follow(source, run, cases::find_function_end(source.object, address), &mut pending);
            }
        }
        Ok((code, exits))
    }

    pub fn discover(source: Source<'_>) -> Result<Self, Refusal> {
        let own = cases::extent(source);
        let mut code = Self::new(own.clone());
        code.explore(source, vec![source.kernel.address], false)?;
        let mut has_cases = false;
        // Newly found code may jump into the middle of a sequence that seemed to fix a target.
        loop {
            let (leaders, starts) = (&code.leaders, &code.sequences);
            let doubted = code.resolved.extract_if(|&jump, _| leaders[starts[&jump] + 1..=jump].contains(&true));
            code.taken.extend(doubted.map(|(_, target)| target));
            code.predicted = pointers::predict_targets(&code, source);
            let is_new = |&target: &u64| code.find(target).is_none_or(|index| !code.leaders[index]);
            let mut predicted: Vec<u64> = code.predicted.values().copied().filter(is_new).collect();
            if !predicted.is_empty() {
                predicted.sort_unstable();
                code.explore(source, predicted, false)?;
                continue;
            }
            code.computed = cases::computed_jumps(&code);
            let in_kernel = |&jump: &usize| own.contains(&code.insts[jump].address);
            let indirect =
                !code.computed.iter().all(in_kernel) || (0..code.insts.len()).any(|at| code.is_indirect_call(at));
            let callees = if indirect { cases::functions(&code, source) } else { Vec::new() };
            if callees.iter().any(|callee| code.callees.binary_search(callee).is_err()) {
                code.callees.extend(&callees);
                code.callees.sort_unstable();
                code.callees.dedup();
                code.explore(source, callees, false)?;
            } else if code.computed.iter().any(in_kernel) && !std::mem::replace(&mut has_cases, true) {
                let guesses = cases::guess(&code, source);
                code.explore(source, guesses.clone(), true)?;
                code.cases = guesses.into_iter().filter(|&address| code.find(address).is_some()).collect();
            } else {
                return Ok(code);
            }
        }
    }

    /// Decodes all that `pending` leads to. Where those are `guesses`, bytes that do not decode are left to trap.
    fn explore(&mut self, source: Source<'_>, mut pending: Vec<u64>, guesses: bool) -> Result<(), Refusal> {
        while let Some(address) = pending.pop() {
            if self.find(address).is_none() {
                if !self.own.contains(&address) {
                    source.callees.screen(source, address, &mut self.screened)?;
                }
                let function_end = cases::find_function_end(source.object, address);
                let run = self.decode_run(source, address..function_end, guesses)?;
                self.follow(source, run, function_end, &mut pending);
            }
            if let Some(index) = self.find(address) {
                self.leaders[index] = true;
            }
        }
        Ok(())
    }

    /// The one target of a jump or call through a register, if that is known.
    pub fn get_known_target(&self, index: usize) -> Option<&u64> {
        self.resolved.get(&index).or_else(|| self.predicted.get(&index))
    }

    pub fn is_indirect_call(&self, index: usize) -> bool {
        self.insts[index].flow() == Flow::CallTo && self.get_known_target(index).is_none()
    }

    /// Which targets a jump or call through a register has, besides a caller. Any other target traps.
    pub fn classify_targets(&self, index: usize) -> Targets {
        match self.get_known_target(index) {
            Some(_) => Targets::Known(index),
            None if self.is_indirect_call(index) => Targets::Callees,
            None if self.computed.binary_search(&index).is_err() => Targets::None,
            // Through a table in the kernel, and as a tail call in a function.
            None if self.own.contains(&self.insts[index].address) => Targets::Cases,
            None => Targets::Callees,
        }
    }

    pub fn get_addresses(&self, targets: Targets) -> &[u64] {
        match targets {
            Targets::Known(index) => self.get_known_target(index).map_or(&[], std::slice::from_ref),
            Targets::None => &[],
            Targets::Cases => &self.cases,
            Targets::Callees => &self.callees,
        }
    }

    /// The operands of both parts of an instruction.
    pub fn get_operands(&self, index: usize) -> &[Operand] {
        let inst = &self.insts[index];
        let count = inst.row().operands.len() + inst.second().map_or(0, |second| second.row().operands.len());
        &self.operands_from(index)[..count]
    }

    /// Adds the registers that an instruction may write.
    pub fn add_writes(&self, index: usize, file: File, slots: &mut Slots) {
        let (inst, operands) = (&self.insts[index], self.operands_from(index));
        file.add_writes(inst.row(), operands, slots);
        if let Some(second) = inst.second() {
            file.add_writes(second.row(), &operands[inst.row().operands.len()..], slots);
        }
    }

    /// The last instruction of the block that starts at `first`.
    pub fn find_block_end(&self, first: usize) -> usize {
        let continues =
            |index: usize| self.insts[index].flow() == Flow::Next && self.leaders.get(index + 1) == Some(&false);
        (first..).find(|&index| !continues(index)).unwrap_or(first)
    }

    /// The operands of an instruction's parts, and whatever follows them.
    #[inline]
    pub fn operands_from(&self, index: usize) -> &[Operand] {
        &self.operands[self.firsts[index] as usize..]
    }

    /// The index of the instruction at an address.
    pub fn find(&self, address: u64) -> Option<usize> {
        // A jump into the middle of an instruction starts a run inside another, which then ends before the outer one.
        self.runs.range(..=address).rev().take(2).find_map(|(_, run)| {
            Some(run.start + self.insts[run.clone()].binary_search_by_key(&address, |inst| inst.address).ok()?)
        })
    }

    /// Decodes up to an instruction that never falls through, or to code that is decoded already.
    fn decode_run(&mut self, source: Source<'_>, range: Range<u64>, guessed: bool) -> Result<Range<usize>, Refusal> {
        let start = range.start;
        let segment = source.object.segment_at(start).filter(|segment| segment.executable);
        let bytes =
            segment.and_then(|segment| segment.bytes.get((start - segment.address) as usize..)).unwrap_or_default();
        let next_run = self.runs.range(start..).next().map_or(range.end, |run| range.end.min(*run.0));
        let (first, wave64, mut address) = (self.insts.len(), source.kernel.descriptor.wave_size() == 64, start);
        // Counting takes no memory, so a run that is too long is refused before it is stored.
        let room = INSTRUCTION_LIMIT - first;
        if bytes.len().min((next_run - start) as usize) / 4 > room {
            let decode = |at: u64| Inst::decode(source.arch, wave64, &bytes[(at - start) as usize..], at);
            let next =
                |inst: &Inst| (falls_through(inst.flow()) && inst.end() < next_run).then(|| decode(inst.end()))?;
            if std::iter::successors(decode(start), next).nth(room).is_some() {
                return Err(Refusal::kernel(format!("it has over {INSTRUCTION_LIMIT} instructions")));
            }
        }
        while address < next_run {
            let rest = &bytes[(address - start) as usize..];
            let first_operand = self.operands.len() as u32;
            let inst = match Inst::decode_with(source.arch, wave64, rest, address, |found| self.operands.push(found)) {
                Some(inst) if !guessed || inst.row().refusal.is_none() => inst,
                _ if guessed => break,
                _ => return Err(undecodable(source, rest, address)),
            };
            self.vgprs = self.vgprs.max(inst.vgprs.into());
            self.uses_apertures |= inst.names_aperture || inst.row().reads_apertures;
            self.elections |= inst.row().elects;
            self.insts.push(inst);
            self.firsts.push(first_operand);
            address = inst.end();
            if !falls_through(inst.flow()) {
                break;
            }
        }
        self.leaders.resize(self.insts.len(), false);
        self.runs.extend((first < self.insts.len()).then_some((start, first..self.insts.len())));
        Ok(first..self.insts.len())
    }

    /// Queues every address that a new run leads to. A compiler emits nothing after a call that never returns, or for
    /// a block that is never reached, so an edge to `function_end` is a dead end.
    fn follow(&mut self, source: Source<'_>, run: Range<usize>, function_end: u64, pending: &mut Vec<u64>) {
        for index in run.clone() {
            let (inst, flow) = (self.insts[index], self.insts[index].flow());
            if flow == Flow::Next && !inst.row().reads_pc && index + 1 < run.end {
                continue;
            }
            if inst.row().reads_pc && flow == Flow::Next {
                self.trace_pc(source, index..run.end.min(index + LOOKAHEAD));
            }
            let is_call = matches!(flow, Flow::Call | Flow::CallTo);
            match (flow, self.resolved.get(&index)) {
                (Flow::Jump | Flow::Branch, _)
                    if inst.target() == function_end
                        && (flow == Flow::Branch || !cases::is_function(source.object, function_end)) =>
                {
                    self.dead_ends.insert((index, function_end));
                }
                (Flow::Jump | Flow::Branch | Flow::Call, _) => pending.push(inst.target()),
                (_, Some(&target)) => pending.push(target),
                _ => {}
            }
            if falls_through(flow) && (flow != Flow::Next || index + 1 == run.end) {
                if inst.end() == function_end || is_call && source.object.bytes_at(inst.end(), 4).is_none() {
                    self.dead_ends.insert((index, inst.end()));
                } else {
                    pending.push(inst.end());
                }
            }
        }
    }

    /// The addresses that any code of the object makes, unless it only goes there. Each word is tried as the start of
    /// an instruction, since only those that read the program counter matter.
    pub fn taken_anywhere(source: Source<'_>) -> Vec<u64> {
        let (mut taken, wave64) = (Vec::new(), source.kernel.descriptor.wave_size() == 64);
        for segment in source.object.segments.iter().filter(|segment| segment.executable) {
            let decode =
                |at: u64| Inst::decode(source.arch, wave64, &segment.bytes[(at - segment.address) as usize..], at);
            let words = (segment.address..).step_by(4).take(segment.bytes.len() / 4);
            for first in words.filter_map(decode).filter(|inst| inst.row().reads_pc && inst.flow() == Flow::Next) {
                let window = first.address..first.address + 4 * LOOKAHEAD as u64;
                let mut code = Self::new(window.clone());
                if let Ok(run) = code.decode_run(source, window, true)
                    && !run.is_empty()
                {
                    code.trace_pc(source, run);
                }
                taken.append(&mut code.taken);
                for (&index, &(pair, address)) in &code.definitions {
                    let is_called = code.resolved.values().any(|&target| target == address);
                    taken.extend(
                        (is_called && pointers::may_escape(source, pair, code.insts[index].end())).then_some(address),
                    );
                }
            }
        }
        taken
    }

    /// Runs the rows of `window`, which starts by reading the program counter, on constants, to see what address it makes.
    fn trace_pc(&mut self, source: Source<'_>, window: Range<usize>) {
        // Far from zero, so that an address before the image does not wrap.
        const BASE: u64 = 1 << 40;
        let mut wave = Wave::new_symbolic(source, self);
        wave.image = wave.constant(Type::B64, BASE);
        let is_code = |address| source.object.segment_at(address).is_some_and(|segment| segment.executable);
        let Some(Location::Scalar(pair)) = self.insts[window.start].operand(0).location() else { return };
        let (pc, mut made) = (self.insts[window.start].end(), None);
        for index in window.clone() {
            let inst = &self.insts[index];
            let starts_again = index > window.start && inst.row().reads_pc && inst.flow() == Flow::Next;
            if starts_again && inst.operand(0).code == i64::from(pair) {
                break;
            }
            if wave.step(self, index).is_err() {
                break;
            }
            let flow = self.insts[index].flow();
            if let (Flow::JumpTo | Flow::CallTo, Some(target)) = (flow, wave.bits(wave.flow)) {
                self.sequences.insert(index, window.start);
                self.resolved.insert(index, target.wrapping_sub(BASE));
                // Otherwise the jump is through another address, which was made in the meantime.
                if made == target.checked_sub(BASE) {
                    return;
                }
            }
            let [low, high] = [0, 1].map(|word| wave.bits(wave.registers.values[usize::from(pair) + word]));
            let address = low.zip(high).and_then(|(low, high)| (high << 32 | low).checked_sub(BASE));
            if let Some(address) = address.filter(|&address| address < BASE) {
                // Where the pair is used again, its earlier value may have been copied.
                let earlier = made.replace(address).filter(|&earlier| earlier != address);
                self.taken.extend(earlier.filter(|&earlier| earlier != pc && is_code(earlier)));
                let mut written = Slots::default();
                self.add_writes(index, wave.file, &mut written);
                let is_written = [0, 1].iter().any(|word| written.contains(usize::from(pair) + word));
                self.definitions
                    .extend((is_written && address != pc && is_code(address)).then_some((index, (pair, address))));
            }
            if flow != Flow::Next {
                break;
            }
        }
        let is_function = |address| cases::is_function(source.object, address);
        let is_data = |address| source.object.segment_at(address).is_some_and(|segment| !segment.executable);
        self.taken.extend(made);
        self.pointers.extend(made.map(|address| [pc, address]));
        self.reads_code |= !made.is_some_and(|address| is_function(address) || is_data(address));
    }
}

pub fn falls_through(flow: Flow) -> bool {
    matches!(flow, Flow::Next | Flow::Branch | Flow::Call | Flow::CallTo)
}

fn undecodable(source: Source<'_>, bytes: &[u8], address: u64) -> Refusal {
    match bytes.first_chunk() {
        Some(&word) => Refusal {
            at: Some((address, format!(".long {:#010x}", u32::from_le_bytes(word)))),
            reason: format!("this is no instruction of {}", source.arch),
        },
        None => Refusal { at: Some((address, "nothing".into())), reason: "execution leaves the code".into() },
    }
}
