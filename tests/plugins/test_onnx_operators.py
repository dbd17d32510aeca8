"""The ONNX importer against the node tests of the `onnx` package, and against ONNX Runtime on composite graphs."""

import importlib
import re
import subprocess
from collections import defaultdict

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.case import node as node_cases

from support.product import BUILD

UNSUPPORTED_STATUS = 3
# The minimum number of each operator's node tests that the importer must support. It must pass or refuse all of them.
# The others have other element types, empty tensors, or attributes that docs/onnx.md excludes.
MIN_PASS_COUNTS = {
    name: int(count)
    for name, count in re.findall(
        r"(\w+) (\d+)",
        """Abs 1, Add 2, AveragePool 11, BatchNormalization 2, Cast 2, Ceil 2, Clip 9, Concat 12, Constant 1,
        ConstantOfShape 2, Conv 5, ConvTranspose 0, Div 3, Dropout 6, Equal 3, Erf 1, Exp 2, Expand 2, Flatten 9,
        Floor 2, GRU 0, Gather 4, Gelu 4, Gemm 17, GlobalAveragePool 2, HardSigmoid 3, HardSwish 1, Identity 1, LSTM 1,
        LayerNormalization 19, LeakyRelu 3, Log 2, LogSoftmax 12, MatMul 1, Max 9, MaxPool 12, Min 9, Mul 3, Neg 2,
        Pad 0, Pow 1, Reciprocal 2, ReduceMean 8, Relu 1, Reshape 9, Resize 1, Shape 10, Sigmoid 2, Slice 7, Softmax 7,
        Split 14, Sqrt 2, Squeeze 2, Sub 3, Swish 1, Tanh 2, Transpose 7, Unsqueeze 7, Where 2""",
    )
}
MODULES = {"BatchNormalization": "batch_normalization"}
IMAGE_OPERATORS = {"AveragePool", "Conv", "ConvTranspose", "GlobalAveragePool", "MaxPool", "Pad", "Resize"}
# The importer evaluates these on constants only.
CONSTANT_OPERATORS = {"Ceil", "Constant", "ConstantOfShape", "Equal", "Floor", "Max", "Min", "Shape", "Where"}


def run_on_engine(model, path, values, width_axis=-1):
    """Returns None if the model is refused as unsupported."""
    onnx.save(model, path)
    command = [BUILD / "tests/run_onnx", path, *map(str, [width_axis, *values.shape])]
    result = subprocess.run(command, input=values.astype(np.float32).tobytes(), capture_output=True, check=False)
    if result.returncode == UNSUPPORTED_STATUS:
        assert b"not supported" in result.stderr
        return None
    assert result.returncode == 0, result.stderr
    shape, _, data = result.stdout.partition(b"\n")
    return np.frombuffer(data, np.float32).reshape([int(size) for size in shape.split()])


def make_model(nodes, constants, output, opset_imports):
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, None)],
        [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=opset_imports, ir_version=10)


def run_node_case(case, path, output_index):
    """The first input is the engine's input, and the others are constants. The result is None if it is unsupported."""
    node = helper.make_node("", [], [])
    node.CopyFrom(case.model.graph.node[0])
    inputs = dict(zip(filter(None, node.input), case.data_sets[0][0], strict=True))
    output, opsets = [name for name in node.output if name][output_index], case.model.opset_import
    if node.op_type in CONSTANT_OPERATORS:
        nodes = [node, helper.make_node("Add", ["input", output], ["sum"])]
        return run_on_engine(make_model(nodes, inputs, "sum", opsets), path, np.zeros([]))
    if node.op_type == "Concat":
        nodes = [helper.make_node("Gather", ["input", f"{name}_index"], [name]) for name in inputs]
        indices = {f"{name}_index": index for index, name in enumerate(inputs)}
        # Abs gives one input another source than the others. All values of these cases are positive.
        nodes += [helper.make_node("Abs", [node.input[0]], ["first"]), node]
        nodes[-1].input[0] = "first"
        return run_on_engine(make_model(nodes, indices, output, opsets), path, np.stack(list(inputs.values())))
    values = inputs.pop(node.input[0])
    node.input[0] = "input"
    if node.op_type in IMAGE_OPERATORS and values.ndim > 2:
        batch_axis, output_batch_axis, width_axis = 0, 0, values.ndim - 1
    elif node.op_type in {"GRU", "LSTM"}:
        is_batch_first = any(attribute.name == "layout" and attribute.i for attribute in node.attribute)
        batch_axis, output_batch_axis, width_axis = (0, 0, 1) if is_batch_first else (1, 2, 0)
    else:
        return run_on_engine(make_model([node], inputs, output, opsets), path, values)
    model = make_model([node], inputs, output, opsets)
    samples = np.split(values, values.shape[batch_axis], batch_axis)
    outputs = [run_on_engine(model, path, sample, width_axis) for sample in samples]
    return None if outputs[0] is None else np.concatenate(outputs, output_batch_axis)


@pytest.fixture(scope="module")
def cases_by_operator():
    for operator in MIN_PASS_COUNTS:
        module = MODULES.get(operator, operator.lower())
        with np.errstate(all="ignore"):
            importlib.import_module(f"{node_cases.__name__}.{module}")
    cases = defaultdict(list)
    for case in node_cases._NodeTestCases:
        if len(case.model.graph.node) == 1 and "_expanded" not in case.name:
            cases[case.model.graph.node[0].op_type].append(case)
    return cases


def convert_to_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


@pytest.mark.parametrize("operator", MIN_PASS_COUNTS)
def test_each_node_test_passes_or_is_refused(cases_by_operator, tmp_path, operator):
    pass_count = 0
    for case in cases_by_operator[operator]:
        inputs, outputs = case.data_sets[0] = [list(map(convert_to_array, values)) for values in case.data_sets[0]]
        arrays = [*inputs, *outputs]
        if not all(isinstance(array, np.ndarray | np.generic) and array.dtype.kind in "fib" for array in arrays):
            continue
        if outputs[0].size == 0 or (
            operator not in CONSTANT_OPERATORS and (inputs[0].dtype != np.float32 or inputs[0].size == 0)
        ):
            continue
        for index, expected in enumerate(outputs):
            if (actual := run_node_case(case, tmp_path / "m.onnx", index)) is not None:
                assert actual.shape == expected.shape, case.name
                np.testing.assert_allclose(actual, expected, case.rtol, 1e-5, err_msg=case.name)
                pass_count += index == 0
    assert pass_count >= MIN_PASS_COUNTS[operator]


# Each reads x: [1, 8, 6, width]. A name such as w_4_3 is a random constant of that shape.
GRAPHS = {
    "squeeze and excitation": """
        d = Conv<group = 8, pads = [1, 1, 1, 1], strides = [2, 1]>(x, w_8_1_3_3, w_8)
        m = GlobalAveragePool(d)  e = Conv(m, w_8_8_1_1)  g = HardSigmoid(e)  s = Mul(d, g)  y = Add(s, m)""",
    "decomposed GELU and Swish": """
        root = Constant<value_float = 1.4142135>()  one = Constant<value_float = 1.0>()
        half = Constant<value_float = 0.5>()
        c = Conv<group = 2, dilations = [2, 2], pads = [2, 0, 1, 3]>(x, w_6_4_2_2)  b = Add(c, w_6_1_1)
        z = Div(b, root)  e = Erf(z)  p = Add(e, one)  q = Mul(b, p)  g = Mul(q, half)
        s = Sigmoid(g)  y = Mul(g, s)""",
    "upsampling": """
        scales = Constant<value_floats = [1.0, 1.0, 2.0, 2.0]>()
        pads = Constant<value_ints = [0, 0, 1, 0, 0, 0, 0, 2]>()
        p = Pad(x, pads)  m = MaxPool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(p)
        r = Resize(m, , scales)  t = ConvTranspose<strides = [2, 2]>(m, w_8_3_2_2, w_3)  y = Concat<axis = 1>(r, t)""",
    "padding that is computed from the width": """
        width = Shape<start = 3>(x)  one = Constant<value_ints = [1]>()  padded = Add(width, one)
        extra = Sub(padded, width)  zeros = Constant<value_ints = [0, 0, 0, 0, 0, 0]>()
        pads = Concat<axis = 0>(zeros, one, extra)  lowest = Constant<value_float = -inf>()  p = Pad(x, pads, lowest)
        y = MaxPool<kernel_shape = [2, 2]>(p)""",
    "PyTorch's squeeze": """
        m = ReduceMean<axes = [2]>(x)  height = Shape<start = 2, end = 3>(m)  one = Constant<value_ints = [1]>()
        is_one = Equal(height, one)
        y = If(is_one) <then_branch = a() => (float[] z) { axes = Constant<value_ints = [2]>()  z = Squeeze(m, axes) },
                        else_branch = b() => (float[] z) { z = Identity(m) }>""",
    "PyTorch CRNN": """
        s = Shape(x)  last = Constant<value_ints = [3]>()  width = Gather(s, last)
        head = Constant<value_ints = [1, -1]>()  shape = Concat<axis = 0>(head, width)  f = Reshape(x, shape)
        t = Transpose<perm = [2, 0, 1]>(f)  state = Constant<value_ints = [2, 1, 5]>()  zeros = ConstantOfShape(state)
        l = LSTM<direction = "bidirectional", hidden_size = 5>(t, w_2_20_48, w_2_20_5, w_2_40, , zeros, zeros)
        u = Transpose<perm = [0, 2, 1, 3]>(l)  merged = Constant<value_ints = [0, 0, -1]>()  v = Reshape(u, merged)
        g = GRU<direction = "reverse", hidden_size = 4, linear_before_reset = 1>(v, w_1_12_10, w_1_12_4, w_1_24)
        rows = Constant<value_ints = [-1, 4]>()  r = Reshape(g, rows)  o = Gemm<transB = 1>(r, w_7_4, w_7)
        y = LogSoftmax(o)""",
    "self-attention": """
        m = ReduceMean<axes = [2], keepdims = 0>(x)  t = Transpose<perm = [0, 2, 1]>(m)
        n = LayerNormalization(t, w_8)  p = MatMul(n, w_8_24)  heads = Constant<value_ints = [0, -1, 6, 4]>()
        r = Reshape(p, heads)  h = Transpose<perm = [0, 2, 1, 3]>(r)  q, k, v = Split<axis = 1>(h)
        kt = Transpose<perm = [0, 1, 3, 2]>(k)  s = MatMul(q, kt)  two = Constant<value_float = 2.0>()  z = Div(s, two)
        a = Softmax(z)  o = MatMul(a, v)  mean = ReduceMean<axes = [-1]>(o)  c = Sub(o, mean)  e = Pow(c, two)
        variance = ReduceMean<axes = [-1]>(e)  shifted = Add(variance, two)  d = Sqrt(shifted)  y = Div(c, d)""",
}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_composite_graph_agrees_with_onnx_runtime_at_any_width(tmp_path, name):
    header = '<ir_version: 8, opset_import: ["": 17]> test (float[1, 8, 6, W] x) => (float[] y)'
    model, generator = onnx.parser.parse_model(f"{header} {{ {GRAPHS[name]} }}"), np.random.default_rng(1)
    for weight in sorted({name for node in model.graph.node for name in node.input if name.startswith("w_")}):
        values = generator.normal(0, 0.4, [int(size) for size in weight.split("_")[1:]])
        model.graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), weight))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for width in [1, 6, 131]:
        values = generator.normal(0, 1, [1, 8, 6, width]).astype(np.float32)
        (expected,), actual = session.run(None, {"x": values}), run_on_engine(model, tmp_path / "m.onnx", values, 3)
        np.testing.assert_allclose(actual, expected, atol=1e-4, strict=True)
