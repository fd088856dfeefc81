rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "source_assigned.ron");

fn main() {}
