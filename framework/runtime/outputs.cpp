#include "runtime/outputs.hpp"

#include <strings.h>
#include <ranges>

#include "host/extensions.hpp"

namespace fs = std::filesystem;

namespace midad {

void refuse_to_replace_data(const Registry& registry, const fs::path& path) {
  if (!fs::exists(path)) return;
  const std::string name = path.string();
  const auto has_suffix = [&](const auto& suffix) {
    return !suffix.empty() && name.size() >= suffix.size() &&
           strncasecmp(name.c_str() + name.size() - suffix.size(), suffix.data(), suffix.size()) == 0;
  };
  for (const StageType& type : registry.get_stages() | std::views::values) {
    if (std::ranges::any_of(get_protected_suffixes(type) | std::views::split(' '), has_suffix))
      throw Error(name + " may be a scan or ground truth, and is not overwritten");
  }
}

std::unique_ptr<Outputs> Outputs::open(const Registry& registry, const OutputOptions& options, Inputs& inputs) {
  const bool is_directory = options.target.ends_with('/') || fs::is_directory(options.target);
  auto outputs = (is_directory ? open_directory_output : open_file_output)(registry, options, inputs);
  inputs.set_entry_filter([self = outputs.get()](Entry& entry) { return self->claim_entry(entry); });
  return outputs;
}

}  // namespace midad
