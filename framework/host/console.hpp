// Messages and progress on standard error, and termination signals. Thread-safe.
#pragma once

#include <string_view>

namespace midad::console {

void print_message(std::string_view text);
/// Draws a bar on a terminal, and otherwise prints a line every 15 seconds. Shows nothing in the process's first
/// second. `fraction` is negative if the total is unknown.
void show_progress(double fraction, std::string_view status);
void clear_progress();

/// During its lifetime, SIGINT or SIGTERM sets `is_interrupted`, and a second signal terminates the process.
class InterruptScope {
 public:
  InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();
};
bool is_interrupted();

}  // namespace midad::console
