// Builds the page from nodes. Stored text only ever becomes a text node, never markup.

/** @typedef {Node | string | null | undefined | false} Child */

const LONGEST_CELL = 2000;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children) if (child) made.append(child);
  return made;
}

/** @param {string} className @param {Child[]} children */
export const box = (className, ...children) => element("div", { className }, ...children);

/** @param {string} text */
export const note = (text) => element("p", { className: "muted" }, text);

/** @param {string} text @param {HTMLElement} control */
export const labelled = (text, control) => element("label", {}, `${text} `, control);

/** @param {string} text @param {() => unknown} onclick */
export const button = (text, onclick) => element("button", { type: "button", onclick }, text);

/** @param {string[]} options @param {string} chosen @param {(value: string) => unknown} onchange */
export function choice(options, chosen, onchange) {
  const select = element("select", { onchange: () => onchange(select.value) });
  for (const option of options) select.add(new Option(option, option, false, option === chosen));
  return select;
}

/** @param {unknown} value */
export function valueText(value) {
  const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
  return text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL)}…` : text;
}

/** @param {unknown} value @param {string} className */
export function cell(value, className = "") {
  return element(
    "td",
    { className: value === null ? `muted ${className}` : className },
    valueText(value),
  );
}

/** @param {string[]} headings @param {HTMLTableCellElement[][]} rows @param {string} className */
export function table(headings, rows, className = "") {
  const head = element("tr", {}, ...headings.map((text) => element("th", { scope: "col" }, text)));
  const body = element("tbody", {}, ...rows.map((cells) => element("tr", {}, ...cells)));
  return element("table", { className }, element("thead", {}, head), body);
}

/** @param {unknown} error */
export function errorText(error) {
  const text = error instanceof Error ? error.message : String(error);
  return element("pre", { className: "error", role: "alert" }, text);
}

/** @type {WeakMap<HTMLElement, unknown>} */
const latestWork = new WeakMap();

/**
 * Fills `place` with what `work` makes, or with its error. A later call outranks a slow earlier one.
 * @param {HTMLElement} place
 * @param {() => Promise<Child[]>} work
 */
export async function fill(place, work) {
  latestWork.set(place, work);
  place.ariaBusy = "true";
  const children = await work().catch((error) => [errorText(error)]);
  if (latestWork.get(place) !== work) return;
  place.ariaBusy = null;
  place.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) =>
  `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} microseconds */
export const timeText = (microseconds) => new Date(microseconds / 1000).toLocaleString();
