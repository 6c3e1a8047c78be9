// The node's HTTP calls. Their answers are those of gateway.proto and
// inspect.proto.
import {byId} from './dom.js';

/**
 * @typedef {{address: string, status: string, roles: string[], oldest: boolean,
 *     reachable: boolean, voter: boolean, zone: string}} Member
 * @typedef {{entities: number, residentBytes: number, messages: number,
 *     calls: number, failedCalls: number, deadLetters: number,
 *     cpuSeconds: number, p50Seconds: number, p99Seconds: number}} Stats
 * @typedef {{name: string, messages: {type: string, example: string}[],
 *     targets: string[]}} ActorType
 */

const TOKEN_KEY = 'troupe-token';
const PATIENCE_MS = 25000;

/** @type {Promise<void> | null} Set while the dialog asks for the token. */
let login = null;

/** @return {Promise<void>} Ends once the user has typed a token. */
function askForToken() {
  const dialog = byId('login', HTMLDialogElement);
  const input = byId('token', HTMLInputElement);
  byId('login-error', HTMLElement).textContent =
      sessionStorage.getItem(TOKEN_KEY) ? 'The node refused that token.' : '';
  dialog.onclose = () => login && dialog.showModal();
  dialog.showModal();
  return new Promise((resolve) => {
    byId('login-form', HTMLFormElement).onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(TOKEN_KEY, input.value.trim());
      input.value = '';
      login = null;
      dialog.close();
      resolve();
    };
  });
}

/**
 * Asks for the token whenever the node wants one.
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {string} [body] Makes it a POST.
 * @return {Promise<Response>}
 */
export async function request(path, query, body) {
  const url = path + '?' +
      Object.entries(query)
          .map(([name, value]) => `${name}=${encodeURIComponent(value)}`)
          .join('&');
  for (;;) {
    const token = sessionStorage.getItem(TOKEN_KEY);
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), PATIENCE_MS);
    const response = await fetch(url, {
      method: body === undefined ? 'GET' : 'POST',
      body,
      headers: token ? {authorization: `Bearer ${token}`} : {},
      cache: 'no-store',
      signal: timeout.signal,
    }).finally(() => clearTimeout(timer));
    // An actor's own error can have that status too, but not that header.
    if (!response.headers.has('www-authenticate')) return response;
    if (token === sessionStorage.getItem(TOKEN_KEY) && !login) {
      login = askForToken();
    }
    await login;
  }
}

/**
 * @param {string} path
 * @param {Record<string, string>} [query]
 * @return {Promise<any>} The answer. The node's error is thrown.
 */
export async function get(path, query = {}) {
  const response = await request(path, query);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.message);
  return answer;
}

/**
 * Keeps a part of the page fresh while the page is in view. One call runs at a
 * time, so a slow node is not asked more often for being slow.
 * @param {number} pauseMs
 * @param {() => Promise<void>} refresh
 * @param {(problem: string) => void} fail
 * @return {() => void} Makes the next call start as soon as it can.
 */
export function poll(pauseMs, refresh, fail) {
  let urgent = false;
  let wake = () => {};
  (async () => {
    for (;;) {
      urgent = false;
      if (!document.hidden) {
        await refresh().catch((error) => fail(error.message));
      }
      await new Promise((resolve) => {
        wake = () => resolve(null);
        setTimeout(wake, urgent ? 0 : pauseMs);
      });
    }
  })();
  return () => {
    urgent = true;
    wake();
  };
}
