// Pairs the images of a directory with their layouts, and records which kinds of ground truth it holds.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <vector>

namespace midad {

/// The directory whose index covers `xml`: the parent of page/ or alto/, else its own.
std::filesystem::path get_owner_directory(const std::filesystem::path& xml);
/// The image that the layout `xml` calls `name`, or an empty path.
std::filesystem::path find_image_by_name(const std::filesystem::path& xml, std::string name);
/// Equal for all paths to one directory entry.
std::filesystem::path get_file_key(const std::filesystem::path& file);

/// Built from directory listings, so that images need no look-ups of their own. Covers page/ and alto/ too.
class DirectoryIndex {
 public:
  explicit DirectoryIndex(const std::filesystem::path& directory);

  /// The one image that a layout belongs to: one with its stem, else the one that it names. An empty path if that is
  /// missing or the layout is damaged, and nullopt for XML of another kind.
  std::optional<std::filesystem::path> find_image(const std::filesystem::path& xml);
  /// The layouts that belong to `image`, best first: those with its stem beside it, in page/ and in alto/, then others.
  std::vector<std::filesystem::path> find_layouts(const std::filesystem::path& image);
  bool has_layouts();
  /// Whether `file` is NAME.txt beside an image NAME.
  bool is_plain_text_companion(const std::filesystem::path& file) const { return plain_text_files.contains(file); }

  std::string name;
  bool has_labels = false, has_ifn_enit_layout = false;
  std::filesystem::path manifest;
  std::set<std::filesystem::path> plain_text_files;

 private:
  std::string get_cached_file_key(const std::filesystem::path& file);
  void index_layouts();

  std::vector<std::filesystem::path> xml_files_;
  std::map<std::filesystem::path, std::vector<std::filesystem::path>> images_by_stem_;
  std::map<std::filesystem::path, std::optional<std::filesystem::path>> image_by_layout_;
  std::map<std::string, std::vector<std::filesystem::path>> layouts_by_image_key_;
  std::map<std::string, std::string> canonical_directories_;
  bool has_indexed_layouts_ = false;
};

}  // namespace midad
