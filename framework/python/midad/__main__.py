"""The `midad` command. With Python stages it runs in this process, and otherwise it becomes the native program."""

import os
import signal
import sys
from pathlib import Path

from midad import _midad, stages


def split_plugin_paths(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Returns the values of --plugin-path, and the other arguments."""
    paths, others, pending = [], [], iter(arguments)
    for argument in pending:
        if argument == "--":
            others += [argument, *pending]
        elif argument.startswith("--plugin-path="):
            paths.append(argument.partition("=")[2])
        elif argument == "--plugin-path" and (path := next(pending, None)) is not None:
            paths.append(path)
        else:
            others.append(argument)
    return paths, others


def main() -> None:
    prefix, (paths, arguments) = Path(__file__).parent, split_plugin_paths(sys.argv[1:])
    try:
        stages.load_python_plugins(paths)
    except Exception as error:
        print(f"midad: a plugin did not load: {stages.format_error(error, error.__traceback__)}", file=sys.stderr)
        sys.exit(2)
    if not stages.registered_names:
        os.execv(prefix / "bin/midad", ["midad", *sys.argv[1:]])
    if arguments and not arguments[0].startswith("-"):
        arguments[1:1] = [f"--plugin-path={path}" for path in [*paths, _midad.__file__] if not path.endswith(".py")]
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_midad.run_program([os.fsencode(text) for text in ["midad", *arguments]], os.fsencode(prefix)))


if __name__ == "__main__":
    main()
