//! Removes IGC's scoreboard annotations one at a time. The simulator must stop exactly where the second judge finds a
//! conflict that nothing else orders, and so each one that it lets pass is shown to be redundant in this launch.

use crate::compiled::{buffer, kernel, section, small_launch, zebin};
use crate::listing::{self, has_hazard};
use ngenrs::Error;
use ngenrs::sim::Event;
use std::collections::{BTreeMap, BTreeSet};

#[test]
fn each_removed_annotation_is_caught_or_redundant() {
    let (mut caught, mut redundant) = (0, 0);
    for (product, platform) in [("pvc", "12p72"), ("bmg", "2")] {
        let Some(zebin) = zebin(product) else { return };
        for name in ["ids", "collatz", "scan", "divide", "functions", "product"] {
            let code = section(zebin, &format!(".text.{name}"));
            let Some(mut listing) = listing::read(platform, &zebin[code.clone()]) else { return };
            let launch = small_launch(name, &buffer(&[0; 1024]));
            let mut traces = BTreeMap::<usize, Vec<_>>::new();
            let mut record =
                |event: &Event| traces.entry(event.thread).or_default().push((event.address, event.enabled != 0));
            kernel(zebin, name).observe(&launch, &[[0; 3]], &mut record).unwrap();
            assert!(!traces.values().any(|trace| has_hazard(&listing, trace)), "{name} on {product} as compiled");

            for address in traces.values().flatten().map(|step| step.0).collect::<BTreeSet<_>>() {
                let annotations = std::mem::take(&mut listing.get_mut(&address).unwrap().annotations);
                if annotations.is_empty() {
                    continue;
                }
                let mut mutant = zebin.to_vec();
                let bytes = &mut mutant[code.start + address as usize..];
                (bytes[1], bytes[2]) = (0, bytes[2] & !3);
                let is_caught = match kernel(&mutant, name).run(&launch) {
                    Ok(_) => false,
                    Err(Error::Fault(report)) if report.contains("missing scoreboard dependency") => true,
                    Err(other) => panic!("{other}"),
                };
                let is_needed = traces.values().any(|trace| has_hazard(&listing, trace));
                assert_eq!(is_caught, is_needed, "{name} on {product}, {address:#x}: {}", listing[&address].text);
                *if is_caught { &mut caught } else { &mut redundant } += 1;
                listing.get_mut(&address).unwrap().annotations = annotations;
            }
        }
    }
    println!("{caught} were caught, and {redundant} are redundant");
    assert!(caught + redundant >= 1000 && caught > redundant, "{caught} caught, {redundant} redundant");
}
