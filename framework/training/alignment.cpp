#include "training/alignment.hpp"

#include <format>
#include <midad/services.hpp>
#include <midad/unicode.hpp>
#include <ranges>

#include "host/parameters.hpp"
#include "runtime/results.hpp"

namespace midad {
namespace {

bool has_several_lines(std::string_view text) {
  constexpr auto white_space = " \t\r\n";
  const size_t line_break = text.find('\n', text.find_first_not_of(white_space));
  return line_break < text.find_last_not_of(white_space);
}

/// Whether the label has more characters than one line with the image's aspect ratio can have.
bool is_too_long_for_line(const InputLine& input) {
  constexpr size_t max_word_crop_length = 30;
  constexpr double max_characters_per_height = 10;
  const Image image(input.image);
  const size_t length = code_points(input.text).size();
  return length > max_word_crop_length &&
         static_cast<double>(length) * image.height() > max_characters_per_height * image.width();
}

bool is_possible_page(const InputLine& input) {
  if (input.has(&InputLine::id) || input.is_directory_label || input.image.kind() != MIDAD_TENSOR) return false;
  return has_several_lines(input.text) || is_too_long_for_line(input);
}

double compute_percentage(size_t count, size_t total) {
  return total > 0 ? 100 * static_cast<double>(count) / static_cast<double>(total) : 0;
}

}  // namespace

const Pipeline& TranscriptionAligner::get_page_pipeline() {
  const std::lock_guard lock(mutex_);
  if (page_pipeline_) return *page_pipeline_;
  const StageType* type =
      registry_.find_stage_if([](const StageType& stage) { return stage.output.base == Alignment::type; });
  if (!type) throw Error("no installed plugin aligns a transcription to the lines of a page");
  const Value parameters = check_parameters(type->parameters, {});
  stage_.emplace(*type, parameters);
  const bool is_trained = std::ranges::none_of(pipeline_.nodes, &Node::is_untrained);
  if (is_trained && pipeline_.is_page_pipeline) return page_pipeline_.emplace(pipeline_);
  std::vector<std::string> settings;
  if (is_trained) {
    settings = settings_;
    settings.push_back("recognizer=" + pipeline_.name);
  }
  return page_pipeline_.emplace(load_pipeline(registry_, parameters["pipeline"].as<std::string>(), settings));
}

Alignment TranscriptionAligner::align_page(const PageResult& page, const Value& row) {
  const InputLine& input = page.document.lines.at(0);
  get_page_pipeline();
  const Alignment alignment(stage_.value().call(std::array{input.image, row, Value(input.text)}).checked());
  ++page_count_;
  line_count_ += Page(row).lines.size();
  aligned_line_count_ += alignment.lines.size();
  character_count_ += alignment.character_count;
  aligned_character_count_ += alignment.aligned_character_count;
  if (2 * alignment.aligned_character_count < alignment.character_count) {
    log_failure(page.format_name(),
                std::format("only {:.0f}% of its transcription matches its lines",
                            compute_percentage(alignment.aligned_character_count, alignment.character_count)));
  }
  return alignment;
}

Value TranscriptionAligner::split_document(const Entry& entry, Value loaded_value) {
  if (loaded_value.is_error()) return loaded_value;
  PageResult page{entry, loaded_value, Document(loaded_value)};
  if (page.document.lines.size() != 1 || !is_possible_page(page.document.lines[0])) return loaded_value;

  const Pipeline& pipeline = get_page_pipeline();
  Item item{.slots = std::vector<Value>(pipeline.nodes.size() + 1), .input_line = page.document.lines.data()};
  item.slots[0] = item.input_line->image;
  page.items = {&item, 1};
  for (Slot slot = 1; slot < item.slots.size(); ++slot) Executor{pipeline}.compute_slot(slot, page.items);
  page.find_error().checked();
  const Value row = make_row(pipeline, page);
  // A loosely cropped line, or a line whose label is wrapped, is not a page.
  const InputLine& original = *item.input_line;
  if (Page(row).lines.size() <= 1 && !(has_several_lines(original.text) && is_too_long_for_line(original)))
    return loaded_value;

  const Alignment alignment = align_page(page, row);
  page.document.lines.clear();
  for (const auto& [line, image] : std::views::zip(alignment.lines, alignment.images)) {
    InputLine& input = page.document.lines.emplace_back();
    input.id = line.id;
    input.text = line.text;
    input.image = image;
  }
  return page.document;
}

void TranscriptionAligner::log_summary() {
  if (page_count_ == 0) return;
  log(std::format("Aligned {} of the {} lines of {} page(s). {:.1f}% of the transcribed characters are left out.",
                  aligned_line_count_.load(), line_count_.load(), page_count_.load(),
                  compute_percentage(character_count_ - aligned_character_count_, character_count_)));
  page_count_ = line_count_ = aligned_line_count_ = character_count_ = aligned_character_count_ = 0;
}

}  // namespace midad
