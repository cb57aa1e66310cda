// Helpers for the document. Users' text enters it only as text nodes, never as markup.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const createButton = (onclick, ...children) =>
  createElement("button", { type: "button", onclick }, ...children);

export function downloadBlob(blob, fileName) {
  const href = URL.createObjectURL(blob);
  createElement("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const formatCount = (count) => count.toLocaleString("en");
export const formatShare = (share) => `${(100 * share).toFixed(0)}%`;

/** Format a number, rounded to about a hundredth of the spread of its column. */
export function formatNumber(value, spread) {
  const digitCount = 3 + Math.floor(Math.log10(Math.abs(value) / spread) || 0);
  return String(Number(value.toPrecision(Math.max(3, Math.min(15, digitCount)))));
}
