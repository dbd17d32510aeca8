#include "session/report.hpp"

#include <format>

#include "runtime/job.hpp"
#include "storage/hash.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

constexpr size_t max_example_count = 8;

/// A reporter may declare its suffix through midad_writer. The three-letter abbreviation is accepted too.
void check_suffix(const StageType& reporter, const fs::path& path) {
  const char* declared = reporter.find_extension<midad_writer>(MIDAD_WRITER_EXTENSION).value_or({}).suffix;
  const std::string_view suffix = declared ? declared : "";
  if (!suffix.empty() && path.extension() != suffix && path.extension() != suffix.substr(0, 4))
    throw Error(std::format("--report needs a name that ends in {}", suffix));
}

}  // namespace

Report::Report(const Registry& registry, const Pipeline& pipeline, const JobOptions& options, const ReportJob& job)
    : path_(options.report_path), pipeline_(pipeline), kind_(job.kind), policy_(options.allows_overwrite) {
  if (path_.empty()) return;
  const StageType* type = registry.find_stage_if([](const StageType& stage) { return stage.has(MIDAD_REPORTER); });
  if (!type) throw registry.make_unknown_name_error("format", "report", {});
  check_suffix(*type, path_);
  renderer_.emplace(*type);
  const OutputOptions output = job.output ? *job.output : OutputOptions();
  if (fs::weakly_canonical(fs::absolute(path_)) == fs::weakly_canonical(fs::current_path() / output.target))
    throw Error("--report and -o name the same file");

  provenance_ = identify_output(identify_job(pipeline, job.settings),
                                std::vector<Value>{"report", kind_, job.compared_pipelines});
  provenance_.source = combine_hashes(output.shard_number, output.shard_count);
  PathHasher path_hasher(path_.parent_path());
  for (const fs::path input : job.input_paths) {
    provenance_.source = path_hasher.hash_argument(input, provenance_.source);
    policy_.add_input(input);
  }
  for (const fs::path& file : pipeline.files) policy_.add_input(file);
  policy_.check_replaceable(path_, provenance_);
  const OutputFile write_test(path_);
}

size_t Report::get_traced_page_count() const { return renderer_ ? max_example_count : 0; }

void Report::add_page(const PageResult& page, const Value& row) {
  if (page_count_++ >= get_traced_page_count()) return;
  const bool has_lines =
      pipeline_.is_page_pipeline || (!page.items.empty() && page.document.lines[0].has(&InputLine::id));
  if (has_lines && Page(row).has(&Page::text) && page.document.scan)
    page_overviews_.push_back(
        Record().set("name", page.format_name()).set("row", row).set("document", page.loaded_value));
  for (size_t i = 0; i < page.items.size() && examples_.size() < max_example_count; ++i) {
    const auto& slots = page.items[i].slots;
    std::vector<Value> steps{Record().set("id", "scan").set("type", "image").set("value", slots[0])};
    for (Slot slot = 1; slot < slots.size(); ++slot) {
      const Node& node = pipeline_.nodes[slot - 1];
      if (node.type->has(MIDAD_AUGMENTS)) continue;
      const Value drawing = slots[slot] && !slots[slot].is_error() && node.get_map_depth() == 0
                                ? draw_output(*node.stage, slots[slot])
                                : Value();
      steps.push_back(Record()
                          .set("id", node.id)
                          .set("type", drawing ? "image" : node.output.base)
                          .set("value", drawing ? drawing : slots[slot]));
    }
    examples_.push_back(Record().set("name", page.format_item_name(i)).set("steps", steps));
  }
}

void Report::write_content(const Value& content) {
  if (!renderer_) return;
  std::vector<Value> graph;
  graph.reserve(pipeline_.nodes.size());
  for (const Node& node : pipeline_.nodes) {
    graph.push_back(Record()
                        .set("id", node.id)
                        .set("use", node.type->name)
                        .set("in", node.inputs)
                        .set("trainable", node.type->is_trainable())
                        .set("augments", node.type->has(MIDAD_AUGMENTS)));
  }
  const Value data =
      Record().set("pipeline", pipeline_.name).set("graph", graph).set("pages", page_overviews_).set(kind_, content);
  OutputFile file(path_);
  file.write(renderer_->call({&data, 1}).checked().get_bytes());
  policy_.commit_file(file, provenance_);
}

}  // namespace midad
