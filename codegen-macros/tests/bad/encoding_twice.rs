rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "encoding_twice.ron");

fn main() {}
