#include "lib/nn/onnx/reader.hpp"

#include <onnx/onnx_pb.h>

#include <charconv>
#include <cstring>

#include "lib/nn/backends/cpu/simd/kernels.hpp"

namespace midad::neural {
namespace {

using onnx::TensorProto;

constexpr int max_node_count = 10'000;

onnx::ModelProto parse_model(std::string_view bytes) {
  onnx::ModelProto model;
  if (bytes.size() > INT_MAX || !model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      !model.has_graph())
    throw Error("the file is no ONNX model: protobuf parsing failed");
  if (model.graph().node_size() > max_node_count)
    throw Error("the ONNX graph has more than " + std::to_string(max_node_count) + " nodes", MIDAD_LIMIT_EXCEEDED);
  return model;
}

size_t get_element_size(const TensorProto& tensor) {
  switch (tensor.data_type()) {
    case TensorProto::DOUBLE:
    case TensorProto::INT64:
      return 8;
    case TensorProto::FLOAT:
    case TensorProto::INT32:
      return 4;
    case TensorProto::FLOAT16:
      return 2;
    case TensorProto::INT8:
    case TensorProto::UINT8:
    case TensorProto::BOOL:
      return 1;
    default:
      throw UnsupportedOnnx("the element type " + std::to_string(tensor.data_type()) + " of the tensor \"" +
                            tensor.name() + "\" is not supported");
  }
}

template <class T>
std::vector<T> copy_raw_data(const std::string& bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  std::copy_n(bytes.data(), values.size() * sizeof(T), reinterpret_cast<char*>(values.data()));
  return values;
}

/// From the tensor's raw data if it has any, or else from the typed `field`.
template <class T, class Field>
std::vector<T> read_elements(const TensorProto& tensor, const Field& field) {
  return tensor.has_raw_data() ? copy_raw_data<T>(tensor.raw_data()) : std::vector<T>(field.begin(), field.end());
}

template <class Range>
std::vector<float> convert_to_floats(const Range& range) {
  return {range.begin(), range.end()};
}

std::vector<float> read_values(const TensorProto& tensor) {
  switch (tensor.data_type()) {
    case TensorProto::FLOAT:
      return read_elements<float>(tensor, tensor.float_data());
    case TensorProto::DOUBLE:
      return convert_to_floats(read_elements<double>(tensor, tensor.double_data()));
    case TensorProto::INT64:
      return convert_to_floats(read_elements<int64_t>(tensor, tensor.int64_data()));
    case TensorProto::INT32:
      return convert_to_floats(read_elements<int32_t>(tensor, tensor.int32_data()));
    case TensorProto::INT8:
      return convert_to_floats(read_elements<int8_t>(tensor, tensor.int32_data()));
    case TensorProto::FLOAT16: {
      const auto halves = read_elements<uint16_t>(tensor, tensor.int32_data());
      std::vector<float> values(halves.size());
      kernels::convert_from_fp16(halves.data(), std::ssize(halves), values.data());
      return values;
    }
    default:
      return convert_to_floats(read_elements<uint8_t>(tensor, tensor.int32_data()));
  }
}

OnnxTensor convert_tensor(const TensorProto& tensor) {
  if (tensor.data_location() == TensorProto::EXTERNAL)
    throw Error("the tensor \"" + tensor.name() + "\" is in an external file that was not loaded");
  static_cast<void>(get_element_size(tensor));
  const bool is_float = tensor.data_type() == TensorProto::FLOAT || tensor.data_type() == TensorProto::DOUBLE ||
                        tensor.data_type() == TensorProto::FLOAT16;
  return reshape_tensor({{}, read_values(tensor), !is_float}, {tensor.dims().begin(), tensor.dims().end()});
}

bool is_default_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

OnnxNode convert_node(const onnx::NodeProto& proto) {
  OnnxNode node{(is_default_domain(proto.domain()) ? "" : proto.domain() + ".") + proto.op_type(),
                proto.name(),
                {proto.input().begin(), proto.input().end()},
                {proto.output().begin(), proto.output().end()},
                {},
                {}};
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    const std::string& name = attribute.name();
    switch (attribute.type()) {
      case onnx::AttributeProto::FLOAT:
        node.numeric_attributes[name] = {{}, {attribute.f()}};
        break;
      case onnx::AttributeProto::INT:
        node.numeric_attributes[name] = {{}, {static_cast<float>(attribute.i())}, true};
        break;
      case onnx::AttributeProto::FLOATS:
        node.numeric_attributes[name] = {{attribute.floats_size()}, convert_to_floats(attribute.floats())};
        break;
      case onnx::AttributeProto::INTS:
        node.numeric_attributes[name] = {{attribute.ints_size()}, convert_to_floats(attribute.ints()), true};
        break;
      case onnx::AttributeProto::TENSOR:
        node.numeric_attributes[name] = convert_tensor(attribute.t());
        break;
      default:
        std::string& text = node.text_attributes[name] = attribute.s();
        for (const std::string& item : attribute.strings()) text += (text.empty() ? "" : ",") + item;
    }
  }
  return node;
}

/// PyTorch exports `squeeze` as an If between Squeeze and Identity. Such branches are inlined before the If, whose
/// inputs become the condition and the branches' outputs.
void append_node(const onnx::NodeProto& proto, std::vector<OnnxNode>& nodes) {
  const auto is_trivial = [](const onnx::NodeProto& inner) {
    return inner.op_type() == "Constant" || inner.op_type() == "Identity" || inner.op_type() == "Squeeze";
  };
  OnnxNode node = convert_node(proto);
  for (const char* name : {"then_branch", "else_branch"}) {
    const auto branch =
        std::ranges::find_if(proto.attribute(), [&](const auto& attribute) { return attribute.name() == name; });
    if (node.op_type != "If" || branch == proto.attribute().end()) break;
    const onnx::GraphProto& graph = branch->g();
    if (graph.output_size() != 1 || graph.node_size() > 2 || graph.initializer_size() > 0 ||
        !std::ranges::all_of(graph.node(), is_trivial))
      break;
    // Both branches may use the same names.
    std::map<std::string, std::string> local_names;
    const auto rename = [&](const std::string& value) {
      return local_names.contains(value) ? local_names[value] : value;
    };
    for (const onnx::NodeProto& inner_proto : graph.node()) {
      OnnxNode& inner = nodes.emplace_back(convert_node(inner_proto));
      for (std::string& input : inner.inputs) input = rename(input);
      for (std::string& output : inner.outputs) {
        std::string& local_name = local_names[output];
        output += "/" + std::to_string(nodes.size());
        local_name = output;
      }
    }
    node.inputs.push_back(rename(graph.output(0).name()));
  }
  nodes.push_back(std::move(node));
}

void embed_tensor(TensorProto& tensor, const ExternalDataReader& read_data) {
  std::string location;
  size_t offset = 0;
  for (const auto& entry : tensor.external_data()) {
    const std::string& value = entry.value();
    if (entry.key() == "location") location = value;
    if (entry.key() == "offset" && std::from_chars(value.data(), value.data() + value.size(), offset).ec != std::errc())
      throw Error("the tensor \"" + tensor.name() + "\" has the invalid external offset \"" + value + "\"");
  }
  const auto count = static_cast<size_t>(count_elements(Integers(tensor.dims().begin(), tensor.dims().end())));
  tensor.set_raw_data(read_data(location, offset, count * get_element_size(tensor)));
  tensor.clear_external_data();
  tensor.clear_data_location();
}

}  // namespace

OnnxModel parse_onnx(std::string_view bytes) {
  const onnx::ModelProto proto = parse_model(bytes);
  const onnx::GraphProto& graph = proto.graph();
  OnnxModel model;
  for (const auto& opset : proto.opset_import()) {
    if (is_default_domain(opset.domain())) model.opset_version = opset.version();
  }
  for (const auto& entry : proto.metadata_props()) model.metadata[entry.key()] = entry.value();
  for (const TensorProto& tensor : graph.initializer()) model.initializers[tensor.name()] = convert_tensor(tensor);
  size_t input_count = 0;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (model.initializers.contains(input.name()) || ++input_count > 1) continue;
    model.input_name = input.name();
    for (const auto& dimension : input.type().tensor_type().shape().dim())
      model.input_shape.push_back(dimension.dim_value() > 0 ? dimension.dim_value() : -1);
  }
  if (input_count != 1)
    throw Error("the model has " + std::to_string(input_count) + " inputs, but must have one input");
  if (graph.output().empty()) throw Error("the model has no output");
  model.output_name = graph.output(0).name();
  for (const onnx::NodeProto& node : graph.node()) append_node(node, model.nodes);
  return model;
}

std::optional<std::string> embed_external_data(std::string_view bytes, const ExternalDataReader& read_data) {
  constexpr size_t max_embedded_size = size_t{1} << 30;
  // Every external tensor has an entry with this key.
  if (!bytes.contains("location")) return std::nullopt;
  onnx::ModelProto model = parse_model(bytes);
  std::vector<TensorProto*> tensors;
  for (TensorProto& tensor : *model.mutable_graph()->mutable_initializer()) tensors.push_back(&tensor);
  for (onnx::NodeProto& node : *model.mutable_graph()->mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) tensors.push_back(attribute.mutable_t());
    }
  }
  std::erase_if(tensors, [](const TensorProto* tensor) { return tensor->data_location() != TensorProto::EXTERNAL; });
  if (tensors.empty()) return std::nullopt;
  size_t total_size = 0;
  for (TensorProto* tensor : tensors) {
    embed_tensor(*tensor, [&](const std::string& location, size_t offset, size_t length) {
      total_size += length;
      if (total_size > max_embedded_size)
        throw Error("the model's external tensors exceed 1 GiB", MIDAD_LIMIT_EXCEEDED);
      return read_data(location, offset, length);
    });
  }
  return model.SerializeAsString();
}

}  // namespace midad::neural
