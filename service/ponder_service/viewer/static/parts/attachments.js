// A job's images and PDFs. The page shows only pictures that Ponder holds, and saves a PDF.

import { request } from "../core/api.js";
import { at, fill, h } from "../core/dom.js";
import { count } from "../core/format.js";

const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

export function attachments(listed, jobId) {
  if (!Array.isArray(listed) || listed.length === 0) return null;
  return h(".attachments", listed.map((each) => attachment(each, jobId)));
}

function attachment({ digest, name, media_type, width, height, pages, url }, jobId) {
  // To show a link's picture would tell its host who is looking.
  if (url) return h("figure", h("figcaption", h("b", name), " ", h("code", url)));

  const caption = h("figcaption");
  const about = pages ? `${count(pages)} ${pages === 1 ? "page" : "pages"}` : `${width} × ${height}`;
  const picture = PICTURES.includes(media_type) && h("img", at({ alt: name }));

  /** Gives `use` an address for the bytes, which the browser takes as `type` and nothing else. */
  async function load(type, use) {
    try {
      const response = await request(`jobs/${jobId}/attachments/${encodeURIComponent(digest)}`);
      const address = URL.createObjectURL(new Blob([await response.blob()], { type }));
      await use(address);
      URL.revokeObjectURL(address);
    } catch (problem) {
      fill(caption, h("b", name), " ", h("span.muted", problem.message));
    }
  }

  const save = () =>
    load("application/octet-stream", (href) => h("a", at({ href, download: name })).click());
  const button = h("button", at({ type: "button", onclick: save }), "Save");
  fill(caption, h("b", at({ dir: "auto" }), name), h("small", about), button);
  if (picture) load(media_type, (src) => Object.assign(picture, { src }).decode());
  return h("figure", picture, caption);
}
