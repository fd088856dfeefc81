//! From lockstep IR to IR that is ready to print. Passes know the IR, and never an RDNA opcode.
//!
//! [`optimize`] rewrites lockstep into per-thread code, and every rewrite keeps the exact result. [`legalize`] then
//! adds what NVIDIA's machine needs and AMD's did not; the plain translation takes only that.

mod addresses;
mod aggregates;
mod arguments;
mod bits;
mod block_set;
mod buffers;
mod calls;
mod dead;
mod demand;
mod facts;
mod flow;
mod fragments;
mod implies;
mod indexed_params;
mod launched;
mod linear;
mod masks;
mod members;
mod memory_order;
mod modes;
mod narrow;
mod pairs;
mod pieces;
mod polling;
mod provenance;
mod ranges;
mod regions;
mod rewrite;
mod sharing;
mod shuffles;
mod signs;
mod simplify;
mod spills;
#[cfg(test)]
mod tests;
mod uniformity;
mod unobserved;
mod unroll;
mod waiting;
mod warp_sync;
mod without;
mod words;

use std::cell::Cell;

use crate::ir::{Builder, Op, Traits, Value};
use crate::{Synchronization, semantics};
use buffers::Buffers;
pub use calls::{link_callees, proves_call_assumptions};
pub use launched::uses_every_lane;
pub use modes::{Rounding, modifiers};
use ranges::Ranges;
use rewrite::patch;
use sharing::Knowledge;
pub use waiting::may_spin;

/// Called with the name of each pass, and the function after it.
pub type Observer<'a> = &'a mut dyn FnMut(&str, &Builder);

/// Each round may clear the way for regions that an earlier one had to leave.
const REGION_ROUNDS: usize = 3;

/// Gives `false`, and leaves the function unfinished, if the kernel acts on lanes for which there may be no thread.
/// With `in_lockstep`, that answer is for the plain translation, whose masks keep the bits of such lanes.
pub fn optimize(f: &mut Builder, in_lockstep: bool, after: Observer<'_>) -> bool {
    let mut run = |name: &str, f: &mut Builder, pass: fn(&mut Builder) -> bool| {
        let changed = pass(f);
        after(name, f);
        changed
    };
    run("dead", f, dead::run);
    if f.frame.wave64 {
        run("simplify", f, simplify::run);
    }
    run("spills", f, spills::run);
    run("masks", f, masks::run);
    run("launched", f, launched::drop_idle);
    run("simplify", f, simplify::run);
    if in_lockstep && launched::find(f).is_some() && !run("launched", f, launched::drop_idle) {
        return false;
    }
    if run("aggregates", f, aggregates::run) {
        run("simplify", f, simplify::run);
    }
    if launched::find(f).is_some() && uses_every_lane(f) {
        // A fixed block is padded instead, which changes the ids that it starts with.
        if f.frame.block.is_some() {
            return false;
        }
        run("launched", f, launched::require);
        run("simplify", f, simplify::run);
    }
    if run("fragments", f, fragments::run) {
        run("simplify", f, simplify::run);
    }
    for _ in 0..REGION_ROUNDS {
        if !run("regions", f, regions::run) {
            break;
        }
        run("simplify", f, simplify::run);
    }
    if launched::find(f).is_some() {
        if !run("launched", f, launched::drop_idle) {
            return false;
        }
        run("simplify", f, simplify::run);
    }
    let changed = [run("votes", f, uniformity::drop_votes), run("demand", f, demand::run), run("pairs", f, pairs::run)];
    if changed.contains(&true) {
        run("simplify", f, simplify::run);
    }
    if run("narrow", f, narrow::run) && run("simplify", f, simplify::run) {
        run("simplify", f, simplify::run);
    }
    // Ids that came packed in one register show only now that they are the same throughout a warp.
    if f.frame.block.is_some_and(|[_, y, z]| y * z > 1) && run("votes", f, uniformity::drop_votes) {
        run("simplify", f, simplify::run);
    }
    true
}

/// Takes the function from [`optimize`] if `optimized`, or else straight from the lifter.
pub fn legalize(f: &mut Builder, optimized: bool, after: Observer<'_>) -> Synchronization {
    let mut run = |name: &str, f: &mut Builder, pass: &dyn Fn(&mut Builder)| {
        pass(f);
        after(name, f);
    };
    if !optimized {
        run("dead", f, &|f| {
            dead::run(f);
            patch(f, None, |f, value| (f[value].op == Op::Launched).then_some(Value::TRUE));
        });
    }
    if optimized {
        run("indexed_params", f, &indexed_params::run);
    }
    run("arguments", f, &arguments::materialize);
    run("polling", f, &polling::run);
    run("expand", f, &|f| {
        let rules = if optimized { simplify_and_expand } else { semantics::expand };
        patch(f, Some(rules), |f, value| f[value].op.is(Traits::LATE).then(|| f.keep(value)));
    });
    run("modes", f, &modes::run);
    if optimized {
        run("shuffles", f, &shuffles::run);
        run("bits", f, &bits::run);
        run("words", f, &words::run);
    }
    run("dead", f, &|f| _ = dead::run(f));
    let (ranges, buffers) = (Ranges::new(f), Buffers::new(f));
    let uniformity = uniformity::mark(f);
    let knowledge = optimized.then_some(Knowledge { ranges: &ranges, buffers: &buffers, uniformity: &uniformity });
    let synchronization = Cell::default();
    run("buffers", f, &|f| buffers.mark_read_only(f));
    run("ordering", f, &|f| synchronization.set(memory_order::run(f, knowledge.as_ref())));
    run("addresses", f, &|f| addresses::run(f, &ranges, optimized));
    run("warp_sync", f, &|f| warp_sync::run(f, knowledge.as_ref()));
    run("members", f, &members::run);
    if optimized {
        run("unroll", f, &|f| unroll::run(f, &ranges));
        run("finish", f, &|f| patch(f, Some(semantics::finish), finish));
    }
    run("dead", f, &|f| _ = dead::run(f));
    synchronization.get()
}

fn simplify_and_expand(f: &mut Builder, op: Op, args: &[Value]) -> Option<Value> {
    semantics::simplify(f, op, args).or_else(|| op.is(Traits::LATE).then(|| semantics::expand(f, op, args)).flatten())
}

fn finish(f: &mut Builder, value: Value) -> Option<Value> {
    signs::fold_in(f, value);
    let node = f[value];
    if semantics::finishes(node.op) { f.improve(&node) } else { None }
}
