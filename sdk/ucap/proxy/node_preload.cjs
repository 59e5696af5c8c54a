// `ucap run` has every Node process load this first. It sends Node's HTTP clients through the proxy, and
// the Chromium that Playwright or Puppeteer starts. Node's own support for proxy variables is not enough:
// Node 20 has none, and later versions leave out any agent that a program makes.
"use strict";

const { ChildProcess } = require("node:child_process");
const http = require("node:http");
const { syncBuiltinESMExports } = require("node:module");
const net = require("node:net");
const tls = require("node:tls");

// A program may pass NODE_OPTIONS on without our other variables.
if (!process.env.UCAP_PROXY_URL || !process.env.UCAP_CHROMIUM_ARGS) {
  throw new Error("ucap run: this process needs UCAP_PROXY_URL and UCAP_CHROMIUM_ARGS from its parent.");
}

const proxy = new URL(process.env.UCAP_PROXY_URL);
const proxyHost = removeBrackets(proxy.hostname);
const proxyPort = Number(proxy.port || 80);
const chromiumArguments = JSON.parse(process.env.UCAP_CHROMIUM_ARGS);
const connectTls = tls.connect;

function removeBrackets(host) {
  return host.replace(/^\[|\]$/g, "");
}

// Returns whether a connection is to the proxy itself, or to a host that the program lists in no_proxy.
function isExempt(host, port) {
  const listed = (process.env.no_proxy || process.env.NO_PROXY || "").toLowerCase().match(/[^\s,]+/g) ?? [];
  const names = [`.${host}`.toLowerCase(), `.${host}:${port}`.toLowerCase()];
  const covers = (entry) => entry === "*" || names.some((name) => name.endsWith(entry.replace(/^\*?\.?/, ".")));
  return (host === proxyHost && Number(port) === proxyPort) || listed.some(covers);
}

// Calls back with a socket that leads to the site through the proxy. `options` are those of tls.connect.
function openTunnel(options, isSecure, callback) {
  const authority = `${net.isIPv6(options.host) ? `[${options.host}]` : options.host}:${options.port}`;
  const headers = { Host: authority };
  if (proxy.password) {
    const credentials = decodeURIComponent(`${proxy.username}:${proxy.password}`);
    headers["Proxy-Authorization"] = `Basic ${Buffer.from(credentials).toString("base64")}`;
  }
  const createConnection = () => net.connect(proxyPort, proxyHost);
  http
    .request({ method: "CONNECT", path: authority, headers, createConnection })
    .on("error", callback)
    .on("connect", (response, socket) => {
      if (response.statusCode !== 200) {
        socket.destroy();
        callback(new Error(`ucap proxy refused ${authority}: ${response.headers["proxy-status"]}`));
      } else if (isSecure) {
        // Newer Node fails a request whose socket has bytes waiting, as it may in the middle of a handshake.
        const secured = connectTls({ ...options, socket }, () => callback(null, secured.off("error", callback)));
        secured.once("error", callback);
      } else {
        callback(null, socket);
      }
    })
    .end();
}

function routeAgents() {
  const { createSocket } = http.Agent.prototype;
  http.Agent.prototype.createSocket = function (request, options, callback) {
    // An agent with `connect`, as in https-proxy-agent, has already opened its socket.
    if (this.connect || options.socketPath || isExempt(options.host, options.port)) {
      return createSocket.call(this, request, options, callback);
    }
    const { createConnection } = this;
    this.createConnection = (merged, done) => openTunnel(merged, request.protocol === "https:", done);
    try {
      return createSocket.call(this, request, options, callback);
    } finally {
      this.createConnection = createConnection;
    }
  };
}

function routeFetch() {
  const key = Symbol.for("undici.globalDispatcher.1");
  void globalThis.Headers; // Makes Node load its fetch, which stores a dispatcher under that key.
  const Agent = globalThis[key]?.constructor;
  if (Agent?.name !== "Agent") return; // This Node has read the proxy variables itself.
  globalThis[key] = new Agent({
    connect({ hostname, port, protocol }, callback) {
      const host = removeBrackets(hostname);
      const isSecure = protocol === "https:";
      const options = { host, port: Number(port || (isSecure ? 443 : 80)), servername: net.isIP(host) ? "" : host };
      if (isExempt(host, options.port)) callback(null, (isSecure ? connectTls : net.connect)(options));
      else openTunnel(options, isSecure, callback);
    },
  });
}

// Other HTTPS clients, such as node:http2, open their own sockets. They are known by the protocols that they offer.
function refuseOtherClients() {
  tls.connect = function (...parameters) {
    const options = parameters.find((each) => each?.ALPNProtocols) ?? {};
    const [port, host] = options.port ? [options.port, options.host ?? "localhost"] : parameters;
    const offersHttp = /h2|http\/1/.test(String(options.ALPNProtocols));
    if (offersHttp && !options.socket && !isExempt(host, port)) {
      throw new Error(`ucap run: this client would reach ${host} round the proxy. Set its proxy to UCAP_PROXY_URL.`);
    }
    return connectTls.apply(this, parameters);
  };
  syncBuiltinESMExports();
}

function addChromiumArguments(given) {
  // Chromium reads only the last of a repeated argument, so the lists of features must become one.
  const prefix = "--disable-features=";
  const isFeatures = (each) => each.startsWith(prefix);
  const isOtherProxy = (each) => /^--(no-proxy-server|proxy-pac-url|proxy-auto-detect)\b/.test(each);
  const all = [...given, ...chromiumArguments];
  const features = all.filter(isFeatures).map((each) => each.slice(prefix.length));
  return [...all.filter((each) => !isFeatures(each) && !isOtherProxy(each)), prefix + features.join(",")];
}

function routeChromium() {
  const { spawn } = ChildProcess.prototype;
  ChildProcess.prototype.spawn = function (options) {
    const given = (options.args ?? []).map(String);
    const has = (start) => given.some((each) => each.startsWith(start));
    const isChromium = has("--remote-debugging-") && has("--user-data-dir");
    return spawn.call(this, isChromium ? { ...options, args: addChromiumArguments(given) } : options);
  };
}

routeAgents();
routeFetch();
refuseOtherClients();
routeChromium();
