// The parts that the report of a replay and the review share.
"use strict";

const OUTCOMES = {
  better: ["good", "beaten"],
  unclear: ["uncertain", "not clearly beaten"],
  worse: ["bad", "does better"],
};
const OPEN_CHAPTERS = 5;
const ROWS = 200;

const chapterId = (index) => `sensor-${index + 1}`;

const EXCURSION_FIGURES = [
  ["Caught", (found) => found.caught],
  ["Missed", (found) => found.missed],
  ["Falsely called", (found) => found.false_calls],
  ["Off-spec labs not learnt", (found) => found.unlearnt],
  ["Hours ahead of the lab", (found) => number(found.warning_hours, 2)],
  ["Mean margin to the limit", (found) => number(found.margin)],
];
const EXCURSION_TERMS =
  "An excursion is a run of labs off spec. It is caught if a good estimate called one of its samples off spec before the first result came. A run of calls on samples that passed is one false call. Labs that were not learnt are in none of these three counts, and may be missed excursions.";

function loadData() {
  const data = JSON.parse(document.getElementById("data").textContent);
  clock.use(data.timezone);
  fill(document.getElementById("clock"), `Times are in ${clock.zone}`);
  return data;
}

const openingCard = ({ tone, headline }, title = "Verdict") =>
  el(`section.card.verdict.${tone}`, el("h2", title), el("p.headline", headline));

function contestTable({ verdict, evidence }) {
  const rows = [{ rival: SENSOR, rmse: evidence.rmse }, ...verdict.contests];
  const most = Math.max(...rows.map((row) => row.rmse)) || 1;
  const bounds = (row) =>
    row.bounds && quiet(` (${row.bounds.map((end) => end.toFixed(2)).join(" to ")})`);
  const columns = [
    [
      "Method",
      (row) => (row.outcome ? METHODS[row.rival].label : el("strong", METHODS[row.rival].label)),
    ],
    [
      "Error (RMSE)",
      (row) =>
        el("div.meter", bar(0, row.rmse / most, row.outcome ? "muted" : "plain"), number(row.rmse)),
      "wide",
    ],
    [
      "Sensor's error ÷ this (90% range)",
      (row) => row.ratio != null && [row.ratio.toFixed(2), bounds(row)],
      "number",
    ],
    ["", (row) => row.bounds && badge(...OUTCOMES[row.outcome])],
  ];
  return table(columns, rows);
}

function verdictCard({ verdict, evidence }, remarks) {
  const good =
    evidence?.good_rmse != null &&
    `At the ${count(evidence.good_labs, "lab")} with a good estimate, the error was ${number(evidence.good_rmse)}.`;
  const node = openingCard(verdict);
  return fill(
    node,
    [...node.children],
    verdict.cautions.map((caution) => banner("uncertain", caution)),
    remarks,
    evidence && el("div.scroll", contestTable({ verdict, evidence })),
    good && note(good),
  );
}

function errorCards(evidence, view) {
  const plot = (title, paint, text) =>
    card(
      title,
      chart((node) => paint(node, evidence, view)),
      note(text),
    );
  return el(
    "div.pair",
    plot(
      "Parity",
      drawParity,
      "Each estimate was made before its lab was known. On the line is exact.",
    ),
    plot(
      "Residuals",
      drawResiduals,
      "A run on one side is a change in the plant that the sensor had yet to follow.",
    ),
  );
}

/** A card with a table of the newest rows, which says so if there are more. */
function listCard(title, rows, tabulate) {
  const more =
    rows.length > ROWS && note(`The newest ${ROWS} of ${rows.length.toLocaleString("en")}.`);
  return card(title, el("div.scroll", tabulate(rows.slice(-ROWS))), more);
}

/** Charts are slow to draw, so a chapter is built when it is first opened. */
function chapterSection(index, name, subtitle, body) {
  const section = el("details.chapter", el("summary", el("h1", name), subtitle));
  const build = () => section.open && section.children.length === 1 && section.append(body());
  Object.assign(section, { id: chapterId(index), open: index < OPEN_CHAPTERS, ontoggle: build });
  build();
  return section;
}
