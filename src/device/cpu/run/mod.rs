//! Takes a program and a launch, and runs the grid to its end.
//!
//! Blocks start in ascending order. One runs at a time for as long as it gets anywhere; when every resident block is
//! waiting on memory, more become resident, up to what a GPU would hold. Inside a [`block`], each [`warp`] is a set of
//! [`path`]s: threads that are at the same place and execute together.

mod access;
mod barrier;
mod block;
mod call;
mod collective;
mod in_flight;
mod ordering;
mod path;
mod step;
mod transfer;
mod warp;

use std::sync::MutexGuard;

use super::limits::{MULTIPROCESSORS, RESIDENT_BLOCKS, RESIDENT_THREADS};
use super::memory::{Heap, SharedHeap};
use super::noise::Dice;
use super::program::{Pc, Program};
use super::registers::{Mask, first};
use super::scheduler::Monitor;
use crate::device::{DeviceError, Dispatch, Stats};
use crate::ptx::syntax::quote_line;
use block::{Block, Turn};
use ordering::Ordering;

/// Rounds without a finished block after which another starts, in case the resident ones wait in a way not recognized.
const PATIENCE: u32 = 32;
/// The instructions after which a kernel lets other threads use the heap.
const SLICE_INSTRUCTIONS: u64 = 20_000;
/// The slices after which waiting blocks first run again, even if the others keep the kernel from stalling.
const RETRY_SLICES: u64 = 64;

/// What the builder methods of [`Cpu`](super::Cpu) set.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub seed: Option<u64>,
    pub polling_host: bool,
    pub budget: Option<u64>,
}

/// What every block of a launch shares.
struct Machine<'a> {
    program: &'a Program,
    dispatch: &'a Dispatch<'a>,
    heap: MutexGuard<'a, Heap>,
    /// The parameters, as memory.
    params: Vec<Vec<u8>>,
    schedule: Option<Schedule>,
    issued: u64,
    fences: u64,
    /// Counts the events that can end a wait: a store that changes memory, and a look at the clock.
    changes: u64,
}

struct Schedule {
    dice: Dice,
    ordering: Ordering,
}

/// Why a thread stopped the launch.
struct Fault {
    pc: Pc,
    /// The thread's index in its block.
    thread: u32,
    message: String,
}

type Ran<T> = Result<T, Box<Fault>>;

/// A failure of the instruction at hand, in the first of some lanes.
struct Violation(Mask, String);

impl Violation {
    fn at(self, pc: Pc, warp: u32) -> Box<Fault> {
        Box::new(Fault { pc, thread: warp * 32 + first(self.0) as u32, message: self.1 })
    }
}

/// The position of the `index`th element of a box, with x changing fastest.
fn coordinates(index: u64, extents: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = extents.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

pub fn grid(
    program: &Program,
    dispatch: &Dispatch<'_>,
    shared_heap: &SharedHeap,
    monitor: &mut Monitor<'_>,
    Settings { seed, polling_host, budget }: Settings,
    text: &str,
) -> Result<Stats, DeviceError> {
    let threads: u32 = dispatch.block.iter().product();
    let block_count: u64 = dispatch.grid.into_iter().map(u64::from).product();
    let host_block = polling_host.then(|| block_count - 1);
    let schedule =
        seed.map(|seed| Schedule { dice: Dice::new(seed), ordering: Ordering::new(seed, threads, host_block) });
    let params = dispatch.params.to_vec();
    let mut machine =
        Machine { program, dispatch, heap: shared_heap.lock(), params, schedule, issued: 0, fences: 0, changes: 0 };
    let report = |block: &Block, fault: Box<Fault>| {
        let line = quote_line(text, program.ops[fault.pc as usize].line);
        let (block, thread) =
            (coordinates(block.index, dispatch.grid), coordinates(fault.thread.into(), dispatch.block));
        DeviceError::Fault(format!("{}, at {line}, in block {block:?}, thread {thread:?}", fault.message))
    };

    let mut waiting = (0..block_count).peekable();
    let capacity = (MULTIPROCESSORS * (RESIDENT_THREADS / threads).min(RESIDENT_BLOCKS)) as usize;
    let mut wanted = machine.schedule.as_mut().map_or(1, |schedule| 2 + schedule.dice.below(3));
    let (mut resident, mut finished, mut rounds) = (Vec::<Block>::new(), Vec::<Block>::new(), 0);
    let (mut suspected, mut slice_end, mut slice_count) = (None, SLICE_INSTRUCTIONS, 0u64);
    // What `machine.changes` would be if no thread had changed memory since the last stall.
    let mut unchanged = 0;
    loop {
        if machine.issued >= slice_end {
            drop(machine.heap);
            machine.heap = shared_heap.lock();
            (slice_end, slice_count) = (machine.issued + SLICE_INSTRUCTIONS, slice_count + 1);
            // The interval doubles, so that eventually all blocks can be found to repeat at once.
            if slice_count >= RETRY_SLICES && slice_count.is_power_of_two() {
                resident.iter_mut().filter(|block| block.repeats(machine.changes)).for_each(Block::forget_cycle);
            }
        }
        if monitor.is_cancelled() {
            return Err(DeviceError::Fault("it was cancelled".into()));
        }
        for index in waiting.by_ref().take(wanted.saturating_sub(resident.len())) {
            // A finished block's buffers are used again.
            let mut block = finished.pop().unwrap_or_default();
            block.start(index, &mut machine);
            resident.push(block);
        }
        if resident.is_empty() {
            return Ok(Stats { issued: Some(machine.issued), fences: Some(machine.fences), ..Stats::default() });
        }
        if let Some(schedule) = &mut machine.schedule {
            let first = schedule.dice.below(resident.len());
            resident.rotate_left(first);
        }
        let (mut busy, mut position) = (false, 0);
        rounds += 1;
        while let Some(block) = resident.get_mut(position) {
            let turn = block.turn(&mut machine).map_err(|fault| report(block, fault))?;
            if let Some(budget) = budget.filter(|&budget| machine.issued > budget) {
                return Err(DeviceError::Fault(format!("it ran past its budget of {budget} instructions")));
            }
            busy |= turn != Turn::Idle;
            if turn == Turn::Finished {
                finished.push(resident.remove(position));
                rounds = 0;
            } else {
                position += 1;
            }
        }
        let room = waiting.peek().is_some() && resident.len() < capacity;
        if room && !busy {
            wanted = capacity.min(2 * wanted);
        } else if room && rounds >= PATIENCE * wanted as u32 {
            (wanted, rounds) = (capacity.min(wanted + 1), 0);
        } else if !room
            && resident.iter().all(|block| block.repeats(machine.changes))
            && let Some(block) = resident.iter().min_by_key(|block| block.index)
        {
            if suspected == Some(machine.changes) {
                drop(machine.heap);
                if !monitor.wait_for_retry(machine.changes != unchanged) {
                    return Err(report(block, block.blame("deadlock: this loop can never end")));
                }
                (machine.heap, unchanged) = (shared_heap.lock(), machine.changes);
            }
            // A fence since some block got stuck may have freshened a stale load, so all of them try once more.
            (machine.changes, unchanged, slice_count) = (machine.changes + 1, unchanged + 1, 0);
            suspected = Some(machine.changes);
        }
    }
}
