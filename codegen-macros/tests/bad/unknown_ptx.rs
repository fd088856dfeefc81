rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "unknown_ptx.ron");

fn main() {}
