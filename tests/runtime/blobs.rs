//! Blobs open whole or not at all, in this release and from every earlier one.

use super::{PROBLEM, buffer_of, desc, multiplies, values_of};
use ngenrs::DataType::{self, *};
use ngenrs::gemm::{self, ComputedScales, Desc, Grouped, Mode, Operand, Order, Problem, Scalar, Sizes};
use ngenrs::ops::{Binary, Broadcast, Eltwise, Function, PostOp, PostOperand, PostOps, Sum};
use ngenrs::runtime::{Arguments, BLOB_FORMAT_VERSION, Blob, Cache, Device, Kernel, KernelArgument, LoadedKernel};
use ngenrs::{Arch, Error, Target};
use serde_json::{Value, json};
use std::{env, fs};

const STRATEGY: &str = "direct tile=8x16x8 group=2x1x2 stages=1 prefetch=2 band=2 persistent=6 split=2";
const HEADER_BYTES: usize = 20;

fn kernel_blob(device: &Device) -> Vec<u8> {
    Kernel::new(device, &desc(device, STRATEGY)).unwrap().to_blob().unwrap()
}

fn parts(blob: &[u8]) -> (&[u8], &[u8]) {
    let index_bytes = u32::from_le_bytes(blob[12..16].try_into().unwrap());
    blob[HEADER_BYTES..blob.len() - 4].split_at(index_bytes as usize)
}

/// A blob with a right header and checksum, as `docs/caches.md` lays it out.
fn sealed(index: &[u8], code: &[u8]) -> Vec<u8> {
    let words = [1, index.len() as u32, code.len() as u32].map(u32::to_le_bytes);
    let content = [b"ngenrs\0\n", words.as_flattened(), index, code].concat();
    [&content[..], &crc32fast::hash(&content).to_le_bytes()].concat()
}

fn edited(blob: &[u8], edit: impl FnOnce(&mut Value, &mut Vec<u8>)) -> Vec<u8> {
    let (index, code) = parts(blob);
    let (mut index, mut code) = (serde_json::from_slice(index).unwrap(), code.to_vec());
    edit(&mut index, &mut code);
    sealed(index.to_string().as_bytes(), &code)
}

fn refusal(bytes: &[u8]) -> String {
    Blob::from_bytes(bytes).unwrap_err().to_string()
}

/// Between them they have every name that format 1 can store. Those of a kept blob must never change.
fn problems_of_format_1() -> Vec<Problem> {
    let of = |[a, b, c]: [DataType; 3]| {
        Problem::new(
            Operand::new(a, Order::RowMajor),
            Operand::new(b, Order::ColMajor),
            Operand::new(c, Order::RowMajor),
        )
    };
    let chained = |steps: Vec<PostOp>| Problem { post_ops: PostOps::new(steps).unwrap(), ..PROBLEM };
    let types =
        [[F64; 3], [Bf16, S4, F16], [F8E5M2, F8E4M3, Bf16], [F4E2M1, F4E3M0, F32], [U8, S8, S32], [F16, U4, U8]];
    let mut problems = types.map(of).to_vec();

    let eltwise = |&function| PostOp::Eltwise(Eltwise { function, alpha: 0.1, beta: 1.7, scale: -0.0 });
    problems.extend(Function::ALL[..28].chunks(7).map(|functions| chained(functions.iter().map(eltwise).collect())));
    let broadcasts = {
        use Broadcast::*;
        [Scalar, PerRow, PerColumn, RowMajor, ColMajor].map(|broadcast| PostOperand::new(F16, broadcast))
    };
    let binaries = Binary::ALL[..13].iter().zip(broadcasts.iter().cycle());
    problems.push(chained(binaries.map(|(&binary, &operand)| PostOp::Binary(binary, operand)).collect()));
    problems.push(chained(vec![
        PostOp::Eltwise(Eltwise::new(Function::Clip, f32::NEG_INFINITY, 7.038531e-26)),
        PostOp::Sum(Sum { scale: 0.3, zero_point: -5, dtype: Some(S32) }),
        PostOp::Select([PostOperand { is_aligned: true, ..broadcasts[3] }, broadcasts[0]]),
    ]));

    let mut quantized = of([S8, S8, F16]);
    quantized.a.scales = Some(Grouped::host(F32));
    quantized.a.group_sums = Some(Grouped::new(S32, [1, 32]));
    quantized.b.scales = Some(Grouped { order: Order::ColMajor, is_aligned: true, ..Grouped::new(Bf16, [32, 1]) });
    quantized.b.zero_points = Some(Grouped::new(U4, [32, 1]));
    problems.push(Problem { bias: Some(Grouped::per_column(F32)), batch_dims: 3, beta: Scalar::Variable, ..quantized });
    problems.push(Problem { row_sums: Some(S32), column_sums: Some(F32), alpha: Scalar::Pointer, ..of([S8, S8, S32]) });
    let mut packed = Problem { b: Operand::new(Bf16, Order::RowMajor), ..of([Bf16; 3]) };
    (packed.a.is_packed, packed.b.is_packed) = (true, true);
    problems.push(packed);
    problems.push(Problem { rounds_stochastically: true, ..of([Bf16; 3]) });
    problems.extend([Mode::all() - Mode::STRICT, Mode::STRICT].map(|mode| Problem { mode, ..PROBLEM }));
    for (kind, dtype) in [(ComputedScales::Mx, E8M0), (ComputedScales::Float, F8E4M3)] {
        let mut problem = Problem { computed_scales: Some(kind), ..of([F16, F16, F4E2M1]) };
        problem.c.scales = Some(Grouped::new(dtype, [1, 32]));
        problems.push(problem);
    }
    problems
}

fn best_desc(target: Target, problem: Problem) -> Desc {
    let sizes = Sizes::dense(&problem, 512, 512, 512);
    gemm::first_that_fits(&target, &problem, &sizes, |desc| desc.generate().map(|_| *desc)).unwrap()
}

/// A GEMM kernel, the same binary as a user's own kernel, and then descriptors: for each generation, and each problem.
fn sample_blob() -> Blob {
    let (device, mut blob) = (Device::default(), Blob::default());
    let kernel = Kernel::new(&device, &desc(&device, STRATEGY)).unwrap();
    blob.add_kernel(&kernel).unwrap();
    blob.add_loaded(kernel.loaded()).unwrap();
    let half = Operand::new(F16, Order::RowMajor);
    let generations = Arch::all().map(|arch| best_desc(Target::new(arch), Problem::new(half, half, half)));
    let problems = problems_of_format_1().into_iter().map(|problem| best_desc(*device.target(), problem));
    generations.chain(problems).for_each(|desc| blob.add_desc(&desc).unwrap());
    blob
}

/// A kept blob changes only until the release that first writes its format is made.
#[test]
fn a_blob_of_each_format_opens_whole() {
    let path = |version| format!("{}/tests/runtime/format-{version}.blob", env!("CARGO_MANIFEST_DIR"));
    if env::var_os("NGENRS_BLESS_BLOB").is_some() {
        fs::write(path(BLOB_FORMAT_VERSION), sample_blob().to_bytes().unwrap()).unwrap();
    }
    let device = Device::default();
    for version in 1..=BLOB_FORMAT_VERSION {
        let blob = Blob::from_bytes(&fs::read(path(version)).unwrap()).unwrap();
        let kernel = blob.kernel(0, &device).unwrap();
        assert_eq!(kernel.desc(), &desc(&device, STRATEGY));
        assert!(multiplies(&kernel));
        let own = LoadedKernel::new(&device, blob.binary(1, device.target()).unwrap()).unwrap();
        assert_eq!((blob.desc(1), own.binary().work_group), (Ok(None), Some([64, 1, 1])));

        let descs: Vec<_> = (2..blob.len()).map(|index| blob.desc(index).unwrap().unwrap()).collect();
        let (generations, problems) = descs.split_at(10);
        assert!(generations.iter().map(|desc| desc.target().arch).eq(Arch::all().take(10)));
        assert_eq!(problems.iter().map(|desc| *desc.problem()).collect::<Vec<_>>(), problems_of_format_1());
        descs.iter().for_each(|desc| drop(desc.generate().unwrap()));
    }
}

#[test]
fn descriptors_and_kernels_come_back_equal() {
    let blob = sample_blob();
    assert_eq!(Blob::from_bytes(&blob.to_bytes().unwrap()).as_ref(), Ok(&blob));
    let descs: Vec<_> = (2..blob.len()).map(|index| blob.desc(index).unwrap().unwrap()).collect();
    for desc in &descs {
        assert_eq!(Desc::deserialize(&desc.serialize()).as_ref(), Ok(*desc));
        assert!(descs.iter().all(|other| (other.serialize() == desc.serialize()) == (other == desc)));
    }
    assert!(Desc::deserialize(&blob.to_bytes().unwrap()).unwrap_err().to_string().contains("entries"));
}

#[test]
fn a_users_kernel_runs_from_another_releases_blob() {
    let (device, mut blob) = (Device::default(), Blob::default());
    let desc = desc(&device, "direct tile=1x16x8");
    blob.add_binary(&desc.generate().unwrap(), None).unwrap();
    let bytes = edited(&blob.to_bytes().unwrap(), |index, _| index["generator"] = json!("0.0.1"));
    let kernel = LoadedKernel::new(&device, Blob::from_bytes(&bytes).unwrap().binary(0, device.target()).unwrap());

    let buffers = [3.0, 5.0, 0.0].map(|value| buffer_of(&device, &[value]));
    let plan = desc.plan(&Arguments::new(Sizes::dense(&PROBLEM, 1, 1, 1), buffers.each_ref()).call()).unwrap().unwrap();
    let bytes_of = |argument: &gemm::Argument| match *argument {
        gemm::Argument::U64(value) => value.to_le_bytes().to_vec(),
        gemm::Argument::S32(value) => value.to_le_bytes().to_vec(),
        gemm::Argument::F32(value) => value.to_le_bytes().to_vec(),
        other => panic!("{other:?} follows the buffers"),
    };
    let scalars: Vec<_> = plan.arguments[3..].iter().map(bytes_of).collect();
    let arguments =
        buffers.iter().map(KernelArgument::Buffer).chain(scalars.iter().map(|it| KernelArgument::Value(it)));
    kernel.unwrap().launch(plan.global, plan.local, &arguments.collect::<Vec<_>>()).unwrap();
    assert_eq!(values_of(&buffers[2]), [15.0]);
}

#[test]
fn only_this_builds_gemm_is_taken_as_it_is() {
    let device = Device::default();
    let blob = kernel_blob(&device);
    let marked = |generator: Option<&str>| {
        let bytes = edited(&blob, |index, _| {
            index["entries"][0]["binary"]["instructions"] = json!(1);
            generator.into_iter().for_each(|generator| index["generator"] = json!(generator));
        });
        let kernel = Kernel::from_blob(&device, &bytes).unwrap();
        assert!(multiplies(&kernel));
        kernel.binary().instructions == 1
    };
    assert!(marked(None));
    assert!(!marked(Some(env!("CARGO_PKG_VERSION"))));
}

#[test]
fn a_missing_field_has_its_default_and_an_unknown_one_is_refused() {
    let device = Device::default();
    let original = desc(&device, "direct tile=8x16x8");
    let earlier = edited(&original.serialize(), |index, _| {
        let desc = &mut index["entries"][0]["desc"];
        desc["strategy"] = json!("direct tile=8x16x8");
        desc["problem"].as_object_mut().unwrap().retain(|name, _| ["a", "b", "c", "alpha", "beta"].contains(&&**name));
        desc["problem"]["a"].as_object_mut().unwrap().retain(|name, _| ["dtype", "order"].contains(&&**name));
    });
    assert_eq!(Desc::deserialize(&earlier), Ok(original));
    let later = edited(&original.serialize(), |index, _| index["entries"][0]["desc"]["problem"]["sparsity"] = json!(2));
    assert!(refusal(&later).contains("unknown field `sparsity`"));
}

#[test]
fn a_blob_for_another_device_is_refused_and_the_cache_generates_its_own() {
    let bmg = Device::default();
    let blob = Blob::from_bytes(&kernel_blob(&bmg)).unwrap();
    let target = *bmg.target();
    for other in ["pvc".parse().unwrap(), "lnl".parse().unwrap(), Target { stepping: 1, ..target }] {
        let cache = Cache::new(&Device::simulator(other).unwrap(), 4).unwrap();
        assert!(cache.load(&blob).unwrap_err().to_string().contains("for another device: xe2 (release 1, stepping 0)"));
        assert_eq!(cache.kernel_count(), 0);
        assert!(multiplies(&cache.kernel(&desc(cache.device(), STRATEGY)).unwrap()));
    }
    let cache = Cache::new(&Device::simulator(Target { eu_count: 144, ..target }).unwrap(), 4).unwrap();
    cache.load(&blob).unwrap();
    assert_eq!(cache.to_blob().unwrap().desc(0), blob.desc(0));
}

#[test]
fn every_cut_and_every_changed_byte_is_refused() {
    let blob = kernel_blob(&Device::default());
    for at in 0..blob.len() {
        assert!(refusal(&blob[..at]).contains("truncated"), "{at} bytes");
        let mut altered = blob.clone();
        altered[at] ^= 1 << (at % 8);
        assert!(refusal(&altered).contains(if at < HEADER_BYTES { "blob" } else { "altered" }), "byte {at}");
    }
    assert!(refusal(&[&blob[..], b"\n"].concat()).contains("bytes after its end"));
    assert!(refusal(&[&blob[..8], &[2], &blob[9..]].concat()).contains("format version 2"));
    assert!(refusal(b"\x7fELF").contains("not an ngenrs blob"));
}

#[test]
fn a_blob_past_a_limit_is_refused_before_it_costs_memory() {
    let entries = format!(r#"{{"generator":"","entries":[{}0]}}"#, "0,".repeat(1 << 16));
    assert!(refusal(&sealed(entries.as_bytes(), &[])).contains("at most 65536 entries"));
    assert!(refusal(&vec![0; (1 << 30) + 1]).contains("at most 1073741824 bytes"));
    assert!(refusal(&sealed(&[b'['; 1 << 20], &[])).contains("cannot be read"));
}

/// The pointers of all values.
fn places(value: &Value, at: String, all: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, field)| places(field, format!("{at}/{name}"), all)),
        Value::Array(items) => (0..).zip(items).for_each(|(index, item)| places(item, format!("{at}/{index}"), all)),
        _ => {}
    }
    all.push(at);
}

fn odd_number(random: &mut fastrand::Rng) -> i64 {
    [random.i64(0..9), 1 << random.u32(..34), (1 << random.u32(..34)) - 1, -1][random.usize(..4)]
}

/// Past the checksum: a descriptor is refused, or else its kernel is generated or refused. Nothing panics.
#[test]
fn fuzzed_descriptors_are_refused_or_generate() {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(number("NGENRS_TEST_SEED", 1));
    let blob = sample_blob();
    let indexes: Vec<Value> = (2..blob.len())
        .map(|index| serde_json::from_slice(parts(&blob.desc(index).unwrap().unwrap().serialize()).0).unwrap())
        .collect();
    let mut counts = [0; 2];
    for _ in 0..number("NGENRS_TEST_CASES", 3000) {
        let mut index = random.choice(&indexes).unwrap().clone();
        let mut all = Vec::new();
        places(&index["entries"][0]["desc"], "/entries/0/desc".into(), &mut all);
        for _ in 0..random.usize(1..3) {
            let place = if random.u8(..4) == 0 { "/entries/0/desc/strategy" } else { random.choice(&all).unwrap() };
            let (donor, number) = (random.choice(&indexes).unwrap().pointer(place), odd_number(&mut random));
            let Some(value) = index.pointer_mut(place) else { continue };
            *value = match (&*value, donor) {
                (_, Some(donor)) if donor != value && random.bool() => donor.clone(),
                (Value::Bool(flag), _) => json!(!flag),
                (Value::String(text), _) => {
                    let digits: Vec<_> = text.match_indices(|it: char| it.is_ascii_digit()).map(|it| it.0).collect();
                    let at = random.choice(digits).unwrap_or(0);
                    json!(format!("{}{number}{}", &text[..at], text[at..].trim_start_matches(char::is_numeric)))
                }
                _ => json!(number),
            };
        }
        let mut text = index.to_string().into_bytes();
        if random.u8(..8) == 0 {
            let at = random.usize(..text.len());
            text[at] = random.u8(..);
        }
        let outcome = std::panic::catch_unwind(|| Desc::deserialize(&sealed(&text, &[]))?.generate());
        match outcome.unwrap_or_else(|_| panic!("it panicked on {}", String::from_utf8_lossy(&text))) {
            Err(Error::Invalid(message)) if message.is_empty() => panic!("a refusal names no cause"),
            outcome => counts[usize::from(outcome.is_ok())] += 1,
        }
    }
    assert!(counts.iter().all(|&count| count > counts.iter().sum::<u64>() / 20), "refused and generated: {counts:?}");
}

/// Past the checksum too: the simulator refuses a kernel's changed code and outline, or loads it.
#[test]
fn fuzzed_kernels_are_refused_or_load() {
    let (device, mut random) = (Device::default(), fastrand::Rng::with_seed(1));
    let blob = kernel_blob(&device);
    let loads = |_: &u32| {
        let bytes = edited(&blob, |index, code| match random.u8(..4) {
            0 => index["entries"][0]["size"] = json!(odd_number(&mut random)),
            1 => index["entries"][0]["binary"]["signature"].as_array_mut().unwrap().truncate(random.usize(..20)),
            _ => (0..4).for_each(|_| *random.choice(&mut *code).unwrap() = random.u8(..)),
        });
        Kernel::from_blob(&device, &bytes).is_ok()
    };
    assert!((50..450).contains(&(0..500).filter(loads).count()));
}
