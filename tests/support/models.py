"""Edits model files."""

import json

from safetensors import safe_open
from safetensors.numpy import save_file


def edit_metadata(model, **entries):
    """Replaces metadata entries of the model in place. An entry of None is removed."""
    with safe_open(model, "numpy") as file:
        tensors, metadata = {name: file.get_tensor(name) for name in file.keys()}, file.metadata()  # noqa: SIM118
    metadata |= {key: json.dumps(value) for key, value in entries.items()}
    save_file(tensors, model, {key: text for key, text in metadata.items() if text != "null"})
