// Finds an entity by its id, and the running ones whose ids start that way.
import {get} from './api.js';
import {byId, dotted, fill, link, make, remark, setText} from './dom.js';

/** @typedef {{id: string, shard: number, node: string}} Entity */

const MOST_MATCHES = 50;

/**
 * @param {string} id
 * @param {{shard: number, node: string, running: boolean}} place
 * @return {string}
 */
function describe(id, {shard, node, running}) {
  if (running) return `“${id}” runs in shard ${shard} on ${node}.`;
  return `“${id}” is not running. Its shard, ${shard}, ` +
      (node ? `is on ${node}.` : 'has no home yet.');
}

/**
 * @param {(target: string, shard: number) => void} onFound Called with the
 *     entity that was typed or clicked.
 */
export function startFind(onFound) {
  let searches = 0;
  byId('find', HTMLFormElement).onsubmit = async (event) => {
    event.preventDefault();
    const search = ++searches;
    const type = byId('entity-type', HTMLSelectElement).value;
    const id = byId('find-id', HTMLInputElement).value;
    /** @type {(id: string, shard: number) => void} */
    const choose = (chosen, shard) =>
      onFound(`/entity/${type}/${encodeURIComponent(chosen)}`, shard);
    /** @type {(entity: Entity) => HTMLElement} */
    const row = (entity) => make('tr', '',
        make('td', 'name fill',
            link(entity.id, () => choose(entity.id, entity.shard))),
        make('td', 'number note', `shard ${entity.shard}`),
        make('td', 'name', dotted(entity.node)));

    fill('matches', []);
    setText('located', 'Searching…', 'note');
    try {
      const [place, {entities, truncated}] = await Promise.all([
        id && get(`v1/locate/${type}`, {id}),
        get(`v1/entities/${type}`, {prefix: id, limit: String(MOST_MATCHES)}),
      ]);
      if (search !== searches) return;
      setText('located', place ? describe(id, place) : '', 'note');
      if (place) choose(id, place.shard);
      /** @type {Entity[]} */ (entities)
          .sort((a, b) => a.id.localeCompare(b.id, 'en', {numeric: true}));
      fill('matches', entities.map(row).concat(
          truncated ? [remark('There are more: type more of the id.')] : []));
    } catch (error) {
      if (search === searches) setText('located', String(error), 'failed');
    }
  };
}
