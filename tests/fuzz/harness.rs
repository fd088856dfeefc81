//! Runs a target on one seed after another, and turns a panic, a hang or a runaway allocation into a named seed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use fastrand::Rng;

/// No input here is over 100 kB. The time allows for a machine that is busy with other things.
const MEMORY: usize = 256 << 20;
const PATIENCE: Duration = Duration::from_secs(120);

static HELD: AtomicUsize = AtomicUsize::new(0);
thread_local!(static SEED: Cell<u64> = const { Cell::new(0) });

/// Refuses to go past [`MEMORY`]. Code that expects refusals reports an error, and any other ends the process.
struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

// SAFETY: every block comes from the system's allocator and goes back to it.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if HELD.load(Ordering::Relaxed).saturating_add(layout.size()) > MEMORY {
            _ = writeln!(io::stderr(), "seed {} was refused {} bytes", SEED.get(), layout.size());
            return std::ptr::null_mut();
        }
        HELD.fetch_add(layout.size(), Ordering::Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Ordering::Relaxed);
        unsafe { System.dealloc(block, layout) }
    }
}

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().expect(name))
}

/// The seed of the case that is running.
pub fn seed() -> u64 {
    SEED.get()
}

/// `target` says how far its input got. Some must get as far as `goal`, or the inputs would test only the first check.
pub fn fuzz(count: u64, goal: &str, target: fn(&mut Rng) -> &'static str) {
    let (first, seconds) = (setting("FUZZ_SEED").unwrap_or(0), setting("FUZZ_SECONDS"));
    let count = setting("FUZZ_COUNT").unwrap_or(if seconds.is_some() { u64::MAX } else { count });
    let (start, (sender, outcomes)) = (Instant::now(), mpsc::channel());
    thread::spawn(move || {
        let in_time = |_: &u64| seconds.is_none_or(|seconds| start.elapsed().as_secs() < seconds);
        for seed in (first..).take(count as usize).take_while(in_time) {
            SEED.set(seed);
            _ = sender.send(panic::catch_unwind(|| target(&mut Rng::with_seed(seed))).ok());
        }
    });
    let (mut tally, mut failed) = (BTreeMap::<_, u64>::new(), Vec::new());
    for seed in first.. {
        match outcomes.recv_timeout(PATIENCE) {
            Ok(Some(outcome)) => *tally.entry(outcome).or_default() += 1,
            Ok(None) => failed.push(seed),
            Err(mpsc::RecvTimeoutError::Timeout) => panic!("FUZZ_SEED={seed} hangs, after {tally:?}"),
            Err(mpsc::RecvTimeoutError::Disconnected) => break,
        }
    }
    println!("{} inputs: {tally:?}", tally.values().sum::<u64>());
    assert!(failed.is_empty(), "repeat each with FUZZ_COUNT=1 and FUZZ_SEED of {failed:?}");
    assert!(count == 1 || tally.contains_key(goal), "no input was {goal}");
}
