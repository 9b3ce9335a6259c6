"""The review as text: a table of the sensors, and lines on what lies behind its counts."""

from collections.abc import Callable, Iterator

from softsensor.replay.appraisal import LAST_LAB
from softsensor.views.report import Excursions
from softsensor.views.review import Period, Review, SensorReview
from softsensor.words import abridged


def _last_lab_error(period: Period) -> float | None:
    return next((each.rmse for each in period.verdict.contests if each.rival == LAST_LAB), None)


# Each heading, with the format of its figure and how to read that from a period.
COLUMNS: dict[str, tuple[str, Callable[[Period], object]]] = {
    "Source": ("", lambda p: p.origin if p.evidence or p.good_share is not None else None),
    "Labs": ("d", lambda p: len(p.evidence.time) if p.evidence else 0),
    "RMSE": (".3g", lambda p: p.evidence and p.evidence.rmse),
    "Last lab's": (".3g", _last_lab_error),
    "Bias": ("+.2g", lambda p: p.evidence and p.evidence.bias),
    "Good": (".1%", lambda p: p.good_share),
    "Rejected": ("d", lambda p: p.rejected),
    "Gains": ("d", lambda p: None if p.gains is None else len(p.gains)),
    "Faults": ("d", lambda p: len(p.faults)),
    "Actions": ("d", lambda p: len(p.actions)),
}


def table(review: Review) -> list[list[str]]:
    rows = [["Sensor", *COLUMNS]]
    for sensor in review.sensors:
        rows.append([sensor.name])
        for style, read in COLUMNS.values():
            now, before = (_figure(read(each), style) for each in (sensor.now, sensor.before))
            rows[-1].append(f"{now} ({before})")
    return rows


def remarks(sensor: SensorReview, when: Callable[[float], str]) -> Iterator[str]:
    now = sensor.now
    yield from now.verdict.cautions
    for origin, count in now.left_out.items():
        yield f"Labs left out, as their estimates are {origin}: {count}."
    for title, period in (("Excursions", now), ("Excursions before", sensor.before)):
        if period.excursions:
            yield f"{title}: {_excursions(period.excursions)}"
    yield from abridged(
        [f"Gain of {g.name}: {g.old:+.3g} to {g.new:+.3g}." for g in now.gains or ()]
    )
    yield from abridged([f"{fault}, in {share:.1%} of predictions." for fault, share in now.faults])
    yield from abridged([f"{when(each.time)} {each.message}" for each in reversed(now.actions)])


def _excursions(found: Excursions) -> str:
    ahead = (
        "" if found.warning_hours is None else f" ({found.warning_hours:.2g} h ahead of the lab)"
    )
    return (
        f"{found.caught} caught{ahead}, {found.missed} missed, {found.false_calls} falsely called. "
        f"Mean margin to the limit: {_figure(found.margin, '.3g')}."
        + f" Off-spec labs not learnt, and so not counted: {found.unlearnt}."
        * bool(found.unlearnt)
    )


def _figure(value: object, style: str) -> str:
    return "-" if value is None else format(value, style)
