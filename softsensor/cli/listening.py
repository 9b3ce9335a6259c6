"""What the commands that listen to a broker share."""

import click

seconds_option = click.option(
    "--seconds",
    type=click.FloatRange(0, 86400, min_open=True),
    default=10,
    show_default=True,
    help="How long to listen.",
)


def echo(line: str) -> None:
    """Names from a broker must not be able to steer the terminal."""
    click.echo("".join(sign if sign.isprintable() else "?" for sign in line))
