// One persona's record: its profile, scores, answers, probabilities and raw replies.

const run = JSON.parse(document.getElementById("data").textContent);
const noun = document.body.dataset.noun;

const cell = (text, className = "", title = "") => element("td", { className, title }, text);
const heading = (text) => element("h3", {}, text);

function dataTable(heads, rows) {
  const styleOf = (column) => (rows[0]?.[column].classList.contains("n") ? "n" : "");
  const head = element("tr", {}, ...heads.map((name, column) => element("th", { scope: "col", className: styleOf(column) }, name)));
  const body = element("tbody", {}, ...rows.map((cells) => element("tr", {}, ...cells)));
  const table = element("table", { className: "data" }, element("thead", {}, head), body);
  return element("div", { className: "scroll", tabIndex: 0 }, table);
}

function repeatNames(part, persona, single) {
  return persona.answers.map((_, repeat) => (part.repeats > 1 ? `repeat ${repeat + 1}` : single));
}

function wordingOf(item, part, persona) {
  const sex = ["male", "female"].includes(persona.attributes.sex) ? persona.attributes.sex : part.unknownSex;
  return (sex === "female" && item.femaleText) || item.text;
}

// The labels of the options, if every item that has options has the same.
function sharedOptions(part) {
  const lists = part.items.map((item) => item.options).filter((options) => options.length);
  return new Set(lists.map((options) => JSON.stringify(options))).size === 1 ? lists[0] : null;
}

function scoresOf(part, persona) {
  if (!part.scales.length) return [];
  const score = (hundredths) => cell(hundredths === null ? "" : (hundredths / 100).toFixed(2), "n");
  const rows = part.scales.map((scale, place) => [cell(scale), ...persona.scores.map((repeat) => score(repeat[place]))]);
  return [
    heading("Scale scores"),
    quiet("A score is the mean of the scale's items, once the reversed ones are turned round. It is blank if over a third of them are missing."),
    dataTable(["scale", ...repeatNames(part, persona, "score")], rows),
  ];
}

function answerCell(value, words, item, showsLabel) {
  if (typeof value === "string") return cell(value.replaceAll("_", " "), "missing");
  if (value === null) return cell(words ?? "", "long");
  const label = new Map(item.options).get(value) ?? "";
  const answer = showsLabel && label ? `${value} = ${label}` : `${value}`;
  return words ? cell(`${answer}: ${words}`, "long", label) : cell(answer, showsLabel ? "" : "n", label);
}

function answersOf(part, persona) {
  const shared = sharedOptions(part);
  const rows = part.items.map((item, place) => [
    cell(item.id),
    cell(wordingOf(item, part, persona), item.text ? "long" : ""),
    cell(item.scale),
    cell(item.scale && (item.isReversed ? "reversed" : "forward")),
    ...persona.answers.map((repeat, number) => answerCell(repeat[place], persona.texts?.[number][place], item, !shared)),
  ]);
  const notes = ["The answers are as given. On a reversed item, a high answer lowers the score."];
  if (shared) notes.unshift(`${shared.map(([code, label]) => (label ? `${code} = ${label}` : code)).join("; ")}.`);
  if (persona.answers.length < part.repeats) notes.push(`The first ${persona.answers.length} of ${count(part.repeats)} repeats are shown.`);
  const heads = ["item", "wording", "scale", "key", ...repeatNames(part, persona, "answer")];
  return [heading("Answers"), quiet(notes.join(" ")), dataTable(heads, rows)];
}

function probabilitiesOf(part, persona) {
  if (!persona.probabilities) return [];
  const shared = sharedOptions(part);
  const rows = part.items.flatMap((item, place) => {
    const own = persona.probabilities[place].slice(0, item.options.length);
    if (own.every((thousandths) => thousandths === null)) return [];
    const percents = own.map((thousandths) => `${(thousandths / 10).toFixed(1)}%`);
    const first = [cell(item.id), cell(wordingOf(item, part, persona), "long")];
    if (!shared) {
      const labelled = item.options.map(([code, label], option) => `${label || code}: ${percents[option]}`);
      return [[...first, cell(labelled.join("; "), "long")]];
    }
    return [[...first, ...percents.map((text, option) => cell(text, own[option] === Math.max(...own) ? "n likeliest" : "n"))]];
  });
  const options = shared ? shared.map(([code, label]) => label || `${code}`) : ["probabilities"];
  return [
    heading("Probabilities"),
    quiet("The model's probability of each option, among the valid options. The answers were drawn from these."),
    dataTable(["item", "wording", ...options], rows),
  ];
}

function repliesOf(part, persona) {
  if (!part.hasReplies || persona.replies?.length === 0) return [];
  if (!persona.replies) return [heading("Raw replies"), quiet("They are not in this page's sample. The run file has them.")];
  const replies = persona.replies.map(([caption, text]) =>
    element("details", { open: persona.replies.length <= 3 }, element("summary", {}, caption), element("pre", {}, text)),
  );
  return [heading("Raw replies"), quiet("What the model wrote, to the letter."), element("div", { className: "scroll" }, ...replies)];
}

function recordOf(part, persona) {
  const attributes = Object.entries(persona.attributes).flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, `${value}`)]);
  const profile = run.profiles[persona.profile];
  return [
    element("p", { className: "opening" }, `The ${noun} `, element("span", { id: "shown-id" }, persona.id), ` in ${part.name}`),
    element("div", { className: "profile", dir: "auto", hidden: !profile }, profile),
    element("details", { hidden: !attributes.length, open: !profile }, element("summary", {}, "Attributes"), element("dl", { className: "facts" }, ...attributes)),
    ...scoresOf(part, persona),
    ...answersOf(part, persona),
    ...probabilitiesOf(part, persona),
    ...repliesOf(part, persona),
  ];
}

