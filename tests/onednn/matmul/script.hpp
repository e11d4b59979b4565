// benchdnn's words and batch files, expanded into problems that have one value for each flag.
#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

using Fields = std::vector<std::string>;

// Always at least one field, which may be empty.
inline Fields split(const std::string &text, char separator) {
    Fields fields(1);
    for (char letter : text)
        if (letter == separator) fields.emplace_back();
        else fields.back() += letter;
    return fields;
}

inline std::string field(const Fields &fields, size_t index, const std::string &otherwise = "") {
    return index < fields.size() && !fields[index].empty() ? fields[index] : otherwise;
}

struct Request {
    std::map<std::string, std::string> flags;
    std::string shapes;

    std::string get(const std::string &flag, const std::string &otherwise = "") const {
        const auto found = flags.find(flag);
        return found == flags.end() ? otherwise : found->second;
    }

    std::string line() const {
        std::string text = "--reset ";
        for (const auto &[flag, value] : flags) text += "--" + flag + "=" + value + " ";
        return text + shapes;
    }
};

class Script {
public:
    std::vector<Request> requests;

    void take(const std::string &word, const std::filesystem::path &folder = "") {
        const size_t equals = word.find('=');
        if (word[0] != '-') return add({{}, word.substr(0, word.find_first_of("_n"))}, settings_.begin());
        if (word == "--reset") return settings_.clear();
        if (equals == std::string::npos) throw std::runtime_error(word + " has no value");
        const std::string flag = word.substr(2, equals - 2), value = word.substr(equals + 1);
        if (flag == "batch") {
            std::ifstream file(folder / value);
            if (!file) throw std::runtime_error("cannot read " + (folder / value).string());
            read(file, (folder / value).parent_path());
        } else if (flag.find("impl") == std::string::npos && flag != "allow-enum-tags-only" && flag != "match") {
            settings_[flag] = split(value, ',');
        }
    }

    void read(std::istream &in, const std::filesystem::path &folder = "") {
        std::string continued;
        for (std::string line; std::getline(in, line);) {
            std::istringstream words(line);
            for (std::string word; words >> word && word[0] != '#';) {
                continued += word;
                if (continued.back() == '\\') continued.pop_back();
                else take(std::exchange(continued, ""), folder);
            }
        }
    }

private:
    using Settings = std::map<std::string, Fields>;

    void add(Request request, Settings::const_iterator next) {
        if (next == settings_.end()) return requests.push_back(std::move(request));
        for (const auto &value : next->second) {
            if (value.find_first_not_of(':') == std::string::npos) request.flags.erase(next->first);
            else request.flags[next->first] = value;
            add(request, std::next(next));
        }
    }

    Settings settings_;
};
