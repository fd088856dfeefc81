//! Runs the tests of one libtest binary in several processes.
//!
//! A fault makes CUDA unusable for the rest of its process, so after a failure a new process continues with the next
//! test of the batch.

use std::path::Path;

use rayon::prelude::*;

use crate::suite::{self, Result};
use crate::{Check, Outcome, create_command};

const TIMEOUT_SECONDS: u32 = 180;

pub fn run_tests(binary: &Path, check: &Check) -> Result<Vec<Outcome>> {
    let create_run = || {
        let mut command = create_command(binary, TIMEOUT_SECONDS);
        command.env("RDNA2PTX_TEST_DEVICE", check.get_device_name()).env("CUDA_CACHE_DISABLE", "1");
        command
    };
    // The skipped test reads the checkout, which an archive does not contain.
    let listing = suite::tool(create_run().args(["--list", "--skip=every_source_is_in_the_suite", &check.filter]))?;
    let names: Vec<_> = listing.lines().filter_map(|line| line.strip_suffix(": test")).collect();
    let run_batch = |mut batch: &[&str]| {
        let mut outcomes = Vec::new();
        while !batch.is_empty() {
            let output = create_run().args(["--exact", "--test-threads=1"]).args(batch).output();
            let report = output.map_or_else(|error| error.to_string(), |x| String::from_utf8_lossy(&x.stdout).into());
            let passed_count = batch.iter().take_while(|name| report.contains(&format!("test {name} ... ok"))).count();
            outcomes.extend(vec![Ok(()); passed_count]);
            let Some((name, rest)) = batch[passed_count..].split_first() else { break };
            let message = report.split("\n---- ").nth(1).unwrap_or("timeout or crash");
            outcomes.push(Err(format!("{name}: {message}")));
            batch = rest;
        }
        outcomes
    };
    let batch_size = names.len().div_ceil(rayon::current_num_threads()).max(1);
    Ok(names.par_chunks(batch_size).flat_map_iter(run_batch).collect())
}
