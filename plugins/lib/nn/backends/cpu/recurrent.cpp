// The bidirectional LSTM and GRU. One product projects the inputs of all steps and both directions. The recurrence then
// runs on groups of lines, which share each load of the recurrent weights.
#include "lib/nn/backends/cpu/linear.hpp"

namespace midad::neural::cpu {
namespace {

/// Lines that run together in one direction, in order of decreasing width.
struct LineGroup {
  const Activations& batch;
  std::span<const size_t> lines;
  Size direction;

  Size get_step_count() const { return batch.get_width(lines[0]); }
  Size count_active_lines(Size step) const {
    return std::ranges::count_if(lines, [&](size_t line) { return batch.get_width(line) > step; });
  }
  /// The index of a member's step in an array of [column][direction].
  Size get_index(Size member, Size step) const {
    const size_t line = lines[static_cast<size_t>(member)];
    return 2 * (direction == 0 ? batch.line_starts[line] + step : batch.line_starts[line + 1] - 1 - step) + direction;
  }
};

template <class Body>
void for_each_group(const Activations& batch, const Body& body) {
  constexpr size_t max_group_size = 6;
  std::vector<size_t> order(batch.get_line_count());
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::sort(order, std::greater(), [&](size_t line) { return batch.get_width(line); });
  const size_t group_count = (order.size() + max_group_size - 1) / max_group_size;
  parallel_for(2 * group_count, [&](size_t task) {
    const size_t group = task % group_count;
    const size_t begin = group * order.size() / group_count, end = (group + 1) * order.size() / group_count;
    body(LineGroup{batch, std::span(order).subspan(begin, end - begin), static_cast<Size>(task / group_count)});
  });
}

float* get_zeroed_scratch(Size count) {
  thread_local Buffer buffer;
  std::fill_n(buffer.resize(count), count, 0.0F);
  return buffer.data();
}

void sum_rows(const float* rows, Size row_count, std::vector<float>& sums) {
  std::ranges::fill(sums, 0.0F);
  for (Size row = 0; row < row_count; ++row)
    kernels::add_arrays(sums.data(), rows + row * std::ssize(sums), std::ssize(sums), false, sums.data());
}

class RecurrentKernel : public WeightedKernel {
 public:
  explicit RecurrentKernel(Node& node)
      : WeightedKernel(node),
        recurrent_(node.parameters[2]),
        recurrent_bias_(node.parameters.size() > 3 ? &node.parameters[3] : nullptr),
        unit_count_(recurrent_.shape[1]),
        gate_size_(recurrent_.shape[2]),
        is_gru_(node.op == OpType::gru) {}

  void pack_weights(bool is_training) override {
    WeightedKernel::pack_weights(is_training);
    for (size_t direction = 0; direction < 2; ++direction) {
      const kernels::MatrixView matrix{
          recurrent_.values.data() + static_cast<Size>(direction) * unit_count_ * gate_size_, gate_size_};
      packed_[direction].pack(matrix, unit_count_, gate_size_, node_.input_range > 0 ? 1 : 0);
      if (is_training) packed_transposes_[direction].pack(matrix.transpose(), gate_size_, unit_count_);
    }
  }

  void infer(Operands inputs, const Activations& output) const override {
    thread_local Buffer state;
    run_forward(inputs[0], output, state.resize(output.size() + output.get_column_count() * output_size_), false);
  }
  void forward(Operands inputs, const Activations& output, Random) override {
    run_forward(inputs[0], output, output.data + output.size(), true);
  }

  void backward(const GradientOperands& operands) override {
    const Activations& output = operands.output;
    const Size column_count = output.get_column_count();
    thread_local Buffer hidden_buffer;
    float* const previous_hidden = hidden_buffer.resize(output.size());
    for_each_group(output, [&](const LineGroup& group) {
      backpropagate_steps(group, output, operands.output_gradient.data, previous_hidden);
    });
    float *const cells = output.data + output.size(), *const gate_gradients = cells + output.size();
    backpropagate_projection(operands.inputs[0].data, nullptr, column_count, gate_gradients,
                             operands.input_gradient.data);
    if (!recurrent_.is_trainable()) return;
    convert_to_recurrent_gradient(2 * column_count, gate_gradients, cells);
    if (recurrent_bias_) sum_rows(gate_gradients, column_count, recurrent_bias_->gradient);
    for (Size direction = 0; direction < 2; ++direction) {
      compute_weight_gradient({previous_hidden + direction * unit_count_, 2 * unit_count_},
                              {gate_gradients + direction * gate_size_, 2 * gate_size_}, column_count, unit_count_,
                              gate_size_, recurrent_.gradient.data() + direction * unit_count_ * gate_size_);
    }
  }

 private:
  /// Converts the gradients of the input projections of `step_count` steps to those of their recurrent products. They
  /// differ only in a GRU's candidate.
  void convert_to_recurrent_gradient(Size step_count, float* gates, const float* cells) const {
    if (is_gru_) kernels::copy_rows(cells, unit_count_, step_count, unit_count_, gates + 2 * unit_count_, gate_size_);
  }

  /// `state` receives all cells, and then all gates. Both are stored as [column][direction].
  void run_forward(const Activations& input, const Activations& output, float* state, bool is_training) const {
    float *const cells = state, *const gates = cells + output.size();
    const auto compute_step = is_gru_ ? kernels::compute_gru_step : kernels::compute_lstm_step;
    project(input.data, input.get_column_count(), gates);
    for_each_group(input, [&](const LineGroup& group) {
      const Size line_count = std::ssize(group.lines);
      float* const zeros = get_zeroed_scratch(unit_count_ + line_count * (unit_count_ + gate_size_));
      float *const hidden = zeros + unit_count_, *const recurrent = hidden + line_count * unit_count_;
      for (Size step = 0; step < group.get_step_count(); ++step) {
        const Size active_count = group.count_active_lines(step);
        packed_[static_cast<size_t>(group.direction)].multiply(
            hidden, active_count, recurrent,
            recurrent_bias_ ? recurrent_bias_->values.data() + group.direction * gate_size_ : nullptr);
        for (Size i = 0; i < active_count; ++i) {
          const Size index = group.get_index(i, step);
          // Inference needs only the latest cell of each line.
          const auto get_cell = [&](Size cell_step) {
            return cells + group.get_index(i, is_training ? cell_step : 0) * unit_count_;
          };
          compute_step({unit_count_, gates + index * gate_size_, recurrent + i * gate_size_,
                        step == 0 ? zeros : get_cell(step - 1), get_cell(step), hidden + i * unit_count_, is_training,
                        gates + group.get_index(i, step + 1) * gate_size_});
          std::copy_n(hidden + i * unit_count_, unit_count_, output.data + index * unit_count_);
        }
      }
    });
  }

  /// Replaces the saved gates by their gradients, and stores each step's previous hidden state in `previous_hidden`.
  void backpropagate_steps(const LineGroup& group, const Activations& output, const float* output_gradient,
                           float* previous_hidden) const {
    const auto compute_step_gradient =
        is_gru_ ? kernels::compute_gru_step_gradient : kernels::compute_lstm_step_gradient;
    const Size line_count = std::ssize(group.lines);
    float* const zeros = get_zeroed_scratch(unit_count_ + line_count * (2 * unit_count_ + gate_size_));
    float* const hidden_gradients = zeros + unit_count_;
    float* const state_gradients = hidden_gradients + line_count * unit_count_;
    float* const gate_gradients = state_gradients + line_count * unit_count_;
    float *const cells = output.data + output.size(), *const gates = cells + output.size();
    for (Size step = group.get_step_count() - 1; step >= 0; --step) {
      const Size active_count = group.count_active_lines(step);
      for (Size i = 0; i < active_count; ++i) {
        const Size index = group.get_index(i, step), previous_index = group.get_index(i, step - 1);
        const auto get_previous = [&](const float* values) {
          return step == 0 ? zeros : values + previous_index * unit_count_;
        };
        float* const step_gates = gates + index * gate_size_;
        for (Size offset = 0; offset < gate_size_; offset += 16)
          __builtin_prefetch(gates + previous_index * gate_size_ + offset, 0, 2);
        compute_step_gradient({unit_count_, step_gates, get_previous(cells), get_previous(output.data),
                               cells + index * unit_count_, output_gradient + index * unit_count_,
                               hidden_gradients + i * unit_count_, state_gradients + i * unit_count_});
        std::copy_n(step_gates, gate_size_, gate_gradients + i * gate_size_);
        convert_to_recurrent_gradient(1, gate_gradients + i * gate_size_, cells + index * unit_count_);
        std::copy_n(get_previous(output.data), unit_count_, previous_hidden + index * unit_count_);
      }
      packed_transposes_[static_cast<size_t>(group.direction)].multiply(gate_gradients, active_count, hidden_gradients);
    }
  }

  Parameter& recurrent_;
  Parameter* const recurrent_bias_;    ///< Or null.
  const Size unit_count_, gate_size_;  ///< Of one direction.
  const bool is_gru_;
  std::array<PackedMatrix, 2> packed_, packed_transposes_;
};

}  // namespace

std::unique_ptr<Kernel> create_recurrent(Node& node, Shape) { return std::make_unique<RecurrentKernel>(node); }

}  // namespace midad::neural::cpu
