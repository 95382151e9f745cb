// A preload for servers that have no host option: each listens on a free loopback port, and tells its parent which.
const { Server } = require('node:net');

const { listen } = Server.prototype;
Server.prototype.listen = function (...args) {
  this.once('listening', () => process.send(this.address().port));
  return listen.call(
    this,
    Number(process.env.LOOPBACK_PORT ?? 0),
    '127.0.0.1',
    args.find((arg) => typeof arg === 'function'),
  );
};
process.on('disconnect', () => process.exit());
