// Loaded into a command judge that runs on Node, to list the files that it loads, reads and writes.
const fs = require("fs");
const path = require("path");
const url = require("url");

const list = fs.openSync(process.env.CALIBRATE_FILE_LIST, "a");
const told = new Set();

function tell(kind, file) {
  try {
    const isUrl = file instanceof URL || String(file).startsWith("file:");
    if (!isUrl && typeof file !== "string" && !Buffer.isBuffer(file)) return;
    const line = JSON.stringify([kind, path.resolve(isUrl ? url.fileURLToPath(file) : String(file))]);
    if (!told.has(line)) fs.writeSync(list, line + "\n");
    told.add(line);
  } catch {
    // A bad argument is for the real function to complain of.
  }
}

function wrap(name, kindOf, at = 0) {
  for (const [holder, key] of [[fs, name], [fs, name + "Sync"], [fs.promises, name]]) {
    const real = holder[key];
    if (typeof real !== "function") continue;
    holder[key] = Object.defineProperties(function (file, ...rest) {
      tell(kindOf(rest[0]), [file, ...rest][at]);
      return real.call(this, file, ...rest);
    }, Object.getOwnPropertyDescriptors(real));
  }
}

const writing = (flags) =>
  typeof flags === "number" ? flags & fs.constants.O_WRONLY : /^[wa]/.test(typeof flags === "string" ? flags : "");
for (const name of ["readFile", "readdir", "opendir", "createReadStream"]) wrap(name, () => "read");
for (const name of ["writeFile", "appendFile", "createWriteStream"]) wrap(name, () => "wrote");
wrap("rename", () => "wrote", 1);
wrap("open", (flags) => (writing(flags) ? "wrote" : "read"));
require("module").syncBuiltinESMExports();

// An ES module is loaded past `fs`, but the engine announces every script.
if (process.features.inspector) {
  const session = new (require("inspector").Session)();
  session.connect();
  session.on("Debugger.scriptParsed", ({ params }) => {
    if (params.url.startsWith("file:")) tell("read", params.url);
  });
  session.post("Debugger.enable");
  session.post("Debugger.setSkipAllPauses", { skip: true });
}
