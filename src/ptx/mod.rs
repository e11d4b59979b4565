//! The Hopper back end: tile IR to PTX text, in one pass. NVIDIA's driver allocates registers and schedules.

mod asynchronous;
mod convert;
mod flow;
mod lanes;
mod memory;
mod mma;
mod panels;
mod tile;
mod value;
mod vector_memory;
mod weights;
mod writer;

pub use lanes::{LANES, load_layout};
pub use mma::{fma_layouts, mma_layouts, multiplier};
pub(crate) use vector_memory::CACHE_LINE_BYTES;

use crate::binary::{Binary, Format, Slot};
use crate::error::{Result, invalid, unsupported};
use crate::ir::{BinaryOp, Kernel, Op, Parameter};
use crate::target::Target;
use crate::types::DataType;
use std::fmt::Write;
use writer::{Writer, emit};

/// The PTX is its own listing.
pub fn compile(target: &Target, kernel: &Kernel, listing: Option<&mut String>) -> Result<Binary> {
    let name = kernel.name.as_bytes();
    let is_identifier = name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if !is_identifier || matches!(name, [] | [b'_'] | [b'0'..=b'9', ..]) {
        invalid!("in PTX a kernel's name must be an identifier, and {:?} is not", kernel.name);
    }
    let mut writer = Writer::new(kernel);
    kernel.ops.iter().try_for_each(|&op| lower(&mut writer, op))?;

    let mut text = String::with_capacity(writer.body.len() + 2048);
    write_entry(&mut text, &writer, kernel.local_range(target)).expect("a string takes any text");
    if let Some(listing) = listing {
        listing.push_str(&text);
    }
    let slot = |it: &Parameter| if it.is_pointer { Slot::Buffer } else { Slot::Value(it.dtype.bytes() as usize) };
    Ok(Binary {
        peak_regs: 0,
        target: *target,
        signature: kernel.parameters.iter().map(slot).collect(),
        work_group: None,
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
        Op::Move { dst, src } | Op::Bitcast { dst, src } => w.copy(dst, src),
        Op::Iota { dst } => w.iota(dst),
        Op::Cast { dst, src } => w.cast_value(dst, src),
        Op::Unary { dst, op, a } => w.unary(dst, op, a),
        Op::Fma { dst, a, b, c } => {
            let dtype = w.kernel[dst].dtype;
            w.each(dst, [a, b, c], |w, dst, [a, b, c]| emit!(w, "fma.rn.{dtype} {dst}, {a}, {b}, {c}"))
        }
        Op::Test { dst, condition } => w.test(dst, condition),
        Op::Select { dst, mask, a, b } => w.select(dst, mask, a, b),
        Op::Permute { dst, a, b, pattern } => w.permute_values(dst, a, b, pattern),
        Op::Reduce { dst, op: BinaryOp::Or, src } if w.kernel[src].dtype == DataType::Bool => w.any(dst, src),
        Op::LoadVector { dst, from } => w.load_vector(dst, from),
        Op::StoreVector { src, to } => w.store_vector(src, to),
        Op::PrefetchVector { at, bytes } => w.prefetch_vector(at, bytes),
        Op::Atomic { dst, op, at, src, expected } => w.atomic(dst, op, at, src, expected),
        Op::Fence => w.fence(),
        Op::ReadTile { dst, src, slot } => w.read_tile(dst, src, slot),
        Op::WriteTile { dst, slot, src } => w.write_tile(dst, slot, src),
        Op::While => w.begin_while(),
        Op::Do(condition) => w.leave_unless(condition),
        Op::Loop { counter, start, end, step } => w.begin_loop(counter, start, end, step),
        Op::If(condition) => w.begin_if(condition),
        Op::Else => w.begin_else(),
        Op::EndLoop | Op::EndWhile | Op::EndIf => w.end_block(),
        Op::Fill { dst, value } => w.fill(dst, value)?,
        Op::Convert { dst, src } => w.convert(dst, src)?,
        Op::Map { dst, op, a, b } => w.map(dst, [a, b], |w, dtype, d, [a, b]| w.arithmetic(op, dtype, d, a, b))?,
        Op::Accumulate { dst, a, b } => w.map(dst, [a, b], Writer::multiply_add)?,
        Op::Mma { acc, a, b } => w.mma(acc, a, b)?,
        Op::Load { dst, from } => w.load(dst, from, "")?,
        Op::Store { src, to } => w.store(src, to)?,
        Op::Prefetch { at, shape } => w.prefetch(at, shape),
        Op::Barrier => emit!(w, "bar.sync 0"),
        Op::Hopper(op) => w.hopper(op)?,
        _ => unsupported!("the Hopper back end has no '{}' operation", op.name()),
    }
    Ok(())
}

fn write_entry(text: &mut String, writer: &Writer, [x, y, z]: [u32; 3]) -> std::fmt::Result {
    let Kernel { name, parameters, requirements, .. } = writer.kernel;
    write!(text, ".version 8.4\n.target sm_90a\n.address_size 64\n\n.visible .entry {name}(")?;
    for (index, Parameter { dtype, is_pointer, .. }) in parameters.iter().enumerate() {
        // OpenCL's driver knows a buffer argument by `.ptr`.
        let (comma, pointer) =
            (if index == 0 { "" } else { "," }, if *is_pointer { " .ptr .global .align 1" } else { "" });
        write!(text, "{comma}\n\t.param .{}{pointer} arg_{index}", value::memory_type(*dtype))?;
    }
    // A group's lanes share a multiprocessor's 65,536 registers, which it hands to four warps at a time, in eights.
    let registers =
        requirements.registers.min(255).min(65536 / LANES / requirements.subgroups.max(1).next_multiple_of(4) / 8 * 8);
    writeln!(text, "\n)\n.maxntid {x}, {y}, {z}\n.maxnreg {registers}\n{{")?;
    writer.declare_registers(text)?;
    writeln!(text, "{}\tret;\n}}", writer.body)
}
