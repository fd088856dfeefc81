rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "constant_twice.ron");

fn main() {}
