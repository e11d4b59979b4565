//! The form in which a GEMM runs fastest, for callers who select and launch kernels themselves.

use super::boundary::{create, destroy, fill, fill_grown, ngenrs_status, required};
use super::call::{ngenrs_buffer_extent, ngenrs_gemm_call, ngenrs_side_argument, read_call};
use super::post_ops::ngenrs_post_ops;
use super::problem::{ngenrs_gemm_problem, read_problem};
use crate::gemm::{self, Problem, Sizes};
use std::{mem::MaybeUninit, ptr};

/// A problem and a call that give the same result as others, on the same buffers.
pub struct ngenrs_gemm_form {
    problem: Problem,
    /// This and the next are for the structs to point to.
    post_ops: ngenrs_post_ops,
    sides: Vec<ngenrs_side_argument>,
    call: ngenrs_gemm_call,
}

/// Checks a GEMM and restates it as `ngenrs_gemm_run` does: batches become rows or columns where the strides allow,
/// and the problem promises the alignments, the alpha and the beta that this call has.
///
/// `buffers` are as `ngenrs_gemm_desc_plan` takes them. If they are null, each is a device buffer that is long enough.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_form_create(
    problem: *const ngenrs_gemm_problem,
    call: *const ngenrs_gemm_call,
    buffers: *const ngenrs_buffer_extent,
    form: Option<&mut MaybeUninit<*mut ngenrs_gemm_form>>,
) -> ngenrs_status {
    create(form, || {
        let (mut problem, given) = unsafe { (read_problem(problem)?, read_call(call)?) };
        let (mut call, mut placements) = unsafe { given.placed(&problem, buffers) }?;
        call.check(&problem)?;
        problem.check_side_placements(&call.sizes, &placements)?;
        gemm::simplify(&mut problem, &mut call.sizes, placements.iter_mut().map(|it| (it.side, &mut it.strides)));
        let problem = call.specialize(problem).with_side_placements(&call.sizes, &placements);
        problem.check()?;

        let mut sides = Vec::with_capacity(placements.len());
        let restate = |_, side: &ngenrs_side_argument| {
            let (struct_size, strides) = (size_of_val(side), placements[sides.len()].strides);
            sides.push(ngenrs_side_argument { struct_size, ld: strides.ld, batch_strides: strides.batch, ..*side });
            Ok(())
        };
        unsafe { given.for_each_side(restate) }?;
        let Sizes { m, n, k, lda, ldb, ldc, batch, batch_strides, .. } = call.sizes;
        let call = ngenrs_gemm_call {
            struct_size: size_of_val(&given),
            m,
            n,
            k,
            lda,
            ldb,
            ldc,
            batch,
            batch_strides,
            post_arguments: ptr::null(),
            post_argument_count: 0,
            side_count: sides.len(),
            ..given
        };
        Ok(ngenrs_gemm_form { problem, post_ops: ngenrs_post_ops(problem.post_ops), sides, call })
    })
}

/// Its post-ops belong to the form.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_form_problem(
    form: Option<&ngenrs_gemm_form>,
    problem: *mut ngenrs_gemm_problem,
) -> ngenrs_status {
    let describe = |bytes| {
        let form = required(form, "form")?;
        ngenrs_gemm_problem::describe(&form.problem, &form.post_ops, bytes)
    };
    unsafe { fill_grown(problem, describe) }
}

/// Its `sides` belong to the form. They are the given call's `post_arguments`, and then its `sides`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_form_call(
    form: Option<&ngenrs_gemm_form>,
    call: *mut ngenrs_gemm_call,
) -> ngenrs_status {
    let describe = |form: &ngenrs_gemm_form| ngenrs_gemm_call { sides: form.sides.as_ptr(), ..form.call };
    unsafe { fill(call, || required(form, "form").map(describe)) }
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_gemm_form_destroy(form: Option<Box<ngenrs_gemm_form>>) {
    destroy(form)
}
