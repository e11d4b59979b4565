//! The kernel IR: its verifier, its text form, the code that it gives, and random programs against an interpreter.

#[path = "../common/mod.rs"]
mod common;
mod interpreter;
mod launch;
mod numbers;
mod programs;
mod random;
