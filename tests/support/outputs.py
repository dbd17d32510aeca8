"""Reads output directories for comparison."""


def read_files(directory, hidden=False):
    """Maps relative paths to file contents. `hidden` includes output logs, journals and partial files."""
    paths = (path for path in directory.rglob("*") if path.is_file() and (hidden or not path.name.startswith(".")))
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}
