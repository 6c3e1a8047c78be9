// Starts the panels, and passes on what one learns to the others.
import {startActors} from './actors.js';
import {get, poll} from './api.js';
import {byId, setOptions, setText} from './dom.js';
import {startFind} from './find.js';
import {startLetters} from './letters.js';
import {startOverview} from './overview.js';
import {startSend} from './send.js';
import {startShards} from './shards.js';

/**
 * Sets a select's options. It keeps the choice if it can, and otherwise tells
 * the select's listeners.
 * @param {string} id
 * @param {string[]} values
 */
function offer(id, values) {
  const select = byId(id, HTMLSelectElement);
  const chosen = select.value;
  setOptions(id, values);
  select.hidden = values.length === 0;
  if (values.includes(chosen)) select.value = chosen;
  if (select.value !== chosen) select.dispatchEvent(new Event('change'));
}

const shards = startShards();
const send = startSend();
startActors();
startLetters();
startOverview((members) => {
  const addresses = members.map((member) => member.address);
  shards.setNodes(addresses);
  offer('actors-node', addresses);
});
startFind((target, shard) => {
  send.setTarget(target);
  shards.highlight(shard);
});
// A reload can add types.
poll(5000, async () => {
  const {types, entityTypes} = await get('v1/types');
  offer('entity-type', entityTypes);
  send.setTypes(types);
}, (problem) => setText('shards-note', problem, 'failed'));
