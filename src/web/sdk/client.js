// A player's connection: joining, keeping the core running, and coming back after a break.
/** @import * as api from './tickring.js' */
/** @import { Admission } from './admission.js' */
/** @import { Game } from './game.js' */
import { admit, ConnectError, unreachable } from './admission.js';
import { Session } from './session.js';
import { Socket } from './socket.js';

const RESUME_MESSAGE = 0x13;
const LATENCY_MAX_MS = 2000;
const SLEEP_MAX_MS = 100;
const RETRY_FIRST_MS = 50;
const RETRY_MAX_MS = 1000;
const FROZEN_MS = 2000; // longer than a hidden tab's timers wait
const JOIN_TIMEOUT_MS = 10000;
const RECONNECT_TIMEOUT_MS = 30000;

/**
 * A lost socket resumes the same session, with the secret that the server gave. If the server no
 * longer has the session, the client joins again with a new token and a new tr_client.
 * @implements {api.Client}
 */
export class Client {
  /** @type {api.State} */
  state = 'connecting';
  reason = '';
  explanation = '';
  room = '';
  /** @type {api.Level} */
  level = { boxes: [] };
  latency = 0;

  #server;
  #options;
  /** @type {Session | undefined} Gone once closed. */
  #session;
  /** @type {Admission | undefined} */
  #admission;
  /** @type {Uint8Array | undefined} */
  #secret;
  /** @type {Socket | undefined} */
  #socket;
  #accepted = false; // the present socket
  #seed = -1n;
  /** @type {api.Fields} */
  #input = {};
  /** @type {api.Stats} */
  #stats;
  /** @type {Map<string, Set<(notice: any) => void>>} */
  #listeners = new Map();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #pumpedAt = performance.now();
  #thawedAt = -Infinity;
  #retryAt = 0;
  #retryMs = 0;
  #giveUpAt = performance.now() + JOIN_TIMEOUT_MS;

  /**
   * @param {Game} game
   * @param {URL} server
   * @param {api.Options & Required<Pick<api.Options, 'WebSocket'>>} options
   */
  constructor(game, server, options) {
    this.game = game;
    this.guest = options.guest;
    this.#server = server;
    this.#options = options;
    this.#session = new Session(game, options.bot ?? false);
    this.#stats = this.#session.stats();
    this.#pump();
  }

  /** @type {api.Client['setInput']} */
  setInput(input) {
    this.#session?.setInput(input);
    this.#input = { ...input };
  }

  /** @type {api.Client['send']} */
  send(message, data = {}) {
    return this.#session?.send(message, data) ?? false;
  }

  /** @type {api.Client['watch']} */
  watch(target) {
    return this.#session?.watch(target) ?? false;
  }

  view() {
    this.#transmit();
    return this.#session?.view() ?? this.game.readWorld(0, 0);
  }

  /** @type {api.Client['past']} */
  past(seconds) {
    return this.#session?.past(seconds) ?? this.game.readWorld(0, 0);
  }

  stats() {
    return this.#session?.stats() ?? this.#stats;
  }

  /** @type {api.Client['on']} */
  on(kind, listener) {
    const listeners = this.#listeners.get(kind) ?? new Set();
    this.#listeners.set(kind, listeners.add(listener));
    return () => listeners.delete(listener);
  }

  close() {
    if (this.#session) {
      this.#session.leave();
      this.#transmit();
      this.#end(this.#session.farewell);
    }
  }

  /**
   * @param {string} kind
   * @param {unknown} notice
   */
  #emit(kind, notice) {
    this.#listeners.get(kind)?.forEach((listener) => listener(notice));
  }

  /**
   * @param {api.State} state
   * @param {string[]} why The reason and the explanation.
   */
  #enter(state, [reason = '', explanation = '']) {
    if (state !== this.state) {
      Object.assign(this, { state, reason, explanation });
      this.#emit('state', state);
    }
  }

  /** @param {string[]} why */
  #end(why) {
    clearTimeout(this.#timer);
    this.#dropSocket();
    this.#stats = this.stats();
    this.#session?.destroy();
    this.#session = undefined;
    this.#enter('closed', why);
  }

  #dropSocket() {
    this.#socket?.close();
    this.#socket = undefined;
    this.#accepted = false;
  }

  #transmit() {
    const payload = this.#session?.update();
    if (payload?.length) {
      this.#socket?.send(payload);
    }
  }

  // Messages drive this as well as the timer, which a browser slows down in a hidden tab.
  #pump = () => {
    const session = this.#session;
    if (!session) {
      return;
    }
    const now = performance.now();
    if (now - this.#pumpedAt > FROZEN_MS) {
      this.#thawedAt = now;
      this.#giveUpAt += now - this.#pumpedAt;
    }
    this.#pumpedAt = now;
    if (this.#socket) {
      this.#socket.delayMs = Math.min(this.latency, LATENCY_MAX_MS) / 2;
      this.#socket.poll().forEach((message) => this.#receive(session, message));
    }
    this.#transmit();

    const due = Math.min(session.due, this.#socket?.due ?? this.#retryAt);
    const sleep = Math.min(Math.ceil(due - performance.now()), SLEEP_MAX_MS);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.#pump, Math.max(sleep, 0));

    const notices = session.notices();
    if (session.state === 'closed') {
      // What the server said before its goodbye is heard first.
      notices.splice(0).forEach(([kind, notice]) => this.#emit(kind, notice));
    }
    if (this.#session) {
      this.#supervise(session);
    }
    notices.forEach(([kind, notice]) => this.#emit(kind, notice));
  };

  /**
   * @param {Session} session
   * @param {Uint8Array} message
   */
  #receive(session, message) {
    if (message[0] === RESUME_MESSAGE) {
      this.#secret = message;
      this.#accepted = true;
    } else {
      session.receive(message);
    }
  }

  /** @param {Session} session */
  #supervise(session) {
    const { state } = session;
    const timeoutMs = this.#admission?.timeoutMs ?? 0;
    const patienceMs = this.#accepted ? timeoutMs / 2 : timeoutMs;
    if (state === 'closed') {
      this.#afterGoodbye(session);
    } else if (this.#socket?.ended || (this.#socket?.silentMs ?? 0) > patienceMs) {
      this.#retry(['unreachable', 'The connection to the server was lost.']);
    } else if (state === 'playing' && this.#accepted) {
      this.#play(session);
    } else if (performance.now() > this.#giveUpAt && timeoutMs !== Infinity) {
      this.#fail(unreachable());
    } else if (!this.#socket && performance.now() >= this.#retryAt) {
      this.#retryAt = Infinity;
      this.#open().catch((error) => this.#afterRefusal(error));
    }
  }

  /** @param {Session} session */
  #play(session) {
    if (this.state === 'playing') {
      return;
    }
    const { name, seed } = session.room;
    if (name !== this.room || seed !== this.#seed) {
      this.room = name;
      this.#seed = seed;
      this.level = session.level();
    }
    this.#retryMs = 0;
    this.#enter('playing', []);
  }

  async #open() {
    const admission =
      this.#secret && this.#admission ? this.#admission : await admit(this.#server, this.#options);
    if (this.#session) {
      this.#admission = admission;
      const greeting = this.#secret ?? admission.token;
      this.#socket = new Socket(this.#options.WebSocket, admission.url, greeting, this.#pump);
    }
  }

  /** @param {Session} session */
  #afterGoodbye(session) {
    const why = session.farewell;
    // A frozen page acknowledges nothing, which in a busy room the server cannot allow for long.
    const thawed = performance.now() - this.#thawedAt < FROZEN_MS;
    const lapsed = why[0] === 'timed_out' || (why[0] === 'misbehaved' && thawed);
    const spent = typeof this.#options.token === 'object';
    if (!lapsed || spent) {
      this.#end(why);
      return;
    }
    session.destroy();
    this.#session = new Session(this.game, this.#options.bot ?? false);
    this.#session.setInput(this.#input);
    this.#secret = undefined;
    this.#retry(why);
  }

  /** @param {any} error From asking for a token. */
  #afterRefusal(error) {
    if (error.reason === 'unreachable') {
      this.#retry([error.reason, error.message]);
    } else {
      this.#fail(error instanceof ConnectError ? error : new ConnectError('refused', `${error}`));
    }
  }

  /** @param {ConnectError} error */
  #fail(error) {
    this.#end([error.reason, error.message]);
  }

  /** @param {string[]} why */
  #retry(why) {
    if (this.state === 'connecting') {
      this.#end(why);
    } else if (this.#session) {
      this.#dropSocket();
      if (this.state === 'playing') {
        this.#giveUpAt = performance.now() + RECONNECT_TIMEOUT_MS;
      }
      // Spread out, so that a server that comes back is not met by everyone at once.
      this.#retryAt = performance.now() + this.#retryMs * (0.5 + Math.random() / 2);
      this.#retryMs = Math.min(2 * this.#retryMs || RETRY_FIRST_MS, RETRY_MAX_MS);
      this.#enter('reconnecting', why);
    }
  }
}
