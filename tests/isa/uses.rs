//! What the scoreboard asks of an instruction: the registers that it uses, and where it runs.

use crate::parse;
use ngenrs::Target;
use ngenrs::xe::isa::{ANY_REGISTER, Inst, Pipe::*, Unit, Unit::*};

fn parsed(product: &str, text: &str) -> (Target, u32, Inst) {
    let target: Target = product.parse().unwrap();
    (target, target.xe().unwrap().grf_bytes, parse::line(&target, text).unwrap())
}

#[test]
fn footprints_cover_what_is_read_and_written() {
    // The first byte and the length, for the destination and each source.
    let any = (0, ANY_REGISTER.end);
    let cases = [
        ("dg2", "add (8|M0) r1.1<2>:w r2<8;2,1>:w 1:w", [(34, 30), (64, 52), (0, 0), (0, 0)]),
        ("dg2", "mov (8|M0) r1:d r[a0.2]<1,0>:d", [(32, 32), any, (0, 0), (0, 0)]),
        ("dg2", "dpasw.8x8 (8|M0) r0:f r8:f r16:hf r24:hf", [(0, 256), (256, 256), (512, 256), (768, 128)]),
        ("pvc", "dpas.8x2 (16|M0) r0:d null:d r16:s4 r24:b", [(0, 128), (0, 0), (1024, 256), (1536, 64)]),
        ("pvc", "dpas.8x2 (16|M0) r0:d r2:d r16:b r24:u2", [(0, 128), (128, 128), (1024, 512), (1536, 16)]),
        ("cri", "mullh (8|M0) r1:ud r4:ud r5<0>:ud", [(64, 96), (256, 32), (320, 4), (0, 0)]),
        ("ptl", "send.ugm (16|M0) r1 r[s0.2] 0x0 0x04200000", [(64, 128), any, (0, 0), (0, 0)]),
        ("skl", "call (2|M0) r1.2 r3.1", [(40, 8), (100, 4), (0, 0), (0, 0)]),
    ];
    for (product, text, expected) in cases {
        let (_, grf_bytes, inst) = parsed(product, text);
        assert_eq!(inst.footprints(grf_bytes).map(|bytes| (bytes.start, bytes.end - bytes.start)), expected, "{text}");
    }
}

#[test]
fn architecture_registers_are_seen_whether_named_or_not() {
    let (acc0, s0, a0, control) = (1 << 8, 1 << 16, 1 << 24, 1 << 25);
    let cases = [
        ("pvc", "(f1.0) cmp (32|M0) (lt)f1.0 null:w r1:w r2:w", 0b1100, 0b1100),
        ("pvc", "(f1.0) mov (16|M16) r1:w f3.1<0>:uw", 0b1000_1000, 0),
        ("pvc", "sel (16|M0) (lt)f0.0 r1:d r2:d r3:d", 0, 0),
        ("dg2", "addc (16|M0) r2:ud r4:ud r6:ud", 0, 3 * acc0),
        ("dg2", "mac (8|M0) acc2:f r4:f r6:f", acc0, 4 * acc0),
        ("dg2", "mov (8|M0) r[a0.1]:d cr0<0>:ud", a0 | control, 0),
        ("dg2", "send.dc1 (8|M0) r1 r2 null:0 0x0 a0.0", a0, 0),
        ("cri", "sendg.ugm (16|M0) r1 r2:1 null:0 s0.8 s0.24 0x0", 0b1010 * s0, 0),
    ];
    for (product, text, reads, writes) in cases {
        let (_, grf_bytes, inst) = parsed(product, text);
        let uses = inst.arf_uses(grf_bytes);
        assert_eq!((uses.reads.bits(), uses.writes.bits()), (reads, writes), "{text}");
    }
}

#[test]
fn each_generation_has_its_own_pipes() {
    let cases = [
        ("tgllp", "add (8|M0) r1:f r2:f r3:f", InOrder(All)),
        ("xe_hp_sdv", "mov (4|M0) r1<2>:d r2:q", InOrder(Long)),
        ("pvc", "mov (4|M0) r1:q r2:q", InOrder(Int)),
        ("pvc", "mov (4|M0) r1<2>:f r2:df", InOrder(Float)),
        ("mtl", "mov (4|M0) r1<2>:f r2:df", SharedMath),
        ("dg2", "math.inv (8|M0) r1:f r2:f", SharedMath),
        ("pvc", "math.inv (8|M0) r1:f r2:f", InOrder(Math)),
        ("ptl", "mov (8|M0) r1:f r2:d", InOrder(Float)),
        ("cri", "mov (8|M0) r1:f r2:d", InOrder(Int)),
        ("ptl", "mov (1|M0) s0:uq 0x1:uq", InOrder(Scalar)),
        ("bmg", "goto (16|M0) L0 L0", Unit::None),
    ];
    for (product, text, unit) in cases {
        let (target, _, inst) = parsed(product, text);
        assert_eq!(inst.unit(&target), unit, "{product}: {text}");
    }
}
