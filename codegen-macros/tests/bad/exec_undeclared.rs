rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "exec_undeclared.ron");

fn main() {}
