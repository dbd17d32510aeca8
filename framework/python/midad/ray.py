"""Reads scans on a Ray cluster. Ray schedules the work, and retries the tasks of a lost worker."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow
import ray.data

from midad import PathLike, Paths, Pipeline

SCHEMA = pyarrow.schema(
    {
        "source": pyarrow.string(),
        "page": pyarrow.int64(),
        "text": pyarrow.string(),
        "confidence": pyarrow.float64(),
        "rejected": pyarrow.bool_(),
        "error": pyarrow.string(),
        "json": pyarrow.string(),
    }
)


class Reader:
    """For `Dataset.map_batches`, on a column "path". Each worker loads the pipeline once."""

    def __init__(
        self, pipeline: PathLike, settings: Mapping[str, Any] | None = None, threads: int = 1, plugin_paths: Paths = ()
    ) -> None:
        self._pipeline = Pipeline(pipeline, settings, threads=threads, plugin_paths=plugin_paths)

    def __call__(self, batch: Mapping[str, Iterable[str]]) -> pyarrow.Table:
        rows = self._pipeline.run(list(batch["path"]))
        return pyarrow.Table.from_pylist([{**row, "json": json.dumps(row, ensure_ascii=False)} for row in rows], SCHEMA)


def read(
    pipeline: PathLike,
    paths: Iterable[PathLike],
    settings: Mapping[str, Any] | None = None,
    *,
    workers: int | None = None,
    threads: int = 1,
    batch_size: int = 16,
    plugin_paths: Paths = (),
) -> ray.data.Dataset:
    """A row for each page, in unspecified order. Every node must see all files under the same paths."""
    items = [{"path": os.fspath(path)} for path in paths]
    return ray.data.from_items(items, override_num_blocks=max(1, len(items) // batch_size)).map_batches(
        Reader,
        fn_constructor_args=(pipeline, settings, threads, plugin_paths),
        batch_size=batch_size,
        num_cpus=threads,
        compute=ray.data.ActorPoolStrategy(size=workers),
    )
