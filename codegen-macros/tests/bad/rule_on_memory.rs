rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "rule_on_memory.ron");

fn main() {}
