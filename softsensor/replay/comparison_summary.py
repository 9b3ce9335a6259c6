"""What `compare` prints."""

from rich import box
from rich.console import Console
from rich.table import Table

from softsensor.config.hints import listed
from softsensor.replay.appraisal import SENSOR, Appraisal, rms
from softsensor.replay.comparison import Comparison, Finding, SharedLabs, Variant, compare_on
from softsensor.replay.qualities import Qualities
from softsensor.replay.verdict import MIN_COVERAGE, MIN_GOOD, MIN_LABS

SCORES = (
    "labs scored",
    "error (RMSE)",
    "in 90% interval",
    "estimates that were good",
    "labs with a good estimate",
    "error at those labs",
)


def print_comparison(console: Console, a: Variant, b: Variant) -> None:
    shared = {name: SharedLabs(a.labs[name], b.labs[name]) for name in a.labs if name in b.labs}
    found = {name: compare_on(labs.pairs) for name, labs in shared.items()}
    console.print(_headline(found, a, b), soft_wrap=True)
    console.print(f"\nA is {a.name}, and B is {b.name}.", soft_wrap=True)
    for sensor, comparison in found.items():
        lines = ["", f"{sensor}: {_sentence(comparison)}", *_remarks(shared[sensor])]
        console.print("\n".join(lines), soft_wrap=True)
        if comparison:
            console.print(_table(sensor, comparison, a, b))
    lines = []
    for label, ours, theirs in ("A", a, b), ("B", b, a):
        if alone := [name for name in ours.labs if name not in theirs.labs]:
            lines.append(f"Only in {label}, and so not compared: {listed(alone)}.")
    if problems := dict.fromkeys([*a.problems, *b.problems]):
        lines.append("Problems in the data:")
    for problem in problems:
        whose = "B: " if problem not in a.problems else "A: " if problem not in b.problems else ""
        lines.append(f"- {whose}{problem}")
    console.print("\n".join(lines), soft_wrap=True)


def _headline(found: dict[str, Comparison | None], a: Variant, b: Variant) -> str:
    def sensors(*findings: Finding) -> list[str]:
        return [name for name, c in found.items() if (c.finding if c else "too few") in findings]

    wins = []
    variants: dict[Finding, Variant] = {"A": a, "B": b}
    for label, variant in variants.items():
        if won := sensors(label):
            doubts = [name for name in won if _doubtful(name, found[name], label, variant)]
            caution = f" (but see its quality and coverage for {listed(doubts)})" * bool(doubts)
            wins.append(f"{variant.name} is better for {listed(won)}{caution}")
    if wins:
        return f"{', and '.join(wins)}."
    if not sensors("chance", "same"):
        return "No verdict: too few labs could be compared."
    if sensors("chance", "too few"):
        return "Neither config is clearly better."
    return "The two configs gave the same estimate at every scored lab."


def _doubtful(sensor: str, comparison: Comparison | None, label: str, winner: Variant) -> bool:
    assert comparison
    coverage = (comparison.a if label == "A" else comparison.b).coverage
    return coverage < MIN_COVERAGE or winner.qualities.good_share(sensor) < MIN_GOOD


def _sentence(comparison: Comparison | None) -> str:
    if comparison is None or comparison.finding == "too few":
        count = comparison.a.labs if comparison else 0
        return f"No verdict: it takes {MIN_LABS} scored labs, and there are {count}."
    if comparison.finding == "same":
        return "A and B gave the same estimate at every scored lab."
    if comparison.bounds is None:
        return f"{comparison.finding} is better: it made no error."
    (a, b), (low, high) = comparison.rmse, comparison.bounds
    change = f"B's error is {abs(b / a - 1):.1%} {'lower' if b < a else 'higher'} than A's"
    bounds = f"(99% interval: {low - 1:+.1%} to {high - 1:+.1%})"
    if comparison.finding == "chance":
        return f"Neither is clearly better. {change}, which could be chance {bounds}."
    return f"{comparison.finding} is better. {change}, which is unlikely to be chance {bounds}."


def _remarks(labs: SharedLabs) -> list[str]:
    remarks = [
        f"  Labs left out because only {label} could be scored on them: {count:,}."
        for label, count in zip("AB", labs.alone, strict=True)
        if count
    ]
    if disputed := len(labs.pairs) - len(labs.undisputed):
        remarks += [
            f"  Labs that only one of them learnt, and that count for both: {disputed:,}.",
            f"  Without those: {_sentence(compare_on(labs.undisputed))}",
        ]
    return remarks


def _table(sensor: str, comparison: Comparison, a: Variant, b: Variant) -> Table:
    table = Table("", box=box.SIMPLE_HEAD)
    for label in "AB":
        table.add_column(label, justify="right", overflow="fold")
    columns = _scores(sensor, comparison.a, a.qualities), _scores(sensor, comparison.b, b.qualities)
    for row in zip(SCORES, *columns, strict=True):
        table.add_row(*row)
    return table


def _scores(sensor: str, appraisal: Appraisal, qualities: Qualities) -> list[str]:
    good = appraisal.errors_at(qualities.good_times(sensor))
    return [
        f"{appraisal.labs:,}",
        f"{appraisal.rmse[SENSOR]:.4g}",
        f"{appraisal.coverage:.0%}",
        f"{qualities.good_share(sensor):.0%}",
        f"{len(good):,}",
        f"{rms(good):.4g}" if len(good) else "-",
    ]
