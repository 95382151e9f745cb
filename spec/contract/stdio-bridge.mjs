// Joins stdin and stdout to a loopback port, so that a server in the test's own process is reached through a real child.
import { connect } from 'node:net';

const socket = connect({ port: Number(process.argv[2]), host: '127.0.0.1', noDelay: true });
process.stdin.pipe(socket).pipe(process.stdout);
socket.on('close', () => process.stdout.write('', () => process.exit())).on('error', () => process.exit(1));
