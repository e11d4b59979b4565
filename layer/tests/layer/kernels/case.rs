//! One kernel with its reference.
//!
//! A kernel runs as [`ITEMS`] work-items in groups of [`GROUP`]. Its body sees the whole input as `in`, its own three
//! values as `a`, `b` and `c`, its global id as `i` and its local id as `id`, and writes its results to `r[0]` onwards.

use super::scalar::{Scalar, random};
use crate::gpu::{Gpu, kernel, set_arg};
use opencl_sys::cl_program;

pub const ITEMS: usize = 256;
pub const GROUP: usize = 64;
const INPUTS: usize = 16 * ITEMS;

pub const PRELUDE: &str = "
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
#define LANE get_sub_group_local_id()
#define IN_EACH_MODE(at, convert, value) \\
    r[at] = convert##_rte(value), r[at + 1] = convert##_rtz(value), \\
    r[at + 2] = convert##_rtp(value), r[at + 3] = convert##_rtn(value)
";

/// What a reference knows of one work-item: the same as the kernel's body.
#[derive(Clone, Copy)]
pub struct Item<'a, T> {
    pub a: T,
    pub b: T,
    pub c: T,
    pub i: usize,
    pub input: &'a [T],
}

impl<'a, T> Item<'a, T> {
    /// The `a` of each item in this one's sub-group or work-group of `size`, and this one's place among them.
    pub fn peers(&self, size: usize) -> (&'a [T], usize) {
        (&self.input[self.i / size * size..][..size], self.i % size)
    }
}

type Runner = Box<dyn Fn(&Case, &Gpu, cl_program) -> Result<(), String>>;

pub struct Case {
    pub name: String,
    pub options: &'static str,
    types: [&'static str; 2],
    helpers: &'static str,
    body: String,
    simd: Option<usize>,
    extension: Option<&'static str>,
    ulps: Option<u64>,
    runner: Runner,
}

/// A case on the usual mix of inputs.
pub fn case<T: Scalar, U: Scalar, R: IntoIterator<Item = U>>(
    name: &str,
    body: &str,
    reference: impl Fn(Item<T>) -> R + 'static,
) -> Case {
    case_on(name, T::from_random, body, reference)
}

/// A case on inputs that `value` makes from random bits.
pub fn case_on<T: Scalar, U: Scalar, R: IntoIterator<Item = U>>(
    name: &str,
    value: impl Fn(u64) -> T + 'static,
    body: &str,
    reference: impl Fn(Item<T>) -> R + 'static,
) -> Case {
    let runner = move |case: &Case, gpu: &Gpu, program| {
        let input: &[T] = &(0..INPUTS as u64).map(|index| value(random(index))).collect::<Vec<_>>();
        let item = |i| Item { a: input[i], b: input[ITEMS + i], c: input[2 * ITEMS + i], i, input };
        let expected: Vec<U> = (0..ITEMS).flat_map(|i| reference(item(i))).collect();
        let (results, kernel) = (expected.len() / ITEMS, kernel(program, &case.kernel_name()));
        let out = gpu.buffer(&vec![U::UNWRITTEN; expected.len()]);
        set_arg(kernel, 0, out);
        set_arg(kernel, 1, gpu.buffer(input));
        set_arg(kernel, 2, results as u32);
        gpu.launch(kernel, &[ITEMS], &[GROUP]).map_err(cl3::error_codes::error_text)?;

        let actual = gpu.read::<U>(out);
        let wrong: Vec<_> = (0..actual.len()).filter(|&at| !actual[at].matches(expected[at], case.ulps)).collect();
        let describe = |&at: &usize| {
            let (Item { a, b, c, i, .. }, result) = (item(at / results), at % results);
            format!("\n    item {i} ({a:?}, {b:?}, {c:?}): r[{result}] is {:?}, not {:?}", actual[at], expected[at])
        };
        let examples: String = wrong.iter().take(3).map(describe).collect();
        if wrong.is_empty() {
            Ok(())
        } else {
            Err(format!("{} of {} results are wrong{examples}", wrong.len(), actual.len()))
        }
    };
    let (name, body, types, runner) = (name.into(), body.into(), [T::NAME, U::NAME], Box::new(runner));
    Case { name, options: "", types, helpers: "", body, simd: None, extension: None, ulps: None, runner }
}

impl Case {
    pub fn options(self, options: &'static str) -> Self {
        Self { options, ..self }
    }

    /// Source that goes before the kernel.
    pub fn helpers(self, helpers: &'static str) -> Self {
        Self { helpers, ..self }
    }

    pub fn simd(self, width: usize) -> Self {
        Self { simd: Some(width), name: format!("{}_simd{width}", self.name), ..self }
    }

    pub fn needs(self, extension: &'static str) -> Self {
        Self { extension: Some(extension), ..self }
    }

    /// Allows an error, and either sign of zero.
    pub fn ulps(self, ulps: u64) -> Self {
        Self { ulps: Some(ulps), ..self }
    }

    pub fn lacking(&self, gpu: &Gpu, simd_widths: &[usize]) -> Option<String> {
        let width = self.simd.filter(|width| !simd_widths.contains(width)).map(|width| format!("SIMD{width}"));
        width.or(self.extension.filter(|extension| !gpu.has(extension)).map(String::from))
    }

    pub fn source(&self) -> String {
        let Self { types: [input, output], helpers, body, .. } = self;
        let simd = self.simd.map(|width| format!("__attribute__((intel_reqd_sub_group_size({width})))"));
        format!(
            "{helpers}
            {} kernel void {}(global {output} *out, global const {input} *in, uint results) {{
                const uint i = get_global_id(0), id = get_local_id(0);
                const {input} a = in[i], b = in[{ITEMS} + i], c = in[2 * {ITEMS} + i];
                global {output} *r = out + i * results;
                {body}
            }}\n",
            simd.unwrap_or_default(),
            self.kernel_name()
        )
    }

    pub fn run(&self, gpu: &Gpu, program: cl_program) -> Result<(), String> {
        (self.runner)(self, gpu, program)
    }

    /// Kept apart from the names of built-in functions.
    fn kernel_name(&self) -> String {
        format!("test_{}", self.name)
    }
}
