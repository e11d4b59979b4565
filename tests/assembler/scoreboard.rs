//! Random programs pass the simulator's scoreboard check, and give what they give when every instruction stalls.

use crate::rig::{Rig, seed, targets};
use fastrand::Rng;
use ngenrs::xe::asm::{Assembler, R0, RegisterFile};
use ngenrs::xe::isa::message::{Fence, FenceScope, Flush, Operation, Space, Transfer};
use ngenrs::xe::isa::{self, Branch, Condition, File, Flag, Inst, Label, MathFunction, Message, Opcode, Opcode::*};
use ngenrs::xe::isa::{Operand, Options, Pipe, Predicate, Swsb, SyncKind, TokenUse, Type, Type::*};
use ngenrs::{Arch, Error, Target};

const PROGRAMS: u64 = 200;
/// Few, so that most instructions depend on a recent one.
const POOL_REGISTERS: u32 = 32;
const SLOT_BYTES: u32 = 256;
const INPUT_SLOTS: u32 = 16;
const SLOTS: u32 = 256;

struct Writer {
    rig: Rig,
    rng: Rng,
    pool: Operand,
    /// Registers that one load or store after another takes its address in.
    headers: [Operand; 2],
    next_slot: u32,
    subroutine: Option<(Label, Operand)>,
    /// Lanes in a register of dwords.
    lanes: u32,
}

impl Writer {
    fn registers(&mut self, count: u32, ty: Type) -> Operand {
        let most = if self.rng.bool() { 8 } else { POOL_REGISTERS };
        self.pool.at(self.rng.u32(..=most - count) * self.lanes).typed(ty)
    }

    fn flag(&mut self) -> Flag {
        Flag(self.rng.u8(..3))
    }

    /// With a mask, a predicate or a manual annotation that is sure to be enough, or with none of them.
    fn push(&mut self, mut inst: Inst) {
        inst.masked = self.rng.u32(..3) == 0;
        if self.rng.u32(..6) == 0 && inst.condition.is_none() {
            inst = inst.predicated(Predicate::IfSet, self.flag());
        }
        if self.rig.asm.target.arch >= Arch::XeLp && self.rng.u32(..24) == 0 {
            let sync = Inst::new(Sync(SyncKind::AllWritten), 1, Operand::NULL, []);
            let swsb = Swsb { distance: Some((Pipe::All, 1)), token: None };
            self.rig.asm.push(Inst { swsb, ..sync }.with_options(Options::MANUAL_SCOREBOARD));
            inst.swsb.token = inst.unit(&self.rig.asm.target).takes_token().then(|| (self.rng.u8(..16), TokenUse::Set));
            inst.options |= Options::MANUAL_SCOREBOARD;
        }
        self.rig.asm.push(inst);
    }

    fn binary(&mut self, opcode: Opcode, ty: Type) {
        let count = self.rng.u32(1..=2);
        let [dst, a, b] = [(); 3].map(|()| self.registers(2, ty));
        let lanes = (count * self.lanes * 4 / ty.bytes()).min(16);
        // Two registers that overlap their source by one would be computed from a mix of old and new.
        let is_staggered = [a, b].iter().any(|source| source.offset().abs_diff(dst.offset()) == 4 * self.lanes);
        self.push(Inst::new(opcode, if is_staggered { 4 } else { lanes }, dst, [a, b]));
    }

    fn compare(&mut self, flag: Flag, is_masked: bool) {
        let ty = self.rng.choice([D, F]).unwrap();
        let inst = Inst::new(Cmp, 16, Operand::NULL.typed(ty), [self.registers(2, ty), self.registers(2, ty)]);
        self.rig.asm.push(Inst { masked: is_masked, ..inst.with_condition(Condition::Lt, flag) });
    }

    fn send(&mut self, operation: Operation) {
        let is_store = operation == Operation::Store && self.next_slot < SLOTS - 8;
        let (operation, slot) =
            if is_store { (operation, self.next_slot) } else { (Operation::Load, self.rng.u32(..INPUT_SLOTS)) };
        self.next_slot += u32::from(is_store);
        let (header, count) = (self.rng.choice(self.headers).unwrap(), self.rng.u32(1..=2));
        let transfer =
            Transfer::contiguous(&self.rig.asm.target, operation, Space::A64, count * self.rig.grf_bytes).unwrap();
        let address = Inst::new(Add, 1, header.typed(UQ), [self.rig.buffer(), Operand::number(slot * SLOT_BYTES)]);
        self.rig.emulate(address).unwrap();
        let data = self.registers(count, UD);
        let (dst, data) = if is_store { (Operand::NULL, data) } else { (data, Operand::NULL) };
        self.push(Inst::new(Send(transfer.message(transfer.lanes).unwrap()), transfer.lanes, dst, [header, data]));
    }

    /// The last 16 registers of the pool are the factors. A link may need an earlier one's sums.
    fn dpas_chain(&mut self) {
        let (lanes, links) = (self.lanes, self.rng.u32(1..4));
        let [b, a] = [16, 24].map(|register| self.pool.at(register * lanes).typed(B));
        let is_wide = self.rig.asm.target.arch < Arch::XeHpc && self.rng.bool();
        for link in 1..=links {
            let sums = self.pool.at(self.rng.u32(..8) * 2 * lanes).typed(D);
            let inst = Inst::new(Opcode::dpas(if is_wide { 2 } else { 1 }), lanes, sums, [sums, b, a]);
            self.rig.asm.push(Inst { atomic: link < links, ..inst });
        }
    }

    fn instruction(&mut self) {
        let (target, lanes) = (self.rig.asm.target, self.lanes);
        let [x, y, z] = [(); 3].map(|()| self.registers(1, UD));
        match self.rng.u32(..20) {
            0..3 => self.binary(Add, D),
            3..5 => self.binary(Add, F),
            5 if target.has_int64() => self.binary(Add, Q),
            6 if target.has_f64() => self.binary(Mul, DF),
            7 => self.push(Inst::new(Math(MathFunction::Inv), lanes, x.typed(F), [y.typed(F)])),
            8 => {
                let [to, from] = [x, y].map(|register| register.typed(UB).scalar(self.rng.u32(..8)));
                self.push(Inst::new(Mov, 1, to, [from]));
            }
            9 => {
                let (flag, is_masked) = (self.flag(), self.rng.bool());
                self.compare(flag, is_masked);
            }
            10 => {
                let accumulator = Operand::ACC0.typed(self.rng.choice([D, F]).unwrap());
                self.rig.asm.op(Mov, lanes, accumulator, [y.typed(accumulator.ty)]);
                self.rig.asm.op(Add, lanes, x.typed(accumulator.ty), [accumulator, z.typed(accumulator.ty)]);
            }
            11 => {
                self.rig.asm.op(Mov, 1, Operand::arf(File::Address, 0, UW), [Operand::number(x.offset())]);
                let [dst, source] =
                    if self.rng.bool() { [Operand::indirect(UD, 0, 0), y] } else { [y, Operand::indirect(UD, 0, 0)] };
                self.push(Inst::new(Not, 4, dst, [source]));
            }
            12 if target.has_systolic => self.dpas_chain(),
            13 if self.rng.u32(..4) == 0 => {
                let denormals = Operand::number(self.rng.choice([0x80, 0x40]).unwrap());
                self.rig.asm.op(Xor, 1, Operand::CR0, [Operand::CR0, denormals]);
            }
            14..17 => self.send(Operation::Load),
            17..19 => self.send(Operation::Store),
            _ => self.binary(Xor, UW),
        }
    }

    fn branch(&mut self, kind: Branch, [jip, uip]: [Label; 2], flag: Option<Flag>) {
        let inst = Inst { masked: true, ..Inst::new(Opcode::Branch { kind, jip, uip }, 16, Operand::NULL, []) };
        self.rig.asm.push(flag.map_or(inst, |flag| inst.predicated(Predicate::IfSet, flag)));
    }

    fn jump_if(&mut self, flag: Flag, label: Label) {
        let mut inst = Inst::new(Jmpi(label), 1, Operand::NULL, []).predicated(Predicate::IfSet, flag);
        if self.rng.u32(..4) == 0 {
            inst.options |= Options::MANUAL_SCOREBOARD;
        }
        self.rig.asm.push(inst);
    }

    fn block(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(1..if depth == 0 { 60 } else { 8 }) {
            if depth == 3 || self.rng.u32(..8) > 0 {
                self.instruction();
                continue;
            }
            let ([first, second], flag) = ([(); 2].map(|()| self.rig.asm.label()), self.flag());
            match self.rng.u32(..6) {
                0 => {
                    self.compare(flag, false);
                    self.jump_if(flag, first);
                    self.block(depth + 1);
                    self.rig.asm.jump(second);
                    self.rig.asm.bind(first);
                    self.block(depth + 1);
                    self.rig.asm.bind(second);
                }
                1 => {
                    self.compare(flag, true);
                    self.branch(Branch::If, [first, second], Some(flag));
                    self.block(depth + 1);
                    self.branch(Branch::Else, [second; 2], None);
                    self.rig.asm.bind(first);
                    self.block(depth + 1);
                    self.rig.asm.bind(second);
                    self.branch(Branch::EndIf, [Label::NEXT; 2], None);
                }
                2 => {
                    self.compare(flag, true);
                    self.branch(Branch::Goto, [first; 2], Some(flag));
                    self.block(depth + 1);
                    self.rig.asm.bind(first);
                    self.branch(Branch::Join, [Label::NEXT; 2], None);
                }
                3 if let Some((entry, link)) = self.subroutine => {
                    self.rig.asm.op(Opcode::Branch { kind: Branch::Call, jip: entry, uip: entry }, 2, link, []);
                }
                kind => {
                    let counter = self.rig.allocator.alloc_sub(D, Default::default()).unwrap();
                    self.rig.asm.op(Mov, 1, counter, [Operand::number(3)]);
                    self.rig.asm.bind(first);
                    self.block(depth + 1);
                    self.rig.asm.op(Add, 1, counter, [counter, Operand::number(-1)]);
                    let test = Inst::new(Cmp, 16, Operand::NULL.typed(D), [counter, Operand::number(0)]);
                    self.rig.asm.push(test.with_condition(Condition::Gt, Flag(3)));
                    match kind {
                        4 => self.branch(Branch::While, [first; 2], Some(Flag(3))),
                        _ => self.jump_if(Flag(3), first),
                    }
                }
            }
        }
    }
}

fn random_program(target: &Target, seed: u64, stalls_everywhere: bool) -> Rig {
    let mut rng = Rng::with_seed(seed);
    let registers = rng.choice(target.xe().unwrap().register_counts.iter().copied()).unwrap();
    let mut rig =
        Rig::new(target, |interface| (interface.environment.simd, interface.environment.registers) = (16, registers));
    rig.asm.stalls_everywhere = stalls_everywhere;
    let (pool_bytes, lanes) = (POOL_REGISTERS * rig.grf_bytes, rig.grf_bytes / 4);
    // The pool straddles a word of the scoreboard's sets.
    rig.registers(if registers > 128 { 110 } else { 50 } * rig.grf_bytes);
    let (pool, headers, link) = (rig.registers(pool_bytes), [(); 2].map(|()| rig.registers(1)), rig.registers(8));
    rig.load(pool, 0, pool_bytes);
    headers.iter().for_each(|&header| rig.asm.op(Mov, lanes, header, [Operand::number(0)]));
    (0..2).for_each(|flag| rig.asm.op(Mov, 1, Operand::arf(File::Flag, flag, UD), [pool.scalar(flag)]));

    let mut writer = Writer { rig, rng, pool, headers, next_slot: INPUT_SLOTS, subroutine: None, lanes };
    let [entry, start] = [(); 2].map(|()| writer.rig.asm.label());
    writer.rig.asm.jump(start);
    writer.rig.asm.bind(entry);
    writer.block(3);
    writer.rig.asm.op(Jump(Branch::Return), 2, Operand::NULL, [link]);
    writer.rig.asm.bind(start);
    writer.subroutine = Some((entry, link));
    writer.block(0);
    writer.rig.store(pool, (SLOTS - 8) * SLOT_BYTES, pool_bytes);
    writer.rig
}

#[test]
fn random_programs_match_the_stalling_ones() {
    let mut rng = Rng::with_seed(1);
    let memory: Vec<u8> = (0..SLOTS * SLOT_BYTES).map(|_| rng.u8(..)).collect();
    for target in targets() {
        for seed in (0..PROGRAMS).map(|program| seed() * PROGRAMS + program) {
            let [stalling, automatic] = [true, false].map(|stalls| {
                let result = random_program(&target, seed, stalls).run(13, &memory);
                result.unwrap_or_else(|error| panic!("{}, seed {seed}, stalling {stalls}: {error}", target.arch))
            });
            assert!(automatic == stalling && automatic != memory, "{}, seed {seed}", target.arch);
        }
    }
}

#[test]
fn the_same_programs_fail_without_their_annotations() {
    let memory = vec![1; (SLOTS * SLOT_BYTES) as usize];
    for target in targets().into_iter().filter(|target| target.arch >= Arch::XeLp) {
        let mut rig = random_program(&target, 0, false);
        for inst in &mut rig.asm.code {
            let sets = inst.unit(&target).takes_token() && !inst.atomic;
            inst.swsb = Swsb { distance: None, token: sets.then_some((0, TokenUse::Set)) };
            inst.options |= Options::MANUAL_SCOREBOARD;
        }
        let result = rig.run(13, &memory);
        assert!(matches!(&result, Err(Error::Fault(report)) if report.contains("scoreboard")), "{:?}", result.err());
    }
}

fn annotated(arch: Arch, write: impl FnOnce(&mut Assembler)) -> Vec<Inst> {
    let target = Target::new(arch);
    let mut asm = Assembler::new(&target, target.xe().unwrap());
    write(&mut asm);
    let code = asm.finish(RegisterFile { total: 128, reserved: 1 }, &Default::default()).unwrap();
    isa::check(&target, 128, &code).unwrap();
    code
}

fn block(asm: &Assembler, operation: Operation, space: Space, register: u32) -> Inst {
    let transfer = Transfer::contiguous(&asm.target, operation, space, asm.generation.grf_bytes).unwrap();
    let data = Operand::grf(UD, register * asm.generation.grf_bytes);
    let (dst, data) = if operation == Operation::Store { (Operand::NULL, data) } else { (data, Operand::NULL) };
    Inst::new(Send(transfer.message(transfer.lanes).unwrap()), transfer.lanes, dst, [R0, data])
}

/// Whether something in `code` waits until the instruction before it all has finished.
fn waits_for_first(code: &[Inst]) -> bool {
    let token = code[0].swsb.token.map(|(token, _)| (token, TokenUse::Written));
    code[1..]
        .iter()
        .any(|inst| token.map_or(inst.src[0].offset() == code[0].dst.offset(), |_| inst.swsb.token == token))
}

#[test]
fn a_message_waits_for_the_fence_before_it() {
    for arch in Arch::all().filter(|&arch| arch != Arch::Hopper) {
        let code = annotated(arch, |asm| {
            asm.fence(Fence::Global(FenceScope::Gpu, Flush::None), Operand::grf(UD, 640), R0);
            asm.op(Send(Message::barrier_signal(asm.generation)), 1, Operand::NULL, [R0, Operand::NULL]);
        });
        assert!(code.len() == 3 && waits_for_first(&code), "{}", isa::listing(&Target::new(arch), &code));
    }
}

#[test]
fn errata_add_waits_only_where_they_apply() {
    for arch in [Arch::XeHp, Arch::XeHpg, Arch::XeHpc, Arch::Xe2] {
        let slm = annotated(arch, |asm| {
            asm.push(block(asm, Operation::Load, Space::Slm, 10));
            asm.push(block(asm, Operation::Store, Space::Slm, 20));
        });
        assert_eq!(waits_for_first(&slm), matches!(arch, Arch::XeHpg | Arch::XeHpc), "{arch}");
        let overwrite = annotated(arch, |asm| {
            asm.push(block(asm, Operation::Store, Space::A64, 10));
            asm.op(Mov, 8, Operand::grf(UD, 10 * asm.generation.grf_bytes), [Operand::number(0)]);
        });
        assert_eq!(waits_for_first(&overwrite), arch == Arch::XeHpc, "{arch}");
    }
}

#[test]
fn manual_code_is_left_as_it_is() {
    let mut written = Vec::new();
    let code = annotated(Arch::XeHpc, |asm| {
        let (top, sum) = (asm.label(), Operand::grf(D, 640));
        asm.bind(top);
        asm.push(Inst {
            swsb: Swsb { distance: None, token: Some((3, TokenUse::Set)) },
            ..block(asm, Operation::Load, Space::A64, 10)
        });
        asm.op(Add, 16, sum, [sum, sum]);
        asm.jump(top);
        asm.code[1..].iter_mut().for_each(|inst| inst.options |= Options::MANUAL_SCOREBOARD);
        asm.code.insert(0, Inst::new(Sync(SyncKind::Nop), 1, Operand::NULL, []));
        written.clone_from(&asm.code);
    });
    assert_eq!(code, written);
}

/// A search for a fixed point, or a walk over all loops for each value, would take hours here.
#[test]
fn tens_of_thousands_of_nested_loops_are_no_trouble() {
    const LOOPS: u32 = 30_000;
    let code = annotated(Arch::Xe2, |asm| {
        let labels: Vec<_> = (0..LOOPS).map(|_| asm.label()).collect();
        labels.iter().for_each(|&label| asm.bind(label));
        for (register, &label) in (0..).zip(labels.iter().rev()) {
            let data = asm.vector(UD, 16);
            asm.push(Inst { dst: data, ..block(asm, Operation::Load, Space::A64, register % 100) });
            asm.push(Inst::new(Jmpi(label), 1, Operand::NULL, []).predicated(Predicate::IfSet, Flag(0)));
        }
    });
    assert!(code.len() <= 5 * LOOPS as usize);
}
