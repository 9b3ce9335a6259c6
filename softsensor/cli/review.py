"""`softsensor review`"""

from pathlib import Path

import click

from softsensor.cli.daemon_client import echo_table, moment, when
from softsensor.config import load
from softsensor.daemon.logs import printable
from softsensor.events import FatalError


@click.command()
@click.argument("path", metavar="CONFIG", type=click.Path(path_type=Path))
@click.option("--from", "start", metavar="TIME", help="By default 30 days before the end.")
@click.option("--until", metavar="TIME", help="By default the end of the record.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a report to this HTML file.",
)
def review(path: Path, start: str | None, until: str | None, report: Path | None) -> None:
    """Say how the published estimates did in a period, from the record."""
    config = load(path)
    period = moment(config, start), moment(config, until)

    from softsensor.files.writing import refuse_overwriting, replacing
    from softsensor.review import terminal
    from softsensor.review.periods import review_of
    from softsensor.store.reading import RecordReader
    from softsensor.views.report import html

    with RecordReader(config.state_dir) as record:
        if report:
            refuse_overwriting(report, [path, *config.state_dir.glob("*.db*")])
        found = review_of(config, record, *period)
    if report:
        try:
            with replacing(report) as draft:
                draft.write_text(html(found, "Review of the record", "review.js"), encoding="utf-8")
        except OSError as error:
            raise FatalError(f"cannot write {report}: {error.strerror}") from None

    span = f"From {when(config, found.start)} to {when(config, found.end)}"
    click.echo(f"{found.verdict.headline}\n\n{span}, with the period before in brackets:")
    echo_table(terminal.table(found))
    for sensor in found.sensors:
        click.echo(f"\n{sensor.name}: {sensor.now.verdict.headline}")
        for line in terminal.remarks(sensor, lambda time: when(config, round(time))):
            click.echo(f"  {printable(line)}")
    if report:
        click.echo(f"\nReport: {report}")
