// How the report and the dashboard draw a figure, and save it.

// What the reader has done to each figure, which outlasts any redrawing: by the figure's name.
const views = (window.plansweepViews ??= new Map());
const CONFIG = {
  displaylogo: false,
  showTips: false,
  // Only these buttons, none of which leads to another host.
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]],
};
// Under this many pixels, a legend leaves no room beside it.
const NARROW = 720;

const seriesOf = (trace) => trace.legendgroup || trace.name;

// Text in lines that are at most about this many pixels long.
function inLines(text, pixels) {
  const most = Math.max(Math.floor(pixels / 6.4), 12);
  return text.match(new RegExp(`\\S.{0,${most}}(?=\\s|$)|\\S+`, "gu")) ?? [];
}

// The layout with its legend, its rows' names and its title arranged to suit a width.
function fitted(layout, traces, width) {
  let { legend, height, xaxis, yaxis } = layout;
  let beside = 70;
  if (width < NARROW && legend?.orientation === "v") {
    const entries = traces.filter((trace) => trace.showlegend).length;
    [legend, height] = [{ maxheight: 20 * entries + 20 }, 340 + 20 * entries];
  }
  if (yaxis.type === "category" && yaxis.autorange === "reversed") {
    const rows = [...new Set(traces.flatMap((trace) => trace.y).filter(Boolean))];
    const names = rows.map((row) => inLines(row, 0.45 * width));
    beside = 7 * Math.max(0, ...names.flat().map((line) => line.length));
    if (yaxis.showticklabels !== false) {
      height += 14 * rows.length * Math.max(0, ...names.map((lines) => lines.length - 1));
      const ticktext = names.map((lines) => lines.join("<br>"));
      yaxis = { ...yaxis, tickmode: "array", tickvals: rows, ticktext };
    }
  }
  const title = inLines(xaxis.title?.text ?? "", 0.85 * (width - beside));
  xaxis = { ...xaxis, title: { text: title.join("<br>") } };
  height += 17 * Math.max(title.length - 1, 0);
  return { ...layout, legend: legend ?? {}, height, xaxis, yaxis };
}

function remember(plot, view) {
  plot.on("plotly_relayout", (change) => {
    const ends = Object.entries(change).filter(([key]) => /\.range\[[01]\]$/.test(key));
    if (ends.length) view.zoom = { ...view.zoom, ...Object.fromEntries(ends) };
    else if (Object.keys(change).some((key) => key.endsWith("range"))) view.zoom = null;
  });
  plot.on("plotly_restyle", () => {
    view.hidden = plot.data.filter((trace) => trace.visible === "legendonly").map(seriesOf);
  });
}

// Plotly's own slider does not take the keyboard, so the browser's stands in for it.
async function slide(figure, plot, steps, view) {
  const slider = figure.querySelector("input[type=range]");
  slider.value = view.step ?? 0;
  slider.oninput = () => {
    view.step = slider.valueAsNumber;
    figure.querySelector("output").value = steps[view.step].label;
    return Plotly.restyle(plot, ...steps[view.step].args);
  };
  await slider.oninput();
}

// Draws the traces whose solvers pass `isShown`, unless just those are drawn at this width.
async function drawFigure(figure, template, isShown = () => true) {
  const { data, layout } = JSON.parse(figure.querySelector("script").textContent);
  const traces = data.filter((trace) => isShown(trace.meta));
  const ofSolvers = (some) => some.some((trace) => trace.meta?.length);
  figure.hidden = ofSolvers(data) && !ofSolvers(traces);
  const plot = figure.querySelector(".plot");
  const state = `${plot.clientWidth} ${data.map((trace) => Number(isShown(trace.meta))).join("")}`;
  if (!plot.clientWidth || plot.drawn === state) return;
  plot.drawn = state;
  if (!views.has(figure.dataset.file)) views.set(figure.dataset.file, { hidden: [] });
  const view = views.get(figure.dataset.file);
  for (const trace of traces) if (view.hidden.includes(seriesOf(trace))) trace.visible = "legendonly";
  const { sliders, ...rest } = fitted(layout, traces, plot.clientWidth);
  plot.style.height = `${rest.height}px`;
  await Plotly.newPlot(plot, traces, { ...rest, template, width: plot.clientWidth }, CONFIG);
  if (view.zoom) await Plotly.relayout(plot, { ...view.zoom });
  if (sliders) await slide(figure, plot, sliders[0].steps, view);
  remember(plot, view);
}

// The figure as it stands, under lines that say what it shows.
async function saveFigure(figure) {
  const plot = figure.querySelector(".plot");
  // Figures are drawn one by one, so this one may still be empty, or show an earlier choice.
  while (!plot.drawn || figure.closest("[aria-busy=true]")) {
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  const [width, height] = [plot.clientWidth, plot.clientHeight];
  const text = await Plotly.toImage(plot, { format: "svg", width, height, imageDataOnly: true });
  const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  const add = (name, attributes) => {
    const element = document.createElementNS(svg.namespaceURI, name);
    for (const pair of Object.entries(attributes)) element.setAttribute(...pair);
    return svg.appendChild(element);
  };
  const step = figure.querySelector("output")?.value;
  const about = figure.dataset.about + (step ? ` Step ${step}.` : "");
  const lines = inLines(about, width - 20);
  const top = 16 * lines.length + 10;
  add("rect", { x: 0, y: -top, width, height: top, fill: "white" });
  lines.forEach((line, index) => {
    const look = { "font-family": "Helvetica, Arial, sans-serif", "font-size": 12 };
    add("text", { x: 10, y: 18 + 16 * index - top, ...look }).textContent = line;
  });
  svg.setAttribute("height", height + top);
  svg.setAttribute("viewBox", `0 ${-top} ${width} ${height + top}`);
  const link = document.createElement("a");
  link.download = `${figure.dataset.file}.svg`;
  link.href = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(svg))}`;
  link.click();
}

function saveOnClick({ target }) {
  if (target.matches("figure > button")) saveFigure(target.parentElement);
}
