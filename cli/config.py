"""`--config`: a TOML file that gives any option a value. The command line overrules it.

Keys are the options' long names. They stand at the top, or in a table named after the command,
so that one file can serve several commands. Paths count from the file's folder.
"""

import tomllib
from pathlib import Path
from typing import Any

import click

from ..core.errors import InputError, suggestion
from ..core.files import warn_if_exposed

_TABLES = {"doctor": "node"}  # commands that read another's table


def _settings(command: click.Command) -> dict[str, click.Parameter]:
    names = (
        (name.lstrip("-"), parameter) for parameter in command.params for name in parameter.opts
    )
    return {name: parameter for name, parameter in names if name != "config" and len(name) > 1}


def _load(context: click.Context, _option: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    try:
        document: dict[str, Any] = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    commands: dict[str, click.Command] = getattr(context.find_root().command, "commands", {})
    tables = {k for k, v in document.items() if k in commands and isinstance(v, dict)}
    shared = {key: value for key, value in document.items() if key not in tables}
    own = _settings(context.command)
    elsewhere = {name for command in commands.values() for name in _settings(command)}

    defaults: dict[str, Any] = {}
    mine = document.get(_TABLES.get(name := context.info_name or "", name))
    for table, allowed in ((shared, elsewhere), (mine, ())):
        for key, value in dict[str, Any](table if isinstance(table, dict) else {}).items():  # pyright: ignore[reportUnknownArgumentType]
            name = key.replace("_", "-")
            if name in own:
                defaults[own[name].name or name] = _value(value, own[name], path.parent)
            elif name not in allowed:
                raise InputError(f"{path}: there is no setting {key!r}. {suggestion(name, own)}")
    if "alerts" in defaults:
        warn_if_exposed(path, "the alert URLs")
    context.default_map = defaults


def _value(value: Any, parameter: click.Parameter, folder: Path) -> Any:
    def one(item: Any) -> Any:
        if isinstance(item, dict):  # a table, for an option that takes one
            return item  # pyright: ignore[reportUnknownVariableType]
        if isinstance(parameter.type, click.Path):
            return folder / Path(str(item)).expanduser()
        return str(item)  # as if typed, so that it gets the same checks

    items: list[Any] = value if isinstance(value, list) else [value]  # pyright: ignore[reportUnknownVariableType]
    if parameter.multiple or parameter.nargs == -1:
        return [one(item) for item in items]
    if len(items) != 1:
        raise InputError(f"the setting {parameter.opts[0].lstrip('-')!r} takes one value")
    return one(items[0])


config_option = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    callback=_load,
    is_eager=True,
    expose_value=False,
    help="A TOML file with any of these options.",
)
