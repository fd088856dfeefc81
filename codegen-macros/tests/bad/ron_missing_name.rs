rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "ron_missing_name.ron");

fn main() {}
