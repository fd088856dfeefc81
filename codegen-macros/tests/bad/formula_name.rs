rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "formula_name.ron");

fn main() {}
