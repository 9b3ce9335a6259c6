// The status page: all sensors at "#", and one at "#sensor=name". It polls the daemon.
"use strict";

const POLL_MS = 2000;
const PATIENCE_MS = 8000;
const SPANS = [["Recent labs", ""], ["1 h", 3600], ["8 h", 28800], ["1 d", 86400], ["7 d", 604800], ["All", 1e10]];
const RANK = { bad: 0, uncertain: 1, good: 2 };

const main = document.querySelector("main");
const qualityOf = (view) => view.prediction?.quality ?? "bad";
const reasonsOf = (view) => view.prediction?.reasons ?? ["no measurements have arrived yet"];
const usable = (view) => (qualityOf(view) === "bad" ? null : view.prediction);
const labAge = (view) => (view.last_lab_at == null || view.now == null ? null : Math.max(view.now - view.last_lab_at, 0));

function interval(view) {
  const [latest, value] = [usable(view), scaleOf(view)];
  return latest?.low == null ? NONE : `${value(latest.low)} to ${value(latest.high)}`;
}

function flags(view) {
  const { control } = view;
  return [
    view.frozen && badge("uncertain", "learning frozen"),
    view.retraining && badge("plain", "retraining"),
    control && badge("plain", "read by a controller"),
    control?.approval && control.approved_version == null && badge("uncertain", "no model approved"),
  ];
}

// All sensors

function overviewPage() {
  const [totals, list] = [el("div.flags"), el("div.scroll.whole")];
  const filter = Object.assign(el("input"), { type: "search", placeholder: "Filter by name", ariaLabel: "Filter by name" });
  const columns = [
    ["Sensor", (view) => link(`#${new URLSearchParams({ sensor: view.name })}`, view.name), "name"],
    ["Estimate", (view) => el("span.live", withUnit(el("strong", scaleOf(view)(usable(view)?.value)), usable(view) ? view : {})), "number"],
    ["90% interval", (view) => el("span.live", interval(view)), "number"],
    ["Quality", (view) => el("span.live", badge(qualityOf(view)), " ", quiet(reasonsOf(view).join("; "))), "text"],
    ["Last lab", (view) => scaleOf(view)(view.last_lab), "number"],
    ["Its age", (view) => (view.labs_overdue ? badge("uncertain", duration(labAge(view))) : duration(labAge(view))), "number"],
    ["Error against last lab", (view) => (view.worse_than_last_lab ? badge("uncertain", skill(view) ?? "worse") : (skill(view) ?? NONE)), "number"],
    ["Labs learned", (view) => view.labs_learned.toLocaleString("en"), "number"],
  ];
  let sensors = [];
  function show() {
    const matching = sensors.filter((view) => view.name.toLowerCase().includes(filter.value.toLowerCase()));
    const among = (quality) => sensors.filter((view) => qualityOf(view) === quality).length;
    refill(totals, Object.keys(RANK).map((quality) => among(quality) > 0 && badge(quality, `${among(quality)} ${quality}`)));
    refill(list, table(columns, matching, "No sensor has such a name."));
    filter.hidden = sensors.length < 10;
  }
  filter.oninput = show;
  totals.classList.add("live");
  return {
    title: "Sensors",
    content: [el("div.heading", el("h1", "Sensors"), totals, filter), el("section.card", list)],
    url: () => "api/overview",
    update(answer) {
      sensors = answer.sensors.toSorted((a, b) => RANK[qualityOf(a)] - RANK[qualityOf(b)]);
      show();
    },
  };
}

// One sensor

function tiles(view) {
  const [value, quality, { score }] = [scaleOf(view), qualityOf(view), view];
  const reasons = reasonsOf(view).map((reason) => el("li", reason));
  const estimate = tile("Estimate", withUnit(value(usable(view)?.value), view), usable(view) ? `90% of labs fall in ${interval(view)}` : "There is no estimate to act on.");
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
      labAge(view) != null && [`Sampled ${duration(labAge(view))} ago `, view.labs_overdue && badge("uncertain", "overdue")],
      `${count(view.labs_learned, "lab")} learned${view.labs_held ? `, ${view.labs_held} held` : ""}`,
    ),
    tile(
      "Error against using the last lab",
      skill(view) ?? NONE,
      score.rmse == null ? "No lab has been scored yet." : `RMSE ${number(score.rmse, 2)} against ${number(view.last_lab_score.rmse, 2)}, on ${count(score.labs, "lab")}`,
      score.rmse != null && `Bias ${signed(value(score.bias))}, ${percent(score.coverage)} inside the interval`,
    ),
  ];
}

function movementTable({ view, movement }) {
  if (!movement) return el("p.empty", "This needs an estimate now, and one at a lab's sample time.");
  const value = scaleOf(view);
  const inputs = Object.entries(movement.inputs).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const rest = inputs.splice(inputs.length > 6 ? 5 : 6);
  const parts = [
    ...inputs,
    rest.length > 0 && [quiet(count(rest.length, "other input")), rest.reduce((sum, [, part]) => sum + part, 0)],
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
    ["Candidate", control.candidate_version, usable(view) && control.candidate_value, control.candidate_score],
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
  return card("Live model against candidate", table(columns, models), note(offset, el("code", "softsensor approve"), " promotes the candidate."));
}

function sensorPage(name) {
  const [marks, top, approval, facts, gains] = [el("div.flags"), el("div.tiles"), el("div.stack"), note(), note()];
  const [inputs, moved, labs, events] = Array.from({ length: 4 }, () => el("div.scroll"));
  const [chart, noChart] = [el("div.chart.tall"), el("p.empty", "Nothing has been estimated in this span.")];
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
      el("section.card", el("div.heading", el("h2", "Estimate, and labs at their sample times"), el("div.choice", buttons)), chart, noChart),
      approval,
      el("div.pair", card("What drives it", inputs, gains), card("What moved it since the last lab", moved)),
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
      refill(events, eventsTable(detail.events.filter((event) => event.kind !== "lab")));
      refill(facts, modelFacts(view));
      noChart.hidden = detail.trend.value.some((value) => value != null);
      chart.hidden = !noChart.hidden;
      return chart.hidden || drawTrend(chart, detail, `span ${span}`);
    },
  };
}

// Polling

let page, timer, lastAnswer;
let turn = 0; // an answer to any but the newest request is dropped

function showDaemon(daemon) {
  clock.use(daemon.timezone);
  refill(
    document.getElementById("banners"),
    daemon.offline.length > 0 && banner("bad", "The broker is not reached.", `The daemon receives no ${daemon.offline.join(" and no ")}.`),
    daemon.reload_failed && banner("uncertain", "The edited config was refused.", "The daemon runs on the one before; its log says why."),
  );
}

function showTime({ daemon, detail, sensors = [detail.view] }) {
  const [, now] = extent(sensors.map((view) => view.now));
  const label = daemon.clock === "data" ? "Data time " : "";
  refill(document.getElementById("clock"), now != null && `${label}${clock.seconds(now)} ${clock.zone}`);
}

/** Numbers that may be old must not look live. */
function showSilence() {
  document.body.classList.add("silent");
  const since = lastAnswer ? `What is shown dates from ${clock.seconds(lastAnswer)}. Do not act on it.` : "";
  refill(document.getElementById("banners"), banner("bad", "The daemon does not answer.", since));
}

async function poll() {
  clearTimeout(timer);
  const [mine, started] = [++turn, performance.now()];
  try {
    const response = await fetch(page.url(), { signal: AbortSignal.timeout(PATIENCE_MS) });
    const answer = await (response.status === 404 ? response.text() : response.json());
    if (mine !== turn) return;
    if (response.status === 404) {
      fill(main, el("p.empty", answer, link("#", "See all sensors.")));
    } else {
      if (!main.contains(page.content[0])) fill(main, page.content);
      showDaemon(answer.daemon);
      showTime(answer);
      await page.update(answer);
      lastAnswer = Date.now() / 1000;
      document.body.classList.remove("silent");
    }
  } catch (error) {
    console.warn(error);
    if (mine === turn) showSilence();
  }
  // A slow answer means a busy daemon, which has better things to do.
  const pause = Math.min(Math.max(POLL_MS, 10 * (performance.now() - started)), PATIENCE_MS);
  if (mine === turn) timer = setTimeout(poll, pause);
}

function route() {
  const name = new URLSearchParams(location.hash.slice(1)).get("sensor");
  main.querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
  fill(main);
  page = name == null ? overviewPage() : sensorPage(name);
  document.title = `${page.title} · softsensor`;
  fill(document.getElementById("place"), name != null && link("#", "All sensors"));
  poll();
}

addEventListener("hashchange", route);
// Browsers slow the timers of a hidden tab, so what it shows on return may be old.
document.addEventListener("visibilitychange", () => document.hidden || poll());
route();
