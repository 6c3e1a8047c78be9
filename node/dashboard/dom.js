// Makes elements, and words numbers. Strings only ever become text nodes.

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 * @return {T}
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page lacks #${id}`);
  return element;
}

/**
 * @param {string} tag
 * @param {string} classes
 * @param {...(Node | string)} children
 * @return {HTMLElement}
 */
export function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  element.className = classes;
  element.append(...children);
  return element;
}

/**
 * @param {string} text
 * @param {() => void} action
 * @return {HTMLElement}
 */
export function link(text, action) {
  const button = make('button', 'link', text);
  button.onclick = action;
  return button;
}

/**
 * @param {string} id
 * @param {string} text
 * @param {string} [classes]
 */
export function setText(id, text, classes) {
  const element = byId(id, HTMLElement);
  if (element.textContent !== text) element.textContent = text;
  if (classes !== undefined) element.className = classes;
}

/**
 * Sets an element's children, but keeps those that are the same, so that a
 * selection or a click survives a refresh.
 * @param {string} id
 * @param {Element[]} children
 */
export function fill(id, children) {
  const parent = byId(id, Element);
  children.forEach((child, i) => {
    const old = parent.children[i];
    if (!old) {
      parent.append(child);
    } else if (!old.isEqualNode(child)) {
      old.replaceWith(child);
    }
  });
  [...parent.children].slice(children.length).forEach((old) => old.remove());
}

/**
 * @param {string} id Of a select or a datalist.
 * @param {string[]} values
 */
export function setOptions(id, values) {
  fill(id, values.map((value) => new Option(value, value)));
}

/**
 * @param {string} text
 * @param {string} [classes]
 * @return {HTMLElement} A table's row that stands for all its rows.
 */
export function remark(text, classes = '') {
  const cell = make('td', `empty fill ${classes}`, text);
  cell.setAttribute('colspan', '3');
  cell.title = text;
  return make('tr', '', cell);
}

const PALETTE = [
  '#5eead4', '#a99bff', '#fbbf5a', '#62b6ff', '#f78fd0', '#b5e35f', '#ff9d6b',
  '#7fe3ff', '#d9b3ff', '#e8e07a',
];
/** @type {Map<string, string>} */
const colours = new Map();

/**
 * @param {string} node
 * @return {string} The colour that this node has all over the page.
 */
export function colourOf(node) {
  const colour = colours.get(node) || PALETTE[colours.size % PALETTE.length];
  colours.set(node, colour);
  return colour;
}

/**
 * @param {string} text
 * @param {string} [colour] By default, that of the node named `text`.
 * @return {HTMLElement}
 */
export function dotted(text, colour = colourOf(text)) {
  const label = make('span', 'dot', text);
  label.style.setProperty('--colour', colour);
  return label;
}

const threeDigits = new Intl.NumberFormat('en', {maximumSignificantDigits: 3});

/**
 * @param {number} value
 * @param {number} step The ratio of each unit to the one before.
 * @param {string[]} units
 * @return {string}
 */
function scaled(value, step, units) {
  return value >= 999.5 && units.length > 1 ?
      scaled(value / step, step, units.slice(1)) :
      threeDigits.format(value) + units[0];
}

/** @type {(value: number) => string} */
export const count = (value) =>
  scaled(Math.round(value), 1000, ['', 'k', 'M', 'G']);

/** @type {(value: number) => string} */
export const exact = (value) => value.toLocaleString('en');

/** @type {(value: number, one: string, many: string) => string} */
export const counted = (value, one, many) =>
  `${exact(value)} ${value === 1 ? one : many}`;

/** @type {(value: number) => string} */
export const bytes = (value) =>
  scaled(value, 1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB']);

/** @type {(seconds: number) => string} */
export const duration = (seconds) =>
  seconds > 0 ? scaled(seconds * 1e6, 1000, [' µs', ' ms', ' s']) : '–';
