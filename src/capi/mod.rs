//! The C boundary. It checks and converts arguments, and holds no other logic.
//!
//! Items have their C names, and their comments become those of `include/ngenrs/ngenrs.h`. Every function has the same
//! safety contract: each pointer is null or valid for its type.
#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod asm;
mod blob;
mod boundary;
mod buffer;
mod call;
mod desc;
mod device;
mod enums;
mod form;
mod gemm;
mod ir;
mod kernel;
mod launch;
mod logging;
mod options;
mod pack;
mod plan;
mod post_ops;
mod problem;
mod select;
mod target;
mod tuning;
