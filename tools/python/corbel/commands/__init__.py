"""The subcommands of `corbel` that are written in Python.

Each is a module here with `main(arguments: list[str]) -> int`, and a line of `pythonCommands` in
tools/corbel/Main.cpp. It may raise `corbel.Error` or `OSError` for a user's error.
"""

import importlib
import sys
from typing import Any

from corbel._errors import Error

USER_ERROR, INTERRUPTED = 1, 130


def number(name: str, kind: type, least: float, most: float = sys.float_info.max) -> Any:
    """A type for argparse, which calls it `name` in its errors."""

    def parse(text: str) -> Any:
        if not least <= kind(text) <= most:
            raise ValueError(text)
        return kind(text)

    parse.__name__ = name
    return parse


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
