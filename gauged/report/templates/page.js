"use strict";
// Sorting and searching for tables, and zooming for flame graphs. Without it all is still shown.

const UNITS = { k: 1e3, M: 1e6, B: 1e9 };
const collator = new Intl.Collator(undefined, { numeric: true });

function order(cell) {
  if (cell.dataset.order) return Number(cell.dataset.order);
  const text = cell.textContent.trim();
  if (!cell.classList.contains("right") || /^\d{4}-/.test(text)) return text;
  const figure = /(-?[\d,.]+)([kMB]?)/.exec(text);
  // Unknown sorts below zero.
  return figure ? parseFloat(figure[1].replaceAll(",", "")) * (UNITS[figure[2]] ?? 1) : -1e18;
}

function sortBy(table, header) {
  const current = header.getAttribute("aria-sort");
  const descending = current ? current === "ascending" : header.classList.contains("right");
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const keyed = [...table.tBodies[0].rows].map((row) => [order(row.cells[header.cellIndex]), row]);
  const compare = ([a], [b]) =>
    typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b);
  keyed.sort((a, b) => (descending ? compare(b, a) : compare(a, b)));
  table.tBodies[0].append(...keyed.map(([, row]) => row));
}

for (const holder of document.querySelectorAll(".sortable")) {
  const table = holder.querySelector("table");
  for (const header of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    button.addEventListener("click", () => sortBy(table, header));
    header.append(button);
  }
  const rows = [...table.tBodies[0].rows];
  const texts = rows.map((row) => [...row.cells].map((c) => c.textContent).join(" ").toLowerCase());
  const input = holder.querySelector("input");
  const search = () => {
    const words = input.value.toLowerCase().split(/\s+/);
    rows.forEach((row, n) => (row.hidden = !words.every((word) => texts[n].includes(word))));
    const shown = rows.filter((row) => !row.hidden).length;
    holder.querySelector("[role=status]").textContent = `${shown} of ${rows.length}`;
  };
  input.addEventListener("input", search);
  input.parentElement.hidden = false;
  search();
}

for (const flame of document.querySelectorAll(".flame")) {
  const [said, more] = flame.nextElementSibling.children;
  let chosen = flame.querySelector("button");
  const describe = (button) => {
    said.textContent = button.title;
    more.hidden = !(button === chosen && button.dataset.more);
    if (!more.hidden) more.href = button.dataset.more;
  };
  // A frame fills the width once the others beside it, and beside its ancestors, are hidden.
  const zoom = (button) => {
    chosen = button;
    for (const one of flame.querySelectorAll(".frame, i")) {
      one.hidden = !one.contains(button) && !button.parentElement.contains(one);
    }
    describe(button);
  };
  flame.addEventListener("click", ({ target }) => zoom(target.closest("button") ?? chosen));
  flame.addEventListener("keydown", ({ key }) => key === "Escape" && zoom(flame.querySelector("button")));
  for (const kind of ["mouseover", "focusin"]) {
    flame.addEventListener(kind, ({ target }) => describe(target.closest("button") ?? chosen));
  }
  flame.addEventListener("mouseleave", () => describe(chosen));
  describe(chosen);
}

document.addEventListener("keydown", (event) => {
  const input = document.querySelector("input[type=search]");
  if (event.key === "/" && input && !event.target.matches("input, select")) {
    event.preventDefault();
    input.focus();
  }
});
