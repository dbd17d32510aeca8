#include "session/session.hpp"

#include <format>

#include "host/stopwatch.hpp"
#include "runtime/job.hpp"
#include "session/report.hpp"
#include "training/checkpoint.hpp"

namespace midad {
namespace {

/// An executor that measures the stages if the job is profiled.
class ProfiledExecutor {
 public:
  ProfiledExecutor(const Pipeline& pipeline, const JobOptions& options)
      : profile_(pipeline), executor_{pipeline, options.is_profiled ? &profile_ : nullptr} {}

  const Executor& get_executor() const { return executor_; }
  void log_profile(const RunContext& context) const {
    if (executor_.profile)
      context.log(std::format("{}\n{:.3f} s in all", profile_.format_table(), stopwatch_.get_seconds()));
  }

 private:
  Profile profile_;
  Executor executor_;
  Stopwatch stopwatch_;
};

std::vector<std::string> list_paths(const std::vector<Input>& inputs) {
  std::vector<std::string> paths;
  for (const Input& input : inputs) {
    if (!input.content) paths.push_back(input.path);
  }
  return paths;
}

/// A repeated name gets the `settings` of the first pipeline, or else a number.
void assign_distinct_names(std::vector<Pipeline>& pipelines, const std::vector<std::string>& settings) {
  if (std::ranges::count(pipelines, pipelines.front().name, &Pipeline::name) > 1) {
    for (const std::string& setting : settings) pipelines.front().name += " " + setting;
  }
  for (size_t i = pipelines.size(); i-- > 1;) {
    if (const auto count = std::ranges::count(std::span(pipelines).first(i), pipelines[i].name, &Pipeline::name))
      pipelines[i].name += std::format(" ({})", count + 1);
  }
}

}  // namespace

Session::Session(const Registry& registry, const std::string& pipeline_name, std::vector<std::string> settings)
    : registry_(registry),
      source_(pipeline_name),
      settings_(std::move(settings)),
      pipeline_(load_pipeline(registry, pipeline_name, settings_)) {
  // An extension takes one call at a time, so concurrent runs must not query it.
  field_names_ = get_field_names(*pipeline_.nodes.back().stage).as<std::vector<std::string>>();
}

void Session::select_output_stage(const std::string& id) {
  truncate_pipeline(pipeline_, id);
  field_names_ = get_field_names(*pipeline_.nodes.back().stage).as<std::vector<std::string>>();
}

OutputOptions Session::complete_output_options(const RunOptions& options) const {
  OutputOptions output = options.output;
  output.allows_overwrite = options.allows_overwrite;
  output.field_names = field_names_;
  output.is_pdfa = output.is_pdfa && std::ranges::any_of(output.formats, [&](const std::string& format) {
                     Stage writer(find_writer(registry_, format));
                     return get_writer_traits(writer).has(MIDAD_WRITES_PDFA);
                   });
  if (output.target.empty()) return output;
  output.pipeline_files = pipeline_.files;
  output.job = identify_job(pipeline_, settings_);
  return output;
}

size_t Session::run(RunContext& context, std::vector<Input> inputs, const RunOptions& options) const {
  size_t failure_count = 0;
  context.execute([&] {
    pipeline_.require_trained();
    Report report(
        registry_, pipeline_, options,
        {.kind = "examples", .settings = settings_, .input_paths = list_paths(inputs), .output = &options.output});
    const OutputOptions output = complete_output_options(options);
    Inputs entries(registry_, std::move(inputs),
                   {.needs_whole_pages = pipeline_.is_page_pipeline,
                    .excluded_directory = output.target,
                    .existing_text = output.existing_text,
                    .is_pdfa = output.is_pdfa,
                    .page_number = options.page_number});
    const auto outputs = output.formats.empty() ? nullptr : Outputs::open(registry_, output, entries);
    const ProfiledExecutor executor(pipeline_, options);
    FlowPlan plan = FlowPlan::make_complete(pipeline_);
    plan.traced_page_count = report.get_traced_page_count();
    size_t skipped_page_count = 0;
    const auto finish_page = [&](const PageResult& page) {
      const size_t page_failure_count = log_failures(page);
      const Value row = make_row(pipeline_, page);
      failure_count += page_failure_count;
      skipped_page_count += page.document.is_skipped;
      if (outputs) outputs->write_page(page, row, page_failure_count);
      if (options.on_page) options.on_page(page, row);
      report.add_page(page, row);
    };
    options.scheduler ? options.scheduler->process_pages(pipeline_, entries, finish_page)
                      : run_flow_graph(executor.get_executor(), plan, entries, finish_page);
    if (entries.get_file_count() == 0 && !options.allows_empty_input) throw Error("the inputs hold no image");
    if (outputs) failure_count += outputs->finish_files();
    if (skipped_page_count > 0)
      context.log(std::format("midad: {} page(s) already have text, and were not read", skipped_page_count));
    report.write_examples();
    executor.log_profile(context);
  });
  return failure_count;
}

EvaluationResult Session::evaluate(RunContext& context, const std::vector<std::string>& data,
                                   const EvaluationOptions& options) const {
  EvaluationResult result;
  context.execute([&] {
    if (!options.compared_pipelines.empty() && std::ranges::contains(data, "-"))
      throw Error("--vs reads the data again for each pipeline, which standard input does not allow");
    require_existing_paths(data);
    std::vector<Pipeline> pipelines{pipeline_};
    for (const std::string& name : options.compared_pipelines) pipelines.push_back(load_pipeline(registry_, name));
    for (const Pipeline& pipeline : pipelines) pipeline.require_trained();
    assign_distinct_names(pipelines, settings_);
    Report report(registry_, pipeline_, options,
                  {.kind = "evaluations",
                   .settings = settings_,
                   .input_paths = data,
                   .compared_pipelines = options.compared_pipelines});

    std::vector<Value> details;
    for (const Pipeline& pipeline : pipelines) {
      Evaluation evaluation(pipeline, options.folds_conventions);
      Inputs inputs(registry_, make_path_inputs(data),
                    {.needs_labels = true, .needs_whole_pages = pipeline.is_page_pipeline});
      const ProfiledExecutor executor(pipeline, options);
      run_flow_graph(executor.get_executor(), FlowPlan::make_complete(pipeline), inputs,
                     [&](const PageResult& page) { evaluation.add_page(page); });
      executor.log_profile(context);
      result.summaries.push_back(evaluation.compute_summary());
      result.failure_count += evaluation.get_failure_count();
      if (report.is_enabled()) details.push_back(evaluation.compute_details());
    }
    report.write_content(details);
  });
  return result;
}

size_t Session::train(RunContext& context, TrainingOptions training, const JobOptions& options) {
  size_t failure_count = 0;
  training.allows_overwrite |= options.allows_overwrite;
  context.execute([&] {
    if (training.is_resuming) restore_shipped_pipeline(registry_, pipeline_, settings_, training.model_path);
    std::vector<std::string> input_paths = training.data;
    input_paths.append_range(training.validation_data);
    Report report(registry_, pipeline_, options,
                  {.kind = "training", .settings = settings_, .input_paths = input_paths});
    const ProfiledExecutor executor(pipeline_, options);
    failure_count = train_pipeline(registry_, pipeline_, training, executor.get_executor().profile);
    report.write_content(pipeline_.history.items().back());
    executor.log_profile(context);
  });
  return failure_count;
}

}  // namespace midad
