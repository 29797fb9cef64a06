"""A group of commands that imports a command's module only if it is run."""

import importlib
from typing import Any

import click


class LazyGroup(click.Group):
    """`modules` names each command's module under `gauged`, in the order of the help."""

    def __init__(self, *arguments: Any, modules: dict[str, str], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._modules = modules

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules:
            return None
        module = importlib.import_module(f"gauged.{self._modules[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command
