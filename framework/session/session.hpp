// The API under the command line, the servers and Python: open a pipeline, then run, evaluate, train or export it.
#pragma once

#include "evaluation/evaluation.hpp"
#include "host/context.hpp"
#include "runtime/format.hpp"
#include "runtime/scheduler.hpp"
#include "training/trainer.hpp"

namespace midad {

struct JobOptions {
  std::filesystem::path report_path = {};  ///< Of --report; empty for none.
  bool is_profiled = false;                ///< Logs the time of each stage.
  bool allows_overwrite = false;           ///< Replaces files that another job wrote.
};

struct RunOptions : JobOptions {
  OutputOptions output = {};  ///< Without `formats`, nothing is written.
  /// Receives each page and its `jsonl` row in input order, one call at a time, on any thread. An exception ends the
  /// run. `page.find_error()` has the code of a page that failed.
  std::function<void(const PageResult& page, const Value& row)> on_page = {};
  int page_number = 0;  ///< If not 0, only this page of each file is read.
  /// If set, the stages run on its threads, batched with those of other runs, without a report or a profile.
  Scheduler* scheduler = nullptr;
  bool allows_empty_input = false;  ///< Otherwise it is an error if `inputs` contain no file.
};

struct EvaluationOptions : JobOptions {
  bool folds_conventions = false;
  std::vector<std::string> compared_pipelines = {};  ///< Scored on the same data.
};

struct EvaluationResult {
  std::vector<Value> summaries;  ///< As `eval --json` prints them; this session's pipeline comes first.
  size_t failure_count = 0;
};

struct ExportOptions {
  std::filesystem::path output_path;
  std::string format, precision;  ///< Exactly one of these and `prune_fraction` is set.
  double prune_fraction = 0;
  std::vector<std::string> calibration_inputs;
  bool allows_overwrite = false;
};

/// Each operation executes within its RunContext, and throws Error, whose code is MIDAD_CANCELLED after a cancellation.
/// An input that fails is logged and counted, and throws nothing. Const members may run on several threads at once.
class Session {
 public:
  /// `pipeline_name` is a JSON file, a model, a shipped name or JSON text; `settings` are the KEY=VALUE arguments of
  /// --set. `registry` must outlive the session.
  Session(const Registry& registry, const std::string& pipeline_name, std::vector<std::string> settings = {});

  const Registry& get_registry() const { return registry_; }
  const Pipeline& get_pipeline() const { return pipeline_; }
  /// Loads an independent copy, for example to train it while this one runs.
  Session reload() const { return {registry_, source_, settings_}; }

  /// Makes the stage or include `id` the last one, and drops the stages that it does not depend on.
  void select_output_stage(const std::string& id);

  /// `options.output` with the fields that depend on the pipeline, as a Format needs them.
  OutputOptions complete_output_options(const RunOptions& options) const;

  /// Returns the number of pages and lines that failed.
  size_t run(RunContext& context, std::vector<Input> inputs, const RunOptions& options) const;
  EvaluationResult evaluate(RunContext& context, const std::vector<std::string>& data,
                            const EvaluationOptions& options) const;

  /// Writes the lines of pages with plain transcriptions as ground truth. Returns the number of failed pages.
  size_t align(RunContext& context, const std::vector<std::string>& data, const RunOptions& options) const;

  /// Trains in place, or adapts with `training.is_adaptation`, and writes the model. Returns the number of failed
  /// inputs. A cancellation leaves a checkpoint.
  size_t train(RunContext& context, TrainingOptions training, const JobOptions& options = {});
  /// A precision or pruning converts this session's stages in place. Returns the number of failed inputs.
  size_t export_model(RunContext& context, const ExportOptions& options);

 private:
  const Registry& registry_;
  std::string source_;
  std::vector<std::string> settings_;
  Pipeline pipeline_;
  std::vector<std::string> field_names_;
};

}  // namespace midad
