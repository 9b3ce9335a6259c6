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

function overviewPage() {
  const [totals, list] = [el("div.flags"), el("div.scroll.whole")];
  const filter = Object.assign(el("input"), {
    type: "search",
    placeholder: "Filter by name",
    ariaLabel: "Filter by name",
  });
  const columns = [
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
    ["Last lab", (view) => scaleOf(view)(view.last_lab), "number"],
    [
      "Its age",
      (view) =>
        view.labs_overdue ? badge("uncertain", duration(labAge(view))) : duration(labAge(view)),
      "number",
    ],
    [
      "Error against last lab",
      (view) =>
        view.worse_than_last_lab
          ? badge("uncertain", skill(view) ?? "worse")
          : (skill(view) ?? NONE),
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
      if (answer.sensors.length === 1) location.replace(addressOf(answer.sensors[0]));
      sensors = answer.sensors.toSorted((a, b) => RANK[qualityOf(a)] - RANK[qualityOf(b)]);
      show();
    },
  };
}
