//! The Xe back end: instructions (`isa`), an assembler over them (`asm`), and the IR's lowering to it (`lower`).

pub mod asm;
pub mod isa;
pub mod lower;
