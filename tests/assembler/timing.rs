//! The timing model, on kernels whose time follows from a GPU's published figures.
//!
//! Most tests take the difference between a long kernel and a short one, which leaves out how a thread starts and ends.

use crate::rig::Rig;
use ngenrs::sim::timing::{Cause, Model, Report};
use ngenrs::sim::{Buffer, Kernel, Launch, Program};
use ngenrs::xe::asm::{Barrier, R0};
use ngenrs::xe::isa::message::{Access, AtomicOp, Data, DataSize, Operation, Space, Transfer};
use ngenrs::xe::isa::{Condition, Inst, Opcode, Operand, Predicate, Type};
use ngenrs::{Error, Target};

const SIMD: usize = 32;

struct Case {
    target: Target,
    groups: usize,
    threads: usize,
    registers: u32,
    slm_bytes: u32,
    buffer: Buffer,
}

fn on(product: &str) -> Case {
    let (target, buffer) = (product.parse().unwrap(), Buffer::new(1 << 30).unwrap());
    Case { target, groups: 1, threads: 1, registers: 128, slm_bytes: 0, buffer }
}

impl Case {
    fn build(&self, body: impl FnOnce(&mut Rig)) -> (Kernel, Launch) {
        let mut rig = Rig::new(&self.target, |interface| {
            (interface.environment.registers, interface.environment.slm_bytes) = (self.registers, self.slm_bytes);
        });
        // Or the wait for the arguments would hide a short body.
        rig.asm.op(Opcode::Mov, 1, Operand::NULL.typed(Type::UD), [rig.buffer().typed(Type::UD)]);
        body(&mut rig);
        let kernel = Program::load(&rig.finish().unwrap().0).unwrap().kernel("rig").unwrap();
        let local = self.threads * SIMD;
        (kernel, Launch::new([self.groups * local, 1, 1], [local, 1, 1], vec![(&self.buffer).into()]))
    }

    fn model(&self, body: impl FnOnce(&mut Rig)) -> Report {
        let (kernel, launch) = self.build(body);
        Model::new(&self.target).unwrap().run(&kernel, &launch).unwrap()
    }

    /// The cycles that each further `step` adds.
    fn cycles_of(&self, step: impl Fn(&mut Rig, u32)) -> f64 {
        let [short, long] = [64, 192].map(|steps| self.model(|rig| (0..steps).for_each(|index| step(rig, index))));
        (long.cycles - short.cycles) as f64 / 128.0
    }
}

fn grf(rig: &Rig, ty: Type, number: u32) -> Operand {
    Operand::grf(ty, number * rig.grf_bytes)
}

/// A `mad` of one register, whose sources are at these distances from a register that changes each time.
fn mad(distances: [u32; 3]) -> impl Fn(&mut Rig, u32) {
    move |rig, index| {
        let sources = distances.map(|distance| grf(rig, Type::F, 8 + index % 4 * 4 + distance));
        rig.asm.op(Opcode::Mad, rig.grf_bytes / 4, grf(rig, Type::F, 96 + index % 16), sources);
    }
}

/// Chains of eight `dpas` on as many sums.
fn dpas(shares_b: bool) -> impl Fn(&mut Rig, u32) {
    move |rig, index| {
        let (member, sum) = (index % 8, grf(rig, Type::F, 16 + index % 8 * 8));
        let b = grf(rig, Type::HF, 80 + if shares_b { 0 } else { member * 8 });
        let sources = [sum, b, grf(rig, Type::HF, 144 + member * 8)];
        rig.asm.push(Inst { atomic: member < 7, ..Inst::new(Opcode::dpas(8), rig.grf_bytes / 4, sum, sources) });
    }
}

/// Loads `bytes`, starting `stride` bytes further on in each work-group.
fn stream(stride: u32, bytes: u32) -> impl Fn(&mut Rig) {
    move |rig| {
        let (offset, registers) = (rig.registers(4).scalar(0), grf(rig, Type::UD, 32));
        rig.emulate(Inst::new(Opcode::Mul, 1, offset, [R0.typed(Type::UD).scalar(1), Operand::number(stride)]))
            .unwrap();
        rig.emulate(Inst::new(Opcode::Add, 1, rig.buffer(), [rig.buffer(), offset])).unwrap();
        (0..bytes).step_by(2048).for_each(|done| rig.load(registers, done, 2048));
    }
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, what: &str) {
    assert!((actual / expected - 1.0).abs() < 0.03, "{what}: {actual}, not {expected}");
}

#[test]
fn a_dependent_chain_takes_the_latency_of_each_link() {
    let products = [("skl", 14.0), ("icllp", 14.0), ("tgllp", 10.0), ("dg2", 10.0), ("pvc", 10.0), ("cri", 10.0)];
    for (product, latency) in products {
        let add = |sums: u32| {
            move |rig: &mut Rig, index: u32| {
                let sum = grf(rig, Type::F, 16 + index % sums);
                rig.asm.op(Opcode::Add, 8, sum, [sum, Operand::immediate(Type::F, 0)]);
            }
        };
        assert_eq!(on(product).cycles_of(add(1)), latency, "{product}");
        assert_eq!(on(product).cycles_of(add(32)), 1.0, "{product}, with no dependency");
    }
}

#[test]
fn threads_hide_each_other_s_latency_until_the_pipe_is_full() {
    let chain = |rig: &mut Rig, _| {
        let sum = grf(rig, Type::F, 16);
        rig.asm.op(Opcode::Add, 32, sum, [sum, Operand::immediate(Type::F, 0)]);
    };
    // 32 lanes take two clocks of the pipe, and are ready after thirteen.
    let cycles = [8, 32, 64].map(|threads| Case { threads, ..on("bmg") }.cycles_of(chain));
    cycles.into_iter().zip([13.0, 13.0, 16.0]).for_each(|(actual, expected)| assert_near(actual, expected, "a link"));
}

#[test]
fn a_full_gpu_reaches_its_published_systolic_rate() {
    for (product, cores, eus, tflops) in [("pvc", 64, 8, 419.0), ("dg2", 32, 16, 138.0), ("bmg", 20, 8, 117.0)] {
        let case = Case { groups: cores, threads: 4 * eus, registers: 256, ..on(product) };
        let flops = (cores * 4 * eus * 2 * 8 * 16 * 128 / eus) as f64;
        let clock_mhz = case.model(|_| {}).clock_mhz as f64;
        assert_near(flops / case.cycles_of(dpas(true)) * clock_mhz / 1e6, tflops, product);
    }
}

#[test]
fn dpas_that_shares_no_source_waits_for_its_registers() {
    let case = Case { threads: 32, registers: 256, ..on("pvc") };
    // It reads 20 registers, two in a clock.
    assert_near(case.cycles_of(dpas(false)), 4.0 * 10.0, "four threads' dpas");
    let report = case.model(|rig| (0..640).for_each(|index| dpas(false)(rig, index)));
    assert!(report.busy.systolic > 0.95 && report.thread_cycles(Cause::SystolicBusy) > 32 * report.cycles / 2);
    assert_eq!(report.executed.dpas, 32 * 640);
}

#[test]
fn a_bank_conflict_costs_a_clock() {
    // The distances of two registers in one bundle, and of three in one bank but not in one bundle.
    for (product, eus, bundle, bank) in [("pvc", 8, 32, 2), ("bmg", 8, 16, 2), ("dg2", 16, 64, 4)] {
        let case = Case { threads: 4 * eus, ..on(product) };
        let other = bank / 2;
        for (distances, cycles) in [([0, other, bank], 1.0), ([0, other, bundle], 2.0), ([0, bank, 2 * bank], 2.0)] {
            let step = mad(distances);
            assert_near(case.cycles_of(&step), 4.0 * cycles, &format!("{product} {distances:?}"));
            assert_eq!(case.model(|rig| step(rig, 0)).thread_cycles(Cause::BankConflict) > 0, cycles > 1.0);
        }
    }
}

#[test]
fn streaming_runs_at_the_memory_s_bandwidth() {
    for (product, gigabytes_per_second) in [("bmg", 456.0), ("pvc", 1000.0), ("dg2", 560.0)] {
        let report = Case { groups: 1 << 15, ..on(product) }.model(stream(1 << 15, 1 << 15));
        assert_near((1u64 << 30) as f64 / report.time().as_secs_f64() / 1e9, gigabytes_per_second, product);
        assert_near(report.bytes.memory as f64, (1u64 << 30) as f64, "the bytes from memory");
        assert!(report.sampled_groups < 1000 && report.busy.memory > 0.95, "{report:?}");
    }
}

#[test]
fn what_all_work_groups_read_comes_from_memory_once() {
    let report = Case { groups: 160, ..on("bmg") }.model(stream(0, 1 << 20));
    assert_near(report.bytes.memory as f64, (1 << 20) as f64, "the bytes from memory");
    assert_near(report.bytes.loaded as f64, (160 << 20) as f64, "the bytes loaded");
}

#[test]
fn a_second_reading_hits_the_cache_that_can_hold_it() {
    let twice = |bytes| on("nvl-s").model(|rig| (0..2).for_each(|_| stream(0, bytes)(rig))).bytes;
    for (bytes, from_l3, from_memory) in [(128 << 10, 1.0, 1.0), (512 << 10, 2.0, 1.0)] {
        let moved = twice(bytes);
        assert_near(moved.l3 as f64, from_l3 * f64::from(bytes), "the bytes from L3");
        assert_near(moved.memory as f64, from_memory * f64::from(bytes), "the bytes from memory");
    }
}

#[test]
fn lanes_that_share_a_bank_of_slm_take_turns() {
    let cycles = [4, 64].map(|stride: u32| {
        Case { threads: 64, slm_bytes: 1024, ..on("bmg") }.cycles_of(|rig, index| {
            let addresses = grf(rig, Type::UD, 8);
            for lane in (0..16).filter(|_| index == 0) {
                rig.asm.op(Opcode::Mov, 1, addresses.at(lane), [Operand::number(lane * stride)]);
            }
            let load =
                Transfer::per_lane(&rig.asm.target, Operation::Load, Space::Slm, 4).unwrap().message(16).unwrap();
            rig.asm.op(Opcode::Send(load), 16, grf(rig, Type::UD, 16 + index % 16), [addresses, Operand::NULL]);
        })
    });
    // The port makes eight passes in a clock.
    assert_near(cycles[0], 64.0 / 8.0, "consecutive dwords");
    assert_near(cycles[1], 64.0 * 16.0 / 8.0, "one bank");
}

#[test]
fn a_barrier_holds_threads_until_the_last_has_come() {
    let report = Case { threads: 32, ..on("pvc") }.model(|rig| {
        let (temporary, sum, barrier) = (rig.registers(64), grf(rig, Type::F, 16), rig.asm.label());
        let (flag, thread) = (rig.asm.flag(), R0.typed(Type::UB).scalar(8));
        let is_other = Inst::new(Opcode::Cmp, 1, Operand::NULL.typed(Type::UW), [thread, Operand::number(0)]);
        rig.asm.push(is_other.with_condition(Condition::Ne, flag));
        rig.asm.jump_if(Predicate::IfSet, flag, barrier);
        (0..1000).for_each(|_| rig.asm.op(Opcode::Add, 8, sum, [sum, sum]));
        rig.asm.bind(barrier);
        rig.asm.signal_barrier(Barrier::Group, temporary, R0).unwrap();
        rig.asm.wait_for_barrier(0);
    });
    assert_near(
        report.thread_cycles(Cause::Barrier) as f64,
        31.0 * 1000.0 * 10.0,
        "the wait for the first thread's chain",
    );
}

#[test]
fn time_grows_with_the_waves() {
    let model = |groups, registers, slm_bytes| {
        let case = Case { groups, threads: 32, registers, slm_bytes, ..on("bmg") };
        case.model(|rig| (0..4000).for_each(|index| mad([0, 1, 2])(rig, index)))
    };
    let one = model(20, 256, 0);
    for (groups, waves) in [(1, 1), (21, 2), (40, 2), (20 * 1000 + 1, 1001)] {
        let report = model(groups, 256, 0);
        assert_eq!(
            (report.waves, report.executed_instructions * 20),
            (waves, one.executed_instructions * groups as u64)
        );
        // Four threads on each EU, and only the first wave waits for its arguments to come from memory.
        assert_near(
            report.cycles as f64,
            (one.cycles + 4 * 4000 * (waves - 1)) as f64,
            &format!("{groups} work-groups"),
        );
    }
    assert_eq!([one, model(1, 128, 0), model(1, 128, 96 << 10)].map(|report| report.resident_groups), [1, 2, 1]);
}

#[test]
fn the_sample_sees_its_own_writes_and_the_buffers_do_not() {
    let case = Case { groups: 3, buffer: Buffer::new(4096).unwrap(), ..on("bmg") };
    // Each work-group counts itself in the first dword, and reads the count back from a copy. It then stores 1,024
    // bytes further on for each, so that a fourth would be out of bounds.
    let counting = |rig: &mut Rig| {
        let [address, count] = [64, 64].map(|bytes| rig.registers(bytes));
        let increment = Access::new(
            Operation::Atomic { op: AtomicOp::Increment, returns: false },
            Data::Scattered(DataSize::D32, 1),
            Space::A64,
        );
        rig.emulate(Inst::new(Opcode::Mov, 1, address.typed(Type::UQ), [rig.buffer()])).unwrap();
        rig.asm.op(
            Opcode::Send(increment.message(rig.asm.generation, 1).unwrap()),
            1,
            Operand::NULL,
            [address, Operand::NULL],
        );
        rig.load(count, 0, 64);
        rig.store(count, 100, 64);
        rig.load(count, 96, 64);
        rig.asm.op(Opcode::Shl, 1, count, [count.scalar(1), Operand::number(10)]);
        rig.emulate(Inst::new(Opcode::Add, 1, rig.buffer(), [rig.buffer(), count.scalar(0)])).unwrap();
        rig.store(count, 0, 64);
    };
    assert_eq!(case.model(counting).sampled_groups, 3);
    let mut bytes = [1; 4096];
    case.buffer.read(0, &mut bytes).unwrap();
    assert_eq!(bytes, [0; 4096]);

    let (kernel, launch) = Case { groups: 4, ..case }.build(counting);
    let fault = Model::new(&"bmg".parse().unwrap()).unwrap().run(&kernel, &launch).unwrap_err();
    assert!(matches!(&fault, Error::Fault(cause) if cause.contains("at offset 4096")), "{fault}");
}

#[test]
fn a_launch_that_cannot_be_modelled_is_refused() {
    let (kernel, launch) = on("bmg").build(|_| {});
    let run = |target: &str, launch: &Launch| Model::new(&target.parse().unwrap())?.run(&kernel, launch);
    for (outcome, cause) in [
        (run("pvc", &launch), "is for xe2, but the model is of xehpc"),
        (run("hopper", &launch), "no timing model of hopper"),
        (run("bmg", &Launch { local: [0, 1, 1], ..launch.clone() }), "work-group size"),
        (run("bmg", &Launch { args: Vec::new(), ..launch.clone() }), "argument 0 is missing"),
    ] {
        assert!(outcome.as_ref().is_err_and(|error| error.to_string().contains(cause)), "{cause}: {outcome:?}");
    }
    assert_eq!(run("lnl", &Launch { global: [0, 1, 1], ..launch }).unwrap().cycles, 0);
    for (name, target) in Target::products().filter(|product| product.1.xe().is_some()) {
        assert!(Model::new(&target).is_ok(), "{name}");
    }
}

#[test]
fn work_groups_that_wait_for_earlier_ones_are_all_recorded() {
    // Each waits until the first dword has its number, less `ahead`, and then counts it up. Arithmetic follows.
    let queue = |ahead: u32| {
        move |rig: &mut Rig| {
            let (turn, again, flag) = (rig.registers(64), rig.asm.label(), rig.asm.flag());
            rig.asm.bind(again);
            rig.load(turn, 0, 64);
            rig.asm.op(Opcode::Add, 1, turn, [turn.scalar(0), Operand::number(ahead)]);
            let differs = Inst::new(Opcode::Cmp, 1, Operand::NULL.typed(Type::UD), [turn.scalar(0), R0.scalar(1)]);
            rig.asm.push(differs.with_condition(Condition::Ne, flag));
            rig.asm.jump_if(Predicate::IfSet, flag, again);
            rig.asm.op(Opcode::Add, 1, turn, [turn.scalar(0), Operand::number(1)]);
            rig.store(turn, 0, 64);
            (0..4000).for_each(|index| mad([0, 1, 2])(rig, index));
        }
    };
    let case = Case { groups: 800, ..on("bmg") };
    assert_eq!(case.model(queue(0)).sampled_groups, 800);
    let (kernel, launch) = case.build(queue(1));
    let refusal = Model::new(&case.target).unwrap().run(&kernel, &launch).unwrap_err();
    assert!(matches!(&refusal, Error::Unsupported(cause) if cause.contains("waits for a later one")), "{refusal}");
}
