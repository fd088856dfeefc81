rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "jump_without_target.ron");

fn main() {}
