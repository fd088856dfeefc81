rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "scc_assigned.ron");

fn main() {}
