"""What all commands share: settings from flags, then `STREAMAPP_*` variables, then a TOML file."""

import dataclasses
import functools
import inspect
import sys
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

app = typer.Typer(
    help="Learn, live, what to recommend when tastes shift and audiences come in bursts.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def print_json(result: Any) -> None:
    import orjson

    sys.stdout.buffer.write(
        orjson.dumps(result, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
    )


def _parameters(command: Any) -> Iterator[Any]:
    yield from command.params
    for subcommand in getattr(command, "commands", {}).values():
        yield from _parameters(subcommand)


def _load_config(context: typer.Context, path: Path | None) -> None:
    if path is None:
        return
    try:
        file = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise typer.BadParameter(f"{path} is not TOML in UTF-8: {error}") from None
    settings = {key.replace("-", "_"): value for key, value in file.items()}
    context.meta["topics"] = settings.pop("topics", {})
    # One file may serve several commands.
    known = {parameter.name for parameter in _parameters(context.find_root().command)}
    if unknown := settings.keys() - known:
        raise typer.BadParameter(f"{path} has unknown settings: {', '.join(sorted(unknown))}")
    context.default_map = {}
    for option in context.command.params:
        if option.name in settings:
            value = settings[option.name]
            repeats = option.multiple and not isinstance(value, list)
            context.default_map[option.name] = [value] if repeats else value


_Config = Annotated[
    Path | None,
    typer.Option(help="A TOML file of settings.", callback=_load_config, is_eager=True, dir_okay=False),
]


def _keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _option(field: dataclasses.Field[Any]) -> inspect.Parameter:
    kind, description = get_args(field.type)
    option = typer.Option(help=description, show_default=field.repr)  # a secret has repr=False
    return _keyword(field.name, Annotated[kind, option], field.default)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Registers a command. A dataclass parameter gives an option for each `Annotated[type, "help"]` field."""
    groups, parameters = {}, []
    for name, parameter in inspect.signature(function).parameters.items():
        if isinstance(parameter.annotation, type) and dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += [_option(field) for field in dataclasses.fields(parameter.annotation)]
        else:
            parameters.append(_keyword(name, parameter.annotation, parameter.default))
    parameters.append(_keyword("config", _Config, None))

    @functools.wraps(function)
    def run(config: Path | None, **values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(
                **{field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            )
        function(**values)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return app.command(context_settings={"auto_envvar_prefix": "STREAMAPP"})(run)
