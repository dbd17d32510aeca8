#include "decode/packed_ngrams.hpp"

#include <format>
#include <numeric>

namespace midad {
namespace {

constexpr size_t block_size = 16;

Value pack_ngrams(const NGrams& model) {
  const Value stored = model.serialize(true);
  if (stored["letters"].size() > PackedNGrams::max_character_count + 1)
    throw Error(std::format("a language has more than {} distinct characters", PackedNGrams::max_character_count),
                MIDAD_LIMIT_EXCEEDED);
  const auto child_counts = stored["children"].elements<uint8_t>();
  std::vector<int32_t> block_offsets;
  int32_t first_child = 1;
  for (size_t i = 0; i < child_counts.size(); first_child += child_counts[i++]) {
    if (i % block_size == 0) block_offsets.push_back(first_child);
  }
  return Record(stored).set("block_offsets", block_offsets);
}

}  // namespace

PackedNGrams::PackedNGrams(const NGrams& model) : PackedNGrams(pack_ngrams(model)) {}

PackedNGrams::PackedNGrams(Value stored)
    : stored_(std::move(stored)),
      characters_(stored_["letters"].elements<int32_t>()),
      block_offsets_(stored_["block_offsets"].elements<int32_t>()),
      symbols_(stored_["symbols"].elements<uint8_t>()),
      child_counts_(stored_["children"].elements<uint8_t>()),
      probabilities_(stored_["probabilities"].elements<uint8_t>()),
      backoffs_(stored_["backoffs"].elements<uint8_t>()) {
  const size_t size = symbols_.size();
  if (size == 0 || child_counts_.size() != size || probabilities_.size() != size || backoffs_.size() != size ||
      block_offsets_.size() != (size + block_size - 1) / block_size)
    throw Error("the stored language model is corrupt");
}

uint32_t PackedNGrams::find_child(uint32_t parent, uint8_t symbol) const {
  const size_t count = child_counts_[parent];
  if (count == 0) return 0;
  const uint8_t* const block = &child_counts_[parent - parent % block_size];
  const size_t first = static_cast<uint32_t>(block_offsets_[parent / block_size]) +
                       std::accumulate(block, block + parent % block_size, size_t{0});
  if (first + count > symbols_.size()) return 0;
  const auto children = symbols_.subspan(first, count);
  const auto found = std::ranges::find(children, symbol);
  return found == children.end() ? 0 : static_cast<uint32_t>(&*found - symbols_.data());
}

float PackedNGrams::advance(Context& context, char32_t character, size_t order) const {
  const auto position = std::ranges::lower_bound(characters_, static_cast<int32_t>(character));
  const bool is_known = position != characters_.end() && *position == static_cast<int32_t>(character);
  Context next;
  uint32_t longest_match = 0;
  size_t length = 0;
  // Every suffix of a stored n-gram is stored, so the first miss ends the search.
  for (; is_known && length < context.size; ++length) {
    const uint32_t child = find_child(context.nodes[length], static_cast<uint8_t>(position - characters_.begin()));
    if (child == 0) break;
    longest_match = child;
    if (next.size < order) next.nodes[next.size++] = child;
  }
  int quantized_cost = probabilities_[longest_match];
  for (size_t i = std::max<size_t>(length, 1); i < context.size; ++i)
    quantized_cost += backoffs_[context.nodes[i]] - NGrams::backoff_zero_point;
  context = next;
  return -NGrams::quantization_step * static_cast<float>(quantized_cost);
}

}  // namespace midad
