#include "lib/nn/onnx/export.hpp"

#include <algorithm>
#include <utility>

#include "lib/nn/onnx/writer.hpp"
#include "lib/nn/ops/operators.hpp"

namespace midad::neural {
namespace {

/// Whether a node's parameters are valid for any input height.
bool is_height_independent(const Node& node) {
  return node.op != OpType::linear && node.op != OpType::layer_norm && node.op != OpType::attention &&
         node.op != OpType::gather && node.op != OpType::avg_pool && !is_recurrent(node.op);
}

OnnxWriter::Dimensions get_input_dimensions(const Graph& graph) {
  const Shape shape = graph.nodes[0].shape;
  if (std::ranges::all_of(graph.nodes, is_height_independent)) return {"batch", shape.channel_count, "height", "width"};
  return {"batch", shape.channel_count, shape.height, "width"};
}

OnnxWriter::Attributes describe_window(const Window& window) {
  const auto& [size, stride, before, after] = window;
  return {{"kernel_shape", Integers{size[0], size[1]}},
          {"strides", Integers{stride[0], stride[1]}},
          {"pads", Integers{before[0], before[1], after[0], after[1]}}};
}

class Exporter {
 public:
  explicit Exporter(const Graph& graph) : graph_(graph), writer_("lines", get_input_dimensions(graph)) {
    values_.push_back({"lines", false});
    for (const Node& node : std::span(graph.nodes).subspan(1)) values_.push_back(export_node(node));
  }

  std::string serialize(OnnxOutput output, const std::map<std::string, std::string>& metadata) {
    const NodeId id = graph_.outputs[0];
    const Shape shape = graph_.nodes[id].shape;
    if (output == OnnxOutput::logits) {
      return writer_.serialize(writer_.add_node("Identity", {get_image(id)}, {}, "logits"),
                               {"batch", shape.channel_count, "rows", "columns"}, metadata);
    }
    const std::string logits = transpose(get_sequence(id), {1, 0, 2});
    return writer_.serialize(writer_.add_node("LogSoftmax", {logits}, {{"axis", 2}}, "log_probabilities"),
                             {"batch", "frames", shape.size()}, metadata);
  }

 private:
  /// The ONNX value of a node: a sequence [frames, batch, features], or an image [batch, channels, height, width].
  struct OnnxValue {
    std::string name;
    bool is_sequence;
  };

  OnnxValue export_node(const Node& node) {
    const NodeId input = node.inputs[0];
    switch (node.op) {
      case OpType::conv:
      case OpType::depthwise_conv:
        return {export_conv(node), false};
      case OpType::max_pool:
      case OpType::avg_pool:
        return {export_pool(node), false};
      case OpType::width_mean:
        return {writer_.add_node("ReduceMean", {get_image(input)}, {{"axes", Integers{3}}}), false};
      case OpType::activation:
        return {export_activation(values_[input].name, node.activation), values_[input].is_sequence};
      case OpType::softmax:
        return {writer_.add_node(node.activation.is_identity() ? "Softmax" : "LogSoftmax", {get_image(input)},
                                 {{"axis", 1}}),
                false};
      case OpType::multiply:
        return {writer_.add_node("Mul", {get_image(input), get_image(node.inputs[1])}), false};
      case OpType::gather:
        return {export_gather(node), true};
      case OpType::batch_norm:
        return {export_normalization("BatchNormalization", get_image(input), node), false};
      case OpType::layer_norm:
        if (node.shape.height == 1)
          return {export_normalization("LayerNormalization", get_sequence(input), node), true};
        return {transpose(export_normalization("LayerNormalization", split_rows(get_sequence(input), node.shape), node),
                          {1, 3, 2, 0}),
                false};
      case OpType::relu:
        return {writer_.add_node("Relu", {values_[input].name}), values_[input].is_sequence};
      case OpType::lstm:
        // ONNX orders the gates as input, output, forget, candidate.
        return {export_recurrent("LSTM", node, {0, 3, 1, 2}, {}), true};
      case OpType::gru:
        return {export_recurrent("GRU", node, {0, 1, 2}, {{"linear_before_reset", 1}}), true};
      case OpType::attention:
        return {export_attention(node), true};
      case OpType::linear: {
        const std::string product =
            writer_.add_node("MatMul", {get_sequence(input), add_parameter(node.parameters[0])});
        return {writer_.add_node("Add", {product, add_parameter(node.parameters[1])}), true};
      }
      case OpType::add:
      case OpType::concat:
        return export_join(node);
      case OpType::gate:
        return {writer_.add_node("Mul", {get_image(input), writer_.add_node("Sigmoid", {get_image(node.inputs[1])})}),
                false};
      case OpType::dropout:
        return values_[input];
      default:
        std::unreachable();
    }
  }

  std::string transpose(const std::string& value, const Integers& order) {
    return writer_.add_node("Transpose", {value}, {{"perm", order}});
  }
  /// Transposes a value of rank 4, and merges its last two axes.
  std::string transpose_and_merge(const std::string& value, const Integers& order) {
    return writer_.add_node("Reshape", {transpose(value, order), writer_.add_integers({0, 0, -1})});
  }
  std::string get_image(NodeId id) {
    if (!values_[id].is_sequence) return values_[id].name;
    return transpose(split_rows(values_[id].name, graph_.nodes[id].shape), {1, 3, 2, 0});
  }
  std::string split_rows(const std::string& sequence, Shape shape) {
    return writer_.add_node("Reshape", {sequence, writer_.add_integers({0, 0, shape.height, shape.channel_count})});
  }
  std::string get_sequence(NodeId id) {
    return values_[id].is_sequence ? values_[id].name : transpose_and_merge(values_[id].name, {3, 0, 2, 1});
  }

  std::string add_parameter(const Parameter& parameter) {
    return writer_.add_floats(parameter.shape, parameter.values);
  }

  /// A constant with the value get_element(index) at each index.
  std::string add_generated(const Integers& shape, const std::function<float(const Integers&)>& get_element) {
    std::vector<float> values;
    for (Integers index(shape.size()); index[0] < shape[0];) {
      values.push_back(get_element(index));
      for (size_t axis = shape.size() - 1; ++index[axis] == shape[axis] && axis > 0; --axis) index[axis] = 0;
    }
    return writer_.add_floats(shape, values);
  }

  std::string export_normalization(const char* op_type, const std::string& input, const Node& node) {
    std::vector<std::string> inputs{input};
    for (const Parameter& parameter : node.parameters) inputs.push_back(add_parameter(parameter));
    return writer_.add_node(op_type, inputs, {{"epsilon", node.epsilon}});
  }

  std::string export_activation(const std::string& x, const Activation& activation) {
    using enum ActivationType;
    const auto call = [&](const char* op_type, const std::vector<std::string>& inputs) {
      return writer_.add_node(op_type, inputs);
    };
    const auto add_number = [&](float value) { return writer_.add_floats({}, std::array{value}); };
    const auto apply_affine = [&](const std::string& value, float scale, float shift) {
      return call("Add", {call("Mul", {value, add_number(scale)}), add_number(shift)});
    };
    const float alpha = activation.alpha, beta = activation.beta;
    switch (activation.type) {
      case affine:
        return apply_affine(x, alpha, beta);
      case leaky_relu:
        return writer_.add_node("LeakyRelu", {x}, {{"alpha", alpha}});
      case clip:
        return call("Clip", {x, add_number(alpha), add_number(beta)});
      case hard_sigmoid:
        return writer_.add_node("HardSigmoid", {x}, {{"alpha", alpha}, {"beta", beta}});
      case swish:
        return call("Mul", {x, call("Sigmoid", {x})});
      case gelu:
        return call("Mul", {x, apply_affine(call("Erf", {call("Mul", {x, add_number(0.70710678F)})}), 0.5F, 0.5F)});
      case gelu_tanh:
        return call("Mul", {x, call("Sigmoid",
                                    {call("Mul", {x, apply_affine(call("Mul", {x, x}), 0.07135482F, 1.59576912F)})})});
      case square:
        return call("Mul", {x, x});
      default:
        static const std::map<ActivationType, const char*> names{{identity, "Identity"}, {hard_swish, "HardSwish"},
                                                                 {sigmoid, "Sigmoid"},   {tanh, "Tanh"},
                                                                 {erf, "Erf"},           {exp, "Exp"},
                                                                 {log, "Log"},           {abs, "Abs"},
                                                                 {sqrt, "Sqrt"},         {reciprocal, "Reciprocal"}};
        return call(names.at(activation.type), {x});
    }
  }

  std::string export_pool(const Node& node) {
    std::string input = get_image(node.inputs[0]);
    Window window = node.window;
    const bool is_max = node.op == OpType::max_pool;
    if (node.counts_padding) {
      const Extent before = std::exchange(window.padding_before, {}), after = std::exchange(window.padding_after, {});
      input = writer_.add_node(
          "Pad", {input, writer_.add_integers({0, 0, before[0], before[1], 0, 0, after[0], after[1]}),
                  writer_.add_floats({}, std::array{is_max ? -std::numeric_limits<float>::infinity() : 0})});
    }
    return writer_.add_node(is_max ? "MaxPool" : "AveragePool", {input}, describe_window(window));
  }

  std::string export_gather(const Node& node) {
    const std::string indices = writer_.add_integers({node.indices.begin(), node.indices.end()});
    std::string columns = writer_.add_node("Gather", {get_sequence(node.inputs[0]), indices}, {{"axis", 2}});
    if (node.width_factor == 1) return columns;
    return transpose(
        writer_.add_node("Reshape", {transpose(columns, {1, 0, 2}), writer_.add_integers({0, -1, node.shape.size()})}),
        {1, 0, 2});
  }

  std::string export_conv(const Node& node) {
    const Integers& shape = node.parameters[0].shape;  // [x][y][input][output]
    const float* values = node.parameters[0].values.data();
    const std::string weights = add_generated({shape[3], shape[2], shape[1], shape[0]}, [&](const Integers& i) {
      return values[((i[3] * shape[1] + i[2]) * shape[2] + i[1]) * shape[3] + i[0]];
    });
    OnnxWriter::Attributes attributes = describe_window(node.window);
    if (node.op == OpType::depthwise_conv) attributes["group"] = shape[3];
    return writer_.add_node("Conv", {get_image(node.inputs[0]), weights, add_parameter(node.parameters[1])},
                            attributes);
  }

  /// `gate_order` holds the graph's index of each ONNX gate.
  std::string export_recurrent(const char* op_type, const Node& node, const Integers& gate_order,
                               OnnxWriter::Attributes attributes) {
    const std::vector<Parameter>& parameters = node.parameters;
    const int64_t input_size = parameters[0].shape[0], unit_count = parameters[2].shape[1],
                  gate_size = parameters[2].shape[2];
    const float *weights = parameters[0].values.data(), *bias = parameters[1].values.data(),
                *recurrent = parameters[2].values.data(),
                *recurrent_bias = parameters.size() > 3 ? parameters[3].values.data() : nullptr;
    const auto get_column = [&](int64_t row) {
      return gate_order[static_cast<size_t>(row / unit_count)] * unit_count + row % unit_count;
    };
    const std::vector<std::string> inputs{
        get_sequence(node.inputs[0]),
        add_generated({2, gate_size, input_size},
                      [&](const Integers& i) { return weights[(i[2] * 2 + i[0]) * gate_size + get_column(i[1])]; }),
        add_generated(
            {2, gate_size, unit_count},
            [&](const Integers& i) { return recurrent[(i[0] * unit_count + i[2]) * gate_size + get_column(i[1])]; }),
        add_generated({2, 2 * gate_size}, [&](const Integers& i) {
          const float* values = i[1] < gate_size ? bias : recurrent_bias;
          return values ? values[i[0] * gate_size + get_column(i[1] % gate_size)] : 0;
        })};
    attributes.insert({{"direction", "bidirectional"}, {"hidden_size", unit_count}});
    return transpose_and_merge(writer_.add_node(op_type, inputs, attributes), {0, 2, 1, 3});
  }

  /// What each head subtracts from its scores, as [heads, frames, frames].
  std::string export_distance_penalties(const std::string& sequence, const Node& node) {
    const std::string frame_count =
        writer_.add_node("Gather", {writer_.add_node("Shape", {sequence}), writer_.add_scalar(0)});
    const std::string range = writer_.add_node("Range", {writer_.add_scalar(0), frame_count, writer_.add_scalar(1)});
    const std::string positions = writer_.add_node("Cast", {range}, {{"to", OnnxWriter::float_type}});
    const std::string offsets =
        writer_.add_node("Sub", {positions, writer_.add_node("Unsqueeze", {positions, writer_.add_integers({1})})});
    const std::string slopes = writer_.add_floats({std::ssize(node.attention_slopes), 1, 1}, node.attention_slopes);
    return writer_.add_node("Mul", {writer_.add_node("Abs", {offsets}), slopes});
  }

  std::string export_attention(const Node& node) {
    const std::string sequence = get_sequence(node.inputs[0]);
    const std::string heads =
        writer_.add_node("Reshape", {sequence, writer_.add_integers({0, 0, 3, std::ssize(node.attention_slopes), -1})});
    const auto select = [&](int64_t index, const Integers& order) {
      return transpose(writer_.add_node("Gather", {heads, writer_.add_scalar(index)}, {{"axis", 2}}), order);
    };
    const std::string queries =
        writer_.add_node("Mul", {select(0, {1, 2, 0, 3}), writer_.add_floats({}, std::array{node.attention_scale})});
    std::string scores = writer_.add_node("MatMul", {queries, select(1, {1, 2, 3, 0})});
    if (node.attention_slopes[0] != 0)
      scores = writer_.add_node("Sub", {scores, export_distance_penalties(sequence, node)});
    return transpose_and_merge(
        writer_.add_node("MatMul", {writer_.add_node("Softmax", {scores}), select(2, {1, 2, 0, 3})}), {2, 0, 1, 3});
  }

  OnnxValue export_join(const Node& node) {
    const bool is_sequence =
        node.shape.height == 1 && std::ranges::any_of(node.inputs, [&](NodeId id) { return values_[id].is_sequence; });
    std::vector<std::string> inputs;
    inputs.reserve(node.inputs.size());
    for (const NodeId id : node.inputs) inputs.push_back(is_sequence ? get_sequence(id) : get_image(id));
    return {node.op == OpType::add ? writer_.add_node("Add", inputs)
                                   : writer_.add_node("Concat", inputs, {{"axis", is_sequence ? 2 : 1}}),
            is_sequence};
  }

  const Graph& graph_;
  OnnxWriter writer_;
  std::vector<OnnxValue> values_;  ///< By node.
};

}  // namespace

std::string export_onnx(const Graph& graph, OnnxOutput output, const std::map<std::string, std::string>& metadata) {
  return Exporter(graph).serialize(output, metadata);
}

}  // namespace midad::neural
