#include "host/stopwatch.hpp"

#include <format>

namespace midad {

std::string format_duration(double seconds) {
  const auto second_count = static_cast<long>(seconds);
  if (second_count < 3600) return std::format("{}:{:02}", second_count / 60, second_count % 60);
  return std::format("{}:{:02}:{:02}", second_count / 3600, second_count / 60 % 60, second_count % 60);
}

}  // namespace midad
