rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "exec_mask_missing.ron");

fn main() {}
