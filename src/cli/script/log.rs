//! Logs that oneDNN writes under `ONEDNN_VERBOSE`, old and new. Each product becomes benchdnn's flags.
//!
//! A line is `onednn_verbose,[v1,][TIME,][primitive,]exec,ENGINE,matmul,IMPL,PROP,TENSORS,ATTRIBUTES,AUX,SHAPES,MS`.

use super::{Key, Origin, Request, Word};
use crate::error::prefixed;
use ngenrs::Result;
use std::collections::{BTreeMap, HashMap};
use std::{path::Path, rc::Rc};

const MARKERS: [&str; 2] = ["onednn_verbose,", "dnnl_verbose,"];
/// A log leaves out the values of scales and zero points, which only launches give.
const SCALE: &str = "0.5";
const ZERO_POINT: &str = "1";

type Flags = BTreeMap<Key, String>;

/// What follows oneDNN's marker, which may itself follow the prefix of a launcher or a logger.
fn record(line: &str) -> Option<&str> {
    MARKERS.iter().find_map(|marker| line.split_once(marker)).map(|(_, record)| record)
}

/// A batch file may quote a log in its comments.
pub fn is_log(text: &str) -> bool {
    text.split(['\n', '\r']).any(|line| record(line).is_some() && !line.trim_start().starts_with('#'))
}

/// Each distinct product once, in the order of their first launches. A log with no launches gives its creations.
pub fn requests(text: &str, path: &Rc<Path>) -> Vec<Request> {
    let [launched, created] = ["exec", "create"].map(|wanted| {
        move || {
            let (mut requests, mut known) = (Vec::<Request>::new(), HashMap::new());
            for (index, line) in super::words::lines(text).enumerate() {
                let Some(fields) = record(line).and_then(|record| product(record, wanted)) else { continue };
                let request = request(&fields, Origin::File { path: path.clone(), line: index + 1 });
                let place = *known.entry(request.to_string()).or_insert(requests.len());
                match requests.get_mut(place) {
                    Some(earlier) => earlier.calls = earlier.calls.map(|calls| calls + 1),
                    None => requests.push(request),
                }
            }
            requests
        }
    });
    Some(launched()).filter(|requests| !requests.is_empty()).unwrap_or_else(created)
}

/// The fields from the tensors on, if the record is of this operation on a matmul primitive.
fn product<'a>(record: &'a str, operation: &str) -> Option<Vec<&'a str>> {
    let fields: Vec<_> = record.split(',').map(str::trim).collect();
    let at = fields.iter().take(4).position(|field| field.split(':').next() == Some(operation))?;
    let is_remark = [":check", ":dispatch", ":start"].iter().any(|ending| fields[at].ends_with(ending));
    let is_product = fields.get(at + 2) == Some(&"matmul") && !fields[..at].contains(&"graph") && !is_remark;
    is_product.then(|| fields.into_iter().skip(at + 5).collect())
}

fn request(fields: &[&str], origin: Origin) -> Request {
    let mut flags = Flags::new();
    let descriptor = translate(fields, &mut flags).map_err(|error| prefixed(&origin.to_string(), error));
    let word = |text| Rc::new(Word { text, origin: origin.clone() });
    let values = flags.into_iter().filter(|(_, text)| !text.is_empty()).map(|(key, text)| (key, word(text))).collect();
    let text = descriptor.clone().unwrap_or_else(|_| fields.iter().take(4).copied().collect::<Vec<_>>().join(","));
    Request { values, descriptor: word(text), flaw: descriptor.err(), calls: Some(1) }
}

/// Returns the problem's shapes.
fn translate(fields: &[&str], flags: &mut Flags) -> Result<String> {
    // Without the time that follows them, the shapes may have lost digits.
    let &[tensors, attributes, auxiliary, shapes, _time, ..] = fields else { invalid!("the line is cut short") };
    read_tensors(tensors, flags)?;
    // In old logs, attributes end in semicolons, and post-ops stand in quotes.
    let mut attributes = attributes.to_owned();
    while let Some((before, rest)) = attributes.split_once('\'') {
        let (list, after) = rest.split_once('\'').unwrap_or((rest, ""));
        attributes = format!("{before}{}{after}", list.trim_end_matches(';').replace(';', "+"));
    }
    for attribute in attributes.split([' ', '\t', ';']).chain(auxiliary.split_whitespace()).filter(|it| !it.is_empty())
    {
        read_attribute(attribute, flags)?;
    }
    read_shapes(shapes)
}

/// Each is `NAME:TYPE:PROPERTIES:KIND:TAG[:STRIDES]:FLAGS`. In old logs the type follows an underscore.
fn read_tensors(text: &str, flags: &mut Flags) -> Result<()> {
    let (mut types, mut all_strides) = ([None; 3], [""; 3]);
    for tensor in text.split_whitespace() {
        let (name, rest) = tensor.split_once([':', '_']).unwrap_or((tensor, ""));
        let parts: Vec<_> = rest.split(':').collect();
        let &[dtype, properties, kind, tag, ref rest @ ..] = &parts[..] else { invalid!("'{tensor}' is not a tensor") };
        let Some(role) = ["src", "wei", "dst"].iter().position(|&known| known == name) else {
            match (name, dtype) {
                (_, "undef") => {}
                ("bia", _) => {
                    flags.insert(Key::BiasType, dtype.into());
                    flags.extend(tensor.rsplit_once("_mask").map(|(_, mask)| (Key::BiasMask, mask.into())));
                }
                _ => unsupported!("the tensor '{name}' is not supported"),
            }
            continue;
        };
        types[role] = Some(dtype);
        match (kind, rest) {
            // The layout that oneDNN chose for itself is not the user's.
            _ if properties.contains('a') || kind == "any" || tag == "*" => {}
            ("blocked", [strides, _, ..]) if strides.contains('x') && !tag.contains(char::is_uppercase) => {
                all_strides[role] = strides;
            }
            ("blocked", _) => _ = flags.insert([Key::SrcTag, Key::WeiTag, Key::DstTag][role], tag.into()),
            _ => unsupported!("{name} is {kind}, which is not supported"),
        }
    }
    let [Some(src), Some(wei), Some(dst)] = types else { invalid!("'{text}' lacks one of src, wei and dst") };
    flags.insert(Key::Types, format!("{src}:{wei}:{dst}"));
    flags.extend((all_strides != [""; 3]).then(|| (Key::Strides, all_strides.join(":"))));
    Ok(())
}

fn read_attribute(text: &str, flags: &mut Flags) -> Result<()> {
    let (name, value) = text.split_once(':').unwrap_or((text, ""));
    let each = |translate: &dyn Fn(&str) -> String| {
        crate::matmul::chain(value).into_iter().map(translate).collect::<Vec<_>>().join("+")
    };
    let (key, value) = match name.trim_start_matches("attr-").replace('_', "-").as_str() {
        "scratchpad" | "scratchpad-mode" => return Ok(()),
        "fpmath" | "fpmath-mode" => (Key::MathMode, value.into()),
        "acc" | "acc-mode" => (Key::AccumulationMode, value.into()),
        "rounding-mode" => (Key::RoundingMode, value.into()),
        "deterministic" => (Key::Deterministic, value.into()),
        "dropout" => unsupported!("dropout is not supported"),
        "runtime-dims-masks" => (Key::RuntimeDims, value.into()),
        // Before version 3, one scale stood for those of src and wei.
        "oscale" => (Key::Scales, quantization(&format!("wei:{value}"), SCALE)),
        "scales" => (Key::Scales, each(&|link| quantization(link, SCALE))),
        "zero-points" => (Key::ZeroPoints, each(&|link| quantization(link, ZERO_POINT))),
        "precomputed-reductions" => (Key::Reductions, each(&|link| quantization(link, ""))),
        "post-ops" => (Key::PostOps, each(&post_op)),
        _ => unsupported!("the attribute '{name}' is not supported"),
    };
    flags.insert(key, value);
    Ok(())
}

/// From `ARG:MASK[:VALUE][:TYPE[:GROUPS]][:host_scalar][:MODE]`, where only old versions have a value.
fn quantization(link: &str, default: &str) -> String {
    let mut parts = link.split(':');
    let (argument, mask) = (parts.next().unwrap_or_default(), parts.next().unwrap_or("0"));
    let (mut policy, mut value, mut rest) = (if mask == "0" { "common" } else { mask }, default, Vec::new());
    for part in parts {
        match part {
            "host_scalar" | "dynamic_fp" => policy = part,
            "dynamic_mx" => policy = "mx",
            "*" | "nan" | "-nan" => {}
            _ if part.parse::<f32>().is_ok() => value = part,
            _ => rest.push(part),
        }
    }
    [argument, policy].into_iter().chain((mask == "0").then_some(value)).chain(rest).collect::<Vec<_>>().join(":")
}

fn post_op(link: &str) -> String {
    match link.split_once(':').unwrap_or((link, "")) {
        ("binary_select", operand) => format!("select:{}", operand.replace(':', ".")),
        // Version 3 dropped these functions, or gave them parameters.
        ("eltwise_bounded_relu", bound) => format!("clip:0:{bound}"),
        ("eltwise_gelu", _) => "gelu_tanh".into(),
        ("eltwise_logsigmoid", _) => "soft_relu:-1".into(),
        ("eltwise_soft_relu", "") => "soft_relu:1".into(),
        ("eltwise_hardswish", "") => "hardswish:0.166667:0.5".into(),
        _ => link.replace(":*", ":any"),
    }
}

/// `MxK:KxN[:MxN]`, or in the oldest logs `[bB]mMnNkK`.
fn read_shapes(text: &str) -> Result<String> {
    if text.contains('*') {
        unsupported!("the sizes {text} are given only at launch, and the log has no launches");
    }
    let numbers: Vec<_> = text.split(char::is_alphabetic).filter(|number| !number.is_empty()).collect();
    Ok(match (text.replace(|letter: char| letter.is_ascii_digit(), "").as_str(), &numbers[..]) {
        ("mnk", [m, n, k]) => format!("{m}x{k}:{k}x{n}"),
        ("bmnk" | "mbmnk", [batch, m, n, k]) => format!("{batch}x{m}x{k}:{batch}x{k}x{n}"),
        _ => text.split(':').take(2).collect::<Vec<_>>().join(":"),
    })
}
