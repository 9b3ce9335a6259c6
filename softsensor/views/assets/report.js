// The report of a replay, drawn from the data that the file holds.
"use strict";

const undeclared = (chapter) => chapter.driven.filter((input) => !input.declared);

function feedbackBanner({ name, correlation, declared }) {
  const finding = [
    el("code", name),
    ` looks driven by earlier labs: after a high result it is ${correlation > 0 ? "raised" : "lowered"} (correlation ${signed(number(correlation, 2))}). `,
  ];
  if (declared)
    return banner(
      "plain",
      "Moved in answer to labs.",
      finding,
      "The sign of its gain is declared, and the sensor keeps to it.",
    );
  const risk =
    "Such history can teach a gain of the wrong sign, even to a sensor that scores well. Declare the sign of this input's gain in ";
  return banner(
    "bad",
    "Not fit for control.",
    finding,
    risk,
    el("code", "control.manipulated"),
    " before a loop is closed on this sensor.",
  );
}

function figures({ detail: { view, labs }, evidence, qualities }) {
  const total = sum(Object.values(qualities));
  const standing = labs.filter(
    (record) => record.verdict !== "superseded" && !record.lab.withdrawn,
  ).length;
  const share = (quality) => percent(total ? qualities[quality] / total : null);
  return el(
    "div.tiles",
    tile(
      "Error (RMSE)",
      withUnit(number(evidence.rmse), view),
      `Bias ${signed(number(evidence.bias, 2))}`,
    ),
    tile("Labs inside the interval", percent(evidence.coverage), "The aim is 90%."),
    tile(
      "Predictions of good quality",
      share("good"),
      `${share("uncertain")} uncertain and ${share("bad")} bad, of ${total.toLocaleString("en")}`,
    ),
    tile(
      "Labs scored",
      (evidence.time.length - evidence.warm_up).toLocaleString("en"),
      `of ${standing.toLocaleString("en")}; the rest were warm-up or could not be scored`,
    ),
  );
}

function excursionsCard(excursions) {
  const columns = EXCURSION_FIGURES.map(([heading, read]) => [heading, read, "number"]);
  return card("Excursions", el("div.scroll", table(columns, [excursions])), note(EXCURSION_TERMS));
}

function learningCard(evidence, view) {
  return card(
    "Learning curve",
    chart((node) => drawLearningCurve(node, evidence, view)),
    note(`Each method's error over the latest ${curveWindow(evidence)} labs.`),
  );
}

function batchCard(batches) {
  const columns = [
    ["Started", (batch) => clock.minutes(batch.start), "time"],
    ["Labs", (batch) => batch.labs, "number"],
    ...Object.entries(METHODS).map(([method, { label }]) => [
      label,
      (batch) => number(batch.rmse[method]),
      "number",
    ]),
    ["Sensor's bias", (batch) => signed(number(batch.bias, 2)), "number"],
    ["Its error at the final lab", (batch) => signed(number(batch.final_error, 2)), "number"],
  ];
  const wins = batches.filter(({ rmse }) => rmse[SENSOR] < rmse["last lab"]).length;
  const summary = `RMSE of each method, warm-up included. The sensor beat the last lab in ${wins} of ${count(batches.length, "batch", "batches")}.`;
  return card("By batch", el("div.scroll", table(columns, batches)), note(summary));
}

function reasonsTable({ reasons, qualities }) {
  const total = sum(Object.values(qualities));
  const columns = [
    ["Reason", ([reason]) => reason, "text"],
    ["Predictions", ([, n]) => n.toLocaleString("en"), "number"],
    ["Share", ([, n]) => `${((100 * n) / total).toFixed(1)}%`, "number"],
  ];
  return table(
    columns,
    reasons,
    total ? "Every prediction was good." : "There were no predictions.",
  );
}

function chapterBody(chapter) {
  const { detail, evidence } = chapter;
  const { view, trend, labs } = detail;
  const thinned = trend.time.length < sum(Object.values(chapter.qualities));
  const unlearned = labs.filter((record) => record.verdict !== "learned");
  return el(
    "div.stack",
    verdictCard(chapter, chapter.driven.map(feedbackBanner)),
    evidence && figures(chapter),
    chapter.excursions && excursionsCard(chapter.excursions),
    trend.value.some((value) => value != null) &&
      card(
        "Estimate, and labs at their sample times",
        chart((node) => drawTrend(node, detail), "div.chart.tall"),
        note(
          thinned &&
            "Of each short stretch, the highest, lowest and worst-quality predictions are drawn. ",
          "Drag to zoom; double-click to go back.",
        ),
      ),
    evidence && [errorCards(evidence, view), learningCard(evidence, view)],
    evidence?.batches.length > 0 && batchCard(evidence.batches),
    el(
      "div.pair",
      card("What drives it", el("div.scroll", inputsTable(view, false)), note(inputsNote(view))),
      card("Why quality was not good", el("div.scroll", reasonsTable(chapter))),
    ),
    el(
      "div.pair",
      listCard("Labs not learned", unlearned, (rows) =>
        labsTable(view, rows, labs.length ? "Every lab was learned." : "There were no labs."),
      ),
      listCard("Drift and failed retrains", detail.events, (rows) =>
        eventsTable(rows, "There were none."),
      ),
    ),
    note(modelFacts(view)),
  );
}

function sensorSection(chapter, index) {
  const { view, trend } = chapter.detail;
  const period =
    trend.time.length > 0 &&
    quiet(`${clock.minutes(trend.time[0])} to ${clock.minutes(trend.time.at(-1))}`);
  return chapterSection(index, view.name, period, () => chapterBody(chapter));
}

function contents(chapters) {
  const jump = ([chapter, index]) =>
    Object.assign(link(`#${chapterId(index)}`, chapter.detail.view.name), {
      onclick: () => void (document.getElementById(chapterId(index)).open = true),
    });
  const against =
    (rival) =>
    ([{ verdict }]) => {
      const contest = verdict.contests.find((each) => each.rival === rival);
      return contest?.bounds ? badge(OUTCOMES[contest.outcome][0], contest.ratio.toFixed(2)) : NONE;
    };
  const words = ([chapter]) => [
    chapter.verdict.headline,
    " ",
    undeclared(chapter).length > 0 && badge("bad", "not fit for control"),
  ];
  const rivals = Object.keys(METHODS)
    .slice(1)
    .map((rival) => [METHODS[rival].label, against(rival), "number"]);
  const rows = table(
    [["Sensor", jump, "name"], ...rivals, ["Verdict", words, "text"]],
    chapters.map((chapter, index) => [chapter, index]),
  );
  return card(
    "Sensors",
    el("div.scroll.whole", rows),
    note("Each figure is the sensor's error divided by that method's: below 1 is better."),
  );
}

function dataCard({ problems, joined_by_lines: joined }) {
  const lines =
    "A value between two stored points depends on the later one, which a live sensor has not yet seen. Live errors may be larger than those shown.";
  return card(
    "Data problems",
    joined && banner("uncertain", "History was read as points joined by lines.", lines),
    problems.length
      ? el(
          "ul",
          problems.map((problem) => el("li", problem)),
        )
      : note("None were found in the files."),
  );
}

function methodCard({ version, sources }) {
  const points = [
    "History went through the engine that runs live, in time order. Every method saw a lab only from the time it was reported.",
    "All methods are scored on the same labs, whatever the quality of the estimate was. Labs that were not learned, and results such as <0.5, are left out.",
    "The constant is the mean of past labs. The linear model is a ridge regression on the latest 300 labs, corrected by a running mean of its residuals.",
    "A method counts as beaten when the whole 90% range of the ratio is below 1. Errors include the lab's own noise, so no method can reach zero.",
  ];
  return card(
    "Method",
    el(
      "ul.quiet",
      points.map((point) => el("li", point)),
    ),
    note(`Written by softsensor ${version} from ${sources.join(", ")}.`),
  );
}

const report = loadData();
fill(
  document.querySelector("main"),
  report.chapters.length > 1 && openingCard(report.verdict),
  report.joined_by_lines &&
    banner(
      "uncertain",
      "These figures may flatter.",
      "History was joined by lines; see Data problems.",
    ),
  report.chapters.length > 1 && contents(report.chapters),
  report.chapters.map(sensorSection),
  dataCard(report),
  methodCard(report),
);
