#include "synth/fonts.hpp"

#include <fontconfig/fontconfig.h>

#include <midad/services.hpp>

#include "lib/files/files.hpp"

namespace fs = std::filesystem;

namespace midad::synth {
namespace {

using Face = std::pair<std::string, unsigned>;

std::set<Face> find_family_faces(const std::string& name) {
  const std::unique_ptr<FcPattern, void (*)(FcPattern*)> pattern(
      FcNameParse(reinterpret_cast<const FcChar8*>(name.c_str())), FcPatternDestroy);
  const std::unique_ptr<FcObjectSet, void (*)(FcObjectSet*)> properties(FcObjectSetBuild(FC_FILE, FC_INDEX, nullptr),
                                                                        FcObjectSetDestroy);
  std::set<Face> faces;
  if (!pattern) return faces;
  const std::unique_ptr<FcFontSet, void (*)(FcFontSet*)> matches(FcFontList(nullptr, pattern.get(), properties.get()),
                                                                 FcFontSetDestroy);
  for (int i = 0; matches && i < matches->nfont; ++i) {
    FcChar8* file = nullptr;
    int index = 0;
    FcPatternGetInteger(matches->fonts[i], FC_INDEX, 0, &index);
    if (FcPatternGetString(matches->fonts[i], FC_FILE, 0, &file) == FcResultMatch)
      faces.emplace(reinterpret_cast<const char*>(file), index & 0xFFFF);
  }
  return faces;
}

/// Parses "Amiri*3" into a name and a weight.
std::pair<std::string, double> parse_weighted_name(const std::string& entry) {
  const size_t separator_index = entry.rfind('*');
  const double weight =
      separator_index == std::string::npos ? 0 : std::strtod(entry.c_str() + separator_index + 1, nullptr);
  return weight > 0 && weight < 1e9 ? std::pair(entry.substr(0, separator_index), weight) : std::pair(entry, 1.0);
}

std::set<Face> find_font_faces(const std::string& name, const fs::path& directory) {
  if (name == stroke_font_name) return {{name, 0}};
  std::set<Face> faces;
  if (fs::is_directory(directory / name)) {
    for (const auto& entry : fs::recursive_directory_iterator(directory / name))
      faces.emplace(entry.path().string(), 0);
  } else {
    faces = fs::exists(directory / name) ? std::set<Face>{{(directory / name).string(), 0}} : find_family_faces(name);
  }
  std::erase_if(faces, [](const Face& face) {
    const std::string extension = get_extension(face.first);
    return extension != ".ttf" && extension != ".otf" && extension != ".ttc";
  });
  return faces;
}

}  // namespace

FontSet::FontSet(const std::vector<std::string>& names, const fs::path& directory, const std::set<char32_t>& alphabet) {
  std::map<Face, double> weights;
  std::set<std::string> missing;
  for (const std::string& entry : names) {
    const auto [name, weight] = parse_weighted_name(entry);
    const std::set<Face> faces = find_font_faces(name, directory);
    for (const Face& face : faces) weights[face] += weight / static_cast<double>(faces.size());
    if (faces.empty()) missing.insert(name);
  }
  if (names.empty()) throw Error("no font is specified; name one with --font");
  if (!missing.empty()) {
    std::string list;
    for (const std::string& name : missing) list += (list.empty() ? "" : ", ") + name;
    throw Error("not an installed font family, or a TrueType or OpenType file: " + list +
                ". docs/synthetic.md lists the packages of the shipped styles");
  }
  for (const auto& [face, weight] : weights) {
    fonts_.push_back(face.first == stroke_font_name ? make_stroke_font() : open_font(face.first, face.second));
    weights_.push_back(weight);
  }
  for (const char32_t letter : alphabet) {
    boost::dynamic_bitset<> supporting_fonts(fonts_.size());
    for (size_t font = 0; font < fonts_.size(); ++font) supporting_fonts[font] = fonts_[font]->covers(letter);
    if (supporting_fonts.any()) coverage_.emplace(letter, supporting_fonts);
  }
}

size_t FontSet::choose_font(std::u32string_view letters, Random& random) const {
  auto candidates = ~boost::dynamic_bitset<>(fonts_.size());
  for (const char32_t letter : letters) {
    if (has_glyph(letter) && candidates.intersects(coverage_.at(letter))) candidates &= coverage_.at(letter);
  }
  size_t chosen_index = 0;
  double total_weight = 0;
  for (size_t font = candidates.find_first(); font < fonts_.size(); font = candidates.find_next(font)) {
    total_weight += weights_[font];
    if (random.uniform(0, total_weight) <= weights_[font]) chosen_index = font;
  }
  return chosen_index;
}

}  // namespace midad::synth
