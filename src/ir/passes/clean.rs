//! Drops dead code and the copies to and from variables, and numbers what is left in the order of its definition.

use crate::ir::operands::{Nesting, Slot};
use crate::ir::*;

pub(super) fn run(mut kernel: Kernel) -> Kernel {
    let needed = kernel.needed(&Nesting::of(&kernel.ops));
    retain(&mut kernel.ops, &needed.ops);
    for op in &mut kernel.ops {
        match *op {
            Op::Atomic { ref mut dst, .. } => *dst = dst.filter(|dst| needed.values[dst.index()]),
            // A back end may then give both the same registers.
            Op::Move { dst, src } => {
                let (to, from) = (kernel.values[dst.index()], kernel.values[src.index()]);
                if to.dtype != from.dtype && to.dtype.bytes() == from.dtype.bytes() {
                    *op = Op::Bitcast { dst, src };
                }
            }
            _ => {}
        }
    }
    if kernel.values.iter().any(|value| value.is_variable) {
        read_variables_in_place(&mut kernel);
        write_variables_in_place(&mut kernel);
    }
    renumber(kernel)
}

fn retain(ops: &mut Vec<Op>, keep: &[bool]) {
    let mut keep = keep.iter();
    ops.retain(|_| keep.next() == Some(&true));
}

fn takes_variables(op: &Op) -> bool {
    use Op::*;
    matches!(op, Unary { .. } | Binary { .. } | Fma { .. } | Test { .. } | Select { .. } | Cast { .. })
}

fn is_bracket(op: &Op) -> bool {
    op.opens() || op.divides() || op.closes()
}

/// Calls `each` on the values that an operation reads, those of its views included.
fn for_each_read(kernel: &Kernel, mut op: Op, mut each: impl FnMut(Value)) {
    op.visit(|slot| match slot {
        Slot::Read(value) => each(*value),
        Slot::View(view) => { kernel[*view] }.values().into_iter().for_each(|value| each(*value)),
        _ => {}
    });
}

/// A variable can stand for its copy if nothing assigns it, and no loop is entered, before the copy's last use.
fn read_variables_in_place(kernel: &mut Kernel) {
    // For each copy, its variable and its place.
    let mut copies: Vec<Option<(Value, usize)>> = vec![None; kernel.values.len()];
    let (mut assigned, mut loop_start) = (vec![0; kernel.values.len()], 0);
    for (index, op) in kernel.ops.iter().enumerate() {
        for_each_read(kernel, *op, |value| {
            let holds = |&(variable, made): &(Value, usize)| assigned[variable.index()].max(loop_start) < made;
            copies[value.index()] = copies[value.index()].filter(|copy| takes_variables(op) && holds(copy));
        });
        match *op {
            Op::Move { dst, .. } if kernel[dst].is_variable => assigned[dst.index()] = index,
            Op::Move { dst, src } if kernel[src].is_variable => copies[dst.index()] = Some((src, index)),
            Op::Loop { .. } | Op::While => loop_start = index,
            _ => {}
        }
    }
    kernel.ops.retain_mut(|op| {
        op.visit(|slot| {
            if let Slot::Read(value) = slot {
                *value = copies[value.index()].map_or(*value, |copy| copy.0);
            }
        });
        !matches!(op, Op::Move { dst, .. } if copies[dst.index()].is_some())
    });
}

/// A result that is only assigned to a variable can be computed into it, if nothing touches the variable in between.
fn write_variables_in_place(kernel: &mut Kernel) {
    let mut uses = vec![0; kernel.values.len()];
    kernel.ops.iter().for_each(|op| for_each_read(kernel, *op, |value| uses[value.index()] += 1));
    // The last operation that read or wrote each value.
    let (mut touched, mut bracket) = (vec![None::<usize>; kernel.values.len()], None);
    let mut keep = vec![true; kernel.ops.len()];
    for (index, keep) in keep.iter_mut().enumerate() {
        let mut op = kernel.ops[index];
        if let Op::Move { dst, src } = op
            && let (Some(last), Some(made)) = (touched[dst.index()], touched[src.index()])
            && kernel[dst] == (ValueInfo { is_variable: true, zero_bits: 0, ..kernel[src] })
            && (uses[src.index()], kernel[src].is_variable) == (1, false)
            && last <= made
            && bracket < Some(made)
            && takes_variables(&kernel.ops[made])
        {
            kernel.ops[made].visit(|slot| {
                if let Slot::Write(result) = slot {
                    *result = dst;
                }
            });
            *keep = false;
        }
        op.visit(|slot| {
            if let Slot::Read(value) | Slot::Write(value) = slot {
                touched[value.index()] = Some(index);
            }
        });
        if is_bracket(&op) {
            bracket = Some(index);
        }
    }
    retain(&mut kernel.ops, &keep);
}

fn renumber(mut kernel: Kernel) -> Kernel {
    let (old_values, old_views) = (std::mem::take(&mut kernel.values), std::mem::take(&mut kernel.views));
    let (mut values, mut views) = (vec![None; old_values.len()], vec![None; old_views.len()]);
    let mut number = |value: &mut Value| {
        value.0 = *values[value.index()].get_or_insert_with(|| {
            kernel.values.push(old_values[value.index()]);
            kernel.values.len() as u32 - 1
        });
    };
    for op in &mut kernel.ops {
        op.visit(|slot| match slot {
            Slot::Read(value) | Slot::Write(value) => number(value),
            Slot::View(view) => {
                view.0 = *views[view.index()].get_or_insert_with(|| {
                    let mut matrix = old_views[view.index()];
                    matrix.values().into_iter().for_each(&mut number);
                    kernel.views.push(matrix);
                    kernel.views.len() as u32 - 1
                });
            }
            Slot::ReadTile(_) | Slot::WriteTile(_) => {}
        });
    }
    kernel
}
