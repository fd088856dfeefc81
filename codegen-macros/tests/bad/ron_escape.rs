rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "ron_escape.ron");

fn main() {}
