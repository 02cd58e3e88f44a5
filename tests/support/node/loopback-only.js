// Loaded with --import into a server that others wrote, so that it can connect to nothing but 127.0.0.1.
import net from "node:net";

const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...given) {
  const [options] = given.flat();
  if (options?.host !== "127.0.0.1") throw new Error(`Tests stay on loopback: refused ${JSON.stringify(options?.host)}`);
  return connect.apply(this, given);
};
