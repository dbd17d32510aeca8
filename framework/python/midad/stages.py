"""Stages that are Python functions or classes, and their discovery."""

import importlib.metadata
import importlib.util
import inspect
import os
import re
import sys
import traceback
import types
import typing
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from midad._midad import register_stage
from midad.results import Line, Page, Reading, Record

Image: TypeAlias = Annotated[NDArray[np.uint8], "image"]
Binary: TypeAlias = Annotated[NDArray[np.uint8], "binary"]
Features: TypeAlias = Annotated[NDArray[np.float32], "features"]
Frames: TypeAlias = Annotated[NDArray[np.float32], "frames"]
Scores: TypeAlias = Annotated[dict[str, Any], "scores"]
Implementation = TypeVar("Implementation", bound=Callable[..., Any])

ARRAY_LAYOUTS = {
    "image": (np.uint8, 2),
    "binary": (np.uint8, 2),
    "features": (np.float32, 1),
    "frames": (np.float32, 2),
}
RECORD_TYPES: dict[str, type[Record]] = {"reading": Reading, "line": Line, "page": Page}
PARAMETER_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
STORABLE_DTYPES = [np.dtype(character) for character in "Bbiefd"]
FIELD_DTYPES = {
    **dict.fromkeys(["baseline", "polygon", "log_probabilities"], np.float32),
    **dict.fromkeys(["box", "character_boxes"], np.int32),
}


def format_error(error: BaseException, trace: types.TracebackType | None) -> Exception:
    """The message, followed by the traceback without this module's frames."""
    while trace and trace.tb_next and trace.tb_frame.f_globals is globals():
        trace = trace.tb_next
    details = "".join(traceback.format_exception(type(error), error, trace)).rstrip()
    return Exception(f"{type(error).__name__}: {error}\n{details}")


def get_port_type(annotation: Any) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return str(arguments[1])
    if origin is list:
        return f"list<{get_port_type(arguments[0])}>"
    if origin in (typing.Union, types.UnionType) and len(arguments) == 2 and types.NoneType in arguments:
        return get_port_type(next(argument for argument in arguments if argument is not types.NoneType))
    for name, port_class in {**RECORD_TYPES, "text": str}.items():
        if annotation is port_class:
            return name
    raise TypeError(
        f"{annotation} is no port type; annotate each input and the result with Image, Binary, Features, Frames, "
        "Scores, Reading, Line, Page, str, or a list of one"
    )


def make_plain(value: Any) -> Any:
    """Converts NumPy's other types to those that a value can hold."""
    if isinstance(value, dict):
        return {key: make_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [make_plain(item) for item in value]
    if not isinstance(value, np.ndarray):
        return value.item() if isinstance(value, np.generic) else value
    if value.dtype.kind in "iub" and value.dtype not in STORABLE_DTYPES:
        if not np.array_equal(narrow := value.astype(np.int32), value):
            raise OverflowError(f"an array of {value.dtype} does not fit into int32")
        value = narrow
    return np.require(value, requirements="C") if value.dtype in STORABLE_DTYPES else make_plain(value.tolist())


def pack_fields(record: dict[str, Any]) -> dict[str, Any]:
    """Geometry may be given as lists."""

    def pack_value(key: str, value: Any) -> Any:
        if key in FIELD_DTYPES and value is not None:
            return np.ascontiguousarray(value, FIELD_DTYPES[key])
        if isinstance(value, list):
            return [pack_value("", item) for item in value]
        return pack_fields(value) if isinstance(value, dict) else make_plain(value)

    return {key: pack_value(key, value) for key, value in record.items()}


def convert_input(value: Any, port_type: str) -> Any:
    if port_type in RECORD_TYPES:
        return RECORD_TYPES[port_type](value)
    return [convert_input(item, port_type[5:-1]) for item in value] if port_type.startswith("list<") else value


def convert_output(value: Any, port_type: str) -> Any:
    if value is None:
        return None
    if port_type in ARRAY_LAYOUTS:
        dtype, rank = ARRAY_LAYOUTS[port_type]
        array = np.asarray(value)
        if array.ndim != rank or array.size == 0:
            raise ValueError(f"{port_type} needs {rank} dimension(s) and an element, but has the shape {array.shape}")
        if port_type == "binary" and (array.dtype != np.uint8 or array.max() > 1):
            array = array != 0
        elif port_type == "image" and array.dtype != np.uint8:
            raise TypeError(f"an image must be uint8, not {array.dtype}")
        return np.ascontiguousarray(array, dtype)
    if port_type.startswith("list<"):
        return [convert_output(item, port_type[5:-1]) for item in value]
    if port_type in RECORD_TYPES and not isinstance(value, dict):
        raise TypeError(f"expected a midad.{RECORD_TYPES[port_type].__name__}, not {type(value).__name__}")
    if port_type == "reading":
        value = {"text": "", "confidence": 1.0, "rejected": False, **value}
    return pack_fields(value) if isinstance(value, dict) else make_plain(value)


class StageDefinition:
    """Ports come from the annotations of the call. Parameters are the arguments that have a default."""

    def __init__(self, implementation: Any, name: str) -> None:
        self.implementation, self.name = implementation, name
        self.summary = (inspect.getdoc(implementation) or "A Python stage.").splitlines()[0]
        self.is_class = inspect.isclass(implementation)
        call = implementation.__call__ if self.is_class else implementation
        annotations = typing.get_type_hints(call, include_extras=True)
        arguments = list(inspect.signature(call).parameters.values())[1 if self.is_class else 0 :]
        self.input_types = [
            get_port_type(annotations.get(item.name)) for item in arguments if item.default is item.empty
        ]
        self.inputs, self.output = " ".join(self.input_types), get_port_type(annotations.get("return"))
        if not self.inputs:
            raise TypeError(f"the stage {name} has no input")
        self.is_trainable = hasattr(implementation, "fit")
        if self.is_trainable and not (hasattr(implementation, "save") and hasattr(implementation, "load")):
            raise TypeError(f"the stage {name} has fit, so it needs save and load; a model holds no pickle")
        self.parameters = [
            {"name": item.name, "help": item.name, "type": PARAMETER_TYPES[type(item.default)], "default": item.default}
            for item in inspect.signature(implementation).parameters.values()
            if type(item.default) in PARAMETER_TYPES
        ]

    def create_instance(self, settings: dict[str, Any]) -> "StageInstance":
        arguments = {item["name"]: type(item["default"])(settings[item["name"]]) for item in self.parameters}
        if self.is_class:
            return StageInstance(self, self.implementation(**arguments), {})
        return StageInstance(self, self.implementation, arguments)


class StageInstance:
    def __init__(self, definition: StageDefinition, stage: Any, arguments: dict[str, Any]) -> None:
        self.definition, self.stage, self.arguments = definition, stage, arguments

    def call_batch(self, ports: list[list[Any]]) -> list[Any]:
        """An item that fails gives an exception as its result."""
        results = []
        for inputs in zip(*ports, strict=True):
            try:
                result = self.stage(*map(convert_input, inputs, self.definition.input_types), **self.arguments)
                results.append(convert_output(result, self.definition.output))
                del result  # An array that only `results` refers to is not copied.
            except Exception as error:
                results.append(Exception(f"{self.definition.name}: {format_error(error, error.__traceback__)}"))
        return results

    def fit_samples(self, inputs: list[Any], labels: list[str]) -> None:
        self.stage.fit([convert_input(item, self.definition.input_types[0]) for item in inputs], labels)

    def save_state(self) -> Any:
        return make_plain(dict(self.stage.save()))

    def load_state(self, state: dict[str, Any]) -> None:
        self.stage.load(state)


registered_names: dict[Any, str] = {}


@overload
def stage(implementation: Implementation, /) -> Implementation: ...
@overload
def stage(*, name: str) -> Callable[[Implementation], Implementation]: ...
def stage(implementation: Any = None, /, *, name: str = "") -> Any:
    """Registers a function or class as a stage of the pipelines that load later. The default name is its own."""
    if implementation is None:
        return lambda decorated: register_implementation(decorated, name)
    return register_implementation(implementation, implementation.__name__)


def register_implementation(implementation: Any, name: str) -> Any:
    register_stage(StageDefinition(implementation, name))
    registered_names[implementation] = name
    return implementation


@cache
def load_entry_points() -> None:
    """Imports what installed packages name in the group "midad.stages"."""
    for entry_point in importlib.metadata.entry_points(group="midad.stages"):
        try:
            entry_point.load()
        except Exception as error:
            print(f"midad: a plugin did not load: {entry_point.value}: {error!r}", file=sys.stderr)


@cache
def import_file(path: Path) -> None:
    name = f"midad_plugin_{path.stem}_{abs(hash(path))}"
    specification = importlib.util.spec_from_file_location(name, path)
    assert specification and specification.loader
    sys.modules[name] = module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)


def load_python_plugins(plugin_paths: Iterable[str]) -> None:
    """In a directory, only the files that use the decorator are imported, since importing runs them."""
    load_entry_points()
    for path in map(Path, [*plugin_paths, *filter(os.path.isdir, os.environ.get("MIDAD_PLUGIN_PATH", "").split(":"))]):
        if path.is_dir():
            for file in sorted(path.glob("[!.]*.py")):
                if re.search(rb"^@(midad\.)?stage\b", file.read_bytes(), re.MULTILINE):
                    import_file(file.resolve())
        elif path.suffix == ".py":
            import_file(path.resolve())
