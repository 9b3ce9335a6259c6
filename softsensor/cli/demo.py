"""`softsensor demo`."""

import click

from softsensor.config.network import Http


def _address(_: click.Context, __: click.Parameter, listen: str | None) -> str | None:
    try:
        return listen and Http(listen).listen
    except ValueError:
        raise click.BadParameter("it must be host:port, as in 127.0.0.1:9464") from None


@click.command()
@click.option(
    "--duration",
    metavar="S",
    type=click.FloatRange(min=0, min_open=True),
    help="Stop after this many seconds; by default, run until Ctrl-C.",
)
@click.option(
    "--listen",
    metavar="HOST:PORT",
    callback=_address,
    help="For the status page and /metrics; by default 127.0.0.1:9464, or a free port.",
)
def demo(duration: float | None, listen: str | None) -> None:
    """Watch the daemon learn a simulated plant. It needs no broker and leaves nothing behind."""
    import asyncio

    from softsensor.demo.stage import show

    click.echo("Starting a broker and the daemon...")
    asyncio.run(show(duration, listen))
