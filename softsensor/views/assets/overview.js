// The status page's list of all sensors.
"use strict";

const RANK = { bad: 0, uncertain: 1, good: 2 };

const addressOf = (view) => `#${new URLSearchParams({ sensor: view.name })}`;
const qualityOf = (view) => view.prediction?.quality ?? "bad";
const reasonsOf = (view) => view.prediction?.reasons ?? ["no measurements have arrived yet"];
const usable = (view) => (qualityOf(view) === "bad" ? null : view.prediction);
const labAge = (view) =>
  view.last_lab_at == null || view.now == null ? null : Math.max(view.now - view.last_lab_at, 0);

function interval(view) {
  const [latest, value] = [usable(view), scaleOf(view)];
  return latest?.low == null ? NONE : `${value(latest.low)} to ${value(latest.high)}`;
}

const lastLab = (view) => labText(view, view.last_lab, view.last_lab_censored);

/** If the newest labs contradict the score over all recent ones, that is shown in its place. */
const recentSkill = (view) => (view.worse_than_last_lab ? "more, lately" : (skill(view) ?? NONE));

const risk = (chance) => (chance > 0.5 ? badge("bad", percent(chance)) : percent(chance));

/** Where the value is heading, by when, and the risk there. */
function heading(view) {
  const latest = usable(view);
  if (latest?.heading == null) return null;
  const wait = latest.heading_by - latest.time;
  const by = clock.minutes(latest.heading_by).slice(wait < 43200 ? 11 : 0);
  const value = scaleOf(view)(latest.heading);
  return [`${value}${wait > 0 ? ` by ${by}` : ""}, risk `, risk(latest.heading_off_spec)];
}

function overviewPage() {
  const [totals, list] = [el("div.flags"), el("div.scroll.whole")];
  const filter = Object.assign(el("input"), {
    type: "search",
    placeholder: "Filter by name",
    ariaLabel: "Filter by name",
  });
  const specColumns = [
    ["Off-spec risk", (view) => el("span.live", risk(usable(view)?.off_spec)), "number"],
    ["Heading", (view) => el("span.live", heading(view) ?? NONE), "number"],
  ];
  const columns = (specs) => [
    ["Sensor", (view) => link(addressOf(view), view.name), "name"],
    [
      "Estimate",
      (view) =>
        el(
          "span.live",
          withUnit(el("strong", scaleOf(view)(usable(view)?.value)), usable(view) ? view : {}),
        ),
      "number",
    ],
    ["90% interval", (view) => el("span.live", interval(view)), "number"],
    [
      "Quality",
      (view) => el("span.live", badge(qualityOf(view)), " ", quiet(reasonsOf(view).join("; "))),
      "text",
    ],
    ...(specs ? specColumns : []),
    ["Last lab", lastLab, "number"],
    [
      "Its age",
      (view) =>
        view.labs_overdue ? badge("uncertain", duration(labAge(view))) : duration(labAge(view)),
      "number",
    ],
    [
      "Error against last lab",
      (view) =>
        view.worse_than_last_lab ? badge("uncertain", recentSkill(view)) : recentSkill(view),
      "number",
    ],
    ["Labs learned", (view) => view.labs_learned.toLocaleString("en"), "number"],
  ];
  let sensors = [];
  function show() {
    const matching = sensors.filter((view) =>
      view.name.toLowerCase().includes(filter.value.toLowerCase()),
    );
    const among = (quality) => sensors.filter((view) => qualityOf(view) === quality).length;
    refill(
      totals,
      Object.keys(RANK).map(
        (quality) => among(quality) > 0 && badge(quality, `${among(quality)} ${quality}`),
      ),
    );
    const specs = sensors.some((view) => limitsOf(view).length);
    refill(list, table(columns(specs), matching, "No sensor has such a name."));
    filter.hidden = sensors.length < 10;
  }
  filter.oninput = show;
  totals.classList.add("live");
  return {
    title: "Sensors",
    content: [el("div.heading", el("h1", "Sensors"), totals, filter), el("section.card", list)],
    url: () => "api/overview",
    update(answer) {
      if (answer.sensors.length === 1) location.replace(addressOf(answer.sensors[0]));
      sensors = answer.sensors.toSorted((a, b) => RANK[qualityOf(a)] - RANK[qualityOf(b)]);
      show();
    },
  };
}
