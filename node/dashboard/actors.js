// One node's actor tree, and its deepest mailboxes.
import {get, poll} from './api.js';
import {byId, count, exact, fill, link, make, remark} from './dom.js';

/**
 * @typedef {{path: string, level: number, state: string, mailbox: number,
 *     children: number, totalActors: number, totalMailbox: number}} Actor
 */

const nodeChoice = byId('actors-node', HTMLSelectElement);
let top = '/';
let refreshSoon = () => {};

/**
 * @param {string} text
 * @param {string} path
 * @return {HTMLElement} Makes `path` the top of the tree.
 */
function linkTo(text, path) {
  const button = link(text, () => {
    top = path;
    refreshSoon();
  });
  button.title = path;
  return button;
}

/** @return {HTMLElement[]} */
function crumbs() {
  const names = top.split('/').filter((name) => name);
  return [linkTo('/', '/'), ...names.map((name, i) =>
    linkTo(`${name}/`, `/${names.slice(0, i + 1).join('/')}`))];
}

/**
 * @param {Actor} actor
 * @param {number} place
 * @param {Actor[]} all
 * @return {HTMLElement}
 */
function treeRow(actor, place, all) {
  const below = all.slice(place + 1);
  const end = below.findIndex(({level}) => level <= actor.level);
  const unlisted = actor.children - below.slice(0, end < 0 ? undefined : end)
      .filter(({level}) => level === actor.level + 1).length;
  const name = actor.path.slice(actor.path.lastIndexOf('/') + 1) || '/';
  const tone = actor.state === 'down' ? 'failed' : '';
  const label = make('td', `name fill ${tone}`,
      actor.children > 0 ? linkTo(name, actor.path) : name);
  if (unlisted > 0) label.append(make('span', 'note', ` +${count(unlisted)}`));
  label.title = `${actor.path} is ${actor.state}`;
  label.style.setProperty('--level', String(actor.level));
  return make('tr', '', label,
      make('td', 'number note', count(actor.totalActors)),
      make('td', `number ${actor.totalMailbox > 0 ? 'has-mail' : 'note'}`,
          count(actor.totalMailbox)));
}

/**
 * @param {Actor} actor
 * @param {number} most
 * @return {HTMLElement}
 */
function mailboxRow(actor, most) {
  const label = make('td', 'name fill', actor.path.replace(/^\/user\//, ''));
  label.title = actor.path;
  label.style.setProperty('--share', `${100 * actor.mailbox / most}%`);
  return make('tr', '', label, make('td', 'number', exact(actor.mailbox)));
}

async function refresh() {
  fill('crumbs', crumbs());
  /** @type {{actors: Actor[], deepest: Actor[]}} */
  const {actors, deepest} = await get(
      'v1/actors', {path: top, node: nodeChoice.value, depth: '3', limit: '8'});
  fill('tree', actors.map(treeRow));
  fill('deepest', deepest.length > 0 ?
      deepest.map((actor) => mailboxRow(actor, deepest[0].mailbox)) :
      [remark('No mail is waiting.')]);
}

export function startActors() {
  refreshSoon = poll(2000, refresh, (problem) => {
    fill('tree', [remark(problem, 'failed')]);
    fill('deepest', []);
  });
  nodeChoice.onchange = () => {
    top = '/';
    refreshSoon();
  };
}
