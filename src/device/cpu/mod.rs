//! The strict CPU executor: takes PTX text and runs it, refusing whatever an NVIDIA GPU need not get right.
//!
//! Its semantics come from the PTX manual alone. [`module`] places a module's variables, [`compile`] turns an entry
//! into a [`program`] at its first launch, and [`run`] steps the warps of a grid through it. The
//! [`scheduler`] runs queued work.

mod compile;
mod host;
mod limits;
mod math;
mod memory;
mod module;
mod noise;
mod program;
mod queues;
mod registers;
mod run;
mod scheduler;

use std::collections::hash_map::Entry;
use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::signature::{Signature, missing, unknown_module};
use super::{Device, DeviceError, DevicePtr, Dispatch, Memory, ModuleId, Occupancy, Queues, Stats, Stream};
use memory::{Contents, Owner};
use module::Module;
use program::Program;
use queues::CpuQueues;
use run::Settings;
use scheduler::{Action, Affinity, Monitor};

/// Runs PTX on one core of the host.
///
/// [`Device::load`] reads only declarations. An entry's instructions are checked at its first launch, or by
/// [`Cpu::verify`].
#[derive(Default)]
pub struct Cpu {
    settings: Settings,
    sm: Option<u32>,
    queues: OwnedQueues,
    /// Those that were unloaded leave a gap.
    modules: Vec<Option<Arc<Module>>>,
    /// By module and function.
    programs: FxHashMap<(usize, usize), Arc<Program>>,
}

/// Cancels the queued work when the device is dropped, since a kernel may never end.
#[derive(Default)]
struct OwnedQueues(CpuQueues);

impl Drop for OwnedQueues {
    fn drop(&mut self) {
        if self.0.is_asynchronous {
            self.0.scheduler.cancel();
        }
    }
}

impl Cpu {
    /// An executor on which the threads of a warp run together, and reconverge as they do on hardware.
    pub fn new() -> Self {
        Self::default()
    }

    /// An executor that uses the freedom PTX leaves, in a way that `seed` fixes: threads drift apart, weak loads stay
    /// stale, and approximate results wander within their bounds.
    pub fn with_schedule(seed: u64) -> Self {
        Self { settings: Settings { seed: Some(seed), ..Settings::default() }, ..Self::default() }
    }

    /// Under a schedule, lets the last block of each launch stand for a host that polls: only fences and atomics of system
    /// scope order the other blocks' accesses for it, and all of its own have that scope.
    pub fn with_polling_host(self) -> Self {
        Self { settings: Settings { polling_host: true, ..self.settings }, ..self }
    }

    /// Stops any launch soon after it has issued this many instructions, since a program may never end.
    pub fn with_budget(self, instructions: u64) -> Self {
        Self { settings: Settings { budget: Some(instructions), ..self.settings }, ..self }
    }

    /// Runs queued work on threads of its own, so that it may wait for the host or for another stream, as on a GPU.
    /// Once a queued kernel has failed, every wait returns that error.
    ///
    /// Otherwise each piece of work finishes as it is queued, and a kernel that waits for later work is a deadlock.
    pub fn with_asynchronous_streams(mut self) -> Self {
        self.queues.0.is_asynchronous = true;
        self
    }

    /// The same executor, for which a launcher translates as for the target `sm` in place of the newest.
    pub fn posing_as(self, sm: u32) -> Self {
        Self { sm: Some(sm), ..self }
    }

    /// Checks the instructions of every entry of a module, without running any.
    pub fn verify(&self, module: ModuleId) -> Result<(), DeviceError> {
        let module = self.module(module)?;
        let mut entries = module.outline.functions.iter().filter_map(|function| module.entry(&function.name));
        entries.try_for_each(|entry| compile::program(module, entry, self.settings.seed).map(drop))
    }

    fn module(&self, id: ModuleId) -> Result<&Arc<Module>, DeviceError> {
        self.modules.get(id.0).and_then(Option::as_ref).ok_or_else(unknown_module)
    }

    /// Checks a launch against NVIDIA's limits. Returns its module, the index of its entry, and that entry's program.
    fn get_program(
        &mut self,
        id: ModuleId,
        dispatch: &Dispatch<'_>,
    ) -> Result<(Arc<Module>, usize, Arc<Program>), DeviceError> {
        let module = self.module(id)?.clone();
        let entry = module.entry(dispatch.entry).ok_or_else(|| missing("entry", dispatch.entry))?;
        let program = match self.programs.entry((id.0, entry)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => slot.insert(compile::program(&module, entry, self.settings.seed)?.into()),
        };
        let function = &module.outline.functions[entry];
        limits::check(&module.outline, function, program, dispatch).map_err(DeviceError::Invalid)?;
        Ok((module, entry, program.clone()))
    }

    /// Checks a launch, and returns the function that runs it.
    fn prepare_launch(
        &mut self,
        id: ModuleId,
        dispatch: &Dispatch<'_>,
    ) -> Result<impl FnOnce(&mut Monitor<'_>) -> Result<Stats, DeviceError> + use<>, DeviceError> {
        let (module, entry, program) = self.get_program(id, dispatch)?;
        Signature::of(&module.outline.functions[entry]).check(dispatch)?;
        let (heap, settings) = (self.queues.0.heap.clone(), self.settings);
        let (Dispatch { grid, block, shared, .. }, params) = (*dispatch, dispatch.params.to_vec());
        Ok(move |monitor: &mut Monitor<'_>| {
            let dispatch =
                &Dispatch { entry: &module.outline.functions[entry].name, grid, block, shared, params: &params };
            run::grid(&program, dispatch, &heap, monitor, settings, &module.text)
        })
    }
}

impl fmt::Debug for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cpu").field("seed", &self.settings.seed).finish_non_exhaustive()
    }
}

impl Device for Cpu {
    fn name(&self) -> String {
        self.settings.seed.map_or("the CPU executor".into(), |seed| format!("the CPU executor, with schedule {seed}"))
    }

    fn quotes_faults(&self) -> bool {
        true
    }

    fn sm(&self) -> u32 {
        self.sm.unwrap_or(limits::NEWEST_SM)
    }

    fn queues(&self) -> Arc<dyn Queues> {
        Arc::new(self.queues.0.clone())
    }

    fn alloc(&mut self, bytes: usize) -> Result<DevicePtr, DeviceError> {
        self.queues.0.alloc(Memory::Device, bytes)
    }

    fn alloc_zeroed(&mut self, bytes: usize) -> Result<DevicePtr, DeviceError> {
        self.queues.0.heap.lock().allocate(bytes, 256, Owner::Host, Contents::Zeros)
    }

    fn free(&mut self, ptr: DevicePtr) -> Result<(), DeviceError> {
        self.queues.0.heap.lock().free(ptr)
    }

    fn write(&mut self, ptr: DevicePtr, bytes: &[u8]) -> Result<(), DeviceError> {
        self.queues.0.heap.lock().bytes(ptr, bytes.len()).map(|target| target.copy_from_slice(bytes))
    }

    fn read(&mut self, ptr: DevicePtr, bytes: &mut [u8]) -> Result<(), DeviceError> {
        self.queues.0.heap.lock().bytes(ptr, bytes.len()).map(|source| bytes.copy_from_slice(source))
    }

    fn load(&mut self, ptx: &str) -> Result<ModuleId, DeviceError> {
        self.modules.push(Some(Module::load(ptx, &mut self.queues.0.heap.lock())?.into()));
        Ok(ModuleId(self.modules.len() - 1))
    }

    fn unload(&mut self, id: ModuleId) -> Result<(), DeviceError> {
        self.queues.0.wait_for_all()?;
        self.programs.retain(|&(module, _), _| module != id.0);
        self.modules.get_mut(id.0).and_then(Option::take).map(drop).ok_or_else(unknown_module)
    }

    fn variable(&mut self, module: ModuleId, name: &str) -> Result<DevicePtr, DeviceError> {
        self.module(module)?.variable(name).ok_or_else(|| missing("variable", name))
    }

    fn launch(&mut self, id: ModuleId, dispatch: &Dispatch<'_>) -> Result<Stats, DeviceError> {
        let run = self.prepare_launch(id, dispatch)?;
        self.queues.0.scheduler.run_now(run)
    }

    fn enqueue(&mut self, module: ModuleId, dispatch: &Dispatch<'_>, stream: &Stream) -> Result<(), DeviceError> {
        if !self.queues.0.is_asynchronous {
            return self.launch(module, dispatch).map(drop);
        }
        self.queues.0.scheduler.get_status()?;
        let (run, entry) = (self.prepare_launch(module, dispatch)?, dispatch.entry.to_owned());
        let action: Action = Box::new(move |status| match run(status?) {
            Err(DeviceError::Fault(reason)) => Err(DeviceError::Fault(format!("{reason}, running {entry}"))),
            result => result.map(drop),
        });
        self.queues.0.submit(stream, Affinity::Waiter, action).map(drop)
    }

    fn occupancy(&mut self, id: ModuleId, dispatch: &Dispatch<'_>) -> Result<Occupancy, DeviceError> {
        let (_, _, program) = self.get_program(id, dispatch)?;
        let by_threads = limits::RESIDENT_THREADS / dispatch.block.iter().product::<u32>().next_multiple_of(32);
        let by_shared = limits::SHARED_BYTES / program.shared_bytes(dispatch.shared).max(1) as u32;
        Ok(Occupancy { blocks: by_threads.min(by_shared).min(limits::RESIDENT_BLOCKS), registers: 0 })
    }
}
