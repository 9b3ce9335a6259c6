"""`softsensor status`."""

from pathlib import Path

import click
import msgspec

from softsensor.cli.daemon_client import any_sensor, ask, echo_table, number, when
from softsensor.config import Config, load, parse
from softsensor.config.loading import state_dir_of
from softsensor.daemon import control
from softsensor.daemon.logs import printable
from softsensor.events import FatalError, UsageError
from softsensor.readouts import Score, SensorView
from softsensor.words import abridged


@click.command()
@click.argument(
    "config", type=click.Path(path_type=Path), callback=lambda *given: _config(given[2])
)
@any_sensor
@click.option("--json", "as_json", is_flag=True, help="Print everything, as JSON.")
def status(config: Config, sensor: str | None, as_json: bool) -> None:
    """Show how the sensors are doing. With no daemon it shows the stored state, and exits 1."""
    found = ask(config, control.AskStatus(sensor), control.Status)
    if as_json:
        click.echo(msgspec.json.encode(found))
    else:
        _show(config, found)
    if not found.running:
        raise FatalError(f"no daemon is running on the state in {config.state_dir}")


def _config(path: Path) -> Config:
    """A typo in the file must not hide how the plant is doing."""
    try:
        return load(path)
    except UsageError as error:
        from softsensor.store import last_config

        state_dir = state_dir_of(path)
        if (document := last_config(state_dir)) is None:
            raise
        click.echo(f"Warning: {error}\nGoing by the config that ran last.", err=True)
        kept = {key: document[key] for key in ("sensors", "clock", "timezone") if key in document}
        return parse(kept | {"state_dir": str(state_dir)})


def _show(config: Config, found: control.Status) -> None:
    state = f"NOT SUBSCRIBED to {' or '.join(found.offline)}" if found.offline else "connected"
    if found.running:
        click.echo(f"Broker {found.broker}: {state}\nPresence topic: {found.presence_topic}")
    else:
        click.echo("The daemon is stopped. This is its stored state.")
    if found.reload_failed:
        click.echo("The last reload was refused, wholly or in part; the log says why.")
    for fault in abridged(found.lab_file_faults, 20):
        click.echo(printable(f"Labs are not being taken: {fault}"))
    for view in found.sensors:
        click.echo(f"\n{view.name}")
        echo_table(_facts(config, view), indent="  ")
        click.echo()
        echo_table(_comparison(view), indent="  ")


def _facts(config: Config, view: SensorView) -> list[tuple[str, str]]:
    facts = [("Estimate", "none")]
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
    if view.spec_min is not None or view.spec_max is not None:
        facts.append(("Spec", _spec(config, view)))
    labs = f"{view.labs_learned} learned, {view.labs_held} held, waiting or set aside"
    if view.labs_without_inputs:
        labs += f", {view.labs_without_inputs} learned without inputs (`backfill` can mend that)"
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


def _spec(config: Config, view: SensorView) -> str:
    limits = {"min": view.spec_min, "max": view.spec_max}
    text = ", ".join(f"{side} {number(x)}" for side, x in limits.items() if x is not None)
    latest = view.prediction
    if latest is None or latest.quality == "bad" or latest.off_spec is None:
        return text
    text += f"; {latest.off_spec:.0%} risk of being off it"
    if latest.heading_by is not None and latest.heading_off_spec is not None:
        by = when(config, round(latest.heading_by))
        text += f"; heading for {number(latest.heading)} by {by}"
        text += f", with a risk of {latest.heading_off_spec:.0%}"
    return text


def _comparison(view: SensorView) -> list[list[str]]:
    def row(name: str, value: float | None, score: Score, sign: str | None = None) -> list[str]:
        coverage = "-" if score.coverage is None else f"{score.coverage:.0%}"
        errors = number(score.rmse, digits=3), number(score.bias, digits=3)
        return [name, (sign or "") + number(value), *errors, coverage, str(score.labs)]

    rows = [
        ["", "Value", "RMSE", "Bias", "Coverage", "Labs"],
        row("Live model", view.prediction.value if view.prediction else None, view.score),
    ]
    if (change := view.control) and change.approval:
        name = f"Candidate, version {change.candidate_version}"
        rows.append(row(name, change.candidate_value, change.candidate_score))
    return [*rows, row("The last lab", view.last_lab, view.last_lab_score, view.last_lab_censored)]
