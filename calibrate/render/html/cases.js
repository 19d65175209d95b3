// Lists are drawn a page at a time, and users' text enters only as text nodes.
const PAGE = 25;
const { titles, texts, images, lists } = JSON.parse(document.getElementById("data").textContent);
const number = (value) => value.toLocaleString("en");
const folded = (text) => text.normalize("NFKC").toLowerCase();

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter(Boolean));
  return made;
}

const titled = (title, ...body) => element("div", "", element("p", "caption", title), ...body);
// An image takes the place of its mark in the text.
const pictured = (piece) =>
  Object.hasOwn(images, piece) ? Object.assign(element("img", ""), { src: images[piece], alt: piece }) : piece;
const passage = (text) => element("p", "text", ...text.split(/(\[image [0-9a-f]{16}\])/).map(pictured));
const passages = (items) => element("div", "passages", ...(items.length ? items : [""]).map(passage));
const remark = ([who, what, why]) =>
  element("div", "remark", element("bdi", "muted", who), element("b", "", what), why && element("p", "text", why));

function span({ name, kind, depth, start, width, took, mark, fields, remarks }) {
  const bar = element("span", "time");
  Object.assign(bar.style, { marginLeft: `${start * 100}%`, width: `${width * 100}%` });
  const label = element("span", "", element("code", "", name), element("span", "tag", kind), mark && element("b", "", ` ${mark}`));
  const inside = Object.entries(fields).map(([title, text]) => titled(title, passages([text])));
  const made = element(
    "details",
    "span",
    element("summary", "", label, element("span", "", bar), element("span", "muted", took)),
    element("div", "", ...inside, ...remarks.map(remark)),
  );
  made.style.setProperty("--depth", Math.min(depth, 12));
  return made;
}

function opened(entry) {
  const paired = "alternative_output" in entry.case ? { actual_output: "Answer a", alternative_output: "Answer b" } : {};
  const fields = Object.entries(entry.case).map(([field, items]) =>
    titled(paired[field] ?? titles[field], passages(items.map((at) => texts[at]))),
  );
  const details = Object.entries(entry.details).filter(([, rows]) => rows.length);
  return element(
    "div",
    "opened",
    fields.length && element("div", "", ...fields),
    element("div", "", ...details.map(([title, rows]) => titled(title, ...rows.map(remark)))),
    entry.spans.length && element("div", "trace", element("p", "caption", "Trace"), ...entry.spans.map(span)),
  );
}

function row(entry) {
  const [kinds] = Object.values(entry.facets);
  const first = (entry.case.input ?? Object.values(entry.case)[0] ?? [])[0];
  const gist = element(
    "span",
    "gist",
    element("span", "", element("code", "", entry.id), ...kinds.map((kind) => element("span", "tag", kind))),
    element("bdi", "muted", texts[first]?.slice(0, 200)),
  );
  const said = Object.entries(entry.summary).map(([title, text]) =>
    element("span", "", element("span", "muted", title), " ", element("bdi", "", text)),
  );
  const made = element("details", "entry", element("summary", "", gist, element("span", "said", ...said)));
  made.addEventListener("toggle", () => made.append(opened(entry)), { once: true });
  return made;
}

function searchable(entry) {
  const spans = entry.spans.map(({ name, fields, remarks }) => [name, Object.values(fields), remarks]);
  const own = Object.values(entry.case).flat().map((at) => texts[at]);
  return (entry.words ??= folded([entry.id, own, Object.values(entry.details), spans].flat(4).join("\n")));
}

function filter(name, entries) {
  const counts = new Map();
  for (const entry of entries) {
    for (const choice of entry.facets[name]) counts.set(choice, (counts.get(choice) ?? 0) + 1);
  }
  const choices = [...counts].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  const options = choices.map(([choice, count]) => new Option(`${choice} (${number(count)})`, choice));
  const select = element("select", "", new Option(`Any ${name.toLowerCase()}`, ""), ...options.slice(0, 500));
  return Object.assign(select, { name, ariaLabel: name, hidden: counts.size < 2 });
}

for (const section of document.querySelectorAll("[data-list]")) {
  const entries = lists[section.dataset.list];
  const search = Object.assign(element("input", ""), { type: "search", placeholder: "Search ids, text and reasons", ariaLabel: "Search" });
  const selects = Object.keys(entries[0].facets).map((name) => filter(name, entries));
  const found = Object.assign(element("p", "muted found"), { ariaLive: "polite" });
  const [rows, more] = [element("div", ""), element("button", "more")];
  let matching;

  more.onclick = () => {
    const shown = rows.childElementCount;
    rows.append(...matching.slice(shown, shown ? shown + 4 * PAGE : PAGE).map(row));
    const left = matching.length - rows.childElementCount;
    Object.assign(more, { hidden: !left, textContent: `Show more (${number(left)} left)` });
  };
  section.oninput = () => {
    const words = folded(search.value).split(/\s+/).filter(Boolean);
    matching = entries.filter(
      (entry) =>
        selects.every(({ name, value }) => !value || entry.facets[name].includes(value)) &&
        words.every((word) => searchable(entry).includes(word)),
    );
    found.textContent = `${number(matching.length)} of ${number(entries.length)} cases`;
    rows.replaceChildren();
    more.onclick();
  };
  section.append(element("div", "filters", search, ...selects), found, rows, more);
  section.oninput();
}
