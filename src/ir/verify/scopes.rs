//! Checks operations one by one, in order: their brackets pair up, and each operand is this kernel's and in scope.

use super::{Fault, MAX_NESTING, MAX_OPERATIONS, Verdict, rule, types};
use crate::ir::operands::Slot;
use crate::ir::*;

const FOREIGN: &str = "an operand comes from another builder";

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Then,
    Else,
    For,
    Condition,
    Body,
}

/// A scope, as its depth and the count of operations up to the one that opened it.
#[derive(Clone, Copy)]
struct Home(u32, u32);

#[derive(Default)]
pub(in crate::ir) struct Scopes {
    open: Vec<(Part, u32)>,
    /// Where each value was defined.
    homes: Vec<Option<Home>>,
    count: u32,
}

impl Scopes {
    pub fn admit(&mut self, kernel: &Kernel, op: &Op) -> Verdict {
        const _: () = assert!(MAX_OPERATIONS == 1_048_576 && MAX_NESTING == 32);
        self.count += 1;
        rule(self.count as usize <= MAX_OPERATIONS, "a kernel has at most 1048576 operations")?;
        let (mut verdict, mut written) = (Ok(()), None);
        { *op }.visit(|slot| {
            verdict = verdict.and_then(|()| match slot {
                Slot::Read(value) => self.check_read(kernel, *value),
                Slot::Write(value) => {
                    written = Some(*value);
                    rule(value.1 == kernel.owner && value.index() < kernel.values.len(), FOREIGN)
                }
                Slot::ReadTile(tile)
                    if matches!(op, Op::Convert { .. } | Op::Affine { .. } | Op::Mma { .. } | Op::ScaledMma { .. }) =>
                {
                    Self::check_tile(kernel, tile)
                }
                Slot::ReadTile(tile) | Slot::WriteTile(tile) => Self::check_tile(kernel, tile)
                    .and(rule(kernel[tile].dtype.bits() >= 8, "a 4-bit tile is only converted or multiplied")),
                Slot::View(view) => {
                    rule(view.1 == kernel.owner && view.index() < kernel.views.len(), FOREIGN)?;
                    { kernel[*view] }.values().into_iter().try_for_each(|value| self.check_read(kernel, *value))
                }
            })
        });
        verdict?;
        types::check(kernel, op)?;
        self.follow_brackets(op)?;
        written.map_or(Ok(()), |value| self.define(kernel, value))
    }

    pub fn end(&self, kernel: &Kernel) -> Result<(), Fault> {
        self.open.last().map_or(Ok(()), |&(_, count)| {
            let index = count as usize - 1;
            Err(Fault { index, name: kernel.ops[index].name(), rule: "it has not been ended" })
        })
    }

    pub fn check_tile(kernel: &Kernel, tile: Tile) -> Verdict {
        rule(tile.1 == kernel.owner && tile.index() < kernel.tiles.len(), FOREIGN)
    }

    pub fn check_read(&self, kernel: &Kernel, value: Value) -> Verdict {
        rule(value.1 == kernel.owner && value.index() < kernel.values.len(), FOREIGN)?;
        let is_open =
            |Home(depth, opener)| depth == 0 || self.open.get(depth as usize - 1).is_some_and(|s| s.1 == opener);
        let is_visible = kernel[value].constant.is_some() || self.home(value).is_some_and(is_open);
        rule(is_visible, "a value is used outside the scope that defines it")
    }

    fn home(&self, value: Value) -> Option<Home> {
        self.homes.get(value.index()).copied().flatten()
    }

    fn define(&mut self, kernel: &Kernel, value: Value) -> Verdict {
        if self.home(value).is_some() || kernel[value].constant.is_some() {
            rule(kernel[value].is_variable, "only a variable can be assigned again")?;
            return self.check_read(kernel, value);
        }
        if self.homes.len() <= value.index() {
            self.homes.resize(kernel.values.capacity(), None);
        }
        self.homes[value.index()] = Some(Home(self.open.len() as u32, self.open.last().map_or(0, |scope| scope.1)));
        Ok(())
    }

    fn follow_brackets(&mut self, op: &Op) -> Verdict {
        match (op, self.open.last_mut()) {
            (Op::If(_), _) => self.open.push((Part::Then, self.count)),
            (Op::Loop { .. }, _) => self.open.push((Part::For, self.count)),
            (Op::While, _) => self.open.push((Part::Condition, self.count)),
            (Op::Else, Some(scope @ (Part::Then, _))) => *scope = (Part::Else, self.count),
            (Op::Do(_), Some((part @ Part::Condition, _))) => *part = Part::Body,
            (Op::EndIf, Some((Part::Then | Part::Else, _)))
            | (Op::EndLoop, Some((Part::For, _)))
            | (Op::EndWhile, Some((Part::Body, _))) => drop(self.open.pop()),
            _ => rule(!op.divides() && !op.closes(), "it does not belong to the innermost open if, for or while")?,
        }
        rule(self.open.len() <= MAX_NESTING, "ifs and loops nest at most 32 deep")
    }
}
