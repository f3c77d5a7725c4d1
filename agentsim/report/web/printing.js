// Paper cannot scroll or unfold. So all that is folded opens, and a wide table is cut into several.

const LINE_CHARACTERS = 116; // across A4 or Letter, at the printed tables' size of type
const WRAPPED_CHARACTERS = 30;
const ROWS_IN_PLACE = 24;
const ROWS_PRINTED = 250;

function columnWidths(rows) {
  const longest = (texts) => Math.max(0, ...texts.map((text) => text.trim().length));
  return [...rows[0].cells].map((header, column) => {
    const cells = longest(rows.slice(1).map((row) => row.cells[column].textContent));
    // A header is bold, and may wrap between its words.
    const words = 1.15 * longest(header.textContent.split(" "));
    return 2 + Math.max(words, Math.min(cells, WRAPPED_CHARACTERS));
  });
}

// Lists of columns that fit a line. Each begins with the first few, which say what the row is about.
function columnBlocks(rows) {
  const sizes = columnWidths(rows);
  const sizeOf = (columns) => columns.reduce((sum, column) => sum + sizes[column], 0);
  const keys = [0];
  for (const column of [1, 2]) {
    const isName = rows[1]?.cells[column]?.className === "";
    if (isName && keys.length === column && sizeOf([...keys, column]) < LINE_CHARACTERS / 2) keys.push(column);
  }
  const blocks = [[...keys]];
  for (let column = keys.length; column < sizes.length; column++) {
    if (sizeOf([...blocks.at(-1), column]) > LINE_CHARACTERS) blocks.push([...keys]);
    blocks.at(-1).push(column);
  }
  return blocks;
}

function printedCopy(table) {
  const rows = [...table.rows].slice(0, ROWS_PRINTED + 1);
  const copies = columnBlocks(rows).map((columns) => {
    const [head, ...body] = rows.map((row) => element("tr", {}, ...columns.map((column) => row.cells[column].cloneNode(true))));
    for (const header of head.cells) header.textContent = header.textContent; // a button would not wrap
    return element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
  });
  if (table.rows.length > rows.length) copies.push(quiet(`The first ${ROWS_PRINTED} rows are printed. The page has the rest.`));
  return element("div", { className: "printed" }, ...copies);
}

let unfolded = [];

function afterPrint() {
  for (const copy of document.querySelectorAll(".printed")) copy.remove();
  for (const details of unfolded) details.open = false;
  unfolded = [];
}

addEventListener("afterprint", afterPrint);
addEventListener("beforeprint", () => {
  afterPrint();
  unfolded = [...document.querySelectorAll("details:not([open])")];
  for (const details of unfolded) details.open = true;
  const appendix = element("section", { className: "printed" }, element("h2", {}, "Appendix: the long tables"));
  for (const table of document.querySelectorAll("table.data")) {
    const box = table.closest("details.table");
    let copy = printedCopy(table);
    // A long table would bury the findings that follow it.
    if (box && table.rows.length > ROWS_IN_PLACE + 1) {
      const titles = [box.closest("section").querySelector("h2"), box.querySelector("summary")].map((one) => one.textContent);
      appendix.append(element("h3", {}, titles.join(" ")), box.querySelector(".key").cloneNode(true), copy);
      copy = element("p", { className: "printed quiet elsewhere" }, "It is in the appendix.");
    }
    table.parentElement.after(copy);
  }
  if (appendix.children.length > 1) document.querySelector("main").append(appendix);
});

