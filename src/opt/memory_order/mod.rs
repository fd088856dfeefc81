//! Preserves the order of memory accesses that AMD's hardware guarantees, wherever something can observe it.
//!
//! RDNA code does not say which accesses are atomic, or which waits are releases. So this pass starts from the
//! hardware's guarantees:
//!
//! 1. A wave's LDS accesses happen in order. In CU mode, so do its global accesses, as its workgroup sees them.
//! 2. An access that a wait covers is complete before any later one begins. Every read counts as covered.
//! 3. A barrier, or a write that another wave reads, passes that order on to the other wave.
//!
//! An order can be observed only through a read of a write that races with it. There are two levels:
//!
//! | Level | Observer | Found by |
//! |---|---|---|
//! | Workgroup | A read that another wave's write may race with, between two barriers | [`races`] |
//! | Device | An acquire, marked load or returning atomic of this kernel, or one of [`Observers`] | [`reads`] |
//!
//! Each access is classified once, which sets its PTX semantics and the [`Step`] by which it demands earlier accesses to
//! be ordered and leaves itself pending. [`fences`] solves that dataflow problem, and puts a fence just before each
//! access whose demand is pending. A load that the next write [depends](dependencies) on is never pending.
//!
//! ```text
//! st.b32 {global} data                st.b32 {global relaxedgpu} data
//! wait_for_stores              =>     fence.release.gpu
//! st.b32 {global} flag                st.b32 {global relaxedgpu} flag
//! ```

mod dependencies;
mod fences;
mod races;
mod reads;

use super::flow::LoopForest;
use super::provenance::{LOADED, compute_provenance};
use super::sharing::Knowledge;
use super::waiting::polls_global_memory;
use crate::ir::{Access, Function, Node, Op, Semantics, Space, Table, Traits, Value};
use crate::{Observers, Synchronization};
use dependencies::{Completion, find_completions};
pub use fences::is_fence;
use fences::{Step, insert_fences, pending::*};
use races::{Race, find_races};

pub fn run(f: &mut Function, knowledge: Option<&Knowledge<'_>>) -> Synchronization {
    let effects = f.with_traits(Traits::IMPURE);
    let accesses: Vec<_> = effects.iter().copied().filter(|&value| is_shared_access(&f[value])).collect();
    let (informative, loops) = (reads::find_informative_reads(f, &accesses), LoopForest::new(f));
    let acquires = |&&value: &&Value| {
        f[value].op == Op::AcquireDevice || informative[value] && f[value].access().space.reaches(Space::Global)
    };
    let observes = effects.iter().any(|value| acquires(&value));
    let waits = observes && polls_global_memory(f);
    let synchronization = Synchronization { observes, waits, loads_pointers: loads_pointers(f, &accesses) };

    let mut flags =
        accesses.iter().filter(acquires).map(|&value| [Access::BASE, Access::OFFSET].map(|at| f[value][at]));
    let is_invariant = |base| f.node(base).is_none_or(|base| loops.innermost[base.block()].is_none());
    let has_one_flag = flags.next().is_some_and(|first| is_invariant(first[0]) && flags.all(|flag| flag == first));

    let mut classifier = Classifier {
        has_one_flag,
        has_group_acquire: effects.array_windows().any(|&[earlier, later]| {
            f[later].op == Op::AcquireWorkgroup && !matches!(f[earlier].op, Op::BarSync | Op::BarrierSync)
        }),
        f,
        races: find_races(f, &accesses, &informative, knowledge),
        informative,
        completions: Table::new(0, Completion::InOrder),
        observed: observes || f.frame.observers != Observers::None,
        has_acquire: effects.iter().any(|&value| f[value].op == Op::AcquireDevice),
    };
    let is_ordered_write = |value| {
        classifier.observed && classifier.publishes(value)
            || classifier.races[value].global_data && f[value].op.is(Traits::WRITES)
    };
    if effects.iter().any(|&value| is_ordered_write(value)) {
        let is_point = |value| is_ordered_write(value) || classifier.signals_workgroup(value);
        classifier.completions = find_completions(f, &loops, is_point);
    }
    let steps: Vec<_> = effects.iter().map(|&value| (value, classifier.get_step(value))).collect();
    let updated: Vec<_> = accesses.iter().map(|&value| (value, classifier.get_access(value).pack())).collect();
    updated.into_iter().for_each(|(value, access)| f[value].attr = access);
    insert_fences(f, &loops, &steps);
    synchronization
}

/// Whether a node accesses memory that other threads can reach.
fn is_shared_access(node: &Node) -> bool {
    node.op.is(Traits::ACCESS) && node.access().space != Space::Local
}

/// The beginning of a compare-and-swap loop represents its end too.
pub fn ends_update(op: Op) -> bool {
    matches!(op, Op::EndUpdateB32 | Op::EndUpdateB64)
}

/// Whether the instruction of an access is marked as coherent, or for an atomic, as returning a value.
fn is_marked(access: Access) -> bool {
    access.strong && access.semantics == Semantics::Plain
}

fn loads_pointers(f: &Function, accesses: &[Value]) -> bool {
    let provenance = compute_provenance(f);
    let mut nodes = accesses.iter().map(|&value| &f[value]);
    // An address that comes from no pointer at all was built from integers.
    let is_unknown = |sources| sources & LOADED != 0 || sources == 0;
    nodes.any(|node| node.access().space.reaches(Space::Global) && is_unknown(provenance[node[Access::BASE]]))
}

fn select(condition: bool, pending: Pending) -> Pending {
    if condition { pending } else { 0 }
}

struct Classifier<'a> {
    f: &'a Function,
    informative: Table<bool>,
    races: Table<Race>,
    completions: Table<Completion>,
    /// Whether anything can observe order at the device level.
    observed: bool,
    /// Whether the kernel invalidates the device-level cache. Only then can its unmarked loads observe a release.
    has_acquire: bool,
    /// The same for the workgroup's cache, other than as part of a barrier.
    has_group_acquire: bool,
    /// Whether all reads that may observe a release have one address in each thread, so that coherence orders them.
    has_one_flag: bool,
}

impl Classifier<'_> {
    /// Whether a node is a global write that may complete a release at the device level.
    fn publishes(&self, value: Value) -> bool {
        let (node, access) = (&self.f[value], self.f[value].access());
        if node.op == Op::Call {
            return node.get_call_effects().writes_global && !self.f.frame.scoped;
        }
        node.op.is(Traits::WRITES)
            && access.space.reaches(Space::Global)
            && (!self.f.frame.scoped || access.strong || node.op.is_atomic() || ends_update(node.op))
    }

    /// Whether a node is a write that may pass this wave's order on to another wave through its compute unit.
    fn signals_workgroup(&self, value: Value) -> bool {
        self.f[value].op.is(Traits::WRITES) && self.is_flag_in_unit(value)
    }

    /// Whether an access may be a flag that its compute unit keeps in order with the wave's other accesses.
    fn is_flag_in_unit(&self, value: Value) -> bool {
        let race = self.races[value];
        race.lds_flag || race.global_flag && self.f.frame.cu_mode
    }

    fn get_access(&self, value: Value) -> Access {
        let (op, access, race) = (self.f[value].op, self.f[value].access(), self.races[value]);
        let reaches_host = self.f.frame.observers == Observers::Host && access.space.reaches(Space::Global);
        let semantics = if op.is_atomic() || ends_update(op) {
            if reaches_host { Semantics::RelaxedSys } else { Semantics::Plain }
        } else if self.is_acquire_load(value) {
            Semantics::AcquireCta
        } else if self.observed && self.publishes(value) && !race.lds_flag {
            if reaches_host { Semantics::RelaxedSys } else { Semantics::RelaxedGpu }
        } else if access.strong || race.lds_flag || race.global_flag {
            Semantics::Volatile
        } else {
            Semantics::Plain
        };
        // ptxas moves a read-only load past fences.
        let may_move = self.completions[value] == Completion::InOrder || !self.has_outside_observers();
        let races = self.is_flag_in_unit(value);
        Access { semantics, read_only: access.read_only && may_move, races, ..access }
    }

    fn has_outside_observers(&self) -> bool {
        self.f.frame.observers != Observers::None
    }

    /// In CU mode, an unmarked global load may read a flag.
    fn is_acquire_load(&self, value: Value) -> bool {
        self.f[value].op.is_load() && self.races[value].global_flag && !self.f[value].access().strong
    }

    fn get_step(&self, value: Value) -> Step {
        let (node, cu_mode) = (&self.f[value], self.f.frame.cu_mode);
        let step = Step::default();
        match node.op {
            Op::WaitForStores => Step { completes: GLOBAL_STORES, ..step },
            Op::WaitForLds => Step { completes: LDS_STORES, ..step },
            Op::AcquireDevice => Step { completes: DEVICE_READ, generates: ACQUIRE, ..step },
            Op::AcquireWorkgroup => Step { completes: GROUP_FLAG_READ | LDS_FLAG_READ, ..step },
            Op::BarSync | Op::BarrierSync | Op::BarrierRedOrPred => Step {
                demands: LOAD | select(self.has_acquire, ACQUIRE),
                completes: select(cu_mode, GLOBAL_STORES),
                clears: GROUP | STORED_LOAD,
                // Waves that meet at one instruction have all come along the paths that lead to it.
                sends: node.op != Op::BarSync,
                receives: node.op != Op::BarSync,
                ..step
            },
            Op::Call => self.get_call_step(value),
            op if is_shared_access(node) && !ends_update(op) => {
                let mut step = self.get_workgroup_step(value);
                if self.observed {
                    self.add_device_step(value, &mut step);
                }
                step
            }
            _ => step,
        }
    }

    /// The callees order their own accesses, which are all unmarked and global. So nothing may be pending before them.
    fn get_call_step(&self, call: Value) -> Step {
        let effects = self.f[call].get_call_effects();
        let releases = select(self.publishes(call), RELEASE | LOAD | STORED_LOAD);
        let (loads, stores) = (select(self.observed, LOAD), select(self.observed, DEVICE_STORES));
        Step {
            demands: select(effects.accesses_global(), GROUP_ACQUIRE | select(self.has_acquire, ACQUIRE) | releases),
            generates: select(effects.reads_global, GROUP_LOAD | loads)
                | select(effects.writes_global, GROUP_STORES | stores),
            ..Step::default()
        }
    }

    /// NVIDIA's shared memory performs a warp's volatile accesses in order, so those need no fence among themselves.
    fn get_workgroup_step(&self, value: Value) -> Step {
        let (op, cu_mode) = (self.f[value].op, self.f.frame.cu_mode);
        let Race { lds_flag, global_flag, global_data } = self.races[value];
        let (writes, reads) = (op.is(Traits::WRITES), op.is_load() || self.informative[value]);
        // In WGP mode, the device level orders two global accesses.
        let in_unit = self.is_flag_in_unit(value);
        let is_read_pending = global_data && op.is(Traits::READS) && !self.is_acquire_load(value);
        // In WGP mode, a later global load is ordered only by an invalidation.
        let needs_no_marker = cu_mode || self.completions[value] == Completion::Late;
        let returns = op.is_atomic() && self.f[value].access().strong;
        Step {
            demands: select(writes && (global_flag || lds_flag && op.is_atomic()), LDS_RELEASE)
                | select(reads && global_flag, LDS_SEQUENCE)
                | select(writes && in_unit, GROUP_RELEASE | GROUP_LOAD)
                | select(reads && in_unit, GROUP_SEQUENCE)
                | select(in_unit, GROUP_FLAG_READ)
                | select(global_data, GROUP_ACQUIRE),
            generates: select(writes && lds_flag, LDS_STORES)
                | select(writes && global_data, if returns { GROUP_RELEASE | GROUP_SEQUENCE } else { GROUP_STORES })
                | select(reads && lds_flag, if needs_no_marker { GROUP_ACQUIRE } else { LDS_FLAG_READ })
                | select(is_read_pending && op.is_load() && self.completions[value] != Completion::InOrder, GROUP_LOAD)
                | select(is_read_pending && reads && global_flag, GROUP_FLAG_READ),
            clears: 0,
            completes: select(writes && in_unit && cu_mode, DEVICE_STORES),
            sends: writes && in_unit,
            receives: reads && in_unit,
        }
    }

    fn add_device_step(&self, value: Value, step: &mut Step) {
        let (op, access) = (self.f[value].op, self.f[value].access());
        step.demands |= select(step.sends, LOAD | STORED_LOAD | select(self.has_acquire, ACQUIRE));
        if !access.space.reaches(Space::Global) || access.read_only && !self.has_outside_observers() {
            return;
        }
        let (observes, publishes) = (self.informative[value], self.publishes(value));
        step.demands |= select(publishes, RELEASE | LOAD | STORED_LOAD)
            | select(observes, SEQUENCE)
            | select(self.has_acquire || observes && op.is_load() && !self.has_one_flag, ACQUIRE);
        step.generates |= select(observes, DEVICE_READ | ACQUIRE | select(self.has_acquire, RELEASE));
        let completed = RELEASE | select(publishes, SEQUENCE);
        step.generates |= match self.completions[value] {
            Completion::InOrder if op.is_load() => 0,
            Completion::Stored if op.is_load() => STORED_LOAD,
            _ if op.is_load() => LOAD,
            // An atomic is complete once its result is there, but PTX lets a weak load miss it without a fence.
            Completion::InOrder if op.is_atomic() && access.strong && !self.has_acquire && !self.has_group_acquire => 0,
            // These are counted with the loads.
            _ if op.is_atomic() && access.strong || access.scalar => completed,
            _ => get_issued(completed),
        };
    }
}
