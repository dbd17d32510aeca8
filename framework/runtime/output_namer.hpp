// Names the files of an output directory.
#pragma once

#include "runtime/format.hpp"

namespace midad {

/// Names depend only on the inputs and their order, so that all shards and all runs agree on them.
class OutputNamer {
 public:
  using Path = std::filesystem::path;

  OutputNamer(Path directory, const std::deque<Format>& formats);

  /// The path of each format for `entry`. Call it for every entry, in order.
  const std::vector<Path>& assign_paths(const Entry& entry);
  /// The paths that the file of format `index` for `entry` has in runs with other inputs or other formats.
  std::vector<Path> list_alternative_paths(const Entry& entry, size_t index, const Registry& registry) const;

 private:
  std::string format_page_suffix(const Entry& entry, size_t index) const;
  Path choose_path(const Entry& entry, size_t index);

  Path directory_;
  const std::deque<Format>& formats_;
  std::vector<std::string> suffixes_;
  std::vector<Path> paths_;
  std::unordered_set<size_t> used_paths_;
  std::unordered_map<size_t, size_t> copy_counts_;
};

}  // namespace midad
