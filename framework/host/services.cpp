#include "host/services.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include "host/context.hpp"
#include "host/parameters.hpp"
#include "host/values.hpp"

namespace midad {
namespace {

void run_parallel_loop(size_t count, void (*body)(void*, size_t), void* body_context) {
  if (count == 1) return body(body_context, 0);
  RunContext& run_context = RunContext::get_current();
  // Without isolation a waiting thread would start other items, and overwrite the caller's thread-local scratch.
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(tbb::blocked_range<size_t>(0, count), [&](const tbb::blocked_range<size_t>& range) {
      const RunContext::Scope scope(run_context);
      for (size_t index = range.begin(); index < range.end(); ++index) body(body_context, index);
    });
  });
}

constexpr midad_host host_table{
    .size = sizeof(midad_host),
    .create = create_value,
    .retain = retain_value,
    .release = release_value,
    .check_parameters =
        [](const midad_value* declarations, const midad_value* settings) {
          return catching([&] { return check_parameters(Value::share(declarations), Value::share(settings)); })
              .detach();
        },
    .log = [](const char* message) { RunContext::get_current().log(message); },
    .progress = [](double fraction,
                   const char* status) { RunContext::get_current().report_progress(fraction, status); },
    .parallel_for = run_parallel_loop,
    .cancelled = [] { return RunContext::get_current().is_cancelled() ? 1 : 0; },
    .get_context = [] { return &RunContext::get_current().get_abi_table(); },
};

}  // namespace

void start_host() { detail::host = &host_table; }

}  // namespace midad
