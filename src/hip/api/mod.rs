//! What HIP's calls do, by topic. One function here serves all the spellings of a call that `exports` lists.

pub mod copy;
pub mod device;
pub mod event;
pub mod function;
pub mod launch;
pub mod memory;
pub mod module;
pub mod pointer;
pub mod properties;
pub mod stream;
