//! The Hopper back end, as far as it can be judged without a GPU.

#[path = "../common/mod.rs"]
mod common;
mod lowering;
mod post_ops;
mod ptxas;
mod rules;

use ngenrs::Target;

fn h100() -> Target {
    "h100".parse().unwrap()
}
