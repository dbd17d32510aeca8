// One time step of an LSTM or a GRU, and its gradient.
#include "lib/nn/backends/cpu/simd/packets.hpp"

namespace midad::kernels {
namespace {

template <class P>
[[gnu::always_inline]] inline P load_input_projection(const CellStep& step, Size offset) {
  __builtin_prefetch(step.next_gates + offset, 0, 2);
  return load<P>(step.gates + offset);
}

/// Activates the gates from `first` to `end` in a loop of their own, whose iterations are short enough to overlap.
template <bool IsSigmoid>
[[gnu::always_inline]] inline void activate_gates(const CellStep& step, Size first, Size end, float* activations) {
  for_each_packet((end - first) * step.unit_count, [step, first, activations]<class P>(P, Size i) {
    const Size offset = first * step.unit_count + i;
    const P sum = load_input_projection<P>(step, offset) + load<P>(step.recurrent + offset);
    store(activations + offset, IsSigmoid ? compute_sigmoid(sum) : compute_tanh(sum));
  });
}

}  // namespace

// The lambdas capture `step` by value, so that the compiler need not assume that a store aliases its pointers.

[[gnu::flatten]] void compute_lstm_step(const CellStep& step) {
  float* const gates = step.saves_gates ? step.gates : step.recurrent;
  activate_gates<true>(step, 0, 2, gates);
  activate_gates<false>(step, 2, 3, gates);
  activate_gates<true>(step, 3, 4, gates);
  for_each_packet(step.unit_count, [step, gates]<class P>(P, Size u) {
    const auto load_gate = [&](Size gate) { return load<P>(gates + gate * step.unit_count + u); };
    const P input = load_gate(0), forget = load_gate(1), candidate = load_gate(2), output = load_gate(3);
    const P state = forget * load<P>(step.previous_cell + u) + input * candidate;
    store(step.cell + u, state);
    store<P>(step.hidden + u, output * compute_tanh(state));
  });
}

void compute_lstm_step_gradient(const CellStepGradient& step) {
  for_each_packet(step.unit_count, [step]<class P>(P, Size u) {
    const auto get_gate = [&](Size index) { return step.gates + index * step.unit_count + u; };
    const P input = load<P>(get_gate(0)), forget = load<P>(get_gate(1)), candidate = load<P>(get_gate(2)),
            output = load<P>(get_gate(3));
    const P cell_tanh = compute_tanh(load<P>(step.cell + u)),
            hidden_gradient = load<P>(step.output_gradient + u) + load<P>(step.recurrent_gradient + u);
    const P cell_gradient =
        load<P>(step.state_gradient + u) + hidden_gradient * output * (1.0F - cell_tanh * cell_tanh);
    store<P>(get_gate(0), cell_gradient * candidate * input * (1.0F - input));
    store<P>(get_gate(1), cell_gradient * load<P>(step.previous_cell + u) * forget * (1.0F - forget));
    store<P>(get_gate(2), cell_gradient * input * (1.0F - candidate * candidate));
    store<P>(get_gate(3), hidden_gradient * cell_tanh * output * (1.0F - output));
    store<P>(step.state_gradient + u, cell_gradient * forget);
  });
}

[[gnu::flatten]] void compute_gru_step(const CellStep& step) {
  float* const gates = step.saves_gates ? step.gates : step.recurrent;
  activate_gates<true>(step, 0, 2, gates);
  for_each_packet(step.unit_count, [step, gates]<class P>(P, Size u) {
    const Size offset = 2 * step.unit_count + u;
    const P update = load<P>(gates + u), reset = load<P>(gates + step.unit_count + u),
            recurrent = load<P>(step.recurrent + offset);
    const P candidate = compute_tanh<P>(load_input_projection<P>(step, offset) + reset * recurrent);
    if (step.saves_gates) {
      store(gates + offset, candidate);
      store(step.cell + u, recurrent);
    }
    store<P>(step.hidden + u, candidate + update * (load<P>(step.hidden + u) - candidate));
  });
}

void compute_gru_step_gradient(const CellStepGradient& step) {
  for_each_packet(step.unit_count, [step]<class P>(P, Size u) {
    const auto get_gate = [&](Size index) { return step.gates + index * step.unit_count + u; };
    const P update = load<P>(get_gate(0)), reset = load<P>(get_gate(1)), candidate = load<P>(get_gate(2));
    const P hidden_gradient =
        load<P>(step.output_gradient + u) + load<P>(step.recurrent_gradient + u) + load<P>(step.state_gradient + u);
    const P candidate_gradient = hidden_gradient * (1.0F - update) * (1.0F - candidate * candidate);
    store<P>(get_gate(0), hidden_gradient * (load<P>(step.previous_hidden + u) - candidate) * update * (1.0F - update));
    store<P>(get_gate(1), candidate_gradient * load<P>(step.cell + u) * reset * (1.0F - reset));
    store<P>(get_gate(2), candidate_gradient);
    store<P>(step.cell + u, candidate_gradient * reset);
    store<P>(step.state_gradient + u, hidden_gradient * update);
  });
}

}  // namespace midad::kernels
