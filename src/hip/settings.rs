//! The environment variables that steer the runtime. `rdna2ptx exec` sets them from its options.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

use rdna2ptx::Arch;
use rdna2ptx::device::Launcher;

use crate::error::Result;
use crate::status::Status;

const DEFAULT_CACHE_MIB: u64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DeviceKind {
    Cpu,
    Cuda,
}

pub struct Settings {
    pub device: Option<DeviceKind>,
    pub schedule: Option<u64>,
    pub arch: Option<Arch>,
    pub optimize: bool,
    pub verbose: bool,
    /// The maximum number of kernels in a file whose code is loaded before work that may wait for a later launch.
    pub preload_limit: usize,
    /// The cache's directory, and its limit in bytes.
    pub cache: Option<(PathBuf, u64)>,
}

pub fn get() -> Result<&'static Settings> {
    static SETTINGS: LazyLock<Result<Settings>> = LazyLock::new(read);
    SETTINGS.as_ref().map_err(Clone::clone)
}

fn read() -> Result<Settings> {
    let kind = |text: &str| [("cpu", DeviceKind::Cpu), ("cuda", DeviceKind::Cuda)].into_iter().find(|k| k.0 == text);
    let flag = |name| Ok::<_, crate::error::Error>(parse(name, "0 or 1", |text| text.parse::<u8>().ok())? > Some(0));
    let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches =
        path("XDG_CACHE_HOME").filter(|path| path.is_absolute()).or_else(|| Some(env::home_dir()?.join(".cache")));
    let directory = path("RDNA2PTX_CACHE_DIR").or_else(|| Some(caches?.join("rdna2ptx")));
    let mib = parse("RDNA2PTX_CACHE_MIB", "a number", |text| text.parse().ok())?.unwrap_or(DEFAULT_CACHE_MIB);
    Ok(Settings {
        device: parse("RDNA2PTX_DEVICE", "cpu or cuda", kind)?.map(|kind| kind.1),
        schedule: parse("RDNA2PTX_SCHEDULE", "a number", |text| text.parse().ok())?,
        arch: parse("RDNA2PTX_ARCH", "a supported target", Arch::from_name)?,
        optimize: !flag("RDNA2PTX_NO_OPT")?,
        verbose: flag("RDNA2PTX_VERBOSE")?,
        preload_limit: parse("RDNA2PTX_PRELOAD_KERNELS", "a number", |text| text.parse().ok())?
            .unwrap_or(Launcher::DEFAULT_PRELOAD_LIMIT),
        // The program may change its directory later.
        cache: directory
            .and_then(|path| std::path::absolute(path).ok())
            .zip((mib > 0).then(|| mib.saturating_mul(1 << 20))),
    })
}

/// An empty variable counts as unset.
fn parse<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let wrong = || Status::NotInitialized.because(format_args!("{name} is {value:?}, and should be {expected}"));
    value.to_str().and_then(parse).map(Some).ok_or_else(wrong)
}
