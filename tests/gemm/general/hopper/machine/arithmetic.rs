//! PTX's types, and the instructions in which each lane computes one result from its own registers.

use half::{bf16, f16};

pub type Function = Box<dyn Fn([u64; 4]) -> u64 + Send + Sync>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Type {
    Unsigned(u32),
    Signed(u32),
    F64,
    F32,
    Tf32,
    F16,
    Bf16,
    E4M3,
    E5M2,
}

use Type::*;

impl Type {
    /// Of a pair, such as `f16x2`, the type of one.
    pub fn named(name: &str) -> Option<Self> {
        let floats = [("f64", F64), ("f32", F32), ("tf32", Tf32), ("f16", F16), ("bf16", Bf16)];
        let mut known = floats.into_iter().chain([("e4m3", E4M3), ("e5m2", E5M2), ("pred", Unsigned(1))]);
        known.find(|row| row.0 == name.trim_end_matches("x2")).map(|row| row.1).or_else(|| match name.split_at(1) {
            ("u" | "b", bits) => bits.parse().ok().map(Unsigned),
            ("s", bits) => bits.parse().ok().map(Signed),
            _ => None,
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Unsigned(bits) | Signed(bits) => bits,
            F64 => 64,
            F32 | Tf32 => 32,
            F16 | Bf16 => 16,
            E4M3 | E5M2 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        !matches!(self, Unsigned(_) | Signed(_))
    }

    pub fn integer(self, raw: u64) -> i128 {
        let top = raw << (64 - self.bits());
        if let Signed(bits) = self { (top as i64 >> (64 - bits)).into() } else { (top >> (64 - self.bits())).into() }
    }

    pub fn value(self, raw: u64) -> f64 {
        match self {
            Unsigned(_) | Signed(_) => self.integer(raw) as f64,
            F64 => f64::from_bits(raw),
            F32 => f32::from_bits(raw as u32).into(),
            Tf32 => F32.value(raw & !0x1fff),
            F16 => f16::from_bits(raw as u16).into(),
            Bf16 => bf16::from_bits(raw as u16).into(),
            E5M2 => F16.value(raw << 8),
            E4M3 if raw & 0x7f == 0x7f => f64::NAN,
            E4M3 => 256.0 * F16.value((raw & 0x80) << 8 | (raw & 0x7f) << 7),
        }
    }

    /// To the nearest, and ties to even. Integers and 8-bit floats saturate, and tf32 takes ties away from zero.
    pub fn raw(self, value: f64) -> u64 {
        match self {
            Unsigned(_) | Signed(_) => self.clamped(value as i128),
            F64 => value.to_bits(),
            _ if value.is_nan() => u64::MAX >> (65 - self.bits()),
            F32 => (value as f32).to_bits().into(),
            Tf32 => (F32.raw(value) + 0x1000) & !0x1fff,
            F16 => f16::from_f64(value).to_bits().into(),
            Bf16 => bf16::from_f64(value).to_bits().into(),
            E4M3 | E5M2 => {
                let distance = |&code: &u64| ((self.value(code) - value.abs().min(1e5)).abs().to_bits(), code & 1);
                let nearest = (0..0x7f).filter(|&code| self.value(code).is_finite()).min_by_key(distance);
                nearest.unwrap() | u64::from(value.is_sign_negative()) << 7
            }
        }
    }

    fn clamped(self, value: i128) -> u64 {
        let least = if let Signed(bits) = self { -(1 << (bits - 1)) } else { 0 };
        value.clamp(least, least + (1 << self.bits()) - 1) as u64
    }
}

pub fn function(opcode: &str) -> Option<Function> {
    let parts: Vec<&str> = opcode.split('.').collect();
    let (name, last) = (parts[0], parts[parts.len() - 1]);
    let dtype = Type::named(last)?;
    match name {
        "mov" | "cvta" => Some(Box::new(|[a, ..]| a)),
        "ld" if parts[1] == "param" => Some(Box::new(move |[a, ..]| dtype.integer(a) as u64)),
        "selp" => Some(Box::new(|[a, b, mask, _]| if mask & 1 == 1 { a } else { b })),
        "setp" => Some(comparison(parts[1], parts[2] == "and", dtype)),
        "set" => {
            let holds = comparison(parts[1], false, dtype);
            let half = move |[a, b]: [u64; 2], shift: u32| -> u64 {
                (0xffff * holds([a >> shift, b >> shift, 0, 0])) << shift
            };
            Some(Box::new(move |[a, b, ..]: [u64; 4]| half([a, b], 0) | half([a, b], 16)) as Function)
                .filter(|_| last.ends_with("x2"))
        }
        "cvt" => Some(conversion(&parts)),
        _ if dtype.is_float() => float(name, dtype, last.ends_with("x2")),
        _ => integer(name, parts[1], dtype),
    }
}

fn comparison(kind: &str, has_mask: bool, dtype: Type) -> Function {
    // Whether it holds for less, equal, greater and unordered.
    let mut outcomes = match &kind[..2] {
        "eq" => [0, 1, 0, 0],
        "ne" => [1, 0, 1, 0],
        "lt" => [1, 0, 0, 0],
        "le" => [1, 1, 0, 0],
        "gt" => [0, 0, 1, 0],
        "ge" => [0, 1, 1, 0],
        "nu" => [1, 1, 1, 0],
        "na" => [0, 0, 0, 1],
        _ => panic!("setp.{kind} is not known"),
    };
    outcomes[3] |= u64::from(kind.ends_with('u'));
    Box::new(move |[a, b, mask, _]| {
        let order = match dtype.is_float() {
            true => dtype.value(a).partial_cmp(&dtype.value(b)),
            false => Some(dtype.integer(a).cmp(&dtype.integer(b))),
        };
        outcomes[order.map_or(3, |order| (order as i8 + 1) as usize)] & if has_mask { mask } else { 1 }
    })
}

fn conversion(parts: &[&str]) -> Function {
    let names = [parts[parts.len() - 2], parts[parts.len() - 1]];
    let ([to, from], [to_pair, from_pair]) =
        (names.map(|name| Type::named(name).unwrap()), names.map(|name| name.ends_with("x2")));
    let round: fn(f64) -> f64 = match parts[1] {
        "rni" => f64::round_ties_even,
        "rzi" => f64::trunc,
        "rmi" => f64::floor,
        "rpi" => f64::ceil,
        _ => |value| value,
    };
    let (saturates, is_toward_zero) = (parts.contains(&"sat"), parts[1] == "rz");
    let one = move |raw: u64| match (to.is_float(), from.is_float()) {
        (false, false) if saturates => to.clamped(from.integer(raw)),
        (false, false) => to.integer(from.integer(raw) as u64) as u64,
        (true, false) if to == F32 && !is_toward_zero => (from.integer(raw) as f32).to_bits().into(),
        _ => {
            let value = round(from.value(raw));
            to.raw(value) - u64::from(is_toward_zero && to.value(to.raw(value)).abs() > value.abs())
        }
    };
    Box::new(move |[a, b, ..]| match (to_pair, from_pair) {
        (false, _) => one(a),
        (true, false) => one(a) << to.bits() | one(b),
        (true, true) => one(a >> from.bits()) << to.bits() | one(a),
    })
}

fn float(name: &str, dtype: Type, is_pair: bool) -> Option<Function> {
    let compute: fn([f64; 3]) -> f64 = match name {
        "add" => |[a, b, _]| a + b,
        "sub" => |[a, b, _]| a - b,
        "mul" => |[a, b, _]| a * b,
        "div" => |[a, b, _]| a / b,
        "fma" if dtype == F32 => |[a, b, c]| (a as f32).mul_add(b as f32, c as f32).into(),
        "fma" => |[a, b, c]| a.mul_add(b, c),
        "min" => |[a, b, _]| a.min(b),
        "max" => |[a, b, _]| a.max(b),
        "neg" => |[a, ..]| -a,
        "abs" => |[a, ..]| a.abs(),
        "ex2" => |[a, ..]| a.exp2(),
        "lg2" => |[a, ..]| a.log2(),
        "rcp" => |[a, ..]| a.recip(),
        "sqrt" => |[a, ..]| a.sqrt(),
        "rsqrt" => |[a, ..]| a.sqrt().recip(),
        _ => return None,
    };
    Some(Box::new(move |[a, b, c, _]| {
        let half = |shift: u32| {
            dtype.raw(compute([dtype.value(a >> shift), dtype.value(b >> shift), dtype.value(c >> shift)])) << shift
        };
        if is_pair { half(0) | half(16) } else { half(0) }
    }))
}

fn integer(name: &str, kind: &str, dtype: Type) -> Option<Function> {
    fn ones(count: u64) -> i128 {
        (1 << count) - 1
    }
    // It gets the first two sources as numbers of the type, and all as they are.
    let compute: fn(Type, i128, i128, [u64; 4]) -> i128 = match (name, kind) {
        ("add", _) => |_, a, b, _| a + b,
        ("sub", _) => |_, a, b, _| a - b,
        ("mul", "hi") => |dtype, a, b, _| a.wrapping_mul(b) >> dtype.bits(),
        ("mul", _) => |_, a, b, _| a.wrapping_mul(b),
        ("mad", _) => |_, a, b, raw| a.wrapping_mul(b).wrapping_add(raw[2].into()),
        ("div", _) => |_, a, b, _| a.checked_div(b).unwrap_or(-1),
        ("rem", _) => |_, a, b, _| a.checked_rem(b).unwrap_or(-1),
        ("min", _) => |_, a, b, _| a.min(b),
        ("max", _) => |_, a, b, _| a.max(b),
        ("neg", _) => |_, a, _, _| -a,
        ("abs", _) => |_, a, _, _| a.abs(),
        ("not", _) => |_, a, _, _| !a,
        ("and", _) => |_, a, b, _| a & b,
        ("or", _) => |_, a, b, _| a | b,
        ("xor", _) => |_, a, b, _| a ^ b,
        ("shl", _) => |_, a, _, raw| a << (raw[1] as u32).min(64),
        ("shr", _) => |_, a, _, raw| a >> (raw[1] as u32).min(64),
        ("bfe", _) => |dtype, a, _, [_, first, length, _]| {
            let field = if let Signed(_) = dtype { Signed(length as u32) } else { Unsigned(length as u32) };
            field.integer((a >> first as u8) as u64)
        },
        ("bfi", _) => |_, a, b, [.., first, length]| b & !(ones(length) << first) | (a & ones(length)) << first,
        ("lop3", _) => |_, a, b, [.., c, table]| {
            let pick = |row: u64, bit: u64, bits: i128| if row & bit != 0 { bits } else { !bits };
            let rows = (0..8).filter(|row| table >> row & 1 == 1);
            rows.fold(0, |bits, row| bits | pick(row, 4, a) & pick(row, 2, b) & pick(row, 1, c.into()))
        },
        ("prmt", _) => |_, a, b, raw| {
            (0..4).fold(0, |word, index| {
                let selector = raw[2] >> (4 * index);
                let byte = (b << 32 | a) >> (8 * (selector & 7)) & 0xff;
                word | (if selector & 8 == 0 { byte } else { 0xff * (byte >> 7) }) << (8 * index)
            })
        },
        _ => return None,
    };
    Some(Box::new(move |raw| compute(dtype, dtype.integer(raw[0]), dtype.integer(raw[1]), raw) as u64))
}
