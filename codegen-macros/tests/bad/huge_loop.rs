rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "huge_loop.ron");

fn main() {}
