rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "helper_recursive.ron");

fn main() {}
