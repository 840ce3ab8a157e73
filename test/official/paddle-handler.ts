// A handler as Paddle's guide has it. It prints its URL, and answers with the id of each event that the SDK accepts.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

import { Paddle } from "@paddle/paddle-node-sdk";

const paddle = new Paddle("unused");
const secret = process.env.PADDLE_SECRET ?? "";

const server = createServer(async (request, response) => {
  try {
    const event = await paddle.webhooks.unmarshal(await text(request), secret, String(request.headers["paddle-signature"]));
    response.end(event.eventId);
  } catch (error) {
    response.writeHead(401).end(String(error));
  }
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`));
