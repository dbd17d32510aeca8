// ONNX operators on [1, channels, height, width] or [1, channels, width].
#include "lib/nn/onnx/tracer.hpp"
#include "lib/nn/ops/operators.hpp"

namespace midad::neural {
namespace {

constexpr int64_t max_window_size = 4096;

/// The first input of a call, as a node with its rows and channels.
struct ImageInput {
  NodeId node;
  Shape shape;
  size_t spatial_rank;
  bool has_width_axis;

  explicit ImageInput(const OnnxCall& call) {
    const Traced& view = call.get_view(0);
    const Integers& dimensions = view.tensor.shape;
    has_width_axis = view.width_axis != no_axis;
    require_support((dimensions.size() == 3 || dimensions.size() == 4) && dimensions[0] == 1 &&
                        (has_width_axis ? view.width_axis == view.get_rank() - 1 : dimensions.back() == 1),
                    "an input that is not [1, channels, height, width]");
    spatial_rank = dimensions.size() - 2;
    node = call.tracer.materialize(transpose_value(view, move_axes_last(view.get_rank(), {1})), dimensions[1]);
    shape = call.tracer.get_shape(node);
  }

  /// Appends `result`, and returns its output in the ONNX layout.
  Traced append_result(const OnnxCall& call, Node result) const {
    require_support(has_width_axis || result.get_output_width(1) == 1, "widening a tensor without a width axis");
    const auto [height, channel_count] = result.shape;
    const NodeId id = call.tracer.append(std::move(result));
    const Integers dimensions =
        spatial_rank == 2 ? Integers{1, height, 1, channel_count} : Integers{1, 1, channel_count};
    const Size rank = std::ssize(dimensions);
    return transpose_value(make_view(id, dimensions, has_width_axis ? rank - 2 : no_axis),
                           invert_order(move_axes_last(rank, {1})));
  }

  /// The values from `first` for the spatial axes. A one-dimensional operator gets `fallback` for the height.
  Extent get_extent(const Integers& values, int64_t fallback, size_t first = 0) const {
    if (values.empty()) return {fallback, fallback};
    if (values.size() < first + spatial_rank) throw Error("an attribute has too few values for the input's rank");
    const Extent extent{spatial_rank == 2 ? values[first] : fallback, values[first + spatial_rank - 1]};
    require_support(std::ranges::min(extent) >= fallback && std::ranges::max(extent) <= max_window_size,
                    "a negative or very large size, stride or padding");
    return extent;
  }
};

Window parse_window(const OnnxCall& call, const ImageInput& input, Extent size) {
  const Integers pads = call.get_integers("pads", {});
  Window window{size, input.get_extent(call.get_integers("strides", {}), 1), input.get_extent(pads, 0),
                input.get_extent(pads, 0, input.spatial_rank)};
  const std::string mode = call.get_text("auto_pad", "NOTSET");
  if (!mode.starts_with("SAME")) return window;
  require_support(window.stride[1] == 1, "\"auto_pad\" with a horizontal stride");
  for (const size_t axis : {0, 1}) {
    const Size covered = axis == 0 ? (input.shape.height - 1) % window.stride[0] + 1 : 1;
    const Size total = std::max<Size>(0, size[axis] - covered);
    window.padding_before[axis] = (total + (mode == "SAME_LOWER")) / 2;
    window.padding_after[axis] = total - window.padding_before[axis];
  }
  return window;
}

/// The kernel of a Conv or ConvTranspose as [first][second][y][x].
OnnxTensor get_kernel(const OnnxCall& call, const ImageInput& input) {
  OnnxTensor kernel = call.get_constant(1);
  if (kernel.shape.size() != input.spatial_rank + 2 || kernel.values.empty())
    throw Error("the weights' shape does not match the input");
  if (input.spatial_rank == 1) kernel.shape.insert(kernel.shape.begin() + 2, 1);
  return kernel;
}

/// Dilated and grouped convolutions become dense ones whose other weights are 0.
Traced import_conv(const OnnxCall& call) {
  const ImageInput input(call);
  const OnnxTensor kernel = get_kernel(call, input);
  const Size filter_count = kernel.shape[0], group_size = kernel.shape[1], group_count = call.get_integer("group", 1);
  if (group_count < 1 || input.shape.channel_count / group_size != group_count ||
      input.shape.channel_count % group_size != 0 || filter_count % group_count != 0)
    throw Error("\"group\" and the weights' shape do not match the input's " +
                std::to_string(input.shape.channel_count) + " channels");
  const Extent dilation = input.get_extent(call.get_integers("dilations", {}), 1);
  const Window window =
      parse_window(call, input, {(kernel.shape[2] - 1) * dilation[0] + 1, (kernel.shape[3] - 1) * dilation[1] + 1});
  const bool is_depthwise = group_count > 1 && group_size == 1 && filter_count == group_count;
  Node node = is_depthwise ? make_depthwise_conv(call.tracer.graph, input.node, window)
                           : make_conv(call.tracer.graph, input.node, filter_count, window);
  Parameter& weights = node.parameters[0];
  weights.values.resize(static_cast<size_t>(count_elements(weights.shape)));
  const float* value = kernel.values.data();
  for (Size filter = 0; filter < filter_count; ++filter) {
    const Size first_channel = is_depthwise ? 0 : filter / (filter_count / group_count) * group_size;
    for (Size channel = first_channel; channel < first_channel + group_size; ++channel) {
      for (Size y = 0; y < window.size[0]; y += dilation[0]) {
        for (Size x = 0; x < window.size[1]; x += dilation[1])
          weights.values[static_cast<size_t>(((x * window.size[0] + y) * weights.shape[2] + channel) * filter_count +
                                             filter)] = *value++;
      }
    }
  }
  if (call.has_input(2)) node.parameters[1].values = reshape_tensor(call.get_constant(2), {filter_count}).values;
  return input.append_result(call, std::move(node));
}

/// A `gather` that turns each pixel into a block of `factor` pixels. `indices` is [x in block][y][y in block][channel].
Node make_upsampling(NodeId input, Extent factor, const OnnxTensor& indices) {
  Node node = make_gather(input, {indices.values.begin(), indices.values.end()},
                          {indices.shape[1] * factor[0], indices.shape[3]});
  node.width_factor = factor[1];
  return node;
}

/// With windows that do not overlap, it is a 1 by 1 convolution followed by a pixel shuffle.
Traced import_conv_transpose(const OnnxCall& call) {
  const ImageInput input(call);
  const OnnxTensor kernel = get_kernel(call, input);
  if (kernel.shape[0] != input.shape.channel_count) throw Error("the weights' shape does not match the input");
  const Extent size{kernel.shape[2], kernel.shape[3]};
  require_support(parse_window(call, input, size) == Window{size, size} && call.get_integer("group", 1) == 1 &&
                      input.get_extent(call.get_integers("dilations", {}), 1) == Extent{1, 1} &&
                      input.get_extent(call.get_integers("output_padding", {}), 0) == Extent{} &&
                      !call.find_argument("output_shape"),
                  "a stride other than the kernel size, padding, dilation or groups");
  const Size filter_count = kernel.shape[1];
  Node conv = make_conv(call.tracer.graph, input.node, size[0] * size[1] * filter_count, {});
  conv.parameters[0].values = transpose_tensor(kernel, {0, 3, 2, 1}).values;
  if (call.has_input(2))
    conv.parameters[1].values = broadcast_tensor(call.get_constant(2), {size[0] * size[1], filter_count}).values;
  const OnnxTensor indices =
      transpose_tensor(make_index_tensor({input.shape.height, size[1], size[0], filter_count}), {1, 0, 2, 3});
  return input.append_result(call, make_upsampling(call.tracer.append(std::move(conv)), size, indices));
}

Traced import_resize(const OnnxCall& call) {
  const ImageInput input(call);
  const bool is_old = call.opset_version < 11;
  const OnnxTensor* scales = call.find_argument("scales", is_old ? 1 : 2);
  const std::string coordinates = call.get_text("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel"),
                    rounding = call.get_text("nearest_mode", is_old ? "floor" : "round_prefer_floor");
  const bool is_repetition = coordinates == "asymmetric"
                                 ? rounding == "floor"
                                 : coordinates.ends_with("half_pixel") && rounding.starts_with("round");
  require_support(call.get_text("mode", "nearest") == "nearest" && is_repetition && !call.find_argument("axes") &&
                      scales && scales->values.size() == input.spatial_rank + 2 && scales->values[0] == 1 &&
                      scales->values[1] == 1 &&
                      std::ranges::equal(scales->values, scales->to_integers(), {}, {},
                                         [](int64_t scale) { return static_cast<float>(scale); }),
                  "resizing other than repeating pixels by integer \"scales\"");
  const Extent factor = input.get_extent(scales->to_integers(), 1, 2);
  const auto [height, channel_count] = input.shape;
  const OnnxTensor indices =
      broadcast_tensor(make_index_tensor({height, 1, channel_count}), {factor[1], height, factor[0], channel_count});
  return input.append_result(call, make_upsampling(input.node, factor, indices));
}

Traced import_pool(const OnnxCall& call, OpType op) {
  const ImageInput input(call);
  require_support(input.get_extent(call.get_integers("dilations", {}), 1) == Extent{1, 1}, "\"dilations\"");
  Window window = parse_window(call, input, input.get_extent(call.get_integers("kernel_shape", {}), 1));
  const bool counts_padding = op == OpType::avg_pool && call.get_integer("count_include_pad", 0) != 0 &&
                              (window.padding_before != Extent{} || window.padding_after != Extent{});
  const bool rounds_up = call.get_integer("ceil_mode", 0) != 0 && call.get_text("auto_pad", "NOTSET") == "NOTSET";
  require_support(!counts_padding || !rounds_up, "\"count_include_pad\" with \"ceil_mode\"");
  for (const size_t axis : {0, 1}) {
    require_support(std::max(window.padding_before[axis], window.padding_after[axis]) < window.size[axis],
                    "padding as large as the window");
    // A last window that would start in the padding is dropped.
    if (rounds_up)
      window.padding_after[axis] = std::min(window.padding_after[axis] + window.stride[axis], window.size[axis]) - 1;
  }
  Node node = make_pool(call.tracer.graph, input.node, op, window);
  node.counts_padding = counts_padding;
  return input.append_result(call, std::move(node));
}

/// Padding with 0 is the mean over a window of one pixel, and padding with minus infinity the maximum.
Traced import_pad(const OnnxCall& call) {
  const ImageInput input(call);
  const Integers pads = call.get_integers("pads", {}, 1);
  const size_t rank = input.spatial_rank + 2;
  const float value = call.get_number("value", 0, 2);
  const bool is_max = value == -std::numeric_limits<float>::infinity();
  require_support(call.get_text("mode", "constant") == "constant" && (is_max || value == 0) && !call.has_input(3) &&
                      pads.size() == 2 * rank && (pads[0] | pads[1] | pads[rank] | pads[rank + 1]) == 0,
                  "padding other than 0 or minus infinity around the height and width");
  Node node =
      make_pool(call.tracer.graph, input.node, is_max ? OpType::max_pool : OpType::avg_pool,
                {.padding_before = input.get_extent(pads, 0, 2), .padding_after = input.get_extent(pads, 0, rank + 2)});
  node.counts_padding = true;
  return input.append_result(call, std::move(node));
}

}  // namespace

OnnxOperators get_image_operators() {
  return {{"AveragePool", wrap_operator([](const OnnxCall& call) { return import_pool(call, OpType::avg_pool); })},
          {"Conv", wrap_operator(import_conv)},
          {"ConvTranspose", wrap_operator(import_conv_transpose)},
          {"MaxPool", wrap_operator([](const OnnxCall& call) { return import_pool(call, OpType::max_pool); })},
          {"Pad", wrap_operator(import_pad)},
          {"Resize", wrap_operator(import_resize)}};
}

}  // namespace midad::neural
