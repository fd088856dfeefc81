//! Threads of a warp that execute together, and the record of where they are to meet the others.

use std::cell::Cell;
use std::rc::Rc;

use crate::device::cpu::program::{NOWHERE, Pc};
use crate::device::cpu::registers::{Mask, Window};

/// One activation of a routine.
pub struct Frame {
    pub routine: usize,
    pub window: Window,
    /// The frame's bytes in each thread's local memory.
    pub local: std::ops::Range<u32>,
    pub depth: u32,
    /// The calling frame and instruction.
    pub caller: Option<(Rc<Frame>, Pc)>,
}

/// Made when threads part, and shared by just those threads. Equal program counters alone never merge paths.
pub struct Join {
    pc: Pc,
    depth: u32,
    /// The threads that have not arrived.
    pub missing: Cell<Mask>,
    pub outer: Option<Rc<Join>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum State {
    Ready,
    /// At its join.
    Parked,
    /// At a warp-wide instruction, with this member mask.
    Meeting(Mask),
    /// At a barrier, waiting for the rest of its warp.
    Arriving(u32),
    /// At a barrier, waiting for other warps.
    Arrived(u32),
}

#[derive(Clone)]
pub struct Path {
    pub pc: Pc,
    pub mask: Mask,
    pub state: State,
    pub frame: Rc<Frame>,
    pub join: Option<Rc<Join>>,
}

impl Path {
    /// The instruction of the current frame at which this path waits for others.
    pub fn stop(&self) -> Pc {
        self.join.as_ref().filter(|join| join.depth == self.frame.depth).map_or(NOWHERE, |join| join.pc)
    }

    /// Arranges for all the threads of this path to meet at `pc`, however they part before it.
    pub fn meet_at(&mut self, pc: Pc) {
        if pc != NOWHERE && pc != self.stop() {
            let (depth, missing) = (self.frame.depth, Cell::new(self.mask));
            self.join = Some(Rc::new(Join { pc, depth, missing, outer: self.join.take() }));
        }
    }

    /// Moves some threads to a path of their own.
    pub fn split_off(&mut self, mask: Mask, pc: Pc) -> Self {
        self.mask &= !mask;
        Self { pc, mask, ..self.clone() }
    }

    /// Whether two paths have the same future.
    pub fn can_merge(&self, other: &Self) -> bool {
        let join = |path: &Self| path.join.as_ref().map(Rc::as_ptr);
        (self.pc, self.state, join(self)) == (other.pc, other.state, join(other))
            && Rc::ptr_eq(&self.frame, &other.frame)
    }

    /// Goes on from the join, with or without the threads that are missing.
    pub fn unpark(&mut self) {
        self.state = State::Ready;
        self.join = self.join.take().and_then(|join| join.outer.clone());
    }
}

/// Adds a path to a list, as part of another if it can be.
pub fn merge_into(paths: &mut Vec<Path>, path: Path) {
    match paths.iter_mut().find(|other| other.can_merge(&path)) {
        Some(other) => other.mask |= path.mask,
        None => paths.push(path),
    }
}
