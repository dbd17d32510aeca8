#include "runtime/output_namer.hpp"

#include <format>

namespace fs = std::filesystem;

namespace midad {

OutputNamer::OutputNamer(fs::path directory, const std::deque<Format>& formats)
    : directory_(std::move(directory)), formats_(formats), paths_(formats.size()) {
  for (const Format& format : formats) {
    const bool is_suffix_shared = std::ranges::count(formats, format.get_suffix(), &Format::get_suffix) > 1;
    suffixes_.push_back(is_suffix_shared ? "." + format.name + format.get_suffix() : format.get_suffix());
  }
}

const std::vector<fs::path>& OutputNamer::assign_paths(const Entry& entry) {
  for (size_t i = 0; i < formats_.size(); ++i) {
    if (entry.is_first_page || formats_[i].is_single_page()) paths_[i] = choose_path(entry, i);
  }
  return paths_;
}

std::vector<fs::path> OutputNamer::list_alternative_paths(const Entry& entry, size_t index,
                                                          const Registry& registry) const {
  std::vector<std::string> qualifiers{""};
  for (const auto& [name, type] : registry.get_stages()) {
    if (type.has(MIDAD_WRITER)) qualifiers.push_back("." + name);
  }
  const fs::path source = directory_ / entry.relative_path;
  std::vector<fs::path> paths;
  for (const fs::path& stem : {fs::path(source).replace_extension(), source}) {
    for (const std::string& qualifier : qualifiers)
      paths.emplace_back(stem.string() + format_page_suffix(entry, index) + qualifier + formats_[index].get_suffix());
  }
  return paths;
}

std::string OutputNamer::format_page_suffix(const Entry& entry, size_t index) const {
  return formats_[index].is_single_page() && (entry.page_count > 1 || entry.page_number > 1)
             ? std::format("_{:04}", entry.page_number)
             : "";
}

fs::path OutputNamer::choose_path(const Entry& entry, size_t index) {
  const bool is_single_page = formats_[index].is_single_page();
  const fs::path source = directory_ / entry.relative_path;
  const std::string suffix = format_page_suffix(entry, index) + suffixes_[index];
  fs::path path = fs::path(source).replace_extension().string() + suffix;
  // The result of a.pdf beside it is a.pdf.pdf. A layout gets no second name, since an image has one layout.
  if ((is_single_page || !is_same_file(path, entry.source)) && used_paths_.insert(fs::hash_value(path)).second)
    return path;
  path = source.string() + suffix;
  size_t& copy_count = copy_counts_[fs::hash_value(path)];
  do {
    if (++copy_count > 1) path = std::format("{}.{}{}", source.string(), copy_count, suffix);
  } while (!used_paths_.insert(fs::hash_value(path)).second);
  return path;
}

}  // namespace midad
