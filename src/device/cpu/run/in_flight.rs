//! Global loads and atomics that a schedule has issued and not yet performed, so that later accesses can pass them.
//!
//! As with a hardware scoreboard, an access is performed at the latest when an instruction needs one of its registers or
//! its address, at a fence, barrier or call, and at the end of an iteration.

use super::Machine;
use super::Ran;
use super::access::{Addresses, Shared};
use super::warp::Warp;
use crate::device::cpu::program::{Access, Action, Exchange, Op, Pc, Transfer};
use crate::device::cpu::registers::{Mask, Window, lanes};
use crate::ptx::syntax::Space;

const MAX_IN_FLIGHT: usize = 8;
/// The most passes for which a warp stalls after a write has passed an access, so that others can act on the write.
const MAX_STALL: usize = 96;

#[derive(Default)]
pub struct InFlight {
    pub enabled: bool,
    accesses: Vec<Deferred>,
    stalled_passes: usize,
}

struct Deferred {
    pc: Pc,
    active: Mask,
    window: Window,
    addresses: Addresses,
}

pub enum Issue {
    Execute,
    ExecuteAndYield,
    Deferred,
}

impl InFlight {
    /// Counts one pass, and returns whether the warp must skip it.
    pub fn stall(&mut self) -> bool {
        let stalls = self.stalled_passes > 0;
        self.stalled_passes -= usize::from(stalls);
        stalls
    }
}

fn get_global_access(op: &Op) -> Option<&Access> {
    let Action::Access(access) = &op.action else { return None };
    matches!(access.space, None | Some(Space::Global)).then_some(access)
}

/// Whether the instruction `later`, at `pc`, waits for `earlier` whatever its registers and addresses.
fn drains(earlier: &Access, later: &Op, pc: Pc) -> bool {
    match &later.action {
        Action::Compute(_) | Action::Special(..) => false,
        Action::Access(access) => access.order.is_some_and(|order| order.release),
        // It orders a load only before the warp's own accesses, whose addresses are compared.
        Action::Collective(collective) => {
            collective.exchange == Exchange::Sync && !matches!(earlier.transfer, Transfer::Load)
        }
        Action::Branch { target, .. } => *target <= pc,
        _ => true,
    }
}

fn has_register_hazard(earlier: &Op, later: &Op) -> bool {
    let (Some(earlier), Some(later)) = (&earlier.named, &later.named) else { return false };
    later.sources.iter().chain(&later.targets).any(|reg| earlier.targets.contains(reg))
        || later.targets.iter().any(|reg| earlier.sources.contains(reg))
}

impl Warp {
    /// Performs the accesses that the instruction at `pc` must wait for, and decides whether it executes now.
    pub fn issue(&mut self, pc: Pc, active: Mask, machine: &mut Machine<'_>, shared: &mut Shared) -> Ran<Issue> {
        let (ops, window) = (&machine.program.ops, self.registers.window);
        let op = &ops[pc as usize];
        let access = get_global_access(op).map(|access| (access, self.get_addresses(access)));
        let must_complete = |earlier: &Deferred| {
            let Some(earlier_access) = get_global_access(&ops[earlier.pc as usize]) else { return true };
            let overlaps = |(later, addresses): &(&Access, Addresses)| {
                let (earlier_size, later_size) = (earlier_access.get_size().into(), later.get_size().into());
                let (low, high) = lanes(active)
                    .map(|lane| addresses.of(lane))
                    .fold((u64::MAX, 0), |(low, high), x| (low.min(x), high.max(x)));
                let is_near =
                    |first: &u64| (low.saturating_sub(earlier_size)..high.saturating_add(later_size)).contains(first);
                lanes(earlier.active).map(|lane| earlier.addresses.of(lane)).filter(is_near).any(|first| {
                    let mut seconds = lanes(active).map(|lane| addresses.of(lane));
                    seconds.any(|second| {
                        second.wrapping_sub(first) < earlier_size || first.wrapping_sub(second) < later_size
                    })
                })
            };
            drains(earlier_access, op, pc)
                || has_register_hazard(&ops[earlier.pc as usize], op)
                || access.iter().any(overlaps)
        };
        let completed: Vec<_> = self.in_flight.accesses.extract_if(.., |earlier| must_complete(earlier)).collect();
        // The instruction may compute its address from what they return.
        if !completed.is_empty() {
            for Deferred { pc, active, window, .. } in completed {
                self.registers.window = window;
                let Some(access) = get_global_access(&ops[pc as usize]) else { continue };
                self.access(access, active, 0, machine, shared).map_err(|violation| violation.at(pc, self.index))?;
            }
            self.registers.window = window;
            return self.issue(pc, active, machine, shared);
        }

        let Some(schedule) = machine.schedule.as_mut().filter(|_| self.in_flight.enabled) else {
            return Ok(Issue::Execute);
        };
        let can_defer = |access: &Access| {
            matches!(access.transfer, Transfer::Load | Transfer::Atomic(..))
                && access.space.is_some()
                && !access.order.is_some_and(|order| order.acquire)
        };
        if let Some((access, addresses)) = access
            && can_defer(access)
            && self.in_flight.accesses.len() < MAX_IN_FLIGHT
            && schedule.dice.below(2) == 0
        {
            self.in_flight.accesses.push(Deferred { pc, active, window, addresses });
            return Ok(Issue::Deferred);
        }
        let is_strong = matches!(&op.action, Action::Access(access) if access.order.is_some());
        let is_store = matches!(&op.action, Action::Access(access) if matches!(access.transfer, Transfer::Store));
        if self.in_flight.accesses.is_empty() || !(is_strong || is_store && get_global_access(op).is_some()) {
            return Ok(Issue::Execute);
        }
        self.in_flight.stalled_passes = schedule.dice.below(MAX_STALL);
        Ok(Issue::ExecuteAndYield)
    }
}
