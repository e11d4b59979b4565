//! The software scoreboard (SWSB). Xe does not track dependencies on general registers: each instruction says what
//! it waits for.
//!
//! One pass over unencoded instructions finds the waits. The in-order pipes are drained at every jump and label, so
//! only tokens flow between blocks, and only a loop that brings back new pending tokens is walked again.

mod in_order;
mod tokens;

use crate::target::XeGeneration;
use crate::xe::isa::{File, Inst, Opcode, Operand, Pipe, Swsb, SyncKind, TokenUse, Type};
use in_order::InOrder;
use tokens::{Pending, TokenWaits};

/// What must hold before an instruction, or a DPAS chain, starts.
#[derive(Clone, Copy, Default)]
struct Waits {
    distance: Option<(Pipe, u8)>,
    tokens: TokenWaits,
}

/// Returns `code` with its annotations, and with `sync` instructions for the waits that do not fit in them.
pub(super) fn annotate(code: &[Inst], labels: u32, generation: &XeGeneration, registers: u32) -> Vec<Inst> {
    // Threads share an EU's tokens as they share its registers.
    let tokens = tokens::assign(code, registers / 8, generation.grf_bytes);
    let waits = find_waits(code, &tokens, labels, generation);
    let mut annotated = Vec::with_capacity(code.len() + code.len() / 4);
    for ((inst, token), waits) in code.iter().zip(tokens).zip(waits) {
        push(&mut annotated, inst, token, waits);
    }
    annotated
}

fn find_waits(code: &[Inst], tokens: &[Option<u8>], labels: u32, generation: &XeGeneration) -> Vec<Waits> {
    let mut waits = vec![Waits::default(); code.len()];
    let (mut pending, mut in_order) = (Pending::new(generation), InOrder::default());
    let mut at_label: Vec<Option<Box<Pending>>> = vec![None; labels as usize];
    let mut label_index = vec![None; labels as usize];
    let mut after_control_register = false;
    let mut index = 0;
    while let Some(inst) = code.get(index) {
        let mut next = index + 1;
        match inst.opcode {
            Opcode::Label(label) => {
                label_index[label.0 as usize] = Some(index);
                waits[index].distance = in_order.drain();
                let entry = at_label[label.0 as usize].get_or_insert_with(|| Box::new(pending.clone()));
                entry.merge(&pending);
                pending.clone_from(entry);
            }
            Opcode::Jmpi(label) => {
                waits[index].distance = in_order.drain();
                let entry = at_label[label.0 as usize].get_or_insert_with(|| Box::new(pending.clone()));
                let grew = entry.merge(&pending);
                if let Some(top) = label_index[label.0 as usize].filter(|&top| grew && top < index) {
                    pending.clone_from(entry);
                    next = top + 1;
                }
            }
            _ => {
                // A chain waits once, at its head, and its last DPAS holds the token for all of it.
                next += code[index..code.len() - 1].iter().take_while(|inst| inst.atomic).count();
                let chain = &code[index..next];
                let token = tokens[next - 1];
                let mut found = Waits::default();
                let mut hazards = in_order::Hazards::default();
                for link in chain {
                    let footprints = link.footprints(generation.grf_bytes);
                    pending.find(link, &footprints, &mut found.tokens);
                    in_order.find_and_record(link, &footprints, &mut hazards);
                }
                // The control register is not tracked at all: nothing may be in flight on either side of an access.
                let touches_control = inst.dst.file == File::Control || inst.src[0].file == File::Control;
                found.distance = in_order.wait(hazards, touches_control || after_control_register);
                after_control_register = touches_control;
                found.tokens = pending.issue(chain, token, found.tokens);
                waits[index] = found;
            }
        }
        index = next;
    }
    waits
}

fn push(code: &mut Vec<Inst>, inst: &Inst, own_token: Option<u8>, waits: Waits) {
    let Waits { mut distance, tokens: TokenWaits { mut written, mut read } } = waits;
    let mut swsb = Swsb { distance: None, token: own_token.map(|token| (token, TokenUse::Set)) };
    match inst.opcode {
        Opcode::Label(_) => {}
        Opcode::Send(_) => swsb.distance = distance.take(),
        Opcode::Dpas { .. } if own_token.is_some() => {}
        _ => {
            let is_dpas = matches!(inst.opcode, Opcode::Dpas { .. });
            // A wait on a token can share the annotation only with a distance over all pipes, and not on a DPAS.
            if written != 0 && (distance.is_none() || !is_dpas) {
                swsb.token = Some((take_one(&mut written), TokenUse::Written));
                distance = distance.map(|(_, distance)| (Pipe::All, distance));
            } else if read != 0 && distance.is_none() {
                swsb.token = Some((take_one(&mut read), TokenUse::Read));
            }
            swsb.distance = distance.take();
        }
    }

    let sync = |kind, mask: Operand, swsb| Inst { swsb, ..Inst::new(Opcode::Sync(kind), 1, Operand::NULL, [mask]) };
    for (mask, kind, usage) in
        [(written, SyncKind::AllWritten, TokenUse::Written), (read, SyncKind::AllRead, TokenUse::Read)]
    {
        if mask.is_power_of_two() && distance.is_none() {
            code.push(sync(
                SyncKind::Nop,
                Operand::NULL,
                Swsb { distance: None, token: Some((mask.ilog2() as u8, usage)) },
            ));
        } else if mask != 0 {
            code.push(sync(
                kind,
                Operand::immediate(Type::UD, mask.into()),
                Swsb { distance: distance.take(), token: None },
            ));
        }
    }
    if distance.is_some() {
        code.push(sync(SyncKind::Nop, Operand::NULL, Swsb { distance, token: None }));
    }
    code.push(Inst { swsb, ..*inst });
}

fn take_one(mask: &mut u32) -> u8 {
    let token = mask.ilog2();
    *mask ^= 1 << token;
    token as u8
}
