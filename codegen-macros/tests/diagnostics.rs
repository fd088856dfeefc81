//! Pins the message for each kind of mistake in a table.
//!
//! A case is `bad/NAME.ron`, a one-line `bad/NAME.rs` that hands it to the macro, and the compiler's output in
//! `bad/NAME.stderr`. `TRYBUILD=overwrite cargo test -p rdna2ptx-codegen-macros` writes that output anew.

#[test]
fn bad_tables_fail_the_build() {
    trybuild::TestCases::new().compile_fail("tests/bad/*.rs");
}
