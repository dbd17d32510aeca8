"""Captures the output of the readers with probe stages."""

import numpy as np

from support.product import PROBES, read_metadata, read_values, run_midad, write_pipeline


def read_pixels(directory, *inputs, **options):
    """Returns the image of each line. Writes a pipeline into `directory`."""
    pipeline = write_pipeline(directory / "pass.json", "probe.pass")
    return [np.array(value) for value in read_values(pipeline, *inputs, *PROBES, **options)]


def run_training(directory, *data, **options):
    pipeline = write_pipeline(directory / "collect.json", "probe.collect")
    return run_midad("train", pipeline, *data, "-o", directory / "m", "--overwrite", *PROBES, **options)


def read_labels(directory, *data, **options):
    """Returns the sorted labels of the training set."""
    run_training(directory, *data, **options)
    return sorted(read_metadata(directory / "m")["stages"]["probe.collect"]["state"]["labels"])
