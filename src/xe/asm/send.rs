//! oneDNN's description of a message, and the access that it stands for on a target.

use crate::error::{Result, invalid};
use crate::target::{Arch, Target};
use crate::xe::isa::message::{Access, Block, CacheHint, Data, DataSize, Operation, Space};

/// What a message moves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// `count` elements of 1, 2, 4 or 8 bytes at each lane's address, or of 16 or 32 bytes at one address.
    Elements {
        bytes: u32,
        count: u32,
    },
    Block2d(Block),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SendDesc {
    pub operation: Operation,
    pub space: Space,
    pub shape: Shape,
    /// Whether it goes to the load/store cache. If that is left open, it does from XeHPC on.
    pub is_lsc: Option<bool>,
    pub cache_hint: CacheHint,
}

impl SendDesc {
    pub fn access(&self, target: &Target) -> Result<Access> {
        let data = match self.shape {
            Shape::Block2d(block) => Data::Block2d(block),
            Shape::Elements { bytes, count } => {
                let is_lsc = self.is_lsc.unwrap_or(target.arch >= Arch::XeHpc);
                match if is_lsc { lsc(bytes, count) } else { legacy(bytes, count) } {
                    Some(data) => data,
                    None => {
                        let family = if is_lsc { "load/store cache" } else { "legacy" };
                        invalid!("no {family} message moves {count} elements of {bytes} bytes")
                    }
                }
            }
        };
        Ok(Access::new(self.operation, data, self.space).tuned(target, self.cache_hint))
    }
}

fn legacy(bytes: u32, count: u32) -> Option<Data> {
    Some(match bytes {
        1 => Data::ScatteredBytes(count),
        4 => Data::ScatteredDwords(count),
        8 => Data::ScatteredQwords(count),
        16 => Data::Owords(count),
        32 => Data::Hwords(count),
        _ => return None,
    })
}

/// Bytes and words travel as one element of all their size.
fn lsc(bytes: u32, count: u32) -> Option<Data> {
    Some(match (bytes, bytes.checked_mul(count)?) {
        (1, 1) => Data::Scattered(DataSize::D8U32, 1),
        (1 | 2, 2) => Data::Scattered(DataSize::D16U32, 1),
        (1 | 2, 4) => Data::Scattered(DataSize::D32, 1),
        (1 | 2, 8) => Data::Scattered(DataSize::D64, 1),
        (4, _) => Data::Scattered(DataSize::D32, count),
        (8, _) => Data::Scattered(DataSize::D64, count),
        (16 | 32, total) => Data::Contiguous(DataSize::D64, total / 8),
        _ => return None,
    })
}
