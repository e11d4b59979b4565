// Assembles our listing with nGEN's mnemonics. An instruction that nGEN refuses becomes 16 zero bytes.
// Usage: ngen-assemble ARCH LISTING BINARY
#define NGEN_NO_OP_NAMES
#define NGEN_SAFE
#include "ngen.hpp"

#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>
#include <optional>
#include <sstream>

namespace {
using namespace ngen;
using Text = std::string;

// Removes what follows the first separator from `text`, and returns it.
Text cut(Text &text, char separator) {
    auto at = text.find(separator);
    if (at == Text::npos) return "";
    Text rest = text.substr(at + 1);
    text.resize(at);
    return rest;
}

bool take(Text &text, const Text &prefix) {
    if (text.rfind(prefix, 0) != 0) return false;
    text.erase(0, prefix.size());
    return true;
}

uint64_t number(const Text &text) { return text.empty() ? 0 : std::strtoull(text.c_str(), nullptr, 0); }

// Finds the value that nGEN prints as `name`.
template <typename Enum> Enum printed_as(const Text &name, int count, Enum (*make)(int)) {
    static std::map<Text, Enum> known;
    for (int code = known.empty() ? count : 0; code-- > 0;) {
        std::ostringstream text;
        text << make(code);
        known[text.str()] = make(code);
    }
    return known.at(name);
}

template <typename Enum> Enum printed_as(const Text &name, int count) {
    return printed_as<Enum>(name, count, [](int code) { return static_cast<Enum>(code); });
}

DataType type_of(const Text &name) {
    return printed_as<DataType>(name, 24, [](int index) {
        using T = DataType;
        return std::array{
            T::ud, T::d, T::uw, T::w,   T::ub,   T::b,   T::df, T::f,  T::uq, T::q,  T::hf,   T::bf,
            T::uv, T::v, T::vf, T::bf8, T::tf32, T::hf8, T::u4, T::s4, T::u2, T::s2, T::e2m1, T::e3m0}[index];
    });
}

struct Value {
    RegData reg;
    std::optional<Immediate> immediate;
    uint8_t mme = 8;
    // Of a send's payload.
    int length = 0;
    ExtendedReg extended() const { return {reg, mme}; }
};

RegData place(HW hw, Text text, DataType type, uint8_t &mme) {
    if (take(text, "r[")) {
        bool is_scalar = text[0] == 's';
        int offset = int(number(cut(text, ','))), index = int(number(cut(text, '.')));
        IndirectRegisterFrame<RegFileGRF> indirect;
        if (is_scalar) return indirect[ScalarRegister(0)[index]];
        return RegData(indirect[AddressRegister(0)[index]]).setType(type).setOffset(offset);
    }
    Text element = cut(text, '.');
    auto digits = std::min(text.find_first_of("0123456789"), text.size());
    int index = int(number(text.substr(digits)));
    text.resize(digits);
    if (text == "mme") text = "acc", index += hw < HW::XeLP ? 2 : 8;
    if (take(element, "mme")) mme = uint8_t(number(element)), element = "";
    RegData reg = text == "r" ? RegData(GRF(index)) : ARF(printed_as<ARFType>(text, 23), index);
    return reg.setType(type).setOffset(int(number(element)));
}

Value value(HW hw, Text text) {
    Value result;
    Text suffix = cut(text, ':');
    if (std::isdigit(suffix[0])) result.length = int(number(suffix)), suffix = "";
    DataType type = suffix.empty() ? DataType::ud : type_of(suffix);
    if (std::isdigit(text[text[0] == '-'])) {
        uint64_t bits = number(text);
        bool is_vector = type == DataType::uv || type == DataType::v;
        result.immediate = getBytes(type) == 2 && !is_vector ? Immediate::uw(uint16_t(bits))
                           : getBytes(type) == 8             ? Immediate::uq(bits)
                                                             : Immediate::ud(uint32_t(bits));
        result.immediate->setType(type);
        return result;
    }
    int modifiers = take(text, "-") || take(text, "~") ? 2 : 0;
    modifiers |= take(text, "(abs)");
    Text region = cut(text, '<');
    result.reg = place(hw, text, type, result.mme).setMods(modifiers);
    int a = 0, b = 0, c = 0;
    if (std::sscanf(region.c_str(), "%d;%d,%d", &a, &b, &c) == 3) result.reg.setRegion(a, b, c);
    else if (std::sscanf(region.c_str(), "%d;%d", &a, &b) == 2)
        result.reg.setRegion(a, std::max(a / std::max(b, 1), 1), b);
    else if (std::sscanf(region.c_str(), "%d,%d", &a, &b) == 2) result.reg.setRegion(-1, a, b);
    else if (std::sscanf(region.c_str(), "%d", &a) == 1) result.reg.setRegion(a, 1, a);
    return result;
}

FlagRegister flag(const Text &text) { return {text[1] - '0', text[3] - '0'}; }

InstructionModifier option(Text text) {
    using M = InstructionModifier;
    static const std::map<Text, M> plain = {{"Atomic", ThreadCtrl::Atomic},
                                            {"Switch", ThreadCtrl::Switch},
                                            {"NoPreempt", ThreadCtrl::NoPreempt},
                                            {"AccWrEn", M::createAccWrCtrl()},
                                            {"NoSrcDepSet", M::createAccWrCtrl()},
                                            {"Fwd", M::createFwd()},
                                            {"Breakpoint", M::createDebugCtrl()},
                                            {"NoDDClr", M::createNoDDClr()},
                                            {"NoDDChk", M::createNoDDChk()},
                                            {"Serialize", M::createSerialized()},
                                            {"EOT", M::createEOT()},
                                            {"ExBSO", M::createExBSO()},
                                            {"NoAccSBSet", SWSBItem::createNoAccSBSet()}};
    return plain.at(text);
}

SWSBItem dependency(Text text) {
    if (!take(text, "$")) {
        int distance = int(number(cut(text, '@')));
        return {printed_as<Pipe>(text, 7), distance};
    }
    Text use = cut(text, '.');
    SBID token(int(number(text)));
    return use == "src" ? token.src : use == "dst" ? token.dst : token.set;
}

struct Line {
    Text name, function;
    InstructionModifier mod;
    std::vector<Text> words;

    explicit Line(Text text) {
        Text options = cut(text, '{');
        cut(options, '}');
        for (Text rest; !options.empty(); options = rest) {
            rest = cut(options, ',');
            if (options.find_first_of("@$") != Text::npos) mod |= dependency(options);
            else mod |= option(options);
        }
        std::istringstream stream(text);
        for (Text word; stream >> word;) {
            if (name.empty() && take(word, "(")) predicate(word);
            else if (name.empty()) function = cut(word, '.'), name = word;
            else if (take(word, "(sat)")) mod |= InstructionModifier::createSaturate(), words.push_back(word);
            else if (word.find("|M") != Text::npos) lanes(word);
            else if (word.find(")f") == 3) condition(word);
            else words.push_back(word);
        }
    }

    void use(FlagRegister flag) { mod.setFlagReg(flag); }

    void lanes(Text word) {
        mod |= InstructionModifier::createChanOff(int(number(cut(word, 'M'))));
        mod.setExecSize(int(number(word.substr(1))));
    }

    void condition(Text word) {
        use(flag(cut(word, ')')));
        mod.setCMod(printed_as<ConditionModifier>(word.substr(1), 16));
    }

    void predicate(Text word) {
        static const std::vector<Text> groups = {"-",      "",       "anyv",  "allv",  "any2h",  "all2h",
                                                 "any4h",  "all4h",  "any8h", "all8h", "any16h", "all16h",
                                                 "any32h", "all32h", "any",   "all"};
        cut(word, ')');
        mod.setWrEn(take(word, "W"));
        if (word.empty()) return;
        take(word, "&");
        mod.setPredInv(take(word, "~"));
        use(flag(word));
        Text group = word.substr(std::min<size_t>(5, word.size()));
        mod.setPredCtrl(PredCtrl(std::find(groups.begin(), groups.end(), group) - groups.begin()));
    }
};

template <HW hw> struct Assembler : BinaryCodeGenerator<hw> {
    std::map<Text, Label> labels;

    // Calls `emit` with the operand as the type that picks nGEN's overload.
    template <typename Emit> static void either(const Value &operand, Emit emit) {
        if (operand.immediate) emit(*operand.immediate);
        else emit(operand.reg);
    }

    void arithmetic(const Line &line, const std::vector<Value> &v) {
        auto &[name, function, mod, words] = line;
        // clang-format off
#define UNARY(op, text) if (name == text) return either(v[1], [&](auto a) { this->op(mod, v[0].reg, a); });
#define BINARY(op, text) if (name == text) return either(v[2], [&](auto b) { this->op(mod, v[0].reg, v[1].reg, b); });
#define TERNARY(op, ...) if (name == #op) return either(v[1], [&](auto a) { either(v[3], [&](auto c) { \
    this->op(__VA_ARGS__, v[0].reg, a, v[2].reg, c); }); });
#define U(op) UNARY(op, #op)
#define REGISTER(op, text) if (name == text) return this->op(mod, v[0].reg, v[1].reg);
#define R(op) REGISTER(op, #op)
#define B(op) BINARY(op, #op)
        if (name == "mach" && hw < HW::XeHPC && !mod.isAccWrEn()) BINARY(macl, "mach")
        if (name == "movi" && hw == HW::Gen9) return this->movi(mod, v[0].reg, v[1].reg);
        U(mov) U(lzd) REGISTER(not_, "not") R(bfrev) R(frc) R(rndu) R(rndd) R(rnde) R(rndz) R(fbh) R(fbl) R(cbit)
        BINARY(and_, "and") BINARY(or_, "or") BINARY(xor_, "xor") B(sel) B(movi) B(shr) B(shl) B(asr) B(ror) B(rol)
        B(cmp) B(bfi1) B(add) B(mul) B(avg) B(mac) B(mach) B(macl) B(addc) B(subb) B(sad2) B(sada2) B(srnd) B(mullh)
        B(dp2) B(dp3) B(dp4) B(dph) B(line)
        TERNARY(csel, mod) TERNARY(bfe, mod) TERNARY(bfi2, mod) TERNARY(add3, mod) TERNARY(dp4a, mod) TERNARY(mad, mod)
        TERNARY(bfn, mod, uint8_t(number(function)))
            // clang-format on
            if (name == "math") return mathematical(line, v);
        if (name == "lfsr") {
            auto mode = uint8_t(printed_as<LFSRFunction>(function, 3));
            return either(v[2], [&](auto b) {
                this->opShflLfsr(Opcode::lfsr, mode, DataType::invalid, mod, v[0].reg, v[1].reg, b, {});
            });
        }
        if (name == "cmpn") return this->cmpn(mod, v[0].reg, v[1].reg, v[2].reg);
        if (name == "smov") return this->smov(mod, v[0].reg, v[1].reg, v[2].immediate.value());
        if (name == "pln") return this->pln(mod, v[0].reg, v[1].reg, v[2].reg);
        if (name == "shfl") return this->shfl.idx4(mod, v[0].reg, v[1].reg, v[2].reg);
        if (name == "lrp") return this->lrp(mod, v[0].reg, v[1].reg, v[2].reg, v[3].reg);
        if (name == "madm") return this->madm(mod, v[0].extended(), v[1].extended(), v[2].extended(), v[3].extended());
        if (name == "dnscl") return downscale(line, v);
        Text depth = function;
        auto rows = uint8_t(number(cut(depth, 'x')));
        if (name == "dpas") return this->dpas(mod, 8, rows, v[0].reg, v[1].reg, v[2].reg, v[3].reg);
        if (name == "dpasw") return this->dpasw(mod, 8, rows, v[0].reg, v[1].reg, v[2].reg, v[3].reg);
        if (name == "bdpas") return this->bdpas(mod, 8, 8, v[0].reg, v[1].reg, v[2].reg, v[3].reg, v[4].reg, v[5].reg);
        std::cerr << "unknown mnemonic " << name << "\n";
        std::exit(1);
    }

    void mathematical(const Line &line, const std::vector<Value> &v) {
        auto function = printed_as<MathFunction>(line.function, 32);
        if (function == MathFunction::rsqtm) return this->math(line.mod, function, v[0].extended(), v[1].extended());
        if (function == MathFunction::invm)
            return this->math(line.mod, function, v[0].extended(), v[1].extended(), v[2].extended());
        if (v.size() == 2) return this->math(line.mod, function, v[0].reg, v[1].reg);
        either(v[2], [&](auto b) { this->math(line.mod, function, v[0].reg, v[1].reg, b); });
    }

    // nGEN takes the operands as their packed elements.
    void downscale(const Line &line, const std::vector<Value> &v) {
        auto as = [](RegData reg, DataType type) {
            int count = 32 / getBits(type);
            return reg.setType(type)
                .setOffset(reg.getOffset() * count)
                .setRegion(reg.getVS() * count, reg.getWidth(), reg.getHS() * count);
        };
        Text types = line.function, mode = cut(types, '.'), rounding = cut(mode, '.'), to = types.substr(4);
        DataType from = type_of(types.substr(0, 2));
        this->dnscl(line.mod, uint8_t(mode.back() - '0'), rounding == "rne" ? RoundingType::rne : RoundingType::srnd,
                    as(v[0].reg, type_of(to == "int4" ? "s4" : to)), as(v[1].reg, from), as(v[2].reg, from), v[3].reg);
    }

    void branch(const Line &line, const std::vector<Value> &v) {
        auto &[name, function, mod, words] = line;
        bool is_join = function == "b", has_label = words.back()[0] == 'L';
        if (!has_label) {
            if (name == "jmpi") return this->jmpi(mod, RegData(v[0].reg).setType(DataType::d).setRegion(0, 1, 0));
            if (name == "brd") return this->brd(mod, v[0].reg);
            if (name == "brc") return this->brc(mod, v[0].reg);
            if (name == "ret") return this->ret(mod, v[0].reg);
            RegData dst = RegData(v[0].reg).setType(DataType::d), target = RegData(v[1].reg).setType(DataType::d);
            if (name == "call") return this->call(mod, dst, target);
            if (v[1].immediate) return this->calla(mod, dst, int32_t(uint64_t(*v[1].immediate)));
            return this->calla(mod, dst, target);
        }
        if (name == "call") return this->call(mod, RegData(v[0].reg).setType(DataType::d), labels[words[1]]);
        Label &jip = labels[words[0]], &uip = labels[words.back()];
        if (name == "jmpi") return this->jmpi(mod, jip);
        if (name == "brd") return this->brd(mod, jip);
        if (name == "brc") return this->brc(mod, jip, uip);
        if (name == "if") return this->if_(mod, jip, uip, is_join);
        if (name == "else") return this->else_(mod, jip, uip, is_join);
        if (name == "goto") return this->goto_(mod, jip, uip, is_join);
        if (name == "endif") return this->endif(mod, jip);
        if (name == "while") return this->while_(mod, jip);
        if (name == "break") return this->break_(mod, jip, uip);
        if (name == "cont") return this->cont(mod, jip, uip);
        if (name == "halt") return this->halt(mod, jip, uip);
        this->join(mod, jip);
    }

    static SharedFunction shared_function(const Text &name) {
        int code = 0;
        while (code < 15 && name != getMnemonic(SharedFunction(code), hw)) code++;
        return SharedFunction(code);
    }

    void message(const Line &line, const std::vector<Value> &v) {
        auto &[name, function, mod, words] = line;
        bool is_conditional = name.back() == 'c', has_data = v.size() > 3 && (words[2][0] == 'r' || words[2][0] == 'n');
        RegData dst = v[0].reg, address = v[1].reg, data = has_data ? v[2].reg : NullRegister();
        int length = has_data ? v[2].length : 0;
        if (name.rfind("sendg", 0) == 0) {
            auto scalar = [&](size_t index) {
                size_t at = 2 + has_data + index;
                return at + 1 < v.size() ? RegData(v[at].reg).setType(DataType::ub) : NullRegister();
            };
            auto opcode = Opcode(int(name.find('x') == Text::npos ? Opcode::sendg : Opcode::sendgx) + is_conditional);
            return this->opSendg(opcode, mod, shared_function(function), dst, address, v[1].length, data, length,
                                 scalar(0), scalar(1), number(words.back()), {});
        }
        auto descriptor = [](const Value &operand, uint32_t more, auto emit) {
            if (operand.immediate) emit(uint32_t(uint64_t(*operand.immediate)) | more);
            else emit(operand.reg);
        };
        descriptor(v[v.size() - 2], length << 6 | mod.isEOT() << 5, [&](auto extended) {
            descriptor(v.back(), 0, [&](auto plain) {
                auto opcode = is_conditional ? Opcode::sendc : Opcode::send;
                if (hw >= HW::XeLP)
                    this->opSend(opcode, mod, shared_function(function), dst, address, data, length, extended, plain,
                                 {});
                else if (has_data)
                    this->opSends(is_conditional ? Opcode::sendsc : Opcode::sends, mod, dst, address, data, extended,
                                  plain, {});
                else if constexpr (std::is_same_v<decltype(extended), uint32_t>)
                    this->opSend(opcode, mod, dst, address, extended, plain, {});
            });
        });
    }

    void instruction(const Line &line) {
        static const Text branches = " jmpi brd if brc else endif while break cont halt calla call ret goto join ";
        std::vector<Value> v;
        for (Text word : line.words) {
            // nGEN has no offset beside an extended descriptor's register.
            if (auto at = word.find(":a0"); at != Text::npos) word.erase(0, at + 1);
            if (word[0] != 'L') v.push_back(value(hw, word));
        }
        if (line.name == "illegal") return this->illegal();
        if (line.name == "nop") return line.mod.getAll() ? this->nop(line.mod) : this->nop();
        if (line.name == "wait") return this->wait(line.mod, v[0].reg);
        if (line.name.rfind("send", 0) == 0) return message(line, v);
        if (branches.find(" " + line.name + " ") != Text::npos) return branch(line, v);
        if (line.name != "sync") return arithmetic(line, v);
        auto function = printed_as<SyncFunction>(line.function, 16);
        if (v[0].immediate) return this->sync(function, line.mod, uint32_t(uint64_t(*v[0].immediate)));
        this->sync(function, line.mod, v[0].reg);
    }

    void assemble(const char *listing, const char *binary) {
        std::ifstream in(listing);
        for (Text text; std::getline(in, text);) {
            try {
                if (text.back() == ':') this->mark(labels[text.substr(0, text.size() - 1)]);
                else instruction(Line(text));
            } catch (const std::exception &) {
                this->db(Instruction8{}, {});
            }
        }
        // Not getCode(), which would run the automatic scoreboard over code that makes no sense.
        auto &stream = this->rootStream;
        stream.fixLabels(this->labelManager);
        std::ofstream(binary, std::ios::binary)
            .write(reinterpret_cast<const char *>(stream.code.data()), stream.length());
    }
};

template <HW hw> void assemble(const char *listing, const char *binary) { Assembler<hw>().assemble(listing, binary); }
} // namespace

int main(int argc, char **argv) {
    const std::map<Text, void (*)(const char *, const char *)> generations = {
        {"gen9", assemble<HW::Gen9>}, {"gen11", assemble<HW::Gen11>}, {"xelp", assemble<HW::XeLP>},
        {"xehp", assemble<HW::XeHP>}, {"xehpg", assemble<HW::XeHPG>}, {"xehpc", assemble<HW::XeHPC>},
        {"xe2", assemble<HW::Xe2>},   {"xe3", assemble<HW::Xe3>},     {"xe3p", assemble<HW::XE3P_35_11>}};
    if (argc != 4 || !generations.count(argv[1])) {
        std::cerr << "usage: ngen-assemble ARCH LISTING BINARY\n";
        return 2;
    }
    generations.at(argv[1])(argv[2], argv[3]);
}
