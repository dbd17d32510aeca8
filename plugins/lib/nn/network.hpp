// A graph with its weights, compiled for inference or for training.
#pragma once

#include "lib/nn/executor.hpp"
#include "lib/nn/ops/layer_list.hpp"
#include "lib/nn/passes/gradients.hpp"

namespace midad::neural {

/// One sample: `width` columns of the network's input shape.
struct Input {
  Size width = 0;
  std::vector<float> values;
  std::vector<float> targets = {};  ///< Dense targets, for an objective that needs more than labels.
};

class Network {
 public:
  /// Validates the architecture, and allocates no weights.
  explicit Network(const Architecture& architecture);
  explicit Network(Graph graph, Size min_input_width = 1, float padding_value = 0);

  Graph& get_graph() { return graph_; }
  const Graph& get_graph() const { return graph_; }
  Shape get_output_shape() const { return graph_.nodes[graph_.outputs[0]].shape; }
  /// The output's width for an input of `width`.
  Size get_frame_count(Size width) const;

  /// In the order of their layers. An auxiliary head's come last.
  std::vector<Parameter*> get_parameters();
  void load_weights(const Value& weights);
  /// A record of FP32 tensors, with names such as "3.weights". Not available after `compile_for_inference`.
  Value get_weights();

  /// Adds a second output: a linear layer on the input of the first layer that contains recurrence or attention. It is
  /// not part of `get_weights`. Returns its node, or `no_node` if no layer precedes that one.
  NodeId add_auxiliary_head();

  // Call only one of these, once.
  /// Uses the values in the graph if `weights` is nothing.
  void compile_for_inference(const Value& weights);
  /// Initialises the parameters from `random` if `weights` is nothing.
  void compile_for_training(const Value& weights, const ActivationMemoryOptions& options, const Random& random);
  /// Call it after changing trainable parameters.
  void pack_weights();

  /// Thread-safe. The result is valid until the calling thread's next call on any network.
  Activations infer(std::span<const Input> inputs, const Executor::Observer& observer = {}) const;

  /// A forward pass in training mode. Write the gradient of each output before calling `backward`.
  void forward(std::span<const Input> inputs, const Random& random);
  Activations get_output(size_t index) { return executor_.get_tensor(workspace_, graph_.outputs[index]); }
  Activations get_output_gradient(size_t index) {
    return executor_.get_tensor(workspace_, schedule_.output_gradients[index]);
  }
  /// Sets the gradient of every trainable parameter.
  void backward();
  /// The bytes of activations and gradients in the last `forward` and `backward`.
  Size get_training_memory() const { return workspace_.plan.get_arena_size() * Size{sizeof(float)}; }

 private:
  bool is_auxiliary(const Node& node) const;
  /// Plans the memory of a batch, and copies `inputs` into it.
  void load_batch(std::span<const Input> inputs, std::span<const NodeId> order, Workspace& workspace) const;

  Graph graph_;
  Size min_input_width_;  ///< A narrower input is padded, so that it yields a frame.
  float padding_value_;
  Executor executor_;
  std::vector<NodeId> inference_order_;
  TrainingSchedule schedule_;
  Workspace workspace_;
  Random step_random_{0};
};

}  // namespace midad::neural
