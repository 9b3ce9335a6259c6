"""The command line. Each command imports what it needs when it runs, so that help is quick."""

from importlib import import_module
from typing import Any

import click

from softsensor.daemon.logs import as_error
from softsensor.events import FatalError, UsageError

# Each command is the function of its name in the given module of this package.
COMMANDS = {
    "init": "init",
    "check": "check",
    "replay": "replay",
    "compare": "compare",
    "backfill": "backfill",
    "run": "run",
    "reload": "run",
    "demo": "demo",
    "status": "status",
    "lab": "lab",
    "freeze": "operate",
    "resume": "operate",
    "retrain": "operate",
    "rollback": "operate",
    "approve": "operate",
    "declare": "declare",
    "events": "events",
    "review": "review",
    "backup": "operate",
    "restore": "operate",
}


class LazyGroup(click.Group):
    """Imports a command's module only when it is needed, and turns errors into exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(
            import_module(f"{__name__}.{COMMANDS[cmd_name]}"), cmd_name
        )
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (UsageError, FatalError) as error:
            click.echo(as_error(f"Error: {error}"), err=True)
            ctx.exit(2 if isinstance(error, UsageError) else 1)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="softsensor-daemon")
def main() -> None:
    """Estimate a lab value continuously from process measurements."""
