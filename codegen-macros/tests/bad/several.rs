rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "several.ron");

fn main() {}
