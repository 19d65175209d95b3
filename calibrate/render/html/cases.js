// It follows the viewer's scripts. Lists are drawn a page at a time, and users' text enters only as
// text nodes.
const PAGE = 25;
const MOST_SLICES_OF_A_KEY = 100;
const { titles, texts, cases, lists, others } = JSON.parse(document.getElementById("data").textContent);
const folded = (text) => text.normalize("NFKC").toLowerCase();
const caseOf = (entry) => cases[entry.case] ?? { fields: {}, metadata: {} };
const slicesOf = (one) => (one.slices ??= Object.entries(one.metadata).flatMap(([key, values]) => values.map((value) => `${key}=${value}`)));
const facet = (entry, name) => (name === "Slice" ? slicesOf(caseOf(entry)) : (entry.facets[name] ?? []));

// In a case's fields, a number is the place of a text.
function resolved(value) {
  if (typeof value === "number") return texts[value];
  if (Array.isArray(value)) return value.map(resolved);
  return value && typeof value === "object" ? Object.fromEntries(Object.entries(value).map(([key, one]) => [key, resolved(one)])) : value;
}

function wordsIn(value) {
  if (typeof value === "number") return texts[value];
  return value && typeof value === "object" ? ("image" in value ? "" : Object.values(value).map(wordsIn).join("\n")) : typeof value === "string" ? value : "";
}

// What is too tall is cut short, with a button that says so.
const measuring = new ResizeObserver((seen) => {
  for (const { target } of seen) target.parentElement?.classList.toggle("tall", target.scrollHeight > target.clientHeight + 2);
});

function clamped(...body) {
  const [inside, all] = [element("div", "", ...body), element("button", "", "Show all")];
  const made = element("div", "clamp", inside, all);
  all.onclick = () => (made.className = "");
  measuring.observe(inside);
  all.className = "show-all";
  return made;
}

const titled = (title, ...body) => element("div", "", element("p", "caption", title), clamped(...body));
const remark = ([who, what, why]) =>
  element("div", "remark", who && element("bdi", "muted", who), element("b", "", element("bdi", "", what)), why && prose(why));

function span({ name, kind, depth, start, width, took, mark, fields, remarks }) {
  const bar = element("span", "time");
  Object.assign(bar.style, { marginLeft: `${start * 100}%`, width: `${width * 100}%` });
  const label = element("span", "", element("code", "", name), element("span", "tag", kind), mark && element("b", "", ` ${mark}`));
  const inside = Object.entries(fields).map(([title, text]) => titled(title, passages([text])));
  const made = element(
    "details",
    "span",
    element("summary", "", label, element("span", "", bar), element("span", "muted", took)),
    element("div", "", inside, remarks.map(remark)),
  );
  made.style.setProperty("--depth", Math.min(depth, 12));
  return made;
}

function opened(entry) {
  if (entry.repeats.length) return element("div", "repeats", entry.repeats.map(row));
  const { fields, metadata } = caseOf(entry);
  const paired = "alternative_output" in fields ? { actual_output: "Answer a", alternative_output: "Answer b" } : {};
  const own = Object.entries(fields).map(([field, items]) => titled(paired[field] ?? titles[field], passages(resolved(items))));
  const about = Object.entries(metadata).map(([key, values]) =>
    element("p", "fact", element("bdi", "muted", key), " ", element("bdi", "", values.join(", "))),
  );
  if (about.length) own.push(titled("Metadata", about));
  const details = Object.entries(entry.details).filter(([, rows]) => rows.length);
  const compared = details.filter(([title]) => entry.compared.includes(title));
  const shown = (some) => some.map(([title, rows]) => titled(title, rows.map(remark)));
  return element(
    "div",
    "opened",
    own.length && element("div", "", own),
    element("div", "", shown(details.filter((one) => !compared.includes(one)))),
    compared.length && element("div", "compared", shown(compared)),
    entry.spans.length && element("div", "trace", element("p", "caption", "Trace"), entry.spans.map(span)),
  );
}

function row(entry) {
  const [kinds] = Object.values(entry.facets);
  const { fields } = caseOf(entry);
  const first = (fields.input ?? Object.values(fields)[0] ?? [])[0];
  const gist = element(
    "span",
    "gist",
    element("span", "", element("code", "", entry.id), kinds.map((kind) => element("span", "tag", kind))),
    element("bdi", "muted", wordsIn(first).slice(0, 200)),
  );
  const said = Object.entries(entry.summary).map(([title, text]) =>
    element("span", "", element("span", "muted", title), " ", element("bdi", "", text)),
  );
  const made = element("details", "entry", element("summary", "", gist, element("span", "said", said)));
  made.addEventListener("toggle", () => made.append(opened(entry)), { once: true });
  return made;
}

function searchable(entry) {
  const spans = entry.spans.map(({ name, fields, remarks }) => [name, Object.values(fields), remarks]);
  const one = caseOf(entry);
  const own = [entry.id, wordsIn(one.fields), slicesOf(one), Object.values(entry.details), spans, entry.repeats.map(searchable)];
  return folded(own.flat(4).join("\n"));
}

function filter(name, entries) {
  const counts = new Map();
  for (const entry of entries) {
    for (const choice of facet(entry, name)) counts.set(choice, (counts.get(choice) ?? 0) + 1);
  }
  let choices = [...counts];
  if (name === "Slice") {
    // A key with a value for nearly every case, such as a time, is there to be searched.
    const byKey = Object.values(Object.groupBy(choices, ([choice]) => choice.split("=")[0]));
    choices = byKey.filter((some) => some.length <= MOST_SLICES_OF_A_KEY).flat();
  }
  const order = new Intl.Collator("en", { numeric: true });
  const options = choices.slice(0, 500).sort(([a], [b]) => order.compare(a, b)).map(([choice, count]) => new Option(`${choice} (${number(count)})`, choice));
  const select = element("select", "", new Option(`Any ${name.toLowerCase()}`, ""), options);
  return Object.assign(select, { name, ariaLabel: name, hidden: options.length < 2 });
}

// Draws a list, and returns the function that sets its filters.
function listing(section) {
  const worth = lists[section.dataset.list];
  const entries = [...worth, ...others[section.dataset.list]];
  const absent = section.dataset.all - entries.length;
  const search = Object.assign(element("input", ""), { type: "search", placeholder: "Search ids, text and reasons", ariaLabel: "Search" });
  const selects = [...Object.keys(entries[0].facets), "Slice"].map((name) => filter(name, entries));
  const found = Object.assign(element("p", "muted found"), { ariaLive: "polite" });
  const [rows, more, clear] = [element("div", ""), element("button", "more"), element("button", "", "Clear")];
  let matching, narrowed;

  more.onclick = () => {
    const before = rows.childElementCount;
    rows.append(...matching.slice(before, before ? before + 4 * PAGE : PAGE).map(row));
    const [shown, rest] = [rows.childElementCount, entries.length - worth.length];
    Object.assign(more, { hidden: shown === matching.length, textContent: `Show more (${number(matching.length - shown)} left)` });
    found.textContent = [
      `${number(matching.length)} of ${number(entries.length + absent)} cases`,
      shown < matching.length && `the first ${number(shown)} are shown`,
      !narrowed && rest && `search or filter to find the ${number(rest)} on which the judge agrees`,
      absent && `${number(absent)} are left out of this page`,
    ].filter(Boolean).join(" · ");
  };
  const draw = () => {
    const sought = folded(search.value).trim();
    const words = sought.split(/\s+/).filter(Boolean);
    const set = selects.filter(({ value }) => value).map(({ name, value }) => [name, value]);
    narrowed = words.length || set.length;
    matching = (narrowed ? entries : worth).filter(
      (entry) => set.every(([name, value]) => facet(entry, name).includes(value)) && words.every((word) => (entry.words ??= searchable(entry)).includes(word)),
    );
    if (sought) {
      const ranked = Object.groupBy(matching, ({ id }) => (folded(id) === sought ? 0 : folded(id).includes(sought) ? 1 : 2));
      matching = Object.values(ranked).flat();
    }
    clear.hidden = !narrowed;
    found.dataset.filters = [search.value.trim() && `“${search.value.trim()}”`, ...set.map((one) => one.join(": "))].filter(Boolean).join(", ");
    rows.replaceChildren();
    more.onclick();
  };
  const choose = (wanted) => {
    search.value = "";
    for (const select of selects) {
      const value = wanted[select.name] ?? "";
      if (![...select.options].some((option) => option.value === value)) select.append(new Option(value, value));
      select.value = value;
      select.hidden &&= !value;
    }
    draw();
  };
  section.oninput = draw;
  clear.onclick = () => choose({});
  section.append(element("div", "filters", search, selects, clear, rawSwitch()), found, rows, more);
  draw();
  return choose;
}

// A cell of a table or a name in a chart filters the list that follows it.
for (const section of document.querySelectorAll("[data-list]")) {
  const choose = listing(section);
  const picks = [...section.parentElement.querySelectorAll(":scope > .panels [data-pick]")];
  for (const target of picks) {
    const inChart = target.closest("[data-picks]");
    const wanted = inChart ? JSON.parse(inChart.dataset.picks)[target.dataset.pick] : JSON.parse(target.dataset.pick);
    target.tabIndex = 0;
    target.setAttribute("role", "button");
    target.setAttribute("aria-label", `${target.textContent.trim()}: list the cases with ${Object.entries(wanted).map((one) => one.join(" ")).join(" and ")}`);
    target.onclick = () => (choose(wanted), section.scrollIntoView());
    target.onkeydown = (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), target.onclick());
  }
}

for (const link of document.querySelectorAll("a[href^='#part-']")) {
  link.onclick = () => void (document.querySelector(link.hash).open = true);
}

let shut = [];
addEventListener("beforeprint", () => (shut = [...document.querySelectorAll(".part:not([open])")]).forEach((part) => (part.open = true)));
addEventListener("afterprint", () => shut.forEach((part) => (part.open = false)));
