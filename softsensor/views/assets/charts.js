// The chart of estimate, interval and labs, and what all charts share.
"use strict";

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/** Plotly reads tags in any text that it is given, so a user's text goes through this. */
const literal = (text) => text.replace(/[&<>%$]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function axis(title, more) {
  const text = literal(title);
  const look = {
    gridcolor: colour("grid"),
    zeroline: false,
    automargin: true,
    exponentformat: "power",
  };
  return { title: text ? { text, standoff: 10 } : {}, ...look, ...more };
}

function timeAxis(more) {
  const formats = [
    [60e3 - 1, "%H:%M:%S\n%Y-%m-%d"],
    [864e5 - 1, "%H:%M\n%Y-%m-%d"],
    [null, "%Y-%m-%d"],
  ];
  const tickformatstops = formats.map(([upTo, value]) => ({ dtickrange: [null, upTo], value }));
  return axis("", {
    type: "date",
    hoverformat: "%Y-%m-%d %H:%M:%S",
    tickangle: 0,
    nticks: innerWidth < 700 ? 3 : undefined, // dates are wide
    tickformatstops,
    ...more,
  });
}

function draw(node, traces, layout) {
  const common = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("quiet") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { l: 48, r: 12, t: 26, b: 24 },
    showlegend: true,
    legend: {
      orientation: "h",
      x: 0,
      y: 1.01,
      yanchor: "bottom",
      traceorder: "normal",
      itemclick: false,
      itemdoubleclick: false,
    },
    // A finger on a chart scrolls the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    hovermode: "closest",
    hoverlabel: {
      bgcolor: colour("card"),
      bordercolor: colour("line"),
      font: { color: colour("text") },
    },
  };
  const config = { displayModeBar: false, responsive: true, showTips: false, doubleClick: "reset" };
  if (!node.onkeydown) readByKeys(node);
  return Plotly.react(node, traces, { ...common, ...layout }, config);
}

/** Left and right step through the points of a series, and up and down change the series. */
function readByKeys(node) {
  let [series, point] = [0, Infinity];
  const within = (index, { length }) => Math.min(Math.max(index, 0), length - 1);
  const moves = {
    ArrowLeft: [0, -1],
    ArrowRight: [0, 1],
    PageUp: [0, -20],
    PageDown: [0, 20],
    Home: [0, -Number.MAX_VALUE],
    End: [0, Number.MAX_VALUE],
    ArrowUp: [-1, 0],
    ArrowDown: [1, 0],
  };
  Object.assign(node, { tabIndex: 0, role: "group", ariaLabel: "Chart. Arrow keys read its points." });
  node.onblur = () => Plotly.Fx.unhover(node);
  node.onkeydown = (event) => {
    const readable = node.data.filter((trace) => trace.hoverinfo !== "skip");
    if (!moves[event.key] || event.altKey || !readable.length) return;
    event.preventDefault();
    const [across, along] = moves[event.key];
    const trace = readable[(series = within(series + across, readable))];
    const points = [...trace.y.keys()].filter((i) => trace.y[i] != null);
    point = within(within(point, points) + along, points);
    Plotly.Fx.hover(node, [{ curveNumber: node.data.indexOf(trace), pointNumber: points[point] }]);
  };
}

const line = (name, x, y, style, more) => ({ name, x, y, mode: "lines", line: style, ...more });
const dots = (name, x, y, marker, more) => ({ name, x, y, mode: "markers", marker, ...more });

/** Runs of neighbouring indices at which `holds` is true, as [first, last]. */
function runs(length, holds) {
  const found = [];
  for (let i = 0; i < length; i++) {
    if (!holds(i)) continue;
    if (found.at(-1)?.[1] === i - 1) found.at(-1)[1] = i;
    else found.push([i, i]);
  }
  return found;
}

/** One filled trace from closed outlines, each a list of [x, y]. */
function areas(name, outlines, tint, more) {
  const corners = outlines.flatMap((outline) => [...outline, [null, null]]);
  const [x, y] = [0, 1].map((side) => corners.map((corner) => corner[side]));
  return line(
    name,
    x,
    y,
    { width: 0 },
    { fill: "toself", fillcolor: colour(tint), hoverinfo: "skip", ...more },
  );
}

/** The trend, with a break wherever the next prediction is far later than its neighbours. */
function withBreaks(trend, view, place) {
  const { time } = trend;
  const gap = (i) => time[i] - time[i - 1] || 0;
  const rows = [];
  time.forEach((at, i) => {
    const usual = Math.max(gap(i - 2), gap(i - 1), gap(i + 1), gap(i + 2));
    if (trend.value[i - 1] != null && gap(i) > Math.max(20 * usual, view.lab_interval ?? 0))
      rows.push({ x: rows.at(-1).x, value: null });
    const [value, low, high, status] = [
      trend.value[i],
      trend.low[i],
      trend.high[i],
      trend.status[i],
    ];
    rows.push({ x: place(at), local: clock.seconds(at), value, low, high, status });
  });
  return rows;
}

function estimateTraces(rows) {
  const x = rows.map((row) => row.x);
  const usable = (i) => rows[i].value != null && rows[i].status < 2;
  const band = runs(rows.length, (i) => usable(i) && rows[i].low != null).map(([first, last]) => {
    const part = rows.slice(first, last + 1);
    return [
      ...part.map((row) => [row.x, row.high]),
      ...part.reverse().map((row) => [row.x, row.low]),
    ];
  });
  const strip = (status) =>
    runs(rows.length, (i) => rows[i].status === status).map(([first, last]) => {
      const [from, to] = [x[first], x[last + 1] ?? x[last]];
      return [
        [from, 0],
        [from, 1],
        [to, 1],
        [to, 0],
      ];
    });
  const hovertemplate = "%{text}<br>estimate %{y:.5~g}<extra></extra>";
  const only = (wanted) => rows.map((row, i) => (usable(i) === wanted ? row.value : null));
  return [
    areas("90% interval", band, "band", { legendrank: 2 }),
    line(
      "Estimate",
      x,
      only(true),
      { color: colour("estimate"), width: rows.length > 3000 ? 0.8 : 1.6 },
      { hovertemplate, text: rows.map((row) => row.local), legendrank: 1 },
    ),
    line(
      "Bad estimate",
      x,
      only(false),
      { color: colour("faint"), width: 1, dash: "dot" },
      { hoverinfo: "skip", legendrank: 2000 },
    ),
    areas("Uncertain", strip(1), "uncertain-mark", { yaxis: "y2", legendrank: 2001 }),
    areas("Bad", strip(2), "bad-mark", { yaxis: "y2", legendrank: 2002 }),
  ];
}

/** Labs stand at their sample times, and a composite spans its window. */
function labTraces(records, [floor, ceiling], place) {
  const size = records.length > 400 ? 3.5 : records.length > 80 ? 5 : 8;
  const points = (name, chosen, marker, height = (value) => value) => {
    const text = chosen.map(({ lab, verdict, reason }) => {
      const lines = [
        `lab ${lab.censored ?? ""}${lab.value}`,
        lab.id,
        clock.minutes(lab.sampled_at),
        reason || verdict,
      ];
      return lines.filter(Boolean).map(literal).join("<br>");
    });
    const x = chosen.map(({ lab }) => place(lab.sampled_at));
    const y = chosen.map(({ lab }) => height(lab.value));
    return dots(name, x, y, marker, { text, hoverinfo: "text", cliponaxis: true });
  };
  const learned = records.filter((record) => record.verdict === "learned");
  const limit = (name, sign, symbol) =>
    points(
      name,
      learned.filter(({ lab }) => lab.censored === sign),
      { color: colour("lab"), size, symbol },
    );
  const others = records.filter((record) => record.verdict !== "learned");
  const offScale = ({ lab }) => lab.value < floor || lab.value > ceiling;
  const composites = records.filter(
    (record) => record.lab.sampled_from != null && !offScale(record),
  );
  const hollow = { color: colour("uncertain"), size: 9, line: { width: 1.6 } };
  const beyond = others.filter(offScale);
  const arrows = beyond.map(({ lab }) =>
    lab.value > ceiling ? "triangle-up-open" : "triangle-down-open",
  );
  return [
    line(
      "Composite window",
      composites.flatMap(({ lab }) => [place(lab.sampled_from), place(lab.sampled_at), null]),
      composites.flatMap(({ lab }) => [lab.value, lab.value, null]),
      { color: colour("lab"), width: 2 },
      { hoverinfo: "skip" },
    ),
    points(
      "Lab",
      learned.filter(({ lab }) => !lab.censored),
      {
        color: colour("lab"),
        size,
        line: { color: colour("card"), width: size / 8 },
      },
    ),
    limit("Lab below this", "<", "triangle-down"),
    limit("Lab above this", ">", "triangle-up"),
    points(
      "Lab not learned",
      others.filter((record) => !offScale(record)),
      { ...hollow, symbol: "circle-open" },
    ),
    points("Lab not learned, off the scale", beyond, { ...hollow, symbol: arrows }, (value) =>
      Math.min(Math.max(value, floor), ceiling),
    ),
  ];
}

/** The least and greatest of the values, or nothing if there are none. */
function extent(values) {
  const known = values.filter((value) => value != null);
  return known.length
    ? [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))]
    : [];
}

function padded([low, high], share) {
  const margin = share * (high - low || Math.abs(high) || 1);
  return [low - margin, high + margin];
}

/** The limits of the spec that are set, as ["min" or "max", value]. */
const limitsOf = (view) =>
  Object.entries({ min: view.spec_min, max: view.spec_max }).filter(([, limit]) => limit != null);

function drawTrend(node, { view, trend, labs }) {
  const [from, to] = [trend.time[0], trend.time.at(-1)];
  const { place } = clock.steady(to);
  const rows = withBreaks(trend, view, place);
  const shown = labs.filter(({ lab, verdict }) => {
    const stands = lab.value != null && verdict !== "superseded" && verdict !== "withdrawn";
    return stands && lab.sampled_at >= from && lab.sampled_at <= to;
  });
  // A wild lab or a young model's wide interval must not flatten the rest, so neither sets the scale.
  const trusted = rows.filter((row) => row.status === 0);
  const data = extent([
    ...rows.map((row) => (row.status < 2 || !trusted.length ? row.value : null)),
    ...(trusted.length ? trusted : rows).flatMap((row) => [row.low, row.high]),
    ...shown.map(({ lab, verdict }) => (verdict === "learned" ? lab.value : null)),
  ]);
  // Nor does a limit that is far away.
  const [lowest, highest] = padded(data, 3);
  const near = limitsOf(view).filter(([, limit]) => limit >= lowest && limit <= highest);
  const seen = extent([...data, ...near.map(([, limit]) => limit)]);
  const limits = limitsOf(view).map(([side, limit]) =>
    line(
      `Spec ${side} ${limit}`,
      [from, to].map(place),
      [limit, limit],
      { color: colour("bad-mark"), width: 1.2, dash: "dash" },
      { hoverinfo: "skip", legendrank: 1500 },
    ),
  );
  const traces = [...estimateTraces(rows), ...limits, ...labTraces(shown, padded(seen, 0.03), place)];
  const clocksChanged = rows.some((row) => row.local && !row.x.startsWith(row.local.slice(0, 13)));
  return draw(
    node,
    traces.filter((trace) => trace.y.some((y) => y != null)),
    {
      xaxis: timeAxis({
        title: { text: clocksChanged ? "The clocks changed; this axis keeps the newest time." : "" },
        anchor: "free",
        position: 0,
        range: from < to ? padded([from, to], 0.005).map(place) : undefined,
      }),
      yaxis: axis(view.unit, {
        domain: [0.045, 1],
        range: seen.length ? padded(seen, 0.07) : undefined,
      }),
      yaxis2: { domain: [0, 0.025], range: [0, 1], visible: false, fixedrange: true },
    },
  );
}
