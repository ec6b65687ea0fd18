// A stretch of the dashboard between two menus, as a Streamlit component. It follows figures.js.

// Whether each table or listing is open, and how far it is scrolled, by its name.
const folds = (window.plansweepFolds ??= new Map());

function loadPlotly(address) {
  return (window.plansweepPlotly ??= new Promise((onload) => {
    document.head.append(Object.assign(document.createElement("script"), { src: address, onload }));
  }));
}

function rememberFold({ target }) {
  const block = target.closest("[data-fold]");
  const scrolled = block?.querySelector(".ps-scroll")?.scrollTop;
  if (block) folds.set(block.dataset.fold, { open: block.open, scrolled });
}

function newStretch(parent) {
  const stretch = Object.assign(document.createElement("div"), { className: "ps-flow" });
  stretch.addEventListener("click", saveOnClick);
  for (const event of ["toggle", "scroll"]) stretch.addEventListener(event, rememberFold, true);
  new ResizeObserver(() => requestAnimationFrame(() => stretch.draw())).observe(stretch);
  return parent.appendChild(stretch);
}

// Blocks that have not changed stay as they are, so that an update does not disturb the reader.
function update(stretch, blocks) {
  blocks.forEach((html, index) => {
    const later = [...stretch.children].slice(index);
    const same = later.findIndex((block) => block.source === html);
    if (same >= 0) return later.slice(0, same).forEach(discard);
    const parsed = Object.assign(document.createElement("template"), { innerHTML: html });
    const block = Object.assign(parsed.content.firstElementChild, { source: html });
    stretch.insertBefore(block, later[0] ?? null);
    const { open, scrolled } = folds.get(block.dataset.fold) ?? {};
    if (open) block.open = true;
    if (scrolled) block.querySelector(".ps-scroll").scrollTop = scrolled;
  });
  [...stretch.children].slice(blocks.length).forEach(discard);
}

function discard(block) {
  for (const plot of block.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
  block.remove();
}

export default function ({ parentElement, data }) {
  const stretch = parentElement.querySelector(".ps-flow") ?? newStretch(parentElement);
  update(stretch, data.blocks);
  stretch.draw = async () => {
    for (const figure of stretch.querySelectorAll("figure")) {
      await loadPlotly(data.plotly);
      await drawFigure(figure, data.template);
      await new Promise((resolve) => setTimeout(resolve));
    }
  };
  stretch.draw();
}
