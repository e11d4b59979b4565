//! Reads instructions in IGA's syntax: enough for what Intel's compiler emits, and for the cases in `rules.rs`.

use crate::sample::{self, CONDITIONS, GROUPS, PIPES};
use ngenrs::xe::isa::*;
use ngenrs::{Arch, Target};
use std::fmt::Debug;

fn name(value: impl Debug) -> String {
    format!("{value:?}").to_lowercase()
}

fn named<T: Debug + Copy>(values: &[T], text: &str) -> T {
    *values.iter().find(|value| name(value) == text).unwrap_or_else(|| panic!("what is `{text}`?"))
}

fn number(text: &str) -> u64 {
    match (text.strip_prefix('-'), text.strip_prefix("0x")) {
        (Some(magnitude), _) => number(magnitude).wrapping_neg(),
        (_, Some(digits)) => u64::from_str_radix(digits, 16).unwrap(),
        _ => text.parse().unwrap_or_else(|_| panic!("`{text}` is no number")),
    }
}

fn numbers(text: &str) -> Vec<u32> {
    text.split([';', ',', '.', 'x']).map(|part| number(part.trim()) as u32).collect()
}

fn flag(text: &str) -> Flag {
    let parts = numbers(&text[1..4]);
    Flag((2 * parts[0] + parts[1]) as u8)
}

const FILES: [(&str, File); 15] = [
    ("a", File::Address),
    ("acc", File::Accumulator),
    ("f", File::Flag),
    ("ce", File::ChannelEnable),
    ("msg", File::MessageControl),
    ("sp", File::StackPointer),
    ("s", File::Scalar),
    ("sr", File::State),
    ("cr", File::Control),
    ("n", File::Notification),
    ("ip", File::InstructionPointer),
    ("tdr", File::ThreadDependency),
    ("tm", File::Timestamp),
    ("fc", File::FlowControl),
    ("dbg", File::Debug),
];

fn place(target: &Target, text: &str, ty: Type) -> Operand {
    if let Some(address) = text.strip_prefix("r[a0.") {
        let parts = numbers(address.trim_end_matches(']'));
        return Operand::indirect(ty, parts[0], parts.get(1).map_or(0, |&offset| offset as i32));
    }
    if let Some(list) = text.strip_prefix("r[") {
        return place(target, list.trim_end_matches(']'), Type::UB);
    }
    let (register, element) = text.split_once('.').unwrap_or((text, "0"));
    let (file, index) = register.split_at(register.find(|it: char| it.is_ascii_digit()).unwrap_or(register.len()));
    let index = index.parse().unwrap_or(0);
    let start = match file {
        "null" => Operand::NULL.typed(ty),
        "r" => Operand::grf(ty, index * target.xe().unwrap().grf_bytes),
        "v" => Operand::virtual_register(ty, index),
        "mme" => Operand::arf(File::Accumulator, index + if target.arch < Arch::XeLp { 2 } else { 8 }, ty),
        _ => Operand::arf(
            FILES.iter().find(|row| row.0 == file).unwrap_or_else(|| panic!("what is `{text}`?")).1,
            index,
            ty,
        ),
    };
    match element.strip_prefix("mme") {
        Some(accumulator) => start.with_macro_accumulator(number(accumulator) as u8),
        None if element == "nomme" => start,
        None => start.typed(Type::UB).at(number(element) as u32 * ty.bits() / 8).typed(ty),
    }
}

fn operand(target: &Target, text: &str) -> Operand {
    let (text, ty) = text.rsplit_once(':').map_or((text, Type::UD), |(text, ty)| (text, named(&Type::EVERY, ty)));
    if text.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit()) {
        return Operand::immediate(ty, number(text));
    }
    let (text, region) =
        text.split_once('<').map_or((text, "1"), |(text, region)| (text, region.trim_end_matches('>')));
    let bare = place(target, text.trim_start_matches(['-', '~']).trim_start_matches("(abs)"), ty);
    let modified = Operand { negated: text.starts_with(['-', '~']), absolute: text.contains("(abs)"), ..bare };
    match numbers(region)[..] {
        [row_stride, width, stride] => modified.region(row_stride, width, stride),
        [width, stride] if region.contains(',') => modified.with_address_per_row(width, stride),
        [row_stride, stride] => modified.region(row_stride, (row_stride / stride.max(1)).max(1), stride),
        [stride] => modified.strided(stride),
        _ => panic!("what is <{region}>?"),
    }
}

fn send(target: &Target, inst: &mut Inst, mnemonic: &str, function: &str, words: &[&str]) {
    let generation = target.xe().unwrap();
    let split = |word: &str| {
        word.split_once(':')
            .map_or((word.to_owned(), None), |(name, length)| (name.to_owned(), length.parse::<u32>().ok()))
    };
    let is_payload = |word: &&&str| word.starts_with(['r', 'n', 'v']);
    let payloads: Vec<_> = words.iter().take_while(is_payload).map(|word| split(word)).collect();
    let at = |index: usize| payloads.get(index).map_or(Operand::NULL, |it| place(target, &it.0, Type::UD));
    (inst.dst, inst.src[0], inst.src[1]) = (at(0), at(1), at(2));
    // Where the text does not say, a payload is taken to be one register.
    let length =
        |index: usize| payloads.get(index).and_then(|it| it.1).unwrap_or((at(index).file != File::Null).into());
    let blank = Message::raw_wide(0, 0, [0; 3]);
    let function = (0..16)
        .find(|&shared_function| Message { shared_function, ..blank }.shared_function_name(generation) == function);
    let (last, rest) = words[payloads.len()..].split_last().unwrap();
    let register = |word: &str, prefix| word.split_once(prefix).map(|(_, index)| number(index) as u8);
    let message = if mnemonic.starts_with("sendg") {
        let indirect = [0, 1].map(|index| rest.get(index).and_then(|word| register(word, "s0.")).map(|byte| byte / 8));
        let form = if mnemonic.contains('x') { SendForm::Sendgx } else { SendForm::Sendg };
        Message { form, indirect, ..Message::raw_wide(function.unwrap(), number(last), [0, 1, 2].map(length)) }
    } else {
        let indirect = [register(last, "a0."), register(rest[0], "a0.")];
        let descriptor = if indirect[0].is_some() { length(0) << 20 | 1 << 25 } else { number(last) as u32 };
        let extended = if rest[0].starts_with('a') { 0 } else { number(rest[0].split(':').next().unwrap()) as u32 };
        let data = if extended & 0x7c0 == 0 { length(2) << 6 } else { 0 };
        Message {
            indirect,
            ..Message::raw(generation, function.unwrap_or(extended as u8 & 15), descriptor, extended | data)
        }
    };
    inst.opcode = Opcode::Send(Message { is_conditional: mnemonic.ends_with('c'), ..message });
}

fn opcode(target: &Target, mnemonic: &str, function: &str, words: &[&str]) -> Opcode {
    let has_labels = words.last().is_some_and(|word| word.starts_with('L'));
    let shape = || numbers(function).into_iter().map(|size| size as u8).collect::<Vec<_>>();
    match mnemonic {
        "bfn" => Opcode::Bfn(number(function) as u8),
        "dpas" => Opcode::Dpas { rows: shape()[1], depth: shape()[0] },
        "dpasw" => Opcode::Dpasw { rows: shape()[1], depth: shape()[0] },
        "bdpas" => Opcode::Bdpas {
            bases: [Opcode::PLACED; 2],
            scales: [4, 5].map(|at| {
                Some(operand(target, words[at])).filter(|it| it.file == File::Grf).map(|it| it.offset() as u16)
            }),
        },
        _ => {
            let is_it = |opcode: &Opcode| match *opcode {
                _ if opcode.mnemonic() != mnemonic => false,
                Opcode::Math(known) => name(known) == function,
                Opcode::Lfsr(known) => name(known) == function,
                Opcode::Sync(_) => Inst::new(*opcode, 1, Operand::NULL, []).text(target).to_string().contains(function),
                Opcode::Jmpi(_) | Opcode::Branch { .. } => has_labels,
                _ => true,
            };
            sample::opcodes().into_iter().find(is_it).unwrap_or_else(|| panic!("what is `{mnemonic}.{function}`?"))
        }
    }
}

fn option(inst: &mut Inst, text: &str) {
    let options = [
        ("AccWrEn", Options::ACCUMULATOR_WRITE),
        ("Breakpoint", Options::BREAKPOINT),
        ("Switch", Options::SWITCH),
        ("NoPreempt", Options::NO_PREEMPT),
        ("NoDDClr", Options::NO_DEPENDENCY_CLEAR),
        ("NoDDChk", Options::NO_DEPENDENCY_CHECK),
        ("NoSrcDepSet", Options::NO_SOURCE_DEPENDENCY),
        ("Serialize", Options::SERIALIZE),
        ("Fwd", Options::FORWARD),
        ("NoAccSBSet", Options::NO_ACCUMULATOR_DEPENDENCY),
        ("Compacted", Options::empty()),
    ];
    match (text, &mut inst.opcode, text.split_once('@')) {
        ("Atomic", ..) => inst.atomic = true,
        ("EOT", Opcode::Send(message), _) => message.ends_thread = true,
        ("ExBSO", Opcode::Send(message), _) => message.is_bindless_offset = true,
        (.., Some((letter, distance))) => {
            let pipe = PIPES[1..].iter().find(|pipe| format!("{pipe:?}")[..1] == *letter);
            inst.swsb.distance = Some((pipe.copied().unwrap_or(Pipe::Inferred), number(distance) as u8));
        }
        _ if text.starts_with('$') => {
            inst.swsb.token = Some(match text[1..].split_once('.') {
                Some((token, usage)) => {
                    (number(token) as u8, if usage == "dst" { TokenUse::Written } else { TokenUse::Read })
                }
                None => (number(&text[1..]) as u8, TokenUse::Set),
            });
        }
        _ => inst.options |= options.iter().find(|row| row.0 == text).unwrap_or_else(|| panic!("what is {text}?")).1,
    }
}

/// `None` for a line with no instruction. Every label is read as the next instruction.
pub fn line(target: &Target, text: &str) -> Option<Inst> {
    let text = text.split("//").next().unwrap().trim().replace(", ", ",");
    if text.is_empty() || text.ends_with(':') {
        return None;
    }
    let (text, options) =
        text.split_once('{').map_or((&text[..], ""), |(text, rest)| (text, rest.trim_end_matches('}')));
    let mut words = text.split_whitespace().peekable();
    let mut inst = Inst { masked: true, ..Inst::new(Opcode::Nop, 1, Operand::NULL, []) };
    for part in words
        .next_if(|word| word.starts_with('('))
        .into_iter()
        .flat_map(|word| word.trim_matches(['(', ')']).split('&'))
    {
        match part.trim_start_matches('~') {
            "W" => inst.masked = false,
            register => {
                inst = inst.predicated(
                    if part.starts_with('~') { Predicate::IfClear } else { Predicate::IfSet },
                    flag(register),
                );
                let group = register.get(5..).unwrap_or("lane").trim_end_matches('h').replace('v', "vertical");
                inst.predicate_group = named(&GROUPS, &group);
            }
        }
    }
    let head = words.next().unwrap();
    let (mnemonic, function) = head.split_once('.').unwrap_or((head, ""));
    if let Some((lanes, offset)) =
        words.next_if(|word| word.contains("|M")).and_then(|word| word.trim_matches(['(', ')']).split_once("|M"))
    {
        (inst.lanes, inst.channel_offset) = (number(lanes) as u8, number(offset) as u8);
    }
    if let Some((condition, register)) =
        words.next_if(|word| word.get(3..5) == Some(")f")).and_then(|word| word[1..].split_once(')'))
    {
        inst.flag = flag(register);
        inst.condition = CONDITIONS.into_iter().find(|known| name(known).starts_with(condition));
    }
    let mut words: Vec<_> = words.collect();
    if let Some(dst) = words.first().and_then(|word| word.strip_prefix("(sat)")) {
        (words[0], inst.saturate) = (dst, true);
    }
    if mnemonic.starts_with("send") {
        send(target, &mut inst, mnemonic, function, &words);
    } else {
        inst.opcode = opcode(target, mnemonic, function, &words);
        inst.options.set(Options::BRANCH_CONTROL, function == "b");
        let has_destination =
            inst.opcode.branch().map_or(!matches!(inst.opcode, Opcode::Sync(_) | Opcode::Wait), Branch::is_call);
        let read = |word: &&str| match word.strip_prefix('(').filter(|_| mnemonic == "sync") {
            Some(tokens) => Operand::immediate(
                Type::UD,
                tokens.trim_end_matches(')').split(',').map(|token| 1 << number(&token[1..])).sum(),
            ),
            None => operand(target, word),
        };
        let places = [&mut inst.dst].into_iter().filter(|_| has_destination).chain(&mut inst.src);
        places
            .zip(words.iter().filter(|word| !word.starts_with('L')).map(read))
            .for_each(|(place, operand)| *place = operand);
    }
    options.split(',').filter(|text| !text.is_empty()).for_each(|text| option(&mut inst, text.trim()));
    Some(inst)
}
