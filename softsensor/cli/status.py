"""`softsensor status`."""

import click
import msgspec

from softsensor.cli.asking import any_sensor, config_argument, echo_table, number, when
from softsensor.config import Config
from softsensor.daemon import control
from softsensor.readouts import Score, SensorView


@click.command()
@config_argument
@any_sensor
@click.option("--json", "as_json", is_flag=True, help="Print everything, as JSON.")
def status(config: Config, sensor: str | None, as_json: bool) -> None:
    """Show how a running daemon's sensors are doing."""
    found = control.ask(config.state_dir, control.AskStatus(sensor), control.Status)
    if as_json:
        click.echo(msgspec.json.encode(found))
        return
    state = f"NOT SUBSCRIBED to {' or '.join(found.offline)}" if found.offline else "connected"
    click.echo(f"Broker {found.broker}: {state}\nPresence topic: {found.presence_topic}")
    if found.reload_failed:
        click.echo("The last reload was refused, so an older config is running; see the log.")
    for view in found.sensors:
        click.echo(f"\n{view.name}")
        echo_table(_facts(config, view), indent="  ")
        click.echo()
        echo_table(_comparison(view), indent="  ")


def _facts(config: Config, view: SensorView) -> list[tuple[str, str]]:
    facts = [("Estimate", "none yet")]
    if latest := view.prediction:
        bounds = f"{number(latest.low)} to {number(latest.high)}"
        value = f"{number(latest.value)} {view.unit}".strip()
        facts = [
            (
                "Estimate",
                "none" if latest.value is None else f"{value} (90% of labs within {bounds})",
            ),
            ("At", when(config, round(latest.time))),
            ("Quality", latest.quality),
            *(("", reason) for reason in latest.reasons),
        ]
    labs = f"{view.labs_learned} learned, {view.labs_held} held"
    if view.last_lab_at is not None:
        labs += f"; the last sampled at {when(config, view.last_lab_at)}"
    flags = {
        "frozen": view.frozen,
        "retraining": view.retraining,
        f"{view.retrain_failures} failed retrain(s)": view.retrain_failures,
    }
    model = [f"version {view.version}", *(text for text, raised in flags.items() if raised)]
    facts += [("Labs", labs), ("Model", ", ".join(model))]
    if view.control and view.control.offset is not None:
        facts.append(("Offset", number(view.control.offset)))
    return facts


def _comparison(view: SensorView) -> list[list[str]]:
    def row(name: str, value: float | None, score: Score) -> list[str]:
        coverage = "-" if score.coverage is None else f"{score.coverage:.0%}"
        errors = number(score.rmse, digits=3), number(score.bias, digits=3)
        return [name, number(value), *errors, coverage, str(score.labs)]

    rows = [
        ["", "Value", "RMSE", "Bias", "Coverage", "Labs"],
        row("Live model", view.prediction.value if view.prediction else None, view.score),
    ]
    if (change := view.control) and change.approval:
        name = f"Candidate, version {change.candidate_version}"
        rows.append(row(name, change.candidate_value, change.candidate_score))
    return [*rows, row("The last lab", view.last_lab, view.last_lab_score)]
