// The status page of one sensor.
"use strict";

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
      `${count(view.labs_learned, "lab")} learned${view.labs_held ? `, ${view.labs_held} held` : ""}`,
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

function sensorPage(name) {
  const [marks, top, approval, facts, gains] = [
    el("div.flags"),
    el("div.tiles"),
    el("div.stack"),
    note(),
    note(),
  ];
  const [inputs, moved, labs, events] = Array.from({ length: 4 }, () => el("div.scroll"));
  const [chart, noChart] = [
    el("div.chart.tall"),
    el("p.empty", "Nothing has been estimated in this span."),
  ];
  let span = "";
  const buttons = SPANS.map(([label, seconds]) => {
    const button = Object.assign(el("button", label), { ariaPressed: seconds === span });
    button.onclick = () => {
      span = seconds;
      buttons.forEach((other) => (other.ariaPressed = other === button));
      poll();
    };
    return button;
  });
  return {
    title: name,
    content: [
      el("div.heading", el("h1", name), marks),
      top,
      el(
        "section.card",
        el(
          "div.heading",
          el("h2", "Estimate, and labs at their sample times"),
          el("div.choice", buttons),
        ),
        chart,
        noChart,
      ),
      approval,
      el(
        "div.pair",
        card("What drives it", inputs, gains),
        card("What moved it since the last lab", moved),
      ),
      el("div.pair", card("Labs", labs), card("Events", events)),
      facts,
    ],
    url: () => `api/sensor?${new URLSearchParams({ name, ...(span && { span }) })}`,
    update({ detail }) {
      const { view } = detail;
      refill(marks, flags(view));
      refill(top, tiles(view));
      refill(approval, approvalCard(view));
      refill(inputs, inputsTable(view, true));
      refill(gains, inputsNote(view));
      refill(moved, movementTable(detail));
      refill(labs, labsTable(view, detail.labs.slice(-50), "No lab has arrived yet."));
      refill(
        events,
        eventsTable(
          detail.events.filter((event) => event.kind !== "lab"),
          "No recent drift, retrain or command.",
        ),
      );
      refill(facts, modelFacts(view));
      noChart.hidden = detail.trend.value.some((value) => value != null);
      chart.hidden = !noChart.hidden;
      return chart.hidden || drawTrend(chart, detail, `span ${span}`);
    },
  };
}
