// A benchdnn problem in oneDNN's terms: descriptors, attributes, and the tensors that a launch takes.
#pragma once

#include "script.hpp"
#include "tensor.hpp"

#include <optional>

// A problem that this program cannot put to oneDNN.
struct Unsupported : std::runtime_error {
    using runtime_error::runtime_error;
};

constexpr int operands[] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST};

struct Argument {
    Dims dims;
    // With its real sizes. Its format may be `any`.
    dnnl::memory::desc desc;
    // The one value that the problem gives it.
    std::optional<double> value = {};
    bool is_host = false;
    // Elements before the first.
    int64_t offset = 0;
};

struct Step {
    // Without "eltwise_" or "binary_".
    std::string name;
    float alpha = 0, beta = 0;
    // The type that a sum reads dst as.
    Type type = Type::undef;
};

class Problem {
public:
    std::map<int, Argument> arguments;
    // Those of src, the weights, dst and the bias as the primitive is made for them, with sizes left to run time.
    std::map<int, dnnl::memory::desc> declared;
    dnnl::primitive_attr attributes;
    std::vector<Step> steps;
    // "mx", "dynamic_fp" or nothing.
    std::string computed_scales;
    bool rounds_stochastically = false;

    explicit Problem(const Request &request) {
        for (auto flag : {"attr-dropout", "encoding", "grouped"})
            if (!request.get(flag).empty()) throw Unsupported(std::string("--") + flag);
        read_operands(request);
        read_quantization(request.get("attr-scales"), DNNL_ARG_ATTR_SCALES, "f32");
        read_quantization(request.get("attr-zero-points"), DNNL_ARG_ATTR_ZERO_POINTS, "s32");
        read_quantization(request.get("attr-precomputed-reductions"), DNNL_ARG_ATTR_PRECOMPUTED_REDUCTIONS, "s32");
        read_post_ops(request.get("attr-post-ops"));
        read_modes(request);
    }

    const Dims &dims(int argument) const { return arguments.at(argument).dims; }
    size_t rank() const { return dims(DNNL_ARG_DST).size(); }
    double multiplications() const { return double(product(dims(DNNL_ARG_DST))) * double(dims(DNNL_ARG_SRC).back()); }

    dnnl::matmul::primitive_desc choose(const dnnl::engine &engine) const {
        return {engine, declared.at(DNNL_ARG_SRC), declared.at(DNNL_ARG_WEIGHTS), declared.at(DNNL_ARG_BIAS),
                declared.at(DNNL_ARG_DST), attributes, /* allow_empty = */ true};
    }

private:
    static Dims numbers(const std::string &text) {
        Dims values;
        for (const auto &number : split(text, 'x')) values.push_back(std::stoll(number));
        return values;
    }

    static Dims masked(Dims dims, int mask) {
        for (size_t axis = 0; axis < dims.size(); axis++)
            if (!(mask >> axis & 1)) dims[axis] = 1;
        return dims;
    }

    // The axes in `late` get their sizes at run time, and so do the strides that depend on them.
    static dnnl::memory::desc describe(Dims dims, Type type, const std::string &tag, int late = 0) {
        if (tag == "any" && !late) return {dims, type, dnnl::memory::format_tag::any};
        const std::string given = tag == "any" ? "abx" : tag, letters = std::string("abcdefghijkl", dims.size());
        if (given.find_first_not_of("abcdefghijklx") != std::string::npos) throw Unsupported("the tag " + tag);
        std::string order;
        for (char letter : given)
            for (char axis : letters)
                if (letter == axis || (letter == 'x' && given.find(axis) == std::string::npos)) order += axis;
        if (order.size() != dims.size()) throw Unsupported("the tag " + tag + " for this rank");
        Dims strides(dims.size());
        int64_t step = 1;
        for (auto letter = order.rbegin(); letter != order.rend(); letter++) {
            const size_t axis = size_t(*letter - 'a');
            strides[axis] = step;
            if (late >> axis & 1) step = dims[axis] = DNNL_RUNTIME_DIM_VAL;
            if (step != DNNL_RUNTIME_DIM_VAL) step *= std::max<int64_t>(dims[axis], 1);
        }
        return {dims, type, strides};
    }

    dnnl::memory::desc add(int argument, const Dims &dims, const std::string &type, const std::string &tag = "abx") {
        return (arguments[argument] = {dims, describe(dims, Element::named(type).type, tag)}).desc;
    }

    void read_operands(const Request &request) {
        const Fields shapes = split(request.shapes, ':'), types = split(request.get("dt", "f32"), ':');
        const Fields strides = split(request.get("strides"), ':'),
                     masks = split(request.get("runtime_dims_masks"), ':');
        const Dims src = numbers(shapes.at(0)), weights = numbers(shapes.at(1));
        if (src.size() < 2 || src.size() != weights.size()) throw Unsupported("these ranks");
        Dims dst = src;
        for (size_t axis = 0; axis + 2 < dst.size(); axis++) dst[axis] = src[axis] == 1 ? weights[axis] : src[axis];
        dst.back() = weights.back();

        const int rows = 1 << (dst.size() - 2), late_src = std::stoi(field(masks, 0, "0"));
        const int late_weights = std::stoi(field(masks, 1, "0"));
        const int late[] = {late_src, late_weights, (late_src & (2 * rows - 1)) | (late_weights & (3 * rows - 1))};
        for (size_t role = 0; role < 3; role++) {
            const Dims &shape = role == 0 ? src : role == 1 ? weights : dst;
            const std::string tag = request.get(std::string(1, "swd"[role]) + "tag", "any");
            const Type type = Element::named(field(types, role, types[0])).type;
            const auto with = [&](const std::string &order, int mask) -> dnnl::memory::desc {
                if (field(strides, role).empty()) return describe(shape, type, order, mask);
                return {shape, type, numbers(strides[role])};
            };
            declared[operands[role]] = with(tag, late[role]);
            arguments[operands[role]] = {shape, with(tag == "any" && late[role] ? "abx" : tag, 0)};
            arguments[operands[role]].offset = std::stoll(field(split(request.get("offsets"), ':'), role, "0"));
        }

        declared[DNNL_ARG_BIAS] = {};
        if (const std::string type = request.get("bia-dt", "undef"); type != "undef") {
            const int mask = std::stoi(request.get("bia_mask", "2"));
            add(DNNL_ARG_BIAS, masked(dst, mask), type);
            declared[DNNL_ARG_BIAS] = describe(masked(dst, mask), Element::named(type).type, "abx", late[2] & mask);
        }
    }

    int mask_of(const std::string &policy, bool is_quantization) const {
        const int last = 1 << (rank() - 1), all = 2 * last - 1;
        const std::map<std::string, int> masks = {{"common", 0}, {"host_scalar", 0}, {"per_dim_0", 1}, {"per_dim_1", 2},
                {"per_dim_01", 3}, {"per_dim_2", 4}, {"per_dim_3", 8}, {"per_tensor", all}, {"mx", all},
                {"dynamic_fp", all}, {"per_oc", is_quantization ? last : 2},
                {"per_ocic", is_quantization ? last + last / 2 : 3}};
        return masks.count(policy) ? masks.at(policy) : std::stoi(policy);
    }

    // ARG:POLICY[:VALUE][:TYPE[:GROUPS]], joined by "+".
    void read_quantization(const std::string &text, int kind, const std::string &usual_type) {
        for (const auto &link : text.empty() ? Fields {} : split(text, '+')) {
            const Fields parts = split(link, ':');
            const int owner = parts[0] == "wei" ? DNNL_ARG_WEIGHTS : parts[0] == "dst" ? DNNL_ARG_DST : DNNL_ARG_SRC;
            const std::string &policy = parts.at(1);
            const bool is_host = policy == "host_scalar", has_value = is_host || policy == "common";
            const int mask = mask_of(policy, true);
            const Dims groups = field(parts, 3 + has_value).empty() ? Dims {} : numbers(parts[3 + has_value]);
            Dims shape = masked(dims(owner), mask);
            for (size_t index = 0; index < groups.size(); index++) {
                int64_t &size = shape[rank() - groups.size() + index];
                if (size > 1 && size % groups[index]) throw Unsupported("groups that do not divide a size");
                size = std::max<int64_t>(size / groups[index], 1);
            }
            const Type type = add(kind | owner, shape, field(parts, 2 + has_value, usual_type)).get_data_type();
            if (has_value) arguments[kind | owner].value = std::stod(parts.at(2));
            arguments[kind | owner].is_host = is_host;

            auto mode = dnnl::quantization_mode::static_sazp;
            if (policy == "mx") mode = dnnl::quantization_mode::dynamic_mx;
            if (policy == "dynamic_fp") mode = dnnl::quantization_mode::dynamic_fp;
            if (mode != dnnl::quantization_mode::static_sazp) computed_scales = policy;
            if (kind == DNNL_ARG_ATTR_SCALES) attributes.set_scales(owner, mask, groups, type, is_host, mode);
            else if (kind == DNNL_ARG_ATTR_ZERO_POINTS) attributes.set_zero_points(owner, mask, groups, type, is_host);
            else attributes.set_precomputed_reductions(owner, mask, groups, type);
        }
    }

    static dnnl::algorithm algorithm_named(const std::string &name) {
        for (int first : {int(dnnl_eltwise_relu), int(dnnl_binary_add)})
            for (int code = first; code < first + 32; code++)
                if (name == dnnl_alg_kind2str(dnnl_alg_kind_t(code))) return dnnl::algorithm(code);
        return dnnl::algorithm::undef;
    }

    void read_post_ops(const std::string &text) {
        dnnl::post_ops chain;
        for (const auto &link : text.empty() ? Fields {} : split(text, '+')) {
            const Fields parts = split(link, ':');
            Step step {parts[0]};
            for (const std::string prefix : {"eltwise_", "binary_"})
                if (step.name.rfind(prefix, 0) == 0) step.name.erase(0, prefix.size());
            const int place = DNNL_ARG_ATTR_MULTIPLE_POST_OP(chain.len());
            // TYPE[:POLICY[:TAG]]
            const auto operand = [&](int argument, const Fields &fields, const char *usual_policy) {
                const Dims shape = masked(dims(DNNL_ARG_DST), mask_of(field(fields, 1, usual_policy), false));
                return add(place | argument, shape, fields.at(0), field(fields, 2, "any"));
            };
            if (step.name == "sum") {
                step.alpha = std::stof(field(parts, 1, "1")), step.beta = std::stof(field(parts, 2, "0"));
                if (parts.size() > 3) step.type = Element::named(parts[3]).type;
                chain.append_sum(step.alpha, int(step.beta), step.type);
            } else if (step.name == "prelu") {
                chain.append_prelu(mask_of(field(parts, 1, "common"), false));
                operand(DNNL_ARG_WEIGHTS, {"f32", field(parts, 1), "axb"}, "common");
            } else if (step.name == "select") {
                chain.append_binary(dnnl::algorithm::binary_select,
                        operand(DNNL_ARG_SRC_1, split(parts.at(1), '.'), "common"),
                        operand(DNNL_ARG_SRC_2, split("s8." + field(parts, 2), '.'), "per_tensor"));
            } else if (const auto binary = algorithm_named("binary_" + step.name); binary != dnnl::algorithm::undef) {
                chain.append_binary(binary, operand(DNNL_ARG_SRC_1, {parts.begin() + 1, parts.end()}, "common"));
            } else {
                step.alpha = std::stof(field(parts, 1, "0")), step.beta = std::stof(field(parts, 2, "0"));
                chain.append_eltwise(algorithm_named("eltwise_" + step.name), step.alpha, step.beta);
            }
            steps.push_back(step);
        }
        attributes.set_post_ops(chain);
    }

    void read_modes(const Request &request) {
        using Math = dnnl::fpmath_mode;
        using Sums = dnnl::accumulation_mode;
        static const std::map<std::string, Math> math_modes = {{"strict", Math::strict}, {"bf16", Math::bf16},
                {"f16", Math::f16}, {"tf32", Math::tf32}, {"any", Math::any}};
        static const std::map<std::string, Sums> sum_modes = {{"strict", Sums::strict}, {"relaxed", Sums::relaxed},
                {"any", Sums::any}, {"f32", Sums::f32}, {"s32", Sums::s32}, {"f16", Sums::f16}};
        const Fields math = split(request.get("attr-fpmath", "strict"), ':');
        attributes.set_fpmath_mode(math_modes.at(math[0]), field(math, 1) == "true");
        attributes.set_accumulation_mode(sum_modes.at(request.get("attr-acc-mode", "strict")));
        attributes.set_deterministic(request.get("attr-deterministic") == "true");
        rounds_stochastically = request.get("attr-rounding-mode").rfind("dst:stochastic", 0) == 0;
        if (rounds_stochastically) {
            attributes.set_rounding_mode(DNNL_ARG_DST, dnnl::rounding_mode::stochastic);
            add(DNNL_ARG_ATTR_ROUNDING_SEED, {1}, "s32");
        }
    }
};
