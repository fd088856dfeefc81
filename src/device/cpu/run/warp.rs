//! A warp's state, and the order in which its paths run.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use super::access::Shared;
use super::in_flight::InFlight;
use super::path::{Frame, Path, State, merge_into};
use super::step::{Budget, Pause};
use super::{Machine, Ran};
use crate::device::cpu::memory::LOCAL_START;
use crate::device::cpu::noise::extend_with_garbage;
use crate::device::cpu::registers::{Mask, Reg, Registers, Window};

/// The most paths into which a schedule splits a warp. Each one repeats the warp's work.
const DRIFTING_PATHS: usize = 4;
/// Passes after which parked threads go on alone, in case the others wait for them in a way not recognized.
const PATIENCE: u32 = 1 << 12;

#[derive(Default)]
pub struct Warp {
    pub block: u64,
    pub index: u32,
    /// The threads that exist and have not exited.
    pub live: Mask,
    pub paths: Vec<Path>,
    pub registers: Registers,
    /// Each thread's local memory, one after another.
    pub local: Vec<u8>,
    /// The sum of the addresses that strong loads and atomics have read since the last backward branch.
    pub polled: u64,
    /// Passes since a join was last completed.
    passes: u32,
    pub in_flight: InFlight,
}

impl Warp {
    pub fn start(&mut self, block: u64, index: u32, threads: u32, machine: &Machine<'_>) {
        let entry = &machine.program.routines[0];
        let (salt, window) = (block << 5 | u64::from(index), Window::default());
        (self.block, self.index, self.live, self.passes) = (block, index, Mask::MAX >> (32 - threads.min(32)), 0);
        self.in_flight = InFlight::default();
        self.registers.rows.clear();
        self.registers.preds.clear();
        self.registers.constants = machine.program.constants.clone();
        self.registers.window = window;
        self.registers.grow(entry.registers, salt);
        *self.registers.row_mut(Reg::FRAME) = [LOCAL_START; 32];
        self.local.clear();
        extend_with_garbage(&mut self.local, 32 * entry.local_bytes.next_multiple_of(4) as usize, salt);
        let frame = Rc::new(Frame { routine: 0, window, local: 0..entry.local_bytes, depth: 0, caller: None });
        self.paths = vec![Path { pc: entry.start, mask: self.live, state: State::Ready, frame, join: None }];
    }

    /// Runs each ready path once. Tells whether any did more than wait on memory.
    ///
    /// A `calm` pass makes no random choices, so that a block that is stuck comes back to the same state.
    pub fn pass(&mut self, machine: &mut Machine<'_>, shared: &mut Shared, calm: bool) -> Ran<bool> {
        if self.in_flight.stall() {
            return Ok(true);
        }
        self.in_flight.enabled = machine.schedule.is_some() && !calm;
        let (mut pending, mut busy, mut polling) = (self.ready(), false, false);
        while let Some(position) = self.paths.iter().position(|p| p.state == State::Ready && p.mask & pending != 0) {
            let mut path = self.paths.remove(position);
            pending &= !path.mask;
            let mut budget = Budget::LONG;
            if let Some(schedule) = machine.schedule.as_mut().filter(|_| !calm) {
                budget.instructions = 1 + schedule.dice.below(4) as u32 + (1 << schedule.dice.below(8)) / 2;
                let strays = path.mask & schedule.dice.roll() as Mask;
                if self.paths.len() + 1 < DRIFTING_PATHS
                    && strays != 0
                    && strays != path.mask
                    && schedule.dice.below(3) == 0
                {
                    self.paths.push(path.split_off(strays, path.pc));
                }
            }
            let pause = self.run(&mut path, machine, shared, budget)?;
            polling |= pause == Pause::Polling;
            busy |= pause != Pause::Polling;
            self.file(path);
            self.settle(machine)?;
        }
        self.passes += 1;
        if self.ready() == 0 || (polling && !busy) || self.passes >= PATIENCE {
            busy |= self.give_up_a_join();
        }
        Ok(busy)
    }

    fn ready(&self) -> Mask {
        self.paths.iter().filter(|path| path.state == State::Ready).fold(0, |mask, path| mask | path.mask)
    }

    /// Puts back a path that has stopped running.
    fn file(&mut self, path: Path) {
        match (path.state, &path.join) {
            _ if path.mask == 0 => {}
            (State::Ready, _) => self.paths.push(path),
            (State::Parked, Some(join)) => {
                join.missing.set(join.missing.get() & !path.mask);
                merge_into(&mut self.paths, path);
            }
            _ => merge_into(&mut self.paths, path),
        }
    }

    /// Lets go the paths for which everyone has arrived or exited.
    fn settle(&mut self, machine: &mut Machine<'_>) -> Ran<()> {
        for path in self.paths.iter_mut().filter(|path| path.state == State::Parked) {
            if path.join.as_ref().is_none_or(|join| join.missing.get() & self.live == 0) {
                path.unpark();
                self.passes = 0;
            }
        }
        self.complete_meetings(machine)
    }

    /// Reconvergence is only an optimization, and since sm_70 it must not hold up progress. Lets one parked path go.
    pub fn give_up_a_join(&mut self) -> bool {
        self.passes = 0;
        self.paths.iter_mut().rfind(|path| path.state == State::Parked).map(Path::unpark).is_some()
    }

    /// Everything on which the warp's future depends, apart from memory.
    pub fn digest(&self, hasher: &mut impl Hasher) {
        self.paths.iter().for_each(|path| (path.pc, path.mask, path.state, path.frame.depth).hash(hasher));
        self.registers.rows.as_flattened().hash(hasher);
        self.registers.preds.hash(hasher);
    }
}
