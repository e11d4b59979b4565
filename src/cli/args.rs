//! The command line. The command's own options hold for the whole run; benchdnn's flags keep their order.

use crate::script::{Effect, FLAGS, Flag, Origin, Word};
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, ValueEnum, value_parser};
use ngenrs::{Target, gemm::Strategy, tuning::DEFAULT_CANDIDATES};
use std::path::PathBuf;

const PROBLEMS: &str = "problems";

/// Generates, runs and checks GEMM kernels for Intel Xe and NVIDIA Hopper GPUs
#[derive(clap::Parser)]
#[command(name = "ngenrs", version)]
pub enum Command {
    /// Run matrix products, written as for oneDNN's `benchdnn --matmul`
    #[command(args_override_self = true, after_help = EXAMPLES)]
    Matmul(Box<Options>),
    /// Time the selector's best candidates on this GPU, and save the winners in a file that the library can load
    #[command(args_override_self = true, after_help = TUNE_EXAMPLES)]
    Tune(TuneOptions),
    /// Run built-in problems on this GPU, compare results with the reference and times with the model, and write a report
    Selftest(SelftestOptions),
    /// List the devices that --device can name
    Devices {
        /// Print one JSON object per device
        #[arg(long)]
        json: bool,
    },
    /// Print the code of a zebin, from any compiler, in the syntax of Intel's assembler
    Disasm {
        #[arg(value_name = "FILE.zebin")]
        file: PathBuf,
        /// Print only this kernel
        #[arg(long, value_name = "NAME")]
        kernel: Option<String>,
    },
}

const EXAMPLES: &str = "\
Examples:
  ngenrs matmul --dt=f16 512x4096:4096x4096
  ngenrs matmul --device=sim:xehpc --dt=bf16,u8:s8:s32 --wtag=ab,ba 100x300:300x50
  ngenrs matmul --mode=I --json --batch=layers.txt

Exit status: 0 when all is well, 1 when a problem failed or is unsupported, 2 for bad input.";

const TUNE_EXAMPLES: &str = "\
Examples:
  ngenrs tune --tuning=gpu.tuning --dt=f16 --wtag=ba 512x4096:4096x4096
  ngenrs tune --tuning=gpu.tuning --batch=onednn.log

Run it again after an interruption, and it goes on where it stopped.";

#[derive(clap::Args)]
pub struct TuneOptions {
    /// opencl:N, or sim:ARCH to rank by modelled cycles [default: the first supported GPU, else sim:xe2]
    #[arg(long)]
    pub device: Option<String>,
    /// The file to make, or to add to
    #[arg(long, value_name = "FILE", default_value = "ngenrs.tuning")]
    pub tuning: PathBuf,
    /// How many of the selector's strategies to try for each problem
    #[arg(long, value_name = "N", default_value_t = DEFAULT_CANDIDATES as u32, value_parser = value_parser!(u32).range(1..))]
    pub candidates: u32,
    /// Also tune the problems that the file has already
    #[arg(long)]
    pub again: bool,
    /// Print one JSON object per problem
    #[arg(long)]
    pub json: bool,
    #[arg(skip)]
    pub words: Vec<Word>,
}

#[derive(clap::Args)]
pub struct SelftestOptions {
    /// opencl:N or sim:ARCH [default: the first supported GPU, else sim:xe2]
    #[arg(long)]
    pub device: Option<String>,
    /// Where to write the report
    #[arg(long, value_name = "FILE", default_value = "ngenrs-selftest.json")]
    pub report: PathBuf,
    /// How many of the selector's strategies to check on a GPU, for each small problem
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(1..))]
    pub strategies: u32,
    /// Run only the problems whose text matches
    #[arg(long = "match", value_name = "REGEX")]
    pub pattern: Option<regex_lite::Regex>,
}

#[derive(clap::Args)]
pub struct Options {
    /// sim:ARCH or opencl:N [default: the first supported GPU, else sim:xe2]
    #[arg(long)]
    pub device: Option<String>,
    /// With --mode=I, generate for a generation or product with no device, such as hopper or lnl
    #[arg(long, conflicts_with = "device")]
    pub target: Option<Target>,
    /// C runs and checks, I only makes the kernel, P also times it on a GPU or models its time on the simulator, M only models it, L only lists the problems
    #[arg(long, ignore_case = true, default_value = "C")]
    pub mode: Mode,
    /// Make each kernel N times with caches off, and report the median times
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub repeat: Option<u32>,
    /// Use this strategy in place of the selector's choice
    #[arg(long, value_name = "TEXT")]
    pub strategy: Option<Strategy>,
    /// Use the winners in this file of `ngenrs tune`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["strategy", "every_strategy", "target"])]
    pub tuning: Option<PathBuf>,
    /// Also report the selector's ranked strategies
    #[arg(long)]
    pub list_strategies: bool,
    /// Make and run each of the selector's strategies in turn
    #[arg(long, conflicts_with_all = ["strategy", "list_strategies"])]
    pub every_strategy: bool,
    /// Choose the kernel for the given sizes, but run it on a few tiles only
    #[arg(long, conflicts_with = "load")]
    pub shrink: bool,
    /// Take each tensor that has a .npy file in DIR from there
    #[arg(long, value_name = "DIR")]
    pub load: Option<PathBuf>,
    /// Write the tensors and the kernel into DIR
    #[arg(long, value_name = "DIR")]
    pub dump: Option<PathBuf>,
    /// With --mode=P on the simulator, write the modelled timeline for Perfetto
    #[arg(long, value_name = "FILE.json")]
    pub timeline: Option<PathBuf>,
    /// Print one JSON object per problem
    #[arg(long)]
    pub json: bool,
    #[arg(skip)]
    pub words: Vec<Word>,
    /// benchdnn's verbosity, which changes nothing here.
    #[arg(short, hide = true)]
    verbosity: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    #[value(name = "C")]
    Check,
    #[value(name = "I")]
    Create,
    #[value(name = "P")]
    Measure,
    #[value(name = "M")]
    Model,
    #[value(name = "L")]
    List,
}

impl Mode {
    pub fn letter(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

/// Exits with status 2 on a bad option.
pub fn parse() -> Command {
    let all =
        ["matmul", "tune"].iter().fold(Command::command(), |all, name| all.mut_subcommand(name, with_problem_flags));
    let matches = all.get_matches();
    let mut command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match (&mut command, matches.subcommand()) {
        (Command::Matmul(options), Some((_, matches))) => options.words = words(matches),
        (Command::Tune(options), Some((_, matches))) => options.words = words(matches),
        _ => {}
    }
    command
}

fn problem_flags() -> impl Iterator<Item = &'static Flag> {
    FLAGS.iter().filter(|flag| flag.effect != Effect::Mode)
}

fn with_problem_flags(command: clap::Command) -> clap::Command {
    let flags = problem_flags().map(|flag| {
        let arg = Arg::new(flag.name).long(flag.name).action(ArgAction::Append).hide(flag.help.is_empty());
        let arg = arg.help(flag.help).help_heading("Problem flags, which hold for the problems that follow them");
        match flag.value {
            Some(value) => arg.value_name(value),
            None => arg.num_args(0).default_missing_value(""),
        }
    });
    let problems = Arg::new(PROBLEMS).value_name("MxK:KxN").action(ArgAction::Append);
    command.args(flags).arg(problems.help("The shapes of src and wei, each after any batch axes"))
}

/// The problems and their flags, in the order in which they were typed.
fn words(matches: &ArgMatches) -> Vec<Word> {
    let given =
        |id| matches.indices_of(id).into_iter().flatten().zip(matches.get_many::<String>(id).into_iter().flatten());
    let mut words: Vec<_> = given(PROBLEMS).map(|(index, text)| (index, text.clone())).collect();
    for flag in problem_flags() {
        let equals = if flag.value.is_some() { "=" } else { "" };
        words.extend(given(flag.name).map(|(index, value)| (index, format!("--{}{equals}{value}", flag.name))));
    }
    words.sort();
    words.into_iter().map(|(_, text)| Word { text, origin: Origin::CommandLine }).collect()
}
