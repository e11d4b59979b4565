//! Packed operands: the layouts as `docs/packing.md` gives them, the kernels that pack, and GEMMs on and into them.

use super::draw::{Case, Way};
use super::epilogue::{download, row_major, upload};
use super::numbers::{decode, encode};
use super::tensor::Tensor;
use super::{pick, reference, run_cases};
use crate::case::{simulator, target};
use ngenrs::DataType::{self, *};
use ngenrs::gemm::{self, Desc, Grouped, Mode, Operand, Order, Pack, PackSizes, Problem, Role, Side, Sizes, Unrolls};
use ngenrs::layout::Axis;
use ngenrs::runtime::{Arguments, Buffer, Cache, Device, PackArguments};

/// One packed operand of a case.
struct Packed {
    dtype: DataType,
    depth_axis: Axis,
    /// Of the systolic array, if the lines are what its lanes run along.
    lanes: Option<i64>,
    shape: [i64; 2],
    batch: i64,
    /// In elements.
    ld: i64,
    stride: i64,
}

impl Packed {
    fn new(device: &Device, case: &Case, role: Role) -> Self {
        let Operand { dtype, order, .. } = *case.problem.operand(role);
        let depth_axis = role.k_axis().unwrap_or(order.contiguous());
        let lanes = (depth_axis != order.contiguous()).then_some(device.target().subgroup_size().into());
        let (shape, batch) = (case.sizes.shape(role), case.tensors[role as usize].counts[0]);
        let mut packed = Self { dtype, depth_axis, lanes, shape, batch, ld: 0, stride: 0 };
        packed.ld = 64 * packed.padded_depth() + 64 * (case.sizes.m % 2);
        packed.stride = packed.ld * (shape[depth_axis.other()] as u64).div_ceil(64) as i64;
        packed
    }

    fn padded_depth(&self) -> i64 {
        let slab = 64 / i64::from(self.dtype.bytes());
        ((self.shape[self.depth_axis] + slab - 1) / slab + 1) * slab
    }

    fn index(&self, batch: i64, line: i64, depth: i64) -> usize {
        let (block, dword) = (32 / i64::from(self.dtype.bytes()), 4 / i64::from(self.dtype.bytes()));
        let (i, j) = (line % 64, depth % block);
        let in_block = match self.lanes {
            None => i * block + j,
            Some(lanes) => i / lanes * lanes * block + (j / dword * lanes + i % lanes) * dword + j % dword,
        };
        (batch * self.stride + line / 64 * self.ld + depth / block * 64 * block + in_block) as usize
    }

    /// Each element of each line, its padding included: where it lies, and its number in the plain tensor.
    fn elements(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        let (axis, [rows, cols]) = (self.depth_axis, self.shape);
        let lines = (0..self.batch).flat_map(move |batch| (0..self.shape[axis.other()]).map(move |line| (batch, line)));
        lines.flat_map(move |(batch, line)| {
            (0..self.padded_depth()).map(move |depth| {
                let [row, col] = axis.pair(depth, line);
                let number = (depth < self.shape[axis]).then_some(((batch * rows + row) * cols + col) as usize);
                (self.index(batch, line, depth), number)
            })
        })
    }

    /// A tensor of one line, whose gaps hold a number that would show.
    fn tensor(&self, plain: &Tensor) -> Tensor {
        let length = self.batch * self.stride;
        let mut values = vec![if self.dtype.is_float() { 999.0 } else { 99.0 }; length as usize];
        for (index, number) in self.elements().filter(|_| !plain.values.is_empty()) {
            values[index] = number.map_or(0.0, |number| plain.values[number]);
        }
        let (form, counts) = (Grouped::new(self.dtype, [1, 1]), [1, 1, 1, 1, 1, length]);
        Tensor { form, counts, steps: [0, 0, 0, 0, 0, 1], offset: 64, is_output: plain.is_output, values }
    }

    /// The plain tensor's elements. Checks that the padding is zeros, and that nothing outside the panels has changed.
    fn unpack(&self, tensor: &Tensor, found: &[u8]) -> Result<Vec<u64>, String> {
        let mut elements = vec![0; (self.batch * self.shape[0] * self.shape[1]) as usize];
        for (index, number) in self.elements() {
            match (number, tensor.read(found, index)) {
                (Some(number), bits) => elements[number] = bits,
                (None, 0) => {}
                (None, bits) => return Err(format!("element {index} is padding, but is {bits:#x}")),
            }
        }
        let (before, bytes) = (tensor.memory(), i64::from(self.dtype.bytes()));
        let is_in_panel = |at: i64| (0..tensor.counts[5]).contains(&at) && at % self.ld < 64 * self.padded_depth();
        match (0..found.len()).find(|&byte| found[byte] != before[byte] && !is_in_panel(byte as i64 / bytes - 64)) {
            Some(byte) => Err(format!("byte {byte}, which is in no panel, has changed")),
            None => Ok(elements),
        }
    }

    /// Packs the case's operand with a kernel, and checks that and its sums.
    fn check_kernel(&self, device: &Device, case: &Case, role: Role, from: Order) -> Result<(), String> {
        let (plain, sums) =
            (&case.tensors[role as usize], case.index(Side::GroupSums(role)).map(|at| &case.tensors[at]));
        let sums = sums.filter(|sums| !sums.form.is_matrix());
        let pack = Pack { has_sums: sums.is_some(), ..Pack::of(&case.problem, role, from) };
        let blank = self.tensor(&Tensor { values: Vec::new(), is_output: true, ..*plain });
        let blank_sums = sums.map(|sums| Tensor { values: Vec::new(), is_output: true, ..*sums });
        let [source, packed, totals] = [plain, &blank, blank_sums.as_ref().unwrap_or(&blank)]
            .map(|tensor| Buffer::with_bytes(device, &tensor.memory()).unwrap());
        let batch_strides = [plain.steps[0], self.stride, sums.map_or(0, |sums| sums.steps[0])];
        let sizes = PackSizes {
            shape: self.shape,
            ld: plain.strides().ld,
            packed_ld: self.ld,
            batch: self.batch,
            batch_strides,
        };
        let offsets = [plain.offset, blank.offset, sums.map_or(0, |sums| sums.offset)];
        let arguments =
            PackArguments { sums: sums.map(|_| &totals), offsets, ..PackArguments::new(sizes, &source, &packed) };
        Cache::new(device, 2).unwrap().pack(&pack, &arguments).map_err(|error| format!("packing {role}: {error}"))?;

        let elements = self.unpack(&blank, &download(&packed))?;
        if let Some(at) = (0..elements.len()).find(|&at| elements[at] != encode(self.dtype, plain.values[at])) {
            return Err(format!("element {at} of {role} is packed as {}", decode(self.dtype, elements[at])));
        }
        blank_sums.zip(sums).map_or(Ok(()), |(blank, sums)| {
            blank.compare(&download(&totals), &sums.values.iter().map(|&sum| (sum, 0.0)).collect::<Vec<_>>())
        })
    }
}

/// Which operands are packed follows from the sizes, so that the plain case says it all.
fn check(plain: &Case, device: &Device, strategy: &mut String) -> Result<(), String> {
    let chosen = [3, 3, 3, 7, 7, 2, 2, 1, 6, 4][(plain.sizes.m + plain.sizes.n / 4 + plain.sizes.k / 32) as usize % 10];
    let can_be_packed =
        [plain.problem.row_sums.is_none(), plain.problem.column_sums.is_none(), plain.problem.c.dtype.bits() <= 16];
    let is_packed = |role: Role| chosen >> role as u32 & 1 == 1 && can_be_packed[role as usize];
    let tensors = plain.tensors.iter().map(|tensor| Tensor { values: tensor.values.clone(), ..*tensor }).collect();
    let (mut case, mut c) = (Case { tensors, ..*plain }, None);
    for role in Role::ALL.into_iter().filter(|&role| is_packed(role)) {
        let (index, from) = (role as usize, plain.problem.operand(role).order);
        *case.problem.operand_mut(role) =
            Operand { is_packed: true, order: plain.problem.c.order, ..*plain.problem.operand(role) };
        let packed = Packed::new(device, &case, role);
        if role != Role::C {
            packed.check_kernel(device, &case, role, from)?;
        }
        case.tensors[index] = packed.tensor(&plain.tensors[index]);
        *[&mut case.sizes.lda, &mut case.sizes.ldb, &mut case.sizes.ldc][index] = packed.ld;
        case.sizes.batch_strides[index] = [if packed.batch > 1 { packed.stride } else { 0 }, 0, 0, 0];
        c = (role == Role::C).then_some(packed);
    }
    let outcome = case.run(device, strategy);
    *strategy += &format!(", with {:?} packed", Role::ALL.map(is_packed));
    let mut found = outcome.map_err(|error| error.to_string())?;
    if let Some(packed) = c {
        let (elements, mut memory) = (packed.unpack(&case.tensors[2], &found[2])?, plain.tensors[2].memory());
        elements.into_iter().enumerate().for_each(|(index, bits)| plain.tensors[2].write(&mut memory, index, bits));
        found[2] = memory;
    }
    reference::outputs(plain)
        .into_iter()
        .try_for_each(|(index, wanted)| plain.tensors[index].compare(&found[index], &wanted))
}

pub fn products(device: &Device, count: u32) {
    if !device.target().has_systolic {
        let mut problem = row_major([F16; 3]);
        problem.b.is_packed = true;
        let message =
            gemm::select(device.target(), &problem, &Sizes::dense(&problem, 8, 8, 8)).unwrap_err().to_string();
        return assert!(message.contains("need an Xe GPU with a systolic array"), "{message}");
    }
    let draw = |number| {
        let case = Case::draw_changed(number, |rng, problem, units| {
            let types = pick(rng, &[[F16; 2], [Bf16; 2], [U8, S8], [S8, S8], [S8, U8]]);
            *units = if number % 4 == 0 { [129, 136, 64] } else { [1, 1, pick(rng, &[1, 1, 32, 64])] };
            let (has_zero_points, has_sums) = ([rng.bool(), rng.bool()], rng.bool());
            for (index, role) in [Role::A, Role::B].into_iter().enumerate() {
                let (operand, k_axis, is_int) =
                    (problem.operand_mut(role), role.k_axis().unwrap(), types[index].is_int());
                let along_k = if units[2] > 1 { pick(rng, &[0, 0, units[2] as u32]) } else { 0 };
                let line = |dtype, k| Grouped::new(dtype, k_axis.pair(k, 1));
                let zero_points = pick(rng, &[Grouped::common(S32), Grouped::host(S32), line(U8, 0)]);
                *operand = Operand {
                    scales: pick(rng, &[None, None, Some(line(F16, along_k))]),
                    zero_points: (is_int && has_zero_points[index]).then_some(zero_points),
                    group_sums: (is_int && has_zero_points[1 - index] && has_sums).then_some(line(S32, 0)),
                    ..Operand::new(types[index], operand.order)
                };
            }
            problem.c = Operand::new(pick(rng, &[F16, Bf16, S8, U8, F32, S32]), problem.c.order);
            (problem.batch_dims, problem.mode) = (problem.batch_dims.min(1), Mode::empty());
            let sum_type = problem.row_sums.filter(|_| rng.bool()).map(|_| if types[0].is_int() { S32 } else { F32 });
            (problem.row_sums, problem.column_sums) = (sum_type, None);
        });
        Case { way: if number % 4 == 0 { Way::Large } else { case.way }, ..case }
    };
    run_cases(device, count, draw, check);
}

/// Two layers, each packed once, serve every number of rows. The first writes the second's packed A.
#[test]
fn weights_are_packed_once_and_used_many_times() {
    const WIDTHS: [usize; 3] = [72, 200, 40];
    let values = |count: usize, step: usize| (0..count).map(|at| (at * step % 7 % 3) as f64 - 1.0).collect::<Vec<_>>();
    let times = |x: &[f64], weights: &[f64], k: usize| -> Vec<f64> {
        let n = weights.len() / k;
        let element = |at: usize| (0..k).map(|depth| x[at / n * k + depth] * weights[depth * n + at % n]).sum();
        (0..x.len() / k * n).map(element).collect()
    };
    for product in ["dg2", "pvc"] {
        let (device, mut layers) = (simulator(product), [row_major([F16; 3]), row_major([F16, F16, F32])]);
        (layers[0].b.is_packed, layers[0].c.is_packed) = (true, true);
        (layers[1].a.is_packed, layers[1].b.is_packed) = (true, true);
        let (cache, weights) =
            (Cache::new(&device, 16).unwrap(), [0, 1].map(|at| values(WIDTHS[at] * WIDTHS[at + 1], 3 + at)));
        let packed = [0, 1].map(|at| {
            let pack = Pack::of(&layers[at], Role::B, Order::RowMajor);
            let sizes = PackSizes::dense(&pack, [WIDTHS[at], WIDTHS[at + 1]].map(|it| it as i64), 1);
            let packed = Buffer::new(&device, pack.spans(&sizes).unwrap()[1] as usize).unwrap();
            cache.pack(&pack, &PackArguments::new(sizes, &upload(&device, F16, &weights[at]), &packed)).unwrap();
            packed
        });
        let before = packed.each_ref().map(download);
        for m in [1, 7, 64, 300] {
            let x = values(m * WIDTHS[0], 5);
            let result = (0..2).fold(upload(&device, F16, &x), |input, at| {
                let sizes = Sizes::dense(&layers[at], m as i64, WIDTHS[at + 1] as i64, WIDTHS[at] as i64);
                let output =
                    Buffer::with_bytes(&device, &vec![0xff; sizes.spans(&layers[at]).unwrap()[2] as usize]).unwrap();
                cache.gemm(&layers[at], &Arguments::new(sizes, [&input, &packed[at], &output])).unwrap();
                output
            });
            let wanted = times(&times(&x, &weights[0], WIDTHS[0]), &weights[1], WIDTHS[1]);
            assert_eq!(download(&result), download(&upload(&device, F32, &wanted)), "m = {m} on {product}");
        }
        assert_eq!(packed.each_ref().map(download), before);
    }
}

#[test]
fn unrolls_are_kept_or_brought_to_the_nearest_that_fit() {
    let mut problem = row_major([Bf16; 3]);
    (problem.a.is_packed, problem.b.is_packed) = (true, true);
    for product in ["xe_hp_sdv", "dg2", "pvc", "bmg"] {
        let (target, sizes) = (target(product), Sizes::dense(&problem, 2048, 1024, 4096));
        let select =
            |m, n, alt| gemm::select_unrolled(&target, &problem, &sizes, Unrolls { m, n, alt }).map(|it| it.strategy);
        let Unrolls { m, n, alt } = gemm::choose_unrolls(&target, &problem, &sizes).unwrap();
        assert_eq!(select(m, n, alt).unwrap(), gemm::select(&target, &problem, &sizes).unwrap()[0].strategy);
        for (wanted, tile) in [([16, 32], [16, 32]), ([32, 48], [32, 32]), ([1, 16], [8, 16])] {
            for alt in [false, true] {
                let strategy = select(wanted[0], wanted[1], alt).unwrap();
                assert_eq!((&strategy.tile[..2], strategy.slices > 1), (&tile[..], alt), "{product}");
                Desc::new(target, problem, strategy).unwrap().generate().unwrap();
            }
        }
        Desc::new(target, problem, select(256, 256, false).unwrap()).unwrap().generate().unwrap();
        assert!(select(0, 16, false).unwrap_err().to_string().contains("the unrolls are 0 x 16"));
    }
}

#[test]
fn bad_packing_is_named_and_writes_nothing() {
    let (device, mut problem) = (simulator("pvc"), row_major([S8, S8, S32]));
    problem.b.is_packed = true;
    let cache = Cache::new(&device, 4).unwrap();
    let [source, packed, sums] = [4096, 8192, 256].map(|bytes| Buffer::with_bytes(&device, &vec![1; bytes]).unwrap());
    let pack = Pack::of(&problem, Role::B, Order::RowMajor);
    let (sizes, summing) = (PackSizes::dense(&pack, [64, 64], 1), Pack { has_sums: true, ..pack });
    let good = PackArguments::new(sizes, &source, &packed);
    let sized = |sizes| PackArguments { sizes, ..good };
    for (pack, arguments, cause) in [
        (Pack { dtype: F32, ..pack }, good, "B is f32, but only f16, bf16, s8 and u8"),
        (Pack { role: Role::C, ..pack }, good, "only A and B are packed"),
        (Pack { dtype: F16, ..summing }, PackArguments { sums: Some(&sums), ..good }, "sums are for the zero points"),
        (summing, good, "the sum vector has no buffer"),
        (
            summing,
            PackArguments { sums: Some(&sums), offsets: [0, 0, 1], ..good },
            "the sum vector has a buffer of 256",
        ),
        (pack, PackArguments { offsets: [1, 0, 0], ..good }, "the source has a buffer of 4096 bytes"),
        (pack, PackArguments { packed: &source, ..good }, "the packed matrix has a buffer of 4096 bytes"),
        (pack, PackArguments { source: &packed, ..good }, "the packed matrix overlaps the source"),
        (pack, sized(PackSizes { ld: 63, ..sizes }), "ld is 63 elements"),
        (pack, sized(PackSizes { packed_ld: 4096, ..sizes }), "packed_ld is 4096 elements, but B is packed"),
        (pack, sized(PackSizes { shape: [-1, 64], ..sizes }), "k is -1"),
        (pack, sized(PackSizes { shape: [1 << 25, 64], ..sizes }), "but the limit is 16777216"),
        (
            pack,
            sized(PackSizes { batch: 2, batch_strides: [0, 64, 0], ..sizes }),
            "the strides of the packed matrix overlap",
        ),
    ] {
        let message = cache.pack(&pack, &arguments).unwrap_err().to_string();
        assert!(message.contains(cause), "no '{cause}' in '{message}'");
    }
    assert_eq!(download(&packed), [1; 8192]);

    let (c, sizes) = (Buffer::new(&device, 16384).unwrap(), Sizes::dense(&problem, 64, 64, 64));
    let good = Arguments::new(sizes, [&source, &c, &c]);
    let with_b = |b| Problem { b, ..problem };
    for (problem, arguments, cause) in [
        (with_b(Operand { order: Order::ColMajor, ..problem.b }), good, "pack it in C's order"),
        (with_b(Operand { dtype: F16, ..problem.b }), good, "A is s8 and B is f16"),
        (problem, Arguments { offsets: [0, 16, 0], ..good }, "packed B is aligned to 16 bytes"),
        (problem, Arguments { sizes: Sizes { ldb: 64, ..sizes }, ..good }, "ldb is 64 elements, but B is packed"),
    ] {
        let message = cache.gemm(&problem, &arguments).unwrap_err().to_string();
        assert!(message.contains(cause), "no '{cause}' in '{message}'");
    }
    let grouped = with_b(Operand { scales: Some(Grouped::new(F32, [8, 1])), ..problem.b });
    let message = gemm::select(device.target(), &grouped, &sizes).unwrap_err().to_string();
    assert!(message.contains("multiples of 32 bytes"), "{message}");
}
