rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "assigned_in_if.ron");

fn main() {}
