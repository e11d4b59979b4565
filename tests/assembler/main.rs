//! The Xe assembler, judged by the simulator and by Intel's tools.
//!
//! `ONLY=xelp,xe2` keeps the tests to those generations, and `SEED=1` gives them other random cases.

#[path = "../common/mod.rs"]
mod common;

mod allocator;
mod drivers;
mod emulation;
mod generator;
mod interface;
mod messages;
mod rig;
mod scoreboard;
mod timing;
