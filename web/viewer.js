// Looking at a file from a sandbox, and saving one. What is in it is shown as text, or as a picture
// in a format that can hold no script.
import { show } from "./dialogs.js";
import { h } from "./dom.js";
import { bytes, MIB } from "./format.js";
import { button, empty } from "./widgets.js";

const TEXT_MAX = MIB / 4;
const PICTURE_MAX = 16 * MIB;
const SAVING_MS = 60_000;

/** @typedef {() => Promise<Response>} Fetcher */

/**
 * The type is ours, so that the address could not be opened as a page of this origin.
 * @param {BlobPart} contents
 */
const addressOf = (contents) =>
  URL.createObjectURL(new Blob([contents], { type: "application/octet-stream" }));

/**
 * @param {string} path
 * @param {Fetcher} fetchIt
 */
export async function save(path, fetchIt) {
  const href = addressOf(await (await fetchIt()).blob());
  h("a", { href, download: path.split("/").pop() }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
}

/**
 * Stops a little after `limit` bytes, since a file can be huge or have no end.
 * @param {Response} response
 * @param {number} limit
 */
async function readStart(response, limit) {
  const reader = response.body?.getReader();
  const pieces = [];
  for (
    let size = 0, piece;
    size <= limit && (piece = (await reader?.read())?.value);
    size += piece.length
  ) {
    pieces.push(piece);
  }
  await reader?.cancel();
  return new Blob(pieces);
}

/**
 * @param {Blob} start
 * @param {boolean} isPicture
 */
async function present(start, isPicture) {
  if (start.size === 0) return empty("This file is empty");
  if (isPicture && start.size <= PICTURE_MAX) {
    const picture = h("img", { src: addressOf(start), alt: "The file, as a picture" });
    const isSound = await picture.decode().then(
      () => true,
      () => false,
    );
    URL.revokeObjectURL(picture.src);
    if (isSound) return picture;
  }
  const text = await start.slice(0, TEXT_MAX).text();
  if (text.includes("\0")) return empty("This file is not text", "Download it to open it.");
  const isCut = start.size > TEXT_MAX;
  return h(
    "div",
    {},
    h("pre", { tabindex: 0 }, text),
    isCut &&
      h(
        "p",
        { class: "muted" },
        `These are its first ${bytes(TEXT_MAX)}. Download it for the rest.`,
      ),
  );
}

/**
 * @param {string} path
 * @param {Fetcher} fetchIt
 */
export async function viewFile(path, fetchIt) {
  const isPicture = /\.(png|jpe?g|gif|webp)$/i.test(path);
  const start = await readStart(await fetchIt(), isPicture ? PICTURE_MAX : TEXT_MAX);
  const download = button("Download", () => save(path, fetchIt), { icon: "download" });
  show(path, await present(start, isPicture), { buttons: [download] });
}
