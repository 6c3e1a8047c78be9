// The form that asks or tells an actor, with JSON.
import {request} from './api.js';
import {byId, duration, setOptions, setText} from './dom.js';

/** @typedef {import('./api.js').ActorType} ActorType */

const target = byId('send-target', HTMLInputElement);
const type = byId('send-type', HTMLInputElement);
const body = byId('send-body', HTMLTextAreaElement);

/** @type {ActorType[]} */
let actorTypes = [];
// What the user has typed is never replaced.
let example = body.value;
let sends = 0;

/** @type {(pattern: string) => boolean} */
const isTarget = (pattern) => pattern.startsWith('/entity/') ?
    target.value.startsWith(pattern.slice(0, -'ID'.length)) :
    target.value === pattern;

function suggestBody() {
  const message = actorTypes.flatMap(({messages}) => messages)
      .find((one) => one.type === type.value);
  if (!message || (body.value.trim() && body.value !== example)) return;
  example = JSON.stringify(JSON.parse(message.example), null, 2);
  body.value = example;
}

/** Offers the target's messages, or all if its type is not known. */
function suggestType() {
  const known = actorTypes.find(({targets}) => targets.some(isTarget));
  const names = (known ? [known] : actorTypes)
      .flatMap(({messages}) => messages.map((message) => message.type));
  setOptions('message-types', [...new Set(names)]);
  if (!known || names.length === 0 || names.includes(type.value)) return;
  type.value = names[0];
  suggestBody();
}

/** @param {string} verb */
async function send(verb) {
  const mine = ++sends;
  const start = performance.now();
  setText('reply-status', 'Sending…', 'note');
  setText('reply', '');
  try {
    const response = await request(`v1/${verb}/`,
        {target: target.value, type: type.value.trim()}, body.value);
    const answer = await response.json();
    if (mine !== sends) return;
    const time = duration((performance.now() - start) / 1000);
    if (response.ok) {
      const kind = response.headers.get('troupe-type');
      setText('reply-status', `${kind || 'Accepted'} in ${time}`, 'note');
      setText('reply', kind ? JSON.stringify(answer, null, 2) : '');
    } else {
      setText('reply-status', answer.code, 'failed');
      setText('reply', answer.message);
    }
  } catch (error) {
    setText('reply-status', 'No answer; it may have arrived', 'failed');
    setText('reply', String(error));
  }
}

/** Starts the form. The functions that it gives fill it in. */
export function startSend() {
  target.oninput = suggestType;
  type.oninput = suggestBody;
  byId('send', HTMLFormElement).onsubmit = (event) => {
    event.preventDefault();
    send(event.submitter === byId('send-tell', HTMLElement) ? 'tell' : 'ask');
  };
  return {
    /** @param {ActorType[]} types */
    setTypes(types) {
      const first = actorTypes.length === 0;
      actorTypes = types;
      setOptions('targets', types.flatMap(({targets}) => targets));
      if (first) suggestType();
    },
    /** @param {string} path */
    setTarget(path) {
      target.value = path;
      suggestType();
    },
  };
}
