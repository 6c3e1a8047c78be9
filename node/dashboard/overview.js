// The header, the figures, the members and the charts.
import {get, poll} from './api.js';
import {drawChart} from './chart.js';
import {bytes, count, dotted, duration, fill, make, setText} from './dom.js';

/**
 * @typedef {import('./api.js').Member} Member
 * @typedef {import('./api.js').Stats} Stats
 */

const HISTORY_SECONDS = 180;

/** @type {import('./chart.js').Sample[]} */
let samples = [];
/** @type {Map<string, Stats>} */
let statsByNode = new Map();
/** @type {Member[]} */
let lastMembers = [];

/** @type {(member: Member) => boolean} */
const isServing = (member) => member.reachable && member.status === 'up';

/**
 * @param {Member} member
 * @return {HTMLElement}
 */
function memberRow(member) {
  const stats = statsByNode.get(member.address);
  const state = make('td', '', member.reachable ?
      make('span', isServing(member) ? 'pill good' : 'pill warn',
          member.status) :
      make('span', 'pill bad', 'unreachable'));
  if (member.oldest) state.append(make('span', 'pill', 'oldest'));
  if (member.voter) state.append(make('span', 'pill', 'voter'));
  const load = stats ?
      [count(stats.messages), `${Math.round(100 * stats.cpuSeconds)}%`,
        bytes(stats.residentBytes)] :
      ['–', '–', '–'];
  const zone = member.zone && ` in ${member.zone}`;
  return make('tr', '', make('td', 'name', dotted(member.address)), state,
      make('td', 'fill note', member.roles.join(', ') + zone),
      ...load.map((text) => make('td', 'number', text)));
}

/** @param {{members: Member[], notice: string}} answer */
function showMembers({members, notice}) {
  const serving = members.filter(isServing).length;
  const lost = members.some((member) => !member.reachable);
  const [health, tone] =
      notice ? ['not serving', 'bad'] :
      lost ? ['degraded', 'bad'] :
      serving < members.length ? ['changing', 'warn'] : ['healthy', 'good'];
  document.body.classList.remove('offline');
  setText('health', health, `pill ${tone}`);
  setText('notice', notice);
  setText('figure-members', `${serving} / ${members.length}`, tone);
  lastMembers = members;
  fill('members', members.map(memberRow));
}

/** @param {string} problem */
function showOffline(problem) {
  document.body.classList.add('offline');
  setText('health', 'no answer', 'pill bad');
  setText('notice', problem);
}

function drawCharts() {
  if (samples.length === 0) return;
  drawChart('throughput', samples, {
    least: 10,
    format: count,
    series: [
      {name: 'messages', colour: '#5eead4', read: (s) => s.messages},
      {name: 'calls', colour: '#62b6ff', read: (s) => s.calls},
      {name: 'errors', colour: '#ff7a8a', read: (s) => s.failedCalls || NaN},
    ],
  });
  drawChart('latency', samples, {
    least: 0.0002,
    format: duration,
    series: [
      {name: 'p99', colour: '#fbbf5a', read: (s) => s.p99Seconds || NaN},
      {name: 'p50', colour: '#a99bff', read: (s) => s.p50Seconds || NaN},
    ],
  });
}

/** @param {Stats[]} history Newest first. */
function addSamples(history) {
  const now = Date.now();
  samples = samples
      .filter(({time}) => time > now - 1000 * HISTORY_SECONDS)
      .concat(history.map((stats, age) => ({time: now - 1000 * age, stats}))
          .reverse());
}

/** Takes only the seconds that it lacks, so a lost node keeps its past. */
async function refreshStats() {
  const last = samples.length > 0 ? samples[samples.length - 1].time : 0;
  const seconds = Math.min(
      Math.max(Math.round((Date.now() - last) / 1000), 1), HISTORY_SECONDS);
  /**
   * @type {{cluster: string, node: string, history: Stats[],
   *     nodes: {node: string, now: Stats}[]}}
   */
  const {cluster, node, nodes, history} =
      await get('v1/stats', {seconds: String(seconds)});
  addSamples(history);
  statsByNode = new Map(nodes.map((row) => [row.node, row.now]));
  document.title = `${cluster} · Troupe`;
  setText('cluster', cluster);
  setText('viewpoint', `as seen from ${node}`);
  showFigures(history[0]);
  fill('members', lastMembers.map(memberRow));
  drawCharts();
}

/** @param {Stats} [stats] None while the node gives none. */
function showFigures(stats) {
  const dead = stats ? stats.deadLetters : 0;
  setText('figure-entities', stats ? count(stats.entities) : '–');
  setText('figure-messages', stats ? count(stats.messages) : '–');
  setText('figure-calls', stats ? count(stats.calls) : '–');
  setText('figure-p99', stats ? duration(stats.p99Seconds) : '–');
  setText('figure-dead', stats ? count(dead) : '–', dead > 0 ? 'warn' : '');
}

/** @param {(members: Member[]) => void} onMembers Called at each refresh. */
export function startOverview(onMembers) {
  poll(1000, async () => {
    const answer = await get('v1/members');
    showMembers(answer);
    onMembers(answer.members);
  }, showOffline);
  poll(1000, refreshStats, () => {
    statsByNode.clear();
    showFigures();
  });
  addEventListener('resize', drawCharts);
}
