//! Protects the loads whose memory another wave may change while they run.
//!
//! - A load that a loop may wait on becomes volatile, or ptxas would hoist it.
//! - A scalar load that may race is made by one thread, since all threads must have the same scalars. It may race if it
//!   is marked or polled, if the kernel has a global atomic, or if the kernel stores through the same pointer.

use std::cell::LazyCell;

use super::provenance::compute_provenance;
use super::rewrite::patch;
use super::waiting::Waiting;
use crate::ir::{Access, Builder, Function, Op, Semantics, Space, Traits, Value};

pub fn run(f: &mut Builder) {
    let effects = f.with_traits(Traits::IMPURE);
    let polled = Waiting::new(f, &effects).polled;
    // `strong` without `Volatile` is left to mean that the instruction itself is marked.
    for &load in &effects {
        if polled[load] && f[load].op.is_load() && !f[load].access().strong {
            f[load].attr = Access { strong: true, semantics: Semantics::Volatile, ..f[load].access() }.pack();
        }
    }
    let loads = find_racing_scalar_loads(f, &effects);
    if loads.is_empty() {
        return;
    }
    let mut races = f.table(false);
    loads.into_iter().for_each(|load| races[load] = true);
    patch(f, None, |f, value| {
        let node = f[value];
        (node.op == Op::LdB32 && races[value] || node.op == Op::Extract && races[node[0]]).then(|| {
            let word = f.keep(value);
            f.op(Op::FirstLane, &[word, Value::TRUE])
        })
    });
}

fn find_racing_scalar_loads(f: &Function, effects: &[Value]) -> Vec<Value> {
    let nodes = effects.iter().map(|&value| &f[value]);
    let writes = nodes.filter(|node| node.op.is(Traits::WRITES) && node.access().space.reaches(Space::Global));
    // The writes on the other side of a call may be to any address.
    let writes_anywhere = f.frame.is_callee
        || writes.clone().any(|node| node.op.is_atomic())
        || effects.iter().any(|&value| f[value].get_call_effects().writes_global);
    let provenance = LazyCell::new(|| compute_provenance(f));
    let stored = LazyCell::new(|| writes.fold(0, |set, node| set | provenance[node[Access::BASE]]));
    let may_race = |&load: &Value| {
        let (node, access) = (&f[load], f[load].access());
        node.op.is_load()
            && access.scalar
            && (writes_anywhere || access.strong || provenance[node[Access::BASE]] & *stored != 0)
    };
    effects.iter().copied().filter(may_race).collect()
}
