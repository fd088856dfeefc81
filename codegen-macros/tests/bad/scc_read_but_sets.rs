rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "scc_read_but_sets.ron");

fn main() {}
