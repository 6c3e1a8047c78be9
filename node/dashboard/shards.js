// The map of shards: a lane for each node, and a tile for each shard, which
// glides to its new lane when the shard moves.
import {get, poll} from './api.js';
import {byId, colourOf, counted, dotted, fill, make, setText} from './dom.js';

/** @typedef {{id: number, node: string, entities: number}} Shard */

const MOST_COLUMNS = 7;
const MOST_ANIMATED = 2048;
const LARGEST_TILE_REM = 2.4;
// Rounds for which a shard that is between homes keeps its tile, dimmed.
const GRACE = 10;

const typeChoice = byId('entity-type', HTMLSelectElement);
const tileLayer = byId('tiles', HTMLElement);

/** @type {Map<number, {element: HTMLElement, missed: number}>} */
const tiles = new Map();
/** @type {string[]} */
let nodes = [];
let foundShard = -1;

/**
 * @param {DOMRect} floor
 * @param {number} count
 * @return {number} The largest side with which `count` squares fit.
 */
function pitchFor({width, height}, count) {
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  let pitch = LARGEST_TILE_REM * rem;
  while (pitch > 1 &&
         Math.floor(width / pitch) * Math.floor(height / pitch) < count) {
    pitch *= 0.97;
  }
  return pitch;
}

/**
 * @param {string} node
 * @param {Shard[]} shards
 * @return {HTMLElement}
 */
function lane(node, shards) {
  const entities = shards.reduce((sum, shard) => sum + shard.entities, 0);
  return make('div', 'lane', make('div', 'name', dotted(node)),
      make('div', 'note', counted(shards.length, 'shard', 'shards'), ' · ',
          counted(entities, 'entity', 'entities')),
      make('div', 'floor'));
}

/**
 * @param {Shard} shard
 * @param {{x: number, y: number, fullness: number}} place
 */
function placeTile(shard, {x, y, fullness}) {
  const known = tiles.get(shard.id);
  const element = known ? known.element : make('div', 'tile');
  tiles.set(shard.id, {element, missed: 0});
  element.title = `Shard ${shard.id} on ${shard.node}: ` +
      counted(shard.entities, 'entity', 'entities');
  element.classList.toggle('found', shard.id === foundShard);
  element.style.transform = `translate(${x.toFixed(1)}px, ${y.toFixed(1)}px)`;
  element.style.backgroundColor = colourOf(shard.node);
  element.style.opacity = (0.3 + 0.7 * fullness ** 2).toFixed(2);
  if (!known) tileLayer.append(element);
}

/** @param {Shard[]} shards */
function draw(shards) {
  /** @type {Map<string, Shard[]>} */
  const byNode = new Map(nodes.map((node) => [node, []]));
  for (const shard of shards) {
    const own = byNode.get(shard.node) || [];
    own.push(shard);
    byNode.set(shard.node, own);
  }
  if (byNode.size === 0) return;
  const lanes = byId('lanes', HTMLElement);
  const rows = Math.ceil(Math.sqrt(byNode.size / MOST_COLUMNS));
  lanes.style.setProperty('--columns', String(Math.ceil(byNode.size / rows)));
  fill('lanes', [...byNode].map(([node, own]) => lane(node, own)));

  const groups = [...byNode.values()];
  const origin = lanes.getBoundingClientRect();
  const floors = [...lanes.querySelectorAll('.floor')]
      .map((floor) => floor.getBoundingClientRect());
  const pitch = pitchFor(floors[0], Math.max(...groups.map((g) => g.length)));
  const across = Math.max(Math.floor(floors[0].width / pitch), 1);
  const fullest = shards.reduce((most, s) => Math.max(most, s.entities), 1);
  tileLayer.style.setProperty('--size', `${(0.84 * pitch).toFixed(1)}px`);
  tileLayer.classList.toggle('crowded', shards.length > MOST_ANIMATED);
  tiles.forEach((tile) => tile.missed++);
  groups.forEach((group, i) => group.forEach((shard, n) => placeTile(shard, {
    x: floors[i].left - origin.left + n % across * pitch,
    y: floors[i].top - origin.top + Math.floor(n / across) * pitch,
    fullness: shard.entities / fullest,
  })));
  for (const [id, {element, missed}] of tiles) {
    if (missed === 0) continue;
    element.title = `Shard ${id} has no home`;
    element.classList.remove('found');
    element.style.opacity = '0.1';
    if (missed <= GRACE) continue;
    element.remove();
    tiles.delete(id);
  }
}

async function refresh() {
  const type = typeChoice.value;
  if (!type) return setText('shards-note', 'no entity types', 'note');
  /** @type {{shards: Shard[]}} */
  const {shards} = await get(`v1/shards/${encodeURIComponent(type)}`);
  if (type !== typeChoice.value) return;
  setText('shards-note',
      `${shards.length} placed; brighter ones hold more entities`,
      'note');
  draw(shards);
}

/** Starts the map. The functions that it gives update it. */
export function startShards() {
  const refreshSoon = poll(
      1000, refresh, (problem) => setText('shards-note', problem, 'failed'));
  typeChoice.addEventListener('change', () => {
    tiles.clear();
    tileLayer.replaceChildren();
    foundShard = -1;
    refreshSoon();
  });
  addEventListener('resize', refreshSoon);
  return {
    /** @param {string[]} addresses */
    setNodes(addresses) {
      nodes = addresses;
    },
    /** @param {number} shard Negative for none. */
    highlight(shard) {
      foundShard = shard;
      refreshSoon();
    },
  };
}
