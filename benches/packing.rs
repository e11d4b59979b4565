//! Modelled microseconds of GEMMs on packed operands, beside the plain ones', and of the kernels that pack.
//!
//! `cargo bench --bench packing` prints the table of `docs/packing.md`. With arguments such as
//! `-- dg2 f16 4096 4096 4096 AB 'direct tile=…'`, it models one GEMM, with these operands packed (`-` for none), by each
//! strategy that is given, or else by each that the selector lists.

use ngenrs::gemm::{self, Desc, Operand, Order, Pack, PackSizes, Problem, Role, Sizes, Strategy};
use ngenrs::runtime::{Arguments, Buffer, Device, Kernel, PackArguments, PackKernel};
use ngenrs::sim::timing::{Model, Report};
use ngenrs::{DataType, Result};

/// The type of A and B, m, n and k.
const PROBLEMS: [(&str, [i64; 3]); 6] = [
    ("f16", [4096, 4096, 4096]),
    ("s8", [4096, 4096, 4096]),
    ("f16", [512, 4096, 4096]),
    ("f16", [32, 4096, 4096]),
    ("f16", [1, 4096, 4096]),
    ("f16", [2048, 3001, 1001]),
];

struct Bench {
    device: Device,
    model: Model,
    dtype: DataType,
    shape: [i64; 3],
}

impl Bench {
    fn new(product: &str, dtype: &str, shape: [i64; 3]) -> Result<Self> {
        let target = product.parse()?;
        Ok(Self { device: Device::simulator(target)?, model: Model::new(&target)?, dtype: dtype.parse()?, shape })
    }

    /// All is row-major, and C is f16.
    fn problem(&self, packed: &str) -> (Problem, Sizes) {
        let [a, b, c] = Role::ALL.map(|role| Operand {
            is_packed: packed.contains(&role.to_string()),
            ..Operand::new(if role == Role::C { DataType::F16 } else { self.dtype }, Order::RowMajor)
        });
        let (problem, [m, n, k]) = (Problem::new(a, b, c), self.shape);
        (problem, Sizes::dense(&problem, m, n, k))
    }

    fn buffers(&self, spans: [u64; 3]) -> Result<Vec<Buffer>> {
        spans.into_iter().map(|bytes| Buffer::new(&self.device, bytes as usize)).collect()
    }

    fn strategies(&self, packed: &str) -> Result<Vec<Strategy>> {
        let (problem, sizes) = self.problem(packed);
        Ok(gemm::select(self.device.target(), &problem, &sizes)?.into_iter().map(|entry| entry.strategy).collect())
    }

    fn gemm(&self, packed: &str, strategy: Strategy) -> Result<Report> {
        let (problem, sizes) = self.problem(packed);
        let kernel = Kernel::new(&self.device, &Desc::new(*self.device.target(), problem, strategy)?)?;
        let buffers = self.buffers(sizes.spans(&problem)?)?;
        kernel.model(&self.model, &Arguments::new(sizes, [&buffers[0], &buffers[1], &buffers[2]]))
    }

    fn pack(&self, role: Role) -> Result<Report> {
        let pack = Pack::of(&self.problem("AB").0, role, Order::RowMajor);
        let sizes = PackSizes::dense(&pack, role.shape(self.shape), 1);
        let buffers = self.buffers(pack.spans(&sizes)?)?;
        let arguments = PackArguments::new(sizes, &buffers[0], &buffers[1]);
        let pack = pack.specialized(self.device.target(), &arguments.call(&pack)?)?;
        PackKernel::new(&self.device, &pack)?.model(&self.model, &arguments)
    }
}

fn microseconds(report: &Report) -> f64 {
    report.time().as_secs_f64() * 1e6
}

fn table() -> Result<()> {
    println!("| GPU | Type, m × k × n | Plain | B packed | A and B | A, B and C | Packing A | Packing B |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    for (product, (dtype, shape @ [m, n, k])) in ["dg2", "pvc"].into_iter().flat_map(|it| PROBLEMS.map(|row| (it, row)))
    {
        let bench = Bench::new(product, dtype, shape)?;
        let gemms = ["", "B", "AB", "ABC"].map(|packed| bench.gemm(packed, bench.strategies(packed)?[0]));
        print!("| {product} | {dtype}, {m} × {k} × {n} |");
        for report in gemms.into_iter().chain([Role::A, Role::B].map(|role| bench.pack(role))) {
            print!(" {:.1} |", microseconds(&report?));
        }
        println!();
    }
    Ok(())
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [product, dtype, m, n, k, packed, given @ ..] = &arguments[..] else { return Ok(table()?) };
    let bench = Bench::new(product, dtype, [m.parse()?, n.parse()?, k.parse()?])?;
    let given: Vec<Strategy> = given.iter().map(|text| text.parse()).collect::<Result<_>>()?;
    for strategy in if given.is_empty() { bench.strategies(packed)? } else { given } {
        match bench.gemm(packed, strategy) {
            Ok(report) => println!("{:.1} us: {strategy}\n{}", microseconds(&report), serde_json::to_string(&report)?),
            Err(error) => println!("{strategy}: {error}"),
        }
    }
    Ok(())
}
