//! Builds a kernel, folding scalars and verifying each operation as it arrives. The first error is kept for `finish`.

mod flow;
mod tiles;
mod values;

pub use flow::Predicate;
pub use values::Operand;

use super::verify::{Fault, Scopes, Verdict};
use super::*;
use crate::error::Result;
use std::sync::atomic::{AtomicU32, Ordering};

pub struct Builder {
    kernel: Kernel,
    scopes: Scopes,
    fault: Option<Fault>,
}

/// Read access to what has been built so far.
impl std::ops::Deref for Builder {
    type Target = Kernel;

    fn deref(&self) -> &Kernel {
        &self.kernel
    }
}

impl Builder {
    pub fn new(name: impl Into<Cow<'static, str>>, requirements: Requirements) -> Self {
        static BUILDERS: AtomicU32 = AtomicU32::new(0);
        let kernel = Kernel {
            name: name.into(),
            requirements,
            options: Options::default(),
            shared_bytes: 0,
            parameters: Vec::with_capacity(16),
            values: Vec::with_capacity(128),
            tiles: Vec::with_capacity(32),
            views: Vec::new(),
            patterns: Vec::new(),
            ops: Vec::with_capacity(128),
            owner: BUILDERS.fetch_add(1, Ordering::Relaxed) % u32::MAX + 1,
        };
        Self { kernel, scopes: Scopes::default(), fault: None }
    }

    /// For code that goes into an assembler kernel, and meets it through [`Self::import`] and [`Self::export`].
    pub fn fragment() -> Self {
        // The caller decides the work-group, so this one is as large as any.
        Self::new("fragment", Requirements { subgroups: 128, registers: 128 })
    }

    pub fn options_mut(&mut self) -> &mut Options {
        &mut self.kernel.options
    }

    pub(super) fn kernel_mut(&mut self) -> &mut Kernel {
        &mut self.kernel
    }

    pub(super) fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref()
    }

    /// The first error so far.
    pub fn status(&self) -> Result<()> {
        self.fault.map_or(Ok(()), |fault| Err(fault.into()))
    }

    /// A copy of the kernel as it stands, after which building can go on.
    pub fn snapshot(&self) -> Result<Kernel> {
        self.check_end().map(|()| self.kernel.clone())
    }

    /// The rules that need the whole kernel are left to [`Kernel::verify`].
    pub fn finish(self) -> Result<Kernel> {
        self.check_end().map(|()| self.kernel)
    }

    fn check_end(&self) -> Result<()> {
        self.status()?;
        Ok(self.scopes.end(&self.kernel)?)
    }

    fn record(&mut self, name: &'static str, verdict: Verdict) {
        self.fault = self.fault.or(verdict.err().map(|rule| Fault { index: self.ops.len(), name, rule }));
    }

    fn require(&mut self, name: &'static str, holds: bool, rule: &'static str) {
        self.record(name, verify::rule(holds, rule));
    }

    /// Checks an operand that may be folded away, and so never reach the verifier.
    fn require_visible(&mut self, name: &'static str, value: Value) {
        self.record(name, self.scopes.check_read(&self.kernel, value));
    }

    /// The result of an operation that changes nothing.
    fn unchanged(&mut self, name: &'static str, value: Value) -> Value {
        self.require_visible(name, value);
        if self[value].is_variable { self.read(Variable(value)) } else { value }
    }

    pub(super) fn push(&mut self, op: Op) {
        if self.fault.is_none() {
            let verdict = self.scopes.admit(&self.kernel, &op);
            self.record(op.name(), verdict);
            self.kernel.ops.push(op);
        }
    }

    pub(super) fn new_value(&mut self, info: ValueInfo) -> Value {
        self.kernel.values.push(info);
        Value(self.values.len() as u32 - 1, self.owner)
    }

    pub(super) fn define(&mut self, dtype: DataType, op: impl FnOnce(Value) -> Op) -> Value {
        self.define_vector(dtype, 1, op)
    }

    fn define_vector(&mut self, dtype: DataType, length: u32, op: impl FnOnce(Value) -> Op) -> Value {
        let dst = self.new_value(ValueInfo::new(dtype, length));
        self.push(op(dst));
        dst
    }

    pub(super) fn declare(&mut self, parameter: Parameter) {
        self.record("parameter", verify::broken_parameter_rule(&self.parameters, &parameter).map_or(Ok(()), Err));
        self.kernel.parameters.push(parameter);
    }

    pub fn parameter(&mut self, parameter: Parameter) -> Value {
        let (index, dtype) = (self.parameters.len() as u32, parameter.dtype);
        self.declare(parameter);
        self.define(dtype, |dst| Op::Argument { dst, index })
    }

    pub fn builtin(&mut self, which: Builtin) -> Value {
        match which {
            Builtin::SubgroupId if self.requirements.subgroups == 1 => self.s32(0),
            _ => self.define(DataType::S32, |dst| Op::Builtin { dst, which }),
        }
    }

    /// The subgroup's x, y and z in its work-group.
    pub fn subgroup_coordinates(&mut self) -> [Value; 3] {
        let ([width, height, _], id) = (self.subgroup_grid(), self.builtin(Builtin::SubgroupId));
        let row = self.div_index(id, width);
        [self.rem_index(id, width), self.rem_index(row, height), self.div_index(row, height)]
    }

    pub fn import(&mut self, port: u32, dtype: DataType, length: u32) -> Value {
        self.define_vector(dtype, length, |dst| Op::Import { dst, port })
    }

    pub fn export(&mut self, port: u32, src: Value) {
        self.push(Op::Export { src, port });
    }

    pub fn load_vector(&mut self, dtype: DataType, length: u32, from: Address) -> Value {
        self.define_vector(dtype, length, |dst| Op::LoadVector { dst, from })
    }

    /// `src`, repeated if it is a scalar and each element has an address.
    fn for_each_address(&mut self, src: Value, at: Address) -> Value {
        let length = self.longest(at.offsets.into_iter().chain([src]));
        self.broadcast(src, length)
    }

    pub fn store_vector(&mut self, src: Value, to: Address) {
        let src = self.for_each_address(src, to);
        self.push(Op::StoreVector { src, to });
    }

    pub fn prefetch_vector(&mut self, at: Address, bytes: u32) {
        self.push(Op::PrefetchVector { at, bytes });
    }

    pub fn atomic(&mut self, op: AtomicOp, at: Address, src: Value) -> Value {
        self.any_atomic(op, at, src, None)
    }

    pub fn compare_exchange(&mut self, at: Address, expected: Value, src: Value) -> Value {
        self.any_atomic(AtomicOp::CompareExchange, at, src, Some(expected))
    }

    fn any_atomic(&mut self, op: AtomicOp, at: Address, src: Value, expected: Option<Value>) -> Value {
        let src = self.for_each_address(src, at);
        let ValueInfo { dtype, length, .. } = self[src];
        let expected = expected.map(|expected| self.broadcast(expected, length));
        self.define_vector(dtype, length, |dst| Op::Atomic { dst: Some(dst), op, at, src, expected })
    }

    pub fn fence(&mut self) {
        self.push(Op::Fence);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn builder() -> Builder {
        Builder::new("test", Requirements { subgroups: 2, registers: 128 })
    }

    #[test]
    fn scalars_fold_as_they_are_built() {
        let mut b = builder();
        let id = b.builtin(Builtin::SubgroupId);
        assert_eq!(b.mad(id, 1, 0), id);
        let three = b.s32(3);
        let negative = b.sub(three, 5);
        let wide = b.cast(DataType::S64, negative);
        assert_eq!(b[wide].constant, Some(-2i64 as u64));
        b.rem_index(id, 8);
        assert!(matches!(b.ops[..], [_, Op::Binary { op: BinaryOp::And, b: mask, .. }] if b[mask].constant == Some(7)));
    }

    #[test]
    fn the_first_error_names_its_operation() {
        let mut b = builder();
        let id = b.builtin(Builtin::SubgroupId);
        let wide = b.cast(DataType::U64, id);
        b.add(id, wide);
        b.builtin(Builtin::GroupId(3));
        assert_eq!(b.finish().unwrap_err().to_string(), "IR operation 2 (add): its operands must have one type");
    }
}
