// The commands, after parsing. Each returns the exit status, or throws for status 2.
#pragma once

#include "server/service.hpp"
#include "session/comparison.hpp"
#include "session/plugin_development.hpp"
#include "session/session.hpp"
#include "session/synthesis.hpp"

namespace midad {

struct Arguments {
  std::string pipeline, output_stage_id, stage_name, project_directory, layout_format;
  std::vector<std::string> inputs, settings, compared_pipelines;
  bool folds_conventions = false, is_json = false, describes_all_stages = false;
  ServiceOptions service;
  JobOptions job;
  OutputOptions output;
  TrainingOptions training;
  ComparisonOptions comparison;
  std::string comparison_format = "table";
  ExportOptions conversion;
  SynthesisOptions synthesis;
  PluginTestOptions plugin_test;
  HttpOptions http;
};

/// Called with `context` current.
using Command = int(const Registry& registry, RunContext& context, const Arguments& arguments);

Command run_run_command, run_train_command, run_eval_command, run_export_command, run_synth_command;
Command run_align_command, run_edit_command;
Command run_check_command, run_graph_command, run_stages_command, run_schema_command;
Command run_new_plugin_command, run_test_plugin_command, run_serve_command, run_compare_command;

}  // namespace midad
