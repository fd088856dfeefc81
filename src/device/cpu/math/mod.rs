//! What instructions compute, as pure functions of bits.

pub mod approx;
pub mod bits;
pub mod float;
pub mod matrix;
