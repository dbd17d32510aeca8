#include "training/pseudo_labels.hpp"

#include <format>
#include <midad/edit_distance.hpp>
#include <midad/random.hpp>
#include <midad/services.hpp>
#include <midad/unicode.hpp>
#include <ranges>

#include "host/context.hpp"
#include "host/stopwatch.hpp"
#include "runtime/results.hpp"

namespace midad {
namespace {

constexpr size_t readings_per_line = 3, lines_per_batch = 48;
constexpr char32_t replacement_character = 0xFFFD;

using Words = std::vector<std::u32string_view>;

/// Adds a vote for each of `words` that is in their longest common subsequence with `other`.
void add_votes(const Words& words, const Words& other, std::vector<int>& votes) {
  std::vector lengths(words.size() + 1, std::vector<int>(other.size() + 1));
  for (size_t i = 0; i < words.size(); ++i) {
    for (size_t j = 0; j < other.size(); ++j)
      lengths[i + 1][j + 1] = words[i] == other[j] ? lengths[i][j] + 1 : std::max(lengths[i][j + 1], lengths[i + 1][j]);
  }
  for (size_t i = words.size(), j = other.size(); i > 0 && j > 0;) {
    if (words[i - 1] == other[j - 1]) {
      ++votes[--i];
      --j;
    } else {
      --(lengths[i - 1][j] >= lengths[i][j - 1] ? i : j);
    }
  }
}

}  // namespace

std::string vote_on_words(const std::vector<std::string>& readings) {
  std::vector<std::u32string> texts;
  texts.reserve(readings.size());
  for (const std::string& reading : readings) texts.push_back(clean_label(reading));
  const std::u32string medoid = std::ranges::min(texts, {}, [&](const std::u32string& text) {
    size_t distance = 0;
    for (const std::u32string& other : texts) distance += edit_distance(text, other);
    return distance;
  });
  const Words words = words_of(medoid);
  std::vector<int> votes(words.size());
  for (const std::u32string& text : texts) add_votes(words, words_of(text), votes);

  std::u32string label;
  size_t confirmed_size = 0;
  for (const auto& [word, vote_count] : std::views::zip(words, votes)) {
    const bool is_confirmed = vote_count >= 2 && !word.contains(replacement_character);
    if (!is_confirmed && label.ends_with(wildcard)) continue;
    if (!label.empty()) label += U' ';
    label += is_confirmed ? word : std::u32string_view(&wildcard, 1);
    if (is_confirmed) confirmed_size += word.size() + 1;
  }
  return 6 * confirmed_size > medoid.size() ? utf8(label) : "";
}

Slot find_line_reading(const Pipeline& line_view, Slot line_images, Slot recognizer) {
  for (Slot slot = line_view.nodes.size(); slot > recognizer; --slot) {
    const std::vector<bool> is_required = line_view.find_required_slots({slot});
    const auto needs_page = [&](Slot source) {
      const auto& ports = line_view.nodes[source - 1].type->inputs;
      return is_required[source] && (source <= line_images || std::ranges::max(ports, {}, &PortType::depth).depth > 0);
    };
    if (line_view.nodes[slot - 1].output.base == Reading::type && is_required[recognizer] &&
        std::ranges::none_of(std::views::iota(Slot{1}, slot + 1), needs_page))
      return slot;
  }
  throw Error(std::format("`adapt` needs a decoder after the stage \"{}\" of {}", line_view.nodes[recognizer - 1].id,
                          line_view.name));
}

void label_lines(Dataset& dataset, Slot reading, size_t round, size_t round_count, double seconds) {
  const Stopwatch stopwatch;
  const size_t line_count = dataset.get_unlabelled_count(), offset = round * line_count / round_count;
  std::vector<std::pair<size_t, std::string>> labels;
  size_t read_count = 0;
  while (read_count < line_count && (read_count == 0 || seconds == 0 || stopwatch.get_seconds() < seconds)) {
    std::vector<size_t> indices(std::min(lines_per_batch, line_count - read_count));
    for (size_t& index : indices) index = (offset + read_count++) % line_count;
    std::vector<std::vector<std::string>> readings(indices.size());
    for (size_t view = 0; view < readings_per_line; ++view) {
      const uint64_t augmentation_seed = view == 0 ? 0 : Random(round).fork(view).bits();
      for (auto&& [texts, result] : std::views::zip(readings, dataset.predict(indices, augmentation_seed, reading)))
        texts.push_back(get_accepted_text(result));
    }
    for (const auto& [index, texts] : std::views::zip(indices, readings)) {
      if (std::string label = vote_on_words(texts); !label.empty()) labels.emplace_back(index, std::move(label));
    }
    RunContext::get_current().throw_if_cancelled();
    progress(static_cast<double>(read_count) / static_cast<double>(line_count), "reading lines");
  }
  log(std::format("Round {} of {}: the readings agree on {} of {} lines.", round + 1, round_count, labels.size(),
                  read_count));
  dataset.set_pseudo_labels(labels, round);
}

}  // namespace midad
