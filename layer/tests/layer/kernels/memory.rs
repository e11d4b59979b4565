//! Loads and stores of each shape, shared local memory, barriers, atomics and fences.

use super::case::{Case, GROUP, ITEMS, Item, case, case_on};
use super::scalar::Scalar;

pub const FLOAT_ATOMICS: &str = "cl_ext_float_atomics";

fn sum(values: &[u32]) -> u32 {
    values.iter().fold(0, |sum, &value| sum.wrapping_add(value))
}

pub fn cases() -> Vec<Case> {
    [accesses(), barriers(), atomics()].into_iter().flatten().collect()
}

fn accesses() -> Vec<Case> {
    vec![
        case(
            "unaligned_vectors",
            "vstore3(vload3(0, in + a), 0, r); vstore16(vload16(0, in + i + b), 0, r + 3);
             vstore2(vload2(c, in), 0, r + 19);",
            |Item::<u8> { a, b, c, i, input }| {
                [&input[a.into()..][..3], &input[i + usize::from(b)..][..16], &input[2 * usize::from(c)..][..2]]
                    .concat()
            },
        ),
        case(
            "wide_gathers",
            "vstore8(vload8(a % 500, in), 0, r); vstore3(vload3(b % 999, in), 0, r + 8);
             r[11] = ((global const short *)in)[c % 9999]; r[12] = in[get_group_id(0) + results];",
            |Item::<u64> { a, b, c, i, input }| {
                let [a, b, c] = [a % 500, b % 999, c % 9999].map(|index| index as usize);
                let short = (input[c / 4] >> (c % 4 * 16)) as i16;
                [&input[a * 8..][..8], &input[b * 3..][..3], &[short as u64, input[i / GROUP + 13]]].concat()
            },
        ),
        case(
            "asynchronous_copies",
            "local ushort shared[100];
             event_t copied = async_work_group_strided_copy(shared, in + get_group_id(0), 100, 3, 0);
             prefetch(in + i, 4);
             wait_group_events(1, &copied);
             r[0] = shared[a % 100];",
            |Item::<u16> { a, i, input, .. }| [input[i / GROUP + 3 * usize::from(a % 100)]],
        ),
    ]
}

fn barriers() -> Vec<Case> {
    vec![
        case(
            "local_transpose",
            "local uchar bytes[8][9]; local ulong2 pairs[64];
             bytes[id / 8][id % 8] = a; pairs[id] = (ulong2)(a, ~a);
             barrier(CLK_LOCAL_MEM_FENCE);
             r[0] = bytes[id % 8][id / 8]; vstore2(pairs[b % 64], 0, r + 1);",
            |item: Item<u64>| {
                let (a, id) = item.peers(GROUP);
                [a[id % 8 * 8 + id / 8] & 0xff, a[item.b as usize % 64], !a[item.b as usize % 64]]
            },
        ),
        case(
            "bitonic_sort",
            "local uint keys[64]; keys[id] = a;
             for (uint size = 2; size <= get_local_size(0); size *= 2)
                 for (uint step = size / 2; step; step /= 2) {
                     barrier(CLK_LOCAL_MEM_FENCE);
                     const uint other = id ^ step;
                     if (other > id) {
                         const uint x = keys[id], y = keys[other];
                         if ((x > y) == !(id & size)) { keys[id] = y; keys[other] = x; }
                     }
                 }
             barrier(CLK_LOCAL_MEM_FENCE);
             r[0] = keys[id];",
            |item: Item<u32>| {
                let (keys, id) = item.peers(GROUP);
                [*keys.to_vec().select_nth_unstable(id).1]
            },
        ),
        case(
            "work_group_functions",
            "r[0] = work_group_reduce_add(a); r[1] = work_group_scan_exclusive_add(a);
             r[2] = work_group_broadcast(a, 41);",
            |item: Item<u32>| {
                let (a, id) = item.peers(GROUP);
                [sum(a), sum(&a[..id]), a[41]]
            },
        ),
        case(
            "split_barrier",
            "local uint shared[64]; shared[id] = a;
             intel_work_group_barrier_arrive(CLK_LOCAL_MEM_FENCE);
             r[0] = b ^ c;
             intel_work_group_barrier_wait(CLK_LOCAL_MEM_FENCE);
             r[1] = shared[63 - id];",
            |Item::<u32> { b, c, i, input, .. }| [b ^ c, input[i ^ 63]],
        )
        .needs("cl_intel_split_work_group_barrier"),
    ]
}

/// Each work-group applies every operation to nine cells in `space`, and all its items report them.
fn word_atomics(space: &str, cells: &str) -> Case {
    // Global cells are the first item's results.
    let is_local = u8::from(space == "local");
    let body = format!(
        "{cells}
        if (id < 9) cell[id] = 0x0f0f;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        atomic_add(cell, a); atomic_sub(cell + 1, a); atomic_inc(cell + 2); atomic_max(cell + 3, a);
        atomic_min((volatile {space} int *)cell + 4, (int)a); atomic_xor(cell + 5, a);
        atomic_or(cell + 6, 1u << (a % 64 / 3)); atomic_and(cell + 7, ~(1u << (a % 7)));
        for (uint seen = 0, was; (was = atomic_cmpxchg(cell + 8, seen, seen * (a | 1))) != seen;) seen = was;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (id + {is_local}) for (int j = 0; j < 9; j++) r[j] = cell[j];"
    );
    case(&format!("{space}_atomics"), &body, |item: Item<u32>| {
        let operations: [fn(u32, u32) -> u32; 9] = [
            u32::wrapping_add,
            u32::wrapping_sub,
            |cell, _| cell + 1,
            u32::max,
            |cell, a| (cell as i32).min(a as i32) as u32,
            |cell, a| cell ^ a,
            |cell, a| cell | 1 << (a % 64 / 3),
            |cell, a| cell & !(1 << (a % 7)),
            |cell, a| cell.wrapping_mul(a | 1),
        ];
        operations.map(|operation| item.peers(GROUP).0.iter().copied().fold(0x0f0f, operation))
    })
}

fn atomics() -> Vec<Case> {
    vec![
        word_atomics("local", "volatile local uint cell[9];"),
        word_atomics("global", "volatile global uint *cell = r - 9 * id;"),
        case(
            "long_atomics",
            "r[1] = b; r[2] = atom_xchg(r + 1, c); r[3] = atom_cmpxchg(r + 1, a & 1 ? c : ~c, a);
             r[4] = atom_max(r + 1, b);
             atom_add(out, a);",
            |Item::<i64> { a, b, c, i, input }| {
                let total =
                    input[..if i == 0 { ITEMS } else { 0 }].iter().fold(i64::UNWRITTEN, |sum, &a| sum.wrapping_add(a));
                let swapped = if a & 1 == 1 { a } else { c };
                [total, swapped.max(b), b, c, swapped]
            },
        )
        .needs("cl_khr_int64_extended_atomics"),
        case_on(
            "float_atomics",
            |bits| (bits % 2001) as f32 - 1000.0,
            "local atomic_float cell[2]; volatile global atomic_float *total = (global atomic_float *)(r - 3 * id);
             if (id == 0) { atomic_init(cell, 0.5f); atomic_init(cell + 1, 0.5f); }
             r[0] = 0.5f;
             barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
             atomic_fetch_add(total, a); atomic_fetch_sub(cell, a); atomic_fetch_max(cell + 1, a);
             barrier(CLK_LOCAL_MEM_FENCE);
             r[1] = atomic_load(cell); r[2] = atomic_load(cell + 1);",
            |item| {
                let (a, id) = item.peers(GROUP);
                let total: f32 = a.iter().sum();
                [if id == 0 { 0.5 + total } else { 0.5 }, 0.5 - total, a.iter().copied().fold(0.5, f32::max)]
            },
        )
        .needs(FLOAT_ATOMICS),
        // The work-item that arrives last, in whichever group, adds up what all have published.
        case(
            "last_arriver",
            "r[0] = a;
             atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_device);
             if (atomic_inc(out + 1) == 0x5a5a5a5a + get_global_size(0) - 1) {
                 atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_device);
                 uint sum = 0;
                 for (uint j = 0; j < get_global_size(0); j++) sum += ((volatile global uint *)out)[2 * j];
                 out[3] = sum;
             }",
            |Item::<u32> { a, i, input, .. }| match i {
                0 => [a, u32::UNWRITTEN + ITEMS as u32],
                1 => [a, sum(&input[..ITEMS])],
                _ => [a, u32::UNWRITTEN],
            },
        ),
    ]
}
