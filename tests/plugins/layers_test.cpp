#include <doctest/doctest.h>

#include <map>
#ifdef __x86_64__
#ifdef __clang__
using _Bool = bool;  // glibc 2.36 uses this C keyword in the header below.
#endif
#include <sys/platform/x86.h>
#endif

#include "lib/nn/backends/cpu/linear.hpp"
#include "lib/nn/model/precision.hpp"
#include "lib/nn/onnx/export.hpp"
#include "lib/nn/onnx/import.hpp"
#include "lib/nn/onnx/writer.hpp"
#include "lib/nn/passes/pruning.hpp"
#include "storage/json_text.hpp"

using namespace midad;
using namespace midad::neural;

namespace {

constexpr Size class_count = 5;
constexpr auto small_crnn =
    R"([{"type": "conv", "filters": 34}, "batch_norm", "relu", "max_pool", {"type": "conv", "filters": 70}, "relu", "batch_norm",
  {"type": "conv", "filters": 32, "size": 2, "padding": 0}, {"type": "bilstm", "units": 64}, "dropout", "linear"])";
constexpr auto block_network = R"([{"type": "conv", "filters": 32}, "max_pool", "spatial_attention",
  {"type": "residual", "layers": [{"type": "conv", "filters": 40}, "batch_norm", "relu", {"type": "conv", "filters": 32}]},
  "relu", {"type": "dense_block", "depth": 2, "growth": 8}, {"type": "bigru", "units": 20}, "dropout",
  {"type": "transformer", "units": 32, "depth": 1, "hidden": 48}, "linear"])";

std::vector<float> make_random_values(Size count, Random random) {
  std::vector<float> values(static_cast<size_t>(count));
  for (float& value : values) value = static_cast<float>(random.uniform(-1, 1));
  return values;
}

std::vector<Input> make_random_lines(Shape shape, const std::vector<Size>& widths) {
  std::vector<Input> lines;
  lines.reserve(widths.size());
  for (const Size width : widths)
    lines.push_back({width, make_random_values(width * shape.size(), Random(lines.size()))});
  return lines;
}

/// Compiles for training, and perturbs the biases and statistics so that no term of a gradient vanishes.
void initialize_randomly(Network& network, const ActivationMemoryOptions& options = {}) {
  network.compile_for_training({}, options, Random(2));
  Random random(3);
  for (Parameter* parameter : network.get_parameters()) {
    for (float& value : parameter->values)
      value += parameter->role == Parameter::Role::weight ? 0 : static_cast<float>(random.uniform(-0.3, 0.3));
  }
  network.pack_weights();
}

Network make_random_network(const std::string& layers, Shape input_shape) {
  Network network({parse_json(layers), input_shape, class_count});
  initialize_randomly(network);
  return network;
}

Parameter& find_parameter(Network& network, const std::string& name) {
  const std::vector<Parameter*> parameters = network.get_parameters();
  return **std::ranges::find(parameters, name, &Parameter::name);
}

std::vector<float> copy_values(const Activations& batch) { return {batch.data, batch.data + batch.size()}; }

double compute_relative_error(std::span<const float> actual, std::span<const float> expected) {
  REQUIRE(actual.size() == expected.size());
  double squared_error = 0, squared_norm = 1e-3;
  for (size_t i = 0; i < actual.size(); ++i) {
    squared_error += std::pow(actual[i] - expected[i], 2);
    squared_norm += expected[i] * expected[i];
  }
  return std::sqrt(squared_error / squared_norm);
}

/// Runs a forward and a backward pass with a fixed random gradient for each output.
void run_training_step(Network& network, std::span<const Input> lines) {
  network.forward(lines, Random(4));
  for (size_t i = 0; i < network.get_graph().outputs.size(); ++i) {
    const Activations gradient = network.get_output_gradient(i);
    std::ranges::copy(make_random_values(gradient.size(), Random(5)), gradient.data);
  }
  network.backward();
}

void check_network_gradients(Network& network, const std::vector<Input>& lines, float step, double tolerance) {
  run_training_step(network, lines);
  const std::vector<float> output_gradient = make_random_values(network.get_output(0).size(), Random(5));
  const auto compute_loss = [&] {
    network.pack_weights();
    network.forward(lines, Random(4));
    return std::inner_product(output_gradient.begin(), output_gradient.end(), network.get_output(0).data, 0.0);
  };
  Random random(6);
  for (Parameter* parameter : network.get_parameters()) {
    if (!parameter->is_trainable()) continue;
    // The gradient of a bias before a batch norm is 0, so the leading 1 keeps the relative error meaningful.
    std::vector<float> numerical{1}, analytic{1};
    for (int probe = 0; probe < 24; ++probe) {
      const size_t i = random.below(parameter->values.size());
      const float value = parameter->values[i];
      parameter->values[i] = value + step;
      const double upper_loss = compute_loss();
      parameter->values[i] = value - step;
      numerical.push_back(static_cast<float>((upper_loss - compute_loss()) / (2 * step)));
      parameter->values[i] = value;
      analytic.push_back(parameter->gradient[i]);
    }
    CAPTURE(parameter->name);
    CHECK(compute_relative_error(analytic, numerical) < tolerance);
  }
}

/// Prepends a 1 by 1 convolution, whose gradient is correct only if the input gradient of `layers` is.
void check_gradients(const std::string& layers, Shape shape, float step, double tolerance,
                     const std::vector<Size>& widths = {9, 4, 6, 5, 7, 3, 8}) {
  CAPTURE(layers);
  Network network = make_random_network(
      R"([{"type": "conv", "size": 1, "filters": )" + std::to_string(shape.channel_count) + "}," + layers + "]",
      {shape.height, 2});
  const auto lines = make_random_lines({shape.height, 2}, widths);
  check_network_gradients(network, lines, step, tolerance);
}

/// Has each operator that only ONNX import creates, between a convolution and the output.
Graph import_test_graph(const std::string& activation) {
  OnnxWriter writer("x", {1, 2, 4, "width"});
  uint64_t seed = 0;
  const auto add_weights = [&](const Integers& shape) {
    return writer.add_floats(shape, make_random_values(count_elements(shape), Random(++seed)));
  };
  std::string x = writer.add_node("Conv", {"x", add_weights({11, 2, 1, 1})});
  if (activation == "Log" || activation == "Sqrt" || activation == "Reciprocal") x = writer.add_node("Exp", {x});
  x = writer.add_node(activation, {x});
  x = writer.add_node("Conv", {x, add_weights({11, 1, 3, 3})}, {{"group", 11}, {"pads", Integers{1, 1, 1, 1}}});
  x = writer.add_node("Mul", {x, writer.add_node("Sigmoid", {writer.add_node("GlobalAveragePool", {x})})});
  const OnnxWriter::Attributes window{{"kernel_shape", Integers{2, 2}}, {"pads", Integers{0, 0, 1, 1}}};
  x = writer.add_node("Mul", {writer.add_node("MaxPool", {x}, window), writer.add_node("Softmax", {x}, {{"axis", 1}})});
  x = writer.add_node("ConvTranspose", {writer.add_node("AveragePool", {x}, window), add_weights({11, 3, 2, 1})},
                      {{"strides", Integers{2, 1}}});
  x = writer.add_node("LayerNormalization",
                      {writer.add_node("Transpose", {x}, {{"perm", Integers{3, 0, 1, 2}}}), add_weights({8})},
                      {{"epsilon", 0.5F}});
  x = writer.add_node("GRU",
                      {writer.add_node("Reshape", {x, writer.add_integers({0, 1, 24})}), add_weights({2, 9, 24}),
                       add_weights({2, 9, 3}), add_weights({2, 18})},
                      {{"direction", "bidirectional"}, {"linear_before_reset", 1}});
  return import_onnx(
             parse_onnx(writer.serialize(writer.add_node("LogSoftmax", {writer.add_node("Flatten", {x})}), {}, {})),
             {{1, 2, 4, -1}, 3})
      .graph;
}

struct StepResult {
  std::vector<float> gradients, values;
  Size memory;
};

/// One training step of a network with an auxiliary head.
StepResult measure_training_step(const ActivationMemoryOptions& options, const std::string& layers, Shape shape) {
  Network network({parse_json(layers), shape, class_count});
  REQUIRE(network.add_auxiliary_head() != no_node);
  initialize_randomly(network, options);
  run_training_step(network, make_random_lines(shape, {300, 120, 200, 410, 90, 333, 250, 170}));
  StepResult result{{}, {}, network.get_training_memory()};
  for (const Parameter* parameter : network.get_parameters()) {
    result.gradients.append_range(parameter->gradient);
    result.values.append_range(parameter->values);
  }
  return result;
}

}  // namespace

TEST_SUITE_BEGIN("neural");

TEST_CASE("the loader selects the kernels of the highest active x86-64 level") {
  std::string expected = "portable";
#ifdef __x86_64__
  // Unlike __builtin_cpu_supports, these respect GLIBC_TUNABLES.
  if (CPU_FEATURE_ACTIVE(AVX2))
    expected = CPU_FEATURE_ACTIVE(AVX512F) && CPU_FEATURE_ACTIVE(AVX512BW) ? "AVX-512" : "AVX2";
#endif
  CHECK(std::string(kernels::get_instruction_set()) == expected);
  if (const char* requested = std::getenv("MIDAD_EXPECTED_KERNELS")) CHECK(expected == requested);
}

TEST_CASE("smooth layers pass a numerical gradient check") {
  for (
      const char* layers :
      {R"({"type": "conv", "filters": 21})",
       R"({"type": "conv", "filters": 3, "size": [2, 4], "stride": [1, 2], "padding": [0, 1]})",
       R"({"type": "conv", "filters": 70, "size": 5, "stride": 2})", R"("batch_norm")", R"("dropout")", R"("linear")",
       R"({"type": "linear", "units": 150})", R"({"type": "bilstm", "units": 19})", R"({"type": "bigru", "units": 19})",
       R"("layer_norm")", R"({"type": "self_attention", "heads": 2})", R"({"type": "residual", "layers": []})",
       R"({"type": "residual", "layers": ["batch_norm"]})",
       R"({"type": "residual", "layers": [{"type": "conv", "filters": 5}, "dropout"]})",
       R"({"type": "branches", "branches": [[{"type": "conv", "filters": 3}], [], [{"type": "conv", "size": [1, 5]}]]})"}) {
    check_gradients(layers, {6, 19}, 0.01F, 0.005);
  }
  check_gradients(R"({"type": "conv", "filters": 4})", {5, 3}, 0.01F, 0.005);
  check_gradients(R"({"type": "conv", "filters": 80})", {30, 40}, 0.05F, 0.005);
  check_gradients(R"({"type": "self_attention", "heads": 2})", {1, 24}, 0.01F, 0.005, {230, 1});
}

TEST_CASE("piecewise linear layers pass a numerical gradient check") {
  for (const char* layers :
       {R"("max_pool")", R"({"type": "max_pool", "size": [3, 1]})", R"("relu")", R"("dropout", "relu")",
        R"("batch_norm", "relu")", R"({"type": "conv", "filters": 9}, "relu")",
        R"({"type": "residual", "layers": ["batch_norm"]}, "relu")", R"("spatial_attention")",
        R"({"type": "transformer", "units": 12, "depth": 1, "hidden": 9})"}) {
    check_gradients(layers, {7, 19}, 0.0003F, 0.03);
  }
  check_gradients(R"({"type": "dense_block", "depth": 2, "growth": 3})", {3, 5}, 0.0005F, 0.03);
}

TEST_CASE("imported operators pass a gradient check, do not depend on the batch, and survive an export") {
  const auto lines = make_random_lines({8, 1}, {5, 1, 3});
  for (const std::string activation : {"Abs", "Erf", "Exp", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Log",
                                       "Neg", "Reciprocal", "Sigmoid", "Sqrt", "Swish", "Tanh"}) {
    CAPTURE(activation);
    const Graph graph = import_test_graph(activation);
    Network network(graph), fused(graph),
        exported(import_onnx(parse_onnx(export_onnx(graph, OnnxOutput::logits)), {{1, 1, 8, -1}, 3}).graph);
    network.compile_for_training(network.get_weights(), {}, Random(1));
    fused.compile_for_inference({});
    exported.compile_for_inference({});
    const std::vector<float> expected = copy_values(network.infer(lines));
    CHECK(compute_relative_error(copy_values(exported.infer(lines)), expected) < 1e-4);
    std::vector<float> unbatched;
    for (const Input& line : lines) unbatched.append_range(copy_values(fused.infer({&line, 1})));
    CHECK(compute_relative_error(unbatched, expected) < 1e-4);
    CHECK(unbatched == copy_values(fused.infer(lines)));
    check_network_gradients(network, lines, 0.0005F, 0.03);
  }
}

TEST_CASE("the gradient of the auxiliary head reaches the convolutions") {
  Network network({parse_json(R"([{"type": "conv", "filters": 3}, {"type": "bilstm", "units": 2}, "linear"])"),
                   {2, 1},
                   class_count});
  network.add_auxiliary_head();
  initialize_randomly(network);
  std::ranges::fill(find_parameter(network, "weights").values, 1.0F);
  network.pack_weights();
  network.forward(make_random_lines({2, 1}, {7}), Random(1));
  for (const size_t i : {0, 1})
    std::fill_n(network.get_output_gradient(i).data, 7 * class_count, static_cast<float>(i));
  network.backward();
  CHECK(find_parameter(network, "0.bias").gradient == std::vector<float>(3, 7 * 2 * class_count));
}

TEST_CASE("frozen layers get no gradient, and the other gradients are unchanged") {
  const auto lines = make_random_lines({8, 1}, {30, 21});
  Network reference = make_random_network(small_crnn, {8, 1}), frozen({parse_json(small_crnn), {8, 1}, class_count});
  for (const char* name : {"0.weights", "0.bias", "7.weights", "7.bias", "8.weights", "8.bias", "8.recurrent"}) {
    Parameter& parameter = find_parameter(frozen, name);
    parameter.frozen_column_count = parameter.shape.back();
  }
  frozen.compile_for_training(reference.get_weights(), {}, Random(2));
  run_training_step(reference, lines);
  run_training_step(frozen, lines);
  for (const Parameter* parameter : frozen.get_parameters()) {
    CAPTURE(parameter->name);
    if (parameter->is_trainable()) {
      CHECK(parameter->gradient == find_parameter(reference, parameter->name).gradient);
    } else if (parameter->role == Parameter::Role::weight) {
      CHECK(parameter->gradient == std::vector<float>(parameter->values.size()));
    }
  }
}

TEST_CASE("Winograd convolution equals direct convolution") {
  const Shape shape{7, 24};
  const Size filter_count = 75, width = 13;
  Network network = make_random_network(R"([{"type": "conv", "filters": 75}])", shape);
  const auto lines = make_random_lines(shape, {width});
  const float *weights = find_parameter(network, "0.weights").values.data(), *image = lines[0].values.data(),
              *bias = find_parameter(network, "0.bias").values.data();
  std::vector<float> expected;
  for (Size pixel = 0; pixel < width * shape.height; ++pixel) {
    for (Size filter = 0; filter < filter_count; ++filter) {
      double sum = bias[filter];
      for (Size tap = 0; tap < 9; ++tap) {
        const Size x = pixel / shape.height + tap / 3 - 1, y = pixel % shape.height + tap % 3 - 1;
        for (Size c = 0; x >= 0 && x < width && y >= 0 && y < shape.height && c < shape.channel_count; ++c) {
          sum += image[(x * shape.height + y) * shape.channel_count + c] *
                 weights[(tap * shape.channel_count + c) * filter_count + filter];
        }
      }
      expected.push_back(static_cast<float>(sum));
    }
  }
  CHECK(compute_relative_error(copy_values(network.infer(lines)), expected) < 1e-5);
}

TEST_CASE("fused inference matches the unfused graph, and does not depend on the batch") {
  const char* layers = small_crnn;
  bool is_int8 = false;
  SUBCASE("CRNN in FP32") {}
  SUBCASE("CRNN in INT8") { is_int8 = true; }
  SUBCASE("blocks in FP32") { layers = block_network; }
  SUBCASE("blocks in INT8") { layers = block_network, is_int8 = true; }
  const Architecture architecture{parse_json(layers), {8, 1}, class_count};
  Network unfused = make_random_network(layers, architecture.input_shape), network(architecture);
  const auto lines = make_random_lines(architecture.input_shape, {50, 1, 333, 17, 18, 90, 64, 7, 120});
  const std::vector<float> expected = copy_values(unfused.infer(lines));
  const Value weights = unfused.get_weights();
  network.compile_for_inference(
      is_int8 ? convert_weights_to_int8(architecture, weights, lines.size(), [&](size_t i) { return lines[i]; })
              : weights);
  const std::vector<float> batched = copy_values(network.infer(lines));
  CHECK(compute_relative_error(batched, expected) < (is_int8 ? 0.04 : 1e-5));
  std::vector<float> unbatched;
  for (const Input& line : lines) unbatched.append_range(copy_values(network.infer({&line, 1})));
  CHECK(unbatched == batched);
}

TEST_CASE("checkpointing gives the same gradients, and mixed precision gradients within 5%") {
  for (const char* layers : {small_crnn, block_network}) {
    const auto run_step = [&](const ActivationMemoryOptions& options) {
      return measure_training_step(options, layers, {8, 1});
    };
    const StepResult expected = run_step({}), checkpointed = run_step({.uses_checkpointing = true});
    CHECK(checkpointed.gradients == expected.gradients);
    CHECK(checkpointed.values == expected.values);
    CHECK(compute_relative_error(run_step({.uses_fp16 = true}).gradients, expected.gradients) < 0.05);
    CHECK(compute_relative_error(run_step({true, true}).gradients, expected.gradients) < 0.05);
  }
}

TEST_CASE("checkpointing needs at most 60% of crnn's activation memory, and mixed precision 75%") {
  const std::string layers = format_json(read_json(MIDAD_SOURCE "/pipelines/crnn.json")["vars"]["layers"]);
  const auto measure_memory = [&](const ActivationMemoryOptions& options) {
    return static_cast<double>(measure_training_step(options, layers, {48, 1}).memory);
  };
  const double default_memory = measure_memory({});
  CHECK(measure_memory({.uses_checkpointing = true}) / default_memory < 0.6);
  CHECK(measure_memory({.uses_fp16 = true}) / default_memory < 0.75);
}

TEST_CASE("pruning channels that the next layer ignores does not change the output") {
  const char* layers =
      R"([{"type": "conv", "filters": 6}, "batch_norm", "relu", "max_pool", {"type": "conv", "filters": 8},
    {"type": "bilstm", "units": 6}, "dropout", {"type": "bigru", "units": 4}, {"type": "linear", "units": 10}, "relu", "linear"])";
  Architecture architecture{parse_json(layers), {4, 1}, class_count};
  Network original = make_random_network(layers, architecture.input_shape), pruned(architecture);
  // Zeroes the weights of every second input channel, with another parity in each direction.
  for (const auto& [layer, channel_count] :
       std::map<std::string, Size>{{"4", 6}, {"5", 8}, {"7", 12}, {"8", 8}, {"10", 10}}) {
    Parameter& weights = find_parameter(original, layer + ".weights");
    for (Size i = 0; i < weights.size(); ++i) {
      const Size channel = i / weights.shape.back() % channel_count;
      const Size parity = channel_count % 4 == 0 && 2 * channel >= channel_count;
      if ((channel + parity) % 2 == 1) weights.values[static_cast<size_t>(i)] = 0;
    }
  }
  for (const char* name : {"5.recurrent", "7.recurrent"}) {
    Parameter& recurrent = find_parameter(original, name);
    for (Size i = 0; i < recurrent.size(); ++i) {
      const Size row = i / recurrent.shape[2];
      if ((row + row / recurrent.shape[1]) % 2 == 1) recurrent.values[static_cast<size_t>(i)] = 0;
    }
  }
  original.pack_weights();
  const auto lines = make_random_lines(architecture.input_shape, {31});
  const std::vector<float> expected = copy_values(original.infer(lines));
  pruned.load_weights(original.get_weights());
  architecture.pruned_sizes = prune_graph(pruned.get_graph(), {}, 0.5);
  CHECK(format_json(architecture.pruned_sizes) == R"({"0.":3,"4.":4,"5.":3,"7.":2,"8.":5})");
  Network reloaded(architecture);
  reloaded.compile_for_inference(pruned.get_weights());
  CHECK(compute_relative_error(copy_values(reloaded.infer(lines)), expected) < 1e-5);
}

TEST_CASE("INT16 products do not overflow with saturated operands") {
  const Size depth = 3000;
  const std::vector<float> ones(depth, 1);
  const auto size = static_cast<size_t>(kernels::get_packed_size(depth, 1));
  std::vector<float> packed(size), left(size), right(size), scales(size);
  kernels::pack_matrix({ones.data(), 1}, depth, 1, packed.data());
  kernels::quantize_weights_int16(packed.data(), depth, 1, kernels::max_int16_level, right.data(), scales.data());
  kernels::quantize_int16(ones.data(), depth, 5 * kernels::max_int16_level, left.data());
  float result = 0;
  kernels::multiply_matrices({left.data(), depth / 2}, right.data(), &result, 1,
                             {1, 1, depth / 2, nullptr, false, false, scales.data()});
  CHECK(result == doctest::Approx(depth).epsilon(0.01));
}

TEST_CASE("INT8 products are within 3% of FP32 ones, also for the operands that maximise the sums") {
  const Size depth = 192, row_count = 13, column_count = 27;
  if (!kernels::supports_int8(depth)) return;
  std::vector<float> left = make_random_values(row_count * depth, Random(1)),
                     right = make_random_values(depth * column_count, Random(2));
  SUBCASE("random") {}
  SUBCASE("parallel") {
    for (Size i = 0; i < std::ssize(right); ++i)
      right[i] = left[i % column_count % row_count * depth + i / column_count];
  }
  SUBCASE("constant") {
    std::ranges::fill(left, 3.0F);
    std::ranges::fill(right, -2.0F);
  }
  SUBCASE("two large neighbours") {
    for (Size i = 0; i < std::ssize(left); ++i) left[i] = i % depth < 2;
    for (Size i = 0; i < std::ssize(right); ++i) right[i] = i < 2 * column_count;
  }
  std::vector<float> expected(row_count * column_count), actual = expected;
  cpu::PackedMatrix matrix;
  matrix.pack({right.data(), column_count}, depth, column_count);
  matrix.multiply(left.data(), row_count, expected.data());
  matrix.pack({right.data(), column_count}, depth, column_count, 3);
  matrix.multiply(left.data(), row_count, actual.data());
  CHECK(compute_relative_error(actual, expected) < 0.03);
}

TEST_SUITE_END();
