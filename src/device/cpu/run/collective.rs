//! Warp-wide instructions. Threads wait until every live member is at one of the same kind with the same mask, though
//! not necessarily at the same one; then their operands are gathered, combined and handed back.

use smallvec::{SmallVec, smallvec};

use super::path::{Path, State, merge_into};
use super::warp::Warp;
use super::{Machine, Ran, Violation};
use crate::device::cpu::math::matrix::distribute;
use crate::device::cpu::noise::mix;
use crate::device::cpu::program::{Action, Collective, Exchange, Order, Program, Scope, Shuffle};
use crate::device::cpu::registers::{Mask, Row, Window, ballot, blend, extend, first, lanes, per_lane};

/// Threads at one instruction of a meeting.
type Party<'a> = (&'a Collective, Window, Mask);

/// The instruction at which a path waits, and its member mask.
fn awaited<'a>(path: &Path, program: &'a Program) -> Option<(&'a Collective, Mask)> {
    let State::Meeting(members) = path.state else { return None };
    let Action::Collective(collective) = &program.ops[path.pc as usize - 1].action else { return None };
    Some((collective, members))
}

impl Warp {
    pub fn meet(
        &mut self,
        collective: &Collective,
        active: Mask,
        path: &mut Path,
        machine: &mut Machine<'_>,
    ) -> Result<(), Violation> {
        let masks = *self.registers.row(collective.members);
        let (mut rest, mut incomplete) = (active, 0);
        while rest != 0 {
            let (members, group) = (masks[first(rest)], self.alike(collective.members, rest));
            if group & !members != 0 {
                return Err(Violation(
                    group & !members,
                    format!("the thread is not in its member mask {members:#010x}"),
                ));
            }
            if members & self.live == group {
                self.exchange(&[(collective, path.frame.window, group)], machine)?;
            } else {
                incomplete |= group;
            }
            rest &= !group;
        }
        if incomplete != 0 {
            let now = self.alike(collective.members, incomplete);
            self.narrow(path, now, incomplete & !now);
            path.state = State::Meeting(masks[first(now)]);
        }
        Ok(())
    }

    pub fn complete_meetings(&mut self, machine: &mut Machine<'_>) -> Ran<()> {
        let program = machine.program;
        let kind = |path: &Path| awaited(path, program).map(|(collective, members)| (collective.exchange, members));
        loop {
            let arrived =
                |meeting| self.paths.iter().filter(|p| kind(p) == Some(meeting)).fold(0, |all, p| all | p.mask);
            let complete =
                self.paths.iter().filter_map(kind).find(|&meeting| arrived(meeting) == meeting.1 & self.live);
            let Some(meeting) = complete else { return Ok(()) };
            let paths: Vec<Path> = self.paths.extract_if(.., |path| kind(path) == Some(meeting)).collect();
            let pc = paths[0].pc - 1;
            if is_aligned(meeting.0)
                && let Some(stray) = paths.iter().find(|path| path.pc != paths[0].pc)
            {
                let message = "the threads of a warp are at different `.aligned` instructions".into();
                return Err(Violation(stray.mask, message).at(stray.pc - 1, self.index));
            }
            let party = |path: &Path| Some((awaited(path, program)?.0, path.frame.window, path.mask));
            let parties: Vec<Party<'_>> = paths.iter().filter_map(party).collect();
            self.exchange(&parties, machine).map_err(|violation| violation.at(pc, self.index))?;
            self.resume(paths);
        }
    }

    /// Lets paths that have just met go on, together where they can.
    pub fn resume(&mut self, paths: Vec<Path>) {
        let mut merged = Vec::new();
        paths.into_iter().for_each(|path| merge_into(&mut merged, Path { state: State::Ready, ..path }));
        self.paths.append(&mut merged);
    }

    fn exchange(&mut self, parties: &[Party<'_>], machine: &mut Machine<'_>) -> Result<(), Violation> {
        let model = parties[0].0;
        let count = parties.iter().map(|party| party.0.inputs.len()).max().unwrap_or(0);
        let mut inputs: SmallVec<[Row; 3]> = smallvec![[0; 32]; count];
        let (mut present, mut votes) = (0, 0);
        for &(collective, window, mask) in parties {
            self.registers.window = window;
            inputs.iter_mut().zip(&collective.inputs).for_each(|(row, &reg)| blend(row, self.registers.row(reg), mask));
            present |= mask;
            votes |= mask & self.registers.pred(collective.condition);
        }
        if is_aligned(model.exchange) && present != Mask::MAX {
            return Err(Violation(present, "a matrix instruction needs all 32 threads of the warp".into()));
        }
        if model.exchange == Exchange::Sync {
            self.order(Order::both(Scope::Warp), present, machine);
            return Ok(());
        }
        let mut outputs: SmallVec<[Row; 1]> = smallvec![[0; 32]; model.outputs.len()];
        let flags = combine(model.exchange, present, votes, &inputs, &mut outputs);
        for &(collective, window, mask) in parties {
            self.registers.window = window;
            outputs.iter().zip(&collective.outputs).for_each(|(row, &reg)| self.registers.set_row(reg, row, mask));
            self.registers.set_pred(collective.flag, flags, mask);
        }
        Ok(())
    }
}

fn is_aligned(exchange: Exchange) -> bool {
    matches!(exchange, Exchange::Mma(_) | Exchange::Distribute { .. })
}

/// Fills `outputs`, and gives the predicate result.
fn combine(exchange: Exchange, present: Mask, votes: Mask, inputs: &[Row], outputs: &mut [Row]) -> Mask {
    let everywhere = |truth: bool| if truth { Mask::MAX } else { 0 };
    let matching =
        |lane: usize| inputs.iter().fold(present, |same, row| same & ballot(|other| row[other] == row[lane]));
    match exchange {
        Exchange::Sync => {}
        Exchange::All => return everywhere(votes == present),
        Exchange::Any => return everywhere(votes != 0),
        Exchange::Uniform => return everywhere(votes == present || votes == 0),
        Exchange::Ballot => outputs[0] = [votes; 32],
        Exchange::MatchAny => outputs[0] = per_lane(matching),
        Exchange::MatchAll => {
            let agreed = everywhere(matching(first(present)) == present);
            outputs[0] = [present & agreed; 32];
            return agreed;
        }
        Exchange::Reduce(reduce, ty) => {
            let values = lanes(present).map(|lane| extend(inputs[0][lane].into(), ty));
            outputs[0] = [values.reduce(|a, b| reduce.apply(a, b, ty)).unwrap_or(0) as u32; 32];
        }
        Exchange::Shuffle(mode) => {
            let mut valid = 0;
            for lane in lanes(present) {
                let source = source_lane(mode, lane as u32, inputs[1][lane], inputs[2][lane]);
                valid |= Mask::from(source.is_some()) << lane;
                let source = source.map_or(lane, |source| source as usize);
                let garbage = || mix(inputs[0][lane].into(), source as u64) as u32;
                outputs[0][lane] = if present >> source & 1 != 0 { inputs[0][source] } else { garbage() };
            }
            return valid;
        }
        Exchange::Mma(mma) => mma.apply(inputs, outputs),
        Exchange::Distribute { transpose } => distribute(inputs, transpose, outputs),
    }
    0
}

/// The lane that a shuffle reads, if it is in range.
fn source_lane(mode: Shuffle, lane: u32, operand: u32, control: u32) -> Option<u32> {
    let (operand, segment) = (operand & 31, control >> 8 & 31);
    let bound = lane & segment | control & 31 & !segment;
    let source = match mode {
        Shuffle::Up => return lane.checked_sub(operand).filter(|&source| source >= bound),
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => lane & segment | operand & !segment,
    };
    (source <= bound).then_some(source)
}
