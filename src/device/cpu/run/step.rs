//! Takes a path and executes its instructions until it must wait or let others run.

use super::access::Shared;
use super::in_flight::Issue;
use super::path::{Path, State};
use super::warp::Warp;
use super::{Machine, Ran, Violation, coordinates};
use crate::device::cpu::limits::MULTIPROCESSORS;
use crate::device::cpu::program::{Action, Op, Pc, Scope, Special};
use crate::device::cpu::registers::{Mask, Reg, Row, Typed, ballot, first, per_lane};

/// Trips that read the same addresses and change no memory, after which a loop is taken to be waiting.
const POLLS: u32 = 8;

/// How long a path may run.
#[derive(Clone, Copy)]
pub struct Budget {
    pub instructions: u32,
    /// Backward branches.
    trips: u32,
}

impl Budget {
    pub const LONG: Self = Self { instructions: u32::MAX, trips: 64 };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Worked,
    /// In a loop that waits for another thread's store.
    Polling,
}

impl Warp {
    pub fn run(
        &mut self,
        path: &mut Path,
        machine: &mut Machine<'_>,
        shared: &mut Shared,
        mut budget: Budget,
    ) -> Ran<Pause> {
        let ops = &machine.program.ops[..];
        let (mut stop, mut polls, mut last_trip) = (path.stop(), 0, (0, 0));
        self.registers.window = path.frame.window;
        self.polled = 0;
        while budget.instructions > 0 {
            let pc = path.pc;
            if pc == stop {
                path.state = State::Parked;
                break;
            }
            let op = &ops[pc as usize];
            let active = path.mask & self.registers.pred(op.guard);
            budget.instructions -= 1;
            machine.issued += u64::from(op.counted);
            path.pc += 1;
            if active == 0 {
                continue;
            }
            if machine.schedule.is_some() {
                match self.issue(pc, active, machine, shared)? {
                    Issue::Execute => {}
                    Issue::Deferred => continue,
                    Issue::ExecuteAndYield => budget.instructions = 0,
                }
            }
            if let Action::Compute(compute) = &op.action {
                compute(&mut self.registers, active);
                continue;
            }
            self.execute(op, active, path, machine, shared).map_err(|violation| violation.at(pc, self.index))?;
            if path.state != State::Ready || path.mask == 0 {
                break;
            }
            stop = path.stop();
            if path.pc <= pc {
                let trip = (std::mem::take(&mut self.polled), machine.changes);
                polls += u32::from(trip.0 != 0 && trip == last_trip);
                (last_trip, budget.trips) = (trip, budget.trips - 1);
                if polls == POLLS {
                    return Ok(Pause::Polling);
                } else if budget.trips == 0 {
                    break;
                }
            }
        }
        Ok(Pause::Worked)
    }

    /// Executes `op` in the `active` lanes of a path whose program counter is already past it.
    #[inline]
    fn execute(
        &mut self,
        op: &Op,
        active: Mask,
        path: &mut Path,
        machine: &mut Machine<'_>,
        shared: &mut Shared,
    ) -> Result<(), Violation> {
        if op.uniform && active != path.mask {
            return Err(divergence(active));
        }
        match &op.action {
            Action::Compute(compute) => compute(&mut self.registers, active),
            &Action::Special(special, target) => self.special(special, target, active, machine),
            Action::Access(access) => self.access(access, active, path.frame.local.end, machine, shared)?,
            &Action::Fence(order) => {
                machine.fences += u64::from(order.scope >= Scope::Device);
                self.order(order, active, machine);
            }
            Action::Collective(collective) => self.meet(collective, active, path, machine)?,
            Action::Barrier(barrier) => self.arrive(barrier, active, path)?,
            &Action::Branch { target, join } => self.send(path, active, target, join),
            Action::Switch { index, targets, join } => {
                let indices = *self.registers.row(*index);
                let beyond = active & ballot(|lane| indices[lane] as usize >= targets.len());
                if beyond != 0 {
                    let message = format!("index {} is past the {} targets", indices[first(beyond)], targets.len());
                    return Err(Violation(beyond, message));
                }
                let mut rest = active;
                while rest != 0 {
                    let same = self.alike(*index, rest);
                    if op.uniform && same != active {
                        return Err(divergence(active & !same));
                    }
                    self.send(path, same, targets[indices[first(rest)] as usize], *join);
                    rest &= !same;
                }
            }
            Action::Call(call) => self.call(call, op.uniform, active, path, machine.program)?,
            Action::Leave => self.leave(path, machine.program),
            Action::Exit => {
                self.live &= !active;
                path.mask &= !active;
                if let Some(schedule) = &mut machine.schedule {
                    schedule.ordering.exit(self.id(), active);
                }
            }
            Action::Trap => return Err(Violation(active, "trap".into())),
        }
        Ok(())
    }

    /// Sends some threads of a path to `target`, to meet the others at `join`.
    fn send(&mut self, path: &mut Path, mask: Mask, target: Pc, join: Pc) {
        if mask == path.mask {
            path.pc = target;
        } else {
            path.meet_at(join);
            self.paths.push(path.split_off(mask, target));
        }
    }

    /// Those of `among` whose register equals the first one's.
    pub fn alike(&self, reg: Reg, among: Mask) -> Mask {
        let row = self.registers.row(reg);
        let wanted = row[first(among)];
        among & ballot(|lane| row[lane] == wanted)
    }

    /// Narrows a path to the threads that execute its last instruction now. Those in `later` execute it afterwards,
    /// the rest skip it, and all meet after it.
    pub fn narrow(&mut self, path: &mut Path, now: Mask, later: Mask) {
        let (next, skipping) = (path.pc, path.mask & !now & !later);
        for (mask, target) in [(skipping, next), (later, next - 1)] {
            if mask != 0 {
                self.send(path, mask, target, next);
            }
        }
    }

    /// One coordinate of each thread's place in its block.
    fn thread_coordinate(&self, block: [u32; 3], axis: usize) -> Row {
        let (stride, extent) = (block[..axis].iter().product::<u32>(), block[axis]);
        let (mut within, mut value) = (self.index * 32 % stride, self.index * 32 / stride % extent);
        if stride == 1 && value + 32 <= extent {
            return per_lane(|lane| value + lane as u32);
        }
        // Counting up is much faster than dividing in each lane.
        let mut row = [0; 32];
        for slot in &mut row {
            (*slot, within) = (value, within + 1);
            if within == stride {
                (within, value) = (0, if value + 1 == extent { 0 } else { value + 1 });
            }
        }
        row
    }

    fn special(&mut self, special: Special, target: Typed, mask: Mask, machine: &mut Machine<'_>) {
        let dispatch = machine.dispatch;
        let uniform: u64 = match special {
            Special::Thread(axis) => {
                return self.registers.set_row(target.reg, &self.thread_coordinate(dispatch.block, axis), mask);
            }
            Special::Lane(f) => return self.registers.set_row(target.reg, &per_lane(|lane| f(lane as u32)), mask),
            Special::BlockSize(axis) => dispatch.block[axis].into(),
            Special::Block(axis) => coordinates(self.block, dispatch.grid)[axis].into(),
            Special::GridSize(axis) => dispatch.grid[axis].into(),
            Special::Warp => self.index.into(),
            Special::Multiprocessor => self.block % u64::from(MULTIPROCESSORS),
            Special::DynamicShared => dispatch.shared.into(),
            Special::TotalShared => machine.program.shared_bytes(dispatch.shared),
            Special::Clock(shift) => {
                machine.changes += 1;
                (machine.issued + machine.changes) >> shift
            }
        };
        self.registers.set_values(target, &[uniform; 32], mask);
    }
}

pub fn divergence(lanes: Mask) -> Violation {
    Violation(lanes, "the threads of a warp disagree at a `.uni` instruction".into())
}
