//! Bias and post-ops, from the flags to the checked result.

use crate::{Folder, Outcome, matmul};
use fastrand::Rng;

const GENERATIONS: [&str; 9] = ["gen9", "gen11", "xelp", "xehp", "xehpg", "xehpc", "xe2", "xe3", "xe3p"];
const TYPES: &str = "f32 f16 bf16 s32 s8 u8";
/// Those that may give NaN or infinities, which would hide the rest of a chain, follow one that prevents it.
const FUNCTIONS: &str = "abs clip:-1:2 clip_v2_dst:-2:1 elu:0.5 tanh+exp gelu_erf gelu_tanh hardsigmoid:0.2:0.5 \
                         hardswish:0.2:0.5 linear:0.5:-1:3 abs+linear:1:0.5+log logistic mish abs+pow:0.5:0.7 relu \
                         relu:0.1 round soft_relu:1 abs+sqrt tanh+square swish:1.5 tanh_dst";
const BINARY: &str = "add sub mul div min max eq ne lt le gt ge add sub mul add sub mul";

fn pick(rng: &mut Rng, words: &'static str) -> &'static str {
    rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}

fn step(rng: &mut Rng) -> String {
    let (dtype, mask, tag) = (pick(rng, TYPES), rng.u8(0..4), pick(rng, "ab ba"));
    match rng.u8(0..10) {
        0..4 => pick(rng, FUNCTIONS).into(),
        4 => pick(rng, "sum sum:0.5 sum:-2:3").into(),
        5 => format!("select:{dtype}.{mask}.{tag}:{}", rng.u8(1..4)),
        6 => format!("prelu:{mask}"),
        _ => format!("{}:{dtype}:{mask}:{tag}", pick(rng, BINARY)),
    }
}

fn problem(rng: &mut Rng) -> String {
    let chain: Vec<_> = (0..rng.usize(1..5)).map(|_| step(rng)).collect();
    let types = pick(rng, "f32 f16 bf16 f16:f16:f32 bf16:bf16:s8 s8:s8:f32 u8:s8:f16 s8:u8:s32");
    let scales =
        if types.contains("8:") { "src:common:0.0078125+wei:common:0.01" } else { pick(rng, " dst:common:0.3") };
    let [m, n, k] = ["1 2 7 24 33 64", "1 5 32 64 70 96", "0 3 16 32"].map(|sizes| pick(rng, sizes));
    format!(
        "--reset --dt={types} --dtag={} --bia-dt={} --bia_mask={} --attr-scales={scales} --attr-post-ops={} {m}x{k}:{k}x{n}\n",
        pick(rng, "ab ba"),
        pick(rng, "undef undef f32 bf16 s8"),
        rng.u8(0..4),
        chain.join("+")
    )
}

#[test]
fn seeded_chains_are_right_on_every_generation() {
    let mut rng = Rng::with_seed(5);
    for generation in GENERATIONS {
        let problems: String = (0..40).map(|_| problem(&mut rng)).collect();
        let line = format!("--device=sim:{generation} --batch=problems");
        Folder::new().write("problems", problems).matmul(&line).assert_all(40, "passed");
    }
}

/// A tile of 32 × 32 or more goes through such a chain in a loop.
#[test]
fn the_longest_chain_is_right_and_its_code_stays_short() {
    let links = "add:f32:3+gelu_erf+sub:bf16:1+mish+mul:f16:2+sum+min:s8:3:ba";
    let chain = [links; 4].join("+tanh+") + "+pow:0.25:5";
    for generation in GENERATIONS {
        let options = format!("--device=sim:{generation} --dt=f16:f16:f32 --attr-post-ops={chain}");
        matmul(&format!("{options} --dtag=ab,ba 45x16:16x80")).assert_all(2, "passed");
        let large = matmul(&format!("{options} --mode=I 4096x4096:4096x4096"));
        large.assert_all(1, "created");
        assert!(large.objects()[0]["instructions"].as_u64().unwrap() < 10_000, "{}", large.stdout);
    }
    let strategy = "--strategy=direct tile=32x32x16 group=1x1 stages=0 registers=256 access=block/block/block";
    let folder = Folder::new();
    let line = format!("matmul --json --device=sim:xe2 --dt=f16:f16:f32 --attr-post-ops={chain} 45x32:32x80");
    Outcome::of(folder.command(&line).arg(strategy)).assert_all(1, "passed");
}

#[test]
fn operands_take_any_mask_and_tag_under_batches() {
    let operands = "0 1 2 3 4 5 6 7:abc 7:cab 7:bca 5:cba 3:bca 6:any:1x1x9".replace(' ', ",add:f16:");
    matmul(&format!(
        "--attr-post-ops=add:f16:{operands} --bia-dt=f32 --bia_mask=5 3x5x8:1x8x6 3x5x8:3x8x6 0x5x8:1x8x6"
    ))
    .assert_all(39, "passed");
}

#[test]
fn a_sum_can_read_dst_as_another_type() {
    matmul("--dt=s8:s8:s8 --attr-post-ops=sum:0.25:0:u8 9x8:8x20").assert_all(1, "passed");
    matmul("--dt=s8:s8:s8 --attr-post-ops=sum:1:0:s32 2x2:2x2").assert_refused("unsupported", "reads dst of s8 as s32");
}

#[test]
fn operands_are_dumped_and_loaded() {
    let (folder, problem) = (Folder::new(), "--bia-dt=f16 --attr-post-ops=relu+select:f32.1+mul:s8:3:ba 5x4:4x7");
    folder.matmul(&format!("--dump=first {problem}")).assert_all(1, "passed");
    let names = "bias.npy dst.npy kernel.zebin post_op_1.npy post_op_1_condition.npy post_op_2.npy src.npy wei.npy";
    assert_eq!(folder.names("first").join(" "), names);

    let read = |name: &str| std::fs::read(folder.0.path().join(name)).unwrap();
    folder.write("given/post_op_2.npy", read("first/post_op_1_condition.npy"));
    folder.matmul(&format!("--load=given --dump=second {problem}")).assert_all(1, "passed");
    assert_eq!(read("second/post_op_2.npy"), read("given/post_op_2.npy"));
    assert_ne!(read("second/dst.npy"), read("first/dst.npy"));
    folder.write("given/bias.npy", read("first/post_op_1.npy"));
    folder.matmul(&format!("--load=given {problem}")).assert_refused("invalid", "bias.npy");
}

#[test]
fn bad_chains_are_refused_by_name() {
    let refused = |chain: &str, status, cause| {
        matmul(&format!("--attr-post-ops={chain} 2x2:2x2")).assert_refused(status, cause);
    };
    refused("clip:2:1", "invalid", "is above beta");
    refused("soft_relu", "invalid", "divides by its alpha");
    refused("add", "invalid", "needs its operand's type");
    refused("add:f32:3:abab", "invalid", "each of the problem's 2 axes once");
    refused("sum:1:0.5", "invalid", "zero point");
    refused("add:f32:3:ab:1x1", "invalid", "post_op_0's elements overlap");
    refused(&["relu"; 33].join("+"), "unsupported", "at most 32 post-ops");
    refused(&["add:f32"; 17].join("+"), "unsupported", "at most 16 operands");
}
