rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "scc_unread.ron");

fn main() {}
