#include "input/directory_index.hpp"

#include "input/labels.hpp"
#include "input/layout_file.hpp"
#include "lib/files/files.hpp"
#include "lib/image_io/image_format.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

template <class Visit>
void for_each_file(const fs::path& directory, const Visit& visit) {
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(directory.empty() ? "." : directory, error)) {
    const fs::path name = entry.path().filename();
    if (!name.native().starts_with('.')) visit(directory / name);
  }
}

fs::path remove_extension(fs::path file) { return file.replace_extension(); }

/// The result of `DirectoryIndex::find_image`, by the name in the layout alone.
std::optional<fs::path> find_named_image(const fs::path& xml) {
  if (!may_be_layout(xml)) return std::nullopt;
  try {
    const auto layout = read_layout(xml);
    return layout ? std::optional(find_image_by_name(xml, layout->image_name)) : std::nullopt;
  } catch (const Error&) {
    return fs::path();  // Loading it reports the cause.
  }
}

}  // namespace

fs::path get_owner_directory(const fs::path& xml) {
  const fs::path directory = xml.parent_path();
  return directory.filename() == "page" || directory.filename() == "alto" ? directory.parent_path() : directory;
}

fs::path find_image_by_name(const fs::path& xml, std::string name) {
  std::ranges::replace(name, '\\', '/');
  for (const fs::path& directory : {xml.parent_path(), get_owner_directory(xml)}) {
    for (const fs::path& image : {directory / name, directory / fs::path(name).filename()}) {
      if (std::error_code error; fs::is_regular_file(image, error)) return image;
    }
  }
  return {};
}

fs::path get_file_key(const fs::path& file) {
  return fs::weakly_canonical(fs::absolute(file).parent_path()) / file.filename();
}

DirectoryIndex::DirectoryIndex(const fs::path& directory) {
  const fs::path listed_directory = directory.empty() ? "." : directory;
  name = fs::absolute(listed_directory / "").lexically_normal().parent_path().filename().string();
  has_labels = has_ifn_enit_layout = is_ifn_enit(listed_directory);
  const std::array directories{directory, directory / "page", directory / "alto"};
  std::map<fs::path, fs::path> text_files_by_stem;
  std::set<fs::path> xml_stems;
  for (const fs::path& current : directories) {
    for_each_file(current, [&](const fs::path& file) {
      const std::string lower_case_name = to_lower_case(file.filename().string());
      if (lower_case_name.ends_with(".gt.txt")) {
        has_labels = true;
      } else if (lower_case_name.ends_with(".txt")) {
        text_files_by_stem.emplace(remove_extension(file), file);
      } else if (lower_case_name.ends_with(".csv") || lower_case_name.ends_with(".tsv")) {
        manifest = file;
      } else if (lower_case_name.ends_with(".xml")) {
        xml_files_.push_back(file);
        xml_stems.insert(file.stem());
      }
    });
  }
  if (xml_files_.empty() && text_files_by_stem.empty()) return;

  // A second pass, so that the index holds only the images that have such a file.
  for (const fs::path& current : directories) {
    for_each_file(current, [&](const fs::path& file) {
      for (const fs::path& stem : std::set{remove_extension(file), file}) {
        const auto text_file = text_files_by_stem.find(stem);
        const bool has_text = text_file != text_files_by_stem.end(), has_xml = xml_stems.contains(stem.filename());
        if ((!has_text && !has_xml) || !is_image(file)) continue;
        if (has_text) plain_text_files.insert(text_file->second);
        if (has_xml) images_by_stem_[stem].push_back(file);
      }
    });
  }
}

std::optional<fs::path> DirectoryIndex::find_image(const fs::path& xml) {
  const auto [entry, is_new] = image_by_layout_.try_emplace(xml);
  std::optional<fs::path>& image = entry->second;
  if (!is_new) return image;
  auto match = images_by_stem_.find(remove_extension(xml));
  if (match == images_by_stem_.end()) match = images_by_stem_.find(get_owner_directory(xml) / xml.stem());
  if (match == images_by_stem_.end()) return image = find_named_image(xml);
  const std::vector<fs::path>& candidates = match->second;
  if (candidates.size() > 1) {
    const fs::path named_file = find_named_image(xml).value_or(fs::path()).filename();
    if (const auto found = std::ranges::find(candidates, named_file, &fs::path::filename); found != candidates.end())
      return image = *found;
  }
  return image = std::ranges::min(candidates, {}, [](const fs::path& candidate) {
           return std::pair(get_extension_rank(candidate), candidate);
         });
}

std::string DirectoryIndex::get_cached_file_key(const fs::path& file) {
  const std::string& path = file.native();
  const size_t name_start = path.rfind('/') + 1;
  std::string& directory = canonical_directories_[path.substr(0, name_start)];
  if (directory.empty()) directory = get_file_key(file).remove_filename();
  return directory + path.substr(name_start);
}

void DirectoryIndex::index_layouts() {
  if (std::exchange(has_indexed_layouts_, true)) return;
  for (const fs::path& xml : xml_files_) {
    const auto image = find_image(xml);
    if (!image) continue;
    layouts_by_image_key_[image->empty() ? "" : get_cached_file_key(*image)].push_back(xml);
  }
}

bool DirectoryIndex::has_layouts() {
  index_layouts();
  return !layouts_by_image_key_.empty();
}

std::vector<fs::path> DirectoryIndex::find_layouts(const fs::path& image) {
  if (!has_layouts()) return {};
  const auto match = layouts_by_image_key_.find(get_cached_file_key(image));
  if (match == layouts_by_image_key_.end()) return {};
  std::vector<fs::path> layouts = match->second;
  // XML with the image's stem may be other metadata.
  if (layouts.size() > 1 && std::ranges::any_of(layouts, may_be_layout))
    std::erase_if(layouts, [](const fs::path& xml) { return !may_be_layout(xml); });
  std::ranges::sort(layouts, {}, [&](const fs::path& xml) {
    const fs::path directory = xml.parent_path().filename();
    return std::tuple(xml.stem() != image.stem(), directory == "alto", directory == "page", xml);
  });
  return layouts;
}

}  // namespace midad
