"""Writes a network in ncnn's format, with batch norms and ReLUs fused as its converter would."""

import torch
from torch import nn

UNPACKED_FLOATS = bytes(4)


def serialize_floats(*tensors):
    return b"".join(tensor.detach().contiguous().numpy().tobytes() for tensor in tensors)


def describe_window(module, keys):
    sizes = [module.kernel_size, module.stride, module.padding]
    return {
        key + offset: size[axis] for key, size in zip(keys, sizes, strict=False) for offset, axis in [(0, 1), (10, 0)]
    }


def convert_recurrent(module):
    """ncnn orders an LSTM's gates as input, forget, output, candidate, and a GRU's as PyTorch does."""
    layer_type, gates = ("LSTM", [0, 1, 3, 2]) if isinstance(module, nn.LSTM) else ("GRU", [0, 1, 2])

    def stack_directions(name):
        directions = torch.stack([getattr(module, f"{name}_l0{end}") for end in ["", "_reverse"]])
        return directions.unflatten(1, (len(gates), -1))[:, gates]

    # A GRU's fourth bias is that of the candidate's recurrent term. Midad has no recurrent biases.
    biases = nn.functional.pad(stack_directions("bias_ih"), (0, 0, 0, 4 - len(gates)))
    weights = b"".join(
        UNPACKED_FLOATS + serialize_floats(part)
        for part in [stack_directions("weight_ih"), biases, stack_directions("weight_hh")]
    )
    return layer_type, {0: module.hidden_size, 1: 2 * module.weight_ih_l0.numel(), 2: 2}, weights


def convert_layers(network):
    layers = []
    for module in [*network.convolutions, *network.sequence]:
        if module is network.sequence[0]:
            features = getattr(module, "input_size", None) or module.in_features
            layers += [("Permute", {0: 5}, b""), ("Reshape", {0: features, 1: -1}, b"")]
        match module:
            case nn.Conv2d():
                settings = {
                    0: module.out_channels,
                    5: 1,
                    6: module.weight.numel(),
                    **describe_window(module, [1, 3, 4]),
                }
                layers.append(("Convolution", settings, UNPACKED_FLOATS + serialize_floats(module.weight, module.bias)))
            case nn.ReLU() if layers[-1][0] == "Convolution":
                layers[-1][1][9] = 1
            case nn.ReLU():
                layers.append(("ReLU", {}, b""))
            case nn.BatchNorm2d():
                values = serialize_floats(module.weight, module.running_mean, module.running_var, module.bias)
                layers.append(("BatchNorm", {0: module.num_features, 1: f"{module.eps:e}"}, values))
            case nn.MaxPool2d():
                layers.append(("Pooling", {0: 0, 5: 1, **describe_window(module, [1, 2])}, b""))
            case nn.RNNBase():
                layers.append(convert_recurrent(module))
            case nn.Linear():
                settings = {0: module.out_features, 1: 1, 2: module.weight.numel()}
                layers.append(
                    ("InnerProduct", settings, UNPACKED_FLOATS + serialize_floats(module.weight, module.bias))
                )
    return [*layers, ("Softmax", {0: 1, 1: 1}, b""), ("UnaryOp", {0: 8}, b"")]


def export_network(network, stem):
    layers = convert_layers(network)
    blobs = ["in0", *(f"blob{i}" for i in range(1, len(layers))), "out0"]
    rows = ["7767517", f"{len(blobs)} {len(blobs)}", "Input input 0 1 in0"]
    for i, (layer_type, settings, _) in enumerate(layers):
        rows.append(
            f"{layer_type} layer{i} 1 1 {blobs[i]} {blobs[i + 1]} " + " ".join(f"{k}={v}" for k, v in settings.items())
        )
    stem.with_suffix(".param").write_text("\n".join(rows) + "\n")
    stem.with_suffix(".bin").write_bytes(b"".join(weights for *_, weights in layers))
    return stem
