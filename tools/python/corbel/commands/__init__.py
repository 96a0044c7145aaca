"""The subcommands of `corbel` that are written in Python.

Each is a module here with `main(arguments: list[str]) -> int`, and a line of `pythonCommands` in
tools/corbel/Main.cpp. It may raise `corbel.Error` or `OSError` for a user's error.
"""

import importlib
import sys

from corbel._errors import Error

USER_ERROR, INTERRUPTED = 1, 130


def run(name: str, *arguments: str) -> int:
    """Returns the exit status."""
    try:
        status: int = importlib.import_module(f"{__name__}.{name}").main(list(arguments))
        return status
    except ModuleNotFoundError as error:
        # A subcommand's dependencies are the extra of its name.
        cause = f"`corbel {name}` needs {error.name}; run `pip install 'corbel[{name}]'`"
    except (Error, OSError) as error:
        cause = str(error)
    except KeyboardInterrupt:
        return INTERRUPTED
    print(f"error: {cause}", file=sys.stderr)
    return USER_ERROR
