//! Prints a kernel, for dumps.

use super::*;
use std::fmt;

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "kernel {}: {:?}", self.name, self.requirements)?;
        for (index, Matrix { dtype, address, extent, contiguous, stride, access }) in self.views.iter().enumerate() {
            let [address, rows, cols, stride] = [*address, extent[0], extent[1], *stride].map(|v| self.value_text(v));
            writeln!(
                f,
                "m{index}: {dtype} {rows}x{cols} at {address}, along {contiguous:?}, stride {stride}, {access:?}"
            )?;
        }
        for (index, TileInfo { dtype, layout, storage, first_slot }) in self.tiles.iter().enumerate() {
            writeln!(f, "t{index}: {dtype} {layout} in t{}+{first_slot}", storage.0)?;
        }
        let mut depth = 0;
        for op in &self.ops {
            depth -= usize::from(matches!(op, Op::EndLoop | Op::Else | Op::EndIf));
            writeln!(f, "{}{}", "  ".repeat(depth), self.op_text(op))?;
            depth += usize::from(matches!(op, Op::Loop { .. } | Op::If(_) | Op::Else));
        }
        Ok(())
    }
}

impl Kernel {
    fn value_text(&self, value: Value) -> String {
        match self[value] {
            ValueInfo { dtype: DataType::F32, constant: Some(bits), .. } => {
                format!("{:?}", f32::from_bits(bits as u32))
            }
            ValueInfo { dtype, constant: Some(bits), .. } => fold::extend(dtype, bits).to_string(),
            _ => format!("%{}", value.0),
        }
    }

    fn op_text(&self, op: &Op) -> String {
        let v = |value| self.value_text(value);
        let t = |tile: Tile| format!("t{}", tile.0);
        let source = |source| match source {
            Source::Tile(tile) => t(tile),
            Source::Scalar(value) => v(value),
        };
        let place = |Place { view, origin, offset }| {
            format!("m{}[{}+{}, {}+{}]", view.0, v(origin[0]), offset[0], v(origin[1]), offset[1])
        };
        match *op {
            Op::Argument { dst, index } => format!("{} = {}", v(dst), self.parameters[index as usize].name),
            Op::Builtin { dst, which } => format!("{} = {which:?}", v(dst)),
            Op::Binary { dst, op, a, b } => format!("{} = {op:?} {}, {}", v(dst), v(a), v(b)),
            Op::Move { dst, src } => format!("{} = {} {}", v(dst), self[dst].dtype, v(src)),
            Op::Loop { counter, start, end, step } => {
                format!("for {} in {}..{} by {} {{", v(counter), v(start), v(end), v(step))
            }
            Op::If(Condition(a, compare, b)) => format!("if {} {compare:?} {} {{", v(a), v(b)),
            Op::Else => "} else {".into(),
            Op::EndLoop | Op::EndIf => "}".into(),
            Op::Fill { dst, value } => format!("{} = {}", t(dst), v(value)),
            Op::Convert { dst, src } => format!("{} = convert {}", t(dst), t(src)),
            Op::Map { dst, op, a, b } => format!("{} = {op:?} {}, {}", t(dst), source(a), source(b)),
            Op::Accumulate { dst, a, b } => format!("{} += {} * {}", t(dst), source(a), source(b)),
            Op::Mma { acc, a, b } => format!("{} += mma {}, {}", t(acc), t(a), t(b)),
            Op::Load { dst, from } => format!("{} = {}", t(dst), place(from)),
            Op::Store { src, to } => format!("{} = {}", place(to), t(src)),
            Op::LoadShared { dst, address, offset } => format!("{} = shared[{}+{offset}]", t(dst), v(address)),
            Op::StoreShared { src, address, offset } => format!("shared[{}+{offset}] = {}", v(address), t(src)),
            Op::Barrier => "barrier".into(),
            Op::Prefetch { at, shape } => format!("prefetch {} {}x{}", place(at), shape[0], shape[1]),
            _ => format!("{op:?}"),
        }
    }
}
