#include "server/zip_writer.hpp"

#include <boost/crc.hpp>
#include <ctime>

namespace midad {
namespace {

/// Each field is a value and its size in bytes.
std::string pack_little_endian(std::initializer_list<std::pair<uint64_t, int>> fields) {
  std::string bytes;
  for (const auto& [value, size] : fields) {
    for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> (8 * i));
  }
  return bytes;
}

uint32_t get_dos_time() {
  const std::time_t now = std::time(nullptr);
  std::tm time{};
  localtime_r(&now, &time);
  return static_cast<uint32_t>((time.tm_year - 80) << 25 | (time.tm_mon + 1) << 21 | time.tm_mday << 16 |
                               time.tm_hour << 11 | time.tm_min << 5 | time.tm_sec / 2);
}

}  // namespace

void ZipWriter::add_file(std::string_view name, std::string_view content) {
  constexpr uint64_t version = 10, unix_version = 0x300 | version, utf8_flag = 0x800, regular_file_mode = 0100644;
  boost::crc_32_type checksum;
  checksum.process_bytes(content.data(), content.size());
  const std::string shared_fields = pack_little_endian({{version, 2},
                                                        {utf8_flag, 2},
                                                        {0, 2},
                                                        {get_dos_time(), 4},
                                                        {checksum.checksum(), 4},
                                                        {content.size(), 4},
                                                        {content.size(), 4},
                                                        {name.size(), 2},
                                                        {0, 2}});
  const std::string header = ("PK\3\4" + shared_fields).append(name);
  central_directory_ += "PK\1\2" + pack_little_endian({{unix_version, 2}}) + shared_fields;
  central_directory_.append(pack_little_endian({{0, 6}, {regular_file_mode << 16, 4}, {offset_, 4}})).append(name);
  write_bytes_(header);
  write_bytes_(content);
  offset_ += header.size() + content.size();
  ++file_count_;
}

void ZipWriter::finish_archive() {
  write_bytes_(central_directory_ + "PK\5\6" +
               pack_little_endian(
                   {{0, 4}, {file_count_, 2}, {file_count_, 2}, {central_directory_.size(), 4}, {offset_, 4}, {0, 2}}));
}

}  // namespace midad
