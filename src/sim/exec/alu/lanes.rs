//! Where the lanes of an operand are, and moving them to and from arrays.

use crate::sim::exec::footprint::Footprint;
use crate::sim::exec::registers::{ADDRESS, Registers, Shape};
use crate::sim::exec::{Outcome, lane_mask, little_endian, set_bits, trap};
use crate::sim::isa::{MAX_LANES, Operand, Place, Region, Type};
use std::array::from_fn;

/// A value for each lane: an integer extended by its type, or the bits of a float.
pub type Values = [i64; MAX_LANES];

#[derive(Debug, Clone, Default)]
pub enum Layout {
    #[default]
    Null,
    Constant(u64),
    /// A packed immediate, which repeats every eight lanes.
    Constants([u32; 8]),
    /// Every lane has the element at this byte.
    Scalar(usize),
    /// The lanes follow each other from this byte.
    Packed(usize),
    Scattered([u16; MAX_LANES]),
}

#[derive(Debug, Clone, Default)]
pub struct Location {
    pub layout: Layout,
    pub ty: Type,
    pub negate: bool,
    pub abs: bool,
}

/// What is known of a thread when its operands are located.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub shape: Shape,
    pub lanes: usize,
    /// For an indirect operand: the registers, and the lanes whose addresses count.
    pub thread: Option<(&'a Registers, u32)>,
}

impl Location {
    /// Locates an operand, and adds its bytes to a footprint.
    pub fn new(operand: &Operand, context: Context, footprint: &mut Footprint) -> Outcome<Self> {
        let Operand { place, ty, region, negate, abs, .. } = *operand;
        let (layout, ty) = match (place, ty) {
            (Place::Null, _) => (Layout::Null, ty),
            (Place::Immediate(bits), Type::UV | Type::V | Type::VF) => vector_immediate(ty, bits as u32),
            (Place::Immediate(bits), _) => (Layout::Constant(bits), ty),
            (Place::Indirect { address, offset }, _) => {
                let layout = indirect(ty.bytes(), context, footprint, |lane, a0| {
                    let (row, element) = position(region, lane);
                    let start = a0(usize::from(address) + if region.vertical.is_none() { row } else { 0 })?;
                    Ok((start + element * ty.bytes()).wrapping_add_signed(offset.into()))
                });
                (layout?, ty)
            }
            _ => (direct(place, region, ty.bytes(), context, footprint)?, ty),
        };
        Ok(Self { layout, ty, negate, abs })
    }

    /// The source of `movi`. Its first address names the register, and each lane's own the byte in that.
    pub fn indexed(operand: &Operand, context: Context, footprint: &mut Footprint) -> Outcome<Self> {
        let Operand { place: Place::Indirect { address, offset }, ty, negate, abs, .. } = *operand else {
            trap!("the source of movi must be indirect")
        };
        let low = context.shape.grf_bytes - 1;
        let layout = indirect(ty.bytes(), context, footprint, |lane, a0| {
            let byte = |lane| Outcome::Ok(a0(usize::from(address) + lane)?.wrapping_add_signed(offset.into()));
            Ok(byte(0)? & !low | byte(lane)? & low)
        })?;
        Ok(Self { layout, ty, negate, abs })
    }

    /// Where a lane's element is, if in a register.
    pub fn byte(&self, lane: usize) -> Option<usize> {
        match &self.layout {
            Layout::Scalar(start) => Some(*start),
            Layout::Packed(start) => Some(start + lane * self.ty.bytes()),
            Layout::Scattered(bytes) => Some(bytes[lane].into()),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn gather<const N: usize, T: Copy>(&self, file: &[u8], out: &mut [T], convert: impl Fn([u8; N]) -> T) {
        let element = |bytes: &[u8]| convert(from_fn(|byte| bytes[..N][byte]));
        match &self.layout {
            Layout::Null => out.fill(convert([0; N])),
            Layout::Constant(bits) => out.fill(element(&bits.to_le_bytes())),
            Layout::Constants(values) => {
                for (lane, out) in out.iter_mut().enumerate() {
                    *out = element(&u64::from(values[lane % 8]).to_le_bytes());
                }
            }
            Layout::Scalar(start) => out.fill(element(&file[*start..])),
            Layout::Packed(start) => {
                let (elements, _) = file[*start..][..out.len() * N].as_chunks();
                out.iter_mut().zip(elements).for_each(|(out, &bytes)| *out = convert(bytes));
            }
            Layout::Scattered(bytes) => {
                out.iter_mut().zip(bytes).for_each(|(out, &byte)| *out = element(&file[byte.into()..]));
            }
        }
    }

    #[inline(always)]
    pub fn scatter<const N: usize, T: Copy>(
        &self,
        file: &mut [u8],
        mask: u32,
        values: &[T],
        convert: impl Fn(T) -> [u8; N],
    ) {
        match &self.layout {
            Layout::Packed(start) if mask == lane_mask(values.len()) => {
                let (elements, _) = file[*start..][..values.len() * N].as_chunks_mut();
                elements.iter_mut().zip(values).for_each(|(bytes, &value)| *bytes = convert(value));
            }
            Layout::Packed(start) => {
                let (elements, _) = file[*start..][..values.len() * N].as_chunks_mut();
                set_bits(mask).for_each(|lane| elements[lane] = convert(values[lane]));
            }
            _ => {
                for lane in set_bits(mask) {
                    let Some(byte) = self.byte(lane) else { return };
                    file[byte..][..N].copy_from_slice(&convert(values[lane]));
                }
            }
        }
    }

    /// Reads the lanes with no modifier.
    #[inline(always)]
    pub fn read(&self, file: &[u8], out: &mut [i64]) {
        match self.ty {
            Type::B => self.gather(file, out, |bytes| i8::from_le_bytes(bytes).into()),
            Type::W => self.gather(file, out, |bytes| i16::from_le_bytes(bytes).into()),
            Type::D => self.gather(file, out, |bytes| i32::from_le_bytes(bytes).into()),
            ty => match ty.bits() {
                8 => self.gather(file, out, |bytes| u8::from_le_bytes(bytes).into()),
                16 => self.gather(file, out, |bytes| u16::from_le_bytes(bytes).into()),
                32 => self.gather(file, out, |bytes| u32::from_le_bytes(bytes).into()),
                _ => self.gather(file, out, i64::from_le_bytes),
            },
        }
    }

    /// Writes the low bits of some lanes.
    #[inline(always)]
    pub fn write(&self, file: &mut [u8], mask: u32, values: &[i64]) {
        match self.ty.bits() {
            8 => self.scatter(file, mask, values, |value| [value as u8]),
            16 => self.scatter(file, mask, values, |value| (value as u16).to_le_bytes()),
            32 => self.scatter(file, mask, values, |value| (value as u32).to_le_bytes()),
            _ => self.scatter(file, mask, values, i64::to_le_bytes),
        }
    }
}

fn vector_immediate(ty: Type, bits: u32) -> (Layout, Type) {
    let (values, ty) = match ty {
        Type::UV => (from_fn(|lane| bits >> (4 * lane) & 15), Type::UW),
        Type::V => (from_fn(|lane| ((bits << (28 - 4 * lane)) as i32 >> 28) as u32), Type::W),
        // Four floats, each with a sign, three exponent bits with a bias of 3, and four mantissa bits.
        _ => {
            let widen = |byte: u32| {
                (byte & 0x80) << 24 | if byte & 0x7f == 0 { 0 } else { ((byte & 0x7f) << 19) + (124 << 23) }
            };
            (from_fn(|lane| widen(bits >> (8 * (lane % 4)))), Type::F)
        }
    };
    (Layout::Constants(values), ty)
}

/// The row of a lane, and its element's distance from the operand's start, or from the row's own address.
fn position(region: Region, lane: usize) -> (usize, usize) {
    let (row, column) = (lane >> region.width.trailing_zeros(), lane & usize::from(region.width - 1));
    (row, row * usize::from(region.vertical.unwrap_or(0)) + column * usize::from(region.horizontal))
}

fn direct(place: Place, region: Region, size: usize, context: Context, footprint: &mut Footprint) -> Outcome<Layout> {
    let lanes = context.lanes;
    let element = |lane| position(region, lane).1;
    let last = element(lanes - 1);
    let start = context.shape.locate(place, (last + 1) * size)?;
    if region.vertical.is_none() || start % size != 0 {
        trap!("an operand is misaligned for its type, or has a region that needs an address register");
    }
    if last == lanes - 1 && (0..lanes).all(|lane| element(lane) == lane) {
        footprint.add(start, lanes * size);
        return Ok(Layout::Packed(start));
    }
    if last == 0 {
        footprint.add(start, size);
        return Ok(Layout::Scalar(start));
    }
    let bytes = from_fn(|lane| (start + element(lane.min(lanes - 1)) * size) as u16);
    bytes[..lanes].iter().for_each(|&byte| footprint.add(byte.into(), size));
    Ok(Layout::Scattered(bytes))
}

/// The lanes whose byte addresses `locate` computes, given a way to read a word of `a0`.
fn indirect(
    size: usize,
    context: Context,
    footprint: &mut Footprint,
    locate: impl Fn(usize, &dyn Fn(usize) -> Outcome<usize>) -> Outcome<usize>,
) -> Outcome<Layout> {
    let Some((registers, enabled)) = context.thread else { trap!("this operand must not be indirect") };
    let address = |word: usize| {
        if word >= 32 {
            trap!("an indirect operand runs past the end of a0");
        }
        let word = ADDRESS + 2 * word..ADDRESS + 2 * word + 2;
        registers.require(word.clone(), "a register address")?;
        Ok(little_endian(&registers.bytes[word]) as usize)
    };
    let mut bytes = [0; MAX_LANES];
    for lane in set_bits(enabled) {
        let byte = locate(lane, &address)? & 0xffff;
        if byte + size > context.shape.grf_end() {
            trap!("register access out of bounds: lane {lane} has the indirect address {byte:#x}");
        }
        footprint.add(byte, size);
        bytes[lane] = byte as u16;
    }
    Ok(Layout::Scattered(bytes))
}
