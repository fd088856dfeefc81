rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "late_tuple.ron");

fn main() {}
