//! nGEN as a second encoder. `scripts/check-ngen` builds `ngen_assemble.cpp`, which assembles our listing with it, and
//! runs this with that program's path in `NGENRS_NGEN`.
//!
//! Every bit that differs must be explained below. In each case IGA makes our bits, not nGEN's.

#[allow(dead_code)]
mod sample;

use ngenrs::xe::isa::{self, Branch, File, Inst, Opcode::*, Type};
use ngenrs::{Arch, Target};
use sample::{PRODUCTS, Sampler};
use std::{env, fs, ops::RangeInclusive, process::Command};

/// All but the forms that nGEN has no overload for.
fn can_assemble(target: &Target, inst: &Inst) -> bool {
    let immediate = inst.sources().iter().find(|source| source.is_immediate());
    match inst.opcode {
        Not | Bfrev | Frc | Rndu | Rndd | Rnde | Rndz | Fbh | Fbl | Cbit | Cmpn | Pln | Shfl => immediate.is_none(),
        Ror | Rol => immediate.is_none_or(|count| !count.ty.is_vector()),
        Smov => immediate.is_some(),
        // On Gen9 it takes no stride for a single lane, and writes a nop with options as if it had null sources.
        Nop => target.arch >= Arch::XeLp || inst.options == isa::Options::MANUAL_SCOREBOARD,
        _ => target.arch > Arch::Gen9 || inst.sources().len() < 3 || inst.dst.stride == 1,
    }
}

struct Difference {
    reason: &'static str,
    applies: fn(Arch, &Inst) -> bool,
    /// Where, before XeLP and from it on.
    bits: [&'static [RangeInclusive<u32>]; 2],
}

fn message(inst: &Inst) -> Option<isa::Message> {
    if let Send(message) = inst.opcode { Some(message) } else { None }
}

const DIFFERENCES: [Difference; 18] = [
    // The hardware ignores these bits.
    Difference {
        reason: "a single lane's destination stride: nGEN picks its own",
        applies: |_, inst| inst.lanes == 1 && inst.opcode.branch().is_none() && message(inst).is_none(),
        bits: [&[61..=62], &[48..=49]],
    },
    Difference {
        reason: "the regions of a single lane of madm",
        applies: |_, inst| inst.lanes == 1 && inst.opcode == Madm,
        bits: [&[], &[43..=43, 64..=64, 91..=91, 96..=96, 112..=112]],
    },
    Difference {
        reason: "nGEN gives nop and illegal null operands of type ud",
        applies: |_, inst| matches!(inst.opcode, Nop | Illegal),
        bits: [&[61..=61], &[37..=37, 41..=41, 48..=48, 89..=89, 116..=116]],
    },
    Difference {
        reason: "the regions and types of a branch's operands, before XeLP",
        applies: |_, inst| {
            matches!(
                inst.opcode.branch(),
                Some(Branch::Call | Branch::CallAbsolute | Branch::Return | Branch::Diverging)
            )
        },
        bits: [&[41..=43, 80..=86, 89..=91], &[]],
    },
    Difference {
        reason: "the region of a descriptor in a0, before XeLP",
        applies: |_, inst| message(inst).is_some_and(|message| message.indirect[0].is_some()),
        bits: [&[112..=112], &[]],
    },
    Difference {
        reason: "before XeLP, nGEN leaves its own mark of EOT in a spare bit",
        applies: |_, inst| message(inst).is_some_and(|message| message.ends_thread),
        bits: [&[47..=47], &[]],
    },
    // nGEN changes what it is given.
    Difference {
        reason: "nGEN makes the count of a rotation unsigned",
        applies: |_, inst| matches!(inst.opcode, Ror | Rol) && inst.src[1].is_immediate() && inst.src[1].ty.is_signed(),
        bits: [&[91..=91], &[90..=90]],
    },
    Difference {
        reason: "nGEN widens a word immediate for a 64-bit product",
        applies: |_, inst| {
            inst.opcode == Mul && inst.dst.ty.bytes() == 8 && inst.src[1].is_immediate() && inst.src[1].ty.bytes() == 2
        },
        bits: [&[], &[88..=89, 112..=127]],
    },
    Difference {
        reason: "nGEN forces NoMask on ret, and on brc and brd through a register",
        applies: |_, inst| {
            inst.masked && matches!(inst.opcode, Jump(Branch::Return | Branch::Converging | Branch::Diverging))
        },
        bits: [&[34..=34], &[31..=31]],
    },
    Difference {
        reason: "one lane of three sources on Gen9: IGA enables one channel of four, nGEN all channels of one",
        applies: |arch, inst| arch == Arch::Gen9 && inst.lanes == 1 && inst.sources().len() == 3,
        bits: [&[21..=22, 49..=54], &[]],
    },
    // nGEN loses what it is given.
    Difference {
        reason: "on Gen9, nGEN takes whether src2 is hf from src1",
        applies: |arch, inst| {
            arch == Arch::Gen9 && inst.opcode == Mad && (inst.src[1].ty == Type::HF) != (inst.src[2].ty == Type::HF)
        },
        bits: [&[35..=35], &[]],
    },
    Difference {
        reason: "on Gen11, nGEN drops a destination stride of 2 with three sources",
        applies: |arch, inst| arch == Arch::Gen11 && inst.sources().len() == 3 && inst.dst.stride == 2,
        bits: [&[49..=49], &[]],
    },
    Difference {
        reason: "nGEN drops bfn's condition",
        applies: |_, inst| matches!(inst.opcode, Bfn(_)) && inst.condition.is_some(),
        bits: [&[], &[44..=45]],
    },
    Difference {
        reason: "nGEN drops a scalar src1 of shfl",
        applies: |_, inst| inst.opcode == Shfl && inst.src[1].linear_stride(inst.lanes.into()) == Some(0),
        bits: [&[], &[116..=116]],
    },
    Difference {
        reason: "nGEN does not count bdpas as a DPAS: it drops Fwd, and pairs a distance with a token otherwise",
        applies: |_, inst| matches!(inst.opcode, Bdpas { .. }),
        bits: [&[], &[17..=17, 33..=33]],
    },
    Difference {
        reason: "nGEN has no a0.16 to a0.31",
        applies: |_, inst| {
            [&inst.dst].into_iter().chain(&inst.src).any(|it| it.file == File::Indirect && it.register_number() >= 16)
        },
        bits: [&[], &[43..=44, 46..=46, 96..=97, 122..=122]],
    },
    Difference {
        reason: "nGEN has no offset beside an extended descriptor in a0",
        applies: |_, inst| {
            message(inst).is_some_and(|it| !it.is_wide() && it.indirect[1].is_some() && it.extended != 0)
        },
        bits: [&[], &[35..=39, 43..=47, 64..=65, 96..=97, 124..=127]],
    },
    Difference {
        reason: "after Xe2, nGEN leaves src1's length out of an untyped message with a surface in a0",
        applies: |arch, inst| {
            arch > Arch::Xe2
                && message(inst).is_some_and(|it| !it.is_wide() && it.indirect[1].is_some() && it.shared_function == 15)
        },
        bits: [&[], &[99..=103]],
    },
];

impl Difference {
    fn mask(&self, arch: Arch, inst: &Inst) -> u128 {
        let bits = self.bits[usize::from(arch >= Arch::XeLp)].iter().cloned().flatten();
        if (self.applies)(arch, inst) { bits.fold(0, |mask, bit| mask | 1 << bit) } else { 0 }
    }
}

#[test]
fn ngen_makes_our_bytes_but_for_known_differences() {
    let program = env::var_os("NGENRS_NGEN").expect("scripts/check-ngen runs this test");
    let folder = tempfile::tempdir().unwrap();
    let [listing, binary] = ["listing", "binary"].map(|name| folder.path().join(name));
    let (mut counts, mut unexplained) = ([0; DIFFERENCES.len()], Vec::new());
    for (product, _) in PRODUCTS {
        let target: Target = product.parse().unwrap();
        let code = Sampler::new(target, 3, can_assemble).program(sample::count(100_000));
        fs::write(&listing, isa::listing(&target, &code)).unwrap();
        assert!(Command::new(&program).arg(target.arch.name()).args([&listing, &binary]).status().unwrap().success());
        let [ours, theirs] = [isa::encode(&target, &code).unwrap(), fs::read(&binary).unwrap()];
        let mut same = 0;
        for ((inst, ours), (_, theirs)) in sample::with_bits(&code, &ours).zip(sample::with_bits(&code, &theirs)) {
            let mut left = ours ^ theirs;
            same += usize::from(left == 0);
            for (difference, count) in DIFFERENCES.iter().zip(&mut counts) {
                let mask = if left == 0 { 0 } else { difference.mask(target.arch, inst) };
                *count += usize::from(left & mask != 0);
                left &= !mask;
            }
            if left != 0 {
                unexplained.push(format!("{product}: {}", sample::difference(&target, inst, ours, theirs)));
            }
        }
        println!("{product}: {same} of {} instructions are the same", ours.len() / isa::INSTRUCTION_BYTES);
    }
    DIFFERENCES.iter().zip(counts).for_each(|(difference, count)| println!("{count:6} {}", difference.reason));
    let step = unexplained.len() / 40 + 1;
    assert!(
        unexplained.is_empty(),
        "{} differ, such as {:#?}",
        unexplained.len(),
        unexplained.iter().step_by(step).collect::<Vec<_>>()
    );
}
