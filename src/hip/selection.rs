//! The settings and the `*_VISIBLE_DEVICES` variables in; the device that the program runs on out.

use std::env;

use rdna2ptx::device::{Cpu, Cuda, Device};

use crate::error::{Result, say};
use crate::settings::{DeviceKind, Settings};
use crate::status::Status;

/// The first entry of a list of visible devices. Both vendors ignore all entries from the first invalid one.
fn read_first_entry(variable: &str) -> Option<String> {
    Some(env::var_os(variable)?.to_string_lossy().split(',').next()?.trim().into())
}

pub fn open_device(settings: &Settings) -> Result<Box<dyn Device>> {
    let [hip_entry, cuda_entry] = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"].map(read_first_entry);
    let ordinal = hip_entry.as_deref().map_or(Ok(0), str::parse::<u32>).map_err(|_| Status::NoDevice)?;
    let open_gpu = || {
        // Job schedulers set both variables to one list, which the driver has then already applied.
        Ok(Box::new(Cuda::open_ordinal(if hip_entry == cuda_entry { 0 } else { ordinal })?) as Box<dyn Device>)
    };
    let open_executor = || match ordinal {
        0 => Ok(Box::new(settings.schedule.map_or_else(Cpu::new, Cpu::with_schedule).with_asynchronous_streams())
            as Box<dyn Device>),
        _ => Err(Status::NoDevice.because(format_args!("HIP_VISIBLE_DEVICES selects the absent device {ordinal}"))),
    };
    match (settings.device, settings.schedule) {
        (Some(DeviceKind::Cpu), _) | (None, Some(_)) => open_executor(),
        // The executor must not replace a GPU that the user has hidden.
        _ if let Some(entry) = cuda_entry.as_ref().filter(|_| Cuda::is_driver_installed()) => {
            let is_valid = entry.parse::<u32>().is_ok() || entry.starts_with("GPU-") || entry.starts_with("MIG-");
            if is_valid { open_gpu() } else { Err(Status::NoDevice.into()) }
        }
        (Some(DeviceKind::Cuda), _) => open_gpu(),
        (None, None) if ordinal > 0 => open_gpu(),
        (None, None) => match Cuda::open() {
            Ok(gpu) => Ok(Box::new(gpu)),
            Err(why) => {
                say(format_args!("running on the CPU executor: {why}"));
                open_executor()
            }
        },
    }
}
