rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "target_twice.ron");

fn main() {}
