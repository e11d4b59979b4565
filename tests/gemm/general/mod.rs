//! Seeded problems of every kind: all types, groups, batches, sums and modes. `NGENRS_TEST_ONLY=N` runs one of them.

mod draw;
pub mod epilogue;
mod hopper;
mod numbers;
pub mod packed;
pub mod quantized;
mod reference;
mod tensor;

use crate::case::{config, simulator};
use draw::{Case, Way};
use ngenrs::gemm::{self, Desc, Problem, Role, Sizes, Strategy};
use ngenrs::runtime::{Arguments, Buffer, Cache, Device, Kernel, SideArgument};
use ngenrs::{Error, Result};
use proptest::test_runner::RngSeed;

fn pick<T: Copy>(rng: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl Case {
    fn specialized(&self, arguments: &Arguments) -> Problem {
        arguments.call().specialize(self.problem).with_side_placements(&self.sizes, &arguments.side_placements())
    }

    fn desc(&self, device: &Device, arguments: &Arguments, entry: usize, sizes: Sizes) -> Result<Desc> {
        let (target, problem) = (hopper::target_of(device), self.specialized(arguments));
        let selected: Vec<_> = gemm::select(&target, &problem, &sizes)?.iter().map(|entry| entry.strategy).collect();
        if let Way::Any(seed) = self.way {
            return Ok(quantized::any_strategy(&target, &problem, selected[0], seed));
        }
        let drawn = match self.way {
            Way::Ring(seed) => hopper::any_ring(&target, &problem, &selected, seed),
            Way::Stream(seed) => Some(hopper::stream::any_stream(&target, &problem, &selected, seed)?),
            _ => None,
        };
        Desc::new(target, problem, drawn.unwrap_or(selected[entry % selected.len()]))
    }

    /// As aligned as the case, and large enough for the largest tiles.
    fn enlarged(&self) -> Sizes {
        let Sizes { m, n, k, lda, ldb, ldc, .. } = self.sizes;
        Sizes::new([m, n, k].map(|extent| 129 * extent), [lda, ldb, ldc].map(|ld| 129 * ld))
    }

    fn upload(&self, device: &Device) -> Result<Vec<Buffer>> {
        self.tensors.iter().map(|tensor| Buffer::with_bytes(device, &tensor.memory())).collect()
    }

    fn sides<'a>(&self, buffers: &'a [Buffer]) -> Vec<SideArgument<'a>> {
        let sides = self.problem.sides().zip(self.tensors.iter().zip(buffers).skip(3));
        sides
            .map(|((side, values), (tensor, buffer))| match values.is_host {
                true => SideArgument::host(side, tensor.value(0)),
                false => {
                    SideArgument { offset: tensor.offset, strides: tensor.strides(), ..SideArgument::new(side, buffer) }
                }
            })
            .collect()
    }

    fn arguments<'a>(&self, buffers: &'a [Buffer], sides: &'a [SideArgument<'a>]) -> Arguments<'a> {
        Arguments {
            alpha: self.alpha,
            beta: self.beta,
            offsets: Role::ALL.map(|role| self.tensors[role as usize].offset),
            sides,
            ..Arguments::new(self.sizes, [&buffers[0], &buffers[1], &buffers[2]])
        }
    }

    /// Generates every entry, for the case's sizes and for larger ones.
    fn check_entries(&self, device: &Device, strategy: &mut String) -> std::result::Result<(), String> {
        let buffers = self.upload(device).unwrap();
        let (target, problem) = (*device.target(), self.specialized(&self.arguments(&buffers, &self.sides(&buffers))));
        if problem.a.dtype == ngenrs::DataType::F64 && !target.has_f64() {
            return Ok(());
        }
        for sizes in [self.sizes, self.enlarged()] {
            for entry in gemm::select(&target, &problem, &sizes).map_err(|error| error.to_string())? {
                *strategy = entry.strategy.to_string();
                let made = Desc::new(target, problem, entry.strategy).and_then(|desc| desc.generate());
                made.map_err(|error| error.to_string())?;
            }
        }
        Ok(())
    }

    /// The buffers' bytes after a launch.
    fn run(&self, device: &Device, strategy: &mut String) -> Result<Vec<Vec<u8>>> {
        let buffers = self.upload(device)?;
        let sides = self.sides(&buffers);
        let arguments = self.arguments(&buffers, &sides);
        let unknown = Sizes {
            batch: self.sizes.batch,
            batch_strides: [[Sizes::UNKNOWN; 4]; 3],
            ..Sizes::new([Sizes::UNKNOWN; 3], [Sizes::UNKNOWN; 3])
        };
        let desc = match self.way {
            Way::Cache if !hopper::is_interpreted(device) => None,
            Way::Cache | Way::Ring(_) | Way::Any(_) | Way::Stream(_) => {
                Some(self.desc(device, &arguments, 0, self.sizes)?)
            }
            Way::Entry(entry) => Some(self.desc(device, &arguments, entry, self.sizes)?),
            Way::Large => Some(self.desc(device, &arguments, 0, self.enlarged())?),
            Way::Cramped => {
                let own = self.desc(device, &arguments, 0, self.sizes)?;
                let large = *self.desc(device, &arguments, 0, self.enlarged())?.strategy();
                let large =
                    Desc::new(*own.target(), *own.problem(), Strategy { access: own.strategy().access, ..large });
                Some(large.ok().as_ref().and_then(crate::spill::cramped).unwrap_or(own))
            }
            Way::Wide(entry) => {
                Some(self.desc(device, &arguments, entry, Sizes { m: self.sizes.m, ..self.enlarged() })?)
            }
            Way::UnknownSizes => Some(self.desc(device, &arguments, 0, unknown)?),
        };
        match desc {
            Some(desc) => {
                *strategy = desc.strategy().to_string();
                if hopper::is_interpreted(device) {
                    return hopper::interpret(
                        &desc,
                        &arguments,
                        self.tensors.iter().map(tensor::Tensor::memory).collect(),
                    );
                }
                Kernel::new(device, &desc)?.launch(&arguments)?
            }
            None => Cache::new(device, 16)?.gemm(&self.problem, &arguments)?,
        };
        let download = |buffer: &Buffer| {
            let mut bytes = vec![0; buffer.len()];
            buffer.read(0, &mut bytes).map(|()| bytes)
        };
        buffers.iter().map(download).collect()
    }

    fn check(&self, device: &Device, strategy: &mut String) -> std::result::Result<(), String> {
        let found = match self.run(device, strategy) {
            Err(Error::Unsupported(cause))
                if self.problem.a.dtype == ngenrs::DataType::F64 && cause.contains("f64") =>
            {
                let has_f64 = ["xehpc", "xe2", "hopper"].contains(&device.target().arch.name());
                return if has_f64 { Err(cause) } else { Ok(()) };
            }
            outcome => outcome.map_err(|error| error.to_string())?,
        };
        for (index, wanted) in reference::outputs(self) {
            self.tensors[index].compare(&found[index], &wanted).map_err(|fault| format!("tensor {index}: {fault}"))?;
        }
        Ok(())
    }
}

pub fn match_the_reference(device: &Device, count: u32) {
    run_cases(device, count, Case::draw, Case::check);
}

/// Says what is wrong with a case, and gives the strategy that ran it.
type Check = fn(&Case, &Device, &mut String) -> std::result::Result<(), String>;

fn run_cases(device: &Device, count: u32, draw: impl Fn(u64) -> Case, check: Check) {
    let config = config(count);
    let RngSeed::Fixed(seed) = config.rng_seed else { unreachable!("tests are seeded") };
    // Each target gets cases of its own.
    let first = seed * 1_000_000 + device.target().arch as u64 * 100_000 + u64::from(device.target().release) * 1000;
    let only = std::env::var("NGENRS_TEST_ONLY").ok().map(|text| text.parse::<u64>().unwrap());
    let mut failures = 0;
    for number in only.map_or(first..first + u64::from(config.cases), |number| number..number + 1) {
        let (case, mut strategy) = (draw(number), String::new());
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&case, device, &mut strategy)));
        if let Err(fault) = outcome.unwrap_or_else(|_| Err("it panicked".into())) {
            eprintln!("case {number} on {device}: {fault}\n    {case}\n    {strategy}");
            failures += 1;
        }
    }
    assert_eq!(failures, 0, "NGENRS_TEST_ONLY=N runs case N alone");
}

pub fn every_entry(product: &str) {
    let draw = |number| match number % 4 {
        0 => epilogue::long_chain(number),
        1 => epilogue::with_computed_scales(number / 4),
        _ => Case::draw(number),
    };
    run_cases(&simulator(product), 8, draw, Case::check_entries);
}

pub fn with_spills(device: &Device) {
    run_cases(device, 6, |number| Case { way: Way::Cramped, ..Case::draw(number) }, Case::check);
}

pub fn on_the_simulator(product: &str) {
    match_the_reference(&simulator(product), if matches!(product, "pvc" | "bmg") { 300 } else { 40 });
}

/// `NGENRS_TEST_GPU=N` names a GPU of `ngenrs devices` to take the place of the simulator.
#[test]
fn problems_of_every_kind_are_right_on_the_chosen_device() {
    let chosen = std::env::var("NGENRS_TEST_GPU").map(|index| Device::opencl(index.parse().unwrap()).unwrap());
    let device = chosen.unwrap_or_else(|_| simulator("lnl"));
    match_the_reference(&device, 60);
    epilogue::all(&device, 10);
    quantized::all(&device, 10);
}
