rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "ptx_twice.ron");

fn main() {}
