rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "m0_unread.ron");

fn main() {}
