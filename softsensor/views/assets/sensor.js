// What both pages show of a sensor, below its chart.
"use strict";

const VERDICT_TONES = {
  learned: "plain",
  waiting: "plain",
  superseded: "plain",
  withdrawn: "plain",
};
const EVENT_TONES = { drift: "uncertain", retrain_failed: "bad", unapproved: "bad" };

const withUnit = (text, view) => [
  text,
  view.unit && text !== NONE && el("span.unit", " ", view.unit),
];

/** The sensor's error against that of using the last lab, in words. */
function skill({ score, last_lab_score: last }) {
  if (score.rmse == null || !last.rmse) return null;
  const change = Math.round(100 * (score.rmse / last.rmse - 1));
  return change === 0 ? "the same" : `${Math.abs(change)}% ${change < 0 ? "less" : "more"}`;
}

const labText = (view, value, censored) =>
  censored ? censored + minus(`${value}`) : scaleOf(view)(value);

/** Whether a value, or all that a result such as "<12" allows, is outside the spec. */
const offSpec = (view, value, censored) =>
  value != null &&
  limitsOf(view).some(([side, limit]) =>
    side === "max" ? value > limit && censored !== "<" : value < limit && censored !== ">",
  );

/** With `live`, each tag's reading and health too. Tags that feed no input directly come last. */
function inputsTable(view, live) {
  const tags = new Map(view.tags.map((tag) => [tag.name, tag]));
  const inputs = new Set(view.inputs.map((input) => input.name));
  const faulty = (row) => (live && (tags.get(row.name)?.health ?? "ok") !== "ok" ? 1 : 0);
  const rows = [...view.inputs, ...(live ? view.tags.filter((tag) => !inputs.has(tag.name)) : [])];
  rows.sort((a, b) => faulty(b) - faulty(a) || (b.importance ?? -1) - (a.importance ?? -1));
  const most = Math.max(...view.inputs.map((input) => input.importance));
  const share = (row) =>
    most > 0 &&
    row.importance != null &&
    el("div.meter", bar(0, row.importance / most), percent(row.importance));
  const reading = (row) =>
    faulty(row)
      ? badge("bad", tags.get(row.name).health)
      : number((tags.get(row.name) ?? row).value, 4);
  // The gain and delay of an input that hardly matters are mostly noise.
  const muted = (row, text) => (row.importance < 0.01 ? el("span.faint", text) : text);
  const deadTime = (row) => row.dead_time > 0 && note(`dead time ${duration(row.dead_time)}`);
  const columns = [
    ["Input", (row) => row.name, "name"],
    live && ["Now", reading, "number"],
    ["Importance", (row) => share(row) || NONE, "wide"],
    ["Gain", (row) => muted(row, signed(number(row.gain))), "number"],
    ["Delay", (row) => [muted(row, duration(row.delay)), deadTime(row)], "number"],
  ];
  return table(columns.filter(Boolean), rows, "No inputs.");
}

const inputsNote = (view) =>
  view.inputs.some((input) => input.importance > 0)
    ? "Gain is the settled change per unit of input. Half has arrived after the delay."
    : "Importance, gains and delays come with the first retrain.";

function labsTable(view, records, empty) {
  const value = scaleOf(view);
  const error = ({ lab, estimate }) =>
    estimate == null || lab.value == null || lab.censored ? null : estimate - lab.value;
  const sampled = ({ lab }) => [
    clock.minutes(lab.sampled_at),
    lab.sampled_from != null && note(`over ${duration(lab.sampled_at - lab.sampled_from)}`),
  ];
  const excursion = ({ lab, estimate, backtest }) =>
    offSpec(view, lab.value, lab.censored) && [
      badge("bad", "off spec"),
      " ",
      offSpec(view, estimate) &&
        !backtest &&
        lab.reported_at > lab.sampled_at &&
        quiet(`The estimate said so ${duration(lab.reported_at - lab.sampled_at)} earlier. `),
    ];
  const verdict = (record) => [
    badge(VERDICT_TONES[record.verdict] ?? "uncertain", record.verdict),
    " ",
    record.verdict === "learned" && excursion(record),
    quiet(record.reason),
  ];
  const columns = [
    ["Sampled", sampled, "time"],
    records.some(({ lab }) => lab.id) && ["Id", ({ lab }) => lab.id, "name"],
    ["Lab", ({ lab }) => labText(view, lab.value, lab.censored), "number"],
    ["Estimate", (record) => value(record.estimate), "number"],
    ["Error", (record) => signed(value(error(record))), "number"],
    ["Verdict", verdict, "text"],
  ];
  return table(columns.filter(Boolean), records.toReversed(), empty);
}

function eventsTable(events, empty) {
  const columns = [
    ["Time", (event) => clock.minutes(event.time), "time"],
    [
      "Event",
      (event) => [badge(EVENT_TONES[event.kind] ?? "plain", event.kind), " ", event.message],
      "text",
    ],
  ];
  return table(columns, events.toReversed(), empty);
}

function modelFacts(view) {
  const weights = Object.entries(view.weights).map(
    ([name, weight]) => `${name.replaceAll("_", " ")} ${percent(weight)}`,
  );
  const sizes = [
    count(view.fields, "receptive field"),
    count(view.experts, "expert"),
    count(view.retrains, "retrain"),
    count(view.drifts, "drift"),
  ];
  return [
    `Model version ${view.version}: ${sizes.join(", ")}.`,
    weights.length > 0 && ` Blend: ${weights.join(", ")}.`,
  ];
}
