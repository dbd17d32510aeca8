"""Reads handwriting and print, Arabic first. The methods do what the commands of the same names do."""

import contextlib
import importlib
import json
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from midad import _midad, stages
from midad._midad import Engine, TrainingOptions, __version__
from midad.results import Candidate, Line, Page, Pages, Reading, Word
from midad.stages import Binary, Features, Frames, Image, Scores, stage

__all__ = [
    "Binary",
    "Candidate",
    "Context",
    "Error",
    "Features",
    "Frames",
    "Image",
    "Line",
    "Page",
    "Pages",
    "Pipeline",
    "Reading",
    "Scores",
    "Word",
    "__version__",
    "stage",
]


class PilImage(Protocol):
    @property
    def mode(self) -> str: ...
    def convert(self, mode: str, /) -> Any: ...


PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Iterable[PathLike]
Input: TypeAlias = PathLike | NDArray[Any] | bytes | bytearray | memoryview | PilImage
ErrorCode: TypeAlias = Literal["bad_input", "limit_exceeded", "cancelled", "internal"]


class Error(Exception):
    def __init__(self, message: str, code: ErrorCode = "bad_input") -> None:
        super().__init__(message)
        self.code = code


@dataclass
class Context:
    """The log, progress and cancellation of the calls that it is passed to. Callbacks run on any thread."""

    log: Callable[[str], object] | None = None
    """Receives each message instead of standard error."""
    progress: Callable[[float | None, str], object] | None = None
    """Receives the fraction done, or None if that is unknown, and a status, at most ten times a second."""
    is_cancelled: bool = field(default=False, init=False)

    def cancel(self) -> None:
        """The calls raise `Error` with the code "cancelled". A training writes its checkpoint first."""
        self.is_cancelled = True


def _encode_paths(paths: Paths) -> list[bytes]:
    return [os.fsencode(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _is_pil_image(item: object) -> bool:
    return "PIL.Image" in sys.modules and isinstance(item, sys.modules["PIL.Image"].Image)


def _convert_input(index: int, item: Any) -> tuple[bytes, NDArray[Any] | bytes | None]:
    """Returns the source's name and, unless that is a path, its content."""
    if isinstance(item, np.ndarray):
        return b"<array %d>" % index, item
    if _is_pil_image(item):
        image = importlib.import_module("PIL.ImageOps").exif_transpose(item)
        is_plain = image.mode.partition(";")[0] in ("L", "RGB", "I", "F") and not image.has_transparency_data
        return b"<image %d>" % index, np.asarray(image if is_plain else image.convert("RGBA"))
    if isinstance(item, bytes | bytearray | memoryview) and not (isinstance(item, bytes) and os.path.exists(item)):
        return b"<bytes %d>" % index, bytes(item)
    return os.fsencode(item), None


def _convert_inputs(inputs: Any) -> list[tuple[bytes, NDArray[Any] | bytes | None]]:
    is_single = isinstance(inputs, str | os.PathLike | np.ndarray | bytes | bytearray | memoryview) or _is_pil_image(
        inputs
    )
    return [_convert_input(index, item) for index, item in enumerate([inputs] if is_single else inputs)]


class _PipelineEncoder(json.JSONEncoder):
    """Encodes a path as text, and a function or class as the name under which it registers it."""

    def __init__(self) -> None:
        super().__init__()
        self.implementations: dict[str, Any] = {}

    def default(self, value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if not callable(value):
            return super().default(value)
        name = stages.registered_names.get(value) or value.__name__
        if self.implementations.setdefault(name, value) is not value:
            raise Error(f'two Python stages have the name "{name}"; rename one with @midad.stage(name=...)')
        stages.register_implementation(value, name)
        return name

    def format_setting(self, key: str, value: Any) -> str:
        text = self.default(value) if callable(value) or isinstance(value, os.PathLike) else value
        return f"{key}={text if isinstance(text, str) else self.encode(text)}"


class Pipeline:
    """A shipped name, a JSON file, a model or a dictionary, loaded once. Several threads may use it at a time."""

    def __init__(
        self,
        name: PathLike | Mapping[str, Any],
        settings: Mapping[str, Any] | None = None,
        *,
        threads: int = 0,
        plugin_paths: Paths = (),
    ) -> None:
        """`settings` are those of --set. Each call uses up to `threads` threads; 0 means one for each core."""
        encoder = _PipelineEncoder()
        arguments = [encoder.format_setting(key, value) for key, value in (settings or {}).items()]
        source = encoder.encode(dict(name)) if isinstance(name, Mapping) else name
        self._thread_count = threads
        self._plugin_paths = [os.fsdecode(path) for path in _encode_paths(plugin_paths)]
        stages.load_python_plugins(self._plugin_paths)
        libraries = [path for path in [*self._plugin_paths, _midad.__file__] if not path.endswith(".py")]
        prefix = os.fsencode(Path(__file__).parent)
        self._engine = Engine(prefix, os.fsencode(source), _encode_paths(arguments), _encode_paths(libraries), threads)
        for stage_name in encoder.implementations:
            if not self._engine.is_python_stage(stage_name):
                raise Error(f'an installed stage has the name "{stage_name}"; rename yours with @midad.stage(name=...)')

    def run(self, inputs: Input | Iterable[Input], *, context: Context | None = None) -> Pages:
        """The `jsonl` row of each page. One that cannot be read has an "error", and raises nothing.

        An array is grey (height, width), or RGB or RGBA (height, width, channels). Bytes are an image or PDF file.
        """
        rows = self._engine.run(_convert_inputs(inputs), context or Context(), None)
        return Pages(Page(json.loads(row)) for row in rows.splitlines())

    def stream(self, inputs: Input | Iterable[Input], *, context: Context | None = None) -> Iterator[Page]:
        """As `run`, but yields each page when it is finished. Closing the iterator cancels the run."""
        rows: queue.Queue[bytes | BaseException | None] = queue.Queue(maxsize=64)
        named_contents, is_closed = _convert_inputs(inputs), threading.Event()
        consumer = threading.current_thread()

        def put_row(row: bytes | BaseException | None) -> None:
            while not is_closed.is_set():
                with contextlib.suppress(queue.Full):
                    return rows.put(row, timeout=0.1)
                if not consumer.is_alive() and not threading.main_thread().is_alive():
                    break  # The interpreter is exiting with the iterator still open.
            if isinstance(row, bytes):
                raise GeneratorExit

        def produce_rows() -> None:
            try:
                self._engine.run(named_contents, context or Context(), put_row)
                put_row(None)
            except BaseException as error:
                put_row(error)

        (producer := threading.Thread(target=produce_rows)).start()
        try:
            while (row := rows.get()) is not None:
                if isinstance(row, BaseException):
                    raise row
                yield Page(json.loads(row))
        finally:
            is_closed.set()
            producer.join()

    def eval(self, data: Paths, *, fold: bool = False, context: Context | None = None) -> dict[str, Any]:
        """The object that `midad eval --json` prints."""
        return dict(json.loads(self._engine.evaluate(_encode_paths(data), fold, context or Context())))

    def train(
        self,
        data: Paths,
        model: PathLike,
        *,
        val: Paths = (),
        seconds: float = 0,
        seed: int = 1,
        resume: bool = False,
        fold: bool = False,
        teacher: PathLike = "",
        overwrite: bool = False,
        context: Context | None = None,
    ) -> "Pipeline":
        """Writes the model, and returns it loaded. This pipeline is unchanged."""
        paths = _encode_paths(data), _encode_paths(val), os.fsencode(model), os.fsencode(teacher)
        self._engine.train(TrainingOptions(*paths, seconds, seed, resume, fold, overwrite, False), context or Context())
        return self._load_model(model)

    def adapt(
        self,
        inputs: Paths,
        model: PathLike,
        *,
        seconds: float = 0,
        seed: int = 1,
        resume: bool = False,
        overwrite: bool = False,
        context: Context | None = None,
    ) -> "Pipeline":
        """Fine-tunes on scans without labels, writes the model, and returns it loaded."""
        options = TrainingOptions(
            _encode_paths(inputs), [], os.fsencode(model), b"", seconds, seed, resume, False, overwrite, True
        )
        self._engine.train(options, context or Context())
        return self._load_model(model)

    def _load_model(self, model: PathLike) -> "Pipeline":
        return Pipeline(model, threads=self._thread_count, plugin_paths=self._plugin_paths)
