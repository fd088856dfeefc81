rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "compound_assignment.ron");

fn main() {}
