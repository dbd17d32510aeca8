#include "lib/nn/ops/layer_list.hpp"

#include <midad/params.hpp>

#include "lib/nn/ops/operators.hpp"

namespace midad::neural {
namespace {

using Layers = std::vector<Value>;

Record declare_layer(const char* type) { return Record().set("type", type); }
Value declare_conv(Size filter_count, int size) {
  return declare_layer("conv").set("filters", filter_count).set("size", size);
}
Value declare_linear(int unit_count) { return declare_layer("linear").set("units", unit_count); }
Value declare_residual(const Layers& layers) { return declare_layer("residual").set("layers", layers); }

/// Parses a setting that is one number or [height, width].
Extent parse_extent(const std::vector<int>& numbers, const char* name, int minimum) {
  if (numbers.empty() || numbers.size() > 2 || std::ranges::min(numbers) < minimum || std::ranges::max(numbers) > 256) {
    throw Error("\"" + std::string(name) + "\" must be a number from " + std::to_string(minimum) +
                " to 256, or two as [height, width]");
  }
  return {numbers.front(), numbers.back()};
}

bool have_equal_widths(const Graph& graph, NodeId a, NodeId b) {
  const std::vector<NodeId> chain_a = graph.find_width_chain(a), chain_b = graph.find_width_chain(b);
  for (Size width = 1; chain_a != chain_b && width <= max_receptive_width; ++width) {
    if (graph.compute_width(chain_a, width) != graph.compute_width(chain_b, width)) return false;
  }
  return true;
}

Graph resize_output_layer(Graph graph, Size class_count) {
  Node& output = graph.nodes[graph.outputs[0]];
  if (output.op != OpType::linear) return graph;
  output.shape.channel_count = class_count;
  for (Parameter& parameter : output.parameters) parameter.shape.back() = class_count;
  return graph;
}

/// Each lower_* function appends the nodes of a layer that reads `input`, and returns its output.
class LayerLowering {
 public:
  LayerLowering(const Architecture& architecture, Graph& graph) : architecture_(architecture), graph_(graph) {}

  NodeId lower_list(const Value& layers, NodeId input) {
    int index = 0, stream_index = 0;
    for (const Value& layer : layers.items()) {
      const Value& type = layer.kind() == MIDAD_RECORD ? layer["type"] : layer;
      try {
        input = lower_nested(index, stream_index, [&] { return lower_layer(type, layer, input); });
      } catch (const Error& error) {
        throw Error("layers[" + std::to_string(index) + "]: " + error.what(), error.code);
      }
      ++index;
      // ReLUs are not counted, so that the dropout masks are those of the runs that stored checkpoints continue.
      if (type.text() != "relu") ++stream_index;
    }
    return input;
  }

 private:
  NodeId lower_nested(int index, int stream_index, const std::function<NodeId()>& lower) {
    path_.push_back(index);
    random_stream_.push_back(stream_index);
    const NodeId output = lower();
    path_.pop_back();
    random_stream_.pop_back();
    return output;
  }

  NodeId lower_branch(int index, const Value& layers, NodeId input) {
    return lower_nested(index, index, [&] { return lower_list(layers, input); });
  }

  NodeId lower_layer(const Value& type, const Value& layer, NodeId input) {
    using Self = LayerLowering;
    static constexpr std::pair<const char*, NodeId (Self::*)(const Value&, NodeId)> layer_types[] = {
        {"conv", &Self::lower_conv},
        {"max_pool", &Self::lower_max_pool},
        {"batch_norm", &Self::lower_batch_norm},
        {"layer_norm", &Self::lower_layer_norm},
        {"relu", &Self::lower_relu},
        {"dropout", &Self::lower_dropout},
        {"bilstm", &Self::lower_recurrent<OpType::lstm>},
        {"bigru", &Self::lower_recurrent<OpType::gru>},
        {"linear", &Self::lower_linear},
        {"self_attention", &Self::lower_self_attention},
        {"residual", &Self::lower_residual},
        {"branches", &Self::lower_branches},
        {"dense_block", &Self::lower_dense_block},
        {"spatial_attention", &Self::lower_spatial_attention},
        {"transformer", &Self::lower_transformer}};
    std::vector<std::string> type_names;
    for (const auto& [name, lower] : layer_types) type_names.emplace_back(name);
    enum class TypeIndex {} type_index{};
    Params params;
    params.add("type", type_index, "The kind of layer.", type_names);
    params.assign(Record().set("type", type));

    Record settings;
    for (size_t i = 0; layer.kind() == MIDAD_RECORD && i < layer.size(); ++i) {
      const std::string_view name = layer.name(i);
      const Value& value = layer.items()[i];
      const bool is_extent = value.kind() == MIDAD_NUMBER && (name == "size" || name == "stride" || name == "padding");
      if (name != "type") settings.set(name, is_extent ? Value::list({&value, 1}) : value);
    }
    if (const Value& size = architecture_.pruned_sizes[format_layer_path(path_)])
      settings.set(type.text() == "conv" ? "filters" : "units", size);
    return (this->*layer_types[static_cast<size_t>(type_index)].second)(settings, input);
  }

  NodeId append(Node node) {
    for (const NodeId input : std::span(node.inputs).subspan(1)) {
      if (!have_equal_widths(graph_, node.inputs[0], input))
        throw Error("the branches must have the same height and width");
    }
    node.layer_path = path_;
    for (Parameter& parameter : node.parameters) parameter.name.insert(0, format_layer_path(path_));
    return graph_.append(std::move(node));
  }

  NodeId lower_conv(const Value& settings, NodeId input) {
    int filter_count = 64;
    std::vector<int> sizes{3}, strides{1}, paddings;
    Params params;
    params.add("filters", filter_count, "Output channels.").range(1, 4096);
    params.add("size", sizes, "Size of the kernel.");
    params.add("stride", strides, "Step between positions.");
    params.add("padding", paddings, "Zeros around the input; by default (size - 1) / 2.");
    params.assign(settings);
    const Extent size = parse_extent(sizes, "size", 1), stride = parse_extent(strides, "stride", 1);
    if (paddings.empty()) paddings = {(sizes.front() - 1) / 2, (sizes.back() - 1) / 2};
    const Extent padding = parse_extent(paddings, "padding", 0);
    return append(make_conv(graph_, input, filter_count, {size, stride, padding, padding}));
  }

  NodeId lower_max_pool(const Value& settings, NodeId input) {
    std::vector<int> sizes{2};
    Params params;
    params.add("size", sizes, "Size of the windows, which do not overlap.");
    params.assign(settings);
    const Extent size = parse_extent(sizes, "size", 1);
    return append(make_pool(graph_, input, OpType::max_pool, {size, size}));
  }

  NodeId lower_batch_norm(const Value& settings, NodeId input) {
    Params().assign(settings);
    return append(make_batch_norm(graph_, input));
  }

  NodeId lower_layer_norm(const Value& settings, NodeId input) {
    Params().assign(settings);
    return append(make_layer_norm(graph_, input));
  }

  NodeId lower_relu(const Value& settings, NodeId input) {
    Params().assign(settings);
    return append(make_elementwise(graph_, input, OpType::relu));
  }

  NodeId lower_dropout(const Value& settings, NodeId input) {
    Node node = make_elementwise(graph_, input, OpType::dropout);
    node.dropout_rate = 0.5;
    node.random_stream = random_stream_;
    Params params;
    params.add("rate", node.dropout_rate, "Fraction of the values that training sets to zero.").range(0, 0.95);
    params.assign(settings);
    return append(std::move(node));
  }

  template <OpType Op>
  NodeId lower_recurrent(const Value& settings, NodeId input) {
    int unit_count = 128;
    Params params;
    params.add("units", unit_count, "Cells in each direction.").range(1, 4096);
    params.assign(settings);
    return append(make_recurrent(graph_, input, Op, unit_count));
  }

  NodeId lower_linear(const Value& settings, NodeId input) {
    int unit_count = 0;
    Params params;
    params.add("units", unit_count, "Outputs; 0 for one per class.").range(0, 65536);
    params.assign(settings);
    return append(make_linear(graph_, input, unit_count > 0 ? unit_count : architecture_.class_count));
  }

  NodeId lower_self_attention(const Value& settings, NodeId input) {
    int head_count = 4;
    Params params;
    params.add("heads", head_count, "The number of attention heads.").range(1, 64);
    params.assign(settings);
    return append(make_attention(graph_, input, head_count));
  }

  // He et al., 2016.
  NodeId lower_residual(const Value& settings, NodeId input) {
    Value layers = Layers();
    Params params;
    params.add("layers", layers, "The layers whose output is added to their input.");
    params.assign(settings);
    const NodeId body = lower_branch(1, layers, input);
    const Size channel_count = graph_.nodes[body].shape.channel_count;
    const NodeId shortcut = channel_count == graph_.nodes[input].shape.channel_count
                                ? input
                                : lower_branch(0, Layers{declare_conv(channel_count, 1)}, input);
    return append(make_join(graph_, {shortcut, body}, OpType::add));
  }

  NodeId lower_branches(const Value& settings, NodeId input) {
    Value branches = Layers();
    Params params;
    params.add("branches", branches, "Lists of layers with the same input, whose output channels are concatenated.");
    params.assign(settings);
    std::vector<NodeId> outputs;
    for (const Value& layers : branches.items()) {
      if (layers.kind() != MIDAD_LIST) throw Error("each of \"branches\" must be a list of layers");
      outputs.push_back(lower_branch(static_cast<int>(outputs.size()), layers, input));
    }
    return append(make_join(graph_, outputs, OpType::concat));
  }

  // Huang et al., 2017.
  NodeId lower_dense_block(const Value& settings, NodeId input) {
    int depth = 3, growth = 32;
    Params params;
    params.add("depth", depth, "Convolutions, each of which reads the input and all earlier outputs.").range(1, 32);
    params.add("growth", growth, "Output channels of each convolution.").range(1, 256);
    params.assign(settings);
    const Value layer = declare_layer("branches")
                            .set("branches", Layers{Layers(), Layers{declare_conv(growth, 3), "batch_norm", "relu"}});
    return lower_list(Layers(static_cast<size_t>(depth), layer), input);
  }

  // The spatial branch of BAM (Park et al., 2018).
  NodeId lower_spatial_attention(const Value& settings, NodeId input) {
    int filter_count = 16;
    Params params;
    params.add("filters", filter_count, "Hidden channels from which each pixel's weight is computed.").range(1, 256);
    params.assign(settings);
    const NodeId logits = lower_branch(1, Layers{declare_conv(filter_count, 1), "relu", declare_conv(1, 3)}, input);
    return append(make_join(graph_, {input, logits}, OpType::gate));
  }

  // A pre-normalisation encoder (Xiong et al., 2020).
  NodeId lower_transformer(const Value& settings, NodeId input) {
    int unit_count = 128, depth = 2, head_count = 4, hidden_size = 256;
    double dropout_rate = 0.1;
    Params params;
    params.add("units", unit_count, "Features of each frame.").range(1, 4096);
    params.add("depth", depth, "Pairs of an attention and a feed-forward layer.").range(1, 32);
    params.add("heads", head_count, "The number of attention heads.").range(1, 64);
    params.add("hidden", hidden_size, "Hidden units of the feed-forward layers.").range(1, 16384);
    params.add("dropout", dropout_rate, "Fraction of each layer's output that training sets to zero.").range(0, 0.95);
    params.assign(settings);
    if (unit_count % head_count != 0) throw Error(R"("units" must be a multiple of "heads")");
    const Value dropout = declare_layer("dropout").set("rate", dropout_rate),
                attention = declare_layer("self_attention").set("heads", head_count),
                projection = declare_linear(unit_count);
    Layers layers{projection};
    for (int i = 0; i < depth; ++i) {
      layers.push_back(
          declare_residual({"layer_norm", declare_linear(3 * unit_count), attention, projection, dropout}));
      layers.push_back(declare_residual({"layer_norm", declare_linear(hidden_size), "relu", projection, dropout}));
    }
    layers.emplace_back("layer_norm");
    return lower_list(layers, input);
  }

  const Architecture& architecture_;
  Graph& graph_;
  std::vector<int> path_, random_stream_;
};

}  // namespace

std::string format_layer_path(std::span<const int> layer_path) {
  std::string prefix;
  for (const int index : layer_path) prefix += std::to_string(index) + ".";
  return prefix;
}

Graph lower_layers(const Architecture& architecture) {
  if (architecture.imported_graph) return resize_output_layer(*architecture.imported_graph, architecture.class_count);
  if (architecture.layers.items().empty()) throw Error("\"layers\" is empty");
  Graph graph(architecture.input_shape);
  graph.outputs = {LayerLowering(architecture, graph).lower_list(architecture.layers, 0)};
  return graph;
}

}  // namespace midad::neural
