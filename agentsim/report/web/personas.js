// Choosing a persona: by search, from the list, or by a link. The address keeps the choice.

const MOST_LISTED = 500;
const [browser, partBox, searchBox, personaBox, extent, record] = ["browser", "part", "search", "persona", "extent", "record"].map(
  (id) => document.getElementById(id),
);

const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const textOf = (persona) => (persona.text ??= plain([persona.id, ...Object.values(persona.attributes), run.profiles[persona.profile]].join(" ")));

// Every word must be there, in any order. A word is matched whole, or by its start if no one has it whole.
function search(personas, query) {
  const letter = String.raw`[\p{Ll}\p{N}]`; // scripts without case often have no spaces either
  let matches = personas;
  for (const word of plain(query).split(/[\s,;]+/).filter(Boolean)) {
    const start = `(?<!${letter})${word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")}`;
    const whole = new RegExp(`${start}(?!${letter})`, "u");
    const pattern = personas.some((persona) => whole.test(textOf(persona))) ? whole : new RegExp(start, "u");
    matches = matches.filter((persona) => pattern.test(textOf(persona)));
  }
  return matches;
}

// With the words that this persona was shown: its stimuli, piped text and conjoint profiles.
function asSeenBy(persona, part) {
  const seen = new Map(Object.entries(persona.seen ?? {}));
  return { ...part, items: part.items.map((item) => ({ ...item, ...seen.get(item.id) })) };
}

function showPersona() {
  const part = run.parts[partBox.value];
  const persona = personaBox.selectedIndex < 0 ? null : part.personas.find(({ id }) => id === personaBox.value);
  for (const box of record.querySelectorAll(".scroll")) widths.unobserve(box);
  record.replaceChildren(...(persona ? recordOf(asSeenBy(persona, part), persona) : [element("p", {}, `No ${noun} matches.`)]));
  noteOverflowIn(record);
}

function listPersonas(wantedId) {
  const part = run.parts[partBox.value];
  const query = searchBox.value.trim();
  const matches = search(part.personas, query);
  const chosen = matches.find(({ id }) => id === wantedId);
  const listed = matches.slice(0, MOST_LISTED);
  if (chosen && !listed.includes(chosen)) listed.unshift(chosen);
  personaBox.replaceChildren(...listed.map(({ id }) => element("option", { value: id, selected: id === wantedId }, id)));

  const notes = [`${count(matches.length)} of ${count(part.total)} ${noun}s${query ? " match" : ""}.`];
  const withReplies = part.personas.filter((persona) => persona.replies).length;
  if (matches.length > MOST_LISTED) notes.push(`The first ${MOST_LISTED} are listed; search for the others.`);
  if (part.personas.length < part.total) notes.push(`The page holds the first ${count(part.personas.length)}.`);
  if (part.hasReplies && withReplies < part.total) notes.push(`Raw replies are a sample: those of the first ${count(withReplies)}.`);
  extent.textContent = notes.join(" ");
  showPersona();
}

function remember() {
  const choice = new URLSearchParams({ part: partBox.value, id: personaBox.value, search: searchBox.value });
  history.replaceState(null, "", `#${choice}`);
}

// Whether the address names a persona. A figure's link names no condition, so any that has the id will do.
function followAddress() {
  const choice = new URLSearchParams(location.hash.slice(1));
  if (!choice.has("id")) return false;
  const holdsId = (place) => run.parts[place]?.personas.some(({ id }) => id === choice.get("id"));
  const named = choice.get("part");
  partBox.value = named in run.parts ? named : ([partBox.value, ...run.parts.keys()].find(holdsId) ?? 0);
  searchBox.value = choice.get("search") ?? "";
  listPersonas(choice.get("id"));
  return true;
}

function linkFigures() {
  const ids = new Set(run.parts.flatMap((part) => part.personas.map(({ id }) => id)));
  for (const label of document.querySelectorAll('figure svg [id^="persona:"]')) {
    const id = label.id.slice("persona:".length);
    label.removeAttribute("id");
    if (!ids.has(id)) continue;
    const link = document.createElementNS(label.namespaceURI, "a");
    link.setAttribute("href", `#${new URLSearchParams({ id })}`);
    link.classList.add("persona");
    if (!label.querySelector("text")) link.tabIndex = -1; // its label is the keyboard's way there
    label.replaceWith(link);
    link.append(label);
  }
}

function start() {
  partBox.append(...run.parts.map((part, place) => element("option", { value: place }, part.name)));
  partBox.addEventListener("change", () => listPersonas(personaBox.value));
  searchBox.addEventListener("input", () => {
    const typed = searchBox.value.trim();
    const isAnId = run.parts[partBox.value].personas.some(({ id }) => id === typed);
    listPersonas(isAnId ? typed : personaBox.value);
  });
  personaBox.addEventListener("change", showPersona);
  browser.addEventListener("change", remember);
  searchBox.addEventListener("input", remember);

  // A link to the persona that is already shown changes no address, and must still lead there.
  document.addEventListener("click", (event) => {
    if (event.target.closest("a.persona")) setTimeout(() => followAddress() && goToRecord());
  });
  addEventListener("hashchange", followAddress);
  linkFigures();
  if (followAddress()) browser.scrollIntoView();
  else listPersonas();
}

function goToRecord() {
  browser.scrollIntoView();
  personaBox.focus({ preventScroll: true });
}

if (run.parts.length) start();
