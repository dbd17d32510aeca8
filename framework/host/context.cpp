#include "host/context.hpp"

#include <tbb/info.h>
#include <tbb/task_arena.h>

#include "host/console.hpp"

namespace midad {
namespace {
thread_local RunContext* current_context = nullptr;
}

RunContext::Scope::Scope(RunContext& context) : previous_(std::exchange(current_context, &context)) {}

RunContext::Scope::~Scope() { current_context = previous_; }

RunContext::RunContext(int thread_count, Callbacks callbacks)
    : thread_count_(thread_count > 0 ? thread_count : tbb::info::default_concurrency()),
      callbacks_(std::move(callbacks)),
      abi_table_{
          .size = sizeof(midad_context),
          .run = this,
          .log = [](void* self, const char* message) { static_cast<RunContext*>(self)->log(message); },
          .report_progress =
              [](void* self, double fraction, const char* status) {
                static_cast<RunContext*>(self)->report_progress(fraction, status);
              },
          .is_cancelled = [](void* self) { return static_cast<RunContext*>(self)->is_cancelled() ? 1 : 0; },
      } {}

RunContext& RunContext::get_current() {
  if (current_context) return *current_context;
  // Never destroyed, since a plugin's thread may log during exit.
  static RunContext& process_context = *new RunContext;
  return process_context;
}

void RunContext::execute(const std::function<void()>& function) {
  if (current_context == this) return function();
  tbb::task_arena(thread_count_).execute([&] {
    const Scope scope(*this);
    function();
  });
}

void RunContext::log(std::string_view message) const {
  callbacks_.log ? callbacks_.log(message) : console::print_message(message);
}

void RunContext::report_progress(double fraction, std::string_view status) const {
  callbacks_.report_progress ? callbacks_.report_progress(fraction, status) : console::show_progress(fraction, status);
}

void RunContext::clear_progress() const {
  if (!callbacks_.report_progress) console::clear_progress();
}

bool RunContext::is_cancelled() {
  if (!is_cancelled_ && callbacks_.is_cancelled && callbacks_.is_cancelled()) cancel();
  return is_cancelled_;
}

void RunContext::throw_if_cancelled() {
  if (is_cancelled()) throw Error("the run was cancelled", MIDAD_CANCELLED);
}

}  // namespace midad
