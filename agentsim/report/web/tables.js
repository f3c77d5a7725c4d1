// Sorting, and a note on whatever is wider than the screen.

const collator = new Intl.Collator("en", { numeric: true });

function sortBy(header) {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const number = (text) => (text.startsWith("<") ? 0 : Number(text));
  const compare = header.classList.contains("n") ? (a, b) => number(a) - number(b) : collator.compare;
  const body = header.closest("table").tBodies[0];
  const rows = [...body.rows].map((row) => [row.cells[header.cellIndex].textContent.trim(), row]);
  // Blanks go last in either direction.
  rows.sort(([a], [b]) => (a === "") - (b === "") || sign * compare(a, b));
  body.append(...rows.map(([, row]) => row));
}

document.addEventListener("click", (event) => {
  const header = event.target.closest(".sortable th");
  if (header) sortBy(header);
});

const widths = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.previousElementSibling) target.previousElementSibling.hidden = target.scrollWidth <= target.clientWidth + 1;
  }
});

function noteOverflowIn(parent) {
  for (const box of parent.querySelectorAll(".scroll")) {
    box.before(element("p", { className: "sideways", hidden: true }, "Scroll sideways to see the rest →"));
    widths.observe(box);
  }
}

noteOverflowIn(document);

