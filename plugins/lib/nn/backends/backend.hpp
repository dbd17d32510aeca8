// A back end is a table with a kernel for each operator.
#pragma once

#include <map>
#include <memory>
#include <midad/random.hpp>

#include "lib/nn/graph/graph.hpp"

namespace midad::neural {

/// A view of a tensor: a batch of lines, stored as [x][y][channel]. There is no padding between lines, and each
/// operator treats the ends of a line as borders.
struct Activations {
  Shape shape;
  std::span<const Size> line_starts;  ///< The first column of each line, and the total column count.
  float* data = nullptr;

  size_t get_line_count() const { return line_starts.size() - 1; }
  Size get_width(size_t line) const { return line_starts[line + 1] - line_starts[line]; }
  Size get_column_count() const { return line_starts.back(); }
  Size get_pixel_count() const { return get_column_count() * shape.height; }
  Size size() const { return get_column_count() * shape.size(); }
  float* get_column(Size x) const { return data + x * shape.size(); }
  float* get_line(size_t line) const { return get_column(line_starts[line]); }
};

using Operands = std::span<const Activations>;

/// The tensors of a backward pass. `data` is null in those that the operator's traits do not request, and in
/// `input_gradient` if it is not required.
struct GradientOperands {
  Operands inputs;
  Activations output, output_gradient, input_gradient;
  size_t input_index;
};

/// Executes one node. The result for a line must depend on neither the other lines nor the thread count, except
/// through a batch norm in training.
class Kernel {
 public:
  explicit Kernel(Node& node) : node_(node) {}
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  /// Converts the node's parameters to the back end's layout. Called whenever they have changed. Afterwards, the
  /// kernel does not read the values of parameters with the role `weight`.
  virtual void pack_weights(bool /*is_training*/) {}
  /// Thread-safe.
  virtual void infer(Operands inputs, const Activations& output) const = 0;
  /// As `infer`, in training mode. Idempotent, since checkpointing repeats it.
  virtual void forward(Operands inputs, const Activations& output, Random /*random*/) { infer(inputs, output); }
  /// Sets the gradient of one input and, if the node is trainable, those of its parameters.
  virtual void backward(const GradientOperands& operands) = 0;

 protected:
  Node& node_;
};

/// `input_shape` is that of the first input.
using KernelFactory = std::unique_ptr<Kernel> (*)(Node& node, Shape input_shape);
using Backend = std::map<OpType, KernelFactory>;

const Backend& get_cpu_backend();

}  // namespace midad::neural
