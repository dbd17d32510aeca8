// Session::align: writes pages with plain transcriptions as line ground truth.
#include "training/alignment.hpp"

#include <midad/unicode.hpp>

#include "runtime/job.hpp"
#include "runtime/results.hpp"
#include "session/session.hpp"

namespace midad {
namespace {

Page make_aligned_row(const Entry& entry, std::vector<Line> lines) {
  Page row;
  row.set(&Page::source, entry.source).set(&Page::page_number, entry.page_number);
  std::string text;
  for (const Line& line : lines) text += (text.empty() ? "" : "\n") + line.text;
  return row.set(&Page::text, text).set(&Page::confidence, 1).set(&Page::lines, std::move(lines));
}

}  // namespace

size_t Session::align(RunContext& context, const std::vector<std::string>& data, const RunOptions& options) const {
  size_t failure_count = 0;
  context.execute([&] {
    pipeline_.require_trained();
    TranscriptionAligner aligner(registry_, pipeline_, settings_);
    const Pipeline& pipeline = aligner.get_page_pipeline();
    if (!pipeline.nodes.back().has_text) throw Error(pipeline_.name + " does not output text, which `align` needs");
    OutputOptions output = complete_output_options(options);
    output.job = identify_output(output.job, "align");
    Inputs inputs(registry_, make_path_inputs(data),
                  {.needs_labels = true,
                   .needs_whole_pages = true,
                   .allows_directory_labels = false,
                   .excluded_directory = output.target});
    const auto outputs = Outputs::open(registry_, output, inputs);
    run_flow_graph({pipeline}, FlowPlan::make_complete(pipeline), inputs, [&](const PageResult& page) {
      const Value row = catching([&] {
        page.find_error().checked();
        if (!page.is_whole_image() || clean_label(page.document.lines[0].text).empty())
          throw Error("it has no transcription; put the page's text in NAME.gt.txt");
        return Value(make_aligned_row(page.entry, aligner.align_page(page, make_row(pipeline, page)).lines));
      });
      if (!row.is_error()) return outputs->write_page(page, row, 0);
      const PageResult failed_page{page.entry, row};
      failure_count += log_failures(failed_page);
      outputs->write_page(failed_page, make_row(pipeline, failed_page), 1);
    });
    if (inputs.get_file_count() == 0) throw Error("the data holds no image");
    failure_count += outputs->finish_files();
    aligner.log_summary();
  });
  return failure_count;
}

}  // namespace midad
