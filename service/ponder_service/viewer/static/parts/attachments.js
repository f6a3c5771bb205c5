// A job's images and PDFs. The page shows only pictures that Ponder holds, and saves a PDF.

import { request } from "../core/api.js";
import { at, fill, h, saveFile } from "../core/dom.js";
import { plural } from "../core/format.js";

const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

export function attachments(listed, jobId) {
  if (!Array.isArray(listed) || listed.length === 0) return null;
  return h(".attachments", listed.map((each) => attachment(each, jobId)));
}

function attachment({ digest, name, media_type, width, height, pages, url }, jobId) {
  // To show a link's picture would tell its host who is looking.
  if (url) return h("figure", h("figcaption", h("b", name), " ", h("code", url)));

  const caption = h("figcaption");
  const about = pages ? plural(pages, "page") : `${width} × ${height}`;
  const picture = PICTURES.includes(media_type) && h("img", at({ alt: name }));

  /** Gives `use` the bytes, which the browser takes as `type` and nothing else. */
  async function load(type, use) {
    try {
      const response = await request(`jobs/${jobId}/attachments/${encodeURIComponent(digest)}`);
      await use(new Blob([await response.blob()], { type }));
    } catch (problem) {
      fill(caption, h("b", name), " ", h("span.muted", problem.message));
    }
  }

  async function show(blob) {
    picture.src = URL.createObjectURL(blob);
    await picture.decode();
    URL.revokeObjectURL(picture.src);
  }

  const save = () => load("application/octet-stream", (blob) => saveFile(blob, name));
  const button = h("button", at({ type: "button", onclick: save }), "Save");
  fill(caption, h("b", at({ dir: "auto" }), name), h("small", about), button);
  if (picture) load(media_type, show);
  return h("figure", picture, caption);
}
