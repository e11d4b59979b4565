//! Operations across the lanes of a sub-group, at each SIMD width.

use super::case::{Case, Item, case, case_on};
use half::f16;

pub const LOCAL_BLOCK_IO: &str = "cl_intel_subgroup_local_block_io";

fn sum(values: &[i32]) -> i32 {
    values.iter().fold(0, |sum, &value| sum.wrapping_add(value))
}

pub fn cases() -> Vec<Case> {
    let at_each_width = [8, 16, 32].into_iter().flat_map(|width| [shuffles(width), scans(width)]);
    // Not every generation has block messages at SIMD32.
    let at_some = [block_io(8), block_io(16), divergent_votes(16), divergent_votes(32)];
    at_each_width.chain(at_some).chain(other_types()).collect()
}

fn shuffles(width: usize) -> Case {
    case(
        "shuffles",
        "const uint width = get_max_sub_group_size();
         r[0] = sub_group_shuffle(a, b % width); r[1] = sub_group_shuffle_xor(a, 5); r[2] = sub_group_broadcast(a, 3);
         r[3] = sub_group_broadcast(a, results); r[4] = intel_sub_group_shuffle_down(a, b, c % width);
         r[5] = intel_sub_group_shuffle_up(b, a, 2u); r[6] = get_sub_group_id() * 100 + LANE;",
        move |item: Item<u32>| {
            let (a, lane) = item.peers(width);
            let b = &item.input[256 + item.i - lane..][..width];
            let (down, up) = ([a, b].concat()[lane + item.c as usize % width], [b, a].concat()[width + lane - 2]);
            [a[item.b as usize % width], a[lane ^ 5], a[3], a[7], down, up, (item.i % 64 / width * 100 + lane) as u32]
        },
    )
    .simd(width)
}

fn scans(width: usize) -> Case {
    case(
        "scans",
        "r[0] = sub_group_reduce_add(a); r[1] = sub_group_reduce_min(a); r[2] = sub_group_reduce_max((uint)a);
         r[3] = sub_group_scan_inclusive_add(a); r[4] = sub_group_scan_exclusive_max(a);
         r[5] = sub_group_clustered_reduce_add(a, 4);
         r[6] = !!sub_group_any(a % 16 == 1) + 2 * !!sub_group_all(a % 16);",
        move |item: Item<i32>| {
            let (a, lane) = item.peers(width);
            [
                sum(a),
                *a.iter().min().unwrap(),
                *a.iter().max_by_key(|&&value| value as u32).unwrap(),
                sum(&a[..=lane]),
                a[..lane].iter().fold(i32::MIN, |most, &value| most.max(value)),
                sum(item.peers(4).0),
                i32::from(a.iter().any(|value| value % 16 == 1)) + 2 * i32::from(a.iter().all(|value| value % 16 != 0)),
            ]
        },
    )
    .simd(width)
}

fn divergent_votes(width: usize) -> Case {
    case(
        "divergent_votes",
        "if (a & 1) {
             r[0] = sub_group_ballot(a & 2).x; r[1] = sub_group_non_uniform_reduce_add(a);
             r[2] = sub_group_broadcast_first(a); r[3] = !!sub_group_elect();
         } else {
             r[0] = sub_group_ballot(1).x; r[1] = sub_group_non_uniform_scan_inclusive_add(a); r[2] = r[3] = -1;
         }",
        move |item: Item<i32>| {
            let (a, lane) = item.peers(width);
            let active: Vec<_> = (0..width).filter(|&other| a[other] & 1 == item.a & 1).collect();
            let mask = |bits| active.iter().filter(|&&at| a[at] & bits == bits).fold(0, |mask, at| mask | 1 << at);
            let sum_to = |last| sum(&active.iter().filter(|&&at| at <= last).map(|&at| a[at]).collect::<Vec<_>>());
            match item.a & 1 {
                1 => [mask(2), sum_to(width), a[active[0]], (lane == active[0]).into()],
                _ => [mask(0), sum_to(lane), -1, -1],
            }
        },
    )
    .simd(width)
}

/// Each sub-group moves blocks in which a lane's elements are a sub-group's width apart.
fn block_io(width: usize) -> Case {
    case(
        "block_io",
        "local uint shared[128] __attribute__((aligned(16)));
         const uint first = i - LANE; local uint *own = shared + 2 * (id - LANE);
         const uint4 words = intel_sub_group_block_read4(in + first);
         const ushort2 shorts = intel_sub_group_block_read_us2((global const ushort *)(in + first));
         const uchar4 bytes = intel_sub_group_block_read_uc4((global const uchar *)(in + first));
         intel_sub_group_block_write2(own, words.wz);
         sub_group_barrier(CLK_LOCAL_MEM_FENCE);
         const uint2 read_back = (uint2)(own[LANE ^ 1], intel_sub_group_block_read2(own).y);
         const uint8 all = (uint8)(words, as_uint(shorts), as_uint(bytes), read_back);
         intel_sub_group_block_write8(out + 8 * first, all);",
        move |Item::<u32> { i, input, .. }| {
            let words = &input[i / width * width..];
            let bytes: Vec<_> = words[..width].iter().flat_map(|word| word.to_le_bytes()).collect();
            let value = move |at: usize| match (at / width, at % width) {
                (0..4, _) => words[at],
                (4, lane) => u32::from_le_bytes([0, 1, 2 * width, 2 * width + 1].map(|byte| bytes[2 * lane + byte])),
                (5, lane) => u32::from_le_bytes([0, 1, 2, 3].map(|element| bytes[element * width + lane])),
                (6, lane) => words[3 * width + (lane ^ 1)],
                (_, lane) => words[2 * width + lane],
            };
            (0..8).map(|result| value(i % width * 8 + result)).collect::<Vec<_>>()
        },
    )
    .simd(width)
    .needs(LOCAL_BLOCK_IO)
}

fn other_types() -> [Case; 2] {
    [
        case(
            "long_and_byte_lanes",
            "r[0] = sub_group_shuffle(a, b % 16); r[1] = sub_group_scan_inclusive_add(a);
             r[2] = sub_group_reduce_max(a);
             r[3] = sub_group_shuffle((uchar)a, c % 16); r[4] = sub_group_reduce_add((ushort)a);",
            |item: Item<u64>| {
                let (a, lane) = item.peers(16);
                let sum = |values: &[u64]| values.iter().fold(0u64, |sum, &value| sum.wrapping_add(value));
                let picked = [item.b, item.c].map(|lane| a[lane as usize % 16]);
                [picked[0], sum(&a[..=lane]), *a.iter().max().unwrap(), picked[1] & 0xff, sum(a) & 0xffff]
            },
        )
        .simd(16),
        // Small whole numbers, whose sums do not depend on the order.
        case_on(
            "float_lanes",
            |bits| (bits % 61) as f32 - 30.0,
            "r[0] = sub_group_reduce_add(a); r[1] = sub_group_scan_inclusive_min(a);
             r[2] = sub_group_scan_exclusive_add((half)a);",
            |item| {
                let (a, lane) = item.peers(32);
                let before = a[..lane].iter().map(|&value| f16::from_f32(value)).sum::<f16>();
                [a.iter().sum(), a[..=lane].iter().copied().fold(f32::INFINITY, f32::min), before.to_f32()]
            },
        )
        .ulps(0)
        .simd(32),
    ]
}
