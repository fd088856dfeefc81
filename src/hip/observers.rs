//! Chooses who may observe each launch, so that a kernel runs without fences unless something can tell.
//!
//! The host can observe a kernel that may reach pinned, registered or managed memory. Another kernel can observe it only
//! if that one acquires, and runs on another stream at the same time. If such an observer is already queued, the launch
//! gets its fences. If it comes later, it is ordered after the launches that have none.
//!
//! That order cannot deadlock. A launch goes without fences only while no queued work may wait, and before any such work
//! is queued, an event marks the end of those launches. So all that precedes the event finishes by itself.

use std::sync::Arc;

use rdna2ptx::device::{Argument, DeviceError, Event, Queues, Work};
use rdna2ptx::{Observers, Synchronization};

use crate::allocations::Allocations;
use crate::api::stream::{self, Stream};
use crate::handles::Handle;

type Result<T> = std::result::Result<T, DeviceError>;

/// One handle names a different stream in each thread, if it is `hipStreamPerThread`.
#[derive(Clone)]
pub struct StreamKey {
    pub stream: Arc<Stream>,
    thread: Option<libc::pid_t>,
}

impl StreamKey {
    pub fn new(handle: Handle) -> crate::error::Result<Self> {
        // SAFETY: this call has no preconditions. Unlike `thread::current`, it also works while a thread exits.
        let thread = (handle == stream::PER_THREAD).then(|| unsafe { libc::gettid() });
        Ok(Self { stream: stream::get(handle)?, thread })
    }
}

impl PartialEq for StreamKey {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.stream, &other.stream) && self.thread == other.thread
    }
}

/// For each stream, an event after its last piece of work of some kind.
#[derive(Default)]
struct Marks(Vec<(StreamKey, Event)>);

impl Marks {
    fn record(&mut self, queues: &dyn Queues, key: &StreamKey) -> Result<()> {
        if let Some((_, event)) = self.0.iter().find(|(other, _)| other == key) {
            return queues.record(&key.stream.queue, event);
        }
        self.drop_finished(queues, |_| true);
        let event = queues.event(false)?;
        queues.record(&key.stream.queue, &event)?;
        self.0.push((key.clone(), event));
        Ok(())
    }

    /// Queries the events of the streams that `select` accepts, and returns whether any is still pending.
    fn drop_finished(&mut self, queues: &dyn Queues, select: impl Fn(&StreamKey) -> bool) -> bool {
        // A fault ends all work, and a later call reports it.
        self.0.retain(|(key, event)| !select(key) || !queues.is_done(Work::Event(event)).unwrap_or(true));
        self.0.iter().any(|(key, _)| select(key))
    }
}

#[derive(Default)]
pub struct ObserverTracker {
    /// The streams with launches that have no fences and no mark after them yet, and the marks.
    unmarked: Vec<StreamKey>,
    unfenced: Marks,
    observers: Marks,
    waiters: Marks,
}

impl ObserverTracker {
    /// A stream that is destroyed lives on until it is marked.
    const MAX_UNMARKED: usize = 16;

    /// Prepares for a launch on `key`, and returns the observers that its translation must serve.
    pub fn begin_launch(&mut self, queues: &dyn Queues, key: &StreamKey, kernel: Synchronization) -> Result<Observers> {
        if !kernel.observes {
            let may_be_observed = self.waiters.drop_finished(queues, |_| true)
                || self.observers.drop_finished(queues, |other| other != key);
            return Ok(if may_be_observed { Observers::Kernels } else { Observers::None });
        }
        self.mark_unfenced(queues, |other| kernel.waits || other != key)?;
        self.unfenced.drop_finished(queues, |other| other != key);
        let mut others = self.unfenced.0.iter().filter(|(other, _)| other != key);
        others.try_for_each(|(_, event)| queues.follow(&key.stream.queue, event))?;
        // A kernel that observes has its fences for its own sake.
        Ok(Observers::None)
    }

    /// Tracks the launch that was just queued, with the observers that it was translated for.
    pub fn end_launch(
        &mut self,
        queues: &dyn Queues,
        key: &StreamKey,
        kernel: Synchronization,
        observers: Observers,
    ) -> Result<()> {
        if kernel.waits {
            self.waiters.record(queues, key)?;
        }
        if kernel.observes {
            self.observers.record(queues, key)?;
        } else if observers == Observers::None && !self.unmarked.contains(key) {
            self.unmarked.push(key.clone());
            // No other thread can record an event on a per-thread stream.
            let is_full = self.unmarked.len() > Self::MAX_UNMARKED;
            self.mark_unfenced(queues, |other| is_full || other.thread.is_some())?;
        }
        Ok(())
    }

    /// Calls `submit`, which queues host code on `key`. That may block until a later launch has run.
    pub fn track_host_code<T>(&mut self, queues: &dyn Queues, key: &StreamKey, submit: impl FnOnce() -> T) -> T {
        // After a fault these fail, and a callback must still be queued.
        let _ = self.mark_unfenced(queues, |_| true);
        let result = submit();
        let _ = self.waiters.record(queues, key);
        result
    }

    fn mark_unfenced(&mut self, queues: &dyn Queues, select: impl Fn(&StreamKey) -> bool) -> Result<()> {
        self.unmarked.extract_if(.., |key| select(key)).try_for_each(|key| self.unfenced.record(queues, &key))
    }
}

/// Whether an argument may point to memory that the host can access too.
pub fn passes_host_memory(allocations: &Allocations, args: &[Argument]) -> bool {
    let points_to_host = |arg: &Argument| match arg {
        &Argument::Buffer(pointer) => allocations.may_point_to_host(pointer),
        Argument::Value(bytes) => {
            let words = bytes.windows(8).step_by(4).filter_map(|word| word.try_into().ok());
            words.map(u64::from_le_bytes).any(|word| allocations.may_point_to_host(word))
        }
        Argument::Lds(_) => false,
    };
    allocations.has_host_memory() && args.iter().any(points_to_host)
}
