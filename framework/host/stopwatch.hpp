#pragma once

#include <chrono>
#include <string>

namespace midad {

class Stopwatch {
 public:
  double get_seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// "4:05" or "1:04:05".
std::string format_duration(double seconds);

}  // namespace midad
