#include "session/editing/fine_tuning.hpp"

#include <format>
#include <midad/edit_distance.hpp>
#include <midad/unicode.hpp>
#include <ranges>
#include <set>

#include "session/editing/recognition.hpp"
#include "session/editing/temporary_directory.hpp"
#include "storage/hash.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

constexpr size_t min_line_count = 10, held_out_divisor = 5, max_held_out_count = 300;

struct LabelledScan {
  std::shared_ptr<Scan> scan;
  LayoutSnapshot snapshot;
  std::vector<std::string> line_ids;
  std::set<std::string> training_ids = {}, held_out_ids = {};
};

/// Holds out the lines with the lowest hashes, so that nearly all keep their role as the ground truth grows.
std::vector<LabelledScan> split_ground_truth(const RunContext& context, const ScanList& scans) {
  std::vector<LabelledScan> labelled_scans;
  std::vector<std::tuple<uint64_t, size_t, std::string>> lines;
  for (const std::shared_ptr<Scan>& scan : scans) {
    context.report_progress(-1, "collecting the checked lines");
    if (scan->compute_summary()->ground_truth_count == 0) continue;
    LabelledScan& labelled = labelled_scans.emplace_back(scan, scan->read_layout(), std::vector<std::string>());
    for (const EditableLine& line : labelled.snapshot.parse_layout(true).lines) {
      labelled.line_ids.push_back(line.id);
      if (is_ground_truth(line)) lines.emplace_back(hash_bytes(scan->id + line.id), labelled_scans.size() - 1, line.id);
    }
  }
  if (lines.size() < min_line_count)
    throw Error(std::format("Training needs at least {} checked or corrected lines, and there are {}.", min_line_count,
                            lines.size()));
  std::ranges::sort(lines);
  const size_t held_out_count = std::min(lines.size() / held_out_divisor, max_held_out_count);
  for (size_t i = 0; i < lines.size(); ++i) {
    const auto& [hash, scan_index, id] = lines[i];
    (i < held_out_count ? labelled_scans[scan_index].held_out_ids : labelled_scans[scan_index].training_ids).insert(id);
  }
  return labelled_scans;
}

/// Writes a copy of the layout with only its training lines, and returns its path. The scan's files keep their absolute
/// paths below `root`, so that the reader pairs them as before.
fs::path write_training_layout(const LabelledScan& labelled, const fs::path& root) {
  const auto mirror_path = [&](const fs::path& path) {
    fs::path mirrored = root / path.lexically_normal().relative_path();
    fs::create_directories(mirrored.parent_path());
    return mirrored;
  };
  std::vector<LineChange> deletions;
  for (const std::string& id : labelled.line_ids) {
    if (labelled.training_ids.contains(id)) continue;
    deletions.emplace_back().is_deletion = true;
    deletions.back().line.id = id;
  }
  const ScanFiles& files = labelled.snapshot.files;
  const fs::path layout_path = mirror_path(files.get_layout_path());
  OutputFile layout(layout_path);
  layout.write(files.edit_layout(labelled.snapshot.bytes, deletions).get_bytes());
  layout.commit();
  std::vector<std::string> paths = files.get_entry().dependencies;
  paths.push_back(files.get_entry().source);
  for (const std::string& path : paths) {
    if (const fs::path link = mirror_path(path); !fs::exists(fs::symlink_status(link))) fs::create_symlink(path, link);
  }
  return layout_path;
}

/// Sets the error rates and `held_out_count`. A line that cannot be read counts as empty.
void score_held_out_lines(const std::vector<LabelledScan>& scans, const Pipeline& before, const Pipeline& after,
                          FineTuningResult& result) {
  size_t character_count = 0, error_count_before = 0, error_count_after = 0;
  for (const LabelledScan& labelled : scans) {
    if (labelled.held_out_ids.empty()) continue;
    std::optional<LoadedLayout> page;
    if (const Value error = catching([&] { page.emplace(*labelled.scan); })) {
      RunContext::get_current().log(std::format("midad: {}: {}", labelled.scan->name, error.text()));
      continue;
    }
    const std::vector<EditableLine>& lines = page.value().layout.lines;
    std::vector<size_t> indices;
    for (size_t i = 0; i < lines.size(); ++i) {
      if (!labelled.held_out_ids.contains(lines[i].id) || !is_ground_truth(lines[i])) continue;
      indices.push_back(i);
      character_count += clean_label(lines[i].text).size();
    }
    const auto count_errors = [&](const Pipeline& pipeline) {
      const auto readings = LineRecognizer(pipeline).read_lines(page.value(), indices);
      size_t error_count = 0;
      for (const auto& [index, reading] : std::views::zip(indices, readings))
        error_count += edit_distance(clean_label(lines[index].text), clean_label(reading ? reading->text : ""));
      return error_count;
    };
    error_count_before += count_errors(before);
    error_count_after += count_errors(after);
    result.held_out_count += indices.size();
  }
  if (character_count == 0) throw Error("None of the held-out lines can be read, so the new model cannot be scored.");
  result.cer_before = 100.0 * static_cast<double>(error_count_before) / static_cast<double>(character_count);
  result.cer_after = 100.0 * static_cast<double>(error_count_after) / static_cast<double>(character_count);
}

}  // namespace

FineTuningResult fine_tune(RunContext& context, const ScanList& scans, const Session& base, const Session& current,
                           double time_limit, const fs::path& model_path) {
  const TemporaryDirectory directory;
  FineTuningResult result;
  TrainingOptions options{.model_path = directory.get_path() / model_path.filename(), .time_limit = time_limit};
  const std::vector<LabelledScan> labelled_scans = split_ground_truth(context, scans);
  for (const LabelledScan& labelled : labelled_scans) {
    context.throw_if_cancelled();
    if (!labelled.training_ids.empty())
      options.data.push_back(write_training_layout(labelled, directory.get_path() / "data"));
    result.training_count += labelled.training_ids.size();
  }
  Session tuned = base.reload();
  tuned.train(context, options);
  context.report_progress(-1, "scoring the held-out lines");
  context.execute([&] { score_held_out_lines(labelled_scans, current.get_pipeline(), tuned.get_pipeline(), result); });
  result.is_adopted = result.cer_after <= result.cer_before;
  if (result.is_adopted) write_file(model_path, read_file(options.model_path, SIZE_MAX));
  return result;
}

}  // namespace midad
