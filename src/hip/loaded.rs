//! The code that is on the device: the fat binaries whose kernels or variables have been used, and the modules that the
//! program loaded itself.

use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::{LazyLock, Mutex, MutexGuard};

use rdna2ptx::container::{ArgKind, Kernel};
use rdna2ptx::device::{Argument, DevicePtr, Launcher, Memory, ProgramId};
use rustc_hash::FxHashMap;

use crate::allocations::{self, GRANULE, Origin};
use crate::error::Result;
use crate::handles::{self, Handle};
use crate::status::Status;
use crate::{lock, registered, runtime, settings, target};

/// The launcher's programs, by the handle of a fat binary or of a module.
#[derive(Default)]
pub struct Programs(FxHashMap<Handle, ProgramId>);

#[derive(Default)]
pub struct Loaded {
    pub programs: Programs,
    /// The kernels in use, by their host address or by a handle of the module API.
    functions: FxHashMap<Handle, Function>,
    /// The memory of each module's `__managed__` variables. A fat binary's is made when it is registered.
    managed: FxHashMap<(Handle, String), Range<DevicePtr>>,
}

pub struct Function {
    pub program: ProgramId,
    pub kernel: Kernel,
    pub name: CString,
    /// The last launch's arguments, kept so that the next one need not allocate them.
    pub args: Vec<Argument>,
}

/// Fat binaries are mostly unregistered at exit, when the driver may be gone. So their code is freed at the next use.
pub fn get() -> Result<MutexGuard<'static, Loaded>> {
    static LOADED: LazyLock<Mutex<Loaded>> = LazyLock::new(Mutex::default);
    let mut loaded = lock(&LOADED);
    let gone = std::mem::take(&mut registered::get().gone);
    for handle in gone {
        if loaded.programs.0.contains_key(&handle) {
            loaded.unload(handle)?;
        }
    }
    Ok(loaded)
}

/// This precedes the constructors, which may use the variable.
fn set_managed_pointer(launcher: &mut Launcher<'_>, program: ProgramId, name: &str, memory: DevicePtr) -> Result<()> {
    let pointer = launcher.locate_variable(program, name)?;
    Ok(launcher.device().write(pointer.start, &memory.to_le_bytes())?)
}

impl Programs {
    /// The program of a module, or of a fat binary, which is added to the launcher if it is not there yet.
    fn get_or_add(&mut self, handle: Handle, launcher: &mut Launcher<'static>) -> Result<ProgramId> {
        if let Some(&program) = self.0.get(&handle) {
            return Ok(program);
        }
        let (runtime, claim) = (runtime::get()?, target::claimed(None)?);
        let (elf, managed) = {
            let mut registered = registered::get();
            let binary = registered.binary(handle)?;
            (claim.extract(binary.image.image()?)?, binary.managed.clone())
        };
        let program = runtime.add(launcher, &elf)?;
        for (memory, name) in managed {
            set_managed_pointer(launcher, program, &name.to_string_lossy(), memory)?;
        }
        let has_destructor = launcher.object(program).is_some_and(|code| code.destructor.is_some());
        registered::get().binary(handle)?.has_destructor = has_destructor;
        self.0.insert(handle, program);
        Ok(program)
    }

    /// Adds the fat binaries that the launcher is to preload. An error is left to the call that needs the binary.
    pub fn add_small_binaries(&mut self, launcher: &mut Launcher<'static>) {
        let limit = settings::get().map_or(0, |settings| settings.preload_limit);
        for handle in registered::take_preload_candidates(limit) {
            let _ = self.get_or_add(handle, launcher);
        }
    }
}

impl Loaded {
    pub fn load(&mut self, image: &[u8]) -> Result<Handle> {
        let claim = target::claimed(Some(image))?;
        let (runtime, elf) = (runtime::get()?, claim.for_module().extract(image)?);
        let (handle, program) = (handles::fresh(), runtime.add(&mut lock(&runtime.launcher), &elf)?);
        self.programs.0.insert(handle, program);
        self.initialize_module(handle, program).inspect_err(|_| _ = self.unload(handle)).map(|()| handle)
    }

    /// Allocates a module's managed variables, and runs its constructors.
    ///
    /// In a code object, a managed variable `x` is a pointer to set, and `x.managed` has its size and first value.
    fn initialize_module(&mut self, module: Handle, program: ProgramId) -> Result<()> {
        let mut launcher = lock(&runtime::get()?.launcher);
        let variables = launcher.object(program).into_iter().flat_map(|code| &code.variables);
        let names: Vec<String> = variables.filter_map(|v| Some(v.name.strip_suffix(".managed")?.into())).collect();
        for name in names {
            let Range { start, end } = launcher.locate_variable(program, &format!("{name}.managed"))?;
            let first = launcher.download(start, (end - start) as usize)?;
            let memory = allocations::reserve(first.len(), GRANULE, Memory::Managed, Origin::ManagedVariable, 0)?;
            self.managed.insert((module, name.clone()), memory..memory + first.len() as u64);
            launcher.device().write(memory, &first)?;
            set_managed_pointer(&mut launcher, program, &name, memory)?;
        }
        Ok(launcher.initialize(program)?)
    }

    pub fn unload(&mut self, handle: Handle) -> Result<()> {
        let (runtime, program) = (runtime::opened()?, self.programs.0.remove(&handle).ok_or(Status::InvalidHandle)?);
        self.functions.retain(|_, function| function.program != program);
        lock(&runtime.allocations).forget_variables(program);
        lock(&runtime.launcher).remove(program)?;
        self.managed.extract_if(|(module, _), _| *module == handle).try_for_each(|(_, memory)| {
            runtime.queues.wait_for_all()?;
            allocations::release(memory.start, Origin::ManagedVariable)
        })
    }

    /// Fat binaries are loaded again when they are needed, with their variables' first values.
    pub fn unload_all(&mut self) -> Result<()> {
        registered::get().has_new_binaries = true;
        self.programs.0.keys().copied().collect::<Vec<_>>().into_iter().try_for_each(|handle| self.unload(handle))
    }

    fn program(&mut self, handle: Handle) -> Result<ProgramId> {
        self.programs.get_or_add(handle, &mut lock(&runtime::get()?.launcher))
    }

    /// The kernel of a host address, or of a handle from [`Self::function_named`].
    pub fn function(&mut self, handle: Handle) -> Result<&mut Function> {
        Ok(self.get_function_and_programs(handle)?.0)
    }

    pub fn get_function_and_programs(&mut self, handle: Handle) -> Result<(&mut Function, &mut Programs)> {
        if !self.functions.contains_key(&handle) {
            let found = registered::get().find(handle, |binary| &binary.kernels);
            let (binary, name) = found.ok_or(Status::InvalidDeviceFunction)?;
            let absent = || Status::InvalidDeviceFunction.because(format_args!("there is no kernel {name:?}"));
            let function = Function::named(self.program(binary)?, &name)?.ok_or_else(absent)?;
            self.functions.insert(handle, function);
        }
        Ok((self.functions.get_mut(&handle).ok_or(Status::InvalidDeviceFunction)?, &mut self.programs))
    }

    pub fn function_named(&mut self, module: Handle, name: &CStr) -> Result<Handle> {
        let program = self.program(module)?;
        if let Some((&known, _)) = self.functions.iter().find(|(_, f)| f.program == program && *f.name == *name) {
            return Ok(known);
        }
        let handle = handles::fresh();
        self.functions.insert(handle, Function::named(program, name)?.ok_or(Status::NotFound)?);
        Ok(handle)
    }

    /// The device addresses of the variable that a host address stands for.
    pub fn variable(&mut self, address: usize) -> Result<Range<DevicePtr>> {
        let found = registered::get().find(address, |binary| &binary.variables);
        match found {
            Some((binary, name)) => self.variable_named(binary, &name),
            // Host code names a managed variable by its memory.
            None => lock(&runtime::get()?.allocations).managed_variable(address as u64),
        }
    }

    pub fn variable_named(&mut self, module: Handle, name: &CStr) -> Result<Range<DevicePtr>> {
        let (program, runtime) = (self.program(module)?, runtime::get()?);
        if let Some(memory) = self.managed.get(&(module, name.to_string_lossy().into())) {
            return Ok(memory.clone());
        }
        let range = lock(&runtime.launcher).variable(program, &name.to_string_lossy())?;
        lock(&runtime.allocations).note_variable(program, &range);
        Ok(range)
    }
}

impl Function {
    fn named(program: ProgramId, name: &CStr) -> Result<Option<Self>> {
        let blank = |kind: &ArgKind| match kind {
            ArgKind::Buffer => Argument::Buffer(0),
            ArgKind::DynamicLds => Argument::Lds(0),
            _ => Argument::Value(Vec::new()),
        };
        let launcher = lock(&runtime::get()?.launcher);
        Ok(launcher.object(program).and_then(|code| code.kernel(&name.to_string_lossy())).map(|kernel| {
            let args = kernel.explicit_args().map(|arg| blank(&arg.kind)).collect();
            Self { program, kernel: kernel.clone(), name: name.into(), args }
        }))
    }
}
