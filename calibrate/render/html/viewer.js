// A case's content, for the report and the labelling page alike. It follows markdown.js.
const number = (value) => value.toLocaleString("en");
const plain = (text) => element("p", "text", text);

// Both forms are in the page, and the body's class `raw` says which one shows.
function prose(text) {
  const shown = formatted(text);
  const same = shown.every((one) => one.className === "text" && !one.childElementCount);
  if (same) return element("div", "prose", plain(text));
  return element("div", "prose", element("div", "formatted", shown), element("p", "text source", text));
}

function picture({ image, missing }) {
  if (missing) return element("p", "text muted", missing);
  const made = Object.assign(element("img", "picture"), { src: image, alt: "An image of the case" });
  made.onclick = () => made.classList.toggle("whole");
  return made;
}

function call({ name, given, returned, failed }) {
  const side = (title, text) => element("div", "side", element("span", "muted", title), prose(text));
  return element(
    "div",
    failed ? "call failed" : "call",
    element("p", "tool", element("span", "muted", "Tool call "), element("code", "", element("bdi", "", name))),
    given && side("Arguments", given),
    (failed || returned !== null) && side(failed ? "Failed" : "Result", returned ?? ""),
  );
}

function turn({ role, text, images, calls }) {
  const said = text || !(images.length || calls.length) ? prose(text) : "";
  const made = element("div", "turn", element("p", "speaker", element("bdi", "", role)), said, images.map(picture), calls.map(call));
  made.dataset.role = role.toLowerCase();
  return made;
}

function passages(items) {
  const one = (item) => (typeof item === "string" ? prose(item) : "role" in item ? turn(item) : "name" in item ? call(item) : picture(item));
  return element("div", "passages", (items.length ? items : [""]).map(one));
}

// A shortcut's letter or digit. On a layout with no such key, its position counts.
function shortcut(event) {
  const typing = event.target.matches("input, textarea, select");
  if (typing || event.repeat || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return null;
  const placed = /^(?:Key|Digit)(.)$/.exec(event.code)?.[1];
  return (/^[a-z0-9]$/i.test(event.key) ? event.key : (placed ?? event.key)).toLowerCase();
}

function toggleRaw() {
  const raw = document.body.classList.toggle("raw");
  for (const button of document.querySelectorAll(".raw-switch")) button.setAttribute("aria-pressed", raw);
}

function rawSwitch() {
  const made = element("button", "raw-switch", element("kbd", "", "R"), " Raw text");
  made.setAttribute("aria-pressed", document.body.classList.contains("raw"));
  return Object.assign(made, { onclick: toggleRaw });
}

addEventListener("keydown", (event) => shortcut(event) === "r" && toggleRaw());
