//! The device, and all that the program has made on it. It is opened by the first call that needs it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rdna2ptx::container::CodeObject;
use rdna2ptx::device::{DeviceError, Launcher, ProgramId, Queues};
use rdna2ptx::{Observers, Options, TranslateError, translate};

use crate::allocations::Allocations;
use crate::api::device::DEFAULT_STACK_SIZE;
use crate::api::event::Event;
use crate::api::stream::Stream;
use crate::cache::{Cache, hash};
use crate::error::{FAULTED, Result, run_call, say, say_once};
use crate::handles::Handles;
use crate::library;
use crate::observers::ObserverTracker;
use crate::selection::open_device;
use crate::settings::{self, Settings};
use crate::status::Status;

pub struct Runtime {
    /// The real device, in words.
    pub name: String,
    pub queues: Arc<dyn Queues>,
    /// Locked after the loaded code, and never while waiting for a stream.
    pub launcher: Mutex<Launcher<'static>>,
    /// Locked while the launcher is.
    pub observers: Mutex<ObserverTracker>,
    pub allocations: Mutex<Allocations>,
    pub streams: Handles<Stream>,
    pub events: Handles<Event>,
    cache: Option<Cache>,
    verbose: bool,
}

/// The runtime, for questions about the device.
pub fn opened() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<Result<Runtime>> = LazyLock::new(|| Runtime::open(settings::get()?));
    RUNTIME.as_ref().map_err(Clone::clone)
}

/// The runtime, for work on the device.
pub fn get() -> Result<&'static Runtime> {
    if FAULTED.load(Relaxed) { Err(Status::LaunchFailure.into()) } else { opened() }
}

/// Waits for queued work even after a fault, since callbacks still run then.
pub fn synchronize(wait: impl FnOnce(&dyn Queues) -> std::result::Result<(), DeviceError>) -> Result<()> {
    let result = wait(&*opened()?.queues);
    get()?;
    Ok(result?)
}

/// AMD's runtime finishes queued work when the program exits. The timeout covers work that waits for this thread.
extern "C" fn finish_queued_work() {
    const TIMEOUT: Duration = Duration::from_secs(5);
    let (sender, receiver) = mpsc::channel::<()>();
    let _ = thread::Builder::new().spawn(move || {
        run_call("exit", || synchronize(|queues| queues.wait_for_all()));
        drop(sender);
    });
    let _ = receiver.recv_timeout(TIMEOUT);
}

impl Runtime {
    fn open(settings: &Settings) -> Result<Self> {
        let device = open_device(settings)?;
        let (name, queues) = (device.name(), device.queues());
        if settings.verbose {
            say(format_args!("device: {name}"));
        }
        let mut launcher = Launcher::new(device);
        launcher.set_optimize(settings.optimize);
        // Each launch adds the observers that it has.
        launcher.set_observers(Observers::None);
        launcher.set_stack_size(DEFAULT_STACK_SIZE);
        launcher.set_preload_limit(settings.preload_limit);
        // SAFETY: the library is never unloaded. Handlers run in reverse order, so this one precedes the driver's.
        unsafe { libc::atexit(finish_queued_work) };
        Ok(Self {
            name,
            queues,
            launcher: Mutex::new(launcher),
            observers: Mutex::default(),
            allocations: Mutex::default(),
            streams: Handles::new(),
            events: Handles::new(),
            cache: settings.cache.clone().map(|(directory, limit)| Cache::new(directory, limit)),
            verbose: settings.verbose,
        })
    }

    /// Gives the launcher a code object, whose kernels are then translated through the cache.
    pub fn add(&'static self, launcher: &mut Launcher<'static>, elf: &[u8]) -> Result<ProgramId> {
        let code = CodeObject::parse(elf).map_err(|error| Status::InvalidImage.because(error))?;
        let source = hash(&[&library::notes(), elf]);
        // The program may unload the library that holds these bytes.
        let code = code.into_owned();
        Ok(launcher.add_object_with(code, move |code, options| self.translate(source, code, options)))
    }

    fn translate(
        &self,
        source: u128,
        code: &CodeObject<'_>,
        options: &Options,
    ) -> std::result::Result<String, TranslateError> {
        let (start, name) = (Instant::now(), options.kernel.as_deref().unwrap_or_default());
        // The launcher also specializes fields of the kernel, such as its stack size.
        let key = hash(&[&source.to_le_bytes(), format!("{options:?} {:?}", code.kernel(name)).as_bytes()]);
        let (ptx, how) = match self.cache.as_ref().and_then(|cache| cache.get(key)) {
            Some(ptx) => (ptx, "cached"),
            None => {
                let ptx = translate(code, options)?.ptx;
                if let Some(Err(why)) = self.cache.as_ref().map(|cache| cache.put(key, &ptx)) {
                    say_once(format!("cannot keep translations in {why}"));
                }
                (ptx, "translated")
            }
        };
        if self.verbose {
            say(format_args!("{how} {} {name} in {:.1?}", code.target, start.elapsed()));
        }
        Ok(ptx)
    }
}
