//! What it costs to check and encode an instruction, on a mix like that of a kernel's set-up code.

use divan::{Bencher, counter::ItemsCount};
use ngenrs::xe::isa::{self, Condition, Flag, Inst, Opcode::*, Operand, Pipe, Predicate, Type::*};
use ngenrs::{Arch, Target};

fn code(target: &Target) -> Vec<Inst> {
    let grf_bytes = target.xe().expect("an Xe target").grf_bytes;
    let (r, lanes) = (|number: u32, ty| Operand::grf(ty, number * grf_bytes), grf_bytes / 2);
    let mut mix = [
        Inst::new(Mov, lanes, r(10, UD), [r(20, UW)]),
        Inst::new(Add, 1, r(2, D).at(3), [r(3, D).scalar(1), Operand::number(64)]),
        Inst::new(Mad, lanes, r(30, F), [r(30, F), r(40, F), r(50, F).scalar(2)]),
        Inst::new(Shl, lanes, r(12, UD), [r(10, UD), Operand::number(2)]),
        Inst::new(Cmp, lanes, Operand::NULL.typed(D), [r(12, D), r(4, D).scalar(0)])
            .with_condition(Condition::Lt, Flag(0)),
        Inst::new(Sel, lanes, r(32, F), [r(30, F), r(34, F)]).predicated(Predicate::IfSet, Flag(0)),
        Inst::new(Mul, lanes, r(14, D), [r(12, D), r(5, W).scalar(0)]),
        Inst::new(Add, lanes, r(36, F), [r(32, F), r(38, F).negated()]),
    ];
    for inst in mix.iter_mut().step_by(2).filter(|_| target.arch >= Arch::XeLp) {
        inst.swsb.distance = Some((Pipe::All, 1));
    }
    mix.repeat(512)
}

#[divan::bench(args = ["gen9", "xelp", "xe2", "xe3p"])]
fn check_and_encode(bencher: Bencher, name: &str) {
    let target = name.parse().expect("a generation");
    let code = code(&target);
    bencher.counter(ItemsCount::new(code.len())).bench(|| {
        isa::check(&target, 128, &code).expect("legal code");
        isa::encode(&target, &code)
    });
}

fn main() {
    divan::main();
}
