//! [`Queues`] for the executor: each call becomes a task of the [`Scheduler`].

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Instant;

use super::limits::{MULTIPROCESSORS, RESIDENT_BLOCKS, RESIDENT_THREADS, SHARED_BYTES};
use super::memory::{Contents, Heap, Owner, SharedHeap, lock};
use super::scheduler::{Action, Affinity, Scheduler, StreamKey, TaskId};
use crate::device::queues::Handle;
use crate::device::{Callback, DeviceError, DevicePtr, Event, Extent, Limits, Memory, Queues, Rows, Stream, Work};

type Result<T> = std::result::Result<T, DeviceError>;

/// What the executor reports, so that programs size their work as for a small GPU. Only the host bounds its memory.
static LIMITS: LazyLock<Limits> = LazyLock::new(|| Limits {
    memory: 8 << 30,
    multiprocessors: MULTIPROCESSORS,
    resident_threads: RESIDENT_THREADS,
    resident_blocks: RESIDENT_BLOCKS,
    registers: 64 << 10,
    shared: SHARED_BYTES,
    block_shared: SHARED_BYTES,
    clock: 1_000_000,
    concurrent_managed: true,
    ..Limits::default()
});

/// What the device and its queues share.
#[derive(Clone, Default)]
pub struct CpuQueues {
    pub heap: Arc<SharedHeap>,
    pub scheduler: Arc<Scheduler>,
    /// Whether kernels and callbacks may outlast the call that queues them.
    pub is_asynchronous: bool,
}

/// A handle that no stream has. It is even, since an odd one marks an independent stream.
fn allocate_stream_id() -> usize {
    static NEXT_ID: AtomicUsize = AtomicUsize::new(16);
    NEXT_ID.fetch_add(2, Relaxed)
}

fn get_stream_key(stream: &Stream) -> StreamKey {
    thread_local! {
        static THREAD_STREAM: Cell<Option<usize>> = const { Cell::new(None) };
    }
    match stream.0.raw {
        raw if raw == Stream::DEFAULT.0.raw => StreamKey::Default,
        raw if raw == Stream::PER_THREAD.0.raw => {
            let id = THREAD_STREAM.get().unwrap_or_else(allocate_stream_id);
            THREAD_STREAM.set(Some(id));
            StreamKey::Blocking(id)
        }
        raw if raw % 2 == 0 => StreamKey::Blocking(raw),
        raw => StreamKey::Independent(raw),
    }
}

/// The address of a row's bytes in this process.
fn resolve_row(heap: &mut Heap, rows: Rows, index: usize, width: usize) -> Result<*mut u8> {
    match rows.row(index) {
        address if rows.pageable && !heap.spans(address) => Ok(address as *mut u8),
        address => heap.bytes(address, width).map(<[u8]>::as_mut_ptr),
    }
}

impl CpuQueues {
    pub fn submit(&self, stream: &Stream, affinity: Affinity, action: Action) -> Result<TaskId> {
        self.scheduler.submit(get_stream_key(stream), None, affinity, action)
    }

    /// Queues an operation on each row. The addresses of `operands` are checked now, since a later error is a fault.
    fn submit_rows(
        &self,
        stream: &Stream,
        operands: &[Rows],
        Extent { width, height }: Extent,
        operation: impl Fn(&mut Heap, usize) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (shared_heap, mut heap) = (self.heap.clone(), self.heap.lock());
        for &rows in operands {
            (0..height).try_for_each(|row| resolve_row(&mut heap, rows, row, width).map(drop))?;
        }
        drop(heap);
        let action: Action = Box::new(move |status| {
            let mut heap = status.map(|_| shared_heap.lock())?;
            (0..height).try_for_each(|row| operation(&mut heap, row))
        });
        self.submit(stream, Affinity::Submitter, action).map(drop)
    }

    fn get_tasks(&self, work: Work<'_>) -> Vec<TaskId> {
        match work {
            Work::Stream(stream) => self.scheduler.get_tails(Some(get_stream_key(stream))),
            Work::Event(event) => lock(&event.recording).iter().map(|recording| recording.0).collect(),
        }
    }
}

impl Queues for CpuQueues {
    fn limits(&self) -> &Limits {
        &LIMITS
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(LIMITS.memory.saturating_sub(self.heap.lock().in_use()))
    }

    fn alloc(&self, kind: Memory, bytes: usize) -> Result<DevicePtr> {
        match kind {
            Memory::Device => self.heap.lock().allocate(bytes, 256, Owner::Host, Contents::Undefined),
            Memory::Pinned | Memory::Managed => self.heap.lock().allocate_on_host(bytes),
        }
    }

    unsafe fn free(&self, _: Memory, ptr: DevicePtr) -> Result<()> {
        self.heap.lock().free(ptr)
    }

    unsafe fn map(&self, host: u64, bytes: usize) -> Result<DevicePtr> {
        // SAFETY: the caller keeps the memory valid.
        unsafe { self.heap.lock().borrow(host, bytes, Vec::new()) };
        Ok(host)
    }

    fn unmap(&self, host: u64) -> Result<()> {
        self.heap.lock().free(host)
    }

    unsafe fn copy(&self, stream: &Stream, to: Rows, from: Rows, size: Extent) -> Result<()> {
        self.submit_rows(stream, &[to, from], size, move |heap, row| {
            let (source, target) = (resolve_row(heap, from, row, size.width)?, resolve_row(heap, to, row, size.width)?);
            // SAFETY: the heap has checked its own addresses, and the caller answers for the host's.
            unsafe { std::ptr::copy(source, target, size.width) };
            Ok(())
        })
    }

    fn fill(&self, stream: &Stream, to: Rows, pattern: &[u8], size: Extent) -> Result<()> {
        let word = match *pattern {
            [a] => [a; 4],
            [a, b] => [a, b, a, b],
            [a, b, c, d] => [a, b, c, d],
            _ => return Err(DeviceError::Invalid("a pattern has 1, 2 or 4 bytes".into())),
        };
        self.submit_rows(stream, &[Rows { pageable: false, ..to }], size, move |heap, row| {
            let (words, rest) = heap.bytes(to.row(row), size.width)?.as_chunks_mut();
            words.fill(word);
            rest.copy_from_slice(&word[..rest.len()]);
            Ok(())
        })
    }

    fn call(&self, stream: &Stream, function: Box<dyn FnOnce() + Send>) -> Result<()> {
        self.add_callback(stream, Box::new(|status| status.map(|()| function()).unwrap_or_default()))
    }

    fn add_callback(&self, stream: &Stream, callback: Callback) -> Result<()> {
        if !self.is_asynchronous {
            callback(Ok(()));
            return Ok(());
        }
        let action: Action = Box::new(|status| {
            callback(status.map(drop));
            Ok(())
        });
        self.submit(stream, Affinity::Worker, action).map(drop)
    }

    fn stream(&self, independent: bool, _: i32) -> Result<Stream> {
        Ok(Stream(Handle::fixed(allocate_stream_id() + usize::from(independent))))
    }

    fn event(&self, _: bool) -> Result<Event> {
        Ok(Event { handle: Handle::fixed(0), recording: Mutex::new(None) })
    }

    fn record(&self, stream: &Stream, event: &Event) -> Result<()> {
        let time = Arc::new(OnceLock::new());
        let result = time.clone();
        let action: Action = Box::new(move |status| status.map(|_| _ = result.set(Instant::now())));
        *lock(&event.recording) = Some((self.submit(stream, Affinity::Submitter, action)?, time));
        Ok(())
    }

    fn follow(&self, stream: &Stream, event: &Event) -> Result<()> {
        let dependency = self.get_tasks(Work::Event(event)).pop();
        self.scheduler.submit(get_stream_key(stream), dependency, Affinity::Submitter, Box::new(|_| Ok(()))).map(drop)
    }

    fn milliseconds(&self, start: &Event, end: &Event) -> Result<f32> {
        let get_time = |event: &Event| lock(&event.recording).as_ref()?.1.get().copied();
        let [Some(start), Some(end)] = [start, end].map(get_time) else {
            return Err(DeviceError::Invalid("an event is not recorded, or not done".into()));
        };
        // Each difference stops at 0, so one of them is the answer.
        Ok(1e3 * ((end - start).as_secs_f32() - (start - end).as_secs_f32()))
    }

    fn is_done(&self, work: Work<'_>) -> Result<bool> {
        self.scheduler.is_finished(&self.get_tasks(work))
    }

    fn wait(&self, work: Work<'_>) -> Result<()> {
        self.scheduler.wait(self.get_tasks(work))
    }

    fn wait_for_all(&self) -> Result<()> {
        self.scheduler.wait(self.scheduler.get_tails(None))
    }
}
