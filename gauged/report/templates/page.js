"use strict";
// Without this script every page still shows all that it has.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// A browser restores what was typed or chosen. The controls must say what the address does.
addEventListener("pageshow", () => all("form").forEach((form) => form.reset()));

for (const select of all(".selection select")) {
  // Keys step through a closed list, and only the last step is meant.
  let isStepping = false;
  let isChanged = false;
  const submit = () => {
    if (isChanged) select.form.submit();
    isChanged = false;
  };
  select.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") submit();
    isStepping = true;
    setTimeout(() => (isStepping = false));
  });
  select.addEventListener("change", () => {
    isChanged = true;
    if (!isStepping) submit();
  });
  select.addEventListener("blur", submit);
}
for (const input of all("form.search input[type=search]")) {
  input.addEventListener("search", () => !input.value && input.defaultValue && input.form.submit());
}

addEventListener("keydown", (event) => {
  const input = document.querySelector("input[type=search]");
  if (event.key === "/" && input && !event.target.matches("input, select")) {
    event.preventDefault();
    input.select();
  }
});

// A label is whole or absent. Only a long name in a wide frame may lose its end.
function fitLabels() {
  const labels = all(".fitted");
  const isCut = (one) => one.scrollWidth > one.clientWidth || one.scrollHeight > one.clientHeight + 1;
  for (const one of labels) [one.style.visibility, one.lastElementChild.hidden] = ["", false];
  const crowded = labels.filter(isCut);
  for (const one of crowded) one.lastElementChild.hidden = true;
  const cut = crowded.filter((one) => isCut(one) && !(one.closest(".flame") && one.clientWidth > 120));
  for (const one of cut) one.style.visibility = "hidden";
}
addEventListener("resize", fitLabels);
fitLabels();

for (const flame of all(".flame")) {
  const [said, more] = flame.nextElementSibling.children;
  const buttons = all("button", flame);
  const above = (button) => button.parentElement.parentElement.closest(".frame")?.firstElementChild;
  const path = (button) => (above(button) ? `${path(above(button))}/${encodeURIComponent(button.dataset.name)}` : "#zoom");
  let chosen;
  const describe = (button) => {
    said.textContent = button.title;
    more.hidden = !(button === chosen && button.dataset.more);
    if (!more.hidden) more.href = button.dataset.more;
  };
  // A frame fills the width once the others beside it, and beside its ancestors, are hidden.
  const zoom = () => {
    chosen = buttons.find((button) => path(button) === location.hash) ?? buttons[0];
    for (const one of all(".frame, i", flame)) {
      one.hidden = !one.contains(chosen) && !chosen.parentElement.contains(one);
    }
    for (const button of buttons) button.tabIndex = button === chosen ? 0 : -1;
    describe(chosen);
    fitLabels();
  };
  const choose = (button) => {
    if (button === chosen) return;
    history.pushState(null, "", path(button));
    zoom();
  };
  flame.addEventListener("click", ({ target }) => choose(target.closest("button") ?? chosen));
  flame.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    const shown = buttons.filter((button) => button.offsetWidth);
    if (event.key === "Escape") choose(buttons[0]);
    if (!step) return;
    event.preventDefault();
    shown[shown.indexOf(event.target) + step]?.focus();
  });
  for (const kind of ["mouseover", "focusin"]) {
    flame.addEventListener(kind, ({ target }) => describe(target.closest("button") ?? chosen));
  }
  flame.addEventListener("mouseleave", () => describe(chosen));
  addEventListener("popstate", zoom);
  zoom();
}

// A saved report has no server to sort and search its tables, and holds all of their rows.
for (const holder of all(".table.saved")) {
  const [headers, rows] = [all("th", holder), all("tbody tr", holder)];
  for (const header of headers) {
    const areFigures = "figures" in header.dataset;
    const button = document.createElement("button");
    button.append(header.firstChild);
    header.prepend(button);
    button.addEventListener("click", () => {
      const current = header.getAttribute("aria-sort");
      const sign = (current ? current === "ascending" : areFigures) ? -1 : 1;
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
      const value = ({ cells }) => cells[header.cellIndex].dataset.order ?? cells[header.cellIndex].textContent;
      const compare = (a, b) => (areFigures ? a - b : a.localeCompare(b));
      const known = rows.filter(value).sort((a, b) => sign * compare(value(a), value(b)));
      for (const row of [...known, ...rows.filter((one) => !value(one))]) row.parentElement.append(row);
    });
  }
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase());
  const input = holder.querySelector("input");
  const search = () => {
    const words = input.value.toLowerCase().split(/\s+/);
    rows.forEach((row, n) => (row.hidden = !words.every((word) => texts[n].includes(word))));
    const shown = rows.filter((row) => !row.hidden).length;
    holder.querySelector("[role=status]").textContent = `${shown} of ${rows.length} rows`;
  };
  input.addEventListener("input", search);
  addEventListener("pageshow", search);
  input.parentElement.hidden = rows.length <= 10;
}
