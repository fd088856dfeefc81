rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "row_without_encoding.ron");

fn main() {}
