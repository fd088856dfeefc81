//! Tracks queued work that may wait for something that the host has yet to do.
//!
//! On a GPU, loading a module waits for all queued work. That deadlocks if the work waits for the launch that needs the
//! module, so the launcher then runs a generic variant that it loaded earlier.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::{DeviceError, Event, Queues, Stream, Work};

/// Most work that may wait only waits for itself, and ends soon. Work that outlasts this is treated as blocked.
const TIMEOUT: Duration = Duration::from_millis(200);
const POLL_INTERVAL: Duration = Duration::from_micros(100);

/// An event after each such piece of work, oldest first, and the time at which it counts as blocked.
#[derive(Default)]
pub(super) struct Waiters(VecDeque<(Event, Instant)>);

impl Waiters {
    /// Tracks the work that was last added to `stream`.
    pub fn track(&mut self, queues: &dyn Queues, stream: &Stream) -> Result<(), DeviceError> {
        self.drop_finished(queues);
        match queues.event(false).and_then(|event| queues.record(stream, &event).map(|()| event)) {
            Err(DeviceError::Fault(_)) => Ok(()),
            event => event.map(|event| self.0.push_back((event, Instant::now() + TIMEOUT))),
        }
    }

    /// Waits for the tracked work until its timeout. Returns whether it has finished.
    pub fn wait_until_finished(&mut self, queues: &dyn Queues) -> bool {
        loop {
            self.drop_finished(queues);
            match self.0.front() {
                None => return true,
                Some(&(_, deadline)) if Instant::now() >= deadline => return false,
                Some(_) => std::thread::sleep(POLL_INTERVAL),
            }
        }
    }

    /// A fault ends all work, and a later call reports it.
    fn drop_finished(&mut self, queues: &dyn Queues) {
        while let Some((event, _)) = self.0.front()
            && queues.is_done(Work::Event(event)).unwrap_or(true)
        {
            self.0.pop_front();
        }
    }
}
