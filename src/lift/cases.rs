//! Where a computed jump may go. Nothing in the code says, so this gathers every plausible target. The jump becomes a
//! switch over them that traps on any other, so a target that is missed is never a wrong result.

use std::ops::Range;

use super::Source;
use super::code::{Code, falls_through};
use crate::container::CodeObject;
use crate::rdna::Inst;
use crate::rdna::tables::Flow;

/// In code of up to this many bytes, every instruction is a target.
const SMALL_CODE: u64 = 1024;
/// The most entries of a table that are read, and the most targets.
const MOST_TARGETS: usize = 1024;

/// The kernel's own code, without the functions that have symbols of their own.
pub fn extent(source: Source<'_>) -> Range<u64> {
    let start = source.kernel.address;
    let end = source.object.segment_at(start).map_or(start, |segment| segment.address + segment.bytes.len() as u64);
    start..end_of_symbol(source.object, start).max(start).min(end)
}

/// Where the last function symbol at or before `address` ends. One without a size runs up to the next.
pub fn end_of_symbol(object: &CodeObject<'_>, address: u64) -> u64 {
    let (before, after) = object.functions.split_at(object.functions.partition_point(|f| f.address <= address));
    let next = after.first().map_or(u64::MAX, |function| function.address);
    before
        .last()
        .filter(|f| f.size > 0)
        .map_or(next, |function| next.min(function.address.saturating_add(function.size)))
}

pub fn is_function(object: &CodeObject<'_>, address: u64) -> bool {
    object.functions.binary_search_by_key(&address, |function| function.address).is_ok()
}

/// The address that execution cannot fall through to from `address`: the end of its symbol or, where it has none with a
/// size, the next kernel or the end of the segment. Code without any symbol has no such address, and gives `u64::MAX`.
pub fn find_function_end(object: &CodeObject<'_>, address: u64) -> u64 {
    let Some(segment) = object.segment_at(address).filter(|_| !object.functions.is_empty()) else { return u64::MAX };
    let symbol = object.functions[..object.functions.partition_point(|function| function.address <= address)].last();
    let symbol_end = symbol.map(|function| function.address.saturating_add(function.size)).filter(|&end| end > address);
    symbol_end.unwrap_or_else(|| {
        let next_kernel = object.kernels.get(object.kernels.partition_point(|kernel| kernel.address <= address));
        let segment_end = Some(segment.address + segment.bytes.len() as u64).filter(|&end| end > address);
        next_kernel.map(|kernel| kernel.address).into_iter().chain(segment_end).min().unwrap_or(u64::MAX)
    })
}

/// The functions that an indirect call may reach: those whose address any code of the object makes, or its data holds.
/// If neither this kernel nor the data names one, it may reach any function with a symbol too.
pub fn functions(code: &Code, source: Source<'_>) -> Vec<u64> {
    let object = source.object;
    let is_kernel = |address| object.kernels.binary_search_by_key(&address, |kernel| kernel.address).is_ok();
    let mut all: Vec<_> =
        object.functions.iter().map(|function| function.address).filter(|&at| !is_kernel(at)).collect();
    all.dedup();
    let named = code.taken.iter().copied().chain(object.relocations.iter().map(|relocation| relocation.target));
    // Bare code has no symbols to tell a function by, and stripped code has only those that it exports.
    let unnamed =
        |at| object.functions.first().is_none_or(|first| at < first.address) || at >= end_of_symbol(object, at);
    let executable = |at| object.segment_at(at).is_some_and(|segment| segment.executable);
    let is_code = |at: &u64| all.binary_search(at).is_ok() || executable(*at) && unnamed(*at);
    let mut named: Vec<_> = named.filter(is_code).collect();
    let taken_elsewhere = source.callees.taken(source).iter().copied().filter(is_code);
    if named.is_empty() {
        named.extend(taken_elsewhere.chain(all.iter().copied()));
    } else {
        // An unsupported function of another kernel does not make this kernel an error. A call of it traps.
        named.extend(taken_elsewhere.filter(|&address| source.callees.is_supported(source, address)));
    }
    // An address that served one call at once may be kept for another.
    named.extend(code.resolved.values().copied().filter(is_code));
    named.sort_unstable();
    named.dedup();
    named
}

/// The jumps through a register that are neither known nor through a register that a call sets.
pub fn computed_jumps(code: &Code) -> Vec<usize> {
    let with = |flows: &'static [Flow]| code.insts.iter().enumerate().filter(|(_, inst)| flows.contains(&inst.flow()));
    let mut links = [false; 256];
    with(&[Flow::Call, Flow::CallTo]).for_each(|(_, call)| links[call.operand(0).code as usize & 255] = true);
    let computed = |(index, inst): &(usize, &Inst)| {
        code.get_known_target(*index).is_none() && !links[inst.operand(0).code as usize & 255]
    };
    with(&[Flow::JumpTo]).filter(computed).map(|jump| jump.0).collect()
}

pub fn guess(code: &Code, source: Source<'_>) -> Vec<u64> {
    let own = extent(source);
    let plausible = |address: &u64| own.contains(address) && address.is_multiple_of(4);
    let mut targets: Vec<u64> = code.pointers.iter().map(|pointer| pointer[1]).filter(plausible).collect();

    // A table's entries count from the table or from the program counter. Those of 64 bits end in a word of sign.
    for &[pc, table] in &code.pointers {
        let words = (table..).step_by(4).map_while(|at| source.object.bytes_at(at, 4)?.first_chunk().copied());
        let entries =
            words.map(|word| [pc, table, 0].map(|base| base.wrapping_add_signed(i32::from_le_bytes(word).into())));
        let entries =
            entries.take(MOST_TARGETS).take_while(|entry| entry.iter().any(plausible) || entry[2] == u64::MAX);
        targets.extend(entries.flatten().filter(plausible));
    }

    // Code that nothing falls into must be jumped to.
    let (bytes, wave64) = (
        source.object.bytes_at(own.start, (own.end - own.start) as usize).unwrap_or_default(),
        source.kernel.descriptor.wave_size() == 64,
    );
    let (mut address, mut found, mut unreached) = (own.start, Vec::new(), false);
    while let Some(rest) = bytes.get((address - own.start) as usize..).filter(|rest| !rest.is_empty()) {
        let inst = Inst::decode(source.arch, wave64, rest, address);
        found.extend(inst.filter(|inst| inst.flow() != Flow::Trap).map(|_| (address, unreached)));
        unreached = inst.is_none_or(|inst| !falls_through(inst.flow()));
        address = inst.map_or(address + 4, |inst| inst.end());
    }
    let is_small = found.last().is_some_and(|last| last.0 - own.start <= SMALL_CODE);
    targets.extend(found.iter().filter(|inst| inst.1 || is_small && inst.0 > own.start).map(|inst| inst.0));
    targets.sort_unstable();
    targets.dedup();
    targets.truncate(MOST_TARGETS);
    targets
}
