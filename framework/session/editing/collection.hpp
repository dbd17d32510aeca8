// The scans of the directory that is being edited.
#pragma once

#include <chrono>
#include <map>

#include "session/editing/scan.hpp"

namespace midad {

using ScanList = std::vector<std::shared_ptr<Scan>>;

/// All members are thread-safe.
class Collection {
 public:
  /// `layout_format` names the writer of new layouts; empty for the editor extension's default. It lists nothing yet.
  Collection(const Registry& registry, const std::filesystem::path& directory, const std::string& layout_format);

  const Registry& get_registry() const { return registry_; }
  /// Absolute.
  const std::filesystem::path& get_directory() const { return directory_; }
  const std::string& get_layout_format() const { return layout_format_; }
  /// The paths that a new layout for `entry` may have, in order of preference.
  std::array<std::filesystem::path, 2> list_layout_paths(const Entry& entry) const;

  /// The files of the layout that has just been written to `path` for `entry`.
  ScanFiles open_layout(const std::filesystem::path& path, const Entry& entry);

  /// Lists the directory again, unless that has just been done. Scans keep their ids, also across processes.
  ScanList update_scans();
  /// Waits for the first listing.
  ScanList get_scans();
  /// Null if there is none.
  std::shared_ptr<Scan> find_scan(const std::string& id);

 private:
  void list_directory();

  const Registry& registry_;
  const std::filesystem::path directory_;
  std::string layout_format_, layout_suffix_;
  std::mutex reader_mutex_;
  std::shared_ptr<Stage> layout_reader_;  ///< One instance, since a new one would index the directory again.
  std::mutex listing_mutex_;
  std::optional<std::chrono::steady_clock::time_point> listing_time_;
  std::once_flag first_listing_;
  std::mutex mutex_;
  ScanList scans_;
  std::map<std::string, std::shared_ptr<Scan>> scans_by_id_;
};

}  // namespace midad
