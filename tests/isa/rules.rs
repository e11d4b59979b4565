//! Each rule can fire, an error names its instruction, and nothing panics.

use crate::parse;
use crate::sample::{self, ARCHITECTURAL, PRODUCTS, Sampler};
use ngenrs::Target;
use ngenrs::xe::isa::{self, *};
use std::{collections::BTreeSet, fs};

fn parsed(product: &str, text: &str, change: impl Fn(&mut Inst)) -> (Target, Inst) {
    let target = product.parse().unwrap();
    let mut inst = parse::line(&target, text).unwrap();
    change(&mut inst);
    (target, inst)
}

/// Those that assembly cannot say.
fn other_breaches() -> [((Target, Inst), &'static str); 3] {
    let longer = |inst: &mut Inst| {
        let Opcode::Send(message) = &mut inst.opcode else { unreachable!() };
        message.dst_registers = 2;
    };
    [
        (parsed("pvc", "send.ugm (1|M0) r1 r4 null:0 0x0 0x02100000 {$0}", longer), "states other lengths"),
        (parsed("pvc", "join (8|M0) L0", |inst| inst.dst = Operand::grf(Type::D, 0)), "only a call has"),
        (parsed("pvc", "mov (1|M0) r1:d r2:d", |inst| inst.dst.bits += 2), "not aligned to its type"),
    ]
}

/// The text of every rule: the strings in the source that are no messages to be filled in.
fn rules() -> BTreeSet<String> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/xe/isa/legality")).unwrap();
    let source: String = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let strings = code.flat_map(|line| line.split('"').skip(1).step_by(2));
    strings.filter(|text| text.contains(' ') && !text.contains('{')).map(str::to_owned).collect()
}

#[test]
fn every_rule_fires_and_its_error_names_the_instruction() {
    let lines = include_str!("breaches.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let written = lines.map(|line| {
        let [product, text, words] = line.split("; ").collect::<Vec<_>>()[..] else { panic!("{line}") };
        (parsed(product, text, |_| {}), words)
    });
    let (mut unfired, mut wrong) = (rules(), Vec::new());
    assert!(unfired.remove(isa::broken_rule(&"h100".parse().unwrap(), 128, &other_breaches()[0].0.1).unwrap()));
    for ((target, inst), words) in written.chain(other_breaches()) {
        let registers = if target.arch == ngenrs::Arch::Xe3p { 512 } else { 128 };
        let illegal = isa::check(&target, registers, &[Inst { origin: 7, ..inst }]).err();
        let head = format!("instruction 0, `{}`, is illegal on {}: ", inst.text(&target), target.arch);
        match illegal.as_ref().filter(|it| it.origin == 7).and_then(|it| it.message.strip_prefix(&head)) {
            Some(rule) if rule.contains(words) => _ = unfired.remove(rule),
            _ => wrong.push(format!("{head}{words}? {illegal:?}")),
        }
    }
    assert!(wrong.is_empty() && unfired.is_empty(), "wrong: {wrong:#?}\nnever fired: {unfired:#?}");
}

#[test]
fn early_xehpc_steppings_lack_64_bit_addition() {
    let (late, add) = parsed("pvc", "add (8|M0) r1:q r2:q r3:q", |_| {});
    let verdicts = [3, 5].map(|stepping| isa::broken_rule(&Target { stepping, ..late }, 128, &add).is_none());
    assert_eq!(verdicts, [false, true]);
}

#[test]
fn labels_are_bound_once() {
    let target = "bmg".parse().unwrap();
    let at = |origin, opcode| Inst { origin, ..Inst::new(opcode, 1, Operand::NULL, []) };
    let (bind, jump) = (|label| at(1, Opcode::Label(Label(label))), at(2, Opcode::Jmpi(Label(3))));
    let fault =
        |code: &[Inst]| isa::encode(&target, code).map_err(|illegal| (illegal.origin, illegal.message)).unwrap_err();
    assert_eq!(fault(&[bind(4), jump]), (2, "`(W) jmpi L3`: label L3 is not bound".into()));
    assert_eq!(fault(&[bind(3), jump, bind(3)]), (1, "`L3:`: the label is bound twice".into()));
    assert!(fault(&[bind(1 << 31)]).1.contains("too many labels"));
}

#[test]
fn the_next_instruction_needs_no_label() {
    for (product, _) in PRODUCTS {
        let target = product.parse().unwrap();
        let plain = |opcode| Inst::new(opcode, 1, Operand::NULL, []);
        let jumps = |to| [Opcode::Jmpi(to), Opcode::Branch { kind: Branch::Goto, jip: to, uip: to }].map(plain);
        for (next, named) in jumps(Label::NEXT).into_iter().zip(jumps(Label(0))) {
            assert_eq!(isa::encode(&target, &[next]), isa::encode(&target, &[named, plain(Opcode::Label(Label(0)))]));
        }
    }
}

/// One field with any value that its type can hold.
fn spoil(sampler: &mut Sampler, inst: &mut Inst) {
    let byte = sampler.pick(&[0, 1, 2, 3, 16, 32, 64, 128, 254, 255]);
    let bits = sampler.pick(&[u64::MAX, u32::MAX.into(), 1 << 31, 1 << 32, 1 << 63, u64::MAX << 32, 65535]);
    let (ty, file) = (sampler.pick(&Type::EVERY), sampler.pick(&ARCHITECTURAL));
    let general = sampler.pick(&[File::Null, File::Grf, File::Virtual, File::Indirect, File::Immediate]);
    let operand = match sampler.rng.usize(..4) {
        3 => &mut inst.dst,
        index => &mut inst.src[index],
    };
    match (sampler.rng.u32(..20), &mut inst.opcode) {
        (0, _) => operand.bits = bits,
        (1, _) => operand.ty = ty,
        (2, _) => operand.file = file,
        (3, _) => operand.file = general,
        (4, _) => operand.stride = byte,
        (5, _) => operand.width = byte,
        (6, _) => operand.row_stride = byte,
        (7, _) => operand.macro_accumulator = byte,
        (8, _) => inst.lanes = byte,
        (9, _) => inst.channel_offset = byte,
        (10, _) => inst.flag = Flag(byte),
        (11, _) => inst.swsb = Swsb { distance: Some((Pipe::Long, byte)), token: Some((byte, TokenUse::Set)) },
        (12..15, Opcode::Dpas { rows, .. }) | (15.., Opcode::Dpas { depth: rows, .. }) => *rows = byte,
        (12.., Opcode::Bdpas { scales, .. }) => *scales = [Some(bits as u16); 2],
        (12.., Opcode::Dnscl(scale)) => *scale = Downscale { from: ty, to: ty, mode: byte, ..*scale },
        (12, Opcode::Send(message)) => message.indirect = [Some(byte); 2],
        (13, Opcode::Send(message)) => message.shared_function = byte,
        (14, Opcode::Send(message)) => (message.dst_registers, message.data_registers) = (byte, byte),
        (15, Opcode::Send(message)) => (message.descriptor, message.extended) = (bits as u32, bits as u32),
        _ => *inst = sampler.changed(*inst),
    }
}

#[test]
fn no_instruction_causes_a_panic() {
    let targets = PRODUCTS.map(|(product, _)| product.parse::<Target>().unwrap());
    for (seed, &target) in (0..).zip(&targets) {
        let mut sampler = Sampler::new(target, seed, |_, _| true);
        let mut refused = 0;
        for legal in sampler.program(sample::count(2000)).repeat(8) {
            let mut inst = legal;
            (0..sampler.rng.u32(1..5)).for_each(|_| spoil(&mut sampler, &mut inst));
            let target = if sampler.rng.bool() { target } else { sampler.pick(&targets) };
            let grf_bytes = target.xe().unwrap().grf_bytes;
            refused += usize::from(isa::check(&target, sampler.pick(&[0, 128, u32::MAX]), &[inst]).is_err());
            let _ = (isa::encode(&target, &[inst]), inst.footprints(grf_bytes), inst.arf_uses(grf_bytes));
        }
        assert!(refused > 1000);
    }
}
