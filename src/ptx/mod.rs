//! The Hopper back end: tile IR to PTX text, in one pass. NVIDIA's driver allocates registers and schedules.

mod asynchronous;
mod lanes;
mod memory;
mod mma;
mod scalar;
mod tile;
mod writer;

pub use lanes::{LANES, load_layout};
pub use mma::mma_layouts;

use crate::binary::{Binary, Format};
use crate::error::{Result, unsupported};
use crate::ir::{Kernel, Op, Parameter, Requirements};
use crate::target::Target;
use std::fmt::Write;
use writer::{Writer, emit};

/// The PTX is its own listing.
pub fn compile(_: &Target, kernel: &Kernel, listing: Option<&mut String>) -> Result<Binary> {
    let mut writer = Writer::new(kernel);
    kernel.ops.iter().try_for_each(|&op| lower(&mut writer, op))?;

    let mut text = String::with_capacity(writer.body.len() + 2048);
    write_entry(&mut text, &writer).expect("a string takes any text");
    if let Some(listing) = listing {
        listing.push_str(&text);
    }
    Ok(Binary {
        peak_regs: 0,
        format: Format::Ptx,
        kernel_name: kernel.name.clone(),
        instructions: writer.instructions,
        code_bytes: text.len(),
        bytes: text.into_bytes(),
    })
}

fn lower(w: &mut Writer, op: Op) -> Result<()> {
    match op {
        Op::Argument { dst, index } => w.argument(dst, index),
        Op::Builtin { dst, which } => w.builtin(dst, which)?,
        Op::Binary { dst, op, a, b } => w.binary(dst, op, a, b)?,
        Op::Move { dst, src } => w.copy(dst, src),
        Op::Loop { counter, start, end, step } => w.begin_loop(counter, start, end, step),
        Op::If(condition) => w.begin_if(condition),
        Op::Else => w.begin_else(),
        Op::EndLoop | Op::EndIf => w.end_block(),
        Op::Fill { dst, value } => w.fill(dst, value)?,
        Op::Convert { dst, src } => w.convert(dst, src)?,
        Op::Map { dst, op, a, b } => w.map(dst, [a, b], |w, dtype, d, [a, b]| w.arithmetic(op, dtype, d, a, b))?,
        Op::Accumulate { dst, a, b } => w.map(dst, [a, b], Writer::multiply_add)?,
        Op::Mma { acc, a, b } => w.mma(acc, a, b)?,
        Op::Load { dst, from } => w.load(dst, from)?,
        Op::Store { src, to } => w.store(src, to)?,
        // Only a hint, and a multiprocessor hides latency with its other warps.
        Op::Prefetch { .. } => {}
        Op::Barrier => emit!(w, "bar.sync 0"),
        Op::LoadShared { .. } | Op::StoreShared { .. } => {
            unsupported!("only Xe copies whole registers to shared memory")
        }
        Op::Hopper(op) => w.hopper(op)?,
        _ => unsupported!("the Hopper back end has no '{}' operation", op.name()),
    }
    Ok(())
}

fn write_entry(text: &mut String, writer: &Writer) -> std::fmt::Result {
    let Kernel { name, parameters, requirements: Requirements { subgroups, registers }, .. } = writer.kernel;
    write!(text, ".version 8.4\n.target sm_90a\n.address_size 64\n\n.visible .entry {name}(")?;
    for (index, Parameter { name, dtype, is_pointer, .. }) in parameters.iter().enumerate() {
        // OpenCL's driver knows a buffer argument by `.ptr`.
        let (comma, pointer) =
            (if index == 0 { "" } else { "," }, if *is_pointer { " .ptr .global .align 1" } else { "" });
        write!(text, "{comma}\n\t.param .{dtype}{pointer} arg_{name}")?;
    }
    writeln!(text, "\n)\n.maxntid {}, 1, 1\n.maxnreg {registers}\n{{", subgroups * LANES)?;
    writer.declare_registers(text)?;
    writeln!(text, "{}\tret;\n}}", writer.body)
}
