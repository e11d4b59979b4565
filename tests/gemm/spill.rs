//! Kernels that do not fit their registers, and so keep some in scratch memory.

use crate::case::{Case, simulator};
use crate::results::large_strategies;
use ngenrs::gemm::{Desc, Strategy};
use ngenrs::runtime::Kernel;

fn spills(desc: &Desc) -> bool {
    const MARK: &[u8] = b"type: scratch";
    desc.generate().is_ok_and(|binary| binary.bytes.windows(MARK.len()).any(|text| text == MARK))
}

/// A strategy near the desc's that spills, if there is one.
pub fn cramped(desc: &Desc) -> Option<Desc> {
    let strategy @ Strategy { tile: [m, n, k], registers, .. } = *desc.strategy();
    let fewer = (registers / 2).max(128);
    let variants = [([m, n, k], fewer), ([m, n, 2 * k], registers), ([m, n / 2, k], fewer), ([2 * m, n, k], registers)];
    let with = |(tile, registers)| Desc::new(*desc.target(), *desc.problem(), Strategy { tile, registers, ..strategy });
    variants.into_iter().filter_map(|variant| with(variant).ok()).find(spills)
}

pub fn kernels(product: &str) -> Vec<(Desc, Case)> {
    let found = large_strategies(product).step_by(5).filter_map(|(desc, case)| Some((cramped(&desc)?, case)));
    let found: Vec<_> = found.collect();
    assert!(found.len() >= 2, "only {} kernels spill", found.len());
    found
}

pub fn are_right(product: &str) {
    let device = simulator(product);
    for (desc, case) in kernels(product) {
        let case = Case { sizes: ngenrs::gemm::Sizes { m: 80, n: 80, ..case.sizes }, ..case };
        let outcome = Kernel::new(&device, &desc).and_then(|kernel| case.check(&kernel));
        outcome.unwrap_or_else(|error| panic!("{error}\nwith {}", desc.strategy()));
    }
    crate::general::with_spills(&device);
}
