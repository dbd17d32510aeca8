from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from midad import Context
from midad.stages import StageDefinition

__version__: str

def register_stage(definition: StageDefinition, /) -> None: ...
def run_program(arguments: list[bytes], prefix: bytes, /) -> int: ...

class TrainingOptions:
    def __init__(
        self,
        data: list[bytes],
        validation_data: list[bytes],
        model_path: bytes,
        teacher_name: bytes,
        time_limit: float,
        seed: int,
        is_resuming: bool,
        folds_conventions: bool,
        allows_overwrite: bool,
        is_adaptation: bool,
        /,
    ) -> None: ...

class Engine:
    def __init__(
        self, prefix: bytes, name: bytes, settings: list[bytes], plugin_paths: list[bytes], thread_count: int, /
    ) -> None: ...
    def run(
        self,
        inputs: list[tuple[bytes, NDArray[Any] | bytes | None]],
        context: Context,
        on_row: Callable[[bytes], object] | None,
        /,
    ) -> bytes: ...
    def is_python_stage(self, name: str, /) -> bool: ...
    def evaluate(self, data: list[bytes], folds_conventions: bool, context: Context, /) -> str: ...
    def train(self, options: TrainingOptions, context: Context, /) -> None: ...
