//! Takes a kernel and its outlined callees, and settles what crosses the calls between them.
//!
//! The lifter passes every register that the callees read or change. One liveness analysis over both functions then
//! keeps an argument only if its input is live, and an output only if some call's result is. It starts from effects,
//! so a register that only passes from call to call is dropped too. Each `call` also gets its [`CallEffects`].

use rustc_hash::FxHashMap;

use super::{arguments, dead};
use crate::ir::{Builder, CallEffects, CallRegister, Function, Node, Op, Signature, Space, Traits, Type, Value};

fn is_transfer(node: &Node) -> bool {
    matches!(node.op, Op::CallArgument | Op::CalleeOutput)
}

fn summarize_effects(callees: &Function) -> CallEffects {
    let has_access =
        |kind| !callees.matching(|node| node.op.is(kind) && node.access().space.reaches(Space::Global)).is_empty();
    CallEffects { reads_global: has_access(Traits::READS), writes_global: has_access(Traits::WRITES) }
}

/// Whether the optimizer proved what the lifter assumed of the calls in a kernel, or of the returns in its callees.
pub fn proves_call_assumptions(f: &Function) -> bool {
    let is_assumption = |node: &Node| is_transfer(node) && node.attr == CallRegister::ASSUMED_ZERO.0;
    f.matching(is_assumption).into_iter().all(|assumption| f[assumption][0] == Value::ZERO)
}

pub fn link_callees(kernel: &mut Builder, callees: &mut Builder) {
    let effects = summarize_effects(callees).pack();
    for call in kernel.all(Op::Call) {
        // The operand has served its purpose.
        kernel.replace(call, Node::new(Op::Call, Type::B32, effects, &[Value::TRUE]));
    }
    let [outputs, inputs] = find_live_registers([kernel, callees]);
    for (f, live_registers) in [(&mut *kernel, &inputs), (&mut *callees, &outputs)] {
        for id in 0..f.blocks.len() {
            let mut body = std::mem::take(&mut f.blocks[id].body);
            body.retain(|&value| {
                !is_transfer(&f[value]) || live_registers.binary_search(&CallRegister(f[value].attr)).is_ok()
            });
            f.blocks[id].body = body;
        }
        dead::run(f);
        f.frame.signature = Signature { inputs: inputs.clone(), outputs: outputs.clone() };
    }
    if arguments::find_address(kernel).is_some() {
        arguments::make_loads_generic(callees);
    }
    surround_calls_with_waits(kernel, callees);
}

/// The registers that each of the two functions receives from the other and needs, sorted.
fn find_live_registers(functions: [&Function; 2]) -> [Vec<CallRegister>; 2] {
    let (mut pending, mut transfers) = (Vec::new(), FxHashMap::<_, Vec<Value>>::default());
    for (side, f) in functions.into_iter().enumerate() {
        pending.extend(f.blocks.iter().filter_map(|block| block.exit.operand()).map(|operand| (side, operand)));
        for root in f.matching(dead::is_root) {
            if is_transfer(&f[root]) {
                transfers.entry((side, f[root].attr)).or_default().push(root);
            } else {
                pending.push((side, root));
            }
        }
    }
    let (mut is_live, mut registers) = (functions.map(|f| f.table(false)), [Vec::new(), Vec::new()]);
    while let Some((side, value)) = pending.pop() {
        let (f, other_side) = (functions[side], 1 - side);
        if value.is_constant() || std::mem::replace(&mut is_live[side][value], true) {
            continue;
        }
        pending.extend(f.inputs(value).iter().map(|&input| (side, input)));
        if matches!(f[value].op, Op::CallResult | Op::CalleeInput) {
            registers[side].push(CallRegister(f[value].attr));
            let senders = transfers.remove(&(other_side, f[value].attr)).unwrap_or_default();
            pending.extend(senders.into_iter().map(|sender| (other_side, sender)));
        }
    }
    registers.map(|mut registers| {
        registers.sort_unstable();
        registers.dedup();
        registers
    })
}

/// A wait in the callees may order an access of theirs with one of the kernel's, before or after the call. The same
/// wait on both sides of the `call` orders at least as much.
fn surround_calls_with_waits(kernel: &mut Builder, callees: &Function) {
    let mut waits: Vec<Op> = callees.matching(|node| node.op.is_wait()).iter().map(|&wait| callees[wait].op).collect();
    waits.sort_unstable_by_key(|&op| op as usize);
    waits.dedup();
    for id in 0..kernel.blocks.len() {
        for value in std::mem::take(&mut kernel.blocks[id].body) {
            let waits = if kernel[value].op == Op::Call { &waits[..] } else { &[] };
            let add_waits =
                |f: &mut Builder| waits.iter().for_each(|&op| _ = f.append(id, Node::new(op, Type::Void, 0, &[])));
            add_waits(kernel);
            kernel.blocks[id].body.push(value);
            add_waits(kernel);
        }
    }
}
