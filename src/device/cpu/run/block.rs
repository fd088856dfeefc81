//! A resident block: takes a turn at running its warps, and tells whether they can ever finish.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::access::Shared;
use super::barrier::{self, Tally};
use super::path::State;
use super::warp::Warp;
use super::{Fault, Machine, Ran, Violation};
use crate::device::cpu::noise::extend_with_garbage;

/// Passes over the warps in a turn.
const PASSES: usize = 64;
/// Turns without a change to memory, after which a block is watched for a cycle.
const QUIET_TURNS: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    Finished,
    Busy,
    /// It only waits for another block's store.
    Idle,
}

/// Brent's cycle detection, over the states in which a block ends its turns while memory stays the same.
#[derive(Default)]
struct Cycle {
    changes: u64,
    turns: u32,
    remembered: Option<u64>,
    found: bool,
}

#[derive(Default)]
pub struct Block {
    pub index: u64,
    warps: Vec<Warp>,
    shared: Shared,
    tallies: [Tally; 16],
    cycle: Cycle,
}

impl Block {
    pub fn start(&mut self, index: u64, machine: &mut Machine<'_>) {
        let threads: u32 = machine.dispatch.block.iter().product();
        (self.index, self.tallies, self.cycle) = (index, Default::default(), Cycle::default());
        self.warps.resize_with(threads.div_ceil(32) as usize, Warp::default);
        for (warp, number) in self.warps.iter_mut().zip(0..) {
            warp.start(index, number, threads - 32 * number, machine);
        }
        self.shared.bytes.clear();
        self.shared.history.clear();
        extend_with_garbage(
            &mut self.shared.bytes,
            machine.program.shared_bytes(machine.dispatch.shared) as usize,
            index,
        );
        if let Some(schedule) = &mut machine.schedule {
            schedule.ordering.start_block(index);
        }
    }

    pub fn turn(&mut self, machine: &mut Machine<'_>) -> Ran<Turn> {
        if self.repeats(machine.changes) {
            return Ok(Turn::Idle);
        }
        let calm = self.cycle.changes == machine.changes && self.cycle.turns >= QUIET_TURNS;
        let (count, mut busy) = (self.warps.len(), false);
        let passes = machine.schedule.as_mut().filter(|_| !calm).map_or(PASSES, |schedule| 1 + schedule.dice.below(8));
        for _ in 0..passes {
            let start = machine.schedule.as_mut().filter(|_| !calm).map_or(0, |schedule| schedule.dice.below(count));
            let mut worked = false;
            for index in (start..count).chain(0..start) {
                if self.warps[index].live != 0 {
                    worked |= self.warps[index].pass(machine, &mut self.shared, calm)?;
                    barrier::settle(&mut self.warps, index, &mut self.tallies, machine)?;
                }
            }
            if self.warps.iter().all(|warp| warp.live == 0) {
                return Ok(Turn::Finished);
            }
            if !self
                .warps
                .iter()
                .flat_map(|warp| &warp.paths)
                .any(|path| matches!(path.state, State::Ready | State::Parked))
            {
                return Err(self.blame("deadlock: threads wait here for others that never come"));
            }
            busy |= worked;
            if !worked {
                break;
            }
        }
        self.watch(machine.changes);
        Ok(if busy && !self.cycle.found { Turn::Busy } else { Turn::Idle })
    }

    fn watch(&mut self, changes: u64) {
        if self.cycle.changes != changes {
            self.cycle = Cycle { changes, ..Cycle::default() };
        }
        self.cycle.turns = self.cycle.turns.saturating_add(1);
        if self.cycle.turns < QUIET_TURNS || self.cycle.found {
            return;
        }
        let mut hasher = FxHasher::default();
        self.tallies.hash(&mut hasher);
        self.warps.iter().for_each(|warp| warp.digest(&mut hasher));
        let state = Some(hasher.finish());
        if state == self.cycle.remembered {
            // Threads parked at a join may be the ones that the loop waits for.
            let freed = self.warps.iter_mut().map(Warp::give_up_a_join).filter(|&freed| freed).count();
            self.cycle.found = freed == 0;
        } else if self.cycle.turns.is_power_of_two() {
            self.cycle.remembered = state;
        }
    }

    /// Whether the block is known to go round the same states for as long as memory does not change.
    pub fn repeats(&self, changes: u64) -> bool {
        self.cycle.found && self.cycle.changes == changes
    }

    /// Runs the block again, since the host or another kernel may have written the memory that it waits on.
    pub fn forget_cycle(&mut self) {
        self.cycle = Cycle::default();
    }

    /// A fault at the thread most likely to be holding up the rest.
    pub fn blame(&self, message: &str) -> Box<Fault> {
        let paths = self.warps.iter().flat_map(|warp| warp.paths.iter().map(move |path| (warp.index, path)));
        let culprit = paths.min_by_key(|(_, path)| match path.state {
            State::Ready => 0,
            State::Meeting(_) => 1,
            _ => 2,
        });
        // A waiting path is already past its instruction.
        let (warp, pc, mask) = culprit.map_or((0, 0, 1), |(warp, path)| {
            (warp, path.pc - u32::from(!matches!(path.state, State::Ready | State::Parked)), path.mask)
        });
        Violation(mask, message.into()).at(pc, warp)
    }
}
