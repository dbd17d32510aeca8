"""A Midad model's network in PyTorch, with the same weights."""

import torch
from torch import nn

from support.product import read_metadata


def to_pair(value):
    return (value, value) if isinstance(value, int) else (value[0], value[-1])


class Network(nn.Module):
    """For networks whose convolutions all come before their recurrent layers."""

    def __init__(self, model):
        super().__init__()
        stage = next(stage for stage in read_metadata(model)["stages"].values() if stage["use"] == "ctc_network")
        self.height, self.alphabet = stage["with"]["height"], stage["state"]["alphabet"]
        self.convolutions, self.sequence = nn.Sequential(), nn.ModuleList()
        for index, layer in enumerate(stage["with"]["layers"]):
            settings = {"type": layer} if isinstance(layer, str) else layer
            weights = stage["state"]["weights"].items()
            tensors = {
                name.split(".")[1]: torch.tensor(array) for name, array in weights if name.startswith(f"{index}.")
            }
            module, state = getattr(self, f"make_{settings['type']}")(settings, tensors)
            module.load_state_dict(state, strict=False)
            is_sequential = len(self.sequence) > 0 or settings["type"] in ["bilstm", "bigru", "linear"]
            (self.sequence if is_sequential else self.convolutions).append(module)

    def fuse_batch_norms(self):
        """For inference, with each batch norm that follows a convolution folded into it."""
        layers = self.eval().convolutions
        for i in range(1, len(layers)):
            if isinstance(layers[i - 1], nn.Conv2d) and isinstance(layers[i], nn.BatchNorm2d):
                layers[i - 1], layers[i] = nn.utils.fuse_conv_bn_eval(layers[i - 1], layers[i]), nn.Identity()
        return self

    def forward(self, lines):
        x = self.convolutions(lines).permute(0, 3, 2, 1).flatten(2)
        for module in self.sequence:
            x = module(x)[0] if isinstance(module, nn.RNNBase) else module(x)
        return x.log_softmax(2)

    def make_conv(self, settings, tensors):
        width, height, inputs, filters = tensors["weights"].shape
        padding = to_pair(settings.get("padding", [(height - 1) // 2, (width - 1) // 2]))
        module = nn.Conv2d(inputs, filters, (height, width), to_pair(settings.get("stride", 1)), padding)
        return module, {"weight": tensors["weights"].permute(3, 2, 1, 0), "bias": tensors["bias"]}

    def make_batch_norm(self, settings, tensors):
        names = {"weight": "gain", "bias": "bias", "running_mean": "mean", "running_var": "variance"}
        return nn.BatchNorm2d(len(tensors["gain"])), {
            torch_name: tensors[midad_name] for torch_name, midad_name in names.items()
        }

    def make_recurrent(self, module_type, gate_order, tensors):
        """`gate_order` holds Midad's index of each of PyTorch's gates."""
        state = {}
        for direction, suffix in enumerate(["l0", "l0_reverse"]):
            state[f"weight_ih_{suffix}"] = tensors["weights"].chunk(2, dim=1)[direction].T
            state[f"weight_hh_{suffix}"] = tensors["recurrent"][direction].T
            state[f"bias_ih_{suffix}"] = tensors["bias"].chunk(2)[direction]
            state[f"bias_hh_{suffix}"] = 0 * state[f"bias_ih_{suffix}"]
        state = {
            name: tensor.unflatten(0, (len(gate_order), -1))[gate_order].flatten(0, 1) for name, tensor in state.items()
        }
        return module_type(
            len(tensors["weights"]), tensors["recurrent"].shape[1], bidirectional=True, batch_first=True
        ), state

    def make_bilstm(self, settings, tensors):
        return self.make_recurrent(nn.LSTM, [0, 1, 2, 3], tensors)

    def make_bigru(self, settings, tensors):
        return self.make_recurrent(nn.GRU, [1, 0, 2], tensors)

    def make_linear(self, settings, tensors):
        return nn.Linear(*tensors["weights"].shape), {"weight": tensors["weights"].T, "bias": tensors["bias"]}

    def make_max_pool(self, settings, tensors):
        return nn.MaxPool2d(to_pair(settings.get("size", 2))), {}

    def make_relu(self, settings, tensors):
        return nn.ReLU(inplace=True), {}

    def make_dropout(self, settings, tensors):
        return nn.Dropout(settings.get("rate", 0.5)), {}
