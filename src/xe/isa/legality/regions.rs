//! The rules for an arithmetic instruction's regions: which can be encoded, and which the pipes can route.

use super::types::{BYTE_FLOATS, LONG, SHORT_FLOATS, Types, VECTORS};
use super::{Checker, Verdict, rule};
use crate::target::{Arch, Encoding};
use crate::xe::isa::{File, Inst, Opcode, Operand, PredicateGroup, Type};

/// Where an operand's lanes are within its registers, in bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Spread {
    start: u32,
    /// `None` if the lanes are not evenly spaced.
    step: Option<u32>,
}

impl Checker<'_> {
    fn spread(&self, inst: &Inst, operand: &Operand) -> Spread {
        let step = operand.linear_stride(inst.lanes.into()).map(|stride| stride * operand.ty.bytes());
        Spread { start: self.subregister(operand), step }
    }

    pub(super) fn regions(&self, inst: &Inst, sources: &[Operand], types: Types) -> Verdict {
        let (dst, stride) = (&inst.dst, self.destination_stride(inst));
        rule(
            matches!(stride, 1 | 2 | 4) && dst.row_stride != Operand::ADDRESS_PER_ROW,
            "the destination's stride must be 1, 2 or 4",
        )?;
        if sources.len() == 3 {
            self.ternary(inst, stride)?;
        }
        if types.meets(VECTORS) {
            let is_packed = u32::from(stride) * dst.ty.bytes() == sources[sources.len() - 1].ty.bytes();
            rule(
                is_packed && self.subregister(dst).is_multiple_of(16),
                "a vector immediate goes to words, or as vf to dwords, from a multiple of 16 bytes",
            )?;
        }
        if inst.lanes > 1 && self.arch >= Arch::XeHp && (dst.ty.is_float() || types.meets(LONG)) {
            let is_routed = |operand: &Operand| {
                !operand.file.is_architectural() || matches!(operand.file, File::Accumulator | File::Scalar)
            };
            rule(
                is_routed(dst) && sources.iter().all(is_routed),
                "from XeHP, vectors of floats and 64-bit types reach no architecture register but acc and s0",
            )?;
        }
        for (index, source) in sources.iter().enumerate() {
            if source.row_stride == Operand::ADDRESS_PER_ROW {
                self.address_per_row(inst, source, index)?;
            }
        }
        if inst.lanes == 1 {
            // IGC: `fixFcvt`.
            return rule(
                !types.meets(BYTE_FLOATS) || self.arch >= Arch::Xe3p,
                "before Xe3P, 8-bit floats are not converted in a single lane",
            );
        }

        self.span(inst, dst)?;
        let to = self.spread(inst, dst);
        let is_mixed = types.has(Type::F) && types.meets(SHORT_FLOATS) || types.meets(BYTE_FLOATS);
        match is_mixed {
            true => self.mixed_floats(inst, sources, types)?,
            false => self.destination(inst, sources, to)?,
        }
        for (index, source) in
            sources.iter().enumerate().filter(|(_, source)| !matches!(source.file, File::Immediate | File::Null))
        {
            if sources.len() < 3 {
                self.shape(inst, source)?;
            }
            let from = self.spread(inst, source);
            if from.step == Some(0) {
                self.broadcast(inst, source)?;
                continue;
            }
            self.span(inst, source)?;
            if self.encoding == Encoding::Xe3p && index == 1 {
                rule(from.step == to.step, "on Xe3P, src1 is a scalar or has the destination's stride in bytes")?;
            }
            if !is_mixed && from != to {
                self.route(inst, index, types, from, to)?;
            }
        }
        Ok(())
    }

    fn ternary(&self, inst: &Inst, dst_stride: u8) -> Verdict {
        let (dst, lanes) = (&inst.dst, u32::from(inst.lanes));
        rule(dst_stride <= 2, "with three sources, the destination's stride must be 1 or 2")?;
        for (index, source) in inst.src.iter().enumerate().filter(|(_, source)| !source.is_immediate()) {
            let start = self.subregister(source);
            // Rows of two elements must not be cut by the end of a register.
            let is_encodable = self.ternary_region(inst, index).is_some_and(|region| {
                let is_paired = (start / (u32::from(region.stride.max(1)) * source.ty.bytes())).is_multiple_of(2);
                region.width != 2
                    || region.stride == 0
                    || is_paired
                    || start + source.span_bytes(lanes) <= self.grf_bytes
            });
            rule(
                is_encodable && (start.is_multiple_of(2) || self.encoding < Encoding::XeHpc),
                "with three sources, this region cannot be encoded",
            )?;
        }
        if self.arch == Arch::Gen9 {
            return self.align_16(inst, dst_stride);
        }
        // IGC: `get3SrcDstAlign`.
        rule(
            self.arch >= Arch::XeHp || self.subregister(dst).is_multiple_of(8),
            "on Gen11 and XeLP, three sources write from a multiple of 8 bytes",
        )
    }

    /// Gen9's three-source form works on vectors of 16 bytes (IGC: `isGoodAlign16Src`).
    fn align_16(&self, inst: &Inst, dst_stride: u8) -> Verdict {
        let (dst, lanes) = (&inst.dst, u32::from(inst.lanes));
        let is_aligned =
            |operand: &Operand| operand.linear_stride(lanes) == Some(0) || self.subregister(operand).is_multiple_of(16);
        let fills_vectors = lanes == 1 || dst_stride == 1 && (lanes >= 4 || dst.ty == Type::DF);
        rule(
            fills_vectors && is_aligned(dst) && inst.src.iter().all(is_aligned),
            "on Gen9, three sources take one lane, or scalars and packed vectors of at least 4 at multiples of 16 bytes",
        )?;
        rule(
            inst.predicate.is_none() || self.predicate_group(inst) == Some(PredicateGroup::Lane),
            "on Gen9, three sources take only a plain predicate",
        )?;
        // A single lane runs in the channel of its place in the vector, and would use that channel's bits.
        let uses_lane = inst.masked || inst.predicate.is_some() || inst.writes_flag();
        rule(
            lanes > 1 || !uses_lane || self.subregister(dst).is_multiple_of(16),
            "on Gen9, one lane of three sources with a mask or a flag writes at a multiple of 16 bytes",
        )
    }

    fn address_per_row(&self, inst: &Inst, source: &Operand, index: usize) -> Verdict {
        let rows = u32::from(inst.lanes).checked_div(source.width.into()).unwrap_or(0);
        rule(
            source.file == File::Indirect
                && index == 0
                && rows > 0
                && source.register_number() + rows <= self.address_words(),
            "only an indirect src0 has an address for each row, and a0 must hold them all",
        )?;
        let (ty, is_gather) = (source.ty, matches!(inst.opcode, Opcode::Movi));
        rule(
            !((ty.is_float() || ty.bytes() == 8) && self.arch >= Arch::XeHp
                || ty.bytes() == 1 && self.arch >= Arch::Xe2 && !is_gather),
            "an address for each row does not serve floats or 64-bit types from XeHP, nor bytes from Xe2",
        )
    }

    fn span(&self, inst: &Inst, operand: &Operand) -> Verdict {
        let lanes = u32::from(inst.lanes);
        let end = self.subregister(operand) + operand.span_bytes(lanes);
        // IGC: `supportNativeSIMD32`.
        let is_wide = || self.arch >= Arch::Xe3p && lanes == 32 && operand.ty.bytes() == 8 && end == 4 * self.grf_bytes;
        rule(
            end <= 2 * self.grf_bytes || operand.row_stride == Operand::ADDRESS_PER_ROW || is_wide(),
            "an operand spans more than two registers",
        )
    }

    fn shape(&self, inst: &Inst, source: &Operand) -> Verdict {
        let region = self.region(inst, source);
        let is_code = |number: u8, most: u8| number <= most && number & number.wrapping_sub(1) == 0;
        let has_rows = is_code(region.row_stride, 32) || region.row_stride == Operand::ADDRESS_PER_ROW;
        rule(
            has_rows && is_code(region.width, 16) && is_code(region.stride, 4),
            "a region's numbers are 0 or powers of two, up to <32;16,4>",
        )?;
        if region.width == 1 {
            return Ok(());
        }
        rule(region.width <= inst.lanes, "a region is wider than the execution size")?;
        let row_bytes = source.span_bytes(region.width.into());
        let fits =
            |row: u32| self.subregister(&source.from_lane(row * u32::from(region.width))) + row_bytes <= self.grf_bytes;
        rule(
            !matches!(source.file, File::Grf | File::Virtual) || (0..u32::from(inst.lanes / region.width)).all(fits),
            "a row of a region crosses into the next register",
        )
    }

    /// Lanes are as wide as the widest source, and at least words. A destination cannot be packed more tightly.
    fn destination(&self, inst: &Inst, sources: &[Operand], to: Spread) -> Verdict {
        let (dst, first, step) = (&inst.dst, &sources[0], to.step.unwrap_or(0));
        let widest = sources.iter().fold(0, |widest, source| widest.max(source.ty.bytes()));
        if dst.ty.bytes() == 1
            && matches!(inst.opcode, Opcode::Mov | Opcode::Movi)
            && widest == 1
            && !first.has_modifier()
            && !inst.saturate
        {
            return Ok(());
        }
        // IGA: restriction 1.1.
        let most_registers = if self.arch >= Arch::Xe3p { 4 } else { 2 };
        rule(
            u32::from(inst.lanes) * widest <= most_registers * self.grf_bytes,
            "it has too many lanes for its widest source type",
        )?;
        rule(step > 1, "only a raw mov writes packed bytes")?;
        if (dst.ty == Type::HF || first.ty == Type::HF)
            && dst.ty.is_float() != first.ty.is_float()
            && !inst.writes_flag()
        {
            rule(
                step == 4 && to.start.is_multiple_of(4),
                "a conversion between hf and integers writes to the start of each dword",
            )?;
        }
        if widest > dst.ty.bytes() && dst.file != File::Null {
            // IGC: `supportsByteDestinationSubreg2Or3`, and `fixRegRegionIntPipe` for words.
            let slack = match dst.ty.bytes() {
                _ if self.encoding >= Encoding::XeHpc && !dst.ty.is_float() => 4,
                1 => 2,
                _ => 1,
            };
            rule(
                step >= widest && to.start % widest < slack,
                "a narrower destination must be strided and aligned as the widest source type",
            )?;
            // IGC: `hasSelWDstDwExecTypeAlignIssue`.
            let is_affected = matches!(self.arch, Arch::XeHpc | Arch::Xe2)
                && matches!(inst.opcode, Opcode::Sel)
                && dst.ty.bytes() == 2;
            rule(
                !is_affected || to.start % 8 < 4,
                "on XeHPC and Xe2, a sel of dwords into words cannot start in an odd dword",
            )?;
        }
        // IGC: `hasBDstWSrc1EvenAlignIssue`.
        let is_odd_word =
            |source: &Operand| source.ty.bytes() == 2 && !source.is_immediate() && source.offset() % 4 == 2;
        let is_affected =
            matches!(self.arch, Arch::XeHpc | Arch::Xe2) && dst.ty.bytes() == 1 && step > 2 && dst.file != File::Null;
        rule(
            !is_affected || !sources.get(1).is_some_and(is_odd_word),
            "on XeHPC and Xe2, src1 cannot start at an odd word if every fourth byte is written",
        )?;
        // Wa_22011647401
        let is_half_math = self.arch == Arch::XeHpc && matches!(inst.opcode, Opcode::Math(_)) && dst.ty == Type::HF;
        rule(
            !is_half_math || step != 2 || to.start == 0,
            "on XeHPC, math writes packed hf only from the start of a register",
        )?;
        let is_cut = to.start + dst.span_bytes(inst.lanes.into()) > self.grf_bytes;
        let is_halved = || (self.grf_bytes - to.start).div_ceil(step) * 2 == u32::from(inst.lanes);
        rule(
            !matches!(inst.opcode, Opcode::Math(_)) || !is_cut || is_halved(),
            "math writes as many lanes to each of two registers",
        )
    }

    fn broadcast(&self, inst: &Inst, source: &Operand) -> Verdict {
        let is_refused = match source.ty {
            Type::BF | Type::BF8 | Type::HF8 => self.arch < Arch::Xe3p,
            // IGC: `noScalarByteToFloat`.
            Type::B | Type::UB => inst.dst.ty.is_float() && (Arch::XeHp..Arch::Xe3p).contains(&self.arch),
            // IGC: `hasHFMathSrcBroadCast`, and Wa_22016140776.
            Type::HF => self.encoding == Encoding::XeHpc && matches!(inst.opcode, Opcode::Math(_)),
            _ => false,
        };
        rule(
            !is_refused,
            "here a scalar cannot be broadcast as bf or an 8-bit float, as a byte to floats, or as hf to math",
        )
    }

    /// For a source that is not laid out as the destination is.
    fn route(&self, inst: &Inst, index: usize, types: Types, from: Spread, to: Spread) -> Verdict {
        let (dst, source) = (&inst.dst, &inst.src[index]);
        let step = to.step.unwrap_or(1);
        let is_placed = source.file != File::Indirect && dst.file != File::Indirect;
        let is_in_lane = from.step == to.step && (!is_placed || from.start / step == to.start / step);
        // IGC: `noSrc2Regioning`.
        rule(
            index < 2 || is_in_lane || self.arch == Arch::Gen9,
            "after Gen9, src2 is a scalar or lies in the destination's lanes",
        )?;
        if self.arch < Arch::XeHp || source.row_stride == Operand::ADDRESS_PER_ROW && source.width == 1 {
            return Ok(());
        }
        if self.arch >= Arch::Xe3p {
            // IGC: `fixRegRegionIntPipe`. Conversions run in the integer pipe too, but for those to df.
            let is_integer =
                !dst.ty.is_float() || matches!(inst.opcode, Opcode::Mov) && dst.ty != source.ty && dst.ty != Type::DF;
            let is_free =
                is_integer && index == 0 && !matches!(inst.opcode, Opcode::Mul | Opcode::Mullh | Opcode::Math(_));
            rule(
                is_free || is_in_lane,
                "on Xe3P, only src0 of the integer pipe can move between lanes, and not to be multiplied",
            )?;
        } else if dst.ty.is_float() || types.meets(LONG) {
            return rule(!is_placed && is_in_lane, "the float and 64-bit pipes cannot move data between lanes");
        }
        // IGC: `fixByteXBarRestriction`.
        if self.encoding < Encoding::XeHpc || step >= 4 || source.ty.bytes() >= 4 {
            return Ok(());
        }
        // Wa_16012383669
        let is_affected = matches!(self.arch, Arch::XeHpc | Arch::Xe2) && index == 1 && dst.ty.bytes() == 1;
        rule(
            !is_affected || source.ty.bytes() != 2 || from.step != Some(4),
            "on XeHPC and Xe2, src1 cannot bring strided words to bytes",
        )?;
        rule(
            self.packs(source, from, to, is_placed),
            "a strided byte or word source must line up with its packed destination",
        )
    }

    /// From XeHPC, lanes narrower than a dword are filled only from close by, or from the matching place of a source
    /// that is spread out two or four times as far.
    fn packs(&self, source: &Operand, from: Spread, to: Spread, is_placed: bool) -> bool {
        let (step, bytes) = (to.step.unwrap_or(1), source.ty.bytes());
        let Some(source_step) = from.step else {
            let (row_stride, stride) = (u32::from(source.row_stride), u32::from(source.stride));
            let is_close = match (step, source.width) {
                (1, 2) => {
                    stride < 2 && row_stride < 4
                        || stride == 2 && row_stride < 2
                        || (row_stride, stride) == (4, 1)
                            && from.start.is_multiple_of(2)
                            && to.start % 32 == from.start / 4 * 2
                }
                _ => stride * bytes <= step,
            };
            return is_close && to.start.is_multiple_of(4);
        };
        let ratio = source_step / step;
        ratio <= 1
            || is_placed
                && ratio * bytes <= 4
                && to.start % (self.grf_bytes / ratio) / bytes == from.start / ratio / bytes
    }

    /// `f` beside 16-bit floats, or `hf` beside 8-bit ones: the narrow operands may be packed.
    fn mixed_floats(&self, inst: &Inst, sources: &[Operand], types: Types) -> Verdict {
        let (dst, lanes, is_move) = (&inst.dst, u32::from(inst.lanes), matches!(inst.opcode, Opcode::Mov));
        let to = self.spread(inst, dst);
        let lane_bytes = if types.meets(BYTE_FLOATS) { 2 } else { 4 };
        let is_packed = |operand: &Operand| operand.ty.bytes() < lane_bytes && operand.linear_stride(lanes) == Some(1);
        let vectors =
            || sources.iter().filter(|source| !source.is_immediate() && source.linear_stride(lanes) != Some(0));
        let fits_register = lanes * lane_bytes <= self.grf_bytes;
        // WaMixModeSelInstDstNotPacked
        rule(!matches!(inst.opcode, Opcode::Sel) || dst.ty != Type::HF, "a sel of mixed floats cannot write hf")?;
        if self.arch < Arch::XeHp {
            rule(sources.iter().all(|source| source.file != File::Indirect), "mixed floats have no indirect sources")?;
            rule(
                fits_register || !is_packed(dst) && (is_move || dst.ty != Type::F),
                "mixed floats are limited to one register of the wider type",
            )?;
            let is_laid_out = dst.ty == Type::F || !is_packed(dst) || to.start.is_multiple_of(16);
            return rule(is_laid_out, "f converts to packed words only from a multiple of 16 bytes");
        }
        if self.arch >= Arch::Xe3p && !is_packed(dst) {
            let is_in_upper_half = |operand: &Operand| {
                let from = self.spread(inst, operand);
                from.step == Some(4) && from.start == to.start / 4 * 4 + if operand.ty == Type::BF { 2 } else { 0 }
            };
            let is_laid_out = match inst.opcode {
                Opcode::Mov | Opcode::Srnd => dst.ty.bytes() == lane_bytes || to.step >= Some(lane_bytes),
                _ => is_in_upper_half(dst) && vectors().all(is_in_upper_half),
            };
            return rule(is_laid_out, "on Xe3P, bf mixes with f from the upper half of each dword");
        }
        let has_packed = is_packed(dst) || vectors().any(is_packed);
        let widens_hf = dst.ty == Type::F && types.has(Type::HF);
        rule(
            fits_register || widens_hf || !has_packed && !types.has(Type::BF),
            "mixed floats are limited to one register of the wider type",
        )?;
        // The lane of a register of the wider type in which an operand starts. Packed ones fill it twice over.
        let first_lane = |operand: &Operand| {
            let from = self.spread(inst, operand);
            match is_packed(operand) {
                true => Some(from.start / operand.ty.bytes() % (self.grf_bytes / lane_bytes)),
                false => {
                    let step = if has_packed { lane_bytes } else { to.step?.max(lane_bytes) };
                    (from.step == Some(step)).then_some(from.start / step)
                }
            }
        };
        let lane = first_lane(dst);
        // IGC: `hasFtoPackedHFMove`.
        let converts = is_move || matches!(inst.opcode, Opcode::Srnd);
        let can_pack = dst.ty == Type::BF && self.arch < Arch::Xe3p || converts && self.arch > Arch::XeHp;
        let is_laid_out = |source: &Operand| first_lane(source) == lane && (source.ty != Type::BF || is_packed(source));
        let starts_well = lane.is_some_and(|lane| {
            lane == 0
                || !has_packed
                || types.has(Type::HF) && types.has(Type::F) && (lane + lanes) * lane_bytes <= self.grf_bytes
        });
        rule(
            (can_pack || !is_packed(dst)) && starts_well && vectors().all(is_laid_out),
            "mixed floats must lie in the same lanes, with packed ones from the start or the middle of a register",
        )
    }
}
