//! PTX text into instructions. Every operand becomes registers: numbers, parameters and special names get ones that
//! are set before the kernel starts.

use super::arithmetic::{self, Function, Type};
use std::collections::HashMap;

/// A register, a vector of them, or an address with any coordinates.
#[derive(Default)]
pub struct Operand {
    pub registers: Vec<usize>,
    pub displacement: u64,
}

pub struct Instruction {
    pub text: String,
    /// The predicate, and the value with which the instruction runs.
    pub guard: Option<(usize, bool)>,
    pub opcode: String,
    pub operands: Vec<Operand>,
    /// The type that ends its opcode, or else a byte; and whether it has shared addresses.
    pub dtype: Type,
    pub is_shared: bool,
    /// If each lane computes one result from its own registers.
    pub function: Option<Function>,
}

impl Instruction {
    pub fn parts(&self) -> Vec<&str> {
        self.opcode.split('.').collect()
    }

    pub fn register(&self, operand: usize) -> usize {
        self.operands[operand].registers[0]
    }
}

#[derive(Default)]
pub struct Program {
    pub instructions: Vec<Instruction>,
    pub names: HashMap<String, usize>,
    /// Registers that hold a number, a label's instruction or an address in shared memory.
    pub constants: Vec<(usize, u64)>,
    pub shared_bytes: usize,
}

impl Program {
    pub fn parse(ptx: &str) -> Self {
        // Address 0 stays unused, as on the device.
        let mut program = Self { shared_bytes: 1024, ..Self::default() };
        for line in ptx.lines().skip_while(|line| *line != "{").skip(1).map(|line| line.trim().trim_end_matches(';')) {
            if let Some(label) = line.strip_suffix(':') {
                program.define(label, program.instructions.len() as u64);
            } else if line.starts_with(".shared") {
                let words: Vec<&str> = line.split([' ', '[', ']']).collect();
                let start = program.shared_bytes.next_multiple_of(words[2].parse().unwrap());
                program.define(words[4], start as u64);
                program.shared_bytes = start + words[5].parse::<usize>().unwrap();
            } else if !line.starts_with(['.', '}']) {
                let instruction = program.instruction(line);
                program.instructions.push(instruction);
            }
        }
        program
    }

    fn define(&mut self, name: &str, value: u64) {
        let register = self.register(name);
        self.constants.push((register, value));
    }

    fn register(&mut self, name: &str) -> usize {
        if let Some(&known) = self.names.get(name) {
            return known;
        }
        let register = self.names.len();
        self.names.insert(name.into(), register);
        self.constants.extend(number(name).map(|value| (register, value)));
        register
    }

    fn instruction(&mut self, text: &str) -> Instruction {
        let (guard, rest) = match text.strip_prefix('@').map(|rest| rest.split_once(' ').unwrap()) {
            Some((guard, rest)) => {
                (Some((self.register(guard.trim_start_matches('!')), !guard.starts_with('!'))), rest)
            }
            None => (None, text),
        };
        let (opcode, rest) = rest.split_once(' ').unwrap_or((rest, ""));
        let mut depth = 0;
        let outermost = rest.split(|letter| {
            depth += i32::from("[{".contains(letter)) - i32::from("]}".contains(letter));
            letter == ',' && depth == 0
        });
        let operands: Vec<Operand> = outermost.filter(|text| !text.is_empty()).map(|text| self.operand(text)).collect();
        let are_single = operands.iter().all(|operand| operand.registers.len() == 1);
        let function = arithmetic::function(opcode).filter(|_| are_single);
        let (dtype, is_shared) = (opcode.rsplit('.').next().and_then(Type::named), opcode.contains(".shared"));
        let dtype = dtype.unwrap_or(Type::Unsigned(8));
        Instruction { text: text.into(), guard, opcode: opcode.into(), operands, dtype, is_shared, function }
    }

    fn operand(&mut self, text: &str) -> Operand {
        let mut operand = Operand::default();
        for word in text.split(['[', ']', '{', '}', ',', ' ', '|']).filter(|word| !word.is_empty()) {
            let (name, displacement) = word.split_once('+').unwrap_or((word, "0"));
            operand.displacement = operand.displacement.wrapping_add(number(displacement).unwrap());
            operand.registers.push(self.register(name));
        }
        operand
    }
}

fn number(text: &str) -> Option<u64> {
    match text.split_at_checked(2) {
        Some(("0x" | "0f" | "0d", digits)) => u64::from_str_radix(digits, 16).ok(),
        _ => text.parse::<i128>().ok().map(|value| value as u64),
    }
}
