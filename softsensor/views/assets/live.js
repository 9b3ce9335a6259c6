// The status page of one sensor.
"use strict";

const LABS_LISTED = 50;
const SPANS = [
  ["Recent labs", ""],
  ["1 h", 3600],
  ["8 h", 28800],
  ["1 d", 86400],
  ["7 d", 604800],
  ["All", 1e10],
];

function flags(view) {
  const { control } = view;
  return [
    view.frozen && badge("uncertain", "learning frozen"),
    view.retraining && badge("plain", "retraining"),
    control && badge("plain", "read by a controller"),
    control?.approval &&
      control.approved_version == null &&
      badge("uncertain", "no model approved"),
  ];
}

function tiles(view) {
  const [value, quality, { score }] = [scaleOf(view), qualityOf(view), view];
  const reasons = reasonsOf(view).map((reason) => el("li", reason));
  const estimate = tile(
    "Estimate",
    withUnit(value(usable(view)?.value), view),
    usable(view) ? `90% interval: ${interval(view)}` : "There is no estimate to act on.",
  );
  const trust = tile("Quality", badge(quality), !reasons.length && "No check has found a fault.");
  estimate.classList.add("live", "lead");
  trust.classList.add("live", quality);
  if (reasons.length) trust.append(el("ul.reasons", reasons));
  return [
    estimate,
    trust,
    tile(
      "Last lab",
      withUnit(value(view.last_lab), view),
      labAge(view) != null && [
        `Sampled ${duration(labAge(view))} ago `,
        view.labs_overdue && badge("uncertain", "overdue"),
      ],
      `${count(view.labs_learned, "lab")} learned${view.labs_held ? `, ${view.labs_held} not` : ""}`,
    ),
    tile(
      "Error against using the last lab",
      skill(view) ?? NONE,
      score.rmse == null
        ? "No lab has been scored yet."
        : `RMSE ${number(score.rmse, 2)} against ${number(view.last_lab_score.rmse, 2)}, on ${count(score.labs, "lab")}`,
      score.rmse != null &&
        `Bias ${signed(value(score.bias))}, ${percent(score.coverage)} inside the interval`,
    ),
  ];
}

function movementTable({ view, movement }) {
  if (!movement || !usable(view))
    return el("p.empty", "This needs an estimate now, and one at a lab's sample time.");
  const value = scaleOf(view);
  const inputs = Object.entries(movement.inputs).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const rest = inputs.splice(inputs.length > 6 ? 5 : 6);
  const parts = [
    ...inputs,
    rest.length > 0 && [
      quiet(count(rest.length, "other input")),
      rest.reduce((sum, [, part]) => sum + part, 0),
    ],
    [quiet("Learning from labs"), movement.learning],
    [el("strong", "Total"), movement.total, "total"],
  ].filter(Boolean);
  const reach = 2 * Math.max(...parts.map(([, part]) => Math.abs(part))) || 1;
  const columns = [
    [`Since ${clock.minutes(movement.since)}`, ([name]) => name, "name"],
    ["", ([, part, kind]) => el("div.centred", bar(0.5, 0.5 + part / reach, kind)), "wide"],
    ["Change", ([, part]) => signed(value(part)), "number"],
  ];
  return table(columns, parts);
}

function approvalCard(view) {
  const { control } = view;
  if (!control?.approval) return null;
  const value = scaleOf(view);
  const models = [
    ["Live", control.approved_version, usable(view)?.value, view.score],
    [
      "Candidate",
      control.candidate_version,
      usable(view) && control.candidate_value,
      control.candidate_score,
    ],
  ];
  const columns = [
    ["Model", ([name]) => name],
    ["Version", ([, version]) => version ?? "none approved", "number"],
    ["Estimate", ([, , estimate]) => el("span.live", value(estimate)), "number"],
    ["RMSE", (model) => number(model[3].rmse, 2), "number"],
    ["Bias", (model) => signed(value(model[3].bias)), "number"],
    ["Labs scored", (model) => model[3].labs, "number"],
  ];
  const offset = `The live model adapts only its offset, now ${signed(value(control.offset))}. `;
  return card(
    "Live model against candidate",
    table(columns, models),
    note(offset, el("code", "softsensor approve"), " promotes the candidate."),
  );
}

/** The chart and its choice of span. It stands still while the reader has zoomed in. */
function liveChart(onChoice) {
  const chart = el("div.chart.tall");
  const empty = el("p.empty", "Nothing has been estimated in this span.");
  const paused = Object.assign(badge("uncertain", "Paused. Double-click the chart to go on."), {
    hidden: true,
  });
  let span = SPANS[0][1];
  const buttons = SPANS.map(([label, seconds]) => {
    const button = Object.assign(el("button", label), { ariaPressed: seconds === span });
    button.onclick = () => {
      span = seconds;
      paused.hidden = true;
      buttons.forEach((other) => (other.ariaPressed = other === button));
      onChoice();
    };
    return button;
  });
  const title = el("h2", "Estimate, and labs at their sample times");
  return {
    node: el(
      "section.card",
      el("div.heading", title, paused, el("div.choice", buttons)),
      chart,
      empty,
    ),
    query: () => (span ? { span } : {}),
    async update(detail) {
      if (!paused.hidden) return;
      empty.hidden = detail.trend.value.some((value) => value != null);
      chart.hidden = !empty.hidden;
      if (chart.hidden) return;
      const first = !chart.on;
      await drawTrend(chart, detail);
      if (!first) return;
      // A drag reports the ends of a range one by one, as in "xaxis.range[0]".
      chart.on("plotly_relayout", (change) => {
        if (Object.keys(change).some((key) => /range\[/.test(key))) paused.hidden = false;
      });
      chart.on("plotly_doubleclick", () => (paused.hidden = true));
    },
  };
}

function sensorPage(name, refresh) {
  const chart = liveChart(refresh);
  const updates = [];
  /** An element that is filled afresh from each answer. */
  function slot(kind, content) {
    const node = el(kind);
    updates.push((detail) => refill(node, content(detail)));
    return node;
  }
  const marks = slot("div.flags", ({ view }) => flags(view));
  const inputs = slot("div.scroll", ({ view }) => inputsTable(view, true));
  const gains = slot("p.note", ({ view }) => inputsNote(view));
  const moved = slot("div.scroll", movementTable);
  const labs = slot("div.scroll", ({ view, labs }) =>
    labsTable(view, labs.slice(-LABS_LISTED), "No lab has arrived yet."),
  );
  const events = slot("div.scroll", ({ events }) =>
    eventsTable(events, "No drift, retrain or command yet."),
  );
  return {
    title: name,
    content: [
      el("div.heading", el("h1", name), marks),
      slot("div.tiles", ({ view }) => tiles(view)),
      chart.node,
      slot("div.stack", ({ view }) => approvalCard(view)),
      el(
        "div.pair",
        card("What drives it", inputs, gains),
        card("What moved it since the last lab", moved),
      ),
      el("div.pair", card("Labs", labs), card("Events", events)),
      slot("p.note", ({ view }) => modelFacts(view)),
    ],
    url: () => `api/sensor?${new URLSearchParams({ name, ...chart.query() })}`,
    update({ detail }) {
      updates.forEach((update) => update(detail));
      return chart.update(detail);
    },
  };
}
