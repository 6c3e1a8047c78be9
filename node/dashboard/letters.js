// The cluster's recent dead letters.
import {get, poll} from './api.js';
import {count, fill, make} from './dom.js';

/**
 * @typedef {{time: string, node: string, recipient: string, type: string,
 *     reason: string, cause: string, sender: string, payload: string,
 *     count: number}} Letter
 */

/**
 * @param {Letter} letter
 * @return {HTMLElement}
 */
function item(letter) {
  const times = letter.count > 1 ? `×${count(letter.count)} · ` : '';
  const time = new Date(letter.time).toLocaleTimeString('en-GB');
  const element = make('li', '',
      make('div', 'row', make('span', 'pill bad', letter.reason),
          make('span', 'name', letter.recipient),
          make('span', 'note', times + time)),
      make('div', 'note', letter.cause),
      make('div', 'note name', `${letter.type} ${letter.payload}`));
  element.title = [
    `To ${letter.recipient} on ${letter.node}`,
    `From ${letter.sender || 'no actor'}`, letter.cause, letter.payload,
  ].join('\n');
  return element;
}

export function startLetters() {
  poll(2000, async () => {
    /** @type {{letters: Letter[]}} */
    const {letters} = await get('v1/dead-letters', {limit: '50'});
    fill('letters', letters.length > 0 ?
        letters.map(item) :
        [make('li', 'empty', 'There have been none.')]);
  }, (problem) => fill('letters', [make('li', 'empty failed', problem)]));
}
