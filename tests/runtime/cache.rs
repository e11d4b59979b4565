//! The cache keeps kernels, no more than its capacity, and serves many threads.

use super::{PROBLEM, buffer_of, desc, values_of};
use ngenrs::gemm::Sizes;
use ngenrs::runtime::{Arguments, Cache, Device, Kernel};
use ngenrs::{Error, Target};
use std::{ptr, thread};

fn is_same(a: &Kernel, b: &Kernel) -> bool {
    ptr::eq(a.binary(), b.binary())
}

#[test]
fn keeps_as_many_kernels_as_its_capacity_and_no_more() {
    let device = Device::default();
    let powers = || (0..7).map(|power| 1 << power);
    let strategies = powers().flat_map(|band| (0..12).map(move |ahead| (band, ahead)));
    let descs: Vec<_> = strategies
        .map(|(band, ahead)| desc(&device, &format!("direct tile=1x16x8 band={band} prefetch={ahead}")))
        .collect();
    for capacity in [2, 3, 70] {
        let cache = Cache::new(&device, capacity).unwrap();
        for (index, desc) in descs.iter().enumerate().take(capacity + 5) {
            assert!(is_same(&cache.kernel(desc).unwrap(), &cache.kernel(desc).unwrap()), "capacity {capacity}");
            assert_eq!(cache.kernel_count(), capacity.min(index + 1));
        }
    }
}

#[test]
fn running_out_of_registers_is_reported_every_time() {
    let cache = Cache::new(&Device::default(), 4).unwrap();
    let too_large = desc(cache.device(), "direct tile=64x64x8");
    for _ in 0..2 {
        assert!(matches!(cache.kernel(&too_large), Err(Error::OutOfRegisters(_))));
    }
    assert_eq!(cache.kernel_count(), 0);
}

#[test]
fn threads_share_one_kernel_and_each_gets_its_own_result() {
    let device = Device::default();
    let cache = Cache::new(&device, 4).unwrap();
    let sizes = Sizes::dense(&PROBLEM, 20, 20, 20);
    let ones = buffer_of(&device, &[1.0; 400]);
    let work = |thread: u8| {
        let c = buffer_of(&device, &[0.0; 400]);
        let alpha = f32::from(thread) + 2.0;
        let arguments = Arguments { alpha, beta: 1.0, ..Arguments::new(sizes, [&ones, &ones, &c]) };
        let kernel = cache.select(&PROBLEM, &arguments).unwrap();
        for _ in 0..10 {
            assert!(cache.gemm(&PROBLEM, &arguments).unwrap().unwrap().instructions > 0);
        }
        assert_eq!(values_of(&c), [200.0 * alpha; 400]);
        kernel
    };
    let kernels = thread::scope(|scope| [0, 1, 2, 3].map(|n| scope.spawn(move || work(n))).map(|t| t.join().unwrap()));
    assert!(kernels.iter().all(|kernel| is_same(kernel, &kernels[0])));
}

#[test]
fn a_call_with_nothing_to_do_or_a_refused_one_makes_no_kernel() {
    let device = Device::default();
    let cache = Cache::new(&device, 4).unwrap();
    let (empty, full) = (buffer_of(&device, &[]), buffer_of(&device, &[0.0; 64]));
    let gemm = |m, buffers| cache.gemm(&PROBLEM, &Arguments::new(Sizes::dense(&PROBLEM, m, 8, 8), buffers));
    assert_eq!(gemm(0, [&empty, &full, &empty]), Ok(Some(Default::default())));
    assert!(matches!(gemm(0, [&empty, &empty, &empty]), Err(Error::Invalid(_))));
    assert!(matches!(gemm(8, [&full, &full, &full]), Err(Error::Invalid(_))));
    assert_eq!(cache.kernel_count(), 0);
}

/// Intel's driver would load each of these, because it compares only the generation.
#[test]
fn a_kernel_for_another_product_is_refused() {
    let target = |name: &str| name.parse::<Target>().unwrap();
    let later = Target { release: 12, ..target("cri") };
    for (wanted, present) in [(target("mtl"), "dg2"), (target("dg2"), "arl"), (target("arl"), "mtl"), (later, "cri")] {
        let desc = desc(&Device::simulator(wanted).unwrap(), "direct tile=8x16x8");
        let refusal = Kernel::new(&Device::simulator(target(present)).unwrap(), &desc).unwrap_err();
        assert!(refusal.to_string().starts_with("the kernel is for"), "{refusal}");
    }
}

/// As IGC's have it.
#[test]
fn a_zebin_names_its_abi() {
    for (device, version) in [("sim:bmg", 1), ("sim:cri", 2)] {
        assert_eq!(desc(&device.parse().unwrap(), "direct tile=8x16x8").generate().unwrap().bytes[8], version);
    }
}
