#include "evaluation/evaluation.hpp"

#include <format>
#include <midad/edit_distance.hpp>
#include <midad/unicode.hpp>

#include "evaluation/statistics.hpp"
#include "host/extensions.hpp"
#include "runtime/conversions.hpp"

namespace midad {
namespace {

constexpr std::array<size_t, 3> top_ranks{1, 5, 10};
constexpr size_t max_worst_cases = 24, max_confusions = 20, curve_point_count = 200, max_listed_classes = 5;

/// Cleans the text as a label, and also removes non-joiners.
std::u32string normalize_for_scoring(std::string_view text, bool folds_conventions) {
  std::u32string label = clean_label(text);
  if (std::erase(label, non_joiner) > 0) label = collapse_spaces(normalize(label));
  return folds_conventions ? fold_conventions(label) : label;
}

double compute_percent(size_t count, size_t total) {
  return total == 0 ? 0 : std::nearbyint(1e4 * static_cast<double>(count) / static_cast<double>(total)) / 100;
}

/// Both texts without their common leading and trailing words.
std::pair<std::u32string, std::u32string> find_differing_words(const std::u32string& truth,
                                                               const std::u32string& hypothesis) {
  const auto a = words_of(truth), b = words_of(hypothesis);
  const auto prefix_length =
      static_cast<size_t>(std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin());
  auto suffix_length =
      static_cast<size_t>(std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin());
  suffix_length = std::min({suffix_length, a.size() - prefix_length, b.size() - prefix_length});
  const auto join_middle_words = [&](const std::vector<std::u32string_view>& words) {
    std::u32string text;
    for (size_t i = prefix_length; i + suffix_length < words.size(); ++i)
      text.append(i > prefix_length ? U" " : U"").append(words[i]);
    return text;
  };
  return {join_middle_words(a), join_middle_words(b)};
}

std::string format_interval(const Value& interval) {
  return std::format("{:.2f} to {:.2f}", interval.items()[0].number(), interval.items()[1].number());
}

/// The intervals, and the classes with the lowest rates.
std::string format_notes(const Value& summary) {
  std::string text;
  if (summary["cer_interval"]) {
    text += std::format("95% intervals of {}: CER {}, WER {}, right {}.\n", summary["pipeline"].text(),
                        format_interval(summary["cer_interval"]), format_interval(summary["wer_interval"]),
                        format_interval(summary["right_interval"]));
  }
  auto classes = summary["classes"].as<std::vector<Value>>();
  std::erase_if(classes, [](const Value& entry) { return entry["right"].number() == 100; });
  std::ranges::stable_sort(classes, {}, [](const Value& entry) { return entry["right"].number(); });
  classes.resize(std::min(classes.size(), max_listed_classes));
  for (const Value& entry : classes) {
    text += &entry == classes.data() ? std::format("Lowest class rates of {}: ", summary["pipeline"].text()) : ", ";
    text +=
        std::format("{} ({:.2f}% of {})", entry["label"].text(), entry["right"].number(), entry["items"].as<size_t>());
  }
  if (!classes.empty()) text += ".\n";
  return text;
}

}  // namespace

ScoreCounts& ScoreCounts::operator+=(const ScoreCounts& other) {
  for (const auto member : {&ScoreCounts::item_count, &ScoreCounts::correct_count, &ScoreCounts::rejected_count,
                            &ScoreCounts::character_count, &ScoreCounts::character_edit_count, &ScoreCounts::word_count,
                            &ScoreCounts::word_edit_count})
    this->*member += other.*member;
  return *this;
}

void add_rates(Record& summary, std::span<const ScoreCounts> groups) {
  const auto add_rate = [&](const std::string& key, size_t ScoreCounts::* numerator,
                            size_t ScoreCounts::* denominator) {
    ScoreCounts total;
    std::vector<Ratio> ratios;
    for (const ScoreCounts& group : groups) {
      total += group;
      if (group.item_count > 0) ratios.emplace_back(group.*numerator, group.*denominator);
    }
    summary.set(key, compute_percent(total.*numerator, total.*denominator));
    if (ratios.size() < 2 || total.*denominator == 0) return;
    const auto [low, high] = compute_rate_interval(ratios);
    summary.set(key + "_interval",
                std::vector<Value>{std::nearbyint(1e4 * low) / 100, std::nearbyint(1e4 * high) / 100});
  };
  add_rate("cer", &ScoreCounts::character_edit_count, &ScoreCounts::character_count);
  add_rate("wer", &ScoreCounts::word_edit_count, &ScoreCounts::word_count);
  add_rate("right", &ScoreCounts::correct_count, &ScoreCounts::item_count);
}

Evaluation::Evaluation(const Pipeline& pipeline, bool folds_conventions)
    : pipeline_(pipeline), folds_conventions_(folds_conventions) {
  if (!pipeline.nodes.back().has_text && pipeline.nodes.back().output.base != Line::type) {
    throw Error(std::format("{} gives {}, and only readings, lines and pages can be scored", pipeline.name,
                            pipeline.nodes.back().output.to_string()));
  }
  for (const Node& node : pipeline.nodes) {
    const Value symbols = get_alphabet(*node.stage);
    if (symbols && !alphabet_) alphabet_ = U" ";
    for (const Value& character : symbols.items())
      alphabet_.value() += normalize_for_scoring(character.text(), folds_conventions);
  }
}

void Evaluation::add_page(const PageResult& page) {
  failure_count_ += log_failures(page);
  page_counts_.emplace_back();
  for (size_t i = 0; i < page.items.size(); ++i) {
    const InputLine& input_line = page.document.lines[i];
    const Item& item = page.items[i];
    const Value readings =
        convert_text_value(item.slots.back(), pipeline_.nodes.back().output.base, Reading::type, nullptr);
    const bool has_true_lines = input_line.has(&InputLine::lines);
    if (has_true_lines) match_lines(readings, input_line.lines);
    if (!has_text_result(pipeline_, item)) {
      ++(has_true_lines ? item_count_ : unlabelled_count_);
    } else if (!input_line.has(&InputLine::text) || (input_line.has(&InputLine::id) && input_line.text.empty())) {
      ++unlabelled_count_;  // A layout's line without text has not been transcribed.
    } else {
      const ScoreCounts counts =
          score_reading(page.format_item_name(i), item.slots.front(), input_line.text, join_readings(readings));
      page_counts_.back() += counts;
      const bool has_geometry = !input_line.lines.empty() && readings.kind() == MIDAD_LIST;
      transcribed_edit_count_ +=
          has_geometry ? count_transcribed_edits(readings, input_line) : counts.character_edit_count;
    }
  }
}

/// The edit distance without the detected lines that the ground truth omits.
size_t Evaluation::count_transcribed_edits(const Value& readings, const InputLine& input_line) const {
  std::string text;
  for (const Value& value : readings.items()) {
    if (value.kind() != MIDAD_RECORD) continue;
    const Reading reading(value);
    if (is_transcribed(Line(reading.place).baseline, input_line.lines)) text += reading.text + "\n";
  }
  return edit_distance(normalize_for_scoring(input_line.text, folds_conventions_),
                       normalize_for_scoring(text, folds_conventions_));
}

void Evaluation::match_lines(const Value& readings, const std::vector<InputLine>& true_lines) {
  if (readings.kind() == MIDAD_RECORD) return;  // The page has one reading, as a form does.
  std::vector<Path> baselines;
  for (const Value& reading : readings.is_error() ? std::span<const Value>() : readings.items()) {
    if (reading.kind() == MIDAD_RECORD) baselines.push_back(Line(Reading(reading).place).baseline);
  }
  line_matches_.add_page(baselines, true_lines);
}

ScoreCounts Evaluation::score_reading(const std::string& name, const Value& image, std::string_view label,
                                      const Reading& reading) {
  const std::u32string truth = normalize_for_scoring(label, folds_conventions_),
                       hypothesis = normalize_for_scoring(reading.text, folds_conventions_);
  const size_t edit_count = edit_distance(truth, hypothesis);
  ++item_count_;
  const ScoreCounts counts{.item_count = 1,
                           .correct_count = edit_count == 0 && !reading.rejected,
                           .rejected_count = reading.rejected,
                           .character_count = truth.size(),
                           .character_edit_count = edit_count,
                           .word_count = words_of(truth).size(),
                           .word_edit_count = edit_distance(words_of(truth), words_of(hypothesis))};
  // An item that an earlier stage rejected has no candidates, but belongs to its class.
  if (!reading.candidates.empty() || reading.text.empty()) class_counts_[utf8(truth)] += counts;
  outcomes_.emplace_back(reading.confidence, edit_count == 0);

  has_candidates_ |= reading.candidates.size() > 1;
  const auto is_truth = [&](const Candidate& candidate) {
    return normalize_for_scoring(candidate.text, folds_conventions_) == truth;
  };
  const auto found = std::ranges::find_if(reading.candidates, is_truth);
  const size_t rank = edit_count == 0                     ? 1
                      : found == reading.candidates.end() ? SIZE_MAX
                                                          : static_cast<size_t>(found - reading.candidates.begin()) + 1;
  for (size_t i = 0; i < top_ranks.size(); ++i) top_rank_counts_[i] += rank <= top_ranks[i];

  for (const char32_t character : truth) {
    if (alphabet_ && alphabet_->find(character) == std::u32string::npos) ++unknown_character_counts_[character];
  }
  if (edit_count == 0) return counts;
  ++confusion_counts_[find_differing_words(truth, hypothesis)];
  Record record;
  record.set("name", name).set("truth", utf8(truth)).set("reading", reading);
  if (!image.is_error()) record.set("image", image);
  // All misclassifications count as one edit, so they are ranked by confidence.
  add_error_case({reading.candidates.empty() ? edit_count : 1, reading.confidence, record});
  return counts;
}

void Evaluation::add_error_case(ErrorCase error_case) {
  const auto is_worse = [](const ErrorCase& a, const ErrorCase& b) {
    return std::pair(a.edit_count, a.confidence) > std::pair(b.edit_count, b.confidence);
  };
  const auto position = std::ranges::upper_bound(worst_cases_, error_case, is_worse);
  worst_cases_.insert(position, std::move(error_case));
  if (worst_cases_.size() > max_worst_cases) worst_cases_.pop_back();
}

Value Evaluation::compute_summary() const {
  if (item_count_ == 0) throw Error("nothing in the data has ground truth");

  ScoreCounts total;
  for (const ScoreCounts& counts : page_counts_) total += counts;
  Record summary;
  summary.set("pipeline", pipeline_.name)
      .set("items", item_count_)
      .set("failed", failure_count_)
      .set("unlabelled", unlabelled_count_);
  if (line_matches_.truth_count > 0) {
    summary.set("line_precision", compute_percent(line_matches_.matched_count, line_matches_.detected_count))
        .set("line_recall", compute_percent(line_matches_.matched_count, line_matches_.truth_count));
    summary.set("line_f1", compute_percent(2 * line_matches_.matched_count,
                                           line_matches_.detected_count + line_matches_.truth_count));
    if (total.character_count == 0) return summary;
  }
  if (total.character_count == 0) throw Error("every label in the data is empty, so there is no error rate");
  add_rates(summary, page_counts_);
  summary.set("rejected", compute_percent(total.rejected_count, item_count_));
  summary.set("wrong", compute_percent(item_count_ - total.correct_count - total.rejected_count, item_count_));
  if (line_matches_.truth_count > 0)
    summary.set("transcribed_cer", compute_percent(transcribed_edit_count_, total.character_count));
  for (size_t i = 0; has_candidates_ && i < top_ranks.size(); ++i)
    summary.set(std::format("top{}", top_ranks[i]), compute_percent(top_rank_counts_[i], item_count_));
  // Labels are classes if they are ranked, and repeat.
  if (has_candidates_ && 2 * class_counts_.size() <= item_count_) {
    std::vector<Value> classes;
    classes.reserve(class_counts_.size());
    for (const auto& [label, counts] : class_counts_) {
      classes.push_back(Record()
                            .set("label", label)
                            .set("items", counts.item_count)
                            .set("right", compute_percent(counts.correct_count, counts.item_count))
                            .set("rejected", compute_percent(counts.rejected_count, counts.item_count)));
    }
    summary.set("classes", classes);
  }
  Record unknown_characters;
  for (const auto& [character, count] : unknown_character_counts_) unknown_characters.set(utf8({&character, 1}), count);
  if (!unknown_character_counts_.empty()) summary.set("outside_alphabet", unknown_characters);
  return summary;
}

Value Evaluation::compute_details() const {
  std::vector<std::pair<std::pair<std::u32string, std::u32string>, size_t>> sorted_confusions(confusion_counts_.begin(),
                                                                                              confusion_counts_.end());
  std::ranges::stable_sort(sorted_confusions, std::greater(), [](const auto& confusion) { return confusion.second; });
  sorted_confusions.resize(std::min(sorted_confusions.size(), max_confusions));
  std::vector<Value> confusions, curve, worst;
  confusions.reserve(sorted_confusions.size());
  for (const auto& [pair, count] : sorted_confusions) {
    confusions.push_back(Record().set("truth", utf8(pair.first)).set("read", utf8(pair.second)).set("count", count));
  }

  auto outcomes = outcomes_;
  std::ranges::sort(outcomes);
  auto error_count = static_cast<size_t>(std::ranges::count(outcomes, false, &std::pair<float, bool>::second));
  for (size_t rejected_count = 0, next_point_index = 0; rejected_count < outcomes.size();
       error_count -= !outcomes[rejected_count++].second) {
    if (rejected_count < next_point_index ||
        (rejected_count > 0 && outcomes[rejected_count].first == outcomes[rejected_count - 1].first))
      continue;
    curve.push_back(Record()
                        .set("rejected", compute_percent(rejected_count, item_count_))
                        .set("wrong", compute_percent(error_count, item_count_)));
    next_point_index = rejected_count + item_count_ / curve_point_count;
  }
  curve.push_back(Record().set("rejected", 100).set("wrong", 0));

  worst.reserve(worst_cases_.size());
  for (const ErrorCase& error_case : worst_cases_) worst.push_back(error_case.record);
  return Record()
      .set("summary", compute_summary())
      .set("confusions", confusions)
      .set("rejection", curve)
      .set("worst", worst);
}

std::string format_summary_table(std::span<const Value> summaries) {
  size_t width = 8;
  for (const Value& summary : summaries) width = std::max(width, summary["pipeline"].size());
  std::vector<std::pair<const char*, const char*>> columns{
      {"cer", "CER"},     {"transcribed_cer", "GT CER"}, {"wer", "WER"},
      {"right", "right"}, {"rejected", "rejected"},      {"wrong", "wrong"},
      {"top5", "top-5"},  {"top10", "top-10"},           {"line_f1", "line F1"}};
  std::erase_if(columns, [&](const auto& column) {
    return std::ranges::none_of(summaries,
                                [&](const Value& summary) { return static_cast<bool>(summary[column.first]); });
  });

  std::string table = std::format("{:<{}}{:>9}", "pipeline", width, "items"), notes;
  for (const auto& [key, title] : columns) table += std::format("{:>10}", title);
  for (const Value& summary : summaries) {
    table += std::format("\n{:<{}}{:>9}", summary["pipeline"].text(), width, summary["items"].as<size_t>());
    for (const auto& [key, title] : columns)
      table += summary[key] ? std::format("{:>9.2f}%", summary[key].number()) : std::format("{:>10}", "-");
    notes += format_notes(summary);
    const Value& unknown_characters = summary["outside_alphabet"];
    if (unknown_characters)
      notes += std::format("Not in the alphabet of {}, so counted as errors:", summary["pipeline"].text());
    for (size_t i = 0; i < unknown_characters.size(); ++i)
      notes += std::format(" {} ({}){}", unknown_characters.name(i), unknown_characters.items()[i].as<size_t>(),
                           i + 1 == unknown_characters.size() ? "\n" : "");
  }
  if (const auto unlabelled_count = summaries.front()["unlabelled"].as<size_t>())
    notes += std::format("{} items have no ground truth, and are not scored.\n", unlabelled_count);
  return table + "\n" + notes;
}

}  // namespace midad
