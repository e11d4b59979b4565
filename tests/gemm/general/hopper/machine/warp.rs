//! One warp: its registers, its branches, and the instructions that reach other lanes or memory.

use super::arithmetic::Type;
use super::memory::{Memory, Transfer, Writes};
use super::parse::{Instruction, Program};
use super::products::{self, Wgmma};
use std::collections::VecDeque;
use std::mem::take;

pub type Lanes = [u64; 32];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum State {
    Running,
    /// On an mbarrier.
    Waiting,
    AtBarrier,
    Done,
}

/// Operations that are committed in groups and waited for, the oldest first.
struct Groups<T> {
    open: Vec<T>,
    committed: VecDeque<Vec<T>>,
}

impl<T> Groups<T> {
    fn new() -> Self {
        Self { open: Vec::new(), committed: VecDeque::new() }
    }

    fn commit(&mut self) {
        self.committed.push_back(take(&mut self.open));
    }

    fn all_but(&mut self, pending: u64) -> Vec<T> {
        self.committed.drain(..self.committed.len().saturating_sub(pending as usize)).flatten().collect()
    }

    fn is_empty(&self) -> bool {
        self.open.is_empty() && self.committed.iter().all(Vec::is_empty)
    }
}

pub struct Warp<'a> {
    pub state: State,
    program: &'a Program,
    index: usize,
    registers: Vec<Lanes>,
    next: usize,
    active: u32,
    /// Where lanes that jumped ahead wait for the others, and the lanes that are then active.
    joins: Vec<(usize, u32)>,
    copies: Groups<(u64, Vec<u8>)>,
    /// Of 16 bytes, from a shared address to a global one.
    stores: Groups<[u64; 2]>,
    products: Groups<Wgmma<'a>>,
}

impl<'a> Warp<'a> {
    pub fn new(program: &'a Program, index: usize, registers: Vec<Lanes>) -> Self {
        let (copies, stores, products) = (Groups::new(), Groups::new(), Groups::new());
        let (state, joins) = (State::Running, Vec::new());
        Self { state, program, index, registers, next: 0, active: u32::MAX, joins, copies, stores, products }
    }

    pub fn position(&self) -> String {
        format!("warp {}, instruction {}: {}", self.index, self.next, self.program.instructions[self.next].text)
    }

    pub fn step(&mut self, memory: &mut Memory) -> Result<(), String> {
        while let Some((_, lanes)) = self.joins.pop_if(|join| join.0 == self.next) {
            self.active = lanes;
        }
        let instruction = &self.program.instructions[self.next];
        let mut mask = self.active;
        if let Some((guard, wanted)) = instruction.guard {
            mask &= (0..32)
                .fold(0, |mask, lane| mask | u32::from(self.registers[guard][lane] & 1 == u64::from(wanted)) << lane);
        }
        let lanes = (0..32).filter(move |lane| mask >> lane & 1 == 1);
        self.state = State::Running;
        if let Some(function) = &instruction.function {
            let last = instruction.operands.len() - 1;
            let ([a, b, c, d], dst) =
                ([1, 2, 3, 4].map(|index| instruction.register(index.min(last))), instruction.register(0));
            let (file, mut last) = (&mut self.registers[..], None);
            for lane in lanes {
                // Most registers hold one value in all lanes.
                let sources = [file[a][lane], file[b][lane], file[c][lane], file[d][lane]];
                file[dst][lane] = match last {
                    Some((known, result)) if known == sources => result,
                    _ => last.insert((sources, function(sources))).1,
                };
            }
        } else if instruction.opcode.starts_with("bra") {
            return self.branch(instruction, mask);
        } else if mask != 0 {
            self.execute(instruction, &lanes.collect::<Vec<_>>(), memory)?;
        }
        self.next += usize::from(matches!(self.state, State::Running | State::AtBarrier));
        Ok(())
    }

    fn branch(&mut self, instruction: &Instruction, taken: u32) -> Result<(), String> {
        let target = self.source(instruction, 0, 0) as usize;
        if taken != 0 && taken != self.active {
            if instruction.opcode != "bra" || target < self.next {
                return Err("the lanes of a uniform branch disagree".into());
            }
            self.joins.push((target, self.active));
            self.active &= !taken;
        }
        self.next = if taken == self.active { target } else { self.next + 1 };
        Ok(())
    }

    /// A register, or an address.
    fn source(&self, instruction: &Instruction, operand: usize, lane: usize) -> u64 {
        self.registers[instruction.register(operand)][lane].wrapping_add(instruction.operands[operand].displacement)
    }

    /// The instructions that the lanes run as one.
    fn execute(&mut self, it: &'a Instruction, lanes: &[usize], memory: &mut Memory) -> Result<(), String> {
        let parts = it.parts();
        if parts.contains(&"sync") && lanes.len() < 32 {
            return Err("some lanes are missing".into());
        }
        let first = |operand| self.source(it, operand, lanes[0]);
        match parts[..] {
            ["ret"] if self.stores.is_empty() && self.products.is_empty() => self.state = State::Done,
            ["ret"] => return Err("a TMA store or a wgmma has not been waited for".into()),
            ["bar", "sync"] => self.state = State::AtBarrier,
            ["bar", "warp", _] | ["fence" | "prefetch" | "setmaxnreg", ..] | ["wgmma", "fence", ..] => {}
            ["elect", _] => {
                self.registers[it.operands[0].registers[1]] = std::array::from_fn(|lane| (lane == 0).into())
            }
            ["shfl", _, kind @ ("idx" | "bfly"), _] => {
                let from = |lane| (self.source(it, 2, lane) as usize ^ if kind == "idx" { 0 } else { lane }) % 32;
                self.registers[it.register(0)] = std::array::from_fn(|lane| self.source(it, 1, from(lane)));
            }
            ["vote", _, "any", _] => {
                self.registers[it.register(0)] = [(0..32).fold(0, |any, lane| any | self.source(it, 1, lane)); 32]
            }
            ["mma", ..] => products::mma(it, &mut self.registers),
            ["wgmma", "mma_async", ..] => self.products.open.push(Wgmma::new(it, &self.registers)),
            ["wgmma", "commit_group", ..] => self.products.commit(),
            ["wgmma", "wait_group", ..] => {
                let pending = first(0);
                for product in self.products.all_but(pending) {
                    product.finish(self.index % 4, &mut self.registers, memory)?;
                }
            }
            ["mbarrier", "try_wait", ..] => match memory.has_ended(first(1), first(2))? {
                true => self.registers[it.register(0)] = [1; 32],
                false => self.state = State::Waiting,
            },
            ["tensormap", "cp_fenceproxy", ..] => {
                let map = memory.bytes(true, first(1), 128)?.to_vec();
                memory.bytes(false, first(0), 128)?.copy_from_slice(&map);
            }
            ["cp", "async", "mbarrier", "arrive", "noinc", ..] => {
                let (barrier, arrivals) = (first(0), lanes.len() as i64);
                memory.transfers.push_back(Transfer {
                    writes: take(&mut self.copies.open),
                    barrier,
                    arrivals,
                    bytes: 0,
                });
            }
            ["cp", "async", "commit_group"] => self.copies.commit(),
            ["cp", "async", "wait_group"] => {
                let pending = first(0);
                memory.end_copies(self.copies.all_but(pending));
            }
            ["cp", "async", "bulk", "commit_group"] => self.stores.commit(),
            ["cp", "async", "bulk", "wait_group", ..] => {
                let pending = first(0);
                for [from, to] in self.stores.all_but(pending) {
                    let chunk = memory.bytes(true, from, 16)?.to_vec();
                    memory.bytes(false, to, 16)?.copy_from_slice(&chunk);
                }
            }
            _ => return lanes.iter().try_for_each(|&lane| self.execute_in_lane(it, &parts, lane, memory)),
        }
        Ok(())
    }

    fn execute_in_lane(
        &mut self,
        it: &Instruction,
        parts: &[&str],
        lane: usize,
        memory: &mut Memory,
    ) -> Result<(), String> {
        let source = |operand| self.source(it, operand, lane);
        let Instruction { dtype, is_shared, .. } = *it;
        let (bytes, vector) = (dtype.bits() as usize / 8, |operand: usize| &it.operands[operand].registers[..]);
        match *parts {
            ["mov", _] => {
                let [piece_bits, source_bits] = [0, 1].map(|operand| dtype.bits() / vector(operand).len() as u32);
                let piece = |&register: &usize| Type::Unsigned(source_bits).integer(self.registers[register][lane]);
                let whole = vector(1).iter().rev().fold(0, |whole, register| whole << source_bits | piece(register));
                for (index, &register) in (0..).zip(vector(0)) {
                    self.registers[register][lane] = (whole >> (index * piece_bits)) as u64;
                }
            }
            ["ld", ..] => {
                let address = source(1);
                memory.bytes(is_shared, address, bytes * vector(0).len())?;
                for (address, &register) in (address..).step_by(bytes).zip(vector(0)) {
                    self.registers[register][lane] = dtype.integer(memory.read(is_shared, address, bytes)?) as u64;
                }
            }
            ["st", ..] => {
                memory.bytes(is_shared, source(0), bytes * vector(1).len())?;
                for (address, &register) in (source(0)..).step_by(bytes).zip(vector(1)) {
                    memory.write(is_shared, address, bytes, self.registers[register][lane])?;
                }
            }
            ["atom", .., "add", _] => {
                let old = memory.read(is_shared, source(1), bytes)?;
                memory.write(is_shared, source(1), bytes, old.wrapping_add(source(2)))?;
                self.registers[it.register(0)][lane] = old;
            }
            ["atom", .., name @ ("and" | "or"), _] => {
                let old = memory.read(is_shared, source(1), bytes)?;
                memory.write(
                    is_shared,
                    source(1),
                    bytes,
                    if name == "or" { old | source(2) } else { old & source(2) },
                )?;
                self.registers[it.register(0)][lane] = old;
            }
            ["mbarrier", "init", ..] => memory.init_barrier(source(0), source(1) as i64)?,
            ["mbarrier", "arrive", "expect_tx", ..] => memory.arrive(source(1), 1, (source(2) as u32).into())?,
            ["mbarrier", "arrive", ..] => memory.arrive(source(1), 1, 0)?,
            ["tensormap", "replace", _, field, ..] => {
                let index = if it.operands.len() == 3 { source(1) } else { 0 };
                let (address, bytes) = Memory::map_field(source(0), field, index);
                memory.write(true, address, bytes, source(it.operands.len() - 1))?;
            }
            ["cp", "async", "ca" | "cg", ..] => {
                let is_ignored = it.operands.len() > 3 && source(3) & 1 == 1;
                let (to, from, count) = (source(0), (!is_ignored).then(|| source(1)), source(2) as usize);
                memory.start_copy(to, from, count, &mut self.copies.open)?;
            }
            ["cp", "async", "bulk", "tensor", _, to, ..] => {
                let (global, shared) = if to == "global" { (0, 1) } else { (1, 0) };
                let coordinate = |&register: &usize| u64::from(self.registers[register][lane] as u32);
                let corner: Vec<u64> = vector(global)[1..].iter().map(coordinate).collect();
                let pieces = memory.tensor_box([source(global), source(shared) as u32 as u64], &corner, global == 0)?;
                if global == 0 {
                    self.stores.open.extend(pieces.into_iter().filter_map(|(from, to, _)| Some([from, to?])));
                    return Ok(());
                }
                let (mut writes, bytes) = (Writes::new(), pieces.iter().map(|piece| piece.2 as i64).sum());
                pieces.into_iter().try_for_each(|(to, from, count)| memory.start_copy(to, from, count, &mut writes))?;
                memory.transfers.push_back(Transfer { writes, barrier: source(2), arrivals: 0, bytes });
            }
            _ => return Err("the instruction is not known".into()),
        }
        Ok(())
    }
}
