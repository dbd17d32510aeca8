// Parses the ARPA format of SRILM's ngram-format(5).
#include "decode/arpa.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <charconv>
#include <format>
#include <iterator>
#include <memory>
#include <midad/unicode.hpp>
#include <numbers>
#include <sstream>

#include "lib/files/files.hpp"

namespace midad {
namespace {

constexpr size_t max_order = 32;
constexpr char32_t unknown_token = 1, control_token = 4, first_cluster_symbol = 0x110000;
using Level = std::map<std::u32string, NGrams::Node>;

std::string decompress_gzip(const File& file) {
  constexpr size_t max_size = size_t{512} << 20;
  z_stream stream{};
  if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK) throw Error("out of memory", MIDAD_LIMIT_EXCEEDED);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> guard(&stream, inflateEnd);
  stream.next_in = file.bytes.elements<uint8_t>().data();
  stream.avail_in = static_cast<uInt>(file.bytes.size());
  std::string text;
  std::vector<Bytef> buffer(1 << 16);
  for (int status = Z_OK; status != Z_STREAM_END || stream.avail_in > 0;) {
    if (status == Z_STREAM_END) inflateReset(&stream);  // Multi-member gzip file.
    stream.next_out = buffer.data();
    stream.avail_out = static_cast<uInt>(buffer.size());
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END)
      throw Error(file.name + " is a corrupt gzip file: " + (stream.msg ? stream.msg : "it is truncated"));
    text.append(reinterpret_cast<const char*>(buffer.data()), buffer.size() - stream.avail_out);
    if (text.size() > max_size)
      throw Error(file.name + " is larger than the limit of 512 MB when decompressed", MIDAD_LIMIT_EXCEEDED);
  }
  return text;
}

bool is_combining(char32_t point) { return (U_GET_GC_MASK(static_cast<UChar32>(point)) & U_GC_M_MASK) != 0; }

/// For example PyLaia's <ctc>, SRILM's -pau-, a tokenizer's [PAD] or Kaldi's #0.
bool is_control_token(std::string_view token) {
  for (const std::string_view delimiters : {"<>", "[]", "--"}) {
    if (token.size() > 2 && token.front() == delimiters[0] && token.back() == delimiters[1]) return true;
  }
  return token.size() > 1 && token[0] == '#' && token.find_first_not_of("0123456789", 1) == std::string_view::npos;
}

char32_t parse_token(const std::string& token, ArpaModel& model) {
  const std::string lower_case_token = to_lower_case(token);
  if (lower_case_token == "<s>") return NGrams::line_start;
  if (lower_case_token == "</s>") return NGrams::line_end;
  if (lower_case_token == "<unk>" || lower_case_token == "[unk]") return unknown_token;
  if (lower_case_token == "<space>" || lower_case_token == "<sp>" || token == "\u2581") return U' ';
  if (is_control_token(token)) return control_token;
  const std::u32string characters = normalize(code_points(token));
  if (characters.size() == 1) return characters[0];
  if (!std::all_of(characters.begin() + 1, characters.end(), is_combining))
    throw Error("\"" + token + "\" is not one character; expected a character-level model, with <space> for a space");
  return model.clusters.emplace(characters, first_cluster_symbol + model.clusters.size()).first->second;
}

/// Converts a base-10 logarithm to a natural one. ARPA writes probability 0 as -99 or -inf.
float parse_log_probability(const std::string& text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !(number < 99))
    throw Error("\"" + text + "\" is not a logarithm");
  return static_cast<float>(std::max(number, -99.0) * std::numbers::ln10);
}

void add_ngram(const std::vector<std::string>& fields, std::vector<Level>& levels, ArpaModel& model) {
  const size_t order = levels.size() - 1;
  if (fields.size() != order + 1 && fields.size() != order + 2)
    throw Error(std::format("expected a log-probability, {} token(s) and an optional back-off weight", order));
  std::u32string characters;
  for (size_t i = 1; i <= order; ++i) characters += parse_token(fields[i], model);
  if (characters.contains(control_token)) return;
  const auto parent = levels[order - 1].find(characters.substr(0, order - 1));
  if (parent == levels[order - 1].end()) throw Error("the n-gram's prefix is missing from the previous section");
  const NGrams::Node node{characters.back(), parse_log_probability(fields[0]),
                          fields.size() == order + 2 ? parse_log_probability(fields.back()) : 0};
  parent->second.child_count += levels[order].emplace(characters, node).second;
}

}  // namespace

ArpaModel read_arpa(const File& file) {
  constexpr float unknown_log_probability = -16;
  std::vector<Level> levels{{{U"", {0, unknown_log_probability}}}};
  ArpaModel model;
  LineReader lines(file.name, file.content().starts_with("\x1F\x8B") ? decompress_gzip(file) : file.content());
  for (bool has_ended = false; !has_ended;) {
    const auto line = lines.next();
    if (!line)
      throw Error(file.name + (levels.size() == 1 ? " is not an ARPA file: it has no \\1-grams: section"
                                                  : " is truncated: it has no \\end\\"));
    std::istringstream stream(*line);
    const std::vector<std::string> fields{std::istream_iterator<std::string>(stream), {}};
    if (fields.empty()) continue;
    if (fields[0] == "\\" + std::to_string(levels.size()) + "-grams:" && levels.size() <= max_order) {
      levels.emplace_back();
    } else if (levels.size() > 1 && fields[0] == "\\end\\") {
      has_ended = true;
    } else if (levels.size() > 1) {
      if (const Value error = catching([&] { add_ngram(fields, levels, model); }))
        throw Error(lines.get_location() + ": " + error.as<std::string>());
    }
  }
  // Some tools write one of these tokens instead of <space>.
  for (const char32_t space_token : {U'|', U'_'}) {
    if (levels[1].contains(U" ") || !levels[1].contains({space_token})) continue;
    for (Level& level : levels) {
      Level renamed;
      for (auto [key, node] : level) {
        std::u32string characters = key;
        std::ranges::replace(characters, space_token, U' ');
        if (node.character == space_token) node.character = U' ';
        renamed.emplace(characters, node);
      }
      level = std::move(renamed);
    }
  }
  std::vector<NGrams::Node> nodes;
  for (const Level& level : levels) {
    for (const auto& entry : level) nodes.push_back(entry.second);
  }
  if (const auto unknown = levels[1].find({unknown_token}); unknown != levels[1].end())
    nodes[0].log_probability = unknown->second.log_probability;
  model.ngrams = NGrams(std::move(nodes));
  return model;
}

NGrams::Prediction ArpaCursor::predict(int state, char32_t character) const {
  const State& previous = states_[static_cast<size_t>(state)];
  const bool continues_token = !model_.clusters.empty() && is_combining(character);
  std::u32string token = continues_token ? previous.token + character : std::u32string(1, character);
  const int node_before_token = continues_token ? previous.node_before_token : previous.node;
  const float previous_log_probability = continues_token ? previous.token_log_probability : 0;
  const auto cluster = model_.clusters.find(token);
  const bool is_cluster = cluster != model_.clusters.end();
  const auto next = is_cluster ? model_.ngrams.predict(node_before_token, cluster->second)
                               : model_.ngrams.predict(previous.node, character);
  const float log_probability = next.log_probability - (is_cluster ? previous_log_probability : 0);
  states_.push_back({next.state, node_before_token, std::move(token), previous_log_probability + log_probability});
  return {static_cast<int>(states_.size() - 1), log_probability};
}

}  // namespace midad
