//! Time from a problem to zebin bytes, selection included and with no cache.
//!
//! Arguments: a product, then optionally a command that runs `onednn.cpp` for that product. The two take turns, so
//! that a busy machine slows both. `scripts/bench-creation` sets it all up.

use ngenrs::gemm::{self, Operand, Order, Problem, Sizes};
use ngenrs::{Binary, Target};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

const ROUNDS: usize = 11;

/// Types, the orders of A and B (`ab` is row-major), m, k and n.
const PROBLEMS: [&str; 14] = [
    "bf16 bf16 bf16 ab ab 4096 4096 4096",
    "f16 f16 f16 ab ba 1024 4096 14336",
    "f16 f16 f16 ab ba 512 4096 4096",
    "f16 f16 f16 ab ba 32 4096 11008",
    "f16 f16 f16 ab ba 1 4096 4096",
    "f16 f16 f16 ba ab 2048 512 768",
    "bf16 bf16 f32 ba ba 384 1024 3072",
    "f16 f16 f16 ab ab 333 1001 777",
    "bf16 bf16 bf16 ab ba 7 30 47",
    "f32 f32 f32 ab ab 4096 4096 4096",
    "f32 f32 f32 ab ab 64 64 64",
    "f32 f32 f32 ab ba 129 255 513",
    "s8 s8 s32 ab ba 4096 4096 4096",
    "u8 s8 s8 ab ab 128 768 3072",
];

fn parse(text: &str) -> (Problem, Sizes) {
    let words: Vec<&str> = text.split(' ').collect();
    let operand = |dtype: &str, tag| {
        Operand::new(dtype.parse().unwrap(), if tag == "ab" { Order::RowMajor } else { Order::ColMajor })
    };
    let problem = Problem::new(operand(words[0], words[3]), operand(words[1], words[4]), operand(words[2], "ab"));
    let [m, k, n] = [5, 6, 7].map(|index| words[index].parse().unwrap());
    (problem, Sizes::dense(&problem, m, n, k))
}

fn ours(target: &Target, text: &str) -> (f64, Binary) {
    let (problem, sizes) = parse(text);
    let start = Instant::now();
    let binary = gemm::first_that_fits(target, &problem, &sizes, |desc| desc.generate()).unwrap();
    (start.elapsed().as_secs_f64() * 1e6, binary)
}

/// Microseconds and zebin bytes.
fn theirs(peer: &mut Child, text: &str) -> (f64, f64) {
    writeln!(peer.stdin.as_mut().unwrap(), "{text}").unwrap();
    let mut answer = String::new();
    BufReader::new(peer.stdout.as_mut().unwrap()).read_line(&mut answer).unwrap();
    let (time, bytes) = answer.trim().split_once(' ').expect("oneDNN gave no answer");
    (time.parse().unwrap(), bytes.parse().unwrap())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let target: Target = arguments.first().map_or("bmg", String::as_str).parse().unwrap();
    let mut peer = arguments.get(1).map(|program| {
        Command::new(program).args(&arguments[2..]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    });

    println!("{:<38}{:>9}{:>8}{:>11}{:>8}{:>8}", target.arch.name(), "ours µs", "KB", "oneDNN µs", "KB", "ratio");
    let mut log_ratios = Vec::new();
    for text in PROBLEMS {
        let rounds: Vec<_> =
            (0..ROUNDS).map(|_| (ours(&target, text), peer.as_mut().map(|peer| theirs(peer, text)))).collect();
        let time = median(rounds.iter().map(|round| round.0.0).collect());
        print!("{text:<38}{time:>9.0}{:>8.1}", rounds[0].0.1.bytes.len() as f64 / 1024.0);
        if let Some((_, bytes)) = rounds[0].1 {
            let their_time = median(rounds.iter().filter_map(|round| Some(round.1?.0)).collect());
            print!("{their_time:>11.0}{:>8.1}{:>8.1}", bytes / 1024.0, their_time / time);
            log_ratios.push((their_time / time).ln());
        }
        println!();
    }
    if let Some(mut peer) = peer {
        println!("geometric mean ratio: {:.1}", (log_ratios.iter().sum::<f64>() / log_ratios.len() as f64).exp());
        assert!(peer.wait().unwrap().success());
    }
}
