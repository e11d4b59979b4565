//! The code that the passes give.

use crate::launch::{Argument, Launch};
use crate::{gemms, interpreter, kernel};
use ngenrs::DataType::*;
use ngenrs::binary::Format;
use ngenrs::ir::{Kernel, Op};
use ngenrs::{Target, backend};

fn optimized(body: &str) -> Kernel {
    backend::optimize(&"pvc".parse().unwrap(), &kernel(body).unwrap()).unwrap()
}

/// The operations' names, with the arguments left out.
fn assert_becomes(body: &str, expected: &str) {
    let kernel = optimized(body);
    let names: Vec<_> = kernel.ops.iter().map(Op::name).filter(|&name| name != "argument").collect();
    assert_eq!(names.join(" "), expected, "{kernel}");
}

fn assert_has(body: &str, text: &str) {
    let kernel = optimized(body).to_string();
    assert!(kernel.contains(text), "{kernel}");
}

#[test]
fn constants_and_known_comparisons_fold() {
    assert_has(
        "%a f32 = cast 3:s8;%b f32 = fma %a 2:f32 0.5:f32;%c f16 = cast %b;store_vector %c global %p",
        "6.5:f16",
    );
    assert_becomes("%a s32 = and %n 7:s32;if %a lt 8:s32;fence;else;barrier;end_if", "fence");
    assert_becomes("%a s32 = add %n 3:s32;%b s32 = sub %a 3:s32;store_vector %b global %p", "store_vector");
}

#[test]
fn what_is_computed_twice_is_computed_once() {
    let body =
        "%a s32 = mul %n %n;if %n lt 9:s32;%b s32 = mul %n %n;%c s32 = add %b %a;store_vector %c global %p;end_if";
    assert_becomes(body, "mul if add store_vector end_if");
}

#[test]
fn dead_code_goes() {
    let body = "var %v s32 = load_vector global %p;%i s32 = for 0:s32 %n 1:s32;%v = add %v %i;end_for;fence";
    assert_becomes(body, "fence");
}

#[test]
fn a_loop_keeps_only_what_changes() {
    let body = "var %sum f32x16 = move 0:f32;%i s32 = for 0:s32 %n 1:s32;%f f32 = cast %n;%x f32x16 = load_vector global %p;\
        %old f32x16 = move %sum;%new f32x16 = fma %x %f %old;%sum = move %new;end_for;store_vector %sum global %p";
    assert_becomes(body, "move cast for load_vector fma end_for move store_vector");
}

#[test]
fn a_product_with_a_counter_becomes_a_sum() {
    let body = "%i s32 = for 0:s32 9:s32 1:s32;%a s32 = mul %i %n;store_vector %a global %p;end_for";
    assert_becomes(body, "move for move store_vector add end_for");
}

#[test]
fn divisions_by_constants_multiply() {
    let quotient = |op: &str| {
        format!("%a u32 = load_vector global %p;%b u32 = shr %a 1:u32;%c u32 = {op};store_vector %c global %p")
    };
    assert_becomes(&quotient("div %b 7:u32"), "load_vector shr mul_high shr store_vector");
    assert_becomes(&quotient("rem %b 8:u32"), "load_vector shr and store_vector");
}

#[test]
fn integer_division_is_exact_at_its_edges() {
    let powers = (0..32).flat_map(|bit| [-1, 0, 1].map(|step| (1u32 << bit).wrapping_add_signed(step)));
    let divisors: Vec<u32> =
        powers.chain([7, 641, 0x5555_5555, 0xaaaa_aaab, u32::MAX]).filter(|&divisor| divisor > 0).collect();
    let target: Target = "pvc".parse().unwrap();
    for divisor in divisors {
        let last = [u32::MAX, u32::MAX >> 1, u32::MAX >> 17, divisor].map(|most| most / divisor * divisor);
        let dividends = last.map(|last| [last.wrapping_sub(1), last, last.saturating_add(divisor - 1), !last]);
        let bytes: Vec<u8> = dividends.as_flattened().iter().flat_map(|dividend| dividend.to_le_bytes()).collect();
        let mut body = String::from(
            "%a u32x16 = load_vector global %p;%d u32 = move %n;%v u32x16 = div %a %d;store_vector %v global %p;",
        );
        for shift in [0, 1, 17] {
            body += &format!("%s{shift} u32x16 = shr %a {shift}:u32;%q{shift} u32x16 = div %s{shift} {divisor}:u32;");
            body += &format!("store_vector %q{shift} global %p plus {};", 64 + 64 * shift);
        }
        let mut alone = kernel(&body).unwrap();
        let arguments = vec![Argument::Buffer(0), Argument::Scalar(S32, divisor.into())];
        let launch = Launch { groups: [1; 3], arguments, buffers: vec![bytes.repeat(19)] };
        alone.requirements.subgroups = 1;
        let found =
            launch.simulate(&backend::compile(&target, &alone, None).unwrap(), alone.local_range(&target)).unwrap();
        assert!(found == interpreter::run(&alone, &launch), "{divisor}");
    }
}

#[test]
fn a_gather_of_neighbours_becomes_a_block_with_its_alignment() {
    let gather = |first: &str, step: u32| {
        format!(
            "%g s32 = group_id 0;%f s32 = {first};%i s32x16 = iota;%j s32x16 = add %f %i;%o s32x16 = mul %j {step}:s32;\
            %x f16x16 = load_vector global %p offsets %o;store_vector %x global %p"
        )
    };
    assert_becomes(&gather("mul %g 16:s32", 2), "group_id shl move add load_vector store_vector");
    assert_has(&gather("mul %g 16:s32", 2), "load_vector global %4 align 32\n");
    assert_has(&gather("move %g", 2), "load_vector global %4 align 2\n");
    assert_has(&gather("move 40:s32", 2), "load_vector global %0 plus 80 align 16\n");
    assert_has(&gather("move %g", 4), "load_vector global %0 offsets");
}

#[test]
fn a_short_divergent_branch_is_only_a_mask() {
    assert_becomes("%i s32x16 = iota;if %i lt %n;store_vector %i global %p;end_if", "iota lt shl store_vector");
}

#[test]
fn a_products_tiles_take_the_back_ends_layouts() {
    let body = "tile t0 f32 rows 8:1 cols 16:8;tile t1 f16 rows 8:1 cols 16:8;tile t2 f16 rows 16:16 cols 16:1;\
        fill t0 0:f32;fill t1 1:f16;fill t2 1:f16;mma t0 t1 t2;view m0 f32 %p shape %n %n along cols stride 16:u64 dword;\
        store t0 m0 at 0:s32 0:s32";
    assert_becomes(body, "fill fill fill mma store");
}

/// PTX is longer by its divisions, which NVIDIA's assembler would expand anyway.
#[test]
fn gemms_are_no_worse_for_being_optimized() {
    for desc in gemms() {
        let binaries = [backend::compile(desc.target(), &desc.build().unwrap(), None), desc.generate()];
        let [optimized, direct] = binaries.map(Result::unwrap).map(|binary| match binary.format {
            Format::Zebin => binary.instructions,
            Format::Ptx => String::from_utf8(binary.bytes).unwrap().matches(".global.").count(),
        });
        assert!(optimized * 100 <= direct * 105, "{optimized} against {direct}: {}", desc.strategy());
    }
}

#[test]
fn neighbouring_addresses_share_their_base() {
    let body = "%i s32 = for 0:s32 %n 1:s32;%w u64 = move %i;%x u64 = add %w 1:u64;%y u64 = add %w 2:u64;\
        %a u64 = add %p %x;%b u64 = add %y %p;store_vector 1:u8 global %a;store_vector 2:u8 global %b;end_for";
    assert_becomes(body, "for move add store_vector store_vector end_for");
}

#[test]
fn hopper_moves_a_tile_in_vectors_when_a_parameter_promises_alignment() {
    let loads = |alignment: u32| {
        let body = format!(
            "parameter col s32 align {alignment};%col s32 = argument col;tile t0 f32 rows cols 4:32 32:1;\
            view m0 f32 %p shape %n %n along cols stride 256:u64 block;load t0 m0 at %n %col;store t0 m0 at %col %col"
        );
        let binary = backend::compile(&"h100".parse().unwrap(), &kernel(&body).unwrap(), None).unwrap();
        String::from_utf8(binary.bytes).unwrap().matches("ld.global").count()
    };
    assert_eq!([1, 4].map(loads), [4, 1]);
}
