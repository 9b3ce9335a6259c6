"""What a replay prints when it ends."""

from collections import Counter
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from softsensor.config import Config
from softsensor.events import LabRecord
from softsensor.replay.appraisal import CONSTANT, LAST_LAB, SENSOR, Appraisal, appraise, rms
from softsensor.replay.qualities import Qualities
from softsensor.replay.verdict import judge, overall
from softsensor.store import Store

METHODS = (SENSOR, LAST_LAB, CONSTANT)
REASONS_SHOWN = 3
LOOKS_AHEAD = (
    "Points were joined by lines, which looks ahead to the next point: "
    "live errors may be larger than these."
)


def print_summary(
    console: Console, config: Config, store: Store, qualities: Qualities, problems: Sequence[str]
) -> None:
    table = Table(title="Error (RMSE) at each lab, before it was known", box=box.SIMPLE_HEAD)
    table.add_column("sensor", overflow="fold")
    for heading in ("labs scored", *METHODS, "in 90% interval"):
        table.add_column(heading, justify="right", overflow="fold")
    lines, verdicts = [], {}
    for sensor in config.sensors:
        labs = store.labs(sensor)
        if appraisal := appraise(labs):
            errors = (f"{appraisal.rmse[method]:.4g}" for method in METHODS)
            table.add_row(sensor, f"{appraisal.labs:,}", *errors, f"{appraisal.coverage:.0%}")
            lines.append(_good(sensor, appraisal, qualities))
        else:
            table.add_row(sensor, "0", *"----")
        verdicts[sensor] = judge(appraisal, qualities.good_share(sensor))
        lines += _lab_tally(sensor, labs)
        if failed := store.events(sensor, limit=None, kinds=["retrain_failed"]):
            lines.append(
                f"Failed retrains of {sensor}: {len(failed)}. The last: {failed[-1].message}"
            )
    if problems:
        lines += ["", "Problems in the data:", *(f"- {problem}" for problem in problems)]
    if config.files.measurements.between_points == "line":
        lines += ["", LOOKS_AHEAD]
    console.print(f"{overall(verdicts).headline}\n", soft_wrap=True)
    console.print(table)
    console.print("\n".join([*lines, ""]), soft_wrap=True)


def _good(sensor: str, appraisal: Appraisal, qualities: Qualities) -> str:
    share = f"Good estimates of {sensor}: {qualities.good_share(sensor):.0%} of all"
    if not len(errors := appraisal.errors_at(qualities.good_times(sensor))):
        return f"{share}, and none at a scored lab."
    return f"{share}, with an error of {rms(errors):.4g} at {len(errors):,} of the scored labs."


def _lab_tally(sensor: str, labs: Sequence[LabRecord]) -> list[str]:
    counts = Counter(record.verdict.replace("_", " ") for record in labs)
    tally = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.most_common())
    reasons = Counter(r.reason for r in labs if r.reason and r.verdict in ("set_aside", "waiting"))
    return [
        f"Labs of {sensor}: {tally or 'none'}.",
        *(f"  {count:,} × {reason}" for reason, count in reasons.most_common(REASONS_SHOWN)),
    ]
