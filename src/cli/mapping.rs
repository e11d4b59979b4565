//! Expresses a problem as one GEMM of the library, or names what stands in the way.

use crate::data::{self, Values, transfer::Placed};
use crate::matmul::{AXES, DST, Kind, MathMode, Matmul, PostOp, Recipe, SRC, Tensor, WEI};
use ngenrs::gemm::{
    self, Call, ComputedScales, Grouped, MAX_ALIGNMENT, MAX_BATCH_DIMS, MAX_EXTENT, Mode, Operand, Order, Placement,
    Problem, Role, Side, SidePlacement, Sizes, Strides,
};
use ngenrs::ops::{self, Broadcast, PostOperand};
use ngenrs::runtime::{Arguments, Buffer, SideArgument};
use ngenrs::{Error, Result};

/// An extent past the library's limit is cut into at most this many equal batches.
const MAX_PIECES: usize = 1 << 16;

pub struct Gemm {
    pub problem: Problem,
    pub call: Call,
    /// Of each companion.
    pub sides: Vec<SidePlacement>,
    /// Those of the call, but for what only the launch knows.
    pub known_sizes: Sizes,
    /// Of each of [`data::slots`].
    pub placed: Vec<Placed>,
}

impl Gemm {
    pub fn of(matmul: &Matmul) -> Result<Self> {
        let mut form = Form::new(matmul);
        form.make_expressible()?;
        let slots = data::slots(matmul);
        let placed: Vec<_> = slots.iter().map(|slot| Placed::new(slot.tensor, slot.is_output)).collect();
        let layout = |index: usize| match form.views[index].layout(form.extents) {
            Some(layout) => Ok(layout),
            None if form.views[index].strides.contains(&0) => {
                unsupported!("{} has a stride of 0 within a matrix, which is not supported", slots[index].name)
            }
            None => unsupported!("{} has no contiguous rows or columns", slots[index].name),
        };
        let layouts = (0..slots.len()).map(layout).collect::<Result<Vec<_>>>()?;
        let placement = |index: usize| Placement {
            offset: placed[index].offset as i64,
            buffer_bytes: placed[index].buffer_bytes() as u64,
            buffer_alignment: MAX_ALIGNMENT,
        };

        let (mut problem, side_names) = describe(matmul, &layouts)?;
        problem.batch_dims = form.batch.len() as u8;
        let [a, b, c] = [SRC, WEI, DST].map(|role| layouts[role].strides);
        let mut sizes = Sizes::new(form.extents.map(|extent| extent as i64), [a.ld, b.ld, c.ld]);
        (sizes.batch, sizes.batch_strides) = (padded(form.batch.iter().map(|it| it.0), 1), [a.batch, b.batch, c.batch]);
        let side = |((index, side), companion): ((usize, Side), &crate::matmul::Companion)| match companion.is_host {
            true => SidePlacement::host(side, companion.value.unwrap_or_default()),
            false => SidePlacement::new(side, placement(index), layouts[index].strides),
        };
        let mut sides: Vec<_> = (3..).zip(side_names).zip(&matmul.companions).map(side).collect();
        problem.check()?;

        let is_all_known = matmul.modes.run_time_masks == [0, 0];
        if is_all_known {
            gemm::simplify(&mut problem, &mut sizes, sides.iter_mut().map(|given| (given.side, &mut given.strides)));
        }
        let (beta, placements) = (matmul.lone_sum().unwrap_or(0.0), [SRC, WEI, DST].map(placement));
        let call = Call { sizes, alpha: 1.0, beta, placements };
        let (mut problem, mut known_sizes) = (call.specialize(problem), sizes);
        match is_all_known {
            true => problem = problem.with_side_placements(&sizes, &sides),
            false => forget(matmul, &form, &mut problem, &mut known_sizes),
        }
        Ok(Self { problem, call, sides, known_sizes, placed })
    }

    /// Calls `launch` with the arguments that these buffers make. Host scalars are taken from `values`, if given.
    pub fn with_arguments<T>(
        &self,
        buffers: &[Buffer],
        values: Option<&[Values]>,
        launch: impl FnOnce(&Arguments) -> T,
    ) -> T {
        let side = |(index, given): (usize, &SidePlacement)| match given.placement {
            None => SideArgument::host(given.side, values.map_or(given.value, |values| values[index].get(0))),
            Some(Placement { offset, .. }) => {
                SideArgument { offset, strides: given.strides, ..SideArgument::new(given.side, &buffers[index]) }
            }
        };
        let (Call { sizes, alpha, beta, placements }, sides) = (self.call, (3..).zip(&self.sides).map(side));
        let (offsets, sides) = (placements.map(|placement| placement.offset), &sides.collect::<Vec<_>>());
        launch(&Arguments { sizes, alpha, beta, buffers: [SRC, WEI, DST].map(|role| &buffers[role]), offsets, sides })
    }
}

/// The problem, and the side that each companion is.
fn describe(matmul: &Matmul, layouts: &[Layout]) -> Result<(Problem, Vec<Side>)> {
    let [a, b, c] = [SRC, WEI, DST].map(|role| Operand::new(matmul.types()[role], layouts[role].order));
    let (mut problem, mut operands, mut sides) = (Problem::new(a, b, c), Vec::new(), Vec::new());
    for (companion, &Layout { order, group, .. }) in matmul.companions.iter().zip(&layouts[3..]) {
        let (dtype, role) = (companion.tensor.dtype, Role::ALL[companion.kind.role()]);
        let [Ok(rows), Ok(columns)] = group.map(u32::try_from) else {
            unsupported!("{} has groups of 2^32 elements or more along an axis", companion.kind);
        };
        let values = Some(Grouped { order, is_host: companion.is_host, ..Grouped::new(dtype, [rows, columns]) });
        let side;
        match companion.kind {
            Kind::Scales(_) => (side, problem.operand_mut(role).scales) = (Side::Scales(role), values),
            Kind::ZeroPoints(_) => (side, problem.operand_mut(role).zero_points) = (Side::ZeroPoints(role), values),
            Kind::Reductions(_) => (side, problem.operand_mut(role).group_sums) = (Side::GroupSums(role), values),
            Kind::Seed => (side, problem.rounds_stochastically) = (Side::Seed, true),
            Kind::Bias => (side, problem.bias) = (Side::Bias, values),
            Kind::Operand(_) | Kind::Condition(_) => {
                side = Side::Post(operands.len() as u8);
                let broadcast = match group {
                    [0, 0] => Broadcast::Scalar,
                    [_, 0] => Broadcast::PerRow,
                    [0, _] => Broadcast::PerColumn,
                    _ => order.into(),
                };
                operands.push(PostOperand::new(dtype, broadcast));
            }
        }
        sides.push(side);
    }
    let mut operands = operands.into_iter();
    let mut operand = || operands.next().expect("each step has its companions");
    for &step in matmul.post_ops.iter().filter(|_| matmul.lone_sum().is_none()) {
        let step = match step {
            PostOp::Sum(ops::Sum { dtype: Some(old), .. }) if old.bits() != c.dtype.bits() => {
                unsupported!("a sum post-op that reads dst of {} as {old}, of another size, is not supported", c.dtype)
            }
            PostOp::Sum(sum) => ops::PostOp::Sum(sum),
            PostOp::Eltwise(eltwise) => ops::PostOp::Eltwise(eltwise),
            PostOp::Binary(op) => ops::PostOp::Binary(op, operand()),
            PostOp::Select => ops::PostOp::Select([operand(), operand()]),
        };
        problem.post_ops.push(step).map_err(|error| Error::Unsupported(error.to_string()))?;
    }
    problem.computed_scales = matmul.recipe.map(|recipe| match recipe {
        Recipe::Mx => ComputedScales::Mx,
        Recipe::Float => ComputedScales::Float,
    });
    // As in oneDNN, tf32 holds all that the narrower types do.
    let modes = matmul.modes;
    problem.mode = match modes.math {
        MathMode::Strict => Mode::empty(),
        MathMode::Tf32 => Mode::TF32,
        MathMode::F16 => Mode::TF32 | Mode::F16X1,
        MathMode::Bf16 => Mode::TF32 | Mode::BF16X1,
        MathMode::Any => Mode::TF32 | Mode::F16X1 | Mode::BF16X1,
    };
    problem.mode.set(Mode::W_DECOMP, modes.math_applies_to_integers && a.dtype.is_float() && b.dtype.is_int());
    problem.mode.set(Mode::RELAXED_ACC, modes.is_relaxed);
    problem.mode.set(Mode::DETERMINISTIC, modes.is_deterministic);
    Ok((problem, sides))
}

/// Takes from `problem` and `sizes` the extents that only the launch knows, and what follows from them.
fn forget(matmul: &Matmul, form: &Form, problem: &mut Problem, sizes: &mut Sizes) {
    let ([src, wei], rank) = (matmul.modes.run_time_masks.map(|mask| move |axis| mask >> axis & 1 == 1), matmul.rank());
    let is_open = [src(rank - 2), wei(rank - 1), src(rank - 1) || wei(rank - 2)];
    let forget = |value: &mut i64, is_open| *value = if is_open { Sizes::UNKNOWN } else { *value };
    [&mut sizes.m, &mut sizes.n, &mut sizes.k].into_iter().zip(is_open).for_each(|(it, is_open)| forget(it, is_open));
    sizes.batch.iter_mut().zip(&form.batch).for_each(|(extent, &(_, is_open))| forget(extent, is_open));

    for (role, ld) in [&mut sizes.lda, &mut sizes.ldb, &mut sizes.ldc].into_iter().enumerate() {
        let (operand, strides) = (problem.operand_mut(Role::ALL[role]), &mut sizes.batch_strides[role]);
        let along = usize::from(operand.order == Order::RowMajor);
        let [is_length_open, is_count_open] = [along, 1 - along].map(|inner| is_open[AXES[role][inner]]);
        // A stride is known if no axis that it steps over is open.
        let open_batches = strides.iter().zip(&form.batch).filter(|&(&stride, batch)| stride > 0 && batch.1);
        let open_from = open_batches.map(|(&stride, _)| stride).chain(is_count_open.then_some(*ld - 1)).min();
        let follows_open = |stride: i64| stride > 0 && (is_length_open || open_from.is_some_and(|from| stride > from));
        for stride in strides.iter_mut().filter(|stride| follows_open(**stride)) {
            (*stride, operand.alignment) = (Sizes::UNKNOWN, operand.dtype.bytes());
        }
        forget(ld, is_length_open || open_from.is_some_and(|from| *ld - i64::from(is_count_open) > from));
    }
}

fn padded(given: impl Iterator<Item = usize>, rest: i64) -> [i64; MAX_BATCH_DIMS] {
    let mut all = [rest; MAX_BATCH_DIMS];
    all.iter_mut().zip(given).for_each(|(place, value)| *place = value as i64);
    all
}

/// Any of the problem's tensors, as the distance from each group to the next along each axis.
struct View {
    role: usize,
    /// 0 is the whole axis.
    group: [usize; 2],
    strides: [usize; 2],
    batch: Vec<usize>,
    /// Whether its lines start on even elements.
    is_paired: bool,
    /// The order that it must have if it can, because the kernel is to serve other sizes too.
    order: Option<Order>,
}

/// The same, in the library's terms.
struct Layout {
    order: Order,
    group: [usize; 2],
    strides: Strides,
}

impl View {
    /// A vector lies along its contiguous axis if it can.
    fn layout(&self, extents: [usize; 3]) -> Option<Layout> {
        let shape = AXES[self.role].map(|axis| extents[axis]);
        let counts = [0, 1].map(|inner| shape[inner].checked_div(self.group[inner]).unwrap_or(1));
        let is_dense = |inner: usize| counts[inner] == 1 || self.strides[inner] == 1 || shape.contains(&0);
        let layout = |order, group, ld: usize| Layout {
            order,
            group,
            strides: Strides { ld: ld as i64, batch: padded(self.batch.iter().copied(), 0) },
        };
        if self.group.contains(&0) && is_dense(0) && is_dense(1) {
            return Some(layout(Order::RowMajor, self.group, 0));
        }
        // A vector with gaps is a matrix with short lines, if what it is broadcast along has one element.
        let group = [0, 1].map(|inner| if shape[inner] == 1 { 1 } else { self.group[inner] });
        let mut choices = [(Order::RowMajor, 1), (Order::ColMajor, 0)];
        choices.sort_by_key(|&(order, along)| self.order.map_or(counts[along] == 1, |own| own != order));
        choices.into_iter().find_map(|(order, along)| {
            let unpadded = counts[along].max(1).next_multiple_of(1 + usize::from(self.is_paired));
            let ld = if counts[1 - along] == 1 || shape.contains(&0) { unpadded } else { self.strides[1 - along] };
            (is_dense(along) && ld >= counts[along] && !group.contains(&0)).then(|| layout(order, group, ld))
        })
    }
}

struct Form {
    /// m, n and k.
    extents: [usize; 3],
    /// The extent of each batch axis, and whether only the launch knows it.
    batch: Vec<(usize, bool)>,
    /// Of each of [`data::slots`].
    views: Vec<View>,
}

impl Form {
    fn new(matmul: &Matmul) -> Self {
        let ([src_mask, wei_mask], dst) = (matmul.modes.run_time_masks, &matmul.tensors[DST].shape);
        let is_open = |axis: usize| (src_mask | wei_mask) >> axis & 1 == 1;
        let axes: Vec<_> = (0..dst.len() - 2).filter(|&axis| dst[axis] != 1 || is_open(axis)).collect();
        let view = |role, Tensor { shape, strides, .. }: &Tensor, group, is_paired, is_transposed| View {
            role,
            group,
            strides: [strides[dst.len() - 2], strides[dst.len() - 1]],
            batch: axes.iter().map(|&axis| if shape[axis] == dst[axis] { strides[axis] } else { 0 }).collect(),
            is_paired,
            order: (src_mask | wei_mask != 0).then_some(if is_transposed { Order::ColMajor } else { Order::RowMajor }),
        };
        let main = matmul
            .tensors
            .iter()
            .enumerate()
            .map(|(role, it)| view(role, it, [1, 1], it.dtype.bits() == 4, matmul.is_transposed[role]));
        let companions = matmul.companions.iter().map(|it| view(it.kind.role(), &it.tensor, it.group, false, false));
        let batch = axes.iter().map(|&axis| (dst[axis], is_open(axis))).collect();
        Self { extents: matmul.extents(), batch, views: main.chain(companions).collect() }
    }

    /// The library wants contiguous rows or columns, and has limits on the extents and on the batch axes.
    fn make_expressible(&mut self) -> Result<()> {
        for (axis, roles) in [(0, [SRC, DST]), (1, [WEI, DST])] {
            let extent = self.extents[axis];
            let is_scattered = |view: &View| view.layout(self.extents).is_none() && !view.strides.contains(&0);
            if self.views.iter().any(|view| roles.contains(&view.role) && is_scattered(view)) {
                self.split(axis, extent);
            } else if extent > MAX_EXTENT as usize {
                (extent.div_ceil(MAX_EXTENT as usize)..MAX_PIECES).any(|pieces| self.split(axis, pieces));
            }
        }
        for inner in (1..self.batch.len()).rev() {
            let (extent, is_open) = self.batch[inner];
            let continues = |view: &View| view.batch[inner] * extent == view.batch[inner - 1];
            if self.batch.len() > MAX_BATCH_DIMS && self.views.iter().all(continues) {
                let outer = self.batch.remove(inner - 1);
                self.batch[inner - 1] = (outer.0 * extent, outer.1 || is_open);
                self.views.iter_mut().for_each(|view| _ = view.batch.remove(inner - 1));
            }
        }
        match self.batch.len() {
            ..=MAX_BATCH_DIMS => Ok(()),
            count => unsupported!("{count} batch axes do not join into fewer, but the limit is {MAX_BATCH_DIMS}"),
        }
    }

    /// Cuts m or n into equal `pieces`, which become a batch axis, unless that would cut a group.
    fn split(&mut self, axis: usize, pieces: usize) -> bool {
        let (length, has_axis) = (self.extents[axis] / pieces, |view: &View| AXES[view.role][axis] == axis);
        let cuts_group = |view: &View| has_axis(view) && length % view.group[axis].max(1) != 0;
        if length * pieces != self.extents[axis] || self.views.iter().any(cuts_group) {
            return false;
        }
        for view in &mut self.views {
            let groups = length.checked_div(view.group[axis]).filter(|_| has_axis(view)).unwrap_or(0);
            view.batch.push(groups * view.strides[axis]);
        }
        self.batch.push((pieces, false));
        self.extents[axis] = length;
        true
    }
}
