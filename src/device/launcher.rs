//! Runs AMD kernels on a [`Device`]: code objects or ready PTX in, and a launch in the AMD kernel's own terms.

use std::fmt;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::binding::Binding;
use super::object::{Context, Object, Translation};
use super::signature::signatures;
use super::variant::Mode;
use super::waiters::Waiters;
use super::{Device, DeviceError, DevicePtr, LaunchError, ModuleId, Occupancy, Request, Stats, Stream};
use crate::container::CodeObject;
use crate::{Launch, Observers, Options, Synchronization, TranslateError, translate};

/// A device, and the programs that it can run.
///
/// A kernel of a code object is translated at its first launch, for that launch's block, alignment and LDS. Those
/// promises cost the caller nothing and buy faster code. After 16 translations, a generic one runs all other launches.
/// [The module's page](super) has an example.
pub struct Launcher<'a> {
    context: Context,
    programs: FxHashMap<ProgramId, Program<'a>>,
    added: usize,
    preload_limit: usize,
    /// Whether work that may wait has preloaded the programs since they or the settings last changed.
    is_preloaded: bool,
}

/// A code object or a PTX module that a [`Launcher`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProgramId(usize);

enum Program<'a> {
    Object(Box<Object<'a>>),
    /// Each entry has its launch description and the sizes of its parameters.
    Ptx {
        module: ModuleId,
        entries: Vec<(Launch, Vec<u32>)>,
    },
}

impl<'a> Launcher<'a> {
    /// The initial value for [`set_preload_limit`](Self::set_preload_limit).
    pub const DEFAULT_PRELOAD_LIMIT: usize = 64;

    /// Takes charge of a device.
    pub fn new(device: Box<dyn Device>) -> Self {
        let mode = Mode { optimize: true, disjoint: false, observers: Observers::Host };
        let context = Context { device, mode, stack_size: None, waiters: Waiters::default() };
        let (programs, preload_limit) = (FxHashMap::default(), Self::DEFAULT_PRELOAD_LIMIT);
        Self { context, programs, added: 0, preload_limit, is_preloaded: false }
    }

    /// Whether later launches run optimized code, as they do at first, or the plain lockstep translation.
    pub fn set_optimize(&mut self, optimize: bool) {
        (self.context.mode.optimize, self.is_preloaded) = (optimize, false);
    }

    /// Whether the caller promises [`Options::disjoint`] of later launches. Addresses cannot show it, so at first not.
    pub fn set_disjoint(&mut self, disjoint: bool) {
        (self.context.mode.disjoint, self.is_preloaded) = (disjoint, false);
    }

    /// Promises [`Options::observers`] of later launches. The default, [`Observers::Host`], promises nothing.
    pub fn set_observers(&mut self, observers: Observers) {
        self.context.mode.observers = observers;
    }

    /// Replaces [`Kernel::stack`](crate::container::Kernel::stack) in later launches of the kernels that have one.
    /// A translator's cache must then include that field in its key.
    pub fn set_stack_size(&mut self, bytes: u32) {
        (self.context.stack_size, self.is_preloaded) = (Some(bytes), false);
    }

    /// The maximum number of kernels in a code object that is preloaded.
    ///
    /// Where [loading waits for queued work](Device::loads_synchronously), work that waits for a later launch would
    /// deadlock. So before it queues a kernel that may wait, the launcher loads a generic translation of the others.
    pub fn set_preload_limit(&mut self, kernel_count: usize) {
        (self.preload_limit, self.is_preloaded) = (kernel_count, false);
    }

    /// The device, for its memory.
    pub fn device(&mut self) -> &mut dyn Device {
        &mut *self.context.device
    }

    /// Allocates a buffer that holds `bytes`.
    pub fn upload(&mut self, bytes: &[u8]) -> Result<DevicePtr, DeviceError> {
        let pointer = self.device().alloc(bytes.len().max(1))?;
        self.device().write(pointer, bytes).map(|()| pointer)
    }

    /// Copies `bytes` bytes from the device.
    pub fn download(&mut self, pointer: DevicePtr, bytes: usize) -> Result<Vec<u8>, DeviceError> {
        let mut copy = vec![0; bytes];
        self.device().read(pointer, &mut copy).map(|()| copy)
    }

    /// Adds a code object. Nothing is translated or allocated until a kernel is launched.
    pub fn add_object(&mut self, code: CodeObject<'a>) -> ProgramId {
        self.add_object_with(code, |code, options| translate(code, options).map(|module| module.ptx))
    }

    /// Adds a code object whose PTX comes from `translator`, which may keep a cache in front of [`translate`].
    pub fn add_object_with(
        &mut self,
        code: CodeObject<'a>,
        translator: impl FnMut(&CodeObject<'a>, &Options) -> Result<String, TranslateError> + Send + Sync + 'a,
    ) -> ProgramId {
        self.add(Program::Object(Box::new(Object::new(code, Box::new(translator)))))
    }

    /// Loads PTX text, from [`translate`] or from another compiler. Launches must agree with its notes.
    pub fn add_ptx(&mut self, ptx: &str) -> Result<ProgramId, LaunchError> {
        let mut notes: FxHashMap<_, _> = Launch::read_all(ptx)?.into_iter().map(|n| (n.entry.clone(), n)).collect();
        let entries = signatures(ptx)?.into_iter().map(|signature| {
            let entry = signature.entry;
            let launch = notes.remove(&entry);
            (launch.unwrap_or_else(|| Launch { kernel: entry.clone(), entry, ..Launch::default() }), signature.params)
        });
        let program = Program::Ptx { entries: entries.collect(), module: self.device().load(ptx)? };
        Ok(self.add(program))
    }

    fn add(&mut self, program: Program<'a>) -> ProgramId {
        (self.added, self.is_preloaded) = (self.added + 1, false);
        self.programs.insert(ProgramId(self.added), program);
        ProgramId(self.added)
    }

    /// Runs a code object's device constructors, unless they have run. Its first launch and
    /// [`variable`](Self::variable) do so too.
    pub fn initialize(&mut self, program: ProgramId) -> Result<(), LaunchError> {
        match self.programs.get_mut(&program).ok_or(LaunchError::UnknownProgram)? {
            Program::Object(object) => object.initialize(&mut self.context),
            Program::Ptx { .. } => Ok(()),
        }
    }

    /// Once its queued launches are done, runs a program's device destructors and frees its code and variables.
    pub fn remove(&mut self, program: ProgramId) -> Result<(), LaunchError> {
        match self.programs.remove(&program).ok_or(LaunchError::UnknownProgram)? {
            Program::Object(object) => object.unload(&mut self.context),
            Program::Ptx { module, .. } => Ok(self.device().unload(module)?),
        }
    }

    /// The names of a program's kernels.
    pub fn kernels(&self, program: ProgramId) -> Vec<&str> {
        match self.programs.get(&program) {
            Some(Program::Object(object)) => object.code.kernels.iter().map(|kernel| kernel.name.as_str()).collect(),
            Some(Program::Ptx { entries, .. }) => entries.iter().map(|(launch, _)| launch.kernel.as_str()).collect(),
            None => Vec::new(),
        }
    }

    /// The code object of a program that is one.
    pub fn object(&self, program: ProgramId) -> Option<&CodeObject<'a>> {
        if let Program::Object(object) = self.programs.get(&program)? { Some(&object.code) } else { None }
    }

    /// The device addresses of a code object's `__device__` or `__constant__` variable. All its kernels share it.
    pub fn variable(&mut self, program: ProgramId, name: &str) -> Result<Range<DevicePtr>, LaunchError> {
        let range = self.locate_variable(program, name)?;
        self.initialize(program).map(|()| range)
    }

    /// The same without running the constructors, for a loader that sets a variable before them.
    pub fn locate_variable(&mut self, program: ProgramId, name: &str) -> Result<Range<DevicePtr>, LaunchError> {
        let unknown = || LaunchError::UnknownVariable(name.into());
        let Program::Object(object) = self.programs.get_mut(&program).ok_or(LaunchError::UnknownProgram)? else {
            return Err(unknown());
        };
        let variable = object.code.variables.iter().find(|variable| variable.name == name).ok_or_else(unknown)?;
        let (address, size) = (variable.address, variable.size);
        let start = object.base(&mut *self.context.device)? + address;
        Ok(start..start + size)
    }

    /// Runs a kernel to its end.
    pub fn launch(&mut self, program: ProgramId, request: &Request<'_>) -> Result<Stats, LaunchError> {
        let (device, binding, module, launch) = self.prepare(program, request, Some([0; 3]), Observers::None)?;
        let mut total = Stats::default();
        binding.dispatch(launch, request, |dispatch| device.launch(module, dispatch).map(|stats| total.add(stats)))?;
        Ok(total)
    }

    /// Adds a launch to one of the device's [streams](super::Queues).
    pub fn enqueue(&mut self, program: ProgramId, request: &Request<'_>, stream: &Stream) -> Result<(), LaunchError> {
        self.enqueue_partial(program, request, [0; 3], stream, |_| Ok(Observers::None), |_| ())
    }

    /// The same, but in each dimension where `remainder` is not 0, the grid's last workgroup has that many work-items.
    ///
    /// `add_observers` learns how the kernel synchronizes, and returns who may observe this launch beyond those
    /// [promised](Self::set_observers). If the launch [preloads](Self::set_preload_limit), it then calls
    /// `add_programs`, for a caller that adds its code objects lazily.
    pub fn enqueue_partial(
        &mut self,
        program: ProgramId,
        request: &Request<'_>,
        remainder: [u32; 3],
        stream: &Stream,
        add_observers: impl FnOnce(Synchronization) -> Result<Observers, DeviceError>,
        add_programs: impl FnOnce(&mut Self),
    ) -> Result<(), LaunchError> {
        let (mut device, mut binding, mut module, mut launch) =
            self.prepare(program, request, Some(remainder), Observers::None)?;
        let synchronization = launch.synchronization.unwrap_or_default();
        let observers = add_observers(synchronization)?;
        if observers > launch.observers {
            (device, binding, module, launch) = self.prepare(program, request, Some(remainder), observers)?;
        }
        if !(synchronization.waits && device.loads_synchronously()) {
            return binding.dispatch(launch, request, |dispatch| device.enqueue(module, dispatch, stream));
        }
        let launch = launch.clone();
        add_programs(self);
        self.enqueue_waiter(stream, |device| {
            binding.dispatch(&launch, request, |dispatch| device.enqueue(module, dispatch, stream))
        })
    }

    /// Calls `submit`, which adds work to `stream` that may wait for a later launch, such as a host function that
    /// blocks. The programs are [preloaded](Self::set_preload_limit) first.
    pub fn enqueue_waiter(
        &mut self,
        stream: &Stream,
        submit: impl FnOnce(&mut dyn Device) -> Result<(), LaunchError>,
    ) -> Result<(), LaunchError> {
        let (queues, context) = (self.context.device.queues(), &mut self.context);
        if !context.device.loads_synchronously() {
            return submit(&mut *context.device);
        }
        if !self.is_preloaded && context.waiters.wait_until_finished(&*queues) {
            self.is_preloaded = true;
            for program in self.programs.values_mut() {
                if let Program::Object(object) = program
                    && object.code.kernels.len() <= self.preload_limit
                {
                    // The launch that needs the program reports its error.
                    let _ = object.preload(context);
                }
            }
        }
        submit(&mut *context.device)?;
        Ok(context.waiters.track(&*queues, stream)?)
    }

    /// How well a launch would fill the device. A kernel of a code object needs no arguments for this.
    pub fn occupancy(&mut self, program: ProgramId, request: &Request<'_>) -> Result<Occupancy, LaunchError> {
        let request = &Request { grid: [1; 3], ..*request };
        let (device, binding, module, launch) = self.prepare(program, request, None, Observers::None)?;
        let mut result = Occupancy::default();
        binding.dispatch(launch, request, |dispatch| device.occupancy(module, dispatch).map(|value| result = value))?;
        Ok(result)
    }

    /// Binds a request, and finds the entry that runs it. A query has no `remainder`, and its arguments are ignored.
    fn prepare(
        &mut self,
        program: ProgramId,
        request: &Request<'_>,
        remainder: Option<[u32; 3]>,
        more_observers: Observers,
    ) -> Result<(&mut dyn Device, Binding, ModuleId, &Launch), LaunchError> {
        let context = &mut self.context;
        let observers = context.mode.observers.max(more_observers);
        match self.programs.get_mut(&program).ok_or(LaunchError::UnknownProgram)? {
            Program::Object(object) => {
                let kernel = object.find_kernel(request.kernel)?;
                let binding = match remainder {
                    Some(remainder) => Binding::to_kernel(&object.code, kernel, request, remainder)?,
                    None => Binding::to_shape(&object.code.kernels[kernel], request)?,
                };
                object.initialize(context)?;
                let Translation { module, launch, .. } =
                    object.get_translation(context, kernel, &binding, observers)?;
                Ok((&mut *context.device, binding, *module, launch))
            }
            Program::Ptx { module, entries } => {
                let found = entries.iter().find(|(launch, _)| launch.kernel == request.kernel);
                let (launch, sizes) = found.ok_or_else(|| LaunchError::UnknownKernel(request.kernel.into()))?;
                if launch.image_base.is_some() {
                    return Err(request.unfit("its constants and variables are in the code object, not in the PTX"));
                }
                if launch.disjoint && !context.mode.disjoint {
                    return Err(request.unfit("the PTX was translated for disjoint buffers, which were not promised"));
                }
                if launch.observers < observers {
                    let reason =
                        format!("the PTX is for observers {:?}, but the launch has {observers:?}", launch.observers);
                    return Err(request.unfit(reason));
                }
                let binding = Binding::to_entry(sizes, request, remainder.unwrap_or_default())?;
                Ok((&mut *context.device, binding, *module, launch))
            }
        }
    }
}

impl fmt::Debug for Launcher<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launcher").field("device", &self.context.device.name()).finish_non_exhaustive()
    }
}
