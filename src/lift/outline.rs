//! Lifts all the targets of a kernel's indirect calls as one function, which starts with a switch on the target.
//!
//! Each indirect call in the kernel is then one `call`, so the code grows with calls plus targets. The function takes
//! the registers that it reads and gives those that it changes, whatever the calling convention, so it is exact. Calls
//! inside it are jumps, as they are in a kernel. PTX therefore never recurses, and ptxas knows the stack's size.
//!
//! Memory ordering is decided for one function at a time, so callees that synchronize stay in the kernel.

use super::blocks;
use super::code::Code;
use super::graph::{Graph, Root, Transfer};
use super::registers::{Slots, TARGET, VECTORS, state_slot};
use super::{Plan, Refusal, Source, Wave, abi};
use crate::container::Abi;
use crate::ir::{CallRegister, Exit, Function, Node, Op, Space, Traits, Type, Value};
use crate::rdna::tables::{Flow, State};
use crate::rdna::{Location, code};

/// The bit of `COMPUTE_PGM_RSRC1` that spreads a workgroup over two compute units.
const WGP_MODE: u32 = 1 << 29;
/// No instruction is at this offset.
const INVALID_TARGET: u32 = 1;

/// The targets of a kernel's indirect calls, ready to be lifted under any [`Plan`].
pub struct Outlined {
    graph: Graph,
    /// The first of the two SGPRs in which each call leaves its return address.
    link_slot: usize,
    return_key: u32,
}

/// How the wave's state crosses a call, by slot.
pub struct Interface {
    inputs: Vec<usize>,
    pub outputs: Slots,
    /// The slots that are assumed to have these bits on each call and return: MODE, and the scratch descriptor.
    invariants: Vec<(usize, u64)>,
}

/// Which side of a call is being lifted.
pub enum Boundary<'a> {
    None,
    Caller(&'a Interface),
    /// A jump to `return_offset` returns to the kernel, through the successor with `return_key`.
    Callees {
        return_offset: Value,
        return_key: u32,
    },
}

impl Boundary<'_> {
    pub fn build_switch(&self, wave: &mut Wave<'_>, mut target: Value, keys: &[u32]) -> Exit {
        if let &Self::Callees { return_offset, return_key } = self
            && keys.contains(&return_key)
        {
            let (key, invalid) = (wave.word(return_key), wave.word(INVALID_TARGET));
            let [returns, collides] = [return_offset, key].map(|other| wave.op(Op::SetpEqB32, &[target, other]));
            let inner_target = wave.select(collides, invalid, target);
            target = wave.select(returns, key, inner_target);
        }
        Exit::Switch(target, keys.to_vec())
    }
}

/// The kernel's graph without the targets of its indirect calls, and those as a function, if they can be one.
pub fn split_kernel(source: Source<'_>, code: &Code) -> Option<(Graph, Outlined)> {
    (!code.callees.is_empty() && !matches!(source.kernel.abi, Abi::Raw { .. })).then_some(())?;
    let caller = Graph::copy_callees(code, Root::Caller)?;
    let calls = caller.nodes.iter().filter(|node| node.transfer == Transfer::Call);
    let mut calls: Vec<usize> = calls.map(|node| node.insts.end - 1).collect();
    calls.sort_unstable();
    let link = code.insts[*calls.first()?].operand(0).location()?;
    let Location::Scalar(link_register) = link else { return None };
    calls.iter().all(|&call| code.insts[call].operand(0).location() == Some(link)).then_some(())?;

    let return_key = source.kernel.address as u32;
    let root = Root::Callees { return_key };
    let callees = Graph::copy_callees(code, root).or_else(|| Graph::share_callees(code, root).ok())?;
    // A call that both functions contain has one return address, which would not tell where to return to.
    let mut last_instructions = callees.nodes.iter().filter_map(|node| node.insts.clone().last());
    let is_unsupported = |last: usize| code.insts[last].flow() == Flow::End || calls.binary_search(&last).is_ok();
    (!last_instructions.any(is_unsupported)).then_some(())?;

    let outlined = Outlined { graph: callees, link_slot: link_register.into(), return_key };
    // If they cannot be lifted, lifting them with the kernel reports why.
    let (function, _) = lift_callees(source, code, &outlined, Plan::default()).ok()?;
    (!may_synchronize(source, code, &function)).then_some((caller, outlined))
}

/// Whether the function has an effect that [`CallEffects`](crate::ir::CallEffects) does not describe.
fn may_synchronize(source: Source<'_>, code: &Code, f: &Function) -> bool {
    let names_lds = |index: usize| {
        let is_aperture =
            |location| matches!(location, Location::Special(number) if number.wrapping_sub(code::SHARED_BASE) < 2);
        code.insts[index].row().reads_apertures
            || code.get_operands(index).iter().any(|operand| is_aperture(operand.location))
    };
    let flat_reaches_lds = (0..code.insts.len()).any(names_lds);
    // Within one compute unit, a workgroup's atomic loads and stores have no mark.
    let marks_atomics = source.kernel.descriptor.rsrc1 & WGP_MODE != 0;
    f.with_traits(Traits::IMPURE).into_iter().map(|value| &f[value]).any(|node| match node.op {
        op if !op.is(Traits::ACCESS) => !op.is_wait() && !matches!(op, Op::TrapIf | Op::CalleeOutput),
        op => match node.access().space {
            Space::Local => false,
            Space::Shared => true,
            Space::Generic if flat_reaches_lds => true,
            Space::Generic | Space::Global => op.is_atomic() || node.access().strong || !marks_atomics,
        },
    })
}

/// A slot of the wave's state. What the launch set up beside the registers follows those.
fn get_slot<'w>(wave: &'w mut Wave<'_>, slot: usize) -> &'w mut Value {
    match slot.checked_sub(wave.file.len()) {
        None => &mut wave.registers.values[slot],
        Some(0) => &mut wave.index,
        Some(1) => &mut wave.group_size,
        Some(_) => &mut wave.memory.scratch_base,
    }
}

/// How many slots [`get_slot`] has after the registers.
const LAUNCH_SLOT_COUNT: usize = 3;

/// Adds a node that passes `slot` out. A predicate passes as a word.
fn build_output(wave: &mut Wave<'_>, op: Op, slot: usize) {
    let (mut value, one) = (*get_slot(wave, slot), wave.word(1));
    if wave.ty(value) == Type::Pred {
        value = wave.select(value, one, Value::ZERO);
    }
    wave.add(Node::new(op, Type::Void, CallRegister::new(slot, slot < VECTORS).0, &[value]));
}

/// Adds a node that receives `slot`, and gives it.
fn build_input(wave: &mut Wave<'_>, op: Op, slot: usize, operands: &[Value]) -> Value {
    let word = wave.add(Node::new(op, Type::B32, CallRegister::new(slot, slot < VECTORS).0, operands));
    *get_slot(wave, slot) = if slot == state_slot(State::Scc) { wave.with(Op::SetpNeB32, word, 0) } else { word };
    word
}

fn build_assumptions(wave: &mut Wave<'_>, op: Op, invariants: &[(usize, u64)]) {
    for &(slot, bits) in invariants {
        let value = wave.registers.values[slot];
        let difference = wave.with(Op::XorB32, value, bits);
        if difference != Value::ZERO {
            wave.add(Node::new(op, Type::Void, CallRegister::ASSUMED_ZERO.0, &[difference]));
        }
    }
}

/// The slots that callees need as constants to be fast, and the constants, from a wave that has just started.
fn find_invariants(wave: &mut Wave<'_>) -> Vec<(usize, u64)> {
    let modes =
        [State::RoundMode, State::DenormMode, State::OtherMode].map(|part| (state_slot(part), wave.state(part)));
    let descriptor = abi::scratch_descriptor(wave).into_iter().enumerate().filter(|_| wave.memory.has_scratch);
    descriptor.chain(modes).filter_map(|(slot, value)| Some((slot, wave.bits(value)?))).collect()
}

pub fn lift_callees(
    source: Source<'_>,
    code: &Code,
    outlined: &Outlined,
    plan: Plan,
) -> Result<(Function, Interface), Refusal> {
    let &Outlined { ref graph, link_slot, return_key } = outlined;
    let mut wave = Wave::new(source, code, graph.blocks());
    if source.options.annotate {
        wave.keep_origins();
    }
    // This sets the frame and the sizes of memory. The kernel has made the checks on the launch.
    abi::enter(&mut wave, plan)?;
    let setup = std::mem::take(&mut wave.blocks[0].body);
    wave.blocks[0].body = setup.into_iter().filter(|&value| !wave[value].op.is(Traits::IMPURE)).collect();
    (wave.frame.is_callee, wave.frame.params, wave.frame.arguments) = (true, Vec::new(), Vec::new());
    (wave.memory.lds_base, wave.memory.lds_ends) = (Value::ZERO, [Value::ZERO; 6]);

    let (invariants, slot_count) = (find_invariants(&mut wave), wave.file.len() + LAUNCH_SLOT_COUNT);
    let inputs: Vec<Value> = (0..slot_count).map(|slot| build_input(&mut wave, Op::CalleeInput, slot, &[])).collect();
    for &(slot, bits) in &invariants {
        wave.registers.values[slot] = wave.constant(Type::B32, bits);
    }
    // The kernel proves that a lane without a thread is inactive at each call, or else asks for whole waves.
    if let Some(&launched) = wave.all(Op::Launched).first() {
        let threads = wave.op(Op::VoteSyncBallotB32, &[launched]);
        for slot in (state_slot(State::ExecLo)..).take(wave.file.halves) {
            let exec = wave.registers.values[slot];
            wave.registers.values[slot] = wave.op(Op::AndB32, &[exec, threads]);
        }
    }
    // The mask shows the optimizer that the base is aligned.
    let scratch_base = wave.memory.scratch_base;
    wave.memory.scratch_base = wave.with(Op::AndB32, scratch_base, !15);
    let initial_values = wave.registers.values.clone();
    let return_address = wave.op(Op::PackB64, &initial_values[link_slot..][..2]);
    let boundary = Boundary::Callees { return_offset: wave.build_image_offset(return_address), return_key };

    // With `TARGET` there is always an output, so no thread returns ahead of the others.
    let mut outputs = Slots::default();
    outputs.insert(TARGET);
    if let Some((block, values)) = blocks::lift(&mut wave, code, graph, Exit::Jump, &boundary)? {
        let is_variable = |slot: &usize| invariants.iter().all(|invariant| invariant.0 != *slot);
        let changed = (0..values.len()).filter(|&slot| values[slot] != initial_values[slot]);
        changed.filter(is_variable).for_each(|slot| outputs.insert(slot));
        (wave.block, wave.registers.values) = (block, values);
        outputs.iter().for_each(|slot| build_output(&mut wave, Op::CalleeOutput, slot));
        build_assumptions(&mut wave, Op::CalleeOutput, &invariants);
    }

    let function = wave.finish();
    let mut is_used = function.table(false);
    let exit_operands = function.blocks.iter().filter_map(|block| block.exit.operand());
    let operands = function.values().flat_map(|value| function.inputs(value)).copied().chain(exit_operands);
    operands.filter(|operand| !operand.is_constant()).for_each(|operand| is_used[operand] = true);
    let inputs = (0..slot_count).filter(|&slot| is_used[inputs[slot]]).collect();
    Ok((function, Interface { inputs, outputs, invariants }))
}

impl Interface {
    /// Calls the callees from the kernel. The slot `TARGET` says which of them.
    pub fn build_call(&self, wave: &mut Wave<'_>) {
        build_assumptions(wave, Op::CallArgument, &self.invariants);
        self.inputs.iter().for_each(|&slot| build_output(wave, Op::CallArgument, slot));
        let is_active = (0..wave.file.halves).fold(Value::FALSE, |is_active, half| {
            let bit = wave.lane_bit(wave.registers.values[state_slot(State::ExecLo) + half]);
            wave.op(Op::OrPred, &[bit, is_active])
        });
        let call = wave.op(Op::Call, &[is_active]);
        self.outputs.iter().for_each(|slot| _ = build_input(wave, Op::CallResult, slot, &[call]));
    }
}
