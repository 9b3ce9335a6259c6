// The status page: all sensors at "#", and one at "#sensor=name". It polls the daemon.
"use strict";

const POLL_MS = 2000;
const PATIENCE_MS = 8000;

const main = document.querySelector("main");
let page, timer, lastAnswer;
let turn = 0; // an answer to any but the newest request is dropped

function showDaemon(daemon) {
  clock.use(daemon.timezone);
  refill(
    document.getElementById("banners"),
    daemon.offline.length > 0 &&
      banner(
        "bad",
        "The broker is not reached.",
        `The daemon receives no ${daemon.offline.join(" and no ")}.`,
      ),
    daemon.reload_failed &&
      banner(
        "uncertain",
        "The edited config was refused.",
        "The daemon runs on the one before; its log says why.",
      ),
    daemon.lab_file_faults.length > 0 &&
      banner("uncertain", "Labs are not being taken from a file.", daemon.lab_file_faults.join(" · ")),
  );
}

function showHeader({ daemon, detail, sensors = [detail.view] }) {
  refill(
    document.getElementById("place"),
    detail && daemon.sensors > 1 && link("#", "All sensors"),
  );
  const [, now] = extent(sensors.map((view) => view.now));
  const label = daemon.clock === "data" ? "Data time " : "";
  refill(
    document.getElementById("clock"),
    now != null && `${label}${clock.seconds(now)} ${clock.zone}`,
  );
}

/** Numbers that may be old must not look live. */
function showSilence() {
  document.body.classList.add("silent");
  const since = lastAnswer
    ? `What is shown dates from ${clock.seconds(lastAnswer)}. Do not act on it.`
    : "";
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
      fill(document.getElementById("banners"));
    } else {
      if (!main.contains(page.content[0])) fill(main, page.content);
      showDaemon(answer.daemon);
      showHeader(answer);
      await page.update(answer);
      lastAnswer = Date.now() / 1000;
    }
    document.body.classList.remove("silent");
  } catch (error) {
    console.warn(error);
    if (mine === turn) showSilence();
  }
  // A slow answer means that the daemon is busy, so it is asked less often.
  const pause = Math.min(Math.max(POLL_MS, 10 * (performance.now() - started)), PATIENCE_MS);
  if (mine === turn) timer = setTimeout(poll, pause);
}

function route() {
  const name = new URLSearchParams(location.hash.slice(1)).get("sensor");
  main.querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
  fill(main);
  page = name == null ? overviewPage() : sensorPage(name, poll);
  document.title = `${page.title} · softsensor`;
  poll();
}

addEventListener("hashchange", route);
// Browsers slow the timers of a hidden tab, so what it shows on return may be old.
document.addEventListener("visibilitychange", () => document.hidden || poll());
route();
