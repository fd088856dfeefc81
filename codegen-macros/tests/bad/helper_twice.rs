rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "helper_twice.ron");

fn main() {}
