// Requests to the server, and the WebSocket on which it publishes its state.

const RECONNECT_DELAY_MS = 1000;

export async function requestJson(path, body, signal) {
  const response = await sendRequest(path, body, signal);
  return response.status === 204 ? null : response.json();
}

export async function* streamJson(path, body, signal) {
  const response = await sendRequest(path, body, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let buffer = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (buffer + chunk.value).split("\n");
    buffer = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}

/** At most one pending request: starting another aborts it. */
export class RequestSlot {
  #controller = new AbortController();

  abort() {
    this.#controller.abort();
  }

  renewSignal() {
    this.abort();
    this.#controller = new AbortController();
    return this.#controller.signal;
  }
}

/** The request body for the position after `moves`, from the start of `game`. */
export const buildLine = (game, moves) => ({ ...game.line, moves: moves.map((move) => move.uci) });

export function subscribeToState(onState, onDisconnect) {
  const socket = new WebSocket(`ws://${location.host}/api/events`);
  socket.onmessage = (event) => onState(JSON.parse(event.data));
  socket.onclose = async () => {
    onDisconnect();
    do await new Promise((resolve) => setTimeout(resolve, RECONNECT_DELAY_MS));
    while (!(await fetch("/api/config").catch(() => null))?.ok);
    location.reload(); // A restarted server may have other views and settings.
  };
}

/** GET without `body`. A Blob is posted as it is, and any other `body` as JSON. */
async function sendRequest(path, body, signal) {
  const options = body && { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) };
  const response = await fetch(path, { ...options, signal }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server is not responding.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `The server responded with status ${response.status}.`);
}
