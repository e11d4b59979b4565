//! The C API's enumerations. They cross as integers, because an unknown value in a Rust enum is undefined behaviour.

use crate::error::{Result, invalid, unsupported};
use crate::gemm::{ComputedScales, Mode, Order, Scalar};
use crate::target::Arch;
use crate::types::DataType;
use std::fmt::Display;

/// An element type. Those of 4 bits lie two to a byte, the first in the low half.
pub type ngenrs_type = u32;
pub const NGENRS_TYPE_NONE: ngenrs_type = 0;
pub const NGENRS_TYPE_F32: ngenrs_type = 1;
pub const NGENRS_TYPE_F16: ngenrs_type = 2;
pub const NGENRS_TYPE_BF16: ngenrs_type = 3;
pub const NGENRS_TYPE_S32: ngenrs_type = 4;
pub const NGENRS_TYPE_S8: ngenrs_type = 5;
pub const NGENRS_TYPE_U8: ngenrs_type = 6;
pub const NGENRS_TYPE_F64: ngenrs_type = 7;
pub const NGENRS_TYPE_F8_E5M2: ngenrs_type = 8;
pub const NGENRS_TYPE_F8_E4M3: ngenrs_type = 9;
pub const NGENRS_TYPE_E8M0: ngenrs_type = 10;
pub const NGENRS_TYPE_F4_E2M1: ngenrs_type = 11;
pub const NGENRS_TYPE_F4_E3M0: ngenrs_type = 12;
pub const NGENRS_TYPE_S4: ngenrs_type = 13;
pub const NGENRS_TYPE_U4: ngenrs_type = 14;

const TYPES: [(ngenrs_type, DataType); 14] = [
    (NGENRS_TYPE_F32, DataType::F32),
    (NGENRS_TYPE_F16, DataType::F16),
    (NGENRS_TYPE_BF16, DataType::Bf16),
    (NGENRS_TYPE_S32, DataType::S32),
    (NGENRS_TYPE_S8, DataType::S8),
    (NGENRS_TYPE_U8, DataType::U8),
    (NGENRS_TYPE_F64, DataType::F64),
    (NGENRS_TYPE_F8_E5M2, DataType::F8E5M2),
    (NGENRS_TYPE_F8_E4M3, DataType::F8E4M3),
    (NGENRS_TYPE_E8M0, DataType::E8M0),
    (NGENRS_TYPE_F4_E2M1, DataType::F4E2M1),
    (NGENRS_TYPE_F4_E3M0, DataType::F4E3M0),
    (NGENRS_TYPE_S4, DataType::S4),
    (NGENRS_TYPE_U4, DataType::U4),
];

/// How a matrix lies in memory. The first two have CBLAS's values. The others are the panels that `ngenrs_gemm_pack`
/// makes, for a GEMM whose C is row-major and for one whose C is column-major; only A, B and C can have them.
pub type ngenrs_order = u32;
pub const NGENRS_ROW_MAJOR: ngenrs_order = 101;
pub const NGENRS_COL_MAJOR: ngenrs_order = 102;
pub const NGENRS_PACKED_ROWS: ngenrs_order = 103;
pub const NGENRS_PACKED_COLS: ngenrs_order = 104;

const ORDERS: [(ngenrs_order, Order); 2] = [(NGENRS_ROW_MAJOR, Order::RowMajor), (NGENRS_COL_MAJOR, Order::ColMajor)];
const REFUSED_ORDERS: [(ngenrs_order, &str); 2] =
    [(NGENRS_PACKED_ROWS, "packed rows"), (NGENRS_PACKED_COLS, "packed columns")];

/// Whether a buffer holds an operand or its transpose, with CBLAS's values.
pub type ngenrs_transpose = u32;
pub const NGENRS_NO_TRANS: ngenrs_transpose = 111;
pub const NGENRS_TRANS: ngenrs_transpose = 112;

/// What a kernel knows of alpha or beta.
pub type ngenrs_scalar = u32;
pub const NGENRS_SCALAR_VARIABLE: ngenrs_scalar = 0;
pub const NGENRS_SCALAR_ZERO: ngenrs_scalar = 1;
pub const NGENRS_SCALAR_ONE: ngenrs_scalar = 2;
/// The kernel reads an f32 from the call's `NGENRS_SIDE_ALPHA` or `NGENRS_SIDE_BETA`.
pub const NGENRS_SCALAR_POINTER: ngenrs_scalar = 3;

const SCALARS: [(ngenrs_scalar, Scalar); 4] = [
    (NGENRS_SCALAR_VARIABLE, Scalar::Variable),
    (NGENRS_SCALAR_ZERO, Scalar::Zero),
    (NGENRS_SCALAR_ONE, Scalar::One),
    (NGENRS_SCALAR_POINTER, Scalar::Pointer),
];

/// Flags for what a GEMM's arithmetic may do. docs/quantization.md defines them.
pub type ngenrs_mode = u32;
pub const NGENRS_MODE_DEFAULT: ngenrs_mode = 0;
/// This and the next two allow f32 operands to be rounded to a narrower type before they are multiplied.
pub const NGENRS_MODE_TF32: ngenrs_mode = 0x1;
pub const NGENRS_MODE_BF16X1: ngenrs_mode = 0x2;
pub const NGENRS_MODE_F16X1: ngenrs_mode = 0x4;
/// Integer operands may be dequantized to the type that is multiplied.
pub const NGENRS_MODE_W_DECOMP: ngenrs_mode = 0x8;
/// Partial sums may be less precise.
pub const NGENRS_MODE_RELAXED_ACC: ngenrs_mode = 0x10;
/// No operand is rounded. It contradicts the first three.
pub const NGENRS_MODE_STRICT: ngenrs_mode = 0x20;
/// Every kernel is, with or without it.
pub const NGENRS_MODE_DETERMINISTIC: ngenrs_mode = 0x8000;

const _: () = assert!(
    NGENRS_MODE_DEFAULT == Mode::empty().bits()
        && NGENRS_MODE_TF32 == Mode::TF32.bits()
        && NGENRS_MODE_BF16X1 == Mode::BF16X1.bits()
        && NGENRS_MODE_F16X1 == Mode::F16X1.bits()
        && NGENRS_MODE_W_DECOMP == Mode::W_DECOMP.bits()
        && NGENRS_MODE_RELAXED_ACC == Mode::RELAXED_ACC.bits()
        && NGENRS_MODE_STRICT == Mode::STRICT.bits()
        && NGENRS_MODE_DETERMINISTIC == Mode::DETERMINISTIC.bits()
);

/// Whether C's scales are read, or derived from the largest magnitude in each group and written.
pub type ngenrs_scales = u32;
pub const NGENRS_SCALES_GIVEN: ngenrs_scales = 0;
/// Powers of two, as in the OCP Microscaling Formats specification.
pub const NGENRS_SCALES_MX: ngenrs_scales = 1;
/// That magnitude over the largest value of C's type.
pub const NGENRS_SCALES_FLOAT: ngenrs_scales = 2;

/// A GPU generation.
pub type ngenrs_arch = u32;
pub const NGENRS_ARCH_UNKNOWN: ngenrs_arch = 0;
pub const NGENRS_ARCH_GEN9: ngenrs_arch = 1;
pub const NGENRS_ARCH_GEN11: ngenrs_arch = 2;
pub const NGENRS_ARCH_XE_LP: ngenrs_arch = 3;
pub const NGENRS_ARCH_XE_HP: ngenrs_arch = 4;
pub const NGENRS_ARCH_XE_HPG: ngenrs_arch = 5;
pub const NGENRS_ARCH_XE_HPC: ngenrs_arch = 6;
pub const NGENRS_ARCH_XE2: ngenrs_arch = 7;
pub const NGENRS_ARCH_XE3: ngenrs_arch = 8;
pub const NGENRS_ARCH_XE3P_35_10: ngenrs_arch = 9;
pub const NGENRS_ARCH_XE3P_35_11: ngenrs_arch = 10;
pub const NGENRS_ARCH_XE3P_35_UNKNOWN: ngenrs_arch = 11;
pub const NGENRS_ARCH_HOPPER: ngenrs_arch = 256;

const ARCHS: [(ngenrs_arch, Arch); 12] = [
    (NGENRS_ARCH_GEN9, Arch::Gen9),
    (NGENRS_ARCH_GEN11, Arch::Gen11),
    (NGENRS_ARCH_XE_LP, Arch::XeLp),
    (NGENRS_ARCH_XE_HP, Arch::XeHp),
    (NGENRS_ARCH_XE_HPG, Arch::XeHpg),
    (NGENRS_ARCH_XE_HPC, Arch::XeHpc),
    (NGENRS_ARCH_XE2, Arch::Xe2),
    (NGENRS_ARCH_XE3, Arch::Xe3),
    (NGENRS_ARCH_XE3P_35_UNKNOWN, Arch::Xe3p),
    (NGENRS_ARCH_XE3P_35_10, Arch::Xe3p),
    (NGENRS_ARCH_XE3P_35_11, Arch::Xe3p),
    (NGENRS_ARCH_HOPPER, Arch::Hopper),
];

/// A Rust enumeration and its C values.
pub(super) trait Coded: Copy + PartialEq + 'static {
    const C_NAME: &'static str;
    const VALUES: &'static [(u32, Self)];
    const REFUSED: &'static [(u32, &'static str)] = &[];

    /// `name` is the argument's, for the message.
    fn decode(code: u32, name: impl Display) -> Result<Self> {
        if let Some(row) = Self::VALUES.iter().find(|row| row.0 == code) {
            return Ok(row.1);
        }
        match Self::REFUSED.iter().find(|row| row.0 == code) {
            Some(row) => unsupported!("{name} is {}, which is not supported", row.1),
            None => invalid!("{name} is {code}, which is not a known {}", Self::C_NAME),
        }
    }

    fn encode(self) -> u32 {
        Self::VALUES.iter().find(|row| row.1 == self).expect("the value came from C, or has a C name").0
    }
}

impl Coded for DataType {
    const C_NAME: &'static str = "ngenrs_type";
    const VALUES: &'static [(u32, Self)] = &TYPES;
}

impl Coded for Order {
    const C_NAME: &'static str = "ngenrs_order";
    const VALUES: &'static [(u32, Self)] = &ORDERS;
    const REFUSED: &'static [(u32, &'static str)] = &REFUSED_ORDERS;
}

impl Coded for bool {
    const C_NAME: &'static str = "ngenrs_transpose";
    const VALUES: &'static [(u32, Self)] = &[(NGENRS_NO_TRANS, false), (NGENRS_TRANS, true)];
}

impl Coded for Scalar {
    const C_NAME: &'static str = "ngenrs_scalar";
    const VALUES: &'static [(u32, Self)] = &SCALARS;
}

impl Coded for Option<ComputedScales> {
    const C_NAME: &'static str = "ngenrs_scales";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_SCALES_GIVEN, None),
        (NGENRS_SCALES_MX, Some(ComputedScales::Mx)),
        (NGENRS_SCALES_FLOAT, Some(ComputedScales::Float)),
    ];
}

impl Coded for Arch {
    const C_NAME: &'static str = "ngenrs_arch";
    const VALUES: &'static [(u32, Self)] = &ARCHS;
    const REFUSED: &'static [(u32, &'static str)] = &[(NGENRS_ARCH_UNKNOWN, "unknown")];
}

/// The order of A, B or C, and whether it is packed.
pub(super) fn operand_order(code: ngenrs_order, name: impl Display) -> Result<(Order, bool)> {
    match code {
        NGENRS_PACKED_ROWS => Ok((Order::RowMajor, true)),
        NGENRS_PACKED_COLS => Ok((Order::ColMajor, true)),
        _ => Ok((Order::decode(code, name)?, false)),
    }
}

pub(super) fn packed_order(order: Order) -> ngenrs_order {
    if order == Order::RowMajor { NGENRS_PACKED_ROWS } else { NGENRS_PACKED_COLS }
}

/// `NGENRS_TYPE_NONE` is none.
pub(super) fn optional_type(code: ngenrs_type, name: impl Display) -> Result<Option<DataType>> {
    (code != NGENRS_TYPE_NONE).then(|| DataType::decode(code, name)).transpose()
}

/// The bits of one element, or 0 if the type is unknown.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_type_bits(element_type: ngenrs_type) -> usize {
    TYPES.iter().find(|row| row.0 == element_type).map_or(0, |row| row.1.bits() as usize)
}

/// The bytes of one element, rounded up, or 0 if the type is unknown.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_type_size(element_type: ngenrs_type) -> usize {
    ngenrs_type_bits(element_type).div_ceil(8)
}
