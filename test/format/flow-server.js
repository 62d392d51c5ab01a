import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export async function serveFlow(answer) {
  const server = createServer(async (request, response) =>
    response.end(JSON.stringify(answer(await json(request)))),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}
