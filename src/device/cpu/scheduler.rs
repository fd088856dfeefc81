//! Orders the executor's queued work, runs it on worker threads, and detects when none of it can ever finish.
//!
//! Each piece of work is a task, which becomes ready when the tasks before it have finished. Every ready task gets a
//! thread, since it may wait for any other. Kernels still execute one at a time, in slices, under the heap's lock.
//!
//! A kernel whose loops repeat with memory unchanged is stalled, and retries whenever it is woken. The `epoch` counts
//! the events that could end a stall. It is a deadlock if every task stalls again in an epoch that began with all
//! of them stalled and every host thread blocked, and no host thread has run since.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::host::{SleepingThread, ThreadId, get_thread_id, list_sleeping_threads};
use super::memory::lock;
use crate::device::DeviceError;

/// The host writes memory without notice, so a stalled kernel also retries this often.
const RETRY_INTERVAL: Duration = Duration::from_millis(1);
/// A worker exits after this long without a task.
const IDLE_TIMEOUT: Duration = Duration::from_millis(200);

type Result<T> = std::result::Result<T, DeviceError>;
/// Ascends in the order of submission.
pub type TaskId = u64;
/// Receives an error if earlier work has failed.
pub type Action = Box<dyn FnOnce(Result<&mut Monitor<'_>>) -> Result<()> + Send>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum StreamKey {
    Default,
    /// Is ordered with the default stream.
    Blocking(usize),
    Independent(usize),
}

/// Which thread may run a task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Affinity {
    /// The submitting thread, if the task is ready. It never blocks.
    Submitter,
    /// A thread that waits for it, which saves a context switch and needs no new thread.
    Waiter,
    /// Only a worker.
    Worker,
}

struct Task {
    /// `None` once it has started.
    action: Option<Action>,
    affinity: Affinity,
    stream: Option<StreamKey>,
    /// The unfinished tasks that it waits for, and those that wait for it.
    predecessors: Vec<TaskId>,
    successors: Vec<TaskId>,
}

#[derive(Default)]
struct State {
    last_id: TaskId,
    /// The unfinished tasks.
    tasks: BTreeMap<TaskId, Task>,
    /// The last task of each stream, if it is unfinished.
    tails: FxHashMap<StreamKey, TaskId>,
    ready: BTreeSet<TaskId>,
    /// Each running task, and the epoch in which its last stalled attempt began.
    running: FxHashMap<TaskId, Option<u64>>,
    /// Each host thread in [`Scheduler::wait`], and the task that it waits for or runs.
    awaited: Vec<(ThreadId, TaskId)>,
    workers: Vec<ThreadId>,
    idle_worker_count: usize,
    epoch: u64,
    /// The last epoch that began with no thread able to proceed, and the host's other threads at that time.
    suspicion: Option<(u64, Vec<SleepingThread>)>,
    fault: Option<DeviceError>,
}

#[derive(Default)]
pub struct Scheduler {
    state: Mutex<State>,
    task_ready: Condvar,
    task_finished: Condvar,
    /// Set once running kernels should stop: after a fault, or when the device is dropped.
    is_cancelled: AtomicBool,
}

/// A running kernel's connection to the scheduler.
pub struct Monitor<'a> {
    scheduler: &'a Scheduler,
    id: TaskId,
    /// The epoch in which the current attempt began.
    epoch: u64,
    /// Whether the host's other threads are assumed to do nothing that the kernel waits for.
    ignores_host: bool,
}

impl State {
    /// The tasks that the next one in `stream` must follow.
    fn get_predecessors(&self, stream: StreamKey) -> Vec<TaskId> {
        use StreamKey::{Blocking, Default};
        let is_ordered =
            |other| other == stream || matches!((stream, other), (Default, Blocking(_)) | (Blocking(_), Default));
        self.tails.iter().filter(|tail| is_ordered(*tail.0)).map(|tail| *tail.1).collect()
    }

    fn insert(&mut self, task: Task) -> TaskId {
        (self.last_id, self.epoch) = (self.last_id + 1, self.epoch + 1);
        let id = self.last_id;
        for predecessor in &task.predecessors {
            self.tasks.entry(*predecessor).and_modify(|earlier| earlier.successors.push(id));
        }
        self.tails.extend(task.stream.map(|stream| (stream, id)));
        self.ready.extend(task.predecessors.is_empty().then_some(id));
        self.tasks.insert(id, task);
        id
    }

    fn remove(&mut self, id: TaskId) {
        self.running.remove(&id);
        self.epoch += 1;
        let Some(task) = self.tasks.remove(&id) else { return };
        if let Some(stream) = task.stream.filter(|stream| self.tails.get(stream) == Some(&id)) {
            self.tails.remove(&stream);
        }
        for successor in task.successors {
            if let Some(later) = self.tasks.get_mut(&successor) {
                later.predecessors.retain(|&predecessor| predecessor != id);
                self.ready.extend(later.predecessors.is_empty().then_some(successor));
            }
        }
    }

    fn get_status(&self) -> Result<()> {
        self.fault.clone().map_or(Ok(()), Err)
    }

    /// If no host thread can proceed: a value that stays equal for as long as none of them runs.
    fn get_host_snapshot(&self) -> Option<Vec<SleepingThread>> {
        if self.awaited.is_empty() || self.awaited.iter().any(|(_, id)| !self.tasks.contains_key(id)) {
            return None;
        }
        let is_ours = |thread| self.workers.contains(&thread) || self.awaited.iter().any(|waiter| waiter.0 == thread);
        list_sleeping_threads(is_ours)
    }
}

impl Scheduler {
    /// Adds a task to a stream. It also follows the task `dependency`.
    pub fn submit(
        self: &Arc<Self>,
        stream: StreamKey,
        dependency: Option<TaskId>,
        affinity: Affinity,
        action: Action,
    ) -> Result<TaskId> {
        let mut state = lock(&self.state);
        let mut predecessors = state.get_predecessors(stream);
        predecessors.extend(dependency.filter(|id| state.tasks.contains_key(id)));
        let task = Task { action: Some(action), affinity, stream: Some(stream), predecessors, successors: Vec::new() };
        let id = state.insert(task);
        if affinity == Affinity::Submitter && state.ready.contains(&id) {
            state = self.run_task(state, id);
        }
        self.wake_workers(&mut state).map(|()| id)
    }

    /// Runs a kernel on this thread, outside any stream. Its failure affects no other work.
    pub fn run_now<T>(&self, run: impl FnOnce(&mut Monitor<'_>) -> Result<T>) -> Result<T> {
        let mut state = lock(&self.state);
        (state.last_id, state.epoch) = (state.last_id + 1, state.epoch + 1);
        let mut monitor = Monitor { scheduler: self, id: state.last_id, epoch: state.epoch, ignores_host: true };
        state.running.insert(monitor.id, None);
        drop(state);
        let result = run(&mut monitor);
        lock(&self.state).remove(monitor.id);
        result
    }

    /// The tasks at the end of a stream, or of all streams.
    pub fn get_tails(&self, stream: Option<StreamKey>) -> Vec<TaskId> {
        let state = lock(&self.state);
        stream.map_or_else(|| state.tails.values().copied().collect(), |stream| state.get_predecessors(stream))
    }

    pub fn get_status(&self) -> Result<()> {
        lock(&self.state).get_status()
    }

    pub fn is_finished(&self, ids: &[TaskId]) -> Result<bool> {
        let state = lock(&self.state);
        // A fault is reported only after the callbacks that receive it.
        if ids.iter().any(|id| state.tasks.contains_key(id)) { Ok(false) } else { state.get_status().map(|()| true) }
    }

    pub fn wait(self: &Arc<Self>, mut ids: Vec<TaskId>) -> Result<()> {
        let (mut state, mut required) = (lock(&self.state), BTreeSet::new());
        while let Some(id) = ids.pop() {
            if let Some(task) = state.tasks.get(&id).filter(|_| required.insert(id)) {
                ids.extend(&task.predecessors);
            }
        }
        for id in required {
            let waiter = (get_thread_id(), id);
            state.awaited.push(waiter);
            while let Some(task) = state.tasks.get(&id) {
                if task.affinity != Affinity::Worker && state.ready.contains(&id) {
                    state = self.run_task(state, id);
                    // If no thread can be spawned, the task runs once a worker is free.
                    let _ = self.wake_workers(&mut state);
                } else {
                    state = self.task_finished.wait(state).unwrap_or_else(PoisonError::into_inner);
                }
            }
            state.awaited.retain(|&other| other != waiter);
        }
        state.get_status()
    }

    /// Stops the running kernels, and skips the queued ones.
    pub fn cancel(&self) {
        lock(&self.state).fault.get_or_insert(DeviceError::Unavailable("the executor was dropped".into()));
        self.is_cancelled.store(true, Relaxed);
    }

    /// Runs a ready task, with the state unlocked.
    fn run_task<'a>(&'a self, mut state: MutexGuard<'a, State>, id: TaskId) -> MutexGuard<'a, State> {
        state.ready.remove(&id);
        state.running.insert(id, None);
        let action = state.tasks.get_mut(&id).and_then(|task| task.action.take());
        let mut monitor = Monitor { scheduler: self, id, epoch: state.epoch, ignores_host: false };
        let status = state.get_status();
        drop(state);
        let run = || action.map_or(Ok(()), |action| action(status.map(|()| &mut monitor)));
        let result = catch_unwind(AssertUnwindSafe(run));
        let mut state = lock(&self.state);
        if let Err(error) = result.unwrap_or_else(|_| Err(DeviceError::Fault("queued work panicked".into()))) {
            state.fault.get_or_insert(error);
            self.is_cancelled.store(true, Relaxed);
        }
        state.remove(id);
        self.task_finished.notify_all();
        state
    }

    /// Ensures that there is an idle worker for each ready task.
    fn wake_workers(self: &Arc<Self>, state: &mut State) -> Result<()> {
        while state.idle_worker_count < state.ready.len() {
            let scheduler = self.clone();
            let thread = std::thread::Builder::new().name("rdna2ptx-stream".into());
            let spawned = thread.spawn(move || scheduler.run_worker());
            spawned.map_err(|error| DeviceError::OutOfMemory(format!("cannot spawn a thread: {error}")))?;
            state.idle_worker_count += 1;
        }
        state.ready.iter().for_each(|_| self.task_ready.notify_one());
        Ok(())
    }

    fn run_worker(self: Arc<Self>) {
        let (thread, mut state) = (get_thread_id(), lock(&self.state));
        state.workers.push(thread);
        loop {
            let waited = self.task_ready.wait_timeout_while(state, IDLE_TIMEOUT, |state| state.ready.is_empty());
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            state.idle_worker_count -= 1;
            let Some(&id) = state.ready.first() else { return state.workers.retain(|&other| other != thread) };
            state = self.run_task(state, id);
            state.idle_worker_count += 1;
            // This worker runs the remaining tasks in turn if no thread can be spawned.
            let _ = self.wake_workers(&mut state);
        }
    }
}

impl Monitor<'_> {
    pub fn is_cancelled(&self) -> bool {
        !self.ignores_host && self.scheduler.is_cancelled.load(Relaxed)
    }

    /// Reports a stall, and returns whether to retry. `has_written` is whether the kernel may have changed memory
    /// since its last stall.
    pub fn wait_for_retry(&mut self, has_written: bool) -> bool {
        let mut state = lock(&self.scheduler.state);
        state.epoch += u64::from(has_written);
        state.running.insert(self.id, Some(self.epoch));
        let epoch = state.epoch;
        let is_stalled = state.ready.is_empty() && state.running.values().all(|&attempt| attempt == Some(epoch));
        let get_snapshot = || if self.ignores_host { Some(Vec::new()) } else { state.get_host_snapshot() };
        if let Some(threads) = is_stalled.then(get_snapshot).flatten() {
            if state.suspicion.as_ref().is_some_and(|earlier| (earlier.0, &earlier.1) == (epoch, &threads)) {
                return false;
            }
            (state.epoch, state.suspicion) = (epoch + 1, Some((epoch + 1, threads)));
        } else if self.epoch == epoch {
            let waited = self.scheduler.task_finished.wait_timeout(state, RETRY_INTERVAL);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        self.epoch = state.epoch;
        true
    }
}
