//! Lowers the tile IR to Xe instructions, in one walk over its operations.

mod block;
mod gather;
mod lanes;
mod mma;
mod scope;
mod shared;
mod tile;

pub use block::load_layout;
pub use mma::{Engine, mma_layouts};

use super::asm::{Assembler, GlobalAccess, Interface, Parameter, Payload, R0, Sources};
use super::isa::{self, Condition, Flag, Inst, Message, Opcode, Operand, Predicate, Type};
use crate::binary::Binary;
use crate::error::{Result, unsupported};
use crate::ir::{self, BinaryOp, Builtin, Compare, Kernel, Op, Tile, Value};
use crate::target::{Target, XeGeneration};
use scope::{Memo, Scope};

/// Keeps denormals of f64, f32 and f16. Rounding stays at its default, to nearest even.
const CR0_DENORMALS: u32 = 0x4c0;

pub fn compile(target: &Target, kernel: &Kernel, listing: Option<&mut String>) -> Result<Binary> {
    let Some(generation) = target.xe() else { unsupported!("{} is not an Xe target", target.arch) };
    let interface = interface(generation, target.subgroup_size(), kernel);
    interface.check(target, generation)?;
    let payload = interface.place(generation)?;

    let mut lowering = Lowering::new(target, kernel, Assembler::new(target, generation), &interface, &payload);
    lowering.asm.prologue(&interface, &payload)?;
    lowering.asm.op(Opcode::Or, 1, Operand::CR0, [Operand::CR0, Operand::number(CR0_DENORMALS)]);
    kernel.ops.iter().try_for_each(|op| lowering.op(op))?;
    lowering.asm.epilogue(&interface, &payload, R0);
    lowering.asm.into_binary(&interface, &payload, &Sources::default(), listing)
}

fn interface(generation: &XeGeneration, simd: u32, kernel: &Kernel) -> Interface {
    let parameter = |parameter: &ir::Parameter| match parameter.is_pointer {
        true => Parameter::GlobalPointer(GlobalAccess::Stateless),
        false => Parameter::Scalar(parameter.dtype.into()),
    };
    let mut interface = Interface::new(generation, kernel.name.clone());
    interface.parameters = kernel.parameters.iter().map(parameter).collect();
    interface.thread_number = true;
    interface.environment.simd = simd;
    interface.environment.slm_bytes = kernel.shared_bytes;
    interface.environment.registers = kernel.requirements.registers;
    interface.environment.work_group = Some([kernel.requirements.subgroups * simd, 1, 1]);
    interface
}

struct Lowering<'a> {
    target: &'a Target,
    kernel: &'a Kernel,
    asm: Assembler,
    interface: &'a Interface,
    payload: &'a Payload,
    values: Vec<Operand>,
    /// The first element of each tile.
    tiles: Vec<Operand>,
    scopes: Vec<Scope>,
    memo: Memo,
}

impl<'a> Lowering<'a> {
    fn new(
        target: &'a Target,
        kernel: &'a Kernel,
        mut asm: Assembler,
        interface: &'a Interface,
        payload: &'a Payload,
    ) -> Self {
        let value = |info: &ir::ValueInfo| match (Type::from(info.dtype), info.constant) {
            (ty, None) => asm.scalar(ty),
            (ty, Some(bits)) if ty.is_float() => Operand::immediate(ty, bits),
            (Type::D, Some(bits)) => Operand::number(bits as i32),
            (Type::W, Some(bits)) => Operand::number(bits as i16),
            (Type::B, Some(bits)) => Operand::number(bits as i8),
            (_, Some(bits)) => Operand::number(bits as i64),
        };
        let values = kernel.values.iter().map(value).collect();
        let mut tiles: Vec<Operand> = Vec::with_capacity(kernel.tiles.len());
        for tile in &kernel.tiles {
            let storage = tiles.get(tile.storage.0 as usize).copied();
            let storage = storage.unwrap_or_else(|| asm.vector(tile.dtype.into(), tile.layout.span()));
            tiles.push(storage.typed(tile.dtype.into()).at(tile.first_slot));
        }
        Self { target, kernel, asm, interface, payload, values, tiles, scopes: Vec::new(), memo: Memo::default() }
    }

    fn value(&self, value: Value) -> Operand {
        self.values[value.0 as usize]
    }

    fn tile(&self, tile: Tile) -> Operand {
        self.tiles[tile.0 as usize]
    }

    fn send(&mut self, message: Message, lanes: u32, dst: Operand, address: Operand, data: Operand) {
        self.asm.op(Opcode::Send(message), lanes, dst, [address, data]);
    }

    fn op(&mut self, op: &Op) -> Result<()> {
        match *op {
            Op::Argument { dst, index } => {
                let place = self.payload.argument(index as usize).expect("every argument has a register");
                self.values[dst.0 as usize] = place.typed(self.value(dst).ty);
            }
            Op::Builtin { dst, which: Builtin::GroupId(dimension) } => {
                let id = Payload::group_id(dimension.into()).expect("the IR has three dimensions");
                self.values[dst.0 as usize] = id.typed(Type::D);
            }
            Op::Builtin { dst, which: Builtin::SubgroupId } => {
                self.asm.thread_number(self.interface, self.payload, self.value(dst).typed(Type::UD))?
            }
            Op::Binary { dst, op, a, b } => self.binary(op, 1, self.value(dst), self.value(a), self.value(b))?,
            Op::Move { dst, src } => self.asm.emov(1, self.value(dst), self.value(src))?,
            Op::Loop { counter, start, end, step } => self.begin_loop(counter, start, end, step),
            Op::If(ir::Condition(a, compare, b)) => self.begin_if(self.value(a), condition(compare), self.value(b)),
            Op::Else => self.begin_else(),
            Op::EndLoop | Op::EndIf => self.end_scope(),
            Op::Fill { dst, value } => self.fill(dst, value)?,
            Op::Convert { dst, src } => self.convert(dst, src)?,
            Op::Map { dst, op, a, b } => {
                self.binary(op, self.dense_lanes(dst)?, self.tile(dst), self.source(a), self.source(b))?
            }
            Op::Accumulate { dst, a, b } => self.accumulate(dst, a, b)?,
            Op::Mma { acc, a, b } => self.mma(acc, a, b)?,
            Op::Load { dst, from } => self.transfer(dst, from, false)?,
            Op::Store { src, to } => self.transfer(src, to, true)?,
            Op::Prefetch { at, shape } => self.prefetch(at, shape)?,
            Op::LoadShared { dst, address, offset } => self.transfer_shared(dst, address, offset, false)?,
            Op::StoreShared { src, address, offset } => self.transfer_shared(src, address, offset, true)?,
            Op::Barrier => {
                let temporary = self.asm.vector(Type::UD, 1);
                self.asm.publish_slm(temporary, R0)?;
                self.asm.wait_for_barrier(0);
            }
            Op::Hopper(_) => unsupported!("the kernel has an operation that only Hopper can run"),
            _ => unsupported!("the Xe back end has no '{}' operation", op.name()),
        }
        Ok(())
    }

    fn transfer(&mut self, tile: Tile, place: ir::Place, is_store: bool) -> Result<()> {
        match self.block_for(tile, place, is_store) {
            Some(block) => self.transfer_blocks(tile, place, block, is_store),
            None => self.transfer_lanes(tile, place, is_store),
        }
    }

    fn binary(&mut self, op: BinaryOp, lanes: u32, dst: Operand, a: Operand, b: Operand) -> Result<()> {
        let plain = |opcode| Inst::new(opcode, 1, dst, [a, b]);
        let inst = match op {
            BinaryOp::Add => plain(Opcode::Add),
            BinaryOp::Sub => Inst::new(Opcode::Add, 1, dst, [a, self.asm.in_register(b).negated()]),
            BinaryOp::Mul => plain(Opcode::Mul),
            BinaryOp::Min => plain(Opcode::Sel).with_condition(Condition::Lt, Flag::default()),
            BinaryOp::Max => plain(Opcode::Sel).with_condition(Condition::Ge, Flag::default()),
            BinaryOp::And => plain(Opcode::And),
            BinaryOp::Or => plain(Opcode::Or),
            BinaryOp::Xor => plain(Opcode::Xor),
            BinaryOp::Shl => plain(Opcode::Shl),
            BinaryOp::Shr if matches!(dst.ty, Type::D | Type::Q) => plain(Opcode::Asr),
            BinaryOp::Shr => plain(Opcode::Shr),
            _ => unsupported!("the Xe back end has no '{}' operation", op.name()),
        };
        self.asm.emulate_over(lanes, inst)
    }

    fn skip_unless(&mut self, a: Operand, condition: Condition, b: Operand) -> isa::Label {
        let skip = self.asm.label();
        self.asm.branch(Predicate::IfClear, a, condition, b, skip);
        skip
    }
}

fn condition(compare: Compare) -> Condition {
    match compare {
        Compare::Eq => Condition::Eq,
        Compare::Ne => Condition::Ne,
        Compare::Lt => Condition::Lt,
        Compare::Le => Condition::Le,
        Compare::Gt => Condition::Gt,
        Compare::Ge => Condition::Ge,
    }
}
