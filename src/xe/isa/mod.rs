//! Xe instructions before they are encoded, the rules that they obey, and their encoding.

mod encode;
mod footprint;
mod form;
mod inst;
mod legality;
pub mod message;
mod opcode;
mod operand;
mod swsb;
mod text;

pub use encode::{INSTRUCTION_BYTES, compact, encode};
pub use footprint::{ANY_REGISTER, ArfSet, ArfUses};
pub use inst::{Condition, Flag, Inst, Options, Predicate, PredicateGroup};
pub use legality::{broken_rule, check, check_annotations, check_inst};
pub use message::{Block, BlockKind, Message, SendForm};
pub use opcode::{Branch, Downscale, Label, LfsrMode, MathFunction, Opcode, SyncKind};
pub use operand::{File, Operand, Type};
pub use swsb::{Pipe, Swsb, TokenUse, Unit};
pub use text::listing;

/// An instruction that cannot be encoded.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Illegal {
    /// The instruction's [`Inst::origin`].
    pub origin: u32,
    /// Names the instruction and the rule.
    pub message: String,
}

impl From<Illegal> for crate::Error {
    fn from(illegal: Illegal) -> Self {
        Self::Invalid(illegal.message)
    }
}

fn form_of(target: &crate::Target) -> Result<form::Form<'_>, Illegal> {
    form::Form::new(target)
        .ok_or_else(|| Illegal { origin: 0, message: format!("{} is not an Xe target", target.arch) })
}
