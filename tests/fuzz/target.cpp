// libFuzzer's target. It saves each input as FUZZ_FILE, and opens FUZZ_PIPELINE, FUZZ_DATA or both, which refer to that
// file. With both, the pipeline also reads the data.
#include <tbb/global_control.h>

#include <fstream>

#include "host/services.hpp"
#include "runtime/results.hpp"

namespace midad {
namespace {

/// A model's header may end at this delimiter instead of stating its length, so that the fuzzer can grow and shrink it.
constexpr std::string_view header_end = "\n\n\n";

void write_fuzz_file(std::string_view bytes) {
  std::ofstream file(std::getenv("FUZZ_FILE"), std::ios::binary);
  const uint64_t length = bytes.starts_with("{\"") ? bytes.find(header_end) : std::string_view::npos;
  if (length == std::string_view::npos) {
    file << bytes;
  } else {
    file.write(reinterpret_cast<const char*>(&length), sizeof length);
    file << bytes.substr(0, length) << bytes.substr(length + header_end.size());
  }
}

void open_inputs(const Registry& registry, const char* name, const char* data) {
  const Pipeline pipeline = name ? load_pipeline(registry, name) : Pipeline();
  if (!data) return;
  pipeline.require_trained();
  Inputs inputs(registry, {{data}}, {.needs_labels = true});
  if (name)
    return run_flow_graph({pipeline}, FlowPlan::make_complete(pipeline), inputs,
                          [&](const PageResult& page) { make_row(pipeline, page); });
  while (const auto entry = inputs.read_next_entry()) load_document(*entry);
}

}  // namespace
}  // namespace midad

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  using namespace midad;
  static const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
  static const Registry registry((start_host(), Registry::get_program_prefix()), {});
  write_fuzz_file({reinterpret_cast<const char*>(bytes), size});
  catching([] { open_inputs(registry, std::getenv("FUZZ_PIPELINE"), std::getenv("FUZZ_DATA")); });
  return 0;
}
