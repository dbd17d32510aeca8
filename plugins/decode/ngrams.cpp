#include "decode/ngrams.hpp"

namespace midad {
namespace {

constexpr float backoff_offset = NGrams::backoff_zero_point * NGrams::quantization_step;

std::vector<float> dequantize_tensor(const Value& tensor, float step, float offset) {
  if (tensor.kind() != MIDAD_TENSOR || tensor.raw()->element == MIDAD_F32) return tensor.as<std::vector<float>>();
  std::vector<float> numbers(tensor.size());
  std::ranges::transform(tensor.elements<uint8_t>(), numbers.begin(),
                         [=](uint8_t byte) { return offset + step * byte; });
  return numbers;
}

std::vector<NGrams::Node> deserialize_nodes(const Value& stored) {
  const auto characters = stored["letters"].as<std::vector<int32_t>>();
  const auto symbols = dequantize_tensor(stored["symbols"], 1, 0),
             child_counts = dequantize_tensor(stored["children"], 1, 0);
  const auto log_probabilities = dequantize_tensor(stored["probabilities"], -NGrams::quantization_step, 0);
  const auto backoffs = dequantize_tensor(stored["backoffs"], -NGrams::quantization_step, backoff_offset);
  std::vector<NGrams::Node> nodes(symbols.size());
  const auto alphabet_size = static_cast<float>(characters.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (i >= std::min({child_counts.size(), log_probabilities.size(), backoffs.size()}) ||
        !(symbols[i] >= 0 && symbols[i] < alphabet_size) || !(child_counts[i] >= 0 && child_counts[i] <= alphabet_size))
      throw Error("the stored language model is corrupt");
    nodes[i] = {static_cast<char32_t>(characters[static_cast<size_t>(symbols[i])]), log_probabilities[i], backoffs[i],
                static_cast<int>(child_counts[i])};
  }
  return nodes;
}

}  // namespace

NGrams::NGrams(std::vector<Node> nodes) : nodes_(std::move(nodes)), links_(nodes_.size()) {
  int64_t next_child = 1;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const Node& parent = nodes_[i];
    if (next_child <= static_cast<int64_t>(i) || !(std::abs(parent.log_probability) + std::abs(parent.backoff) < 1000))
      throw Error("the language model is corrupt");
    links_[i].first_child = static_cast<int>(next_child);
    next_child += parent.child_count;
  }
  if (next_child != std::ssize(nodes_)) throw Error("the language model is corrupt");
  for (int parent = 1; parent < std::ssize(nodes_); ++parent) {
    Links* link = links_.data() + get_links(parent).first_child;
    for (const Node& child_node : get_children(parent))
      link++->suffix = predict(get_links(parent).suffix, child_node.character).state;
  }
  start_state_ = find_child(0, find_child(0, line_start) != 0 ? line_start : U' ');
  if (find_child(0, line_end) != 0) end_character_ = line_end;
}

NGrams::NGrams(const Value& stored) : NGrams(deserialize_nodes(stored)) {}

Value NGrams::serialize(bool is_quantized) const {
  std::vector<int32_t> characters(nodes_.size());
  std::ranges::transform(nodes_, characters.begin(), &Node::character);
  std::ranges::sort(characters);
  characters.erase(std::unique(characters.begin(), characters.end()), characters.end());
  const auto serialize_field = [&](const auto& field, bool is_byte_tensor, float step, float offset) -> Value {
    std::vector<float> numbers(nodes_.size());
    std::ranges::transform(nodes_, numbers.begin(), field);
    if (!is_byte_tensor) return numbers;
    std::vector<uint8_t> bytes(numbers.size());
    std::ranges::transform(numbers, bytes.begin(), [=](float number) {
      return std::clamp(std::round((number - offset) / step), 0.0F, 255.0F);
    });
    return bytes;
  };
  const auto find_symbol = [&](const Node& entry) {
    return std::ranges::lower_bound(characters, static_cast<int32_t>(entry.character)) - characters.begin();
  };
  const bool has_byte_symbols = is_quantized && characters.size() < 256;
  return Record()
      .set("letters", characters)
      .set("symbols", serialize_field(find_symbol, has_byte_symbols, 1, 0))
      .set("children", serialize_field(&Node::child_count, has_byte_symbols, 1, 0))
      .set("probabilities", serialize_field(&Node::log_probability, is_quantized, -quantization_step, 0))
      .set("backoffs", serialize_field(&Node::backoff, is_quantized, -quantization_step, backoff_offset));
}

int NGrams::find_child(int parent, char32_t character) const {
  const auto siblings = get_children(parent);
  const auto found = std::ranges::lower_bound(siblings, character, {}, &Node::character);
  return found != siblings.end() && found->character == character ? static_cast<int>(&*found - nodes_.data()) : 0;
}

NGrams::Prediction NGrams::predict(int state, char32_t character) const {
  for (float backoff = 0;; state = get_links(state).suffix) {
    if (const int found = find_child(state, character); found != 0 || state == 0)
      return {found, backoff + get_node(found).log_probability};
    backoff += get_node(state).backoff;
  }
}

}  // namespace midad
