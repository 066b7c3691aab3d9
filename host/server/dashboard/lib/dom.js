// Builds elements. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | Leaf[][]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => void)>} Attributes */

/** Characters that show as nothing, or that reorder the text around them. */
const UNSEEN = /(?![\t\n])[\p{Cc}\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;
const MAX_TEXT = 20_000;

/** @param {string} text */
export function visible(text) {
  const kept = text.slice(0, MAX_TEXT).replace(UNSEEN, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return text.length > MAX_TEXT ? `${kept}… (${text.length - MAX_TEXT} more characters)` : kept;
}

/** @param {Child[]} children */
function nodes(children) {
  const shown = children.flat(2).filter((child) => child || child === 0);
  return shown.map((child) => (child instanceof Node ? child : new Text(visible(String(child)))));
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value || value === 0 || value === "") element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {Child[]} children */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @template {keyof SVGElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Makes an element's content look like `children`, keeping the nodes that it has, and so their focus, selection and
 * scroll. Siblings that come and go need a `data-key`. The only handler that is carried over is `onclick`.
 * @param {Element} parent @param {Child[]} children
 */
export function patch(parent, ...children) {
  patchChildren(parent, nodes(children));
}

/** @param {Element} parent @param {Node[]} wanted */
function patchChildren(parent, wanted) {
  const old = new Map([...parent.childNodes].map((node, index) => [identity(node, index), node]));
  const kept = wanted.map((model, index) => {
    const node = old.get(identity(model, index));
    old.delete(identity(model, index));
    return node ? patchNode(node, model) : model;
  });
  for (const node of old.values()) node.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node @param {number} index */
function identity(node, index) {
  const key = node instanceof Element && node.getAttribute("data-key");
  return key ? `${node.nodeName}:${key}` : `${node.nodeName} ${index}`;
}

/** @param {Node} node @param {Node} model */
function patchNode(node, model) {
  if (node instanceof Element && model instanceof Element) {
    // Whether a `details` is open is the reader's choice.
    for (const name of node.getAttributeNames()) {
      if (!model.hasAttribute(name) && name !== "open") node.removeAttribute(name);
    }
    for (const { name, value } of model.attributes) {
      if (node.getAttribute(name) !== value && name !== "open") node.setAttribute(name, value);
    }
    if (node instanceof HTMLElement && model instanceof HTMLElement) node.onclick = model.onclick;
    patchChildren(node, [...model.childNodes]);
  } else if (node.nodeValue !== model.nodeValue) {
    node.nodeValue = model.nodeValue;
  }
  return node;
}
