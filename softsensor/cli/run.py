"""`softsensor run` and `softsensor reload`."""

from contextlib import suppress
from pathlib import Path

import click

from softsensor.daemon import serve
from softsensor.events import FatalError


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
def run(config: Path) -> None:
    """Run the daemon. SIGHUP reloads CONFIG; SIGTERM or Ctrl-C saves the state and stops."""
    serve(config)


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
def reload(config: Path) -> None:
    """Have the daemon read CONFIG again. Fails, with the reason, if the daemon refuses it."""
    from softsensor.config.loading import default_state_dir, state_dir_of
    from softsensor.daemon import control

    # The edit may have added a `state_dir`, which the daemon has yet to hear of.
    stated = state_dir_of(config)
    for state_dir in (stated, default_state_dir(config)):
        with suppress(control.NoDaemonError):
            control.ask(state_dir, control.Reload(bytes(config.absolute())), type(None))
            click.echo(f"Reloaded {config}")
            return
    raise FatalError(
        f"no daemon is running on the state in {stated}; a change of `state_dir` needs a restart"
    )
