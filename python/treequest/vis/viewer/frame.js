// Shows a custom formatter's HTML.
//
// The frame's empty sandbox stops scripts, forms and pop-ups, and it inherits the page's content
// security policy, which stops every fetch. Browsers still open connections ahead of time for
// links, hints and frames, so those are taken out first.

const CONNECTING_TAGS = "link|meta|base|iframe|frame|object|embed";
const FRAME_STYLE = `<style>
  body { margin: 10px 12px; font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
  body:not(:has(*)) { white-space: pre-wrap; }
  img, svg { max-width: 100%; }
</style>`;

/** A parsed document is inert: it runs nothing and loads nothing. */
function parseHtml(html) {
  const parsed = new DOMParser().parseFromString(html, "text/html");
  const unwanted = `script,template,set,animate[attributeName$="href"],${CONNECTING_TAGS.replaceAll("|", ",")}`;
  for (const node of parsed.querySelectorAll(unwanted)) node.remove();
  return parsed;
}

function frameFor(html) {
  const parsed = parseHtml(html);
  for (const link of parsed.querySelectorAll("a, area")) {
    link.removeAttribute("href");
    link.removeAttribute("xlink:href");
  }
  parsed.head.insertAdjacentHTML("afterbegin", FRAME_STYLE);
  // Markup can parse differently a second time, so these tags are also ruled out in the text.
  const opening = new RegExp(`<(?=(?:${CONNECTING_TAGS})[\\s/>])`, "gi");
  const frame = element("iframe", { title: "The state, as its formatter shows it" });
  frame.setAttribute("sandbox", "");
  frame.srcdoc = `<!doctype html>${parsed.documentElement.outerHTML.replace(opening, "&lt;")}`;
  return frame;
}

/** The text of some HTML, with a line for each block. */
function wordsOfHtml(html) {
  const { body } = parseHtml(html);
  for (const style of body.querySelectorAll("style")) style.remove();
  for (const block of body.querySelectorAll("p, div, br, li, tr, pre, h1, h2, h3, h4"))
    block.after("\n");
  for (const tableCell of body.querySelectorAll("td, th")) tableCell.after(" ");
  return body.textContent;
}
