"""Writes the two dashboards. Run it after a change: python deploy/grafana/generate.py"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any, TypeVar

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import dashboard, prometheus, stat, statetimeline, table
from grafana_foundation_sdk.builders import timeseries as graphs
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from softsensor.views.metrics import HEALTH_CODES

FOLDER = Path(__file__).with_name("dashboards")
SOURCE = common.DataSourceRef(type_val="prometheus", uid="${datasource}")
DAEMONS = '{instance=~"$instance"}'
SENSOR = '{instance="$instance", sensor="$sensor"}'

Panel = TypeVar("Panel", graphs.Panel, stat.Panel, statetimeline.Panel, table.Panel)


def states(*named: tuple[str, str]) -> list[model.ValueMapping]:
    """Gives the codes 0, 1, ... a name and a colour."""
    results = (model.ValueMappingResult(text=text, color=colour) for text, colour in named)
    return [model.ValueMap(options={str(code): result for code, result in enumerate(results)})]


QUALITY = states(("good", "green"), ("uncertain", "orange"), ("bad", "red"))
HEALTH = states(*((name, "red" if code else "green") for name, code in HEALTH_CODES.items()))


def overview() -> dashboard.Dashboard:
    def total(metric: str, by: str) -> str:
        return f"sum by ({by}) (rate(softsensor_{metric}{DAEMONS}[$__rate_interval]))"

    def having(code: int) -> str:
        return f"sum(softsensor_quality{DAEMONS} == bool {code})"

    latency = total("prediction_latency_seconds_bucket", "instance, le")
    rejected = f"{total('messages_rejected_total', 'reason')} or vector(0)"
    return board(
        "softsensor-overview",
        "Soft sensors",
        [choice("instance", "softsensor_quality").multi(True).include_all(True)],
        [
            figure("Good", having(0)),
            alarm("Uncertain", having(1), "orange"),
            alarm("Bad", having(2), "red"),
            alarm("Labs overdue", f"sum(softsensor_labs_overdue{DAEMONS})", "orange"),
            alarm("Daemons down", 'sum(up{job="softsensor"} == bool 0)', "red"),
            alarm(
                "Broker links down", f"sum(softsensor_mqtt_subscribed{DAEMONS} == bool 0)", "red"
            ),
            sensor_table(),
            timeline("Quality", {"{{sensor}}": f"softsensor_quality{DAEMONS}"}, QUALITY).span(24),
            graph("Messages a second", {"{{connection}}": total("messages_total", "connection")}),
            graph(
                "Messages lost a second",
                {
                    "rejected {{reason}}": rejected,
                    "dropped {{instance}}": total("messages_dropped_total", "instance"),
                },
            ),
            graph(
                "Message to prediction, 99th percentile",
                {"{{instance}}": f"histogram_quantile(0.99, {latency})"},
            ).unit("s"),
        ],
    )


def sensor_table() -> table.Panel:
    columns = {
        "Quality": f"softsensor_quality{DAEMONS}",
        "Estimate": f"softsensor_prediction{DAEMONS}",
        "Low": f"softsensor_prediction_low{DAEMONS}",
        "High": f"softsensor_prediction_high{DAEMONS}",
        "Off-spec risk": f"softsensor_off_spec_ratio{DAEMONS}",
        "Heading": f"softsensor_heading{DAEMONS}",
        "Risk there": f"softsensor_heading_off_spec_ratio{DAEMONS}",
        "Last lab": f"softsensor_last_lab_value{DAEMONS}",
        "Its age": f"softsensor_last_lab_age_seconds{DAEMONS}",
        "Error ÷ last lab's": f"softsensor_rmse{DAEMONS} / (softsensor_last_lab_rmse > 0)",
        "Coverage": f"softsensor_coverage_ratio{DAEMONS}",
        "Labs learned": f"softsensor_labs_learned{DAEMONS}",
    }
    # Without their metrics' names, the answers merge into one row per sensor.
    bare = {name: f"max by (instance, sensor) ({expr})" for name, expr in columns.items()}
    targets = [query.instant().format(PromQueryFormat.TABLE) for query in queries(bare)]
    names = {f"Value #{ref}": name for ref, name in zip(ascii_uppercase, columns, strict=False)}
    organize = {"excludeByName": {"Time": True}, "renameByName": names}
    url = (
        "/d/softsensor-sensor?var-sensor=${__value.text:percentencode}"
        "&var-instance=${__data.fields.instance}&${datasource:queryparam}&${__url_time_range}"
    )
    sensors = panel(table.Panel(), "Sensors", targets).cell_options(common.TableAutoCellOptions())
    sensors.sort_by([options.TableSortByFieldState().display_name("Quality").desc(True)])
    sensors.build().options.footer = None  # the SDK adds it, but the schema has dropped it
    return (
        sensors.span(24)
        .height(10)
        .with_transformation(model.DataTransformerConfig(id_val="merge", options={}))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=organize))
        .override_by_name("sensor", settings(links=[{"title": "In depth", "url": url}]))
        .override_by_name(
            "Quality", settings(mappings=QUALITY, custom_cellOptions={"type": "color-text"})
        )
        .override_by_name("Its age", settings(unit="s"))
        .override_by_name("Error ÷ last lab's", settings(decimals=2))
        .override_by_name("Off-spec risk", settings(unit="percentunit", decimals=0))
        .override_by_name("Risk there", settings(unit="percentunit", decimals=0))
        .override_by_name("Coverage", settings(unit="percentunit", decimals=0))
    )


def one_sensor() -> dashboard.Dashboard:
    def of(metric: str) -> str:
        return f"softsensor_{metric}{SENSOR}"

    def marks(name: str, counter: str, colour: str) -> dashboard.AnnotationQuery:
        rises = f"increase({of(counter)}[$__rate_interval]) > 0"
        annotation = dashboard.AnnotationQuery().name(name).title_format(name).expr(rises)
        return annotation.datasource(SOURCE).icon_color(colour).enable(True)

    blue, grey, red = ({"mode": "fixed", "fixedColor": name} for name in ("blue", "text", "red"))
    dashed = {"custom_lineStyle": {"fill": "dash", "dash": [10, 10]}}
    edge = {"color": blue, "custom_lineWidth": 0}
    estimate = {"Estimate": of("prediction"), "Last lab": of("last_lab_value")}
    band = {"High": of("prediction_high"), "Low": of("prediction_low")}
    limits = SENSOR.replace("{", '{__name__=~"softsensor_spec_(min|max)", ')
    outlook = {"Heading": of("heading"), "Spec limit": limits}
    risks = {"Now": of("off_spec_ratio"), "Where it is heading": of("heading_off_spec_ratio")}
    errors = {"RMSE": of("rmse"), "Last lab's RMSE": of("last_lab_rmse"), "Bias": of("bias")}
    return (
        board(
            "softsensor-sensor",
            "Soft sensor in depth",
            [
                choice("instance", "softsensor_quality"),
                choice("sensor", 'softsensor_quality{instance="$instance"}'),
            ],
            [
                figure("Estimate", of("prediction")).no_value("none"),
                figure("Quality", of("quality")).mappings(QUALITY),
                figure("Last lab", of("last_lab_value")),
                figure("Its age", of("last_lab_age_seconds")).unit("s"),
                figure("Labs learned", of("labs_learned")),
                figure("Model version", of("model_version")),
                graph("Estimate, 90% interval and labs", estimate | band | outlook)
                .description("A lab shows from its report. The status page has it at sample time.")
                .span(24)
                .height(11)
                .override_by_name("Estimate", settings(color=blue, custom_lineWidth=2))
                .override_by_name("Heading", settings(color=blue, **dashed))
                .override_by_name("Spec limit", settings(color=red, **dashed))
                .override_by_name("Low", settings(**edge))
                .override_by_name(
                    "High", settings(**edge, custom_fillBelowTo="Low", custom_fillOpacity=15)
                )
                .override_by_name(
                    "Last lab", settings(color=grey, custom_lineInterpolation="stepAfter")
                ),
                timeline("Quality", {"quality": of("quality")}, QUALITY).span(24).height(3),
                graph("Risk of being off spec", risks)
                .no_value("This needs a spec")
                .unit("percentunit")
                .min(0)
                .max(1)
                .span(24)
                .height(5),
                graph("Error against using the last lab", errors),
                graph("Labs inside the 90% interval", {"Coverage": of("coverage_ratio")})
                .unit("percentunit")
                .min(0)
                .max(1),
                graph("Labs by verdict", {"{{verdict}}": f"{of('labs')} > 0"}).decimals(0),
                timeline("Input health", {"{{tag}}": of("input_health")}, HEALTH),
                graph("Members' weights", {"{{member}}": of("member_weight_ratio")})
                .unit("percentunit")
                .fill_opacity(40)
                .stacking(options.StackingConfig().mode(common.StackingMode.NORMAL)),
                graph("Model size", {"Receptive fields": of("fields"), "Experts": of("experts")})
                .decimals(0)
                .min(0),
            ],
        )
        .annotation(marks("Drift", "drifts_total", "orange"))
        .annotation(marks("Retrain", "retrains_total", "blue"))
    )


def board(
    uid: str, title: str, choices: Sequence[dashboard.QueryVariable], panels: Sequence[Any]
) -> dashboard.Dashboard:
    source = dashboard.DatasourceVariable("datasource").type("prometheus")
    others = dashboard.DashboardLink("Soft sensors").type(model.DashboardLinkType.DASHBOARDS)
    result = (
        dashboard.Dashboard(title)
        .uid(uid)
        .tags(["softsensor"])
        .time("now-24h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .variables([source, *choices])
        .link(others.tags(["softsensor"]).keep_time(True))
    )
    for number, each in enumerate(panels, start=1):
        result.with_panel(each.id(number))
    return result


def choice(label: str, series: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .datasource(SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def queries(by_legend: Mapping[str, str]) -> list[prometheus.Dataquery]:
    return [
        prometheus.Dataquery().ref_id(ref).expr(expr).legend_format(legend).range()
        for ref, (legend, expr) in zip(ascii_uppercase, by_legend.items(), strict=False)
    ]


def panel(blank: Panel, title: str, targets: Sequence[prometheus.Dataquery]) -> Panel:
    return blank.title(title).datasource(SOURCE).targets(list(targets)).span(8).height(8)


def figure(title: str, expr: str) -> stat.Panel:
    """An instant query: over a range, Grafana would go on showing a value that has since gone."""
    targets = [query.instant() for query in queries({title: expr})]
    plain = dashboard.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color("text")
    result = panel(stat.Panel(), title, targets).span(4).height(4).color_scheme(plain)
    return result.reduce_options(options.ReduceDataOptions().calcs(["last"]))


def alarm(title: str, expr: str, colour: str) -> stat.Panel:
    """A count that takes a colour once it is above zero."""
    steps = [model.Threshold(color="text"), model.Threshold(value=1, color=colour)]
    return (
        figure(title, expr)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
    )


def graph(title: str, by_legend: Mapping[str, str]) -> graphs.Panel:
    return (
        panel(graphs.Panel(), title, queries(by_legend))
        .legend(options.VizLegendOptions().show_legend(True))
        .tooltip(options.VizTooltipOptions().mode(common.TooltipDisplayMode.MULTI))
        .show_points(common.VisibilityMode.NEVER)
    )


def timeline(
    title: str, by_legend: Mapping[str, str], names: list[model.ValueMapping]
) -> statetimeline.Panel:
    return (
        panel(statetimeline.Panel(), title, queries(by_legend))
        .mappings(names)
        # Coloured by thresholds, which is the default, the timeline would ignore the mappings.
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
        .legend(options.VizLegendOptions().show_legend(False))
    )


def settings(**values: object) -> list[model.DynamicConfigValue]:
    """A field's overrides, with custom_lineWidth for Grafana's custom.lineWidth."""
    return [model.DynamicConfigValue(key.replace("_", "."), value) for key, value in values.items()]


def dashboards() -> dict[Path, str]:
    encoder = JSONEncoder(sort_keys=True, indent=2)
    boards = {"overview.json": overview(), "sensor.json": one_sensor()}
    return {FOLDER / name: encoder.encode(each.build()) + "\n" for name, each in boards.items()}


if __name__ == "__main__":
    for path, text in dashboards().items():
        path.write_text(text, encoding="utf-8")
