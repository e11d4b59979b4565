//! What the atomic operations compute.

use crate::sim::exec::formats::{self, Exact, Rounding};
use crate::sim::isa::{Access, Atomic, Type};

/// The value that replaces `old`. All have the size of an element, with zeros above.
pub fn apply(operation: Atomic, access: &Access, old: u64, [a, b]: [u64; 2]) -> u64 {
    let bytes = access.memory_bytes;
    let signed = |value: u64| (value << (64 - 8 * bytes)) as i64;
    let ty = match bytes {
        2 if access.is_bfloat => Type::BF,
        2 => Type::HF,
        4 => Type::F,
        _ => Type::DF,
    };
    let float = |bits| formats::decode(ty, bits);
    let sum = |addend| formats::encode(ty, Exact::sum(float(old), addend), Rounding::NearestEven);
    let a_if = |condition| if condition { a } else { old };
    match operation {
        Atomic::Increment => old.wrapping_add(1),
        Atomic::SubtractFrom => a.wrapping_sub(old),
        Atomic::Decrement | Atomic::DecrementFirst => old.wrapping_sub(1),
        Atomic::Load => old,
        Atomic::Store => a,
        Atomic::Add => old.wrapping_add(a),
        Atomic::Subtract => old.wrapping_sub(a),
        Atomic::SignedMin => a_if(signed(a) < signed(old)),
        Atomic::SignedMax => a_if(signed(a) > signed(old)),
        Atomic::UnsignedMin => old.min(a),
        Atomic::UnsignedMax => old.max(a),
        Atomic::CompareExchange => {
            if old == a {
                b
            } else {
                old
            }
        }
        Atomic::FloatAdd => sum(float(a)),
        Atomic::FloatSubtract => sum(-float(a)),
        Atomic::FloatMin => a_if(float(a) < float(old) || float(old).is_nan()),
        Atomic::FloatMax => a_if(float(a) > float(old) || float(old).is_nan()),
        Atomic::FloatCompareExchange => {
            if float(old) == float(a) {
                b
            } else {
                old
            }
        }
        Atomic::And => old & a,
        Atomic::Or => old | a,
        Atomic::Xor => old ^ a,
    }
}
