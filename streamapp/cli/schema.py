import json
from typing import Annotated, Literal

import typer

from streamapp.cli._command import command

_Name = Literal["visit", "reward", "control", "decision", "change", "dead-letter", "openapi"]


@command
def schema(name: Annotated[_Name, typer.Argument(help="A message, or openapi for the HTTP API.")]) -> None:
    """Print a message's JSON Schema, or the OpenAPI description."""
    from streamapp.web.schemas import message_schema, openapi

    print(json.dumps(openapi() if name == "openapi" else message_schema(name), indent=2))
