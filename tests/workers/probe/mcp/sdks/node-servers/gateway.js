// supergateway on the test's loopback socket, since it would listen on every address: gateway.js SOCKET_FD OPTION...
import { Server } from "node:http";

const [descriptor] = process.argv.splice(2, 1);
const listen = Server.prototype.listen;
Server.prototype.listen = function (_, ready) {
  return listen.call(this, { fd: Number(descriptor) }, ready);
};
await import("supergateway/dist/index.js");
