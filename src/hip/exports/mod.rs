//! The library's symbols: each with the version that AMD's library gives it, its C signature, and what it does.
//!
//! Every function that AMD exports is here, so that any program loads.

/// Exports a function as it is written.
macro_rules! export {
    ($version:literal fn $name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)? $body:block) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name($($arg: $ty),*) $(-> $result)? $body
        #[cfg(all(symbol_versions, not(test)))]
        std::arch::global_asm!(concat!(".symver ", stringify!($name), ", ", stringify!($name), "@@@hip_", $version));
    };
}

/// Exports calls that return a `hipError_t`. Each leads to an expression that gives a `Result`.
macro_rules! calls {
    (with $run:ident; $($version:literal $name:ident($($arg:ident: $ty:ty),*) => $body:expr;)*) => {$(
        export!($version fn $name($($arg: $ty),*) -> Status { $run(stringify!($name), || $body) });
    )*};
    ($($calls:tt)*) => { calls!(with report; $($calls)*); };
}

mod supported;
mod unsupported;
