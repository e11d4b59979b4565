//! What has no meaning is refused, by a message that names the operation.

use crate::kernel;
use ngenrs::DataType::*;
use ngenrs::ir::*;
use ngenrs::layout::{Axis, Layout};
use ngenrs::{Error, Target, backend};

fn builder() -> Builder {
    Builder::new("test", Requirements { subgroups: 2, registers: 128 })
}

fn assert_refused(cases: &[(&str, &str)]) {
    for (body, message) in cases {
        let error = kernel(body).unwrap_err();
        assert!(matches!(&error, Error::Invalid(text) if text.contains(message)), "{body}: {error}");
    }
}

#[test]
fn ill_typed_operations() {
    assert_refused(&[
        ("%a s32 = add %n 1:u32", "line 8: add: its operands must have one type"),
        ("%a s32 = exp2 %n", "exp2: it takes floats"),
        ("%a f32 = shl 1:f32 1:f32", "shl: it takes integers"),
        ("%a s32x3 = iota", "iota: a vector's length is a power of two up to 64"),
        ("%a s32x128 = iota", "iota: a vector's length"),
        ("%a s32x8 = iota;%b s32x16 = add %a %n", "add: its vectors must have one length"),
        ("%a s32 = select %n %n %n", "select: its mask must be of bools"),
        ("%a u64 = bitcast %n", "bitcast: it needs two numeric types of one size"),
        ("%a s32x2 = permute %n %n 1 2", "permute: an index lies past its sources"),
        ("%a s32 = reduce sub %n", "reduce: it combines by"),
        ("%a s32 = load_vector global %n", "load_vector: a global address has a u64 scalar base"),
        ("%a s32 = load_vector global %p align 3", "load_vector: an alignment is a power of two"),
        ("atomic add %p shared 0:s32", "atomic: 64-bit atomics need global memory"),
        ("%i s32 = for 0:s32 %n 0:s32;end_for", "for: its step must be positive"),
        ("%n = move 1:s32", "move: only a variable can be assigned again"),
        ("tile t0 f32 rows 4:20 cols 16:1", "tile: in a tile's layout, each stride is a multiple"),
        ("tile t0 f32 rows 256:256 cols 256:1", "tile: a tile has at most 32768 slots"),
        ("tile t0 s32 rows cols 16:1;%a s32x8 = read_tile t0 12", "read_tile: each slot of the run must hold"),
        ("tile t0 s32 rows cols 16:1;%a s32x8 = read_tile t0 8", "read_tile: it reads a tile that nothing writes"),
        ("tile t0 f32 rows 4:4 cols 4:1;mma t0 t0 t0", "mma: its sum needs its own registers"),
        ("parameter n f32", "parameter: two parameters have one name"),
        ("parameter a,b f32", "parameter: a parameter's name is a C identifier"),
        ("%a s32 = grid_index 3", "grid_index: the walk order has no such dimension"),
    ]);
}

#[test]
fn scopes_and_brackets() {
    let nested = |depth: usize| "if %n lt %n;".repeat(depth) + &"end_if;".repeat(depth);
    kernel(&nested(MAX_NESTING)).unwrap();
    assert_refused(&[
        (&nested(MAX_NESTING + 1), "line 40: if: ifs and loops nest at most 32 deep"),
        ("if %n lt %n;%a s32 = neg %n;end_if;%b s32 = neg %a", "line 11: neg: a value is used outside the scope"),
        ("if %n lt %n;%a s32 = neg %n;else;%b s32 = neg %a;end_if", "line 11: neg: a value is used outside the scope"),
        ("if %n lt %n;var %a s32 = neg %n;end_if;%a = neg %n", "line 11: neg: a value is used outside the scope"),
        ("%i s32 = for 0:s32 %n 1:s32;end_for;%b s32 = neg %i", "line 10: neg: a value is used outside the scope"),
        ("while;end_while", "end_while: it does not belong to the innermost"),
        ("if %n lt %n;else;else", "line 10: else: it does not belong"),
    ]);
}

#[test]
fn divergent_code() {
    let inside = |body: &str| {
        format!("tile t0 s32 rows cols 8:1;var %v s32 = move %n;%i s32x8 = iota;if %i lt %n;{body};end_if")
    };
    assert_refused(&[
        (&inside("barrier"), "line 12: barrier: a barrier cannot stand in divergent code"),
        (&inside("%v = neg %n"), "neg: divergent code assigns an outer variable that is not as long"),
        (&inside("fill t0 %n"), "fill: a tile cannot be written in divergent code"),
        (&inside("atomic add %n global %p"), "atomic: in divergent code, it must be as long"),
        (&inside("%j s32x4 = iota;store_vector %j global %p"), "store_vector: in divergent code"),
        (&inside("%j s32x4 = iota;if %j lt %n;end_if"), "if: in divergent code, a condition must be as long"),
        (
            "%i s32x8 = iota;while;barrier;do %i lt %n;end_while",
            "line 10: barrier: a barrier cannot stand in divergent",
        ),
    ]);
}

#[test]
fn a_barrier_is_reached_by_all_subgroups() {
    const MESSAGE: &str = "barrier: a barrier cannot stand in code that only some subgroups may reach";
    kernel("%g s32 = group_id 0;%s s32 = subgroup_id;if %g lt %n;if %s lt %n;end_if;barrier;end_if").unwrap();
    assert_refused(&[
        ("%s s32 = subgroup_id;%i s32 = for %s %n 1:s32;barrier;end_for", MESSAGE),
        ("%t s32 = atomic add 1:s32 global %p;if %t lt %n;else;barrier;end_if", MESSAGE),
        // The variable differs only from the second iteration on, and only through control.
        (
            "%s s32 = subgroup_id;var %v s32 = move %n;while;barrier;do %v ne 0:s32;if %s eq 0:s32;%v = move 0:s32;end_if;end_while",
            MESSAGE,
        ),
    ]);
}

#[test]
fn another_builders_handles() {
    let mut other = builder();
    let (value, tile) = (other.builtin(Builtin::GroupId(0)), other.tile(S32, Layout::dense(&[(Axis::Col, 16)])));
    type Use<'a> = &'a dyn Fn(&mut Builder, Value);
    let uses: [(&str, Use); 6] = [
        ("add", &|b, own| _ = b.add(own, value)),
        ("mul", &|b, _| _ = b.mul(value, 0)),
        ("neg", &|b, _| _ = b.neg(Value::from_bits(u64::MAX))),
        ("move", &|b, own| b.assign(Variable(value), own)),
        ("fill", &|b, own| b.fill(tile, own)),
        ("part", &|b, _| _ = b.part(tile, [0, 0], [1, 1])),
    ];
    for (name, misuse) in uses {
        let mut b = builder();
        let own = b.builtin(Builtin::GroupId(0));
        misuse(&mut b, own);
        let message = format!("IR operation 1 ({name}): an operand comes from another builder");
        assert_eq!(b.finish().unwrap_err().to_string(), message);
    }
}

#[test]
fn too_much_shared_memory() {
    assert_refused(&[("%a s32x16 = load_vector shared 224:s32", "load_vector: it reaches past the shared memory")]);
    for (product, limit) in [("dg2", 65536), ("pvc", 131072), ("h100", 232448)] {
        let outcome = |bytes| {
            let mut b = builder();
            b.reserve_shared(bytes);
            backend::optimize(&product.parse().unwrap(), &b.finish()?)
        };
        outcome(limit).unwrap();
        let message = outcome(limit + 1).unwrap_err().to_string();
        assert!(message.starts_with("reserve_shared") && message.ends_with(&limit.to_string()), "{message}");
    }
}

#[test]
fn registers_are_counted_and_running_out_is_a_status() {
    let compile = |vectors: i32| {
        let mut b = builder();
        let at = Address::global(b.parameter(Parameter::pointer("p").aligned(64)));
        let loaded: Vec<Value> = (0..vectors).map(|index| b.load_vector(F32, 16, at.moved(64 * index))).collect();
        (0..).zip(loaded).for_each(|(index, value)| b.store_vector(value, at.moved(64 * (vectors - index))));
        backend::compile(&"pvc".parse::<Target>().unwrap(), &b.finish().unwrap(), None)
    };
    let peak = compile(100).unwrap().peak_regs;
    assert!((100..110).contains(&peak), "{peak}");
    assert!(matches!(compile(130), Err(Error::OutOfRegisters(_))));
}
