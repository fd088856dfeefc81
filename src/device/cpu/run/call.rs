//! Calls and returns. Each frame has its own window of registers, and its own part of each thread's local memory.

use std::rc::Rc;

use super::Violation;
use super::path::{Frame, Path};
use super::step::divergence;
use super::transfer::{get, put};
use super::warp::Warp;
use crate::device::cpu::limits::LOCAL_BYTES;
use crate::device::cpu::memory::LOCAL_START;
use crate::device::cpu::noise::extend_with_garbage;
use crate::device::cpu::program::{Action, Call, Program, Slot};
use crate::device::cpu::registers::{Lane, Mask, Reg, Window, ballot, first, lanes};

const DEEPEST: u32 = 1024;

fn size(slot: &Slot) -> usize {
    match *slot {
        Slot::Value(value) => value.ty.bytes() as usize,
        Slot::Pred(_) => 1,
        Slot::Bytes { size, .. } => size as usize,
    }
}

impl Warp {
    pub fn call(
        &mut self,
        call: &Call,
        uniform: bool,
        active: Mask,
        path: &mut Path,
        program: &Program,
    ) -> Result<(), Violation> {
        let now = self.alike(call.target, active) & self.alike(call.target.high(), active);
        if uniform && now != active {
            return Err(divergence(active & !now));
        }
        let address = u64::read(&self.registers, call.target)[first(now)];
        let Some(&index) = program.addresses.get(&address) else {
            return Err(Violation(now, format!("{address:#x} is not the address of a function")));
        };
        let (callee, caller) = (&program.routines[index], path.frame.clone());
        let fit = |given: &[Slot], wanted: &[Slot]| given.iter().map(size).eq(wanted.iter().map(size));
        if !fit(&call.arguments, &callee.params) || !fit(&call.results, &callee.results) {
            return Err(Violation(now, "the call does not match the function's parameters".into()));
        }
        let start = caller.local.end.next_multiple_of(callee.local_align);
        let local = start..start + callee.local_bytes;
        if local.end > LOCAL_BYTES || caller.depth == DEEPEST {
            return Err(Violation(now, "the call stack overflows".into()));
        }
        self.narrow(path, now, active & !now);
        self.reserve_local(local.end as usize);
        let after =
            |window: Window, size: Window| Window { rows: window.rows + size.rows, preds: window.preds + size.preds };
        let window = after(caller.window, program.routines[caller.routine].registers);
        self.registers.grow(after(window, callee.registers), address);
        let frame = Frame {
            routine: index,
            window,
            local,
            depth: caller.depth + 1,
            caller: Some((caller.clone(), path.pc - 1)),
        };
        self.pass_values((&caller, &call.arguments), (&frame, &callee.params), now);
        self.registers.set_row(Reg::FRAME, &[LOCAL_START + start; 32], now);
        (path.frame, path.pc) = (Rc::new(frame), callee.start);
        Ok(())
    }

    pub fn leave(&mut self, path: &mut Path, program: &Program) {
        let Some((caller, pc)) = path.frame.caller.clone() else { return };
        if let Action::Call(call) = &program.ops[pc as usize].action {
            let results = &program.routines[path.frame.routine].results;
            self.pass_values((&path.frame, results), (&caller, &call.results), path.mask);
        }
        (path.frame, path.pc) = (caller, pc + 1);
    }

    /// Gives each thread at least `bytes` of local memory.
    fn reserve_local(&mut self, bytes: usize) {
        let stride = self.local.len() / 32;
        if bytes > stride {
            let mut local = Vec::new();
            for lane in 0..32 {
                local.extend_from_slice(&self.local[lane * stride..][..stride]);
                extend_with_garbage(&mut local, (lane + 1) * bytes.next_multiple_of(4).max(2 * stride), lane as u64);
            }
            self.local = local;
        }
    }

    /// Copies between the slots of two frames, and leaves the second as the current one.
    fn pass_values(&mut self, from: (&Frame, &[Slot]), to: (&Frame, &[Slot]), mask: Mask) {
        let stride = self.local.len() / 32;
        for (source, target) in from.1.iter().zip(to.1) {
            let size = size(source);
            let at = |frame: &Frame, offset: u32, lane: usize| lane * stride + (frame.local.start + offset) as usize;
            self.registers.window = from.0.window;
            let mut values = match *source {
                Slot::Value(value) => self.registers.values(value),
                Slot::Pred(pred) => std::array::from_fn(|lane| (self.registers.pred(pred) >> lane & 1).into()),
                Slot::Bytes { .. } => [0; 32],
            };
            for lane in lanes(mask) {
                match (*source, *target) {
                    (Slot::Bytes { offset, .. }, Slot::Bytes { offset: target, .. }) => {
                        let start = at(from.0, offset, lane);
                        self.local.copy_within(start..start + size, at(to.0, target, lane));
                    }
                    (Slot::Bytes { offset, .. }, _) => {
                        values[lane] = get(&self.local[at(from.0, offset, lane)..][..size]);
                    }
                    (_, Slot::Bytes { offset, .. }) => {
                        put(&mut self.local[at(to.0, offset, lane)..][..size], values[lane]);
                    }
                    _ => {}
                }
            }
            self.registers.window = to.0.window;
            match *target {
                Slot::Value(value) => self.registers.set_values(value, &values, mask),
                Slot::Pred(pred) => self.registers.set_pred(pred, ballot(|lane| values[lane] != 0), mask),
                Slot::Bytes { .. } => {}
            }
        }
        self.registers.window = to.0.window;
    }
}
