"use strict";
// Text from personas and models is only ever set as text, never as markup.

const collator = new Intl.Collator("en", { numeric: true });
const MOST_LISTED = 500;

function sortBy(header) {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = header.classList.contains("n") ? (a, b) => a - b : collator.compare;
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

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const [data, partBox, searchBox, personaBox, extent, record] = ["data", "part", "search", "persona", "extent", "record"].map(
  (id) => document.getElementById(id),
);
const run = JSON.parse(data.textContent);
const count = (number) => number.toLocaleString("en");

function answerTable(part, persona) {
  const isFemale = (["male", "female"].includes(persona.attributes.sex) ? persona.attributes.sex : part.unknownSex) === "female";
  const heads = ["item", "wording", ...persona.answers.map((_, repeat) => (part.repeats > 1 ? `${repeat + 1}` : "answer"))];
  if (persona.texts) heads.push("words of repeat 1");
  const rows = part.items.map(([id, text, femaleText, options], place) => {
    const labels = new Map(options);
    const answers = persona.answers.map((repeat) => {
      const value = repeat[place];
      if (typeof value === "string") return element("td", { className: "missing" }, value);
      return element("td", { title: labels.get(value) ?? "" }, `${value ?? "text"}`);
    });
    const words = persona.texts ? [element("td", { className: "long" }, persona.texts[place] ?? "")] : [];
    const wording = element("td", { className: "long" }, (isFemale && femaleText) || text);
    return element("tr", {}, element("td", {}, id), wording, ...answers, ...words);
  });
  const head = element("thead", {}, element("tr", {}, ...heads.map((name) => element("th", { scope: "col" }, name))));
  return element("div", { className: "scroll", tabIndex: 0 }, element("table", {}, head, element("tbody", {}, ...rows)));
}

function aboutAnswers(part, persona) {
  const scales = new Set(part.items.map((item) => item[3].map(([code, label]) => `${code} = ${label}`).join("; ")));
  const options = scales.size === 1 ? [...scales][0] : "Point at an answer to see its label";
  const shown = persona.answers.length;
  const repeats = shown < part.repeats ? ` The first ${shown} of ${count(part.repeats)} repeats are shown.` : "";
  return `${options}.${part.repeats > 1 ? " A column for each repeat." : ""}${repeats}`;
}

function rawReplies(persona) {
  if (!persona.replies) return [element("p", { className: "quiet" }, "Not in this page's sample. They are in the run file.")];
  if (!persona.replies.length) return [element("p", { className: "quiet" }, "There are none.")];
  return persona.replies.map(([caption, text]) => element("details", {}, element("summary", {}, caption), element("pre", {}, text)));
}

function showPersona() {
  const part = run.parts[partBox.value];
  const persona = part.personas[personaBox.value];
  if (!persona) return record.replaceChildren(element("p", {}, "No persona matches."));
  const attributes = Object.entries(persona.attributes).flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, `${value}`)]);
  record.replaceChildren(
    element("h3", {}, "Profile"),
    element("div", { className: "profile", dir: "auto" }, run.profiles[persona.profile] || "There is none."),
    element("details", { hidden: !attributes.length }, element("summary", {}, "Attributes"), element("dl", { className: "facts" }, ...attributes)),
    element("h3", {}, "Answers"),
    element("p", { className: "quiet" }, aboutAnswers(part, persona)),
    answerTable(part, persona),
    element("h3", {}, "Raw replies"),
    element("div", { className: "scroll" }, ...rawReplies(persona)),
  );
}

function listPersonas() {
  const part = run.parts[partBox.value];
  const wanted = searchBox.value.trim().toLowerCase();
  const before = personaBox.selectedOptions[0]?.textContent;
  const textOf = (persona) => [persona.id, ...Object.values(persona.attributes), run.profiles[persona.profile]].join(" ").toLowerCase();
  const matches = [...part.personas.entries()].filter(([, persona]) => !wanted || textOf(persona).includes(wanted));
  const isWanted = ([, persona]) => persona.id.toLowerCase() === wanted;
  matches.sort((a, b) => isWanted(b) - isWanted(a));
  const chosen = matches.length && isWanted(matches[0]) ? matches[0][1].id : before;
  personaBox.replaceChildren(
    ...matches.slice(0, MOST_LISTED).map(([place, { id }]) => element("option", { value: place, selected: id === chosen }, id)),
  );
  const withReplies = part.personas.filter((persona) => persona.replies).length;
  extent.textContent = [
    `${count(matches.length)} of ${count(part.total)} personas${wanted ? " match" : ""}.`,
    matches.length > MOST_LISTED ? `The first ${MOST_LISTED} are listed; search for the others.` : "",
    part.personas.length < part.total ? `The page holds the first ${count(part.personas.length)}.` : "",
    withReplies < part.total ? `Raw replies are a sample: those of the first ${count(withReplies)}.` : "",
  ].join(" ");
  showPersona();
}

partBox.append(...run.parts.map((part, place) => element("option", { value: place }, part.name)));
partBox.addEventListener("change", listPersonas);
searchBox.addEventListener("input", listPersonas);
personaBox.addEventListener("change", showPersona);
listPersonas();
