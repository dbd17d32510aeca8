// Downloads files from the Hugging Face Hub into the cache that its own client uses.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace midad::onnx {

struct HubFile {
  std::string owner, name, path;
  std::string revision = "main";

  HubFile get_sibling(const std::string& relative_path) const {
    return {owner, name, (std::filesystem::path(path).parent_path() / relative_path).lexically_normal().string(),
            revision};
  }
};

/// Whether `path` is relative, and has no component "..".
bool is_relative_descendant(const std::filesystem::path& path);

/// Parses hf://OWNER/NAME/FILE or hf://OWNER/NAME@REVISION/FILE. Nothing if `location` has another scheme.
std::optional<HubFile> parse_hub_path(std::string_view location);

/// Returns the file's path in the cache. Uses the network only if it is not there, and HF_HUB_OFFLINE is not set.
std::filesystem::path fetch_hub_file(const HubFile& file);

}  // namespace midad::onnx
