#include "host/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <format>
#include <mutex>

#include "host/stopwatch.hpp"

namespace midad::console {
namespace {

constexpr double terminal_interval = 0.1, log_interval = 15;
constexpr size_t bar_width = 24;

const bool is_terminal = isatty(STDERR_FILENO) != 0;
const Stopwatch uptime;
std::mutex mutex;
bool is_bar_visible = false;
std::atomic<double> next_progress_time = is_terminal ? 1 : log_interval;
std::atomic<double> interrupt_time = -1;
int scope_count = 0;
std::array<std::pair<int, struct sigaction>, 2> previous_actions{{{SIGINT, {}}, {SIGTERM, {}}}};

void write_stderr(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void erase_bar() {
  if (is_bar_visible) write_stderr("\r\x1b[K");
  is_bar_visible = false;
}

size_t get_terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// `timeout` and some shells deliver one signal twice, so a repeat within 0.2 s is ignored.
void handle_signal(int signal) {
  const double now = uptime.get_seconds();
  if (interrupt_time < 0) interrupt_time = now;
  if (now - interrupt_time > 0.2) _exit(128 + signal);
}

}  // namespace

void print_message(std::string_view text) {
  const std::lock_guard lock(mutex);
  erase_bar();
  write_stderr(std::format("{}\n", text));
}

void show_progress(double fraction, std::string_view status) {
  const double now = uptime.get_seconds();
  if (now < next_progress_time) return;
  const std::lock_guard lock(mutex);
  next_progress_time = now + (is_terminal ? terminal_interval : log_interval);
  fraction = std::min(fraction, 1.0);
  std::string line = std::format("{} {}", format_duration(now), status);
  if (fraction >= 0) line = std::format("{:3.0f}% {}", 100 * fraction, line);
  if (!is_terminal) return write_stderr(line + "\n");
  if (fraction >= 0)
    line = std::format("[{:<{}}] {}", std::string(static_cast<size_t>(fraction * bar_width), '='), bar_width, line);
  write_stderr("\r" + line.substr(0, get_terminal_width() - 1) + "\x1b[K");
  is_bar_visible = true;
}

void clear_progress() {
  const std::lock_guard lock(mutex);
  erase_bar();
}

InterruptScope::InterruptScope() {
  const std::lock_guard lock(mutex);
  if (scope_count++ > 0) return;
  struct sigaction action{};
  action.sa_handler = handle_signal;
  action.sa_flags = SA_RESTART;
  for (auto& [signal, previous_action] : previous_actions) sigaction(signal, &action, &previous_action);
}

InterruptScope::~InterruptScope() {
  const std::lock_guard lock(mutex);
  if (--scope_count > 0) return;
  for (const auto& [signal, previous_action] : previous_actions) sigaction(signal, &previous_action, nullptr);
  interrupt_time = -1;
}

bool is_interrupted() { return interrupt_time >= 0; }

}  // namespace midad::console
