//! Lowers the IR's core operations to Xe instructions, in one walk over them.

mod affine;
mod block;
mod coalesce;
mod gather;
mod lanes;
mod mask;
mod memory;
mod mma;
mod row_sums;
mod scope;
mod shared;
mod tile;
mod unpack;
mod value;

pub use block::load_layout;
pub use mma::{Engine, mma_layouts, multiplier};
pub use unpack::free_bias;

use super::asm::{Assembler, GlobalAccess, Interface, Parameter, Payload, R0, Sources};
use super::isa::message::{Operation, Scratch};
use super::isa::{Flag, Inst, Message, Opcode, Operand, Type};
use crate::binary::Binary;
use crate::error::{Result, invalid, unsupported};
use crate::ir::{self, Builtin, Kernel, Op, Tile, Value};
use crate::target::{Target, XeGeneration};
use mask::Deferred;
use scope::{Memo, Scope};

/// Keeps denormals of f64, f32 and f16. Rounding stays at its default, to nearest even.
const CR0_DENORMALS: u32 = 0x4c0;

pub fn compile(target: &Target, kernel: &Kernel, listing: Option<&mut String>) -> Result<Binary> {
    lower(target, kernel, false, listing)
}

/// As [`compile`], but what the registers cannot hold goes to scratch memory.
pub fn compile_spilling(target: &Target, kernel: &Kernel, listing: Option<&mut String>) -> Result<Binary> {
    lower(target, kernel, true, listing)
}

fn lower(target: &Target, kernel: &Kernel, spills: bool, listing: Option<&mut String>) -> Result<Binary> {
    let Some(generation) = target.xe() else { unsupported!("{} is not an Xe target", target.arch) };
    let mut interface = interface(target, generation, kernel);
    interface.environment.scratch_bytes = if spills { Scratch::MAX_BYTES } else { 0 };
    interface.check(target, generation)?;
    let payload = interface.place(generation)?;

    let mut asm = Assembler::new(target, generation);
    asm.is_generated = true;
    asm.always_emulates_int64 = kernel.options.force_emulate64;
    asm.prologue(&interface, &payload)?;
    asm.op(Opcode::Or, 1, Operand::CR0, [Operand::CR0, Operand::number(CR0_DENORMALS)]);
    if spills {
        asm.open_scratch(&payload);
    }
    Lowering::new(target, kernel, &mut asm, Inputs::Launch(&interface, &payload)).run()?;
    asm.epilogue(&interface, &payload, R0);
    asm.into_binary(&interface, &payload, &Sources::default(), listing)
}

/// Appends a fragment to an assembler kernel. It imports and exports through `ports`, and overwrites `flag` and acc0.
/// All else that it needs are virtual registers. Denormals are as the kernel has set them.
pub fn inject(asm: &mut Assembler, fragment: &Kernel, ports: &[Operand], flag: Flag) -> Result<()> {
    let target = asm.target;
    Lowering { only_flag: Some(flag), ..Lowering::new(&target, fragment, asm, Inputs::Ports(ports)) }.run()
}

fn interface(target: &Target, generation: &XeGeneration, kernel: &Kernel) -> Interface {
    let parameter = |parameter: &ir::Parameter| match parameter.is_pointer {
        true => Parameter::GlobalPointer(GlobalAccess::Stateless),
        false => Parameter::Scalar(parameter.dtype.into()),
    };
    let mut interface = Interface::new(generation, kernel.name.clone());
    interface.parameters = kernel.parameters.iter().map(parameter).collect();
    for op in &kernel.ops {
        match op {
            Op::Builtin { which: Builtin::SubgroupId, .. } => interface.thread_number = true,
            Op::Builtin { which: Builtin::GroupCount(_), .. } => interface.group_count = true,
            Op::Atomic { at, .. } => interface.environment.global_atomics |= at.space == ir::Space::Global,
            _ => {}
        }
    }
    let environment = &mut interface.environment;
    environment.simd = kernel.simd(target);
    environment.slm_bytes = kernel.shared_bytes;
    environment.registers = kernel.requirements.registers;
    environment.work_group = Some(kernel.local_range(target));
    // Every instruction ignores the execution mask, so a thread could not sit out the branch that its partner takes.
    environment.forbids_fusion = generation.has_fused_eus && may_branch_apart(kernel);
    interface
}

/// Whether two subgroups of a work-group might take different ways.
fn may_branch_apart(kernel: &Kernel) -> bool {
    let mut is_shared: Vec<bool> = kernel.values.iter().map(|value| value.constant.is_some()).collect();
    for op in &kernel.ops {
        let all = |values: &[Value]| values.iter().all(|value| is_shared[value.index()]);
        let (dst, shared) = match *op {
            Op::Argument { dst, .. } => (dst, true),
            Op::Builtin { dst, which } => (dst, which != Builtin::SubgroupId),
            Op::Binary { dst, a, b, .. } | Op::Test { dst, condition: ir::Condition(a, _, b) } => (dst, all(&[a, b])),
            Op::Move { dst, src } => (dst, all(&[src])),
            Op::Loop { counter, start, end, step } if all(&[start, end, step]) => (counter, true),
            Op::Loop { .. } => return true,
            Op::If(ir::Condition(a, _, b)) | Op::Do(ir::Condition(a, _, b)) if !all(&[a, b]) => return true,
            _ => continue,
        };
        is_shared[dst.index()] = shared && !kernel[dst].is_variable;
    }
    false
}

#[derive(Clone, Copy)]
enum Inputs<'a> {
    Launch(&'a Interface, &'a Payload),
    Ports(&'a [Operand]),
}

struct Lowering<'a> {
    target: &'a Target,
    kernel: &'a Kernel,
    asm: &'a mut Assembler,
    inputs: Inputs<'a>,
    only_flag: Option<Flag>,
    values: Vec<Operand>,
    /// By value, and empty if the kernel has no bool: whether it needs a register, and what it is if it has none.
    held: Vec<bool>,
    deferred: Vec<Option<Deferred>>,
    coalesced: Vec<bool>,
    /// The bits and the register of each constant that has been loaded since the last branch or label.
    constants: Vec<(u64, Operand)>,
    /// The first element of each tile.
    tiles: Vec<Operand>,
    scopes: Vec<Scope>,
    memo: Memo,
}

impl<'a> Lowering<'a> {
    fn new(target: &'a Target, kernel: &'a Kernel, asm: &'a mut Assembler, inputs: Inputs<'a>) -> Self {
        let values = kernel.values.iter().map(|info| value::place(asm, info)).collect();
        let mut tiles: Vec<Operand> = Vec::with_capacity(kernel.tiles.len());
        for tile in &kernel.tiles {
            let storage = tiles.get(tile.storage.index()).copied();
            let storage = storage.unwrap_or_else(|| asm.vector(tile.dtype.into(), tile.layout.span()));
            // Operands count 4-bit elements in bytes.
            tiles.push(storage.typed(tile.dtype.into()).at(tile.first_slot >> u32::from(tile.dtype.bits() < 8)));
        }
        let held = mask::held_bools(kernel);
        let (deferred, scopes, memo) = (vec![None; held.len()], Vec::new(), Memo::default());
        let (coalesced, constants) = (coalesce::coalesced(kernel), Vec::new());
        Self {
            coalesced,
            constants,
            target,
            kernel,
            asm,
            inputs,
            only_flag: None,
            values,
            held,
            deferred,
            tiles,
            scopes,
            memo,
        }
    }

    fn run(mut self) -> Result<()> {
        let mut ops = self.kernel.ops.iter().peekable();
        while let Some(op) = ops.next() {
            if let (&Op::Fill { dst, value }, Some(&&Op::Mma { acc, a, b })) = (op, ops.peek())
                && (dst, self.kernel[value].constant) == (acc, Some(0))
                && Engine::of(self.target, self.kernel[a].dtype) == Engine::Systolic
            {
                self.mma([acc, a, b], [None; 2], true)?;
                ops.next();
                continue;
            }
            let is_computed_in_place = |src: Value| {
                self.is_coalesced(src)
                    && op.result() == Some(src)
                    && !matches!(op, Op::ReadTile { .. } | Op::Import { .. })
            };
            let place = match ops.peek() {
                Some(&&Op::WriteTile { dst, slot, src }) if is_computed_in_place(src) => {
                    Some((src, self.tile(dst).at(slot)))
                }
                Some(&&Op::Export { src, port }) if is_computed_in_place(src) => Some((src, self.port(port, src)?)),
                _ => None,
            };
            if let Some((src, place)) = place {
                self.share(src, place);
                self.coalesced[src.index()] = false;
                ops.next();
            }
            self.op(op)?;
        }
        Ok(())
    }

    fn tile(&self, tile: Tile) -> Operand {
        self.tiles[tile.index()]
    }

    fn send(&mut self, message: Message, lanes: u32, dst: Operand, address: Operand, data: Operand) {
        self.asm.op(Opcode::Send(message), lanes, dst, [address, data]);
    }

    fn op(&mut self, op: &Op) -> Result<()> {
        let length = |value: Value| self.kernel[value].length;
        if op.opens() || op.divides() || op.closes() {
            self.constants.clear();
        }
        match *op {
            Op::Import { dst, port } if self.is_coalesced(dst) => self.share(dst, self.port(port, dst)?),
            Op::ReadTile { dst, src, slot } if self.is_coalesced(dst) => self.share(dst, self.tile(src).at(slot)),
            Op::Unary { dst, op: ir::UnaryOp::Neg, a } if self.is_coalesced(dst) => {
                self.share(dst, self.value(a).negated())
            }
            Op::Unary { dst, op: ir::UnaryOp::Abs, a } if self.is_coalesced(dst) => {
                self.share(dst, self.value(a).abs())
            }

            Op::Argument { dst, .. } | Op::Builtin { dst, .. } => self.launch_input(dst, op)?,
            Op::Import { dst, port } => self.copy(dst, self.port(port, dst)?)?,
            Op::Export { src, port } => self.asm.emov(length(src), self.port(port, src)?, self.bits(src))?,

            Op::Iota { dst } => self.iota(dst),
            Op::Move { dst, src } => self.copy(dst, self.value(src))?,
            // It is a whole number already.
            Op::Cast { dst, src } if self.value(src).ty == Type::DF && self.kernel[dst].dtype.is_int() => self
                .asm
                .emulate_over(length(dst), Inst::new(Opcode::Mov, 1, self.value(dst), [self.value(src)]).saturated())?,
            Op::Cast { dst, src } => self.asm.emov(length(dst), self.value(dst), self.value(src))?,
            Op::Bitcast { dst, src } => self.bitcast(dst, src)?,
            Op::Unary { dst, op, a } => self.unary(dst, op, a)?,
            Op::Binary { dst, op, a, b } => {
                if !self.defer_logic(dst, op, a, b) {
                    self.binary(op, self.kernel[dst].length, self.value(dst), self.value(a), self.value(b))?;
                }
            }
            Op::Fma { dst, a, b, c } => {
                let mad = Inst::new(Opcode::Mad, 1, self.value(dst), [c, a, b].map(|value| self.factor(value)));
                self.asm.emulate_over(length(dst), mad)?
            }
            Op::Test { dst, condition } => self.test(dst, condition)?,
            Op::Select { dst, mask, a, b } => self.select(dst, mask, a, b)?,
            Op::Permute { dst, a, b, pattern } => self.permute(dst, a, b, pattern)?,
            Op::Reduce { dst, op: ir::BinaryOp::Or, src } if self.kernel[src].dtype == crate::DataType::Bool => {
                self.any(dst, src)?
            }

            Op::LoadVector { dst, from } => self.transfer_vector(dst, from, Operation::Load)?,
            Op::StoreVector { src, to } => self.transfer_vector(src, to, Operation::Store)?,
            Op::PrefetchVector { at, bytes } => self.prefetch_vector(at, bytes)?,
            Op::Atomic { dst, op, at, src, expected } => self.atomic(dst, op, at, src, expected)?,
            Op::Fence => self.fence(),
            Op::Barrier => self.barrier()?,

            Op::Loop { counter, start, end, step } => self.begin_for(counter, start, end, step)?,
            Op::While => self.begin_while(),
            Op::Do(condition) => self.leave_unless(condition)?,
            Op::If(condition) => self.begin_if(condition)?,
            Op::Else => self.begin_else()?,
            Op::EndLoop | Op::EndWhile | Op::EndIf => self.end_scope()?,

            Op::ReadTile { dst, src, slot } => self.copy(dst, self.tile(src).at(slot))?,
            Op::WriteTile { dst, slot, src } => self.write_slots(self.tile(dst).at(slot), length(src), src)?,
            Op::Fill { dst, value } => self.write_slots(self.tile(dst), self.dense_lanes(dst)?, value)?,
            Op::Convert { dst, src } => self.convert(dst, src)?,
            Op::Map { dst, op, a, b } => {
                self.binary(op, self.dense_lanes(dst)?, self.tile(dst), self.source(a), self.source(b))?
            }
            Op::Accumulate { dst, a, b } => self.accumulate(dst, a, b)?,
            Op::ReduceTile { dst, op: ir::BinaryOp::Add, src } => self.sum_rows(dst, src)?,
            Op::Affine { dst, a, b, c } => self.affine(dst, a, b, c)?,
            Op::Mma { acc, a, b } => self.mma([acc, a, b], [None; 2], false)?,
            Op::ScaledMma { acc, a, b, scales } => self.mma([acc, a, b], scales, false)?,
            Op::Load { dst, from } => self.transfer(dst, from, false)?,
            Op::Store { src, to } => self.transfer(src, to, true)?,
            Op::Prefetch { at, shape } => self.prefetch(at, shape)?,
            Op::LoadShared { dst, address, offset } => self.transfer_shared(dst, address, offset, false)?,
            Op::StoreShared { src, address, offset } => self.transfer_shared(src, address, offset, true)?,
            _ => unsupported!("the Xe back end has no '{}' operation", op.name()),
        }
        Ok(())
    }

    fn launch_input(&mut self, dst: Value, op: &Op) -> Result<()> {
        let Inputs::Launch(interface, payload) = self.inputs else { invalid!("a fragment has no '{}'", op.name()) };
        let place = match *op {
            Op::Argument { index, .. } => payload.argument(index as usize),
            Op::Builtin { which: Builtin::GroupId(dimension), .. } => Payload::group_id(dimension.into()),
            Op::Builtin { which: Builtin::GroupCount(dimension), .. } => payload.group_count(dimension.into()),
            Op::Builtin { which: Builtin::SubgroupId, .. } => {
                return self.asm.thread_number(interface, payload, self.value(dst).typed(Type::UD));
            }
            _ => None,
        };
        let Some(place) = place else { unsupported!("the Xe back end has no such '{}'", op.name()) };
        self.share(dst, place);
        Ok(())
    }

    /// The caller's registers, as the bits of `value`.
    fn port(&self, port: u32, value: Value) -> Result<Operand> {
        match self.inputs {
            Inputs::Ports(ports) if (port as usize) < ports.len() => {
                Ok(ports[port as usize].typed(Type::from(self.kernel[value].dtype).raw()))
            }
            _ => invalid!("there are no registers for port {port}"),
        }
    }

    fn transfer(&mut self, tile: Tile, place: ir::Place, is_store: bool) -> Result<()> {
        match self.block_for(tile, place, is_store) {
            Some(block) => self.transfer_blocks(tile, place, block, is_store),
            None => self.transfer_lanes(tile, place, is_store),
        }
    }
}
