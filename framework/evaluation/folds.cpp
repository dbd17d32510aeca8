#include "evaluation/folds.hpp"

#include <regex.h>
#include <array>
#include <filesystem>
#include <format>
#include <functional>
#include <map>
#include <memory>
#include <midad/random.hpp>
#include <midad/services.hpp>
#include <set>

namespace midad {
namespace {

using KeyFunction = std::function<std::string(const std::string& path)>;

std::string get_name_prefix(const std::string& path) {
  const std::string stem = std::filesystem::path(path).stem().string();
  const size_t end = stem.find_first_of("_-");
  return end == std::string::npos ? path : stem.substr(0, end);
}

/// A prefix with only one label names a class, or a single image, and not a writer.
bool is_prefix_a_writer(std::span<const LabelledSource> sources, size_t min_group_count) {
  std::map<std::string, std::set<std::string_view>> labels_by_prefix;
  for (const LabelledSource& source : sources) labels_by_prefix[get_name_prefix(source.path)].insert(source.label);
  const auto mixed_count =
      std::ranges::count_if(labels_by_prefix, [](const auto& entry) { return entry.second.size() > 1; });
  return labels_by_prefix.size() >= min_group_count && 2 * static_cast<size_t>(mixed_count) > labels_by_prefix.size();
}

KeyFunction compile_pattern(const std::string& pattern) {
  auto storage = std::make_unique<regex_t>();
  if (regcomp(storage.get(), pattern.c_str(), REG_EXTENDED) != 0)
    throw Error(std::format("--group {}: expected a POSIX extended regular expression", pattern));
  const std::shared_ptr<regex_t> expression(storage.release(), [](regex_t* compiled) {
    regfree(compiled);
    delete compiled;
  });
  return [expression, pattern](const std::string& path) {
    std::array<regmatch_t, 2> matches{};
    if (regexec(expression.get(), path.c_str(), matches.size(), matches.data(), 0) != 0)
      throw Error(std::format("--group {} does not match {}; write digits as [0-9]", pattern, path));
    const regmatch_t& match = matches[matches[1].rm_so >= 0 ? 1 : 0];
    return std::string(path.begin() + match.rm_so, path.begin() + match.rm_eo);
  };
}

}  // namespace

std::vector<size_t> assign_groups(std::span<const LabelledSource> sources, const std::string& pattern,
                                  size_t min_group_count) {
  const bool uses_files = pattern.empty() && !is_prefix_a_writer(sources, min_group_count);
  const KeyFunction get_key = !pattern.empty() ? compile_pattern(pattern)
                              : uses_files     ? KeyFunction([](const std::string& path) { return path; })
                                               : KeyFunction(get_name_prefix);
  std::map<std::string, size_t> group_by_key;
  std::vector<size_t> groups;
  groups.reserve(sources.size());
  for (const LabelledSource& source : sources)
    groups.push_back(group_by_key.try_emplace(get_key(source.path), group_by_key.size()).first->second);
  if (group_by_key.size() < min_group_count)
    throw Error(std::format("the data has {} group(s), but {} are needed; change --group or --folds",
                            group_by_key.size(), min_group_count));
  log(uses_files
          ? std::format("Each of the {} files is a group. If writers have several files, name them with --group.",
                        group_by_key.size())
          : std::format("The files have {} writers, such as \"{}\".", group_by_key.size(),
                        get_key(sources.front().path)));
  return groups;
}

std::vector<size_t> assign_folds(std::span<const size_t> groups, size_t fold_count, uint64_t seed) {
  std::vector<size_t> group_sizes(std::ranges::max(groups) + 1), fold_sizes(fold_count),
      fold_by_group(group_sizes.size());
  for (const size_t group : groups) ++group_sizes[group];
  std::vector<size_t> order = Random(seed).permutation(group_sizes.size());
  std::ranges::stable_sort(order, std::greater(), [&](size_t group) { return group_sizes[group]; });
  for (const size_t group : order) {
    const auto smallest = std::ranges::min_element(fold_sizes);
    *smallest += group_sizes[group];
    fold_by_group[group] = static_cast<size_t>(smallest - fold_sizes.begin());
  }
  std::vector<size_t> folds(groups.size());
  std::ranges::transform(groups, folds.begin(), [&](size_t group) { return fold_by_group[group]; });
  return folds;
}

}  // namespace midad
