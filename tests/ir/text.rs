//! The text form: it parses back, it names the line of an error, and no text makes the library panic.

use crate::random::Program;
use crate::{gemms, interpreter, kernel};
use fastrand::Rng;
use ngenrs::ir::Kernel;
use ngenrs::{Error, Target, backend};

#[test]
fn random_programs_parse_back() {
    for program in (0..60).map(|seed| Program::new(seed, true)) {
        let text = program.kernel.to_string();
        let parsed: Kernel = text.parse().unwrap();
        assert_eq!(parsed.to_string(), text);
        assert!(interpreter::run(&parsed, &program.launch) == interpreter::run(&program.kernel, &program.launch));

        let optimized = backend::optimize(&"pvc".parse().unwrap(), &parsed).unwrap().to_string();
        assert_eq!(optimized.parse::<Kernel>().unwrap().to_string(), optimized);
    }
}

#[test]
fn gemms_parse_back_to_the_same_binaries() {
    for desc in gemms() {
        let built = desc.build().unwrap();
        let [first, second] = [&built, &built.to_string().parse().unwrap()]
            .map(|kernel| backend::compile(desc.target(), kernel, None).unwrap());
        assert!(first == second, "{}", desc.strategy());
    }
}

#[test]
fn the_manuals_kernel_compiles_everywhere() {
    let manual = include_str!("../../docs/ir.md");
    let text =
        manual.split("```").find_map(|block| block.strip_prefix("text\n").filter(|text| text.starts_with("kernel ")));
    let kernel: Kernel = text.unwrap().parse().unwrap();
    for (_, target) in Target::products() {
        backend::compile(&target, &kernel, None).unwrap();
    }
}

#[test]
fn an_editors_habits_change_nothing() {
    let clean = Program::new(1, true).kernel.to_string();
    let saved = format!("\u{feff}# a comment\r\n\r\n{}", clean.replace(' ', "\t ").replace('\n', " # = %0\r\n"));
    assert_eq!(saved.trim_end().parse::<Kernel>().unwrap().to_string(), clean);
}

#[test]
fn constants_keep_their_bits() {
    for constant in ["-0.0:f32", "1e-45:f32", "-inf:f16", "0x7fc1:bf16", "-128:s8", "18446744073709551615:u64"] {
        let text = kernel(&format!("store_vector {constant} global %p")).unwrap().to_string();
        assert!(text.contains(constant), "{text}");
    }
}

#[test]
fn an_error_names_its_line() {
    for (body, message) in [
        ("%a s32 = plus %n %n", "line 8: expected an operation, but found 'plus'"),
        (
            ";;%a s32 = add %n",
            "line 10: expected a value that has been defined, or a constant such as 1:s32, but the line ends",
        ),
        ("%a s32 = add %n %n %n", "line 8: expected the end of the line, but found '%n'"),
        ("%a s32 = add %a %n", "but found '%a'"),
        ("%a s8 = move 128:s8", "but found '128:s8'"),
        ("%a f16 = move 1e9:f16", "but found '1e9:f16'"),
        ("%n s32 = iota", "line 8: %n is defined twice"),
        ("%a = iota", "line 8: expected a type"),
        ("iota", "line 8: 'iota' gives a result"),
        ("%a s32 = barrier", "line 8: 'barrier' gives no result"),
        ("simd 16", "line 8: 'simd' must come before"),
        ("tile t0 f32 rows 0:1 cols", "line 8: each axis has at most 4 modes"),
        ("fence;while;fence", "line 9: while: it has not been ended"),
    ] {
        let error = kernel(body).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    for (text, message) in
        [("", "line 1: the text has no kernel"), ("\nkernel a;b", "line 2: the kernel's name must be")]
    {
        assert!(text.parse::<Kernel>().unwrap_err().to_string().starts_with(message));
    }
}

fn damaged(rng: &mut Rng, text: &str) -> String {
    const WORDS: &str = "0 1 3 64 128 255 32768 65536 2147483647 4294967295 -1 0:s32 -2147483648:s32 true 1:0 3:5 65536:65536 \
        f32x3 s64x64 bool boolx16 u8 é \0 = % var else end_if while barrier shared mask";
    let mut lines: Vec<Vec<&str>> = text.lines().map(|line| line.split_whitespace().collect()).collect();
    for _ in 0..rng.u32(1..3) {
        let [line, other] = [(); 2].map(|()| rng.usize(..lines.len()));
        let place = rng.usize(..lines[line].len());
        let initial = lines[line][place].chars().next();
        let is_alike =
            |word: &&str| word.chars().next().map(|first| first.is_numeric()) == initial.map(char::is_numeric);
        let found = lines[other..].iter().flatten().find(|word| word.chars().next() == initial).copied();
        match rng.u32(..8) {
            0 => lines.swap(line, other),
            1 => lines[line] = lines[other].clone(),
            2 => lines[line].truncate(place + 1),
            3..6 => lines[line][place] = rng.choice(WORDS.split(' ').filter(is_alike).collect::<Vec<_>>()).unwrap(),
            _ => lines[line][place] = found.unwrap_or("%0"),
        }
    }
    lines.iter().map(|words| words.join(" ") + "\n").collect()
}

#[test]
fn damaged_text_is_refused_by_its_line_or_compiles() {
    let (mut rng, mut accepted) = (Rng::with_seed(1), 0);
    let targets: Vec<Target> = ["skl", "dg2", "bmg", "h100"].iter().map(|product| product.parse().unwrap()).collect();
    let programs = (0..30).map(|seed| (Program::new(seed, false).kernel, targets[seed as usize % targets.len()]));
    let rounds = std::env::var("NGENRS_IR_DAMAGES").map_or(40, |rounds| rounds.parse().unwrap());
    for (kernel, target) in programs.chain(gemms().map(|desc| (desc.build().unwrap(), *desc.target()))) {
        let clean = kernel.to_string();
        for text in (0..rounds).map(|_| damaged(&mut rng, &clean)) {
            match text.parse::<Kernel>() {
                Ok(kernel) => {
                    accepted += 1;
                    let outcome = backend::compile(&target, &kernel, None);
                    assert!(!matches!(outcome, Err(Error::Runtime(_))), "{outcome:?}");
                }
                Err(error) => assert!(error.to_string().starts_with("line "), "{error}"),
            }
        }
    }
    assert!(accepted > rounds, "only {accepted} texts reached the back ends");
}
