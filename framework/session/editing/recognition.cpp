#include "session/editing/recognition.hpp"

#include <format>
#include <ranges>

#include "host/context.hpp"
#include "runtime/results.hpp"
#include "session/editing/line_edits.hpp"
#include "session/editing/page_writer.hpp"
#include "training/plan.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

void create_file(const fs::path& path, std::string_view bytes) {
  OutputFile file(path);
  if (!commit_if(file, bytes, [&] { return !fs::exists(fs::symlink_status(path)); }))
    throw ConflictError(path.string() + " exists already");
}

/// Returns the page's row and its document.
std::pair<Value, Document> read_page(const Pipeline& pipeline, const Entry& entry) {
  const Executor executor{pipeline};
  PageBatch batch;
  batch.add_entry(entry);
  batch.load_pages(executor);
  for (const Slot slot : FlowPlan::make_complete(pipeline).computed_slots) executor.compute_slot(slot, batch.items);
  RunContext::get_current().throw_if_cancelled();
  const PageResult& page = batch.pages.front();
  page.find_error().checked();
  return {make_row(pipeline, page), page.document};
}

}  // namespace

LoadedLayout::LoadedLayout(const Scan& scan) {
  constexpr int max_attempt_count = 20;
  LayoutSnapshot snapshot = scan.read_layout();
  // The reader opens the file itself, so both readings agree only if it has not changed in between.
  for (int attempt = 1;; ++attempt) {
    if (!snapshot.bytes) throw Error(scan.name + " has not been read yet");
    entry = snapshot.files.get_entry();
    document = Document(load_document(entry).checked());
    layout = snapshot.parse_layout(true);
    snapshot = scan.read_layout();
    const auto has_same_position = [](const EditableLine& a, const EditableLine& b) {
      return a.id == b.id && has_same_geometry(a, b);
    };
    if (document.lines.size() == layout.lines.size() &&
        std::ranges::equal(layout.lines, snapshot.parse_layout(true).lines, has_same_position))
      break;
    if (attempt == max_attempt_count) throw ConflictError("the lines of " + scan.name + " keep changing");
  }
  const Image image(document.scan);
  if (layout.width > 0 && layout.height > 0) scale = {image.width() / layout.width, image.height() / layout.height};
}

Word LoadedLayout::scale_box(Word word, double x_factor, double y_factor) {
  for (size_t i = 0; i < word.box.size(); ++i)
    word.box[i] = static_cast<int32_t>(std::lround(word.box[i] * (i % 2 == 0 ? x_factor : y_factor)));
  return word.erase(&Word::character_boxes);
}

LineRecognizer::LineRecognizer(const Pipeline& pipeline) : pipeline_(pipeline) {
  const auto has_output = [&](Slot slot, std::string_view type) {
    return pipeline.nodes[slot - 1].output.base == type && pipeline.nodes[slot - 1].output.depth == 1;
  };
  Slot network = pipeline.nodes.size();
  while (network > 0 && !has_output(network, Scores::type)) --network;
  if (pipeline.is_page_pipeline && network > 0) image_slot_ = find_line_images(pipeline, {network});
  for (Slot slot = image_slot_ + 1; image_slot_ > 0 && slot <= pipeline.nodes.size(); ++slot) {
    const auto is_available = [&](Slot input) { return input == image_slot_ || std::ranges::contains(slots_, input); };
    const Node& node = pipeline.nodes[slot - 1];
    if (node.get_map_depth() > 0 && std::ranges::all_of(node.inputs, is_available)) slots_.push_back(slot);
  }
  while (!slots_.empty() && !has_output(slots_.back(), Reading::type)) slots_.pop_back();
  if (slots_.empty()) {
    throw Error(
        std::format("{0} does not find lines on a page and read them; if it is a line model, use --set recognizer={0}",
                    pipeline.name));
  }
}

std::vector<std::optional<Reading>> LineRecognizer::read_lines(const LoadedLayout& page,
                                                               std::span<const size_t> indices) const {
  std::vector<Value> images;
  for (const size_t index : indices) {
    const Value& image = page.document.lines.at(index).image;
    images.push_back(image.is_error() ? Value() : image);
  }
  Item item{std::vector<Value>(pipeline_.nodes.size() + 1)};
  item.slots[image_slot_] = images;
  for (const Slot slot : slots_) Executor{pipeline_}.compute_slot(slot, {&item, 1});
  RunContext::get_current().throw_if_cancelled();
  const Value results = std::move(item.slots[slots_.back()]).checked();
  std::vector<std::optional<Reading>> readings(indices.size());
  for (const auto& [reading, result] : std::views::zip(readings, results.items())) {
    if (result.kind() == MIDAD_RECORD) reading.emplace(result);
  }
  return readings;
}

std::vector<std::string> LineRecognizer::make_candidate_settings(int count) const {
  std::vector<std::string> settings;
  for (const Slot slot : slots_) {
    const Node& node = pipeline_.nodes[slot - 1];
    if (const Value& current = node.settings["candidates"]; current.kind() == MIDAD_NUMBER && current.number() < count)
      settings.push_back(std::format("{}.candidates={}", node.id, count));
  }
  return settings;
}

void create_layout(Collection& collection, const Pipeline& pipeline, Scan& scan) {
  const std::lock_guard lock(scan.write_mutex);
  if (scan.read_layout().bytes) return;
  ScanFiles files = scan.get_files();
  const auto paths = collection.list_layout_paths(files.get_entry());
  const auto is_occupied = [](const fs::path& path) { return fs::exists(fs::symlink_status(path)); };
  // Another program may have written or deleted a layout since the directory was listed.
  if (!files.get_layout_path().empty() || std::ranges::any_of(paths, is_occupied)) {
    files = ScanFiles::open_page(collection.get_registry(), files.get_entry().source, files.get_entry().page_number);
    if (!files.get_layout_path().empty()) return scan.set_files(files);
  }
  const fs::path& target = paths.at(is_occupied(paths[0]) ? 1 : 0);
  const auto [row, document] = read_page(pipeline, files.get_entry());
  std::string content;
  const auto write_bytes = [&](const fs::path& path, std::string_view bytes) {
    if (path == target) {
      content += bytes;
    } else if (!fs::exists(path) || read_file(path, SIZE_MAX) != bytes) {
      create_file(path, bytes);
    }
  };
  PageWriter writer(collection.get_registry(), collection.get_layout_format(), write_bytes);
  writer.begin_file(target);
  writer.write_page(row, document, files.get_entry());
  writer.finish_file();
  create_file(target, content);
  scan.set_files(collection.open_layout(target, files.get_entry()));
}

void recognize_lines(const Pipeline& pipeline, Scan& scan, const std::vector<std::string>& line_ids) {
  const LoadedLayout page(scan);
  std::vector<size_t> indices;
  for (size_t i = 0; i < page.layout.lines.size(); ++i) {
    const EditableLine& line = page.layout.lines[i];
    if (is_recognizable(line) && (line_ids.empty() || std::ranges::contains(line_ids, line.id))) indices.push_back(i);
  }
  if (indices.empty()) return;
  const auto readings = LineRecognizer(pipeline).read_lines(page, indices);
  scan.update_layout([&](const EditableLayout& layout) {
    std::vector<LineChange> changes;
    for (const auto& [index, reading] : std::views::zip(indices, readings)) {
      const EditableLine& read_line = page.layout.lines[index];
      const auto current = std::ranges::find(layout.lines, read_line.id, &EditableLine::id);
      if (!reading || current == layout.lines.end() || !is_recognizable(*current) ||
          !has_same_geometry(*current, read_line))
        continue;
      EditableLine& line = changes.emplace_back().line = read_line;
      line.text = reading->text;
      line.review_status = ReviewStatus::unchecked;
      line.words.clear();
      for (const Word& word : reading->words) line.words.push_back(page.to_layout_unit(word));
    }
    return changes;
  });
}

}  // namespace midad
