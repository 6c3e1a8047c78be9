// A line chart of the last few minutes.
import {byId, dotted, fill} from './dom.js';

/**
 * @typedef {{time: number, stats: import('./api.js').Stats}} Sample
 * @typedef {{name: string, colour: string,
 *     read: (stats: import('./api.js').Stats) => number}} Series
 *     `read` gives NaN where there is nothing to draw.
 */

const SHORTEST_SPAN_MS = 15000;
const LONGEST_GAP_MS = 5000;

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} [text]
 * @return {SVGElement}
 */
function shape(tag, attributes, text = '') {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, String(value));
  }
  element.textContent = text;
  return element;
}

/**
 * @param {number} value
 * @return {number} A round number, at least as large, whose half is round too.
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 6, 8].find((n) => n * power >= value) || 10);
}

/**
 * @param {Sample[]} samples
 * @param {Series} series
 * @return {Sample[][]} The stretches in which the series has values.
 */
function runsOf(samples, series) {
  /** @type {Sample[][]} */
  const runs = [];
  let last = -Infinity;
  for (const sample of samples) {
    if (Number.isNaN(series.read(sample.stats))) continue;
    if (sample.time - last > LONGEST_GAP_MS) runs.push([]);
    runs[runs.length - 1].push(sample);
    last = sample.time;
  }
  return runs;
}

/**
 * @param {string} id Of the svg. Its legend is ID-legend.
 * @param {Sample[]} samples Oldest first, and at least one.
 * @param {{series: Series[], least: number,
 *     format: (value: number) => string}} style The axis reaches `least`.
 */
export function drawChart(id, samples, {series, least, format}) {
  const svg = byId(id, SVGSVGElement);
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  const [left, right] = [4.2 * rem, svg.clientWidth - 0.2 * rem];
  const [top, bottom] = [0.6 * rem, svg.clientHeight - 1.5 * rem];
  const end = samples[samples.length - 1].time;
  const span = Math.max(end - samples[0].time, SHORTEST_SPAN_MS);
  const highest = roundUp(Math.max(least, ...series.flatMap(
      ({read}) => samples.map(({stats}) => read(stats) || 0))));
  /** @type {(time: number) => number} */
  const x = (time) => right - (right - left) * (end - time) / span;
  /** @type {(value: number) => number} */
  const y = (value) => bottom - (bottom - top) * value / highest;

  const shapes = [0, highest / 2, highest].flatMap((value) => [
    shape('line', {x1: left, x2: right, y1: y(value), y2: y(value)}),
    shape('text',
        {'x': left - 0.5 * rem, 'y': y(value), 'dy': 4, 'text-anchor': 'end'},
        value > 0 ? format(value) : '0'),
  ]);
  const baseline = svg.clientHeight - 0.3 * rem;
  shapes.push(
      shape('text', {x: left, y: baseline}, `${Math.round(span / 1000)} s ago`),
      shape('text', {'x': right, 'y': baseline, 'text-anchor': 'end'}, 'now'));
  for (const one of series) {
    const group = shape('g', {'data-series': one.name});
    group.style.setProperty('--colour', one.colour);
    for (const run of runsOf(samples, one)) {
      const points = run.map(({time, stats}) =>
        `${x(time).toFixed(1)},${y(one.read(stats)).toFixed(1)}`);
      const d = `M${points[0]}L${points.join(' ')}`;
      group.append(
          shape('path', {class: 'area', d: `${d}V${bottom}H${x(run[0].time)}`}),
          shape('path', {class: 'trace', d}));
    }
    shapes.push(group);
  }
  fill(id, shapes);
  fill(`${id}-legend`, series.map(({name, colour}) => dotted(name, colour)));
}
