// Asks for pages with each of Node's clients other than the main thread's fetch, and prints the statuses.
import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import https from "node:https";
import { Worker } from "node:worker_threads";

const [site, ownService] = process.argv.slice(2);

async function get(client, url, agent) {
  const request = client.get(url, { agent });
  // As on a busy machine, whatever the proxy sends next arrives before the request has taken its socket.
  request.onSocket = (...parameters) => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
    http.ClientRequest.prototype.onSocket.apply(request, parameters);
  };
  const [response] = await once(request, "response");
  await once(response.resume(), "end");
  return response.statusCode;
}

for (const [name, agent] of [["global"], ["own", new https.Agent({ keepAlive: true })]]) {
  console.log(name, "agent", await get(https, `${site}/${name}`, agent), await get(https, `${site}/private/a`, agent));
}

const script = `fetch("${site}/worker").then((r) => require("worker_threads").parentPort.postMessage(r.status))`;
console.log("worker", ...(await once(new Worker(script, { eval: true }), "message")));

try {
  http2.connect(site).close();
} catch (error) {
  console.log("http2", error.message);
}

process.env.no_proxy = "db.internal, 127.0.0.1";
console.log("no_proxy", await get(http, ownService), (await fetch(ownService)).status);
