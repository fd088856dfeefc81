//! Runs the cases of one test in parallel: in threads on the executor, and in worker processes on a GPU.
//!
//! A fault makes CUDA unusable for the rest of its process. So a worker exits after a fault or a timeout, and a new one
//! continues with the next case.

use std::process::{Command, exit};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rayon::prelude::*;
use rdna2ptx::device::Device;

/// Contains a worker's first index and its stride, as JSON.
const WORKER_VARIABLE: &str = "RDNA2PTX_TEST_WORKER";
const RESULT_PREFIX: &str = "result: ";
const CASE_TIMEOUT: Duration = Duration::from_secs(20);

/// Calls `run_case` with each index below `case_count`, and returns the index and the error of each failure.
/// `test_name` is the full name of the calling test, which a worker runs again.
pub fn run_cases(
    test_name: &str,
    case_count: usize,
    run_case: impl Fn(usize) -> Result<(), String> + Sync,
) -> Vec<(usize, String)> {
    if !super::uses_gpu() {
        return (0..case_count).into_par_iter().filter_map(|index| Some((index, run_case(index).err()?))).collect();
    }
    if let Ok(range) = std::env::var(WORKER_VARIABLE) {
        let (first, stride): (usize, usize) = serde_json::from_str(&range).unwrap();
        run_worker((first..case_count).step_by(stride), run_case);
    }
    let stride = rayon::current_num_threads();
    (0..stride).into_par_iter().flat_map_iter(|first| supervise_workers(test_name, first, stride, case_count)).collect()
}

fn supervise_workers(test_name: &str, mut index: usize, stride: usize, case_count: usize) -> Vec<(usize, String)> {
    let mut failures = Vec::new();
    while index < case_count {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "--nocapture", "--include-ignored", test_name])
            .env(WORKER_VARIABLE, format!("[{index}, {stride}]"))
            .output()
            .unwrap();
        let mut results: Vec<Result<(), String>> = (String::from_utf8_lossy(&output.stdout).lines())
            .filter_map(|line| serde_json::from_str(line.split_once(RESULT_PREFIX)?.1).ok())
            .collect();
        if !output.status.success() || results.is_empty() {
            results.push(Err(format!("worker failed, {}: {}", output.status, String::from_utf8_lossy(&output.stderr))));
        }
        for result in results {
            failures.extend(result.err().map(|error| (index, error)));
            index += stride;
        }
    }
    failures
}

fn run_worker(indices: impl Iterator<Item = usize>, run_case: impl Fn(usize) -> Result<(), String>) -> ! {
    let print_result = |result| println!("{RESULT_PREFIX}{}", serde_json::to_string::<Result<(), _>>(&result).unwrap());
    let queues = super::GPU.queues();
    let (progress, watchdog) = mpsc::channel();
    std::thread::spawn(move || {
        while watchdog.recv_timeout(CASE_TIMEOUT) != Err(RecvTimeoutError::Timeout) {}
        print_result(Err(format!("timeout after {CASE_TIMEOUT:?}")));
        // An orderly exit would wait for the kernel that hangs.
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(0) }
    });
    for index in indices {
        print_result(run_case(index));
        progress.send(()).unwrap();
        if queues.wait_for_all().is_err() {
            break;
        }
    }
    exit(0)
}
