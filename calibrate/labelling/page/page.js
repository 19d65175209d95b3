// Users' text enters the page only as text nodes. The guide alone is HTML, escaped by the server.
const $ = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter((child) => child !== ""));
  return made;
}

const card = (kind, title, ...body) =>
  element("section", `card ${kind}`, element("h2", "caption", title), ...body);

// An image takes the place of its mark in the text.
const passage = (text, images) =>
  element(
    "p",
    "text",
    ...text.split(/(\[image [0-9a-f]{16}\])/).map((piece) =>
      Object.hasOwn(images, piece) ? Object.assign(element("img", ""), { src: images[piece], alt: piece }) : piece,
    ),
  );

let { task, state } = await (await fetch("task")).json();
let saving = false;

function draw() {
  const shown = state.case;
  const verb = task.settle ? "settled" : "labelled";
  $("count").textContent =
    `${number(state.done)} of ${number(state.total)} ${verb}` +
    (state.skipped ? ` · ${number(state.skipped)} skipped` : "");
  Object.assign($("progress"), { max: state.total, value: state.done });
  $("last").textContent = !state.last ? "" : state.last.choice === null ? "Skipped" : `Saved: ${state.last.choice}`;
  $("undo").disabled = !state.last;
  $("skip").disabled = $("note").disabled = $("choices").hidden = !shown;
  $("note").value = shown?.note ?? "";
  $("end").hidden = Boolean(shown);
  $("again").hidden = !state.skipped;
  $("end-title").textContent = state.skipped ? "Only skipped cases are left" : `Every case is ${verb}`;
  $("end-text").textContent = `Your answers are in ${task.file}. You can close this page.`;

  const parts = (shown?.parts ?? []).map(({ field, title, texts }) =>
    card(field, title, ...(texts.length ? texts : [""]).map((text) => passage(text, shown.images))),
  );
  const opinions = (shown?.opinions ?? []).map(({ name, label, note }) =>
    element("div", "opinion", element("bdi", "", name), element("b", "", label), note && element("p", "text muted", note)),
  );
  $("case").replaceChildren(...parts);
  $("opinions").replaceChildren(opinions.length ? card("opinions", "What the annotators said", ...opinions) : "");
  document.activeElement.blur();
  scrollTo(0, 0);
}

async function move(action, choice = null) {
  if (saving) return; // an answer must never land on a case that has not been shown
  saving = true;
  let error;
  try {
    const body = JSON.stringify({ action, choice, turn: state.turn, note: $("note").value.toWellFormed() });
    const reply = await (await fetch("move", { method: "POST", body })).json();
    error = reply.error;
    if (reply.state.turn !== state.turn) {
      state = reply.state;
      draw();
    }
  } catch {
    error = "Not saved: calibrate label has stopped. Start it again to carry on from here.";
  }
  Object.assign($("error"), { hidden: !error, textContent: error ?? "" });
  saving = false;
}

const actions = { s: $("skip"), u: $("undo") };
for (const { choice, key } of task.choices) {
  const hint = key && key !== choice ? element("kbd", "", key.toUpperCase()) : "";
  const button = element("button", "", hint, element("bdi", "", choice));
  button.onclick = () => state.case && move("label", choice);
  $("choices").append(button);
  if (key) actions[key] = button;
}
for (const action of ["skip", "undo", "again"]) $(action).onclick = () => move(action);
$("note").onfocus = () => ($("note-key").textContent = "Enter");
$("note").onblur = () => ($("note-key").textContent = "N");

addEventListener("keydown", (event) => {
  if (event.repeat || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === $("note")) {
    if (event.key !== "Escape" && (event.key !== "Enter" || event.shiftKey)) return;
    $("note").blur();
  } else {
    // On a layout with no such letter or digit, the key's position counts.
    const key = (/^[a-z0-9]$/i.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "")).toLowerCase();
    if (key === "n") $("note").focus();
    else if (Object.hasOwn(actions, key)) actions[key].click();
    else return;
  }
  event.preventDefault();
});

const usual = {
  pairwise: "Which answer is better?",
  binary: "Does this answer meet the criterion?",
  ordinal: "How do you rate this answer?",
  nominal: "Which class does this case belong to?",
};
$("title").textContent = (task.settle ? "Settling" : "Labelling") + (task.criterion ? `: ${task.criterion}` : "");
$("who").textContent = `as ${task.annotator}`;
$("question").textContent = task.question || usual[task.scale];
$("question").hidden = !task.question && Boolean(task.guide);
$("guide").innerHTML = task.guide;
$("hint").textContent =
  (task.settle ? "Your answer is the last word on the case. The judge's verdict is not shown." : "You see neither the judge's verdict nor anyone else's label.") +
  (task.choices.some(({ choice, key }) => choice === key) ? " Press a number to give that rating." : "") +
  (task.scale === "pairwise" ? " The two answers come in random order." : "");
$("case").className = task.scale;
draw();
