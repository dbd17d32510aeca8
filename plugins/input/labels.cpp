#include "input/labels.hpp"

#include "lib/files/files.hpp"
#include "lib/image_io/image_format.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

/// The file is in Windows-1256, but the postcode in "LBL: ZIP:3032;AW1:..." is ASCII.
Value read_postcode(const fs::path& tru_file) {
  const std::string bytes = read_bytes(tru_file);
  const size_t key_offset = bytes.find("ZIP:", bytes.find("LBL:"));
  const size_t start = key_offset == std::string::npos
                           ? bytes.size()
                           : std::min(bytes.find_first_not_of(' ', key_offset + 4), bytes.size());
  const std::string digits = bytes.substr(start, bytes.find_first_not_of("0123456789", start) - start);
  if (digits.empty()) throw Error(tru_file.string() + " has no line \"LBL: ZIP:...\"");
  return digits;
}

fs::path get_truth_directory(const fs::path& directory) {
  const fs::path absolute_path = fs::absolute(directory / "").lexically_normal().parent_path();
  const std::string name = to_lower_case(absolute_path.filename().string());
  if (name != "tif" && name != "bmp") return {};
  return absolute_path.parent_path() / (name == absolute_path.filename() ? "tru" : "TRU");
}

}  // namespace

bool is_ifn_enit(const fs::path& directory) { return fs::is_directory(get_truth_directory(directory)); }

Value read_adjacent_label(const fs::path& image) {
  fs::path stem = fs::path(image).replace_extension();
  // What looks like an extension may be part of the name, as in scan.001.
  fs::path file = has_image_extension(image) ? fs::path() : find_file(image, ".gt.txt");
  if (file.empty()) file = find_file(stem, ".gt.txt");
  // OCRopus and kraken name the images NAME.bin.png and NAME.nrm.png.
  if (file.empty() && (stem.extension() == ".bin" || stem.extension() == ".nrm"))
    file = find_file(stem.replace_extension(), ".gt.txt");
  if (file.empty()) file = find_file(image, ".gt.txt");
  if (!file.empty()) {
    std::string text;
    for (LineReader lines(file); const auto line = lines.next();) text += *line + "\n";
    return text;
  }
  const fs::path directory = get_truth_directory(fs::absolute(image).parent_path());
  if (!directory.empty()) file = find_file(directory / image.stem(), ".tru");
  return file.empty() ? Value() : read_postcode(file);
}

}  // namespace midad
