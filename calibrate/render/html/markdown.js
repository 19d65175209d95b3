// The Markdown, code and JSON of a case, as elements. It is drawn in the browser because a report
// holds thousands of texts and shows a few. Text enters only as text nodes, and none is left out.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

const MOST_FORMATTED = 200_000;
const MOST_DEPTH = 8;
const FENCE = /^ {0,3}(`{3,}|~{3,})([^`]*)$/;
const HEADING = /^ {0,3}#{1,6} +(\S.*)$/;
const RULE = /^ {0,3}(-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ {0,3}> (?=\S)|^>$/;
const ITEM = /^( {0,3})([-*+]|\d{1,9}[.)]) +(?=\S)/;
const DIVIDER = /^:?-+:?$/;
const CODE = /[;{}]$|^\s*(def|class|import|from \S+ import|return|function|const|let|SELECT|FROM|WHERE)\b|^\s*[\w.[\]]+ [-+*]?= |^\s*(if|for|while|else|elif|try|except|with)\b.*:$/;
// Stars and underscores inside a word are arithmetic or a name, and stay as they are.
const INLINE = new RegExp(
  [
    /`(?<code>[^`\n]{1,2000})`/,
    /(?<![\w*\\])\*\*\*(?<both>[^\s*][^*\n]{0,1000})(?<!\s)\*\*\*/,
    /(?<![\w*\\])\*\*(?<strong>[^\s*].{0,1000}?)(?<!\s)\*\*(?!\*)/,
    /(?<![\w*\\)])\*(?<em>[^\s*][^*\n]{0,300})(?<![\s\\])\*(?![\w*])/,
    /(?<!\S)_(?<under>[^\s_][^_\n]{0,300})(?<!\s)_(?!\w)/,
    /~~(?<del>[^\s~][^~\n]{0,1000})~~/,
    /(?<image>!?)\[(?<link>[^[\]\n]{1,300})\]\((?<address>(?:https?:|mailto:|\/)[^\s()]{1,2000})\)/,
  ].map((part) => part.source).join("|"),
  "g",
);
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;

const directed = (made) => Object.assign(made, { dir: "auto" });
const codeBlock = (...content) => Object.assign(element("pre", "code", ...content), { dir: "ltr" });

function formatted(text) {
  if (text.length > MOST_FORMATTED) return [element("p", "text", text)];
  const lines = text.split(/\r\n|[\r\n]/);
  return json(text) ?? (isCode(lines) ? [codeBlock(text)] : blocks(lines, 0));
}

function isCode(lines) {
  const filled = lines.filter((line) => line.trim());
  const like = filled.filter((line) => CODE.test(line.slice(0, 300))).length;
  return like > 1 && like * 3 >= filled.length && !lines.some((line) => FENCE.test(line.trim()));
}

// Laid out token by token, since parsing would round long numbers and drop repeated keys.
function json(text) {
  if (!/^\s*[{[]/.test(text)) return null;
  try {
    JSON.parse(text);
  } catch {
    return null;
  }
  const made = codeBlock();
  let depth = 0;
  const newline = (step) => `\n${"  ".repeat(Math.min((depth += step), 20))}`;
  const tokens = text.match(JSON_TOKEN);
  tokens.forEach((token, at) => {
    if (token[0] === '"') {
      const kind = tokens[at + 1] === ":" ? "key" : "string";
      made.append('"', element("bdi", kind, JSON.parse(token).replaceAll("\n", newline(0) + "  ")), '"');
    } else if (token === "{" || token === "[") made.append(token + newline(1));
    else if (token === "}" || token === "]") made.append(newline(-1) + token);
    else made.append(token === "," ? token + newline(0) : token === ":" ? ": " : token);
  });
  return [made];
}

function blocks(lines, depth) {
  const made = [];
  let at = 0;
  const taken = (belongs) => {
    const from = at;
    while (at < lines.length && belongs(lines[at])) at++;
    return lines.slice(from, at);
  };
  const nests = (line) => depth < MOST_DEPTH && (QUOTE.test(line) || ITEM.test(line));
  const tabled = () => lines[at].includes("|") && lines[at + 1]?.includes("|") && cells(lines[at + 1]).every((cell) => DIVIDER.test(cell));
  const opens = (line) => FENCE.test(line) || HEADING.test(line) || RULE.test(line) || nests(line) || tabled();
  while (at < lines.length) {
    const line = lines[at];
    let found;
    if (!line.trim()) at++;
    else if (!opens(line)) {
      const paragraph = taken((next) => next.trim() && !opens(next));
      const text = paragraph.join("\n");
      made.push(...(json(text) ?? [isCode(paragraph) ? codeBlock(text) : element("p", "text", inline(text))]));
    } else if ((found = FENCE.exec(line))) {
      at++;
      const code = taken((next) => !(next.trim().startsWith(found[1]) && /^[`~]+$/.test(next.trim()))).join("\n");
      at++;
      made.push(codeBlock(found[2].trim() && element("span", "language", found[2].trim()), code));
    } else if ((found = HEADING.exec(line))) {
      made.push(directed(element("p", "heading", inline(found[1]))));
      at++;
    } else if (RULE.test(line)) {
      made.push(element("hr", ""));
      at++;
    } else if (tabled()) {
      const [head, , ...body] = taken((next) => next.includes("|")).map(cells);
      const row = (tag, texts) => element("tr", "", texts.map((text) => directed(element(tag, "", inline(text)))));
      made.push(element("div", "table", element("table", "", row("th", head), body.map((texts) => row("td", texts)))));
    } else if (QUOTE.test(line)) {
      const quoted = taken((next) => QUOTE.test(next)).map((next) => next.replace(QUOTE, ""));
      made.push(directed(element("blockquote", "", blocks(quoted, depth + 1))));
    } else {
      // An item keeps the number that it was given: a wrong one may be what is being judged.
      const [lead, indent, marker] = ITEM.exec(lines[at++]);
      const rest = taken((next) => !next.trim() || next.search(/\S/) > indent.length + 1);
      const inside = [line.slice(lead.length), ...rest.map((next) => next.slice(Math.min(lead.length, next.search(/\S|$/))))];
      const bullet = element("span", "", /\d/.test(marker) ? marker : marker === "+" ? "+" : "•");
      made.push(directed(element("div", "item", bullet, element("div", "", blocks(inside, depth + 1)))));
    }
  }
  return made;
}

const cells = (line) => line.trim().replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));

function inline(text) {
  const made = [];
  let from = 0;
  for (const found of text.matchAll(INLINE)) {
    made.push(text.slice(from, found.index), marked(found.groups));
    from = found.index + found[0].length;
  }
  return [...made, text.slice(from)];
}

function marked({ code, both, strong, em, under, del, image, link, address }) {
  if (code) return element("code", "", code);
  if (both) return element("strong", "", element("em", "", both));
  if (strong) return element("strong", "", inline(strong));
  if (del) return element("del", "", del);
  // An address is there to be read, and is never followed or fetched.
  if (link) return element("span", "", element("u", "", image && "Image: ", link), " ", element("bdi", "muted", `(${address})`));
  return element("em", "", inline(em ?? under));
}
