#include "cli/commands.hpp"

#include <format>
#include <ranges>

#include "session/front_end.hpp"

namespace midad {
namespace {

int print_result(std::string_view text) {
  write_file({}, text);
  return 0;
}

int get_exit_status(size_t failure_count) { return failure_count > 0 ? 1 : 0; }

std::string format_json_lines(const std::vector<Value>& values) {
  std::string text;
  for (const Value& value : values) text += format_json(value) + "\n";
  return text;
}

Session open_session(const Registry& registry, const Arguments& arguments) {
  return {registry, arguments.pipeline, arguments.settings};
}

}  // namespace

int run_run_command(const Registry& registry, RunContext& context, const Arguments& arguments) {
  RunOptions options{arguments.job, arguments.output};
  if (options.output.formats.empty()) options.output.formats = {"text"};
  Session session = open_session(registry, arguments);
  if (!arguments.output_stage_id.empty()) session.select_output_stage(arguments.output_stage_id);
  return get_exit_status(session.run(context, make_path_inputs(arguments.inputs), options));
}

int run_align_command(const Registry& registry, RunContext& context, const Arguments& arguments) {
  RunOptions options{arguments.job, arguments.output};
  if (options.output.formats.empty()) options.output.formats = {"alto"};
  if (!options.output.target.empty() && !options.output.target.ends_with('/')) options.output.target += '/';
  return get_exit_status(open_session(registry, arguments).align(context, arguments.inputs, options));
}

int run_train_command(const Registry& registry, RunContext& context, const Arguments& arguments) {
  Session session = open_session(registry, arguments);
  const console::InterruptScope interrupt_scope;
  return get_exit_status(session.train(context, arguments.training, arguments.job));
}

int run_eval_command(const Registry& registry, RunContext& context, const Arguments& arguments) {
  const EvaluationOptions options{arguments.job, arguments.folds_conventions, arguments.compared_pipelines};
  const EvaluationResult result = open_session(registry, arguments).evaluate(context, arguments.inputs, options);
  print_result(arguments.is_json ? format_json_lines(result.summaries) : format_summary_table(result.summaries));
  return get_exit_status(result.failure_count);
}

int run_compare_command(const Registry& registry, RunContext& context, const Arguments& arguments) {
  ComparisonOptions options = arguments.comparison;
  options.pipeline = arguments.pipeline;
  options.settings = arguments.settings;
  const EvaluationResult result = compare_settings(registry, context, options, arguments.job);
  print_result(arguments.is_json || arguments.comparison_format == "json" ? format_json_lines(result.summaries)
               : arguments.comparison_format == "csv"                     ? format_comparison_csv(result.summaries)
                                                                          : format_comparison_table(result.summaries));
  return get_exit_status(result.failure_count);
}

int run_export_command(const Registry& registry, RunContext& context, const Arguments& arguments) {
  ExportOptions options = arguments.conversion;
  options.allows_overwrite = arguments.job.allows_overwrite;
  return get_exit_status(open_session(registry, arguments).export_model(context, options));
}

int run_synth_command(const Registry& registry, RunContext& context, const Arguments& arguments) {
  SynthesisOptions options = arguments.synthesis;
  options.allows_overwrite = arguments.job.allows_overwrite;
  synthesize_samples(registry, context, "synth", options);
  return 0;
}

int run_serve_command(const Registry& registry, RunContext& context, const Arguments& arguments) {
  ServiceOptions options = arguments.service;
  if (options.pipelines.empty()) options.pipelines = {"auto"};
  run_service(registry, context.get_thread_count(), arguments.http, options);
  return 0;
}

int run_check_command(const Registry& registry, RunContext&, const Arguments& arguments) {
  return print_result(describe_pipeline(open_session(registry, arguments).get_pipeline()));
}

int run_graph_command(const Registry& registry, RunContext&, const Arguments& arguments) {
  return print_result(format_graphviz(open_session(registry, arguments).get_pipeline()));
}

int run_stages_command(const Registry& registry, RunContext&, const Arguments& arguments) {
  if (const StageType* type = registry.find_stage(arguments.stage_name)) return print_result(describe_stage(*type));
  if (!arguments.stage_name.empty()) {
    throw registry.make_unknown_name_error("stage", arguments.stage_name,
                                           std::ranges::to<std::vector>(std::views::keys(registry.get_stages())));
  }
  return print_result(arguments.describes_all_stages ? describe_all_stages(registry) : list_stages(registry));
}

int run_schema_command(const Registry& registry, RunContext&, const Arguments&) {
  return print_result(format_json(make_pipeline_schema(registry), 2) + "\n");
}

int run_new_plugin_command(const Registry& registry, RunContext&, const Arguments& arguments) {
  create_plugin_project(registry, arguments.project_directory);
  return print_result(
      std::format("Wrote {}. In that directory:\n  cmake -B build && cmake --build build && ctest --test-dir build\n",
                  arguments.project_directory));
}

int run_test_plugin_command(const Registry& registry, RunContext&, const Arguments& arguments) {
  return get_exit_status(test_plugin(registry, arguments.plugin_test, [](bool is_failure, std::string_view message) {
    print_result(std::format("{:<7}{}\n", is_failure ? "FAILED" : "ok", message));
  }));
}

}  // namespace midad
