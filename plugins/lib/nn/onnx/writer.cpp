#include "lib/nn/onnx/writer.hpp"

#include <onnx/onnx_pb.h>

namespace midad::neural {
namespace {

constexpr int ir_version = 8, opset_version = 17;

void declare_value(onnx::ValueInfoProto& value, const std::string& name, const OnnxWriter::Dimensions& dimensions) {
  value.set_name(name);
  auto& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx::TensorProto::FLOAT);
  for (const auto& size : dimensions) {
    auto& dimension = *type.mutable_shape()->add_dim();
    size.index() == 0 ? dimension.set_dim_value(std::get<0>(size)) : dimension.set_dim_param(std::get<1>(size));
  }
}

}  // namespace

OnnxWriter::OnnxWriter(const std::string& input, const Dimensions& input_shape)
    : model_(std::make_unique<onnx::ModelProto>()) {
  model_->set_ir_version(ir_version);
  model_->set_producer_name("midad");
  model_->add_opset_import()->set_version(opset_version);
  model_->mutable_graph()->set_name("network");
  declare_value(*model_->mutable_graph()->add_input(), input, input_shape);
}

OnnxWriter::~OnnxWriter() = default;

std::string OnnxWriter::add_constant(const Integers& shape, int type, std::span<const std::byte> bytes) {
  onnx::TensorProto& tensor = *model_->mutable_graph()->add_initializer();
  tensor.set_name("constant_" + std::to_string(model_->graph().initializer_size()));
  for (const int64_t size : shape) tensor.add_dims(size);
  tensor.set_data_type(type);
  tensor.set_raw_data(bytes.data(), bytes.size());
  return tensor.name();
}

std::string OnnxWriter::add_floats(const Integers& shape, std::span<const float> values) {
  return add_constant(shape, onnx::TensorProto::FLOAT, std::as_bytes(values));
}

std::string OnnxWriter::add_integers(const Integers& values) {
  return add_constant({std::ssize(values)}, onnx::TensorProto::INT64, std::as_bytes(std::span(values)));
}

std::string OnnxWriter::add_scalar(int64_t value) {
  return add_constant({}, onnx::TensorProto::INT64, std::as_bytes(std::span(&value, 1)));
}

std::string OnnxWriter::add_node(const std::string& op_type, const std::vector<std::string>& inputs,
                                 const Attributes& attributes, const std::string& output) {
  onnx::NodeProto& node = *model_->mutable_graph()->add_node();
  node.set_op_type(op_type);
  node.set_name(op_type + "_" + std::to_string(model_->graph().node_size()));
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output.empty() ? node.name() + "_out" : output);
  for (const auto& [name, value] : attributes) {
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      attribute.set_type(onnx::AttributeProto::INT);
      attribute.set_i(*integer);
    } else if (const auto* number = std::get_if<float>(&value)) {
      attribute.set_type(onnx::AttributeProto::FLOAT);
      attribute.set_f(*number);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      attribute.set_type(onnx::AttributeProto::STRING);
      attribute.set_s(*text);
    } else {
      attribute.set_type(onnx::AttributeProto::INTS);
      for (const int64_t item : std::get<Integers>(value)) attribute.add_ints(item);
    }
  }
  return node.output(0);
}

std::string OnnxWriter::serialize(const std::string& output, const Dimensions& output_shape,
                                  const std::map<std::string, std::string>& metadata) {
  declare_value(*model_->mutable_graph()->add_output(), output, output_shape);
  for (const auto& [key, value] : metadata) {
    onnx::StringStringEntryProto& entry = *model_->add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  return model_->SerializeAsString();
}

}  // namespace midad::neural
