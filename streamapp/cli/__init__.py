"""The `streamapp` command. Its modules import the heavy libraries only when a command runs."""

import importlib
import pkgutil
import sys

from streamapp.cli._command import app
from streamapp.errors import StreamappError


def main() -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    try:
        app(prog_name="streamapp")
    except (StreamappError, ValueError, OSError) as error:
        sys.exit(f"error: {error}")
