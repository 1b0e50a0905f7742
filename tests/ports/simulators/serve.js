// Runs a simulated board, with its serial line on a loopback port that it prints.
// Each line of standard input names one of the board's methods, whose result is printed.
// The file named by RBFHIL_BOARD_CLOCK holds the milliseconds that have passed on the board.
const fs = require("node:fs");
const net = require("node:net");
const readline = require("node:readline");

// A board has `toBoard` and `toHost`, arrays of bytes, and `runMillisecond()`, which is true if the
// board was busy. An idle board is held to real time, which leaves the processor to the host.
module.exports = function serve(board) {
  let host = null;
  let nap = null;
  const clockFile = fs.openSync(process.env.RBFHIL_BOARD_CLOCK, "r+");
  const milliseconds = new Uint32Array(1);
  const server = net.createServer({ noDelay: true }, (socket) => {
    host = socket;
    board.opened?.();
    socket.on("data", (bytes) => {
      board.toBoard.push(...bytes);
      if (nap) run();
    });
    socket.on("error", () => {});
  });

  function run() {
    clearTimeout(nap);
    const busy = board.runMillisecond();
    if (board.toHost.length && host) host.write(Buffer.from(board.toHost.splice(0)));
    if (++milliseconds[0] % 4 === 0) fs.writeSync(clockFile, milliseconds, 0, 4, 0);
    nap = busy ? null : setTimeout(run, 1);
    if (busy) setImmediate(run);
  }

  readline
    .createInterface({ input: process.stdin })
    .on("line", (line) => {
      const [method, ...values] = JSON.parse(line);
      console.log(JSON.stringify(board[method](...values) ?? null));
    })
    .on("close", () => process.exit());
  // The board starts with its first host, which then misses nothing that it prints.
  server.once("connection", () => setImmediate(run));
  server.listen(0, "127.0.0.1", () => console.log(server.address().port));
};
