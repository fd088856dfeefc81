rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "row_without_semantics.ron");

fn main() {}
