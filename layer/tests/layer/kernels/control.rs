//! Control flow, calls, and the places where a compiler keeps what does not fit in registers.

use super::case::{Case, Item, case};
use std::array;

const COLLATZ: &str = "uint n = a % 500 + 1, steps = 0, peak = n;
    for (; n != 1; steps++) { n = n % 2 ? 3 * n + 1 : n / 2; peak = max(peak, n); }
    r[0] = steps; r[1] = peak;";

fn collatz(item: Item<u32>) -> [u32; 2] {
    let next = |&n: &u32| (n != 1).then(|| if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    let path = std::iter::successors(Some(item.a % 500 + 1), next);
    [path.clone().count() as u32 - 1, path.max().unwrap()]
}

/// Keeps `count` values alive through a loop that the compiler cannot shorten.
fn live_values(name: &str, count: usize) -> Case {
    let body = format!(
        r#"uint v[{count}], sum = 0;
        _Pragma("unroll") for (int j = 0; j < {count}; j++) v[j] = in[i + j];
        _Pragma("nounroll") for (uint round = 0; round < results + 2; round++)
            _Pragma("unroll") for (int j = 0; j < {count}; j++) v[j] += v[(j + 37) % {count}] >> 1;
        _Pragma("unroll") for (int j = 0; j < {count}; j++) sum ^= v[j];
        r[0] = sum;"#
    );
    case(name, &body, move |Item::<u32> { i, input, .. }| {
        let mut values = input[i..i + count].to_vec();
        for j in (0..3).flat_map(|_| 0..count) {
            values[j] = values[j].wrapping_add(values[(j + 37) % count] >> 1);
        }
        values.into_iter().reduce(|sum, value| sum ^ value)
    })
}

/// Writes and reads a private array at places that differ between work-items.
fn private_array(name: &str, len: usize) -> Case {
    let body = format!(
        "uint table[{len}];
        for (uint j = 0; j < {len}; j++) table[j] = a + j * j;
        table[b % {len}] = 7; table[c % {len}] ^= b;
        r[0] = table[a % {len}]; r[1] = table[b % {len}]; r[2] = table[results];"
    );
    case(name, &body, move |Item::<u32> { a, b, c, .. }| {
        let mut table: Vec<_> = (0..len as u32).map(|j| a.wrapping_add(j * j)).collect();
        table[b as usize % len] = 7;
        table[c as usize % len] ^= b;
        [table[a as usize % len], table[b as usize % len], table[3]]
    })
}

pub fn cases() -> Vec<Case> {
    let mut cases = vec![
        case("collatz", COLLATZ, collatz),
        case("unoptimized", COLLATZ, collatz).options("-cl-opt-disable"),
        private_array("small_private_array", 8),
        private_array("large_private_array", 700),
        live_values("spills", 80).simd(32),
        live_values("large_register_file", 180).simd(16).options("-cl-intel-256-GRF-per-thread"),
    ];
    cases.extend([8, 16, 32].map(|width| nested_loops().simd(width)));
    cases.extend(branches().into_iter().chain(calls_and_tables()));
    cases
}

fn nested_loops() -> Case {
    case(
        "nested_loops",
        "uint sum = 0;
         for (uint x = 0; x < a % 9; x++) {
             if ((b >> x & 3) == 0) continue;
             for (uint y = x; y < 12; y++) {
                 if ((c >> y & 7) == 5) break;
                 if (in[x * 16 + y] % 61 == b % 61) goto done;
                 sum += x * y + 1;
             }
             sum *= 3;
         }
         sum = ~sum;
         done: r[0] = sum;",
        |Item::<u32> { a, b, c, input, .. }| {
            let mut sum = 0;
            for x in (0..a % 9).filter(|x| b >> x & 3 != 0) {
                for y in (x..12).take_while(|y| c >> y & 7 != 5) {
                    if input[(x * 16 + y) as usize] % 61 == b % 61 {
                        return [sum];
                    }
                    sum += x * y + 1;
                }
                sum *= 3;
            }
            [!sum]
        },
    )
}

fn branches() -> Vec<Case> {
    vec![
        case(
            "switch",
            "uint x = b;
             switch (a % 11) {
             case 0: x += in[c % 99];
             case 1: x ^= 0x55; break;
             case 2: case 5: x = in[x % 77]; break;
             case 3: if (c & 1) break; x = 3;
             case 7: x *= c; break;
             case 9: return;
             default: x = ~x;
             }
             r[0] = x;",
            |Item::<u32> { a, b, c, input, .. }| {
                [match a % 11 {
                    0 => b.wrapping_add(input[c as usize % 99]) ^ 0x55,
                    1 => b ^ 0x55,
                    2 | 5 => input[b as usize % 77],
                    3 if c & 1 == 1 => b,
                    3 => c.wrapping_mul(3),
                    7 => b.wrapping_mul(c),
                    9 => 0x5a5a_5a5a,
                    _ => !b,
                }]
            },
        ),
        case(
            "uniform_branches",
            "uint sum = a;
             for (uint j = 0; j < get_group_id(0) + results + 3; j++)
                 if (in[j] & 1) sum += in[i + j]; else sum = rotate(sum, j);
             r[0] = sum;",
            |Item::<u32> { a, i, input, .. }| {
                let step = |sum: u32, j: usize| match input[j] & 1 {
                    1 => sum.wrapping_add(input[i + j]),
                    _ => sum.rotate_left(j as u32),
                };
                [(0..i / 64 + 4).fold(a, step)]
            },
        ),
        case(
            "vector_indexing",
            "uint16 v = vload16(i % 100, in); ushort8 w = as_ushort8(v.s0123);
             r[0] = v[b % 16]; r[1] = v[results + get_group_id(0)]; r[2] = w[c % 8];
             v[a % 16] = 0; r[3] = v.s0 ^ v.s5 ^ v.sf;",
            |Item::<u32> { a, b, c, i, input }| {
                let v = &input[i % 100 * 16..][..16];
                let kept = [0, 5, 15].into_iter().filter(|&at| at != a as usize % 16).fold(0, |sum, at| sum ^ v[at]);
                [v[b as usize % 16], v[4 + i / 64], v[c as usize % 8 / 2] >> (c % 2 * 16) & 0xffff, kept]
            },
        ),
    ]
}

fn calls_and_tables() -> Vec<Case> {
    fn gcd(x: u32, y: u32) -> u32 {
        if y == 0 { x } else { gcd(y, x % y) }
    }
    fn tree(depth: u32, seed: u32) -> u32 {
        if depth < 2 { seed } else { tree(depth - 1, seed ^ depth).rotate_left(3) ^ tree(depth - 2, seed >> 1) }
    }
    vec![
        case("subroutines", "r[0] = gcd(a, b); r[1] = c & 1 ? gcd(c, 360) : 0;", |Item::<u32> { a, b, c, .. }| {
            [gcd(a, b), if c & 1 == 1 { gcd(c, 360) } else { 0 }]
        })
        .helpers(
            "__attribute__((noinline)) uint gcd(uint x, uint y) {
                 while (y) { const uint rest = x % y; x = y; y = rest; }
                 return x;
             }",
        ),
        case("recursion", "r[0] = tree(a % 6, b);", |Item::<u32> { a, b, .. }| [tree(a % 6, b)]).helpers(
            "uint tree(uint depth, uint seed) {
                 return depth < 2 ? seed : rotate(tree(depth - 1, seed ^ depth), 3u) ^ tree(depth - 2, seed >> 1);
             }",
        ),
        case("constant_tables", "r[0] = PRIMES[a % 12]; r[1] = WORDS[b % 3][c % 4]; r[2] = PRIMES[results];", {
            |Item::<u32> { a, b, c, .. }| {
                let primes: Vec<_> = (2..38).filter(|&n| (2..n).all(|d| n % d != 0)).collect();
                [primes[a as usize % 12], [b"zero", b"one!", b"two?"][b as usize % 3][c as usize % 4].into(), 7u32]
            }
        })
        .helpers(
            r#"constant ushort PRIMES[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37};
               constant char *constant WORDS[] = {"zero", "one!", "two?"};"#,
        ),
        case(
            "program_scope_variables",
            "mailbox[i] = a + offsets[b % 3]; barrier(CLK_GLOBAL_MEM_FENCE); r[0] = mailbox[i ^ 63] - in[i ^ 63];",
            |Item::<u32> { i, input, .. }| [[10u32, 200, 3000][input[256 + (i ^ 63)] as usize % 3]],
        )
        .helpers("global uint mailbox[256], offsets[] = {10, 200, 3000};"),
        case(
            "generic_pointers",
            "local uint shared[64]; uint own = 1; shared[id] = 2; r[2] = 3;
             add_to(a % 3 == 0 ? (uint *)&own : a % 3 == 1 ? (uint *)&shared[id] : (uint *)&r[2], b);
             r[0] = own; r[1] = shared[id];",
            |Item::<u32> { a, b, .. }| -> [u32; 3] {
                array::from_fn(|at| (at as u32 + 1).wrapping_add(if a as usize % 3 == at { b } else { 0 }))
            },
        )
        .helpers("__attribute__((noinline)) void add_to(uint *place, uint value) { *place += value; }"),
    ]
}
