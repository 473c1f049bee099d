// Draws each element that holds a plot, as plots.py describes one. Plotly must be loaded first.

const PANEL = 150; // pixels, of which GAP hold the title
const GAP = 34;

// Plotly reads tags in its labels, and would read a number of milliseconds as local time.
const asText = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const asDate = (milliseconds) => new Date(milliseconds).toISOString().slice(0, -1);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

function figure({ start, stop, panels, bands }) {
  const height = PANEL * panels.length;
  const grid = { gridcolor: colour("line"), zeroline: false, automargin: true };
  const data = [];
  const layout = {
    height: height + 45,
    margin: { l: 44, r: 8, t: 0, b: 45 },
    font: { family: getComputedStyle(document.body).fontFamily, color: colour("faint") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    hovermode: "x unified",
    hoverlabel: { bgcolor: colour("card"), font: { color: colour("ink") } },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger scrolls
    showlegend: false,
    uirevision: "keep the zoom",
    xaxis: {
      ...grid,
      type: "date",
      anchor: "free",
      position: 0,
      tickangle: 0,
      range: [asDate(start / 1000), asDate(stop / 1000)],
    },
    annotations: [],
    shapes: [],
  };
  panels.forEach(({ title, lines, threshold }, index) => {
    const suffix = index ? index + 1 : "";
    const yref = `y${suffix}`;
    const top = 1 - (index * PANEL + GAP) / height;
    const bottom = (panels.length - 1 - index) / panels.length;
    layout[`yaxis${suffix}`] = { ...grid, domain: [bottom, top], fixedrange: true, nticks: 5 };
    if (threshold !== null) layout[`yaxis${suffix}`].autorangeoptions = { include: 1.15 * threshold };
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
    for (const { role, start: from, stop: until } of bands) {
      const strip = { attention: [0.97, 1], fault: [0, 0.02] }[role];
      layout.shapes.push({
        x0: asDate(from / 1000), x1: asDate(until / 1000),
        yref: `${yref} domain`, y0: strip?.[0] ?? 0, y1: strip?.[1] ?? 1,
        fillcolor: colour(role),
        line: { color: colour(role), width: 2 },
        layer: "below",
      });
    }
    for (const { name, role, times, values } of lines) {
      data.push({
        name: asText(name),
        x: times.map(asDate),
        y: values,
        yaxis: yref,
        mode: times.length > 1 ? "lines" : "markers",
        line: { color: colour(role), width: role === "actual" ? 1.6 : 1.2 },
      });
    }
  });
  return { data, layout, config: { displayModeBar: false, responsive: true, doubleClick: "reset" } };
}

function drawPlots(within) {
  for (const element of within.querySelectorAll(".plot")) {
    if (!element.closest("details:not([open])")) {
      Plotly.react(element, figure(JSON.parse(element.dataset.plot)));
    }
  }
}

// A report has many plots, so each waits until its section is opened.
document.addEventListener("toggle", ({ target }) => drawPlots(target), true);
addEventListener("hashchange", () => {
  document.getElementById(location.hash.slice(1))?.setAttribute("open", "");
});
drawPlots(document);
