// Commands and files in a sandbox, through the routes that E2B's SDKs use. These take the sandbox's
// own token, so the key is never sent with them. They count as traffic, which wakes a sandbox that
// has autoResume: call them only for something that the user has done, and never to poll.
import { ApiError, route, send } from "./api.js";

const ENVELOPE_HEAD = 5; // a byte of flags, and four of length
const LAST_ENVELOPE = 2;

/** @param {object} message */
function seal(message) {
  const body = new TextEncoder().encode(JSON.stringify(message));
  const head = new DataView(new ArrayBuffer(ENVELOPE_HEAD));
  head.setUint32(1, body.length);
  return new Blob([head, body]);
}

/** @param {ReadableStream<Uint8Array>} stream */
async function* unseal(stream) {
  const reader = stream.getReader();
  let held = new Uint8Array();
  for (let piece; (piece = (await reader.read()).value);) {
    const joined = new Uint8Array(held.length + piece.length);
    joined.set(held);
    joined.set(piece, held.length);
    held = joined;
    while (held.length >= ENVELOPE_HEAD) {
      const end = ENVELOPE_HEAD + new DataView(held.buffer, held.byteOffset).getUint32(1);
      if (held.length < end) break;
      const message = JSON.parse(new TextDecoder().decode(held.subarray(ENVELOPE_HEAD, end)));
      if (message.error)
        throw new ApiError(message.error.message, message.error.code === "not_found" ? 404 : 500);
      if (held[0] & LAST_ENVELOPE) return;
      held = held.subarray(end);
      yield message;
    }
  }
}

export class Inside {
  /**
   * Unlike connecting, this neither resumes it nor extends its life.
   * @param {import("./api.js").Api} api
   * @param {string} id
   */
  static async open(api, id) {
    const { envdAccessToken } = await api.get(route`sandboxes/${id}`);
    return new Inside({ "E2b-Sandbox-Id": id, "X-Access-Token": envdAccessToken });
  }

  /** @param {Record<string, string>} headers */
  constructor(headers) {
    this.headers = headers;
  }

  /**
   * @param {string} method Such as "filesystem.Filesystem/ListDir".
   * @param {object} message
   * @param {RequestInit} [init]
   */
  async call(method, message, init) {
    const headers = { ...this.headers, "Content-Type": "application/json" };
    const body = JSON.stringify(message);
    return (await send(method, {}, { method: "POST", headers, body, ...init })).json();
  }

  /**
   * @param {string} method
   * @param {object} message
   * @param {AbortSignal} signal
   */
  async *stream(method, message, signal) {
    const headers = {
      ...this.headers,
      "Content-Type": "application/connect+json",
      "Keepalive-Ping-Interval": "30", // within a reverse proxy's usual patience
    };
    const { body } = await send(
      method,
      {},
      { method: "POST", headers, body: seal(message), signal },
    );
    if (body) yield* unseal(body);
  }

  /**
   * @param {string} path
   * @param {AbortSignal} signal
   */
  read(path, signal) {
    return send("files", { path }, { headers: this.headers, signal });
  }

  /**
   * @param {string} path
   * @param {Blob} body
   */
  write(path, body) {
    const headers = { ...this.headers, "Content-Type": "application/octet-stream" };
    return send("files", { path }, { method: "POST", headers, body });
  }
}
