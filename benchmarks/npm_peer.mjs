// Reads "sign" or "verify" on each line, does that many times, and prints the count.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { signatureHeaders, verify } from "web-bot-auth";
import { signerFromJWK, verifierFromJWK } from "web-bot-auth/crypto";

const { url, operator, jwk, d, calls } = JSON.parse(process.argv[1]);
const signer = await signerFromJWK({ ...jwk, d });
const verifier = await verifierFromJWK(jwk);
const components = ["@method", "@authority", "@target-uri", "crawler-request-id", "signature-agent"];

async function sign() {
  const headers = { "signature-agent": `"${operator}"`, "crawler-request-id": randomUUID() };
  const times = { created: new Date(), expires: new Date(Date.now() + 600_000) };
  return { ...headers, ...(await signatureHeaders({ method: "GET", url, headers }, signer, { ...times, components })) };
}

const signed = new Request(url, { headers: await sign() });
const work = { sign, verify: () => verify(signed, verifier) };

for await (const line of createInterface({ input: process.stdin })) {
  for (let call = 0; call < calls; call++) await work[line]();
  console.log(calls);
}
