//! The software scoreboard (SWSB). From XeLP the hardware does not track general registers: each instruction says what
//! it waits for.
//!
//! One walk over unencoded instructions finds the waits. An instruction marked manual keeps its annotation, and its
//! hazards with other manual ones are its author's affair. A hazard that has an automatic instruction on either side
//! is always covered.

mod chain;
mod edits;
mod flow;
mod hardware;
mod in_order;
mod spell;
mod tokens;
mod uses;

pub(super) use edits::insert;

use crate::target::{Arch, Encoding, Target, XeGeneration};
use crate::xe::isa::{ArfSet, File, Inst, Opcode, Pipe, Swsb, SyncKind, TokenUse, Unit};
use edits::{Sync, Waits};
use flow::Landing;
use in_order::{InOrder, both};
use tokens::{Pending, TokenWaits, Traits};
use uses::Uses;

const ALL_PIPES: in_order::Distance = Some((Pipe::All, 1));
const EVERYTHING: Waits = Waits { distance: ALL_PIPES, tokens: TokenWaits { written: u32::MAX, read: 0 } };
const MOST_REGISTERS: usize = 512;

pub(super) struct Settings<'a> {
    pub target: &'a Target,
    pub generation: &'static XeGeneration,
    pub registers: u32,
    pub labels: u32,
    /// Each instruction waits for all before it.
    pub stalls_everywhere: bool,
}

/// Annotates `code`, and inserts `sync` instructions for the waits that do not fit in an annotation.
pub(super) fn annotate(code: &mut Vec<Inst>, settings: &Settings<'_>) {
    if settings.generation.encoding == Encoding::Gen9 {
        return hardware::add_workarounds(code, settings.target, settings.generation.grf_bytes);
    }
    if code.iter().all(|inst| inst.has_manual_scoreboard() || matches!(inst.opcode, Opcode::Label(_))) {
        return;
    }
    let mut walk = Walk::new(settings, code);
    let mut index = 0;
    while index < code.len() {
        index += walk.plain_run(code, index);
        if index < code.len() {
            index = walk.step(code, index);
        }
    }
    edits::insert(code, walk.syncs.iter().map(|sync| (sync.index, sync.instruction())));
}

struct Walk<'a> {
    settings: &'a Settings<'a>,
    grf_shift: u32,
    /// The annotations that the code came with, which a second walk needs again.
    stated: Vec<Swsb>,
    syncs: Vec<Sync>,

    in_order: InOrder,
    pending: Pending,
    /// The last instruction used a register that nothing tracks, so the next waits for every pipe.
    follows_control: bool,
    /// Anything may be in flight.
    is_unknown: bool,

    token_count: u8,
    next_token: u8,
    /// The token of the last DPAS that ended on each register.
    accumulator_tokens: [Option<u8>; MOST_REGISTERS],

    landings: Vec<Landing>,
    /// How many more instructions may be walked again.
    rewalk_budget: usize,
    last_automatic: usize,
    /// The uses of a chain's links.
    links: Vec<Uses>,
}

impl<'a> Walk<'a> {
    fn new(settings: &'a Settings<'a>, code: &[Inst]) -> Self {
        let grf_shift = settings.generation.grf_bytes.ilog2();
        Self {
            settings,
            grf_shift,
            stated: Vec::with_capacity(code.len()),
            syncs: Vec::with_capacity(code.len() / 8),
            in_order: InOrder::default(),
            pending: Pending::new(grf_shift),
            follows_control: false,
            is_unknown: false,
            token_count: Swsb::token_count(settings.target, settings.registers) as u8,
            next_token: 0,
            accumulator_tokens: [None; MOST_REGISTERS],
            landings: vec![Landing::default(); settings.labels as usize],
            rewalk_budget: 2 * code.len(),
            last_automatic: 0,
            links: Vec::new(),
        }
    }

    #[inline(always)]
    fn uses(&self, inst: &Inst) -> Uses {
        Uses::of(inst, self.settings.target, self.grf_shift)
    }

    /// A shortcut through the arithmetic from `start` on that waits for no token and has nothing special about it.
    /// Returns how many instructions that is.
    #[inline(never)]
    fn plain_run(&mut self, code: &mut [Inst], start: usize) -> usize {
        let target = self.settings.target;
        if self.follows_control
            || self.is_unknown
            || self.settings.stalls_everywhere
            || Uses::widens_second_source(target)
        {
            return 0;
        }
        let mut count = 0;
        for inst in &mut code[start..] {
            let stated = self.stated.get(start + count).unwrap_or(&inst.swsb);
            let is_bare =
                inst.options.is_empty() && !inst.atomic && stated.distance.is_none() && stated.token.is_none();
            if !is_bare {
                break;
            }
            let Some(mut uses) = Uses::of_plain(inst, self.grf_shift) else { break };
            uses.widen_shared_sources(target, self.grf_shift);
            let Unit::InOrder(pipe) = inst.unit(target) else { break };
            let mut tokens = TokenWaits::default();
            self.pending.find(&uses, &mut tokens);
            if tokens != TokenWaits::default() {
                break;
            }
            inst.swsb = Swsb { distance: self.in_order.find(&uses, Some(pipe)), token: None };
            if !self.may_be_dropped(inst) {
                self.in_order.waited(inst.swsb.distance);
            }
            self.in_order.issue(pipe, uses);
            self.last_automatic = start + count;
            count += 1;
        }
        self.stated.resize(self.stated.len().max(start + count), Swsb::default());
        count
    }

    /// Handles the instruction or chain at `index`, and returns where to go on.
    #[inline(never)]
    fn step(&mut self, code: &mut [Inst], index: usize) -> usize {
        if index == self.stated.len() {
            self.stated.push(code[index].swsb);
        }
        let inst = &code[index];
        match (&inst.opcode, inst.unit(self.settings.target)) {
            (&Opcode::Label(label), _) => self.label(index, label),
            (Opcode::Nop | Opcode::Illegal, _) => {}
            (_, Unit::Systolic) => return self.chain(code, index),
            (_, unit) => return self.single(code, index, unit),
        }
        index + 1
    }

    #[inline(always)]
    fn single(&mut self, code: &mut [Inst], index: usize, unit: Unit) -> usize {
        let inst = &code[index];
        let (uses, is_manual) = (self.uses(inst), inst.has_manual_scoreboard());
        let own_pipe = if let Unit::InOrder(pipe) = unit { Some(pipe) } else { None };
        let mut waits = self.stated_waits(index, inst);
        waits.distance = both(waits.distance, self.in_order.find(&uses, own_pipe));
        let mut found = TokenWaits::default();
        self.pending.find(&uses, &mut found);
        if inst.atomic && !code[..index].last().is_some_and(|previous| previous.atomic) {
            // Nothing may come between the instructions of a chain, so its head waits for the tokens of all.
            let links = code[index..].iter().take_while(|link| link.atomic).count();
            self.find_tokens_ahead(code[index + 1..].iter().take(links), &mut found);
        }
        let traits = self.special_waits(inst, &uses, unit, &mut waits, &mut found);
        self.add_token_waits(is_manual, found, &mut waits);

        let is_branch = unit == Unit::None && inst.opcode.branch().is_some();
        if is_branch && let Some(top) = self.before_branch(index, inst, &mut waits) {
            return top;
        }
        let token = if unit.takes_token() { self.token(inst) } else { None };
        let swsb = self.spell(index, inst, token, waits);
        match (own_pipe, token) {
            (Some(pipe), _) => self.in_order.issue(pipe, uses),
            (_, Some(token)) => self.pending.issue(token, &uses, traits),
            _ if is_branch => self.after_branch(index, inst),
            _ => self.synced(inst),
        }
        code[index].swsb = swsb;
        index + 1
    }

    #[cold]
    fn find_tokens_ahead<'b>(&mut self, links: impl Iterator<Item = &'b Inst>, found: &mut TokenWaits) {
        links.for_each(|link| self.pending.find(&self.uses(link), found));
    }

    /// The waits that an instruction came with. A manual one makes them itself, so they are simply noted.
    #[inline(always)]
    fn stated_waits(&mut self, index: usize, inst: &Inst) -> Waits {
        let swsb = self.stated[index];
        if swsb.distance.is_none() && swsb.token.is_none() { Waits::default() } else { self.waits_of(inst, swsb) }
    }

    fn waits_of(&mut self, inst: &Inst, swsb: Swsb) -> Waits {
        let mask = |wanted| swsb.token.filter(|&(_, usage)| usage == wanted).map_or(0, |(token, _)| 1 << (token % 32));
        let tokens = TokenWaits { written: mask(TokenUse::Written), read: mask(TokenUse::Read) };
        let pipe = |pipe| if pipe == Pipe::Inferred { inst.inferred_pipe(self.settings.target) } else { Some(pipe) };
        if !inst.has_manual_scoreboard() {
            let distance = swsb.distance.map(|(stated, distance)| (pipe(stated).unwrap_or(Pipe::All), distance));
            return Waits { distance, tokens };
        }
        if !self.may_be_dropped(inst) {
            self.in_order.waited(swsb.distance.and_then(|(stated, distance)| Some((pipe(stated)?, distance))));
            self.pending.waited(tokens);
        }
        Waits::default()
    }

    /// Adds the waits that no register calls for, and returns what the instruction's token will stand for.
    #[inline(always)]
    fn special_waits(
        &mut self,
        inst: &Inst,
        uses: &Uses,
        unit: Unit,
        waits: &mut Waits,
        found: &mut TokenWaits,
    ) -> Traits {
        let (arch, is_automatic) = (self.settings.target.arch, !inst.has_manual_scoreboard());
        let (reads, writes) = (uses.architectural.reads, uses.architectural.writes);
        let uses_control = is_automatic && (reads | writes).contains(ArfSet::CONTROL);
        // IGC: `hasA0WARHWissue`.
        let overtakes_readers =
            is_automatic && writes.contains(ArfSet::ADDRESS) && (Arch::XeHp..Arch::Xe2).contains(&arch);
        if uses_control || self.follows_control || overtakes_readers {
            waits.distance = ALL_PIPES;
        }
        self.follows_control = uses_control;
        self.is_unknown |= !is_automatic && writes.contains(ArfSet::CONTROL);

        let mut traits = if is_automatic { Traits::AUTOMATIC } else { Traits::empty() };
        let (Unit::Send, Opcode::Send(message)) = (unit, &inst.opcode) else { return traits };
        let (is_fence, is_slm) = (message.is_fence(), message.is_slm());
        let is_load = message.dst_registers > 0 && !is_fence;
        traits |= Traits::SEND;
        traits.set(Traits::FENCE, is_fence);
        traits.set(Traits::LOAD, message.dst_registers > 0);
        traits.set(Traits::SLM_LOAD, is_load && is_slm);

        let mut awaited = if is_fence { Traits::empty() } else { Traits::FENCE };
        // The registers of a thread that has ended may be another's by the time a load arrives.
        awaited.set(Traits::LOAD, message.ends_thread);
        // A write to SLM can overtake an earlier read (IGC: `hasSLMWARIssue`).
        awaited.set(Traits::SLM_LOAD, is_slm && !is_load && matches!(arch, Arch::XeHpg | Arch::XeHpc));
        found.written |= self.pending.with_traits(awaited);
        // Wa_14013672992
        if message.ends_thread && is_automatic && self.settings.generation.encoding == Encoding::XeLp {
            waits.distance = ALL_PIPES;
        }
        traits
    }

    #[inline(always)]
    fn add_token_waits(&mut self, is_manual: bool, mut found: TokenWaits, waits: &mut Waits) {
        if found.read != 0 && self.settings.generation.has_send_read_erratum {
            found.written |= found.read & self.pending.with_traits(Traits::SEND);
        }
        let ours = if is_manual { self.pending.with_traits(Traits::AUTOMATIC) } else { u32::MAX };
        waits.tokens.written |= found.written & ours;
        waits.tokens.read |= found.read & ours;
    }

    /// Tokens go out in rotation. A DPAS takes that of the last one on its accumulator, which it waits for anyway.
    fn token(&mut self, inst: &Inst) -> Option<u8> {
        match inst.swsb.token {
            Some((token, TokenUse::Set)) => return Some(token),
            _ if inst.has_manual_scoreboard() => return None,
            _ => {}
        }
        let mut rotate = || {
            let token = self.next_token;
            self.next_token = if token + 1 == self.token_count { 0 } else { token + 1 };
            token
        };
        Some(match inst.opcode.systolic_shape() {
            Some(_) => *self.accumulator_tokens[(inst.dst.offset() >> self.grf_shift) as usize % MOST_REGISTERS]
                .get_or_insert_with(rotate),
            None => rotate(),
        })
    }

    /// Notes what a `sync` in the code waits for.
    fn synced(&mut self, inst: &Inst) {
        let tokens = if inst.src[0].file == File::Null { u32::MAX } else { inst.src[0].bits as u32 };
        match inst.opcode {
            _ if self.may_be_dropped(inst) => {}
            Opcode::Sync(SyncKind::AllWritten) => self.pending.waited(TokenWaits { written: tokens, read: 0 }),
            Opcode::Sync(SyncKind::AllRead) => self.pending.waited(TokenWaits { written: 0, read: tokens }),
            _ => {}
        }
    }
}
