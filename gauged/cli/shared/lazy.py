"""A group of commands that imports a command's module only if it is run."""

import importlib
from typing import Any

import click


class LazyGroup(click.Group):
    """`groups` has the help's headings, and under each the commands' modules within `gauged`."""

    def __init__(self, *arguments: Any, groups: dict[str, dict[str, str]], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._groups = groups
        self._modules = {name: one for group in groups.values() for name, one in group.items()}

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self._modules))
        for heading, names in self._groups.items():
            commands = {name: one for name in names if (one := self.get_command(ctx, name))}
            with formatter.section(heading):
                formatter.write_dl(
                    [(n.ljust(width), one.get_short_help_str(200)) for n, one in commands.items()]
                )

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:
            raise click.NoSuchCommand(error.command_name, None, self._modules, ctx) from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules:
            return None
        module = importlib.import_module(f"gauged.{self._modules[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command
