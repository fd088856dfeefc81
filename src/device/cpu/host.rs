//! What the executor can observe of the host's threads, and how it shares memory with them.

use std::fs;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

/// Linux's id of a thread.
pub type ThreadId = u32;

/// A thread that only another thread can wake, and its counts of context switches.
#[derive(PartialEq, Eq)]
pub struct SleepingThread(ThreadId, Vec<String>);

/// Returns 0 where the system has no `/proc`.
pub fn get_thread_id() -> ThreadId {
    fn read_thread_id() -> ThreadId {
        let link = fs::read_link("/proc/thread-self").ok();
        link.and_then(|link| link.file_name()?.to_str()?.parse().ok()).unwrap_or(0)
    }
    thread_local! {
        static THREAD_ID: ThreadId = read_thread_id();
    }
    THREAD_ID.with(|&id| id)
}

/// The process's threads but the excluded ones, if each is known to wait on a futex with no timeout, as it does for a
/// join, a mutex or a condition variable.
pub fn list_sleeping_threads(is_excluded: impl Fn(ThreadId) -> bool) -> Option<Vec<SleepingThread>> {
    let futex_call = match std::env::consts::ARCH {
        "x86_64" => Some("202"),
        "aarch64" => Some("98"),
        _ => None,
    };
    let mut threads = Vec::new();
    for entry in fs::read_dir("/proc/self/task").ok()? {
        let directory = entry.ok()?.path();
        let id = directory.file_name()?.to_str()?.parse().ok()?;
        if is_excluded(id) {
            continue;
        }
        // The call's number and its arguments, of which the fourth is the timeout.
        let call = fs::read_to_string(directory.join("syscall")).ok()?;
        let status = fs::read_to_string(directory.join("status")).ok()?;
        let mut fields = call.split(' ');
        if fields.next() != futex_call || fields.nth(3) != Some("0x0") || !status.contains("State:\tS") {
            return None;
        }
        threads.push(SleepingThread(id, status.lines().filter(|line| line.contains("ctxt")).map(Into::into).collect()));
    }
    Some(threads)
}

/// Replaces a little-endian value of up to 8 bytes, atomically with respect to the host. Returns the old value, and
/// whether the new one differs. An unchanged value is not written, so this is also an atomic load.
pub fn update_atomically(cell: &mut [u8], update: impl Fn(u64) -> u64) -> (u64, bool) {
    let (size, pointer) = (cell.len(), cell.as_mut_ptr());
    let replace = |old: u64| Some(update(old) & u64::MAX >> (64 - 8 * size)).filter(|&new| new != old);
    macro_rules! update_as {
        ($atomic:ty, $integer:ty) => {{
            // SAFETY: `cell` has the size and the alignment of the type.
            let atomic = unsafe { <$atomic>::from_ptr(pointer.cast()) };
            let step = |old| replace(<$integer>::from_le(old).into()).map(|new| (new as $integer).to_le());
            let result = atomic.try_update(SeqCst, SeqCst, step);
            (<$integer>::from_le(result.unwrap_or_else(|old| old)).into(), result.is_ok())
        }};
    }
    match (size, pointer.addr() % size) {
        (2, 0) => update_as!(AtomicU16, u16),
        (4, 0) => update_as!(AtomicU32, u32),
        (8, 0) => update_as!(AtomicU64, u64),
        // One byte, or the executor's own memory: the host's is aligned as the access is.
        _ => {
            let old = cell.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
            (old, replace(old).map(|new| cell.copy_from_slice(&new.to_le_bytes()[..size])).is_some())
        }
    }
}
