// The review of a period of the record, drawn from the data that the file holds.
"use strict";

const lastLabError = ({ verdict }) =>
  verdict.contests.find((each) => each.rival === "last lab")?.rmse;

const source = ({ origin, evidence, good_share: good }) =>
  evidence || good != null ? badge(origin === "published" ? "plain" : "uncertain", origin) : NONE;

/** A table whose cells hold this period's figure above that of the period before. */
function periodsTable(sensors, figures) {
  const columns = figures.map(([heading, read]) => [
    heading,
    ({ now, before }) => [read(now) ?? NONE, note(read(before) ?? NONE)],
    "number",
  ]);
  const name = ["Sensor", (sensor) => sensor.name, "name"];
  return el("div.scroll.whole", table([name, ...columns], sensors));
}

function sensorsCard(sensors) {
  return card(
    "Sensors",
    periodsTable(sensors, [
      ["Source", source],
      ["Labs scored", ({ evidence }) => evidence?.time.length ?? 0],
      ["Error (RMSE)", ({ evidence }) => number(evidence?.rmse)],
      ["Last lab's error", (period) => number(lastLabError(period))],
      ["Bias", ({ evidence }) => signed(number(evidence?.bias, 2))],
      ["Good", (period) => percent(period.good_share)],
      ["Labs rejected", (period) => period.rejected],
      ["Gains changed", (period) => period.gains?.length],
      ["Faults", (period) => period.faults.length],
      ["Actions", (period) => period.actions.length],
    ]),
    note("Under each figure is that of the period before."),
  );
}

function excursionsCard(sensors) {
  const figures = EXCURSION_FIGURES.map(([heading, read]) => [
    heading,
    ({ excursions }) => excursions && read(excursions),
  ]);
  return card("Excursions", periodsTable(sensors, figures), note(EXCURSION_TERMS));
}

function sensorBody(sensor) {
  const { now, trend, labs } = sensor;
  const leftOut = Object.entries(now.left_out).map(([origin, n]) =>
    note(`Labs left out, as their estimates are ${origin}: ${n}.`),
  );
  const gains = [
    ["Input", (gain) => gain.name, "name"],
    ["At the start", (gain) => signed(number(gain.old)), "number"],
    ["At the end", (gain) => signed(number(gain.new)), "number"],
  ];
  const faults = [
    ["Fault", ([fault]) => fault, "text"],
    ["Share of predictions", ([, share]) => percent(share), "number"],
  ];
  return el(
    "div.stack",
    verdictCard(now, leftOut),
    trend.value.some((value) => value != null) &&
      card(
        "Hourly mean of the published estimate, and labs at their sample times",
        chart((node) => drawTrend(node, { view: sensor, trend, labs }), "div.chart.tall"),
      ),
    now.evidence && errorCards(now.evidence, sensor),
    el(
      "div.pair",
      listCard("Changed gains", now.gains ?? [], (rows) =>
        table(gains, rows, now.gains ? "None changed." : "The record has no gains for this period."),
      ),
      card("Instruments at fault", el("div.scroll", table(faults, now.faults, "None on record."))),
    ),
    listCard("Operators' actions", now.actions, (rows) => eventsTable(rows, "There were none.")),
  );
}

const review = loadData();
const withSpec = review.sensors.filter(({ now, before }) => now.excursions || before.excursions);
fill(
  document.querySelector("main"),
  openingCard(review.verdict, `${clock.minutes(review.start)} to ${clock.minutes(review.end)}`),
  sensorsCard(review.sensors),
  withSpec.length > 0 && excursionsCard(withSpec),
  review.sensors.map((sensor, index) =>
    chapterSection(index, sensor.name, null, () => sensorBody(sensor)),
  ),
  note(`Written by softsensor ${review.version}.`),
);
