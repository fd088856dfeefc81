rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "mnemonic_taken.ron");

fn main() {}
