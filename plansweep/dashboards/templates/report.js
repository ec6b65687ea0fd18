"use strict";

const template = JSON.parse(document.getElementById("template").textContent);
const hiddenSolvers = new Set();
// The option last picked in a menu of each name, which others of that name follow.
const picked = new Map();
// For each drawn figure, which of its traces it has.
const drawn = new WeakMap();

const isShown = (solvers) => !(solvers ?? []).some((solver) => hiddenSolvers.has(solver));

async function draw(figure) {
  const { data, layout, config } = JSON.parse(figure.querySelector("script").textContent);
  const state = data.map((trace) => Number(isShown(trace.meta))).join("");
  if (drawn.get(figure) === state) return;
  drawn.set(figure, state);
  const plot = figure.querySelector(".plot");
  const traces = data.filter((trace) => isShown(trace.meta));
  await Plotly.newPlot(plot, traces, { ...layout, template }, config);
}

let pass = 0;

async function drawVisible() {
  const mine = ++pass;
  document.body.setAttribute("aria-busy", "true");
  const distance = (figure) => Math.abs(figure.getBoundingClientRect().top);
  const figures = [...document.querySelectorAll("figure")].filter((f) => !f.closest("[hidden]"));
  for (const figure of figures.sort((a, b) => distance(a) - distance(b))) {
    await draw(figure);
    // The page stays usable between figures, and a newer pass takes over from this one.
    await new Promise((resolve) => setTimeout(resolve));
    if (mine !== pass) return;
  }
  document.body.removeAttribute("aria-busy");
}

function applyPicks(section) {
  for (const select of section.querySelectorAll(".picker select")) {
    const menu = select.closest(".menu");
    const wanted = picked.get(`${section.id} ${menu.dataset.name}`);
    if ([...select.options].some((option) => option.value === wanted)) select.value = wanted;
    menu.querySelectorAll(":scope > .panel").forEach((panel, index) => {
      panel.hidden = index !== select.selectedIndex;
    });
  }
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("select")) {
    const section = target.closest("section");
    picked.set(`${section.id} ${target.closest(".menu").dataset.name}`, target.value);
    applyPicks(section);
  } else {
    hiddenSolvers[target.checked ? "delete" : "add"](target.value);
    document.getElementById("hiding").hidden = hiddenSolvers.size === 0;
    for (const row of document.querySelectorAll("tr[data-solvers]")) {
      row.hidden = !isShown(JSON.parse(row.dataset.solvers));
    }
  }
  drawVisible();
});

document.addEventListener("click", ({ target }) => {
  if (!target.matches("figure > button")) return;
  const figure = target.parentElement;
  const plot = figure.querySelector(".plot");
  const size = { width: plot.clientWidth, height: plot.clientHeight };
  Plotly.downloadImage(plot, { format: "svg", filename: figure.dataset.name, ...size });
});

drawVisible();
