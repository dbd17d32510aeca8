// A trainable stage whose `fit` writes its samples to shard files, so that another trainer gets Midad's exact input.
// Shard: int32 line_count, int32 widths[line_count], int32 label_sizes[line_count], uint32 label code points,
// then uint8 pixels as [column][row] with ink = 255.
#include <filesystem>
#include <format>
#include <fstream>
#include <midad/plugin.hpp>
#include <thread>

#include "lib/text/bidi.hpp"

namespace {

struct DumpLines {
  static constexpr auto name = "dump_lines";
  static constexpr auto summary = "Writes the training samples to shard files.";
  std::string prefix, direction = "logical";
  int epochs = 1, max_pending = 1'000'000;

  void declare(midad::Params& p) {
    p.add("prefix", prefix, "Shards are written to PREFIX-N.bin.");
    p.add("direction", direction, "`ltr` or `rtl` writes labels in visual order with that base direction.");
    p.add("epochs", epochs, "Passes over the samples.");
    p.add("max_pending", max_pending, "Waits while this many shards are unconsumed.");
  }
  midad::Reading operator()(const midad::Image&) const { return {}; }

  void fit(const midad::Samples<midad::Image>& samples) {
    constexpr size_t shard_size = 2048;
    int shard = 0;
    for (int epoch = 1; epoch <= epochs; ++epoch) {
      for (size_t first = 0; first < samples.size(); first += shard_size, ++shard) {
        while (std::filesystem::exists(get_path(shard - max_pending)))
          std::this_thread::sleep_for(std::chrono::seconds(1));
        write_shard(samples, first, std::min(shard_size, samples.size() - first), epoch, get_path(shard));
      }
    }
  }
  void save(midad::State& state) const { state.set("done", true); }
  void load(const midad::State&) {}

  std::string get_path(int shard) const { return std::format("{}-{:05}.bin", prefix, shard); }

  void write_shard(const midad::Samples<midad::Image>& samples, size_t first, size_t count, int epoch,
                   const std::string& path) const {
    std::vector<int32_t> widths(count), label_sizes(count);
    std::vector<std::u32string> labels(count);
    std::vector<std::string> pixels(count);
    midad::parallel_for(count, [&](size_t i) {
      try {
        const midad::Image line = samples.input(first + i, epoch);
        labels[i] = midad::code_points(samples.label(first + i));
        if (direction != "logical") labels[i] = midad::to_visual(labels[i], direction == "rtl");
        for (int x = 0; x < line.width(); ++x)
          for (int y = 0; y < line.height(); ++y)
            pixels[i] += static_cast<char>(255 - line.data()[y * line.width() + x]);
        widths[i] = line.width();
        label_sizes[i] = static_cast<int32_t>(labels[i].size());
      } catch (const midad::Error&) {  // An unreadable sample stays in the shard with width 0.
      }
    });
    std::ofstream file(path + ".part", std::ios::binary);
    const auto write = [&](const auto& values) {
      file.write(reinterpret_cast<const char*>(std::data(values)), std::size(values) * sizeof(values[0]));
    };
    write(std::array{static_cast<int32_t>(count)});
    write(widths);
    write(label_sizes);
    for (const auto& label : labels) write(label);
    for (const auto& line : pixels) write(line);
    file.close();
    std::filesystem::rename(path + ".part", path);
  }
};

}  // namespace

MIDAD_PLUGIN(DumpLines)

/// For ctypes: reorders `size` code points in place.
extern "C" [[gnu::visibility("default")]] void convert_to_visual(char32_t* text, size_t size, bool right_to_left) {
  std::ranges::copy(midad::to_visual({text, size}, right_to_left), text);
}
