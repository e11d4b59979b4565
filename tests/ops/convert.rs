//! Conversions of every code and of every rounding boundary, and stochastic rounding, against plain definitions.

use crate::{download, minifloats, simulators, upload};
use ngenrs::DataType::{self, *};
use ngenrs::backend;
use ngenrs::ir::{Address, Builder, Builtin, Parameter, Requirements, Value};
use ngenrs::ops::convert::{decode, encode, largest, round_stochastically};
use ngenrs::runtime::{Device, KernelArgument, LoadedKernel};

const LANES: u32 = 32;
const SMALL: [DataType; 9] = [F8E5M2, F8E4M3, F4E2M1, F4E3M0, E8M0, S4, U4, S8, U8];

/// What `each` makes of every word and its index.
fn mapped(device: &Device, words: &[u32], each: impl FnOnce(&mut Builder, Value, Value) -> Value) -> Vec<u32> {
    let mut b = Builder::new("convert", Requirements { subgroups: 1, registers: 128 });
    let (base, group, lanes) =
        (b.parameter(Parameter::pointer("words")), b.builtin(Builtin::GroupId(0)), b.iota(LANES));
    let (index, offset) = (b.mad(group, LANES, lanes), b.mul(group, LANES * 4));
    let at = Address::global(base).at(offset).aligned(64);
    let (word, index) = (b.load_vector(U32, LANES, at), b.cast(U32, index));
    let result = each(&mut b, word, index);
    b.store_vector(result, at);
    let kernel = b.finish().unwrap();
    let mut padded: Vec<f32> = words.iter().map(|&word| f32::from_bits(word)).collect();
    padded.resize(words.len().next_multiple_of(LANES as usize), 0.0);
    let (buffer, simd) = (upload(device, &padded), kernel.simd(device.target()) as usize);
    let loaded = LoadedKernel::new(device, backend::compile(device.target(), &kernel, None).unwrap()).unwrap();
    let global = padded.len() / LANES as usize * simd;
    loaded.launch([global, 1, 1], [simd, 1, 1], &[KernelArgument::Buffer(&buffer)]).unwrap();
    download(&buffer)[..words.len()].iter().map(|value| value.to_bits()).collect()
}

fn value_of(dtype: DataType, code: u32) -> f32 {
    match dtype {
        S4 => f32::from((code as i8) << 4 >> 4),
        S8 => f32::from(code as i8),
        U4 | U8 => code as f32,
        _ => minifloats::value(dtype, code),
    }
}

fn is_same(a: f32, b: f32) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

#[test]
fn every_code_decodes() {
    for (device, dtype) in simulators().flat_map(|device| SMALL.map(|dtype| (device.clone(), dtype))) {
        let count = 1u32 << dtype.bits();
        let with_noise: Vec<u32> =
            (0..count).map(|code| code | code.wrapping_mul(0x9e37_79b9) << dtype.bits()).collect();
        for (code, bits) in (0..).zip(mapped(&device, &with_noise, |b, word, _| decode(b, dtype, word))) {
            let found = f32::from_bits(bits);
            assert!(is_same(found, value_of(dtype, code)), "{dtype} {code:#x} is {found:e} on {device}");
        }
        let most = (0..count).map(|code| value_of(dtype, code)).filter(|value| value.is_finite()).fold(0.0, f32::max);
        assert_eq!(largest(dtype), most);
    }
}

/// Every value, every point halfway to the next and past the last, and their neighbours in `f32` and in `f16`.
fn boundaries(dtype: DataType) -> Vec<u32> {
    let mut values: Vec<f32> = (0..1 << dtype.bits()).map(|code| value_of(dtype, code).abs()).collect();
    values.extend([480.0, 65536.0, 1e-41, f32::MAX, f32::INFINITY, f32::NAN]);
    values.sort_by(f32::total_cmp);
    values.dedup();
    let centres = values.windows(2).flat_map(|pair| [pair[0], pair[0] / 2.0 + pair[1] / 2.0]).map(f32::to_bits);
    let steps = [0, 1, 0x1000, 0x1001, 0x2000].into_iter().flat_map(|step: i32| [step, -step]);
    let near = centres.flat_map(|bits| steps.clone().map(move |step| bits.saturating_add_signed(step)));
    near.chain([0x7fff_ffff]).flat_map(|bits| [bits, bits | 1 << 31]).collect()
}

#[test]
fn every_boundary_encodes() {
    for (device, dtype) in simulators().flat_map(|device| SMALL.map(|dtype| (device.clone(), dtype))) {
        let points = boundaries(dtype);
        let codes = mapped(&device, &points, |b, word, _| {
            let x = b.bitcast(F32, word);
            encode(b, dtype, x)
        });
        for (x, code) in points.into_iter().map(f32::from_bits).zip(codes) {
            let least = if dtype.is_signed_int() { -largest(dtype) - 1.0 } else { 0.0 };
            let wanted = match dtype.is_int() {
                true => x.round_ties_even().clamp(least, largest(dtype)) as i32 as f32,
                false => value_of(dtype, minifloats::nearest(dtype, x)),
            };
            assert!(code >> dtype.bits() == 0, "{dtype} of {x:e} is {code:#x} on {device}");
            assert!(is_same(value_of(dtype, code), wanted), "{dtype} of {x:e} is {code:#x} on {device}");
        }
    }
}

#[test]
fn stochastic_rounding_has_no_bias() {
    const DRAWS: usize = 1024;
    let cases = [(F16, 1.0, 1.0 / 1024.0), (Bf16, -4.0, -1.0 / 32.0), (F8E5M2, 2.0, 0.5), (F8E4M3, 0.0, 1.0 / 512.0)];
    let cases = cases.into_iter().chain([(F4E2M1, -0.5, -0.5), (F4E3M0, 4.0, 4.0)]);
    for (device, (dtype, low, step)) in simulators().zip(cases.cycle()) {
        let round = |seed: u32, points: &[f32]| {
            let words: Vec<u32> = points.iter().map(|x| x.to_bits()).collect();
            let found = mapped(&device, &words, |b, word, index| {
                let (x, seed) = (b.bitcast(F32, word), b.constant(U32, seed.into()));
                round_stochastically(b, dtype, x, index, seed)
            });
            found.into_iter().map(f32::from_bits).collect::<Vec<_>>()
        };
        let parts = [0.0, 0.0625, 0.5, 0.875];
        let points = parts.map(|part| [low + part * step; DRAWS]);
        let [first, second] = [1, 2].map(|seed| round(seed, points.as_flattened()));
        assert!(first != second && first == round(1, points.as_flattened()));
        for (part, draws) in parts.into_iter().zip(first.chunks(DRAWS)) {
            assert!(draws.iter().all(|&y| y == low || y == low + step), "{dtype} on {device}");
            let share = draws.iter().filter(|&&y| y != low).count() as f32 / DRAWS as f32;
            let deviation = (part * (1.0 - part) / DRAWS as f32).sqrt();
            assert!((share - part).abs() <= 4.0 * deviation, "{dtype} rounds {part} up {share} of the time");
        }
        let edges = round(1, &[-0.0, f32::MAX, f32::NEG_INFINITY, f32::NAN]);
        let wanted = [-0.0, largest(dtype), -largest(dtype), f32::NAN];
        assert!(edges.iter().zip(wanted).all(|(&found, wanted)| is_same(found, wanted)), "{dtype}: {edges:?}");
    }
}
