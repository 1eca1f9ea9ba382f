// A folder goes to the server as one tar archive, so that it is read by the same rules as on the command line.
"use strict";

const TAR_BLOCK = 512;

/** Promises what was dropped, with each folder as one file. It must be called during the drop event. */
function droppedFiles({ items }) {
  const dropped = [...items].filter(({ kind }) => kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  return Promise.all(dropped.map(async ([entry, file]) =>
    (entry?.isDirectory ? packedFolder(entry.name, await Array.fromAsync(filesUnder(entry, ""))) : file)));
}

/** The folder that a file input has listed, as one file. */
function pickedFolder(files) {
  const [name] = files[0].webkitRelativePath.split("/");
  return packedFolder(name, files.map((file) => [file.webkitRelativePath.slice(name.length + 1), file]));
}

async function* filesUnder(folder, path) {
  const reader = folder.createReader();
  // A folder is listed a part at a time.
  for (let entries; (entries = await new Promise(reader.readEntries.bind(reader))).length > 0;) {
    for (const entry of entries.filter(({ name }) => !name.startsWith("."))) {
      if (entry.isDirectory) yield* filesUnder(entry, `${path}${entry.name}/`);
      else yield [path + entry.name, await new Promise(entry.file.bind(entry))];
    }
  }
}

/** `members` are pairs of a path within the folder and a file. Hidden ones, such as .git, are never sent. */
function packedFolder(name, members) {
  const visible = members.filter(([path]) => !/(^|\/)\./.test(path)).toSorted(([a], [b]) => (a < b ? -1 : 1));
  if (visible.length === 0) throw new Error(`${name}: the folder holds no files to read`);
  // In GNU tar, a member of type L holds the name of the next one, however long it is.
  const parts = visible.flatMap(([path, file]) => [...tarMember("L", new Blob([path, "\0"])), ...tarMember("0", file)]);
  return new File([...parts, new Uint8Array(2 * TAR_BLOCK)], name);
}

function tarMember(type, content) {
  const header = new Uint8Array(TAR_BLOCK);
  const put = (offset, text) => header.set(new TextEncoder().encode(text), offset);
  const octal = (value, digits) => value.toString(8).padStart(digits, "0");
  put(0, "member");
  put(124, octal(content.size, 11));
  put(148, " ".repeat(8)); // The checksum counts its own field as spaces.
  put(156, type);
  put(257, "ustar  ");
  put(148, `${octal(header.reduce((sum, byte) => sum + byte), 6)}\0`);
  return [header, content, new Uint8Array((TAR_BLOCK - (content.size % TAR_BLOCK)) % TAR_BLOCK)];
}
