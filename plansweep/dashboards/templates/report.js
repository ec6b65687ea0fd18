// The report's menus and tick boxes. It follows figures.js.

const template = JSON.parse(document.getElementById("template").textContent);
// What the reader has chosen, which the browser's history keeps for Back and for a reload.
// `picks` has the options picked in the menus of each name, the latest first.
const chosen = history.state ?? { picks: {}, hidden: [] };

const isShown = (solvers) => !(solvers ?? []).some((solver) => chosen.hidden.includes(solver));

// One choice of problem holds for the whole page, and any other for its section.
function menuName(menu) {
  const { name } = menu.dataset;
  return name === "problem" ? name : `${menu.closest("section").id} ${name}`;
}

let pass = 0;

async function drawVisible() {
  const mine = ++pass;
  document.body.setAttribute("aria-busy", "true");
  const distance = (figure) => Math.abs(figure.getBoundingClientRect().top);
  const figures = [...document.querySelectorAll("figure:not(.panel[hidden] *)")];
  for (const figure of figures.sort((a, b) => distance(a) - distance(b))) {
    await drawFigure(figure, template, isShown);
    // The page stays usable between figures, and a newer pass takes over from this one.
    await new Promise((resolve) => setTimeout(resolve));
    if (mine !== pass) return;
  }
  // A figure that has come or gone may have changed its neighbour's width.
  const isStale = (plot) => plot.clientWidth && parseInt(plot.drawn) !== plot.clientWidth;
  if (figures.some((figure) => isStale(figure.querySelector(".plot")))) drawVisible();
  else document.body.removeAttribute("aria-busy");
}

function showChosen() {
  for (const select of document.querySelectorAll(".picker select")) {
    const menu = select.closest(".menu");
    const options = [...select.options].map((option) => option.value);
    const picks = chosen.picks[menuName(menu)] ?? [];
    select.value = picks.find((pick) => options.includes(pick)) ?? options[0];
    menu.querySelectorAll(":scope > .panel").forEach((panel, index) => {
      panel.hidden = index !== select.selectedIndex;
    });
  }
  for (const box of document.querySelectorAll("#solvers input")) box.checked = isShown([box.value]);
  for (const row of document.querySelectorAll("tr[data-solvers]")) {
    row.hidden = !isShown(JSON.parse(row.dataset.solvers));
  }
  document.getElementById("hiding")?.toggleAttribute("hidden", chosen.hidden.length === 0);
  drawVisible();
}

const keep = () => history.replaceState(chosen, "");

document.addEventListener("change", ({ target }) => {
  if (target.matches("select")) {
    const name = menuName(target.closest(".menu"));
    chosen.picks[name] = [...new Set([target.value, ...(chosen.picks[name] ?? [])])];
  } else if (target.matches("#solvers input")) {
    const boxes = document.querySelectorAll("#solvers input:not(:checked)");
    chosen.hidden = [...boxes].map((box) => box.value);
  } else return;
  // The sections above may grow or shrink, and must not move the menu from under the pointer.
  const before = target.getBoundingClientRect().top;
  keep();
  showChosen();
  scrollBy(0, target.getBoundingClientRect().top - before);
});
document.addEventListener("click", saveOnClick);
addEventListener("hashchange", keep);
addEventListener("resize", drawVisible);

showChosen();
