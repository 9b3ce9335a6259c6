"""`softsensor run`."""

from pathlib import Path

import click

from softsensor.daemon import serve


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
def run(config: Path) -> None:
    """Run the daemon. SIGHUP reloads CONFIG; SIGTERM or Ctrl-C saves the state and stops."""
    serve(config)
