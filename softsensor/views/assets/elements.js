// Building blocks of both pages. Text enters the document only as text nodes, never as markup.
"use strict";

const NONE = "–";

/** An element from "tag.class.class". Children may be nested lists; false and null are left out. */
function el(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren(
    ...children.flat(Infinity).filter((child) => child != null && child !== false),
  );
  return node;
}

/** Like `fill`, but keeps what is already there, so that focus, a click or a selection survives. */
function refill(node, ...children) {
  const focused = document.activeElement;
  patch(node, fill(node.cloneNode(), children));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // its row moved
}

/** Gives `node` the content of `fresh`. A child stays if its tag and attributes do. */
function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return node;
  const shell = (child) => child.cloneNode().outerHTML ?? `text ${child.data}`;
  const spare = Map.groupBy(node.childNodes, shell);
  const children = [...fresh.childNodes].map((child) => {
    const old = spare.get(shell(child))?.shift();
    return old ? patch(old, child) : child;
  });
  [...spare.values()].flat().forEach((child) => child.remove());
  children.forEach((child, i) => {
    if (node.childNodes[i] !== child) node.insertBefore(child, node.childNodes[i] ?? null);
  });
  return node;
}

const link = (href, ...children) => Object.assign(el("a", children), { href });
const quiet = (...children) => el("span.quiet", children);
const note = (...children) => el("p.note", children);
const badge = (tone, text = tone) => el(`span.badge.${tone}`, text.replaceAll("_", " "));
const banner = (tone, title, ...text) => el(`p.banner.${tone}`, el("strong", title), " ", text);
const card = (title, ...content) => el("section.card", el("h2", title), content);

function tile(label, value, ...remarks) {
  const lines = remarks.map((remark) => remark && note(remark));
  return el("div.tile", el("h2", label), el("p.figure", value), lines);
}

/** Columns are [heading, cell of a row, class]. `refill` matches rows by their `name`, if any. */
function table(columns, rows, empty) {
  if (!rows.length) return el("p.empty", empty);
  const cell = (tag, kind, content) => el(kind ? `${tag}.${kind}` : tag, content);
  const marked = (node, data) => (Object.assign(node.dataset, data), node);
  const head = el(
    "tr",
    columns.map(([heading, , kind]) => cell("th", kind, heading)),
  );
  const line = (row) => {
    const cells = columns.map(([heading, read, kind]) =>
      marked(cell("td", kind, read(row)), { heading }),
    );
    return marked(el("tr", cells), { name: row.name ?? "" });
  };
  return el("table", el("thead", head), el("tbody", rows.map(line)));
}

/** A bar that covers `from` to `to`, as shares of its track. */
function bar(from, to, kind = "plain") {
  const mark = el(`span.${kind}`);
  mark.style.left = `${100 * Math.min(from, to)}%`;
  mark.style.width = `${100 * Math.abs(to - from)}%`;
  return el("div.track", mark);
}

// Numbers

function number(value, digits = 3) {
  if (value == null) return NONE;
  const size = Math.abs(value);
  if (size >= 1e9 || (size > 0 && size < 1e-4)) return minus(value.toExponential(digits - 1));
  return minus(
    size >= 10 ** (digits - 1) || size === 0 ? value.toFixed(0) : value.toPrecision(digits),
  );
}

const minus = (text) => text.replace(/^-(?=[0.]*$)/, "").replace(/^-/, "−");
const signed = (text) => (/^[−–]|^[0.]+$/.test(text) ? text : `+${text}`);

/** Never rounds to all or nothing: 99.8% good is not 100%. */
function percent(share) {
  if (share == null) return NONE;
  const whole = Math.round(100 * share);
  return whole === 0 && share > 0 ? "<1%" : whole === 100 && share < 1 ? ">99%" : `${whole}%`;
}

const count = (n, noun, plural = `${noun}s`) =>
  `${n.toLocaleString("en")} ${n === 1 ? noun : plural}`;

/** Formats a sensor's values to the second digit of its error, or of the value if that is smaller. */
function scaleOf(view) {
  const latest = view.prediction;
  const error = view.score.rmse || (latest?.low == null ? 0 : (latest.high - latest.low) / 3);
  const size = Math.max(Math.abs(view.last_lab), Math.abs(latest?.value ?? 0));
  const places = Math.max(1 - Math.floor(Math.log10(Math.min(error, size))), 0);
  if (places > 8) return (value) => number(value, 4);
  return (value) =>
    value == null || Math.abs(value) >= 1e9 ? number(value) : minus(value.toFixed(places));
}

// Times

function duration(seconds) {
  if (seconds == null) return NONE;
  const units = [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
  ];
  const [unit, size] = units.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${+(seconds / size).toFixed(seconds < 10 * size ? 1 : 0)} ${unit}`;
}

/** Writes times in one zone, which is the browser's until `use` names another. */
const clock = {
  use(timeZone) {
    if (this.format && timeZone === this.asked) return;
    this.asked = timeZone;
    // Swedish is the locale that writes 2026-01-31 23:59:00.
    const style = { dateStyle: "short", timeStyle: "medium", timeZone: timeZone ?? undefined };
    this.format = new Intl.DateTimeFormat("sv-SE", style);
    this.zone = this.format.resolvedOptions().timeZone;
  },
  seconds: (time) =>
    time == null || Math.abs(time) > 8e12 ? NONE : clock.format.format(time * 1000),
  minutes: (time) => clock.seconds(time).slice(0, 16),
  exact: (time) => clock.seconds(time) + (time % 1).toFixed(6).slice(1, 5),
  /** Converts times to axis positions and back, at the zone's offset at `at`, so no hour repeats. */
  steady(at) {
    const read = (text) => Date.parse(`${text.replace(" ", "T")}Z`) / 1000;
    const offset = read(clock.seconds(at)) - Math.floor(at);
    return {
      place: (time) => new Date((time + offset) * 1000).toISOString().slice(0, 23).replace("T", " "),
      time: (place) => read(place) - offset,
    };
  },
};
