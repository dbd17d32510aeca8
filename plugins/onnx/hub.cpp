#include "onnx/hub.hpp"

#include <curl/curl.h>
#include <dlfcn.h>
#include <unistd.h>

#include <format>
#include <midad/services.hpp>
#include <random>

#include "lib/files/files.hpp"

namespace midad::onnx {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

/// Whether `text` is safe as one component of a path and of a URL.
bool is_identifier(std::string_view text) {
  return !text.empty() && text[0] != '.' && std::ranges::all_of(text, [](char c) {
    return alphanumerics.contains(c) || c == '-' || c == '_' || c == '.';
  });
}

std::string get_variable(const char* name, const std::string& fallback = {}) {
  const char* value = std::getenv(name);
  return value && *value ? value : fallback;
}

std::string get_hub_home() {
  return get_variable("HF_HOME", get_variable("XDG_CACHE_HOME", get_variable("HOME") + "/.cache") + "/huggingface");
}

std::string read_first_line(const fs::path& path) {
  std::string line;
  std::ifstream(path) >> line;
  return line;
}

/// libcurl is loaded on first use, since linking it would delay the start of every command.
void* find_curl_symbol(const char* name) {
  static void* const library = dlopen("libcurl.so.4", RTLD_NOW);
  void* const symbol = library ? dlsym(library, name) : nullptr;
  if (!symbol) throw Error("hf:// paths need libcurl.so.4, version 7.85 or later; install the package libcurl4");
  return symbol;
}
#define CURL_FUNCTION(name) reinterpret_cast<decltype(&(name))>(find_curl_symbol(#name))

/// The commit of a downloaded file, and its name in the cache.
struct Version {
  std::string commit, etag;
};

/// The first value of a header in the chain of redirects, without quotes.
std::string find_header(CURL* curl, const char* name) {
  curl_header* header = nullptr;
  CURLHcode status = CURLHE_MISSING;
  for (int request = 0; status == CURLHE_MISSING; ++request)
    status = CURL_FUNCTION(curl_easy_header)(curl, name, 0, CURLH_HEADER, request, &header);
  std::string value = status == CURLHE_OK ? header->value : "";
  if (value.starts_with("W/")) value.erase(0, 2);
  std::erase(value, '"');
  return value;
}

Version download_file(const HubFile& file, const std::string& revision, const fs::path& destination) {
  constexpr curl_off_t max_size = curl_off_t{1} << 30;
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(CURL_FUNCTION(curl_easy_init)(),
                                                                 CURL_FUNCTION(curl_easy_cleanup));
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> output(std::fopen(destination.c_str(), "wbx"), std::fclose);
  if (!curl || !output) throw Error("cannot write " + destination.string());
  std::string url = std::format("{}/{}/{}/resolve/{}", get_variable("HF_ENDPOINT", "https://huggingface.co"),
                                file.owner, file.name, revision);
  for (const fs::path& component : fs::path(file.path)) {
    const std::unique_ptr<char, decltype(&curl_free)> escaped(
        CURL_FUNCTION(curl_easy_escape)(curl.get(), component.c_str(), 0), CURL_FUNCTION(curl_free));
    url += std::format("/{}", escaped.get());
  }
  const auto set_option = [&](CURLoption option, auto value) {
    CURL_FUNCTION(curl_easy_setopt)(curl.get(), option, value);
  };
  std::array<char, CURL_ERROR_SIZE> message{};
  set_option(CURLOPT_URL, url.c_str());
  set_option(CURLOPT_WRITEDATA, output.get());
  set_option(CURLOPT_ERRORBUFFER, message.data());
  set_option(CURLOPT_REDIR_PROTOCOLS_STR, url.starts_with("https:") ? "https" : "http,https");
  set_option(CURLOPT_MAXFILESIZE_LARGE, max_size);
  for (const CURLoption flag : {CURLOPT_FOLLOWLOCATION, CURLOPT_FAILONERROR, CURLOPT_NOSIGNAL, CURLOPT_LOW_SPEED_LIMIT})
    set_option(flag, 1L);
  for (const CURLoption timeout : {CURLOPT_CONNECTTIMEOUT, CURLOPT_LOW_SPEED_TIME}) set_option(timeout, 30L);
  set_option(CURLOPT_MAXREDIRS, 10L);
  set_option(CURLOPT_NOPROGRESS, 0L);
  set_option(
      CURLOPT_XFERINFOFUNCTION,
      +[](void*, curl_off_t, curl_off_t size, curl_off_t, curl_off_t) { return int{size > max_size || cancelled()}; });
  // libcurl does not send the token to the other hosts that the hub redirects to.
  if (const std::string token = get_variable("HF_TOKEN", read_first_line(get_hub_home() + "/token")); !token.empty()) {
    set_option(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set_option(CURLOPT_XOAUTH2_BEARER, token.c_str());
  }
  log("Downloading " + url);
  if (CURL_FUNCTION(curl_easy_perform)(curl.get()) != CURLE_OK || std::fflush(output.get()) != 0)
    throw Error(std::format("cannot download {}: {}", url, message.data()));
  Version version{find_header(curl.get(), "X-Repo-Commit"), find_header(curl.get(), "X-Linked-Etag")};
  if (version.etag.empty()) version.etag = find_header(curl.get(), "ETag");
  if (!is_identifier(version.commit) || !is_identifier(version.etag))
    throw Error(std::format("the response for {} has no valid X-Repo-Commit or ETag header", url));
  return version;
}

}  // namespace

bool is_relative_descendant(const fs::path& path) {
  return !path.empty() && path.is_relative() && !std::ranges::contains(path, fs::path(".."));
}

std::optional<HubFile> parse_hub_path(std::string_view location) {
  constexpr std::string_view scheme = "hf://";
  if (!location.starts_with(scheme)) return std::nullopt;
  std::string_view remainder = location.substr(scheme.size());
  const auto take_component = [&] {
    const std::string component(remainder.substr(0, remainder.find('/')));
    remainder.remove_prefix(std::min(component.size() + 1, remainder.size()));
    return component;
  };
  HubFile file{take_component(), take_component(), std::string(remainder)};
  if (const size_t separator = file.name.find('@'); separator != std::string::npos) {
    file.revision = file.name.substr(separator + 1);
    file.name.resize(separator);
  }
  if (!is_identifier(file.owner) || !is_identifier(file.name) || !is_identifier(file.revision) ||
      !is_relative_descendant(file.path))
    throw Error(
        std::format("\"{}\" must have the form hf://OWNER/NAME/FILE or hf://OWNER/NAME@REVISION/FILE", location));
  return file;
}

fs::path fetch_hub_file(const HubFile& file) {
  const fs::path repository = fs::path(get_variable("HF_HUB_CACHE", get_hub_home() + "/hub")) /
                              std::format("models--{}--{}", file.owner, file.name);
  const fs::path reference = repository / "refs" / file.revision;
  // A cached revision also pins the files that are added later, such as external weights.
  const std::string cached_commit = read_first_line(reference),
                    revision = is_identifier(cached_commit) ? cached_commit : file.revision;
  if (fs::path cached = repository / "snapshots" / revision / file.path; fs::exists(cached)) return cached;
  if (std::ranges::contains(std::array{"1", "on", "yes", "true"}, to_lower_case(get_variable("HF_HUB_OFFLINE"))))
    throw Error(std::format("{} is not in {}, and HF_HUB_OFFLINE is set", file.path, repository.string()));

  const fs::path temporary = repository / "blobs" / std::format("{}-{}.incomplete", getpid(), std::random_device()());
  std::error_code ignored;
  try {
    fs::create_directories(temporary.parent_path());
    const Version version = download_file(file, revision, temporary);
    const fs::path blob = repository / "blobs" / version.etag;
    fs::path link = repository / "snapshots" / version.commit / file.path;
    fs::rename(temporary, blob);
    fs::create_directories(link.parent_path());
    // Another process may have created the link.
    fs::create_symlink(blob.lexically_relative(link.parent_path()), link, ignored);
    if (version.commit != revision) {
      fs::create_directories(reference.parent_path());
      std::ofstream(temporary) << version.commit;
      fs::rename(temporary, reference);
    }
    return link;
  } catch (const std::exception& error) {
    fs::remove(temporary, ignored);
    throw Error(error.what());
  }
}

}  // namespace midad::onnx
