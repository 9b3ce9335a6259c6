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

/** Faults that the checks have found, though the estimate is still good. */
function minorFaults(view) {
  const faulty = view.tags.filter((tag) => tag.health !== "ok");
  return [
    ...faulty.map((tag) => `${tag.name}: ${tag.health.replaceAll("_", " ")}`),
    view.verdicts.held > 0 && `${count(view.verdicts.held, "lab")} held`,
    view.labs_refused > (view.verdicts.held ?? 0) &&
      `${view.labs_refused} of the newest labs not learned`,
  ].filter(Boolean);
}

function specTile(view) {
  const limits = limitsOf(view).map(([side, limit]) => `${side} ${minus(`${limit}`)}`);
  if (!limits.length) return null;
  const node = tile(
    "Risk of being off spec",
    risk(usable(view)?.off_spec),
    withUnit(`Spec: ${limits.join(", ")}`, view),
    heading(view) && el("span.live", "Heading for ", heading(view)),
  );
  node.classList.add("live");
  return node;
}

function tiles(view) {
  const [value, quality, { score }] = [scaleOf(view), qualityOf(view), view];
  const faults = reasonsOf(view).length ? reasonsOf(view) : minorFaults(view);
  const reasons = faults.map((reason) => el("li", reason));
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
    specTile(view),
    tile(
      "Last lab",
      withUnit(lastLab(view), view),
      labAge(view) != null && [
        `Sampled ${duration(labAge(view))} ago `,
        view.labs_overdue && badge("uncertain", "overdue"),
      ],
      `${count(view.labs_learned, "lab")} learned${view.labs_held ? `, ${view.labs_held} not` : ""}`,
    ),
    tile(
      "Error against the last lab",
      recentSkill(view),
      view.worse_than_last_lab && skill(view) && `Over a longer time: ${skill(view)}`,
      score.rmse == null
        ? "No lab has been scored yet."
        : `RMSE ${number(score.rmse, 2)} against ${number(view.last_lab_score.rmse, 2)}, on ${count(score.labs, "lab")}`,
      score.rmse != null &&
        `Bias ${signed(value(score.bias))}, ${percent(score.coverage)} inside the interval`,
    ),
  ];
}

function movementTable({ view, movement }) {
  if (!movement || (movement.until == null && !usable(view)))
    return el("p.empty", "This needs an estimate at both ends of the period.");
  const until = movement.until == null ? "now" : clock.minutes(movement.until);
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
    [`${clock.minutes(movement.since)} to ${until}`, ([name]) => name, "name"],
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

/** The labs in the order that they came, with the messages that could not be read as one. */
function arrivals({ labs, unreadable }) {
  const messages = unreadable.map(({ time, topic, reason }) => ({
    lab: {},
    received_at: time,
    verdict: "unreadable",
    reason: `A message on ${topic} at ${clock.minutes(time)}: ${reason}`,
  }));
  const came = (record) => record.received_at ?? record.lab.reported_at;
  return [...labs, ...messages].sort((a, b) => came(a) - came(b)).slice(-LABS_LISTED);
}

/** Two sliders that choose a period from a list of times, for a keyboard or a finger. */
function periodSliders(onChoice) {
  let times = [];
  const sliders = [0, 1].map(() => Object.assign(el("input"), { type: "range" }));
  const chosen = () => extent(sliders.map((slider) => times[slider.value]));
  sliders.forEach((slider) => (slider.onchange = () => onChoice(chosen())));
  return {
    nodes: ["From", "To"].map((label, end) => el("label", label, sliders[end])),
    show(all, ends = [all[0], all.at(-1)]) {
      times = all;
      sliders.forEach((slider, end) => {
        slider.max = times.length - 1;
        slider.value = times.indexOf(ends[end]);
        slider.ariaValueText = clock.seconds(ends[end]);
      });
    },
  };
}

/** The chart, its span, and the period to explain. It stands still while one is chosen. */
function liveChart(onChoice) {
  const chart = el("div.chart.tall");
  const empty = el("p.empty", "Nothing has been estimated in this span.");
  const resume = Object.assign(el("button.uncertain", "Paused. Go on"), { hidden: true });
  let span = SPANS[0][1];
  let period; // [since, until], while paused
  let times = []; // of the estimates drawn that are not bad
  let timeline;

  function choose(ends) {
    period = ends;
    resume.hidden = !period;
    sliders.show(times, period);
    onChoice();
  }
  /** The first and last estimates in view; or the last before, if there is none. */
  function inView() {
    const [from, to] = chart.layout.xaxis.range.map(timeline.time);
    const until = times.findLast((time) => time <= to + 0.001) ?? times[0];
    return [Math.min(times.find((time) => time >= from - 0.001) ?? until, until), until];
  }
  const sliders = periodSliders(([from, to]) => {
    if (from < to) Plotly.relayout(chart, { "xaxis.range": [from, to].map(timeline.place) });
    choose([from, to]);
  });
  resume.onclick = () => {
    chart.focus();
    choose();
  };
  const buttons = SPANS.map(([label, seconds]) => {
    const button = Object.assign(el("button", label), { ariaPressed: seconds === span });
    button.onclick = () => {
      span = seconds;
      buttons.forEach((other) => (other.ariaPressed = other === button));
      choose();
    };
    return button;
  });
  const title = el("h2", "Estimate, and labs at their sample times");
  const hint = note("To explain a move, drag over a period or set its ends:");
  const picker = el("div.period", hint, sliders.nodes, resume);
  return {
    node: el("section.card", el("div.heading", title, el("div.choice", buttons)), chart, picker, empty),
    paused: () => Boolean(period),
    query: () => ({ ...(span && { span }), ...(period && { since: period[0], until: period[1] }) }),
    async update(detail) {
      if (period) return;
      const { time, value, status } = detail.trend;
      times = time.filter((_, i) => value[i] != null && status[i] < 2);
      empty.hidden = value.some((each) => each != null);
      chart.hidden = !empty.hidden;
      picker.hidden = !times.length;
      if (chart.hidden) return;
      timeline = clock.steady(time.at(-1));
      sliders.show(times);
      const first = !chart.on;
      await drawTrend(chart, detail);
      if (!first) return;
      // A drag reports the ends of a range one by one, as in "xaxis.range[0]".
      chart.on("plotly_relayout", (change) => {
        if (times.length && Object.keys(change).some((key) => /range\[/.test(key))) choose(inView());
      });
      chart.on("plotly_doubleclick", () => choose());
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
  const moved = slot("section.card", (detail) => [
    el("h2", `What moved it ${chart.paused() ? "in the chosen period" : "since the last lab"}`),
    el("div.scroll", movementTable(detail)),
  ]);
  const labs = slot("div.scroll", (detail) =>
    labsTable(detail.view, arrivals(detail), "No lab has arrived yet."),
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
      el("div.pair", card("What drives it", inputs, gains), moved),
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
