//! The register allocator, alone and beside emulation's temporaries.

use crate::rig::Rig;
use fastrand::Rng;
use ngenrs::xe::asm::{Bundle, Holding, RegisterAllocator};
use ngenrs::xe::isa::{Flag, Inst, Opcode, Operand, Type};
use ngenrs::{Arch, Error, Target};

fn allocator(arch: Arch, registers: u32) -> RegisterAllocator {
    RegisterAllocator::new(Target::new(arch).xe().unwrap(), registers).unwrap()
}

#[test]
fn nothing_is_given_out_twice_and_all_comes_back() {
    let mut rng = Rng::with_seed(2);
    for (arch, registers, grf_bytes) in [(Arch::Gen9, 128, 32), (Arch::XeHpc, 256, 64), (Arch::Xe3p, 512, 64)] {
        let mut allocator = allocator(arch, registers);
        let (mut is_held, mut held) = (vec![false; (registers * grf_bytes) as usize], Vec::new());
        for _ in 0..3000 {
            let (count, ty) = (rng.u32(1..20), rng.choice([Type::UB, Type::D, Type::Q]).unwrap());
            let taken = match rng.u32(..5) {
                0 | 1 => allocator.alloc_sub(ty, Bundle::ANY).map(|scalar| (scalar.offset(), ty.bytes())),
                2 => allocator
                    .alloc_range(count, Bundle::ANY)
                    .map(|first| (first * grf_bytes, count * grf_bytes))
                    .inspect_err(|_| {
                        let free: Vec<_> =
                            is_held.chunks(grf_bytes as usize).map(|bytes| !bytes.contains(&true)).collect();
                        assert!(free.windows(count as usize).all(|run| run.contains(&false)), "{count} were free");
                    }),
                _ if held.is_empty() => continue,
                _ => {
                    let (offset, bytes) = held.swap_remove(rng.usize(..held.len()));
                    allocator.release(Holding::Bytes { offset, bytes }).unwrap();
                    is_held[offset as usize..][..bytes as usize].fill(false);
                    continue;
                }
            };
            let Ok((offset, bytes)) = taken else { continue };
            let place = &mut is_held[offset as usize..][..bytes as usize];
            assert!(!place.contains(&true) && offset % bytes.min(8) == 0);
            place.fill(true);
            held.push((offset, bytes));
        }
        held.into_iter().for_each(|(offset, bytes)| allocator.release(Holding::Bytes { offset, bytes }).unwrap());
        assert_eq!((allocator.allocated_registers(), allocator.alloc_range(registers, Bundle::ANY)), (0, Ok(0)));
        assert!(matches!(allocator.alloc_sub(Type::D, Bundle::ANY), Err(Error::OutOfRegisters(_))));
    }
}

#[test]
fn a_hint_is_followed_while_it_can_be() {
    let wanted = Bundle { bank: Some(1), bundle: Some(3) };
    for (arch, registers) in [(Arch::XeHpg, [14, 15, 78, 79, 0]), (Arch::XeHpc, [7, 39, 71, 103, 0])] {
        let mut allocator = allocator(arch, 128);
        assert_eq!([(); 5].map(|()| allocator.alloc_range(1, wanted).unwrap()), registers);
    }
}

#[test]
fn flags_come_in_halves_and_wholes() {
    let mut allocator = allocator(Arch::XeLp, 128);
    assert_eq!([true, false, true].map(|is_half| allocator.alloc_flag(is_half).unwrap()), [Flag(0), Flag(2), Flag(1)]);
    assert!(matches!(allocator.alloc_flag(true), Err(Error::OutOfRegisters(_))));
    allocator.release(Holding::Flag { flag: Flag(2), is_half: false }).unwrap();
    assert_eq!(allocator.alloc_flag(true), Ok(Flag(2)));
}

#[test]
fn what_does_not_exist_is_refused() {
    let mut allocator = allocator(Arch::XeHpg, 256);
    allocator.claim(Holding::Registers { first: 200, count: 1 }).unwrap();
    let refusals = [
        (allocator.claim(Holding::Registers { first: u32::MAX, count: u32::MAX }), "past the last"),
        (allocator.claim(Holding::Flag { flag: Flag(4), is_half: true }), "no flag register f2"),
        (allocator.set_registers(512), "cannot have 512"),
        (allocator.set_registers(128), "r200 is held"),
    ];
    for (result, words) in refusals {
        assert!(matches!(&result, Err(Error::Invalid(message)) if message.contains(words)), "{result:?}");
    }
}

/// Registers up to `held` come from the allocator, and those from there to `named` are only named, after the product.
fn product_beside(held: u32, named: u32) -> ngenrs::Result<Vec<u8>> {
    let mut rig = Rig::new(&Target::new(Arch::XeHpg), |_| {});
    let numbers = rig.registers(128).typed(Type::UQ);
    rig.allocator.claim(Holding::Registers { first: 0, count: held }).unwrap();
    rig.emulate(Inst::new(Opcode::Mul, 8, numbers, [numbers, numbers.at(8)]))?;
    (held..named)
        .for_each(|register| rig.asm.op(Opcode::Mov, 8, Operand::grf(Type::UD, 32 * register), [Operand::number(0)]));
    let (zebin, listing) = rig.finish()?;
    let product = &listing[listing.find("mul").unwrap()..listing.rfind("mach").unwrap()];
    assert!((10..named).all(|register| !product.contains(&format!(" r{register}."))), "{product}");
    Ok(zebin)
}

#[test]
fn temporaries_avoid_what_the_kernel_holds_or_names() {
    product_beside(50, 118).unwrap();
    for (held, named) in [(128, 128), (20, 128)] {
        assert!(matches!(product_beside(held, named), Err(Error::OutOfRegisters(_))));
    }
}
