//! The weak memory of a schedule: takes each access and fence, and gives the stale values that loads may see.
//!
//! Memory itself always holds the newest values. Beside it, each word remembers its last write and what that replaced.
//! A load may get the replaced value unless the write could have been ordered before it. That takes a release by the
//! writer since the write, and an acquire by the reader after it has seen a later write, each with a scope that includes
//! both threads. A barrier or `fence.sc` acquires without having seen anything. The condition is necessary but not
//! sufficient, so some races go unseen and no correct program is disturbed.

use rustc_hash::FxHashMap;

use super::transfer::get;
use crate::device::cpu::noise::mix;
use crate::device::cpu::program::{Order, Scope};
use crate::device::cpu::registers::{Mask, lanes};

#[derive(Clone, Copy)]
pub struct WarpId {
    pub block: u64,
    pub warp: u32,
}

#[derive(Clone, Copy, Default)]
struct Word {
    /// When it was last written, and when the value that this replaced was.
    time: u64,
    replaced_time: u64,
    writer: usize,
    /// Absent for a weak write.
    scope: Option<Scope>,
    is_atomic: bool,
    replaced: [u8; 4],
    /// Whether a strong load has missed the write, and whether one has seen it. After that, every thread does.
    missed: bool,
    seen: bool,
    /// One bit for each byte that has been written, and for each that `ld.global.nc` has read.
    written: u8,
    read_only: u8,
}

/// The words of a space that a launch has touched, by address over 4.
#[derive(Default)]
pub struct History(FxHashMap<u64, Word>);

impl History {
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

/// When a thread, or any thread of a warp or block, last acquired and released.
#[derive(Clone, Copy, Default)]
struct Clock {
    acquired: u64,
    released: u64,
    /// The latest write that a strong read has seen.
    seen: u64,
}

struct Clocks {
    seed: u64,
    now: u64,
    warps_in_block: usize,
    /// The block that stands for the host.
    host_block: Option<usize>,
    /// The fences of each thread, of any scope; of each warp, from block scope; of each block, from device scope; and of
    /// the device and the host, of system scope.
    levels: [Vec<Clock>; 4],
}

impl Clocks {
    fn thread(&self, id: WarpId, lane: usize) -> usize {
        (id.block as usize * self.warps_in_block + id.warp as usize) * 32 + lane
    }

    /// A thread's index at each level.
    fn groups(&self, thread: usize) -> [usize; 4] {
        let block = thread / 32 / self.warps_in_block;
        [thread, thread / 32, block, usize::from(Some(block) == self.host_block)]
    }

    /// The narrowest scope that includes both threads.
    fn get_common_scope(&self, a: usize, b: usize) -> Scope {
        let shared_level = self.groups(a).into_iter().zip(self.groups(b)).skip(1).position(|(a, b)| a == b);
        shared_level.map_or(Scope::System, |level| [Scope::Warp, Scope::Block, Scope::Device][level])
    }

    /// The scope that an instruction has in a thread.
    fn widen(&self, thread: usize, scope: Scope) -> Scope {
        if self.groups(thread)[3] == 1 && scope == Scope::Device { Scope::System } else { scope }
    }

    fn may_be_ordered(&self, word: &Word, reader: usize) -> bool {
        let pairs = self.groups(word.writer).into_iter().zip(self.groups(reader));
        word.seen
            || pairs.zip(&self.levels).all(|((writer, reader), clocks)| {
                writer == reader || (clocks[writer].released >= word.time && clocks[reader].acquired >= word.time)
            })
    }

    /// A thread's choice is the same each time that it asks of one write.
    fn picks_stale(&self, word: &Word, reader: usize) -> bool {
        !self.may_be_ordered(word, reader) && mix(self.seed ^ word.time << 20, reader as u64) & 1 != 0
    }
}

pub struct Ordering {
    clocks: Clocks,
    global: History,
}

impl Ordering {
    pub fn new(seed: u64, threads: u32, host_block: Option<u64>) -> Self {
        let (warps_in_block, host_block) = (threads.div_ceil(32) as usize, host_block.map(|block| block as usize));
        let clocks = Clocks { seed, now: 0, warps_in_block, host_block, levels: Default::default() };
        Self { clocks, global: History::default() }
    }

    pub fn start_block(&mut self, block: u64) {
        let [threads, warps, blocks, _] =
            self.clocks.groups(self.clocks.thread(WarpId { block: block + 1, warp: 0 }, 0));
        let sizes = [threads, warps, blocks, 2];
        self.clocks.levels.iter_mut().zip(sizes).for_each(|(clocks, size)| clocks.resize(size, Clock::default()));
    }

    pub fn fence(&mut self, id: WarpId, mask: Mask, order: Order) {
        let now = self.clocks.now;
        for lane in lanes(mask) {
            let thread = self.clocks.thread(id, lane);
            let (groups, scope) = (self.clocks.groups(thread), self.clocks.widen(thread, order.scope));
            // A barrier may have passed on what another thread of the block saw.
            let horizon = if order.sequential { now } else { self.clocks.levels[2][groups[2]].seen };
            for (clocks, group) in self.clocks.levels.iter_mut().zip(groups).take(scope as usize + 1) {
                let clock = &mut clocks[group];
                clock.acquired = clock.acquired.max(if order.acquire { horizon } else { 0 });
                clock.released = if order.release { now } else { clock.released };
            }
        }
    }

    /// A thread that exits counts as arriving at its block's barriers, and so releases as it would there.
    pub fn exit(&mut self, id: WarpId, mask: Mask) {
        self.fence(id, mask, Order { acquire: false, ..Order::both(Scope::Block) });
    }

    /// Begins one instruction's accesses to the region at `start`, which is global unless `shared` is given.
    pub fn watch<'a>(&'a mut self, id: WarpId, start: u64, shared: Option<&'a mut History>) -> Watch<'a> {
        self.clocks.now += 1;
        let first_thread = self.clocks.thread(id, 0);
        Watch {
            clocks: &mut self.clocks,
            words: &mut shared.unwrap_or(&mut self.global).0,
            first_word: start / 4,
            first_thread,
        }
    }
}

pub struct Watch<'a> {
    clocks: &'a mut Clocks,
    words: &'a mut FxHashMap<u64, Word>,
    first_word: u64,
    first_thread: usize,
}

/// The words of a region that an aligned access touches, each with the bytes that it touches there.
fn words(at: usize, size: usize) -> impl Iterator<Item = (usize, u8)> {
    (at / 4..(at + size).div_ceil(4)).map(move |word| (word, ((1 << size.min(4)) - 1) << (at % 4)))
}

impl Watch<'_> {
    /// Notes a write that is about to change `region`. False if `ld.global.nc` has read there.
    pub fn write(
        &mut self,
        region: &[u8],
        at: usize,
        size: usize,
        lane: usize,
        scope: Option<Scope>,
        is_atomic: bool,
    ) -> bool {
        let (time, writer) = (self.clocks.now, self.first_thread + lane);
        let scope = scope.map(|scope| self.clocks.widen(writer, scope));
        words(at, size).all(|(index, bytes)| {
            let word = self.words.entry(self.first_word + index as u64).or_default();
            let replaced = (get(&region[4 * index..region.len().min(4 * index + 4)]) as u32).to_le_bytes();
            let (replaced_time, written) = (word.time, word.written | bytes);
            *word = Word {
                time,
                replaced_time,
                writer,
                scope,
                is_atomic,
                replaced,
                missed: false,
                seen: false,
                written,
                ..*word
            };
            word.read_only & bytes == 0
        })
    }

    /// Notes an `ld.global.nc`. False if the launch has written there.
    pub fn read_only(&mut self, at: usize, size: usize) -> bool {
        words(at, size).all(|(index, bytes)| {
            let word = self.words.entry(self.first_word + index as u64).or_default();
            word.read_only |= bytes;
            word.written & bytes == 0
        })
    }

    /// What a strong load, or an atomic of `atomic_scope`, sees in place of `newest`.
    ///
    /// An atomic misses only another atomic that their scopes do not make indivisible from it. A load misses a write at
    /// most once. It never misses an atomic, nor a strong write of its own block, whose multiprocessor keeps them in order.
    pub fn read_strong(
        &mut self,
        newest: u64,
        at: usize,
        size: usize,
        lane: usize,
        atomic_scope: Option<Scope>,
    ) -> u64 {
        let (reader, key) = (self.first_thread + lane, |index: usize| self.first_word + index as u64);
        let get_word = |(index, _)| self.words.get(&key(index)).copied().unwrap_or_default();
        let first = get_word((at / 4, 0));
        let common = self.clocks.get_common_scope(first.writer, reader);
        let includes_both = first.scope >= Some(common);
        let may_miss = match atomic_scope {
            Some(scope) => first.is_atomic && !(includes_both && self.clocks.widen(reader, scope) >= common),
            None => !first.missed && !(includes_both && (first.is_atomic || common <= Scope::Block)),
        };
        // A strong read does not tear.
        let is_one_write = first.time != 0 && words(at, size).map(get_word).all(|word| word.time == first.time);
        let misses = may_miss && is_one_write && self.clocks.picks_stale(&first, reader);
        let value = if misses { self.stale(newest, at, size, lane) } else { newest };
        let block = self.clocks.groups(reader)[2];
        if first.time == 0 {
            // The host or another kernel may have written it, after anything that this launch has done.
            self.clocks.levels[2][block].seen = self.clocks.now;
        }
        for (index, _) in words(at, size) {
            if let Some(word) = self.words.get_mut(&(self.first_word + index as u64)) {
                (word.missed, word.seen) = (word.missed || misses, word.seen || !misses && word.writer != reader);
                let clock = &mut self.clocks.levels[2][block];
                clock.seen = clock.seen.max(if misses { word.replaced_time } else { word.time });
            }
        }
        value
    }

    /// What a weak load sees in place of `newest`.
    pub fn stale(&self, newest: u64, at: usize, size: usize, lane: usize) -> u64 {
        let (mut value, reader) = (newest.to_le_bytes(), self.first_thread + lane);
        for ((index, _), part) in words(at, size).zip(value[..size].chunks_mut(4)) {
            if let Some(word) = self.words.get(&(self.first_word + index as u64))
                && self.clocks.picks_stale(word, reader)
            {
                part.copy_from_slice(&word.replaced[at % 4..][..part.len()]);
            }
        }
        u64::from_le_bytes(value)
    }
}
