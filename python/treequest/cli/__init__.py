"""The `treequest` command. Those that inspect a checkpoint read its text, and never unpickle."""

from importlib import import_module

import click

from treequest import _core

# Each command, and the module that defines it under the same name. Only the one in use is imported.
_COMMANDS = {
    "improve": "treequest.cli.improve",
    "apply": "treequest.cli.apply",
    "show": "treequest.cli.show",
    "watch": "treequest.cli.watch",
    "export": "treequest.cli.export",
    "render": "treequest.cli.render",
    "bench": "treequest.cli.bench",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(_COMMANDS[cmd_name]), cmd_name)
        return command


@click.group(cls=_Commands)
@click.version_option(_core.__version__)
def main() -> None:
    """Improve a program, and inspect, draw and benchmark tree searches."""
