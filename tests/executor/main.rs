//! The CPU executor, on hand-written PTX. Expected values come from the PTX manual or from host arithmetic.

mod control;
mod device;
mod floats;
mod harness;
mod integers;
mod memory;
mod schedule;
mod strictness;
mod warps;
