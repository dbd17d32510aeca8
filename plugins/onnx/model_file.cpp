#include "onnx/model_file.hpp"

#include <format>

#include "lib/files/files.hpp"
#include "lib/nn/onnx/reader.hpp"
#include "onnx/hub.hpp"

namespace midad::onnx {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t max_file_size = uintmax_t{512} << 20;

std::string read_range(const fs::path& path, size_t offset, size_t length) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) throw Error(std::format("cannot read the external weights {}: {}", path.string(), error.message()));
  if (offset > size || length > size - offset)
    throw Error(
        std::format("{} has {} bytes, but a tensor needs {} from offset {}", path.string(), size, length, offset));
  std::string bytes(length, '\0');
  if (!std::ifstream(path, std::ios::binary)
           .seekg(static_cast<std::streamoff>(offset))
           .read(bytes.data(), std::ssize(bytes)))
    throw Error("cannot read the external weights " + path.string());
  return bytes;
}

/// The directory of the model, and that of its target if it is a link, as in a hub's cache.
bool is_beside_model(const fs::path& file, const fs::path& model) {
  const fs::path target = fs::weakly_canonical(file);
  return std::ranges::any_of(
      std::array{fs::canonical(fs::absolute(model).parent_path()), fs::canonical(model).parent_path()},
      [&](const fs::path& directory) { return std::ranges::starts_with(target, directory); });
}

}  // namespace

Value load_model_file(std::string_view parameter, const char* directory, std::string_view location) {
  const bool is_model = parameter == "model";
  const std::optional<HubFile> hub_file = parse_hub_path(location);
  const fs::path path = hub_file ? fetch_hub_file(*hub_file) : fs::path(directory) / location;
  if (!hub_file && (!is_model || !fs::is_regular_file(path))) return {};
  if (fs::file_size(path) > max_file_size)
    throw Error(std::format("{} is larger than {} bytes", location, max_file_size), MIDAD_LIMIT_EXCEEDED);

  std::string bytes = read_bytes(path);
  const auto read_external = [&](const std::string& relative_path, size_t offset, size_t length) {
    const fs::path file = path.parent_path() / relative_path;
    if (!is_relative_descendant(relative_path) || !is_beside_model(file, path))
      throw Error(
          std::format("{}: the external weights \"{}\" are outside the model's directory", location, relative_path));
    return read_range(hub_file ? fetch_hub_file(hub_file->get_sibling(relative_path)) : file, offset, length);
  };
  if (auto embedded = is_model ? neural::embed_external_data(bytes, read_external) : std::nullopt)
    bytes = std::move(*embedded);
  Value tensor = Value::tensor<uint8_t>({std::ssize(bytes)});
  std::ranges::copy(bytes, static_cast<char*>(tensor.raw()->data));
  return tensor;
}

}  // namespace midad::onnx
