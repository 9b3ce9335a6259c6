// The report's charts of estimates against labs.
"use strict";

const SENSOR = "soft sensor";
const METHODS = {
  [SENSOR]: { label: "Soft sensor", tint: "estimate", dash: "solid" },
  "last lab": { label: "Last lab", tint: "lab", dash: "solid" },
  "mean of past labs": { label: "Constant", tint: "faint", dash: "dot" },
  "linear model": { label: "Linear model", tint: "rival", dash: "dash" },
};

const sum = (values) => values.reduce((a, b) => a + b, 0);

/** Draws once the node has its place in the page, and so a size. */
function chart(paint, kind = "div.chart") {
  const node = el(kind);
  queueMicrotask(() => paint(node));
  return node;
}

/** A trace of the scored labs, and a fainter one of those that served as warm-up. */
function scoredDots({ warm_up: first, time }, x, y, hovertemplate) {
  const size = time.length > 400 ? 4 : 6;
  const part = (name, from, to, marker) =>
    dots(name, x.slice(from, to), y.slice(from, to), { size, ...marker }, { hovertemplate });
  return [
    part("Warm-up", 0, first, { color: colour("faint"), symbol: "circle-open" }),
    part("Scored", first, undefined, { color: colour("estimate"), opacity: 0.6 }),
  ];
}

const titled = (title, view) => (view.unit ? `${title} (${view.unit})` : title);

function drawParity(node, evidence, view) {
  const [labs, estimates] = [evidence.value, evidence.estimates[SENSOR]];
  const range = padded(extent([...labs, ...estimates]), 0.05);
  const diagonal = { x0: range[0], x1: range[1], y0: range[0], y1: range[1] };
  return draw(
    node,
    scoredDots(evidence, labs, estimates, "lab %{x:.5~g}<br>estimate %{y:.5~g}<extra></extra>"),
    {
      xaxis: axis(titled("Lab", view), { range }),
      yaxis: axis(titled("Estimate", view), { range: [...range] }),
      shapes: [
        { type: "line", layer: "below", line: { color: colour("faint"), width: 1 }, ...diagonal },
      ],
    },
  );
}

const errorsOf = (evidence, method) =>
  evidence.estimates[method].map((estimate, i) => estimate - evidence.value[i]);

function drawResiduals(node, evidence, view) {
  const traces = scoredDots(
    evidence,
    evidence.time.map(clock.exact),
    errorsOf(evidence, SENSOR),
    "%{x}<br>error %{y:.3~g}<extra></extra>",
  );
  return draw(node, traces, {
    xaxis: timeAxis(),
    yaxis: axis(titled("Estimate − lab", view), { zeroline: true, zerolinecolor: colour("faint") }),
  });
}

const curveWindow = (evidence) => Math.min(Math.max(Math.round(evidence.time.length / 8), 5), 100);

function drawLearningCurve(node, evidence, view) {
  const width = curveWindow(evidence);
  const traces = Object.entries(METHODS).map(([method, { label, tint, dash }]) => {
    const squares = errorsOf(evidence, method).map((error) => error ** 2);
    const y = squares.map((_, i) =>
      Math.sqrt(sum(squares.slice(Math.max(i + 1 - width, 0), i + 1)) / Math.min(i + 1, width)),
    );
    const style = { color: colour(tint), dash, width: method === SENSOR ? 2.4 : 1.3 };
    return line(
      label,
      y.map((_, i) => i + 1),
      y,
      style,
      { hovertemplate: "%{y:.3~g}" },
    );
  });
  return draw(node, traces, {
    hovermode: "x unified",
    xaxis: axis("Labs"),
    yaxis: axis(titled("RMSE", view), { rangemode: "tozero" }),
  });
}
