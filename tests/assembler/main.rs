//! The Xe assembler, judged by the simulator and by Intel's tools.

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
