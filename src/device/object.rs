//! A code object on a device: its image, the lifetime of its variables, and each kernel's translations.

use rustc_hash::FxHashMap;

use super::binding::Binding;
use super::variant::{Mode, Variant};
use super::waiters::Waiters;
use super::{Device, DeviceError, DevicePtr, Dispatch, LaunchError, ModuleId, Request};
use crate::container::CodeObject;
use crate::ptx::TARGETS;
use crate::{Image, Launch, Observers, Options, TranslateError};

/// Gives the PTX that [`translate`](crate::translate) would.
pub(super) type Translator<'a> =
    Box<dyn FnMut(&CodeObject<'a>, &Options) -> Result<String, TranslateError> + Send + Sync + 'a>;

/// The launcher's state that its code objects share.
pub(super) struct Context {
    pub device: Box<dyn Device>,
    pub mode: Mode,
    /// Replaces the value of each [`Kernel::stack`](crate::container::Kernel::stack).
    pub stack_size: Option<u32>,
    pub waiters: Waiters,
}

pub(super) struct Object<'a> {
    pub code: CodeObject<'a>,
    translator: Translator<'a>,
    /// The allocation that holds the image. All translations share it, and so see each other's writes to variables.
    image: Option<DevicePtr>,
    /// The result of constructing the variables, once that has begun.
    initialization: Option<Result<(), LaunchError>>,
    /// The index of each kernel that has been requested.
    indices: FxHashMap<String, usize>,
    /// By kernel index.
    translations: Vec<Vec<Translation>>,
}

pub(super) struct Translation {
    variant: Variant,
    pub module: ModuleId,
    pub launch: Launch,
}

impl<'a> Object<'a> {
    pub fn new(code: CodeObject<'a>, translator: Translator<'a>) -> Self {
        let translations = code.kernels.iter().map(|_| Vec::new()).collect();
        Self { code, translator, image: None, initialization: None, indices: FxHashMap::default(), translations }
    }

    pub fn find_kernel(&mut self, name: &str) -> Result<usize, LaunchError> {
        if let Some(&index) = self.indices.get(name) {
            return Ok(index);
        }
        let index = self.code.kernels.iter().position(|kernel| kernel.name == name);
        let index = index.ok_or_else(|| LaunchError::UnknownKernel(name.into()))?;
        self.indices.insert(name.into(), index);
        Ok(index)
    }

    /// Finds or loads the translation that runs a launch.
    pub fn get_translation(
        &mut self,
        context: &mut Context,
        kernel: usize,
        binding: &Binding,
        observers: Observers,
    ) -> Result<&Translation, LaunchError> {
        let (mode, stack) = (Mode { observers, ..context.mode }, self.get_stack(context, kernel));
        let select = |variant_count| Variant::select(mode, stack, binding, variant_count);
        if let Some(index) = self.find_variant(kernel, &select(0)) {
            return Ok(&self.translations[kernel][index]);
        }
        let selected = select(self.translations[kernel].len());
        let index = match self.find_variant(kernel, &selected) {
            Some(index) => index,
            None => match self.find_variant(kernel, &Variant::new_generic(mode, stack)) {
                Some(generic) if !context.waiters.wait_until_finished(&*context.device.queues()) => generic,
                _ => self.load(context, kernel, selected)?,
            },
        };
        Ok(&self.translations[kernel][index])
    }

    /// Loads the generic variant of each kernel. One that cannot be translated is reported when it is launched.
    pub fn preload(&mut self, context: &mut Context) -> Result<(), LaunchError> {
        self.initialize(context)?;
        for kernel in 0..self.code.kernels.len() {
            let mode = Mode { observers: Observers::Host, ..context.mode };
            let variant = Variant::new_generic(mode, self.get_stack(context, kernel));
            if self.find_variant(kernel, &variant).is_some() {
                continue;
            }
            let Translation { module, launch, .. } = match self.load(context, kernel, variant) {
                Err(LaunchError::Translate(_)) => continue,
                index => &self.translations[kernel][index?],
            };
            // A driver may defer loading an entry until its first use.
            let (entry, shared) = (launch.entry.as_str(), launch.extra_shared);
            context
                .device
                .occupancy(*module, &Dispatch { entry, grid: [1; 3], block: [32, 1, 1], shared, params: &[] })?;
        }
        Ok(())
    }

    fn get_stack(&self, context: &Context, kernel: usize) -> Option<u32> {
        self.code.kernels[kernel].stack.map(|default| context.stack_size.unwrap_or(default))
    }

    fn find_variant(&self, kernel: usize, variant: &Variant) -> Option<usize> {
        self.translations[kernel].iter().position(|translation| translation.variant.subsumes(variant))
    }

    /// Returns the index of the new translation.
    fn load(&mut self, context: &mut Context, kernel: usize, variant: Variant) -> Result<usize, LaunchError> {
        let device = &mut *context.device;
        let original = self.code.kernels[kernel].clone();
        let options = Options {
            // A GPU runs PTX for any earlier target, so one that is newer than rdna2ptx works too.
            sm: TARGETS.iter().map(|target| target.0).rfind(|&sm| sm <= device.sm()).unwrap_or(device.sm()),
            kernel: Some(original.name.clone()),
            block: variant.block,
            align: variant.align,
            disjoint: variant.mode.disjoint,
            observers: variant.mode.observers,
            dynamic_lds: variant.dynamic_lds,
            multiprocessor_count: device.queues().limits().multiprocessors.try_into().ok(),
            optimize: variant.mode.optimize,
            image: Image::External,
            annotate: device.quotes_faults(),
            ..Options::default()
        };
        self.code.kernels[kernel].stack = variant.stack;
        self.code.kernels[kernel].dynamic_shape = variant.block.is_none();
        let ptx = (self.translator)(&self.code, &options);
        self.code.kernels[kernel] = original;

        let ptx = ptx?;
        let unknown = || LaunchError::UnknownKernel(options.kernel.clone().unwrap_or_default());
        let launch = Launch::read_all(&ptx)?.pop().ok_or_else(unknown)?;
        let module = device.load(&ptx)?;
        if let Some(name) = &launch.image_base {
            let (base, variable) = (self.base(device)?, device.variable(module, name)?);
            device.write(variable, &base.to_le_bytes())?;
        }
        self.translations[kernel].push(Translation { variant, module, launch });
        Ok(self.translations[kernel].len() - 1)
    }

    /// Where the image is on the device. It is put there when first needed.
    pub fn base(&mut self, device: &mut dyn Device) -> Result<DevicePtr, DeviceError> {
        // Segments are linked for a page-aligned base, and a variable may rely on all of that alignment.
        const PAGE: u64 = 4096;
        if let Some(image) = self.image {
            return Ok(image.next_multiple_of(PAGE));
        }
        let image = device.alloc_zeroed((self.code.image_size() + PAGE) as usize)?;
        let base = image.next_multiple_of(PAGE);
        device.write(base, &self.code.get_initialized_image(base))?;
        self.image = Some(image);
        Ok(base)
    }

    /// Runs the constructors, once.
    pub fn initialize(&mut self, context: &mut Context) -> Result<(), LaunchError> {
        if let Some(result) = &self.initialization {
            return result.clone();
        }
        let result = self.code.constructors.clone().iter().try_for_each(|name| self.run_single_item(context, name));
        self.initialization.insert(result).clone()
    }

    /// Runs a constructor or a destructor as AMD's runtime does: with one work-item, and no arguments.
    fn run_single_item(&mut self, context: &mut Context, name: &str) -> Result<(), LaunchError> {
        let request = Request { kernel: name, grid: [1; 3], block: [1; 3], shared: 0, args: &[] };
        let kernel = self.find_kernel(name)?;
        let binding = Binding::to_kernel(&self.code, kernel, &request, [0; 3])?;
        let observers = context.mode.observers;
        let Translation { module, launch, .. } = self.get_translation(context, kernel, &binding, observers)?;
        binding.dispatch(launch, &request, |dispatch| context.device.launch(*module, dispatch).map(drop))
    }

    /// Runs the destructor if the variables were constructed, and frees the code and the image even if that fails.
    pub fn unload(mut self, context: &mut Context) -> Result<(), LaunchError> {
        let destructor = self.code.destructor.clone().filter(|_| matches!(self.initialization, Some(Ok(()))));
        let result = destructor.map_or(Ok(()), |name| {
            context.device.queues().wait_for_all()?;
            self.run_single_item(context, &name)
        });
        self.translations.iter().flatten().try_for_each(|translation| context.device.unload(translation.module))?;
        self.image.map_or(Ok(()), |image| context.device.free(image))?;
        match result {
            Err(LaunchError::Device(DeviceError::ShutDown(_))) => Ok(()),
            result => result,
        }
    }
}
