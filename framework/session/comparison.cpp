#include "session/comparison.hpp"

#include <format>
#include <midad/services.hpp>

#include "evaluation/folds.hpp"
#include "evaluation/statistics.hpp"
#include "host/errors.hpp"
#include "host/spelling.hpp"
#include "host/stopwatch.hpp"
#include "pipeline/grid.hpp"
#include "pipeline/model.hpp"
#include "runtime/stage_cache.hpp"
#include "session/report.hpp"
#include "training/plan.hpp"

namespace midad {
namespace {

constexpr size_t max_timed_pages = 32;

/// Pages in memory, so that all cells get the same scan values.
struct LoadedData {
  std::vector<Input> pages;
  std::vector<LabelledSource> sources;
  size_t failure_count = 0;
};

LoadedData load_data(const Registry& registry, const std::vector<std::string>& paths, bool needs_whole_pages) {
  LoadedData data;
  Pipeline empty_pipeline;
  empty_pipeline.is_page_pipeline = true;  // It has no result for the check of line pipelines to inspect.
  Inputs inputs(registry, make_path_inputs(paths), {.needs_labels = true, .needs_whole_pages = needs_whole_pages});
  run_flow_graph({empty_pipeline}, {{}, {true}}, inputs, [&](const PageResult& page) {
    data.failure_count += log_failures(page);
    if (page.items.empty()) return;
    data.pages.push_back({page.entry.source, page.loaded_value});
    data.sources.push_back({page.entry.source, page.document.lines.front().text});
  });
  if (!paths.empty() && data.pages.empty()) throw Error(paths.front() + " holds no image");
  return data;
}

bool needs_training(const Pipeline& pipeline) { return std::ranges::any_of(pipeline.nodes, &Node::is_untrained); }

void check_cell(const Pipeline& pipeline) {
  if (!pipeline.nodes.back().has_text) throw Error(pipeline.name + " gives no text, so it cannot be compared");
  if (needs_training(pipeline) && find_line_images(pipeline, select_stages_to_fit(pipeline, false)) != 0)
    throw Error(pipeline.name + " would train on lines but is scored on pages; compare its line pipeline");
}

struct CellResult {
  Value details;
  Record summary;
  std::vector<ScoreCounts> group_counts;
};

class Comparison {
 public:
  Comparison(const Registry& registry, const ComparisonOptions& options, bool needs_whole_pages, bool has_training)
      : registry_(registry),
        options_(options),
        needs_whole_pages_(needs_whole_pages),
        data_(load_data(registry, options.training.data, needs_whole_pages)),
        validation_(load_data(registry, options.training.validation_data, needs_whole_pages)),
        test_(load_data(registry, options.test_data, needs_whole_pages)),
        fold_count_(has_training && options.test_data.empty() ? options.fold_count : 1),
        groups_(assign_groups(get_scored_data().sources, options.group_pattern, fold_count_)),
        folds_(assign_folds(groups_, fold_count_, options.training.seed)) {}

  size_t get_failure_count() const { return data_.failure_count + validation_.failure_count + test_.failure_count; }

  /// `shared_slots` of the cell's pipeline are memoised.
  CellResult score_cell(const GridCell& cell, const std::vector<Slot>& shared_slots) const {
    std::vector<std::string> settings = options_.settings;
    settings.append_range(cell.settings);
    // They are computed first, so that the training time does not depend on the order of the cells.
    for (const LoadedData* data : {&data_, &validation_, &test_})
      process_pages(cell.pipeline, FlowPlan::make_partial(cell.pipeline, shared_slots), data->pages,
                    [](const PageResult&) {});

    Evaluation evaluation(cell.pipeline, options_.training.folds_conventions);
    CellResult result{{}, {}, std::vector<ScoreCounts>(std::ranges::max(groups_) + 1)};
    double train_seconds = 0;
    Pipeline trained;
    for (size_t fold = 0; fold < fold_count_; ++fold) {
      // Both share their trainable stages, but only the copy has the memoised ones.
      trained = load_pipeline(registry_, options_.pipeline, settings);
      Pipeline memoized = trained;
      for (const Slot slot : shared_slots) memoized.nodes[slot - 1].stage = cell.pipeline.nodes[slot - 1].stage;
      train_seconds += train_fold(memoized, fold);
      score_fold(memoized, fold, evaluation, result.group_counts);
      if (fold + 1 == fold_count_) result.summary.set("model_bytes", serialize_model(memoized).size());
    }
    result.details = evaluation.compute_details();
    result.summary.set("train_seconds", std::round(1e3 * train_seconds / static_cast<double>(fold_count_)) / 1e3);
    result.summary.set("read_ms", measure_reading(trained));
    result.summary = Record(result.details["summary"]).update(result.summary);
    add_rates(result.summary, result.group_counts);
    Record setting_values;
    for (const std::string& setting : cell.settings)
      setting_values.set(setting.substr(0, setting.find('=')), setting.substr(setting.find('=') + 1));
    result.summary.set("settings", setting_values);
    if (!cell.settings.empty()) result.summary.set("pipeline", join_strings(cell.settings, " "));
    return result;
  }

 private:
  const LoadedData& get_scored_data() const { return options_.test_data.empty() ? data_ : test_; }

  void process_pages(const Pipeline& pipeline, const FlowPlan& plan, std::vector<Input> pages,
                     const std::function<void(const PageResult&)>& sink) const {
    Inputs inputs(registry_, std::move(pages), {.needs_whole_pages = needs_whole_pages_});
    run_flow_graph({pipeline}, plan, inputs, sink);
  }

  /// Returns the seconds that it took.
  double train_fold(Pipeline& pipeline, size_t fold) const {
    if (!needs_training(pipeline)) return 0;
    TrainingOptions training = options_.training;
    for (size_t i = 0; i < data_.pages.size(); ++i) {
      if (!options_.test_data.empty() || folds_[i] != fold) training.loaded_data.push_back(data_.pages[i]);
    }
    training.loaded_validation_data = validation_.pages;
    training.cache_bytes = SIZE_MAX;  // A value from a temporary file would have a new identity.
    const Stopwatch stopwatch;
    train_pipeline(registry_, pipeline, training);
    return stopwatch.get_seconds();
  }

  void score_fold(const Pipeline& pipeline, size_t fold, Evaluation& evaluation,
                  std::vector<ScoreCounts>& group_counts) const {
    std::vector<Input> pages;
    std::vector<size_t> page_groups;
    for (size_t i = 0; i < folds_.size(); ++i) {
      if (folds_[i] != fold) continue;
      pages.push_back(get_scored_data().pages[i]);
      page_groups.push_back(groups_[i]);
    }
    size_t page_index = 0;
    process_pages(pipeline, FlowPlan::make_complete(pipeline), std::move(pages), [&](const PageResult& page) {
      evaluation.add_page(page);
      group_counts[page_groups[page_index++]] += evaluation.get_page_counts().back();
    });
  }

  /// Milliseconds of all stages for each item, on one thread.
  double measure_reading(const Pipeline& pipeline) const {
    const std::vector<Input>& pages = get_scored_data().pages;
    std::vector<Item> items;
    for (size_t i = 0; i < pages.size() && items.size() < max_timed_pages; i += pages.size() / max_timed_pages + 1) {
      for (const InputLine& line : Document(pages[i].content).lines)
        items.emplace_back(std::vector<Value>(pipeline.nodes.size() + 1)).slots[0] = line.image;
    }
    const Stopwatch stopwatch;
    RunContext(1, {.log = [](std::string_view) {}}).execute([&] {
      for (Slot slot = 1; slot <= pipeline.nodes.size(); ++slot) Executor{pipeline}.compute_slot(slot, items);
    });
    return std::round(1e6 * stopwatch.get_seconds() / static_cast<double>(items.size())) / 1e3;
  }

  const Registry& registry_;
  const ComparisonOptions& options_;
  const bool needs_whole_pages_;
  const LoadedData data_, validation_, test_;
  const size_t fold_count_;
  const std::vector<size_t> groups_, folds_;  ///< For each page of the scored data.
};

/// Classifiers are ranked by the items that they get right, and recognisers by their character errors.
void add_paired_tests(std::vector<CellResult>& results) {
  const bool has_classes = std::ranges::any_of(
      results, [](const CellResult& result) { return Value(result.summary)["top1"].raw() != nullptr; });
  const auto count_errors = [&](const ScoreCounts& counts) {
    return static_cast<double>(has_classes ? counts.item_count - counts.correct_count : counts.character_edit_count);
  };
  const auto best = std::ranges::min_element(results, {}, [&](const CellResult& result) {
    double error_count = 0;
    for (const ScoreCounts& counts : result.group_counts) error_count += count_errors(counts);
    return error_count;
  });
  std::vector<double> p_values;
  for (const CellResult& result : results) {
    if (&result == &*best) continue;
    std::vector<double> differences;
    differences.reserve(result.group_counts.size());
    for (size_t i = 0; i < result.group_counts.size(); ++i)
      differences.push_back(count_errors(result.group_counts[i]) - count_errors(best->group_counts[i]));
    p_values.push_back(compute_paired_p_value(differences));
  }
  p_values = adjust_p_values(p_values);
  size_t index = 0;
  for (CellResult& result : results) {
    result.summary.set("metric", has_classes ? "right" : "cer").set("best", &result == &*best);
    if (&result != &*best) result.summary.set("p_value", std::ceil(1e4 * p_values[index++] - 1e-6) / 1e4);
  }
}

}  // namespace

EvaluationResult compare_settings(const Registry& registry, RunContext& context, const ComparisonOptions& options,
                                  const JobOptions& job) {
  EvaluationResult outcome;
  context.execute([&] {
    std::vector<std::string> paths = options.training.data;
    paths.append_range(options.training.validation_data);
    paths.append_range(options.test_data);
    require_existing_paths(paths);
    std::vector<GridCell> cells = load_grid(registry, options.pipeline, options.settings, options.axes);
    const Pipeline first_pipeline = cells.front().pipeline;
    Report report(
        registry, first_pipeline, job,
        {.kind = "comparison", .settings = options.settings, .input_paths = paths, .compared_pipelines = options.axes});
    StageCache cache;
    std::vector<std::vector<Slot>> shared_slots;
    for (GridCell& cell : cells) {
      check_cell(cell.pipeline);
      shared_slots.push_back(cache.share_stages(cell.pipeline));
    }
    const Comparison comparison(registry, options, first_pipeline.is_page_pipeline,
                                std::ranges::any_of(cells, needs_training, &GridCell::pipeline));
    outcome.failure_count = comparison.get_failure_count();

    std::vector<CellResult> results;
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string name = join_strings(cells[i].settings, " ");
      const auto report_cell = [&](double, std::string_view) {
        context.report_progress(static_cast<double>(i) / static_cast<double>(cells.size()), name);
      };
      // Each training would repeat its messages for each fold.
      RunContext cell_context(context.get_thread_count(), {.log = [](std::string_view) {},
                                                           .report_progress = report_cell,
                                                           .is_cancelled = [&] { return context.is_cancelled(); }});
      const RunContext::Scope scope(cell_context);
      results.push_back(call_with_location(name.empty() ? options.pipeline : name,
                                           [&] { return comparison.score_cell(cells[i], shared_slots[i]); }));
      cells[i].pipeline = {};  // Frees the results that no later cell shares.
      if (const auto count = results.back().summary.get<size_t>("failed")) {
        context.log(
            std::format("midad: {}: {} item(s) failed, and count as errors; `midad eval` names them", name, count));
        outcome.failure_count += count;
      }
    }
    context.clear_progress();
    add_paired_tests(results);
    std::vector<Value> details;
    for (const CellResult& result : results) {
      outcome.summaries.push_back(result.summary);
      details.push_back(Record(result.details).set("summary", result.summary));
    }
    report.write_content(details);
  });
  return outcome;
}

}  // namespace midad
