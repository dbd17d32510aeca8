#include "lib/nn/onnx/import.hpp"

#include <deque>
#include <set>

#include "lib/nn/onnx/tracer.hpp"
#include "lib/nn/ops/layer_list.hpp"
#include "lib/nn/passes/fusion.hpp"

namespace midad::neural {
namespace {

OnnxOperators get_operators() {
  OnnxOperators operators = get_shape_operators();
  operators.merge(get_arithmetic_operators());
  operators.merge(get_image_operators());
  operators.merge(get_sequence_operators());
  // The reader has appended the outputs of both branches to the inputs.
  operators["If"] = wrap_operator([](const OnnxCall& call) {
    require_support(call.inputs.size() == 3, "a branch that does more than Squeeze");
    const Integers condition = call.get_constant(0).to_integers();
    if (condition.size() != 1) throw Error("the condition must be one value");
    return call.get_operand(condition[0] != 0 ? 1 : 2);
  });
  return operators;
}

std::string describe_node(const OnnxNode& node) {
  return "the ONNX operator " + node.op_type + " (node \"" + (node.name.empty() ? node.outputs[0] : node.name) + "\")";
}

/// ONNX requires the nodes in topological order, so a cycle shows as a value that is read before it is defined.
void check_topological_order(const OnnxModel& model) {
  std::set<std::string_view> defined{model.input_name, ""};
  for (const auto& [name, tensor] : model.initializers) defined.insert(name);
  for (const OnnxNode& node : model.nodes) {
    if (node.outputs.empty()) throw Error("a node of the ONNX operator " + node.op_type + " has no output");
    for (const std::string& input : node.inputs) {
      if (!defined.contains(input))
        throw Error(describe_node(node) + " reads \"" + input +
                    "\" before it is defined; the graph is cyclic or unsorted");
    }
    for (const std::string& output : node.outputs) {
      if (!defined.insert(output).second && !output.empty())
        throw Error("the ONNX value \"" + output + "\" is defined twice");
    }
  }
  if (model.output_name.empty() || !defined.contains(model.output_name))
    throw Error("the ONNX output \"" + model.output_name + "\" is not defined");
}

/// Removes the nodes that the output does not depend on. Returns the read count of each value.
std::map<std::string, size_t> remove_unused_nodes(OnnxModel& model) {
  std::map<std::string, size_t> read_counts{{model.output_name, 1}};
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](const std::string& name) { return read_counts.contains(name); })) {
      node->outputs.clear();
      continue;
    }
    for (const std::string& input : node->inputs) {
      if (!input.empty()) ++read_counts[input];
    }
  }
  std::erase_if(model.nodes, [](const OnnxNode& node) { return node.outputs.empty(); });
  return read_counts;
}

void check_operators(const OnnxModel& model, const OnnxOperators& operators) {
  constexpr int64_t min_opset_version = 7;
  require_support(model.opset_version >= min_opset_version, "an ONNX opset before 7");
  std::set<std::string> missing;
  for (const OnnxNode& node : model.nodes) {
    if (!operators.contains(node.op_type)) missing.insert(node.op_type);
  }
  std::string names;
  for (const std::string& name : missing) names += (names.empty() ? "" : ", ") + name;
  if (!missing.empty()) throw UnsupportedOnnx("these ONNX operators are not supported: " + names);
}

/// Evaluates a node whose result is a constant that may depend on the width, once for each probe width.
Traced trace_probes(const OnnxCall& call, const OnnxOperators::mapped_type& evaluate) {
  Traced result;
  for (const Size width : call.tracer.get_probe_widths()) {
    OnnxCall probe_call = call;
    probe_call.probe_width = width;
    std::deque<Traced> inputs;
    for (const Traced*& input : probe_call.inputs) {
      if (input && !input->probes.empty()) input = &inputs.emplace_back(input->probes[result.probes.size()]);
    }
    const OnnxTensor& tensor = result.probes.emplace_back(std::move(evaluate(probe_call).at(0).tensor));
    call.tracer.count_values(std::ssize(tensor.values));
    require_support(tensor.shape == result.probes[0].shape, "a constant whose shape depends on the width");
  }
  result.tensor = result.probes[0];
  bool depends_on_width = false;
  for (const OnnxTensor& probe : result.probes) {
    for (size_t i = 0; i < probe.values.size(); ++i) {
      if (probe.values[i] == result.tensor.values[i]) continue;
      result.tensor.values[i] = std::numeric_limits<float>::quiet_NaN();
      depends_on_width = true;
    }
  }
  if (!depends_on_width) result.probes.clear();
  return result;
}

std::vector<Traced> trace_node(const OnnxCall& call, const OnnxOperators& operators) {
  try {
    const auto& evaluate = operators.at(call.node.op_type);
    const bool is_shape_arithmetic =
        std::ranges::any_of(call.inputs, [](const Traced* input) { return input && !input->probes.empty(); }) &&
        std::ranges::all_of(call.inputs, [](const Traced* input) { return !input || input->is_constant(); });
    if (call.node.op_type == "Shape" || (is_shape_arithmetic && call.node.outputs.size() == 1))
      return {trace_probes(call, evaluate)};
    return evaluate(call);
  } catch (const UnsupportedOnnx& error) {
    throw UnsupportedOnnx(describe_node(call.node) + ": " + error.what());
  } catch (const Error& error) {
    throw Error(describe_node(call.node) + ": " + error.what(), error.code);
  }
}

}  // namespace

ImportedGraph import_onnx(OnnxModel model, const OnnxInput& input) {
  const OnnxOperators operators = get_operators();
  check_topological_order(model);
  std::map<std::string, size_t> read_counts = remove_unused_nodes(model);
  check_operators(model, operators);

  Integers shape = input.shape;
  const Size fixed_width =
      input.width_axis == no_axis ? 1 : std::exchange(shape[static_cast<size_t>(input.width_axis)], 1);
  Integers column_shape = shape;
  if (input.repeats_channel) column_shape[1] = 1;
  Tracer tracer({count_elements(column_shape), 1}, std::max<Size>(fixed_width, 0));
  std::map<std::string, Traced> values;
  for (auto& [name, tensor] : model.initializers) values[name] = {std::move(tensor)};
  Traced& model_input = values[model.input_name] =
      tracer.apply_affine(make_view(0, column_shape, input.width_axis), {{}, {input.scale}}, {{}, {input.shift}});
  model_input.tensor = broadcast_tensor(model_input.tensor, shape);

  for (const OnnxNode& node : model.nodes) {
    OnnxCall call{tracer, node, model.opset_version, {}};
    for (const std::string& name : node.inputs) call.inputs.push_back(name.empty() ? nullptr : &values.at(name));
    std::vector<Traced> outputs = trace_node(call, operators);
    for (const Traced& output : outputs) tracer.count_values(std::ssize(output.tensor.values));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!read_counts.contains(node.outputs[i])) continue;
      if (i >= outputs.size())
        throw UnsupportedOnnx(describe_node(node) + ": output " + std::to_string(i) + " is not supported");
      values[node.outputs[i]] = std::move(outputs[i]);
    }
    for (const std::string& name : node.inputs) {
      if (!name.empty() && --read_counts[name] == 0) values.erase(name);
    }
  }

  const Traced& output = values.at(model.output_name);
  require_support(output.node != no_node, "an output that is constant, or has two axes that depend on the width,");
  tracer.graph.outputs = {tracer.flatten(output)};
  simplify_imported_graph(tracer.graph);
  for (Node* node : tracer.graph.get_parameterized_nodes()) {
    for (Parameter& parameter : node->parameters) parameter.name.insert(0, format_layer_path(node->layer_path));
  }
  return {std::move(tracer.graph), output.tensor.shape, output.width_axis};
}

}  // namespace midad::neural
