//! A block's sixteen barriers. A warp arrives once all of its live threads have, and exited warps are not waited for.

use super::path::{Path, State};
use super::warp::Warp;
use super::{Machine, Ran, Violation};
use crate::device::cpu::program::{Action, Barrier, Order, Pc, Program, Reduce, Scope, Slot};
use crate::device::cpu::registers::{Mask, first};

/// What has arrived at one barrier since it last completed.
#[derive(Clone, Copy, Default, Hash)]
pub struct Tally {
    /// One bit a warp.
    warps: u32,
    /// How many warps it waits for, where that is not the whole block.
    expected: Option<u32>,
    /// The first instruction to arrive, and whether it is aligned.
    instruction: Option<(Pc, bool)>,
    threads: u32,
    votes: u32,
}

fn awaited<'a>(path: &Path, program: &'a Program) -> Option<&'a Barrier> {
    if let Action::Barrier(barrier) = &program.ops[path.pc as usize - 1].action { Some(barrier) } else { None }
}

impl Warp {
    pub fn arrive(&mut self, barrier: &Barrier, active: Mask, path: &mut Path) -> Result<(), Violation> {
        let value = |reg| self.registers.row(reg)[first(active)];
        let id = value(barrier.id);
        if id >= 16 || self.alike(barrier.id, active) != active {
            return Err(Violation(active, "a barrier's number must be below 16, and the same in a whole warp".into()));
        }
        if barrier.threads.map(value).is_some_and(|threads| threads == 0 || threads % 32 != 0) {
            return Err(Violation(active, "a barrier's thread count must be a positive multiple of 32".into()));
        }
        self.narrow(path, active, 0);
        path.state = State::Arriving(id);
        Ok(())
    }

    /// Counts the warp in, if all its threads are at one barrier.
    fn check_in(&mut self, tallies: &mut [Tally; 16], machine: &mut Machine<'_>) -> Ran<Option<u32>> {
        let Some(state @ State::Arriving(id)) = self.paths.first().map(|path| path.state) else { return Ok(None) };
        if self.paths.iter().any(|path| path.state != state) {
            return Ok(None);
        }
        let (tally, mut waits) = (&mut tallies[id as usize], false);
        if tally.expected.is_some() {
            // Warps that meet by count may do so at different instructions.
            tally.instruction = None;
        }
        for path in &mut self.paths {
            let Some(barrier) = awaited(path, machine.program) else { continue };
            let (pc, aligned) = *tally.instruction.get_or_insert((path.pc - 1, barrier.aligned));
            if pc != path.pc - 1 && (aligned || barrier.aligned) {
                let line = machine.program.ops[pc as usize].line;
                let message = format!("threads are at different aligned barriers: others wait at line {line}");
                return Err(Violation(path.mask, message).at(path.pc - 1, self.index));
            }
            self.registers.window = path.frame.window;
            tally.expected = barrier.threads.map(|reg| self.registers.row(reg)[first(path.mask)] / 32);
            if let Some((_, input, _)) = barrier.reduction {
                tally.threads += path.mask.count_ones();
                tally.votes += (path.mask & self.registers.pred(input)).count_ones();
            }
            waits |= barrier.waits;
            path.state = State::Arrived(id);
        }
        tally.warps |= 1 << self.index;
        self.order(Order { acquire: false, ..Order::both(Scope::Block) }, self.live, machine);
        if !waits {
            let paths = std::mem::take(&mut self.paths);
            self.resume(paths);
        }
        Ok(Some(id))
    }

    fn pass_barrier(&mut self, tally: Tally, machine: &mut Machine<'_>) {
        let paths = std::mem::take(&mut self.paths);
        for path in &paths {
            self.registers.window = path.frame.window;
            match awaited(path, machine.program).and_then(|barrier| barrier.reduction) {
                Some((_, _, Slot::Value(target))) => self.registers.set_row(target.reg, &[tally.votes; 32], path.mask),
                Some((reduce, _, Slot::Pred(target))) => {
                    let holds = if reduce == Reduce::And { tally.votes == tally.threads } else { tally.votes > 0 };
                    self.registers.set_pred(target, Mask::from(holds).wrapping_neg(), path.mask);
                }
                _ => {}
            }
        }
        self.order(Order::both(Scope::Block), self.live, machine);
        self.resume(paths);
    }
}

/// Takes account of what one warp has just done, and lets go the warps of each barrier that this completes.
pub fn settle(warps: &mut [Warp], moved: usize, tallies: &mut [Tally; 16], machine: &mut Machine<'_>) -> Ran<()> {
    let ids = match warps[moved].check_in(tallies, machine)? {
        Some(id) => id..id + 1,
        None if warps[moved].live == 0 => 0..16,
        None => return Ok(()),
    };
    for id in ids {
        let tally = tallies[id as usize];
        let everyone = || warps.iter().all(|warp| warp.live == 0 || tally.warps >> warp.index & 1 != 0);
        if tally.warps != 0 && (tally.expected.is_some_and(|count| tally.warps.count_ones() >= count) || everyone()) {
            tallies[id as usize] = Tally::default();
            let waiting = |warp: &&mut Warp| warp.paths.first().is_some_and(|path| path.state == State::Arrived(id));
            warps.iter_mut().filter(waiting).for_each(|warp| warp.pass_barrier(tally, machine));
        }
    }
    Ok(())
}
