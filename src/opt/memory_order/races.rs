//! Finds the accesses that may race with another wave of the workgroup: those that [`Sharing`] cannot tell apart, with
//! no barrier between them.
//!
//! Where all waves meet at the same barrier instructions, two accesses are concurrent only if both can be reached from
//! one barrier, or from the entry, without passing another. Otherwise any two may be.

use super::super::flow::{backward, forward};
use super::super::sharing::{Kinds, Knowledge, Peers, Sharing};
use crate::ir::{Function, Op, Space, Table, Traits, Value};

#[derive(Clone, Copy, Default)]
pub struct Race {
    /// It is one end of a race between a write and a read that may observe it: in LDS, or in global memory.
    pub lds_flag: bool,
    pub global_flag: bool,
    /// It may race in global memory, and so may be what a flag protects.
    pub global_data: bool,
}

/// Returns no race at all if no wave can observe another.
pub fn find_races(
    f: &Function,
    accesses: &[Value],
    informative: &Table<bool>,
    knowledge: Option<&Knowledge<'_>>,
) -> Table<Race> {
    // In WGP mode an unmarked global load may be served by a stale cache, unless a loop polls it.
    let observes = |value: Value, space: Space| {
        let (op, access) = (f[value].op, f[value].access());
        let is_coherent = space == Space::Shared || f.frame.cu_mode || access.strong;
        access.space.reaches(space) && (informative[value] || op.is_load() && is_coherent)
    };
    let may_observe = |&value: &Value| observes(value, Space::Shared) || observes(value, Space::Global);
    if f.frame.max_threads <= 32 || !accesses.iter().any(may_observe) {
        return Table::new(0, Race::default());
    }

    let sharing = Sharing::new(f, knowledge, Peers::Waves);
    let get_observing_kinds = |value: Value| {
        let mask_if = |space, mask: Kinds| if observes(value, space) { mask } else { 0 };
        sharing.kinds(value) & (mask_if(Space::Shared, sharing.in_lds) | mask_if(Space::Global, !sharing.in_lds))
    };
    let get_writing_kinds = |value: Value| if f[value].op.is(Traits::WRITES) { sharing.kinds(value) } else { 0 };
    let observing = accesses.iter().fold(0, |set, &value| set | get_observing_kinds(value));
    let writing = accesses.iter().fold(0, |set, &value| set | get_writing_kinds(value));

    let (mut races, mut has_flag) = (f.table(Race::default()), false);
    for_each_interval(f, accesses, &sharing, |value, concurrent| {
        let is_flag_in = |space: Kinds| {
            sharing.conflict(concurrent & writing, get_observing_kinds(value) & space)
                || sharing.conflict(concurrent & observing, get_writing_kinds(value) & space)
        };
        let (lds_flag, global_flag) = (is_flag_in(sharing.in_lds), is_flag_in(!sharing.in_lds));
        let global_data = sharing.conflict(concurrent, sharing.kinds(value) & !sharing.in_lds);
        races[value] = Race { lds_flag, global_flag, global_data };
        has_flag |= lds_flag || global_flag;
    });
    if has_flag { races } else { Table::new(0, Race::default()) }
}

/// Calls `visit` with each access, and the kinds of the accesses that another wave may make at the same time.
fn for_each_interval(f: &Function, accesses: &[Value], sharing: &Sharing, mut visit: impl FnMut(Value, Kinds)) {
    let barriers = f.matching(|node| matches!(node.op, Op::BarSync | Op::BarrierSync));
    if barriers.is_empty() || barriers.iter().any(|&barrier| f[barrier].op != Op::BarSync) {
        let all = f.with_traits(Traits::IMPURE).into_iter().fold(0, |set, value| set | sharing.kinds(value));
        return accesses.iter().for_each(|&value| visit(value, all));
    }
    // The kinds that follow each barrier, and the entry, until the next barrier.
    let (mut following, mut following_entry) = (f.table(0), 0);
    backward(f, |block, later| {
        let earlier = f.blocks[block].body.iter().rev().fold(later, |later, &value| {
            if f[value].op != Op::BarSync {
                return later | sharing.kinds(value);
            }
            following[value] = later;
            0
        });
        following_entry = if block == 0 { earlier } else { following_entry };
        earlier
    });
    let mut concurrent = f.table(0);
    forward(f, |block, before| {
        f.blocks[block].body.iter().fold(if block == 0 { following_entry } else { before }, |kinds, &value| {
            concurrent[value] = kinds;
            if f[value].op == Op::BarSync { following[value] } else { kinds }
        })
    });
    accesses.iter().for_each(|&value| visit(value, concurrent[value]));
}
