rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "wrong_result.ron");

fn main() {}
