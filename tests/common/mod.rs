//! The device that tests run on: the executor, or the GPU if `RDNA2PTX_TEST_DEVICE` is `cuda`.

// Each test binary uses a different part.
#![allow(dead_code, unused_imports)]

mod cases;
mod workers;

use std::sync::LazyLock;

use rdna2ptx::device::{Cpu, Cuda, Device};

pub use cases::{Hex, read_cases};
pub use workers::run_cases;

/// Retains the primary context, which is slow to create, for the life of the process.
static GPU: LazyLock<Cuda> = LazyLock::new(|| Cuda::open().expect("RDNA2PTX_TEST_DEVICE=cuda requires a GPU"));

pub fn uses_gpu() -> bool {
    match std::env::var("RDNA2PTX_TEST_DEVICE").as_deref() {
        Ok("cuda") => true,
        Ok("cpu") | Err(_) => false,
        Ok(other) => panic!("RDNA2PTX_TEST_DEVICE must be `cpu` or `cuda`, got {other:?}"),
    }
}

/// Opens the GPU if the tests use it, and otherwise returns `executor`.
pub fn open_device(executor: Cpu) -> Box<dyn Device> {
    if !uses_gpu() {
        return Box::new(executor);
    }
    LazyLock::force(&GPU);
    Box::new(Cuda::open().unwrap())
}

/// Opens the device. A GPU ignores `seed`, so each schedule is one more run on it.
pub fn open_with_schedule(seed: Option<u64>) -> Box<dyn Device> {
    open_device(seed.map_or_else(Cpu::new, Cpu::with_schedule))
}
