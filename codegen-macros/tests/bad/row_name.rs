rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "row_name.ron");

fn main() {}
