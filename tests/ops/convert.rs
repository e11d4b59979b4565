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

fn philox(index: u32, seed: u32) -> u32 {
    let first = index & !3;
    let (mut counter, mut key) = ([first, first + 1, first, first + 3], [seed; 2]);
    for _ in 0..10 {
        let (p, q) = (0xd251_1f53 * u64::from(counter[0]), 0xcd9e_8d57 * u64::from(counter[2]));
        counter = [(q >> 32) as u32 ^ counter[1] ^ key[0], q as u32, (p >> 32) as u32 ^ counter[3] ^ key[1], p as u32];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    counter[2]
}

#[test]
fn stochastic_rounding_draws_the_bits_that_onednn_does() {
    const SEED: u32 = 0xdead_beef;
    const FIRST: u32 = 0xffff_fe00;
    // What oneDNN 3.12.2's `math::philox4x32` returns.
    let drawn = [0, 5, 123_456_789, u32::MAX].map(|index| philox(index, SEED));
    assert_eq!(drawn, [0xb283_52b5, 0x5d34_21bb, 0x6442_cafb, 0xaa16_8fd6]);
    let types = [(F16, 13, -14), (Bf16, 16, -126), (F8E5M2, 21, -14), (F8E4M3, 20, -6), (F4E2M1, 22, 0)];
    let mut rng = fastrand::Rng::with_seed(3);
    for (device, (dtype, dropped, least)) in simulators().zip(types.into_iter().cycle()) {
        let (cut, random_bits) = ((1u32 << dropped) - 1, if dtype.bits() == 16 { 8 } else { 16 });
        let mut points = [0.0, -0.0, 1e-39, -1e-39, f32::MAX, f32::NEG_INFINITY, f32::NAN].map(f32::to_bits).to_vec();
        // So near the next value that the random bits decide.
        points.extend(
            (0..1000)
                .map(|_| (rng.u32(100..150) << 23 | rng.u32(..) & 0x807f_ffff | cut) - rng.u32(..1 << random_bits)),
        );
        let found = mapped(&device, &points, |b, word, index| {
            let (x, index, seed) = (b.bitcast(F32, word), b.add(index, FIRST), b.constant(U32, SEED.into()));
            round_stochastically(b, dtype, x, index, seed)
        });
        for (index, (bits, found)) in (0..).map(|at| FIRST.wrapping_add(at)).zip(points.into_iter().zip(found)) {
            let each = 32 / random_bits;
            let random = philox(index / each, SEED) >> (index % each * random_bits) & ((1 << random_bits) - 1);
            let wanted = f32::from_bits((bits + random) & !cut).clamp(-largest(dtype), largest(dtype));
            let wanted = if wanted != 0.0 && wanted.abs() < 2f64.powi(least) as f32 { 0.0 } else { wanted };
            assert!(is_same(f32::from_bits(found), wanted), "{dtype} of {bits:#x} is {found:#x} on {device}");
        }
    }
}
