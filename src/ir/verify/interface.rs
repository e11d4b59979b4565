//! Checks what a kernel declares: its name, parameters, launch and tiles.

use super::{MAX_PARAMETERS, MAX_TILE_SLOTS};
use crate::error::{Result, first_broken, invalid};
use crate::ir::*;

const MAX_NAME_BYTES: usize = 255;
const MAX_WALK_BLOCKS: usize = 32;

/// Names go into PTX and into YAML.
fn is_identifier(name: &str) -> bool {
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_word && name.len() <= MAX_NAME_BYTES && name != "_" && name.starts_with(|first: char| !first.is_ascii_digit())
}

pub(in crate::ir) fn broken_parameter_rule(earlier: &[Parameter], parameter: &Parameter) -> Option<&'static str> {
    const _: () = assert!(MAX_PARAMETERS == 128);
    let Parameter { name, dtype, is_pointer, alignment } = parameter;
    let rules = [
        (earlier.len() < MAX_PARAMETERS, "a kernel has at most 128 parameters"),
        (is_identifier(name), "a parameter's name is a C identifier of at most 255 bytes"),
        (earlier.iter().take(MAX_PARAMETERS).all(|other| other.name != *name), "two parameters have one name"),
        (
            DataType::ALL.contains(dtype) && (!is_pointer || *dtype == DataType::U64),
            "a parameter is a number of whole bytes, or a pointer",
        ),
        (alignment.is_power_of_two(), "an alignment is a power of two"),
        (*alignment == 1 || dtype.is_int(), "only pointers and integers have an alignment"),
    ];
    first_broken(&rules)
}

pub(in crate::ir) fn broken_layout_rule(dtype: DataType, layout: &Layout) -> Option<&'static str> {
    const _: () = assert!(MAX_TILE_SLOTS == 32768);
    if dtype == DataType::Bool {
        return Some("a tile holds numbers");
    }
    match layout.nested_slots() {
        None => Some("in a tile's layout, each stride is a multiple of the next smaller one times its size"),
        Some(slots) => (slots > MAX_TILE_SLOTS).then_some("a tile has at most 32768 slots"),
    }
}

pub(super) fn check(kernel: &Kernel) -> Result<()> {
    if !is_identifier(&kernel.name) {
        invalid!(
            "the kernel's name must be a C identifier of at most {MAX_NAME_BYTES} bytes, not {:.80?}",
            kernel.name
        );
    }
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        if let Some(rule) = broken_parameter_rule(&kernel.parameters[..index], parameter) {
            invalid!("parameter {index}: {rule}");
        }
    }
    for (index, tile) in kernel.tiles.iter().enumerate() {
        if let Some(rule) = broken_layout_rule(tile.dtype, &tile.layout) {
            invalid!("tile {index}: {rule}");
        }
        let storage = &kernel[tile.storage];
        let slots = storage.layout.span() << u32::from(tile.dtype.bits() < 8);
        if tile.storage.index() > index || tile.first_slot.saturating_add(tile.layout.span()) > slots {
            invalid!("tile {index} does not lie within its storage");
        }
    }
    let (subgroups, [y, z]) = (kernel.requirements.subgroups, kernel.options.outer_subgroups);
    if subgroups == 0 || y.checked_mul(z).is_none_or(|outer| !subgroups.is_multiple_of(outer)) {
        invalid!("a work-group of {subgroups} subgroups cannot have {y} along y and {z} along z");
    }
    if let Some(simd) = kernel.options.simd.filter(|simd| ![8, 16, 32].contains(simd)) {
        invalid!("the SIMD width is {simd}, but it must be 8, 16 or 32");
    }
    let order = &kernel.options.walk_order;
    if order.0.len() > MAX_WALK_BLOCKS || order.0.iter().any(|block| block.size == 0 || block.axis > 2) {
        invalid!("a walk order has at most {MAX_WALK_BLOCKS} blocks, each of a positive size and on axis 0, 1 or 2");
    }
    let extent = |dimension| {
        let blocks = order.0.iter().filter(|block| block.dimension == dimension);
        blocks.fold(1, |extent: u64, block| extent.saturating_mul(block.size.into()))
    };
    if order.0.iter().map(|block| extent(block.dimension)).chain(order.groups()).any(|count| count >= 1 << 31) {
        invalid!("a walk order has fewer than 2^31 work-groups along each axis and each dimension");
    }
    Ok(())
}
