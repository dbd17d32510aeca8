// A stage with a data race, which shows that ThreadSanitizer reports races inside TBB's tasks.
#include <chrono>
#include <midad/plugin.hpp>
#include <thread>

namespace {

struct RacyCounter {
  static constexpr auto name = "probe.racy_counter";
  static constexpr auto summary = "Counts its calls without synchronisation.";
  mutable int call_count = 0;

  midad::Reading operator()(const midad::Image&) const {
    ++call_count;
    // Lets another thread enter before this one synchronises with it.
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return {std::to_string(call_count), 1};
  }
};

}  // namespace

MIDAD_PLUGIN(RacyCounter)
