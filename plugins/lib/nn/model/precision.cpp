#include "lib/nn/model/precision.hpp"

#include <map>
#include <midad/services.hpp>
#include <mutex>

#include "lib/nn/ops/operators.hpp"
#include "lib/nn/stored_weights.hpp"

namespace midad::neural {
namespace {

Record convert_matrices(const Architecture& architecture, const Value& weights,
                        void (*store_matrix)(const Parameter&, Record&)) {
  Network network(architecture);
  network.load_weights(weights);
  Record converted;
  for (const Parameter* parameter : network.get_parameters())
    (parameter->role == Parameter::Role::weight ? store_matrix : store_parameter)(*parameter, converted);
  return converted;
}

}  // namespace

Value convert_weights_to_int8(const Architecture& architecture, const Value& weights, size_t sample_count,
                              const std::function<Input(size_t)>& make_input) {
  // INT16 has enough precision to allow for inputs beyond the calibrated ones.
  constexpr float headroom = 2;
  std::map<std::string, float> ranges;
  std::mutex mutex;
  const auto record_range = [&](const Node& node, const Activations& input) {
    if (!get_traits(node.op).has_weights) return;
    const auto [minimum, maximum] = std::ranges::minmax(std::span(input.data, static_cast<size_t>(input.size())));
    const std::lock_guard lock(mutex);
    float& range = ranges[get_range_key(node.parameters[0])];
    range = std::max(range, headroom * std::max(-minimum, maximum));
  };
  Network network(architecture);
  network.compile_for_inference(weights);
  parallel_for(sample_count, [&](size_t i) {
    const Input sample = make_input(i);
    network.infer({&sample, 1}, record_range);
  });
  Record converted = convert_matrices(architecture, weights, store_parameter_int8);
  for (const auto& [key, range] : ranges) converted.set(key, range);
  return converted;
}

Value convert_weights_to_fp16(const Architecture& architecture, const Value& weights) {
  return convert_matrices(architecture, weights, store_parameter_fp16);
}

}  // namespace midad::neural
