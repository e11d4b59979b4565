//! GEMM on Xe: results in the simulator, Intel's tools as judges, and the selector.

mod case;
#[path = "../common/mod.rs"]
mod common;
mod faults;
mod general;
mod oracles;
mod results;
mod selection;
mod spill;
mod split;

/// Tests for each product: its name, IGA's name for its platform, and a shape if Intel's driver can enqueue for it.
macro_rules! products {
    ($($product:ident: $platform:literal $(, $shape:literal)?;)*) => {$(
        mod $product {
            use crate::{general, oracles, results, selection, spill, split};
            const NAME: &str = stringify!($product);

            #[test]
            fn results_match_the_reference() {
                results::match_the_reference(NAME);
            }

            #[test]
            fn problems_of_every_kind_are_right() {
                general::on_the_simulator(NAME);
            }

            #[test]
            fn quantized_loops_are_right() {
                general::quantized::all(&crate::case::simulator(NAME), if matches!(NAME, "pvc" | "bmg" | "dg2") { 30 } else { 10 });
            }

            #[test]
            fn every_quantized_entry_generates() {
                general::quantized::every_entry(NAME);
            }

            #[test]
            fn every_entry_of_every_kind_generates() {
                general::every_entry(NAME);
            }

            #[test]
            fn epilogues_of_every_kind_are_right() {
                general::epilogue::all(&crate::case::simulator(NAME), if matches!(NAME, "pvc" | "bmg" | "dg2") { 8 } else { 2 });
            }

            #[test]
            fn packed_operands_are_right() {
                general::packed::products(&crate::case::simulator(NAME), if matches!(NAME, "pvc" | "dg2") { 24 } else { 6 });
            }

            #[test]
            fn results_of_a_large_problems_kernel_are_right_at_other_sizes() {
                results::other_sizes(NAME);
            }

            #[test]
            fn results_of_any_strategy_that_generates_are_right() {
                results::any_strategy(NAME);
            }

            #[test]
            fn results_are_right_however_k_is_split() {
                split::any_split(NAME);
            }

            #[test]
            fn kernels_that_spill_are_right() {
                spill::are_right(NAME);
            }

            #[test]
            fn results_are_right_at_the_limits() {
                results::zero_scalars(NAME);
                results::long_integer_sums(NAME);
                results::rows_4_gb_apart(NAME);
            }

            #[test]
            fn every_selected_entry_generates() {
                selection::every_entry(NAME);
            }

            #[test]
            fn kernels_round_trip_through_iga() {
                oracles::round_trip(NAME, $platform);
            }

            $(#[test]
            fn the_driver_enqueues_every_kernel() {
                oracles::enqueue(concat!(stringify!($product), "::the_driver_enqueues_every_kernel"), NAME, $shape);
            })?
        }
    )*};
}

products! {
    skl: "9", "1x3x8";
    icllp: "11", "1x8x8";
    tgllp: "12p1", "1x6x16";
    xe_hp_sdv: "12p5";
    dg2: "12p71", "8x4x16";
    mtl: "12p71", "2x4x16";
    pvc: "12p72", "8x8x8";
    pvc_vg: "12p72";
    pvc_a0: "12p72";
    bmg: "2", "5x4x8";
    ptl: "3", "2x6x8";
    nvl_p: "3pxpc", "5x4x8";
    cri: "3pxpc", "4x8x8";
    cri_legacy: "3pxpc";
}
