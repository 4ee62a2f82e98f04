"use strict";
// Every drawing comes from the SVG figures in the data elements. This script only lists and searches them.
const [list, search, count, moreButton, printButton, tooltip] =
  ["list", "search", "count", "more", "print-all", "tooltip"].map(id => document.getElementById(id));
const proteins = Array.from(document.querySelectorAll("script.protein"), element => ({ ...JSON.parse(element.text), element }));
const BATCH_RESIDUES = 20_000;
let matches = [], shownCount = 0, pendingDrawings = [];

async function inflateSvg(protein) {
  const bytes = Uint8Array.from(atob(protein.element.nextElementSibling.text), character => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

function appendElement(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function downloadSvg(id, svg) {
  const href = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
  Object.assign(document.createElement("a"), { href, download: `${id}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Reads the values under the pointer from the line's own letters and bar paths.
function showTooltip(event, element, line) {
  const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(element.getScreenCTM().inverse());
  const column = Math.floor((x - element.dataset.margin) / element.dataset.cell);
  const [sequence, ...rows] = line.querySelectorAll("[data-name]");
  const residue = sequence.textContent[column];
  tooltip.hidden = !residue;
  if (!residue) return;
  const number = line.dataset.numbers?.split(" ")[column] ?? Number(line.dataset.start) + column;
  const formatValue = row => {
    if (!row.dataset.step) return row.textContent[column];
    const value = parseInt(row.getAttribute("d").split("V")[column + 1]) * row.dataset.step;
    return row.dataset.step < 1 ? value.toFixed(2) : `${value}°`;
  };
  tooltip.textContent = [residue + number, ...rows.map(row => `${row.dataset.name} ${formatValue(row)}`)].join("\n");
  tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 4)}px`;
}

// Gives each line of the figure an element of its own, so that printed pages break between lines.
function appendLines(container, svg) {
  const figure = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  const width = figure.getAttribute("width");
  for (const name of ["width", "height", "color"]) figure.removeAttribute(name);
  for (const line of figure.querySelectorAll(".line")) {
    const element = container.appendChild(figure.cloneNode());
    element.setAttribute("viewBox", `0 0 ${width} ${line.dataset.height}`);
    line.removeAttribute("transform");
    element.append(line);
    element.onpointermove = event => showTooltip(event, element, line);
    element.onpointerleave = () => { tooltip.hidden = true; };
  }
}

async function appendSection(protein) {
  const section = appendElement(list, "section");
  const button = appendElement(section, "button", { textContent: "Download SVG" });
  appendElement(section, "h2", { textContent: protein.id });
  if (protein.description && !protein.id.endsWith(protein.description)) {
    appendElement(section, "p", { textContent: protein.description });
  }
  appendElement(section, "p", { textContent: protein.summary, className: "summary" });
  const drawing = appendElement(section, "div", { className: "drawing" });
  const svg = protein.svg ?? await inflateSvg(protein);
  button.onclick = () => downloadSvg(protein.id, svg);
  if (section.isConnected) appendLines(drawing, svg);
}

function showMore(residueLimit) {
  for (let residueCount = 0; residueCount < residueLimit && shownCount < matches.length; shownCount++) {
    pendingDrawings.push(appendSection(matches[shownCount]));
    residueCount += matches[shownCount].length;
  }
  moreButton.hidden = shownCount === matches.length;
  const counts = [...new Set([shownCount, matches.length, proteins.length])].map(n => n.toLocaleString("en"));
  const total = `${counts.at(-1)} protein${proteins.length === 1 ? "" : "s"}`;
  const matched = matches.length < proteins.length ? `${counts.at(-2)} of ${total}` : total;
  count.textContent = moreButton.hidden ? matched : `${matched}; the first ${counts[0]} shown`;
}

function applySearch() {
  const words = search.value.toLowerCase().split(/\s+/);
  matches = proteins.filter(protein => {
    const text = `${protein.id} ${protein.description ?? ""}`.toLowerCase();
    return words.every(word => text.includes(word));
  });
  shownCount = 0;
  pendingDrawings = [];
  list.replaceChildren();
  showMore(BATCH_RESIDUES);
}

search.oninput = () => { applySearch(); scrollTo(0, 0); };
moreButton.onclick = () => showMore(BATCH_RESIDUES);
printButton.onclick = async () => {
  const pageCount = Math.round(matches.reduce((sum, protein) => sum + protein.length, 0) / 400);
  if (pageCount > 500 && !confirm(`Lay out about ${pageCount} pages? A search narrows what is printed.`)) return;
  showMore(Infinity);
  await Promise.all(pendingDrawings);
  print();
};
// Only uncompressed figures can be drawn before the browser lays out the pages.
onbeforeprint = () => {
  while (matches[shownCount]?.svg) showMore(1);
};
new IntersectionObserver(entries => {
  if (entries.at(-1).isIntersecting) moreButton.click();
}, { rootMargin: "1500px" }).observe(moreButton);
applySearch();
