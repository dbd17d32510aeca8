// Collects the content of --report. A stage with MIDAD_REPORTER renders it.
#pragma once

#include "session/session.hpp"

namespace midad {

/// Identifies a report for the overwrite rule.
struct ReportJob {
  const char* kind;  ///< The key of the content: "examples", "training", "evaluations" or "comparison".
  std::vector<std::string> settings, input_paths;
  std::vector<std::string> compared_pipelines = {};
  const OutputOptions* output = nullptr;
};

class Report {
 public:
  /// Without `options.report_path`, every function does nothing. Throws if the report would violate the overwrite rule.
  Report(const Registry& registry, const Pipeline& pipeline, const JobOptions& options, const ReportJob& job);

  bool is_enabled() const { return renderer_.has_value(); }
  /// The number of initial pages that `add_page` needs with all their slots.
  size_t get_traced_page_count() const;
  void add_page(const PageResult& page, const Value& row);

  void write_examples() { write_content(examples_); }
  void write_content(const Value& content);

 private:
  std::filesystem::path path_;
  const Pipeline& pipeline_;
  const char* kind_;
  OverwritePolicy policy_;
  Provenance provenance_;
  std::optional<Stage> renderer_;
  size_t page_count_ = 0;
  std::vector<Value> examples_, page_overviews_;
};

}  // namespace midad
