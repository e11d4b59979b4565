//! Single instructions on every generation: their encoding, their listing and their rules.

#[path = "../common/mod.rs"]
mod common;
mod compiler;
mod iga;
mod parse;
mod rules;
mod sample;
mod uses;
