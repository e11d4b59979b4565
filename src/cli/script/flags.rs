//! The table of benchdnn's flags. The command line and batch files both read it.

/// A flag that describes a problem.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Types,
    SrcTag,
    WeiTag,
    DstTag,
    Strides,
    Offsets,
    RuntimeDims,
    BiasType,
    BiasMask,
    Scales,
    ZeroPoints,
    Reductions,
    PostOps,
    MathMode,
    AccumulationMode,
    RoundingMode,
    Deterministic,
    Dropout,
    Encoding,
    Grouped,
}

impl Key {
    pub fn name(self) -> &'static str {
        FLAGS.iter().find(|flag| flag.effect == Effect::Set(self)).expect("every key has a row").name
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Set(Key),
    Reset,
    Batch,
    Match,
    Start,
    Mode,
    /// These values change nothing. Any other is refused, with this advice.
    Only(&'static [&'static str], &'static str),
    /// It steers benchdnn's own harness, or asks for what always holds here.
    Nothing,
}

pub struct Flag {
    pub name: &'static str,
    /// The form of its value, if it takes one.
    pub value: Option<&'static str>,
    pub effect: Effect,
    /// Empty for a flag that `--help` leaves out.
    pub help: &'static str,
}

const fn flag(name: &'static str, value: &'static str, effect: Effect, help: &'static str) -> Flag {
    Flag { name, value: if value.is_empty() { None } else { Some(value) }, effect, help }
}

const fn harness(name: &'static str) -> Flag {
    flag(name, "VALUE", Effect::Nothing, "")
}

const QUANTIZATION: &str = "ARG:POLICY[:VALUE][:TYPE[:GROUPS]][+...]";

pub static FLAGS: &[Flag] = {
    use {Effect::*, Key::*};
    &[
        flag("dt", "SRC[:WEI:DST]", Set(Types), "Data types, such as f16 or u8:s8:s32 [default: f32]"),
        flag("stag", "TAG", Set(SrcTag), "Order of src's axes in memory, slowest first: ab, ba, acb, abx, any"),
        flag("wtag", "TAG", Set(WeiTag), "The same for wei"),
        flag("dtag", "TAG", Set(DstTag), "The same for dst"),
        flag("strides", "SRC:WEI:DST", Set(Strides), "Strides in elements, in place of tags, such as 64x1::128x1"),
        flag("offsets", "SRC:WEI:DST", Set(Offsets), "Start each tensor this many elements into its buffer"),
        flag("runtime_dims_masks", "SRC:WEI", Set(RuntimeDims), "Choose the kernel without these axes' sizes"),
        flag("bia-dt", "TYPE", Set(BiasType), "Add a bias of this type"),
        flag("bia_dt", "TYPE", Set(BiasType), ""),
        flag("bia_mask", "MASK", Set(BiasMask), "The axes along which the bias varies [default: 2]"),
        flag("attr-scales", QUANTIZATION, Set(Scales), "Multiply src and wei; divide dst"),
        flag("attr-zero-points", QUANTIZATION, Set(ZeroPoints), "Subtract from src and wei; add to dst"),
        flag("attr-precomputed-reductions", QUANTIZATION, Set(Reductions), "Give the kernel src's sums along k"),
        flag("attr-post-ops", "STEP[+...]", Set(PostOps), "Such as sum, relu or add:f32:per_oc"),
        flag("attr-fpmath", "MODE[:true]", Set(MathMode), "Allow inputs to be rounded to tf32, bf16, f16 or any"),
        flag("attr-acc-mode", "MODE", Set(AccumulationMode), "strict, relaxed, any, f32, s32 or f16"),
        flag("attr-rounding-mode", "dst:stochastic", Set(RoundingMode), "Round dst up or down at random"),
        flag("attr-deterministic", "BOOL", Set(Deterministic), ""),
        flag("batch", "FILE", Batch, "Read flags and problems from a file, or the products of an ONEDNN_VERBOSE log"),
        flag("match", "REGEX", Match, "Run only the problems whose text matches"),
        flag("start", "N", Start, "Skip the first N problems"),
        flag("reset", "", Reset, "Restore the defaults of the problem flags"),
        flag("attr-dropout", "PROBABILITY", Set(Dropout), ""),
        flag("encoding", "SRC:WEI:DST", Set(Encoding), ""),
        flag("grouped", "GROUPS", Set(Grouped), ""),
        flag("mode", "MODE", Mode, ""),
        flag("engine", "KIND", Only(&["cpu", "gpu", "cpu:0", "gpu:0"], "choose a device with --device"), ""),
        flag("buffer-prefix", "PREFIX", Only(&[], "give tensors as .npy files with --load"), ""),
        flag("cold-cache", "MODE", Only(&["none"], "kernels are timed with warm caches"), ""),
        flag("num-streams", "N", Only(&["1"], "kernels are timed on one queue"), ""),
        flag("matmul", "", Nothing, ""),
        harness("allow-enum-tags-only"),
        harness("attr-same-pd-check"),
        harness("attr-scratchpad"),
        harness("canonical"),
        harness("check-ref-impl"),
        harness("cpu-isa-hints"),
        harness("ctx-exe"),
        harness("ctx-init"),
        harness("execution-mode"),
        harness("fast-ref"),
        harness("fast-ref-gpu"),
        harness("fix-times-per-prb"),
        harness("global-impl"),
        harness("global-skip-impl"),
        harness("impl"),
        harness("max-ms-per-prb"),
        harness("mem-check"),
        harness("memory-kind"),
        harness("mode-modifier"),
        harness("perf-template"),
        harness("repeats-per-prb"),
        harness("skip-impl"),
        harness("stream-kind"),
        harness("summary"),
        harness("verbose"),
    ]
};

/// The row of a flag that is spelled with its dashes.
pub fn find(spelling: &str) -> Option<&'static Flag> {
    static SHORT_VERBOSE: Flag = flag("verbose", "", Effect::Nothing, "");
    if spelling.strip_prefix("-v").is_some_and(|level| level.parse::<u32>().is_ok()) {
        return Some(&SHORT_VERBOSE);
    }
    FLAGS.iter().find(|flag| spelling.strip_prefix("--") == Some(flag.name))
}
