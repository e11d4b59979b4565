//! The injectors: [`crate::ops`] on the registers of an assembler kernel.
//!
//! Their instructions ignore the execution mask, and may overwrite acc0. Denormals are as the kernel's cr0 has them.

use crate::backend;
use crate::error::{Error, Result, invalid, unsupported};
use crate::ir::{Address, Builder, Kernel, Value};
use crate::ops::{Eltwise, PostOp, PostOps, Reduction};
use crate::target::{Target, XeGeneration};
use crate::types::DataType::{self, *};
use crate::xe::asm::{Assembler, Generator, Holding};
use crate::xe::isa::{File, Flag, Operand, Type};
use crate::xe::lower;
use std::ops::Range;

const INPUT_TYPES: [DataType; 6] = [F32, F16, Bf16, S32, S8, U8];
/// No chain needs nearly as many, however long it is.
const MOST_SCRATCH: u32 = 64;

/// An operand of a post-op, or a sum's old values, in registers. Element `i` of the results meets element
/// `i / repeat % count` of it, so a `count` of 1 is a scalar, and either axis of a tile can be broadcast.
#[derive(Debug, Clone, Copy)]
pub struct Input {
    /// The first of `count` elements in a row. Its type is theirs.
    pub first: Operand,
    pub count: u32,
    pub repeat: u32,
}

impl Input {
    fn dtype(&self) -> Option<DataType> {
        INPUT_TYPES.into_iter().find(|&dtype| Type::from(dtype) == self.first.ty)
    }

    fn is_scalar(&self, lanes: u32) -> bool {
        self.count == 1 || self.repeat.is_multiple_of(lanes)
    }

    fn suits(&self, lanes: u32) -> bool {
        self.is_scalar(lanes) || self.repeat == 1 && self.count.is_multiple_of(lanes)
    }

    fn port(&self, element: u32, lanes: u32) -> Operand {
        let first = Operand::grf(self.first.ty, self.first.offset()).at(element / self.repeat % self.count);
        if self.is_scalar(lanes) { first.strided(0) } else { first }
    }

    fn registers(&self, grf_bytes: u32) -> Range<u32> {
        let end = self.first.offset().saturating_add(self.count.saturating_mul(self.first.ty.bytes()));
        self.first.offset() / grf_bytes..end.div_ceil(grf_bytes)
    }
}

/// Applies a chain in place to registers of `f32`. It overwrites its scratch and the flag register f0.
#[derive(Debug, Clone)]
pub struct PostOpInjector {
    post_ops: PostOps,
    is_forward: bool,
    scratch: Range<u32>,
}

impl PostOpInjector {
    /// Backward, each step gives its derivative, and all must be element-wise functions.
    pub fn new(post_ops: PostOps, is_forward: bool) -> Self {
        Self { post_ops, is_forward, scratch: 0..0 }
    }

    /// The fewest registers of scratch that will do. They serve one register of results at a time.
    pub fn min_scratch_regs(&self, target: &Target) -> Result<u32> {
        self.scratch_for(target, 1)
    }

    /// With this many, each instruction works on two registers.
    pub fn preferred_scratch_regs(&self, target: &Target) -> Result<u32> {
        self.scratch_for(target, 2)
    }

    /// With none, temporaries are registers that are free in the generator's allocator.
    pub fn set_scratch(&mut self, registers: Range<u32>) {
        self.scratch = registers;
    }

    /// `inputs` has one for each sum and each operand, in the order of the chain.
    #[track_caller]
    pub fn compute(&self, g: &mut Generator, registers: Range<u32>, inputs: &[Input]) -> Result<()> {
        let total = g.interface().environment.registers;
        g.fragment(|asm| {
            self.check(asm.generation, total, &registers, inputs)?;
            if self.scratch.is_empty() {
                return self.emit(asm, &registers, inputs, 2);
            }
            let confined = |width| self.confined(&asm.target, &registers, inputs, width, self.scratch.clone());
            match confined(2).or_else(|_| confined(1)) {
                Ok(fragment) => asm.code.extend(fragment.code),
                Err(Error::OutOfRegisters(_)) => {
                    let (given, least) = (self.scratch.len(), self.min_scratch_regs(&asm.target)?);
                    return Err(Error::OutOfRegisters(format!(
                        "the injector has {given} scratch registers, but needs {least}"
                    )));
                }
                Err(error) => return Err(error),
            }
            Ok(())
        })
    }

    fn check(&self, generation: &XeGeneration, total: u32, registers: &Range<u32>, inputs: &[Input]) -> Result<()> {
        check_ranges(total, &[("the results", registers), ("the scratch", &self.scratch)])?;
        let mut given = inputs.iter();
        for (place, step) in self.post_ops.iter().enumerate() {
            for index in 0..step.input_count() {
                let name = format!("input {index} of post-op {place} ({})", step.name());
                let Some(input) = given.next() else { invalid!("{name} is missing") };
                if input.first.file != File::Grf || input.count == 0 || input.repeat == 0 {
                    invalid!("{name} must be in general registers, with a count and a repeat of at least 1");
                }
                let declared = match step {
                    PostOp::Sum(sum) => sum.dtype,
                    _ => Some(step.operands()[index].dtype),
                };
                if input.dtype().is_none() || declared.is_some_and(|declared| input.dtype() != Some(declared)) {
                    let wanted = declared.map_or("f32, f16, bf16, s32, s8 or u8", DataType::name);
                    invalid!("{name} has the type {:?}, but must be {wanted}", input.first.ty);
                }
                for other in [("the results", registers), ("the scratch", &self.scratch)] {
                    check_ranges(total, &[(&name, &input.registers(generation.grf_bytes)), other])?;
                }
            }
        }
        match given.len() {
            0 => Ok(()),
            extra => invalid!("there are {} inputs, but the post-ops take {}", inputs.len(), inputs.len() - extra),
        }
    }

    /// Works on at most `width` registers at a time.
    fn emit(&self, asm: &mut Assembler, registers: &Range<u32>, inputs: &[Input], width: u32) -> Result<()> {
        let grf_bytes = asm.generation.grf_bytes;
        let (results, elements) =
            (Operand::grf(Type::F, registers.start * grf_bytes), registers.len() as u32 * grf_bytes / 4);
        let (mut done, mut lanes) = (0, width * grf_bytes / 4);
        while done < elements {
            while lanes > elements - done || !inputs.iter().all(|input| input.suits(lanes)) {
                lanes /= 2;
            }
            let fragment = self.fragment(&asm.target, inputs, lanes)?;
            while done + lanes <= elements {
                let ports: Vec<_> =
                    [results.at(done)].into_iter().chain(inputs.iter().map(|input| input.port(done, lanes))).collect();
                lower::inject(asm, &fragment, &ports, Flag::default())?;
                done += lanes;
            }
        }
        Ok(())
    }

    fn fragment(&self, target: &Target, inputs: &[Input], lanes: u32) -> Result<Kernel> {
        let (mut b, mut inputs) = (Builder::fragment(), (1..).zip(inputs));
        let mut x = b.import(0, F32, lanes);
        for step in self.post_ops.iter() {
            let import = |(port, input): (u32, &Input)| {
                b.import(port, input.dtype().unwrap_or(F32), if input.is_scalar(lanes) { 1 } else { lanes })
            };
            let values: Vec<Value> = inputs.by_ref().take(step.input_count()).map(import).collect();
            x = match step {
                _ if self.is_forward => step.apply(&mut b, x, &values)?,
                PostOp::Eltwise(eltwise) => eltwise.backward(&mut b, x)?,
                _ => unsupported!("{} has no backward form", step.name()),
            };
        }
        b.export(0, x);
        backend::optimize(target, &b.finish()?)
    }

    fn confined(
        &self,
        target: &Target,
        registers: &Range<u32>,
        inputs: &[Input],
        width: u32,
        scratch: Range<u32>,
    ) -> Result<Assembler> {
        let Some(generation) = target.xe() else { unsupported!("{} is not an Xe target", target.arch) };
        let mut asm = Assembler::new(target, generation);
        self.emit(&mut asm, registers, inputs, width)?;
        asm.confine(scratch)?;
        Ok(asm)
    }

    fn scratch_for(&self, target: &Target, width: u32) -> Result<u32> {
        let types = self.post_ops.iter().flat_map(|step| {
            let old = if let PostOp::Sum(sum) = step { Some(sum.dtype.unwrap_or(Bf16)) } else { None };
            step.operands().iter().map(|operand| operand.dtype).chain(old)
        });
        // An input of any other type is refused when it is given.
        let types = types.map(|dtype| if INPUT_TYPES.contains(&dtype) { dtype } else { Bf16 });
        let inputs: Vec<_> =
            types.map(|dtype| Input { first: Operand::grf(dtype.into(), 0), count: 64, repeat: 1 }).collect();
        // Inputs that are scalars, or start inside a register, may take a little more than these.
        let margin = if inputs.is_empty() { 0 } else { 2 };
        for count in 1..MOST_SCRATCH {
            match self.confined(target, &(0..width), &inputs, width, 0..count) {
                Err(Error::OutOfRegisters(_)) => {}
                outcome => return outcome.map(|_| count + margin),
            }
        }
        Ok(MOST_SCRATCH)
    }
}

/// One element-wise function, or its derivative, in place. It is a chain of one step.
#[derive(Debug, Clone)]
pub struct EltwiseInjector(PostOpInjector);

impl EltwiseInjector {
    pub fn new(eltwise: Eltwise, is_forward: bool) -> Result<Self> {
        Ok(Self(PostOpInjector::new(PostOps::new([PostOp::Eltwise(eltwise)])?, is_forward)))
    }

    pub fn min_scratch_regs(&self, target: &Target) -> Result<u32> {
        self.0.min_scratch_regs(target)
    }

    pub fn preferred_scratch_regs(&self, target: &Target) -> Result<u32> {
        self.0.preferred_scratch_regs(target)
    }

    pub fn set_scratch(&mut self, registers: Range<u32>) {
        self.0.set_scratch(registers);
    }

    #[track_caller]
    pub fn compute(&self, g: &mut Generator, registers: Range<u32>) -> Result<()> {
        self.0.compute(g, registers, &[])
    }
}

/// Reduces rows of `f32` from global memory. Its temporaries and its flag are free ones of the generator's allocator.
#[derive(Debug, Clone, Copy)]
pub struct ReductionInjector(pub Reduction);

impl ReductionInjector {
    /// Vectors that are loaded before the first is used.
    const BATCH: usize = 4;

    /// Element `i` of `registers` becomes the reduction of `address[i + j · stride]` over `j < rows`.
    #[track_caller]
    pub fn compute(
        &self,
        g: &mut Generator,
        address: Operand,
        registers: Range<u32>,
        stride: i64,
        rows: i64,
    ) -> Result<()> {
        let total = g.interface().environment.registers;
        let flag = g.step(|g| g.allocator().alloc_flag(false))?;
        let outcome = g.fragment(|asm| {
            let grf_bytes = asm.generation.grf_bytes;
            check_ranges(total, &[("the results", &registers)])?;
            if address.file != File::Grf || address.ty.bytes() != 8 || address.ty.is_float() {
                invalid!("the address must be a qword in a general register");
            }
            let Some(rows) = i32::try_from(rows).ok().filter(|&rows| rows > 0) else {
                invalid!("a reduction has from 1 to 2^31 - 1 rows, not {rows}");
            };
            let Some(step) = stride.checked_mul(4) else {
                invalid!("a stride of {stride} elements does not fit 64 bits")
            };

            let vectors = registers.clone().step_by(2);
            let lengths: Vec<_> = vectors.clone().map(|first| (registers.end - first).min(2) * grf_bytes / 4).collect();
            let mut ports: Vec<_> = vectors.map(|first| Operand::grf(Type::F, first * grf_bytes)).collect();
            ports.push(address.strided(0));
            let fragment = backend::optimize(&asm.target, &self.fragment(&lengths, step, rows)?)?;
            lower::inject(asm, &fragment, &ports, flag)
        });
        g.allocator().release(Holding::Flag { flag, is_half: false })?;
        outcome
    }

    /// The partial results stay in their ports, which are followed by that of the address.
    fn fragment(&self, lengths: &[u32], step_bytes: i64, rows: i32) -> Result<Kernel> {
        let (mut b, vectors) = (Builder::fragment(), (0..).zip(lengths.iter().copied()).collect::<Vec<_>>());
        let start = b.import(vectors.len() as u32, U64, 1);
        let (row, count, identity) = (b.variable(start), b.s32(rows as u32), b.f32(self.0.identity()));
        for &(port, length) in &vectors {
            let first = b.broadcast(identity, length);
            b.export(port, first);
        }
        b.repeat(0, count, 1, |b, _| {
            let base = b.read(row);
            for batch in vectors.chunks(Self::BATCH) {
                let at = |port: u32| Address::global(base).moved((port * lengths[0] * 4) as i32).aligned(4);
                let terms: Vec<_> = batch.iter().map(|&(port, length)| b.load_vector(F32, length, at(port))).collect();
                for (&(port, length), term) in batch.iter().zip(terms) {
                    let partial = b.import(port, F32, length);
                    let partial = b.binary(self.0.op(), partial, term);
                    b.export(port, partial);
                }
            }
            let next = b.add(base, step_bytes);
            b.assign(row, next);
        });
        for &(port, length) in vectors.iter().filter(|_| self.0 == Reduction::Mean) {
            let partial = b.import(port, F32, length);
            let result = self.0.finish(&mut b, partial, count);
            b.export(port, result);
        }
        b.finish()
    }
}

/// Each range must lie in the thread's `total` registers, and apart from the others.
fn check_ranges(total: u32, ranges: &[(&str, &Range<u32>)]) -> Result<()> {
    for (index, (name, range)) in ranges.iter().enumerate().filter(|(_, (_, range))| !range.is_empty()) {
        if range.end > total {
            invalid!("r{}, in {name}, is past the last of the thread's {total} registers", range.end - 1);
        }
        for (other_name, other) in &ranges[..index] {
            let first = range.start.max(other.start);
            if first < range.end.min(other.end) {
                invalid!("r{first} is both in {other_name} and in {name}");
            }
        }
    }
    Ok(())
}
