// Groups pages by writer, and divides the groups into the folds of a cross-validation.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace midad {

struct LabelledSource {
  std::string path, label;
};

/// The group of each source, counting from 0. The key of a group is the first subexpression of the POSIX extended
/// regular expression `pattern` in the path, or else its whole match. Without a pattern, it is the file name's prefix
/// up to the first "_" or "-" if that gives `min_group_count` groups, most of which have several labels; otherwise the
/// path.
std::vector<size_t> assign_groups(std::span<const LabelledSource> sources, const std::string& pattern,
                                  size_t min_group_count);

/// The fold of each source. The sources of a group share one, and the folds have similar sizes.
std::vector<size_t> assign_folds(std::span<const size_t> groups, size_t fold_count, uint64_t seed);

}  // namespace midad
