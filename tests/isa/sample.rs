//! Seeded random legal instructions, over every opcode and message kind.
//!
//! A plain instruction is drawn until it is legal, and then changed at random in ways that leave it legal, so that rare
//! forms are as well covered as easy ones.

use fastrand::Rng;
use ngenrs::xe::isa::message::{Access, AtomicOp, Cache, Data, DataSize, Fence, FenceScope, Flush, Operation, Space};
use ngenrs::xe::isa::{self, *};
use ngenrs::{Arch, Target};
use std::iter;

/// A product of each generation, and IGA's name for it. Meteor Lake adds `df` to XeHPG.
pub const PRODUCTS: [(&str, &str); 10] = [
    ("skl", "9"),
    ("icllp", "11"),
    ("tgllp", "12p1"),
    ("xe_hp_sdv", "12p5"),
    ("dg2", "12p71"),
    ("mtl", "12p71"),
    ("pvc", "12p72"),
    ("bmg", "2"),
    ("ptl", "3"),
    ("cri", "3pxpc"),
];

pub fn most_registers(target: &Target) -> u32 {
    *target.xe().unwrap().register_counts.last().unwrap()
}

/// Labels are bound this many instructions apart, and a branch reaches one nearby.
const LABEL_SPACING: usize = 16;

#[rustfmt::skip]
const BRANCHES: [Branch; 15] = {
    use Branch::*;
    [Jmpi, Diverging, If, Converging, Else, EndIf, While, Break, Continue, Halt, CallAbsolute, Call, Return, Goto, Join]
};

#[rustfmt::skip]
pub const ARCHITECTURAL: [File; 15] = {
    use File::*;
    [
        Address, Accumulator, Flag, ChannelEnable, MessageControl, StackPointer, Scalar, State, Control, Notification,
        InstructionPointer, ThreadDependency, Timestamp, FlowControl, Debug,
    ]
};

#[rustfmt::skip]
pub const GROUPS: [PredicateGroup; 15] = {
    use PredicateGroup::*;
    [Lane, AnyVertical, AllVertical, Any2, All2, Any4, All4, Any8, All8, Any16, All16, Any32, All32, Any, All]
};

pub const CONDITIONS: [Condition; 8] = {
    use Condition::*;
    [Eq, Ne, Gt, Ge, Lt, Le, Overflow, Unordered]
};

pub const PIPES: [Pipe; 7] = [Pipe::Inferred, Pipe::All, Pipe::Float, Pipe::Int, Pipe::Long, Pipe::Math, Pipe::Scalar];

/// One of each opcode, function and kind of branch. The sampler fills in their other fields.
pub fn opcodes() -> Vec<Opcode> {
    use {MathFunction::*, SyncKind::*};
    let math = [Inv, Log, Exp, Sqt, Rsqt, Sin, Cos, Fdiv, Pow, Idiv, Iqot, Irem, Invm, Rsqtm, Tanh, Sigm];
    let branch = |kind| Opcode::Branch { kind, jip: Label::NEXT, uip: Label::NEXT };
    let scale = Downscale { from: Type::HF, to: Type::S4, mode: 0, is_stochastic: false };
    let others = [
        Opcode::Bfn(0),
        Opcode::Dnscl(scale),
        Opcode::dpas(8),
        Opcode::Dpasw { rows: 8, depth: 8 },
        Opcode::Bdpas { scales: [None; 2], bases: [Opcode::PLACED; 2] },
        Opcode::Jmpi(Label::NEXT),
        Opcode::Send(Message::raw_wide(0, 0, [0; 3])),
    ];
    (Opcode::PLAIN.into_iter().chain(others).chain(math.map(Opcode::Math)))
        .chain([LfsrMode::B32, LfsrMode::B16v2, LfsrMode::B8v4].map(Opcode::Lfsr))
        .chain([Nop, AllRead, AllWritten, Flush, Barrier, Host].map(Opcode::Sync))
        .chain(BRANCHES.map(branch))
        .chain(BRANCHES.map(Opcode::Jump))
        .collect()
}

pub type Filter = fn(&Target, &Inst) -> bool;

pub struct Sampler {
    pub rng: Rng,
    target: Target,
    grf_bytes: u32,
    registers: u32,
    /// What a judge cannot take is left out.
    is_wanted: Filter,
    /// The label that was bound last.
    label: u32,
}

impl Sampler {
    pub fn new(target: Target, seed: u64, is_wanted: Filter) -> Self {
        let (grf_bytes, registers) = (target.xe().unwrap().grf_bytes, most_registers(&target));
        Self { rng: Rng::with_seed(seed), target, grf_bytes, registers, is_wanted, label: 0 }
    }

    /// Those that the target has some legal form of.
    pub fn legal_opcodes(&mut self) -> Vec<Opcode> {
        opcodes().into_iter().filter(|&opcode| self.legal(opcode).is_some()).collect()
    }

    /// This many instructions, and the labels between them. A quarter are sends.
    pub fn program(&mut self, count: usize) -> Vec<Inst> {
        let mut opcodes = self.legal_opcodes();
        let send = *opcodes.iter().find(|opcode| matches!(opcode, Opcode::Send(_))).unwrap();
        let weights = [(send, opcodes.len() / 3), (Opcode::Mov, 16), (Opcode::Mad, 8), (Opcode::Add, 8)];
        opcodes.extend(weights.into_iter().flat_map(|(opcode, times)| iter::repeat_n(opcode, times)));
        let bind = |label| Inst::new(Opcode::Label(Label(label)), 1, Operand::NULL, []);
        let mut code = Vec::new();
        for (index, &opcode) in opcodes.iter().cycle().take(count).enumerate() {
            if index % LABEL_SPACING == 0 {
                self.label = (index / LABEL_SPACING) as u32;
                code.push(bind(self.label));
            }
            let mut inst = iter::repeat_with(|| self.legal(opcode)).flatten().next().unwrap();
            for _ in 0..self.rng.u32(..40) {
                inst = Some(self.changed(inst)).filter(|changed| self.is_legal(changed)).unwrap_or(inst);
            }
            code.push(inst);
            if inst.atomic && inst.opcode.systolic_shape().is_some() {
                code.push(chain_end(inst));
            }
        }
        code.push(bind(self.label + 1));
        code
    }

    fn is_legal(&self, inst: &Inst) -> bool {
        (self.is_wanted)(&self.target, inst)
            && isa::broken_rule(&self.target, self.registers, inst).is_none()
            && isa::check(&self.target, self.registers, &[*inst, chain_end(*inst)]).is_ok()
    }

    fn legal(&mut self, opcode: Opcode) -> Option<Inst> {
        (0..20_000).find_map(|_| self.plain(opcode).filter(|inst| self.is_legal(inst)))
    }

    pub fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.rng.usize(..from.len())]
    }

    fn rarely(&mut self) -> bool {
        self.rng.u32(..4) == 0
    }

    fn register(&mut self, ty: Type) -> Operand {
        Operand::grf(ty, self.rng.u32(..self.registers) * self.grf_bytes)
    }

    fn immediate(&mut self, ty: Type) -> Operand {
        Operand::immediate(ty, self.rng.u64(..) >> (64 - if ty.is_vector() { 32 } else { ty.bits() }))
    }

    fn near_label(&mut self) -> Label {
        Label((self.label + 1).saturating_sub(self.rng.u32(..4)))
    }

    /// It may be illegal.
    pub fn plain(&mut self, opcode: Opcode) -> Option<Inst> {
        let (lanes, ty) = (1 << self.rng.u32(..6), self.pick(&Type::EVERY[..15]));
        let mut inst = Inst::new(opcode, lanes, Operand::NULL, []).with_options(Options::MANUAL_SCOREBOARD);
        match &mut inst.opcode {
            Opcode::Nop | Opcode::Illegal | Opcode::Sync(_) => inst.lanes = 1,
            Opcode::Wait => inst.src[0] = Operand::arf(File::Notification, 0, Type::UD).scalar(self.rng.u32(..3)),
            Opcode::Jmpi(label) => *label = self.near_label(),
            Opcode::Branch { jip, uip, .. } => (*jip, *uip) = (self.near_label(), self.near_label()),
            Opcode::Jump(_) if self.rarely() => inst.src[0] = Operand::immediate(Type::D, 16 * self.rng.u64(..64)),
            Opcode::Jump(_) => inst.src[0] = self.register(Type::D).scalar(self.rng.u32(..8)),
            Opcode::Send(_) => return self.send(inst),
            Opcode::Dpas { .. } | Opcode::Dpasw { .. } | Opcode::Bdpas { .. } => return Some(self.systolic(inst)),
            _ => return Some(self.arithmetic(inst, ty)),
        }
        if inst.opcode.branch().is_some_and(Branch::is_call) {
            inst.dst = self.register(Type::D).at(2 * self.rng.u32(..4));
        }
        Some(inst)
    }

    fn arithmetic(&mut self, mut inst: Inst, ty: Type) -> Inst {
        let other = self.pick(&Type::EVERY[..15]);
        let types = [0; 4].map(|_| if self.rarely() { other } else { ty });
        let widest = types.iter().map(|ty| ty.bytes()).max().unwrap();
        let operands = types.map(|ty| self.register(ty).strided(if self.rarely() { 1 } else { widest / ty.bytes() }));
        let count = inst.opcode.source_count();
        inst.dst = operands[0];
        inst.src[..count].copy_from_slice(&operands[1..=count]);
        match &mut inst.opcode {
            Opcode::Cmp | Opcode::Cmpn | Opcode::Csel => inst.condition = Some(self.pick(&CONDITIONS)),
            Opcode::Sel if self.rng.bool() => inst.condition = Some(self.pick(&CONDITIONS)),
            Opcode::Sel => inst.predicate = Some(Predicate::IfSet),
            Opcode::Movi => inst.src[0] = Operand::indirect(ty, 0, 0).with_address_per_row(1, 0),
            Opcode::Line | Opcode::Pln => inst.src[0].stride = 0,
            Opcode::Bfn(table) => *table = self.rng.u8(..),
            Opcode::Dnscl(scale) => {
                let (from, to) = (self.pick(&[Type::HF, Type::BF]), self.pick(&[Type::S4, Type::E2M1, Type::E3M0]));
                *scale = Downscale { from, to, mode: self.rng.u8(..4), is_stochastic: self.rng.bool() };
            }
            _ => {}
        }
        for operand in iter::once(&mut inst.dst).chain(&mut inst.src[..count]) {
            operand.macro_accumulator = self.rng.u8(..=Operand::NO_MME);
        }
        inst
    }

    fn systolic(&mut self, mut inst: Inst) -> Inst {
        let (sum, input) =
            (self.pick(&[Type::F, Type::F, Type::D, Type::UD, Type::HF, Type::BF]), self.pick(&Type::EVERY));
        let other = if self.rng.bool() { input } else { self.pick(&Type::EVERY) };
        inst.lanes = (self.grf_bytes / 4) as u8;
        inst.dst = self.register(sum);
        inst.src = [self.register(sum), self.register(input), self.register(other)];
        match &mut inst.opcode {
            Opcode::Dpas { rows, .. } | Opcode::Dpasw { rows, .. } => *rows = self.rng.u8(1..=8),
            Opcode::Bdpas { scales, .. } => {
                *scales = [16, 8].map(|step| (!self.rarely()).then(|| self.rng.u16(..32768) / step * step))
            }
            _ => unreachable!(),
        }
        inst
    }

    #[rustfmt::skip]
    fn access(&mut self) -> Access {
        use {AtomicOp::*, DataSize::*};
        let op = self.pick(&[
            Increment, Decrement, Load, Store, Add, Sub, SignedMin, SignedMax, UnsignedMin, UnsignedMax,
            CompareExchange, FloatAdd, FloatSub, FloatMin, FloatMax, FloatCompareExchange, And, Or, Xor, BfloatAdd,
        ]);
        let atomic = Operation::Atomic { op, returns: self.rng.bool() };
        let operation = self.pick(&[Operation::Load, Operation::Prefetch, Operation::Store, atomic]);
        let (size, count) = (self.pick(&[D8, D16, D32, D64, D8U32, D16U32]), 1 << self.rng.u32(..5));
        let (mask, kind) = (self.rng.u8(1..16), self.pick(&[BlockKind::Plain, BlockKind::Vnni, BlockKind::Transposed]));
        let [element_bytes, width, height, blocks] = [3, 7, 6, 3].map(|bits| 1 << self.rng.u32(..bits));
        let data = self.pick(&[
            Data::ScatteredBytes(count), Data::ScatteredWord, Data::ScatteredDwords(count),
            Data::ScatteredQwords(count), Data::SurfaceDwords(mask), Data::Owords(count),
            Data::DwordAlignedOwords(count), Data::Hwords(count), Data::Scattered(size, count), Data::Channels(mask),
            Data::Contiguous(size, 4 * count), Data::Block2d(Block { kind, element_bytes, width, height, count: blocks }),
        ]);
        let surface = Space::Surface(self.rng.u8(..240));
        let space = self.pick(&[Space::A64, Space::A64, Space::A32, Space::Slm, surface, Space::UnsignedOffsets]);
        let offset = [0; 2].map(|_| if self.rarely() { 8 * self.rng.i32(-32..32) } else { 0 });
        let cache = Cache(if self.rng.bool() { 0 } else { self.rng.u8(..16) });
        Access { offset, cache, base: self.rarely().then(|| self.rng.u8(..8)), ..Access::new(operation, data, space) }
    }

    fn message(&mut self, lanes: u32) -> Option<Message> {
        let generation = self.target.xe().unwrap();
        let scope = self.pick(&[FenceScope::Group, FenceScope::Tile, FenceScope::Gpu]);
        let flush = self.pick(&[Flush::None, Flush::Evict, Flush::Invalidate]);
        let (function, [low, high]) = (self.rng.u8(..16), [0; 2].map(|_| self.rng.u32(..)));
        let lengths = [0; 3].map(|_| self.rng.u32(..32) >> self.rng.u32(..5));
        Some(match self.rng.u32(..100) {
            0 => Message::fence(generation, self.pick(&[Fence::Slm, Fence::Global(scope, flush)])),
            1 => self.pick(&[Message::barrier_signal, Message::end_of_thread])(generation),
            // With every bit in play, and with descriptors in registers.
            2..20 => {
                let indirect = [Some(0).filter(|_| self.rarely()), Some(self.rng.u8(..8)).filter(|_| self.rarely())];
                let mask = self.pick(&[0x7ff, 0xffff_07ff, 0xfff8_77ff, u32::MAX]);
                let message = Message::raw(generation, function, low >> self.rng.u32(..2), high & mask);
                Message { indirect, is_bindless_offset: self.rarely(), is_conditional: self.rarely(), ..message }
            }
            20..30 if self.target.arch >= Arch::Xe3p => Message {
                form: self.pick(&[SendForm::Sendg, SendForm::Sendgx]),
                indirect: [0; 2].map(|_| self.rng.bool().then(|| self.rng.u8(..8))),
                is_conditional: self.rarely(),
                ..Message::raw_wide(function, self.rng.u64(..) >> self.pick(&[17, 22]), lengths)
            },
            _ => (0..12).find_map(|_| self.access().message(generation, lanes).ok())?,
        })
    }

    fn send(&mut self, inst: Inst) -> Option<Inst> {
        let message = self.message(inst.lanes.into())?;
        let [dst, mut address, data] = [message.dst_registers, message.address_registers, message.data_registers]
            .map(|length| if length == 0 { Operand::NULL } else { self.register(Type::UD) });
        if self.rng.u32(..16) == 0 {
            address = Operand::arf(File::Scalar, 0, Type::UB).at(self.rng.u32(..64));
        }
        Some(Inst { opcode: Opcode::Send(message), dst, src: [address, data, Operand::NULL], ..inst })
    }

    fn changed_operand(&mut self, old: Operand, is_source: bool) -> Operand {
        let (elements, any_type) = (self.grf_bytes / old.ty.bytes(), self.pick(&Type::EVERY));
        let is_register = !matches!(old.file, File::Immediate | File::Null);
        let [rows, width, stride] = [7, 5, 4].map(|codes| 1 << self.rng.u32(..codes));
        match self.rng.u32(..14) {
            0 if is_source => self.immediate(old.ty),
            1 if is_source => self.immediate(any_type),
            2 => Operand { file: File::Null, bits: 0, ..old },
            3 => Operand::indirect(old.ty, self.rng.u32(..32), self.rng.i32(-1024..1024)).strided(old.stride.into()),
            4 => {
                let register = Operand::arf(self.pick(&ARCHITECTURAL), self.rng.u32(..4), old.ty);
                register.at(self.rng.u32(..4)).strided(old.stride.into())
            }
            5 => Operand::arf(File::Accumulator, self.rng.u32(..16), old.ty).strided(old.stride.into()),
            _ if !is_register => old,
            6 => old.typed(any_type),
            7 | 8 => old.at(self.rng.u32(..elements) & !(width - 1)),
            9 => old.strided(rows / 2),
            10 if is_source => old.region(rows / 2, width, stride / 2),
            11 if is_source && old.file == File::Indirect => old.with_address_per_row(width, stride / 2),
            12 => old.negated(),
            13 => old.abs(),
            _ => old,
        }
    }

    /// With one thing changed. It may be illegal.
    pub fn changed(&mut self, mut inst: Inst) -> Inst {
        let is_bare = matches!(inst.opcode, Opcode::Nop | Opcode::Illegal | Opcode::Label(_));
        let has_operands = !is_bare && inst.opcode.branch().is_none() && inst.opcode != Opcode::Wait;
        let has_destination = has_operands && !matches!(inst.opcode, Opcode::Sync(_) | Opcode::Send(_));
        match self.rng.u32(..24) {
            0 => inst.options |= Options::from_bits_truncate(1 << self.rng.u32(..11)),
            1 => inst.swsb.distance = Some((self.pick(&PIPES), self.rng.u8(1..8))),
            2 | 3 => {
                inst.swsb.token =
                    Some((self.rng.u8(..32), self.pick(&[TokenUse::Written, TokenUse::Read, TokenUse::Set])))
            }
            _ if is_bare => {}
            4 => inst.masked = true,
            5 => inst.predicate = Some(self.pick(&[Predicate::IfSet, Predicate::IfClear])),
            6 => inst.predicate_group = self.pick(&GROUPS),
            7 => inst.flag = Flag(self.rng.u8(..8)),
            8 => inst.condition = Some(self.pick(&CONDITIONS)),
            9 => inst.saturate = true,
            10 => inst.atomic = true,
            11 if has_operands && !matches!(inst.opcode, Opcode::Sync(_)) => inst.channel_offset = 4 * self.rng.u8(..8),
            12 if has_destination => {
                // All together, as the float pipe needs.
                let lane = self.rng.u32(..16);
                for operand in iter::once(&mut inst.dst).chain(&mut inst.src).filter(|it| it.file == File::Grf) {
                    *operand = operand.from_lane(lane);
                }
            }
            13..16 if has_destination => inst.dst = self.changed_operand(inst.dst, false),
            16.. if has_operands && !matches!(inst.opcode, Opcode::Send(_)) => {
                let index = self.rng.usize(..inst.opcode.source_count() + usize::from(inst.opcode == Opcode::Movi));
                inst.src[index] = self.changed_operand(inst.src[index], true);
            }
            _ => {}
        }
        inst
    }
}

/// What can follow a chained DPAS.
fn chain_end(inst: Inst) -> Inst {
    Inst { atomic: false, options: inst.options - Options::FORWARD, ..inst }
}

/// `NGENRS_SAMPLES`, for a long run.
pub fn count(usual: usize) -> usize {
    std::env::var("NGENRS_SAMPLES").map_or(usual, |count| count.parse().expect("NGENRS_SAMPLES is a number"))
}

/// The instructions of `code`, each with its bits.
pub fn with_bits<'a>(code: &'a [Inst], bytes: &'a [u8]) -> impl Iterator<Item = (&'a Inst, u128)> {
    let instructions = code.iter().filter(|inst| !matches!(inst.opcode, Opcode::Label(_)));
    assert_eq!(instructions.clone().count() * INSTRUCTION_BYTES, bytes.len());
    instructions.zip(bytes.chunks(INSTRUCTION_BYTES).map(|bits| u128::from_le_bytes(bits.try_into().unwrap())))
}

/// Names the bits in which two encodings differ.
pub fn difference(target: &Target, inst: &Inst, ours: u128, theirs: u128) -> String {
    let bits = |set: u128| (0..128).filter(|bit| set >> bit & 1 != 0).collect::<Vec<_>>();
    format!(
        "`{}`: only ours has bits {:?}, only theirs {:?}",
        inst.text(target),
        bits(ours & !theirs),
        bits(theirs & !ours)
    )
}
