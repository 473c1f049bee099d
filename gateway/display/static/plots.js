// Draws each element that holds a plot, as plots.py describes one. Plotly must be loaded first.
// A change of range is told by a `zoom` event, whose detail is two times in milliseconds, or null.

const PANEL = 176; // pixels, of which TITLE are above its lines and AXIS below
const TITLE = 26;
const AXIS = 38;
const FEW = 100; // points, up to which each is marked

// Plotly reads tags in its labels, and would read a number of milliseconds as local time.
const asText = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const asDate = (milliseconds) => new Date(milliseconds).toISOString().slice(0, -1);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

function figure({ start, stop, offset, panels, bands }) {
  const height = PANEL * panels.length;
  const local = (milliseconds) => asDate(milliseconds + offset);
  const grid = { gridcolor: colour("line"), zeroline: false };
  const data = [];
  const layout = {
    margin: { l: 44, r: 8, t: 0, b: 0 },
    font: { family: getComputedStyle(document.body).fontFamily, color: colour("faint") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    hovermode: "x unified",
    hoverlabel: { bgcolor: colour("card"), font: { color: colour("ink") } },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger scrolls
    showlegend: false,
    annotations: [],
    shapes: [],
  };
  panels.forEach(({ title, lines, threshold }, index) => {
    const suffix = index ? index + 1 : "";
    const [xref, yref] = [`x${suffix}`, `y${suffix}`];
    const top = 1 - (index * PANEL + TITLE) / height;
    const bottom = 1 - ((index + 1) * PANEL - AXIS) / height;
    layout[`xaxis${suffix}`] = {
      ...grid,
      ...(index && { matches: "x" }),
      type: "date",
      anchor: yref,
      tickangle: 0,
      tickfont: { size: 11 },
      hoverformat: "%-d %b %Y, %H:%M:%S",
      range: [local(start / 1000), local(stop / 1000)],
    };
    layout[`yaxis${suffix}`] = {
      ...grid,
      anchor: xref,
      domain: [bottom, top],
      automargin: "left",
      fixedrange: true,
      nticks: 5,
      exponentformat: "none",
      separatethousands: true,
      hoverformat: ",.15~g",
      ...(threshold !== null && { autorangeoptions: { include: 1.15 * threshold } }),
    };
    layout.annotations.push({
      text: asText(title),
      font: { color: colour("ink"), size: 13 },
      showarrow: false,
      xref: "paper", x: 0, xanchor: "left",
      yref: "paper", y: top, yanchor: "bottom",
    });
    if (threshold !== null) {
      const line = { color: colour("alarm"), width: 1, dash: "dash" };
      layout.shapes.push({ type: "line", xref: "paper", x0: 0, x1: 1, yref, y0: threshold, y1: threshold, line });
    }
    // One shape for all the bands of a role, since Plotly is slow with hundreds.
    for (const role of new Set(bands.map((band) => band.role))) {
      const reach = role === "fault" ? 0.03 : 1;
      const boxes = bands.filter((band) => band.role === role).map((band) => {
        const [from, until] = [band.start, band.stop].map((time) => local(time / 1000).replace("T", "_"));
        return `M${from},0L${from},${reach}L${until},${reach}L${until},0Z`;
      });
      layout.shapes.push({
        type: "path", path: boxes.join(""), xref, yref: `${yref} domain`,
        fillcolor: colour(role),
        line: { color: colour(role), width: 2 },
        layer: "below",
      });
    }
    for (const { name, role, times, values } of lines) {
      // A line needs two points, so one with a gap on both sides gets a dot.
      const alone = (i) => (values[i - 1] ?? values[i + 1] ?? null) === null;
      const sizes = values.map((_, i) => (alone(i) ? 5 : role === "actual" && values.length <= FEW ? 4 : 0));
      data.push({
        name: asText(name),
        x: times.map(local),
        y: values,
        xaxis: xref,
        yaxis: yref,
        mode: sizes.some(Boolean) ? "lines+markers" : "lines",
        marker: { size: sizes, opacity: 1, line: { width: 0 } },
        line: { color: colour(role), width: role === "actual" ? 1.6 : 1.2 },
      });
    }
  });
  return { data, layout, config: { displayModeBar: false, responsive: true, doubleClick: false, showTips: false } };
}

function draw(element) {
  const plot = JSON.parse(element.dataset.plot);
  const first = !element.drawn;
  element.drawn = element.dataset.plot;
  // Plotly takes its size from the element, also when a phone is turned.
  const resized = element.clientHeight !== PANEL * plot.panels.length;
  element.style.height = `${PANEL * plot.panels.length}px`;
  Plotly.react(element, figure(plot));
  if (!first && resized) Plotly.Plots.resize(element);
  if (!first) return;
  element.on("plotly_doubleclick", () => zoom(element, null));
  element.on("plotly_relayout", (changes) => {
    if (Object.keys(changes).some((name) => name.endsWith(".range[0]"))) tell(element, rangeOf(element));
  });
}

function rangeOf(element) {
  const { offset } = JSON.parse(element.dataset.plot);
  const whole = (text) => `${text.replace(" ", "T")}${"0000-00-00T00:00:00".slice(text.length)}Z`;
  return element.layout.xaxis.range.map((text) => Date.parse(whole(text)) - offset);
}

const tell = (element, detail) => element.dispatchEvent(new CustomEvent("zoom", { bubbles: true, detail }));

function zoom(element, range) {
  const { start, stop, offset } = JSON.parse(element.dataset.plot);
  const shown = range ?? [start / 1000, stop / 1000];
  Plotly.relayout(element, { "xaxis.range": shown.map((time) => asDate(time + offset)) });
  tell(element, range);
}

function drawPlots(within) {
  for (const element of within.querySelectorAll(".plot")) {
    if (!element.closest("details:not([open])") && element.drawn !== element.dataset.plot) draw(element);
  }
}

// Each button names the new range's ends, as shares of the present one.
document.addEventListener("click", ({ target }) => {
  const ends = target.dataset?.zoom;
  const element = target.closest("figure")?.querySelector(".plot");
  if (ends === undefined || !element?.drawn) return;
  const [from, until] = rangeOf(element);
  zoom(element, ends ? ends.split(" ").map((share) => from + share * Math.max(until - from, 10)) : null);
});

// A report has many plots, so each waits until its section is opened.
document.addEventListener("toggle", ({ target }) => drawPlots(target), true);
addEventListener("hashchange", () => {
  document.getElementById(location.hash.slice(1))?.setAttribute("open", "");
});
drawPlots(document);
