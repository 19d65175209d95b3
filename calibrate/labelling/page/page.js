// It follows the viewer's scripts. Users' text enters the page only as text nodes. The guide alone
// is HTML, escaped by the server.
const $ = (id) => document.getElementById(id);
const card = (kind, title, ...body) => element("section", `card ${kind}`, element("h2", "caption", title), ...body);

// Nobody reads a case this fast, so an answer that comes sooner is a second press of the last one.
const UNSEEN_MS = 250;

let { task, state } = await (await fetch("task")).json();
const { questions } = task;
const several = questions.length > 1;
let saving = false;
let unseenTimer;
let chosen; // an answer or null for each question
let active; // the question that the keys answer
let typed; // the start of a number, as 1 is of 10

function draw() {
  const shown = state.case;
  const verb = task.settle ? "settled" : "labelled";
  $("count").textContent = `${number(state.done)} of ${number(state.total)} ${verb}` + (state.skipped ? ` · ${number(state.skipped)} skipped` : "");
  Object.assign($("progress"), { max: state.total || 1, value: state.done });
  $("last").textContent = !state.last ? "" : state.last.choices ? `Saved: ${state.last.choices.join(", ")}` : "Skipped";
  $("undo").disabled = !state.last;
  $("skip").disabled = $("note").disabled = $("choices").hidden = !shown;
  $("skip-word").textContent = state.revisiting ? "Keep" : "Skip";
  $("revisiting").hidden = !state.revisiting;
  $("note").value = sessionStorage.getItem(draftKey()) ?? shown?.note ?? "";
  $("end").hidden = Boolean(shown);
  $("again").hidden = !state.skipped;
  $("end-title").textContent = state.skipped ? "Only skipped cases are left" : `Every case is ${verb}`;
  $("end-text").textContent = `Your answers are in ${task.file}. You can close this page.`;
  $("case").replaceChildren(...(shown?.parts ?? []).map(({ field, title, items }) => card(field, title, passages(items))));
  const opinions = (shown?.opinions ?? []).map(opinion);
  $("opinions").replaceChildren(opinions.length ? card("opinions", "What the annotators said", opinions) : "");
  chosen = shown?.choices.slice() ?? [];
  focusOn(Math.max(chosen.indexOf(null), 0));
  $("scroller").scrollTo(0, 0);
  $("scroller").focus();
}

const opinion = ({ criterion, name, label, note, order }) =>
  element(
    "div",
    "opinion",
    element("span", "", element("bdi", "", name), several && element("bdi", "muted", ` on ${criterion}`)),
    element("b", "", label),
    note && element("p", "text muted", note),
    order && element("p", "order", order),
  );

function focusOn(question) {
  [active, typed] = [Math.min(Math.max(question, 0), questions.length - 1), ""];
  mark();
  $("choices").children[active].scrollIntoView({ block: "nearest" });
}

function mark() {
  [...$("choices").children].forEach((row, at) => {
    row.classList.toggle("active", at === active);
    for (const button of row.querySelectorAll("button")) button.setAttribute("aria-pressed", button.value === chosen[at]);
  });
  $("save").hidden = !state.case || !(several || typed);
  $("save").disabled = chosen.includes(null);
  $("save-word").textContent = several ? "Save" : `Save ${chosen[0] ?? typed}`;
}

const unseen = () => saving || document.body.classList.contains("unseen");

function choose(question, choice) {
  if (!state.case || unseen()) return;
  chosen[question] = choice;
  if (several) focusOn(question + 1);
  else save();
}

// A number that starts a longer one waits for its next digit or for Enter, however long that takes.
function type(key) {
  const starting = (text) => questions[active].choices.filter((one) => one.key?.startsWith(text));
  const text = starting(typed + key).length ? typed + key : key;
  const matches = starting(text);
  if (!matches.length || !state.case || unseen()) return;
  const exact = matches.find((one) => one.key === text);
  if (exact && matches.length === 1) return choose(active, exact.choice);
  [typed, chosen[active]] = [text, exact?.choice ?? null];
  mark();
}

function enter() {
  if (typed && active < questions.length - 1) focusOn(active + 1);
  else if (chosen.includes(null)) focusOn(chosen.indexOf(null));
  else if (several || typed) save();
}

const save = () => state.case && !unseen() && move("label", { choices: chosen });
const draftKey = () => `${location.pathname}${state.turn}`;

async function move(action, more = {}) {
  if (saving) return;
  saving = true;
  let error;
  try {
    const body = JSON.stringify({ action, turn: state.turn, note: $("note").value.toWellFormed(), ...more });
    const reply = await (await fetch("move", { method: "POST", body })).json();
    error = reply.error;
    if (reply.state.turn !== state.turn) {
      sessionStorage.clear();
      state = reply.state;
      draw();
      document.body.classList.add("unseen");
      clearTimeout(unseenTimer);
      unseenTimer = setTimeout(() => document.body.classList.remove("unseen"), UNSEEN_MS);
    }
  } catch {
    error = "Not saved: calibrate label has stopped. Start it again to carry on from here.";
  }
  Object.assign($("error"), { hidden: !error, textContent: error ?? "" });
  saving = false;
}

async function list() {
  const search = $("search").value;
  const reply = await fetch(`labelled?${new URLSearchParams({ search })}`).catch(() => null);
  if (!reply?.ok) return void ($("found").textContent = "calibrate label has stopped. Start it again.");
  const { total, cases } = await reply.json();
  if (search !== $("search").value) return;
  const rest = total > cases.length ? ` The latest ${cases.length} are listed; search for the others.` : "";
  $("found").textContent = `${number(total)} of your cases${search ? " match" : ""}.${rest}`;
  $("rows").replaceChildren(...cases.map(labelledRow));
}

function labelledRow({ at, gist, choices, note }) {
  const lines = [...gist, note && `Note: ${note}`].filter(Boolean).map((text, line) => element("bdi", line ? "muted" : "", text));
  const made = element("button", "", element("span", "", lines), element("b", "", choices.join(", ")));
  made.onclick = () => {
    $("labelled").close();
    move("revisit", { at });
  };
  return made;
}

// The later clicks of a double-click would land on the next case.
const once = (act) => (event) => event.detail < 2 && act(event);

function choiceRow({ criterion, choices }, at) {
  const buttons = choices.map(({ choice, key }) => {
    const hint = key && key !== choice && element("kbd", "", key.toUpperCase());
    const onclick = once((event) => {
      choose(at, choice);
      if (event.detail) $("scroller").focus(); // so that Space scrolls, and Enter saves
    });
    return Object.assign(element("button", "", hint, element("bdi", "", choice)), { value: choice, onclick });
  });
  const made = element("div", "row", several && element("bdi", "criterion", criterion), element("div", "buttons", buttons));
  return Object.assign(made, { role: "group", ariaLabel: criterion || "Labels" });
}

function asked({ criterion, wording, scale }) {
  const on = criterion ? ` on “${criterion}”` : "";
  const usual = {
    pairwise: `Which answer is better${on}?`,
    binary: criterion ? `Does this answer meet “${criterion}”?` : "Is this a good answer?",
    ordinal: `How do you rate this answer${on}?`,
    nominal: `Which class does this case belong to${on}?`,
  };
  if (!wording && (several || (task.guide && !criterion))) return "";
  return plain(wording ? (several ? `${criterion}: ${wording}` : wording) : usual[scale]);
}

$("choices").append(...questions.map(choiceRow));
$("choices").classList.toggle("several", several);
$("list").after(rawSwitch());
$("save").onclick = once(save);
$("skip").onclick = once(() => unseen() || move("skip"));
$("undo").onclick = () => move("undo");
$("again").onclick = () => move("again");
$("list").onclick = () => ($("labelled").showModal(), list());
$("close").onclick = () => $("labelled").close();
$("search").form.onsubmit = (event) => event.preventDefault();
$("search").oninput = list;
$("note").oninput = () => sessionStorage.setItem(draftKey(), $("note").value);
$("note").onfocus = () => ($("note-key").textContent = "Esc");
$("note").onblur = () => ($("note-key").textContent = "N");

const ACTIONS = {
  n: () => $("note").focus(),
  s: () => $("skip").click(),
  u: () => $("undo").click(),
  l: () => $("list").click(),
  enter,
  ...(several && { arrowup: () => focusOn(active - 1), arrowdown: () => focusOn(active + 1) }),
};

addEventListener("keydown", (event) => {
  if (event.target === $("note") && event.key === "Escape" && !event.isComposing) return $("scroller").focus();
  const key = shortcut(event);
  if (!key || $("labelled").open || (key === "enter" && event.target.matches("button, a, summary"))) return;
  if (Object.hasOwn(ACTIONS, key)) ACTIONS[key]();
  else if (/^[a-z0-9-]$/.test(key)) type(key);
  else return;
  event.preventDefault();
});

const criteria = questions.map((one) => one.criterion).join(", ");
const keys = questions.flatMap((one) => one.choices).filter(({ choice, key }) => choice === key);
$("title").textContent = (task.settle ? "Settling" : "Labelling") + (criteria ? `: ${criteria}` : "");
$("who").textContent = `as ${task.annotator}`;
$("question").append(...questions.map(asked));
$("guide").innerHTML = task.guide;
for (const link of $("guide").querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
$("fold").open = matchMedia("(min-width: 861px)").matches;
$("hint").textContent = [
  task.settle ? "Your answer is the last word on the case. The judge's verdict is not shown." : "You see neither the judge's verdict nor anyone else's label.",
  several && "The keys answer each criterion in turn, the arrows move between them, and Enter saves.",
  keys.length && "Type a number to give that rating.",
  keys.some(({ key }) => key.length > 1) && "One that starts a longer number needs Enter.",
  questions[0].scale === "pairwise" && "The two answers come in random order.",
].filter(Boolean).join(" ");
$("case").className = questions[0].scale;
draw();
if (!state.case && !state.skipped && !state.last) $("list").click();
