//! Every kind of message means to Intel's disassembler what it was made to mean, and moves the right bytes.

use crate::common::tools;
use crate::rig::{Rig, targets};
use fastrand::Rng;
use ngenrs::xe::asm::{GlobalAccess, Parameter, R0};
use ngenrs::xe::isa::message::{AtomicOp, AtomicOp::*, Data::*, DataSize::*, Operation::*, Space::*, *};
use ngenrs::xe::isa::{self, File, Inst, Opcode, Operand, Type};
use ngenrs::{Arch, Target};
use std::process::Command;

const LOAD: Operation = Operation::Load;
const STORE: Operation = Operation::Store;

/// The operations, by the names that Intel's disassembler has for load/store cache and for legacy messages.
#[rustfmt::skip]
const ATOMICS: [(AtomicOp, &str, &str); 26] = [
    (Increment, "iinc", "increment"), (Decrement, "idec", "decrement"), (AtomicOp::Load, "load", ""),
    (AtomicOp::Store, "store", "store"), (Add, "iadd", "add"), (Sub, "isub", "subtract"),
    (SignedMin, "smin", " signed-integer min"), (SignedMax, "smax", " signed-integer max"),
    (UnsignedMin, "umin", "unsigned-integer min"), (UnsignedMax, "umax", "unsigned-integer max"),
    (CompareExchange, "icas", "compare and swap"), (FloatAdd, "fadd", "add"), (FloatSub, "fsub", "sub"),
    (FloatMin, "fmin", "min"), (FloatMax, "fmax", "max"), (FloatCompareExchange, "fcas", "compare and swap"),
    (And, "and", "AND"), (Or, "or", " OR"), (Xor, "xor", "XOR"), (BfloatAdd, "bfadd", ""), (BfloatSub, "bfsub", ""),
    (BfloatMin, "bfmin", ""), (BfloatMax, "bfmax", ""), (BfloatCompareExchange, "bfcas", ""),
    (ReverseSub, "", "commuted"), (PreDecrement, "", "pre-decrement"),
];

/// Each access that the target has, with an execution size, out of a list that spans all generations.
fn accesses(target: &Target) -> Vec<(Access, u32)> {
    let mut kinds = vec![ScatteredWord];
    for count in [1, 2, 3, 4, 8, 16, 32, 64] {
        kinds.extend(
            [ScatteredBytes, ScatteredDwords, ScatteredQwords, Owords, DwordAlignedOwords, Hwords]
                .map(|kind| kind(count)),
        );
        kinds.extend(
            [D32, D64, D8U32, D16U32].into_iter().flat_map(|size| [Scattered(size, count), Contiguous(size, count)]),
        );
    }
    kinds.extend([1, 3, 5, 15].into_iter().flat_map(|channels| [SurfaceDwords(channels), Channels(channels)]));
    for kind in [BlockKind::Plain, BlockKind::Vnni, BlockKind::Transposed] {
        for [element_bytes, width, height, count] in
            [[1, 16, 8, 2], [2, 16, 8, 1], [2, 12, 4, 2], [4, 8, 6, 1], [8, 4, 8, 1]]
        {
            kinds.push(Block2d(Block { kind, element_bytes, width, height, count }));
        }
    }
    let atomics =
        ATOMICS.iter().zip([true, true, false].iter().cycle()).map(|(&(op, ..), &returns)| Atomic { op, returns });
    let mut all = Vec::new();
    for operation in [LOAD, Prefetch, STORE].into_iter().chain(atomics) {
        for (&data, space) in
            kinds.iter().flat_map(|data| [A64, Surface(0), Slm, UnsignedOffsets].map(|space| (data, space)))
        {
            let mut access = Access::new(operation, data, space).tuned(target, CacheHint::None);
            access.base = (space == UnsignedOffsets).then_some(2);
            if target.xe().unwrap().has_block_offsets && all.len() % 3 == 0 {
                access.offset = if matches!(data, Block2d(_)) { [4, -1] } else { [-64, 0] };
            }
            let is_legacy_block = matches!(data, Owords(_) | DwordAlignedOwords(_) | Hwords(_));
            let lanes: &[u32] = if is_legacy_block { &[16] } else { &[1, 8, 16, 32] };
            all.extend(
                lanes
                    .iter()
                    .map(|&lanes| (access, lanes))
                    .filter(|(access, lanes)| access.message(target.xe().unwrap(), *lanes).is_ok()),
            );
        }
    }
    all
}

fn send(target: &Target, (access, lanes): (Access, u32), [dst, address, data]: [Operand; 3]) -> Inst {
    let message = access.message(target.xe().unwrap(), lanes).unwrap();
    let present = |operand, registers| if registers > 0 { operand } else { Operand::NULL };
    Inst::new(
        Opcode::Send(message),
        lanes,
        present(dst, message.dst_registers),
        [address, present(data, message.data_registers)],
    )
}

/// Pieces of what the disassembler must say.
fn meaning(access: &Access, target: &Target) -> Vec<String> {
    let times = |count: u32| if count > 1 { format!("x{count}") } else { String::new() };
    let letters = |channels: u8| {
        "xyzw".chars().zip(0..).filter(|(_, bit)| channels >> bit & 1 != 0).map(|it| it.0).collect::<String>()
    };
    let size = |size: DataSize| format!("{size:?}").to_lowercase();
    let names = ATOMICS.iter().find(|row| matches!(access.operation, Atomic { op, .. } if op == row.0));
    let mut pieces = Vec::new();
    if access.is_legacy() {
        pieces.push(names.map_or(if access.operation == STORE { "write" } else { "read" }, |row| row.2).into());
        pieces.extend((access.space == A64).then(|| "a64".into()));
        pieces.push(match access.data {
            _ if names.is_some() => "atomic".into(),
            ScatteredBytes(bytes) => format!(" {}b", 8 * bytes),
            ScatteredDwords(_) => "dword".into(),
            ScatteredQwords(_) => "qword".into(),
            SurfaceDwords(channels) => format!("with {}", letters(channels)),
            // The disassembler doubles this count. oneDNN's kernels show what the hardware does.
            Hwords(count) if access.space == A64 => format!(" x{}", 2 * count),
            Owords(count) | DwordAlignedOwords(count) | Hwords(count) => format!(" x{count}"),
            _ => unreachable!(),
        });
        return pieces;
    }
    let verb = names
        .map_or(if access.operation == STORE { "store" } else { "load" }.into(), |row| format!("atomic_{}", row.1));
    let unit = if access.space == Slm { "slm" } else { "ugm" };
    let address = match access.space {
        A64 => "a64",
        UnsignedOffsets => "a32u",
        _ => "a32",
    };
    pieces.push(match access.data {
        Scattered(data, count) => format!("{verb}.{unit}.{}{}.{address}", size(data), times(count)),
        Contiguous(data, 1) if target.arch == Arch::Xe3p => format!("{verb}.{unit}.{}t.{address}", size(data)),
        Contiguous(data, count) => format!("{verb}.{unit}.{}x{count}t.{address}", size(data)),
        Channels(channels) => format!("{verb}_quad.{unit}.d32.{}.{address}", letters(channels)),
        Block2d(block) => {
            format!("{verb}_block2d.{unit}.d{}{}.a64", 8 * block.element_bytes, ["", "v", "t"][block.kind as usize])
        }
        _ => unreachable!(),
    });
    pieces.extend((access.offset[0] == -64).then(|| "-0x40".into()));
    pieces.extend((access.offset[0] == 4).then(|| "(0x4,-0x1)".into()));
    pieces.extend(access.overfetch.then(|| ".ovf".into()));
    pieces.extend((access.space == Surface(0)).then(|| "bti[0]".into()));
    pieces
}

/// The disassembler's line for each instruction.
fn disassembled(target: &Target, code: &[Inst]) -> Option<Vec<String>> {
    let platform = ["9", "11", "12p1", "12p5", "12p71", "12p72", "2", "3", "3pxpc"][target.arch as usize];
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, isa::encode(target, code).unwrap()).unwrap();
    let (text, _) =
        tools::run(Command::new(tools::find("iga64")?).args(["-d", &format!("-p={platform}")]).arg(file.path()));
    let lines: Vec<_> = text.lines().filter(|line| line.contains("send")).map(String::from).collect();
    assert_eq!(lines.len(), code.len());
    Some(lines)
}

#[test]
fn descriptors_mean_what_was_asked() {
    for target in targets() {
        let (accesses, grf_bytes) = (accesses(&target), target.xe().unwrap().grf_bytes);
        let payloads = [10, 50, 60].map(|register| Operand::grf(Type::UD, register * grf_bytes));
        let code: Vec<_> = accesses.iter().map(|&access| send(&target, access, payloads)).collect();
        assert!(code.len() > 200 && code.iter().all(|inst| isa::check_inst(&target, 128, inst).is_ok()));
        let Some(lines) = disassembled(&target, &code) else { return };
        for ((access, _), line) in accesses.iter().zip(lines) {
            let pieces = meaning(access, &target);
            assert!(pieces.iter().all(|piece| line.contains(piece)), "{access:?} is not {pieces:?}: {line}");
        }
    }
}

#[test]
fn control_messages_and_cache_defaults_mean_what_was_asked() {
    for target in targets() {
        let generation = target.xe().unwrap();
        let plain = |operation| Transfer::per_lane(&target, operation, A64, 4).unwrap().message(8).unwrap();
        let [load, store] = match target.arch {
            Arch::XeHpg if target.has_systolic => ["d32.a64", "d32.a64.wb.wb"],
            Arch::XeHpg | Arch::Xe2 | Arch::Xe3 => ["d32.a64"; 2],
            Arch::XeHpc => ["d32.a64.ca.ca", "d32.a64.uc.wb"],
            Arch::Xe3p => ["d32.a64.ovf.ca.ca.ca [src0]", "d32.a64.uc.uc.wb [src0]"],
            _ => ["dword gathering read", "dword scattering write"],
        };
        let [slm, global] = match target.arch {
            Arch::Gen9 => ["global fence flushing"; 2],
            Arch::Gen11 => ["SLM fence", "global fence flushing"],
            Arch::XeLp | Arch::XeHp => ["SLM fence", "global fence flushing L1"],
            _ => ["fence.slm.none.group", "fence.ugm.evict.gpu"],
        };
        let cases = [
            (plain(LOAD), load),
            (plain(STORE), store),
            (Message::fence(generation, Fence::Slm), slm),
            (Message::fence(generation, Fence::Global(FenceScope::Gpu, Flush::Evict)), global),
            (Message::barrier_signal(generation), "signal barrier"),
            (Message::end_of_thread(generation), "end of thread"),
        ];
        let payload =
            |registers| if registers > 0 { Operand::grf(Type::UD, 120 * generation.grf_bytes) } else { Operand::NULL };
        let code = cases.map(|(message, _)| {
            Inst::new(
                Opcode::Send(message),
                8,
                payload(message.dst_registers),
                [payload(1), payload(message.data_registers)],
            )
        });
        let Some(lines) = disassembled(&target, &code) else { return };
        for ((_, words), line) in cases.iter().zip(lines) {
            assert!(line.trim_end().ends_with(words), "{}: {line} is not {words}", target.arch);
        }
    }
}

/// The buffer has the memory that is accessed, each lane's offset into it, the data payload and the destination.
const MEMORY_BYTES: usize = 4096;
const OFFSETS: usize = MEMORY_BYTES;
const PAYLOAD_BYTES: usize = 512;
const DATA: usize = OFFSETS + 128;
const DST: usize = DATA + 2 * PAYLOAD_BYTES;
const PITCH: usize = 128;
const CORNER: [usize; 2] = [4, 3];

/// For each element that moves, its place in memory, its place in the payload and its bytes.
fn elements(access: &Access, lanes: usize, grf_bytes: usize, offsets: &[usize]) -> Vec<[usize; 3]> {
    let start = |lane: usize| offsets[lane].wrapping_add_signed(access.offset[0] as isize);
    let per_lane = |bytes: u32, indices: Vec<usize>| {
        let (bytes, slot) = (bytes as usize, bytes.max(4) as usize);
        let row = |(row, index): (usize, usize)| {
            (0..lanes)
                .map(move |lane| [start(lane) + index * bytes, (row * lanes.max(grf_bytes / 4) + lane) * slot, bytes])
        };
        indices.into_iter().enumerate().flat_map(row).collect()
    };
    let first = |count: u32| (0..count as usize).collect();
    match access.data {
        ScatteredBytes(bytes) => per_lane(bytes, first(1)),
        ScatteredWord => per_lane(2, first(1)),
        ScatteredDwords(count) => per_lane(4, first(count)),
        ScatteredQwords(count) => per_lane(8, first(count)),
        Scattered(size, count) => per_lane(size.memory_bytes(), first(count)),
        SurfaceDwords(channels) | Channels(channels) => {
            per_lane(4, (0..4).filter(|bit| channels >> bit & 1 != 0).collect())
        }
        Owords(count) | DwordAlignedOwords(count) => vec![[start(0), 0, 16 * count as usize]],
        Hwords(count) => vec![[start(0), 0, 32 * count as usize]],
        Contiguous(size, count) => vec![[start(0), 0, (size.memory_bytes() * count) as usize]],
        Block2d(block) => {
            let [bytes, width, height, count] =
                [block.element_bytes, block.width, block.height, block.count].map(|it| it as usize);
            let [left, top] = [0, 1].map(|axis| CORNER[axis].wrapping_add_signed(access.offset[axis] as isize));
            let (row, packed) = (width.next_power_of_two(), (4 / bytes).max(1));
            let element = |index: usize| {
                let (x, y, which) = (index % width, index / width % height, index / width / height);
                let slot = match block.kind {
                    BlockKind::Plain => y * row + x,
                    BlockKind::Vnni => (y / packed * row + x) * packed + y % packed,
                    BlockKind::Transposed => x * height.next_power_of_two() + y,
                };
                let block_start = which * (block.bytes() as usize).next_multiple_of(grf_bytes);
                [(top + y) * PITCH + (left + which * width + x) * bytes, block_start + slot * bytes, bytes]
            };
            (0..width * height * count).map(element).collect()
        }
    }
}

fn updated(op: AtomicOp, bytes: usize, [old, a, b]: [u64; 3]) -> u64 {
    let is_bfloat = matches!(op, BfloatAdd | BfloatSub | BfloatMin | BfloatMax | BfloatCompareExchange);
    let signed = |bits: u64| (bits << (64 - 8 * bytes)) as i64;
    let float = |bits: u64| match bytes {
        2 if is_bfloat => half::bf16::from_bits(bits as u16).into(),
        2 => half::f16::from_bits(bits as u16).into(),
        4 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    };
    let bits = |value: f64| match bytes {
        2 if is_bfloat => half::bf16::from_f64(value).to_bits().into(),
        2 => half::f16::from_f64(value).to_bits().into(),
        4 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    };
    match op {
        Increment => old + 1,
        Decrement | PreDecrement => old.wrapping_sub(1),
        AtomicOp::Load => old,
        AtomicOp::Store => a,
        Add => old.wrapping_add(a),
        Sub => old.wrapping_sub(a),
        ReverseSub => a.wrapping_sub(old),
        SignedMin => std::cmp::min_by_key(old, a, |&bits| signed(bits)),
        SignedMax => std::cmp::max_by_key(old, a, |&bits| signed(bits)),
        UnsignedMin => old.min(a),
        UnsignedMax => old.max(a),
        CompareExchange | FloatCompareExchange | BfloatCompareExchange => {
            if old == a {
                b
            } else {
                old
            }
        }
        FloatAdd | BfloatAdd => bits(float(old) + float(a)),
        FloatSub | BfloatSub => bits(float(old) - float(a)),
        FloatMin | BfloatMin => bits(float(old).min(float(a))),
        FloatMax | BfloatMax => bits(float(old).max(float(a))),
        And => old & a,
        Or => old | a,
        Xor => old ^ a,
    }
}

/// Copies the accessed memory between the buffer and SLM, by the messages that every generation has.
fn mirror(rig: &mut Rig, [from, to]: [Space; 2]) {
    let (target, ramp, data) = (rig.asm.target, rig.registers(32), rig.registers(256));
    rig.asm.spare(&rig.allocator);
    rig.asm
        .emulate(Inst::new(Opcode::Mul, 8, ramp, [Operand::immediate(Type::UV, 0x7654_3210), Operand::number(16)]))
        .unwrap();
    rig.asm.fence(Fence::Slm, data, R0);
    for start in (0..MEMORY_BYTES as u32).step_by(128) {
        for (operation, space) in [(LOAD, from), (STORE, to)] {
            let addresses = rig.asm.vector(if space == A64 { Type::UQ } else { Type::UD }, 16);
            let base = if space == A64 { rig.buffer() } else { Operand::number(0) };
            rig.asm.emulate(Inst::new(Opcode::Add3, 8, addresses, [base, ramp, Operand::number(start)])).unwrap();
            let access = Transfer::per_lane(&target, operation, space, 16).unwrap().access;
            rig.asm.push(send(&target, (access, 8), [data, addresses, data]));
        }
    }
}

fn run(target: &Target, access: Access, lanes: u32, memory: &[u8]) -> ngenrs::Result<Vec<u8>> {
    let mut rig = Rig::new(target, |interface| {
        interface.environment.slm_bytes = MEMORY_BYTES as u32;
        if access.space == Surface(0) {
            interface.parameters = vec![Parameter::GlobalPointer(GlobalAccess::All)];
        }
    });
    let [offsets, address, data, dst] =
        [128, 256, 2 * PAYLOAD_BYTES as u32, PAYLOAD_BYTES as u32].map(|bytes| rig.registers(bytes));
    for (registers, at, bytes) in [(offsets, OFFSETS, 128), (data, DATA, 2 * PAYLOAD_BYTES), (dst, DST, PAYLOAD_BYTES)]
    {
        rig.load(registers, at as u32, bytes as u32);
    }
    if access.space == Slm {
        mirror(&mut rig, [A64, Slm]);
    }
    let (buffer, is_atomic) = (rig.buffer(), matches!(access.operation, Atomic { .. }));
    rig.asm.spare(&rig.allocator);
    rig.asm.emov(64, address, Operand::number(0))?;
    let is_header = matches!(access.data, Owords(_) | DwordAlignedOwords(_) | Hwords(_));
    let count = if is_header { 1 } else { lanes };
    match (access.data, access.space) {
        (Block2d(block), _) => {
            rig.asm.emov(1, address.typed(Type::UQ), buffer)?;
            let [width, height] = [PITCH, MEMORY_BYTES / PITCH].map(|size| size as u32 - 1);
            for (index, dword) in
                (2..).zip([width, height, width, CORNER[0] as u32, CORNER[1] as u32, block.shape_dword()])
            {
                rig.asm.emov(1, address.at(index), Operand::number(dword))?;
            }
        }
        (_, A64) => rig.asm.eadd(count, address.typed(Type::UQ), offsets, buffer),
        (data, _) => {
            let unit = match data {
                Owords(_) => 4,
                ScatteredDwords(_) if !is_atomic => 2,
                _ => 0,
            };
            rig.asm.eshr(count, address.at(if is_header { 2 } else { 0 }), offsets, Operand::number(unit));
        }
    }
    if let Some(qword) = access.base {
        rig.asm.op(Opcode::Mov, 1, Operand::arf(File::Scalar, 0, Type::UQ).scalar(qword.into()), [buffer]);
    }
    let space = if access.space == Surface(0) { Surface(rig.surface()) } else { access.space };
    rig.asm.push(send(target, (Access { space, ..access }, lanes), [dst, address, data]));
    if access.space == Slm {
        mirror(&mut rig, [Slm, A64]);
    }
    rig.store(dst, DST as u32, PAYLOAD_BYTES as u32);
    rig.run_with_undefined_bytes(memory)
}

#[test]
fn every_kind_moves_the_right_bytes() {
    let mut rng = Rng::with_seed(3);
    for target in targets() {
        let grf_bytes = target.xe().unwrap().grf_bytes as usize;
        for (access, lanes) in accesses(&target) {
            // As floats of any size, these bytes make numbers that are neither huge nor tiny.
            let mut before: Vec<u8> =
                (0..DST + PAYLOAD_BYTES).map(|_| rng.u8(0x3c..0x44) | rng.u8(..) & 0x80).collect();
            let mut offsets: Vec<usize> = (1..=32).map(|slot| 96 * slot).collect();
            rng.shuffle(&mut offsets);
            offsets
                .iter()
                .zip(before[OFFSETS..].chunks_mut(4))
                .for_each(|(&offset, bytes)| bytes.copy_from_slice(&(offset as u32).to_le_bytes()));
            let elements = elements(&access, lanes as usize, grf_bytes, &offsets);
            // The first lane's comparison succeeds.
            if matches!(access.operation, Atomic { .. }) {
                before.copy_within(elements[0][0]..elements[0][0] + elements[0][2], DATA);
            }
            let after = run(&target, access, lanes, &before).unwrap_or_else(|error| panic!("{access:?}: {error}"));
            let (mut memory, mut returned) = (before[..MEMORY_BYTES].to_vec(), after[DST..].to_vec());
            for [place, slot, bytes] in elements {
                let (old, answer) = (&before[place..][..bytes], &mut returned[slot..][..bytes]);
                match access.operation {
                    Operation::Load => answer.copy_from_slice(old),
                    Prefetch => answer.copy_from_slice(&before[DST + slot..][..bytes]),
                    Operation::Store => memory[place..][..bytes].copy_from_slice(&before[DATA + slot..][..bytes]),
                    Atomic { op, returns } => {
                        let second = DATA + slot + (lanes as usize).max(grf_bytes / 4) * bytes.max(4);
                        let number = |at: usize| {
                            before[at..][..bytes].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
                        };
                        let new = &updated(op, bytes, [place, DATA + slot, second].map(number)).to_le_bytes()[..bytes];
                        memory[place..][..bytes].copy_from_slice(new);
                        answer.copy_from_slice(if !returns {
                            &before[DST + slot..][..bytes]
                        } else if op == PreDecrement {
                            new
                        } else {
                            old
                        });
                    }
                }
            }
            assert!(
                after[..MEMORY_BYTES] == memory && after[DST..] == returned,
                "{}, {lanes} lanes: {access:?}",
                target.arch
            );
        }
    }
}

#[test]
fn plain_transfers_describe_their_payloads() {
    let mut rng = Rng::with_seed(4);
    for target in targets() {
        let generation = target.xe().unwrap();
        let most = Transfer::most_contiguous_bytes(generation, Slm);
        for bytes in (4..10).map(|power| 1 << power).filter(|&bytes| bytes <= most) {
            let before: Vec<u8> = (0..2048).map(|_| rng.u8(..)).collect();
            let mut rig = Rig::new(&target, |interface| interface.environment.slm_bytes = 1024);
            let [first, second] = [(); 2].map(|()| rig.registers(bytes));
            let offset =
                Transfer::contiguous(&target, LOAD, A64, bytes.min(Transfer::most_contiguous_bytes(generation, A64)))
                    .unwrap()
                    .alignment;
            rig.load(first, offset, bytes);
            rig.transfer(STORE, Slm, first, 48, bytes);
            rig.transfer(LOAD, Slm, second, 48, bytes);
            rig.store(second, 1040, bytes);
            let mut due = before.clone();
            due.copy_within(offset as usize..(offset + bytes) as usize, 1040);
            assert!(rig.run(1, &before).unwrap() == due, "{}, {bytes} bytes", target.arch);
        }
    }
}

#[test]
fn each_refusal_names_its_rule() {
    let block = |kind, element_bytes, [width, height, count]: [u32; 3]| {
        Block2d(Block { kind, element_bytes, width, height, count })
    };
    let (plain, atomic) = (|shape| block(BlockKind::Plain, 2, shape), |op| Atomic { op, returns: false });
    let dwords = Access::new(LOAD, Scattered(D32, 1), A64);
    #[rustfmt::skip]
    let cases = [
        (Arch::XeHp, dwords, 8, "begin with XeHPG"),
        (Arch::XeHpg, dwords, 32, "at most 16 lanes"),
        (Arch::XeHpc, dwords, 3, "execution size"),
        (Arch::XeHpc, Access { offset: [4, 0], ..dwords }, 8, "begin with Xe2"),
        (Arch::Xe2, Access { offset: [1 << 19, 0], ..dwords }, 8, "too large"),
        (Arch::Xe3, Access { overfetch: true, ..dwords }, 8, "only Xe3P"),
        (Arch::XeHpc, Access { cache: Cache::L1C_L3CC, ..dwords }, 8, "no such cache setting"),
        (Arch::Xe2, Access { operation: atomic(Add), cache: Cache::L1C_L3C, ..dwords }, 8, "cached in L1"),
        (Arch::Xe3p, Access { space: A32, ..dwords }, 8, "no binding table"),
        (Arch::Xe2, Access::new(LOAD, Scattered(D64, 4), A64), 32, "at most 8 registers"),
        (Arch::Xe2, Access::new(LOAD, Contiguous(D32, 5), A64), 1, "a vector has"),
        (Arch::Xe2, Access::new(LOAD, ScatteredDwords(1), A64), 8, "end with XeHPC"),
        (Arch::Gen9, Access::new(LOAD, Owords(2), Slm), 8, "begin with Gen11"),
        (Arch::XeLp, Access::new(STORE, DwordAlignedOwords(2), A64), 8, "aligned to 16"),
        (Arch::XeLp, Access::new(atomic(Add), ScatteredDwords(1), A64), 16, "at most 8 lanes"),
        (Arch::XeLp, Access::new(atomic(FloatAdd), ScatteredDwords(1), A64), 8, "begin with XeHP"),
        (Arch::Xe3, Access::new(atomic(BfloatAdd), Scattered(D16U32, 1), A64), 8, "begin with Xe3P"),
        (Arch::XeHpg, Access::new(LOAD, plain([16, 8, 1]), A64), 1, "begin with XeHPC"),
        (Arch::Xe2, Access::new(LOAD, plain([32, 8, 2]), A64), 1, "at most 64 bytes wide"),
        (Arch::Xe2, Access::new(LOAD, plain([16, 33, 1]), A64), 1, "1 to 32 lines"),
        (Arch::Xe2, Access::new(LOAD, plain([u32::MAX, 0, 0]), A64), 1, "whole number of dwords"),
        (Arch::Xe2, Access::new(STORE, plain([16, 16, 1]), A64), 1, "at most 8 lines"),
        (Arch::Xe2, Access::new(LOAD, block(BlockKind::Vnni, 1, [16, 6, 1]), A64), 1, "VNNI"),
        (Arch::Xe2, Access::new(LOAD, block(BlockKind::Transposed, 2, [8, 8, 1]), A64), 1, "can be transposed"),
    ];
    for (arch, access, lanes, rule) in cases {
        let message = access.message(Target::new(arch).xe().unwrap(), lanes).unwrap_err().to_string();
        assert!(message.contains(rule) && message.contains(arch.name()), "{message}");
    }
}
