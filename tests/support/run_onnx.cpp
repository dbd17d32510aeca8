// run_onnx MODEL WIDTH_AXIS SIZE...: runs any ONNX graph on the engine. WIDTH_AXIS is -1 if no size is dynamic.
// Reads the input's floats from stdin, and writes a line with the output's shape and then its floats. The status is 3
// if the model is not supported.
#include <fstream>
#include <iostream>

#include "host/services.hpp"
#include "lib/nn/network.hpp"
#include "lib/nn/onnx/import.hpp"

using namespace midad;
using namespace midad::neural;

namespace {

/// The order that moves `axis` to the front, or back from there.
Integers make_order(size_t rank, Size axis, bool is_inverse) {
  Integers order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (axis > 0) std::rotate(order.begin(), order.begin() + (is_inverse ? 1 : axis), order.begin() + axis + 1);
  return order;
}

void run_model(const char* path, Size width_axis, const Integers& shape) {
  OnnxTensor tensor{shape, std::vector<float>(static_cast<size_t>(count_elements(shape)))};
  std::cin.read(reinterpret_cast<char*>(tensor.values.data()), std::ssize(tensor.values) * Size{sizeof(float)});
  OnnxInput specification{shape, width_axis};
  const Size width = width_axis < 0 ? 1 : std::exchange(specification.shape[static_cast<size_t>(width_axis)], -1);
  const Input input{width, transpose_tensor(tensor, make_order(shape.size(), width_axis, false)).values};

  std::ifstream file(path, std::ios::binary);
  auto [graph, output_shape, output_axis] =
      import_onnx(parse_onnx(std::string(std::istreambuf_iterator(file), {})), specification);
  Network network(std::move(graph));
  network.compile_for_inference({});
  const Activations output = network.infer({&input, 1});
  if (output_axis >= 0) {
    output_shape.erase(output_shape.begin() + output_axis);
    output_shape.insert(output_shape.begin(), output.get_column_count());
  }
  tensor = transpose_tensor({output_shape, {output.data, output.data + output.size()}},
                            make_order(output_shape.size(), output_axis, true));
  for (const int64_t size : tensor.shape) std::cout << size << ' ';
  (std::cout << '\n')
      .write(reinterpret_cast<const char*>(tensor.values.data()), std::ssize(tensor.values) * Size{sizeof(float)});
}

}  // namespace

int main(int argc, char** argv) {
  start_host();
  try {
    Integers shape;
    for (int i = 3; i < argc; ++i) shape.push_back(std::stoll(argv[i]));
    run_model(argv[1], std::stoll(argv[2]), shape);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return dynamic_cast<const UnsupportedOnnx*>(&error) ? 3 : 2;
  }
}
