//! The assembler benchmark through Rust: the kernels of kernel.cpp, timed as in measure.h. `scripts/bench-assembler`
//! runs it beside the others.

use ngenrs::xe::asm::{GlobalAccess, Parameter, R0};
use ngenrs::xe::isa::message::{Access, Data, DataSize, Operation, Space};
use ngenrs::xe::isa::{Condition, Flag, Inst, MathFunction, Opcode, Operand, Predicate, Type};
use ngenrs::{Arch, Binary, Generator, Result, Target};
use std::time::Duration;

const ARITHMETIC_INSTRUCTIONS: u32 = 10;
const STEPS: u32 = 7;
const LOOP_INSTRUCTIONS: u32 = 14 * STEPS + 2;

fn grf(number: u32, ty: Type) -> Operand {
    Operand::grf(ty, 64 * number)
}

fn f(number: u32) -> Operand {
    grf(number, Type::F)
}

fn arithmetic(g: &mut Generator, i: u32) -> Result<()> {
    use Opcode::*;
    let (d, null) = (|number| grf(number, Type::D), Operand::NULL);
    let (sums, x, y) = (f(64 + 8 * (i % 4)), f(100 + i % 8), f(110 + i % 8));
    g.emit(Inst::new(Mad, 16, x, [x, sums, f(8).scalar(1)]))?;
    g.emit(Inst::new(Mad, 16, y, [y, x, f(8).scalar(2)]))?;
    g.emit(Inst::new(Mul, 16, x, [x, y]))?;
    g.emit(
        Inst::new(Cmp, 16, null.typed(Type::F), [x, Operand::immediate(Type::F, 0)])
            .with_condition(Condition::Lt, Flag(0)),
    )?;
    g.emit(Inst::new(Sel, 16, y, [x, y]).predicated(Predicate::IfSet, Flag(0)))?;
    g.emit(Inst::new(Mov, 16, d(120), [y]))?;
    g.emit(Inst::new(Shl, 16, d(121), [d(120), Operand::number(2)]))?;
    g.emit(Inst::new(And, 16, d(122), [d(121), d(120)]))?;
    g.emit(Inst::new(Math(MathFunction::Exp), 16, f(123), [y]))?;
    g.emit(Inst::new(Add, 16, f(122), [f(123), x.negated()]).saturated())
}

fn step(g: &mut Generator, i: u32, buffer: Operand) -> Result<()> {
    use Opcode::*;
    let (address, loaded) = (grf(10 + i % 4, Type::UQ), grf(16 + 4 * (i % 4), Type::BF));
    let (sums, null) = (f(64 + 8 * (i % 4)), Operand::NULL);
    let block = |operation, dwords| Access::new(operation, Data::Contiguous(DataSize::D32, dwords), Space::A64);
    g.emit(Inst::new(Add, 1, address, [buffer, Operand::number(256 * i)]))?;
    g.access(block(Operation::Load, 64), Inst::new(Nop, 1, loaded, [address]))?;
    g.emit(Inst::new(Opcode::dpas(8), 16, sums, [sums, grf(40, Type::BF), loaded]))?;
    arithmetic(g, i)?;
    g.access(block(Operation::Store, 16), Inst::new(Nop, 1, null, [address, f(122)]))
}

fn generate(is_mixed: bool, instructions: u32) -> Result<Binary> {
    let mut g = Generator::new(&Target::new(Arch::Xe2))?;
    g.new_argument("buffer", Parameter::GlobalPointer(GlobalAccess::Default))?;
    let (buffer, count, again) = (g.argument("buffer")?, g.grf(9, Type::D), Flag(2));
    let (steps, loops) =
        if is_mixed { (0, instructions / LOOP_INSTRUCTIONS) } else { (instructions / ARITHMETIC_INSTRUCTIONS, 0) };
    (0..steps).try_for_each(|i| arithmetic(&mut g, i))?;
    for _ in 0..loops {
        let top = g.label();
        g.mark(top)?;
        (0..STEPS).try_for_each(|i| step(&mut g, i, buffer))?;
        g.emit(Inst::new(Opcode::Add, 1, count, [count, Operand::number(-1)]).with_condition(Condition::Gt, again))?;
        g.emit(Inst::new(Opcode::Jmpi(top), 1, Operand::NULL, []).predicated(Predicate::IfSet, again))?;
    }
    g.epilogue(R0)?;
    g.binary()
}

fn cpu_time() -> Duration {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a place for the answer.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

fn main() -> Result<()> {
    let is_mixed = !std::env::args().any(|word| word == "arithmetic");
    let mut sizes: Vec<u32> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    if sizes.is_empty() {
        sizes = vec![1_000, 10_000, 100_000, 400_000];
    }
    for instructions in sizes {
        let (start, mut best) = (cpu_time(), Duration::MAX);
        while cpu_time() - start < Duration::from_millis(500) {
            let before = cpu_time();
            std::hint::black_box(generate(is_mixed, instructions)?);
            best = best.min(cpu_time() - before);
        }
        print!("{:10.2}", f64::from(instructions) / best.as_secs_f64() / 1e6);
    }
    println!();
    Ok(())
}
