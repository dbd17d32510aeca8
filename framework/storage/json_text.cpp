#include "storage/json_text.hpp"

#include <midad/json.hpp>
#include <midad/unicode.hpp>
#include <set>
#include <sstream>

#include "storage/files.hpp"

namespace midad {
namespace {

constexpr int max_depth = 64;
constexpr size_t max_key_count = 10'000, max_file_bytes = 4 << 20;

Json parse_strictly(std::string_view text) {
  std::vector<std::set<std::string>> keys;
  const auto check_limits = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > max_depth)
      throw Error("JSON is nested more than " + std::to_string(max_depth) + " levels deep", MIDAD_LIMIT_EXCEEDED);
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key) {
      if (!keys.back().insert(parsed.get<std::string>()).second)
        throw Error("the key " + dump(parsed) + " appears twice in one object");
      if (keys.back().size() > max_key_count)
        throw Error("an object has more than " + std::to_string(max_key_count) + " keys", MIDAD_LIMIT_EXCEEDED);
    }
    return true;
  };
  try {
    return Json::parse(text, check_limits, true, true);
  } catch (const Json::exception& exception) {
    const std::string_view message = exception.what();
    throw Error(std::string(message.substr(message.find("] ") + 2)));
  }
}

}  // namespace

Value parse_json(std::string_view text, const TensorReader& read_tensor) {
  return from_json(parse_strictly(text), [&](const Json& object) {
    const auto name = object.find("$tensor");
    return read_tensor && name != object.end() && name->is_string() ? read_tensor(name->get<std::string>()) : Value();
  });
}

Value read_json(const std::filesystem::path& path) {
  std::istringstream lines(read_file(path, max_file_bytes));
  size_t line_number = 1;
  for (std::string line; std::getline(lines, line); ++line_number) {
    if (!is_utf8(line))
      throw Error("line " + std::to_string(line_number) + ": the text is not UTF-8; save the file as UTF-8");
  }
  return parse_json(as_it_looks(lines.str()));
}

std::string format_json(const Value& value, int indent, const TensorWriter& write_tensor) {
  const auto replace_tensor = [&](const Value& tensor, const std::string& path) {
    return write_tensor ? to_json(write_tensor(tensor, path), {}) : Json("(tensor)");
  };
  return dump(to_json(value, replace_tensor), indent);
}

}  // namespace midad
