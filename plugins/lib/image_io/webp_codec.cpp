#include <webp/decode.h>
#include <webp/demux.h>

#include <format>
#include <memory>

#include "lib/image_io/codecs.hpp"

namespace midad {
namespace {

DecodedImage decode(std::string_view bytes, uint64_t) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> demuxer(WebPDemux(&data), WebPDemuxDelete);
  WebPIterator frame{};
  if (!demuxer || !WebPDemuxGetFrame(demuxer.get(), 1, &frame)) throw Error("the WebP file is damaged or truncated");
  if (frame.num_frames > 1)
    throw Error(std::format("the WebP file is an animation of {} frames; save them as a TIFF", frame.num_frames));
  DecodedImage decoded{cv::Mat(frame.height, frame.width, frame.has_alpha ? CV_8UC4 : CV_8UC3)};
  cv::Mat& pixels = decoded.pixels;
  const auto decode_into = frame.has_alpha ? WebPDecodeBGRAInto : WebPDecodeBGRInto;
  if (!decode_into(frame.fragment.bytes, frame.fragment.size, pixels.data, pixels.total() * pixels.elemSize(),
                   static_cast<int>(pixels.step)))
    throw Error("the WebP file is damaged");
  if (WebPChunkIterator exif{}; WebPDemuxGetChunk(demuxer.get(), "EXIF", 1, &exif))
    apply_exif(decoded, {reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  return decoded;
}

}  // namespace
}  // namespace midad

const midad::Codec midad_codec{midad::decode};
